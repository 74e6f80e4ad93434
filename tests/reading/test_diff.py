"""sonde diff, on profiles whose figures are known exactly."""

import json
import math
import resource
import statistics
import struct
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import ROOT, need, run
from tracing import compile_program, nested_paths, record

NAMES = ["main", "parse", "emit", "__profiler_map_info"]
ADDRESSES = {name: 0x1000 * (index + 1) for index, name in enumerate(NAMES)}


@pytest.fixture
def diff(sonde):
    Path("names").write_text("".join(f"{at:016x} 0000000000000100 T {name}\n"
                                     for name, at in ADDRESSES.items()))
    return lambda *arguments, **options: sonde("diff", *arguments, "--symbols", "names", **options)


def write_trace(path, lost=0, **ticks):
    """A TEE-perf log in which main takes 10 ticks, and calls each function once."""
    time, records = 11, [(1, ADDRESSES["main"])]
    for name, length in ticks.items():
        records += [(time, ADDRESSES[name]), (time + length | 1 << 63, ADDRESSES[name])]
        time += length
    records.append((time | 1 << 63, ADDRESSES["main"]))

    Path(path).parent.mkdir(exist_ok=True)
    header = (0, 0x8000_0001, 0x7f00_0000_0000, 1, 56 + 16 * len(records), len(records) + lost,
              ADDRESSES["__profiler_map_info"])
    Path(path).write_bytes(struct.pack("<7Q", *header)
                           + b"".join(struct.pack("<QQ", *each) for each in records))


def write_samples(path, **counts):
    Path(path).write_text("".join(f"0x{ADDRESSES[name]:x}\n" * n for name, n in counts.items()))


def changes(diff, *arguments):
    result = json.loads(diff(*arguments, "--format", "json").stdout)
    return result, {row["name"]: row for row in result["functions"]}


def test_one_trace_a_side_has_no_interval(diff):
    write_trace("a", parse=90)
    write_trace("b", parse=70, emit=30)
    result, rows = changes(diff, "a", "b")
    assert result["total"] == {"before": 100, "after": 110, "change": 10, "interval": None,
                               "verdict": None}
    assert [(name, row["self"]["change"], row["total"]["change"], row["calls"]["change"])
            for name, row in rows.items()] == [("emit", 30, 30, 1), ("parse", -20, -20, 0),
                                               ("main", 0, 10, 0)]
    assert "cannot tell this change from noise" in diff("a", "b").stdout

    diff("a", "b", "--fail-above", 10)
    diff("a", "b", "--fail-above", 9, status=3)
    diff("a", "b", "--fail-above", 0, "--focus", "parse")


def test_several_runs_give_welchs_interval(diff):
    before, after = [990, 1000, 1010, 1020], [1090, 1100, 1110, 1120]
    for side, runs in (("a", before), ("b", after)):
        for number, ticks in enumerate(runs):
            write_trace(f"{side}/{number}", parse=ticks, emit=500 + (side == "b") + number)
    Path("a/0.old").write_text("not a run")

    result, rows = changes(diff, "a", "b")
    margin = 2.446912 * math.sqrt(2 * statistics.variance(before) / 4)  # t with 6 degrees
    assert rows["parse"]["self"]["interval"] == pytest.approx([100 - margin, 100 + margin])
    assert [rows[name]["self"]["verdict"] for name in ("parse", "emit")] == ["grew", "within noise"]

    # The total grew by 6.7%, but the gate goes by the lower bound.
    diff("a", "b", "--fail-above", 6)
    assert "at least" in diff("a", "b", "--fail-above", 4, status=3).stderr


def test_samples_give_an_interval(diff):
    write_samples("a", parse=400, emit=400)
    write_samples("b", parse=500, emit=420)
    result, rows = changes(diff, "a", "b")
    assert rows["parse"]["self"]["interval"] == pytest.approx([100 - 58.8, 100 + 58.8], abs=0.01)
    assert result["intervals_from"] == "samples"
    assert rows["emit"]["self"]["verdict"] == "within noise"
    assert rows["emit"]["calls"] is None


def test_an_incomplete_recording_cannot_pass(diff):
    write_trace("a", parse=90)
    write_trace("b", parse=10, lost=5)
    assert "the log filled up" in diff("a", "b").stderr
    assert "incomplete" in diff("a", "b", "--fail-above", 50, status=3).stderr
    assert "nothing in" in diff("a", "a", "--fail-above", 50, "--focus", "typo", status=3).stderr


def test_refusals(diff):
    write_trace("a", parse=90)
    write_samples("b", parse=10)
    Path("empty").mkdir()
    assert "in samples, and cannot be compared with ticks" in diff("a", "b", status=1).stderr
    assert "no recordings" in diff("a", "empty", status=1).stderr
    assert "percentage" in diff("a", "a", "--fail-above", "lots", status=2).stderr


def test_the_flame_graph_is_red_where_it_grew(diff):
    write_trace("a", parse=90, emit=100)
    write_trace("b", parse=190, emit=50)
    picture = ElementTree.fromstring(diff("a", "b", "--format", "svg").stdout)
    fills = {group.find("{*}title").text.split()[0].rstrip(":"): group.find("{*}rect").get("fill")
             for group in picture.iter() if group.find("{*}title") is not None
             and group.find("{*}rect") is not None and group is not picture}
    red, _, blue = bytes.fromhex(fills["parse"][1:])
    assert red > blue
    red, _, blue = bytes.fromhex(fills["emit"][1:])
    assert red < blue


def test_builds_are_matched_by_name(sonde):
    for level, rounds in (("-O0", 3), ("-O2", 5)):
        compile_program(sonde, "nested.c", level)
        record(sonde, rounds)
    rows = sonde.json("diff", "profile.sonde.old", "profile.sonde")["functions"]
    assert {row["name"]: row["calls"]["change"] for row in rows} == {
        "main": 0, "outer": 2, "inner": 4, "leaf": 22}


def test_a_fleet_is_merged_in_little_memory(sonde):
    def confine():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        if not sonde.is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (64 << 20, 64 << 20))

    compile_program(sonde, "nested.c")
    record(sonde, 1000)
    kept = ROOT / "tests" / "recordings" / "calls-v1.sonde"
    fleet = sonde("report", *["profile.sonde", kept] * 500, "--format", "json", preexec_fn=confine)
    calls = {row["name"]: row["calls"] for row in json.loads(fleet.stdout)["functions"]}
    assert (calls["inner"], calls["seen"]) == (500 * nested_paths(1000)["main;outer;inner"], 2000)


def test_a_crash_or_another_source_cannot_pass(sonde):
    compile_program(sonde, "endings.c")
    record(sonde, 2, "return")
    record(sonde, 2, "crash", status=128 + 11)
    assert "SIGSEGV" in sonde("diff", "profile.sonde.old", "profile.sonde", "--fail-above", 10**6,
                              status=3).stderr

    other = ROOT / "tests" / "recordings" / "syscalls-v1.sonde"
    assert "one source" in sonde("diff", "profile.sonde", other, status=1).stderr
    assert "BEFORE AFTER" in sonde("diff", "profile.sonde", status=2).stderr


def test_a_clone_is_the_same_function(diff):
    Path("names").write_text(Path("names").read_text().replace("emit", "parse.constprop.0"))
    write_trace("a", parse=90)
    write_trace("b", emit=95)
    assert changes(diff, "a", "b")[1]["parse"]["self"]["change"] == 5


def write_runs(side, parse, emit):
    for number, ticks in enumerate(zip(parse, emit)):
        write_trace(f"{side}/{number}", parse=ticks[0], emit=ticks[1])


def gate(diff, *arguments, status=0):
    result = diff("a", "b", *arguments, "--format", "json", status=status)
    return json.loads(result.stdout)["gate"]


def test_a_gate_has_three_verdicts(diff):
    write_runs("a", [990, 1000, 1010, 1020], [9000] * 4)
    write_runs("b", [1090, 1100, 1110, 1120], [9000] * 4)
    parse = ("--function", "parse", "--require-evidence", "--fail-above")

    assert gate(diff, "--require-evidence", "--fail-above", 5)["verdict"] == "pass"
    assert gate(diff, *parse, 15)["verdict"] == "pass"
    failed = gate(diff, *parse, 5, status=3)
    assert failed["reason"] == "the total of parse grew by at least 7.7%, which is above 5%"
    assert failed["rows"][0]["interval"] == pytest.approx([7.728, 12.173], abs=0.001)

    # A deviation of 1.82 points, 0.95 from the limit: (2.0 + 0.84)^2 * (1.82 / 0.95)^2 is 30.
    unsure = gate(diff, *parse, 9, status=4)
    assert unsure["verdict"] == "inconclusive" and 30 <= unsure["runs_needed"] <= 33
    result = diff("a", "b", "--function", "parse", "--fail-above", 9)
    assert "Verdict: inconclusive" in result.stdout
    assert f"about {unsure['runs_needed']} runs" in result.stderr


def test_one_trace_a_side_is_evidence_of_calls_only(diff):
    write_trace("a", parse=90)
    write_trace("b", parse=70, emit=30)
    for limit in (5, 50):
        assert gate(diff, "--fail-above", limit, "--require-evidence", status=4)["runs_needed"]
    diff("a", "b", "--require-evidence", status=4)

    calls = ("--measure", "calls", "--fail-above", 0, "--require-evidence", "--function")
    assert gate(diff, *calls, "parse")["verdict"] == "pass"
    assert "from nothing" in gate(diff, *calls, "*", status=3)["reason"]
    assert gate(diff, "--function", "main", "--measure", "self")["rows"][0]["percent"] == 0
    assert gate(diff, "--function", "main")["rows"][0]["percent"] == 10


def test_relative_time_and_pairs_see_through_a_machines_changes_of_speed(diff):
    speeds = [10, 14, 11, 90, 12, 19, 10, 16, 13, 15]
    write_runs("a", [100 * each for each in speeds], [200 * each for each in speeds])
    write_runs("b", [110 * each for each in speeds], [200 * each for each in speeds])
    parse = ("--function", "parse", "--fail-above", 5)

    assert gate(diff, *parse)["verdict"] == "inconclusive"
    for way in (["--measure", "relative"], ["--paired"]):
        [row] = gate(diff, *parse, *way, status=3)["rows"]
        assert row["percent"] == pytest.approx(10, abs=0.1)

    Path("b/9").unlink()
    assert "10 and 9" in diff("a", "b", "--paired", status=1).stderr


def test_what_cannot_be_judged_does_not_pass(diff):
    write_trace("a", parse=90, emit=10)
    write_trace("b", parse=90)
    write_samples("sampled", parse=10)
    for arguments, reason in [
        (["a", "b", "--function", "parse", "--function", "prase"], "did you mean parse?"),
        (["a", "b", "--function", "emit"], "nothing in the side after"),
        (["a", "b", "--function", "main", "--measure", "relative"], "nothing outside main"),
        (["sampled", "sampled", "--function", "parse", "--measure", "calls"], "not counted"),
    ]:
        assert reason in diff(*arguments, "--fail-above", 1000, status=3).stderr
        assert reason in diff(*arguments, status=1).stderr

    assert "instructions" in diff("a", "b", "--measure", "instructions", status=1).stderr
    assert "needs --function" in diff("a", "b", "--measure", "calls", status=2).stderr
    assert "need --run" in diff("a", "b", "--duration", "1s", status=2).stderr


def test_a_gate_on_totals_needs_stacks(sonde):
    graph = "events: Ir\nfn=main\n1 10\n{}fn=parse\n1 {}\n"
    Path("stacks").write_text(graph.format("cfn=parse\ncalls=1 1\n1 90\n", 90))
    Path("flat").write_text(graph.format("", 900))
    main = ["--function", "main", "--fail-above", 5]

    assert "only some runs have stacks" in sonde("diff", "stacks", "flat", *main, status=3).stderr
    assert "not what it calls" in sonde("diff", "flat", "flat", *main).stderr
    assert "from a call graph" in sonde("diff", "stacks", "stacks", *main).stderr
    assert "cannot be compared" in sonde("diff", "stacks", "flat").stderr
    for name in ("flat", "stacks"):
        assert not sonde("diff", name, name, *main, "--measure", "self").stderr


def test_counts_that_agree_only_when_trimmed_are_not_exact(sonde):
    for side in "ab":
        Path(side).mkdir()
        for number in range(5):
            count = 900 if (side, number) == ("b", 2) else 100
            Path(f"{side}/{number}").write_text(f"events: Ir\nfn=main\n1 {count}\n")

    assert "exact  " in sonde("diff", "a", "a", "--paired", "--fail-above", 0).stdout
    assert "exact  " not in sonde("diff", "a", "b", "--paired", "--fail-above", 0).stdout


def test_rows_are_corrected_for_their_number(diff):
    write_samples("a", parse=400, emit=400, main=400)
    write_samples("b", parse=460, emit=400, main=400)
    change = changes(diff, "a", "b")[1]["parse"]["self"]
    assert change["interval"][0] > 0 and change["verdict"] == "within noise"

    risk = 0.05 * (1 / 3 + 860 / 2460) / 2
    margin = statistics.NormalDist().inv_cdf(1 - risk / 2) * math.sqrt(860)
    assert change["corrected_interval"] == pytest.approx([60 - margin, 60 + margin])


@pytest.mark.parametrize("name", ["a|b<img>*c*_d_[e](f)&amp;@g#1", "`a``b`|", r"a\|b"])
def test_markdown_keeps_names_as_text(diff, name):
    need("cmark-gfm")
    Path("names").write_text(Path("names").read_text().replace("parse", name))
    write_trace("a", parse=90)
    write_trace(name, parse=190)
    write_trace(name + "cut", parse=190, lost=1)

    def render(after):
        text = diff("a", after, "--function", "*", "--fail-above", 5, "--format", "markdown",
                    status=3).stdout
        page = run("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", input=text).stdout
        root = ElementTree.fromstring(f"<body>{page}</body>")
        assert root.find("h3").text == "Performance gate: fail"
        assert {each.tag for each in root.iter()} <= {
            "body", "h3", "p", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
        return root

    cells = [code.text for code in render(name).iterfind(".//td/code")]
    assert cells.count(name.replace("\\", r"\x5c")) == 3  # in the gate, as a path, and as a row
    assert any(name in code.text for code in render(name + "cut").iterfind("pre/code"))


def gate_on_parse(sonde, before, after, *options, status):
    """Each side is folded stacks, with enough samples that chance decides nothing."""
    for name, stacks in (("a", before), ("b", after)):
        Path(name).write_text("".join(f"{stack} {1000 * n}\n" for stack, n in stacks.items()))
    return json.loads(sonde("diff", "a", "b", "--unit", "samples", "--function", "parse",
                            "--fail-above", 5, "--require-evidence", "--format", "json", *options,
                            status=status).stdout)["gate"]


@pytest.mark.parametrize("measure", ["total", "relative"])
def test_truncated_stacks_cannot_hide_a_regression_from_the_gate(sonde, measure):
    before = {"main;parse": 100, "main;emit": 200, "[truncated];load": 50}
    options = ("--measure", measure)

    gate = gate_on_parse(sonde, before, {**before, "[truncated];load": 100}, *options, status=4)
    [row] = gate["rows"]
    assert (gate["verdict"], gate["runs_needed"], row["truncated"]) == ("inconclusive", None, True)
    assert row["interval"][0] < 0 and 50 < row["interval"][1] < 53
    assert "[truncated]" in gate["reason"]

    gate_on_parse(sonde, before, before, *options, status=0)
    gate_on_parse(sonde, before, {**before, "main;parse": 150, "[truncated];load": 0}, *options,
                  status=4)


def test_unrelated_truncated_stacks_do_not_dilute_a_regression(sonde):
    before = {"main;parse": 100, "[truncated];other": 3000}
    gate_on_parse(sonde, before, {**before, "main;parse": 110}, status=3)
    gate_on_parse(sonde, before, {**before, "[truncated];load": 30}, status=4)


def test_a_truncated_stack_that_has_the_function_counts_once(sonde):
    before = {"main;emit": 200, "[truncated];parse;load": 50, "main;parse;[truncated];load": 50}
    gate = gate_on_parse(sonde, before, {**before, "main;parse": 8}, status=3)
    assert gate["rows"][0]["interval"] == pytest.approx([7, 9], abs=0.2)


def test_the_runs_of_a_side_warn_once(sonde):
    for side in ("before", "after"):
        Path(side).mkdir()
        for number in range(3):
            Path(side, str(number)).write_text("main;parse 250000000\n")
    assert len(sonde.json("diff", "before", "after")["warnings"]) == 2

    for name in ("before/0", "after/1", "after/2"):
        Path(name).write_text("main;parse 1\n" * 3 + "main;parse 1,000\n")
    warnings = sonde.json("diff", "before", "after")["warnings"]
    assert sum("left out" in text for text in warnings) == 3, "each incomplete run is named"
