"""Packets and frames as a chip would send them, and the simulated board."""

import bisect
import os
import shutil
import socket
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, need, run, wait_until

EXAMPLE = ROOT / "examples" / "cortex-m"
SYNC, OVERFLOW, SLEEP = b"\0\0\0\0\0\x80", b"\x70", b"\x15\0"
ENTER, EXIT, RETURN = 1, 2, 3


def pc(address):
    return struct.pack("<BI", 0x17, address)


def exception(action, number):
    return struct.pack("<BH", 0x0E, action << 12 | number)


def timestamp(delta):
    if delta < 7:
        return bytes([delta << 4])
    groups = [delta >> shift & 0x7F for shift in range(0, delta.bit_length(), 7)]
    return bytes([0xC0, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def printed(text, port=0):
    return b"".join(bytes([port << 3 | 1, byte]) for byte in text.encode())


def framed(pieces, repeat_id=8):
    """TPIU frames of (id, bytes) pieces. As a TPIU does, it names the source again now and then."""
    items = [(source, byte) for source, data in pieces for byte in data] + [(0, 0)] * 32
    output, at, current = bytearray(), 0, None
    while at < len(items) - 32:
        frame, flags = bytearray(), 0
        if len(output) // 16 % repeat_id == 0:
            current = None
        for slot in range(8):
            (source, byte), (next_source, next_byte) = items[at:at + 2]
            if source != current:
                frame += bytes([source << 1 | 1, byte])
                at, current = at + (slot < 7), source
            elif slot < 7 and next_source != current:
                frame += bytes([next_source << 1 | 1, byte])
                at, current, flags = at + 1, next_source, flags | 1 << slot
            else:
                frame += bytes([byte & 0xFE, next_byte])
                at, flags = at + 1 + (slot < 7), flags | (byte & 1) << slot
        output += frame[:15] + bytes([flags])
    return bytes(output)


def orbflow(pieces):
    """A frame for each (tag, bytes) piece: with a checksum, COBS-encoded, and ended by a zero."""
    output = bytearray()
    for tag, data in pieces:
        for run_of_bytes in bytes([tag, *data, -(tag + sum(data)) % 256]).split(b"\0"):
            for at in range(0, len(run_of_bytes) + 1, 254):
                part = run_of_bytes[at:at + 254]
                output += bytes([len(part) + 1]) + part
        output.append(0)
    return bytes(output)


def symbols_of(elf):
    lines = [line.split() for line in run("arm-none-eabi-nm", elf).stdout.splitlines()]
    return {words[2]: int(words[0], 16) for words in lines if len(words) == 3}


def self_by_name(report):
    return {row["name"]: row["self"] for row in report["functions"]}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Workshop:
    """Builds firmware and the simulated probe, each once."""

    def __init__(self, folder):
        need("arm-none-eabi-gcc", "make")
        self.folder = folder
        for source in (ROOT / "tests" / "swo" / "firmware").glob("*.[ch]"):
            shutil.copy(source, folder)

    def make(self, name):
        run("make", "-C", self.folder, "-f", EXAMPLE / "Makefile", name)
        return self.folder / name


class Board:
    """The real OpenOCD with the simulated probe preloaded, as the program ./openocd."""

    def __init__(self, sonde, workshop):
        need("openocd", "/usr/include/unicorn/unicorn.h")
        self.sonde, self.workshop = sonde, workshop
        self.servers = []

    def load(self, name, faults="", is_blank=False, chip="stm32f4", setup=None):
        """`setup` is options for OpenOCD, in place of the example's script."""
        self.setup = setup or ("-f", EXAMPLE / "board.cfg")
        self.elf = self.workshop.make(f"{name}.elf")
        image = "" if is_blank else f"SIM_FLASH={self.workshop.make(f'{name}.bin')}"
        Path("openocd").write_text(
            f"#!/bin/sh\necho $$ >openocd.pid\nexec env LD_PRELOAD={self.workshop.make('probe.so')}"
            f" {image} SIM_FAULTS={faults} SIM_TRUTH=truth.txt SIM_UNPLUGGED=unplugged"
            f" SIM_CHIP={chip} SIM_LOSSES=losses.txt SIM_STACKS=stacks.txt"
            f' {shutil.which("openocd")} "$@"\n')
        os.chmod("openocd", 0o755)
        return self

    def command(self, *options):
        return ("record", "swo", "--elf", self.elf, "--openocd", "./openocd", *self.setup,
                *options)

    def record(self, *options, **how):
        result = self.sonde(*self.command(*options), **how)
        assert not self.is_running()
        return result

    def start(self, *options):
        """Returns once there are samples in the file."""
        recorder = self.sonde.start(*self.command(*options))
        self.await_samples()
        return recorder

    def await_samples(self):
        wait_until(lambda: os.path.exists("profile.sonde") and self.sonde.report()["total"],
                   "samples are in the file")

    def is_running(self):
        path = Path("openocd.pid")
        return path.exists() and is_alive(int(path.read_text()))

    def serve(self, *commands):
        """Starts an OpenOCD to join, and returns a function that runs Tcl in it."""
        self.port = free_port()
        setup = f"gdb_port disabled; telnet_port disabled; tcl_port {self.port}"
        words = [word for command in commands for word in ("-c", command)]
        with open("openocd.log", "w") as log:
            self.servers.append(subprocess.Popen(
                ["./openocd", "-c", setup, *self.setup, *words], stderr=log))
        wait_until(lambda: "Listening on port" in Path("openocd.log").read_text(), "it listens")

        def tcl(script):
            with socket.create_connection(("127.0.0.1", self.port)) as connection:
                connection.sendall(script.encode() + b"\x1a")
                answer = b""
                while not answer.endswith(b"\x1a"):
                    received = connection.recv(4096)
                    assert received, "OpenOCD hung up"
                    answer += received
            return answer[:-1].decode()
        return tcl

    def close(self):
        for server in self.servers:
            server.kill()
            server.wait()

    def truth(self, column="sampled"):
        """The simulator's exact cycles in each function, named by nm and not by sonde."""
        inner = {"next_coefficient", "reduce", "data_start"}
        starts = sorted((address, name) for name, address in symbols_of(self.elf).items()
                        if name not in inner)
        starts.insert(0, (0, "[sleep]"))
        cycles = Counter()
        for line in Path("truth.txt").read_text().splitlines():
            address, sampled, every = map(int, line.split())
            _, name = starts[bisect.bisect_right(starts, (address, "~")) - 1]
            cycles[name] += sampled if column == "sampled" else every
        return cycles

    def task_truth(self, column="sampled"):
        """The same in each task, told by its stack: the array NAME_stack. None is for no task."""
        lines = map(str.split, run("arm-none-eabi-nm", "-S", self.elf).stdout.splitlines())
        stacks = {words[3].removesuffix("_stack"): (int(words[0], 16), int(words[1], 16))
                  for words in lines if len(words) == 4 and words[3].endswith("_stack")}
        cycles = Counter()
        for line in Path("stacks.txt").read_text().splitlines():
            address, sampled, every = map(int, line.split())
            name = next((name for name, (start, size) in stacks.items()
                         if 0 <= address - start < size), None)
            cycles[name] += sampled if column == "sampled" else every
        return +cycles


def worst_error(measured, truth):
    """The largest difference between two profiles' shares, in points."""
    return max(abs(100 * measured.get(name, 0) / sum(measured.values()) -
                   100 * truth.get(name, 0) / sum(truth.values())) for name in {*measured, *truth})


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("firmware"))


@pytest.fixture
def board(sonde, workshop):
    made = Board(sonde, workshop)
    yield made
    made.close()
