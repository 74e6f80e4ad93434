"""The samples of an adaptive recording. Each step of sampled.c takes 0.1 s of processor time."""

import pytest
from harness import run
from tracing import FLAVOURS, PROGRAMS, compile_program

TENTH = 100_000_000


@pytest.fixture(autouse=True)
def perf_events(sonde):
    result = sonde("doctor", "samples", status=None)
    if result.returncode:
        pytest.skip(f"this machine allows no perf events: {result.stdout}")


def record(sonde, steps, *options, **run_options):
    return sonde("record", "calls", "--adaptive", *options, "--", "./app", *steps.split(),
                 **run_options)


def stacks(sonde, *arguments):
    lines = sonde("export", "--to", "folded", "--track", "samples", *arguments).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def under(folded, path):
    return sum(time for stack, time in folded.items() if f"{stack};".startswith(f"{path};"))


def names(folded):
    return {name for stack in folded for name in stack.split(";")}


def codes(sonde, *arguments):
    return {each["code"] for each in sonde.json("info", *arguments)["diagnostics"]}


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_stacks_are_whole(sonde, flavour):
    compile_program(sonde, "sampled.c", flavour=flavour)
    record(sonde, "first counted")
    folded = stacks(sonde)
    assert under(folded, "main;first") > TENTH / 2
    assert under(folded, "main;counted;frequent;brief") > TENTH / 10


def test_recording_goes_on_without_perf_events(sonde):
    compile_program(sonde, "sampled.c")
    run("gcc", PROGRAMS / "no_perf.c", "-o", "no_perf")
    run("./no_perf", sonde.path, "record", "calls", "--adaptive", "./app", "first")
    assert "no-sampler" in codes(sonde)
    assert sonde.calls("--track", "calls")["first"] == 1
