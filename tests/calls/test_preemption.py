"""Time that a thread spent preempted is in no function, or the recording says that it is."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import lacks, need, run
from tracing import PROGRAMS, compile_program

MS = 1000000
PINNED = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]


@pytest.fixture
def rivals():
    """Three busy loops on the program's processor. The kernel may share it out by session."""
    loop = [*PINNED, "timeout", "120", "sh", "-c", "while :; do :; done"]
    processes = [subprocess.Popen(loop, start_new_session=True) for _ in range(3)]
    yield
    for process in processes:
        process.terminate()
        process.wait()


def record_pinned(sonde, *command, options=(), flavour="gcc"):
    compile_program(sonde, "contended.c", flavour=flavour)
    sonde("record", "calls", *options, "--", *PINNED, *command)
    if "no perf event" in sonde.report()["preemption"].get("reason", ""):
        lacks("permission for perf_event")


def fields_of(report, code):
    return [each["fields"] for each in report["diagnostics"] if each["code"] == code]


@pytest.mark.parametrize("options", [(), ("--clock", "monotonic"), ("--summary",),
                                     ("--ring", "1M"), ("--adaptive", "--no-sampler")])
def test_it_is_kept_apart_and_sleep_is_not(sonde, rivals, options):
    record_pinned(sonde, "./app", 0, options=options)
    report, rows = sonde.report(), sonde.rows()

    assert 150 * MS < rows["spin_20_ms"]["total"] < 400 * MS
    assert 10 * MS < rows["spin_20_ms"]["min"] < 40 * MS
    assert rows["sleep_200_ms"]["total"] >= 199 * MS
    assert report["preemption"]["nanoseconds"] > 300 * MS
    assert "reason" not in report["preemption"] and not fields_of(report, "preemption-included")


def test_with_the_counter_clock(sonde, rivals):
    record_pinned(sonde, "./app", 0, options=["--clock", "counter"])
    assert sonde.rows()["spin_20_ms"]["total"] < 450 * MS
    assert sonde.report()["preemption"]["nanoseconds"] > 200 * MS


def test_threads_that_preempt_each_other(sonde):
    record_pinned(sonde, "./app", 4, options=["--packers", 4], flavour="clang")
    totals = [row["total"] for group in sonde.json("report", "--by", "thread")["groups"]
              for row in group["functions"] if row["name"] == "worker"]
    assert len(totals) == 4 and all(150 * MS < total < 400 * MS for total in totals)


def test_every_view_tells_of_it(sonde, rivals):
    record_pinned(sonde, "./app", 0)
    for view in (["report"], ["tree"], ["callers", "worker"], ["export", "--to", "callgrind"]):
        assert "Threads were preempted for" in sonde(*view).stdout
    assert "-- preempted" in sonde("replay").stdout
    sonde("view", "-o", "page.html")
    assert "Threads were preempted for" in Path("page.html").read_text()

    stated = sonde.json("info")["metadata"]["preemption"]
    events = json.loads(sonde("export", "--to", "chrome").stdout)["traceEvents"]
    assert sum(event.get("cat") == "preemption" for event in events) == stated["count"]

    twice = sonde.report("profile.sonde", "profile.sonde")["preemption"]
    assert twice["nanoseconds"] == 2 * stated["nanoseconds"]


def test_switches_as_fast_as_they_come(sonde):
    """Two threads hand the processor to each other. The recorder may fall behind, and says so."""
    record_pinned(sonde, "./app", 2, 3000)
    report = sonde.report()
    assert sonde.calls()["give_way"] == 6000 and report["complete"]
    assert report["preemption"]["count"] > 1000 or "faster" in report["preemption"]["reason"]


def test_with_no_perf_events_it_is_included(sonde, rivals):
    run("gcc", PROGRAMS / "no_perf.c", "-o", "no_perf")
    compile_program(sonde, "contended.c")
    run("./no_perf", sonde.path, "record", "calls", *PINNED, "./app", 0)
    report = sonde.report()

    assert list(report["preemption"]) == ["reason"]
    assert sonde.rows()["spin_20_ms"]["total"] > 500 * MS
    assert fields_of(report, "preemption-included")[0]["nanoseconds"] > 200 * MS


def test_in_another_pid_namespace_it_is_included(sonde, rivals):
    need("unshare")
    record_pinned(sonde, "unshare", "--map-root-user", "--pid", "--fork", "./app", 0,
                  options=["--inherit"])
    assert "namespace" in fields_of(sonde.report(), "preemption-included")[0]["reason"]
