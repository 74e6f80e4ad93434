"""The calls source beside uftrace and the floor, all on the same objects."""

import json
import os
import shutil
import statistics
from pathlib import Path

from bench.harness import PROGRAMS, ROOT, SONDE, Command, Scorecard, interleave, run

DUKTAPE = Path("/usr/share/duktape")
EXAMPLE = ROOT / "examples" / "duktape"
ROUNDS = 30  # of the script, for over 80 million events


def build_duktape() -> None:
    """Makes ./with-sonde, ./with-floor and ./with-uftrace. The slow object is kept."""
    kept = ROOT / "build" / "duktape-instrumented.o"
    flags = ["-O2", "-g", "-finstrument-functions", f"-I{DUKTAPE}"]
    if not kept.exists():
        run("gcc", *flags, "-c", DUKTAPE / "duktape.c", "-o", kept)
    run("gcc", *flags, "-c", EXAMPLE / "main.c")
    run("gcc", "-O2", "-c", PROGRAMS / "floor.c")

    run(SONDE, "cc", "gcc", kept, "main.o", "-lm", "-o", "with-sonde")
    run("gcc", kept, "main.o", "floor.o", "-lm", "-o", "with-floor")
    run("gcc", kept, "main.o", "-lm", "-o", "with-uftrace")


def workload(variant: str, rounds: int = ROUNDS) -> Command:
    return [f"./with-{variant}", EXAMPLE / "work.js", rounds]


def recording(*options: object, rounds: int = ROUNDS) -> Command:
    return [SONDE, "record", "calls", *options, "--", *workload("sonde", rounds)]


def uftrace_recording() -> Command:
    return ["uftrace", "record", "--no-libcall", "--no-event", *workload("uftrace")]


def count_events(path: str = "profile.sonde") -> int:
    kinds = json.loads(run(SONDE, "info", path, "--format", "json"))["event_kinds"]
    return int(kinds["enter"] + kinds["leave"])


def clear_uftrace_data(name: str) -> None:
    """Deleting its last gigabyte, and writing it back, is charged to nobody."""
    shutil.rmtree("uftrace.data", ignore_errors=True)
    os.sync()


def bench_record(scorecard: Scorecard) -> None:
    build_duktape()
    times = interleave({"floor": workload("floor"), "sonde": recording(),
                        "uftrace": uftrace_recording()}, 7, clear_uftrace_data)
    events = count_events()
    seconds = times["sonde"].seconds

    scorecard.note("million events in Duktape", events / 1e6)
    scorecard.note("ns an event, whole process", seconds / events * 1e9)
    scorecard.at_most("recording, times the floor", seconds / times["floor"].seconds, 1.2)
    scorecard.at_least("recording, times faster than uftrace",
                       times["uftrace"].seconds / seconds, 4)
    scorecard.note("uftrace, times the floor", times["uftrace"].seconds / times["floor"].seconds)
    scorecard.at_most("bytes an event", os.path.getsize("profile.sonde") / events, 1)


def bench_shortest(scorecard: Scorecard) -> None:
    """The floor has only the hooks of -finstrument-functions, so both kinds stand beside that."""
    source = PROGRAMS / "fibonacci.c"
    run("gcc", "-O1", "-finstrument-functions", "-c", source)
    run("gcc", "-O2", "-c", PROGRAMS / "floor.c")
    run("gcc", "fibonacci.o", "floor.o", "-o", "floor")
    run(SONDE, "cc", "gcc", "fibonacci.o", "-o", "same")
    run(SONDE, "cc", "gcc", "-O1", source, "-o", "usual")

    record = [SONDE, "record", "calls", "--"]
    times = interleave({"floor": ["./floor", 36], "same": [*record, "./same", 36],
                        "usual": [*record, "./usual", 36]}, 7)
    for name, build in [("same", "the same object"), ("usual", "built by sonde cc")]:
        scorecard.at_most(f"recording 2 ns functions, {build}, times the floor",
                          times[name].seconds / times["floor"].seconds, 1.2)


def compare_reports(scorecard: Scorecard, name: str) -> None:
    """A report leaves nothing behind that would speed up the next, so each is a first one."""
    times = interleave({"sonde": [SONDE, "report"], "uftrace": ["uftrace", "report"]}, 5)
    report = [SONDE, "report", "--format", "json"]
    is_same = run(*report) == run("taskset", "-c", min(os.sched_getaffinity(0)), *report)

    scorecard.at_least(f"{name}: million events reported", count_events() / 1e6, 80)
    scorecard.at_least(f"{name}: report, times faster than uftrace",
                       times["uftrace"].seconds / times["sonde"].seconds, 60)
    scorecard.at_most(f"{name}: report, MB", times["sonde"].megabytes, 100)
    scorecard.add(f"{name}: reports that differ on one core", float(not is_same), "none", is_same)


def bench_report(scorecard: Scorecard) -> None:
    build_duktape()
    run(*recording())
    run(*uftrace_recording())
    compare_reports(scorecard, "Duktape")


def bench_recursion(scorecard: Scorecard) -> None:
    for name, argument in [("fibonacci", 36), ("ackermann", 260)]:
        command = ["gcc", "-O1", PROGRAMS / f"{name}.c", "-o"]
        run(SONDE, "cc", *command, "with-sonde")
        run(*command, "with-uftrace", "-finstrument-functions")

        clear_uftrace_data(name)
        run(SONDE, "record", "calls", "--", "./with-sonde", argument)
        run("uftrace", "record", "--no-libcall", "--no-event", "./with-uftrace", argument)
        calls = json.loads(run(SONDE, "report", "--format", "json"))["functions"][0]["calls"]
        assert f" {calls}  {name}" in run("uftrace", "report"), "the two do different work"
        compare_reports(scorecard, name)


def bench_paths(scorecard: Scorecard) -> None:
    run(SONDE, "cc", "gcc", "-O0", PROGRAMS / "paths.c", "-o", "paths")
    run(SONDE, "record", "calls", "--", "./paths", 400)
    report = interleave({"report": [SONDE, "report"]}, 5)["report"]

    scorecard.note("131,070 call paths: report, ns an event", report.seconds / count_events() * 1e9)
    scorecard.note("131,070 call paths: report, MB", report.megabytes)


def bench_scaling(scorecard: Scorecard) -> None:
    build_duktape()
    sizes = {"one": ROUNDS, "ten": 10 * ROUNDS}
    jobs: dict[str, dict[str, Command]] = {
        "recorder": {name: recording("-o", name, rounds=rounds) for name, rounds in sizes.items()},
        "report": {name: [SONDE, "report", name] for name in sizes},
    }
    for job, commands in jobs.items():
        times = interleave(commands, 5)
        growth = count_events("ten") / count_events("one") / 10
        scorecard.at_most(f"ten times the events: {job}'s time, times",
                          times["ten"].seconds / times["one"].seconds / growth, 10)
        scorecard.at_most(f"ten times the events: {job}'s memory, times",
                          times["ten"].megabytes / times["one"].megabytes, 1.1)


def time_halves(*arguments: object) -> tuple[float, float]:
    """The median seconds of each half, uninstrumented."""
    runs = [run("./plain", *arguments).split() for _ in range(3)]
    calls, loop = (statistics.median(float(each[half]) for each in runs) for half in (0, 1))
    return calls, loop


def reported_share(*options: str) -> float:
    report = json.loads(run(SONDE, "report", "--format", "json", *options))
    totals = {row["name"]: row["total"] for row in report["functions"]}
    return float(100 * totals["many_calls"] / (totals["many_calls"] + totals["long_loop"]))


def measure_bias(*style: str) -> tuple[float, float]:
    """The median points by which the short calls' share is off: corrected, and raw."""
    calls, steps, loop_steps = 4_000_000, 50, 200_000_000
    for _ in range(3):
        seconds = time_halves(steps, calls, loop_steps, *style)
        steps = round(steps * 50e-9 * calls / seconds[0])
        loop_steps = round(loop_steps * 50e-9 * calls / seconds[1])

    corrected, raw = [], []
    for _ in range(11):
        in_calls, in_loop = map(float, run("./plain", steps, calls, loop_steps, *style).split())
        run(SONDE, "record", "calls", "--", "./traced", steps, calls, loop_steps, *style)
        truth = 100 * in_calls / (in_calls + in_loop)
        corrected.append(reported_share() - truth)
        raw.append(reported_share("--raw") - truth)
    return statistics.median(corrected), statistics.median(raw)


def bench_accuracy(scorecard: Scorecard) -> None:
    command = ["gcc", "-O2", "-fno-ipa-cp", "-falign-loops=64", PROGRAMS / "halves.c", "-o"]
    run(*command, "plain")
    run(SONDE, "cc", *command, "traced")

    corrected, raw = measure_bias()
    scorecard.add("50 ns calls: points off their true share", corrected, "within 3",
                  abs(corrected) <= 3)
    scorecard.note("the same with --raw", raw)
    scorecard.note("the same where each call is one dependency chain", measure_bias("chain")[0])


def processor_seconds(*command: object) -> float:
    """Of a command and all its descendants, on one processor."""
    before = os.times()
    run("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command)
    after = os.times()
    return (after.children_user + after.children_system
            - before.children_user - before.children_system)


def bench_crowds(scorecard: Scorecard) -> None:
    command = ["gcc", "-O2", "-pthread", PROGRAMS / "crowd.c", "-o"]
    run(*command, "plain")
    run(SONDE, "cc", *command, "traced")

    for kind, count in (("threads", 5000), ("processes", 3000)):
        extra, missing = [], 0
        for _ in range(5):
            alone = processor_seconds("./plain", kind, count)
            recorded = processor_seconds(SONDE, "record", "calls", "./traced", kind, count)
            extra.append(recorded - alone)
            rows = json.loads(run(SONDE, "report", "--format", "json"))["functions"]
            calls = sum(row["calls"] for row in rows if row["name"] == "leaf")
            missing += abs(200 * count - calls)
        crowd = f"{count} {kind} at once"
        scorecard.at_most(f"{crowd}: more seconds of CPU", statistics.median(extra), 2)
        scorecard.at_most(f"{crowd}: calls miscounted", missing, 0)
