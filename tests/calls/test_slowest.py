"""The slow call: finding it afterwards, saving the ring when it comes, and keeping only such."""

from pathlib import Path

import pytest
from harness import ROOT, lacks
from tracing import compile_program, record

MS = 1000000
RECORDINGS = ROOT / "tests" / "recordings"


def codes(output):
    return {each["code"] for each in output["diagnostics"]}


def caller_of(name, output):
    return next(call for call in output["calls"] if name in [c["name"] for c in call["callees"]])


def test_the_longest_calls(sonde):
    compile_program(sonde, "slow_calls.c")
    record(sonde, options=["--waits"])
    found = sonde.json("slowest", "handle", "--limit", "0")
    calls = found["calls"]
    assert found["count"] == len(calls) == 1000
    assert [call["duration"] for call in calls] == sorted((call["duration"] for call in calls),
                                                          reverse=True)
    assert sonde.json("slowest", "handle", "-n", "7")["calls"] == calls[:7]

    sleeper, worker = caller_of("fetch", found), caller_of("crunch", found)
    in_order = sorted(calls, key=lambda call: call["start"])
    assert (in_order.index(worker), in_order.index(sleeper)) == (300, 700)
    assert (sleeper["stack"], sleeper["thread"]) == (["main", "handle"], "app")
    assert {c["name"]: c["calls"] for c in sleeper["callees"]} == {"fetch": 1, "parse": 2}
    assert sleeper["self"] + sum(c["total"] for c in sleeper["callees"]) == pytest.approx(
        sleeper["duration"], abs=1000)
    assert (sleeper["arguments"], sleeper["result"], sleeper["whole"]) == (None, None, True)
    assert sonde.json("slowest", "handle", "profile.sonde", "profile.sonde")["count"] == 2000
    assert "did you mean 'handle'?" in sonde("slowest", "handel", status=1).stderr

    cut = sonde.json("slowest", "fetch", "--time", f"{sleeper['end'] - 50 * MS}ns..")["calls"]
    assert [call["whole"] for call in cut] == [False]

    if "no-waits" in codes(found):
        lacks("permission for perf_event")
    assert 110 * MS < sleeper["blocked"] <= sleeper["duration"] - sleeper["preempted"]
    assert worker["duration"] - worker["blocked"] - worker["preempted"] > 25 * MS
    assert ", blocked " in sonde("slowest", "fetch").stdout


@pytest.mark.parametrize("name", ["calls-v1.sonde", "joined-v1.sonde", "pt-v1.sonde.archive"])
def test_other_sources(sonde, name):
    rows = sonde.report(RECORDINGS / name)["functions"]
    row = max(rows, key=lambda row: row["calls"] or 0)
    calls = sonde.json("slowest", row["name"], RECORDINGS / name, "-n", "0")["calls"]
    assert row["calls"] <= len(calls) <= row["calls"] + 1
    assert {call["blocked"] for call in calls} == {None}


def test_samples_are_refused(sonde):
    result = sonde("slowest", "main", RECORDINGS / "samples-v1.sonde", status=1)
    assert "do not tell how long a call took" in result.stderr


@pytest.mark.parametrize("options", [[], ["--adaptive", "--no-sampler", "--frequent", "50"]])
def test_a_snapshot_holds_the_slow_call(sonde, options):
    """Many rings' worth of events follow it at once."""
    compile_program(sonde, "slow_calls.c")
    result = record(sonde, "100000", options=["--ring", "64K", "--snapshot-if", "handle>100ms",
                                              "--snapshot-if", "absent>1s", *options])
    assert "saved profile.1.sonde, as handle took " in result.stderr

    slow = [call for path in Path().glob("profile.*.sonde")
            for call in sonde.json("slowest", "handle", path)["calls"]]
    assert caller_of("fetch", {"calls": slow})["whole"]
    assert "snapshot-unmatched" in codes(sonde.report())


def test_snapshots_are_limited(sonde):
    compile_program(sonde, "slow_calls.c")
    record(sonde, options=["--ring", "1M", "--snapshot-if", "handle>100s"])
    assert not list(Path().glob("profile.*.sonde"))

    sonde("record", "calls", "--ring", "1M", "--snapshot-if", "parse>0", "--max-snapshots", "1",
          "--", "sh", "-c", "./app 1; until [ -e profile.1.sonde ]; do sleep 0.02; done; ./app 5")
    assert [path.name for path in Path().glob("profile.*.sonde")] == ["profile.1.sonde"]
    assert [each["fields"]["count"] for each in sonde.report()["diagnostics"]
            if each["code"] == "snapshots-used-up"] == [10]


def test_only_long_calls_are_kept(sonde):
    compile_program(sonde, "slow_calls.c")
    record(sonde, "100000", options=["--min-time", "20ms"])
    found = sonde.json("slowest", "*", "-n", "0", "--raw")
    assert min(call["duration"] for call in found["calls"]) >= 20 * MS
    assert {"main", "handle", "fetch", "crunch"} <= {call["name"] for call in found["calls"]}
    assert "short-calls-dropped" in codes(found)

    events = sonde("dump").stdout.splitlines()
    ticks = sum(int(line.split("probes=")[1]) for line in events if " tick " in line)
    kept = sum(" enter " in line for line in events)
    assert len(events) < 10000 and 600000 <= ticks + 2 * kept < 610000


@pytest.mark.parametrize("options, complaint", [
    (["calls", "--snapshot-if", "a>1ms"], "needs --ring"),
    (["calls", "--ring", "1M", "--snapshot-if", "a"], "is no condition"),
    (["calls", "--ring", "1M", "--snapshot-if", "a>5"], "--snapshot-if: "),
    (["calls", "--max-snapshots", "2"], "goes with --snapshot-if"),
    (["samples", "--args"], "goes with --syscalls"),
    (["syscalls", "--args", "nothing"], "names no system call"),
])
def test_wrong_usage(sonde, options, complaint):
    assert complaint in sonde("record", *options, "--", "true", status=2).stderr
