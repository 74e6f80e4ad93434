"""Times commands side by side, and states each figure beside its target."""

import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench" / "programs"
SONDE = ROOT / "build" / "sonde"

Command = Sequence[object]


@dataclass
class Timing:
    """Medians over the runs of one command."""

    seconds: float
    megabytes: float  # the peak resident size of its largest process


def run(*command: object) -> str:
    """Runs a command that must succeed, and returns what it printed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stderr}")
    return result.stdout


def time_once(command: Command) -> Timing:
    # A child of this interpreter would inherit its peak size, so time(1) stands between.
    words = ["/usr/bin/time", "--format=%M", "--output=peak.txt", *map(str, command)]
    start = time.perf_counter()
    result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    seconds = time.perf_counter() - start
    if result.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{result.stderr}")
    return Timing(seconds, int(Path("peak.txt").read_text()) * 1024 / 1e6)


def interleave(commands: Mapping[str, Command], runs: int,
               prepare: Callable[[str], None] = lambda name: None) -> dict[str, Timing]:
    """Runs each command once a round, in random order. `prepare` runs untimed before each."""
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(runs):
        for name in random.sample(list(commands), len(commands)):
            prepare(name)
            timings[name].append(time_once(commands[name]))

    medians = {}
    for name, each in timings.items():
        seconds = [timing.seconds for timing in each]
        medians[name] = Timing(statistics.median(seconds),
                               statistics.median(timing.megabytes for timing in each))
        print(f"    {name}: {medians[name].seconds:.3f} s ({min(seconds):.3f} to "
              f"{max(seconds):.3f} in {runs} runs), {medians[name].megabytes:.0f} MB", flush=True)
    return medians


class Scorecard:
    """The figures of one run. A topic's benchmarks each get it, and an empty current folder."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.misses = 0

    def add(self, what: str, figure: float, target: str, is_met: bool) -> None:
        self.lines.append(f"{'ok  ' if is_met else 'MISS'} {figure:10.3g}  {target:14} {what}")
        self.misses += not is_met
        print(self.lines[-1], flush=True)

    def at_most(self, what: str, figure: float, limit: float) -> None:
        self.add(what, figure, f"at most {limit:g}", figure <= limit)

    def at_least(self, what: str, figure: float, limit: float) -> None:
        self.add(what, figure, f"at least {limit:g}", figure >= limit)

    def note(self, what: str, figure: float) -> None:
        """A figure that has no target."""
        self.lines.append(f"     {figure:10.3g}  {'':14} {what}")
        print(self.lines[-1], flush=True)


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    system = os.uname()
    return f"{os.cpu_count()} x {(models or [system.machine])[0]}, Linux {system.release}"
