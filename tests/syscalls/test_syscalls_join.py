"""`sonde record calls --syscalls`: each system call under the function that made it."""

import pytest
from harness import run
from syscall_tools import PROGRAMS, need_bpf, wait_until_child_sleeps

OURS = ("getppid", "getuid", "fchdir", "nanosleep")


def record(sonde, options, *command, prefix=()):
    need_bpf()
    sonde("cc", "gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-fno-optimize-sibling-calls",
          PROGRAMS / "callers.c", "-o", "app")
    run(*prefix, sonde.path, "record", "calls", "--syscalls", *options, "--", *command)
    return sonde.paths()


def expected(rounds):
    return {f"{top}work;outer;{rest}": rounds
            for top in ("", "main;") for rest in ("getppid", "inner;getuid", "fchdir")}


def ours(paths):
    return {path: calls for path, calls in paths.items() if path.endswith(OURS)}


@pytest.mark.parametrize("options", [[], ["--clock", "monotonic"], ["--summary"]], ids=str)
def test_each_call_is_under_its_caller(sonde, options):
    assert ours(record(sonde, options, "./app", 20_000)) == expected(20_000)
    assert sonde.report()["complete"]


def test_in_namespaces_of_its_own(sonde):
    prefix = ["unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic", 1000]
    assert ours(record(sonde, [], "./app", 100, prefix=prefix)) == expected(100)


def test_across_sleep_fork_and_exec(sonde):
    paths = record(sonde, [], "timeout", 100, "./app", 10, "more")
    assert ours(paths) == {**expected(11), "main;doze;nanosleep": 1, "main;inner;getuid": 1}
    assert paths["main;replace_program;execve"] == 1
    assert paths["exit_group"] == 3  # timeout has no probes, and its calls are there too

    rows = sonde.rows()
    assert rows["nanosleep"]["self"] > rows["doze"]["self"]
    assert rows["fchdir"]["errnos"] == {"EBADF": 22} and rows["outer"]["errors"] is None


def test_a_snapshot_during_a_call(sonde):
    need_bpf()
    sonde("cc", "gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "scenes.c", "-o", "app")
    recorder = sonde.start("record", "calls", "--syscalls", "--", "./app", "cued", 1)
    assert recorder.stdout.readline() == "\n"
    wait_until_child_sleeps(recorder.pid)
    for _ in range(2):
        sonde("control", "profile.sonde", "snapshot")
    recorder.communicate("")

    first, second, last = (sonde.rows("--raw", f"profile{number}.sonde")["readv"]
                           for number in (".1", ".2", ""))
    assert first["calls"] == second["calls"] == last["calls"] == last["timed"] == 1
    assert 0 < first["self"] < second["self"] < last["self"] == last["max"]


def test_the_probes_own_waits_are_left_out(sonde):
    paths = record(sonde, ["--buffer", "256K"], "./app", 20_000)
    assert {path for path in paths if "outer;" in path} == \
        {*expected(0), "work;outer;inner", "main;work;outer;inner"}


def test_the_tracers_cost_is_subtracted(sonde):
    record(sonde, [], "./app", 1000)
    facts = sonde("info").stdout
    inside = float(facts.partition("adds ")[2].split()[0])
    report, raw = sonde.rows()["fchdir"], sonde.rows("--raw")["fchdir"]

    due = min(inside, raw["max"])
    assert raw["max"] - report["max"] == pytest.approx(due, abs=sonde.report()["probe_cost"] + 1)
    assert report["self"] == pytest.approx(report["mean"] * report["calls"], rel=0.01, abs=2000)


def test_replay(sonde):
    record(sonde, [], "./app", 1)
    lines = sonde("replay", "--focus", "outer").stdout.splitlines()[1:]
    thread = [line[37:].partition("  =")[0] for line in lines if line[27:35] == lines[0][27:35]]
    assert thread == ["outer {", "  getppid", "  inner {", "    getuid", "  } inner", "  fchdir",
                      "} outer"]
