"""Runs of samples are decoded in bulk, which must change nothing; nor may an early loss."""

import random
from collections import Counter
from pathlib import Path

import pytest
from cortex import ENTER, EXIT, exception, framed, pc, self_by_name, timestamp

CODE = 0x08000000
SYMBOLS = ("--symbols", "code.nm")


@pytest.fixture
def addresses(sonde):
    Path("code.nm").write_text("".join(f"{CODE + 0x400 * i:08x} 00000400 T f{i}\n"
                                       for i in range(16)))
    chance = random.Random(1)
    return [CODE + 2 * chance.randrange(0x2000) for _ in range(20000)]


def stamped(addresses):
    deltas = [1, 6, 7, 0x17, 127, 128, 0x17 << 7, 1 << 14, 0x17 << 21, (1 << 28) - 1]
    return [(address, deltas[address // 2 % len(deltas)]) for address in addresses]


def test_each_stamped_sample_keeps_its_time(sonde, addresses):
    samples = stamped(addresses)
    Path("capture.bin").write_bytes(b"".join(pc(at) + timestamp(delta) for at, delta in samples))

    lines = sonde("replay", "capture.bin", *SYMBOLS).stdout.splitlines()[1:]
    times = [0] + [int(line.split()[0]) for line in lines]
    assert [b - a for a, b in zip(times, times[1:])] == [delta for _, delta in samples]


def test_a_large_stamped_capture_is_tallied_unless_times_matter(sonde, addresses):
    samples = stamped(addresses)
    ticks = sum(delta for _, delta in samples)
    once = (exception(ENTER, 15) + timestamp(10)
            + b"".join(pc(at) + timestamp(delta) for at, delta in samples)
            + exception(EXIT, 15) + timestamp(10))
    Path("capture.bin").write_bytes(once * 130)
    assert len(once) * 130 > 16 << 20
    counts = Counter(f"f{(address - CODE) // 0x400}" for address in addresses)

    report = sonde.report("capture.bin", *SYMBOLS)
    assert self_by_name(report) == {name: 130 * count for name, count in counts.items()}
    assert [(row["min"], row["max"]) for row in report["interrupts"]] == [(ticks + 10,) * 2]
    first = sonde.report("capture.bin", *SYMBOLS, "--time", f"..{ticks + 15}ticks")
    assert self_by_name(first) == counts


def test_a_loss_in_the_first_frames_makes_up_no_source(sonde, addresses):
    data = framed([(1, b"".join(map(pc, addresses[:1000])))])
    for lost in range(20, 200, 3):
        Path("capture.bin").write_bytes(data[:lost] + data[lost + 1:])
        refusal = sonde("report", "capture.bin", "--trace-id", 99, status=1).stderr
        assert "frames hold: 1\n" in refusal, lost
