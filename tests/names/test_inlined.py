"""Inlined frames, against a program's known structure and LLVM's addr2line."""

import collections
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, need, run
from naming import PROGRAMS, functions_of, need_perf_events, sample_at, stacks, warnings_of
from sampling import gmon, share_under

sys.path.append(str(ROOT / "tests" / "syscalls"))
from syscall_tools import need_bpf  # noqa: E402

WHOLE = "main;host;calls_last;leaf;middle;innermost"


def build(*flags, compiler="gcc"):
    need(compiler)
    run(compiler, "-O2", "-g", "-pthread", *flags, PROGRAMS / "inlined.c", "-o", "app")


def record(sonde, *options, work="spin"):
    need_perf_events(sonde)
    return sonde("record", "samples", "--stacks", "dwarf", *options, "--", "./app", work)


def chains_at(binary, addresses):
    """The inlined functions at each, outermost first."""
    need("llvm-symbolizer")
    text = run("llvm-symbolizer", "-e", binary, "--no-demangle",
               input="".join(f"{address:#x}\n" for address in addresses)).stdout
    answers = run("c++filt", input=text).stdout.strip().split("\n\n")
    return [answer.splitlines()[::2][-2::-1] for answer in answers]


@pytest.mark.parametrize("command", ["gcc", "clang", "gcc -flto", "gcc -gdwarf-4",
                                     "clang -gsplit-dwarf"])
def test_every_address_has_the_frames_that_llvm_finds(sonde, command):
    compiler, *flags = command.split()
    build(*flags, compiler=compiler)
    addresses = [address for function in functions_of("app", "leaf", "host", "main", "waker")
                 for address in function]

    # LLVM 14 misses some in split DWARF, and the code is the same without.
    if "-gsplit-dwarf" in flags:
        run(compiler, "-O2", "-g", "-pthread", PROGRAMS / "inlined.c", "-o", "unsplit")
    chains = chains_at("unsplit" if "-gsplit-dwarf" in flags else "app", addresses)
    expected = collections.Counter(";".join(chain) for chain in chains)

    found = collections.Counter()
    for stack, count in stacks(sonde, sample_at("app", addresses), "--inlined").items():
        found[stack.partition(";")[2]] += count
    assert found == expected and "middle;innermost" in found


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_methods_lambdas_and_templates(sonde, compiler):
    need(compiler)
    run(compiler, "-O2", "-g", PROGRAMS / "inlined.cc", "-o", "app")
    listed = re.findall(r"(\w+) (\w+) [tTW] (?:_Z|main)", run("nm", "-S", "app").stdout)
    addresses = [int(start, 16) + i for start, size in listed for i in range(int(size, 16))]
    expected = collections.Counter(map(len, chains_at("app", addresses)))

    found = collections.Counter()
    for path in sonde.json("tree", sample_at("app", addresses), "--inlined")["paths"]:
        found[path["depth"] - 1] += path["self"]
    assert +found == expected and max(expected) > 3

    rows = sonde.rows("perf.data", "--inlined")
    assert any(name.startswith("std::vector<int") and "::push_back" in name for name in rows)


def test_they_are_marked_and_only_there_when_asked_for(sonde):
    build()
    leaf, = functions_of("app", "leaf")
    assert list(sonde.rows(sample_at("app", leaf))) == ["leaf"]

    rows = sonde.rows("perf.data", "--inlined")
    source = (PROGRAMS / "inlined.c").read_text().splitlines()
    assert rows["middle"]["inlined"] and "inlined" not in rows["leaf"]
    assert rows["middle"]["file"] == str(PROGRAMS / "inlined.c")
    assert source[rows["middle"]["line"] - 1] == "INLINE void middle(void)"
    assert re.search(r"innermost.*inlined", sonde("report", "perf.data", "--inlined").stdout)
    assert not sonde.report("perf.data", "--inlined")["callers_known"]

    twice = sonde.report("perf.data", "perf.data", "--inlined")
    assert {row["name"]: row["total"] for row in twice["functions"]} == {
        name: 2 * row["total"] for name, row in rows.items()}
    assert sonde.json("annotate", "leaf", "perf.data", "--inlined")["functions"] == sonde.json(
        "annotate", "leaf", "perf.data")["functions"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_recording_gets_them_when_it_is_read(sonde, compiler):
    build(compiler=compiler)
    record(sonde)
    assert share_under(stacks(sonde), "main;host;leaf$") > 0.8
    assert share_under(stacks(sonde, "--inlined"), WHOLE + "$") > 0.8
    assert not any(code.startswith("inlined") for code in warnings_of(sonde, "--inlined"))

    Path("app").rename("moved")
    assert "--elf" in warnings_of(sonde, "--inlined")["inlined-unknown"]["message"]
    assert share_under(stacks(sonde, "--inlined", "--elf", "moved"), WHOLE + "$") > 0.8


def test_a_stripped_program_gets_them_from_its_original(sonde):
    build()
    run("cp", "app", "whole")
    run("strip", "app")
    record(sonde)
    assert share_under(stacks(sonde, "--inlined", "--elf", "whole"), WHOLE + "$") > 0.8


@pytest.mark.parametrize("options", [["samples", "--inlined"], []], ids=["asked", "by default"])
def test_a_recording_that_has_them_needs_no_binary(sonde, options):
    need_perf_events(sonde)
    build()
    said = sonde("record", *options, "--stacks", "dwarf", "--", "./app", "spin").stderr
    assert options or "innermost  app, inlined" in said
    Path("app").unlink()

    assert share_under(stacks(sonde), WHOLE + "$") > 0.8
    assert stacks(sonde, "--inlined") == stacks(sonde)
    assert share_under(stacks(sonde, "--no-inlined"), "main;host;leaf$") > 0.8


def test_perf_data_with_stacks(sonde):
    need("perf")
    need_perf_events(sonde)
    build()
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-F", "999", "--call-graph", "dwarf",
        "-o", "perf.data", "./app", "spin")
    assert share_under(stacks(sonde, "perf.data", "--inlined"), WHOLE + "$") > 0.8

    sonde("import", "perf.data", "-o", "plain.sonde")
    assert stacks(sonde, "plain.sonde", "--inlined") == stacks(sonde, "perf.data", "--inlined")


def test_waits_wakers_and_system_calls(sonde):
    need_bpf()
    build()
    sonde("record", "samples", "--waits", "--syscalls", "--inlined", "--", "./app", "wait")

    def names(*options):
        return sonde("waits", "--format", "json", *options).stdout

    assert '"wakes"' in names() and '"wakes"' not in names("--no-inlined")
    for track in ("states", "syscalls"):
        assert any("main;waits;" in path for path in sonde.paths("--track", track))
        assert "waits" not in sonde.rows("--track", track, "--no-inlined")
        assert "option-unused" not in warnings_of(sonde, "--track", track, "--inlined")

    sonde("record", "samples", "--waits", "--", "./app", "wait")
    warning = warnings_of(sonde, "--track", "states", "--inlined")["option-unused"]
    assert "record with --inlined" in warning["message"]


def test_probes_cannot_give_them_but_their_sampler_can(sonde):
    need_perf_events(sonde)
    sonde("cc", "gcc", "-O2", "-g", "-pthread", PROGRAMS / "inlined.c", "-o", "app")
    assert "--before-inlining" in sonde("record", "calls", "--inlined", "--", "./app").stderr
    sonde("record", "calls", "--", "./app")
    assert "--before-inlining" in warnings_of(sonde, "--inlined")["option-unused"]["message"]

    for recording, reading in [(["--inlined"], []), ([], ["--inlined"])]:
        sonde("record", "calls", "--adaptive", *recording, "--", "./app", "spin")
        assert share_under(stacks(sonde, *reading), WHOLE + "$") > 0.8
        assert sonde.calls(*reading)["leaf"] == 5


def test_address_lists_and_histograms(sonde):
    build("-no-pie")
    leaf, = functions_of("app", "leaf")
    expected = stacks(sonde, sample_at("app", leaf), "--inlined")

    Path("list").write_text("".join(f"{address:#x}\n" for address in leaf))
    assert stacks(sonde, "list", "--elf", "app", "--inlined") == expected

    Path("gmon.out").write_bytes(gmon(leaf.start, leaf.start + 32, [1] * 8))
    assert "innermost" in sonde.rows("gmon.out", "--elf", "app", "--inlined")
    Path("gmon.out").write_bytes(gmon(leaf.start, leaf.start + 32, [1] * 2))
    assert "inlined-partial" in warnings_of(sonde, "gmon.out", "--elf", "app", "--inlined")


def test_code_without_debug_information_gets_a_remedy(sonde):
    Path("other.c").write_text("int other(void) { return 1; }\n")
    run("gcc", "-g", "-c", "other.c")
    build("-g0", "other.o")
    profile = sample_at("app", *functions_of("app", "leaf"))
    assert "-g" in warnings_of(sonde, profile, "--inlined")["inlined-unknown"]["message"]
    assert "inlined-unknown" not in warnings_of(sonde, profile)
