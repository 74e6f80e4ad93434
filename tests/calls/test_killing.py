"""Whenever the recorder or the program is killed, the file opens. ./dev bench soak does more."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from harness import wait_until
from tracing import compile_program


@pytest.mark.parametrize("victim", ["recorder", "program"])
def test_at_random_moments(sonde, victim):
    compile_program(sonde, "threads.c")
    dice = random.Random(1)
    for number in range(10):
        file = f"{number}.sonde"
        recorder = sonde.start("record", "calls", "-o", file, "./app", 1, 3, 10**12)
        wait_until(lambda: os.path.exists(file), "there is a recording")
        time.sleep(dice.uniform(0, 0.1))

        program = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        if victim == "recorder":
            recorder.kill()
        os.kill(program, signal.SIGKILL)
        recorder.wait()

        assert sonde.report(file)["complete"] == (victim == "program")
        assert sonde.paths(file).keys() <= {"main", "worker", "worker;leaf"}
