"""What tracing system calls costs, and how far `sonde bench` can be trusted. Needs root."""

import contextlib
import json
import os
import random
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bench.harness import PROGRAMS, ROOT, SONDE, Scorecard, run

PINNED = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
RECORD = [SONDE, "record", "syscalls", "--quiet"]

# The peers need tracefs. Where it is not mounted, they get it in a namespace of their own.
WITH_TRACEFS = ["unshare", "--mount", "sh", "-c",
                '[ -d /sys/kernel/tracing/events ] || mount -t tracefs none /sys/kernel/tracing; '
                'exec "$@"', "sh"]


def build(name: str, *flags: str) -> None:
    run("gcc", "-O2", PROGRAMS / f"{name}.c", "-o", name, *flags)


@contextlib.contextmanager
def running(*command: object) -> Iterator["subprocess.Popen[str]"]:
    """Starts a command and waits for its first line. It is to end when its input does."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        if not (child.stdout and child.stdout.readline()):
            raise SystemExit(f"{' '.join(words)} did not start")
        yield child
        child.communicate("")


def time_getppid(*tracer: object) -> float:
    return float(run(*tracer, *PINNED, "./getppid"))


def time_getppid_under_syscount() -> float:
    with running(*PINNED, "sh", "-c", "echo; exec ./getppid wait") as target:
        with running(*WITH_TRACEFS, "stdbuf", "-oL", "syscount", "-L", "-p", target.pid) as peer:
            assert target.stdin and target.stdout
            print(file=target.stdin, flush=True)
            nanoseconds = float(target.stdout.readline())
            peer.send_signal(signal.SIGINT)
    return nanoseconds


def time_getppid_beside(*tracer: object) -> float:
    with running(*tracer):
        return time_getppid()


def added_times(ways: Mapping[str, Callable[[], float]], runs: int) -> dict[str, float]:
    """What each way adds to a plain getppid: medians of rounds in random order."""
    ways = {"plain": time_getppid, **ways}
    rounds = [{name: ways[name]() for name in random.sample(list(ways), len(ways))}
              for _ in range(runs)]

    added = {name: statistics.median(each[name] - each["plain"] for each in rounds)
             for name in ways}
    for name in ways:
        print(f"    {name}: {statistics.median(each[name] for each in rounds):.0f} ns, "
              f"{added[name]:.0f} added", flush=True)
    return added


def bench_traced(scorecard: Scorecard) -> None:
    build("getppid")
    added = added_times({
        "sonde": lambda: time_getppid(*RECORD, "--"),
        "sonde --events": lambda: time_getppid(*RECORD, "--events", "--"),
        "syscount -L": time_getppid_under_syscount,
    }, runs=41)
    slow = added_times({
        "perf trace -s": lambda: time_getppid(*WITH_TRACEFS, "perf", "trace", "-s", "-o", "log"),
        "sonde": lambda: time_getppid(*RECORD, "--"),
    }, runs=5)

    scorecard.note("ns added to getppid", added["sonde"])
    scorecard.note("ns added to getppid with --events", added["sonde --events"])
    scorecard.at_most("added to getppid, against syscount -L",
                      added["sonde"] / added["syscount -L"], 0.65)
    scorecard.at_most("added to getppid, against perf trace -s",
                      slow["sonde"] / slow["perf trace -s"], 0.05)


def bench_bystander(scorecard: Scorecard) -> None:
    build("getppid")
    build("empty_bpf", "-lbpf")
    added = added_times({
        "sonde": lambda: time_getppid_beside(*RECORD, "--", "sh", "-c", "echo; exec cat"),
        "empty programs": lambda: time_getppid_beside("./empty_bpf"),
    }, runs=41)
    scorecard.note("ns that two empty programs add", added["empty programs"])
    scorecard.at_most("added to a process that is not traced, against two empty programs",
                      added["sonde"] / added["empty programs"], 1.1)


def bench_counting(scorecard: Scorecard) -> None:
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", ROOT / "tests/syscalls/programs/scenes.c",
        "-o", "scenes")
    run(*RECORD, "--", "./scenes", "threads", 2_500_000)
    rows = json.loads(run(SONDE, "report", "--format", "json"))["functions"]
    calls = next(row["calls"] for row in rows if row["name"] == "getppid")
    scorecard.at_most("miscounted, of 10 million calls from 4 threads", abs(calls - 10 ** 7), 0)


def compare(*arguments: object) -> list[dict[str, Any]]:
    """The traced rows, and the untraced one."""
    [comparison] = json.loads(run(SONDE, "bench", "--format", "json", *arguments))["comparisons"]
    return [*comparison["syscalls"], comparison["untraced"]]


def bench_false_alarms(scorecard: Scorecard) -> None:
    build("random_bytes")
    trials: dict[str, list[object]] = {
        "openat": ["--wrap", "env", "--micro", "openat"],
        "a command": ["--versus", "./random_bytes 1024", "--", "./random_bytes", 1024],
    }
    for name, arguments in trials.items():
        claims = sum(any(row["verdict"] in ("slower", "faster")
                         for row in compare("--duration", "2s", *arguments)) for _ in range(20))
        scorecard.at_most(f"of 20 trials of identical sides, those that differ: {name}", claims, 2)


def bench_sensitivity(scorecard: Scorecard) -> None:
    build("random_bytes", "-static")
    seconds, found = [], []
    for _ in range(5):
        start = time.perf_counter()
        rows = compare("-e", "getrandom", "--versus", "./random_bytes 13440",
                       "--", "./random_bytes", 12800)
        seconds.append(time.perf_counter() - start)
        found.append(all(row["verdict"] == "slower" for row in rows))
        print("   ", *(f"{row['name']}: {row['overhead']:+.1f}%" for row in rows), flush=True)

    scorecard.at_least("of 5 trials with 5% more work, those that find it", sum(found), 5)
    scorecard.at_most("seconds for the longest of those trials", max(seconds), 10)
