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


def run_tests(folder, text, status, **variables):
    for name in ("conftest.py", "harness.py", "overload.py"):
        shutil.copy(ROOT / "tests" / name, folder)
    Path(folder, "test_these.py").write_text(text)
    return run(sys.executable, "-m", "pytest", cwd=folder, env={**os.environ, **variables},
               status=status).stdout.splitlines()


@pytest.mark.parametrize("ci, status, summary", [("", 0, "0 passed, 0 failed, 5 skipped"),
                                                 ("true", 1, "0 passed, 4 failed, 1 skipped")])
def test_in_ci_only_missing_hardware_is_a_reason_to_skip(tmp_path, ci, status, summary):
    assert run_tests(tmp_path, SKIPPING, status, CI=ci)[-1] == summary


OVERLOADED = """
import os, pathlib, sys
from collections import Counter
import harness
harness.ROOT = pathlib.Path(os.environ["PROJECT"])
sys.path.append(str(harness.ROOT / "tests" / "sharing"))
from scenes import Scene

attempts = Counter()

def record(name, code):
    scene = Scene()
    scene.thread("main")
    scene.call("work", 1)
    scene.note(15, code, "a warning", 0)
    scene.save()
    attempts[name] += 1
    return attempts[name]

def test_once(sonde): assert record("once", "perf-ring-full") == 2
def test_always(sonde): assert record("always", "perf-ring-full") == 4
def test_other_cause(sonde): assert record("other", "no-symbols") == 2
def test_crash(sonde): sonde("info", status=2 - record("crash", "perf-ring-full"))
"""


@pytest.mark.unsanitized
def test_only_a_reported_overload_gets_a_test_repeated(build, tmp_path):
    lines = run_tests(tmp_path, OVERLOADED, 1, SONDE_BUILDS=str(build), PROJECT=str(ROOT))
    assert lines[-1] == "1 passed, 3 failed, 0 skipped"
    assert [line.split("::")[1].split("[")[0] for line in lines
            if line.startswith("REPEATED")] == ["test_once", "test_always"]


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
