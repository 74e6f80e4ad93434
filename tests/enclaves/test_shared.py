"""Regions in named files, launchers, the software clock, and a program that scribbles."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import run, wait_until
from tracing import Stages, compile_program, nested_paths, record, stop

CLOSING_LAUNCHER = [sys.executable, "-c", "import subprocess; subprocess.run('./app')"]


@pytest.mark.parametrize("options", [[], ["--shared", "region"]], ids=str)
def test_a_launcher_that_closes_descriptors(sonde, options):
    compile_program(sonde, "nested.c")
    sonde("record", "calls", "--clock", "counter", *options, "--", *CLOSING_LAUNCHER)
    assert sonde.paths() == nested_paths()
    assert not os.path.exists("region")


def test_an_inherited_descriptor(sonde):
    compile_program(sonde, "nested.c")
    result = sonde("record", "calls", "--inherit", "--", "sh", "-c", "echo $SONDE_REGION; ./app")
    assert result.stdout.split()[0].isdigit()
    assert sonde.paths() == nested_paths()


def test_attaching_to_a_file(sonde):
    compile_program(sonde, "hosted_enclave.c", f"-L{sonde.build}/probe", "-lsonde-host",
                    options=["--enclave"])
    Path("memory").write_bytes(bytes(1 << 20))

    for calls in (5, 7):
        recorder = sonde.start("record", "calls", "--shared", "memory", "--elf", "app")
        wait_until(lambda: sonde("control", "resume", status=None).returncode == 0, "it records")
        assert "another recorder is using" in sonde(
            "record", "calls", "-o", "other", "--shared", "memory", "true", status=125).stderr

        run("./app", "shared", "ns", 1, calls, env={"SONDE_REGION": "memory"})
        assert recorder.wait() == 0
        assert sonde.paths() == {"ecall": 2, "ecall;leaf": 2 * calls}


@pytest.mark.parametrize("options, status, complaint", [
    ("--shared data true", 125, "holds other data"),
    ("--shared data --offset 1M true", 125, "does not fit"),
    ("--shared missing --elf /bin/true", 125, "start what makes that file"),
    ("--shared new true", 125, "no probe attached"),
    ("--shared data", 2, "--elf"),
    ("--offset 4K true", 2, "--shared"),
])
def test_refusals(sonde, options, status, complaint):
    Path("data").write_bytes(b"precious" * 4096)
    assert complaint in sonde("record", "calls", *options.split(), status=status).stderr
    assert Path("data").read_bytes() == b"precious" * 4096


@pytest.mark.parametrize("packers", [1, 2])
def test_a_stalled_clock_is_a_gap(sonde, packers):
    stages = Stages(sonde, "--clock", "counter", "--packers", packers)
    stages.step()
    stop(stages.recorder)
    time.sleep(0.1)
    stages.step()
    stages.recorder.send_signal(signal.SIGCONT)
    sonde("control", "profile.sonde", "snapshot")
    assert "stalled" in stages.finish()

    assert sonde.calls()["second"] == 100
    assert "stood still" in sonde.report()["gap_list"][0]["cause"]
    assert "the clock stalled for" in sonde("replay").stdout


def test_one_processor_cannot_keep_time(sonde):
    compile_program(sonde, "nested.c")
    processor = min(os.sched_getaffinity(0))
    record(sonde, 1000000, options=["--clock", "counter"],
           preexec_fn=lambda: os.sched_setaffinity(0, {processor}))
    assert sonde.paths() == nested_paths(1000000)
    assert {"clock-stopped", "clock-stalled"} & {
        each["code"] for each in sonde.report()["diagnostics"]}


def test_the_period_can_be_set(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 20000, options=["--clock", "counter", "--clock-period", "200us"])
    times = sorted({int(line.split()[2][5:]) for line in sonde("dump").stdout.splitlines()
                    if " enter " in line})
    assert min(later - earlier for earlier, later in zip(times, times[1:])) >= 200_000
    assert "every 200 us" in sonde.json("info")["facts"]["clock"]


@pytest.mark.parametrize("style", range(4))
def test_the_recorder_survives_scribbling(sonde, style):
    compile_program(sonde, "scribbler.c", f"-L{sonde.build}/probe", "-lsonde-host")
    result = record(sonde, style, options=["--shared", "region", "--size", "256K"])
    assert result.stdout == "done\n"
    assert any("overwrote" in gap["cause"] for gap in sonde.report()["gap_list"])
