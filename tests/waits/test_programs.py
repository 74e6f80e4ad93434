"""Real programs, recorded and then explained."""

import sys
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, run

sys.path.append(str(ROOT / "tests" / "samples"))
from sampling import need_perf_events  # noqa: E402

JOBS, SLEEP = 32, 10_000_000


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    need("g++")
    path = tmp_path_factory.mktemp("pool") / "pool"
    run("g++", "-O1", "-pthread", Path(__file__).parent / "programs" / "pool.cc", "-o", path)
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
