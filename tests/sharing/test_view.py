"""The page of `sonde view`, used in Chromium with the mouse and the keyboard."""

import os
import re
from pathlib import Path

import pytest
import scenes
import states
from browsing import AXIS, DOWN, ENTER, ESCAPE, LEFT, MARGIN, RIGHT, ROW, TAB, UP, embedded
from harness import wait_until
from scenes import KEPT, MS, SHOWN
from tracing import compile_program, record

TABS = ["flame", "functions", "timeline", "latency", "trust"]


@pytest.mark.parametrize("source", KEPT)
def test_every_source_has_every_tab_or_a_reason(sonde, page, source):
    page.open(KEPT[source])
    rows = sonde.report(KEPT[source])["functions"]
    assert sum(width for _, width in page.frames()[1]) == pytest.approx(100, abs=3)

    page.click("#tab-functions")
    assert sorted(page.each("#functions-rows .name")) == sorted(row["name"] for row in rows)
    assert page.text("#functions-detail h2") == rows[0]["name"]

    page.click("#tab-timeline")
    if source == "syscalls":
        assert "record every event" in page.text("#timeline")
    else:
        assert ("interrupts" in page.text("#timeline-legend")) == (source == "swo")
        page.press("3", DOWN)
        assert len(page.status()) > 1

    page.click("#tab-latency")
    assert bool(page.each(".card")) == (source not in ("samples", "gdb"))
    page.click("#verdict")
    assert ("95% confidence" in page.text("#trust")) == bool(rows[0]["interval"])
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_samples_count_for_their_periods(page):
    page.open(scenes.weighed())
    assert page.frames()[2] == [("seldom", 91), ("often", 9)]
    page.click("#verdict")
    assert "each counts for its own, in cycles" in page.text("#trust")


def test_threads_add_up_to_the_report(sonde):
    sonde("view", "--no-open", scenes.uneven())
    assert sum(thread["total"] for thread in embedded("detail")["threads"]) == 6400


def test_flame_graph_zooms_searches_inverts_and_splits(page):
    page.open(scenes.shop())
    assert page.frames()[:3] == [[("all", 100)], [("main", 80), ("serve", 20)],
                                 [("parse", 40), ("even", 20), ("openat", 8), ("copy", 14)]]
    page.click_text("parse", "#flame-frames")
    assert page.frames()[2:] == [[("parse", 100)], [("copy", 50)]]
    assert page.status() == ["parse", "40.0 ms, 40.0%", "self 20.0 ms, 20.0%", "scene.c:2"]
    page.click("#flame-reset")

    page.find("#search").send_keys("EVEN")
    assert page.each(".frame.match") == ["even", "even"]
    assert page.text("#flame-matches") == "Matches: 20.0 ms, 20.0%", "recursion counts once"

    page.click("#flame-inverted")
    assert page.frames()[1][:3] == [("copy", 44), ("parse", 20), ("main", 12)]
    assert page.frames()[2][:3] == [("parse", 20), ("serve", 14), ("even", 10)]
    page.click("#flame-inverted")

    page.click("option[value=apart]")
    assert page.frames()[1] == [("thread 7 (front)", 80), ("thread 8 (back)", 20)]
    page.click("option[value='thread 8 (back)']")
    assert page.frames() == [[("thread 8 (back)", 100)], [("serve", 100)], [("copy", 70)]]


def test_table_sorts_filters_and_leads_to_callers(page):
    page.open(scenes.shop())
    page.click("#tab-functions")
    assert page.table("#functions-rows")[0][:5] == ["44.0 ms", "44.0%", "44.0 ms", "44.0%", "6"]
    for heading, first in [("Total", "main"), ("Total", "openat"), ("Function", "copy")]:
        page.click_text(heading, "#functions-head")
        assert page.text("#functions-rows .name") == first

    assert page.table(".callers") == [["20.0 ms", "45.5%", "20.0 ms", "4×", "parse"],
                                      ["14.0 ms", "31.8%", "14.0 ms", "1×", "serve"],
                                      ["10.0 ms", "22.7%", "10.0 ms", "1×", "even"]]
    page.click_text("even", ".callers")
    assert [(row[0], row[4]) for row in page.table(".callees")] == [("10.0 ms", "copy"),
                                                                    ("5.00 ms", "odd")]
    page.find("#search").send_keys("se")
    assert page.each("#functions-rows .name") == ["parse", "serve"]


@pytest.mark.parametrize("source", ["samples", "shop"])
def test_callers_and_callees_are_those_of_sonde_callers(sonde, source):
    path = KEPT.get(source) or scenes.shop()
    sonde("view", "--no-open", path)
    names = [row["name"] for row in embedded("report")["functions"]]
    links = embedded("detail")["links"]
    links = [("" if a is None else names[a], names[b], *rest)
             for a, b, *rest in zip(*[iter(links)] * 6)]
    functions = sonde.json("callers", "*", path)["functions"]

    assert sorted((a, b, share, self) for a, b, _, share, _, self in links) == sorted(
        (arc["name"] or "", row["name"], arc["total"], arc["self"])
        for row in functions for arc in row["callers"])
    assert sorted((a, b, share) for a, b, _, _, share, _ in links if a) == sorted(
        (row["name"], arc["name"], arc["total"]) for row in functions for arc in row["callees"])


def test_timeline_shows_each_kind_and_zooms(sonde, page):
    page.open(scenes.shop())
    page.click("#tab-timeline")
    assert page.status_at(1, 0.2) == ["load", "40.0 ms, from 0"]
    assert page.status_at(3, 0.4) == ["parsed", "at 40.000000 ms"]
    assert page.status_at(4, 0.8) == ["gap: events are missing here", "20.0 ms, from 68.000000 ms"]
    assert page.status_at(6, 0.64)[::2] == ["openat", "failed with ENOENT"]
    assert page.status_at(11, 0.1)[0] == "serve" and page.status_at(11, 0.5) == [""]

    page.point(6, 0.5).double_click().perform()
    assert page.text("#timeline-range") == "--time 39.0ms..61.0ms"
    assert sonde.report(*page.text("#timeline-range").split())["total"] == 22 * MS
    page.point(6, 0.75).click_and_hold().move_by_offset(-600, 0).release().perform()
    assert page.status_at(6, 0.75)[0] == "openat"
    page.click("#timeline-reset")
    assert page.text("#timeline-range") == "--time 0..100ms"


def test_histograms_count_every_call(sonde, page):
    page.open(scenes.shop())
    page.click("#tab-latency")
    page.find("#search").send_keys("copy")
    assert re.findall(r"([^;]*): ([1-9]\d*)", page.each(".histogram", "node.ariaLabel")[0]) == [
        (" 4.19 ms to 8.39 ms", "4"), (" 8.39 ms to 16.8 ms", "2")]

    page.open(KEPT["swo"])
    page.click("#tab-latency")
    handler = sonde.report(KEPT["swo"])["interrupts"][0]
    assert page.text(".card").startswith(f"{handler['name']}\n{handler['timed']} runs")


def test_a_gap_does_not_make_a_call_look_slow(sonde):
    scene = scenes.Scene()
    scene.thread("lossy")
    scene.enter("quick")
    scene.event(scenes.SKIP, scenes.SKIP_GAP, after=MS)
    scene.leave(100)
    sonde("view", "--no-open", scene.save())
    assert embedded("detail")["histograms"][0]["octaves"] == [(100).bit_length(), 1]


def test_keyboard_alone(page):
    page.open(scenes.shop())
    page.press("1", DOWN, DOWN, RIGHT, ENTER)
    assert page.frames()[2] == [("even", 100)]
    page.press(ESCAPE, "i", DOWN)
    assert page.status()[:2] == ["copy", "44.0 ms, 44.0%"]
    page.press("c", DOWN)
    assert page.text("#functions-detail h2") == "parse"
    page.press(TAB, ENTER)
    assert page.text("#functions-detail h2") == "main"
    page.press("/", "odd", ENTER)
    assert page.each("#functions-rows .name") == ["odd"]

    page.press("3", *[DOWN] * 5, RIGHT, LEFT, DOWN, UP, ENTER)
    assert page.status()[0] == "even" and page.text("#timeline-range") == "--time 39.0ms..61.0ms"
    page.press("d")
    assert page.text("#timeline-range") == "--time 43.4ms..65.4ms"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_theme_follows_the_system_and_the_button(page, scheme):
    def is_dark():
        colour = page.find("body").value_of_css_property("background-color")
        return int(re.search(r"\d+", colour)[0]) < 128

    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
    page.open(scenes.shop())
    assert is_dark() == (scheme == "dark")
    page.click("#theme")
    assert is_dark() != (scheme == "dark")


def test_gaps_are_stated_with_their_remedy(page):
    page.open(scenes.shop())
    assert page.text("#verdict") == "Incomplete: 1 gap"
    page.click("#verdict")
    assert "30 events lost: the buffer was full\nRemedy: raise --buffer" in page.text("#trust")


def test_names_stay_text(page):
    os.rename(scenes.hostile(), "<b>\x1b.sonde")
    page.open("<b>\x1b.sonde")
    assert {name for name, _ in page.frames()[2]} == SHOWN
    page.click("#tab-functions")
    assert set(page.each("#functions-rows .name")) == SHOWN | {"main"}
    page.click("#tab-timeline")
    for row in (1, 3, 5):
        assert {page.status_at(row, (index + (row != 3) / 2) / (len(SHOWN) + 1))[0]
                for index in range(len(SHOWN))} == SHOWN
    page.click("#tab-latency")
    assert set(page.each(".card h2")) == SHOWN | {"main"}
    page.click("#tab-phases")
    assert {row[-1] for row in page.table(".phases")} == SHOWN
    assert set(page.each("#phase option")[1:]) == {f"Phase: {name}" for name in SHOWN}
    page.click("#tab-trust")
    assert all(page.text("#trust").count(name) == 5 for name in SHOWN)
    assert page.driver.title == "<b>\\x1b.sonde · sonde"
    assert len(page.each("script")) == 4 and not page.each("img, b")


def lane_of(track, index=0):
    """(kind, depth, start, end, count) of each span, none of which may be a failure."""
    end = 0
    for kind, depth, advance, length, count, _ in zip(*[iter(track["lanes"][index])] * 6):
        end += advance
        yield kind, depth, end - length, end, count


def test_a_long_trace_is_merged_and_says_so(sonde, page):
    compile_program(sonde, "threads.c")
    record(sonde, 1, 2, 1_000_000)
    page.open()
    timeline = embedded("detail")["timeline"]
    spans = [span for track in timeline["tracks"] for span in lane_of(track)]

    assert 1000 < len(spans) <= 100_000 and os.path.getsize("profile.html") < 10e6
    assert sum(span[4] for span in spans) == sum(sonde.calls().values())
    merged = [end - start for *_, start, end, count in spans if count > 1]
    assert max(merged) < 3 * timeline["resolution"]
    page.click("#tab-timeline")
    assert "are merged" in page.text("#timeline-note")
    page.click("#verdict")
    assert f"draws 2,000,005 spans as {len(spans):,}" in page.text("#trust")


def test_every_budget_at_once_fits_and_is_confessed(sonde, page):
    scene = scenes.Scene()
    scene.thread("busy")
    for outer in range(400):
        scene.enter(f"outer{outer}", 1000)
        scene.event(scenes.MARK, text="x" * 500)
        for inner in range(300):
            scene.call(f"inner{(outer * 300 + inner) % 30000}" + "_" * 100, 100 + inner, 50)
            if inner % 20 == 0:
                scene.event(scenes.MARK, text="y" * 500)
        scene.leave(1)
    scene.event(scenes.SKIP, scenes.SKIP_GAP, after=1)
    scene.call("rare_and_slow", 20 * MS)
    for number in range(1200):
        scene.thread(f"idle{number}")
        scene.call("nap", 1000)
    for number in range(3000):
        scene.note(6, "round", 7, number * 1000, 900, 0)
    page.open(scene.save())

    assert os.path.getsize("profile.html") < 10e6
    track = embedded("detail")["timeline"]["tracks"][0]
    assert sum(span[4] for span in lane_of(track, 1)) == 400 * 16, "marks are counted"
    assert len(list(lane_of(track, 2))) == 1, "the gap is not crowded out"
    page.click("#flame-inverted")
    assert {"[small paths]", "rare_and_slow"} <= {name for name, _ in page.frames()[1]}
    for tab in TABS:
        page.click(f"#tab-{tab}")
    for words in ("The table has the", "[small paths]", "heaviest 20,000 pairs", "marks, gaps",
                  "first 256 threads, and leaves out 945", "first 2,000 runs", "their names"):
        assert words in page.text("#trust")


@pytest.mark.parametrize("make, words", [(scenes.empty, "Nothing was merged"),
                                         (lambda: scenes.deep(20000), "19,744 spans deeper")])
def test_empty_and_deep_profiles(page, make, words):
    page.open(make())
    for tab in TABS:
        page.click(f"#tab-{tab}")
    assert words in page.text("#trust")


def test_several_files_are_merged(page):
    page.open(scenes.shop(), "profile.sonde")
    assert page.text("#title") == "profile.sonde and 1 more" and "200 ms" in page.text("#summary")


def test_it_is_opened_only_on_a_desktop(sonde):
    scenes.shop()
    Path("xdg-open").write_text('#!/bin/sh\necho "$1" >>opened\n')
    Path("xdg-open").chmod(0o755)
    bare = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    bare["PATH"] = os.getcwd()
    desktop = {**bare, "WAYLAND_DISPLAY": "pretend"}

    assert "wrote profile.html" in sonde("view", env=bare).stderr
    sonde("view", "--no-open", env=desktop)
    assert sonde("view", "-o", "-", env=desktop).stdout.startswith("<!DOCTYPE html>")
    sonde("view", "-o", "mine.html", env=desktop)
    wait_until(Path("opened").exists, "the browser is called")
    assert Path("opened").read_text() == f"{Path('mine.html').resolve()}\n"

    Path("xdg-open").unlink()
    assert "open it in a browser yourself" in sonde("view", env=desktop).stderr


def test_an_adaptive_recording(page):
    page.open(KEPT["calls"].with_name("adaptive-v2.sonde"))
    assert "mix" in [name for row in page.frames() for name, _ in row]

    page.press("2")
    rows = {re.match(r"\S*?(?=mixed_lengths|$)|", row[-1])[0]: row
            for row in page.table("#functions-rows")}
    assert "3,000,000" in rows["mix"] and rows["mix"][-1].endswith("counted only")
    assert not rows["serve"][-1].endswith("counted only")
    assert "Elapsed" in page.each("#functions-head button")
    page.click_text("mix", "#functions-rows")
    assert ["3,000,000×", "[any path]"] in [row[3:] for row in page.table(".callers")]
    assert "before it was counted" in page.text("#functions-detail")

    page.press("5")
    assert "Calls are exact" in page.text("#trust-text")

    # Neither samples nor counts are on the timeline, which has each long call.
    whole = embedded("detail")
    page.open(KEPT["calls"].with_name("adaptive-v2.sonde"), "--track", "calls")
    for ours, theirs in zip(*(each["timeline"]["tracks"] for each in (whole, embedded("detail")))):
        assert [ours["lanes"][0][i::6] for i in range(5)] == [
            theirs["lanes"][0][i::6] for i in range(5)]


def arrow_pixels(page, row, part):
    """How many pixels are not the paper's, across a short stretch of the middle of a heading."""
    return page.driver.execute_script("""
        const [y, part, margin] = arguments, canvas = document.getElementById("timeline-canvas");
        const x = Math.round(margin + part * (canvas.width - 2 * margin));
        const [first, ...rest] = new Uint32Array(
          canvas.getContext("2d").getImageData(x - 4, y, 9, 1).data.buffer);
        return rest.filter(pixel => pixel !== first).length;""",
                                      AXIS + (row + 0.5) * ROW, part, MARGIN)


def test_timeline_shows_states_and_wake_ups(page):
    run = states.Run()
    waiter, holder = run.thread("waiter"), run.thread("holder")
    waiter.runs(5).waits(20, f"ask;{states.LOCK}", flags=states.GOES_ON)
    waiter.waits(38, f"ask;{states.LOCK}", holder, states.UNLOCK)
    waiter.waits(17, "ask", state=states.READY, flags=states.PREEMPTED).runs(20)
    holder.runs(10).sleeps(43, "hold").runs(47)
    run.samples("holder").sample(70, "work", 10 * MS)

    page.open(run.save())
    page.click("#tab-timeline")
    assert page.each("#timeline-legend span") == ["samples", "running", "ready", "blocked"]
    assert page.status_at(1, 0.3) == ["blocked in futex", "58.0 ms, from 5.000000 ms",
                                      "under pthread_mutex_lock", "woken by thread 8 (holder)"]
    assert page.status_at(1, 0.7) == ["preempted in ask", "17.0 ms, from 63.000000 ms"]
    assert page.status_at(3, 0.3)[::3] == ["blocked in clock_nanosleep", "woken by an interrupt"]
    assert [page.status_at(row, 0.75)[0] for row in (3, 4)] == ["running", "work"]
    assert arrow_pixels(page, 2, 0.63) and not arrow_pixels(page, 2, 0.53)

    page.open("--show", "both", "--thread", "waiter")
    assert page.frames()[-1] == [("futex [blocked]", 77)]
    page.click("#tab-timeline")
    assert page.status_at(1, 0.3)[-1] == "woken by thread 8 (holder)"


def test_states_are_merged_to_fit(sonde):
    run = states.Run()
    thread = run.thread("app")
    for _ in range(11000):
        thread.runs(1).sleeps(1, "main")
    sonde("view", "--no-open", run.save(chunk_events=4000), "--track", "states")
    drawn = re.search(r"draws 22,000 states as ([\d,]+)", " ".join(embedded("detail")["left_out"]))
    assert int(drawn[1].replace(",", "")) <= 20000
