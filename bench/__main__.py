"""./dev bench [TOPIC | TOPIC.NAME]...: runs the functions bench_NAME of each bench/TOPIC.py."""

import contextlib
import importlib
import sys
import tempfile
from collections.abc import Callable

from bench.harness import ROOT, Scorecard, describe_machine


def find_benchmarks() -> dict[str, Callable[[Scorecard], None]]:
    benchmarks = {}
    for path in sorted((ROOT / "bench").glob("[a-z]*.py")):
        for name, value in vars(importlib.import_module(f"bench.{path.stem}")).items():
            if name.startswith("bench_"):
                benchmarks[f"{path.stem}.{name.removeprefix('bench_')}"] = value
    return benchmarks


def main(wanted: list[str]) -> int:
    benchmarks = find_benchmarks()
    known = {part for name in benchmarks for part in (name, name.partition(".")[0])}
    if not known.issuperset(wanted):
        print("bench: choose among", ", ".join(sorted(known)), file=sys.stderr)
        return 2

    scorecard = Scorecard()
    for name, benchmark in benchmarks.items():
        if not wanted or name in wanted or name.partition(".")[0] in wanted:
            print(name, flush=True)
            # Under build/, since /tmp may be memory and recordings are to go to a disk.
            with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
                with contextlib.chdir(folder):
                    benchmark(scorecard)

    print("", describe_machine(), *scorecard.lines, sep="\n")
    return 1 if scorecard.misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
