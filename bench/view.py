"""The page and the exports of a real recording of over 100 million events."""

import importlib
import json
import os
import random
import re
import shutil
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
ZOOMS = 300
BROWSER_FLAGS = ["--headless", "--disable-gpu", "--disable-background-networking",
                 "--disable-component-update", "--window-size=1280,800",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 *["--no-sandbox"] * (os.geteuid() == 0)]

# The milliseconds from a zoom until the frame after the one that drew the server's answer.
TIMED_ZOOM = """
    const [zoom, done] = arguments, start = performance.now();
    const {requests} = views.get("timeline").zooms;
    const look = () => requests.isBusy ? setTimeout(look) : requestAnimationFrame(
      () => setTimeout(() => done(requests.failure || performance.now() - start)));
    go({zoom});
    look();"""


def screenshot(address: str) -> Command:
    """Starts a browser, and ends once it has drawn the page."""
    return ["chromium", *BROWSER_FLAGS, "--user-data-dir=browser", "--screenshot=shot.png", address]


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


def choose_zooms(duration: int) -> list[tuple[int, int]]:
    """Views of every width, from the whole run down to some nanoseconds, at random places."""
    dice = random.Random(1)
    widths = [int(duration ** dice.uniform(0.1, 1)) for _ in range(ZOOMS)]
    return [(start := dice.randint(0, duration - width), start + width) for width in widths]


def time_zooms_in_browser(address: str, zooms: list[tuple[int, int]]) -> list[float]:
    webdriver = importlib.import_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.arguments.extend(BROWSER_FLAGS)

    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as browser:
        browser.get(f"{address}#timeline")
        return [float(browser.execute_async_script(TIMED_ZOOM, f"{start}..{end}"))
                for start, end in zooms]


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

            zooms = choose_zooms(info["duration"])
            answers = [fetch(f"{address}timeline?from={first}&to={last}&pixels=2000")[0] * 1e3
                       for first, last in zooms]
            scorecard.note("ms for the server to answer a zoom: median", statistics.median(answers))
            scorecard.note(f"the slowest of {ZOOMS}", max(answers))

            draws = time_zooms_in_browser(address, zooms)
            scorecard.note("ms until Chromium has drawn it: median", statistics.median(draws))
            scorecard.at_most(f"the slowest of {ZOOMS}", max(draws), 100)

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
