"""gmon.out: real runs against gprof, and made-up files of every layout against what went in."""

import collections
import random
import re
import struct
from pathlib import Path

import pytest
from harness import need, run, sample
from sampling import PROGRAMS, build_work, gmon, need_perf_events, selves

LIST = "00001000 T main\n00001040 T parse\n00001080 W weak\n000010c0 t last.isra.0\n"
CALLS = {"leaf": 46, "often": 1, "seldom": 1, "ping": 5, "pong": 6, "recurse": 6}


def profile(*flags, compiler="gcc"):
    need(compiler)
    run(compiler, "-O0", "-pg", *flags, PROGRAMS / "profiled.c", "-o", "program")
    run("./program")


def parse_gprof(text):
    """The flat rows, and each line of the call graph, by name and with no indexes."""
    flat, _, graph = text.partition("Call graph")
    rows = re.findall(r"^ *[\d.]+ +[\d.]+ +([\d.]+) +(?:(\d+) +[\d.]+ +[\d.]+ +)?(\S+)$", flat,
                      re.MULTILINE)
    lines = {}
    for block in graph.partition("name\n")[2].partition("\nIndex")[0].split("-" * 47)[:-1]:
        parts = re.findall(r"^(\[\d+\] +[\d.]+)? +(?:([\d.]+) +([\d.]+\.\d\d))? +([\d/+]*) +"
                           r"((?:0x|[^\d ]).*) \[\d+\]$", block, re.MULTILINE)
        main = next(index for index, part in enumerate(parts) if part[0])
        for index, (_, own, children, calls, name) in enumerate(parts):
            side = (index > main) - (index < main)
            lines[parts[main][4], side, name] = (float(own or 0), float(children or 0), calls)
    return {name: (float(own), calls) for own, calls, name in rows}, lines


def assert_matches_gprof(ours, theirs):
    """gprof's bins are a little off, and it leaves out a root that has no time."""
    for our_part, their_part in zip(parse_gprof(ours), parse_gprof(theirs)):
        assert their_part
        for key, (*times, calls) in their_part.items():
            assert our_part[key][-1] == calls, key
            assert our_part[key][:-1] == pytest.approx(times, abs=0.011), key


@pytest.mark.parametrize("flags", [["-no-pie"], ["-pie", "-fpie"]], ids=str)
def test_a_real_run_matches_gprof(sonde, flags):
    need("gprof")
    profile("-falign-functions=64", "-O1", "-fno-optimize-sibling-calls", *flags)

    ours = sonde("report", "gmon.out", "--elf", "program", "--format", "gprof").stdout
    assert_matches_gprof(ours, run("gprof", "-b", "program").stdout)
    assert "<cycle 1 as a whole>" in ours and "estimate" in ours

    report = sonde.report("gmon.out", "--elf", "program")
    assert (report["unit"], report["estimated"], report["complete"]) == ("samples", True, True)
    assert sonde.calls("gmon.out", "--elf", "program").items() >= CALLS.items()
    for command in (["report"], ["tree"], ["callers", "leaf"]):
        assert "estimates" in sonde(*command, "gmon.out", "--elf", "program").stdout


def test_weak_and_cloned_functions_keep_their_time(sonde):
    profile("-DAWKWARD")
    Path("list").write_text(run("nm", "program").stdout)

    for symbols in (["--elf", "program"], ["--symbols", "list"]):
        rows = sonde.rows("gmon.out", *symbols)
        for name in ("weakling", "cloned.isra.0"):
            assert rows[name]["self"] >= 5 and rows[name]["calls"] == 1


def test_a_call_near_a_functions_start_is_not_given_to_the_one_before(sonde):
    Path("code.s").write_text(".text\n.p2align 4\nbefore: nop; ret\n"
                              "caller: call callee; ret\n.p2align 4\ncallee: nop; ret\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x401000,-e,0x401000", "code.s", "-o", "code")
    Path("gmon.out").write_bytes(gmon(0x401000, 0x401020, [0] * 8, [(0x401000, 0x401011, 9)]))
    assert sonde.paths("gmon.out", "--elf", "code") == {"caller": 0, "caller;callee": 9}


def test_a_wrong_binary_is_detected(sonde):
    profile()
    run("gcc", "-O0", "-pg", "-DAWKWARD", PROGRAMS / "profiled.c", "-o", "other")
    Path("list").write_text(run("nm", "other").stdout)
    Path("far").write_text("c0000000 T start\nc0001000 T etext\n")

    for symbols in (["--elf", "other"], ["--symbols", "list"], ["--symbols", "far"]):
        result = sonde("report", "gmon.out", *symbols, status=1)
        assert f"{symbols[1]} is not the program in gmon.out" in result.stderr


def test_a_binary_built_without_pg_cannot_have_made_arcs(sonde):
    profile()
    Path("other.c").write_text("".join(f"int f{i}(int x) {{ return x * {i}; }}\n"
                                       for i in range(200)) + "int main(void) { return 0; }\n")
    run("gcc", "other.c", "-o", "other")
    run("strip", "other", "-o", "stripped")
    Path("list").write_text(run("nm", "other").stdout)

    for symbols in (["--elf", "other"], ["--elf", "stripped"], ["--symbols", "list"]):
        assert "never calls mcount" in sonde("report", "gmon.out", *symbols, status=1).stderr


@pytest.mark.parametrize("names, complaint", [
    ("1000 T _mainCRTStartup\n1040 T _parse\n1080 T _emit\n", "never calls mcount"),
    ("1000 T mainCRTStartup\n1040 T parse\n1080 T emit\n", "never calls mcount"),
    ("0f00 T setup\n1044 T first\n1084 T second\n10c4 T third\n", "never calls mcount"),
    ("1000 T all_in_one\n1100 T other\n", "no function's start")],
    ids=["32", "64", "other-range", "same-range"])
def test_another_windows_programs_list_is_refused(sonde, names, complaint):
    arcs = [(0x1010, 0x1048, 5), (0x1050, 0x1088, 3), (0x1050, 0x10c8, 1)]
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [1] * 64, arcs, "bsd", 4))
    Path("list").write_text(names)
    assert complaint in sonde("report", "gmon.out", "--symbols", "list", status=1).stderr

    Path("list").write_text(names + "10f0 T _mcount\n")
    assert sonde.report("gmon.out", "--symbols", "list")["total"] == 64


def test_a_filtered_list_that_nothing_vouches_for_gets_a_warning(sonde):
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [1] * 64, [(0x1010, 0x1048, 5)]))
    Path("list").write_text("1008 T main\n1040 T parse\n")
    assert "list has no mcount" in sonde("report", "gmon.out", "--symbols", "list").stderr


def link_three_functions(address):
    """`code` and `list`: main, hot and warm, of 64 bytes each."""
    Path("code.s").write_text("".join(
        f".globl {name}\n.type {name}, @function\n{name}: .fill 64, 1, 0x90\n.size {name}, 64\n"
        for name in ("main", "hot", "warm")))
    run("gcc", "-nostdlib", "-static", f"-Wl,-Ttext={address:#x},-e,main,--build-id=none", "code.s",
        "-o", "code")
    Path("list").write_text(run("nm", "code").stdout)


@pytest.mark.parametrize("linked, low, symbols, remark", [
    (0x1000040, 0x40, "--elf code", "0x1000000 lower"),
    (0x1000040, 0x40, "--elf code@-0x1000000", None),
    (0x1000, 0x5000, "--elf code", "0x4000 higher"),
    (0, 32, "--elf code", "0x20 higher"),  # as OP-TEE writes it
    (0, 32, "--symbols list", "0x20 higher"),
    (32, 32, "--elf code", None)])
def test_addresses_from_another_base(sonde, linked, low, symbols, remark):
    link_three_functions(linked)
    bins = [0] * 48
    bins[31], bins[32] = 600, 300
    arcs = [(low + 16, low + 64 + 40, 9), (low + 32, low + 128 + 40, 3)]
    Path("gmon.out").write_bytes(gmon(low, low + 192, bins, arcs))

    arguments = ["gmon.out", *symbols.split()]
    assert selves(sonde, *arguments) == {"hot": 600, "warm": 300}
    assert sonde.paths(*arguments) == {"main": 0, "main;hot": 9, "main;warm": 3}
    assert [remark in warning for warning in sonde.report(*arguments)["warnings"]] == (
        [True] if remark else [])


@pytest.mark.parametrize("elsewhere, is_rom", [(0x40000570, True), (0x60000000, True),
                                               (0x42001000, False)])
def test_a_rom_may_have_most_samples_but_not_what_follows_the_code(sonde, elsewhere, is_rom):
    link_three_functions(0x42000000)
    header_size = 20
    Path("gmon.out").write_bytes(gmon(elsewhere, elsewhere + 2, [20000]) +
                                 gmon(0x42000048, 0x4200004a, [600])[header_size:])

    result = sonde("report", "gmon.out", "--elf", "code", status=0 if is_rom else 1)
    assert "20,000 of 20,600 samples lie outside" in result.stderr
    if is_rom:
        assert selves(sonde, "gmon.out", "--elf", "code") == {hex(elsewhere): 20000, "hot": 600}


def test_without_arcs_another_end_is_a_warning(sonde):
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [1] * 64))
    Path("list").write_text("1000 T _start\n1200 T etext\n")
    assert "may not be the program" in sonde.report("gmon.out", "--symbols", "list")["warnings"][0]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("layout, word", [("gnu", 4), ("gnu", 8), ("bsd", 4), ("bsd", 8),
                                          ("old", 4), ("old", 8), ("padded", 8)])
def test_every_layout_is_inferred(sonde, layout, word, order):
    bins = [0] * 64
    bins[1], bins[17], bins[33], bins[63] = 1, 300, 7, 2
    arcs = [(0x1010, 0x1044, 70000), (0x1050, 0x1084, 3)]
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, bins, arcs, layout, word, order))
    Path("list").write_text(LIST)

    rows = sonde.rows("gmon.out", "--symbols", "list")
    assert {name: (row["self"], row["total"], row["calls"]) for name, row in rows.items()} == {
        "main": (1, 308, None), "parse": (300, 307, 70000), "weak": (7, 7, 3),
        "last.isra.0": (2, 2, None)}


def test_64_bit_mingw_has_junk_after_its_counts(sonde):
    arcs = [(0x1010, 0x1044, 413211570823233538)]
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [0] * 64, arcs, "bsd"))
    Path("list").write_text(LIST)
    assert sonde.calls("gmon.out", "--symbols", "list")["parse"] == 2


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("top", [0, 0xffff000000000000], ids=["32", "64"])
def test_openocd_has_little_endian_bins_and_short_addresses(sonde, order, top):
    bins = [0] * 64
    bins[0], bins[32] = 3, 65535
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1081, bins, word=4, order=order, bin_order="<"))
    Path("list").write_text(LIST)

    arguments = ["gmon.out", "--symbols", f"list@{top:#x}"]
    assert selves(sonde, *arguments) == {"main": 3, "parse": 65535}
    assert "bin is full" in sonde.report(*arguments)["gap_list"][0]["cause"]


def test_a_shared_bin_is_split_whole_and_flagged(sonde):
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [101, 0, 0, 0, 9], word=4))
    Path("list").write_text("1000 T first\n1027 T second\n1080 T alone\n")

    rows = sonde.rows("gmon.out", "--symbols", "list")
    assert {name: (row["self"], row.get("shared_samples")) for name, row in rows.items()} == {
        "first": (76, 76), "second": (25, 25), "alone": (9, None)}
    assert "shares a bin" in sonde("report", "gmon.out", "--symbols", "list").stdout


def test_files_are_summed_without_wrapping(sonde):
    Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [40000] + [0] * 63,
                                      [(0x1050, 0x1004, 2**32 - 1)]))
    Path("list").write_text(LIST)
    main = sonde.rows("gmon.out", "gmon.out", "gmon.out", "--symbols", "list")["main"]
    assert (main["self"], main["calls"]) == (120000, 3 * (2**32 - 1))


def test_the_last_symbol_runs_to_the_end_and_the_unnamed_keep_rows(sonde):
    Path("gmon.out").write_bytes(gmon(0, 0x10000, [2] + [0] * 16382 + [5]))
    Path("list").write_text(LIST)
    assert selves(sonde, "gmon.out", "--symbols", "list") == {"last.isra.0": 5, "[unknown]": 2}
    assert "holds no names" in sonde.report("gmon.out")["warnings"][0]


@pytest.mark.parametrize("seed", range(4))
def test_any_graph_is_shared_out_exactly(sonde, seed):
    """Cycles and all: every sample and call is kept, and totals are gprof's but for rounding."""
    choose, count = random.Random(seed), 120
    bins = [choose.choice([0, 1, choose.randrange(60000)]) for _ in range(count)]
    arcs = collections.Counter()
    for _ in range(400):
        caller, callee = sorted(choose.choices(range(count), k=2), reverse=choose.random() < 0.04)
        arcs[caller, callee] += choose.randrange(1, 1000)
    Path("gmon.out").write_bytes(gmon(64, 64 + 64 * count, bins, [
        (64 + 64 * caller, 64 + 64 * callee, calls) for (caller, callee), calls in arcs.items()]))
    Path("list").write_text("".join(f"{64 + 64 * index:x} T f{index}\n" for index in range(count)))
    arguments = ["gmon.out", "--symbols", "list"]

    found = collections.Counter()
    for path, calls in sonde.paths(*arguments).items():
        found[tuple(int(name[1:]) for name in path.split(";")[-2:])] += calls
    assert +found == arcs
    assert selves(sonde, *arguments) == {f"f{index}": own for index, own in enumerate(bins) if own}

    rows = sonde.rows(*arguments)
    _, lines = parse_gprof(sonde("report", *arguments, "--format", "gprof").stdout)
    totals = {name: 100 * (own + children) for (name, side, _), (own, children, _) in lines.items()
              if side == 0 and "cycle" not in name}
    assert len(totals) > 10
    assert {name: rows[name]["total"] for name in totals} == pytest.approx(totals, abs=20)


def test_a_cut_or_damaged_file(sonde):
    whole = gmon(0x1000, 0x1100, [1] * 64, [(0x1010, 0x1044, 5), (0x1050, 0x1084, 3)])
    Path("list").write_text(LIST)
    Path("cut").write_bytes(whole[:-3])
    report = sonde.report("cut", "--symbols", "list")
    assert (report["total"], report["complete"]) == (64, False)
    Path("cut").write_bytes(whole[:100])
    assert "cut or damaged" in sonde("report", "cut", status=1).stderr

    choose = random.Random(1)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[choose.randrange(4, len(whole))] = choose.choice([0, 255, 16])
        Path("damaged").write_bytes(damaged)
        result = sonde("report", "damaged", "--symbols", "list", "--format", "gprof", status=None)
        if result.returncode:
            assert result.returncode == 1
            assert re.fullmatch(r"sonde: .*damaged.*\n  .+\n", result.stderr)
            continue

        counts = re.findall(r" bin .* count=(\d+)", sonde("dump", "damaged", status=None).stdout)
        assert sonde.report("damaged", "--symbols", "list")["total"] == sum(map(int, counts))


def test_basic_block_records_are_passed_over(sonde):
    Path("list").write_text(LIST)
    for count_format in "IQ":
        blocks = struct.pack(f"<B{count_format}2Q", 2, 1, 0x1004, 6)
        Path("gmon.out").write_bytes(gmon(0x1000, 0x1100, [1] * 64) + blocks)
        report = sonde.report("gmon.out", "--symbols", "list")
        assert report["complete"] and "basic-block" in report["warnings"][0]


def test_gprof_reads_an_exported_sum(sonde):
    need("gprof")
    profile("-falign-functions=64", "-O1", "-fno-optimize-sibling-calls")
    arguments = ["gmon.out", "gmon.out", "--elf", "program"]
    sonde("export", "--to", "gmon", *arguments, "-o", "sum.out")

    assert_matches_gprof(sonde("report", *arguments, "--format", "gprof").stdout,
                         run("gprof", "-b", "program", "sum.out").stdout)
    assert sonde.report("sum.out", "--elf", "program")["total"] == sonde.report(*arguments)["total"]


def test_gprof_reads_more_than_a_bin_holds(sonde):
    need("gprof")
    build_work()
    spin = re.search(r"(\w+) T spin", run("nm", "work").stdout)[1]
    Path("addresses").write_text(f"{spin}\n" * 150_000)
    sonde("export", "--to", "gmon", "addresses", "--elf", "work", "-o", "gmon.out")
    assert re.search(r"100.00 150000.00 150000.00 +spin", run("gprof", "-bp", "work").stdout)


def test_gprof_reads_exported_samples_and_traces(sonde):
    need("gprof")
    need_perf_events(sonde)
    sonde("record", "samples", "--event", "cpu-clock", "--", build_work(), "split", 200)
    sonde("export", "--to", "gmon", "-o", "gmon.out")
    flat, _ = parse_gprof(run("gprof", "-bp", "work").stdout)
    assert flat["spin"][0] == pytest.approx(sonde.rows()["spin"]["self"] / 4000, abs=0.006)
    assert parse_gprof(sonde("report", "--format", "gprof").stdout)[0]["spin"] == flat["spin"]

    sonde("cc", "gcc", "-O1", PROGRAMS / "profiled.c", "-o", "traced")
    sonde("record", "calls", "--", "./traced")
    sonde("export", "--to", "gmon", "-o", "gmon.out")
    flat, _ = parse_gprof(run("gprof", "-bp", "traced").stdout)
    assert flat["leaf"] == (pytest.approx(sonde.rows()["leaf"]["self"] / 1e9, abs=0.006), "46")


@pytest.mark.parametrize("name", ["powerpc", "mingw32", "eclipse-bigtest"])
def test_files_from_other_systems_match_gprof(sonde, name):
    folder = sample(f"gmon/{name}")
    ours = sonde("report", folder / "gmon.out", "--symbols", folder / "symbols.nm",
                 "--format", "gprof").stdout
    assert_matches_gprof(ours, (folder / "gprof.txt").read_text())
