"""Debian's GNU Mach under QEMU: the library in a boot task, and the same task from outside."""

import re
from pathlib import Path

import pytest
from harness import run, wait_until
from sampling import MACH, prepare_mach, record_enough, running, share_under, stacks


@pytest.fixture(scope="module")
def mach():
    return prepare_mach()


def images(mach):
    return ["--elf", mach / "gnumach", "--elf", mach / "task"]


def test_the_library_keeps_up_with_the_ring(sonde, mach):
    run(MACH / "boot.sh", mach / "gnumach", mach / "task", 600)
    assert "no error" in Path("console.log").read_text(errors="replace")

    report = sonde.report("console.log", *images(mach))
    assert report["complete"] and 600 <= report["total"] < 700
    rows = sonde.rows("console.log", *images(mach))
    assert (rows["compute"]["module"], rows["memset"]["module"]) == ("task", "gnumach")
    assert rows["spl0"]["skid"] == "confirmed" and "skid" not in rows["memset"]
    in_time = sonde.report("console.log", *images(mach), "--unit", "ns")
    assert in_time["total"] == report["total"] * 10_000_000


def test_an_overrun_is_counted(sonde, mach):
    run(MACH / "boot.sh", mach / "gnumach", mach / "task", "560 negligent")

    report = sonde.report("console.log", *images(mach))
    assert (report["total"], report["gaps"], report["complete"]) == (511, 1, False)
    assert 560 <= report["total"] + report["lost"] < 660
    assert all(row["module"] or row["name"] == "[interrupt]" for row in report["functions"])


def test_a_kernel_without_sampling_gets_a_clear_error(sonde, mach):
    """Built without it, the kernel's routine only returns KERN_FAILURE; so this one is made to."""
    listing = run("i686-linux-gnu-objdump", "-F", "--disassemble=task_enable_pc_sampling",
                  mach / "gnumach").stdout
    offset = int(re.search(r"<task_enable_pc_sampling> \(File Offset: (\w+)\):", listing)[1], 16)
    kernel = bytearray((mach / "gnumach").read_bytes())
    kernel[offset:offset + 6] = b"\xb8\x05\x00\x00\x00\xc3"
    Path("gnumach").write_bytes(kernel)

    run(MACH / "boot.sh", "gnumach", mach / "task", 10)
    console = Path("console.log").read_text(errors="replace")
    assert "built without PC sampling" in console and "# sonde" not in console


def test_from_outside_it_sees_code_with_interrupts_off(sonde, mach):
    stub = ["-gdb", "unix:stub.sock,server=on,wait=off"]
    with running(MACH / "boot.sh", mach / "gnumach", mach / "task", 0, *stub):
        console = Path("console.log")
        wait_until(lambda: console.exists() and b"working" in console.read_bytes(), "Mach is up")
        files = record_enough(sonde, 1000, *images(mach), "--stacks", "dwarf")

    warnings = " ".join(sonde.report(files[0])["warnings"])
    assert "emulator's time" in warnings and "held the target" in warnings
    rows = sonde.rows(*files)
    assert sum(rows[name]["self"] for name in ("thread_select", "thread_invoke") if name in rows)
    assert not any("skid" in row for row in rows.values())
    folded = stacks(sonde, *files)
    assert share_under(folded, "work;compute$") == share_under(folded, "compute$") > 0
    assert share_under(folded, "vm_fault;.*memset$") > 0
