"""Long runs and sudden deaths. They take minutes, and time nothing."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

from bench.harness import ROOT, SONDE, Scorecard, run, time_once

THREADS = 8


def build_program() -> None:
    source = ROOT / "tests" / "programs" / "threads.c"
    run(SONDE, "cc", "gcc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", "app")


def bench_ten_billion(scorecard: Scorecard) -> None:
    build_program()
    memory = []
    for events in (10**8, 10**10):
        calls = events // 2 // THREADS
        recording = time_once([SONDE, "record", "calls", "./app", 1, THREADS, calls])
        reading = time_once(["sh", "-c", 'exec "$0" report --format json >report.json', SONDE])
        memory.append((recording.megabytes, reading.megabytes))

    report = json.loads(Path("report.json").read_text())
    counted = sum(row["calls"] for row in report["functions"] if row["name"] == "leaf")
    scorecard.at_most("calls miscounted in 10 billion events", abs(counted - calls * THREADS), 0)
    scorecard.at_most("gaps, and a cut end", report["gaps"] + (not report["complete"]), 0)
    scorecard.note("MB of the file", Path("profile.sonde").stat().st_size / 1e6)
    for index, job in enumerate(("recorder", "reader")):
        scorecard.note(f"MB of the {job} at 100 million events", memory[0][index])
        scorecard.at_most(f"MB of the {job} at 10 billion", memory[1][index],
                          round(1.25 * memory[0][index]))


def bench_kills(scorecard: Scorecard) -> None:
    build_program()
    unreadable = 0
    for number in range(100):
        Path("profile.sonde").unlink(missing_ok=True)
        command = [str(SONDE), "record", "calls", "./app", "1", "3", str(10**12)]
        recorder = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while not Path("profile.sonde").exists():
            if recorder.poll() is not None:
                raise SystemExit(f"{' '.join(command)} failed")
            time.sleep(0.001)
        time.sleep(random.uniform(0, 0.3))

        program = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        if number % 2:
            recorder.kill()
        os.kill(program, signal.SIGKILL)
        recorder.wait()
        unreadable += subprocess.run([SONDE, "report"], capture_output=True).returncode != 0
    scorecard.at_most("files that do not open, after 100 kills", unreadable, 0)
