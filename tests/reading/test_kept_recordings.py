"""A small recording of each source, in each format version, opens whole with no binary at hand."""

import struct
import zlib
from pathlib import Path

import pytest
from harness import ROOT

KEPT = ROOT / "tests" / "recordings"

# The tracks, the total, and a function with its own part of that.
FIGURES = {
    "adaptive-v2.sonde": (["calls", "samples", "counts"], 200000000, "mix", 145250000),
    "calls-v2.sonde": (["calls"], 31783, "main", 27743),
    "gdb-v2.sonde": (["samples"], 1035, "spin", 1031),
    "joined-v1.sonde": (["calls", "syscalls"], 511789, "futex", 315024),
    "joined-v2.sonde": (["calls", "syscalls"], 2587830, "futex", 2458253),
    "samples-v2.sonde": (["samples"], 201, "finish_task_switch", 82),
    "swo-v2.sonde": (["samples", "interrupts"], 1133568, "inverse_ntt", 837632),
    "syscalls-v2.sonde": (["syscalls"], 832939, "execve", 447554),
}


@pytest.mark.parametrize("name", FIGURES)
def test_figures(sonde, name):
    tracks, total, function, own = FIGURES[name]
    report = sonde.report(KEPT / name)
    assert (report["shown_tracks"], report["total"], report["complete"]) == (tracks, total, True)
    assert sonde.rows(KEPT / name)[function]["self"] == own
    assert (KEPT / name).read_bytes()[8:12] == struct.pack("<I", int(name.partition("-v")[2][0]))


def test_pt_version_2(sonde):
    assert sonde.calls(KEPT / "pt-v2.sonde.archive") == {"_start": 1, "leaf": 5, "[system call]": 1}
    assert [gap["code"] for gap in sonde.report(KEPT / "pt-v2.sonde")["gap_list"]] == [
        "pt-code-missing"]


@pytest.mark.parametrize("name", ["joined-v1.sonde", "joined-v2.sonde"])
def test_system_calls_under_their_callers(sonde, name):
    assert sonde.paths(KEPT / name)["main;work;outer;inner;getuid"] == 5
    assert sonde.calls(KEPT / name, "--track", "calls") == {
        "main": 1, "work": 2, "outer": 10, "inner": 10}
    assert sonde.rows(KEPT / name, "--track", "syscalls")["fchdir"]["errnos"] == {"EBADF": 10}


def test_raw_bytes_and_events_in_one_file(sonde):
    """Written here by docs/format.md. Every number is under 128, so each varint is one byte."""
    def section(*data):
        return bytes([len(data), len(data), *data])

    def entry(tag, *fields):
        return [tag, len(fields), *fields]

    def chunk(kind, payload, track=0, end=0, count=0):
        header = b"\xf5sCk" + struct.pack("<IIIIIQQI", kind, len(payload), zlib.crc32(payload),
                                          track, 0, 0, end, count)
        return header + struct.pack("<I", zlib.crc32(header)) + payload

    calls_type = entry(11, 2, 0, 5, *b"calls", 7, 0, 0, 0, 0)
    function = entry(4, 100, 0, 0, 4, *b"main", 0, 0, 0)
    enter_and_leave = section(64 + 100, 0, 0, 0) + section(0, 9) + section(0)
    raw = (KEPT / "swo-v2.sonde").read_bytes()
    Path("both").write_bytes(
        raw[:-48] + chunk(1, section(*calls_type, *entry(12, 2, 2, 0, 1, 0), *function))
        + chunk(3, enter_and_leave, track=2, end=9, count=2) + raw[-48:])

    assert {name: row["self"] for name, row in sonde.rows("both").items()} == {"main": 9}
    assert sonde.report("both", "--track", "samples")["total"] == FIGURES["swo-v2.sonde"][1]
