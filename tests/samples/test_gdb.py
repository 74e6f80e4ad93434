"""`sonde record gdb`: QEMU's processors, gdbserver, and a made-up stub that misbehaves."""

import itertools
import json
import re
import socket
import statistics
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import PATIENCE, need, run, wait_until
from sampling import (BOARDS, build_firmware, build_work, record_enough, running, selves,
                      share_under, stacks)
from splitting import short_reads
from terminal import Terminal


@contextmanager
def qemu(board, *options, stub="unix:stub.sock,server=on,wait=off"):
    """Gives a function that asks QEMU's monitor."""
    command = BOARDS[board][3]
    need(command[0])
    with running(*command, "-display", "none", "-nic", "none", "-serial", "none", "-kernel",
                 "firmware", "-gdb", stub, "-qmp", "stdio", *options, stdin=subprocess.PIPE,
                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        def ask(name):
            print(json.dumps({"execute": name}), file=process.stdin, flush=True)
            return next(reply["return"] for reply in map(json.loads, process.stdout)
                        if "return" in reply)

        ask("qmp_capabilities")
        yield ask


def record(sonde, *options, address="stub.sock", status=0):
    return sonde("record", "gdb", "--connect", address, "--duration", "1s", *options, status=status)


@pytest.mark.parametrize("method", ["fp", "dwarf"])
@pytest.mark.parametrize("board", BOARDS)
def test_each_processor_and_its_stacks(sonde, board, method):
    build_firmware(board, "-fomit-frame-pointer" if method == "dwarf" else "-DFRAMES")
    with qemu(board) as ask:
        files = record_enough(sonde, 300, "--elf", "firmware", "--stacks", method)
        wait_until(lambda: ask("query-status")["running"], "the target runs on")

    assert not any("is not what" in warning for warning in sonde.report(*files)["warnings"])
    folded = stacks(sonde, *files)
    assert share_under(folded, "run;(three|one)_quarters?;spin$") > 0.8
    assert share_under(folded, "three_quarters") == pytest.approx(0.75, abs=0.17)


@pytest.mark.parametrize("when", ["recording", "reading"])
def test_inlined_frames(sonde, when):
    build_firmware("cortex-m", source="../../names/programs/inlined.c")
    with qemu("cortex-m"):
        files = record_enough(sonde, 20, "--elf", "firmware", "--stacks", "dwarf",
                              *["--inlined"] * (when == "recording"))

    folded = stacks(sonde, *files, *["--inlined", "--elf", "firmware"] * (when == "reading"))
    assert share_under(folded, "run;host;calls_last;leaf;middle;innermost$") > 0.5


def test_replies_may_arrive_in_pieces(sonde):
    build_firmware("cortex-m")
    with qemu("cortex-m"), short_reads() as environment:
        sonde("record", "gdb", "--connect", "stub.sock", "--duration", "1s", "--elf", "firmware",
              "--stacks", "dwarf", env=environment)
    assert sonde.report()["complete"] and share_under(stacks(sonde), "^run;.*spin$") > 0


def test_all_processors_over_tcp(sonde):
    build_firmware("riscv")
    with qemu("riscv", "-smp", 2, stub="tcp:127.0.0.1:0") as ask:
        port = re.search(r"127\.0\.0\.1:(\d+)", str(ask("query-chardev")))[1]
        record(sonde, "--elf", "firmware", address=f"127.0.0.1:{port}")

    groups = sonde.report("--by", "thread")["groups"]
    assert {group["name"]: group["functions"][0]["name"] for group in groups} == {
        "cpu0": "spin", "cpu1": "other_processor"}
    assert groups[0]["total"] == groups[1]["total"]


def test_a_wrong_image_is_noticed_and_the_target_runs_on_after_an_error(sonde):
    build_firmware("cortex-m", "-O0", name="rebuilt")
    build_firmware("aarch64", name="foreign")
    build_firmware("cortex-m")
    with qemu("cortex-m") as ask:
        assert "is not what the target runs" in record(sonde, "--elf", "rebuilt").stderr

        result = record(sonde, "--elf", "foreign", "--stacks", "fp", status=125)
        assert "foreign is not for the processor" in result.stderr
        wait_until(lambda: ask("query-status")["running"], "the target runs on")


def test_gdbserver_until_its_program_ends(sonde):
    need("gdbserver")
    work = build_work("-static")
    with running("gdbserver", "--once", "127.0.0.1:0", work, "signal", 300,
                 stderr=subprocess.PIPE, text=True) as server:
        port = next(line for line in server.stderr if "Listening" in line).split()[-1]
        sonde("record", "gdb", "--connect", f"127.0.0.1:{port}", "--elf", work, "--stacks", "dwarf")
        assert "exited with status 0" in server.stderr.read()
    assert share_under(stacks(sonde), "in_handler;spin") > 0.5


class Stub(threading.Thread):
    """An Arm target that has no description. `answer` may replace the reply to any request."""

    def __init__(self, answer):
        super().__init__(daemon=True)
        self.answer, self.requests, self.is_running = answer, [], False
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind("stub.sock")
        self.listener.listen()
        self.start()

    def run(self):
        with self.listener, self.listener.accept()[0] as connection:
            pending = b""
            while data := connection.recv(4096):
                pending += data
                while found := re.search(rb"\x03|-|\$([^#]*)#..", pending):
                    pending = pending[found.end():]
                    request = (found[1] or found[0]).decode()
                    self.requests.append(request)
                    self.is_running = request == "c"
                    usual = {"\x03": "S02", "?": "S05", "g": "0*~0*2" + "04100000", "c": None}
                    reply = self.answer(request, packet(usual.get(request, "")))
                    if reply == "hang up":
                        return
                    connection.sendall(reply)


def packet(text):
    return b"+" if text is None else f"+${text}#{sum(text.encode()) % 256:02x}".encode()


def record_stub(sonde, answer, *options, status=0):
    need("clang", "ld.lld")
    Path("code.s").write_text("here: .space 64\n")
    run("clang", "--target=armv7a-none-elf", "-c", "code.s")
    run("ld.lld", "-Ttext=0x1000", "-e", "0x1000", "code.o", "-o", "firmware")

    stub = Stub(answer)
    result = record(sonde, "--elf", "firmware", *options, status=status)
    stub.join(PATIENCE)
    return stub, result


def test_a_plain_stub_with_chatter_and_a_damaged_packet(sonde):
    held = []

    def answer(request, usual):
        if request == "g" and not held:
            held.append(usual)
            return b"+$garbled#00"
        return {"-": b"".join(held), "\x03": packet("O6869") + usual}.get(request, usual)

    stub, _ = record_stub(sonde, answer)
    assert selves(sonde) == {"here": stub.requests.count("g")} and stub.is_running


def test_the_stops_are_jittered(sonde):
    record_stub(sonde, lambda request, usual: usual, "-F", 50)
    times = [int(time) for time in re.findall(r" sample .*?time=(\d+)", sonde("dump").stdout)]
    gaps = [later - earlier for earlier, later in zip(times, times[1:])]
    assert min(gaps) < 0.7 * statistics.median(gaps)


def test_refused_registers_are_gaps(sonde):
    replies = itertools.cycle([packet("E0E"), None])
    stub, _ = record_stub(sonde, lambda request, usual: request == "g" and next(replies) or usual)
    report = sonde.report()
    assert report["lost"] and report["lost"] + report["total"] == stub.requests.count("g")


@pytest.mark.parametrize("failure, status, message", [
    (b"", 125, "gave no answer"), ("hang up", 125, "closed the connection"),
    (packet("W00"), 0, "wrote")])
def test_a_stub_that_fails_loses_nothing(sonde, failure, status, message):
    count = itertools.count()
    stub, result = record_stub(
        sonde, lambda request, usual: failure if request == "g" and next(count) == 3 else usual,
        "--timeout", "2s", "--duration", "60s", status=status)

    assert selves(sonde) == {"here": 3}
    assert message in result.stderr and (failure or stub.is_running)
    if failure:
        assert sonde.report()["complete"] == (status == 0)


def test_the_image_can_be_given_afterwards(sonde):
    build_firmware("cortex-m")
    with qemu("cortex-m"):
        record(sonde)
    report = sonde.report("--elf", "firmware")
    assert report["functions"][0]["name"] == "spin"
    assert [row["name"] for row in report["functions"]].count("spin") == 1
    assert not any("outside" in warning for warning in report["warnings"])


def test_with_no_stub_it_says_how_to_start_one(sonde):
    assert "start the stub first" in record(sonde, status=125).stderr
    assert "which stub?" in sonde("record", "gdb", status=2).stderr
    assert not Path("profile.sonde").exists()


def test_top(sonde):
    build_firmware("cortex-m")
    command = ["top", "gdb", "--connect", "stub.sock", "--elf", "firmware"]
    with qemu("cortex-m") as ask, Terminal(sonde.path, *command) as terminal:
        terminal.wait_for("samples in.*spin")
        terminal.press("q")
        terminal.wait_for("^status 0$")
        wait_until(lambda: ask("query-status")["running"], "the target runs on")
