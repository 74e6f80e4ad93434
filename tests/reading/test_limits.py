"""Past each limit the refusal is quick and clear. Caps on memory and time see to the first."""

import random
import re
import resource
import struct
import zlib
from pathlib import Path

import pytest
from harness import lacks_hardware
from tracing import compile_program

CATALOG, EVENTS, END = 1, 3, 4
LIMIT = 1 << 22  # of functions, threads and stack frames


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def section(data, claimed=None):
    return varint(claimed or len(data)) + varint(len(data)) + data


def chunk(kind, payload=b"", thread=0, sequence=0, count=0, size=None, start=0):
    header = b"\xf5sCk" + struct.pack("<IIIIIQQI", kind, size or len(payload), zlib.crc32(payload),
                                      thread, sequence, start, start, count)
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def events(operations, extras=b"\0", **header):
    count = len(operations) // 2
    return chunk(EVENTS, section(operations) + section(bytes(count)) + section(extras), count=count,
                 **header)


def entry(tag, fields):
    return chunk(CATALOG, section(varint(tag) + varint(len(fields)) + fields))


def capped(sonde, *arguments, status=0, megabytes=64):
    def confine():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        if not sonde.is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    return sonde("report", *arguments, status=status, preexec_fn=confine)


def report(sonde, *chunks, **how):
    Path("file").write_bytes(b"\x89SONDE\r\n\1\0\0\0" + b"".join(chunks) + chunk(END))
    return capped(sonde, "file", **how)


ENTER = struct.pack("<H", 64)
CLAIMS = {
    "chunk": (chunk(EVENTS, size=(64 << 20) + 1), "damaged"),
    "section": (chunk(EVENTS, section(b"x", claimed=1 << 40)), "damaged"),
    "thread": (events(ENTER, thread=LIMIT), "4,194,304 threads"),
    "function": (events(struct.pack("<H", 2), b"\0" + varint(LIMIT)), "4,194,304 functions"),
    "checkpoint": (events(ENTER, varint(LIMIT + 1)), "4,194,304 frames"),
    "thread entry": (entry(5, varint(LIMIT) + bytes(4)), "4,194,304 threads"),
    "function entry": (entry(4, varint(LIMIT) + bytes(6)), "4,194,304 functions"),
    "module entry": (entry(2, varint(1 << 20) + bytes(2)), "1,048,576 modules"),
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_claim_past_a_limit_is_damage(sonde, claim):
    contents, complaint = CLAIMS[claim]
    result = report(sonde, contents)
    assert complaint in result.stderr and "(incomplete)" in result.stdout


def test_a_stack_past_the_limit(sonde):
    assert "4,194,304 frames" in report(sonde, events(ENTER * (LIMIT + 1)), megabytes=1500).stderr


def test_a_program_whose_stack_goes_past_the_limit(sonde):
    compile_program(sonde, "endings.c")
    sonde("record", "calls", "sh", "-c", f"ulimit -s 1000000 && ./app {LIMIT + 10} return")
    report = sonde.report("--depth", 2)
    assert "4,194,304 frames" in report["gap_list"][0]["cause"] and report["lost"] > 12345
    assert sonde.calls("--depth", 2)["last_words"] == 1


def repeated(byte, size):
    """A section of one byte over and over, as zstd's run-length blocks."""
    block = 1 << 17
    frame = b"\x28\xb5\x2f\xfd\0\x38" + b"".join(
        (block << 3 | 2 | (at + block == size)).to_bytes(3, "little") + bytes([byte])
        for at in range(0, size, block))
    return section(frame, claimed=size)


@pytest.mark.unsanitized
def test_call_paths_past_the_limit(sonde):
    """A file of 7K, in which each thread recurses in a function of its own, for a million calls."""
    available = int(re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())[1])
    if available < 8 << 20:
        lacks_hardware("8G of free memory")

    depth = 1 << 20
    threads = [chunk(EVENTS, repeated(1 + thread, 2 * depth) + repeated(0, depth) + section(b"\0"),
                     thread=thread, count=depth) for thread in range(40)]
    errors = report(sonde, *threads, status=1, megabytes=8000).stderr
    assert "more than 33,554,432 distinct call paths" in errors and "--depth" in errors
    assert "40 functions" in capped(sonde, "file", "--depth", 10, megabytes=200).stdout


@pytest.mark.parametrize("name", ["gmon", "addresses"])
def test_a_file_too_large_to_read_at_once(sonde, name):
    with open("file", "wb") as file:
        file.truncate((1 << 30) + 1)
    assert "limit of 1.00 GiB" in capped(sonde, "file", "--input-format", name, status=1).stderr


def test_a_symbol_list_with_no_end(sonde):
    errors = capped(sonde, "--symbols", "/dev/zero", status=1, megabytes=1600).stderr
    assert "limit of 512 MiB" in errors


CALL = section(ENTER + bytes(2)) + section(bytes(2)) + section(b"\0")


def test_memory_does_not_grow_with_the_number_of_chunks(sonde):
    """A recording of 100 billion events has this many."""
    chunks = (chunk(EVENTS, CALL, thread=number % 8, sequence=number // 8, count=2, start=number)
              for number in range(800_000))
    assert "800,000 calls" in report(sonde, *chunks, megabytes=48).stdout


def test_chunks_come_in_order_of_time_wherever_they_lie(sonde):
    numbers = random.Random(1).sample(range(3000), 3000)
    for order in (numbers, sorted(numbers, key=lambda number: (number % 3, number))):
        report(sonde, *(chunk(EVENTS, CALL, thread=number % 3, sequence=number // 3, count=2,
                              start=number) for number in order))
        times = re.findall(r" enter time=(\d+)", sonde("dump", "file").stdout)
        assert list(map(int, times)) == sorted(numbers)


def test_a_name_of_a_megabyte_is_shown_whole(sonde):
    name = b"n" * (1 << 20)
    function = entry(4, bytes(3) + varint(len(name)) + name + bytes(3))
    assert name.decode() in report(sonde, function, events(ENTER)).stdout


def test_a_file_that_needs_more_memory_than_there_is(sonde):
    if not sonde.is_sanitized:
        assert "out of memory" in report(sonde, events(ENTER * LIMIT), status=1).stderr
    assert "1 function" in report(sonde, events(ENTER * 100000)).stdout
