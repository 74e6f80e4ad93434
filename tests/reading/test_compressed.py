"""A profile of any format reads the same in gzip or zstd."""

import gzip
import lzma
import random
from pathlib import Path

import pytest
from harness import ROOT, need, run
from seeds import FORMATS, SEEDS

RECORDING = ROOT / "tests" / "recordings" / "calls-v1.sonde"


def zstd(data, *options):
    need("zstd")
    return run("zstd", "-c", *options, input=data, text=False).stdout


METHODS = {"gzip": gzip.compress, "zstd": zstd}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", sorted({*FORMATS, "archive"} - {"simple-pt"}))
def test_every_format_from_a_file_and_a_pipe(sonde, name, method):
    seed = max((SEEDS / name).iterdir(), key=lambda file: (file.name != "branches", file.name))
    packed = METHODS[method](seed.read_bytes())
    Path("packed").write_bytes(packed)
    options = ["--symbols", SEEDS / "symbols" / "nm"]

    expected = sonde("dump", seed, *options).stdout
    assert expected.count("\n") > 1
    assert sonde("dump", "packed", *options).stdout == expected
    assert sonde("dump", "-", *options, input=packed, text=False).stdout.decode() == expected


SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x02\0\0\0hi"
WAYS = {
    "members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    "padded": lambda data: gzip.compress(data) + bytes(300_000),
    "frames": lambda data: SKIPPABLE_FRAME + zstd(data[:999]) + zstd(data[999:]),
    "a long window": lambda data: zstd(data, "--long=28"),
    "twice": lambda data: gzip.compress(zstd(data)),
}


@pytest.mark.parametrize("way", WAYS)
def test_as_the_tools_really_write_them(sonde, way):
    addresses = random.Random(1).choices(range(0x1000, 0x2000), k=200_000)
    Path("list").write_text("00001000 T low\n00001400 T high\n00002000 T end\n")
    Path("packed").write_bytes(WAYS[way](b"".join(b"%x\n" % at for at in addresses)))

    low = sum(at < 0x1400 for at in addresses)
    rows = sonde.rows("packed", "packed", "--symbols", "list")
    assert (rows["low"]["self"], rows["high"]["self"]) == (2 * low, 2 * (len(addresses) - low))


@pytest.mark.parametrize("method", METHODS)
def test_a_cut_or_damaged_file_is_an_error(sonde, method):
    packed = METHODS[method](RECORDING.read_bytes())

    for size in (5, len(packed) // 2, len(packed) - 1):
        Path("cut").write_bytes(packed[:size])
        said = sonde("report", "cut", status=1).stderr
        assert f"cut is cut short: its {method} data breaks off at byte {size}\n" in said
        assert f"`{method} -dc FILE | sonde report -`" in said

    middle = len(packed) // 2
    for damaged in (packed[:middle] + bytes([packed[middle] ^ 1]) + packed[middle + 1:],
                    packed + b"some more text"):
        said = sonde("report", "-", input=damaged, text=False, status=1).stderr.decode()
        assert f"standard input has damaged {method} data near byte" in said


def test_another_method_is_named(sonde):
    Path("packed").write_bytes(lzma.compress(RECORDING.read_bytes()))
    assert "`xz -dc FILE | sonde report -`" in sonde("report", "packed", status=1).stderr


def test_with_nowhere_to_unpack(sonde, monkeypatch):
    Path("packed").write_bytes(gzip.compress(RECORDING.read_bytes()))
    monkeypatch.setenv("TMPDIR", "gone")
    assert "set TMPDIR" in sonde("report", "packed", status=1).stderr


@pytest.mark.parametrize("method", METHODS)
def test_a_symbol_list(sonde, method):
    packed = METHODS[method](b"00001000 T low\n00001400 T high\n00002000 T end\n")
    Path("addresses").write_text("1004\n1404\n1408\n")
    Path("list").write_bytes(packed)
    rows = sonde.rows("addresses", "--symbols", "list")
    assert (rows["low"]["self"], rows["high"]["self"]) == (1, 2)
    piped = sonde("report", "addresses", "--symbols", "-", input=packed, text=False)
    assert b"high" in piped.stdout

    Path("list").write_bytes(packed[:-5])
    assert "list is cut short" in sonde("report", "addresses", "--symbols", "list", status=1).stderr
