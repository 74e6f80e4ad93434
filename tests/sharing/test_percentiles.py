"""p50 and p99 of timed functions, against the lengths that the calls were given."""

import math
import random
import re

import pytest
from harness import ROOT
from scenes import KEPT, MS, SKIP, SKIP_GAP, Scene
from tracing import compile_program, record

ACCURACY = 0.008


def percentiles(lengths):
    return [sorted(lengths)[math.ceil(len(lengths) * percent / 100) - 1] for percent in (50, 99)]


def shown(rows, name):
    [row] = [row for row in rows["functions"] if row["name"] == name]
    return [row["p50"], row["p99"]]


def test_percentiles_of_the_whole_and_of_each_thread(sonde):
    scene, chance, lengths = Scene(), random.Random(1), {}
    for thread, scale in (("quick", 8), ("slow", 12)):
        lengths[thread] = [1 + int(chance.lognormvariate(scale, 1.5)) for _ in range(700)]
        scene.thread(thread)
        scene.enter("main")
        for length in lengths[thread]:
            scene.call("serve", length, after=10)
        scene.leave()
    scene.save()

    report = sonde.report("--percentiles", "--by", "thread")
    assert shown(report, "serve") == pytest.approx(
        percentiles(lengths["quick"] + lengths["slow"]), rel=ACCURACY)
    assert len(report["groups"]) == 2
    for group in report["groups"]:
        assert shown(group, "serve") == pytest.approx(
            percentiles(lengths[group["name"]]), rel=ACCURACY)

    assert re.search(r" max +p50 +p99  function", sonde("report", "--percentiles").stdout)
    assert "p50" not in sonde.rows()["serve"]


def test_probes_gaps_and_phases(sonde):
    scene = Scene()
    scene.thread("app", probe_cost=5)
    for length in range(1, 101):
        scene.enter("outer", after=MS)
        scene.call("inner", 10, after=10)
        scene.event(SKIP, SKIP_GAP, after=500)
        scene.leave(5 + length)
    scene.note(6, "early", 7, 0, 10 * MS + MS // 2, 0)
    scene.save()

    assert shown(sonde.report("--percentiles"), "outer") == [60, 109]
    assert shown(sonde.report("--percentiles", "--raw"), "outer") == [75, 124]
    [early] = sonde.report("--percentiles", "--by", "phase")["groups"]
    assert shown(early, "outer") == [15, 20]


def test_a_recording_that_is_large_enough_to_be_folded(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 60000)
    plain = sonde.rows()
    for name, row in sonde.rows("--percentiles").items():
        assert row["min"] <= row["p50"] <= row["p99"] <= row["max"]
        assert (row["calls"], row["self"]) == (plain[name]["calls"], plain[name]["self"])

    record(sonde, options=["--summary"])
    report = sonde.report("--percentiles")
    assert shown(report, "leaf") == [None, None]
    assert "no-percentiles" in [each["code"] for each in report["diagnostics"]]


def test_only_timed_functions_have_them(sonde):
    rows = sonde.rows(ROOT / "tests" / "recordings" / "adaptive-v2.sonde", "--percentiles").values()
    assert {(row["p99"] is None, row["max"] is None) for row in rows} == {(True, True),
                                                                          (False, False)}
    assert "percentiles need" in sonde("report", KEPT["samples"], "--percentiles").stderr
    assert sonde.report(KEPT["syscalls"], "--percentiles") == sonde.report(KEPT["syscalls"])
