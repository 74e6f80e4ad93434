"""Fibers and threads keep their frames and their time when stacks switch."""

import collections
import os
import re
import struct
from pathlib import Path

import pytest
from harness import need, run
from pt_files import TICKS_A_NANOSECOND, PerfData
from pt_tools import Traced

WAYS = ["BY_JUMP", "BY_RETURN", "BY_CALL", "BY_SWAPCONTEXT", "BY_LONGJMP"]
TURNS = ["producer", "consumer", "producer"] * 4


def trace_fibers(pt_tools, *flags, **options):
    return Traced(pt_tools / "encoder", Path.cwd(), "fibers", *flags, source="fibers.c",
                  **{"encodings": ["timed"], **options})


def callers_of(paths, function):
    """Less the C library's start, and the starter of a fiber that was begun by a call."""
    callers = collections.Counter()
    for path, calls in paths.items():
        caller, _, name = path.rpartition(";")
        caller = re.sub(r"^_start;__libc_start_main\w*;\w+;(?=main)", "", caller)
        if name == function and calls:
            callers[caller.removeprefix("main;run;transfer;start_by_call;")] += calls
    return callers


@pytest.mark.parametrize("way, compiler, flags", [
    *[(way, "gcc", "-static") for way in WAYS],
    ("BY_JUMP", "clang", "-static -O0"), ("BY_SWAPCONTEXT", "clang", "-Wl,-z,lazy")])
def test_fibers_keep_their_callers(sonde, pt_tools, way, compiler, flags):
    traced = trace_fibers(pt_tools, f"-DWAY={way}", *flags.split(), compiler=compiler,
                          encodings=["timed", "dense", "harried"])

    for encoding in traced.prefixes:
        paths = sonde.paths(traced.file(encoding))
        assert callers_of(paths, "account") == {"main": 12}
        assert callers_of(paths, "produce") == {"producer": 8}
        assert callers_of(paths, "scratch") == {"consumer": 4}
        assert callers_of(paths, "transfer") == {
            "main;run": 12, "producer;wait_turn": 8, "consumer;wait_turn": 4}

        report = sonde.report(traced.file(encoding), "--unit", "instructions")
        assert report["total"] == len(traced.steps(encoding))
        assert [row["calls"] for row in report["functions"] if row["name"] == "producer"] == [1]


@pytest.mark.parametrize("way", WAYS[:2])
def test_a_fiber_has_the_time_that_ran_on_its_stack(sonde, pt_tools, way):
    need("nm")
    traced = trace_fibers(pt_tools, f"-DWAY={way}", "-static")
    symbols = map(str.split, run("nm", "-S", traced.program).stdout.splitlines())
    [(start, size)] = [(int(words[0], 16), int(words[1], 16)) for words in symbols
                       if words[3:] == [f"switch_{way.lower()}"]]
    switches = [step.time for step in traced.steps("timed")
                if start <= step.address < start + size and step.kind != "other"]
    truth = collections.Counter()
    for fiber, begun, ended in zip(TURNS, switches[::2], switches[1::2], strict=True):
        truth[fiber] += ended - begun

    report = sonde.report(traced.file("timed"), "--unit", "ticks")
    totals = {row["name"]: row["total"] for row in report["functions"] if row["name"] in TURNS}
    assert totals == truth
    assert report["warnings"] == []


def test_fibers_with_no_symbols(sonde, pt_tools):
    traced = trace_fibers(pt_tools, "-static")
    named = sonde.rows(traced.file("timed"))
    [path] = [path for path in sonde.paths(traced.file("timed")) if path.endswith(";account")]
    run("strip", traced.program)

    addresses = ";".join(named[name]["address"] for name in path.split(";"))
    paths = sonde.paths(traced.file("timed"))
    assert paths[addresses] == 12
    assert paths[named["producer"]["address"] + ";" + named["produce"]["address"]] == 8


def test_fibers_that_nothing_tells_apart_are_a_guess(sonde, pt_tools):
    traced = trace_fibers(pt_tools, "-static", "-DSHARE_A_LOOP")

    assert callers_of(sonde.paths(traced.file("timed")), "account") == {"main": 12}
    assert "fibers were waiting at one place" in sonde("report", traced.file("timed")).stderr


# As in Linux, tracing stops and starts at different depths below the scheduler.
KERNEL = """
    .macro function name
    .type \\name, @function
    \\name:
    .endm
    function task; call wait; call after; done: hlt; .size task, . - task
    function wait; call schedule; ret; .size wait, . - wait
    function schedule; call stop; call finish; ret; .size schedule, . - schedule
    function stop; nop; stopped: ret; .size stop, . - stop
    function finish; call add; finished: ret; .size finish, . - finish
    function add; call start; added: ret; .size add, . - add
    function start; nop; started: nop; ret; .size start, . - start
    function after; ret; .size after, . - after
    function short; nop; nop; sysretq; .size short, . - short
    function long; nop; nop; nop; nop; sysretq; .size long, . - long
"""
KERNEL_START = 0xffffffff81000000
USER_START = 0x400000
PSB = b"\x02\x82" * 8
PSBEND, LONG_MODE, DISABLE = b"\x02\x23", b"\x99\x01", b"\x01"
FUP, TIP, ENABLE = b"\xdd", b"\xcd", b"\xd1"
RECORD_LAG = 500 * TICKS_A_NANOSECOND
SLICE = 3_000_000


def tsc(time):
    return b"\x19" + (time % (1 << 56)).to_bytes(7, "little")


def assemble(start):
    """Returns the labels, as packets hold them."""
    need("gcc", "nm")
    Path("code.s").write_text(KERNEL)
    run("gcc", "-nostdlib", "-static", f"-Wl,-Ttext={start:#x},-e0", "code.s", "-o", "code")
    return {name: int(address, 16).to_bytes(8, "little")
            for address, _, name in map(str.split, run("nm", "code").stdout.splitlines())}


def two_tasks(start):
    data = PerfData(is_per_cpu=True)
    mappings = [(start, 0x1000, 0x1000, os.path.abspath("code"))]
    for pid in (100, 200):
        data.process(pid, "task", mappings if start == USER_START else [])
    return data


def true_ticks(time):
    """What PerfData must be given for a record at this tick, as its multiplier is rounded."""
    return (time * ((1 << 31) // TICKS_A_NANOSECOND) >> 31) * TICKS_A_NANOSECOND


def self_values(sonde, *arguments):
    return {name: row["self"] for name, row in sonde.rows(*arguments).items() if row["self"]}


@pytest.mark.parametrize("start", [KERNEL_START, USER_START], ids=["kernel", "user"])
@pytest.mark.parametrize("first", [10**10, (3 << 56) + 10**10, (1 << 56) - SLICE * 3 // 2],
                         ids=["young", "old", "wrapping"])
@pytest.mark.parametrize("exits", [False, True])
def test_tracing_resumes_before_the_record_of_the_switch(sonde, start, first, exits):
    labels = assemble(start)
    data = two_tasks(start)
    trace = PSB + tsc(first) + PSBEND
    turns = [(100, "short"), (100, "short"), (200, "long")] + [(100, "short")] * (not exits)
    for index, (pid, function) in enumerate(turns):
        time = first + index * SLICE
        trace += tsc(time) + LONG_MODE + ENABLE + labels[function] + DISABLE
        data.task_switch(pid, true_ticks(time + RECORD_LAG), is_out=False)
        if exits and index == 1:
            data.exit(pid, true_ticks(time + SLICE - RECORD_LAG))
        else:
            data.task_switch(pid, true_ticks(time + SLICE - RECORD_LAG), is_out=True)
    data.trace(trace, 0)
    data.write("perf.data")

    reading = ["perf.data", "--elf", "code", "--unit", "instructions", "--thread"]
    assert self_values(sonde, *reading, 100) == {"short": 3 * (len(turns) - 1)}
    assert self_values(sonde, *reading, 200) == {"long": 5}


def test_time_goes_on_where_the_tsc_packet_wraps(sonde):
    labels = assemble(KERNEL_START)
    Path("trace").write_bytes(PSB + tsc(-1000) + LONG_MODE + FUP + labels["short"] + PSBEND
                              + tsc(500) + DISABLE)
    assert self_values(sonde, "trace", "--elf", "code", "--unit", "ticks") == {"short": 1500}


@pytest.mark.parametrize("is_cut", [False, True], ids=["whole", "with a PSB as it wakes"])
def test_a_thread_that_wakes_in_the_kernel_keeps_its_frames(sonde, is_cut):
    labels = assemble(KERNEL_START)
    first, second = 10**10, 10**10 + SLICE

    def address(label, offset=0):
        return struct.pack("<Q", struct.unpack("<Q", labels[label])[0] + offset)

    call = 5
    trace = (PSB + tsc(first) + LONG_MODE + PSBEND + ENABLE + address("task")
             + tsc(first + 600) + FUP + address("stopped") + DISABLE
             + tsc(second) + ENABLE + address("started"))
    if is_cut:
        trace += bytes(8192) + PSB + tsc(second) + LONG_MODE + FUP + address("started") + PSBEND
    for target in (address("added"), address("finished"), address("schedule", 2 * call),
                   address("wait", call), address("task", call), address("done")):
        trace += TIP + target
    data = two_tasks(KERNEL_START)
    for time in (first, second):
        data.task_switch(100, time + RECORD_LAG, is_out=False)
        data.task_switch(100, time + 2 * RECORD_LAG, is_out=True)
    data.trace(trace + tsc(second + 900) + FUP + address("done") + DISABLE, 0)
    data.write("perf.data")

    paths = sonde.paths("perf.data", "--elf", "code")
    assert paths["task;after"] == paths["task;wait;schedule"] == 1
    assert is_cut != ("task;wait;schedule;finish;add;start" in paths)
    assert sonde.rows("perf.data", "--elf", "code", "--unit", "ticks")["task"]["total"] == 1500
