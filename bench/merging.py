"""The memory that adding up many recordings takes."""

import os
import shutil
import sys

from bench.harness import ROOT, SONDE, Scorecard, run, time_once

FILES = 1000
DISTINCT = 20
WORK = "import json, zlib\nfor i in range(5000): zlib.compress(json.dumps([i] * 99).encode())"


def compare(scorecard: Scorecard, what: str, files: list[str]) -> None:
    one = time_once([SONDE, "report", files[0]])
    many = time_once([SONDE, "report", *(files * (FILES // len(files)))])
    print(f"    {what}: {one.megabytes:.0f} MB for one, {many.megabytes:.0f} MB and "
          f"{many.seconds:.1f} s for {FILES:,}")
    scorecard.at_most(f"memory for {FILES:,} over memory for one: {what}",
                      many.megabytes / one.megabytes, 2)


def bench_python(scorecard: Scorecard) -> None:
    recorders: dict[str, list[object]] = {"samples": [SONDE, "record", "samples"]}
    if os.geteuid() == 0:
        recorders["syscalls"] = [SONDE, "record", "syscalls"]
    if shutil.which("perf"):
        recorders["perf.data"] = ["perf", "record", "-N", "-g"]

    for name, recorder in recorders.items():
        files = [f"{name}.{index}" for index in range(DISTINCT)]
        for file in files:
            run(*recorder, "-o", file, "--", sys.executable, "-c", WORK)
        compare(scorecard, f"{name} of python3", files)


def bench_kept(scorecard: Scorecard) -> None:
    for file in sorted((ROOT / "tests" / "recordings").glob("*.sonde*")):
        compare(scorecard, file.name, [str(file)])
