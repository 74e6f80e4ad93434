"""Builds the encoder, and puts its traces into the containers that other tools write."""

import struct
from pathlib import Path

TOOLS = Path(__file__).resolve().parent / "tools"
PID = 100
PMU = 8
NO_ID = 0xFFFFFFFF
TICKS_A_NANOSECOND = 3
SAMPLE_FIELDS = 0x10087  # IDENTIFIER, CPU, TIME, TID, IP

Mapping = tuple[int, int, int, str]  # start, size, offset, path


def tool_command(name: str, output: object) -> list[object]:
    return ["gcc", "-O2", "-D_GNU_SOURCE", TOOLS / f"{name}.c", "-o", output, "-lipt", "-lZydis"]


def mappings_of(prefix: object) -> list[Mapping]:
    lines = [line.split("\t") for line in Path(f"{prefix}.sideband").read_text().splitlines()]
    fields = [(line[0].split(), line[1]) for line in lines if len(line) == 2]
    return [(int(f[3], 16), int(f[5], 16), int(f[4]), path) for f, path in fields]


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


class PerfData:
    """Times are in ticks. A processor of NO_ID makes a file that is per thread."""

    def __init__(self, is_per_cpu: bool, has_mtc: bool = False) -> None:
        self.config = 0x2401 | (0x200 | 3 << 14 if has_mtc else 0)
        self.records = b""
        self.positions: dict[int, int] = {}
        info = [1, PMU, 31, (1 << 31) // TICKS_A_NANOSECOND, 0, 1, 0x400, 0x800,
                3 if is_per_cpu else 0, 0, is_per_cpu, 0x200, 0x3C000, 100, 2, 2, 30, 0]
        self.add(70, struct.pack("<18Q", *info))

    def add(self, kind: int, body: bytes, misc: int = 0) -> None:
        self.records += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def event(self, kind: int, body: bytes, pid: int, time: int, cpu: int = 0,
              misc: int = 2) -> None:
        trailer = struct.pack("<IIQQQ", pid, pid, max(time // TICKS_A_NANOSECOND, 1), cpu, 1)
        self.add(kind, padded(body) + trailer, misc)

    def process(self, pid: int, name: str, mappings: list[Mapping], time: int = 0) -> None:
        ids = struct.pack("<II", pid, pid)
        self.event(3, ids + name.encode() + b"\0", pid, time)
        for start, size, offset, path in mappings:
            self.event(1, ids + struct.pack("<QQQ", start, size, offset) + path.encode() + b"\0",
                       pid, time)

    def switch_in(self, pid: int, cpu: int, time: int) -> None:
        self.event(15, bytes(8), pid, time, cpu, misc=0)

    def task_switch(self, pid: int, time: int, is_out: bool) -> None:
        """As an event that follows a task records it: with no word of the other task."""
        self.event(14, b"", pid, time, misc=0x2000 if is_out else 0)

    def exit(self, pid: int, time: int) -> None:
        self.event(4, struct.pack("<IIIIQ", pid, 1, pid, 1, time // TICKS_A_NANOSECOND), pid, time)

    def lose(self, cpu: int, flags: int = 1) -> None:
        """The record names a processor even if the file is per thread."""
        self.event(11, struct.pack("<QQQ", 0, self.positions[cpu], flags), PID, 0,
                   0 if cpu == NO_ID else cpu)

    def trace(self, data: bytes, cpu: int = NO_ID, tid: int = PID) -> None:
        position = self.positions.get(cpu, 0)
        self.positions[cpu] = position + len(data)
        self.add(71, struct.pack("<QQQIIII", len(padded(data)), position, 1,
                                 0 if cpu == NO_ID else cpu, tid, cpu, 0))
        self.records += padded(data)

    def write(self, path: object, as_pipe: bool = False) -> None:
        flags = 1 << 5 | 1 << 18 | 1 << 26  # exclude_kernel, sample_id_all, context_switch
        attributes = struct.pack("<IIQQQQQ", PMU, 128, self.config, 1, SAMPLE_FIELDS, 0, flags)
        attributes, ids = attributes.ljust(128, b"\0"), struct.pack("<Q", 1)
        if as_pipe:
            start = struct.pack("<8sQIHH", b"PERFILE2", 16, 64, 0, 144) + attributes + ids
        else:
            start = struct.pack("<8s8Q32x", b"PERFILE2", 104, 144, 112, 144, 256,
                                len(self.records), 0, 0)
            start += ids + attributes + struct.pack("<QQ", 104, 8)
        Path(str(path)).write_bytes(start + self.records)


def write_perf_data(prefix: object, path: object, as_pipe: bool = False) -> None:
    """Of one thread."""
    data = PerfData(is_per_cpu=False)
    data.process(PID, "traced", mappings_of(prefix))
    data.trace(Path(f"{prefix}.0").read_bytes())
    data.write(path, as_pipe)
