"""`sonde record gdb` on a Cortex-M: stacks go on through exception frames, on either stack."""

import re
import struct
from pathlib import Path

import pytest
from harness import PATIENCE, need, run
from sampling import build_firmware, record_enough, stacks
from test_gdb import Stub, packet, qemu, record

# Each function has a label `.L_NAME` where it is stopped, interrupted or returned to.
CODE = """
    .syntax unified; .cfi_sections .debug_frame
    .macro function name; .globl \\name; .type \\name, %function; \\name: .cfi_startproc; .endm
    .macro save; push {r4, lr}; .cfi_def_cfa_offset 8; .cfi_offset lr, -4; .endm
    function inner_handler; nop; .L_inner_handler: bx lr; .cfi_endproc
    function handler; save; .L_handler: pop {r4, pc}; .cfi_endproc
    function leaf; .L_leaf: bx lr; .cfi_endproc
    function work; save; bl leaf; .L_work: pop {r4, pc}; .cfi_endproc
    function task; save; bl work; .L_task: pop {r4, pc}; .cfi_endproc
    function bystander; nop; bx lr; .cfi_endproc
    function task_exit; .L_task_exit: b task_exit; .cfi_endproc
"""
REGISTERS = [*(f"r{number}" for number in range(13)), "sp", "lr", "pc", "xpsr", "msp", "psp"]
MAIN_STACK, PROCESS_STACK = 0x2000_8000, 0x2000_1000
TO_HANDLER, TO_PROCESS_STACK, BASIC_FRAME = 0xffff_fff1, 0xffff_fffd, 0x10


def exception_frame(lr, pc, has_floats=False, is_padded=False):
    xpsr = 1 << 24 | is_padded << 9
    return [0] * 5 + [lr, pc, xpsr] + [0] * (18 * has_floats + is_padded)


@pytest.mark.parametrize("has_floats, is_padded", [(False, False), (False, True), (True, True)])
def test_nested_handlers_on_the_main_stack_over_a_task_on_the_process_stack(sonde, has_floats,
                                                                            is_padded):
    need("clang", "ld.lld", "llvm-nm")
    Path("code.s").write_text(CODE.replace(";", "\n"))
    run("clang", "--target=thumbv7m-none-eabi", "-Wa,-L", "-c", "code.s")
    run("ld.lld", "--discard-none", "-Ttext=0x1000", "-e", "task", "code.o", "-o", "firmware")
    at = {name: int(address, 16) for address, name in
          re.findall(r"(\w+) t \.L_(\w+)", run("llvm-nm", "--special-syms", "firmware").stdout)}

    to_task = TO_PROCESS_STACK & ~(BASIC_FRAME * has_floats)
    memory = {
        MAIN_STACK: exception_frame(0, at["handler"]) + [0, to_task],
        PROCESS_STACK: exception_frame(at["work"] | 1, at["leaf"], has_floats, is_padded) +
        [0, at["task"] | 1, 0, at["task_exit"] | 1],
    }
    values = {"sp": MAIN_STACK, "msp": MAIN_STACK, "psp": PROCESS_STACK, "lr": TO_HANDLER,
              "pc": at["inner_handler"]}

    def words(numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers).hex()

    def answer(request, usual):
        if request.startswith("qSupported"):
            return packet("qXfer:features:read+")
        if request.startswith("qXfer"):
            return packet("l" + "".join(f'<reg name="{name}" bitsize="32"/>' for name in REGISTERS))
        if request == "g":
            return packet(words([values.get(name, 0) for name in REGISTERS]))
        if (read := re.fullmatch(r"m(\w+),100", request)) and int(read[1], 16) in memory:
            return packet(words(memory[int(read[1], 16)]).ljust(512, "0"))
        return usual

    stub = Stub(answer)
    record(sonde, "--elf", "firmware", "--stacks", "dwarf")
    stub.join(PATIENCE)
    assert list(stacks(sonde)) == ["task;work;leaf;handler;inner_handler"]


@pytest.mark.parametrize("stack", ["MAIN_STACK", "PROCESS_STACK"])
def test_a_handler_in_qemu(sonde, stack):
    """QEMU shows the process stack's pointer only from version 8."""
    build_firmware("cortex-m", f"-D{stack}", source="interrupted.c")
    with qemu("cortex-m", "-icount", "shift=0"):
        files = record_enough(sonde, 100, "--elf", "firmware", "--stacks", "dwarf")

    in_handler = {path for path in stacks(sonde, *files) if path.endswith("serve")}
    is_cut = any("has no register psp" in text for text in sonde.report(*files)["warnings"])
    assert in_handler
    if is_cut:
        assert (stack, in_handler) == ("PROCESS_STACK", {"tick_handler;serve"})
    else:
        assert all(re.search("task;(work;)?tick_handler;serve$", path) for path in in_handler)
