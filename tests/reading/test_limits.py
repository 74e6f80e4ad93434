"""Past each limit the refusal is quick and clear. Caps on memory and time see to the first."""

import resource
import struct
import zlib
from pathlib import Path

import pytest

CATALOG, EVENTS, END = 1, 3, 4
LIMIT = 1 << 22  # of functions, threads and stack frames


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def section(data, claimed=None):
    return varint(claimed or len(data)) + varint(len(data)) + data


def chunk(kind, payload=b"", thread=0, sequence=0, count=0, size=None):
    header = b"\xf5sCk" + struct.pack("<IIIIIQQI", kind, size or len(payload), zlib.crc32(payload),
                                      thread, sequence, 0, 0, count)
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def events(operations, extras=b"\0", **header):
    count = len(operations) // 2
    return chunk(EVENTS, section(operations) + section(bytes(count)) + section(extras), count=count,
                 **header)


def entry(tag, fields):
    return chunk(CATALOG, section(varint(tag) + varint(len(fields)) + fields))


def report(sonde, *chunks, status=0, megabytes=64):
    def confine():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if not sonde.is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    Path("file").write_bytes(b"\x89SONDE\r\n\1\0\0\0" + b"".join(chunks) + chunk(END))
    return sonde("report", "file", status=status, preexec_fn=confine)


ENTER = struct.pack("<H", 64)


@pytest.mark.parametrize("contents", [
    lambda: chunk(EVENTS, size=(64 << 20) + 1),
    lambda: chunk(EVENTS, section(b"x", claimed=1 << 40)),
    lambda: events(ENTER, thread=LIMIT),
    lambda: events(struct.pack("<H", 2), b"\0" + varint(LIMIT)),
    lambda: events(ENTER, varint(LIMIT + 1)),
    lambda: entry(5, varint(LIMIT) + bytes(4)),
    lambda: entry(4, varint(LIMIT) + bytes(6)),
], ids=["chunk", "section", "thread", "function", "checkpoint", "thread entry", "function entry"])
def test_a_claim_past_a_limit_is_damage(sonde, contents):
    result = report(sonde, contents())
    assert "damaged" in result.stderr and "(incomplete)" in result.stdout


def test_a_stack_past_the_limit(sonde):
    assert "damaged" in report(sonde, events(ENTER * (LIMIT + 1)), megabytes=1500).stderr


def test_a_name_of_a_megabyte_is_shown_whole(sonde):
    name = b"n" * (1 << 20)
    function = entry(4, bytes(3) + varint(len(name)) + name + bytes(3))
    assert name.decode() in report(sonde, function, events(ENTER)).stdout


def test_a_file_that_needs_more_memory_than_there_is(sonde):
    if not sonde.is_sanitized:
        assert "out of memory" in report(sonde, events(ENTER * LIMIT), status=1).stderr
    assert "1 function" in report(sonde, events(ENTER * 100000)).stdout
