"""The checks that other tests rely on can fail."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from harness import ROOT, run
from transcripts import stale_lines

SKIPPING = """
import pytest
from harness import lacks_hardware, need, sample

def test_sample(): sample("absent")
def test_program(): need("no-such-program")
def test_plain(): pytest.skip("for any other reason")
@pytest.mark.skip
def test_marked(): pass
def test_hardware(): lacks_hardware("a second processor")
"""


@pytest.mark.parametrize("ci, status, summary", [("", 0, "0 passed, 0 failed, 5 skipped"),
                                                 ("true", 1, "0 passed, 4 failed, 1 skipped")])
def test_in_ci_only_missing_hardware_is_a_reason_to_skip(tmp_path, ci, status, summary):
    for name in ("conftest.py", "harness.py"):
        shutil.copy(ROOT / "tests" / name, tmp_path)
    Path(tmp_path, "test_skipping.py").write_text(SKIPPING)

    result = run(sys.executable, "-m", "pytest", cwd=tmp_path, env={**os.environ, "CI": ci},
                 status=status)
    assert result.stdout.splitlines()[-1] == summary


SHOWN = """\
2.16 s in 29 functions
   self  share  function
 1.61 s  74.5%  read
 235 ms  10.9%  write
"""


@pytest.mark.parametrize("old, new, is_stale", [
    ("2.16 s in 29 functions", "1,003 us in 1 function", False), ("write", "close", False),
    ("functions", "routines", True), ("share", "part", True), ("%", "%  12", True),
    ("%  ", "%  __", True), (SHOWN, "", True)])
def test_a_transcript_is_stale_when_more_than_its_figures_change(old, new, is_stale):
    assert bool(stale_lines(SHOWN.splitlines(), SHOWN.replace(old, new))) == is_stale
