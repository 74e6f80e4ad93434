"""Recording under QEMU, against QEMU alone."""

import json
import os

from bench.harness import PROGRAMS, SONDE, Scorecard, interleave, run

SOURCE = PROGRAMS / "emulated.c"


def compare(scorecard: Scorecard, what: str, command: list[str], *options: str,
            limit: float | None = 2) -> None:
    recording = [SONDE, "record", "qemu", "--elf", command[-1], *options, "--", *command]
    timings = interleave({"alone": command, "recorded": recording}, runs=5)
    ratio = timings["recorded"].seconds / timings["alone"].seconds

    total = json.loads(run(SONDE, "report", "--format", "json"))["total"]
    if limit:
        scorecard.at_most(f"times QEMU alone, {what}", ratio, limit)
    else:
        scorecard.note(f"times QEMU alone, {what}", ratio)
    scorecard.note("million instructions a second", total / timings["recorded"].seconds / 1e6)


def bench_firmware(scorecard: Scorecard) -> None:
    run("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-O2", "-g", "-nostdlib", SOURCE, "-o", "firmware",
        "-Wl,--section-start=.vectors=0,-Ttext=0x400,-Tdata=0x20000000,-e,reset")
    command = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-nic", "none",
               "-semihosting", "-icount", "shift=0,sleep=off", "-kernel", "firmware"]

    compare(scorecard, "Cortex-M4 firmware", command)
    compare(scorecard, "that with a phase", command, "--phase", "round=run_round")


def bench_user_mode(scorecard: Scorecard) -> None:
    run("aarch64-linux-gnu-gcc", "-O2", "-g", "-static", SOURCE, "-o", "program")
    compare(scorecard, "an AArch64 program", ["qemu-aarch64", "./program"])

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    compare(scorecard, "that on one core", ["qemu-aarch64", "./program"], limit=None)
    os.sched_setaffinity(0, cores)

    run("aarch64-linux-gnu-gcc", "-O2", "-g", "-static", "-DTHREADED", SOURCE, "-o", "threaded")
    compare(scorecard, "that in a second thread", ["qemu-aarch64", "./threaded"], limit=None)
