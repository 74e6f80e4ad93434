"""A thousand periods of `record --every`, while processes come and go."""

import re
import statistics
import subprocess
import time
from pathlib import Path

from bench.harness import ROOT, SONDE, Scorecard, run

PERIODS = 1000
BUILD = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", ROOT / "tests/programs/generations.c",
         f"-Wl,--build-id=0x{b'generation_00000000.'.hex()}", "-o", "app"]


def own_megabytes(pid: int) -> float:
    """Not the pages of rings and of files, which fill once and have a fixed size."""
    found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1000 if found else 0


def size_of_empty_period() -> int:
    """A busy period's size depends on how much ran in it. This shows what every file carries."""
    run(SONDE, "control", "profile.sonde", "pause")
    time.sleep(0.2)
    sizes = [Path(run(SONDE, "control", "profile.sonde", "snapshot").strip()).stat().st_size
             for _ in range(5)]
    run(SONDE, "control", "profile.sonde", "resume")
    return min(sizes)


def measure(scorecard: Scorecard, name: str, *arguments: str) -> None:
    recorder = subprocess.Popen([str(SONDE), "record", *arguments], stdout=subprocess.PIPE,
                                stderr=subprocess.DEVNULL, text=True)
    memory: list[tuple[int, float]] = []
    empty: list[int] = []
    while not memory or memory[-1][0] < PERIODS:
        time.sleep(0.25)
        if recorder.poll() is not None:
            raise SystemExit(f"sonde record {' '.join(arguments)} failed")
        memory.append((len(list(Path().glob("*.sonde"))), own_megabytes(recorder.pid)))
        if memory[-1][0] >= PERIODS // 4 and not empty:
            empty.append(size_of_empty_period())
    empty.append(size_of_empty_period())
    Path("stop").touch()
    scorecard.note(f"{name}: processes", int(recorder.communicate()[0]))

    # By the second quarter, every cache has had the time to fill.
    sizes = [path.stat().st_size for path in sorted(Path().glob("*.sonde"))]
    early, late = range(PERIODS // 4, PERIODS // 2), range(3 * PERIODS // 4, PERIODS)
    before, after = (statistics.median(size for count, size in memory if count in part)
                     for part in (early, late))
    scorecard.note(f"{name}: MB of the recorder in the second quarter", before)
    scorecard.at_most(f"{name}: MB in the last quarter", after, round(1.05 * before + 0.2, 1))

    for part, quarter in (early, "second"), (late, "last"):
        scorecard.note(f"{name}: bytes of a file in the {quarter} quarter",
                       statistics.median(sizes[i] for i in part))
    scorecard.at_most(f"{name}: bytes of an empty period at the end", empty[1],
                      round(1.25 * empty[0]))


def bench_samples(scorecard: Scorecard) -> None:
    """Every process runs a binary that has never run before."""
    run(*BUILD)
    measure(scorecard, "samples and waits", "--every", "40ms", "--", "./app", "new")


def bench_calls(scorecard: Scorecard) -> None:
    run(SONDE, "cc", *BUILD)
    measure(scorecard, "adaptive calls", "calls", "--adaptive", "--every", "20ms", "--", "./app")
