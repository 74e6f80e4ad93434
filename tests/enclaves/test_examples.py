"""The four examples, run as the manual says."""

import os
import re
import time

import pytest
from harness import ROOT, need, run
from tracing import compile_program

EXAMPLES = {
    "seccomp": (20000, []),
    "trustzone": (5000, ["aarch64-linux-gnu-gcc", "qemu-system-aarch64"]),
    "cortex-m33": (1000, ["arm-none-eabi-gcc", "qemu-system-arm"]),
    "aarch64": (5000, ["aarch64-linux-gnu-gcc", "qemu-aarch64"]),
}


@pytest.mark.parametrize("example", EXAMPLES)
def test_example(sonde, example):
    rounds, tools = EXAMPLES[example]
    need(*tools)
    result = run(ROOT / "examples" / "enclaves" / "run", example,
                 env={**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}"})
    assert "encrypt_block  work.c" in result.stdout

    paths = {path.removeprefix("main;"): calls for path, calls in sonde.paths().items()}
    paths.pop("main", None)
    assert paths == {"seal": rounds, "seal;derive_key": rounds, "seal;encrypt_block": 8 * rounds}
    report = sonde.report()
    assert (report["unit"], report["lost"]) == ("ns", 0) and report["total"] > 0

    # That emulator counts instructions, so the split is the same on any machine.
    if example == "cortex-m33":
        share = sonde.rows()["derive_key"]["self"] / report["total"]
        assert share == pytest.approx(0.25, abs=0.005)
        assert report["complete"]


def test_strict_mode_does_forbid_the_processors_clock(sonde):
    sources = [ROOT / "examples" / "enclaves" / name for name in ("linux.c", "work.c")]
    sonde("cc", "gcc", "-O2", *sources, "-o", "app")
    assert "SIGSEGV" in sonde("record", "calls", "./app", 1, "strict", status=139).stderr


def test_in_strict_mode_the_counter_gives_each_function_its_true_time(sonde):
    """
    A call lasts at least from its checkpoint to the answer, and at most from the answer before to
    the checkpoint after. That holds on any machine, but for the stalls that sonde owns up to.
    """
    compile_program(sonde, "strict.c")
    recorder = sonde.start("record", "calls", "--clock", "counter", "./app", 10)
    names = [None, *["quarter", "three_quarters"] * 10, None]
    reached, answered = [], []
    for name in names:
        assert recorder.stdout.readline() == "\n"
        reached.append(time.monotonic_ns())
        time.sleep(0.03 if name == "three_quarters" else 0.01)
        answered.append(time.monotonic_ns())
        print(file=recorder.stdin, flush=True)
    assert recorder.wait() == 0

    amount, unit = re.search(r"stalls.* for ([\d.]+) (\w+) in all", sonde("info").stdout).groups()
    stalled = float(amount) * {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}[unit]
    leeway = 1.01 * stalled + 2e6  # it is rounded, and under 100 us is no stall
    for name in ("quarter", "three_quarters"):
        calls = [index for index, each in enumerate(names) if each == name]
        least = sum(answered[index] - reached[index] for index in calls)
        most = sum(reached[index + 1] - answered[index - 1] for index in calls)
        assert least - leeway <= sonde.rows("--raw")[name]["self"] <= most + leeway
