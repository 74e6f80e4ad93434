"""What the BPF programs may ask of a JIT."""

import struct
from pathlib import Path

import pytest
from harness import need, run

ATOMIC_OPCODES = {0xc3, 0xdb}  # BPF_STX | BPF_ATOMIC, on 32 and 64 bits
PLAIN_ADD = 0


@pytest.mark.parametrize("name", ["programs.o", "watcher_programs.o"])
def test_the_only_atomic_is_a_plain_add(sonde, name):
    """Before Linux 5.18, the JIT for AArch64 refuses every other."""
    need("llvm-objcopy", "llvm-readelf")
    programs = sonde.build / "src/capture/bpf" / name
    headers = run("llvm-readelf", "--sections", "--wide", programs).stdout.splitlines()

    operations = []
    for section in (line.partition("]")[2].split()[0] for line in headers if " AX " in line):
        run("llvm-objcopy", f"--dump-section={section}=code", programs, "copy.o")
        operations += [immediate for opcode, immediate
                       in struct.iter_unpack("<B3xi", Path("code").read_bytes())
                       if opcode in ATOMIC_OPCODES]
    assert set(operations) == {PLAIN_ADD}
