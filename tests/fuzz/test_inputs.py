"""Every fuzz target, on its seeds and on the inputs that once broke it, whole and mutated."""

import os
import random
from pathlib import Path

import pytest
from harness import ROOT, run

INPUTS = ROOT / "tests" / "fuzz" / "inputs"


def mutate(data, dice):
    data = bytearray(data[:dice.randint(len(data) // 2, 2 * len(data))])
    for _ in range(dice.randint(1, 4) if data else 0):
        data[dice.randrange(len(data))] = dice.choice([0, 1, 0x7f, 0x80, 0xff, dice.randrange(256)])
    return data


@pytest.mark.parametrize("target", sorted(os.listdir(INPUTS)))
def test_target(sonde, target):
    kept = sorted((INPUTS / target).iterdir())
    dice = random.Random(1)
    for number in range(200):
        Path(str(number)).write_bytes(mutate(dice.choice(kept).read_bytes(), dice))

    result = run(sonde.build / "tests" / "fuzz" / "replay", *kept, *range(200),
                 env={**os.environ, "SONDE_FUZZ": target})
    assert len(result.stdout.splitlines()) == len(kept) + 200


def test_every_format_has_inputs(sonde):
    Path("empty").touch()
    advice = sonde("report", "empty", "--input-format", "?", status=1).stderr
    assert set(advice.partition("there are: ")[2].strip().split(", ")) <= set(os.listdir(INPUTS))
