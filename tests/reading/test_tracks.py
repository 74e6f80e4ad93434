"""A command shows one kind of track, and says which."""

import itertools

import pytest
from harness import ROOT

KEPT = ROOT / "tests" / "recordings"
CALLS, SYSCALLS, SAMPLES, SWO = (KEPT / f"{name}-v1.sonde"
                                 for name in ("calls", "syscalls", "samples", "swo"))


def test_the_order_of_files_does_not_matter(sonde):
    orders = list(itertools.permutations([CALLS, SYSCALLS, SAMPLES]))
    assert len({sonde("report", *files).stdout for files in orders}) == 1

    for files in orders:
        report = sonde.report(*files)
        assert (report["track"], report["available_tracks"]) == (
            "calls", ["calls", "samples", "syscalls"])
        assert report["functions"] == sonde.report(CALLS)["functions"]
        assert "2 of the 3 files have no calls" in report["warnings"][0]
    assert "Track: calls." in sonde("report", SYSCALLS, CALLS).stdout


@pytest.mark.parametrize("kind, file", [("calls", CALLS), ("syscalls", SYSCALLS),
                                        ("samples", SAMPLES)])
def test_a_track_is_chosen_among_files(sonde, kind, file):
    report = sonde.report(SAMPLES, CALLS, SYSCALLS, "--track", kind)
    assert report["track"] == kind and report["functions"] == sonde.report(file)["functions"]


def test_importing_keeps_every_kind(sonde):
    sonde("import", SYSCALLS, CALLS, SAMPLES, "-o", "all")
    assert {track["kind"] for track in sonde.json("info", "all")["tracks"]} == {
        "calls", "syscalls", "samples"}
    for kind, file in [("calls", CALLS), ("syscalls", SYSCALLS), ("samples", SAMPLES)]:
        assert {name: (row["self"], row["calls"])
                for name, row in sonde.rows("all", "--track", kind).items()} == {
            name: (row["self"], row["calls"]) for name, row in sonde.rows(file).items()}


def test_a_track_that_is_not_there(sonde):
    errors = sonde("report", SWO, "--track", "calls", status=1).stderr
    assert "no track of calls" in errors and "samples, interrupts" in errors
    assert "no track of samples" in sonde("report", CALLS, CALLS, "--track", "samples",
                                          status=1).stderr
    sonde("report", CALLS, "--track", "sample", status=2)


def test_handlers_are_a_track_beside_the_samples(sonde):
    assert [(track["kind"], track["clock"], track["unit"], track["processor"])
            for track in sonde.json("info", SWO)["tracks"]] == [
        ("samples", "ns", "cycles", 0), ("interrupts", "ns", "ns", 0)]
    assert sonde.report(SWO)["shown_tracks"] == ["samples", "interrupts"]
    assert "interrupts" not in sonde.report(SWO, "--track", "samples")
    assert sonde.calls(SWO, "--track", "interrupts") == {"tick_handler": 24}


def test_every_output_names_its_track(sonde):
    line = "Track: calls. --track chooses one of: calls, syscalls."
    sonde("import", SYSCALLS, CALLS, "-o", "all")
    for command in [["report"], ["tree"], ["callers", "main"], ["diff", "all"],
                    ["view", "-o", "-"]]:
        assert line in sonde(*command, "all").stdout, command
    for command in [["report", "--format", "csv"], ["export", "--to", "folded"], ["replay"]]:
        result = sonde(*command, "all")
        assert line in result.stderr and line not in result.stdout, command
        assert "Track" not in sonde(*command, SWO).stderr, "none of its tracks is left out"
    assert sonde.json("diff", "all", "all")["available_tracks"] == ["calls", "syscalls"]


def test_an_instruction_trace_gives_calls(sonde):
    trace = KEPT / "pt-v1.sonde.archive"
    assert sonde.report(trace)["track"] == "instructions"
    assert sonde.report(trace, "--track", "calls") == sonde.report(trace)


@pytest.mark.parametrize("options", [["--min-time", "1ns"], ["--hide", "none"], ["--depth", 9],
                                     ["--time", "..100s"], ["--thread", "*"]], ids=str)
def test_every_filter_keeps_details(sonde, options):
    def details(*filters):
        lines = sonde("dump", SWO, "--track", "interrupts", *filters).stdout.splitlines()
        return [line.partition(" detail=")[2] for line in lines if " detail=interrupt " in line]

    kept = details(*options)
    assert set(kept) <= set(details()) and len(details()) == 48
    assert len([detail for detail in kept if "function=" in detail]) == len(kept) / 2 > 20


@pytest.mark.parametrize("files, kind", [([SWO], "interrupts"), ([CALLS, SAMPLES], "samples"),
                                         ([KEPT / "joined-v1.sonde"], "syscalls"),
                                         ([KEPT / "joined-v2.sonde"], "syscalls"),
                                         ([KEPT / "joined-v2.sonde"], "calls")])
def test_importing_one_track(sonde, files, kind):
    sonde("import", *files, "--track", kind, "-o", "one")
    assert sonde.report("one")["available_tracks"] == [kind]
    assert sonde.rows("one") == sonde.rows(*files, "--track", kind)
