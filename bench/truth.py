"""Adaptive recordings of real programs, against perf's samples of the same programs built plain.

TRUTH=lua or TRUTH=lua/clang,sqlite chooses among the programs and compilers.
"""

import itertools
import os
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from bench.harness import SONDE, Command, Scorecard, interleave, run
from bench.profiles import (Profile, Recording, Shares, average, differences, misplaced,
                            sample_with_perf)
from bench.real_programs import COMPILERS, REAL_PROGRAMS, Program, build

# How long the plain build runs for, in seconds. Fewer samples would let noise hide errors.
SAMPLED_TIME = 3
TIMED_TIME = 1
TRACED_TIME = 0.25

TIMED_RUNS = 9

# Percent.
WHOLE_STACKS = 99

# A full trace that misplaces more points than this, beyond the noise, has to warn.
MISLEADING = 5


@dataclass(frozen=True)
class Measure:
    heading: str
    what: str
    limit: float | None


# More noise than this would hide errors, and means that the machine is busy.
NOISE = Measure("noise", "points between two of perf's samplings", 6)
MISPLACED = Measure("misplaced", "adaptive: points misplaced, above that noise", 4)
TOTALS = Measure("totals", "no sampler: most points by which a timed function's total is off", 3)
FULL_MISPLACED = Measure("full", "full trace: points misplaced, above the noise", None)
FULL_PROBES = Measure("probes %", "full trace: percent of the time in probes", None)
SILENT = Measure("silent", "full trace: misleads with no warning", 0)
SLOWDOWN = Measure("slowdown", "adaptive: whole run, times the plain build", 1.3)
IDLE = Measure("idle", "no recorder: times the plain build", 1.03)
CONTENTION = Measure("2 threads", "adaptive: slowdown with two threads, times that with one", 1.1)
MISCOUNTED = Measure("miscounted", "adaptive: functions whose calls differ from a full trace's", 0)

Figures = dict[Measure, float]


def record(*options: str, rounds: int, threads: int = 1) -> Command:
    return [SONDE, "record", "calls", *options, "--", "./probed", rounds, threads]


def recording_of(command: Command) -> Recording:
    """Addresses stay the same from run to run, since some programs hash them."""
    run("setarch", "--addr-no-randomize", *command)
    return Recording("probed")


def read_clocks() -> tuple[float, float]:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), usage.ru_utime + usage.ru_stime


def time_a_round() -> float:
    """On an idle machine: the lesser of the elapsed time and the processor time."""
    rounds = 1
    while True:
        before = read_clocks()
        run("./plain", rounds, 1)
        seconds = min(end - start for start, end in zip(before, read_clocks()))
        if seconds > 0.3:
            return seconds / rounds
        rounds *= 3


def rounds_for(seconds: float, round_time: float) -> int:
    return max(round(seconds / round_time), 1)


def measure_counts(program: Program, round_time: float) -> Figures:
    rounds = rounds_for(TRACED_TIME, round_time)
    threads = 1 if program.is_server else 2
    full = recording_of(record(rounds=rounds, threads=threads)).calls()
    adaptive = recording_of(record("--adaptive", rounds=rounds, threads=threads)).calls()

    wrong = [name for name in sorted(full | adaptive) if full[name] != adaptive[name]
             and not any(poller in name for poller in program.polls_in)]
    print(f"    {full.total():,} calls of {len(full):,} functions", flush=True)
    for name in wrong[:10]:
        print(f"    {name}: {adaptive[name]} calls, and {full[name]} in a full trace", flush=True)
    return {MISCOUNTED: len(wrong)}


def distance(profiles: list[Profile], truths: list[Profile]) -> float:
    """From one run to one sampling, as the noise is."""
    return statistics.mean(misplaced(*pair) for pair in itertools.product(profiles, truths))


def print_largest(what: str, errors: Shares) -> None:
    for name in sorted(errors, key=lambda name: -abs(errors[name]))[:3]:
        readable = run("c++filt", "--no-params", name).strip()
        print(f"    {what}: {errors[name]:+5.1f} points in {readable[-60:]}", flush=True)


def worst_total(truths: list[Profile], rounds: int) -> float:
    recording = recording_of(record("--adaptive", "--no-sampler", rounds=rounds))
    totals = recording.profile().totals
    true_totals = average([truth.totals for truth in truths])
    if true_totals["main"] < WHOLE_STACKS:
        raise SystemExit(f"bench: only {true_totals['main']:.0f}% of perf's stacks reach main, so "
                         "its totals are not the truth")

    errors = {name: totals[name] - true_totals.get(name, 0)
              for name in totals.keys() - recording.counted()}

    print_largest("no sampler, total", errors)
    return max(abs(error) for error in errors.values())


def measure_shares(program: Program, round_time: float) -> Figures:
    rounds = rounds_for(SAMPLED_TIME, round_time)
    truths, profiles = [], []
    for _ in range(2):
        truths.append(sample_with_perf(["./plain", rounds, 1]))
        profiles.append(recording_of(record("--adaptive", rounds=rounds)).profile())

    noise = misplaced(*truths)
    figures = {NOISE: noise, MISPLACED: distance(profiles, truths) - noise}
    print_largest("adaptive, self", differences(average([each.selves for each in profiles]),
                                                average([each.selves for each in truths])))

    # Probes time a server's sleep too, which perf does not sample.
    if not program.is_server:
        figures[TOTALS] = worst_total(truths, rounds_for(TIMED_TIME, round_time))
        full = recording_of(record(rounds=rounds_for(TRACED_TIME, round_time)))
        figures[FULL_MISPLACED] = distance([full.profile()], truths) - noise
        figures[FULL_PROBES] = full.probes_percent()
        figures[SILENT] = figures[FULL_MISPLACED] > MISLEADING and not full.warns_of_probes()
    return figures


def measure_speed(program: Program, round_time: float) -> Figures:
    rounds = rounds_for(TIMED_TIME, round_time)
    commands: dict[str, Command] = {"plain": ["./plain", rounds, 1],
                                    "no recorder": ["./probed", rounds, 1],
                                    "adaptive": record("--adaptive", rounds=rounds)}
    if not program.is_server:
        commands["plain, two threads"] = ["./plain", rounds, 2]
        commands["adaptive, two threads"] = record("--adaptive", rounds=rounds, threads=2)

    seconds = {name: each.seconds for name, each in interleave(commands, TIMED_RUNS).items()}
    figures = {SLOWDOWN: seconds["adaptive"] / seconds["plain"],
               IDLE: seconds["no recorder"] / seconds["plain"]}
    if not program.is_server:
        slowdown = seconds["adaptive, two threads"] / seconds["plain, two threads"]
        figures[CONTENTION] = slowdown / figures[SLOWDOWN]
    return figures


def chosen_builds() -> list[tuple[Program, str]]:
    wanted = set(filter(None, os.environ.get("TRUTH", "").split(",")))
    builds = list(itertools.product(REAL_PROGRAMS, COMPILERS))
    if not wanted <= {*REAL_PROGRAMS, *map("/".join, builds)}:
        raise SystemExit(f"bench: TRUTH takes NAME or NAME/COMPILER, with commas between, from "
                         f"{', '.join(REAL_PROGRAMS)} and {', '.join(COMPILERS)}")
    return [(REAL_PROGRAMS[name], compiler) for name, compiler in builds
            if not wanted or wanted & {name, f"{name}/{compiler}"}]


def print_table(results: dict[str, Figures], measures: list[Measure]) -> None:
    print(f"    {'':14}", *(f"{measure.heading:>10}" for measure in measures))
    for label, figures in results.items():
        cells = (f"{figures[measure]:.3g}" if measure in figures else "-" for measure in measures)
        print(f"    {label:14}", *(f"{cell:>10}" for cell in cells), flush=True)


def score_worst(scorecard: Scorecard, take_figures: Callable[[Program, float], Figures]) -> None:
    results: dict[str, Figures] = {}
    for program, compiler in chosen_builds():
        label = f"{program.name}/{compiler}"
        print(f"  {label}", flush=True)
        build(program, compiler)
        results[label] = take_figures(program, time_a_round())

    measures = list(dict.fromkeys(itertools.chain(*results.values())))
    print_table(results, measures)
    for measure in measures:
        worst, label = max((figures[measure], label) for label, figures in results.items()
                           if measure in figures)
        if measure.limit is None:
            scorecard.note(f"{measure.what} (worst: {label})", worst)
        else:
            scorecard.at_most(f"{measure.what} (worst: {label})", worst, measure.limit)


def bench_counts(scorecard: Scorecard) -> None:
    score_worst(scorecard, measure_counts)


def bench_shares(scorecard: Scorecard) -> None:
    score_worst(scorecard, measure_shares)


def bench_speed(scorecard: Scorecard) -> None:
    score_worst(scorecard, measure_speed)
