"""Decoding Intel PT, beside libipt's block decoder and perf. The traces are the test encoder's."""

import json
import os
import shutil
import sys
from pathlib import Path

from bench.harness import PROGRAMS, ROOT, SONDE, Scorecard, interleave, run

sys.path.append(str(ROOT / "tests" / "pt"))

from pt_files import tool_command, write_perf_data  # type: ignore[import]  # noqa: E402

SCRIPT = """BEGIN { for (i = 0; i < 30; i++) { key = sprintf("k%d", i * 7919 % 101); seen[key]++
    line = substr(line key, length(key)); if (line ~ /k[1-4]+k/) hits += split(line, parts, "k") }
    for (key in seen) hits += seen[key]; print hits }"""


def encode(*command: object) -> None:
    """Steps through a command once, and writes that run as often as makes 2 MiB, and 20."""
    for name in ("encoder", "oracle"):
        run(*tool_command(name, name))
    run("env", "-i", "PATH=/usr/bin", "./encoder", Path("trace").resolve(),
        "fill=2+psb=16384,fill=20+psb=16384", *command)

    decoded = json.loads(run(SONDE, "report", "trace.0", "--unit", "instructions",
                             "--format", "json"))
    if decoded["total"] != int(run("./oracle", "count", "trace")) or not decoded["complete"]:
        raise SystemExit("sonde and libipt do not count the same instructions")
    print(f"    {decoded['total']:,} instructions in {Path('trace.0').stat().st_size:,} bytes")


def compare_cores(scorecard: Scorecard, kind: str) -> None:
    cores = sorted(os.sched_getaffinity(0))
    one = ("taskset", "-c", cores[0], SONDE, "report")
    two = ("taskset", "-c", ",".join(map(str, cores[:2])), SONDE, "report")
    if run(*one, "trace1.0", "--format", "json") != run(*two, "trace1.0", "--format", "json"):
        raise SystemExit("one core and two do not give the same report")

    for suffix in ("sideband", "cpuid"):
        shutil.copy(f"trace1.{suffix}", f"long.{suffix}")
    Path("long.0").write_bytes(Path("trace1.0").read_bytes() * 10)

    files = {"2 MiB": "trace.0", "20 MiB": "trace1.0", "200 MiB": "long.0"}
    timings = interleave({f"{name}, {size}": (*command, file) for size, file in files.items()
                          for name, command in (("one", one), ("two", two))}, runs=5)
    for size in files:
        scorecard.at_least(f"two cores over one, on {size}, {kind}",
                           timings[f"one, {size}"].seconds / timings[f"two, {size}"].seconds, 1.6)

    short, long = (timings[f"two, {size}"].seconds * 1e3 for size in ("2 MiB", "20 MiB"))
    scorecard.note(f"ms for each further 2 MiB on two cores, {kind}", (long - short) / 9)
    scorecard.note(f"ms to start, {kind}", short - (long - short) / 9)
    scorecard.at_most(f"memory for 20 MiB over memory for 2 MiB, {kind}",
                      timings["two, 20 MiB"].megabytes / timings["two, 2 MiB"].megabytes, 1.1)


def bench_loops(scorecard: Scorecard) -> None:
    run("gcc", "-O0", "-static", PROGRAMS / "loops.c", "-o", "loops")
    encode(Path("loops").resolve())
    write_perf_data("trace", "perf.data")

    timings = interleave({"sonde": (SONDE, "report", "trace.0"),
                          "libipt": ("./oracle", "count", "trace"),
                          "perf": ("perf", "script", "-f", "--itrace=c")}, runs=3)
    seconds = timings["sonde"].seconds
    scorecard.at_least("times libipt's block decoder, loops",
                       timings["libipt"].seconds / seconds, 5)
    scorecard.at_least("times perf script --itrace=c, loops",
                       timings["perf"].seconds / seconds, 15)
    compare_cores(scorecard, "loops")


def bench_interpreter(scorecard: Scorecard) -> None:
    encode("mawk", SCRIPT)

    timings = interleave({"sonde": (SONDE, "report", "trace.0"),
                          "libipt": ("./oracle", "count", "trace")}, runs=5)
    scorecard.at_least("times libipt's block decoder, an interpreter",
                       timings["libipt"].seconds / timings["sonde"].seconds, 5)
    compare_cores(scorecard, "an interpreter")
