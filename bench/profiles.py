"""A program's profile by perf and by sonde, in terms that can be compared."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bench.harness import SONDE, Command, run

SAMPLING = ["--event=cpu-clock", "--freq=4000", "--call-graph=dwarf,16384", "--mmap-pages=512"]

# A frame from `perf script`, as in "1a2b luaV_execute (/tmp/plain)".
PERF_FRAME = re.compile(r"^\s*[0-9a-f]+ (\S+) \((.*)\)$", re.MULTILINE)

Shares = dict[str, float]


class Symbols:
    """One name for each function of a binary, which its aliases, clones and cold parts share."""

    def __init__(self, binary: str) -> None:
        aliases = defaultdict(list)
        for line in run("nm", "--defined-only", binary).splitlines():
            address, kind, name = line.split()
            if kind in "tTW" and name != "_start":
                aliases[int(address, 16)].append(name)

        self.by_address = {address: min(names).partition(".")[0]
                           for address, names in aliases.items()}
        self.by_alias = {name: self.by_address[address]
                         for address, names in aliases.items() for name in names}


@dataclass
class Profile:
    """In percent of the time that has one of the program's functions on its stack."""

    selves: Shares
    totals: Shares


def add_up(stacks: Iterable[tuple[list[str], int]]) -> Profile:
    """Each stack has only the program's functions, outermost first, and comes with its weight."""
    selves: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for stack, weight in stacks:
        if stack:
            selves[stack[-1]] += weight
            totals.update(dict.fromkeys(stack, weight))

    whole = selves.total()
    return Profile({name: 100 * time / whole for name, time in selves.items()},
                   {name: 100 * time / whole for name, time in totals.items()})


def sample_with_perf(command: Command) -> Profile:
    run("perf", "record", *SAMPLING, "--no-buildid", "--no-bpf-event", "--output=perf.data", "--",
        *command)
    samples = run("perf", "script", "--input=perf.data", "--fields=ip,sym,dso", "--no-inline",
                  "--no-demangle", "--max-stack=1000").split("\n\n")
    binary = str(Path(str(command[0])).resolve())
    names = Symbols(binary).by_alias

    return add_up(([names[name] for name, module in reversed(PERF_FRAME.findall(sample))
                    if module == binary and name in names], 1) for sample in samples)


class Recording:
    """What the profile.sonde of a binary in the current folder holds now."""

    def __init__(self, binary: str) -> None:
        self.binary = binary
        self.names = Symbols(binary).by_address
        self.report = json.loads(run(SONDE, "report", "--format", "json"))
        self.paths = json.loads(run(SONDE, "tree", "--format", "json"))["paths"]
        if not self.report["complete"]:
            raise SystemExit(f"the recording of {binary} has gaps: {self.report['gap_list']}")

    def name_of(self, row: dict[str, str]) -> str | None:
        """None for what is not the program's own."""
        is_own = row["module"] == self.binary and row["address"]
        return self.names.get(int(row["address"], 16)) if is_own else None

    def calls(self) -> Counter[str]:
        calls: Counter[str] = Counter()
        for row in self.report["functions"]:
            if row["calls"]:
                calls[self.name_of(row) or row["name"]] += row["calls"]
        return calls

    def counted(self) -> set[str | None]:
        return {self.name_of(row) for row in self.report["functions"] if row["counted_only"]}

    def probes_percent(self) -> float:
        cost = self.report["subtracted"] + self.report["clamped"]
        return float(100 * cost / (cost + self.report["total"]))

    def warns_of_probes(self) -> bool:
        return any(each["code"] == "probes-distort" for each in self.report["diagnostics"])

    def profile(self) -> Profile:
        frames: list[str | None] = []
        stacks = []
        for path in self.paths:
            frames[path["depth"] - 1:] = [self.name_of(path)]
            stacks.append(([name for name in frames if name], path["self"] or 0))
        return add_up(stacks)


def average(shares: list[Shares]) -> Shares:
    return {name: sum(each.get(name, 0) for each in shares) / len(shares)
            for name in set().union(*shares)}


def differences(one: Shares, other: Shares) -> Shares:
    return {name: one.get(name, 0) - other.get(name, 0) for name in one.keys() | other.keys()}


def misplaced(one: Profile, other: Profile) -> float:
    """The points of self time that would have to move to make one the other."""
    return sum(abs(each) for each in differences(one.selves, other.selves).values()) / 2
