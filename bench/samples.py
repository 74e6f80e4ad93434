"""Sampling beside perf and gprof, and the rate of samples through QEMU's GDB stub."""

import contextlib
import json
import random
import statistics
import subprocess
import time
from pathlib import Path

from bench.harness import PROGRAMS, ROOT, SONDE, Scorecard, interleave, run

MACH = ROOT / "examples" / "mach"


def build_workload() -> None:
    run("gcc", "-O2", "-g", "-fno-omit-frame-pointer", PROGRAMS / "stacks.c", "-o", "stacks")


def count_samples(path: str, *options: object) -> int:
    return int(json.loads(run(SONDE, "report", path, "--format", "json", *options))["total"])


def bench_slowdown(scorecard: Scorecard) -> None:
    build_workload()
    recorders: dict[str, list[object]] = {
        "alone": [],
        "perf": ["perf", "record", "-q", "-N", "-o", "perf.data", "-g", "-F", "4000", "--"],
        "sonde": [SONDE, "record", "samples", "-F", "4000", "--"],
    }
    whole = interleave({name: [*recorder, "./stacks", 1_500_000, f"{name}.times"]
                        for name, recorder in recorders.items()}, runs=11)
    own = {name: statistics.median(map(float, Path(f"{name}.times").read_text().split()))
           for name in recorders}

    scorecard.at_most("run at 4 kHz with stacks, over the same under perf record -g",
                      whole["sonde"].seconds / whole["perf"].seconds, 1)
    for name in ("sonde", "perf"):
        scorecard.note(f"the program's own time under {name}, over its time alone",
                       own[name] / own["alone"])


def bench_report(scorecard: Scorecard) -> None:
    build_workload()
    workers = "ulimit -t 28; ./stacks 1000000000 & ./stacks 1000000000 & wait"
    run("perf", "record", "-q", "-N", "-o", "perf.data", "-g", "-e", "cpu-clock", "-c", 50_000,
        "--", "sh", "-c", workers)

    times = interleave({"perf": ["perf", "report", "--stdio", "-i", "perf.data"],
                        "sonde": [SONDE, "report", "perf.data"]}, runs=3)
    scorecard.at_least("millions of samples in perf.data", count_samples("perf.data") / 1e6, 1)
    scorecard.at_least("report on them: times faster than perf report --stdio",
                       times["perf"].seconds / times["sonde"].seconds, 15)


def write_wide_program(count: int) -> None:
    """As gcc -pg would compile it, which would take a minute: a tree of calls, sharing leaves."""
    choose = random.Random(1)
    lines = [".text", ".globl main"]
    for index in range(count):
        name = f"function_{index}" if index else "main"
        callees = [callee for callee in (2 * index + 1, 2 * index + 2) if callee < count]
        if callees:
            callees += choose.sample(range(count // 2, count), 2)
        lines += [".p2align 7", f".type {name}, @function", f"{name}:", "push %rbp",
                  "mov %rsp, %rbp", "call mcount", "mov $100000, %eax", "1: dec %eax", "jnz 1b",
                  *(f"call function_{callee}" for callee in callees), "pop %rbp", "ret",
                  f".size {name}, . - {name}"]
    Path("wide.s").write_text("\n".join([*lines, '.section .note.GNU-stack, "", @progbits', ""]))


def bench_gmon(scorecard: Scorecard) -> None:
    write_wide_program(50_000)
    run("gcc", "-pg", "wide.s", "-o", "wide")
    run("./wide")

    report = [SONDE, "report", "gmon.out", "--elf", "wide"]
    times = interleave({"gprof": ["gprof", "-b", "wide", "gmon.out"],
                        "sonde --format gprof": [*report, "--format", "gprof"],
                        "sonde": report}, runs=3)
    for name in ("sonde", "sonde --format gprof"):
        scorecard.at_least(f"gmon.out with 50,000 functions: {name}, times faster than gprof",
                           times["gprof"].seconds / times[name].seconds, 5)


def bench_gdb(scorecard: Scorecard) -> None:
    folder = ROOT / "build" / "mach"
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        run(MACH / "prepare.sh")

    images = ["--elf", folder / "gnumach", "--elf", folder / "task"]
    boot = [MACH / "boot.sh", folder / "gnumach", folder / "task", "0",
            "-gdb", "unix:stub.sock,server=on,wait=off"]
    console = Path("console.log")
    with subprocess.Popen([str(word) for word in boot], stderr=subprocess.DEVNULL) as qemu:
        try:
            while qemu.poll() is None and not (console.exists() and
                                               b"working" in console.read_bytes()):
                time.sleep(0.1)
            for stacks in ("none", "dwarf"):
                run(SONDE, "record", "gdb", "--connect", "stub.sock", *images,
                    "--stacks", stacks, "--duration", "4s")
                scorecard.at_least(f"samples a second of GNU Mach in QEMU, --stacks {stacks}",
                                   count_samples("profile.sonde") / 4, 1000)
        finally:
            qemu.terminate()
