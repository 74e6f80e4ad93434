"""AArch64's hooks beside the path in C, by the instructions that qemu-user executes for them."""

import itertools
import statistics
import subprocess

from bench.harness import PROGRAMS, ROOT, SONDE, Scorecard, run

COMPILER = ["aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE"]

# One line on standard error for each instruction, which ends in the name of its function.
LOGGING_EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-singlestep", "-d",
                    "exec,nochain"]

# For 70,000 events, which is long enough to include changes of block and the probe's trials.
ARGUMENT = 21
CALLS = 35421

# Logging makes every call long.
ADAPTIVE = ["--adaptive", "--no-sampler", "--frequent", "10", "--short", "10s"]


def build() -> None:
    """Makes ./plain, ./busy-flag, ./restartable and ./in-c."""
    run(*COMPILER, PROGRAMS / "fibonacci.c", "-fno-optimize-sibling-calls", "-o", "plain")
    run(SONDE, "cc", *COMPILER, "-c", PROGRAMS / "fibonacci.c")
    run(SONDE, "cc", *COMPILER, "fibonacci.o", "-o", "busy-flag")

    # qemu-user has no restartable sequences, so a stand-in registers the thread.
    run(SONDE, "cc", *COMPILER, "fibonacci.o", ROOT / "tests" / "programs" / "restarts.c",
        "-Wl,--wrap=__rseq_offset,--wrap=__rseq_size,--wrap=sigaction", "-o", "restartable")

    wrapped = ["swapcontext", "setcontext", "sigaltstack", "prctl", "syscall"]
    run(*COMPILER, "-DSONDE_HOOKS_IN_C", "-fPIC", "-fno-builtin", "-ffixed-x18",
        "-mbranch-protection=bti", f"-I{ROOT}/include", "fibonacci.o",
        ROOT / "probe" / "linux" / "whole_executable.c",
        *(f"-Wl,--wrap={name}" for name in wrapped), "-o", "in-c")


def stretches(*command: object) -> list[tuple[bool, int]]:
    """From the first call to the last return: if each stretch is the program's, and its length."""
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as process:
        assert process.stderr
        is_own = (line.endswith(b" fibonacci\n") for line in process.stderr
                  if line.startswith(b"Trace"))
        runs = [(key, sum(1 for _ in group)) for key, group in itertools.groupby(is_own)]
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return runs[1:-1]


def hook_lengths(program: str, *options: str) -> list[int]:
    """The instructions of each hook, with all that it calls."""
    runs = stretches(SONDE, "record", "calls", "--no-preload", "--elf", program, *options, "--",
                     *LOGGING_EMULATOR, program, ARGUMENT)
    lengths = [length for is_own, length in runs if not is_own]
    assert len(lengths) == 2 * CALLS
    return lengths


def bench_hooks(scorecard: Scorecard) -> None:
    build()
    lengths = {program: hook_lengths(program) for program in ("restartable", "busy-flag", "in-c")}

    for program, each in lengths.items():
        scorecard.note(f"instructions of the median event, {program}", statistics.median(each))
        scorecard.note(f"instructions of the mean event, {program}", statistics.mean(each))
    for program in ("restartable", "busy-flag"):
        scorecard.at_most(f"the median event, {program}, times that in C",
                          statistics.median(lengths[program]) / statistics.median(lengths["in-c"]),
                          0.5)

    # By the second half, the function has been switched to being counted.
    for program in ("restartable", "in-c"):
        counted = hook_lengths(program, *ADAPTIVE)[CALLS:]
        scorecard.note(f"instructions of a counted call's two hooks, {program}",
                       2 * statistics.mean(counted))

    plain, unrecorded = (sum(length for _, length in stretches(*LOGGING_EMULATOR, name, ARGUMENT))
                         for name in ("plain", "busy-flag"))
    scorecard.note("instructions that sleds add to a call with no recorder",
                   (unrecorded - plain) / CALLS)
