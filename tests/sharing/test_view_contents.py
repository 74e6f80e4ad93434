"""The page of `sonde view` has what the other commands know: phases, waits, code and changes."""

import re
from pathlib import Path

import pytest
import scenes
import states
from browsing import embedded
from harness import run
from scenes import KEPT, MS
from serving import Server


def recursive():
    """`walk` takes 1 ms when `main` calls it, and 9 ms in its calls of itself."""
    scene = scenes.Scene()
    scene.thread("main")
    scene.enter("main")
    scene.enter("walk")
    for _ in range(3):
        scene.call("walk", 3 * MS)
    scene.leave(MS)
    scene.leave(MS)
    return scene.save()


def test_callers_splits_a_recursive_functions_self_time(sonde):
    [walk] = sonde.json("callers", "walk", recursive())["functions"]
    assert [(arc["name"], arc["calls"], arc["total"], arc["self"]) for arc in walk["callers"]] == [
        ("main", 1, 10 * MS, MS), ("walk", 3, 0, 9 * MS)]
    assert re.search(r"caller +recursive +- +9\.00 ms +3  walk", sonde("callers", "walk").stdout)


@pytest.mark.unsanitized
def test_recursive_and_unknown_callers(any_page):
    page = any_page
    page.open(recursive())
    page.press("2")
    assert page.table(".callers") == [["10.0 ms", "100.0%", "1.00 ms", "1×", "main"],
                                      ["recursive", "", "9.00 ms", "3×", "walk"]]
    page.click_text("main", ".callers")
    assert page.table(".callers")[0][-1] == "[not recorded]"
    assert "outermost frame" in page.text("#functions-detail")
    assert "None" not in page.text("#functions-detail")


def test_a_phase_has_the_figures_of_the_report(sonde):
    sonde("view", "--no-open", scenes.shop())
    [part] = embedded("extras")["parts"]
    assert part["phase"] == "load"
    assert part["report"] == sonde.report("--phase", "load", "--sort", "total")


@pytest.mark.unsanitized
def test_phases_and_handlers_are_in_cycles(sonde, any_page):
    page = any_page
    scene = scenes.Scene()
    scene.thread("core")
    for name, length in [("sign", 2), ("verify", 5), ("sign", 3)]:
        scene.call(f"do_{name}", length * MS)
        scene.note(6, name, 7, scene.time - length * MS, length * MS, 7000 - 1000 * length)
    page.open(scene.save())
    page.click("#tab-phases")
    assert page.table(".phases")[0] == ["2", "9,000 cycles", "4,000", "4,500", "5,000", "sign"]
    page.click_text("5,000", ".phases")
    assert page.status() == ["sign", "5,000 cycles by the processor's own counter",
                             "2.00 ms, from 0"]

    page.press("1")
    page.click("#phase option[value=verify]")
    assert page.frames()[1] == [("do_verify", 100)]
    assert page.text("#verdict") == "Filtered: --phase verify" and not page.text("#scope-note")

    page.open(KEPT["swo"])
    page.click("#tab-phases")
    handler = sonde.report(KEPT["swo"])["interrupts"][0]
    assert page.table(".handlers")[0][2] == f"{handler['time']:,} cycles"
    page.click(".handlers td:nth-child(6) button")
    assert page.status()[:2] == [handler["name"],
                                 f"{handler['max']:,} cycles by the processor's own counter"]


@pytest.mark.unsanitized
def test_errors_go_by_name_and_lead_to_their_calls(page):
    scene = scenes.Scene(scenes.CALL_COUNTS | scenes.STACKS | scenes.TIMELINE | scenes.RESULTS)
    scene.thread("opener")
    for length, error in [(9, 0), (1, 2), (2, 13), (3, 2)]:
        scene.enter("openat")
        scene.leave(length * MS, values=[0, error, 0 if error else 5])
    page.open(scene.save())
    page.press("2")
    assert page.each("#functions-detail .links > *") == ["max 9.00 ms", "ENOENT 2×", "EACCES 1×"]
    page.click_text("ENOENT 2×", "#functions-detail")
    assert page.status()[1:3] == ["3.00 ms, from 12.000000 ms", "failed with ENOENT"]
    assert page.text("#matches-place") == "1 of 2"

    page.press("4")
    page.click("#latency button.bin[aria-label^='8.39 ms']")
    assert page.status()[1:3] == ["9.00 ms, from 0", "= 5"]


def test_waits_are_those_of_sonde_waits(sonde):
    sonde("view", "--no-open", states.office())
    extras = embedded("extras")
    assert extras["waits"] == sonde.json("waits", "--all")
    [part] = extras["parts"]
    assert part["report"] == sonde.report("--track", "states", "--sort", "total")

    server = Server(sonde)
    assert server.json("data", track="states")["report"] == part["report"]
    assert server.json("data", from_=0, to=30 * MS)["waits"] == sonde.json(
        "waits", "--all", "--time", "..30ms")
    assert server.get("data", track="nonsense")[0] == 400
    assert server.json("data")["report"] == embedded("report")
    server.stop()


@pytest.mark.unsanitized
def test_waits_wakers_and_tracks(any_page):
    page = any_page
    page.open(states.office())
    page.click("#tab-waits")
    card = page.text(".wait")
    assert card.startswith("70.0 ms: front blocked on a lock (0xa0)\nfront › ask")
    assert "Woken by middle" in card and "Meanwhile back was blocked on a file (/db)" in card
    assert ["30.0 ms", "0 ns", "70.0 ms"] in [[row[0], *row[2:4]] for row in page.table(".threads")]
    page.click_text("longest 70.0 ms", ".wait")
    assert page.status()[:2] == ["blocked in futex", "70.0 ms, from 20.000000 ms"]

    page.run("location.hash = 'waits?select=30000000..40000000'")
    page.wait_for(".wait h3", "10.0 ms: front blocked")
    page.press("x", "1")
    page.click("#track option[value=states]")
    assert "fsync" in " ".join(name for row in page.frames() for name, _ in row)


def test_arguments_and_results_are_on_the_timeline(sonde, page):
    Path("app.c").write_text("""
        __attribute__((noipa)) int twice(int number, const char *word) { return 2 * number; }
        int main(void) { for (int i = 0; i < 5; i++) twice(i, "<b>"); }""")
    sonde("cc", "gcc", "-O1", "-g", "app.c", "-o", "app")
    sonde("record", "calls", "--args", "twice", "--", "./app")
    page.open()
    page.press("3", "/", "number=3", "\n")
    assert page.text("#matches-place") == "1 of 1"
    assert '(number=3, word="<b>") = 6' in page.status()


def test_source_and_instructions_are_those_of_annotate(sonde, page):
    path = KEPT["pt"]
    page.open(path)
    listing = embedded("extras")["listings"]["functions"][0]
    [expected] = sonde.json("annotate", listing["name"], path)["functions"]
    page.press("2")
    page.click_text(listing["name"], "#functions-rows")

    assert [(row[2], row[1]) for row in page.table(".instructions") if row[1]] == [
        (each["address"], f"{each['count']:,}") for each in expected["instructions"]
        if each["count"]]
    assert [(row[2], row[0]) for row in page.table(".source") if row[1]] == [
        (str(each["line"]), f"{each['count'] / expected['count']:.1%}")
        for each in expected["lines"] if each["count"]]

    page.open(KEPT["samples"])
    page.press("2")
    assert "cannot annotate" in page.text("#functions-detail")


def test_source_can_be_left_out(sonde):
    Path("app.c").write_text("volatile int secret;\nint main(void) { secret++; }\n")
    run("gcc", "-g", "-no-pie", "app.c", "-o", "app")
    Path("samples").write_text("0x" + re.search(r"(\w+) T main", run("nm", "app").stdout)[1] + "\n")
    command = ("view", "samples", "--elf", "app", "-o", "-")
    assert "secret++" in sonde(*command).stdout
    assert "secret++" not in sonde(*command, "--no-source").stdout


def two_versions():
    for path, lengths in {"old.sonde": {"parse": 10, "save": 5, "log": 1},
                          "new.sonde": {"parse": 16, "save": 3, "hash": 1}}.items():
        scene = scenes.Scene()
        scene.thread("main")
        for name, length in lengths.items():
            scene.call(name, length * MS)
        scene.save(path)


def test_a_comparison_is_that_of_sonde_diff(sonde):
    two_versions()
    sonde("view", "--no-open", "new.sonde", "--before", "old.sonde")
    assert embedded("extras")["comparison"]["diff"] == sonde.json("diff", "old.sonde", "new.sonde")

    assert "missing" in sonde("view", "new.sonde", "--before", "missing", status=1).stderr
    sonde("view", "new.sonde", "--before", KEPT["samples"], status=1)
    before = Path("old.sonde").read_bytes()
    refusal = sonde("view", "new.sonde", "--before", "old.sonde", "-o", "old.sonde", status=None)
    assert "would destroy" in refusal.stderr and Path("old.sonde").read_bytes() == before


@pytest.mark.unsanitized
def test_two_recordings_side_by_side(any_page):
    page = any_page
    two_versions()
    page.open("new.sonde", "--before", "old.sonde")
    page.click("#tab-compare")
    assert page.text("#compare .lead") == "16.0 ms → 20.0 ms, +25.0%"
    assert {row[-1]: row[2:4] for row in page.table(".changes")} == {
        "parse": ["+6.00 ms", "+60.0%"], "save": ["−2.00 ms", "−40.0%"],
        "hash": ["+1.00 ms", "new"], "log": ["−1.00 ms", "gone"]}
    page.click_text("save", ".changes")
    assert page.text("#functions-detail h2") == "save"


@pytest.mark.unsanitized
def test_the_timeline_says_why_it_is_longer_than_the_total(page):
    page.open(scenes.uneven(), "--thread", "slower")
    page.press("3")
    assert page.text("#timeline-length") == (
        "The timeline lasts 4.71 µs, which is more than the total of 2.70 µs, because it includes "
        "the probes' cost (2.01 µs).")

    page.open(scenes.shop(), "--thread", "front")
    page.press("3")
    assert page.text("#timeline-length").endswith("because it includes gaps (20.0 ms).")
    assert page.text("#scope-filter") == "Filtered by --thread front"


def test_arguments_stay_within_the_budget(sonde):
    Path("app.c").write_text("""
        __attribute__((noipa)) void take(const char *a, const char *b, const char *c) {}
        int main(void) {
            const char *text = "<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<";
            for (int i = 0; i < 30000; i++)
                take(text, text, text);
        }""")
    sonde("cc", "gcc", "-O1", "-g", "app.c", "-o", "app")
    sonde("record", "calls", "--args", "take", "--", "./app")
    sonde("view", "--no-open")
    assert Path("profile.html").stat().st_size < 3e6
    assert "leaves out the arguments and results" in " ".join(embedded("detail")["left_out"])


@pytest.mark.unsanitized
def test_a_long_list_of_callees_opens_on_request(page):
    scene = scenes.Scene()
    scene.thread("wide")
    scene.enter("main")
    for number in range(30):
        scene.call(f"callee{number}", 1, after=10)
    scene.leave()
    page.open(scene.save())
    page.press("2")
    assert len(page.table(".callees")) == 8
    page.click_text("Show all 30", "#functions-detail")
    assert len(page.table(".callees")) == 30


@pytest.mark.unsanitized
def test_estimated_totals_are_explained_as_in_the_report(sonde, page):
    Path("callgrind.out").write_text("events: Ir\nfn=main\n1 10\ncfn=work\ncalls=2 5\n1 90\n"
                                     "fn=work\n5 90\n")
    [caveat] = [line for line in sonde("report", "callgrind.out").stdout.splitlines()
                if "estimates" in line]
    page.open("callgrind.out")
    assert page.each("#flame-note") == [caveat]
    page.press("2")
    assert caveat in page.text("#functions-detail")
    page.press("5")
    assert caveat in page.text("#trust-text") and "probes" not in page.text("#trust-text")
