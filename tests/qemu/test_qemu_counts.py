"""Counts against QEMU's single-step log, and calls against the programs' source."""

from pathlib import Path

import pytest
from emulation import (COMPILERS, MACHINES, count_by_function, firmware, named_selves, record,
                       single_steps, system_program, user_program)
from harness import need, run


def work_paths(caller, runs, rounds, has_tail_calls=True):
    work = f"{caller};work"
    paths = {work: runs, f"{work};ends_in_call": runs * rounds, f"{work};choose": runs * rounds,
             f"{work};large_frame": runs, f"{work};large_frame;leaf": runs}
    paths |= {work + ";recurse" * depth: runs for depth in range(1, 5)}
    if has_tail_calls:
        return paths | {f"{work};leaf": 2 * runs * rounds}
    return paths | {f"{work};leaf": runs * rounds, f"{work};ends_in_call;leaf": runs * rounds}


def paths_under(paths, prefix, leaving_out="never"):
    return {path: calls for path, calls in paths.items()
            if path.startswith(prefix) and leaving_out not in path and ".cold" not in path}


@pytest.mark.parametrize("architecture", COMPILERS)
def test_user_mode(sonde, architecture):
    command = user_program(architecture)
    record(sonde, command)
    steps = single_steps(command)

    report = sonde.report()
    assert (report["unit"], report["total"]) == ("instructions", len(steps))
    assert named_selves(sonde) == count_by_function(steps)
    assert named_selves(sonde, "--track", "instructions") == count_by_function(steps)

    paths = sonde.paths()
    assert paths_under(paths, "_start;work") == work_paths("_start", 3, 100,
                                                           architecture != "thumb1")
    assert paths["_start;touch"] == paths["_start;touch;on_fault;system_call"] == 3
    assert paths["_start;fill"] == 1


@pytest.mark.parametrize("architecture", MACHINES)
def test_system_mode(sonde, architecture):
    command = system_program(architecture)
    record(sonde, command, "--elf", "app", "--stop-at", "finish")
    start = MACHINES[architecture][0]
    expected = count_by_function(single_steps(command, "-dfilter", f"{start:#x}+0x10000"))
    expected = {name: count for name, count in expected.items() if name not in ("finish", "halt")}

    assert named_selves(sonde) == expected
    paths = sonde.paths()
    assert paths_under(paths, "_start;run;work") == work_paths("_start;run", 3, 100)
    assert paths["_start;run;touch;handler"] == 3


def test_interrupts_on_cortex_m(sonde):
    command = firmware()
    record(sonde, command, "--elf", "app")
    expected = count_by_function(single_steps(command))

    assert named_selves(sonde) == expected
    paths = sonde.paths()
    assert (paths_under(paths, "reset;first_task;work", "on_tick")
            == work_paths("reset;first_task", 3, 300))

    handlers = {row["exception"]: row for row in sonde.report()["interrupts"]}
    tick = handlers["SysTick"]
    assert (handlers["SVCall"]["name"], handlers["SVCall"]["count"]) == ("on_call", 1)
    assert tick["count"] == sonde.calls()["count_tick"] > 20
    assert tick["time"] == expected["on_tick"] + expected["count_tick"]
    assert tick["min"] == tick["max"]


def test_tasks_keep_their_callers(sonde):
    command = firmware("-DTASKS")
    record(sonde, command, "--elf", "app")

    assert named_selves(sonde) == count_by_function(single_steps(command))
    paths = {path: calls for path, calls in sonde.paths().items() if ";on_" not in path}
    assert paths_under(paths, "first_task;work") == work_paths("first_task", 3, 300)
    assert set(paths_under(paths, "second_task")) == {"second_task", "second_task;spin"}
    assert sonde.calls()["on_switch"] == sonde.calls()["next_task"] > 20


def test_a_crash_ends_its_block(sonde):
    command = user_program("aarch64", "-DCRASHES")
    without_core = ["prlimit", "--core=0"]
    record(sonde, [*without_core, *command], status=139)

    steps = single_steps(command, status=None)
    assert named_selves(sonde) == count_by_function(steps)


def test_two_processors(sonde):
    command = system_program("riscv64", "-DPROCESSORS")
    record(sonde, [*command, "-smp", "2"], "--elf", "app", "--phase", "work=work")

    first, second = (sonde.rows("--thread", name) for name in ("cpu0", "cpu1"))
    assert (first["work"]["calls"], second["work"]["calls"]) == (3, 6)
    for name in ("touch", "handler", "leaf", "work"):
        assert second[name]["self"] == 2 * first[name]["self"]
    assert first["touch"]["self"] == 3 * 5

    phase, = sonde.report()["phases"]
    assert (phase["count"], phase["min"]) == (9, phase["max"])
    assert sonde.report("--phase", "work")["total"] == phase["total"]


def test_thumb_code_at_the_end_of_a_page(sonde):
    """QEMU 7.2 reports the instruction before a page's last halfword as two bytes too long."""
    need("clang", "ld.lld", "qemu-arm")
    endings = ("add.w r1, r1, #1; cbz r0, 1f", "nop; nop; cbz r0, 1f", "nop; nop; beq.w 1f",
               "add.w r1, r1, #1; beq.w 1f")
    code = ".syntax unified; .globl _start; .thumb_func; _start: movs r0, #0\n"
    code += "".join(f"bl f{index}\n" for index in range(len(endings))) + "movs r7, #1; svc 0\n"
    for index, ending in enumerate(endings):
        code += (f".balign 4096; .space 4090; .thumb_func; f{index}: {ending}; nop; nop\n"
                 f"1: bx lr; .size f{index}, . - f{index}\n")
    Path("code.s").write_text(code)
    run("clang", "--target=thumbv7a-linux-eabi", "-c", "code.s")
    run("ld.lld", "code.o", "-o", "program")

    sonde("record", "qemu", "--", "qemu-arm", "./program")
    assert set(sonde.paths()) == {"_start", *(f"_start;f{index}" for index in range(len(endings)))}


def test_thumb_code_that_looks_like_arm_code_at_the_end_of_a_page(sonde):
    """With those two bytes, each instruction of these blocks has four."""
    need("clang", "ld.lld", "qemu-arm")
    Path("code.s").write_text(""".syntax unified; .globl _start; .thumb_func
        _start: bl two; bl one; movs r0, #0; movs r7, #1; svc 0; .size _start, . - _start
        .balign 4096; .space 4088; .thumb_func
        two: mov.w r3, #1; movs r2, #0; movw r0, #1; bx lr; .size two, . - two
        .balign 4096; .space 4092; .thumb_func
        one: movs r2, #0; movw r0, #1; bx lr; .size one, . - one
        """)
    run("clang", "--target=thumbv7a-linux-eabi", "-c", "code.s")
    run("ld.lld", "code.o", "-o", "program")

    record(sonde, ["qemu-arm", "./program"])
    assert sonde.paths() == {"_start": 1, "_start;two": 1, "_start;one": 1}
    for track in ("calls", "instructions"):
        assert named_selves(sonde, "--track", track) == {"_start": 5, "two": 4, "one": 3}


def test_lazy_binding_keeps_callers(sonde):
    need("x86_64-linux-gnu-gcc", "qemu-x86_64")
    Path("code.s").write_text("""
        .macro function name; .type \\name, @function; \\name:
        .endm
        .globl _start
        function _start; call outer; mov $60, %eax; xor %edi, %edi; syscall
        function outer; call inner; call inner; ret
        function inner; call resolve; ret
        function resolve; push %rbx; mov %rsp, %rbx; and $-64, %rsp; lea bound(%rip), %r11
            mov %rbx, %rsp; pop %rbx; jmp *%r11
        function bound; call leaf; ret
        function leaf; ret
        """)
    run("x86_64-linux-gnu-gcc", "-static", "-nostdlib", "code.s", "-o", "program")

    record(sonde, ["qemu-x86_64", "./program"])
    assert sonde.paths()["_start;outer;inner;bound;leaf"] == 2
