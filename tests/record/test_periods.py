"""`record --every` and `--keep`: each event is in one file, and each file stands alone."""

import collections
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import ROOT, run, wait_until
from tracing import FLAGS, PROGRAMS, compile_program, nested_paths, record, stop

sys.path += [str(ROOT / "tests" / area) for area in ("samples", "syscalls")]
from sampling import need_perf_events  # noqa: E402
from syscall_tools import need_bpf  # noqa: E402


def periods():
    return sorted(Path().glob("profile.*Z.sonde"))


def start(sonde, *arguments):
    """With periods that end only when the test says so."""
    recorder = sonde.start("record", *arguments)
    wait_until(lambda: sonde("control", "profile.sonde", "resume", status=None).returncode == 0,
               "it records")
    return recorder


def end_period(sonde):
    return Path(sonde("control", "profile.sonde", "snapshot").stdout.strip())


def ask(recorder):
    """Has cat copy a line."""
    print("line", file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "line\n"


def finish(recorder):
    errors = recorder.communicate()[1]
    assert recorder.returncode == 0, errors
    return errors


def run_generations(sonde, files, *options, command=("./app",)):
    """Returns how many there were."""
    recorder = sonde.start("record", *options, "--", *command)
    wait_until(lambda: len(periods()) >= files or recorder.poll() is not None, "there are periods")
    Path("stop").touch()
    output, errors = recorder.communicate()
    assert recorder.returncode == 0, errors
    return int(output)


@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["--summary"]])
def test_the_periods_have_every_call_path_once(sonde, options):
    compile_program(sonde, "nested.c")
    record(sonde, 300000, options=["--every", "10ms", *options])
    assert sonde.paths(*periods()) == nested_paths(300000)
    assert not Path("profile.sonde").exists() and not list(Path().glob("*.part"))


@pytest.mark.parametrize("options", [[], ["--adaptive"], ["--syscalls"]], ids=str)
def test_calls_of_processes_that_come_and_go(sonde, options):
    if "--syscalls" in options:
        need_bpf()
    compile_program(sonde, "generations.c")
    count = run_generations(sonde, 5, "calls", "--every", "20ms", *options)

    calls = collections.Counter()
    for path in periods():
        report = sonde.report(path)
        assert report["complete"]
        calls.update({row["name"]: row["calls"] or 0 for row in report["functions"]})
    assert (calls["generation_00000000"], calls["main"]) == (count, count + 1)
    assert calls["wait4"] == (count if "--syscalls" in options else 0)


@pytest.mark.parametrize("options", [[], ["--events"]], ids=str)
def test_a_system_call_is_whole_in_the_period_in_which_it_ends(sonde, options):
    need_bpf()
    recorder = start(sonde, "syscalls", "--every", "1000s", "-e", "read,write", *options, "cat")
    ask(recorder)
    for _ in range(3):
        end_period(sonde)
        ask(recorder)
    finish(recorder)

    assert sonde.calls(*periods())["write"] == 4
    for path in periods()[1:]:
        read = sonde.rows(path)["read"]
        assert 1 <= read["calls"] == sum(bucket["count"] for bucket in read["histogram"])


@pytest.mark.unsanitized
def test_a_call_that_a_period_cuts_is_noted_and_counts_once(sonde):
    Path("app.c").write_text("""
        #include <stdio.h>
        __attribute__((noipa)) void request(int waits)
        {
            if (waits) puts("in"), fflush(0), getchar();
        }
        int main(void) { for (int i = 0; i < 10; i++) request(i == 5); }""")
    sonde("cc", "gcc", "-O1", "app.c", "-o", "app")
    recorder = start(sonde, "calls", "--every", "1000s", "--", "./app")
    assert recorder.stdout.readline() == "in\n"
    for _ in range(2):
        end_period(sonde)
    finish(recorder)

    row = sonde.rows(*periods())["request"]
    assert (row["calls"], row["partial_calls"]) == (10, True)
    assert "some calls seen only in part" in sonde("report", *periods()).stdout
    assert sonde.json("slowest", "request", *periods())["count"] == 10


def test_a_wait_goes_on_in_the_next_period(sonde):
    need_perf_events(sonde)
    recorder = start(sonde, "samples", "--waits", "--every", "1000s", "cat")
    ask(recorder)

    def is_blocked_in_read():
        waits = sonde.json("waits", end_period(sonde), "--all")["waits"]
        return any(wait["thread"] == "cat" and "read" in wait["stack"] for wait in waits)

    wait_until(is_blocked_in_read, "cat waits")
    assert is_blocked_in_read()
    finish(recorder)


def test_a_thread_is_one_thread_in_all_its_periods(sonde):
    Path("cat.c").write_text("#include <unistd.h>\nvoid put(char c) { write(1, &c, 1); }\n"
                             "int main(void) { for (char c; read(0, &c, 1) == 1;) put(c); }")
    sonde("cc", "gcc", "cat.c", "-o", "cat")
    recorder = start(sonde, "calls", "--every", "1000s", "./cat")
    for _ in range(3):
        ask(recorder)
        end_period(sonde)
    finish(recorder)

    def calls_by_thread(*paths):
        return [sum(row["calls"] for row in group["functions"] if row["name"] == "put")
                for group in sonde.report(*paths, "--by", "thread")["groups"]]

    assert calls_by_thread(*periods()) == [3 * len("line\n")]
    assert len(calls_by_thread(periods()[1], periods()[1])) == 2


@pytest.mark.unsanitized
def test_a_gap_is_in_its_own_period(sonde):
    compile_program(sonde, "nested.c")
    recorder = start(sonde, "calls", "--every", "1000s", "--buffer", "256K", "--when-full", "drop",
                     "sh", "-c", "head -1; read line; ./app 20000 >&2; echo $line; cat")
    ask(recorder)
    before = end_period(sonde)

    stop(recorder)
    ask(recorder)
    recorder.send_signal(signal.SIGCONT)
    end_period(sonde)
    told = re.findall(r"([\d,]+) events lost", finish(recorder))

    assert sonde.report(before)["complete"]
    assert sonde.report(*periods())["lost"] == sum(int(each.replace(",", "")) for each in told) > 0


@pytest.mark.unsanitized
def test_phases_are_in_one_period_each(sonde):
    compile_program(sonde, "phases.c")
    record(sonde)
    expected = [(phase["name"], phase["count"]) for phase in sonde.report()["phases"]]
    record(sonde, options=["--every", "10ms"])
    phases = [(phase["name"], phase["count"]) for phase in sonde.report(*periods())["phases"]]
    assert expected and sorted(phases) == sorted(expected)


def test_a_late_period_names_only_its_own_programs(sonde):
    """It runs long enough for the ids of early threads, modules and functions to be used again."""
    need_perf_events(sonde)
    marker = b"generation_00000000.".hex()
    run("gcc", *FLAGS, PROGRAMS / "generations.c", f"-Wl,--build-id=0x{marker}", "-o", "app")
    run_generations(sonde, 16, "samples", "--waits", "--every", "250ms", command=("./app", "new"))

    def generations(path):
        rows = [row for row in sonde.report(path)["functions"]
                if row["name"].startswith("generation_")]
        assert all(row["name"] == row["module"] for row in rows)
        return {row["name"] for row in rows}

    early = set().union(*map(generations, periods()[:8]))
    late = set().union(*map(generations, periods()[8:]))
    named = set(re.findall(r"generation_\d+", sonde("info", periods()[-2]).stdout))
    assert early and late and min(early) not in named


def test_keep_deletes_only_its_own_files(sonde):
    need_perf_events(sonde)
    others = [Path("profile.sonde"), Path("profile.20200101T000000.000Z.sonde")]
    for path in others:
        path.write_text("not this recording's")

    recorder = start(sonde, "samples", "--every", "1000s", "--keep", "2", "cat")
    deleted, replaced = end_period(sonde), end_period(sonde)
    replaced.write_text("the user's now")
    end_period(sonde).unlink()
    kept = [end_period(sonde) for _ in range(2)][1]
    assert "wrote 6 files" in finish(recorder)

    assert not deleted.exists()
    assert [path.name for path in periods()[:-1]] == [others[1].name, replaced.name, kept.name]
    assert all(path.read_text() == "not this recording's" for path in others)


@pytest.mark.unsanitized
def test_a_killed_recorder_leaves_a_file_that_opens(sonde):
    compile_program(sonde, "generations.c")
    recorder = start(sonde, "calls", "--every", "1000s", "./app")
    whole = end_period(sonde)
    wait_until(lambda: list(Path().glob("*.part")), "the next period has a file")
    recorder.kill()
    Path("stop").touch()
    assert sonde.report(whole)["complete"]
    assert not sonde.report(*Path().glob("*.part"))["complete"]


def test_it_goes_on_when_the_unfinished_file_is_deleted(sonde):
    need_perf_events(sonde)
    recorder = start(sonde, "samples", "--waits", "--every", "1000s", "cat")
    wait_until(lambda: ask(recorder) or list(Path().glob("*.part")), "there is a file")
    next(Path().glob("*.part")).unlink()
    end_period(sonde)
    assert end_period(sonde).is_file()
    finish(recorder)


def test_a_command_that_cannot_start_leaves_no_file(sonde):
    sonde("record", "calls", "--every", "1s", "./missing", status=127)
    assert not list(Path().iterdir())


@pytest.mark.unsanitized
@pytest.mark.parametrize("options, words", [
    ("pt --every 1s", "decoded only when it is read"),
    ("calls --every 1ms", "at least 10ms"),
    ("calls --every 1s --ring 1M", "does not go with --ring"),
    ("calls --every 1s --max-size 1M", "does not go with --max-size"),
    ("calls --every 1s -o -", "not a file's name"),
    ("calls --every 1s -o .", "not a file's name"),
    ("calls --keep 3", "goes with --every"),
    ("calls --push http://127.0.0.1:1", "goes with --every"),
    ("calls --every 1s --label a=b", "go with --push"),
])
def test_refusals(sonde, options, words):
    assert words in sonde("record", *options.split(), "--", "true", status=2).stderr
