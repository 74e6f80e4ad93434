"""`--args` for system calls."""

import json
from pathlib import Path

import pytest
from harness import run
from syscall_tools import need_bpf

SOURCE = Path(__file__).parent / "programs" / "arguments.c"


def calls_of(sonde, name):
    calls = sonde.json("slowest", name, "-n", "0")["calls"]
    return sorted(calls, key=lambda call: call["start"])


def arguments_of(sonde, name, key):
    return [call["arguments"][key] for call in calls_of(sonde, name)]


@pytest.mark.parametrize("source",
                         [["syscalls"], ["samples", "--syscalls"], ["calls", "--syscalls"]],
                         ids=lambda source: source[0])
def test_paths_descriptors_and_addresses(sonde, source):
    need_bpf()
    sonde("cc", "gcc", "-O2", "-D_GNU_SOURCE", SOURCE, "-o", "app")
    port = sonde("record", *source, "--args", "--", "./app").stdout.strip()

    opened = next(call for call in calls_of(sonde, "openat") if "made" in call["arguments"]["path"])
    assert opened["arguments"] == {"directory": "AT_FDCWD", "path": 'made "here"', "flags": 0o102,
                                   "mode": 0o640}
    assert opened["result"] in arguments_of(sonde, "write", "fd")
    assert [(call["arguments"]["path"], call["error"]) for call in calls_of(sonde, "unlinkat")] == [
        ("untouched", "ENOENT"), ("0x8", "EFAULT"), ("x" * 258 + "...", "ENOTDIR")]
    assert arguments_of(sonde, "accept4", "address") == [f"127.0.0.1:{port}"]
    assert arguments_of(sonde, "connect", "address") == [
        *arguments_of(sonde, "getsockname", "address"), "unix:no-socket"]
    if source[0] != "syscalls":
        return

    assert arguments_of(sonde, "execve", "path") == ["./app"]
    assert ('renameat2(from_directory=AT_FDCWD, from="from", to_directory=AT_FDCWD, to="to", '
            "flags=0)  = ENOENT") in sonde("replay").stdout
    assert r'arg.path="made \"here\"" arg.flags=0x42 arg.mode=0640' in sonde("dump").stdout
    events = json.loads(sonde("export", "--to", "chrome").stdout)["traceEvents"]
    assert opened["arguments"] in [event.get("args") for event in events]


def test_nothing_is_recorded_unless_asked_for(sonde):
    need_bpf()
    run("gcc", "-O2", "-D_GNU_SOURCE", SOURCE, "-o", "app")
    sonde("record", "syscalls", "--events", "--", "./app")
    assert "arg." not in sonde("dump").stdout

    sonde("record", "syscalls", "--args", "rename*", "--", "./app")
    assert sum("arg." in line for line in sonde("dump").stdout.splitlines()) == 1


def test_a_slow_system_call(sonde):
    need_bpf()
    sonde("record", "syscalls", "--args", "--min-time", "40ms", "--ring", "1M", "--snapshot-if",
          "*sleep>40ms", "--", "sleep", "0.05")
    calls = sonde.json("slowest", "*", "profile.1.sonde", "--raw")["calls"]
    assert "clock" in next(call for call in calls if call["name"] == "clock_nanosleep")["arguments"]
    assert min(call["duration"] for call in calls if call["whole"]) >= 40000000
