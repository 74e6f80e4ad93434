"""The probe on a Cortex-M. The emulator counts instructions, so times are the same on any host."""

import pytest
from harness import need, run
from tracing import PROGRAMS

FIRMWARE = PROGRAMS / "firmware"
COMPILERS = {
    "gcc": ["arm-none-eabi-gcc"],
    "clang": ["clang", "--target=thumbv7m-none-eabi", "-fuse-ld=lld"],
}
TRACE = ["trace.bin", "--elf", "image"]


def run_firmware(sonde, *flags, compiler="gcc", options=()):
    need(COMPILERS[compiler][0], "qemu-system-arm")
    sonde("cc", "--enclave", *options, *COMPILERS[compiler], "-mcpu=cortex-m3", "-O2", "-g",
          "-nostdlib", "-ffreestanding", "-T", FIRMWARE / "cortex_m.ld", *flags,
          FIRMWARE / "cortex_m.c", "-o", "image")
    run("qemu-system-arm", "-M", "mps2-an385", "-icount", "shift=3", "-semihosting", "-kernel",
        "image", "-display", "none", "-serial", "none", "-monitor", "none")


def totals(sonde):
    return {name: row["total"] for name, row in sonde.rows(*TRACE).items()}


@pytest.mark.parametrize("top", ["0x20200000", "0x20380000"], ids=["below", "above"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_process_stack_changes_nothing(sonde, compiler, top):
    run_firmware(sonde, compiler=compiler)
    expected_totals, expected_paths = totals(sonde), sonde.paths(*TRACE)
    assert expected_paths["start_system;application;work;on_tick"] > 10

    run_firmware(sonde, f"-DPROCESS_STACK={top}", compiler=compiler)
    assert sonde.paths(*TRACE) == pytest.approx(expected_paths, abs=1)
    for name in ("start_system", "application", "work"):
        assert totals(sonde)[name] == pytest.approx(expected_totals[name], rel=0.01)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_naked_functions_get_no_hooks(sonde, compiler):
    run_firmware(sonde, "-DNAKED", compiler=compiler)
    calls = sonde.calls(*TRACE)
    assert calls["work"] == 10 and not calls.keys() & {"add", "twice"}


def test_an_excluded_leaf_that_keeps_its_probes_leaves_its_caller_as_it_was(sonde):
    run_firmware(sonde, "-DHOT_LEAF")
    before = totals(sonde)

    # With these two, gcc is not told, and the hooks are not taken out after the link.
    run_firmware(sonde, "-DHOT_LEAF", "-fstack-usage", "-gsplit-dwarf",
                 options=["--exclude-function", "step"])
    assert "step" in before.keys() - totals(sonde).keys()
    assert totals(sonde)["work"] == pytest.approx(before["work"], rel=0.02)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_excluded_function_calls_no_hook(sonde, compiler):
    need("arm-none-eabi-objdump")
    run_firmware(sonde, "-DHOT_LEAF", compiler=compiler, options=["--exclude-function", "step"])
    code = run("arm-none-eabi-objdump", "--disassemble=step", "image").stdout
    assert "<step>:" in code and "__cyg_profile" not in code
    assert sonde.calls(*TRACE)["work"] == 10
