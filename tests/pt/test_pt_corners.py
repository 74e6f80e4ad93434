"""Packets that the encoder never makes, written out beside a kernel of a few instructions."""

import re
from pathlib import Path

import pytest
from harness import need, run
from pt_files import PerfData
from pt_tools import START, causes, decoded_addresses

KERNEL = """
    .macro function name
    .type \\name, @function
    \\name:
    .endm
    function task; nop; called: call work; back: nop; halt: hlt; .size task, . - task
    function work; nop; inside: xbegin fallback; begun: nop; wrote: ptwrite %rax; doomed: nop
        fallback: nop; leaves: ret; .size work, . - work
    function interrupt; call serve; resumes: iretq; .size interrupt, . - interrupt
    function serve; ret; .size serve, . - serve
    function switch; mov %rax, %cr3; switched: nop; jmp *%rax; .size switch, . - switch
    function __switch_to; nop; switches: ret; .size __switch_to, . - __switch_to
    function sleep; jmp __switch_to; .size sleep, . - sleep
    function nest; jz deeper; call thrower; deeper: call nest; caught: jz nest.cold; warm: ret
        .size nest, . - nest
    function nest.cold; jmp warm; .size nest.cold, . - nest.cold
    function thrower; jmp *%rax; .size thrower, . - thrower
    function spin; jmp spin; .size spin, . - spin
    function fred; .byte 0xf2, 0x0f, 0x01, 0xca; .size fred, . - fred
"""

PACKETS = {
    "psb": b"\x02\x82" * 8, "psbend": b"\x02\x23", "ovf": b"\x02\xf3", "taken": b"\x06",
    "untaken": b"\x04",
    "fup": b"\xdd", "tip": b"\xcd", "tip.pge": b"\xd1", "tip.pgd": b"\x01",
    "mode.exec": b"\x99\x01", "tsx.begin": b"\x99\x21", "tsx.abort": b"\x99\x22",
    "ptw": b"\x02\x12\x2a\0\0\0", "ptw.ip": b"\x02\x92\x2a\0\0\0", "cfe.iret.ip": b"\x02\x13\x82\0",
    "tma.corrupt": b"\x02\x73\x01\x01\x01\x01\x00\x05", "mnt.cut": b"\x02\xc3\x88",
    **{f"tsc{tick}": b"\x19" + (START + 3000 * tick).to_bytes(7, "little") for tick in range(3)},
    "nowhere": (1 << 40).to_bytes(8, "little"),
}
OVERFLOW = "the processor's trace buffer overflowed"


def start(label):
    return f"psb mode.exec fup {label} psbend "


def write_trace(packets):
    """Returns the kernel's labels, by address."""
    need("gcc", "nm")
    Path("kernel.s").write_text(KERNEL)
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0xffffffff81000000,-e0", "kernel.s", "-o", "k")
    labels = {int(address, 16): name
              for address, _, name in map(str.split, run("nm", "k").stdout.splitlines())}
    words = {**PACKETS, **{name: at.to_bytes(8, "little") for at, name in labels.items()}}
    Path("trace").write_bytes(b"".join(words[word] for word in packets.split()))
    return labels


def test_interrupts_transactions_ptwrite_and_overflow(sonde):
    write_trace(start("task") + """fup inside tip interrupt taken tip inside
        tsx.begin fup begun ptw tsx.abort fup doomed tip fallback taken
        ovf fup back fup halt tip.pgd""")

    assert sonde.paths("trace", "--elf", "k") == {
        "task": 0, "task;work": 1, "task;work;interrupt": 1, "task;work;interrupt;serve": 1}
    listing = sonde("replay", "trace", "--elf", "k").stdout
    assert [line.partition("# ")[2] for line in listing.splitlines() if "# " in line] == [
        "transaction begins", "ptwrite 0x2a", "transaction aborted"]
    assert len(re.findall(r"\{", listing)) == len(re.findall(r"\}", listing)) > 1
    report = sonde.report("trace", "--elf", "k")
    assert causes(report) == {OVERFLOW: 1}
    assert report["total"] == 12


def test_a_switch_in_a_traced_kernel_changes_the_thread(sonde):
    write_trace("""psb tsc0 mode.exec fup switched psbend tsc1 tip sleep
        tsc2 tip back fup halt tip.pgd""")
    data = PerfData(is_per_cpu=True)
    for pid, time in ((100, START - 300), (200, START + 3300)):
        data.process(pid, "task", [])
        data.switch_in(pid, 0, time)
    data.trace(Path("trace").read_bytes(), 0)
    data.write("perf.data")

    def ran(thread):
        rows = sonde.rows("perf.data", "--elf", "k", "--thread", thread, "--unit", "instructions")
        return {name: row["self"] for name, row in rows.items() if row["self"]}

    assert ran(100) == {"switch": 2, "sleep": 1}
    assert ran(200) == {"__switch_to": 2, "task": 1}


@pytest.mark.parametrize("has_recursed", [False, True])
def test_a_leap_into_a_function_that_recursed_is_a_guess(sonde, has_recursed):
    write_trace(start("nest") + "taken " * has_recursed + "untaken tip caught fup caught tip.pgd")
    result = sonde("replay", "trace", "--elf", "k")

    assert "} thrower  did not return" in result.stdout
    assert ("innermost was assumed" in result.stderr) == has_recursed


def test_a_leap_to_a_caller_from_before_the_trace_and_its_cold_part(sonde):
    write_trace(start("thrower") + "tip caught taken fup warm tip.pgd")

    assert set(sonde.paths("trace", "--elf", "k")) == {"thrower", "nest", "nest;nest.cold"}
    assert re.search(r" nest.cold {  from nest", sonde("replay", "trace", "--elf", "k").stdout)


CASES = {
    "a PSB names an address before tracing is on (BDM70)": (
        start("back") + "tip.pge back fup halt tip.pgd", "back", 0),
    "a PSB takes the place of the FUP after an overflow (SKD010)": (
        "psb psbend ovf " + start("back") + "fup halt tip.pgd", "back", 1),
    "a TMA is corrupt in a guest (SKZ84)": (
        start("back") + "tma.corrupt fup halt tip.pgd", "back", 0),
    "an event's FUP is no interrupt": (
        start("resumes") + "cfe.iret.ip fup resumes tip back fup halt tip.pgd", "resumes back", 0),
    "nor is that of a change of the interrupt flag": (
        start("switched") + "mode.exec fup switched tip serve tip.pgd", "switched ? serve", 0),
    "a write of CR3 leaves the traced process": (start("switch") + "tip.pgd", "switch", 0),
    "FRED returns": (start("fred") + "tip back fup halt tip.pgd", "fred back", 0),
    "a FUP ends a gap": (
        start("serve") + "tip nowhere taken ptw.ip fup wrote fup doomed tip.pgd", "serve wrote", 1),
    "a loop has no way out": (start("spin") + "taken", "spin", 1),
    "a cut packet runs into a PSB": (
        "psb psbend mnt.cut " + start("back") + "fup halt tip.pgd", "back", 1),
}


@pytest.mark.parametrize("case", CASES)
def test_the_instructions_that_ran(sonde, case):
    packets, expected, gaps = CASES[case]
    labels = write_trace(packets)

    ran = decoded_addresses(sonde, "trace", "--elf", "k")
    assert " ".join(labels.get(address, "?") for address in ran) == expected
    assert sonde.report("trace", "--elf", "k")["gaps"] == gaps
