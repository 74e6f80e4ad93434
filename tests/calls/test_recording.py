"""What sonde record keeps, how it is steered, and how it fails."""

import os
import resource
import signal
import tempfile
import time
from pathlib import Path

import pytest
from harness import need, need_root, run, wait_until
from tracing import FLAVOURS, Stages, compile_program, nested_paths, record, stop


def test_a_full_buffer_loses_nothing_and_the_wait_is_nobodys(sonde):
    stages = Stages(sonde, "--buffer", "256K", calls=500000)
    stop(stages.recorder)
    stages.let_go()
    time.sleep(0.5)
    stages.recorder.send_signal(signal.SIGCONT)
    stages.finish()

    assert sonde.calls()["first"] == 500000
    assert sonde.report()["complete"]
    assert "waited for the recorder" in sonde("replay", "--min-time", "1ms").stdout
    assert sonde.report("--raw")["total"] < sonde.json("info")["duration"]


def test_dropping_counts_what_it_loses(sonde):
    stages = Stages(sonde, "--buffer", "256K", "--when-full", "drop", calls=100000)
    stop(stages.recorder)
    stages.step()
    stages.recorder.send_signal(signal.SIGCONT)
    sonde("control", "profile.sonde", "snapshot")
    assert "--when-full wait" in stages.finish()

    report, kinds = sonde.report(), sonde.json("info")["event_kinds"]
    assert not report["complete"] and report["gaps"] and report["gap_list"][0]["remedy"]
    assert kinds["enter"] + kinds["leave"] + report["lost"] == 2 * (300000 + 4)
    assert {tuple(path.split(";")[:2]) for path in sonde.paths()} == {("main",), ("main", "stage")}
    for view in ("report", "tree", "replay", "info"):
        assert "buffer was full" in sonde(view, "--depth", 1).stderr


def test_the_program_outlives_a_killed_recorder(sonde):
    stages = Stages(sonde, "--buffer", "256K", calls=1000000)
    stages.step()
    stop(stages.recorder)
    stages.let_go()
    stages.recorder.kill()
    stages.finish(status=-signal.SIGKILL)

    report = sonde.report()
    assert not report["complete"] and report["total"] > 0


def test_the_program_outlives_a_full_disk(sonde):
    compile_program(sonde, "nested.c")
    limit = (1 << 20, 1 << 20)
    result = record(sonde, 1000000, status=125,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert result.stdout == "done\n" and "make room" in result.stderr
    assert not sonde.report()["complete"] and sonde.calls()["leaf"] > 0


def test_max_size(sonde):
    compile_program(sonde, "nested.c")
    assert record(sonde, 500000, options=["--max-size", "100K"]).stdout == "done\n"
    assert 50_000 < os.path.getsize("profile.sonde") <= 100 * 1024
    assert "--max-size" in sonde.report()["gap_list"][0]["cause"]
    assert sonde.paths().keys() == nested_paths().keys()


def test_the_ring_keeps_the_end_of_a_crash(sonde):
    compile_program(sonde, "endings.c")
    record(sonde, 2, "crash", options=["--ring", "32K"], status=128 + signal.SIGSEGV)
    assert 1000 < sonde.paths()["main;descend;descend;bottom;leaf"] < 12345
    assert "ring" in sonde.report()["gap_list"][0]["cause"]


@pytest.mark.parametrize("mode", [[], ["--ring", "1M"], ["--summary"]], ids=str)
def test_snapshots(sonde, mode):
    stages = Stages(sonde, *mode)
    for number in (1, 2):
        stages.step()
        name = sonde("control", "profile.sonde", "snapshot").stdout
        assert name.endswith(f"/profile.{number}.sonde\n")
    stages.finish()

    assert sonde.calls("profile.1.sonde") == {"main": 1, "stage": 2, "first": 100}
    assert sonde.calls("profile.2.sonde").keys() == {"main", "stage", "first", "second"}
    assert sonde.calls()["third"] == 100
    assert sonde.report("profile.1.sonde")["complete"]


def test_a_snapshot_from_the_program(sonde):
    compile_program(sonde, "requests.c")
    record(sonde, "snapshot", options=["--ring", "1M"])
    assert "half way" in sonde("replay", "profile.1.sonde").stdout
    assert "in_load" in sonde.calls().keys() - sonde.calls("profile.1.sonde").keys()


def test_summary(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 100000, options=["--summary"])
    assert sonde.paths() == nested_paths(100000)
    assert os.path.getsize("profile.sonde") < 4096
    assert sonde.report()["subtracted"] > 0 and sonde.rows()["leaf"]["max"] is not None
    assert "holds totals" in sonde("replay", status=1).stderr


@pytest.mark.parametrize("by_signal", [False, True])
def test_pause_and_resume(sonde, by_signal):
    def switch(word, number):
        if by_signal:
            stages.recorder.send_signal(number)
        # The recorder serves signals before requests, so the snapshot waits for the signal.
        sonde("control", "profile.sonde", "snapshot" if by_signal else word)

    stages = Stages(sonde, "--paused")
    stages.step()
    switch("resume", signal.SIGUSR1)
    stages.step()
    switch("pause", signal.SIGUSR2)
    stages.finish()
    assert sonde.paths() == {"main": 0, "main;stage": 1, "main;stage;second": 100}


def test_stop_finishes_the_file_and_the_program_runs_on(sonde):
    stages = Stages(sonde)
    stages.step()
    sonde("control", "profile.sonde", "stop")
    assert sonde.calls() == {"main": 1, "stage": 2, "first": 100}
    assert "no recorder" in sonde("control", "profile.sonde", "pause", status=1).stderr
    stages.finish()


def test_delay_and_duration(sonde):
    Stages(sonde, "--delay", "1h").finish()
    assert sonde.calls() == {} and "paused" in sonde.report()["warnings"][0]

    stages = Stages(sonde, "--duration", "1s", "--terminate")
    assert stages.recorder.wait() == 0
    assert sonde.paths() == {"main": 1, "main;stage": 1}


def test_termination_reaches_the_program(sonde):
    stages = Stages(sonde)
    stages.step()
    stages.recorder.terminate()
    assert stages.recorder.wait() == 128 + signal.SIGTERM
    assert sonde.calls()["first"] == 100 and sonde.report()["complete"]


def test_background(sonde):
    compile_program(sonde, "nested.c")
    os.mkfifo("gate")
    sonde("record", "calls", "--background", "--", "sh", "-c", "./app; cat gate")
    wait_until(lambda: "done" in Path("profile.sonde.log").read_text(), "the program has run")
    assert "another recorder" in record(sonde, status=125).stderr
    sonde("control", "profile.sonde", "stop")
    Path("gate").write_text("")
    assert sonde.paths() == nested_paths()
    assert "cannot run" in sonde("record", "calls", "--background", "./none", status=127).stderr


def test_run_as(sonde):
    need_root("change user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        compile_program(sonde, "nested.c", output=f"{folder}/app")
        result = sonde("record", "calls", "--run-as", "nobody", "--no-preload", "--",
                       "sh", "-c", f"id -un; {folder}/app")
    assert result.stdout == "nobody\ndone\n"
    assert sonde.paths() == nested_paths()


def test_the_commands_status_and_the_previous_recording(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 1)
    record(sonde, 2, 7, status=7)
    assert sonde.paths("profile.sonde.old") == nested_paths(1)
    assert sonde.paths() == nested_paths(2)
    assert os.stat("profile.sonde").st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command, status, advice", [
    ("true", 125, "sonde cc"), ("./missing", 127, "build it first"), ("app", 127, "./app"),
    ("./profile.sonde", 126, "may run it"),
])
def test_failures_advise_and_destroy_nothing(sonde, command, status, advice):
    compile_program(sonde, "nested.c")
    record(sonde)
    assert advice in sonde("record", "calls", "--", command, status=status).stderr
    assert sorted(os.listdir()) == ["app", "profile.sonde"]
    assert sonde.paths() == nested_paths()


def test_a_full_dev_shm(sonde):
    need("unshare")
    compile_program(sonde, "nested.c")
    script = 'mount -t tmpfs -o size=64k none /dev/shm && exec "$0" record calls -- ./app'
    errors = run("unshare", "--map-root-user", "--mount", "sh", "-c", script, sonde.path,
                 status=125).stderr
    assert "/dev/shm" in errors and "--buffer-dir" in errors


def test_someone_elses_link_is_not_followed(sonde):
    need_root("give a link away")
    compile_program(sonde, "nested.c")
    Path("precious").write_text("kept")
    os.symlink("precious", "profile.sonde")
    os.lchown("profile.sonde", 65534, 65534)
    assert "another user" in record(sonde, status=125).stderr
    assert Path("precious").read_text() == "kept"


def test_through_a_pipe(sonde):
    compile_program(sonde, "nested.c")
    recording = record(sonde, options=["-o", "-"], text=False).stdout
    assert b"main;outer" in sonde("export", "-", "--raw", "--to", "folded", input=recording,
                                  text=False).stdout


@pytest.mark.parametrize("arguments, complaint", [
    ("record", "which source"), ("record cals -- x", "no source 'cals'"),
    ("record calls", "no command"), ("record calls --rng 1M x", "--ring?"),
    ("record calls --ring 1M --summary x", "choose one"), ("record calls --delay 5 x", "250ms"),
    ("control profile.sonde dance", "pause, resume"), ("reprot", "sonde report"),
])
def test_wrong_usage(sonde, arguments, complaint):
    assert complaint in sonde(*arguments.split(), status=2).stderr


def test_a_process_that_cannot_map_the_buffer_is_a_gap(sonde):
    compile_program(sonde, "nested.c")
    script = "./app; ulimit -v 30000; ./app"
    sonde("record", "calls", "--shared", "region", "--size", "64M", "--", "sh", "-c", script)
    assert "address space" in sonde.report()["gap_list"][0]["cause"]

    sonde("record", "calls", "--", "sh", "-c", script)
    assert sonde.report()["complete"] and sonde.calls()["main"] == 2


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_the_probes_cost_is_measured_throughout_the_run(sonde, flavour):
    compile_program(sonde, "slow_start.c", flavour=flavour)

    # A trap would restart the sequence.
    environment = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
    record(sonde, 10, env=environment)
    at_start = sonde.report()["probe_cost"] or 10000  # or too slow to be timed at all

    record(sonde, 200000, env=environment)
    assert sonde.report()["probe_cost"] < at_start / 5
    assert sonde.calls() == {"leaf": 200000}
