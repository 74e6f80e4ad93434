"""Each export is read by the tool that it is for, whose figures must be sonde's."""

import json
import re
import shutil
import tarfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import scenes
import states
from harness import lacks, need, run, wait_until
from scenes import KEPT, MS, SHOWN
from tracing import compile_program, record

SPEEDSCOPE = "speedscope@1.25.0"
FORMATS = ["folded", "svg", "pprof", "chrome", "speedscope", "callgrind", "dot"]
SVG = "{http://www.w3.org/2000/svg}"
MADE = {"shop": scenes.shop, "hostile": scenes.hostile, "weighed": scenes.weighed,
        "uneven": scenes.uneven}


@pytest.fixture(params=[*KEPT, *MADE])
def recording(request, sonde):
    return KEPT.get(request.param) or MADE[request.param]()


def export(sonde, form, *arguments):
    sonde("export", *arguments, "--to", form, "-o", f"out.{form}")
    return Path(f"out.{form}")


def figures(sonde, key, *arguments):
    """By name as it is shown, without the zeros."""
    shown = {raw.decode(errors="backslashreplace"): text for raw, text in scenes.HOSTILE.items()}
    sums = Counter()
    for row in sonde.report(*arguments)["functions"]:
        sums[shown.get(row["name"]) or row["name"]] += row[key] or 0
    return +sums


def pprof_top(path, *options):
    need("go")
    text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=0", "-unit=ns",
               *options, path).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", text, re.M)
    return [+Counter({row[2]: int(row[column]) for row in rows}) for column in (0, 1)]


def test_pprof(sonde, recording):
    flat, cumulative = pprof_top(export(sonde, "pprof", recording))
    assert flat == figures(sonde, "self", recording)
    assert cumulative == figures(sonde, "total", recording)


def test_pprof_has_calls_threads_and_gaps(sonde):
    path = export(sonde, "pprof", scenes.shop())
    assert pprof_top(path, "-sample_index=calls")[0] == figures(sonde, "calls")
    assert pprof_top(path, "-tagfocus=thread=back")[0] == {"copy": 14 * MS, "serve": 6 * MS}
    assert "30 events lost" in run("go", "tool", "pprof", "-comments", path).stdout


def test_pprof_has_both_units_of_samples(sonde):
    path = export(sonde, "pprof", KEPT["samples"])
    assert pprof_top(path, "-sample_index=cpu")[0] == figures(sonde, "self", KEPT["samples"],
                                                              "--unit", "ns")


@pytest.mark.parametrize("key, inclusive", [("self", "no"), ("total", "yes")])
def test_callgrind(sonde, recording, key, inclusive):
    need("callgrind_annotate")
    result = run("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no",
                 f"--inclusive={inclusive}", export(sonde, "callgrind", recording))
    found = Counter()
    for count, name in re.findall(r"^ *([\d,]+)  [^:\n]*:(.*) \[.*\]$", result.stdout, re.M):
        found[name] += int(count.replace(",", ""))
    total = sonde.report(recording)["total"]

    assert result.stderr == "" and f"{total:,}  PROGRAM TOTALS" in result.stdout
    assert found.pop("[all]", 0) == (total if key == "total" else 0)
    assert +found == figures(sonde, key, recording)


def graphviz(path):
    need("dot")
    result = run("dot", "-Tjson", path)
    assert result.stderr == ""
    return json.loads(result.stdout)


def drawn_lines(thing):
    return [step["text"] for step in thing["_ldraw_"] if step["op"] == "T"]


def test_dot(sonde, recording):
    nodes = graphviz(export(sonde, "dot", recording))["objects"]
    for key in ("self", "total"):
        drawn = Counter({drawn_lines(node)[0]: int(node[key]) for node in nodes})
        assert +drawn == figures(sonde, key, recording)


def test_dot_draws_calls_and_says_what_is_missing(sonde):
    graph = graphviz(export(sonde, "dot", scenes.shop()))
    names = [drawn_lines(node)[0] for node in graph["objects"]]
    edges = {(names[edge["tail"]], names[edge["head"]]): drawn_lines(edge)
             for edge in graph["edges"]}
    assert len(edges) == 8 and edges["parse", "copy"] == [" 20.0 ms (20.0%)", " 4 calls"]
    assert "30 events lost" in drawn_lines(graph)[1]


def test_dot_sums_up_the_functions_that_it_leaves_out(sonde):
    scene = scenes.Scene()
    scene.thread("wide")
    for length in range(1, 201):
        scene.call(f"f{length}", length)
    nodes = graphviz(export(sonde, "dot", scene.save()))["objects"]
    assert len(nodes) == 81 and drawn_lines(nodes[-1])[0] == "120 more"
    assert sum(int(node["self"]) for node in nodes) == sonde.report()["total"]


def test_folded(sonde, recording):
    leaves = Counter()
    for line in export(sonde, "folded", recording).read_text().splitlines():
        stack, value = line.rsplit(" ", 1)
        leaves[stack.split(";")[-1].replace("\\x3b", ";")] += int(value)
    assert leaves == figures(sonde, "self", recording)


def test_svg_widths_are_the_trees_totals(sonde, recording):
    report = sonde.report(recording)
    total, tree = report["total"], sonde("tree", recording, "--format", "json", status=None)
    paths = (json.loads(tree.stdout)["paths"] if "no stacks" not in tree.stderr
             else [{**row, "depth": 1} for row in report["functions"]])
    paths = [path for path in paths if path["total"] * 11800 >= total]
    base, *boxes = ElementTree.parse(export(sonde, "svg", recording)).iterfind(f"{SVG}g/{SVG}rect")
    whole, floor = float(base.get("width")), int(base.get("y"))

    assert [(floor - int(box.get("y"))) // 17 for box in boxes] == [p["depth"] for p in paths]
    assert [float(box.get("width")) for box in boxes] == pytest.approx(
        [whole * path["total"] / total for path in paths], abs=0.01)


def test_svg_in_a_browser_keeps_names_as_text(sonde, chromium):
    chromium.get(export(sonde, "svg", scenes.hostile()).resolve().as_uri())
    tags, titles = chromium.execute_script("""
        const all = selector => [...document.querySelectorAll(selector)];
        return [all("*").map(node => node.tagName), all("title").map(node => node.textContent)];""")
    assert set(tags) == {"svg", "style", "rect", "text", "g", "title"}
    assert {title.rsplit(" (", 1)[0] for title in titles} == SHOWN | {"all", "main"}


def devtools_frames(chromium, path):
    """(name, depth, length, self) of each frame, as the Performance panel's engine nests them."""
    chromium.get("devtools://devtools/bundled/devtools_app.html")
    frames = chromium.execute_async_script("""
        const [text, done] = arguments;
        import("./models/trace/trace.js").then(async ({TraceModel}) => {
          const model = TraceModel.Model.createWithAllHandlers();
          await model.parse(JSON.parse(text).traceEvents);
          const trace = model.parsedTrace();
          done([...(trace.data || trace).Renderer.entryToNode].filter(([event]) => event.ph !== "i")
            .map(([event, node]) => [event.name, node.depth, event.dur, node.selfTime]));
        }).catch(error => done(`${error}`));""", path.read_text())
    assert isinstance(frames, list), frames
    return [(name, depth, round(length * 1000), round(own * 1000))
            for name, depth, length, own in frames]


def test_chrome_in_devtools(sonde, chromium):
    compile_program(sonde, "threads.c")
    record(sonde, 2, 2, 50)
    frames = devtools_frames(chromium, export(sonde, "chrome"))
    selves = Counter()
    for name, _, _, own in frames:
        selves[name] += own

    assert Counter(frame[0] for frame in frames) == figures(sonde, "calls")
    # A timeline has no holes where the probe took a new block; the report leaves that time out.
    expected = figures(sonde, "self", "--raw")
    assert all(selves[name] >= expected[name] for name in expected)


def test_chrome_totals_and_nesting(sonde, chromium):
    frames = devtools_frames(chromium, export(sonde, "chrome", scenes.shop()))
    selves = Counter()
    for name, _, _, own in frames:
        selves[name] += own
    assert selves == figures(sonde, "self") + Counter(main=20 * MS), "only the gap is more"
    assert ("even", 3, 10 * MS, 0) in frames and ("copy", 4, 10 * MS, 10 * MS) in frames

    events = json.loads(Path("out.chrome").read_text())["traceEvents"]
    assert [(event["ph"], event["name"], event["ts"]) for event in events
            if event["ph"] in "ibe"] == [
        ("i", "parsed", 40000), ("i", "gap: events are missing here", 68000), ("b", "load", 0),
        ("e", "load", 40000)]
    assert [event["args"] for event in events if event["name"] == "openat" and "args" in event] == [
        {"error": "ENOENT"}]


@pytest.mark.unsanitized
def test_chrome_has_states_and_wake_ups(sonde, chromium):
    path = export(sonde, "chrome", states.office())
    lengths = Counter()
    for name, depth, length, _ in devtools_frames(chromium, path):
        lengths[name, depth] += length / MS
    assert lengths == {("running", 0): 76, ("ready", 0): 2, ("blocked", 0): 474, ("front", 0): 20,
                       ("think", 1): 20}

    events = json.loads(path.read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert [(event["ph"], event["id"], event["ts"], tracks[event["tid"]])
            for event in events if event["name"] == "wake-up"][:4] == [
        ("s", 1, 70000, "states of thread 10 (back)"),
        ("f", 1, 70000, "states of thread 9 (middle)"),
        ("s", 2, 90000, "states of thread 9 (middle)"),
        ("f", 2, 90000, "states of thread 8 (front)")]
    assert {"preempted": False, "syscall": "fsync", "function": "save", "file": "/db",
            "waker": "[interrupt]"} in [event.get("args") for event in events]


def test_svg_tells_waits_from_work(sonde):
    boxes = ElementTree.parse(export(sonde, "svg", states.office(), "--show", "both"))
    fills = {box.findtext(f"{SVG}title").rsplit(" (")[0]: box.find(f"{SVG}rect").get("fill")
             for box in boxes.iterfind(f"{SVG}g")}
    assert fills["fsync [blocked]"].endswith("f0") and fills["think"].startswith("#f0")


def test_chrome_keeps_names_as_text(sonde, chromium):
    frames = devtools_frames(chromium, export(sonde, "chrome", scenes.hostile()))
    assert {frame[0] for frame in frames} == SHOWN | {"main"}


@pytest.mark.parametrize("source", ["samples", "gdb", "swo"])
def test_chrome_accounts_for_every_sample(sonde, source):
    events = json.loads(export(sonde, "chrome", KEPT[source]).read_text())["traceEvents"]
    stacks, totals = {}, Counter()
    for event in (event for event in events if event.get("cat") == "sample"):
        stack = stacks.setdefault(event["tid"], [])
        if event["ph"] == "B":
            stack.append(event)
            continue
        begun = stack.pop()
        assert begun["name"] == event["name"] and begun["ts"] <= event["ts"]
        if all(outer["name"] != event["name"] for outer in stack):
            totals[event["name"]] += event["args"]["samples"]
    assert totals == figures(sonde, "total", KEPT[source], "--unit", "samples")


def test_a_sampled_frame_ends_when_its_thread_goes_idle(sonde):
    scene = scenes.Scene(scenes.SAMPLES | scenes.STACKS | scenes.TIMELINE)
    scene.thread("sleepy")
    for leaf, after in [("a", 0), ("a", 1), ("b", 1), ("b", 50), ("b", 1)]:
        scene.sample(["main", leaf], after * MS)
    events = json.loads(export(sonde, "chrome", scene.save()).read_text())["traceEvents"]
    assert [(event["ph"], event["name"], event["ts"] / 1000) for event in events[1:9]] == [
        ("B", "main", 0), ("B", "a", 0), ("E", "a", 2), ("B", "b", 2), ("E", "b", 3),
        ("E", "main", 3), ("B", "main", 52), ("B", "b", 52)]


def test_chrome_keeps_merged_files_on_tracks_of_their_own(sonde):
    trace = export(sonde, "chrome", scenes.shop(), "profile.sonde")
    events = json.loads(trace.read_text())["traceEvents"]
    assert len({event["tid"] for event in events if event["ph"] == "B"}) == 4


def test_chrome_needs_a_timeline(sonde):
    result = sonde("export", KEPT["syscalls"], "--to", "chrome", "-o", "out", status=1)
    assert "holds totals" in result.stderr and not Path("out").exists()


@pytest.fixture(scope="session")
def speedscope(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speedscope")
    if not shutil.which("npm") or run("npm", "pack", "--prefer-offline", "--fetch-retries=0",
                                      SPEEDSCOPE, cwd=folder, status=None).returncode:
        lacks(f"{SPEEDSCOPE}, from npm,")
    with tarfile.open(next(folder.glob("*.tgz"))) as archive:
        archive.extractall(folder)
    return (folder / "package" / "dist" / "release" / "index.html").as_uri()


def sandwich(chromium, speedscope, path):
    """The rows in sight in speedscope's table of the first profile, as {name: (total, self)}."""
    def text():
        return chromium.find_element("tag name", "body").text

    chromium.get(speedscope)
    wait_until(lambda: chromium.find_elements("id", "file"), "speedscope has started")
    chromium.find_element("id", "file").send_keys(str(path.resolve()))
    wait_until(lambda: "Sandwich" in text(), "speedscope has read the file")
    chromium.find_element("tag name", "body").send_keys("3")
    wait_until(lambda: "%)\n" in text(), "speedscope shows its table")
    return {name: (total, own) for total, own, name
            in re.findall(r"^(\S+) \(.*%\)\n(\S+) \(.*%\)\n(.*)$", text(), re.M)}


def test_speedscope_shows_the_same_times(sonde, chromium, speedscope):
    path = export(sonde, "speedscope", scenes.shop())
    assert sandwich(chromium, speedscope, path) == {
        name: (f"{row['total'] / MS:.2f}ms", f"{row['self'] / MS:.2f}ms")
        for name, row in sonde.rows("--thread", "front").items()}
    assert [(each["name"], each["endValue"]) for each in json.loads(path.read_text())["profiles"]
            ] == [("thread 7 (front)", 80 * MS), ("thread 8 (back)", 20 * MS)]


def test_speedscope_has_the_reports_figures(sonde, recording):
    document = json.loads(export(sonde, "speedscope", recording).read_text())
    leaves = Counter()
    for profile in document["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"]):
            leaves[document["shared"]["frames"][stack[-1]]["name"]] += weight
    assert leaves == figures(sonde, "self", recording)


@pytest.mark.parametrize("form", ["speedscope", "folded"])
def test_speedscope_shows_the_same_samples(sonde, chromium, speedscope, form):
    rows = sonde.rows(KEPT["gdb"])
    assert sandwich(chromium, speedscope, export(sonde, form, KEPT["gdb"])) == {
        name: (str(row["total"]), str(row["self"])) for name, row in rows.items()}


def test_speedscope_keeps_names_as_text(sonde, chromium, speedscope):
    rows = sandwich(chromium, speedscope, export(sonde, "speedscope", scenes.hostile()))
    assert set(rows) == SHOWN | {"main"}


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "pprof"])
def test_text_formats_are_safe_on_a_terminal(sonde, form):
    result = sonde("export", scenes.hostile(), "--to", form, text=False)
    assert not re.search("[\0-\t\v-\x1f\u202e]", (result.stdout + result.stderr).decode())


def test_deep_stacks_are_cut_and_lose_nothing(sonde):
    result = sonde("export", scenes.deep(3000), "--to", "pprof", "-o", "out")
    assert "deeper than 2,048" in result.stderr
    assert pprof_top("out")[0] == figures(sonde, "self") == {"dive": 5999}


@pytest.mark.parametrize("form", FORMATS)
def test_empty_and_deep_profiles_and_a_full_disk(sonde, form):
    assert export(sonde, form, scenes.empty()).exists()
    assert export(sonde, form, scenes.deep(3000)).stat().st_size
    assert "No space" in sonde("export", "--to", form, "-o", "/dev/full", status=1).stderr


def test_the_recording_is_never_overwritten(sonde):
    before = Path(scenes.shop()).read_bytes()
    for command in (["export", "--to", "svg"], ["view"]):
        assert "would destroy" in sonde(*command, "-o", "./profile.sonde", status=1).stderr
    assert Path("profile.sonde").read_bytes() == before


def test_nor_is_anything_else_that_is_read(sonde):
    before = Path(scenes.shop()).read_bytes()
    Path("list.nm").write_text("00001000 T main\n")
    Path("profile.sonde.old").write_bytes(before)

    with open("profile.sonde") as file:
        sonde("export", "-", "--to", "folded", "-o", "profile.sonde", stdin=file, status=1)
    sonde("view", "--symbols", "list.nm", "-o", "list.nm", status=1)
    for command in ("import", "archive"):
        assert "would destroy" in sonde(command, "profile.sonde.old", "-o", "profile.sonde",
                                        status=1).stderr
    assert Path("profile.sonde").read_bytes() == Path("profile.sonde.old").read_bytes() == before
    assert Path("list.nm").read_text() == "00001000 T main\n"
