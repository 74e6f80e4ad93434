"""Address lists, symbol lists, and skid, which made-up addresses show exactly."""

import re
from pathlib import Path

import pytest
from harness import need, run, sample
from sampling import build_work, need_perf_events, selves

# Each function has a label `.L_NAME` where its samples are to fall.
CODE = {
    "i386": """
        enable: sti; pop %eax; .L_enable: ret
        restore: push %eax; popf; .L_restore: ret
        too_early: sti; .L_too_early: nop; ret
        lookalike: mov %edi, %ebx; nop; .L_lookalike: ret
        idle: sti; hlt; .L_idle: ret
        busy: .L_busy: rep stosb; ret""",
    "x86_64": """
        enable: sti; nop; .L_enable: ret
        restore: push %rdi; popfq; .L_restore: ret
        lookalike: mov %rdi, %rbx; nop; .L_lookalike: ret""",
    "thumbv7m": """
        enable: cpsie i; .L_enable: bx lr
        restore: msr primask, r0; isb; .L_restore: bx lr
        lookalike: cpsid i; .L_lookalike: bx lr""",
    "armv7a": """
        enable: cpsie i; .L_enable: bx lr
        restore: msr cpsr_c, r0; .L_restore: bx lr
        lookalike: cpsid i; .L_lookalike: bx lr""",
    "aarch64": """
        enable: msr daifclr, #3; .L_enable: ret
        restore: msr daif, x1; .L_restore: ret
        lookalike: msr daifset, #3; .L_lookalike: ret""",
}


@pytest.mark.parametrize("machine", CODE)
def test_skid_is_confirmed_by_the_instructions(sonde, machine):
    need("clang", "ld.lld", "llvm-nm")
    code = re.sub(r"^ *(\w+):", r".globl \1; \1:", CODE[machine], flags=re.MULTILINE)
    Path("code.s").write_text(code.replace(";", "\n") + "\n")
    run("clang", f"--target={machine}-none-elf", "-Wa,-L", "-c", "code.s")
    run("ld.lld", "--discard-none", "-e", "0", "code.o", "-o", "kernel")
    labels = re.findall(r"(\w+) t \.L_(\w+)", run("llvm-nm", "--special-syms", "kernel").stdout)
    Path("addresses").write_text("".join(f"{address}\n" * 10 for address, _ in labels))

    rows = sonde.rows("addresses", "--elf", "kernel")
    assert {name: row["self"] for name, row in rows.items()} == {name: 10 for _, name in labels}
    assert {name: row["skid"] for name, row in rows.items() if "skid" in row} == {
        "enable": "confirmed", "restore": "confirmed"}


def test_probable_skid_takes_both_a_name_and_concentration(sonde):
    Path("list").write_text("1000 T spl0\n1100 T memset\n1200 T splx\n1300 T splon\n")
    addresses = [0x1010] * 9 + [0x1020] + [0x1110] * 50 + [*range(0x1200, 0x1220), 0x1300]
    Path("addresses").write_text("".join(f"{address:x}\n" for address in addresses))
    arguments = ["addresses", "--symbols", "list"]

    assert {name: (row["self"], row.get("skid"), row.get("skid_samples"))
            for name, row in sonde.rows(*arguments).items()} == {
        "spl0": (10, "probable", 9), "memset": (50, None, None), "splx": (32, None, None),
        "splon": (1, None, None)}
    assert "spl0 (probable)" in sonde("report", *arguments).stdout
    assert re.search(r"^spl0,.*,probable$", sonde("report", *arguments, "--format", "csv").stdout,
                     re.MULTILINE)


def test_lost_samples_are_called_samples(sonde):
    Path("console").write_text("# sonde mach 1 tick 10000\n00001004\n# lost 7\n# end\n")
    assert "1 gap, 7 samples lost" in sonde("report", "console").stderr
    assert sonde.report("console")["gap_list"][0]["lost_kind"] == "sample"


@pytest.mark.parametrize("others, is_explained", [(190, True), (191, False)])
def test_skid_is_explained_from_a_twentieth_of_the_samples(sonde, others, is_explained):
    Path("list").write_text("1000 T spl0\n1100 T memset\n1200 T end\n")
    Path("addresses").write_text("1010\n" * 10 + "1110\n" * others)
    table = sonde("report", "addresses", "--symbols", "list").stdout
    assert "probable skid" in table and ("Skid: " in table) == is_explained


@pytest.mark.parametrize("name, total", [("pcs.txt", 601), ("gmon.out", 539)])
def test_the_mach_sample(sonde, name, total):
    folder = sample("gmon/gnumach")
    rows = sonde.rows(folder / name, "--symbols", folder / "symbols.nm")

    assert sum(row["self"] for row in rows.values()) == total
    assert [rows[name]["self"] for name in ("memset", "t_page_fault", "spl0")] == [186, 44, 35]
    assert [name for name, row in rows.items() if "skid" in row] == ["spl0"]


@pytest.mark.parametrize("encoding, ending", [("utf-8", "\n"), ("utf-8-sig", "\r\n"),
                                              ("utf-16", "\r\n")])
def test_lists_as_people_save_them(sonde, encoding, ending):
    lines = ["Run 3", "Program counters", "# from the logic analyser", "0x1004", "  1008  ", "",
             "0X104A # late", "1004"]
    Path("addresses").write_bytes(ending.join(lines).encode(encoding))
    Path("list").write_bytes(ending.join(["1000 T a", "1040 T b"]).encode(encoding))
    assert selves(sonde, "addresses", "--symbols", "list") == {"a": 3, "b": 1}


@pytest.mark.parametrize("encoding, ending, space", [
    ("utf-8", "\r\n", " "), ("utf-16", "\r\n", " "), ("utf-8-sig", "\n\n", "\xa0")])
def test_a_console_log_as_people_save_it(sonde, encoding, ending, space):
    lines = ["GNU Mach 1.8", "# sonde mach 1 tick 10000", "100A ", "# lost 3", "1044", "# end", ""]
    Path("log").write_bytes(ending.join(lines).replace(" ", space).encode(encoding))
    Path("list").write_text("1000 T a\n1040 T b\n".replace(" ", space))
    report = sonde.report("log", "--symbols", "list", "--unit", "ns")
    assert (report["total"], report["lost"], len(report["functions"])) == (20_000_000, 3, 2)


def test_a_moved_list_combines_with_an_elf_file(sonde):
    build_work("-no-pie")
    spin = re.search(r"(\w+) T spin", run("nm", "work").stdout)[1]
    Path("addresses").write_text(f"{spin}\nc0001004\nc0001004\n99\n")

    Path("low").write_text("1000 T trap\n")
    Path("high").write_text("d0001000 T trap\n")
    for symbols in ("low@0xc0000000", "high@-0x10000000"):
        assert selves(sonde, "addresses", "--elf", "work", "--symbols", symbols) == {
            "trap": 2, "spin": 1, "0x99": 1}
    assert "LIST@OFFSET" in sonde("report", "addresses", "--symbols", "low@c0", status=1).stderr


def test_an_all_zero_kallsyms_is_explained(sonde):
    Path("addresses").write_text("ffffffff81000000\n")
    Path("kallsyms").write_text("0000000000000000 T _text\n0000000000000000 t f\t[xfs]\n")
    assert "kptr_restrict" in sonde("report", "addresses", "--symbols", "kallsyms", status=1).stderr


def test_a_mach_list_that_was_cut_keeps_its_whole_lines(sonde):
    Path("console").write_text("booting\nface\n# sonde mach 1 tick 10000\n00001004\n# lost 7\n"
                               "00000000\nnoise\n0000")
    Path("list").write_text("1000 T a\n")

    report = sonde.report("console", "--symbols", "list", "--unit", "ns")
    assert {row["name"]: row["self"] for row in report["functions"]} == {
        "a": 10_000_000, "[interrupt]": 10_000_000}
    assert (report["complete"], report["lost"], len(report["warnings"])) == (False, 7, 2)


def test_perf_scripts_call_chains_are_refused_and_its_samples_read(sonde):
    need("perf")
    need_perf_events(sonde)
    run("perf", "record", "-N", "-g", "-e", "cpu-clock:u", "-o", "perf.data",
        build_work("-no-pie", "-O0"), "split", 50)
    chains = run("perf", "script", "-F", "ip").stdout

    for text in (chains, chains.expandtabs(), chains.replace("\n", "\r\n"),
                 re.sub(r"\n+", "\n", chains).lstrip("\n")):
        Path("chains").write_text(text)
        assert "perf script -G -F ip" in sonde("report", "chains", "--elf", "work", status=1).stderr
    Path("chains").write_text(re.sub(r"[ \t]", "", chains))
    assert "if the groups are call chains" in sonde("report", "chains", "--elf", "work").stderr

    Path("addresses").write_text(run("perf", "script", "-G", "-F", "ip").stdout)
    assert sonde.rows("addresses", "--elf", "work")["spin"]["samples"] == sonde.rows(
        "perf.data")["spin"]["samples"]


@pytest.mark.parametrize("text", ["\t1004\n\t1008\n\t100c\n\t1010\n\n", "1004\n\n" * 4,
                                  "  1004\n  1008\n\n  100c\n  1010\n"])
def test_indents_and_blank_lines_alone_make_no_call_chains(sonde, text):
    Path("addresses").write_text(text)
    Path("list").write_text("1000 T a\n")
    report = sonde.report("addresses", "--symbols", "list")
    assert (report["total"], report["warnings"]) == (4, [])


def test_an_import_stops_asking_for_names_once_they_are_given(sonde):
    Path("addresses").write_text("1004\n1008\n")
    Path("list").write_text("1000 T a\n")
    sonde("import", "addresses", "-o", "profile.sonde")
    assert "--symbols" in sonde("report").stderr
    assert sonde.report("--symbols", "list")["warnings"] == []
