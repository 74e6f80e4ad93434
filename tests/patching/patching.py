"""Builds programs with no probes, and talks to server.c."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, need, run
from tracing import FLAGS, PROGRAMS

OWN_PROGRAMS = Path(__file__).parent / "programs"


def build(*sources, compiler="gcc", flags=(), output="app"):
    need(compiler)
    paths = [OWN_PROGRAMS / name if (OWN_PROGRAMS / name).exists() else PROGRAMS / name
             for name in sources]
    run(compiler, *FLAGS, f"-I{ROOT}/include", f"-I{PROGRAMS}", *paths, *flags, "-o", output)
    return f"./{output}"


def patch(sonde, *patterns, command=("./app",), options=(), **run_options):
    choices = [word for pattern in patterns for word in ("--patch", pattern)]
    return sonde("record", "calls", *choices, *options, "--", *command, **run_options)


def left_alone(sonde):
    """The reason, by function."""
    return {name: each["fields"]["reason"] for each in sonde.report()["diagnostics"]
            if each["code"] == "functions-unpatched"
            for name in each["fields"]["functions"].splitlines()}


def state_of(pid):
    """All that a recorder must leave as it was: code, mapped files, descriptors and signals."""
    code = {}
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions, *_, path = line.split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split("-"))
            if path.startswith("/"):
                size = end - start if "x" in permissions else 0
                code[span, path] = os.pread(memory.fileno(), size, start)

    status = Path(f"/proc/{pid}/status").read_text().splitlines()
    return code, [line for line in status if line.startswith(("SigBlk", "SigCgt", "TracerPid"))]


class Server:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.lines = 0
        assert process.stdout.readline() == "0\n"

    def ask(self, line="", times=1):
        for _ in range(times):
            print(line, file=self.process.stdin, flush=True)
            self.lines += 1
            assert self.process.stdout.readline() == f"{self.lines}\n"


@contextmanager
def serving(*command):
    """It has to be well at the end."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([str(word) for word in command], **pipes) as process:
        try:
            server = Server(process)
            yield server
            server.ask()
            assert process.communicate("", 60)[0] == "" and process.returncode == 0
        finally:
            process.kill()


@contextmanager
def attached(sonde, pid, *options):
    sonde("record", "calls", "-p", pid, "--background", *options)
    try:
        yield
    finally:
        sonde("control", "profile.sonde", "stop")
