"""Runs each cmocka program."""

import re

import pytest
from harness import ROOT, run

PROGRAMS = sorted(source.stem for source in (ROOT / "tests").rglob("*_test.c"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_unit(sonde, program):
    result = run(sonde.build / "tests" / program, status=None)
    passed = re.search(r"PASSED +\] [1-9]", result.stderr)
    assert result.returncode == 0 and passed, result.stdout + result.stderr
