"""What the tests of sampling share: programs, perf's answers, GNU Mach, and made-up gmon files."""

import collections
import fcntl
import re
import signal
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ROOT, lacks, need, run

PROGRAMS = Path(__file__).parent / "programs"
MACH = ROOT / "examples" / "mach"

BOARDS = {
    "cortex-m": ("thumbv7m-none-eabi", 0, 0x20000000, ["qemu-system-arm", "-M", "mps2-an385"]),
    "aarch64": ("aarch64-none-elf", 0x40100000, 0x40200000,
                ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53"]),
    "riscv": ("riscv32-none-elf", 0x80000000, 0x80200000,
              ["qemu-system-riscv32", "-M", "virt", "-bios", "none"]),
}


def build_firmware(board, *flags, name="firmware", source="firmware.c"):
    need("clang", "ld.lld")
    target, code, data, _ = BOARDS[board]
    run("clang", f"--target={target}", "-O1", "-g", "-ffreestanding", "-fno-omit-frame-pointer",
        "-mno-omit-leaf-frame-pointer", *(["-mno-relax"] if board == "riscv" else []), *flags,
        "-c", PROGRAMS / source, "-o", "firmware.o")
    run("ld.lld", f"--defsym=ORIGIN_OF_CODE={code}", f"--defsym=ORIGIN_OF_DATA={data}",
        "-T", PROGRAMS / "firmware.ld", "-e", "run" if board == "cortex-m" else "start",
        "firmware.o", "-o", name)


def need_perf_events(sonde):
    result = sonde.diagnosis("samples")
    if result.returncode:
        pytest.skip(f"this machine allows no perf events: {result.stdout}")


def build_work(*flags, name="work"):
    run("gcc", "-O2", "-g", "-pthread", *flags, PROGRAMS / "work.c", "-o", name)
    return f"./{name}"


def build_work_with_frames():
    return build_work("-O0", "-fno-omit-frame-pointer")


def finish_while_stopped(recorder):
    """Its command prints a line and reads one, twice, and works while the recorder is stopped."""
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    print(file=recorder.stdin, flush=True)
    assert recorder.wait() == 0


def stacks(sonde, *arguments):
    lines = sonde("export", "--to", "folded", *arguments).stdout.splitlines()
    return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}


def share_under(folded, pattern):
    matching = sum(count for stack, count in folded.items() if re.search(pattern, stack))
    return matching / sum(folded.values())


def perf_counts(key, *arguments, figure="sample"):
    """The samples or the periods of each symbol or module, by `perf report`."""
    text = run("perf", "report", "--stdio", "-q", "--no-children", "-g", "none", "-t", "\t",
               "-F", f"{figure},{key}", *arguments).stdout
    counts = collections.Counter()
    for count, name in re.findall(r"^ *(\d+) *\t(?:\[.\] )?(.*?) *$", text, re.MULTILINE):
        counts[name] += int(count)
    return counts


def prepare_mach():
    """The folder with Debian's kernel, which is downloaded once, and the boot task."""
    need("qemu-system-i386", "i686-linux-gnu-gcc", "apt-get")
    folder = ROOT / "build" / "mach"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        result = run(MACH / "prepare.sh", cwd=folder, status=None)
    if not (folder / "gnumach").exists():
        lacks(f"Debian's GNU Mach ({result.stderr.strip()})")
    assert result.returncode == 0 and not result.stderr, result.stderr
    return folder


def record_enough(sonde, samples, *options):
    """Records from stub.sock, for as long as that many take on this machine. Returns the files."""
    files = []
    while not files or sonde.report(*files)["total"] < samples:
        files.append(f"{len(files)}.sonde")
        sonde("record", "gdb", "--connect", "stub.sock", "--duration", "1s", "-o", files[-1],
              *options)
    return files


@contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **{"stdin": subprocess.DEVNULL,
                                                              **options}) as process:
        try:
            yield process
        finally:
            process.kill()


def gmon(low, high, bins, arcs=(), layout="gnu", word=8, order="<", rate=100, bin_order=None):
    address = {4: "I", 8: "Q"}[word]
    table = struct.pack(f"{bin_order or order}{len(bins)}H", *bins)
    if layout == "gnu":
        header = struct.pack(f"{order}4sI12xB2{address}II15sc", b"gmon", 1, 0, low, high,
                             len(bins), rate, b"seconds", b"s")
        return header + table + b"".join(struct.pack(f"{order}B2{address}I", 1, *arc)
                                         for arc in arcs)

    rest = {"bsd": struct.pack(f"{order}II", 0x51879, rate) + b"uninitialise", "old": b"",
            "padded": b"\0" * 4}[layout]
    size = 2 * word + 4 + len(rest) + len(table)
    return (struct.pack(f"{order}2{address}I", low, high, size) + rest + table +
            b"".join(struct.pack(f"{order}3{address}", *arc) for arc in arcs))


def selves(sonde, *arguments):
    return {name: row["self"] for name, row in sonde.rows(*arguments).items() if row["self"]}
