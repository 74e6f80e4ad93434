"""Runs the built program as a user would, and says what a test needs."""

import functools
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 120  # seconds; it turns a hang into a failure, and measures nothing
SANITIZER_STATUS = 99
NOBODY = 65534
NO_HARDWARE = "this needs other hardware:"


class WrongExit(AssertionError):
    """A command crashed, or ended with another status than the one expected."""


def lacks(what):
    """Skips for want of something that can be installed. In CI that fails: see conftest.py."""
    pytest.skip(f"{what} is missing")


def lacks_hardware(what):
    """The one skip that CI allows: for hardware, or its vendor's SDK."""
    pytest.skip(f"{NO_HARDWARE} {what}")


def need(*programs):
    """Each is a command, or an absolute path."""
    for program in programs:
        if not shutil.which(program) and not (os.path.isabs(program) and os.path.exists(program)):
            lacks(program)


def need_root(purpose):
    if os.geteuid() != 0:
        pytest.skip(f"only root can {purpose}")


def sample(name):
    """A capture from real hardware or another tool. Those are other people's, and kept outside."""
    path = Path(os.environ.get("SONDE_SAMPLES", ROOT.parent / "shared" / "samples")) / name
    if not path.exists():
        pytest.skip(f"there is no outside capture {name}; set SONDE_SAMPLES to their folder")
    return path


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)


def run(*command, status=0, input=None, timeout=PATIENCE, **options):
    """Runs a command to its end. `status` is the exit code to insist on, or None for any."""
    words = [str(word) for word in command]
    options = {"stdin": subprocess.DEVNULL if input is None else subprocess.PIPE, "text": True,
               "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True,
               **options}
    with subprocess.Popen(words, **options) as process:
        try:
            output, errors = process.communicate(input, timeout)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise

    result = subprocess.CompletedProcess(words, process.returncode, output, errors)
    if result.returncode == SANITIZER_STATUS or status not in (None, result.returncode):
        raise WrongExit(f"exit {result.returncode}: {result.stderr}")
    return result


@functools.cache
def ask_doctor(program, source):
    return run(program, "doctor", source, status=None)


class Sonde:
    """One build of the program. Calling it runs it, in the test's own folder."""

    def __init__(self, build):
        self.build = build
        self.path = build / "sonde"
        self.is_sanitized = "sanitized" in build.name
        self.started = []

    def __call__(self, *arguments, **options):
        return run(self.path, *arguments, **options)

    def start(self, *arguments, **options):
        """Starts it in a process group of its own, which ends with the test."""
        pipes = {stream: subprocess.PIPE for stream in ("stdin", "stdout", "stderr")}
        process = subprocess.Popen([str(word) for word in (self.path, *arguments)],
                                   **{"text": True, "start_new_session": True, **pipes, **options})
        self.started.append(process)
        return process

    def end_started(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            with process:
                process.wait()

    def diagnosis(self, source):
        """What `sonde doctor` made of this machine when it was first asked, which takes a while."""
        return ask_doctor(self.path, source)

    def json(self, command, *arguments):
        return json.loads(self(command, *arguments, "--format", "json").stdout)

    def report(self, *arguments):
        """The JSON report, checked against what holds for every profile."""
        report = self.json("report", *arguments)
        assert sum(row["self"] for row in report["functions"]) == report["total"]
        assert all(row["self"] <= row["total"] <= report["total"] for row in report["functions"])
        return report

    def rows(self, *arguments):
        return {row["name"]: row for row in self.report(*arguments)["functions"]}

    def calls(self, *arguments):
        return {name: row["calls"] for name, row in self.rows(*arguments).items()}

    def paths(self, *arguments):
        """The calls along each call path, as in {"main": 1, "main;parse": 12}."""
        stack, calls = [], {}
        for path in self.json("tree", *arguments)["paths"]:
            stack[path["depth"] - 1:] = [path["name"]]
            calls[";".join(stack)] = calls.get(";".join(stack), 0) + (path["calls"] or 0)
        return calls
