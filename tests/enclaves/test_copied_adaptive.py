"""An enclave that copies out, and chooses for itself which functions are only counted."""

import pytest
from harness import ROOT, need, run
from tracing import FLAGS, PROGRAMS

TRACE = ["trace.bin", "--elf", "app"]
COMMAND_CALLS = {"command": 1, "brief": 100000, "lengthy": 500, "descend": 1000}
COMMAND_TICKS = 100000 * 10 + 500 * 2000 + 1000 * 100


def build(compiler="gcc"):
    need(compiler)
    sources = [ROOT / "probe" / "enclave" / "whole.c", ROOT / "probe" / "host" / "host.c"]
    run(compiler, *FLAGS, "-O1", "-static", f"-I{ROOT}/include", "-c", sources[1])
    run(compiler, *FLAGS, "-O1", "-static", "-finstrument-functions", f"-I{ROOT}/include",
        PROGRAMS / "adaptive_enclave.c", sources[0], "host.o", "-o", "app")


def calls_of(commands):
    return {name: commands * calls for name, calls in COMMAND_CALLS.items()}


def counted(rows):
    return {name for name, row in rows.items() if row.get("counted_only")}


@pytest.mark.parametrize("compiler, clock", [
    ("gcc", "ns"), ("gcc", "ticks"), ("i686-linux-gnu-gcc", "ns")])
def test_counts_and_totals_are_exact(sonde, compiler, clock):
    build(compiler)
    run("./app", clock, "commands")

    report, rows = sonde.report(*TRACE), sonde.rows(*TRACE)
    assert report["complete"] and report["unit"] == clock
    assert sonde.calls(*TRACE) == calls_of(4)
    assert counted(rows) == {"brief", "descend"}
    assert rows["command"]["total"] == 4 * COMMAND_TICKS
    assert rows["lengthy"]["self"] == 4 * 500 * 2000
    assert sonde.calls(*TRACE, "--phase", "last") == calls_of(1)


def test_with_no_clock_every_frequent_function_is_counted_and_runs_add_up(sonde):
    build()
    for _ in range(2):
        run("./app", "none", "commands")

    assert sonde.report(*TRACE)["complete"]
    assert sonde.calls(*TRACE) == calls_of(8)
    assert counted(sonde.rows(*TRACE)) == {"brief", "descend", "lengthy"}


def test_calls_that_are_far_apart_stay_timed(sonde):
    build()
    run("./app", "ns", "rarely")
    rows = sonde.rows(*TRACE)
    assert (rows["rare"]["calls"], rows["rare"]["self"], counted(rows)) == (300, 300, set())


def test_a_full_buffer_is_a_gap_but_counting_goes_on(sonde):
    build()
    run("./app", "ns", "overflow")
    assert not sonde.report(*TRACE)["complete"]
    assert sonde.calls(*TRACE)["brief"] == 200000


def test_functions_beyond_the_counters_stay_timed(sonde):
    build()
    run("./app", "ns", "many", 16384)

    report = sonde.report(*TRACE)
    assert report["complete"]
    assert "too-many-counted" in [each["code"] for each in report["diagnostics"]]
    leaves = {name: row for name, row in sonde.rows(*TRACE).items() if name.startswith("leaf")}
    assert [row["calls"] for row in leaves.values()] == [300] * 40
    assert len(counted(leaves)) == 29  # half the words of a block of 512 bytes, less its header


def test_a_port_with_threads_is_refused(sonde):
    build()
    run("./app", "ns", "threads", status=6)
