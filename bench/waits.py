"""How true waits and default stacks are, and what they cost beside their peers. Needs root."""

import contextlib
import json
import os
import random
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from bench.harness import PROGRAMS, SONDE, Scorecard, run
from bench.syscalls import WITH_TRACEFS, running

RECORD = [SONDE, "record", "--quiet"]
PROCESSORS = sorted(os.sched_getaffinity(0))
REDIS = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]


def build_waiting() -> None:
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "waiting.c", "-o", "waiting")


def read(*command: object) -> Any:
    return json.loads(run(SONDE, *command, "--format", "json"))


def percent_off(figure: float, truth: float) -> float:
    return abs(figure / truth - 1) * 100


def rounds_of(ways: Mapping[str, Callable[[], float]], runs: int) -> list[dict[str, float]]:
    rounds = [{name: ways[name]() for name in random.sample(list(ways), len(ways))}
              for _ in range(runs)]
    for name in ways:
        figures = [each[name] for each in rounds]
        print(f"    {name}: {statistics.median(figures):.0f} ({min(figures):.0f} to "
              f"{max(figures):.0f} in {runs} runs)", flush=True)
    return rounds


def bench_lock(scorecard: Scorecard) -> None:
    build_waiting()
    waited = int(run(*RECORD, "--", "./waiting", "lock", 200))

    found = sum(wait["time"] for wait in read("waits")["waits"]
                if wait["thread"] == "waiter" and "wait_for_lock" in wait["stack"] and
                wait["waker"] and wait["waker"]["thread"] == "holder" and
                "hold_lock" in wait["waker"]["stack"])
    scorecard.at_most("a lock's wait, with its waiter and waker: % off the program's own figure",
                      percent_off(found, waited), 2)


def bench_states(scorecard: Scorecard) -> None:
    build_waiting()
    lines = run(*RECORD, "--", "./waiting", "crowd", 500).splitlines()

    threads = {each["tid"]: each for each in read("waits")["threads"]}
    sums, parts = [], []
    for tid, lifetime, running_time, ready, _ in (map(int, line.split()) for line in lines):
        truth = {"running": running_time, "ready": ready,
                 "blocked": lifetime - running_time - ready}
        sums.append(percent_off(sum(threads[tid][state] for state in truth), lifetime))
        parts += [abs(threads[tid][state] - truth[state]) / lifetime * 100 for state in truth]
    scorecard.at_most("running, ready and blocked: % off a thread's lifetime, at worst",
                      max(sums), 1)
    scorecard.note("each of them: points off the kernel's own account, at worst", max(parts))


@contextlib.contextmanager
def redis_server() -> Iterator[int]:
    with subprocess.Popen(["taskset", "-c", str(PROCESSORS[0]), *REDIS],
                          stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not Path("redis.sock").exists():
                time.sleep(0.01)
            yield server.pid
        finally:
            server.terminate()


def redis_load(requests: int) -> list[object]:
    return ["taskset", "-c", PROCESSORS[-1], "redis-benchmark", "-s", "redis.sock", "--csv",
            "-t", "set", "-r", 100_000, "-n", requests]


def bench_stacks(scorecard: Scorecard) -> None:
    numbers = [random.Random(index).random() for index in range(600_000)]
    Path("numbers").write_text("\n".join(map(str, numbers)))
    build = ["g++", "-O2", "-fsyntax-only", "-x", "c++", "-include", "bits/stdc++.h", "/dev/null"]
    commands = {
        "gzip": "gzip -9 <numbers",
        "xz, with threads": "xz -1 -T2 <numbers",
        "sort": "sort -g numbers",
        "python3": "/usr/bin/python3 -c 'import json; "
                   "[json.loads(json.dumps(list(range(99999)))) for _ in range(60)]'",
        "perl": "perl -ne '$seen{$_}++ for split /\\d{3}/' numbers",
        "g++": " ".join(build),
    }

    def judge(name: str, who: str) -> None:
        unwound = read("info")["metadata"]["unwound"]
        scorecard.at_least(f"% of stacks that reach the root: {name}, {who}",
                           100 * unwound["count"] / unwound["total"], 99)

    users: dict[str, list[str]] = {
        "as root": [], "without BPF": ["setpriv", "--bounding-set=-bpf,-sys_admin,-perfmon"]}
    for who, launcher in users.items():
        for name, command in commands.items():
            run(*launcher, *RECORD, "--", "sh", "-c", f"exec {command} >/dev/null")
            judge(name, who)

        script = " ".join(map(str, redis_load(200_000)))
        run(*launcher, *RECORD, "--", "sh", "-c",
            f"{' '.join(REDIS)}'' & until [ -S redis.sock ]; do sleep 0.1; done; {script}; "
            "kill $!; wait")
        judge("Redis and its client", who)


def bench_redis(scorecard: Scorecard) -> None:
    def throughput() -> float:
        return float(run(*redis_load(250_000)).splitlines()[-1].split(",")[1].strip('"'))

    def throughput_under(*recorder: object) -> float:
        with subprocess.Popen([str(word) for word in recorder], stderr=subprocess.DEVNULL) as child:
            time.sleep(1)
            figure = throughput()
            if child.poll() is not None:
                raise SystemExit(f"{recorder[0]} did not record")
            child.send_signal(signal.SIGINT)
        return figure

    with redis_server() as pid:
        rounds = rounds_of({
            "alone": throughput,
            "sonde": lambda: throughput_under(*RECORD, "-p", pid),
            "perf": lambda: throughput_under("perf", "record", "-q", "-N", "-B", "-F", 1000,
                                             "--call-graph", "dwarf", "-o", "perf.data", "-p", pid),
        }, runs=15)

    loss = {name: 100 * statistics.median(1 - each[name] / each["alone"] for each in rounds)
            for name in ("sonde", "perf")}
    scorecard.at_most("Redis under `sonde record`: % of throughput lost", loss["sonde"], 5)
    scorecard.at_most("the same, less the loss under perf record --call-graph dwarf",
                      loss["sonde"] - loss["perf"], 0)


def bench_switch(scorecard: Scorecard) -> None:
    """The recorder has a processor to itself. offcputime has nothing to do there."""
    build_waiting()
    program: list[object] = ["taskset", "-c", PROCESSORS[-1], "./waiting", "switch", 40_000]

    def under_offcputime() -> float:
        with running("sh", "-c", 'echo; exec "$@"', "sh", *program, "wait") as target:
            with subprocess.Popen([*WITH_TRACEFS, "offcputime", "-p", str(target.pid)],
                                  stdout=subprocess.DEVNULL) as peer:
                assert target.stdin and target.stdout
                time.sleep(1.5)  # It does not say when it is ready.
                print(file=target.stdin, flush=True)
                nanoseconds = float(target.stdout.readline())
                peer.send_signal(signal.SIGINT)
        return nanoseconds

    def under_sonde() -> float:
        nanoseconds = float(run("taskset", "-c", PROCESSORS[0], *RECORD, "--", *program))
        if not read("waits")["complete"]:
            raise SystemExit("sonde lost some switches")
        return nanoseconds

    rounds = rounds_of({"alone": lambda: float(run(*program)), "sonde": under_sonde,
                        "offcputime": under_offcputime}, runs=11)
    added = {name: statistics.median(each[name] - each["alone"] for each in rounds)
             for name in ("sonde", "offcputime")}
    scorecard.note("ns added to a switch and its wake-up", added["sonde"])
    scorecard.at_most("added to a switch, against offcputime",
                      added["sonde"] / added["offcputime"], 1)
