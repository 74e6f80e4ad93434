"""`sonde record calls --syscalls`: each system call under the function that made it."""

import re
from pathlib import Path

import pytest
from harness import run, wait_until
from syscall_tools import PROGRAMS, need_bpf, wait_until_child_sleeps
from tracing import other_warnings, unpreempted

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

    # Self is clamped at zero in each path, and the mean only over all of them.
    slack = 2000 + sonde.report()["clamped"]
    assert report["self"] == pytest.approx(report["mean"] * report["calls"], rel=0.01, abs=slack)


def test_replay(sonde):
    record(sonde, [], "./app", 1)
    lines = sonde("replay", "--focus", "outer").stdout.splitlines()[1:]
    thread = [line[37:].partition("  =")[0] for line in lines if line[27:35] == lines[0][27:35]]
    assert unpreempted(thread) == ["outer {", "  getppid", "  inner {", "    getuid", "  } inner",
                                   "  fchdir", "} outer"]


@pytest.mark.parametrize("options", [[], ["--summary"]], ids=str)
def test_either_track_alone(sonde, options):
    record(sonde, [*options, "--buffer", "256K"], "./app", 20_000)
    both, functions, system = (sonde.rows("--raw", *track) for track in (
        [], ["--track", "calls"], ["--track", "syscalls"]))

    assert sonde.report()["shown_tracks"] == ["calls", "syscalls"]
    assert set(functions) == {"main", "work", "outer", "inner"} == set(both) - set(system)
    assert functions["inner"]["self"] == both["inner"]["total"]
    assert all(row.items() <= both[name].items() for name, row in system.items())
    assert system["getuid"]["calls"] == 40_000
    assert "A probe costs" not in sonde("report", "--track", "syscalls").stdout
    assert system.get("futex", {"calls": 0})["calls"] <= 1  # the join's, and none of the probe's


def test_importing_and_merging(sonde):
    record(sonde, [], "./app", 10)
    assert len(sonde.json("info")["threads"]) == 2

    sonde("import", "profile.sonde", "-o", "copy")
    assert sonde.report("copy") == sonde.report()
    assert sonde.calls("copy", "copy")["getuid"] == 40

    sonde("record", "syscalls", "-o", "alone", "--", "./app", 5)
    sonde("import", "alone", "copy", "-o", "both")
    for files in (["both"], ["alone", "copy"], ["copy", "alone"]):
        assert sonde.rows(*files)["fchdir"]["errnos"] == {"EBADF": 20}
        assert sonde.rows(*files, "--track", "syscalls")["fchdir"]["errnos"] == {"EBADF": 30}
        assert sonde.calls(*files, "--track", "syscalls")["getuid"] == 30

    sonde("record", "calls", "-o", "plain", "--", "./app", 20_000)
    assert not other_warnings(sonde.report("plain", "copy"))


def assert_each_call_has_its_own(sonde, file):
    calls = sonde.calls(file)
    assert set(ours(sonde.paths(file))) <= set(expected(0))

    # A recorder that is kept from the processor loses some, and has to say so.
    lost = sum(gap["lost"] for gap in sonde.report(file)["gap_list"]
               if gap["code"] == "syscall-buffer-full")
    assert calls["inner"] > 1000 and -4 <= calls["inner"] - calls.get("getuid", 0) <= 4 + lost


@pytest.mark.parametrize("option", ["--ring", "--max-size"])
def test_a_part_of_the_run_has_both(sonde, option):
    record(sonde, [option, "256K"], "./app", 200_000)
    assert_each_call_has_its_own(sonde, "profile.sonde")


def test_a_cut_file_and_a_snapshot_have_both(sonde):
    record(sonde, [], "./app", 100_000)
    whole = Path("profile.sonde").read_bytes()
    Path("cut").write_bytes(whole[:len(whole) // 2])
    assert_each_call_has_its_own(sonde, "cut")

    sonde.start("record", "calls", "--syscalls", "-o", "live", "--", "./app", 10**9)
    wait_until(lambda: Path("live").exists() and sonde.calls("live").get("inner", 0) > 1000,
               "it is under way")
    sonde("control", "live", "snapshot")
    assert_each_call_has_its_own(sonde, "live.1")


def test_samples_and_system_calls_share_a_time_axis(sonde):
    record(sonde, [], "./app", 1)
    sonde("record", "samples", "--syscalls", "--", "./app", 100_000, "more")
    assert sonde.report()["track"] == "samples" and "--track" in sonde("report").stdout
    seen, lost = sonde.calls("--track", "syscalls")["getuid"], sonde.report()["lost"]
    assert seen <= 200_003 <= seen + lost

    lines = sonde("dump").stdout
    sleep = int(re.search(r"enter time=(\d+) .*function=nanosleep", lines)[1]) / 1e6
    samples = [int(time) / 1e6 - sleep for time in re.findall(r" sample time=(\d+)", lines)]
    assert min(samples) < 0 and not [time for time in samples if 1 < time < 599]


@pytest.mark.parametrize("options", [[], ["--summary"]], ids=str)
def test_many_threads_in_many_chunks(sonde, options):
    need_bpf()
    sonde("cc", "gcc", "-O2", "-pthread", PROGRAMS / "askers.c", "-o", "app")
    sonde("record", "calls", "--syscalls", *options, "--", "./app")
    paths = sonde.paths()
    assert paths["work;ask"] == paths["work;ask;getppid"] == 300 * 500
    assert paths["work;leaf"] == 300 * 500 * 20 and sonde.report()["complete"]
