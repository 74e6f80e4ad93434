"""The ground truth of a traced program, and the means to set sonde's answers beside it."""

import re
from collections import namedtuple
from pathlib import Path

from harness import need, run

PROGRAMS = Path(__file__).resolve().parent / "programs"
START = 3000000123

# Ways of encoding one run. See tools/encoder.c.
ENCODINGS = {
    "plain": "",
    "timed": "cyc+mtc+psb=2048",
    "dense": "psb=64+long+defer",
    "uncompressed": "noretcomp+notsc+psb=256",
    "interrupted": "mtc+interrupt=97",
    "harried": "interrupt=5",
    "migrating": "mtc+cpus=2+interrupt=1009",
    "later": f"mtc+start={2 * START}",
    "repeated": "mtc+repeat=200",
}

Step = namedtuple("Step", "address kind cpu time")


class Traced:
    """One run of a program, in every encoding or in those named."""

    def __init__(self, encoder, folder, name, *flags, source="tour.c", encodings=ENCODINGS,
                 compiler="gcc"):
        need(compiler)
        self.program = folder / name
        run(compiler, "-O2", "-g", *flags, PROGRAMS / source, "-o", self.program)
        run(encoder, folder / "run", ",".join(map(ENCODINGS.get, encodings)), self.program, env={})
        self.prefixes = {name: folder / f"run{index or ''}" for index, name in enumerate(encodings)}

    def file(self, encoding="plain", suffix="sideband"):
        return Path(f"{self.prefixes[encoding]}.{suffix}")

    def steps(self, encoding="plain"):
        lines = (line.split() for line in self.file(encoding, "steps").read_text().splitlines())
        return [Step(int(address, 16), kind, int(cpu), int(time))
                for address, kind, cpu, time in lines]

    def addresses(self):
        return [step.address for step in self.steps()]


def decoded_addresses(sonde, *arguments):
    """As linked."""
    listing = sonde("replay", "--instructions", *arguments).stdout
    return [int(address, 16) for address in re.findall(r" ([0-9a-f]+):  ", listing)]


def causes(report):
    return {gap["cause"]: gap["count"] for gap in report["gap_list"]}
