"""Phases, the gate, coverage, and the ways in which QEMU is started or cannot be recorded."""

import collections
import os
import re
from pathlib import Path

import pytest
from emulation import (COMPILERS, PROGRAMS, count_by_function, firmware, functions_of,
                       named_selves, record, single_steps, user_program)
from harness import ROOT, need, run


def codes(sonde, *options):
    return {entry["code"] for entry in sonde.report(*options)["diagnostics"]}


def hosted(*options):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    run("aarch64-linux-gnu-gcc", "-O2", "-g", "-pthread", *options, PROGRAMS / "hosted.c", "-o",
        "app")
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./app"]


def test_phases(sonde):
    record(sonde, user_program("thumb"), "--phase", "work=work", "--phase", "tail=ends_in_call",
           "--phase", "between=large_frame..touch", "--phase", "none=never_runs")
    report, rows = sonde.report(), sonde.rows()
    phases = {phase["name"]: phase for phase in report["phases"]}

    assert (phases["work"]["count"], phases["work"]["total"]) == (3, rows["work"]["total"])
    assert phases["between"]["count"] == 3
    assert set(named_selves(sonde, "--phase", "tail")) == {"ends_in_call", "leaf"}
    assert "phase-unreached" in codes(sonde)
    assert "not cycles" in sonde("report").stdout

    for options in (["--phase", "tail"], ["--phase", "between"]):
        assert named_selves(sonde, *options) == named_selves(sonde, *options, "--track",
                                                             "instructions")


@pytest.mark.parametrize("architecture", COMPILERS)
@pytest.mark.unsanitized
def test_deepest_stack_is_what_the_compiler_says(sonde, architecture):
    is_x86 = "86" in architecture
    command = user_program(architecture, "-fstack-usage", *["-mno-red-zone"] * is_x86)
    record(sonde, command, "--phase", "work=work")
    usage = {name: int(size) for name, size
             in re.findall(r":(\w+)\t(\d+)", next(Path().glob("*.su")).read_text())}

    # On x86 a frame includes its return address, which was pushed before the phase began.
    expected = usage["work"] + usage["large_frame"] + usage["leaf"]
    expected -= {"i386": 4, "x86_64": 8}.get(architecture, 0)
    phase, = sonde.report()["phases"]
    if architecture == "thumb1":
        assert phase["stack_is"] == "at least" and phase["stack"] < expected
    else:
        assert (phase["stack"], phase["stack_is"]) == (expected, "exact")


def test_repeat_ends_firmware_that_runs_on(sonde):
    record(sonde, firmware(), "--elf", "app", "--phase", "work=work", "--phase", "tick=on_tick",
           "--repeat", 2, "--terminate")

    phases = {phase["name"]: phase for phase in sonde.report()["phases"]}
    assert phases["work"]["count"] == phases["tick"]["count"] == sonde.calls()["work"] == 2
    assert phases["tick"]["min"] == phases["tick"]["max"] < 20
    assert phases["work"]["stack_is"] == "exact"


def test_the_same_run_passes_the_gate_and_one_more_round_does_not(sonde):
    for name, rounds in (("a", 20000), ("b", 20000), ("c", 20001)):
        record(sonde, user_program("riscv32", f"-DROUNDS={rounds}"), "-o", f"{name}.sonde")

    assert sonde("tree", "a.sonde").stdout == sonde("tree", "b.sonde").stdout
    assert "exact counts" in sonde("diff", "a.sonde", "b.sonde", "--fail-above", 0).stdout
    result = sonde("diff", "a.sonde", "c.sonde", "--fail-above", 0, status=3)
    assert re.search(r"grew by [1-9]\d* of \d+ instructions", result.stdout + result.stderr)


def test_a_pause_within_a_phase(sonde):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    Path("echo.c").write_text("""#include <unistd.h>
        int main(void) { for (char c; read(0, &c, 1) == 1 && write(1, &c, 1) == 1;) {} }""")
    run("aarch64-linux-gnu-gcc", "-static", "echo.c", "-o", "echo")
    recorder = sonde.start("record", "qemu", "--phase", "all=main", "--", "qemu-aarch64", "./echo")

    for order in ("snapshot", "pause", "snapshot", "resume"):
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "\n"
        sonde("control", "profile.sonde", order)

    recorder.communicate()
    assert "phase-paused" in codes(sonde)


def read_lcov(text):
    section = next(part for part in text.split("end_of_record") if "work.h" in part)
    lines = {int(line): int(runs) for line, runs in re.findall(r"^DA:(\d+),(\d+)", section, re.M)}
    source = (PROGRAMS / "work.h").read_text().splitlines()
    marked = {line.partition("/* ")[2][:-3]: lines.get(number)
              for number, line in enumerate(source, 1) if "; /* " in line}
    return marked, {name: int(runs) for runs, name in re.findall(r"FNDA:(\d+),(\w+)", section)}


@pytest.mark.parametrize("architecture", ["thumb", "riscv32"])
def test_annotate_coverage_and_an_exact_list(sonde, architecture):
    command = user_program(architecture)
    record(sonde, command)
    steps = single_steps(command)
    Path("steps.txt").write_text("".join(f"{address:x}\n" for address in steps))
    listed = ["steps.txt", "--exact", "--elf", "app"]

    assert sonde.report(*listed)["unit"] == "instructions"
    assert named_selves(sonde, *listed) == count_by_function(steps)

    runs = collections.Counter(steps)
    for source in ([], listed):
        for name in ("choose", "touch"):
            listing, = sonde.json("annotate", name, *source)["functions"]
            assert all(row["count"] == runs[int(row["address"], 16)]
                       for row in listing["instructions"]) and len(listing["instructions"]) > 5

        marked, functions = read_lcov(sonde("export", *source, "--to", "lcov").stdout)
        assert marked == {"unreached": 0, "each round": 300}
        assert (functions["never_runs"], functions["leaf"]) == (0, 603)

    need("genhtml")
    sonde("export", "--to", "lcov", "-o", "coverage.info")
    assert "functions.." in run("genhtml", "coverage.info", "-o", "html").stdout

    Path("declared.txt").write_text("# sonde exact\n" + Path("steps.txt").read_text())
    assert sonde.report("declared.txt", "--elf", "app")["unit"] == "instructions"
    assert "every instruction" in sonde("export", "steps.txt", "--elf", "app", "--to", "lcov",
                                        status=1).stderr
    assert "not when" in sonde("annotate", "leaf", "--time", "5instructions..", status=1).stderr


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.unsanitized
def test_riscv_text_assembles_to_the_same_instructions(sonde, bits):
    """The assembler compresses again what is shown expanded, so the bytes must come back."""
    need("riscv64-linux-gnu-gcc")
    compiler = ["riscv64-linux-gnu-gcc", f"-march=rv{bits}gc_zba_zbb", "-mno-relax", "-nostdlib",
                "-mabi=" + ("ilp32d" if bits == 32 else "lp64d"), "-static", "-Wl,-Ttext=0x10000"]
    body = """lui a0, 0xfffe1; lui t1, 0x12345; auipc a1, 1; addi sp, sp, -64; addi a2, sp, 1020
        li a3, -32; addi a3, a3, 31; mv s0, t6; add s1, s1, a0; sub a4, a4, a5; andi a4, a4, -3
        srai s0, s0, 7; srli s1, s1, 31; slli t2, t2, 3; lw a0, 124(a1); sw a2, 68(a3)
        lw ra, 252(sp); sw s11, 132(sp); fld fa0, 248(a0); fsd fs1, 504(sp); fld ft0, 264(sp)
        flw fa1, 4(a2); fsw fa2, 8(sp); lbu a0, -2048(t0); sh a1, 2047(t1); mulhsu a0, a1, a2
        remu t3, t4, t5; amoswap.w.aq a0, a1, (a2); lr.w t0, (a0); csrrs a0, 0x341, zero
        csrrwi zero, 0x300, 8; fmadd.d fa0, fa1, fa2, ft11; fcvt.s.wu fa0, a1; flt.s a0, fa0, fa1
        sh2add a0, a1, a2; rori a0, a1, 9; clz a0, a1; rev8 a0, a1; zext.h a0, a1; wfi; mret
        1: beqz a0, 1b; bnez s1, 2f; bltu t0, t1, 1b; j 1b; jal t0, 2f; jalr a5; 2: jr t1; ret
        """ + ("jal 1b" if bits == 32 else "ld s0, 8(sp); sd a0, 80(a1); addiw a0, a0, -1;"
               "subw a0, a0, a1; slli a0, a0, 63; amoadd.d a0, a1, (a2); fmv.x.d a0, fa0")

    def assemble(name, text):
        Path(f"{name}.s").write_text(f".globl _start\n.type _start, %function\n_start:\n{text}\n"
                                     ".size _start, . - _start\n")
        run(*compiler, f"{name}.s", "-o", name)
        return run("riscv64-linux-gnu-objdump", "-d", name).stdout.partition("<_start>:")[2]

    original = assemble("first", body)
    Path("list").write_text("# sonde exact\n" + f"{functions_of('first')[0][0]:x}\n" * 3)
    listing, = sonde.json("annotate", "_start", "list", "--elf", "first")["functions"]
    text = "".join(f".L{int(row['address'], 16):x}: {row['text']}\n"
                   for row in listing["instructions"])
    text = re.sub(r"0x(100..)$", r".L\1", text, flags=re.M)

    # It compresses these only in their short forms.
    for long, short in (("jalr ra, 0(a5)", "jalr a5"), ("jal ra,", "jal")):
        text = text.replace(long, short)
    assert ".insn" not in text and assemble("second", text) == original


@pytest.mark.parametrize("linking", ["-static", "-pie"])
def test_threads_libraries_and_longjmp(sonde, linking):
    result = record(sonde, hosted(linking), "--phase", "grow=variable_frame", status=3)
    assert result.stdout == "done\n"

    groups = sonde.report("--by", "thread")["groups"]
    chosen = [{row["name"]: row["calls"] for row in group["functions"]}.get("choose", 0)
              for group in groups]
    assert sorted(chosen) == [0, 7, 100000, 200000]
    assert any(path.endswith(";main;variable_frame") for path in sonde.paths())
    assert {"puts", "_IO_puts"} & set(sonde.rows())
    assert sonde.report()["phases"][0]["stack_is"] == "at least"


def test_a_fork_runs_unrecorded(sonde):
    result = record(sonde, [*hosted("-static"), "fork"], status=3)

    assert result.stdout == "done\n" and "processes-unrecorded" in codes(sonde)
    assert sonde.calls()["choose"] == 300007


def test_images_at_the_same_addresses_are_told_apart_by_their_code(sonde):
    command = firmware("-O0")
    os.rename("app", "other")
    record(sonde, firmware(), "--elf", "other", "--elf", "app")
    assert {row["module"] for row in sonde.report()["functions"]} == {"app"}

    record(sonde, command, "--elf", "other")
    assert "code-differs" in codes(sonde)


def test_a_script_may_run_qemu(sonde):
    qemu, program = user_program("arm")
    record(sonde, [qemu, program])
    total = sonde.report()["total"]

    for command in (["timeout", "100", qemu, program],
                    ["sh", "-c", f"{qemu} -plugin {{plugin}} {program}"],
                    ["sh", "-c", f'{qemu} -plugin "$SONDE_QEMU_PLUGIN" {program}']):
        record(sonde, command)
        assert sonde.report()["total"] == total

    result = record(sonde, ["sh", "-c", f"{qemu} {program}"], status=125)
    assert "SONDE_QEMU_PLUGIN" in result.stderr


def test_mistakes(sonde):
    command = firmware()
    assert "which QEMU" in sonde("record", "qemu", status=2).stderr
    assert "not a phase" in record(sonde, command, "--phase", "work", status=2).stderr
    assert "did you mean work?" in record(sonde, command, "--elf", "app", "--phase", "w=wrok",
                                          status=125).stderr

    record(sonde, command)
    assert "instructions-unnamed" in codes(sonde)

    need("qemu-system-avr")
    result = record(sonde, ["qemu-system-avr", "-M", "uno", "-display", "none"], status=1)
    assert "cannot follow the calls of avr code" in result.stderr


@pytest.mark.parametrize("interface, oldest, release, complaint", [
    (2, 2, "9.0.4", None), (3, 2, "9.1.0", None), (6, 2, "11.0.1", None), (7, 7, "11.1.0", None),
    (8, 7, "12.0.0", "has version 8 of the plugin interface"),
    (9, 9, "13.0.0", "needs a plugin interface after 7"),
])
@pytest.mark.unsanitized
def test_other_versions_of_the_interface(sonde, interface, oldest, release, complaint):
    run("cc", "-rdynamic", f"-DINTERFACE={interface}", f"-DOLDEST={oldest}",
        f'-DRELEASE="{release}"', PROGRAMS / "other_qemu.c", "-o", "qemu-other", "-ldl")
    result = record(sonde, ["./qemu-other"], status=1 if complaint else 0)

    if complaint:
        assert complaint in result.stderr
    else:
        assert sonde.report()["total"] == 4 * 4 + 2


@pytest.mark.unsanitized
def test_the_example_job(sonde):
    firmware()
    path = f"{sonde.build}:{os.environ['PATH']}"
    job = [ROOT / "examples" / "qemu" / "gate", "app"]
    run(*job, "app", env={**os.environ, "PATH": path})
    assert "DA:" in Path("coverage.info").read_text()

    os.rename("app", "before")
    firmware("-O1")
    run(job[0], "before", "app", env={**os.environ, "PATH": path}, status=3)


def test_periods_add_up_to_the_whole(sonde):
    command = user_program("thumb")
    record(sonde, command)
    record(sonde, command, "--every", "10ms")
    periods = list(Path().glob("profile.*Z.sonde"))
    assert named_selves(sonde, *periods) == named_selves(sonde)
    assert sonde.calls(*periods) == sonde.calls()
