"""`sonde waits`, on made-up recordings whose answers are known to the nanosecond."""

import re

import pytest
from harness import ROOT
from states import BY_INTERRUPT, GOES_ON, LOCK, MS, PREEMPTED, READY, STATE, UNLOCK, Run, office


def ranked(sonde, *arguments):
    return [(row["thread"], row["state"], row["time"] / MS)
            for row in sonde.json("waits", *arguments)["waits"]]


def chain(group):
    return [(step["depth"], step["thread"], step["state"], step["stack"][-1:], step["time"] / MS)
            for step in group["chain"]]


FRONT = ("front", "blocked", 70)
HELD_UP = [FRONT, ("middle", "blocked", 60), ("back", "blocked", 60), ("middle", "ready", 2)]


def test_a_wait_has_its_stack_cause_and_waker(sonde):
    office()
    assert ranked(sonde) == HELD_UP

    front, _, back, ready = sonde.json("waits")["waits"]
    assert (front["count"], front["longest"], front["unfinished"]) == (1, 70 * MS, 0)
    assert front["stack"] == ["front", "ask", "pthread_mutex_lock", "futex"]
    assert [front["cause"][key] for key in ("kind", "syscall", "futex")] == [
        "lock", "futex", "0xa0"]
    assert front["waker"] == {"thread": "middle", "pid": 7, "tid": 9,
                              "stack": ["middle", "store", "pthread_mutex_unlock", "futex"]}
    assert (back["cause"]["file"], back["waker"]["thread"]) == ("/db", "[interrupt]")
    assert ready["waker"] is None


def test_every_moment_of_a_thread_is_accounted_for(sonde):
    office()
    keys = "running", "ready", "blocked", "idle", "unknown", "lifetime"
    assert {row["thread"]: [row[key] / MS for key in keys]
            for row in sonde.json("waits")["threads"]} == {
        "app": [2, 0, 98, 98, 0, 100], "front": [30, 0, 70, 0, 0, 100],
        "middle": [30, 2, 60, 0, 0, 92], "back": [10, 0, 60, 0, 0, 70],
        "spare": [0, 0, 90, 90, 10, 100], "timer": [4, 0, 96, 96, 0, 100]}


def test_a_chain_leads_to_fsync(sonde):
    office()
    assert chain(sonde.json("waits")["groups"][0]) == [
        (1, "middle", "blocked", ["futex"], 50), (2, "back", "blocked", ["fsync"], 45),
        (2, "back", "running", [], 5), (1, "middle", "running", [], 18),
        (1, "middle", "ready", ["futex"], 2)]
    assert """
  70.0 ms   front blocked on a lock (futex 0xa0)
    36.5%   1 wait
              at pthread_mutex_lock < ask < front
            woken by middle
              at pthread_mutex_unlock < store < middle
            71% while middle was blocked on a lock (futex 0xb0)
              at pthread_mutex_lock < store < middle
              64% while back was blocked on a file (fsync /db)
                at save < back
            26% while middle was running
""" in sonde("waits").stdout


def test_a_long_wait_is_explained_exactly_by_many_short_ones(sonde):
    run = Run()
    waiter, holder = run.thread("waiter"), run.thread("holder")
    for _ in range(500):
        holder.runs(1).sleeps(3, "holder")
    waiter.runs(402).waits(1598, LOCK, holder, UNLOCK)
    assert chain(sonde.json("waits", run.save(chunk_events=50))["groups"][0]) == [
        (1, "holder", "blocked", ["clock_nanosleep"], 1199), (1, "holder", "running", [], 399)]


def test_a_queue_for_one_lock_leads_to_its_holder(sonde):
    run = Run()
    run.thread("app")
    first, second, third = (run.thread(f"worker-{number}") for number in range(3))
    first.sleeps(10, "hold")
    second.waits(10, LOCK, first, UNLOCK, futex=16).sleeps(10, "hold")
    third.waits(20, LOCK, second, UNLOCK, futex=16)

    group = sonde.json("waits", run.save())["groups"][0]
    assert (group["thread"], group["threads"], group["count"]) == ("worker-*", 2, 2)
    assert chain(group) == [(1, "worker-*", "blocked", ["clock_nanosleep"], 30)]


def test_idle_threads_are_left_aside_and_said_to_be(sonde):
    office()
    result = sonde.json("waits")
    assert (result["total"], result["left_aside"]) == (192 * MS, 284 * MS)
    assert "284 ms in which 3 threads were idle; --all" in sonde("waits").stdout

    assert ranked(sonde, "--all") == [
        ("app", "blocked", 98), ("timer", "blocked", 96), ("spare", "blocked", 90), *HELD_UP]
    assert sonde.json("waits", "--all")["waits"][2]["unfinished"] == 1
    assert "Left aside" not in sonde("waits", "--all").stdout


def test_a_semaphore_is_a_lock_if_its_waiters_post_it(sonde):
    run = Run()
    boss, spare, one, other = map(run.thread, ["app", "spare", "one", "other"])
    boss.runs(100)
    for _ in range(5):
        spare.waits(20, "rest;sem_wait;futex", boss, futex=32)
        one.waits(10, "take;sem_wait;futex", other, futex=16).runs(10)
        other.runs(10).waits(10, "take;sem_wait;futex", one, futex=16)

    assert {row["thread"]: (row["cause"]["kind"], row["idle"])
            for row in sonde.json("waits", run.save(), "--all")["waits"]} == {
        "spare": ("semaphore", True), "one": ("lock", False), "other": ("lock", False)}


def test_a_sleep_counts_if_it_is_all_that_a_program_does(sonde):
    run = Run()
    run.thread("app").runs(1).sleeps(500, "main")
    assert ranked(sonde, run.save()) == [("app", "blocked", 500)]


@pytest.mark.parametrize("stack, is_idle", [
    ("main;epoll_wait", True), ("main;accept4", True), ("main;rt_sigsuspend", True),
    ("main;pthread_cond_wait;futex", False)])
def test_a_main_thread_that_waits_for_events_is_idle(sonde, stack, is_idle):
    run = Run()
    run.thread("server").runs(1).waits(500, stack)

    assert [row["idle"] for row in sonde.json("waits", run.save(), "--all")["waits"]] == [is_idle]


@pytest.mark.parametrize("options, expected", [
    (["--thread", "front"], [FRONT]),
    (["--focus", "ask"], [FRONT]),
    (["--min-time", "65ms"], [FRONT]),
    (["--limit", "1"], [FRONT]),
    (["--time", "40ms..80ms"], [("front", "blocked", 40), ("middle", "blocked", 30),
                                ("back", "blocked", 25), ("middle", "ready", 2)]),
])
def test_filters_keep_the_chain(sonde, options, expected):
    office()
    assert ranked(sonde, *options) == expected
    assert chain(sonde.json("waits", *options)["groups"][0])[1][:4] == (
        2, "back", "blocked", ["fsync"])


def test_filters_rename_the_wakers_stack_too(sonde):
    office()
    row = sonde.json("waits", "--hide", "store", "--group", "locks=pthread_mutex*")["waits"][0]
    assert row["stack"] == ["front", "ask", "locks", "futex"]
    assert row["waker"]["stack"] == ["middle", "locks", "futex"]
    assert "no wait passed the filters" in sonde("waits", "--focus", "nothing").stderr


def test_merging_and_importing_keep_wakers(sonde):
    run = Run()
    giver, taker = run.thread("giver"), run.thread("taker")
    giver.runs(80)
    taker.waits(80, f"take;{LOCK}", giver, f"give;{UNLOCK}")
    files = run.save("other.sonde"), office()
    sonde("import", *files, "-o", "both.sonde")

    for arguments in (files, ["both.sonde"]):
        result = sonde.json("waits", *arguments)
        assert [(row["thread"], row["waker"]["thread"], row["waker"]["stack"][0])
                for row in result["waits"][:2]] == [("taker", "giver", "give"),
                                                    ("front", "middle", "middle")]
        assert chain(result["groups"][1]) == chain(sonde.json("waits")["groups"][0])

    sonde("import", files[1], "--time", "40ms..80ms", "-o", "part.sonde")
    assert ranked(sonde, "part.sonde") == ranked(sonde, "--time", "40ms..80ms")


def test_a_recording_without_wakers_says_what_it_lacks(sonde):
    run = Run(wakers=False)
    thread = run.thread("app").runs(1).waits(30, "[unknown]").runs(1)
    thread.waits(5, "[unknown]", flags=GOES_ON).waits(65, f"main;{LOCK}")
    thread.waits(3, "", state=READY, flags=PREEMPTED)

    assert ranked(sonde, run.save()) == [
        ("app", "blocked", 70), ("app", "blocked", 30), ("app", "ready", 3)]
    assert not sonde.json("waits")["wakers_known"]
    text = sonde("waits").stdout
    assert "30.0% of the blocked time has no stack" in text and "Recording as root" in text


@pytest.mark.parametrize("command", [["waits"], ["report", "--show", "waits"]])
def test_a_recording_without_waits_gets_a_remedy(sonde, command):
    for path in (ROOT / "tests/recordings/samples-v2.sonde", office(states_kind=40)):
        assert re.search(r"no waits.*\n  record with --waits",
                         sonde(*command, path, status=1).stderr)


def test_unknown_wakers_and_states_do_no_harm(sonde):
    run = Run()
    thread = run.thread("app").waits(5, LOCK, waker=99, by=[500])
    thread.waits(4, LOCK, thread, flags=BY_INTERRUPT).waits(3, LOCK, thread)
    thread.time += MS
    thread.add(STATE, 77)
    rows = sonde.json("waits", run.save())["waits"]
    assert [(row["time"] / MS, row["waker"] and row["waker"]["thread"]) for row in rows] == [
        (5, None), (4, "[interrupt]"), (3, "app")]
