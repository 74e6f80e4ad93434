"""Builds the programs in tests/programs with probes, and records them."""

import os
import re
import signal
from pathlib import Path

from harness import ROOT, need, run, wait_until

PROGRAMS = ROOT / "tests" / "programs"
FLAGS = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread"]

# "plain" is someone else's build with -finstrument-functions, which sonde cc never saw.
FLAVOURS = ["gcc", "clang", "plain"]

# Flags that read no file of a test's own, and write none but the output.
SELF_CONTAINED = rf"-O.|-[DU].*|-s|-static|-shared|-fPIC|-lsonde-host|-L{re.escape(str(ROOT))}/.*"
COMPILED = {}


def compile_program(sonde, source, *flags, flavour="gcc", output="app", options=()):
    """Many tests ask for the very same program, and all but the first get a copy."""
    compiler = "gcc" if flavour == "plain" else flavour
    if source.endswith(".cc"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    need(compiler)

    command = [compiler, *FLAGS, PROGRAMS / source, *flags, "-o", output]
    environment = {**os.environ, "PYTEST_CURRENT_TEST": ""}
    key = repr((sonde.path, flavour, options, command, environment))
    if key in COMPILED:
        Path(output).unlink(missing_ok=True)
        Path(output).write_bytes(COMPILED[key])
        os.chmod(output, 0o755)
        return

    if flavour == "plain":
        run(*command, "-finstrument-functions", f"-I{ROOT}/include")
    else:
        assert sonde("cc", *options, *command).stderr == ""

    is_ours = (PROGRAMS / source).is_relative_to(ROOT)
    if is_ours and all(re.fullmatch(SELF_CONTAINED, str(flag)) for flag in flags):
        COMPILED[key] = Path(output).read_bytes()


def record(sonde, *arguments, options=(), **run_options):
    return sonde("record", "calls", *options, "--", "./app", *arguments, **run_options)


def other_warnings(report):
    """All but that probes distort the times, as they do in most of these programs."""
    return [each["message"] for each in report["diagnostics"]
            if each["kind"] == "warning" and each["code"] != "probes-distort"]


def unpreempted(calls):
    """The last column of a replay, as it would be had the thread never been preempted."""
    text = "\n".join(call for call in calls if "-- preempted" not in call)
    return re.sub(r"(\w+) \{\n *\} \1$", r"\1", text, flags=re.MULTILINE).splitlines()


def nested_paths(rounds=3):
    return {"main": 1, "main;outer": rounds, "main;outer;leaf": rounds,
            "main;outer;inner": 2 * rounds, "main;outer;inner;leaf": 10 * rounds}


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def stop(process):
    process.send_signal(signal.SIGSTOP)
    wait_until(lambda: is_stopped(process.pid), "the recorder has stopped")


class Stages:
    """A recording of stages.c, which stands at a checkpoint whenever the test has control."""

    def __init__(self, sonde, *options, calls=100):
        compile_program(sonde, "stages.c")
        self.recorder = sonde.start("record", "calls", *options, "--", "./app", calls)
        assert self.recorder.stdout.readline() == "\n"

    def let_go(self):
        self.recorder.stdin.write("\n")
        self.recorder.stdin.flush()

    def step(self):
        self.let_go()
        assert self.recorder.stdout.readline() == "\n"

    def finish(self, status=0):
        output, errors = self.recorder.communicate("\n" * 4)
        assert output.endswith("done\n") and self.recorder.returncode == status, errors
        return errors
