"""The port for Gramine; and, where Gramine is on PATH, real programs under gramine-direct."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest
from harness import ROOT, lacks_hardware, run
from tracing import compile_program

PORT = ROOT / "probe" / "ports" / "gramine"
EXAMPLE = ROOT / "examples" / "enclaves" / "gramine"
ROUNDS = 2 * 10000

OWN_MANIFEST = r"""
loader.argv = ["app", "a \"quoted\"\n\\ line \u007f é 😀"]
loader.env."ODD.NAME" = { passthrough = true }
sys.empty = {}

[[fs.mounts]]
type = "tmpfs"
path = "/dev/shm"

[sgx]
allowed_files = ["file:log"]
trusted_files = []
max_threads = 8
debug = false
"""


def merge(text, *options, name="app.manifest", status=0):
    Path(name).write_text(text)
    return run(PORT / "merge_manifest.py", name, *options, status=status).stderr


def merged():
    return tomllib.loads(Path("app.manifest").read_text())


def test_the_script_adds_the_lines_that_are_shipped(sonde):
    merge("")
    assert merged() == tomllib.loads((PORT / "sonde.manifest.toml").read_text())


def test_the_manifest_keeps_its_own_lines(sonde):
    expected = tomllib.loads(OWN_MANIFEST)
    expected["fs"]["mounts"].append({"type": "untrusted_shm", "path": "/dev/sonde",
                                     "uri": f"dev:{Path.cwd()}"})
    expected["sgx"]["allowed_files"].append(f"dev:{Path.cwd()}/second")
    expected["loader"]["env"]["SONDE_REGION"] = "/dev/sonde/second"
    expected["loader"]["env"]["SONDE_VFORK_COPIES"] = "1"

    merge(OWN_MANIFEST, "--shared", "/first")
    merge(Path("app.manifest").read_text(), "--shared", "second")
    assert merged() == expected


@pytest.mark.parametrize("name, text, complaint", [
    ("app.manifest", "loader.log_level = {{ level }}", "line 1"),
    ("app.manifest", "fs.mounts.lib.path = '/lib'", "mounts is not an array"),
    ("app.manifest", "fs.mounts = [{ type = 'tmpfs', path = '/dev/sonde' }]", "of its own"),
    ("app.manifest.sgx", "", "before it is signed"),
])
def test_a_manifest_that_cannot_be_merged_is_left_alone(sonde, name, text, complaint):
    assert complaint in merge(text, name=name, status=1)
    assert Path(name).read_text() == text


@pytest.fixture
def gramine():
    if not shutil.which("gramine-direct"):
        lacks_hardware("Gramine, with gramine-direct on PATH")


def run_example(sonde, *options):
    result = run(EXAMPLE / "run", *options,
                 env={**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}"})

    # Gramine says so when it has to trap a system call. The plain run has no recorder.
    assert "Emulating a raw" not in result.stderr
    alone = run("gramine-direct", "app").stdout
    assert alone.count("sealed") == 2 and result.stdout.startswith(alone)

    assert sonde.calls() == {"main": 1, "worker": 2, "seal": ROUNDS, "derive_key": ROUNDS,
                             "encrypt_block": 8 * ROUNDS}
    assert sonde.report()["lost"] == 0


def share_of_key(sonde):
    """By the fastest calls, which no load on the machine has lengthened."""
    rows = sonde.rows()
    return rows["derive_key"]["min"] / rows["seal"]["min"]


@pytest.mark.parametrize("clock", ["cpu", "counter"])
def test_the_example(sonde, gramine, clock):
    run_example(sonde, "--clock", clock)
    assert sonde.paths() == {"main": 1, "worker": 2, "worker;seal": ROUNDS,
                             "worker;seal;derive_key": ROUNDS,
                             "worker;seal;encrypt_block": 8 * ROUNDS}
    if clock == "cpu":
        assert sonde.report()["complete"]
        assert share_of_key(sonde) == pytest.approx(0.25, abs=0.03)


def test_the_example_adaptively(sonde, gramine):
    run_example(sonde, "--adaptive", "--frequent", "10", "--short", "10s", "--keep-timed", "seal",
                "--keep-timed", "derive_key")
    assert sonde.rows()["encrypt_block"]["counted_only"]
    assert sonde.paths()["worker;seal;derive_key"] == ROUNDS
    assert sonde.report()["complete"]
    assert share_of_key(sonde) == pytest.approx(0.25, abs=0.03)


def record(sonde, source, *arguments, options=()):
    compile_program(sonde, source, options=["--no-sleds"])
    template = (EXAMPLE / "app.manifest.template").read_text()
    Path("template").write_text("loader.insecure__use_cmdline_argv = true\n" + template)
    run("gramine-manifest", "template", "app.manifest")
    run(PORT / "merge_manifest.py", "app.manifest", "--shared", "region")
    return sonde("record", "calls", "--shared", "region", "--elf", "app", *options, "--",
                 "gramine-direct", "app", *arguments)


def test_arguments_survive_gramines_system_calls(sonde, gramine):
    record(sonde, "registers.c", options=["--clock", "monotonic"])
    assert sonde.calls()["reals"] == 200000 and sonde.report()["complete"]


@pytest.mark.parametrize("source, argument, leaves", [
    ("hazards/processes.c", "thread_after_fork", 60000),
    ("raw_forks.c", "syscall", 40000), ("raw_forks.c", "_Fork", 40000),
    ("raw_forks.c", "vfork", 40000),
])
def test_forks(sonde, gramine, source, argument, leaves):
    """There is no storm of signals here, since Gramine can hang in one with no probes at all."""
    record(sonde, source, argument)
    assert sonde.calls()["leaf"] == leaves and sonde.report()["complete"]
