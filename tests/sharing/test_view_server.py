"""The server behind `sonde view --serve`: what it answers, and whom."""

import functools
import os
import random
import resource
import socket
from pathlib import Path

import pytest
from harness import wait_until
from scenes import KEPT, MARK, Scene
from serving import Server, Span


def add_random_calls(scene, dice, spans, depth, budget):
    """Bursts of short calls, with long silences between some of them."""
    name = f"f{dice.randrange(20)}"
    scene.enter(name, dice.choice([1, 3, 20, 200]) if dice.random() > 1e-3 else 10**7)
    start = scene.time
    while budget > 1:
        part = dice.randint(1, budget - 1 if depth < 6 else 1)
        add_random_calls(scene, dice, spans, depth + 1, part)
        budget -= part
    scene.leave(dice.randint(1, 50))
    spans.append(Span(name, depth, start, scene.time, 1))


@functools.cache
def long_scene():
    """The file, with calls for three levels of the span store, and each thread's calls."""
    scene, dice, threads = Scene(), random.Random(1), []
    for count in (70_000, 5_000):
        scene.thread("worker")
        scene.event(MARK, text=b"start")
        threads.append([])
        add_random_calls(scene, dice, threads[-1], 0, count)
    scene.save("long.sonde")
    return Path("long.sonde").read_bytes(), threads


def touching(spans, start, end):
    return [span for span in spans if span.start <= end and span.end >= start]


@pytest.fixture
def small(sonde):
    scene = Scene()
    scene.thread("main")
    scene.call("first", 1000)
    scene.call("second", 3000)
    scene.note(6, "a*", 7, 0, 1000, 0)
    scene.note(6, "ab", 7, 1000, 3000, 0)
    scene.save()
    return scene


def test_every_zoom_has_the_calls_that_are_wide_enough_to_see(sonde):
    contents, threads = long_scene()
    Path("profile.sonde").write_bytes(contents)
    server, dice = Server(sonde), random.Random(2)

    for width in [10**power for power in range(1, 10)] * 4:
        start = max(0, dice.choice(threads[0]).end - dice.randrange(width))
        resolution, tracks = server.calls(start, start + width, 1000)
        assert resolution == width // 1000

        for got, thread in zip(tracks, threads, strict=True):
            calls = touching(thread, start, start + width)
            nearby = touching(thread, start - resolution, start + width + resolution)
            wide = {span for span in calls if span.end - span.start >= resolution}
            assert wide <= {span for span in got if span.count == 1} <= set(nearby)
            assert resolution or got == calls
            assert sum(span.count for span in got if not span.depth) == sum(
                not span.depth for span in calls)
    server.stop()


def test_merged_spans_count_their_calls_and_hidden_tracks_are_empty(sonde):
    scene = Scene()
    for name in "ab":
        scene.thread(name)
        for number in range(20_000):
            scene.call("slow" if number == 12_345 else "quick", 9 if number == 12_345 else 5, 5)
    scene.save()
    server = Server(sonde)

    _, (hidden, shown) = server.calls(0, scene.time, 10, first_track=1, tracks=1)
    assert not hidden and len(shown) <= 11 and sum(span.count for span in shown) == 20_000
    assert [span.name for span in shown].count("slow") == 1
    server.stop()


@pytest.mark.parametrize("source", KEPT)
def test_a_view_of_everything_is_the_pages_own_timeline(sonde, source):
    server = Server(sonde, KEPT[source])
    own = server.embedded("detail")["timeline"] or {"tracks": []}
    whole = server.json("timeline", from_=0, to=1 << 50, pixels=1)["timeline"]
    assert [track["name"] for track in whole["tracks"]] == [
        track["name"] for track in own["tracks"]]
    assert server.json("data")["report"] == server.embedded("report")
    server.stop()


def test_a_stretch_or_a_phase_has_a_report_of_its_own(sonde, small):
    def selves(**selection):
        return {row["name"]: row["self"]
                for row in server.json("data", **selection)["report"]["functions"] if row["total"]}

    server = Server(sonde)
    assert selves(from_=500, to=1200) == {"first": 500, "second": 200}
    assert selves(phase="a*") == {"first": 1000}
    assert selves(phase="ab", from_=0, to=1500) == {"second": 500}

    small.call("third", 1)
    small.save()
    status, text = server.get("data", phase="ab")
    assert status == 409 and "has changed" in text
    assert [span.name for span in server.calls(0, 5000, 5000)[1][0]] == ["first", "second"]
    server.stop()


def test_a_selection_stays_within_the_command_lines_filters(sonde, small):
    server = Server(sonde, "--time", "..2us", "--hide", "first", "--phase", "ab")
    assert server.json("data", from_=0, to=10**6)["report"]["total"] == 1000
    assert server.get("data", phase="a*")[0] == server.get("data", from_=5000, to=6000)[0] == 400
    server.stop()


def test_only_the_printed_address_gets_in(sonde, small):
    server, other = Server(sonde), Server(sonde)
    origin = f"http://127.0.0.1:{server.port}"

    def status(path=server.prefix, **headers):
        code, text = server.ask(path, **headers)
        assert ("second" in text) == (code == 200)
        return code

    assert server.address == origin + server.prefix and len(server.prefix) == 34
    assert status() == status(Origin=origin, **{"Sec-Fetch-Site": "same-origin"}) == 200
    assert status(**{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}) == 200

    for path in ("/", "/data", other.prefix, server.prefix[:-2] + "/", server.prefix[:-1] + "data"):
        assert status(path) == 403
    for headers in ({"Host": f"localhost:{server.port}"}, {"Host": f"a.example:{server.port}"},
                    {"Origin": "null"}, {"Origin": f"http://127.0.0.1:{other.port}"},
                    {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
                    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}):
        assert status(**headers) == 403
    assert status(server.prefix + "../profile.sonde") == 404 and status(method="POST") == 400

    listening = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()
                 if line.split()[3] == "0A" and line.split()[1].endswith(f":{server.port:04X}")]
    assert listening == [f"0100007F:{server.port:04X}"]
    server.stop()


@pytest.mark.parametrize("query", [
    "", "from=5&to=5&pixels=1", "from=-1&to=5&pixels=1", "from=0&to=1e3&pixels=1", "from=0&to=5",
    "from=0&to=5&pixels=99999", "from=0&to=99999999999999999999&pixels=1"])
def test_a_bad_query_is_refused(sonde, small, query):
    server = Server(sonde)
    assert server.ask(f"{server.prefix}timeline?{query}")[0] == 400
    server.stop()


def test_ports(sonde, small):
    server = Server(sonde, "profile.sonde")
    assert "another port" in sonde("view", "--serve", server.port, status=1).stderr
    with socket.create_connection(("127.0.0.1", server.port)):
        server.stop()

    for wrong in (["--serve", "65536"], ["--serve=web"], ["--serve", "-o", "page.html"]):
        sonde("view", *wrong, status=2)


def test_standard_input_can_be_served(sonde, small):
    reading, writing = os.pipe()
    os.write(writing, Path("profile.sonde").read_bytes())
    os.close(writing)
    server = Server(sonde, "-", stdin=reading)
    os.close(reading)
    assert server.json("data", from_=0, to=10)["report"]["total"] == 10
    server.stop()


def test_the_token_is_not_on_the_browsers_command_line(sonde, small):
    Path("xdg-open").write_text('#!/bin/sh\necho "$1" >argument.new; mv argument.new argument\n')
    Path("xdg-open").chmod(0o755)
    process = sonde.start("view", "--serve", env={
        **os.environ, "DISPLAY": ":0", "PATH": f"{os.getcwd()}:{os.environ['PATH']}"})
    address = process.stdout.readline().strip()
    wait_until(Path("argument").exists, "the browser starts")

    link = Path(Path("argument").read_text().strip())
    assert address in link.read_text() and link.stat().st_mode & 0o077 == 0
    process.terminate()
    assert process.wait() == 0 and not link.exists()


def test_no_room_for_the_timeline(sonde):
    Path("profile.sonde").write_bytes(long_scene()[0])
    result = sonde("view", "--serve", status=1, restore_signals=False,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert "TMPDIR" in result.stderr and not result.stdout
