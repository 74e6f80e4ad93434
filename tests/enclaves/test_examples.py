"""The four examples, run as the manual says."""

import os

import pytest
from harness import ROOT, need, run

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
