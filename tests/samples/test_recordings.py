"""Recordings made by the first release open in every later one, with no binaries at hand."""

from harness import ROOT
from sampling import stacks

KEPT = ROOT / "tests" / "recordings"


def test_samples_version_1(sonde):
    report = sonde.report(KEPT / "samples-v1.sonde")
    assert (report["source"], report["total"], report["complete"]) == ("samples", 396, True)
    unlock = sonde.rows(KEPT / "samples-v1.sonde")["_raw_spin_unlock_irqrestore"]
    assert (unlock["self"], unlock["module"], unlock["skid"]) == (76, "[kernel]", "probable")


def test_gdb_version_1(sonde):
    report = sonde.report(KEPT / "gdb-v1.sonde")
    assert (report["source"], report["total"], report["complete"]) == ("gdb", 238, True)
    assert stacks(sonde, KEPT / "gdb-v1.sonde")["run;three_quarters;spin"] == 176
