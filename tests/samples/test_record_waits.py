"""Recording waits: their stacks, causes and wakers, and the account of each thread's time."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, run, wait_until
from sampling import PROGRAMS, finish_while_stopped, need_perf_events, running

RECORD = ["record", "samples", "--waits", "-F", 500]
NAP = 100_000_000
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(autouse=True)
def privilege(sonde):
    need_perf_events(sonde)
    need_root("load BPF programs")


def build(source=PROGRAMS / "blocked.c", compiler=("gcc",)):
    run(*compiler, "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", source.stem)
    return f"./{source.stem}"


def build_waiting():
    return build(ROOT / "bench" / "programs" / "waiting.c")


def blocked_under(sonde, function):
    """The longest such wait."""
    waits = [wait for wait in sonde.json("waits", "--all")["waits"]
             if wait["state"] == "blocked" and function in wait["stack"]]
    return max(waits, key=lambda wait: wait["time"])


def passes(stack, *functions):
    return re.search(";(.*;)?".join(functions), ";".join(stack))


def codes(sonde):
    return {each["code"] for each in sonde.json("waits")["diagnostics"]}


def is_asleep(pid):
    return Path(f"/proc/{pid}/stat").read_text().split()[2] == "S"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_lock_has_its_address_and_the_thread_that_released_it(sonde, compiler):
    need(compiler)
    address = sonde(*RECORD, "--", build(compiler=[compiler]), "lock").stdout

    wait = blocked_under(sonde, "take_lock")
    assert wait["thread"] == "blocked" and wait["count"] == 1 and wait["time"] >= NAP
    assert passes(wait["stack"], "^_start", "main", "take_lock", "futex$")
    assert int(wait["cause"]["futex"], 16) == int(address, 16)
    assert wait["waker"]["thread"] == "holder"
    assert passes(wait["waker"]["stack"], "start_thread", "holder", "release_lock", "futex$")


def test_a_sleep_is_ended_by_the_timer_and_not_by_whoever_it_interrupted(sonde):
    with running("sh", "-c", "while :; do :; done"):
        sonde(*RECORD, "--", build(), "lock")

    waker = blocked_under(sonde, "nap")["waker"]
    assert waker["thread"] == "[interrupt]" and passes(waker["stack"], "hrtimer_wakeup")


def test_a_file_has_its_whole_path(sonde):
    path = Path("a folder", "née;1").resolve()
    path.parent.mkdir()
    sonde(*RECORD, "--", build(), "fifo", path)

    wait = blocked_under(sonde, "receive")
    assert (wait["cause"]["syscall"], wait["cause"]["file"]) == ("read", str(path))
    assert wait["waker"]["thread"] == "sender" and passes(wait["waker"]["stack"], "answer", "write")


def test_a_packet_on_loopback_is_its_senders_doing(sonde):
    name = sonde(*RECORD, "--", build(), "loopback").stdout.strip()

    wait = blocked_under(sonde, "receive")
    assert wait["cause"]["file"] == name
    assert wait["waker"]["thread"] == "sender" and passes(wait["waker"]["stack"], "answer", "write")


def test_in_a_pid_namespace_threads_have_the_recorders_numbers(sonde):
    run("unshare", "--pid", "--fork", "--mount-proc", sonde.path, *RECORD, "--", build(), "lock")

    wait = blocked_under(sonde, "take_lock")
    assert wait["tid"] < wait["waker"]["tid"] < 100 and wait["waker"]["thread"] == "holder"


def test_without_bpf_a_long_wait_has_its_stack_and_no_waker(sonde):
    result = run("setpriv", "--bounding-set=-bpf,-sys_admin,-perfmon", sonde.path, *RECORD, "--",
                 "sh", "-c", f"{build()} lock; ./blocked lock; ./blocked lock")
    assert "run as root" in result.stderr and "waits-limited" in codes(sonde)

    wait = blocked_under(sonde, "take_lock")
    assert wait["time"] >= NAP and wait["cause"]["syscall"] == "futex" and not wait["waker"]


def test_a_locks_time_is_within_what_the_program_measures(sonde, anyone):
    waited = int(anyone(*RECORD, "--", build_waiting(), "lock", 20).stdout)

    waiter = next(each for each in sonde.json("waits")["threads"] if each["thread"] == "waiter")
    assert waiter["blocked"] + waiter["ready"] > 0.9 * waited
    if anyone.is_root:
        waits = [wait for wait in sonde.json("waits", "--all")["waits"]
                 if "wait_for_lock" in wait["stack"]]
        assert 0.9 * waited < sum(wait["time"] for wait in waits) <= waited


def test_states_agree_with_the_kernels_own_account(sonde):
    lines = sonde(*RECORD, "--", build_waiting(), "crowd", 30).stdout.splitlines()

    threads = {each["tid"]: each for each in sonde.json("waits")["threads"]}
    for tid, lifetime, running_time, ready, _ in (map(int, line.split()) for line in lines):
        thread = threads[tid]
        unknown = thread["unknown"]  # some kernels leave a switch unreported now and then
        assert unknown < 0.2 * lifetime and thread["lifetime"] >= lifetime
        assert thread["running"] + unknown >= 0.95 * running_time
        assert thread["ready"] + unknown >= 0.9 * ready
        assert 0 < thread["blocked"] <= 1.02 * (lifetime - running_time)


def test_a_thread_that_was_blocked_before_and_after_has_its_stack(sonde, anyone):
    with running(build(), **PIPES) as program:
        program.stdout.readline()
        wait_until(lambda: is_asleep(program.pid), "it reads")
        anyone(*RECORD, "-p", program.pid, "--duration", "200ms")
        name = os.readlink(f"/proc/{program.pid}/fd/0")

    wait = blocked_under(sonde, "receive")
    assert wait["unfinished"] == 1 and wait["time"] > NAP
    assert wait["cause"]["file"] == name and passes(wait["stack"], "main", "receive", "read$")


def test_a_waker_that_is_not_recorded_has_its_name_and_no_stack_of_its_own(sonde):
    with running(build(), **PIPES) as program:
        program.stdout.readline()
        sonde(*RECORD, "-p", program.pid, "--background")
        wait_until(lambda: is_asleep(program.pid), "it reads")
        os.write(program.stdin.fileno(), b".")
        sonde("control", "profile.sonde", "stop")

    wakers = [wait["waker"] for wait in sonde.json("waits", "--all")["waits"] if wait["waker"]]
    assert [(waker["pid"], waker["stack"]) for waker in wakers] == [(os.getpid(), ["write"])]


def test_a_pause_is_no_wait(sonde):
    with running(build(), **PIPES) as program:
        program.stdout.readline()
        sonde(*RECORD, "-p", program.pid, "--background", "--paused")
        time.sleep(0.3)
        start = time.monotonic_ns()
        sonde("control", "profile.sonde", "resume")
        time.sleep(0.2)
        sonde("control", "profile.sonde", "pause")
        recorded = time.monotonic_ns() - start
        time.sleep(0.3)
        sonde("control", "profile.sonde", "stop")

    assert NAP < sonde.json("waits")["threads"][0]["blocked"] <= recorded


def test_lost_switches_are_a_gap_and_their_time_is_in_no_state(sonde):
    script = f"echo started; read line; {build_waiting()} switch 5000; read line"
    recorder = sonde.start(*RECORD, "--buffer", "64K", "--", "sh", "-c", script)
    finish_while_stopped(recorder)

    waits = sonde.json("waits")
    assert not waits["complete"] and waits["lost"] > 10_000


def test_stacks_that_find_no_room_for_their_copy_are_counted(sonde):
    """The recorder is stopped, so the kernel has no tables for the new process."""
    script = "echo started; read line; dd if=/dev/zero of=/dev/null count=500; echo; read line"
    recorder = sonde.start("record", "samples", "--syscalls", "--", "sh", "-c", script)
    finish_while_stopped(recorder)

    [refused] = [each["fields"]["count"] for each in sonde.report()["diagnostics"]
                 if each["code"] == "stack-copies-refused"]
    paths = sonde.paths("--track", "syscalls")
    assert 0 < sum(calls for path, calls in paths.items() if "[truncated]" in path) <= refused


def test_beside_probes(sonde):
    sonde("record", "calls", "--waits", "--", build(compiler=[sonde.path, "cc", "gcc"]), "lock")

    assert sonde.calls()["take_lock"] == 2
    wait = blocked_under(sonde, "take_lock")
    assert wait["stack"][0] == "main" and passes(wait["waker"]["stack"], "^holder", "release_lock")
    assert wait["time"] <= sonde.rows()["take_lock"]["total"]


def test_system_calls_have_their_stacks_with_no_rebuild(sonde):
    sonde("record", "samples", "--syscalls", "--", build(), "fifo", "fifo")

    paths = sonde.paths("--track", "syscalls")
    for pattern in (";main;.*receive;.*read$", ";main;.*answer;.*write$", ";nap;.*nanosleep$"):
        assert [calls for path, calls in paths.items() if re.search(pattern, path) and calls] == [1]
