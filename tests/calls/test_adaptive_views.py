"""Every reading command on adaptive recordings of mixed_lengths.c, with samples and without."""

import csv
import json
import re
import shutil
from collections import Counter

import pytest
from harness import Sonde, need, run
from terminal import Terminal
from tracing import compile_program

CALLS = {"main": 1, "serve": 20, "step": 2_000_000, "mix": 3_000_000, "flush": 40, "nap": 1,
         "assist": 1}
COUNTED = {"step", "mix"}
NAP = 100_000_000

# So the number of calls alone decides, however slow the machine is.
ADAPTIVE = ["--adaptive", "--short", "1s"]
MANNERS = {"sampled": ADAPTIVE, "unsampled": [*ADAPTIVE, "--no-sampler"],
           "summary": [*ADAPTIVE, "--summary"], "full": ["--summary"],
           "all-timed": [*ADAPTIVE, "--no-sampler", "--summary", "--keep-timed", "step"]}
EITHER = pytest.mark.parametrize("manner", ["sampled", "unsampled"])


@pytest.fixture(scope="module")
def recording(build, tmp_path_factory):
    """Records in each manner once, when a test first asks for it."""
    sonde = Sonde(build)
    folder = tmp_path_factory.mktemp("adaptive")
    compile_program(sonde, "mixed_lengths.c", output=folder / "app")

    def record(manner):
        path = folder / f"{manner}.sonde"
        if manner in ("sampled", "summary") and sonde.diagnosis("samples").returncode:
            pytest.skip("this machine allows no perf events")
        if not path.exists():
            sonde("record", "calls", *MANNERS[manner], "-o", path, "--", folder / "app")
        return path

    return record


def codes(report):
    return {each["code"] for each in report["diagnostics"]}


def known_calls(rows):
    return {row["name"]: row["calls"] for row in rows if row["calls"]}


def calls(sonde, *arguments):
    return known_calls(sonde.report(*arguments)["functions"])


def paths(sonde, *arguments):
    stack, found = [], {}
    for path in sonde.json("tree", *arguments)["paths"]:
        stack[path["depth"] - 1:] = [path["name"]]
        found[";".join(stack)] = path
    return found


@pytest.mark.parametrize("manner", ["sampled", "unsampled", "summary"])
def test_calls_are_exact_and_long_ones_are_timed(sonde, recording, manner):
    report = sonde.report(recording(manner))
    rows = sonde.rows(recording(manner))
    assert (report["source"], report["unit"]) == ("calls", "ns")
    assert known_calls(report["functions"]) == CALLS
    assert {name for name, row in rows.items() if row["counted_only"]} == COUNTED
    assert all(rows[name][key] is None for name in COUNTED for key in ("mean", "min", "max"))
    assert 0 < rows["serve"]["min"] <= rows["serve"]["mean"] <= rows["serve"]["max"]
    assert rows["nap"]["min"] > NAP / 2

    table = sonde("report", recording(manner)).stdout
    assert set(re.findall(r"(\w+)  \S+, counted only", table)) == COUNTED
    assert "Calls are exact" in table
    lines = sonde("report", recording(manner), "--format", "csv").stdout.splitlines()
    assert {row["name"] for row in csv.DictReader(lines)
            if row["counted_only"] == "true"} == COUNTED


def test_time_is_that_of_the_samples(sonde, recording):
    report = sonde.report(recording("sampled"))
    rows = sonde.rows(recording("sampled"))
    alone = sonde.rows(recording("sampled"), "--track", "samples", "--unit", "ns")
    for key in ("self", "total", "interval"):
        assert {name: rows[name][key] for name in alone} == {
            name: row[key] for name, row in alone.items()}

    assert rows["mix"]["self"] > 0 and "counted-time-in-callers" not in codes(report)
    assert (report["adaptive"]["calls"], report["adaptive"]["self"]) == ("exact", "sampled")
    assert rows["nap"]["total"] < NAP / 4 < rows["nap"]["elapsed"]
    table = sonde("report", recording("sampled")).stdout
    assert re.search(r"nap .*mostly off the processor", table)


def test_with_no_samples_time_goes_to_the_timed_caller(sonde, recording):
    report = sonde.report(recording("unsampled"))
    rows = sonde.rows(recording("unsampled"), "--raw")
    alone = sonde.rows(recording("unsampled"), "--raw", "--track", "calls", "--hide", "step",
                       "--hide", "mix")
    assert "counted-time-in-callers" in codes(report) and report["adaptive"]["self"] == "timed"
    assert {name: row["self"] for name, row in rows.items()} == {
        "step": 0, "mix": 0, **{name: row["self"] for name, row in alone.items()}}
    assert "focus-counted" in codes(sonde.report(recording("unsampled"), "--focus", "step"))


def test_a_counted_function_with_no_timed_caller(sonde):
    compile_program(sonde, "mixed_lengths.c",
                    options=["--exclude-function", "main", "--exclude-function", "serve"])
    sonde("record", "calls", *MANNERS["unsampled"], "--", "./app")
    rows = sonde.rows("--phase", "serving", "--raw")
    assert {name: row["calls"] for name, row in rows.items()} == {
        "step": 2_000_000, "mix": 2_000_000, "flush": 40, "[no timed caller]": None}
    assert rows["[no timed caller]"]["self"] > 2_000_000  # a nanosecond for each step


def test_a_run_too_short_for_samples(sonde, recording):
    recording("sampled")
    compile_program(sonde, "nested.c")
    sonde("record", "calls", "--adaptive", "--", "./app")
    assert "few-samples" in codes(sonde.report())
    assert calls(sonde) == {"main": 1, "outer": 3, "inner": 6, "leaf": 33}


@EITHER
def test_each_track_alone_says_what_it_lacks(sonde, recording, manner):
    timed = sonde.report(recording(manner), "--track", "calls")
    counted = sonde.report(recording(manner), "--track", "counts")
    assert "counted-calls-missing" in codes(timed) and "timed-calls-missing" in codes(counted)
    assert timed["adaptive"] is None
    assert Counter(known_calls(timed["functions"])) + Counter(
        known_calls(counted["functions"])) == CALLS


def test_paths_have_time_and_each_call_is_on_one(sonde, recording):
    found = paths(sonde, recording("sampled"))
    placed = {name: path["calls"] for name, path in found.items() if path["calls"]}
    assert placed["[any path];mix"] == CALLS["mix"]
    assert placed["main;serve;[any path];flush"] == CALLS["flush"]
    assert sum(placed.values()) == sum(CALLS.values())
    for name in ("main;serve;step;mix", "main;serve;step;flush", "main;serve;flush", "assist;mix"):
        assert found[name]["total"] > 0 and found[name]["calls"] is None


def test_paths_with_no_samples(sonde, recording):
    assert {name: path["calls"] for name, path in paths(sonde, recording("unsampled")).items()} == {
        "main": 1, "main;serve": 20, "main;serve;flush": 40, "main;nap": 1, "assist": 1,
        "[any path]": None, "[any path];step": 2_000_000, "[any path];mix": 3_000_000}


def test_callers(sonde, recording):
    functions = {each["name"]: each
                 for each in sonde.json("callers", "*", recording("sampled"))["functions"]}
    for name, count in CALLS.items():
        callers = functions[name]["callers"]
        assert sum(caller["calls"] or 0 for caller in callers) == count
        assert sum(caller["total"] for caller in callers) == functions[name]["total"]

    callers = {caller["name"]: caller["calls"] for caller in functions["mix"]["callers"]}
    assert [callers[name] for name in ("step", "assist", "[any path]")] == [None, None, 3_000_000]
    assert known_calls(functions["serve"]["callers"]) == {"main": 20}


@EITHER
def test_threads_and_phases(sonde, recording, manner):
    def groups(split):
        report = sonde.report(recording(manner), "--by", split)
        return {group["name"]: group["functions"] for group in report["groups"]}

    threads, phases = groups("thread"), groups("phase")
    assert known_calls(threads["assistant"]) == {"assist": 1, "mix": 1_000_000}
    assert known_calls(threads["app"])["mix"] == 2_000_000
    assert known_calls(phases["serving"]) == {"serve": 20, "flush": 40, "step": 2_000_000,
                                              "mix": 2_000_000}
    assert known_calls(phases["resting"]) == {"assist": 1, "nap": 1, "mix": 1_000_000}
    assert all(row["total"] or row["calls"] is not None for row in phases["resting"])

    assert calls(sonde, recording(manner), "--thread", "assistant") == known_calls(
        threads["assistant"])
    assert sonde.report(recording(manner), "--phase", "serving")["functions"] == phases["serving"]


@EITHER
@pytest.mark.parametrize("filter, kept", [
    (["--hide", "serve"], set(CALLS) - {"serve"}),
    (["--hide", "step"], set(CALLS) - {"step"}),
    (["--module", "app"], set(CALLS)),
    (["--focus", "serve"], {"serve", "flush"}),
    (["--focus", "step"], {"step"}),
    (["--depth", 2], {"main", "serve", "nap", "assist"}),
], ids=lambda value: str(value if isinstance(value, list) else len(value)))
def test_a_filter_leaves_calls_exact_or_unknown(sonde, recording, manner, filter, kept):
    assert calls(sonde, recording(manner), *filter) == {name: CALLS[name] for name in kept}
    assert ("counts-unfiltered" in codes(sonde.report(recording(manner), *filter))) == (
        filter[0] in ("--focus", "--depth"))


def test_filters_keep_the_samples_that_they_would_alone(sonde, recording):
    for filter in (["--focus", "step"], ["--depth", 3], ["--hide", "mix"], ["--time", "..50ms"]):
        united, alone = (sonde.rows(recording("sampled"), *filter, *track)
                         for track in ([], ["--track", "samples", "--unit", "ns"]))
        assert +Counter({name: row["self"] for name, row in united.items()}) == +Counter(
            {name: row["self"] for name, row in alone.items()})


@EITHER
def test_ranges_of_time_share_out_every_call(sonde, recording, manner):
    middle = sonde.report(recording(manner))["phases"][0]["end"] // 2
    halves = [sonde.report(recording(manner), "--time", span)
              for span in (f"..{middle}ns", f"{middle}ns..")]
    assert sum((Counter(known_calls(half["functions"])) for half in halves), Counter()) == CALLS
    assert "counts-coarse" in codes(halves[0])


@EITHER
def test_long_calls_are_on_the_timelines(sonde, recording, manner):
    replay = sonde("replay", recording(manner), "--depth", 2)
    assert len(re.findall(r" serve$", replay.stdout, re.M)) == CALLS["serve"]
    assert "only timed calls" in replay.stderr

    trace = json.loads(sonde("export", recording(manner), "--to", "chrome").stdout)
    begun = Counter(event["name"] for event in trace["traceEvents"] if event["ph"] == "B")
    assert begun["serve"] == CALLS["serve"] and begun["nap"] == 1
    assert any("only timed calls" in note for note in trace["otherData"]["notes"])


@EITHER
def test_exports_have_the_time_and_say_what_it_is(sonde, recording, manner):
    total = sonde.report(recording(manner))["total"]
    words = "from samples" if manner == "sampled" else "Times are elapsed"
    texts = {}
    for name in ("folded", "speedscope", "svg", "dot", "callgrind"):
        result = sonde("export", recording(manner), "--to", name)
        texts[name] = result.stdout
        assert words in result.stderr

    assert all(words in texts[name] for name in ("svg", "dot", "callgrind"))
    assert sum(int(line.split()[-1]) for line in texts["folded"].splitlines()) == total
    profiles = json.loads(texts["speedscope"])["profiles"]
    assert sum(sum(each["weights"]) for each in profiles) == total
    assert "3,000,000 calls, counted only" in texts["dot"]


@EITHER
def test_calls_in_callgrind(sonde, recording, manner):
    text = sonde("export", recording(manner), "--to", "callgrind").stdout
    names = dict(re.findall(r"^c?fn=(\(\d+\)) (.*)$", text, re.M))
    found = Counter()
    for number, count in re.findall(r"^cfn=(\(\d+\)).*\ncalls=(\d+)", text, re.M):
        found[names[number]] += int(count)
    for name in ("serve", "step", "mix", "flush"):
        assert found[name] == CALLS[name]


@EITHER
def test_calls_in_pprof(sonde, recording, manner):
    need("go")
    sonde("export", recording(manner), "--to", "pprof", "-o", "out")
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-sample_index=calls",
               "out").stdout
    rows = re.findall(r"^ *([1-9]\d*) +\S+% +\S+% +\d+ +\S+%  (.*)$", text, re.M)
    assert {name: int(count) for count, name in rows} == CALLS


@EITHER
def test_calls_for_gprof(sonde, recording, manner):
    flat = sonde("report", recording(manner), "--format", "gprof").stdout.partition("\f")[0]
    rows = re.findall(r"^(?: +[\d.]+){3} +(\d+)(?: +[\d.]+){2}  (\w+)$", flat, re.M)
    assert {name: int(count) for count, name in rows} == CALLS

    lacking = 5_000_040 if manner == "sampled" else 5_000_000
    assert f"lacks {lacking:,}" in sonde("export", recording(manner), "--to", "gmon",
                                         "-o", "out").stderr


def test_annotate(sonde, recording):
    [mix] = sonde.json("annotate", "mix", recording("sampled"))["functions"]
    assert mix["count"] == sonde.rows(recording("sampled"))["mix"]["samples"] > 0
    assert "needs samples" in sonde("annotate", "mix", recording("unsampled"), status=1).stderr


@pytest.mark.parametrize("one, other", [("sampled", "summary"), ("unsampled", "full"),
                                        ("all-timed", "unsampled")])
def test_files_add_up(sonde, recording, one, other):
    rows = sonde.rows(recording(one), recording(other))
    assert known_calls(rows.values()) == {name: 2 * count for name, count in CALLS.items()}
    assert {name for name, row in rows.items() if row["counted_only"]} == COUNTED


@pytest.mark.parametrize("other", ["unsampled", "full"])
def test_sampled_time_is_not_added_to_elapsed(sonde, recording, other):
    files = [recording("sampled"), recording(other)]
    assert "cannot be added" in sonde("report", *files, status=1).stderr
    assert calls(sonde, *files, "--track", "calls")["serve"] == 2 * CALLS["serve"]


@EITHER
def test_copies_read_the_same(sonde, recording, manner):
    report = sonde.report(recording(manner))
    shutil.copy(recording(manner), "own.sonde")
    sonde("import", "own.sonde", "-o", "copy.sonde")
    sonde("archive", "own.sonde")
    for copy in ("copy.sonde", "own.sonde.archive"):
        assert sonde.report(copy)["functions"] == report["functions"]

    sonde("import", "own.sonde", "--focus", "serve", "-o", "part.sonde")
    assert calls(sonde, "part.sonde") == {"serve": 20, "flush": 40}


def test_the_timed_track_folds_as_it_reads(sonde, recording):
    """By itself it is folded chunk by chunk, which the whole recording is not."""
    sonde("record", "calls", *MANNERS["unsampled"], "--frequent", 20_000, "--",
          recording("unsampled").with_name("app"))
    sonde("import", "profile.sonde", "--track", "calls", "-o", "timed.sonde")
    assert sonde.json("info", "timed.sonde")["events"] > 1 << 14
    assert sonde.json("tree", "timed.sonde")["paths"] == sonde.json(
        "tree", "--track", "calls")["paths"]


@pytest.mark.parametrize("before, after, warning", [
    ("sampled", "summary", None), ("sampled", "full", "times-differ"),
    ("unsampled", "sampled", "times-differ"), ("all-timed", "unsampled", "counted-differ")])
def test_diff(sonde, recording, before, after, warning):
    diff = sonde.json("diff", recording(before), recording(after))
    rows = {row["name"]: row for row in diff["functions"]}
    assert {name: (row["calls"]["before"], row["calls"]["after"])
            for name, row in rows.items() if row["calls"]} == {
                name: (count, count) for name, count in CALLS.items()}
    assert "[any path]" not in rows and rows["mix"]["counted_only"]
    assert codes(diff) & {"times-differ", "counted-differ"} == {warning} - {None}
    assert (diff["intervals_from"] == "samples") == (warning is None)

    sonde("diff", recording(before), recording(after), "--format", "svg", "--fail-above", 100_000,
          status=3 if warning == "times-differ" else 0)


@EITHER
def test_top(sonde, recording, manner):
    app = recording(manner).with_name("app")
    with Terminal(sonde.path, "top", "calls", *MANNERS[manner], "--", app) as terminal:
        terminal.tmux("resize-window", "-x", 160, "-y", 50)
        screen = terminal.wait_for("status 0")
    assert re.search(r"3,000,000 .* mix .*counted only", screen)
