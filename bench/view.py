"""The page and the exports of a real recording of over 100 million events."""

import json
import os
import random
import re
import statistics
import subprocess
import time
import urllib.request
from pathlib import Path

from bench.calls import build_duktape, count_events, recording
from bench.harness import SONDE, Command, Scorecard, interleave, run

TABS = ("flame", "functions", "timeline", "latency")
FORMATS = ("folded", "svg", "pprof", "speedscope", "callgrind", "dot")
BILLION_ROUNDS = 290
ZOOMS = 500


def screenshot(address: str) -> Command:
    """Starts a browser, and ends once it has drawn the page."""
    return ["chromium", "--headless", "--disable-gpu", "--disable-background-networking",
            "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
            "--user-data-dir=browser", "--window-size=1280,800", "--screenshot=shot.png",
            *["--no-sandbox"] * (os.geteuid() == 0), address]


def bench_page(scorecard: Scorecard) -> None:
    build_duktape()
    run(*recording())
    making = interleave({"report": [SONDE, "report"], "view": [SONDE, "view", "--no-open"]}, 3)
    page = Path("profile.html").resolve()
    showing = interleave({"blank": screenshot("about:blank"),
                          **{tab: screenshot(f"{page.as_uri()}#{tab}") for tab in TABS}}, 3)

    scorecard.at_least("million events", count_events() / 1e6, 100)
    scorecard.note("seconds to write the page", making["view"].seconds)
    scorecard.note("writing, times the report", making["view"].seconds / making["report"].seconds)
    scorecard.note("MB of memory to write it", making["view"].megabytes)
    scorecard.at_most("MB in the page", page.stat().st_size / 1e6, 10)

    slowest = max(showing[tab].seconds for tab in TABS)
    scorecard.note("seconds for Chromium to start, draw the slowest tab and end", slowest)
    scorecard.at_most("seconds beyond a blank page's", slowest - showing["blank"].seconds, 2)


def fetch(address: str) -> tuple[float, bytes]:
    """The seconds that a request took, and its reply."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    start = time.perf_counter()
    with opener.open(address) as reply:
        body: bytes = reply.read()
    return time.perf_counter() - start, body


def time_zooms(address: str, duration: int) -> list[float]:
    """Views of every width, from the whole run down to some nanoseconds, at random places."""
    dice = random.Random(1)
    seconds = []
    for _ in range(ZOOMS):
        width = int(duration ** dice.uniform(0.1, 1))
        start = dice.randint(0, duration - width)
        seconds.append(fetch(f"{address}timeline?from={start}&to={start + width}&pixels=2000")[0])
    return seconds


def bench_served(scorecard: Scorecard) -> None:
    build_duktape()
    run(*recording(rounds=BILLION_ROUNDS))
    info = json.loads(run(SONDE, "info", "--format", "json"))
    scorecard.at_least("million events", info["events"] / 1e6, 1000)

    start = time.perf_counter()
    with subprocess.Popen([SONDE, "view", "--serve", "--no-open"], stdout=subprocess.PIPE,
                          text=True, env={**os.environ, "TMPDIR": "."}) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().strip()
            fetch(address)
            scorecard.note("seconds to the first view", time.perf_counter() - start)

            zooms = time_zooms(address, info["duration"])
            scorecard.note("ms to answer a zoom, the median", statistics.median(zooms) * 1e3)
            scorecard.at_most(f"ms to answer the slowest of {ZOOMS} zooms", max(zooms) * 1e3, 100)

            process = Path("/proc", str(server.pid))
            peak = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]
            scorecard.at_most("MB of memory at the peak", int(peak) * 1024 / 1e6, 300)
            scorecard.note("MB in the temporary file",
                           max(each.stat().st_size for each in (process / "fd").iterdir()
                               if "(deleted)" in os.readlink(each)) / 1e6)
        finally:
            server.terminate()


def bench_export(scorecard: Scorecard) -> None:
    build_duktape()
    run(*recording())
    times = interleave({"report": [SONDE, "report"],
                        **{form: [SONDE, "export", "--to", form] for form in FORMATS}}, 3)
    chrome = interleave({"chrome": [SONDE, "export", "--to", "chrome"]}, 1)["chrome"]

    scorecard.note("the slowest export of totals, times the report",
                   max(times[form].seconds for form in FORMATS) / times["report"].seconds)
    scorecard.note("ns an event to export for Chrome", chrome.seconds / count_events() * 1e9)
    scorecard.at_most("the largest export's memory, times the report's",
                      max(each.megabytes for each in (chrome, *times.values()))
                      / times["report"].megabytes, 2)
