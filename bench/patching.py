"""What patching costs and covers, and whether a server survives it. Needs root."""

import json
import os
import random
import re
import subprocess
import time
from pathlib import Path

from bench import real_programs, truth
from bench.calls import clear_uftrace_data
from bench.harness import ROOT, SONDE, Scorecard, interleave, run
from bench.syscalls import WITH_TRACEFS, running
from bench.waits import REDIS

RECORD = [SONDE, "record", "calls", "--quiet"]
SERVER = ROOT / "tests" / "patching" / "programs" / "server.c"


def patched() -> dict[str, int]:
    return dict(json.loads(run(SONDE, "info", "--format", "json"))["metadata"]["patched"])


def bench_cost(scorecard: Scorecard) -> None:
    for name in ("duktape", "lua"):
        real_programs.build(real_programs.REAL_PROGRAMS[name], "gcc")
        work = [truth.rounds_for(0.25, truth.time_a_round()), 1]
        times = interleave({
            "compiled in": [*RECORD, "--", "./probed", *work],
            "patched": [*RECORD, "--patch", "*", "--", "./plain", *work],
            "uftrace": ["uftrace", "record", "--no-libcall", "--no-event", "-P", ".",
                        "./plain", *work],
        }, 7, clear_uftrace_data)

        seconds = times["patched"].seconds
        scorecard.at_most(f"{name}: everything patched, times compiled-in probes",
                          seconds / times["compiled in"].seconds, 1.15)
        scorecard.at_least(f"{name}: times faster than uftrace record -P .",
                           times["uftrace"].seconds / seconds, 5)


def bench_uprobes(scorecard: Scorecard) -> None:
    """Both time each call. The program's own clock leaves their start-up out."""
    Path("loop.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        #include <time.h>
        __attribute__((noipa)) long step(long value) { return value * 3 + 1; }
        int main(int count, char **words) {
            struct timespec start, end;
            long calls = atol(words[1]), value = 0;
            clock_gettime(CLOCK_MONOTONIC, &start);
            for (long i = 0; i < calls; i++) value = step(value);
            clock_gettime(CLOCK_MONOTONIC, &end);
            double taken = (end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec;
            printf("ns %f\\n", taken / calls);
        }""")
    run("gcc", "-O2", "-fwrapv", "loop.c", "-o", "loop")
    script = ("uprobe:./loop:step /pid == cpid/ { @start[tid] = nsecs } "
              "uretprobe:./loop:step /pid == cpid/ { @time = hist(nsecs - @start[tid]) }")
    ways: dict[str, list[object]] = {
        "alone": ["./loop", 5_000_000],
        "sonde": [*RECORD, "--patch", "step", "--", "./loop", 5_000_000],
        "bpftrace": [*WITH_TRACEFS, "bpftrace", "-e", script, "-c", "./loop 200000"],
    }

    rounds = [{name: float(re.findall(r"^ns (.*)", run(*ways[name]), re.MULTILINE)[0])
               for name in random.sample(list(ways), len(ways))} for _ in range(5)]
    added = {name: sorted(each[name] - each["alone"] for each in rounds)[2] for name in ways}
    scorecard.note("ns added to a call", added["sonde"])
    scorecard.at_least("times less than bpftrace's uprobes add",
                       added["bpftrace"] / added["sonde"], 20)


def bench_coverage(scorecard: Scorecard) -> None:
    for pattern, *command in [("*@*sqlite3*", "sqlite3", "-version"),
                              ("*", "/usr/bin/python3", "--version"), ("*", "git", "--version"),
                              ("*@libstdc++", "apt-get", "--version"),
                              ("*", REDIS[0], "--version")]:
        run(*RECORD, "--patch", pattern, "--", *command)
        scorecard.at_least(f"% of functions patched: {pattern} in {Path(command[0]).name}",
                           100 * patched()["count"] / patched()["total"], 93)


def bench_pause(scorecard: Scorecard) -> None:
    script = "import sqlite3, ssl, sys; print(flush=True); sys.stdin.read()"
    patterns = ["--patch", "*", "--patch", "*@libsqlite3", "--patch", "*@libssl"]
    pauses = []
    for _ in range(11):
        with running("/usr/bin/python3", "-c", script) as python:
            run(*RECORD, "-p", python.pid, *patterns, "--duration", "10ms")
        pauses.append(patched()["nanoseconds"] / 1e6)

    scorecard.at_least("functions patched in a running python3", patched()["count"], 10_000)
    scorecard.at_most("its pause in ms: the median", sorted(pauses)[len(pauses) // 2], 20)
    scorecard.note("the longest", max(pauses))


def attach_and_kill(command: list[str], pid: int) -> None:
    """Soon after the recorder has first stopped the process, or else as it is leaving."""
    status = Path(f"/proc/{pid}/status")
    with subprocess.Popen(command) as recorder:
        for wanted in [True] if random.random() < 0.6 else [True, False, True]:
            while recorder.poll() is None and ("TracerPid:\t0" not in status.read_text()) != wanted:
                pass
        time.sleep(random.random() * 0.003)
        recorder.kill()


def bench_attachments(scorecard: Scorecard) -> None:
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}/include", f"-I{ROOT}/tests/programs",
        SERVER, "-o", "server")
    count = int(os.environ.get("ATTACHMENTS", 1000))
    wrong = 0

    Path("interruptions").write_text("")
    with running("env", "INTERRUPTIONS=interruptions", "./server", 4) as server:
        assert server.stdin and server.stdout
        command = [str(word) for word in (*RECORD, "-p", server.pid, "--patch", "*", "--patch",
                                          "*@libc", "--duration", "5ms")]
        for number in range(1, count + 1):
            if number % 10 == 5:
                attach_and_kill(command, server.pid)
            else:
                wrong += subprocess.run(command, stderr=subprocess.DEVNULL).returncode != 0
            print(file=server.stdin, flush=True)
            if server.stdout.readline() != f"{number}\n":
                raise SystemExit(f"the server failed at attachment {number}")
        wrong += "sonde-patches" in Path(f"/proc/{server.pid}/maps").read_text()

    scorecard.at_most(f"failures in {count} attachments to a busy server, a tenth of them killed",
                      wrong + bool(server.returncode), 0)
    scorecard.at_most("times that its epoll_wait failed with EINTR",
                      Path("interruptions").read_text().count("EINTR"), 0)
