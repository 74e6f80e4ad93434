"""How often `sonde diff --run` is right while other programs compete for the machine."""

import collections
import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator

from bench.harness import PROGRAMS, SONDE, Scorecard, run

TRIALS = 20
GATE = ["--function", "parse", "--measure", "relative", "--fail-above", "5"]


@contextlib.contextmanager
def competing_load() -> Iterator[None]:
    """One process for each processor. Each sweeps 64 MB in bursts, with short rests between."""
    rivals = [subprocess.Popen(["./before", "load"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def try_gate(after: str) -> tuple[str, float]:
    """The verdict and the seconds that it took."""
    start = time.perf_counter()
    result = subprocess.run([SONDE, "diff", "--run", "./before", "--run", after, *GATE,
                             "--format", "json"], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode not in (0, 3):
        raise SystemExit(f"sonde diff failed:\n{result.stderr}")

    diff = json.loads(result.stdout)
    if not diff["gate"]["rows"]:
        raise SystemExit(f"sonde diff judged nothing:\n{result.stderr}")
    [row] = diff["gate"]["rows"]
    print(f"    {after}: {row['verdict']} at {row['percent']:+.1f}%, after "
          f"{diff['run']['pairs']} pairs and {seconds:.1f} s", flush=True)
    return row["verdict"], seconds


def bench_under_load(scorecard: Scorecard) -> None:
    for name, percent in (("before", 100), ("same", 100), ("slower", 110)):
        run("gcc", "-O2", "-g", f"-DPERCENT={percent}", PROGRAMS / "stages.c", "-o", name)

    verdicts: collections.Counter[tuple[str, str]] = collections.Counter()
    times = []
    with competing_load():
        for after in ["./slower", "./same"] * TRIALS:
            verdict, seconds = try_gate(after)
            verdicts[after, verdict] += 1
            times.append(seconds)

    scorecard.at_least(f"of {TRIALS} regressions of 10% in one function, caught by a gate at 5%",
                       verdicts["./slower", "fail"], TRIALS - 1)
    scorecard.at_most(f"of {TRIALS} identical builds, accused", verdicts["./same", "fail"], 1)
    scorecard.note(f"of {TRIALS} identical builds, passed", verdicts["./same", "pass"])
    scorecard.at_most("seconds for the longest trial", max(times), 60)
    scorecard.note("seconds for the median trial", statistics.median(times))
