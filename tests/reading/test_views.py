"""Each view of a recording, and the filters that they share."""

import csv
import io
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, need, run
from tracing import PROGRAMS, compile_program, nested_paths, record, unpreempted


@pytest.fixture
def nested(sonde):
    compile_program(sonde, "nested.c")
    record(sonde)


def test_json_keeps_the_contract(sonde, nested):
    report = sonde.report()
    assert {key: report[key] for key in ("schema", "source", "unit", "complete", "gaps", "lost",
                                         "warnings", "gap_list", "phases")} == {
        "schema": 1, "source": "calls", "unit": "ns", "complete": True, "gaps": 0, "lost": 0,
        "warnings": [], "gap_list": [], "phases": []}
    selves = [row["self"] for row in report["functions"]]
    assert selves == sorted(selves, reverse=True)

    row = sonde.rows()["inner"]
    source = (PROGRAMS / "nested.c").read_text().splitlines()
    address = re.search(r"^0*(\w+) T inner$", run("nm", "app").stdout, re.M)[1]
    assert (row["module"], row["calls"], row["inferred"]) == ("app", 6, False)
    assert row["interval"] is None
    assert row["file"].endswith("/nested.c") and "inner(void)" in source[row["line"] - 1]
    assert row["address"] == f"0x{address}"
    assert row["min"] <= row["mean"] <= row["max"]


def test_the_probes_cost_is_subtracted_unless_raw(sonde, nested):
    report, raw = sonde.report(), sonde.report("--raw")
    assert report["probe_cost"] > 0 and raw["subtracted"] == 0
    assert report["total"] + report["subtracted"] == raw["total"]
    probes = 2 * sum(nested_paths().values()) - 1
    assert report["subtracted"] + report["clamped"] == pytest.approx(
        probes * report["probe_cost"], rel=0.05)


def test_a_long_call_has_one_length_and_is_not_cheap(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 1000000, options=["--summary"])
    main = sonde.rows()["main"]
    assert main["cheaper_than_probe"] is False
    assert main["min"] == main["max"] == pytest.approx(main["total"], abs=10)


def test_table_and_csv(sonde, nested):
    table = sonde("report", "--sort", "calls").stdout
    assert re.findall(r"(\w+)  nested.c:\d+", table) == ["leaf", "inner", "outer", "main"]
    assert "and 3 more" in sonde("report", "--limit", 1).stdout

    rows = csv.DictReader(io.StringIO(sonde("report", "--format", "csv").stdout))
    assert {row["name"]: (int(row["calls"]), int(row["self"])) for row in rows} == {
        name: (row["calls"], row["self"]) for name, row in sonde.rows().items()}


def test_recursion_counts_once(sonde):
    compile_program(sonde, "endings.c")
    record(sonde, 50, "return")
    rows = sonde.rows()
    assert rows["descend"]["total"] == rows["descend"]["self"] + rows["bottom"]["total"]


def test_callers(sonde, nested):
    [leaf] = sonde.json("callers", "leaf")["functions"]
    assert {arc["name"]: arc["calls"] for arc in leaf["callers"]} == {"outer": 3, "inner": 30}
    table = sonde("callers", "outer").stdout
    assert re.search(r"caller .* 3  main .*callee .* 6  inner", table, re.S)
    assert "did you mean inner?" in sonde("callers", "iner", status=1).stderr


def test_tree_and_replay(sonde, nested):
    assert re.search(r" 30        leaf$", sonde("tree").stdout, re.M)
    lines = unpreempted(line[37:] for line in sonde("replay", "--depth", 2).stdout.splitlines())
    assert lines == ["function", "main {", "  outer", "  outer", "  outer", "} main"]


def test_replay_merges_threads_in_order(sonde):
    compile_program(sonde, "threads.c")
    record(sonde, 1, 3, 70000)
    times = [float(line.split()[0]) for line in sonde("replay").stdout.splitlines()[1:]]
    assert len(times) > 210000 and times == sorted(times)


def test_dump_and_info(sonde, nested):
    lines = sonde("dump").stdout.splitlines()
    assert all(re.match(r"[0-9a-f]{8} [a-z]+( |$)", line) for line in lines)
    assert sum(line.endswith(" function=leaf") for line in lines) == 33

    info = sonde.json("info")
    assert info["event_kinds"]["enter"] == 43 and info["facts"]["command"] == "./app"
    assert info["modules"][0]["build_id"] in run("readelf", "-n", "app").stdout
    assert re.search(r"^complete +yes$", sonde("info").stdout, re.M)


def test_folded(sonde, nested):
    sonde("export", "--raw", "--to", "folded", "-o", "stacks")
    stacks = dict(line.split() for line in Path("stacks").read_text().splitlines())
    assert stacks.keys() == nested_paths().keys()
    assert sum(map(int, stacks.values())) == sonde.report("--raw")["total"]

    sonde("export", "missing", "--to", "folded", "-o", "stacks", status=1)
    assert Path("stacks").stat().st_size > 0


@pytest.mark.parametrize("filters, paths, keeps_total", [
    ("--hide inner", {"main": 1, "main;outer": 3, "main;outer;leaf": 33}, True),
    ("--depth 2", {"main": 1, "main;outer": 3}, True),
    ("--module app", nested_paths(), True),
    ("--thread app", nested_paths(), True),
    ("--time ..1h", nested_paths(), True),
    ("--focus inn*", {"inner": 6, "inner;leaf": 30}, False),
    ("--min-time 1h", {}, False),
    ("--time 1h..", {}, False),
    ("--thread 1", {}, False),
])
def test_filters(sonde, nested, filters, paths, keeps_total):
    assert sonde.paths(*filters.split()) == paths
    report = sonde.report("--raw", *filters.split())
    assert (report["total"] == sonde.report("--raw")["total"]) == keeps_total
    assert bool(report["warnings"]) == (not paths)


def test_a_time_range_splits_the_total(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 30000)
    starts = re.findall(r"type=events .* start=(\d+)", sonde("dump").stdout)
    middle = int(starts[len(starts) // 2]) + 1001
    halves = [sonde.rows("--raw", "--time", time) for time in (f"..{middle}ns", f"{middle}ns..")]
    for name, row in sonde.rows("--raw").items():
        assert sum(half[name]["self"] for half in halves) == row["self"]
        assert sum(half[name]["calls"] for half in halves) == row["calls"]


def test_phases_and_marks(sonde):
    compile_program(sonde, "requests.c")
    record(sonde)
    report = sonde.report("--by", "phase")
    assert [(phase["name"], phase["count"]) for phase in report["phases"]] == [("load", 2),
                                                                               ("solve", 1)]
    calls = [{row["name"]: row["calls"] for row in group["functions"]}
             for group in report["groups"]]
    assert calls == [{"main": 0, "in_load": 2}, {"main": 0, "in_solve": 1}]
    assert sonde.paths("--phase", "solve") == {"main": 0, "main;in_solve": 1}
    assert re.search("# half way.*phase load begins.*in_load", sonde("replay").stdout, re.S)


@pytest.mark.parametrize("more", [[], ["--hide", "main", "--depth", "2"], ["--min-time", "300ns"],
                                  ["--phase", "*er"], ["profile.sonde", "profile.sonde.old"]])
def test_each_phase_of_one_pass_is_as_it_is_alone(sonde, more):
    compile_program(sonde, "phases.c")
    record(sonde)
    record(sonde)
    groups = sonde.report("--by", "phase", *more)["groups"]
    chosen = "--phase" in more
    names = ["inner", "outer"] if chosen else ["beside", "inner", "outer"]
    assert sorted(group["name"] for group in groups) == names
    for group in groups:
        alone = sonde.report("--phase", group["name"], *([] if chosen else more))
        for row in group["functions"] + alone["functions"]:
            del row["cheaper_than_probe"]  # it goes by the mean cost in the threads that are read
        assert (group["total"], group["functions"]) == (alone["total"], alone["functions"])


def test_several_files_add_up(sonde, nested):
    record(sonde, 4)
    assert sonde.paths("profile.sonde", "profile.sonde.old") == {**nested_paths(7), "main": 2}


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_names_are_demangled(sonde, flavour):
    compile_program(sonde, "names.cc", flavour=flavour)
    record(sonde)
    assert sonde.calls() == {"main": 1, "shapes::Box<int>::area(int) const": 1}
    assert len(sonde.calls("--focus", "shapes::Box<int>::area")) == 1


def test_static_functions_of_one_name_stay_apart(sonde):
    for name in "ab":
        Path(f"{name}.c").write_text(f"static void same(void) {{}} void {name}(void) {{ same(); }}")
    Path("main.c").write_text("void a(void), b(void); int main(void) { a(); b(); return 0; }")
    sonde("cc", "gcc", "-g", "a.c", "b.c", "main.c", "-o", "app")
    record(sonde)
    assert sorted(Path(row["file"]).name for row in sonde.report()["functions"]
                  if row["name"] == "same") == ["a.c", "b.c"]


def test_the_binary_is_not_needed_afterwards(sonde, nested):
    before = sonde.report()
    os.remove("app")
    assert sonde.report() == before


def test_a_stripped_binary(sonde):
    need("objcopy")
    compile_program(sonde, "nested.c")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]
    debug_file = Path(f"debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")
    debug_file.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "app", debug_file)
    run("strip", "app")

    record(sonde, options=["--debug-dir", "debug"])
    assert sonde.rows()["inner"]["file"].endswith("nested.c")

    record(sonde)
    assert [name[:2] for name in sonde.calls()] == ["0x"] * 4
    assert sonde.paths("--debug-dir", "debug") == nested_paths()

    compile_program(sonde, "stages.c")
    assert "not the build that ran" in sonde("report", "--elf", "app").stderr


def on_terminal(sonde, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    sonde("report", stdout=theirs, env=environment)
    text = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return text


def test_colour_only_on_a_terminal(sonde, nested):
    assert b"\033[" in on_terminal(sonde)
    assert b"\033[" not in on_terminal(sonde, NO_COLOR="1")
    assert "\033[" not in sonde("report").stdout


def test_a_closed_pipe_ends_a_view_quietly(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 10000)
    view = sonde.start("replay", stdin=subprocess.DEVNULL)
    view.stdout.readline()
    view.stdout.close()
    assert view.stderr.read() == ""


@pytest.mark.parametrize("contents, complaint", [
    (None, "record first"), (b"", "is empty"), (b"\x7fELF" + bytes(60), "--elf"),
])
def test_what_is_no_profile(sonde, contents, complaint):
    if contents is not None:
        Path("profile.sonde").write_bytes(contents)
    assert complaint in sonde("report", status=1).stderr


@pytest.mark.parametrize("seed", ["sonde/calls", "optee/plain", "teeperf/plain", "gmon/arcs",
                                  "perf/family", "swo/framed-two-sources", "enclave/one-call"])
def test_a_binary_profile_saved_by_a_windows_shell(sonde, seed):
    contents = (ROOT / "tests" / "fuzz" / "inputs" / seed).read_bytes()
    Path("profile.sonde").write_bytes(contents.decode("cp437").encode("utf-16"))
    assert "UTF-16" in sonde("report", status=1).stderr


def test_doctor(sonde):
    assert re.search(r"^  ok +clock: ", sonde("doctor", "calls").stdout, re.M)


def test_every_command_has_help_with_examples(sonde):
    commands = re.findall(r"^  (\w+)  +\S", sonde("--help").stdout, re.M)
    assert len(commands) > 10
    for command in commands:
        assert re.search(rf"Examples:\n(.*\n)*  .*sonde {command}", sonde(command, "--help").stdout)
