"""Real programs, recorded and then explained."""

import pytest
from harness import ROOT, need, need_root, run
from sampling import need_perf_events
from terminal import Terminal

JOBS, SLEEP = 32, 10_000_000


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    need("g++")
    path = tmp_path_factory.mktemp("pool") / "pool"
    run("g++", "-O1", "-pthread", ROOT / "examples/pool/pool.cc", "-o", path)
    return path


def record(sonde, *arguments):
    need_root("see wake-ups")
    need_perf_events(sonde)
    sonde("record", "samples", "--waits", *arguments)


def test_a_pool_is_blamed_on_its_lock_and_not_on_its_sorting(sonde, pool):
    record(sonde, "--", pool)
    groups = [group for group in sonde.json("waits")["groups"] if group["state"] == "blocked"]
    lock = groups[0]
    assert (lock["thread"], lock["cause"]["kind"]) == ("worker-*", "lock")
    assert "write_journal" in lock["stack"] and lock["cause"]["futex"]
    assert "spare" not in [group["thread"] for group in groups]

    reason = next(step for step in lock["chain"] if step["state"] == "blocked")
    assert reason["cause"]["kind"] == "sleep" and "flush_journal" in reason["stack"]

    rows = sonde.rows("--show", "both")
    assert rows["write_journal"]["total"] > rows["sort_numbers"]["total"]


def test_a_summary_keeps_the_time_of_waits(sonde, pool):
    record(sonde, "--summary", "--", pool)
    assert sonde.rows("--show", "waits")["flush_journal"]["total"] > JOBS * SLEEP / 2
    assert "[running]" not in sonde.rows("--show", "waits")
    assert "[running]" in sonde.rows("--track", "states")
    assert "--show waits" in sonde("waits", status=1).stderr


def test_a_ring_keeps_whole_waits(sonde):
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", ROOT / "bench/programs/waiting.c", "-o",
        "waiting")
    record(sonde, "--ring", "64K", "--", "./waiting", "switch", 5000)
    result = sonde.json("waits", "--all")
    assert "ring-overwritten" in [gap["code"] for gap in result["gap_list"]]
    assert any(row["cause"]["syscall"] == "read" and "pass_token" in row["stack"]
               and "write" in row["waker"]["stack"] for row in result["waits"] if row["waker"])
    assert sum(row["lifetime"] - row["unknown"] for row in result["threads"]) == sonde.report(
        "--track", "states")["total"]


def test_top_shows_work_and_saves_waits(sonde, pool):
    need_root("see wake-ups")
    need_perf_events(sonde)
    loop = f"while :; do {pool}; done"
    with Terminal(sonde.path, "top", "samples", "--waits", "--interval", "50ms", "--", "sh", "-c",
                  loop) as terminal:
        assert "[blocked]" not in terminal.wait_for(r"%.* std::")
        terminal.press("w")
        terminal.wait_for("saved top.1.sonde")
    assert "[running]" in sonde.rows("top.1.sonde", "--track", "states")
