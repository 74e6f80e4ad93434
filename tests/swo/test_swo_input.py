"""`--input`, and through it what the recorder does with raw bytes."""

import os
import random
import shutil
import signal
import socket
import termios
from pathlib import Path

import pytest
from cortex import OVERFLOW, framed, pc, self_by_name, symbols_of
from harness import wait_until

TRACE = (pc(0x100) * 3 + pc(0x200)) * 500
ANSWER = {"0x100": 1500, "0x200": 500}


def record(sonde, data, *options, **how):
    Path("trace.bin").write_bytes(data)
    return sonde("record", "swo", "--input", "trace.bin", *options, **how)


def noisy_trace(count):
    chance = random.Random(3)
    return b"".join(pc(2 * chance.randrange(1, 2000)) for _ in range(count))


def await_total(sonde, total):
    wait_until(lambda: os.path.exists("profile.sonde") and sonde.report()["total"] == total,
               "all samples are in the file")


def test_fifo_whose_writer_comes_late(sonde):
    os.mkfifo("pipe")
    os.mkfifo("unused")
    sonde("record", "swo", "--input", "unused", "--background", "-o", "early.sonde")
    assert "was silent" in sonde("control", "early.sonde", "stop", status=1).stderr

    recorder = sonde.start("record", "swo", "--input", "pipe")
    with open("pipe", "wb", buffering=0) as pipe:
        for at in range(0, len(TRACE), 777):
            pipe.write(TRACE[at:at + 777])
    assert recorder.wait() == 0
    assert self_by_name(sonde.report()) == ANSWER


def test_tcp_port_with_frames(sonde):
    with socket.create_server(("127.0.0.1", 0)) as server:
        recorder = sonde.start("record", "swo", "--input", f":{server.getsockname()[1]}",
                               "--trace-id", 2)
        with server.accept()[0] as connection:
            connection.sendall(framed([(1, pc(0x300) * 20), (2, TRACE)]))
    assert recorder.wait() == 0
    assert self_by_name(sonde.report()) == ANSWER


@pytest.mark.parametrize("is_unplugged", [False, True])
def test_serial_port(sonde, is_unplugged):
    probe, port = os.openpty()
    before = termios.tcgetattr(port)
    recorder = sonde.start("record", "swo", "--input", os.ttyname(port), "--baud", "2.25M")
    wait_until(lambda: termios.tcgetattr(port) != before, "the port is set up")

    # A terminal would act on these bytes.
    for _ in range(1000):
        os.write(probe, pc(0x0D0A0304) + pc(0x0D0A1112))
    await_total(sonde, 2000)
    if is_unplugged:
        os.close(probe)
        assert recorder.wait() == 125 and "unplugged" in recorder.stderr.read()
    else:
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0 and termios.tcgetattr(port) == before
        os.close(probe)
    os.close(port)
    assert self_by_name(sonde.report()) == {"0xd0a0304": 1000, "0xd0a1112": 1000}


def test_silence_and_noise_are_told_apart(sonde):
    assert "silent" in record(sonde, b"", status=125).stderr
    assert "baud" in record(sonde, random.Random(1).randbytes(20000), status=125).stderr


def test_a_recording_keeps_packets_and_counts_gaps_once(sonde):
    assert "1 gap:" in record(sonde, TRACE + OVERFLOW + TRACE, "--period", 1024).stderr
    report = sonde.report()
    assert (report["unit"], report["total"], report["gaps"]) == ("cycles", 4000 * 1024, 1)
    assert sonde.report("--unit", "samples")["total"] == 4000
    assert sonde("dump").stdout == sonde("dump", "trace.bin").stdout


def test_a_recording_reads_without_its_elf_and_gains_from_a_later_one(sonde, workshop):
    shutil.copy(workshop.make("symbols.elf"), "fw.elf")
    symbols = symbols_of("fw.elf")
    data = pc(symbols["in_innermost"]) * 5 + pc(symbols["inner_loop"]) * 2 + pc(0x1FFF0000)
    answer = {"innermost": 5, "untyped": 2, "[unknown]": 1, "middle": 0, "main": 0}

    record(sonde, data)
    assert self_by_name(sonde.report("--elf", "fw.elf")) == answer
    record(sonde, data, "--elf", "fw.elf")
    assert self_by_name(sonde.report("--elf", "fw.elf")) == answer
    os.remove("fw.elf")
    assert self_by_name(sonde.report()) == answer
    assert self_by_name(sonde.report("--no-inlined"))["main"] == 5

    report = sonde.report("--elf", workshop.make("kem.elf"))
    assert self_by_name(report) == answer
    assert any("build id differs" in warning for warning in report["warnings"])


def test_summary_gets_events(sonde):
    record(sonde, TRACE, "--summary")
    assert self_by_name(sonde.report()) == ANSWER
    assert "chunk type=events" in sonde("dump").stdout


def test_ring_keeps_the_end(sonde):
    record(sonde, noisy_trace(50000) + pc(0x9000) * 100, "--ring", "32K")
    report = sonde.report()
    assert self_by_name(report)["0x9000"] == 100 and report["total"] < 7000
    assert abs(report["total"] + report["lost"] - 50100) <= 1


def test_max_size_keeps_the_start(sonde):
    record(sonde, pc(0x9000) * 100 + noisy_trace(100000), "--max-size", "64K")
    report = sonde.report()
    assert os.path.getsize("profile.sonde") <= 64 << 10
    assert self_by_name(report)["0x9000"] == 100 and not report["complete"]


def test_snapshot(sonde):
    recorder = sonde.start("record", "swo", "--input", "-", text=False)
    recorder.stdin.write(TRACE)
    recorder.stdin.flush()
    await_total(sonde, 2000)
    sonde("control", "profile.sonde", "snapshot")
    recorder.communicate(TRACE)
    assert self_by_name(sonde.report("profile.1.sonde")) == ANSWER
    assert sonde.report()["total"] == 4000


def test_a_damaged_chunk_costs_only_itself(sonde):
    record(sonde, noisy_trace(200000))
    data = bytearray(Path("profile.sonde").read_bytes())
    data[len(data) // 2] ^= 1
    Path("profile.sonde").write_bytes(data)
    report = sonde.report()
    assert report["lost"] and abs(report["total"] + report["lost"] - 200000) <= 2


def test_periods_are_decoded_as_they_are_recorded(sonde):
    os.mkfifo("pipe")
    recorder = sonde.start("record", "swo", "--input", "pipe", "--every", "10ms")
    with open("pipe", "wb", buffering=0) as pipe:
        for at in range(0, len(TRACE), 2777):
            pipe.write(TRACE[at:at + 2777])
            sonde("control", "profile.sonde", "snapshot")
    assert recorder.wait() == 0
    assert self_by_name(sonde.report(*Path().glob("profile.*Z.sonde"))) == ANSWER
