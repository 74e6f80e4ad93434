"""`sonde record syscalls`, on the real kernel, against known counts and strace."""

import contextlib
import csv
import math
import os
import platform
import re
import signal
import statistics
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, lacks_hardware, need, run, wait_until
from syscall_tools import BOTH_MODES, PROGRAMS, cue, need_bpf, record, wait_until_child_sleeps


@contextlib.contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    yield
    process.send_signal(signal.SIGCONT)


def strace_counts(*command):
    need("strace")
    run("strace", "-f", "-c", "-U", "name,calls,errors", "-o", "strace.txt", *command)
    lines = [line.split() + ["0"] for line in Path("strace.txt").read_text().splitlines()]
    return {words[0]: (int(words[1]), int(words[2]))
            for words in lines if words[1].isdigit() and words[0] != "total"}


@BOTH_MODES
@pytest.mark.parametrize("words", [
    ["find", ROOT / "src", "-name", "*.c"], ["SCENES", "children", 20], ["SCENES", "signals", 20],
    ["SCENES", "refused", 20]], ids=["find", "children", "signals", "refused"])
def test_counts_agree_with_strace(sonde, scenes, mode, words):
    command = [scenes if word == "SCENES" else word for word in words]
    rows = record(sonde, mode, *command)

    exits = rows.pop("exit_group")
    assert exits["calls"] == exits["never_returned"] == (21 if "children" in words else 1)
    assert exits["mean"] is exits["p50"] is exits["max"] is None
    assert {name: (row["calls"], row["errors"]) for name, row in rows.items()} == \
        strace_counts(*command)


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["totals", "events"])
def test_the_recorder_counts_system_calls_as_system_calls(sonde, options):
    need_bpf()
    said = sonde("record", "syscalls", *options, "--", "find", ROOT / "src").stderr
    assert f"wrote {sum(sonde.calls().values()):,} system calls to" in said


def test_the_recorder_says_when_a_ring_kept_only_part(sonde):
    need_bpf()
    said = sonde("record", "syscalls", "--events", "--ring", "64K", "--", "dd", "if=/dev/zero",
                 "of=/dev/null", "bs=1", "count=10000").stderr
    taken = re.search(r"wrote part of ([\d,]+) system calls", said)[1]
    assert sum(sonde.calls().values()) < int(taken.replace(",", ""))


@BOTH_MODES
def test_errors_by_errno_and_numbers_with_no_name(sonde, scenes, mode):
    rows = record(sonde, mode, scenes, "errors", 7)
    assert rows["chdir"]["calls"] == 28 and rows["chdir"]["errors"] == 21
    assert rows["chdir"]["errnos"] == {"ENOENT": 14, "ENOTDIR": 7}
    assert rows["fchdir"]["errnos"] == {"EBADF": 7}
    assert rows["syscall_1000"]["errnos"] == {"ENOSYS": 7}
    assert "chdir  14 ENOENT, 7 ENOTDIR" in sonde("report").stdout

    table = {row["name"]: row for row in
             csv.DictReader(sonde("report", "--format", "csv").stdout.splitlines())}
    assert table["chdir"]["errors"] == "21" and int(table["chdir"]["p99"]) == rows["chdir"]["p99"]


def test_a_negative_number_keeps_its_sign(sonde):
    Path("negative.c").write_text("#include <unistd.h>\nint main(void) { return !syscall(-1); }\n")
    run("gcc", "negative.c", "-o", "negative")
    assert record(sonde, [], "./negative")["syscall_-1"]["errnos"] == {"ENOSYS": 1}


@BOTH_MODES
def test_choosing_calls(sonde, scenes, mode):
    rows = record(sonde, [*mode, "-e", "fchdir,1000", "-e", "%file"], scenes, "errors", 3)
    assert {"fchdir", "syscall_1000", "chdir", "openat", "execve"} <= rows.keys()
    assert not {"mmap", "close", "exit_group"} & rows.keys()
    assert record(sonde, [*mode, "-e", "fchdir"], scenes, "errors", 3).keys() == {"fchdir"}
    assert "none of the chosen" in sonde("record", "syscalls", *mode, "-e", "bind", "true").stderr


@pytest.mark.parametrize("options, message", [
    (["-e", "opneat", "true"], "did you mean openat?"),
    (["-e", "%fiel", "true"], "did you mean %file?"),
    (["-e", "read,", "true"], "there is no system call ''"),
    ([], "nothing to record"),
    (["-p", 1, "true"], "do not go together"),
    (["--buffer", "1M", "true"], "is for --events"),
])
def test_wrong_usage(sonde, options, message):
    assert message in sonde("record", "syscalls", *options, status=2).stderr


def test_every_call_of_busy_threads_is_counted(sonde, scenes):
    rows = record(sonde, [], scenes, "threads", 500_000)
    assert rows["getppid"]["calls"] == 2_000_000 and rows["exit"]["never_returned"] == 4
    assert sum(bar["count"] for bar in rows["getppid"]["histogram"]) == 2_000_000
    assert sonde.report()["complete"]


@BOTH_MODES
def test_orphans_are_followed_and_strangers_are_not(sonde, scenes, mode):
    with subprocess.Popen([scenes, "threads", "1000000000"]) as stranger:
        try:
            assert record(sonde, mode, scenes, "orphan", 123)["getppid"]["calls"] == 123
        finally:
            stranger.kill()


@BOTH_MODES
def test_by_process(sonde, scenes, mode):
    record(sonde, mode, "sh", "-c", f"{scenes} threads 5; {scenes} errors 2; echo $$ >pid")
    groups = sonde.report("--by", "process")["groups"]
    rows = [{row["name"]: row for row in group["functions"]} for group in groups]

    assert sorted(group["name"] for group in groups) == ["scenes", "scenes", "sh"]
    assert int(Path("pid").read_text()) in [group["pid"] for group in groups]
    assert [each["chdir"]["errors"] for each in rows if "chdir" in each] == [6]
    assert 20 in [each["getppid"]["timed"] for each in rows if "getppid" in each]


def test_by_thread(sonde, scenes):
    record(sonde, ["-e", "getppid"], scenes, "threads", 5)
    assert "--per-thread" in sonde("report", "--by", "thread").stderr

    record(sonde, ["-e", "getppid", "--per-thread"], scenes, "threads", 5)
    groups = sonde.report("--by", "thread")["groups"]
    assert [group["functions"][0]["timed"] for group in groups] == [5] * 4


def test_many_short_processes(sonde, scenes):
    rows = record(sonde, [], scenes, "children", 3000)
    assert rows["getppid"]["calls"] == rows["wait4"]["calls"] == 3000
    assert sonde.report()["complete"]


def test_a_crowd_loses_its_names_and_not_its_calls(sonde, scenes):
    need_bpf()
    crowd = max(4096, 1024 * os.cpu_count())
    recorder = sonde.start("record", "syscalls", "--", "sh", "-c",
                           f"echo; read line; {scenes} children {crowd}; echo")
    assert recorder.stdout.readline() == "\n"
    with stopped(recorder):
        cue(recorder)
    assert "[others]" in recorder.communicate()[1]
    assert sonde.calls()["exit_group"] == crowd + 2 and sonde.report()["complete"]


@BOTH_MODES
def test_32_bit_program(sonde, mode):
    if platform.machine() != "x86_64":
        lacks_hardware("an x86-64 processor")
    run("gcc", "-m32", "-O2", "-static", "-nostdlib", "-fno-pie", PROGRAMS / "compat.c",
        "-o", "old")

    rows = record(sonde, mode, "./old")
    assert {name: (row["calls"], row["errors"]) for name, row in rows.items()} == \
        {"execve": (1, 0), "getpid": (5, 0), "chdir": (1, 1), "socket": (1, 1), "exit": (1, 0)}
    assert record(sonde, [*mode, "-e", "getpid,%net"], "./old").keys() == {"getpid", "socket"}


@BOTH_MODES
def test_execve_from_another_thread(sonde, scenes, mode):
    rows = record(sonde, mode, scenes, "exec-from-thread", 0)
    assert (rows["execve"]["timed"], rows["execve"]["errors"]) == (2, 0)
    assert rows["getppid"]["calls"] == 40
    assert not any(row["refused"] for row in rows.values())
    assert len(sonde.report("--by", "process")["groups"]) == 1


@BOTH_MODES
def test_restarted_call(sonde, scenes, mode):
    rows = record(sonde, mode, scenes, "restart", 0)
    assert rows["readv"]["calls"] == 2 and rows["readv"]["errnos"] == {"ERESTARTSYS": 1}
    assert rows["rt_sigreturn"]["timed"] == 1


@BOTH_MODES
def test_refused_calls_have_no_duration(sonde, scenes, mode):
    record(sonde, mode, scenes, "refused", 9)
    row = sonde.rows("--raw")["getppid"]
    assert (row["calls"], row["refused"], row["errnos"]) == (10, 9, {"EPERM": 9})
    assert row["mean"] == row["min"] == row["max"] == row["p50"] > 0


@BOTH_MODES
def test_pause_and_a_call_that_is_still_blocked(sonde, scenes, mode):
    need_bpf()
    recorder = sonde.start("record", "syscalls", *mode, "--paused", "--", scenes, "cued", 10)
    assert recorder.stdout.readline() == "\n"
    cue(recorder)
    wait_until_child_sleeps(recorder.pid)
    sonde("control", "profile.sonde", "resume")
    cue(recorder)
    sonde("control", "profile.sonde", "snapshot")
    cue(recorder)
    wait_until_child_sleeps(recorder.pid)
    sonde("control", "profile.sonde", "stop")

    rows = sonde.rows()
    assert sonde.calls("profile.1.sonde")["getppid"] == 10 and rows["getppid"]["calls"] == 20
    assert (rows["readv"]["calls"], rows["readv"]["timed"], rows["readv"]["blocked"]) == (2, 1, 1)


@BOTH_MODES
def test_running_process_with_a_thread_in_a_child(sonde, scenes, mode):
    need_bpf()
    with subprocess.Popen([scenes, "cued-below", "50"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "\n"
        cue(target)
        recorder = sonde.start("record", "syscalls", *mode, "-p", target.pid)
        wait_until(Path("profile.sonde").exists, "it is recording")
        cue(target)
    assert recorder.wait(PATIENCE) == 0

    rows = sonde.rows()
    assert rows["getppid"]["calls"] == 50 and rows["exit_group"]["calls"] == 2
    assert not any(row["refused"] for row in rows.values())
    assert "no process" in sonde("record", "syscalls", "-p", target.pid, status=125).stderr


@BOTH_MODES
def test_inside_a_pid_namespace(sonde, scenes, mode):
    need_bpf()
    need("unshare")
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    run(*inside, sonde.path, "record", "syscalls", *mode, "--", "sh", "-c",
        f"echo $$ >pid; exec {scenes} threads 3")
    [group] = sonde.report("--by", "process")["groups"]
    assert group["pid"] == int(Path("pid").read_text()) < 10

    run(*inside, "sh", "-c", f"""
        mkfifo cue; {scenes} cued 7 <cue >/dev/null & exec 3>cue
        {sonde.path} record syscalls {' '.join(mode)} -o running.sonde -p $! 3>&- &
        until [ -e running.sonde ]; do sleep 0.01; done; echo >&3; exec 3>&-; wait""")
    assert sonde.calls("running.sonde")["getppid"] == 7


def exact_durations(sonde, name):
    """From the events' own times."""
    durations, start = [], None
    for words in (line.split() for line in sonde("dump").stdout.splitlines()):
        if "enter" in words and words[-1].endswith(name):
            start = time_of(words)
        elif "leave" in words and start is not None:
            durations.append(time_of(words) - start)
            start = None
    return sorted(durations)


def time_of(words):
    return int(next(word for word in words if word.startswith("time="))[5:])


@pytest.mark.parametrize("name, scene", [("getppid", ["refused", 0]), ("chdir", ["errors", 500]),
                                         ("clock_nanosleep", ["sleeps", 20])])
def test_statistics_match_the_events(sonde, scenes, name, scene):
    record(sonde, ["--events", "-e", name], scenes, *scene)
    durations = exact_durations(sonde, name)
    cost = sonde.report()["probe_cost"]
    assert cost > 0

    for row, less in (sonde.rows("--raw")[name], 0), (sonde.rows()[name], cost):
        exact = [duration - less for duration in durations]
        for key, figure in {"total": sum(exact), "mean": statistics.mean(exact), "min": exact[0],
                            "max": exact[-1]}.items():
            assert row[key] == pytest.approx(max(figure, 0), rel=1e-6, abs=1)
        for percent in 50, 99:
            figure = max(exact[math.ceil(len(exact) * percent / 100) - 1], 0)
            assert row[f"p{percent}"] == pytest.approx(figure, rel=0.03, abs=2)
        if len(exact) > 1:
            assert row["stddev"] == pytest.approx(statistics.stdev(exact), rel=1e-4)
            error = row["stddev"] / len(exact) ** 0.5
            assert row["rse"] == pytest.approx(error / row["mean"], rel=1e-3)


def test_the_kernels_sums_are_exact_beyond_64_bits(sonde, scenes):
    record(sonde, ["-e", "clock_nanosleep"], scenes, "long-sleep", 5)
    row = sonde.rows("--raw")["clock_nanosleep"]
    assert row["max"] ** 2 > 2 ** 64 and row["total"] == row["min"] + row["max"]
    assert row["stddev"] == pytest.approx((row["max"] - row["min"]) / 2 ** 0.5, abs=0.1)
    assert row["p50"] == pytest.approx(row["min"], rel=0.008)
    assert row["p99"] == pytest.approx(row["max"], rel=0.008)
    assert sonde.calls("--min-time", "4900ms") == {"clock_nanosleep": 1}


def test_replay(sonde, scenes):
    record(sonde, ["--events"], scenes, "errors", 1)
    lines = [line[36:].strip() for line in sonde("replay").stdout.splitlines()]
    assert lines[1] == "execve  = 0"
    assert lines[-8:] == ["fchdir  = EBADF", "chdir  = ENOENT", "chdir  = ENOENT",
                          "chdir  = ENOTDIR", "chdir  = 0", "syscall_1000  = ENOSYS",
                          "exit_group {", "} exit_group  never returned"]


def test_dropped_events_are_counted(sonde, scenes):
    need_bpf()
    recorder = sonde.start("record", "syscalls", "--events", "--buffer", "64K", "-e", "getppid",
                           "--", scenes, "cued", 10_000)
    assert recorder.stdout.readline() == "\n"
    with stopped(recorder):
        cue(recorder)
    sonde("control", "profile.sonde", "snapshot")
    assert "--buffer" in recorder.communicate("\n")[1]

    report = sonde.report()
    assert report["lost"] > 8000 and not report["complete"]
    assert report["functions"][0]["calls"] + report["lost"] == 20_000
    assert "gap: events are missing here" in sonde("replay").stdout


@pytest.mark.parametrize("prefix, message", [
    (["setpriv", "--bounding-set=-all"], "sonde lacks both"),
    (["setpriv", "--bounding-set=-all,+bpf"], "sonde lacks CAP_PERFMON"),
    (["unshare", "--user", "--map-root-user"], "in a user namespace"),
    (["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf; exec "$@"', "sh"],
     "BTF is not at /sys/kernel/btf/vmlinux"),
    (["setpriv", "--bounding-set=-all", "setarch", "--uname-2.6"], "is too old"),
], ids=["privilege", "perfmon", "namespace", "btf", "kernel"])
def test_says_what_is_missing(sonde, prefix, message):
    need_bpf()
    need(prefix[0])
    errors = run(*prefix, sonde.path, "record", "syscalls", "--", "touch", "ran", status=125).stderr
    assert message in errors and not os.listdir()
    assert re.search(f"missing .*{message}",
                     run(*prefix, sonde.path, "doctor", "syscalls", status=1).stdout)


def test_two_capabilities_are_enough(sonde):
    need_bpf()
    need("setpriv")
    prefix = ["setpriv", "--bounding-set=-all,+bpf,+perfmon"]
    assert "missing" not in run(*prefix, sonde.path, "doctor", "syscalls").stdout
    run(*prefix, sonde.path, "record", "syscalls", "--", "true")
    assert sonde.calls()["execve"] == 1


def test_a_recording_of_the_first_version_opens(sonde):
    rows = sonde.rows(ROOT / "tests" / "recordings" / "syscalls-v1.sonde")
    assert rows["chdir"]["calls"] == 400
    assert rows["chdir"]["errnos"] == {"ENOENT": 200, "ENOTDIR": 100}
    assert [rows["chdir"][key] for key in ("total", "min", "p50", "p99", "max")] == \
        [198354, 302, 555, 683, 6312]
