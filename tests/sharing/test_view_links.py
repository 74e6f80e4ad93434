"""Every figure of the page leads to its calls, and what it leads to can be read."""

import re

import pytest
import scenes
import states
from browsing import embedded
from scenes import MS
from serving import Server

WITH_RESULTS = scenes.CALL_COUNTS | scenes.STACKS | scenes.TIMELINE | scenes.RESULTS


@pytest.mark.parametrize("options", [[], ["--raw"]], ids=str)
def test_bars_lead_to_calls_that_are_mostly_the_tracers_cost(page, options):
    """As measured, all are in one bar. Less the cost, they are in five."""
    scene = scenes.Scene(WITH_RESULTS)
    scene.thread("app", probe_cost=256)
    for own in (3, 10, 20, 40, *[200] * 5):
        scene.enter("getpid", 1000)
        scene.leave(256 + own, values=[0, 0, 7])
    page.open(scene.save(), *options)

    page.press("4")
    bars = page.each("#latency button.bin", "node.ariaLabel.split(':')[0]")
    assert len(bars) == (1 if options else 5)
    for bar in bars:
        page.press("4")
        page.click(f"#latency button.bin[aria-label^='{bar}']")
        assert page.text("#matches-place").startswith("1 of"), bar


@pytest.mark.unsanitized
def test_a_search_counts_the_errors_that_the_timeline_has_merged(page):
    scene = scenes.Scene(WITH_RESULTS)
    scene.thread("app")
    for number in range(120_000):
        scene.enter("openat", 10)
        scene.leave(100, values=[0, 2 * (number % 1000 == 0), 0])
    page.open(scene.save())
    page.press("/", "ENOENT")
    assert page.text("#matches-label") == "120 calls"


def phases():
    scene = scenes.Scene()
    scene.thread("app")
    scene.call("prepare", 10 * MS)
    scene.call("serve", 90 * MS)
    scene.note(6, "start", 7, 0, 5 * MS, 0)
    scene.note(6, "load", 7, 10 * MS, 90 * MS, 0)
    return scene.save()


def test_a_window_of_time_cuts_a_phase_at_both_ends(page):
    page.open(phases(), "--time", "20ms..30ms")
    page.click("#tab-phases")
    assert page.each(".phases td:nth-child(5) button") == ["90.0 ms"]
    page.click(".phases td:nth-child(5) button")
    assert page.status() == ["load", "10.0 ms, from 20.000000 ms", "cut by --time from 90.0 ms"]


def test_a_phase_with_none_of_the_filtered_calls_is_on_the_timeline(page):
    page.open(phases(), "--focus", "serve")
    page.click("#tab-phases")
    page.click(".phases td:nth-child(5) button")
    assert page.status() == ["start", "5.00 ms, from 0"]


@pytest.mark.unsanitized
def test_a_maximum_is_shown_with_its_callees_and_without_its_probes(page):
    scene = scenes.Scene()
    for number in range(60):
        scene.thread(f"idle{number}", probe_cost=100)
        scene.call("nap", MS)
        if number == 30:
            scene.enter("handle")
            for _ in range(4):
                scene.call("step", 200, 200)
            scene.leave(200)
    page.open(scene.save())
    page.run("location.hash = 'functions?search=handle'")
    page.wait_for("#matches-label", "1 function")
    page.click("#functions-rows .link")

    assert page.status()[1:3] == ["1.80 µs, from 1.000000 ms", "at most 900 ns without the probes"]
    assert page.run("""const {rows, painter, chosen} = views.get("timeline");
                       return painter.rowsInSight()[1] - rows.indexOf(chosen)""") > 8

    page.run("location.hash = 'timeline'; document.getElementById('timeline-scroll').scrollTop = 0")
    page.wait_for("#timeline-range", "--time 0")
    page.point(25, 0.5).click().perform()
    assert page.status()[0] == "nap"
    assert page.each("#timeline-scroll", "node.scrollTop") == [0], "a clicked row stays in place"


@pytest.mark.unsanitized
def test_long_names_lose_their_template_arguments(page):
    key = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
    names = {
        f"std::map<{key}, int>::operator[]({key} const&)": "std::map<…>::operator[](…)",
        f"Stream<{key} >::operator<<(int)": "Stream<…>::operator<<(int)",
        f"Pointer<{key} >::operator->() const": "Pointer<…>::operator->() const",
        "Small<int>::get(int)": "Small<int>::get(int)",
    }
    scene = scenes.Scene()
    scene.thread("app")
    for rank, name in enumerate(names):
        scene.call(name, (9 - rank) * MS)
    page.open(scene.save())

    page.press("2")
    shown = page.each("#functions-rows .name", "[node.title || node.textContent, node.textContent]")
    assert dict(shown) == names
    page.click("#functions-rows .link")
    assert page.status()[:2] == ["std::map<…>::operator[](…)", "9.00 ms, from 0"]


def samples_and_syscalls(path):
    """No sample is as early as `execve` or as late as `read`, and `sleeper` has none."""
    run = states.Run(wakers=False, states_kind=states.SYSCALL_TRACK)
    run.samples("app").sample(10, "main").sample(11, "main")
    run.track("app", 1).call(2, 3, "execve").call(12, 8, "read")
    run.track("sleeper", 1).call(11, 4, "wait4")
    return run.save(path)


@pytest.mark.parametrize("files", [1, 2])
def test_a_maximum_of_another_track_leads_to_its_call(page, files):
    page.open("--track", "samples", *(samples_and_syscalls(f"{n}.sonde") for n in range(files)))
    page.click("#track option[value=syscalls]")
    tracks = [track["name"] for track in embedded("detail")["timeline"]["tracks"]]

    for name, thread, start, length in [("execve", "app", 2, 3), ("read", "app", 12, 8),
                                        ("wait4", "sleeper", 11, 4)]:
        page.click("#tab-functions")
        row = [name in "".join(cells) for cells in page.table("#functions-rows")].index(True)
        page.click(f"#functions-rows tr:nth-child({row + 1}) .link")
        assert page.status()[:2] == [name, f"{length}.00 ms, from {start}.000000 ms"]
        assert thread in tracks[int(re.search(r"span=(\d+)", page.address())[1])]

        first, last = re.findall(r"[\d.]+", page.text("#timeline-range").replace("..", " "))
        assert float(first) <= start and start + length <= float(last), "it is in view"

    assert page.text("#timeline-command").endswith("--track syscalls")


def test_a_selection_of_merged_files_keeps_calls_in_their_threads(sonde):
    """Only `front` runs that late, and each file has a thread `back` after it."""
    server = Server(sonde, "--", scenes.shop(), scenes.shop())
    tracks = [track["name"] for track in server.embedded("detail")["timeline"]["tracks"]]
    longest = server.json("data", from_=45 * MS, to=80 * MS)["detail"]["longest"]
    assert [tracks[track] for track in sorted(set(longest[1::9]))] == ["thread 7 (front)"] * 2
    server.stop()
