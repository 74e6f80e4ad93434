"""Capture, with the real kernel's events and rings, and a stand-in for the PMU."""

import os
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import NOBODY, ROOT, lacks_hardware, need, need_root, run, wait_until
from pt_tools import causes, decoded_addresses

# As a Skylake's sysfs has them. The type is that of software events, so the kernel accepts it.
PMU = {
    "type": 1, "max_nonturbo_ratio": 30, "tsc_art_ratio": "100:2",
    "caps/topa_output": 1, "caps/mtc": 1, "caps/mtc_periods": "249", "caps/psb_cyc": 1,
    "caps/cycle_thresholds": "3fff", "caps/psb_periods": "3f", "caps/ip_filtering": 1,
    "caps/num_address_ranges": 2, "caps/ptwrite": 0, "caps/power_event_trace": 0,
    **{f"format/{name}": f"config:{bits}" for name, bits in {
        "pt": 0, "cyc": 1, "pwr_evt": 4, "fup_on_ptw": 5, "mtc": 9, "tsc": 10, "noretcomp": 11,
        "ptw": 12, "branch": 13, "mtc_period": "14-17", "cyc_thresh": "19-22",
        "psb_period": "24-27"}.items()},
}

# With these, the config comes to 9: the software event that counts nothing.
DUMMY_PMU = {"type": 1, "format/tsc": "config:3", "format/pt": "config:0",
             "format/branch": "config:0", "caps/ip_filtering": 1, "caps/num_address_ranges": 2}

WAITING = """#include <unistd.h>
__attribute__((noinline)) void reached(void) { __asm__ volatile(""); }
int main(void) { reached(); while (access("%s", F_OK)) usleep(1000); return 0; }
"""


def stand_in(sonde, files, *arguments, **options):
    for name, value in files.items():
        Path("pmu", name).parent.mkdir(parents=True, exist_ok=True)
        Path("pmu", name).write_text(f"{value}\n")
    return run(sonde.build / "tests" / "pt" / "sonde", *arguments, **options)


def show(sonde, files, *arguments, **options):
    return stand_in(sonde, files, "record", "pt", *arguments, **options)


def record(sonde, trace, burst, *arguments, side=("--user",), **options):
    need_root("be sure of opening perf events")
    env = {**os.environ, "STAND_IN_TRACE": str(trace), "STAND_IN_BURST": str(burst)}
    return stand_in(sonde, DUMMY_PMU, "record", "pt", *side, *arguments, env=env, **options)


def packets_of(sonde, file):
    return re.sub(r"^0 trace .*\n", "", sonde("dump", file).stdout)


def has_packets_of(sonde, raw, recording="profile.sonde"):
    """Not an assertion of its own, as pytest would take minutes to show the difference."""
    return packets_of(sonde, recording) == packets_of(sonde, raw)


def test_without_the_hardware_it_says_why_and_what_to_use(sonde):
    if os.path.exists("/sys/bus/event_source/devices/intel_pt"):
        lacks_hardware("a processor with no Intel PT")
    refusal = sonde("record", "pt", "--", "touch", "ran", status=125).stderr

    assert "there is no Intel Processor Trace here" in refusal and "record calls" in refusal
    assert not os.listdir()
    assert "missing" in sonde("doctor", "pt", status=1).stdout
    sonde("doctor", "pt", "--has", "pt", status=1)
    assert "mtc-period=N" in sonde("doctor", "pt", "--has", "wings", status=2).stderr


@pytest.mark.parametrize("options", [[], ["--user", "--kernel", "true"], ["-p", "1", "true"],
                                     ["--cpus", "x", "true"], ["--ring=1M", "--buffer=1M", "true"]])
def test_wrong_usage(sonde, options):
    sonde("record", "pt", *options, status=2)


@pytest.mark.parametrize("options, expected", [
    ("", "0x300e601 user=1 kernel=1"),  # perf's default for intel_pt//
    ("--user --cyc-threshold 2 --mtc-period 9 --psb-period 0", "0x126603 user=1 kernel=0"),
    ("--kernel --no-tsc --no-return-compression", "0x3002801 user=0 kernel=1"),
    ("--no-branches --no-mtc --ptwrite --fup-on-ptwrite --power", "0x3001431 user=1 kernel=1"),
])
def test_attributes(sonde, options, expected):
    able = {**PMU, "caps/ptwrite": 1, "caps/power_event_trace": 1}
    assert show(sonde, able, *options.split(), "true").stdout.strip() == expected


@pytest.mark.parametrize("options, complaint", [
    ("--mtc-period 4", "it has: 0 3 6 9"), ("--psb-period 6", "it has: 0 1 2 3 4 5"),
    ("--ptwrite", "lacks PTWRITE"), ("--power", "lacks power events"),
    ("--filter a --filter b --stop-range c", "3 is more than"),
])
def test_what_the_pmu_lacks_is_refused(sonde, options, complaint):
    assert complaint in show(sonde, PMU, *options.split(), "true", status=125).stderr


def test_features(sonde):
    for feature, status in {"pt": 0, "cyc": 0, "psb-period=5": 0, "psb-period=6": 1,
                            "ranges=2": 0, "ranges=3": 1, "ptwrite": 1}.items():
        stand_in(sonde, PMU, "doctor", "pt", "--has", feature, status=status)
    assert "MTC periods: 0 3 6 9\n" in stand_in(sonde, PMU, "doctor", "pt", status=1).stdout


def test_ranges_are_offsets_in_the_file(sonde, static):
    need("nm")
    symbols = {line.split()[-1]: line.split() for line in run("nm", "-S", static.program).stdout
               .splitlines()}
    start, size = (int(number, 16) for number in symbols["recurse"][:2])
    shown = show(sonde, PMU, "--filter", "recurse", "--stop-range",
                 "0xffffffff81000000..0xffffffff81000040", static.program).stdout

    assert shown.strip().endswith(f"filter {start - 0x400000:#x}/{size:#x}@{static.program},"
                                  "stop 0xffffffff81000000/0x40")


def test_a_place_may_have_the_name_that_views_show(sonde):
    need("g++")
    Path("app.cc").write_text("void one(int) {} void two(int) {} void two(char) {} int main() {}")
    run("g++", "app.cc", "-o", "app")

    def ranges(name, **options):
        return show(sonde, PMU, "--filter", name, "./app", **options)

    assert ranges("one").stdout == ranges("one(int)").stdout == ranges("_Z3onei").stdout
    assert ranges("two(char)").stdout == ranges("_Z3twoc").stdout != ranges("one").stdout
    assert "such as _Z3twoi or _Z3twoc" in ranges("two", status=125).stderr


def test_a_recording_that_reaches_its_size_has_its_sideband(sonde, static):
    Path("trace").write_bytes(static.file("uncompressed", 0).read_bytes() * 400)
    said = record(sonde, "trace", 5000, "--max-size", "20K", static.program).stderr

    assert "which is decoded when it is read" in said
    assert os.path.getsize("profile.sonde") <= 20 << 10
    assert sonde.calls()["leaf"] >= 300


def test_a_stream_that_wraps_is_saved_whole_with_its_sideband(sonde, static):
    Path("trace").write_bytes(static.file("uncompressed", 0).read_bytes() * 20)
    record(sonde, "trace", 5003, "--buffer", "16K", static.program)
    report = sonde.report()

    assert Path("trace").stat().st_size > 3 * 16384
    assert (report["total"], report["complete"]) == (20 * len(static.steps()), True)
    assert has_packets_of(sonde, "trace")


def test_a_stream_that_overflows_has_gaps(sonde, static):
    Path("trace").write_bytes((static.file("uncompressed", 0).read_bytes() * 40)[:100000])
    record(sonde, "trace", 25000, "--buffer", "16K", static.program)

    assert causes(sonde.report()) == {"trace data was lost before it could be saved": 4}


@pytest.mark.parametrize("copies, is_narrowed", [(1, True), (200, True), (200, False)])
def test_a_ring_keeps_the_newest(sonde, static, copies, is_narrowed):
    trace = static.file("uncompressed", 0).read_bytes() * copies
    Path("trace").write_bytes(trace)
    Path("newest").write_bytes(trace[-(128 << 10):])
    cpus = ["--cpus", min(os.sched_getaffinity(0))] if is_narrowed else []
    record(sonde, "trace", 100000, "--ring", "128K", *cpus, "true")

    assert has_packets_of(sonde, "newest")


def test_a_ring_is_saved_on_a_crash(sonde, static):
    trace = static.file("uncompressed", 0)
    record(sonde, trace, 100, "--ring", "128K", "sh", "-c", "kill -SEGV $$", status=139)
    assert sonde("dump").stdout.count(" psb\n") == sonde("dump", trace).stdout.count(" psb\n")


def test_a_ring_in_the_background_is_saved_on_request(sonde, static):
    trace = static.file("uncompressed", 0)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as running:
        record(sonde, trace, 1 << 20, "--ring", "128K", "--background", "-p", running.pid)
        try:
            for request in ("pause", "resume", "snapshot"):
                sonde("control", "profile.sonde", request)
        finally:
            sonde("control", "profile.sonde", "stop")
        assert running.poll() is None

    for saved in ("profile.1.sonde", "profile.sonde"):
        assert has_packets_of(sonde, trace, saved)
    assert re.search(rf"\b{running.pid}\b.* cat\n", sonde("info", "--elf", static.program).stdout)


def test_only_one_command_name_is_kept(sonde, static):
    trace = static.file("uncompressed", 0)
    record(sonde, trace, 100, "--comm", "nobody", static.program)
    assert "no thread named nobody" in sonde("report").stderr


@pytest.mark.parametrize("linking", ["-no-pie", "-pie"])
def test_reaching_a_symbol_saves_a_snapshot(sonde, static, linking):
    if linking == "-pie" and not os.path.exists("/sys/bus/event_source/devices/uprobe"):
        pytest.skip("this kernel has no uprobes")
    Path("waiting.c").write_text(WAITING % "profile.1.sonde")
    run("gcc", "-O1", linking, "waiting.c", "-o", "waiting")
    record(sonde, static.file("uncompressed", 0), 500, "--ring", "128K", "--snapshot-at", "reached",
           "./waiting", timeout=30)

    assert " psb\n" in sonde("dump", "profile.1.sonde").stdout


def test_a_trigger_that_is_never_reached_or_unknown(sonde, static):
    trace = static.file("uncompressed", 0)
    record(sonde, trace, 500, "--start-at", "abort", static.program)
    assert "abort was never reached" in sonde("info").stderr + sonde("info").stdout
    assert "there is no symbol nowhere_at_all" in record(
        sonde, trace, 500, "--stop-at", "nowhere_at_all", static.program, status=125).stderr


def test_a_recording_and_its_archive(sonde, static):
    shutil.copy(static.program, "tour")
    record(sonde, static.file("uncompressed", 0), 500, "./tour")
    sonde("archive")
    os.remove("tour")

    assert "tour is missing" in sonde("report").stderr
    assert decoded_addresses(sonde, "profile.sonde.archive") == static.addresses()


def test_a_binary_with_no_build_id_that_was_replaced_since(sonde, static):
    run("objcopy", "--remove-section=.note.gnu.build-id", static.program, "tour")
    record(sonde, static.file("uncompressed", 0), 500, "./tour")
    assert "main" in sonde.calls()

    shutil.copy("/bin/true", "tour")
    os.utime("tour", ns=(time.time_ns(),) * 2)
    assert "tour (replaced) is missing" in sonde("report").stderr


def test_a_child_that_is_already_running_is_followed(sonde, static):
    need_root("be sure of opening perf events")
    run("gcc", "-O2", "-no-pie", "-pthread", ROOT / "tests/samples/programs/work.c", "-o", "work")
    with subprocess.Popen(["./work", "descendants", "4"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as work, ThreadPoolExecutor() as pool:
        work.stdout.readline()
        recording = pool.submit(record, sonde, static.file("uncompressed", 0), 500, "-p", work.pid,
                                "--start-at", "three_quarters")
        wait_until(lambda: Path("profile.sonde").exists() or recording.done(), "it has attached")
        work.stdin.close()
        assert "never reached" not in recording.result().stderr


def test_the_first_version_of_the_recording_opens(sonde):
    calls = sonde.calls(ROOT / "tests" / "recordings" / "pt-v1.sonde.archive")
    assert calls == {"_start": 1, "leaf": 5, "[system call]": 1}


def test_an_overflow_that_nothing_follows_is_a_gap(sonde, static):
    Path("trace").write_bytes(static.file("uncompressed", 0).read_bytes() * 20)
    record(sonde, "trace", 1000000, "--buffer", "16K", static.program)

    assert causes(sonde.report()) == {"trace data was lost before it could be saved": 1}


def test_sideband_and_triggers_are_heard_on_processors_that_are_not_traced(sonde, static):
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        lacks_hardware("two processors")
    os.sched_setaffinity(0, {min(allowed)})
    try:
        record(sonde, static.file("uncompressed", 0), 500, "--cpus", max(allowed),
               "--start-at", "main", static.program)
    finally:
        os.sched_setaffinity(0, allowed)

    assert decoded_addresses(sonde) == static.addresses()
    assert "never reached" not in sonde("report").stderr


def test_tracing_goes_on_after_an_overflow_that_no_record_tells_of(sonde, static, monkeypatch):
    monkeypatch.setenv("STAND_IN_IS_SILENT", "1")
    Path("trace").write_bytes((static.file("uncompressed", 0).read_bytes() * 40)[:100000])
    record(sonde, "trace", 25000, "--buffer", "16K", static.program)

    assert int(sonde("dump").stdout.splitlines()[-1].split()[0]) > 3 * 16384


@pytest.mark.parametrize("options, complaint", [
    ("--filter schedule@{}", "there is no symbol schedule in {}\n"),
    ("--kernel --filter recurse", "in user code, which is not traced"),
    ("--user --stop-range 0xffffffff81000000..0xffffffff81000040", "kernel, which is not traced"),
    ("--filter strlen", "is an IFUNC"),
])
def test_a_range_that_would_trace_the_wrong_code_is_refused(sonde, static, options, complaint):
    words = [word.format(static.program) for word in options.split()]
    refusal = show(sonde, PMU, *words, static.program, status=125).stderr
    assert complaint.format(static.program) in refusal


def test_the_buffer_shrinks_to_what_may_be_locked(sonde, static, monkeypatch):
    monkeypatch.setenv("STAND_IN_ALLOWANCE", str(1 << 20))
    record(sonde, static.file("uncompressed", 0), 500, static.program)

    assert re.search(r"\b1(\.0+)? ?Mi?B? on each processor", sonde("info").stdout)
    assert decoded_addresses(sonde) == static.addresses()


def test_a_processor_that_is_not_there(sonde, static):
    assert "there is no processor 60000 online" in record(
        sonde, static.file("plain", 0), 500, "--cpus", 60000, "true", status=125).stderr


def test_an_unreached_uprobe_points_to_later_threads(sonde, static, dynamic):
    if not os.path.exists("/sys/bus/event_source/devices/uprobe"):
        pytest.skip("this kernel has no uprobes")
    record(sonde, static.file("plain", 0), 500, "--start-at", f"main@{dynamic.program}",
           static.program)
    assert "that start later" in sonde("report").stderr


@pytest.mark.parametrize("target", [[], ["--ring", "128K"]], ids=["stream", "ring"])
def test_the_command_is_held_while_the_kernel_is_saved(sonde, static, target):
    record(sonde, static.file("plain", 0), 500, *target, "test", "-e", "kernel-read", side=())


def test_a_user_who_cannot_read_the_kernel_traces_only_user_code(sonde, static, monkeypatch):
    need_root("run as another user")
    monkeypatch.setenv("STAND_IN_IS_LAX", "1")
    monkeypatch.setenv("STAND_IN_TRACE", "trace")
    monkeypatch.setenv("STAND_IN_BURST", "500")
    stand_in(sonde, DUMMY_PMU, "--version")
    shutil.copy(static.file("plain", 0), "trace")
    shutil.copy(sonde.build / "tests" / "pt" / "sonde", "sonde")
    os.chown(".", NOBODY, NOBODY)

    with open("recording", "wb") as recording:
        run("./sonde", "record", "pt", "-o", "-", "true", stdout=recording, user=NOBODY,
            group=NOBODY, extra_groups=[])
    assert "user code only" in sonde("info", "recording").stdout
    assert not os.path.exists("kernel-read")


TRACE_STOP = b"\x02\x83"


@pytest.mark.parametrize("room", ["--buffer=16K", "--ring=32K"])
def test_a_stop_range_stays_stopped(sonde, static, room):
    """Like the kernel, the stand-in goes on tracing after the stop, until it is disabled."""
    once = static.file("uncompressed", 0).read_bytes()
    Path("trace").write_bytes(once + TRACE_STOP + once * 40)
    record(sonde, "trace", 3001, room, "--stop-range", "abort", static.program)
    report = sonde.report()

    assert (report["total"], report["complete"]) == (len(static.steps()), True)
    assert "a stop range was reached" in sonde("replay").stdout
    assert int(sonde("dump").stdout.splitlines()[-1].split()[0]) < len(once) + 3001


def test_an_address_that_looks_like_a_stop_is_none(sonde, static):
    once = static.file("uncompressed", 0).read_bytes()
    Path("trace").write_bytes((once + b"\x02\xc8" + TRACE_STOP + bytes(3)) * 5)  # a VMCS packet
    record(sonde, "trace", 3001, "--stop-range", "abort", static.program)

    assert sonde.report()["total"] == 5 * len(static.steps())


def test_entering_a_stop_range_wakes_the_recorder_of_a_ring(sonde, static):
    Path("waiting.c").write_text(WAITING % "go")
    run("gcc", "-O1", "-no-pie", "waiting.c", "-o", "waiting")
    Path("go").touch()
    Path("trace").write_bytes(static.file("uncompressed", 0).read_bytes() * 40)
    record(sonde, "trace", 100, "--ring=32K", "--stop-range", "reached", "./waiting")

    assert sonde("dump").stdout.startswith("0 trace cpu=0\n0 psb\n")
