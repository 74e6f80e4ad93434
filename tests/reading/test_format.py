"""A recording opens in every later release, and as much of it as is left opens after damage."""

import random
import re
import struct
import zlib
from pathlib import Path

import pytest
from harness import ROOT
from tracing import compile_program, record

KEPT = ROOT / "tests" / "recordings" / "calls-v1.sonde"


def test_version_1_opens_whole(sonde):
    report = sonde.report(KEPT)
    assert (report["total"], report["complete"], len(report["phases"])) == (38457, True, 2)
    assert sonde.paths(KEPT)["main;entered_unseen;resumes;seen"] == 1
    assert (sonde.rows(KEPT)["seen"]["file"], sonde.rows(KEPT)["seen"]["line"]) == ("requests.c", 4)
    assert "# half way" in sonde("replay", KEPT).stdout


def test_a_later_release_may_add_chunks(sonde):
    header = b"\xf5sCk" + struct.pack("<IIIIIQQI", 99, 3, zlib.crc32(b"new"), 0, 0, 0, 0, 0)
    whole = KEPT.read_bytes()
    Path("later").write_bytes(whole[:12] + header + struct.pack("<I", zlib.crc32(header)) + b"new"
                              + whole[12:])
    assert sonde.report("later") == sonde.report(KEPT)

    Path("later").write_bytes(whole[:8] + struct.pack("<I", 99) + whole[12:])
    assert "version 99" in sonde("report", "later", status=1).stderr


@pytest.fixture
def long_recording(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 20000)
    return Path("profile.sonde").read_bytes()


def test_a_cut_file_gives_a_prefix_and_says_so(sonde, long_recording):
    leaves = []
    for size in sorted(random.Random(1).sample(range(1, len(long_recording)), 20)):
        Path("cut").write_bytes(long_recording[:size])
        report = sonde.report("cut")
        assert not report["complete"] and "cut" in report["warnings"][0]
        leaves.append(sonde.calls("cut").get("leaf", 0))
    assert leaves == sorted(leaves) and 0 < leaves[-1] <= 220000


def test_losing_the_names_leaves_addresses(sonde, long_recording):
    damaged = bytearray(long_recording)
    for offset in re.findall(r"^(\w+) chunk type=catalog", sonde("dump").stdout, re.M):
        damaged[int(offset, 16) + 50] ^= 1
    Path("damaged").write_bytes(damaged)
    address = sonde.rows()["leaf"]["address"]

    assert sonde.calls("damaged")["leaf"] == 220000
    Path("app").unlink()
    assert sonde.calls("damaged")[address] == 220000
    assert not sonde.report("damaged")["complete"]
