"""sonde annotate, with binutils as the judge of instructions and lines."""

import re
from pathlib import Path

import pytest
from harness import ROOT, need, run

SOURCE = """\
__attribute__((noinline)) unsigned mix(unsigned value) { return value * 0x9e3779b9; }
unsigned sum(const unsigned *values, int count)
{
    unsigned total = 0x12345678;
    while (count--)
        total += mix(*values++);
    return total;
}
"""


@pytest.mark.parametrize("prefix, flags", [
    ("", ""), ("i686-linux-gnu-", ""), ("aarch64-linux-gnu-", ""),
    ("arm-none-eabi-", "-marm"), ("arm-none-eabi-", "-mcpu=cortex-m4"),
], ids=["x86-64", "i386", "aarch64", "arm", "thumb"])
def test_each_instruction_and_line_gets_its_samples(sonde, prefix, flags):
    need(f"{prefix}gcc")
    Path("sum.c").write_text(SOURCE)
    run(f"{prefix}gcc", *flags.split(), "-O1", "-g", "-static", "-fno-pic", "-nostdlib",
        "-e", "sum", "sum.c", "-o", "app")
    listing = run(f"{prefix}objdump", "--disassemble=sum", "--no-show-raw-insn", "app").stdout
    theirs = {int(at, 16): name for at, name in re.findall(r"^ *(\w+):\t(\S+)", listing, re.M)}
    assert len(theirs) > 5
    counts = {at: index + 1 for index, at in enumerate(theirs) if theirs[at] != ".word"}
    Path("samples").write_text("".join(f"0x{at:x}\n" * count for at, count in counts.items()))

    [function] = sonde.json("annotate", "sum", "samples", "--elf", "app")["functions"]
    ours = {int(each["address"], 16): each for each in function["instructions"]}
    assert {at: each["count"] for at, each in ours.items()} == dict.fromkeys(theirs, 0) | counts
    assert all((theirs[at] == ".word") == ("(data)" in ours[at]["text"]) for at in ours)

    places = run(f"{prefix}addr2line", "-e", "app", *map(hex, counts)).stdout
    lines = list(map(int, re.findall(r":(\d+)", places)))
    assert {line["line"]: line["count"] for line in function["lines"] if line["count"]} == {
        line: sum(n for n, at in zip(counts.values(), lines) if at == line) for line in lines}

    text = sonde("annotate", "sum", "samples", "--elf", "app").stdout
    assert "sum.c:6  total += mix(*values++);" in text
    assert re.search(r"%.* (call|bl) \S+  mix$", text, re.M)


def test_a_recorded_program(sonde):
    sources = [ROOT / "examples" / "enclaves" / name for name in ("linux.c", "work.c")]
    run("gcc", "-O2", "-g", *sources, "-o", "app")
    sonde("record", "samples", "--", "./app", 3000)
    [function] = sonde.json("annotate", "encrypt_block")["functions"]
    assert function["count"] == sonde.rows()["encrypt_block"]["samples"] > 0
    assert function["unplaced"] == 0

    run("gcc", "-O1", "-g", *sources, "-o", "app")
    assert "not the binary that ran" in sonde("annotate", "encrypt_block", status=1).stderr


def test_a_trace_has_no_instructions(sonde):
    kept = ROOT / "tests" / "recordings" / "calls-v1.sonde"
    assert "record samples" in sonde("annotate", "main", kept, status=1).stderr


def test_two_builds_at_two_rates(sonde):
    sources = [ROOT / "examples" / "enclaves" / name for name in ("linux.c", "work.c")]
    for level, rate in (("O0", 500), ("O2", 4000)):
        Path(level).mkdir()
        run("gcc", f"-{level}", "-g", *sources, "-o", f"{level}/app")
        sonde("record", "samples", "-F", rate, "-o", f"{level}.sonde", "--", f"{level}/app", 2000)

    alone = [sonde.json("annotate", "encrypt_block", f"{level}.sonde")["functions"][0]
             for level in ("O0", "O2")]
    together = sonde.json("annotate", "encrypt_block", "O0.sonde", "O2.sonde",
                          "--unit", "samples")
    assert all(function in together["functions"] for function in alone)
    assert "different rates" in together["warnings"][-1]

    weighed = sonde.json("annotate", "encrypt_block", "O0.sonde", "O2.sonde")
    assert weighed["counts"] == "ns" and not weighed["warnings"]
    assert {function["count"] for function in weighed["functions"]} == {
        alone[0]["count"] * 2_000_000, alone[1]["count"] * 250_000}


def test_what_has_no_samples_is_folded(sonde):
    need("gcc")
    body = "".join(f"    cell = {number};\n" for number in range(40))
    Path("long.c").write_text(f"volatile int cell;\nvoid fill(void) {{\n{body}}}\n")
    run("gcc", "-O1", "-g", "-static", "-fno-pic", "-nostdlib", "-e", "fill", "long.c", "-o", "app")
    listing = run("objdump", "--disassemble=fill", "--no-show-raw-insn", "app").stdout
    addresses = re.findall(r"^ *(\w+):\t", listing, re.M)
    Path("samples").write_text("".join(f"0x{addresses[index]}\n" for index in (10, 17, 30)))
    arguments = ["annotate", "fill", "samples", "--elf", "app"]

    def rows(*options):
        lines, instructions = sonde(*arguments, *options).stdout.split("  instruction\n")
        return (re.findall(r"long.c:\d+|\d+ lines with no samples", lines),
                re.findall(r"(?<=    )[0-9a-f]{6}(?=  )|\d+ instructions", instructions))

    lines, instructions = rows()
    assert instructions == ["8 instructions", *addresses[8:20], "8 instructions", *addresses[28:33],
                            f"{len(addresses) - 33} instructions"]

    all_lines, all_instructions = rows("--all")
    assert all_instructions == addresses
    assert len(lines) < len(all_lines) == sum(
        int(line.split()[0]) if "samples" in line else 1 for line in lines)


def test_a_short_function_is_not_folded(sonde):
    need("gcc")
    Path("short.c").write_text("volatile int cell;\nvoid fill(void) {" + "cell = 1;" * 10 + "}\n")
    run("gcc", "-O1", "-static", "-fno-pic", "-nostdlib", "-e", "fill", "short.c", "-o", "app")
    Path("samples").write_text(re.search(r"(\w+) T fill", run("nm", "app").stdout)[1])
    assert re.search(r"\bret\b", sonde("annotate", "fill", "samples", "--elf", "app").stdout)
