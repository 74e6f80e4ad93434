"""`sonde bench`. How sensitive it is, and how seldom wrong, is in bench/syscalls.py."""

import csv
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import PATIENCE, need, run, wait_until
from syscall_tools import need_bpf

BRIEF = ["--duration", "100ms"]

# A sanitized sonde reads /proc as it starts a command.
SYSTEM = ["--landlock", "/usr:rx", "--landlock", "/etc:r", "--landlock", "/proc:r"]


@pytest.fixture(autouse=True)
def own_temporary_folder(sonde, monkeypatch):
    os.mkdir("temporary")
    monkeypatch.setenv("TMPDIR", os.path.abspath("temporary"))
    yield
    assert not os.listdir("temporary")


@pytest.fixture
def landlock(sonde):
    result = sonde("bench", "--landlock", "/:r", "--micro", "getppid", "--duration", "1ms",
                   status=None)
    if "Landlock is not available" in result.stderr:
        pytest.skip("this kernel has no Landlock")


def compare(sonde, *arguments, **options):
    need_bpf()
    return json.loads(sonde("bench", "--format", "json", *arguments, **options).stdout)


def calls_a_round(comparison):
    return {row["name"]: (row["base_calls"] / row["pairs"], row["test_calls"] / row["pairs"])
            for row in comparison["syscalls"] if row["pairs"]}


def test_the_ruleset_denies_what_it_does_not_grant(sonde, landlock):
    Path("secret").write_text("text")
    denied = sonde("bench", *BRIEF, *SYSTEM, "--", "cat", "secret", status=1).stderr
    assert "test side" in denied and "secret: Permission denied" in denied
    sonde("bench", *BRIEF, *SYSTEM, "--landlock", "secret:read_file", "--", "cat", "secret")

    write = ["--", "sh", "-c", "echo >secret"]
    assert "denied" in sonde("bench", *BRIEF, *SYSTEM, "--landlock", ".:r", *write, status=1).stderr
    sonde("bench", *BRIEF, *SYSTEM, "--landlock", ".:rw", *write)
    assert "--landlock /usr:rx" in sonde("bench", "--landlock", "/etc:r", "true", status=1).stderr


def test_sides_that_fail_differently_are_pointed_out(sonde, landlock):
    Path("secret").write_text("text")
    result = compare(sonde, *BRIEF, *SYSTEM, "--ignore-failure", "-e", "openat", "cat", "secret")
    [row] = result["comparisons"][0]["syscalls"]
    assert row["test_errors"] - row["base_errors"] >= row["pairs"]
    assert any("different work" in warning for warning in result["warnings"])


@pytest.mark.parametrize("denied", [0, 2])
def test_a_few_denied_opens_among_many_are_pointed_out(sonde, landlock, denied):
    Path("secret").write_text("text")
    files = ["/etc/passwd"] * 1000 + ["secret"] * denied
    result = compare(sonde, *BRIEF, *SYSTEM, "--landlock", "/etc:r", "--ignore-failure", "-e",
                     "openat", "env", "-i", "cat", *files)

    counts = [re.match(r"openat has (\d+) failures a round on the test side and (\d+) on", warning)
              for warning in result["warnings"]]
    assert [int(count[1]) - int(count[2]) for count in counts] == [denied] * (denied > 0)


def test_layers_and_rules_reach_the_kernel(sonde, landlock, monkeypatch):
    need("strace")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    run("strace", "-f", "-z", "-o", "log", "-e", "landlock_add_rule,landlock_restrict_self",
        sonde.path, "bench", "--duration", "1ms", "--landlock", "/:r", "--layers", 3, "--rules", 7,
        "--micro", "getppid")
    log = Path("log").read_text()
    assert log.count("landlock_add_rule") / 7 == log.count("landlock_restrict_self") / 3 >= 5


def test_sweep(sonde, landlock):
    result = compare(sonde, *BRIEF, "--landlock", "/usr:r", "--micro", "openat",
                     "--path-depth", "1,20", "--layers", "1..2", "--rules", "5")
    assert [(each["path_depth"], each["layers"], each["rules"]) for each in result["comparisons"]] \
        == [(1, 1, 5), (1, 2, 5), (20, 1, 5), (20, 2, 5)]
    assert result["landlock_abi"] >= 1 and "one was added" in result["warnings"][0]
    for each in result["comparisons"]:
        assert calls_a_round(each) == {"openat": (1000, 1000)}
        assert each["syscalls"][0]["test_errors"] == 0


@pytest.mark.parametrize("micro, name", [("stat", "newfstatat"), ("read", "read"),
                                         ("write", "write"), ("getppid", "getppid")])
def test_micro_under_a_wrapper_counts_only_its_own_calls(sonde, micro, name):
    [comparison] = compare(sonde, *BRIEF, "--wrap", "sh -c 'echo noise; \"$@\"' sh",
                           "--micro", micro)["comparisons"]
    assert calls_a_round(comparison) == {name: (1000, 1000)}
    assert comparison["untraced"]["base_calls"] == 1000 * comparison["untraced"]["pairs"]


def test_a_tracer_that_would_miss_the_command_is_refused(sonde, monkeypatch):
    need("strace")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    refusal = sonde("bench", *BRIEF, "--wrap", "strace -o log", "true", status=1).stderr
    assert "does not follow forks" in refusal and "strace -f" in refusal

    sonde("bench", *BRIEF, "--wrap", "strace -f -o log", "/bin/true")
    assert 'execve("/bin/true"' in Path("log").read_text()


def test_a_command_is_counted_as_record_counts_it(sonde, scenes):
    [comparison] = compare(sonde, *BRIEF, "--wrap", "env", scenes, "errors", 3)["comparisons"]
    sonde("record", "syscalls", "--", scenes, "errors", 3)
    assert calls_a_round(comparison) == \
        {name: (calls, calls) for name, calls in sonde.calls().items() if name != "exit_group"}


def test_rounds_are_fresh_pinned_and_shuffled(sonde):
    note = "echo {} $$ $(nproc) >>rounds"
    process = sonde.start("bench", "--duration", "100s", "--precision", 0, "--versus",
                          f"sh -c '{note.format('test')}'", "sh", "-c", note.format("base"))
    wait_until(lambda: Path("rounds").exists() and Path("rounds").read_text().count("\n") > 80,
               "there are 40 pairs")
    process.send_signal(signal.SIGINT)
    assert "Interrupted" in process.communicate(timeout=PATIENCE)[0] and process.returncode == 130

    sides, pids, cpus = zip(*(line.split() for line in Path("rounds").read_text().splitlines()))
    assert set(zip(sides[::2], sides[1::2])) == {("base", "test"), ("test", "base")}
    assert len(set(pids)) == len(pids) and set(cpus) == {"1"}


def test_a_long_seccomp_filter_is_detected_with_no_tracer(sonde, scenes):
    """It makes each call many times slower, so no load on the machine can hide it."""
    result = compare(sonde, "--wrap", f"{scenes} long-filter 6", "--micro", "getppid",
                     "--duration", "30s", "--precision", 200, "--fail-above", 50, status=3)
    [comparison] = result["comparisons"]
    assert comparison["untraced"]["verdict"] == "slower"
    assert comparison["syscalls"][0]["added"] < comparison["untraced"]["added"] / 2


def test_stops_at_the_precision_and_passes_the_gate(sonde):
    result = compare(sonde, "--wrap", "env", "--micro", "read", "--precision", "500%",
                     "--duration", "100s", "--fail-above", 1000)
    assert result["comparisons"][0]["stopped_by"] == "precision"


def test_table_and_csv(sonde, scenes):
    need_bpf()
    arguments = ["--precision", 1000, "--duration", "100s", "-e", "chdir,getppid",
                 "--versus", f"{scenes} threads 1", scenes, "errors", 1]
    table = sonde("bench", *arguments).stdout
    assert "99% interval" in table and table.count("on one side only") == 2

    rows = list(csv.DictReader(sonde("bench", "--format", "csv", *arguments).stdout.splitlines()))
    assert [(row["name"], row["traced"]) for row in rows] == \
        [("chdir", "true"), ("getppid", "true"), ("whole command", "false")]
    low, overhead, high = (float(rows[2][key])
                           for key in ("interval_low", "overhead", "interval_high"))
    assert low < overhead < high


def test_without_privilege_it_still_times_from_outside(sonde):
    need_bpf()
    need("setpriv")
    result = run("setpriv", "--bounding-set=-all", sonde.path, "bench", *BRIEF, "--wrap", "env",
                 "--micro", "getppid")
    assert "CAP_BPF" in result.stderr and "With no tracer" in result.stdout


@pytest.mark.parametrize("arguments, status, message", [
    ("--micro read", 2, "give one of"),
    ("--wrap env", 2, "give one workload"),
    ("--versus true --micro read", 2, "not of --micro"),
    ("--landlock /usr true", 2, "has no rights"),
    ("--landlock /usr:read_fil true", 2, "did you mean read_file?"),
    ("--landlock /no/such:r true", 2, "cannot find '/no/such'"),
    ("--landlock /:r --layers 17 true", 2, "from 1 to 16"),
    ("--wrap env --layers 2 true", 2, "are for --landlock"),
    ("--wrap env --path-depth 2 --micro read", 2, "is for --micro openat"),
    ("--wrap env --precision much true", 2, "not a percentage"),
    ("--wrap a|b true", 2, "not a simple command"),
    ("--wrap env --cpu 99999 true", 1, "no CPU 99999"),
    ("--wrap no-such-wrapper true", 1, "cannot run no-such-wrapper"),
    ("--wrap true --micro read", 1, "a wrapper must run the command"),
    ("--wrap env false", 1, "--ignore-failure"),
])
def test_mistakes(sonde, arguments, status, message):
    assert message in sonde("bench", *arguments.split(), status=status).stderr
