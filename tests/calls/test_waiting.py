"""Threads that find no room: how they wait, for how long, and what is said when they give up."""

import signal
import time
from pathlib import Path

import pytest
from harness import need, run, wait_until
from tracing import PROGRAMS, Stages, compile_program, record, stop


def test_a_recorder_that_never_answers(sonde):
    stages = Stages(sonde, "--buffer", "256K", calls=100000)
    stop(stages.recorder)
    stages.step()
    stages.step()
    stages.recorder.send_signal(signal.SIGCONT)
    sonde("control", "profile.sonde", "snapshot")
    assert "did not answer" in stages.finish()

    report, kinds = sonde.report(), sonde.json("info")["event_kinds"]
    assert kinds["enter"] + kinds["leave"] + report["lost"] == 2 * (300000 + 4)
    assert sonde.calls()["third"] > 99000


@pytest.mark.unsanitized
def test_a_recorder_that_is_only_busy_loses_nothing(sonde):
    """It cannot write until its output is read, which is longer than a silent one gets."""
    compile_program(sonde, "nested.c")
    recorder = sonde.start("record", "calls", "-o", "-", "./app", 1000000, text=False)
    time.sleep(13)
    Path("profile.sonde").write_bytes(recorder.communicate()[0])
    assert sonde.report()["complete"] and sonde.calls()["outer"] == 1000000


def test_a_crowd_sleeps(sonde):
    def sleepers():
        stats = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
        return sum(stat.rpartition(")")[2].split()[0] == "S" for stat in stats)

    compile_program(sonde, "threads.c")
    recorder = sonde.start("record", "calls", "--buffer", "256K", "sh", "-c",
                           "echo $$; read line; exec ./app 1 100 100")
    pid = int(recorder.stdout.readline())
    stop(recorder)
    print(file=recorder.stdin, flush=True)
    wait_until(lambda: sleepers() > 80, "most threads are asleep")
    recorder.send_signal(signal.SIGCONT)

    assert recorder.wait() == 0
    assert sonde.calls()["leaf"] == 10000 and sonde.report()["complete"]


def test_a_small_dev_shm_is_named(sonde):
    need("unshare")
    compile_program(sonde, "threads.c")
    script = 'mount -t tmpfs -o size=2m none /dev/shm && exec "$0" record calls -- ./app 1 100 10'
    run("unshare", "--map-root-user", "--mount", "sh", "-c", script, sonde.path)

    gap, = sonde.report()["gap_list"]
    assert "/dev/shm has no room" in gap["cause"] and "--buffer-dir" in gap["remedy"]


def test_many_threads_under_a_filter_need_a_larger_buffer(sonde):
    run("gcc", PROGRAMS / "no_perf.c", "-o", "filtered")
    compile_program(sonde, "threads.c")
    command = ["./filtered", "./app", 1, 40, 10]

    sonde("record", "calls", "--buffer", "1M", *command)
    gap, = sonde.report()["gap_list"]
    assert "seccomp" in gap["cause"] and "larger --buffer" in gap["remedy"]

    sonde("record", "calls", "--buffer", "8M", *command)
    assert sonde.report()["complete"] and sonde.calls()["leaf"] == 400


def test_an_ordinary_crash_is_not_blamed_on_the_clock(sonde):
    compile_program(sonde, "endings.c")
    assert "--clock" not in record(sonde, 2, "crash", status=128 + signal.SIGSEGV).stderr


@pytest.mark.parametrize("clock, status", [("cpu", 128 + signal.SIGSEGV),
                                           ("monotonic", 128 + signal.SIGKILL)])
def test_a_forbidden_clock_points_to_the_counter(sonde, clock, status):
    compile_program(sonde, "strict.c")
    assert "--clock counter" in record(sonde, 1, options=["--clock", clock], status=status).stderr
    assert "--clock counter" not in record(sonde, 1, options=["--clock", "counter"]).stderr
