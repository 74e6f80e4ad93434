"""Moving about the page of `sonde view`, in Chromium and in Firefox: links, keys and selections."""

import re
import shlex

import pytest
import scenes
import states
from browsing import DOWN, ENTER, ESCAPE, SHIFT
from harness import wait_until
from scenes import KEPT, MS
from serving import Server

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """So many calls that the page merges them. Three of `tick` are a little longer than most."""
    scene = scenes.Scene()
    scene.thread("busy")
    scene.enter("main")
    for number in range(55_000):
        scene.enter("step", 150)
        scene.call("tick", {1000: 560, 30_000: 540, 40_000: 520}.get(number, 400), 100)
        scene.leave(350)
    scene.leave(100)
    for name in range(60):
        scene.thread(f"idle{name}")
        scene.call("nap", MS)
    return scene.save(tmp_path_factory.mktemp("crowd") / "crowd.sonde")


def selves(page):
    return {re.sub(r"scene\.c.*", "", row[-1]): row[0] for row in page.table("#functions-rows")}


def drag_out(page, row, start, end):
    actions = page.point(row, start).key_down(SHIFT).click_and_hold()
    page.point(row, end, actions).release().key_up(SHIFT).perform()


def go_back(page, address):
    page.run("history.back()")
    wait_until(lambda: page.address() == address, f"Back has led to {address}")


def test_the_address_restores_the_view_and_back_works(any_page):
    page = any_page
    page.open(scenes.shop())
    page.click("#flame-inverted")
    page.click_text("copy", "#flame-frames")
    page.find("#search").send_keys("ser")
    wait_until(lambda: "search=ser" in page.address(), "the address has the search")
    flame, frames = page.address(), page.frames()
    assert frames[1:3] == [[("copy", 100)], [("parse", 45), ("serve", 32), ("even", 23)]]

    page.click("#tab-timeline")
    whole = page.address()
    page.point(6, 0.5).perform()
    page.press(ENTER)
    fitted = page.address()
    page.press("f")
    page.reload()
    assert page.text("#timeline-range") == "--time 39.0ms..61.0ms" and page.status()[0] == "even"
    assert page.text("#scope-part") == "Selected: 20.0 ms from 40.0 ms"
    assert page.each("#search", "node.value") == ["ser"]

    go_back(page, fitted)
    assert page.each("#scope", "node.hidden") == [True]
    go_back(page, whole)
    assert page.text("#timeline-range") == "--time 0..100ms"
    go_back(page, flame)
    assert page.frames() == frames
    page.reload()
    assert page.frames() == frames and page.each(".frame.match") == ["serve"]


def test_old_and_senseless_links_open(any_page):
    page = any_page
    page.open(scenes.shop())
    home = page.run("return location.href")
    page.visit(f"{home}#timeline")
    assert page.text("#timeline-range") == "--time 0..100ms"

    for tab in ("flame", "functions", "timeline", "phases", "nowhere"):
        page.run("location.hash = arguments[0]", f"{tab}?zoom=9..1&select=x&span=9.9.9.9.9&frame=%&"
                 "function=no&sort=no&thread=no&of=no&among=1..2&search=[")
        wait_until(lambda: page.each("[aria-selected=true]", "node.id") == [
            "tab-flame" if tab == "nowhere" else f"tab-{tab}"], "the tab is shown")
    assert page.frames()[1] == [("main", 80), ("serve", 20)]


def test_keys_need_no_click_and_act_under_the_pointer(any_page):
    page = any_page
    page.open(scenes.shop())
    page.press("i")
    assert page.frames()[1][0] == ("copy", 44)
    page.press("i")
    page.hover(page.find_text("parse", "#flame-frames"))
    page.press(ENTER)
    assert page.frames()[2] == [("parse", 100)]
    page.press(ESCAPE)
    page.hover(page.find_text("serve", "#flame-frames"))
    page.press("c")
    assert page.text("#functions-detail h2") == "serve"

    page.hover(page.find_text("parse", "#functions-rows"))
    page.press("l")
    assert page.status()[:2] == ["parse", "40.0 ms, from 0"]

    page.press(ESCAPE)
    page.point(6, 0.64).perform()
    page.press("w", "w", "w")
    start, end = map(float, re.findall(r"(\d+\.\d+)ms", page.text("#timeline-range")))
    assert end - start == pytest.approx(12.5, abs=0.2)
    assert start + 0.64 * (end - start) == pytest.approx(64, abs=0.3)
    page.press("c")
    assert page.text("#functions-detail h2") == "openat"


def test_search_takes_globs_counts_and_steps_longest_first(any_page):
    page = any_page
    page.open(scenes.shop())
    page.press("2")
    for glob, found in {"*se": ["parse"], "[eo]*": ["even", "odd", "openat"], "?dd": ["odd"],
                        "[!a-o]*e": ["parse", "serve"], "c*x": []}.items():
        page.press("/", glob, ENTER)
        assert sorted(page.each("#functions-rows .name")) == found
    assert page.text("#matches-label") == "No matches"

    page.press("/", "C*Y", ENTER)
    assert page.text("#matches-label") == "1 function, 6 calls"
    seen = []
    for key in "nnnN":
        page.press(key)
        seen.append((page.text("#matches-place"), page.status()[1].split(",")[0]))
    assert seen == [("1 of 6", "14.0 ms"), ("2 of 6", "10.0 ms"), ("3 of 6", "5.00 ms"),
                    ("2 of 6", "10.0 ms")]


def test_a_maximum_and_a_bar_reach_calls_that_are_merged(any_page, crowd):
    page = any_page
    page.open(crowd)
    page.press("2")
    page.click_text("560 ns", "#functions-rows")
    assert page.status()[:2] == ["tick", "560 ns, from 1.000250 ms"]
    assert page.status_at(3, 0.5)[:2] == ["tick", "560 ns, from 1.000250 ms"]
    assert "merged" in page.status_at(2, 0.5)[2]
    assert page.text("#timeline-command") == f"sonde view {crowd} --serve"

    page.press("4", "/", "tick", ENTER)
    page.click("#latency button.bin[aria-label^='512 ns']")
    assert page.text("#matches-label") == "tick, 512 ns to 1.02 µs: 3 calls"
    page.press("n", "n")
    assert page.text("#matches-place") == "3 of 3" and page.status()[1].startswith("520 ns")
    page.reload()
    assert page.text("#matches-place") == "3 of 3" and page.status()[1].startswith("520 ns")


def test_calls_are_stepped_through_by_the_time_that_counts(page):
    """The timeline draws no hole for the recorder's bookkeeping, which a call's latency lacks."""
    scene = scenes.Scene()
    scene.thread("booked")
    for own, bookkeeping in [(9000, 3000), (5000, 0), (100, 8000), *[(110, 30)] * 3,
                             *[(200, 0)] * 4, *[(120, 0)] * 3]:
        scene.enter("serve", 10)
        if bookkeeping:
            scene.event(scenes.SKIP, scenes.SKIP_BOOKKEEPING, after=bookkeeping)
        scene.leave(own)
    page.open(scene.save())
    page.press("2")
    page.click_text("9.00 µs", "#functions-rows")
    assert page.status()[1:3] == ["12.0 µs, from 10 ns",
                                  "9.00 µs without preemptions, gaps and the recorder's time"]
    page.press("n")
    assert page.status()[1].startswith("5.00 µs")

    for bar, place in {"4.10 µs": "1 of 1", "128 ns": "1 of 3 kept"}.items():
        page.press("4")
        page.click(f"#latency button.bin[aria-label^='{bar}']")
        assert page.text("#matches-place") == place


def test_a_search_says_when_it_cannot_see_every_span(page, crowd):
    page.open(crowd)
    page.press("/", "an argument")
    assert page.text("#matches-label") == "No matches (the shortest spans are not searched)"


def test_a_selection_filters_the_other_tabs(sonde, any_page):
    page = any_page
    page.open(scenes.shop())
    page.click("#tab-timeline")
    drag_out(page, 7, 0.1, 0.5)
    start, end = map(int, re.search(r"select=(\d+)\.\.(\d+)", page.address()).groups())
    assert (start, end) == pytest.approx((10 * MS, 50 * MS), abs=MS / 2)

    page.run("location.hash = 'functions?select=12000000..95000000'")
    page.wait_for("#verdict", "Filtered")
    page.wait_for("#scope-part", "83.0 ms from 12.0 ms")
    exact = sonde.report("--time", "12ms..95ms")["functions"]
    assert selves(page) == {row["name"]: f"{row['self'] / MS:#.3g} ms" for row in exact}
    assert "which has every call here" in page.text("#scope-note")
    page.click_text("even", "#functions-rows")
    assert page.table(".callers") == [["20.0 ms", "100.0%", "5.00 ms", "1×", "main"],
                                      ["0 ns", "0.0%", "0 ns", "1×", "odd"]]
    page.press("1")
    assert page.frames()[1] == [("main", 89), ("serve", 11)]
    page.press("x")
    assert page.frames()[1] == [("main", 80), ("serve", 20)]


def test_a_selection_does_not_count_the_pieces_of_a_call(page):
    """As when an RTOS switches tasks, `task` leaves the stack and comes back within one call."""
    scene = scenes.Scene()
    scene.thread("switched")
    scene.enter("task")
    scene.call("work", 2 * MS)
    scene.event(scenes.SUSPEND, after=3 * MS)
    scene.enter("task", kind=scenes.RESUME)
    scene.leave(3 * MS)
    page.open(scene.save())
    page.run("location.hash = 'functions?select=0..8000000'")
    page.wait_for("#scope-part", "8.00 ms")
    assert [row[4:7] for row in page.table("#functions-rows")] == [["–", "–", "–"],
                                                                   ["1", "2.00 ms", "2.00 ms"]]


def test_an_approximate_selection_says_so_and_gives_the_command(sonde, page, crowd):
    page.open(crowd, "--thread", "bus?", "--time", "..40ms")
    assert page.text("#verdict").startswith("Filtered: --thread 'bus?' --time ..40ms")
    page.run("location.hash = 'functions?select=2000000..3000000'")
    page.wait_for("#scope-part", "1.00 ms")
    assert "every call" in page.text("#scope-note"), "these calls fit in the page"
    assert page.text("#verdict").startswith("Filtered: --thread 'bus?' --time 2.000ms..3.000ms")

    page.open(crowd, "--thread", "bus?")
    page.run("location.hash = 'functions?select=2000160..3000160'")
    page.wait_for("#verdict", "Approximate")
    assert "merged spans" in page.text("#scope-note")
    assert "Calls" not in page.each("#functions-head button")

    page.open(*shlex.split(page.text("#scope-command"))[2:])
    page.press("2")
    assert selves(page) == {"tick": "400 µs", "step": "450 µs", "main": "150 µs"}


def test_the_toolbar_and_the_panel_keep_their_places(any_page, crowd):
    page = any_page
    page.open(crowd)
    page.press("3")
    boxes = []
    for _ in range(4):
        boxes.append(page.find("#timeline-scroll").rect)
        page.press(*"wwwwww")
    assert boxes == boxes[:1] * 4

    page.open(KEPT["pt"])
    page.press("2")
    page.run("document.getElementById('functions-detail').style.height = '100px'")
    assert page.each("#functions-detail", "(node.scrollTop = 50, node.scrollTop)") == [50]
    page.press(DOWN)
    assert page.each("#functions-detail", "[node.scrollTop, node.scrollHeight > 200]") == [
        [0, True]]


# Lets a test hold the page's requests back, and see them.
HOLD_REQUESTS = """
    const send = window.fetch.bind(window);
    window.asked = [];
    window.held = [];
    window.fetch = request => {
      asked.push(request);
      return new Promise(resolve => held.push(() => resolve(send(request))));
    };"""


def settle(page):
    wait_until(lambda: not page.each("[aria-busy=true]"), "the server has answered")


def test_a_served_page_zooms_to_single_calls_and_selects_exactly(sonde, any_page, crowd):
    page, server = any_page, Server(sonde, crowd)
    page.visit(f"{server.address}#timeline?zoom=20000160..20010160")
    settle(page)
    assert page.status_at(3, 0.05)[:2] == ["tick", "400 ns, from 20.000410 ms"]
    assert "merged" not in page.text("#timeline-note")

    page.press(ENTER)
    settle(page)
    page.reload()
    settle(page)
    assert page.status()[:2] == ["tick", "400 ns, from 20.000410 ms"]

    page.run("location.hash = 'functions?select=2000160..3000160'")
    page.wait_for("#summary", "1.00 ms of")
    assert selves(page) == {"tick": "400 µs", "step": "450 µs", "main": "150 µs"}
    assert page.text("#verdict") == "Filtered: --time 2.00016ms..3.00016ms"
    page.click("#functions-rows tr:nth-child(2) .link")
    assert page.status()[:2] == ["tick", "400 ns, from 2.000410 ms"]
    settle(page)
    server.stop()


def test_a_served_page_asks_for_one_view_at_a_time(sonde, page, crowd):
    server = Server(sonde, crowd)
    page.visit(f"{server.address}#timeline")
    settle(page)
    page.run(HOLD_REQUESTS)
    page.point(2, 0.5).perform()
    page.press(*"w" * 13, *"d" * 6)
    [first] = page.run("return asked")
    assert int(re.search(r"&tracks=(\d+)", first)[1]) < 30, "of 61"
    assert "merged" in page.status_at(2, 0.4)[2], "the page's own spans stay meanwhile"

    page.run("location.hash = 'timeline?zoom=1000000..1003000'")
    page.wait_for("#timeline-range", "--time 1.00000ms")
    page.run("held.shift()()")
    wait_until(lambda: len(page.run("return asked")) == 2, "the last view is asked for")
    assert "from=999250&" in page.run("return asked")[1]
    assert page.status_at(3, 0.2)[0] != "tick", "the stale reply has added no row"

    page.point(1, 0.5).perform()
    page.run("held.shift()()")
    settle(page)
    assert page.status_at(3, 0.2)[:2] == ["tick", "560 ns, from 1.000250 ms"]
    assert len(page.run("return asked")) == 2
    server.stop()


def test_a_served_page_says_when_the_server_refuses_or_is_gone(sonde, any_page, crowd, tmp_path):
    page = any_page
    (tmp_path / "profile.sonde").write_bytes(crowd.read_bytes())
    server = Server(sonde)
    page.visit(f"{server.address}#timeline")
    settle(page)

    scenes.shop()
    page.run("location.hash = 'timeline?select=2000160..3000160'")
    page.wait_for("#scope-note", "refused: profile.sonde has changed")
    assert page.text("#verdict").startswith("Approximate")

    server.stop()
    page.press(*"w" * 12)
    page.wait_for("#timeline-note", "The server does not answer")
    settle(page)
    assert page.status_at(1, 0.5)[0] == "main"
    assert all("Failed to load resource" in error for error in page.errors())


def test_only_a_served_page_may_connect(sonde):
    def policy(html):
        return re.search(r"connect-src ([^;\"]*)", html)[1]

    server = Server(sonde, scenes.shop())
    assert policy(server.get()[1]) == "'self'"
    assert policy(sonde("view", "-o", "-").stdout) == "'none'"
    server.stop()


# Checks each text that is in the document, and each that is painted on the canvas from now on.
CONTRAST = """
    const probe = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const blend = colours => {
      probe.clearRect(0, 0, 1, 1);
      for (const colour of colours) {
        probe.fillStyle = colour;
        probe.fillRect(0, 0, 1, 1);
      }
      return [...probe.getImageData(0, 0, 1, 1).data].slice(0, 3);
    };
    const luminance = colours => blend(colours).map(value => value / 255)
      .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
      .reduce((sum, value, index) => sum + value * [0.2126, 0.7152, 0.0722][index], 0);
    const note = (where, text, ink, grounds) => {
      const [low, high] = [luminance(grounds), luminance([...grounds, ink])].sort((a, b) => a - b);
      window.ratios.push([(high + 0.05) / (low + 0.05), where, text]);
    };
    const groundsOf = element => {
      const style = element && getComputedStyle(element);
      if (style && style.opacity !== "1")
        throw new Error(`the opacity of ${element.className} is not allowed for`);
      return style ? [...groundsOf(element.parentElement), style.backgroundColor] : [];
    };

    window.ratios = window.ratios || [];
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (let node; node = walker.nextNode();) {
      const element = node.parentElement, style = getComputedStyle(element);
      const bar = /rgba?\\([^)]*\\)/.exec(style.backgroundImage) || [];
      if (node.data.trim() && element.getClientRects().length) {
        note("text", node.data, style.color, groundsOf(element));
        note("text", node.data, style.color, [...groundsOf(element), ...bar]);
      }
    }

    const pens = CanvasRenderingContext2D.prototype;
    window.fillText = window.fillText || pens.fillText;
    pens.fillText = function (text, x, y) {
      const middle = x + this.measureText(text).width / 2;
      probe.clearRect(0, 0, 1, 1);
      probe.drawImage(this.canvas, Math.floor(middle), Math.floor(y), 1, 1, 0, 0, 1, 1);
      const [r, g, b, a] = probe.getImageData(0, 0, 1, 1).data;
      note("canvas", text, this.fillStyle,
           [...groundsOf(this.canvas), `rgba(${r}, ${g}, ${b}, ${a / 255})`]);
      window.fillText.call(this, text, x, y);
    };
    return window.ratios.splice(0);"""


def palette():
    """A function of every hue, each wide enough for its label."""
    scene = scenes.Scene()
    scene.thread("colours")
    for column in range(10):
        for row in range(25):
            scene.enter(f"f{column}_{row}")
        for row in range(25):
            scene.leave(0 if row else MS)
    return scene.save("palette.sonde")


def test_labels_have_a_contrast_of_4_5(page, crowd):
    views = {
        (palette(),): ["flame", "timeline"],
        (states.office("office.sonde"), "--show", "both"): ["flame", "timeline", "waits"],
        (KEPT["swo"],): ["timeline", "phases"],
        (crowd,): ["timeline?zoom=0..20000"],
        (scenes.shop(), "--before", crowd): [
            "flame?frame=main%0Aparse&search=copy", "functions?select=0..90000000", "latency",
            "timeline?select=30000000..90000000", "timeline?search=a", "trust", "compare"],
    }
    ratios = []
    for arguments, addresses in views.items():
        page.open(*arguments)
        for address in addresses:
            page.run("history.replaceState(null, '', arguments[0]);"
                     "dispatchEvent(new PopStateEvent('popstate'))", f"#{address}")
            for _ in ("light", "dark", "light"):
                ratios += page.run(CONTRAST)
                page.run("document.getElementById('theme').click()")

    assert {"f9_24", "gap: events are missing here", "running", "load"} <= {
        text for _, where, text in ratios if where == "canvas"}
    assert sorted(each for each in ratios if each[0] < 4.5)[:10] == []
