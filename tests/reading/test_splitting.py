"""Results do not depend on how the input is split into reads, blocks or threads."""

import collections
import os
import random
import shutil
import struct
from pathlib import Path

import pytest
from harness import ROOT, lacks_hardware
from seeds import FORMATS, SEEDS
from splitting import short_reads
from tracing import compile_program, record

VIEWS = [["report", "--format", "json", "--by", "thread"], ["dump"]]


def one_processor():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def outcome(sonde, *arguments, **options):
    output = sonde(*arguments, text=False, **options).stdout
    assert output
    return output


@pytest.mark.parametrize("name", sorted({*FORMATS, "recordings"} - {"simple-pt"}))
def test_every_format_in_short_reads(sonde, name):
    """From a file and from a pipe, with the symbol list in pieces too; gmon would refuse it."""
    folder = ROOT / "tests" / name if name == "recordings" else SEEDS / name
    options = [*([] if name == "gmon" else ["--symbols", SEEDS / "symbols" / "nm"]),
               *([] if name == "recordings" else ["--input-format", name])]
    files = sorted(folder.iterdir())
    assert files

    with short_reads() as environment:
        for file in files:
            for view in VIEWS:
                with open(file, "rb") as contents:
                    whole = outcome(sonde, *view, *options, "-", stdin=contents)
                    assert whole == outcome(sonde, *view, *options, "-", stdin=contents,
                                            env=environment, preexec_fn=one_processor)
                assert whole == outcome(sonde, *view, *options, "-", input=file.read_bytes(),
                                        env=environment)


def test_simple_pt_in_short_reads(sonde):
    """Its sideband is nothing without the files beside it, so it cannot come through a pipe."""
    shutil.copy(SEEDS / "simple-pt" / "sideband", "ptout.sideband")
    for cpu, seed in enumerate(sorted((SEEDS / "pt").iterdir())):
        shutil.copy(seed, f"ptout.{cpu}")

    with short_reads() as environment:
        for view in VIEWS:
            assert outcome(sonde, *view, "ptout.sideband") == outcome(
                sonde, *view, "ptout.sideband", env=environment, preexec_fn=one_processor)


def itm(addresses, shift):
    return b"\0\0\0\0\0\x80" * shift + b"".join(struct.pack("<BI", 0x17, at) for at in addresses)


def tpiu(addresses, shift):
    data = itm(addresses, 0)
    while len(data) % 14:
        data += b"\1."  # a character on a stimulus port
    frames = bytearray(b"\xff\xff\xff\x7f" * shift)
    for at in range(0, len(data), 14):
        frame = bytearray([3, *data[at:at + 14], 0])
        for slot in range(2, 15, 2):
            frame[15] |= (frame[slot] & 1) << slot // 2
            frame[slot] &= 0xfe
        frames += frame
    return frames


def optee(addresses, shift):
    title = b"Function graph for TA: 8aaaf200-2450-11e4-abe2-0002a5d5c51b @ 0\n"
    return title + bytes(shift) + b"FTRACE\0\1" + b"".join(struct.pack("<QQ", 1 << 56 | at, 1)
                                                           for at in addresses)


def teeperf(addresses, shift):
    """A call that takes no time moves the others along."""
    records = [(1, 0x100), (1 | 1 << 63, 0x100)] * shift
    for time, at in enumerate(addresses, 1):
        records += [(time, at), (time + 1 | 1 << 63, at)]
    header = struct.pack("<7Q", 0, 0x8000_0001, 0x7f00_0000_0000, 1, 56 + 16 * len(records),
                         len(records), 0x9000)
    return header + b"".join(struct.pack("<QQ", *each) for each in records)


def perf(addresses, shift):
    event = struct.pack("<IHHIIQQQ32x", 64, 0, 72, 1, 64, 0, 1, 3)
    mapping = struct.pack("<IHHIIQQQ8s", 1, 2, 48, 7, 7, 0, 0x1000, 0, b"/list")
    rounds = struct.pack("<IHH", 68, 0, 8) * shift
    return (b"PERFILE2" + struct.pack("<Q", 16) + event + mapping + rounds +
            b"".join(struct.pack("<IHHQII", 9, 2, 24, at, 7, 7) for at in addresses))


def address_list(addresses, shift):
    return b"\n" * shift + b"".join(b"%x\r\n" % at for at in addresses)


@pytest.mark.parametrize("write", [itm, tpiu, optee, teeperf, perf, address_list])
def test_wherever_a_decoders_blocks_end(sonde, write):
    """Each file is longer than its decoder's block, and is moved against the blocks' ends."""
    addresses = random.Random(1).choices(range(0x100, 0x900, 0x100), k=220_000)
    truth = {f"{at:#x}": count for at, count in collections.Counter(addresses).items()}
    Path("list").write_text("".join(f"{at:08x} T {at:#x}\n" for at in range(0x100, 0xa00, 0x100))
                            + "00009000 T __profiler_map_info\n")

    for shift in range(3):
        Path("file").write_bytes(write(addresses, shift))
        report = sonde.report("file", "--symbols", "list")
        assert {row["name"]: row["self"] for row in report["functions"]} == truth
        assert report["complete"]


def test_one_processor_and_several(sonde):
    if len(os.sched_getaffinity(0)) < 2:
        lacks_hardware("two processors")
    compile_program(sonde, "threads.c")
    record(sonde, 6, 4, 20000)
    assert sonde("dump").stdout.count("chunk type=events") > 16

    for view in [*VIEWS, ["tree"], ["replay", "--min-time", "1us"], ["view", "-o", "-"],
                 ["export", "--to", "speedscope"]]:
        assert outcome(sonde, *view, preexec_fn=one_processor) == outcome(sonde, *view)


def test_one_packer_and_several(sonde):
    compile_program(sonde, "threads.c")
    for packers in (1, 2, 5):
        record(sonde, 2, 4, 100_000, options=["--packers", packers])
        assert sonde.paths() == {"main": 1, "worker": 8, "worker;leaf": 800_000, "destructor": 8}
