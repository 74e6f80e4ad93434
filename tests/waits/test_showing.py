"""Threads' states in the commands that are not about them alone."""

import re

import pytest
from states import MS, office

WAITS = {
    "main;pthread_join;futex [blocked]": 98, "timer;clock_nanosleep [blocked]": 96,
    "spare;pthread_cond_wait;futex [blocked]": 90, "back;save;fsync [blocked]": 60,
    "front;ask;pthread_mutex_lock;futex [blocked]": 70,
    "middle;store;pthread_mutex_lock;futex [blocked]": 60,
    "middle;store;pthread_mutex_lock;futex [ready]": 2,
}
CYCLES = 2


def folded(sonde, *arguments):
    lines = sonde("export", "--to", "folded", *arguments).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) / MS for line in lines}


@pytest.mark.parametrize("options, expected", [
    (["--show", "waits"], WAITS),
    (["--show", "both"], {**WAITS, "front;think": 20}),
    (["--track", "states"], {**WAITS, "[running]": 76}),
    (["--show", "both", "--thread", "front", "--time", "12ms..60ms"],
     {"front;ask;pthread_mutex_lock;futex [blocked]": 40, "front;think": 5}),
    (["--track", "states", "--focus", "save"], {"save;fsync [blocked]": 60}),
])
def test_each_moment_goes_to_its_own_stack(sonde, options, expected):
    path = office()
    total = sum(expected.values()) * MS
    assert folded(sonde, *options) == expected
    assert sonde.report(*options)["total"] == total
    assert sonde.report(path, path, *options)["total"] == 2 * total
    assert sonde.json("diff", path, path, *options)["total"]["after"] == total


def test_samples_of_cycles_share_out_the_running_time(sonde):
    assert folded(sonde, office(weights=CYCLES), "--show", "both") == {**WAITS, "front;think": 76}


def test_by_default_only_samples_count_and_waits_are_mentioned(sonde):
    assert set(sonde.rows(office())) == {"front", "think"}
    assert "see `sonde waits`" in sonde("report").stdout


def test_callers_of_a_wait(sonde):
    lock, = sonde.json("callers", "pthread_mutex_lock", office(), "--show", "waits")["functions"]
    assert {row["name"]: row["total"] / MS for row in lock["callers"]} == {"ask": 70, "store": 62}


@pytest.mark.parametrize("to", ["svg", "pprof", "speedscope", "callgrind", "dot", "gmon"])
def test_every_export_takes_both(sonde, to):
    output = sonde("export", office(), "--show", "both", "--to", to, text=False).stdout
    assert b"fsync [blocked]" in output or (output and to in ("pprof", "gmon"))


def test_replay_dump_and_info(sonde):
    lines = sonde("replay", office(), "--track", "states", "--thread", "middle").stdout
    assert [re.sub(" +", " ", line.strip()) for line in lines.splitlines()[1:]] == [
        "0.010000000 10.0 ms 9 -- running",
        "0.070000000 60.0 ms 9 -- blocked in futex woken by thread 10 (back)",
        "0.072000000 2.00 ms 9 -- ready in futex",
        "0.092000000 20.0 ms 9 -- running"]

    assert sonde("dump").stdout.count("state=ready") == 1
    assert [track["kind"] for track in sonde.json("info")["tracks"]].count("states") == 6


def test_show_takes_no_other_track(sonde):
    result = sonde("report", office(), "--show", "both", "--track", "samples", status=2)
    assert "leave out --track" in result.stderr
