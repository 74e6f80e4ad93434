"""Samples count for their periods, and probes cost the same, however a profile is shown."""

import json
import math
import re
from collections import Counter
from pathlib import Path

import pytest
import scenes
from scenes import weighed


def selves(rows):
    return {row["name"]: row["self"] for row in rows if row["self"]}


def wilson(share, samples):
    spread = 1.959964 ** 2 / samples
    reach = math.sqrt(spread * share * (1 - share) + spread ** 2 / 4)
    return pytest.approx([(share + spread / 2 + side * reach) / (1 + spread) for side in (-1, 1)],
                         abs=1e-4)


def test_unequal_periods_are_weighed(sonde):
    report = sonde.report(weighed())
    assert (report["unit"], report["weighted_by"], report["samples"]) == ("cycles", "cycles", 92)
    assert selves(report["functions"]) == {"seldom": 9100, "often": 900}
    assert report["functions"][0]["interval"] == wilson(
        0.91, 10000 ** 2 / (90 * 10 ** 2 + 1000 ** 2 + 8100 ** 2))
    assert "Each of 92 samples counts for its period" in sonde("report").stdout

    counted = sonde.report("--unit", "samples")
    assert selves(counted["functions"]) == {"often": 90, "seldom": 2}
    assert counted["functions"][0]["interval"] == wilson(90 / 92, 92)
    assert counted["weighted_by"] is None


def test_equal_periods_are_counted(sonde):
    report = sonde.report(weighed(often=[7] * 3, seldom=[7]))
    assert (report["unit"], report["total"], report["weighted_by"]) == ("samples", 4, None)
    assert sonde.report("--unit", "cycles")["total"] == 28


def test_a_filter_leaves_the_unit_alone(sonde):
    report = sonde.report(weighed(), "--focus", "often")
    assert (report["unit"], report["total"]) == ("cycles", 900)


def test_each_thread_has_its_own_effective_sample_size(sonde):
    seldom, often = sonde.report(weighed(), "--by", "thread")["groups"]
    assert often["functions"][0]["interval"] == wilson(1, 90)
    assert seldom["functions"][0]["interval"] == wilson(1, 9100 ** 2 / (1000 ** 2 + 8100 ** 2))


def test_chrome_has_each_frames_weight(sonde):
    events = json.loads(sonde("export", weighed(), "--to", "chrome").stdout)["traceEvents"]
    assert {event["name"]: event["args"] for event in events
            if event["ph"] == "E" and event["name"] != "main"} == {
        "often": {"samples": 90, "cycles": 900}, "seldom": {"samples": 2, "cycles": 9100}}


@pytest.mark.parametrize("second", [[30, 30], [20, 40]], ids=["another rate", "unequal"])
@pytest.mark.parametrize("order", [1, -1])
def test_files_are_weighed_if_any_two_periods_differ(sonde, second, order):
    files = [weighed("a", one=[10] * 4), weighed("b", two=second)][::order]
    report = sonde.report(*files)
    assert (report["unit"], report["warnings"]) == ("cycles", [])
    assert selves(report["functions"]) == {"one": 40, "two": 60}
    assert "different rates" in sonde.report(*files, "--unit", "samples")["warnings"][0]
    assert sonde.report("a", "a")["unit"] == "samples"

    diff = sonde.json("diff", *files)
    margin = 1.959964 * math.sqrt(4 * 10 ** 2 + sum(period ** 2 for period in second))
    assert (diff["unit"], diff["total"]["change"], diff["warnings"]) == ("cycles", 20 * order, [])
    assert diff["total"]["interval"][1] == pytest.approx(20 * order + margin, abs=0.01)
    assert sonde.json("diff", *files, "--unit", "samples")["total"]["change"] == -2 * order
    assert sonde.json("diff", "a", "a")["unit"] == "samples"


def test_a_change_is_judged_by_the_functions_own_samples(sonde):
    before = weighed("a", often=[10] * 100, seldom=[9000])
    after = weighed("b", often=[10] * 200, seldom=[12000])
    rows = sonde.json("diff", before, after)["functions"]
    assert {row["name"]: (row["self"]["change"], row["self"]["verdict"]) for row in rows} == {
        "seldom": (3000, "within noise"), "often": (1000, "grew"), "main": (0, "within noise")}


def test_runs_at_several_rates_compare_by_weight(sonde):
    for side, total in (("a", 1200), ("b", 2400)):
        Path(side).mkdir()
        for number, period in enumerate([2, 2, 3]):
            weighed(f"{side}/{number}", work=[period] * (total // period))
    total = sonde.json("diff", "a", "b")["total"]
    assert (total["before"], total["after"], total["verdict"]) == (1200, 2400, "grew")


@pytest.mark.parametrize("command", ["report", "diff"])
def test_weights_of_different_events_do_not_mix(sonde, command):
    files = [weighed("a"), weighed("b", "instructions")]
    errors = sonde(command, *files, status=1).stderr
    assert "instructions" in errors and "cycles" in errors and "--unit" in errors
    assert sonde.json(command, *files, "--unit", "samples")["unit"] == "samples"


@pytest.mark.parametrize("period", [10, 500])
def test_counts_of_different_events_are_added_with_a_warning(sonde, period):
    report = sonde.report(weighed("a", one=[10] * 4), weighed("b", "instructions", two=[period]))
    [warning] = report["warnings"]
    assert report["total"] == 5 and "instructions" in warning and "cycles" in warning


@pytest.mark.parametrize("grouping", ["thread", "process"])
def test_groups_add_up_to_the_report(sonde, grouping):
    report, grouped = sonde.report(scenes.uneven()), sonde.report("--by", grouping)
    assert selves(report["functions"]) == {"main": 6000, "tiny": 400}
    groups = grouped.pop("groups")
    assert grouped == report

    assert sum((Counter(selves(group["functions"])) for group in groups),
               Counter()) == selves(report["functions"])
    assert sonde.json("tree", "--by", grouping)["total"] == report["total"]


def test_threads_share_a_path_by_what_each_has_left(sonde):
    groups = sonde.report(scenes.uneven(), "--by", "thread")["groups"]
    assert {group["name"]: selves(group["functions"]).get("tiny", 0) for group in groups} == {
        "quick": 0, "slow": 120, "slower": 280}


@pytest.mark.parametrize("length, calls, flagged", [(29, 100, {"tiny"}), (30, 100, set()),
                                                    (29, 99, set())])
@pytest.mark.parametrize("options", [[], ["--raw"]], ids=str)
def test_cheap_functions_are_named(sonde, length, calls, flagged, options):
    """As measured, a call holds one probe. It is cheap if its own work is less than two."""
    scene = scenes.Scene()
    scene.thread("only", probe_cost=10)
    for name, own_length in {"tiny": length, "large": 500}.items():
        for _ in range(calls):
            scene.call(name, own_length, after=10)

    rows = sonde.rows(scene.save(), *options)
    table = sonde("report", *options).stdout
    assert {name for name, row in rows.items() if row["cheaper_than_probe"]} == flagged
    assert set(re.findall(r"(\w+)  scene.c:\d+, cheaper than its probe", table)) == flagged
    assert ("--exclude-function" in table) == bool(flagged)


def test_calls_that_a_window_cuts_are_noted_and_spoil_no_mean(sonde):
    scene = scenes.Scene()
    scene.thread("app")
    for length in (100, 1, 3, 100):
        scene.call("request", length * scenes.MS)
    scene.save()

    for window, figures in {"50ms..104.5ms": (3, None, True), "50ms..150ms": (3, None, True),
                            "..": (4, 51 * scenes.MS, None)}.items():
        row = sonde.rows(*["--time", window] * (window != ".."))["request"]
        assert (row["calls"], row["mean"], row.get("partial_calls")) == figures, window
