"""The build with -Dcapture=false, which `./dev test` makes, reads as the full one does."""

import re

import pytest
from harness import ROOT, Sonde, lacks, run

RECORDINGS = sorted((ROOT / "tests" / "recordings").iterdir())


@pytest.fixture
def reader():
    program = Sonde(ROOT / "build" / "reading")
    if not program.path.exists():
        lacks("build/reading")
    return program


def functions_in(path):
    return set(re.findall(r" T (\w+)$", run("nm", path).stdout, re.M))


def test_it_links_nothing_that_records(sonde, reader):
    capture = functions_in(sonde.build / "src" / "libsonde-capture.a")
    assert "perf_event_try" in capture and "format_table_find" in functions_in(reader.path)
    assert not capture & functions_in(reader.path)

    assert not re.findall(r"bpf|seccomp|curses|tinfo", run("readelf", "-d", reader.path).stdout)
    assert not (reader.build / "probe").exists()


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_it_reads_each_recording_alike(sonde, reader, recording):
    for command in (["report", "--format", "json"], ["tree"], ["info"], ["dump"]):
        full, reading = (each(*command, recording, status=None) for each in (sonde, reader))
        assert full.stdout or full.stderr
        assert (reading.returncode, reading.stdout, reading.stderr) == (
            full.returncode, full.stdout, full.stderr)


@pytest.mark.parametrize("command", ["record", "top", "control", "doctor", "bench", "cc"])
def test_an_absent_command_says_so(reader, command):
    assert f"only reads recordings, so it has no `sonde {command}`" in reader(
        command, status=2).stderr
    assert re.search(rf"^  {command} +\(not in this build", reader("--help").stdout, re.M)


def test_diff_cannot_run_commands(reader):
    assert "only reads recordings" in reader("diff", "--run", "a", "--run", "b", status=2).stderr
