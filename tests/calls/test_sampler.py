"""The samples of an adaptive recording. Each step of sampled.c takes 0.1 s of processor time."""

import fcntl
import os
import re
import resource
import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import NOBODY, need_root, run
from tracing import FLAVOURS, PROGRAMS, compile_program

TENTH = 100_000_000

# So few that a recorder which is kept waiting loses none.
SELDOM = ["-F", 500]


@pytest.fixture(autouse=True)
def perf_events(sonde):
    result = sonde.diagnosis("samples")
    if result.returncode:
        pytest.skip(f"this machine allows no perf events: {result.stdout}")


def record(sonde, steps, *options, **run_options):
    return sonde("record", "calls", "--adaptive", *SELDOM, *options, "--", "./app",
                 *steps.split(), **run_options)


def stacks(sonde, *arguments):
    lines = sonde("export", "--to", "folded", "--track", "samples", *arguments).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def under(folded, path):
    return sum(time for stack, time in folded.items() if f"{stack};".startswith(f"{path};"))


def names(folded):
    return {name for stack in folded for name in stack.split(";")}


def codes(sonde, *arguments):
    return {each["code"] for each in sonde.json("info", *arguments)["diagnostics"]}


def events(sonde, *arguments):
    """The times of each kind of event, by kind of track and of event."""
    times = defaultdict(list)
    for kind, time, track in re.findall(r"^\w+ (\w+) time=(\d+) thread=\d+ track=(\w+)",
                                        sonde("dump", *arguments).stdout, re.MULTILINE):
        times[track, kind].append(int(time))
    return times


def steps_seen(folded):
    return names(folded) & {"first", "second", "third"}


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_stacks_are_whole_and_have_no_probes(sonde, flavour):
    compile_program(sonde, "sampled.c", flavour=flavour)
    record(sonde, "first counted sort fill probes")
    folded = stacks(sonde)

    assert TENTH / 2 < under(folded, "main;first") < 2 * TENTH
    assert under(folded, "main;counted;frequent;brief") > TENTH / 10
    assert any(re.fullmatch(r"main;sort;.*sort.*;compare", stack) for stack in folded)
    assert sum(time for stack, time in folded.items() if stack.startswith("main;fill;")) > TENTH / 2
    assert under(folded, "main") > 0.9 * sum(folded.values())
    assert not [name for name in names(folded) if re.search("sonde|cyg_|fentry|return__", name)]
    assert not codes(sonde) & {"no-sampler", "stacks-grafted"}


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_time_in_probes_is_put_on_record(sonde, flavour):
    compile_program(sonde, "sampled.c", flavour=flavour)
    record(sonde, "probes", "--keep-timed", "empty")

    in_probes = sonde.json("info")["metadata"]["omitted"]["probe_nanoseconds"]
    own = under(stacks(sonde), "main;probes")
    assert own < in_probes and TENTH / 2 < own + in_probes < 2 * TENTH


def test_a_warning_when_most_samples_are_in_probes(sonde):
    compile_program(sonde, "sampled.c")
    record(sonde, "probes " * 4, "--keep-timed", "empty")
    assert "samples-in-probes" in codes(sonde)

    record(sonde, "probes first second third", "--keep-timed", "empty")
    assert "samples-in-probes" not in codes(sonde)


def test_a_warning_when_one_stub_has_many_samples(sonde):
    compile_program(sonde, "sampled.c")
    record(sonde, "probes " * 5 + "first " * 5)
    assert "samples-in-probes" in codes(sonde)


@pytest.mark.parametrize("source", [["calls", "--adaptive"], ["samples", "--event", "cpu-clock"]],
                         ids=" ".join)
@pytest.mark.parametrize("step", ["brief_threads", "threads"])
def test_a_warning_when_threads_are_too_brief_to_sample(sonde, source, step):
    compile_program(sonde, "sampled.c")
    sonde("record", *source, "-F", 1000, "--", "./app", step, *["first"] * 6)
    assert ("threads-unsampled" in codes(sonde)) == (step == "brief_threads")


@pytest.mark.parametrize("options", [[], ["--before-inlining"]], ids=["after", "before"])
def test_a_warning_when_probes_are_in_inlined_code(sonde, options):
    Path("app.c").write_text("""
        static inline __attribute__((always_inline)) void inner(void) {}
        int main(void) { inner(); }""")
    sonde("cc", *options, "gcc", "-O2", "app.c", "-o", "app")
    record(sonde, "")
    assert ("inlined-unsampled" in codes(sonde)) == bool(options)


@pytest.mark.parametrize("flag", ["-g", "-static", "-s"])
@pytest.mark.parametrize("options", [[], ["--keep-timed", "*"]], ids=["counted", "timed"])
def test_probes_are_known_in_any_binary(sonde, flag, options):
    compile_program(sonde, "sampled.c", flag, "-Wl,--no-warnings")
    record(sonde, "probes " * 5, *options)
    assert sonde.json("info")["metadata"]["omitted"]["probe_nanoseconds"] > TENTH / 10

    # Only functions with probes of their own take any time here, so only those have calls.
    rows = sonde.report()["functions"]
    assert sum(row["self"] for row in rows if row["module"] == "app" and not row["calls"]) \
        < TENTH / 10


def test_a_function_is_one_entry_for_calls_and_samples(sonde):
    compile_program(sonde, "sampled.c", output="real")
    os.symlink("real", "app")
    assert "parted.cold" in run("nm", "real").stdout
    record(sonde, "parted first")

    assert under(stacks(sonde), "main;parted") > TENTH / 2
    modules = [Path(module["path"]).name for module in sonde.json("info")["modules"]]
    assert len([name for name in modules if name in ("real", "app")]) == 1


@pytest.mark.parametrize("is_compiled_out", [False, True])
def test_an_excluded_functions_time_is_its_callers(sonde, is_compiled_out):
    exclusion = ["--exclude-function", "first"]
    compile_program(sonde, "sampled.c", options=exclusion if is_compiled_out else [])
    record(sonde, "first second", *([] if is_compiled_out else exclusion))
    folded = stacks(sonde)
    assert steps_seen(folded) == {"second"} and folded["main"] > TENTH / 2


@pytest.mark.parametrize("options", [[], ["--clock", "counter"], ["--summary"]])
def test_timed_calls_complete_a_stack_that_is_too_deep(sonde, options):
    compile_program(sonde, "sampled.c")
    record(sonde, "deep second", "-F", 1000, *options)
    folded = stacks(sonde)
    assert under(folded, "main;deep;deep;[truncated];deep;first") > TENTH / 2
    assert under(folded, "main;second") > TENTH / 2
    assert "stacks-grafted" in codes(sonde)


def test_samples_fall_inside_their_calls(sonde):
    compile_program(sonde, "sampled.c")
    record(sonde, "first second third")
    enters = events(sonde)["calls", "enter"]
    middle = f"{enters[2] + 100_000}ns..{enters[3] - 100_000}ns"
    assert steps_seen(stacks(sonde, "--time", middle)) == {"second"}


def test_with_system_calls(sonde):
    if sonde.diagnosis("syscalls").returncode:
        pytest.skip("this machine allows no BPF")
    compile_program(sonde, "sampled.c")
    record(sonde, "deep second", "--syscalls")

    folded = stacks(sonde)
    assert under(folded, "main;deep;deep;[truncated];deep;first") > TENTH / 2
    assert under(folded, "main;second") > TENTH / 2
    assert sonde.paths("--track", "calls")["main;second"] == 1
    assert sonde.calls("--track", "syscalls")["clock_gettime"] > 2


@pytest.mark.parametrize("steps, options, expected", [
    ("first pause second resume third", [], {"first", "third"}),
    ("first pause second resume third", ["--clock", "counter"], {"first", "third"}),
    ("first resume second pause third", ["--paused"], {"second"}),
])
def test_the_programs_pauses(sonde, steps, options, expected):
    compile_program(sonde, "sampled.c")
    record(sonde, steps, *options)
    folded = stacks(sonde)
    assert {name for name in steps_seen(folded)
            if under(folded, f"main;{name}") > TENTH / 4} == expected


def test_the_users_pauses(sonde):
    compile_program(sonde, "sampled.c")
    recorder = sonde.start("record", "calls", "--adaptive", *SELDOM, "--", "./app",
                           *"first checkpoint second checkpoint third".split())
    for request in ("pause", "resume"):
        assert recorder.stdout.readline() == "\n"
        sonde("control", "profile.sonde", request)
        recorder.stdin.write("\n")
        recorder.stdin.flush()
    assert recorder.wait() == 0
    assert steps_seen(stacks(sonde)) == {"first", "third"}


@pytest.mark.parametrize("options", [[], ["--ring", "1M"], ["--summary"]])
def test_a_snapshot_has_the_samples_so_far(sonde, options):
    compile_program(sonde, "sampled.c")
    record(sonde, "second deep snapshot third", *options)

    early, late = stacks(sonde, "profile.1.sonde"), stacks(sonde)
    assert steps_seen(early) == {"first", "second"} and len(steps_seen(late)) == 3
    for path in ("main;deep", "main;second"):
        assert under(early, path) == under(late, path)


def test_forks_and_execs(sonde):
    compile_program(sonde, "sampled.c")
    run("gcc", "-O2", "-pthread", f"-I{PROGRAMS}/../../include", PROGRAMS / "sampled.c", "-o",
        "unprobed")
    record(sonde, "first fork deep exec ./app second exec ./unprobed third")

    folded, info = stacks(sonde), sonde.json("info")
    assert steps_seen(folded) == {"first", "second"}
    assert under(folded, "main;deep;deep;[truncated];deep;first") > TENTH / 2
    assert info["metadata"]["omitted"]["unprobed_nanoseconds"] > TENTH / 2
    assert len(info["threads"]) == 3


def test_libraries_that_come_and_go(sonde):
    compile_program(sonde, "sampled.c")
    for name in ("one", "two"):
        compile_program(sonde, "sampled_plugin.c", "-shared", "-fPIC", f"-DNAME={name}",
                        output=f"{name}.so")
    record(sonde, "load ./one.so load ./two.so")
    for name in ("one", "two"):
        assert under(stacks(sonde), f"main;load;plugin;{name}") > TENTH / 10


def test_each_thread_has_its_own_samples(sonde):
    compile_program(sonde, "sampled.c")
    record(sonde, "threads")

    info = sonde.json("info")
    kinds = Counter(track["kind"] for track in info["tracks"])
    assert len(info["threads"]) == kinds["calls"] == 41 and kinds["samples"] > 20
    assert under(stacks(sonde), "worker;counted;frequent;brief") > TENTH / 2


@pytest.mark.parametrize("option, code", [("--ring", "ring-overwritten"),
                                          ("--max-size", "max-size")])
def test_a_bounded_recording_keeps_the_same_time_of_every_track(sonde, option, code):
    compile_program(sonde, "sampled.c")
    record(sonde, "mixed " * 30, option, "64K", "--frequent", 10, "--keep-timed", "round_of_work")
    assert code in codes(sonde) and os.path.getsize("profile.sonde") <= 64 * 1024

    # Each timed call makes two counted ones.
    times, counts = events(sonde), sonde.calls()
    assert counts["round_of_work"] > 100
    assert 1.2 < counts["frequent"] / counts["round_of_work"] < 2.4

    calls, samples = times["calls", "enter"], times["samples", "sample"]
    margin = (calls[-1] - calls[0]) / 4
    assert abs(samples[0] - calls[0]) < margin and abs(samples[-1] - calls[-1]) < margin


def test_the_frequency(sonde):
    compile_program(sonde, "sampled.c")
    record(sonde, "first second", "-F", 100)
    assert 10 <= sonde.json("info")["event_kinds"]["sample"] <= 40
    assert TENTH < sum(stacks(sonde).values()) < 4 * TENTH

    for options in (["-F", 100], ["--adaptive", "--no-sampler", "--stack-size", "4K"]):
        assert "are for the sampler" in sonde("record", "calls", *options, "./app", status=2).stderr


@pytest.mark.parametrize("reason", ["refused", "--no-sampler", "enclave"])
def test_recording_goes_on_without_a_sampler(sonde, reason):
    compile_program(sonde, "sampled.c")
    run("gcc", PROGRAMS / "no_perf.c", "-o", "no_perf")
    options = {"--no-sampler": ["--no-sampler"], "enclave": ["--shared", "region"]}.get(reason, [])
    run(*([] if options else ["./no_perf"]), sonde.path, "record", "calls", "--adaptive", *options,
        "./app", "first")

    info = sonde.json("info")
    [warning] = [each for each in info["diagnostics"] if each["code"] == "no-sampler"]
    assert reason in warning["fields"]["reason"] and "samples" not in info["available_tracks"]
    assert sonde.rows()["first"]["calls"] == 1 and sonde.rows()["first"]["total"] > TENTH / 2


@pytest.mark.parametrize("locked", [8 << 20, 0])
def test_an_ordinary_user(sonde, locked):
    need_root("become another user")
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("kernel.perf_event_paranoid is not 2")

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(sonde.path, folder)
        compile_program(sonde, "sampled.c", output=f"{folder}/app")
        run("./sonde", "record", "calls", "--adaptive", "--no-preload", "-F", 250, "./app", "first",
            "kernel", "kernel", "kernel", "kernel", cwd=folder, user=NOBODY, group=NOBODY,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (locked, locked)))
        shutil.copy(f"{folder}/profile.sonde", ".")

    folded = stacks(sonde)
    assert under(folded, "main;first") > TENTH / 4 and "[kernel]" not in names(folded)
    assert "kernel-time-unsampled" in codes(sonde)


def test_samples_are_kept_while_the_recorder_is_held_up(sonde):
    compile_program(sonde, "sampled.c")
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    recorder = sonde.start("record", "calls", "--adaptive", "-F", 1000, "--buffer", "16M",
                           "-o", "-", "./app", *["mixed"] * 20, "checkpoint", stdout=writing)
    os.close(writing)

    # Its first write blocks, for several times as long as a ring lasts.
    assert recorder.stderr.readline() == "\n"
    recorder.stdin.close()
    with open(reading, "rb") as pipe:
        Path("profile.sonde").write_bytes(pipe.read())
    assert sonde.report()["complete"] and under(stacks(sonde), "main;mixed") > 10 * TENTH
