"""Decoding and reporting SWO captures."""

import random
import struct
from pathlib import Path

from bench.harness import SONDE, Scorecard, interleave, run

# itm-tools' pcsampl is not packaged. This is its speed on a 2-core AMD EPYC virtual machine.
PCSAMPL_MEGABYTES_A_SECOND = 26

CODE = 0x08000000
FUNCTIONS = 500
FUNCTION_SIZE = 256


def write_capture(path: str, megabytes: int, after_each: bytes = b"") -> None:
    """Samples at random all over 125K of code, which is harder on a cache than real firmware."""
    chance = random.Random(1)
    count = 5_000_000 // (5 + len(after_each))
    block = b"".join(
        struct.pack("<BI", 0x17, CODE + 2 * chance.randrange(FUNCTIONS * FUNCTION_SIZE // 2))
        + after_each for _ in range(count))
    with open(path, "wb") as file:
        for _ in range(megabytes // 5):
            file.write(block)


def bench_decode(scorecard: Scorecard) -> None:
    Path("code.nm").write_text("".join(
        f"{CODE + FUNCTION_SIZE * i:08x} {FUNCTION_SIZE:08x} T f{i}\n" for i in range(FUNCTIONS)))
    write_capture("large.bin", 500)
    write_capture("small.bin", 50)
    write_capture("stamped.bin", 500, b"\xc0\x80\x10")
    write_capture("timed.bin", 50, b"\xc0\x80\x10")

    options = ("--symbols", "code.nm", "--format", "pcsampl")
    for name, count in (("large", 100_000_000), ("stamped", 62_500_000)):
        if not run(SONDE, "report", f"{name}.bin", *options).endswith(f" {count} samples\n"):
            raise SystemExit("the report does not count every sample")
    commands = {name: [SONDE, "report", f"{name}.bin", *options]
                for name in ("large", "small", "stamped")}
    commands["timed"] = [SONDE, "report", "timed.bin", "--time", "0..", *options]
    timings = interleave(commands, runs=3)

    speed = 500 / timings["large"].seconds
    scorecard.note("MB/s, reporting 500 MB of samples", speed)
    scorecard.at_least(f"times pcsampl's {PCSAMPL_MEGABYTES_A_SECOND} MB/s (stated, not run here)",
                       speed / PCSAMPL_MEGABYTES_A_SECOND, 10)
    scorecard.at_most("memory for 500 MB over memory for 50 MB",
                      timings["large"].megabytes / timings["small"].megabytes, 1.1)
    speed = 500 / timings["stamped"].seconds
    scorecard.note("MB/s, with a timestamp after every sample", speed)
    scorecard.at_least("that, times pcsampl's", speed / PCSAMPL_MEGABYTES_A_SECOND, 10)
    scorecard.note("MB/s of that with --time, which needs each sample's moment",
                   50 / timings["timed"].seconds)
