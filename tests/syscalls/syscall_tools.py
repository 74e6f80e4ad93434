"""What the tests of system calls share."""

from pathlib import Path

import pytest
from harness import need_root, wait_until

PROGRAMS = Path(__file__).parent / "programs"
BOTH_MODES = pytest.mark.parametrize("mode", [[], ["--events"]], ids=["totals", "events"])


def need_bpf():
    need_root("load BPF programs")
    if not Path("/sys/kernel/btf/vmlinux").exists():
        pytest.skip("this kernel has no BTF")


def record(sonde, options, *command):
    """Returns the report's rows."""
    need_bpf()
    sonde("record", "syscalls", *options, "--", *command)
    return sonde.rows()


def cue(process):
    """Has the scene `cued` make its calls, and waits for them."""
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "\n"


def wait_until_child_sleeps(parent):
    child = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()[0]
    wait_until(lambda: Path(f"/proc/{child}/stat").read_text().split()[2] == "S", "it blocks")
