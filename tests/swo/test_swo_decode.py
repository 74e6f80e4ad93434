"""Captures that other tools saved: from hardware, and made up with a known answer."""

import random
import struct
from collections import Counter
from pathlib import Path

import pytest
from cortex import (ENTER, EXIT, OVERFLOW, RETURN, SLEEP, SYNC, exception, framed, orbflow, pc,
                    printed, self_by_name, timestamp)
from harness import ROOT, sample

CODE = 0x08000000
FUNCTIONS = 16
SYMBOLS = ("--symbols", "code.nm")


@pytest.fixture(autouse=True)
def symbol_list(sonde):
    Path("code.nm").write_text("".join(f"{CODE + 0x400 * i:08x} 00000400 T f{i}\n"
                                       for i in range(FUNCTIONS)))


def save(data):
    Path("capture.bin").write_bytes(data)
    return "capture.bin"


def addresses(count, seed=1):
    chance = random.Random(seed)
    return [CODE + 2 * chance.randrange(FUNCTIONS * 0x200) for _ in range(count)]


def counts_of(sampled):
    return dict(Counter(f"f{(address - CODE) // 0x400}" for address in sampled))


def packets(sonde, *arguments):
    return [line.split(" ", 1)[1] for line in sonde("dump", *arguments).stdout.splitlines()]


def kinds(sonde, *arguments):
    return Counter(packet.split()[0] for packet in packets(sonde, *arguments))


@pytest.mark.parametrize("name", ["itm.bin", "swo-tpiu.bin"])
def test_stm32f105_capture(sonde, name):
    arguments = (sample(f"swo/stm32f105/{name}"), "--symbols", sample("swo/stm32f105/symbols.nm"))
    report = sonde.report(*arguments)
    assert self_by_name(report) == {"delay": 381, "bubble_sort": 7, "TIM2_IRQ": 3, "ITM_Print": 1,
                                    "ITM_SendValue": 1}
    assert (report["gaps"], report["complete"], report["unit"]) == (14, False, "samples")
    assert [(row["number"], row["count"], row["time"]) for row in report["interrupts"]] == [
        (44, 8, None)]

    seen = kinds(sonde, *arguments)
    assert sum(count for kind, count in seen.items() if kind.startswith("data-")) == 66
    assert (seen["overflow"], seen["software"], seen["exception"]) == (14, 97, 16)
    assert len(sample("swo/stm32f105/itm-decode.txt").read_text().splitlines()) == seen.total()
    assert (sonde("report", *arguments, "--format", "pcsampl").stdout ==
            sample("swo/stm32f105/pcsampl.txt").read_text())


def test_lpc1769_capture_has_no_itm(sonde):
    assert "holds no ITM data" in sonde("report", sample("swo/lpc1769/swo-tpiu.bin"),
                                        status=1).stderr


def test_stm32h7b3_capture_has_no_samples(sonde):
    path = sample("swo/stm32h7b3/swo.bin")
    seen = kinds(sonde, path)
    assert abs(seen["event-counter"] - 26136) <= 10 and abs(seen["timestamp"] - 26191) <= 10
    assert "no PC samples" in sonde("report", path).stderr


def test_every_packet_is_listed(sonde):
    expected = [
        (SYNC, "sync"),
        (pc(0x08000124), "sample pc=0x08000124"),
        (SLEEP, "sleep"),
        (b"\x15\xff", "prohibited"),
        (OVERFLOW, "overflow"),
        (b"\x30", "timestamp delta=3"),
        (b"\xc0\xff\x88\x7a", "timestamp delta=1999999"),
        (b"\xe0\x09", "timestamp delta=9 late=packet"),
        (b"\x94\x81\x02", "global-timestamp-low bits=257 clock-changed=0 wrapped=0"),
        (b"\x94\x81\x80\x80\x60", "global-timestamp-low bits=1 clock-changed=1 wrapped=1"),
        (b"\xb4\x81\x80\x80\x01", "global-timestamp-high bits=2097153"),
        (b"\xb4\x81\x80\x80\x80\x80\x01", f"global-timestamp-high bits={1 + (1 << 35)}"),
        (b"\x09A", "software port=1 value=0x41"),
        (b"\x18", "page number=1"),
        (b"\x12\x34\x12", "software port=34 value=0x1234"),
        (SYNC, "sync"),
        (b"\xfb\x01\0\0\0", "software port=31 value=0x00000001"),
        (SYNC, "sync"),
        (b"\x8c\x01", "extension bits=8"),
        (b"\x05\x21", "event-counter wrapped=cpi,cycle"),
        (b"\x1d\x03", "pmu-overflow bits=3"),
        (exception(ENTER, 300), "exception action=enter number=300"),
        (exception(EXIT, 15), "exception action=exit number=15"),
        (exception(RETURN, 0), "exception action=return number=0"),
        (b"\x55\x01", "data-match comparator=1"),
        (b"\x67\x10\0\0\x08", "data-pc comparator=2 value=0x08000010"),
        (b"\x7e\x10\x10", "data-address comparator=3 value=0x1010"),
        (b"\x85\x07", "data-read comparator=0 value=0x07"),
        (b"\x9f\x01\x02\x03\x04", "data-write comparator=1 value=0x04030201"),
    ]
    assert packets(sonde, save(b"".join(data for data, _ in expected))) == [
        text for _, text in expected]


def test_rows_without_symbols_are_addresses(sonde):
    report = sonde.report(save(pc(0x100) * 3 + SLEEP * 2 + pc(0x20000010)))
    assert self_by_name(report) == {"0x100": 3, "[sleep]": 2, "0x20000010": 1}
    assert report["complete"] and report["functions"][0]["interval"][0] < 0.5


def test_an_address_outside_the_code_keeps_a_row(sonde):
    sampled = addresses(100)
    report = sonde.report(save(b"".join(map(pc, sampled[:50] + [0x1FFF0100] + sampled[50:]))),
                          *SYMBOLS)
    assert self_by_name(report) == {**counts_of(sampled), "[unknown]": 1}
    assert "outside the code" in report["warnings"][0]


def test_symbols_of_another_program_are_noticed(sonde):
    result = sonde("report", save(pc(0x08100000) * 30 + pc(CODE) * 2), *SYMBOLS)
    assert "code.nm is not the program in capture.bin: 30 of 32 samples" in result.stderr


def test_samples_carry_their_offset(sonde):
    save(pc(CODE + 0x412) * 2)
    assert sonde("replay", "capture.bin", *SYMBOLS).stdout.count("sample in f1+0x12") == 2


@pytest.mark.parametrize("symbols", [SYMBOLS, ()], ids=["symbols", "none"])
@pytest.mark.parametrize("cut", range(1, 5))
def test_starting_and_ending_inside_a_packet(sonde, cut, symbols):
    report = sonde.report(save(b"".join(map(pc, addresses(50, cut)))[cut:-cut]), *symbols)
    assert (report["total"], report["gaps"]) == (48, 2)


@pytest.mark.parametrize("cut", range(16))
def test_frames_are_found_at_any_alignment(sonde, cut):
    sampled = addresses(600)
    data = framed([(1, b"".join(map(pc, sampled)))])
    listed = [packet for packet in packets(sonde, save(data[cut:])) if packet.startswith("sample")]
    assert len(listed) >= 597
    assert listed == [f"sample pc=0x{address:08x}" for address in sampled[-len(listed):]]


def test_frame_syncs_and_padding_are_passed_over(sonde):
    sampled = addresses(200)
    data = framed([(1, b"".join(map(pc, sampled)))])
    data = b"".join(b"\xff\xff\xff\x7f" + data[at:at + 6] + b"\xff\x7f" + data[at + 6:at + 16]
                    for at in range(0, len(data), 16))
    report = sonde.report(save(data), *SYMBOLS)
    assert self_by_name(report) == counts_of(sampled) and report["complete"]


def test_trace_id_picks_a_source(sonde):
    first, second = addresses(300, 1), addresses(300, 2)
    save(framed([piece for a, b in zip(first, second) for piece in ((1, pc(a)), (5, pc(b)))]))
    report = sonde.report("capture.bin", *SYMBOLS)
    assert self_by_name(report) == counts_of(first)
    assert "--trace-id picks another: 5" in report["warnings"][0]
    assert self_by_name(sonde.report("capture.bin", *SYMBOLS, "--trace-id", 5)) == counts_of(second)
    assert "hold: 1, 5" in sonde("report", "capture.bin", "--trace-id", 3, status=1).stderr


@pytest.mark.parametrize("lost", [2, 4, 6])
@pytest.mark.parametrize("at", [1000, 8000, 8005])
def test_an_even_loss_early_in_framed_trace(sonde, at, lost):
    data = framed([(1, b"".join(map(pc, addresses(20000))))])
    assert sonde.report(save(data[:at] + data[at + lost:]), *SYMBOLS)["total"] >= 19950


def test_a_source_that_starts_late_is_found(sonde):
    first, second = addresses(2000, 1), addresses(300, 2)
    save(framed([(1, b"".join(map(pc, first))), (5, b"".join(map(pc, second))), (1, SLEEP * 99)]))
    report = sonde.report("capture.bin", *SYMBOLS)
    assert self_by_name(report) == {**counts_of(first), "[sleep]": 99} and report["complete"]
    assert "--trace-id picks another: 5" in report["warnings"][0]


SIGNATURE = b"%%ORBFLOW1.0.0%%"


def cut_up(data, size):
    return [data[at:at + size] for at in range(0, len(data), size)]


@pytest.mark.parametrize("start", [SIGNATURE, b""], ids=["file", "stream"])
@pytest.mark.parametrize("size", [7, 254, 4096])
def test_orbflow_reads_as_the_same_bytes_bare(sonde, start, size):
    bare = SYNC + printed("x" * 600 + "\n") + b"".join(map(pc, addresses(3000)))
    expected = sonde("dump", save(bare)).stdout

    save(start + orbflow((1, piece) for piece in cut_up(bare, size)))
    assert sonde("dump", "capture.bin").stdout == expected
    sonde("record", "swo", "--input", "capture.bin", *SYMBOLS)
    for file in ("capture.bin", "profile.sonde"):
        report = sonde.report(file, *SYMBOLS)
        assert self_by_name(report) == counts_of(addresses(3000)) and report["complete"]


def test_orbflow_has_sources_and_checksums(sonde):
    first, second = addresses(300, 1), addresses(300, 2)
    frames = [orbflow([(1, pc(a)), (2, pc(b))]) for a, b in zip(first, second)]
    save(SIGNATURE + b"".join(frames))
    assert self_by_name(sonde.report("capture.bin", *SYMBOLS, "--trace-id", 2)) == counts_of(second)
    assert "hold: 1, 2" in sonde("report", "capture.bin", "--trace-id", 3, status=1).stderr

    frames[100] = frames[100].replace(b"\x17", b"\x16", 1)
    report = sonde.report(save(SIGNATURE + b"".join(frames)[:-2]), *SYMBOLS)
    assert self_by_name(report) == counts_of(first[:100] + first[101:]) and report["gaps"] == 2


def lose_bytes(data, one_in):
    chance = random.Random(7)
    return bytes(byte for byte in data if chance.randrange(one_in))


STREAMS = {
    "bare": lambda sampled: b"".join(map(pc, sampled)),
    "stamped": lambda sampled: b"".join(pc(address) + timestamp(1024 + address % 97)
                                        for address in sampled),
    "mixed": lambda sampled: b"".join(
        pc(address) + [b"", SLEEP, printed("a"), b""][address >> 1 & 3] for address in sampled),
    "framed": lambda sampled: framed([(1, b"".join(map(pc, sampled)))]),
    "framed-stamped": lambda sampled: framed([(1, STREAMS["stamped"](sampled))]),
    "framed-sparse": lambda sampled: framed([piece for address in sampled
                                             for piece in ((1, pc(address)), (0, bytes(8)))]),
}


@pytest.mark.parametrize("symbols", [SYMBOLS, ()], ids=["symbols", "none"])
@pytest.mark.parametrize("stream", STREAMS)
def test_one_byte_lost_in_a_thousand(sonde, stream, symbols):
    sampled = addresses(20000)
    data = STREAMS[stream](sampled)
    report = sonde.report(save(lose_bytes(data, 1000)), *symbols)
    seen = Counter(int(packet[10:], 16) for packet in packets(sonde, "capture.bin", *symbols)
                   if packet.startswith("sample"))

    recovered = (seen & Counter(sampled)).total()
    outside = sum(count for address, count in seen.items() if not 0 <= address - CODE < 0x4000)
    print(f"{stream}: {recovered / 200:.2f}% recovered, {seen.total() - recovered} invented, "
          f"{outside} outside, {report['gaps']} gaps of {len(data) // 1000}")
    assert recovered >= 0.98 * len(sampled)
    assert seen.total() - recovered <= 0.002 * len(sampled)
    assert report["gaps"] >= 0.6 * len(data) / 1000  # a timestamp that is a byte short is legal
    if symbols:
        assert self_by_name(report).get("[unknown]", 0) == outside


@pytest.mark.parametrize("seed", range(3))
def test_losses_make_up_no_source(sonde, seed):
    save(lose_bytes(STREAMS["framed"]([CODE + address % 0xC00 for address in
                                       addresses(50000, seed)]), 1000))
    assert "frames hold: 1\n" in sonde("report", "capture.bin", "--trace-id", 99, status=1).stderr
    assert sonde.report("capture.bin", *SYMBOLS)["total"] >= 49000


def test_handlers_are_timed_through_nesting_and_tail_chains(sonde):
    events = [(ENTER, 15, 1000), (ENTER, 20, 10), (EXIT, 20, 30), (RETURN, 15, 2), (EXIT, 15, 58),
              (ENTER, 20, 6), (EXIT, 20, 50), (RETURN, 0, 8)]
    save(b"".join(exception(action, number) + timestamp(delta) for action, number, delta in events)
         + exception(ENTER, 15) + timestamp(500) + OVERFLOW + exception(EXIT, 15) + timestamp(900))

    figures = ("exception", "count", "timed", "time", "min", "mean", "max", "unit")
    assert [tuple(row[key] for key in figures) for row in sonde.report("capture.bin")["interrupts"]
            ] == [("IRQ 4", 2, 2, 80, 30, 40, 50, "ticks"),
                  ("SysTick", 2, 1, 70, 100, 100, 100, "ticks")]
    lines = [line.split() for line in sonde("replay", "capture.bin", "--cpu-hz", "1M").stdout
             .splitlines()]
    assert ["0.001010000", "30.0", "us", "2", "[IRQ", "4]"] in lines
    row = sonde.report("capture.bin", "--cpu-hz", "400M")["interrupts"][0]
    assert [row[key] for key in figures[3:]] == [200, 75, 100, 125, "ns"]


def test_stimulus_ports_give_marks(sonde):
    save(printed("héllo, ") + pc(CODE) + printed("other\n", 3) + printed("world\r\n") +
         b"\x03word\x03s\n\0\0" + struct.pack("<BI", 0x0B, 35) + printed("\x1b[2Jno end"))
    marks = [line.partition("# ")[2] for line in sonde("replay", "capture.bin").stdout.splitlines()]
    assert [mark for mark in marks if mark] == [
        "port 3: other", "héllo, world", "words", "port 1: 0x00000023", "\\x1b[2Jno end"]


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("lead", range(4))
def test_utf_8_may_be_written_a_word_at_a_time(sonde, size, lead):
    lines = ["x" * lead + text for text in ("température 21 °C", "温度 🌡", "é")]
    words = [piece.ljust(size, b"\0") for line in lines
             for piece in cut_up(f"{line}\n".encode(), size)]
    numbers = [0xDEADBEEF, 0x20C3, 0x41A941, 0xFFFF, 0xDEADBEEF, 0xDEADBEEF]
    save(b"".join(bytes([size // 2 + 1]) + word for word in words) +
         b"".join(struct.pack("<BI", 3, number) for number in numbers))

    marks = [line.partition("# ")[2] for line in sonde("replay", "capture.bin").stdout.splitlines()]
    assert marks[1:] == lines + [f"0x{number:08x}" for number in numbers]


def test_a_large_capture_loses_nothing_by_being_tallied(sonde):
    sampled = addresses(10000)
    report = sonde.report(save((b"".join(map(pc, sampled)) + SLEEP) * 350), *SYMBOLS)
    expected = {name: 350 * count for name, count in counts_of(sampled).items()}
    assert self_by_name(report) == {**expected, "[sleep]": 350}


@pytest.mark.parametrize("data", [b"qqqqqqqq\n" * 50, random.Random(1).randbytes(20000),
                                  bytes(5000), "aaaa\n".encode("utf-16") * 50], ids=range(4))
def test_other_files_are_not_taken_for_trace(sonde, data):
    assert "that sonde recognises" in sonde("report", save(data), status=1).stderr


def test_a_sparse_table_is_not_taken_for_frames(sonde):
    chance = random.Random(4)
    table = bytes(chance.randrange(256) if chance.random() < 0.006 else 0 for _ in range(8000))
    assert "not a profile in any format" in sonde("report", save(table), status=1).stderr


def test_noise_is_called_noise(sonde):
    save(random.Random(2).randbytes(50000))
    assert "wrong baud" in sonde("report", "capture.bin", "--input-format", "swo").stderr


@pytest.mark.parametrize("seed", range(6))
def test_mangled_captures_keep_their_books(sonde, seed):
    chance = random.Random(seed)
    parts = [pc(CODE), SLEEP, SYNC, OVERFLOW, timestamp(300), printed("x\n"), b"\xff\x7f",
             *(exception(action, number) for action in (1, 2, 3) for number in (0, 3, 511)),
             bytes(40)]
    data = b"".join(chance.choice(parts) for _ in range(4000))
    data = bytearray(framed([(1, data)]) if seed % 2 else data)
    for _ in range(40):
        at = chance.randrange(len(data))
        data[at:at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))

    arguments = (save(data), "--input-format", "swo", "--trace-id", 1)
    assert sonde.report(*arguments)["gaps"]
    assert sonde("replay", *arguments).stdout


def test_a_recording_of_version_1_still_opens(sonde):
    report = sonde.report(ROOT / "tests" / "recordings" / "swo-v1.sonde")
    assert (report["source"], report["unit"], report["total"]) == ("swo", "cycles", 1128448)
    assert self_by_name(report)["inverse_ntt"] == 841728
    assert [(row["name"], row["min"]) for row in report["phases"]] == [("decaps", 565280)]
    assert [(row["name"], row["count"], row["max"]) for row in report["interrupts"]] == [
        ("tick_handler", 24, 80)]
