"""The page and the exports of a real recording of over 100 million events."""

import os
from pathlib import Path

from bench.calls import build_duktape, count_events, recording
from bench.harness import SONDE, Command, Scorecard, interleave, run

TABS = ("flame", "functions", "timeline", "latency")
FORMATS = ("folded", "svg", "pprof", "speedscope", "callgrind", "dot")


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
