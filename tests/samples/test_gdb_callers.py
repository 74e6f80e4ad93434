"""`sonde record gdb`: callers where there are no unwinding tables, or no ELF file at all."""

import os
import re
import shutil

import pytest
from harness import lacks_hardware, run
from sampling import build_firmware, record_enough, share_under, stacks
from test_gdb import qemu, record

# QEMU otherwise stops only between blocks, and so never inside a prologue.
EVERY_INSTRUCTION = "-singlestep"
WITH_FLOATS = ("-M", "mps2-an386")

TRUE_PATHS = {"task", *(f"task;{path}" for path in (
    "large", "second_half", "second_half;leaf", "varying", "varying;inner", "varying;inner;leaf",
    "parked", "trapping", "trapping;handler", "trapping;handler;leaf"))}


def unwound(sonde, file="profile.sonde"):
    text = sonde.json("info", file)["facts"]["unwound"]
    whole, total = re.findall(r"\d+", text.replace(",", ""))
    return int(whole) / int(total)


@pytest.mark.parametrize("board, flags", [
    ("cortex-m", ["-mcpu=cortex-m4"]), ("aarch64", []), ("riscv", ["-march=rv32imac"]),
    ("riscv", ["-march=rv32im"])])
def test_assembly_from_every_instruction_up_to_its_task(sonde, board, flags):
    build_firmware(board, *flags, source="assembly.S")
    with qemu(board, EVERY_INSTRUCTION, *WITH_FLOATS * (board == "cortex-m")):
        files = record_enough(sonde, 500, "--elf", "firmware", "--stacks", "dwarf")

    paths = set(stacks(sonde, *files)) - {"run", "start"}
    assert paths <= TRUE_PATHS and any("trapping;handler" in path for path in paths)
    assert all(unwound(sonde, file) >= 0.95 for file in files)


@pytest.mark.parametrize("names", [("--elf", "firmware"), ()])
def test_a_risc_v_leaf_keeps_its_caller_with_or_without_the_elf_file(sonde, names):
    build_firmware("riscv", "-fomit-frame-pointer", "-DCALLERS_HAVE_FRAMES")
    with qemu("riscv"):
        files = record_enough(sonde, 100, *names, "--stacks", "fp")
    folded = stacks(sonde, *files, "--elf", "firmware")
    assert share_under(folded, "run;(three|one)_quarters?;spin$") > 0.8


@pytest.mark.unsanitized
@pytest.mark.parametrize("board", ["cortex-m", "aarch64"])
def test_frame_pointers_with_only_a_list_of_symbols(sonde, board):
    build_firmware(board, "-DFRAMES")
    with open("names.txt", "w") as file:
        file.write(run("llvm-nm", "firmware").stdout)
    with qemu(board):
        files = record_enough(sonde, 100, "--symbols", "names.txt", "--stacks", "fp")
    assert share_under(stacks(sonde, *files), "run;(three|one)_quarters?;spin$") > 0.8


@pytest.mark.unsanitized
def test_stacks_that_end_early_are_counted(sonde):
    build_firmware("cortex-m", "-fomit-frame-pointer")
    run("llvm-objcopy", "--remove-section=.debug_frame", "firmware", "bare")
    with qemu("cortex-m"):
        messages = record(sonde, "--elf", "bare", "--stacks", "fp").stderr
        assert re.search(r"root, most often in\s+three_quarters", messages) and unwound(sonde) < 0.5

        assert "end before" not in record(sonde, "--elf", "bare", "--stacks", "dwarf").stderr
        assert unwound(sonde) >= 0.95


def test_ml_kem(sonde):
    """PQM4_ELF is pqm4's ML-KEM in a loop, linked for the MPS2 with a Cortex-M4."""
    if "PQM4_ELF" not in os.environ:
        lacks_hardware("pqm4 (PQM4_ELF)")
    shutil.copy(os.environ["PQM4_ELF"], "firmware")
    with qemu("cortex-m", EVERY_INSTRUCTION, *WITH_FLOATS):
        files = record_enough(sonde, 2000, "--elf", "firmware", "--stacks", "dwarf")
    assert share_under(stacks(sonde, *files), "main;crypto_kem_(keypair|enc|dec)") >= 0.95
