"""The BPF programs, before each kernel's verifier and JIT."""

import pytest


@pytest.mark.parametrize("options", [[], ["--events"]], ids=["totals", "events"])
def test_counts(sonde, options):
    sonde("record", "syscalls", *options, sonde.build("busy.c", "sonde", "cc", "gcc"), 200)
    rows = sonde.rows()
    assert (rows["getppid"]["calls"], rows["getppid"]["errors"]) == (800, 0)
    assert (rows["chdir"]["calls"], rows["chdir"]["errors"]) == (800, 800)
    assert rows["exit_group"]["calls"] == 2 and sonde.report()["complete"]


def test_under_their_callers(sonde):
    sonde("record", "calls", "--syscalls", "--run-as", "tester",
          sonde.build("busy.c", "sonde", "cc", "gcc"), 20)
    paths = {path: calls for path, calls in sonde.paths().items() if path.endswith("getppid")}
    assert paths == {"worker;one_round;ask;getppid": 60, "main;worker;one_round;ask;getppid": 20}


def test_a_user_is_told_what_it_takes(user):
    assert "CAP_BPF" in user("record", "syscalls", "true", status=125).stderr


def test_bench(anyone):
    result = anyone.json("bench", "--landlock", "/:rx", "--layers", 4, "--micro", "openat",
                         "--duration", "2s")
    [comparison] = result["comparisons"]
    assert comparison["layers"] == 4
    assert comparison["untraced"]["base_calls"] == comparison["untraced"]["test_calls"] > 0

    traced = [(row["name"], row["base_calls"] == row["test_calls"] > 0, row["test_errors"])
              for row in comparison["syscalls"]]
    assert traced == ([("openat", True, 0)] if anyone.user == "root" else [])
