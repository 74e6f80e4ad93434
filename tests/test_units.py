"""Runs each cmocka program."""

import pytest
from harness import ROOT, run

PROGRAMS = sorted(source.stem for source in (ROOT / "tests").rglob("*_test.c"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(sonde, program):
    result = run(sonde.build / "tests" / program, status=None)
    assert result.returncode == 0 and "PASSED" in result.stderr, result.stdout + result.stderr
