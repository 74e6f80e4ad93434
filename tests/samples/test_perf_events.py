"""Which event of a perf.data file is read, on made-up files from processors that are not here."""

import re
import struct
from pathlib import Path

import pytest
from harness import need, run, sample

HARDWARE, SOFTWARE, TRACEPOINT, CACHE, RAW = range(5)
CORE, ATOM = 4 << 32, 10 << 32
FIELDS = 0x143  # IP, TID, ID, PERIOD
FREQUENCY, USER_ONLY = 1 << 10, 1 << 5


def record(kind, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, 2, 8 + len(body)) + body


def event(kind, config, periods, name=None, flags=0):
    return kind, config, periods, name, flags


def write_pipe(*events, extra=b""):
    """An event that has no name is as perf wrote it before Linux 4.14."""
    start, samples = struct.pack("<8sQ", b"PERFILE2", 16), b""
    for id, (kind, config, periods, name, flags) in enumerate(events, 1):
        start += record(64, struct.pack("<IIQQQQQ16xQ", kind, 64, config, 4000, FIELDS, 0,
                                        FREQUENCY | flags, id))
        if name:
            start += record(78, struct.pack("<QQ", 2, id) + name.encode() + b"\0")
        samples += b"".join(record(9, struct.pack("<QIIQQ", 0x1000, 7, 7, id, period))
                            for period in periods)
    Path("perf.data").write_bytes(start + extra + samples)


def read(sonde, name=None):
    report = sonde.report("perf.data", *(["--perf-event", name] if name else []))
    return report["total"], report["weighted_by"]


@pytest.mark.parametrize("core, atom, name", [
    ((HARDWARE, CORE), (HARDWARE, ATOM), "cycles"),
    ((CACHE, CORE | 2), (CACHE, ATOM | 2), "LLC-loads"),
    ((RAW, 0x1cd), (10, 0x5d0), "mem-loads"),
    ((RAW, 0x3c), (10, 0x3c), "cycles"),
], ids=str)
@pytest.mark.parametrize("on_core", [[], [100, 200]], ids=str)
def test_a_hybrid_processors_cores_add_up(sonde, core, atom, name, on_core):
    write_pipe(event(*core, on_core, f"cpu_core/{name}/P"),
               event(*atom, [1, 2], f"cpu_atom/{name}/P"), event(SOFTWARE, 9, [], "dummy:HG"))
    assert read(sonde) == read(sonde, name) == (sum(on_core) + 3, name)
    assert sonde.report("perf.data")["warnings"] == []
    assert read(sonde, f"cpu_atom/{name}/") == read(sonde, "cpu_atom") == (3, name)


def test_only_the_same_event_adds_up(sonde):
    write_pipe(event(8, 0x11, [1, 2], "armv8_cortex_a53/cpu_cycles/u", USER_ONLY),
               event(9, 0x11, [10, 20], "armv8_cortex_a72/cpu_cycles/u", USER_ONLY),
               event(9, 0x11, [100, 200], "armv8_cortex_a72/cpu_cycles/"),
               event(9, 0x10, [1000, 2000, 3000], "armv8_cortex_a72/br_mis_pred/u", USER_ONLY))
    assert read(sonde) == (33, "cycles")
    assert read(sonde, "br_mis_pred") == (6000, "br_mis_pred")


def test_the_busiest_event_is_shown_and_the_rest_are_listed(sonde):
    write_pipe(event(SOFTWARE, 6, []), event(HARDWARE, 0, [500]), event(SOFTWARE, 2, [1, 2, 3]))
    assert read(sonde) == (6, "page-faults")
    assert ("major-faults (0 samples), cycles (1 sample), page-faults (3 samples)"
            in sonde.report("perf.data")["warnings"][0])
    assert "no samples of major-faults" in sonde("report", "perf.data", "--perf-event",
                                                 "major-faults").stderr


@pytest.mark.parametrize("name, total", [
    ("cycles", 3), ("cpu-cycles", 3), ("branch-instructions", 7), ("branches:u", 7),
    ("dTLB-store-misses", 11), ("r1a2", 15), ("sched:sched_switch", 19), ("2", 7),
])
def test_events_that_the_file_does_not_name(sonde, name, total):
    write_pipe(event(HARDWARE, 0, [1, 2]), event(HARDWARE, 4, [3, 4], flags=USER_ONLY),
               event(CACHE, 0x10103, [5, 6]), event(RAW, 0x1a2, [7, 8]),
               event(TRACEPOINT, 300, [9, 10]),
               extra=record(65, struct.pack("<Q64s", 300, b"sched:sched_switch")))
    assert read(sonde, name)[0] == total


@pytest.mark.parametrize("name", ["cycle", "cycles:k", "instructions", "cpu_atom/cycles/", ""])
def test_no_other_event_stands_in(sonde, name):
    write_pipe(event(HARDWARE, 0, [1, 2]), event(HARDWARE, 3, [3, 4]))
    errors = sonde("report", "perf.data", "--perf-event", name, status=1).stderr
    assert "its events are: cycles (2 samples), cache-misses (2 samples)" in errors


@pytest.mark.parametrize("command", ["report", "diff"])
def test_two_kinds_of_event_are_not_one_unit(sonde, command):
    write_pipe(event(SOFTWARE, 2, [1, 2]))
    Path("perf.data").rename("faults.data")
    write_pipe(event(HARDWARE, 3, [1, 2]))
    errors = sonde(command, "faults.data", "perf.data", status=1).stderr
    assert "page-faults" in errors and "cache-misses" in errors


def test_samples_beside_a_trace(sonde):
    need("perf")
    path = sample("pt/perf.data.intel_pt-4.14")
    script = run("perf", "script", "-f", "--itrace=e", "-F", "period,event", "-i", path).stdout
    periods = re.findall(r"(\d+) +cycles:", script)

    report = sonde.report(path, "--perf-event", "cycles")
    assert (report["unit"], report["total"]) == ("cycles", sum(map(int, periods)))
    assert any("hardware trace is left out" in warning for warning in report["warnings"])

    for options in ([], ["--perf-event", "intel_pt"]):
        report = sonde.report(path, *options)
        assert report["source"] == "pt"
        assert any(f"{len(periods)} samples" in warning for warning in report["warnings"])
    assert "its events are" in sonde("report", path, "--perf-event", "x", status=1).stderr
    assert "not its Intel PT trace" in sonde("report", path, "--perf-event", "cycles",
                                             "--input-format", "perf-pt", status=1).stderr


def test_gmon_says_when_its_counts_are_not_the_samples(sonde):
    mapping = record(1, struct.pack("<IIQQQ", 7, 7, 0, 0x2000, 0) + b"/absent/app\0")
    write_pipe(event(SOFTWARE, 2, [100, 200, 400]), extra=mapping)
    export = ["export", "perf.data", "--to", "gmon", "-o", "gmon.out"]
    assert "3 samples of unequal periods became 700 counts" in sonde(*export).stderr
    assert "too narrow" not in sonde(*export, "--unit", "samples").stderr
