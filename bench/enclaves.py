"""The software clock, and the reading of TEE-perf's logs."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from bench import calls
from bench.harness import PROGRAMS, SONDE, Scorecard, interleave, run

COUNTER_AND_RING = ["--clock", "counter", "--ring", "4M"]


def bench_counter(scorecard: Scorecard) -> None:
    calls.build_duktape()
    run("gcc", "-O2", "-finstrument-functions", "-c", PROGRAMS / "fibonacci.c")
    run("gcc", "fibonacci.o", "floor.o", "-o", "fibonacci-floor")
    run(SONDE, "cc", "gcc", "fibonacci.o", "-o", "fibonacci")

    times = interleave({
        "fibonacci, floor": ["./fibonacci-floor", 36],
        "fibonacci, counter": [SONDE, "record", "calls", *COUNTER_AND_RING, "./fibonacci", 36],
        "Duktape, floor": calls.workload("floor"),
        "Duktape, counter": calls.recording(*COUNTER_AND_RING),
    }, 5)
    for program in ("fibonacci", "Duktape"):
        scorecard.at_most(f"counter clock with --ring on {program}, times the TSC floor",
                          times[f"{program}, counter"].seconds / times[f"{program}, floor"].seconds,
                          0.6)


def record_shares(clock: str) -> dict[str, float]:
    run(SONDE, "record", "calls", "--clock", clock, "./mixture")
    report = json.loads(run(SONDE, "report", "--format", "json"))
    return {row["name"]: 100 * row["self"] / report["total"] for row in report["functions"]}


def bench_shares(scorecard: Scorecard) -> None:
    run(SONDE, "cc", "gcc", "-O2", "-falign-loops=64", PROGRAMS / "mixture.c", "-o", "mixture")
    pairs = [(record_shares("cpu"), record_shares("counter")) for _ in range(5)]
    differences = [statistics.median(counter[name] - cpu[name] for cpu, counter in pairs)
                   for name in pairs[0][0]]
    scorecard.at_most("points between a share by the counter and by the TSC",
                      max(max(differences), -min(differences)), 3)


def bench_teeperf(scorecard: Scorecard) -> None:
    run("gcc", "-O2", "-D_GNU_SOURCE", PROGRAMS / "make_teeperf_log.c", "-o", "make-log")
    Path("names").write_text("0000000000400000 T __profiler_map_info\n" + "".join(
        f"{0x400000 + 64 * number:016x} T function_{number}\n" for number in range(501)))

    for threads in (1, 4):
        with open("log", "wb") as log:
            subprocess.run(["./make-log", str(2 << 30), str(threads)], stdout=log, check=True)
        os.sync()
        times = interleave({"cksum": ["cksum", "log"],
                            "sonde": [SONDE, "report", "log", "--symbols", "names"]}, 3)
        what = f"2 GiB TEE-perf log of {threads} thread{'s' * (threads > 1)}"
        scorecard.at_most(f"{what}, seconds", times["sonde"].seconds,
                          round(3 * times["cksum"].seconds + 1, 2))
        scorecard.at_most(f"{what}, MB", times["sonde"].megabytes, 100)
