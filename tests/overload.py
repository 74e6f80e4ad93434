"""Repeats a failed test if its own recording says that the machine could not keep up.

Most tests expect exact figures, and sonde promises those only where it reports no loss. On a busy
machine a kernel's buffer may overflow, and then the test has learnt nothing. A crash or any
other failure stands at once, and every repeat is listed at the end.
"""

import json

import pytest
from _pytest.runner import runtestprotocol
from harness import WrongExit, run

MOST_ATTEMPTS = 3
OVERLOADS = {"buffer-timed-out", "clock-stalled", "clock-stopped", "perf-ring-full",
             "perf-samples-lost", "perf-throttled", "stack-copies-refused", "switches-unreported",
             "syscall-buffer-full", "syscall-tracer-skipped", "task-switches-lost", "uprobes-lost",
             "waits-skipped"}


def overloads_in(sonde, folder):
    codes = set()
    for path in folder.glob("*.sonde"):
        result = run(sonde.path, "info", "--format", "json", path, status=None)
        if result.returncode == 0:
            codes |= {each["code"] for each in json.loads(result.stdout)["diagnostics"]}
    return sorted(codes & OVERLOADS)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.failed and call.when == "call" and "sonde" in item.funcargs:
        if call.excinfo and not call.excinfo.errisinstance(WrongExit):
            report.overloads = overloads_in(item.funcargs["sonde"], item.funcargs["tmp_path"])


def pytest_runtest_protocol(item, nextitem):
    excuses = []

    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for _ in range(MOST_ATTEMPTS):
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        overloads = [code for report in reports for code in getattr(report, "overloads", [])]
        if not overloads:
            break
        excuses += overloads

    for report in reports:
        report.excuses = excuses
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    for outcome in ("passed", "failed"):
        for report in terminalreporter.stats.get(outcome, []):
            if getattr(report, "excuses", None):
                terminalreporter.line(f"REPEATED {report.nodeid} after {', '.join(report.excuses)}")
