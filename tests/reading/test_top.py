"""sonde top, in a real terminal."""

import re
import time

import pytest
from harness import ROOT, need_root, run
from terminal import Terminal
from tracing import compile_program

SOURCES = [ROOT / "examples" / "enclaves" / name for name in ("linux.c", "work.c")]
FOR_EVER = 10**12


def names_on(screen):
    return re.findall(r"%.*  (\w+)$", screen, re.M)


def test_sorting_pausing_and_saving(sonde):
    sonde("cc", "gcc", "-O2", *SOURCES, "-o", "app")
    with Terminal(sonde.path, "top", "calls", "--interval", "50ms", "./app", FOR_EVER) as terminal:
        terminal.wait_for(r"\*self.*encrypt_block")
        terminal.press("n")
        assert names_on(terminal.wait_for(r"\*function")) == ["derive_key", "encrypt_block", "main",
                                                              "seal"]
        terminal.press("t")
        assert names_on(terminal.wait_for(r"\*total"))[:2] == ["main", "seal"]

        terminal.press("p")
        frozen = terminal.wait_for("paused")
        time.sleep(0.3)
        assert terminal.text() == frozen

        terminal.press("w")
        terminal.wait_for("saved top.1.sonde")
        calls = sonde.calls("top.1.sonde")
        assert calls["encrypt_block"] == pytest.approx(8 * calls["seal"], abs=8)

        terminal.tmux("resize-window", "-x", 70, "-y", 5)
        terminal.wait_for(r"\A[^\n]*paused.*main\n[^\n]*\n\Z")
        terminal.tmux("resize-window", "-x", 100, "-y", 30)
        terminal.press("q")
        assert "encrypt_block" in terminal.wait_for("^status 0$")


def test_the_commands_output_and_status_come_afterwards(sonde):
    compile_program(sonde, "nested.c")
    with Terminal(sonde.path, "top", "calls", "./app", 3, 7) as terminal:
        terminal.wait_for(r"^done$.* 33 .*leaf.*^status 7$")
    with Terminal(sonde.path, "top", "calls", "./missing") as terminal:
        terminal.wait_for("cannot run.*^status 127$")


def test_samples(sonde):
    run("gcc", "-O2", *SOURCES, "-o", "app")
    with Terminal(sonde.path, "top", "samples", "./app", FOR_EVER) as terminal:
        terminal.wait_for("samples in.*encrypt_block")
        terminal.press("C-c")
        terminal.wait_for("encrypt_block.*^status 130$")


def test_syscalls(sonde):
    need_root("load BPF programs")
    script = "while :; do sleep 0.01; done"
    with Terminal(sonde.path, "top", "syscalls", "sh", "-c", script) as terminal:
        terminal.wait_for("nanosleep")
        terminal.press("q")
        terminal.wait_for("^status 0$")


def test_it_needs_a_terminal(sonde):
    assert "sonde record" in sonde("top", "calls", "true", status=2).stderr


def test_a_window_that_is_resized_while_it_starts(sonde):
    sonde("cc", "gcc", "-O2", *SOURCES, "-o", "app")
    resizing = "(while kill -WINCH 0; do sleep 0.001; done) & "
    with Terminal("sh", "-c", f'{resizing} "$0" top calls --adaptive ./app 10; status=$?; '
                  "kill $!; exit $status", sonde.path) as terminal:
        assert "encrypt_block" in terminal.wait_for("^status 0$")
