"""Several processes, and a cgroup of the test's own. The whole machine is in tests/systems."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import lacks_hardware, need_root, run, wait_until
from recording import MEMBER

CALLS = 1000
MILLISECONDS = 100
SOURCES = {"samples": ["samples", "--event", "cpu-clock", "-F", 1000], "syscalls": ["syscalls"]}


class Members(ExitStack):
    """Processes that each do a known round of work when told to."""

    def start(self, name, *launcher):
        shutil.copy("member", name)
        process = self.enter_context(subprocess.Popen(
            [*launcher, f"./{name}", str(CALLS), str(MILLISECONDS)], bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        process.stdout.readline()
        return process


def work(*processes):
    for process in processes:
        process.stdin.write(b".")
        process.stdout.readline()


def end(*processes):
    for process in processes:
        process.stdin.close()
        process.wait()


@pytest.fixture
def members(sonde):
    run("gcc", "-O1", MEMBER, "-o", "member")
    with Members() as started:
        yield started


@pytest.fixture(params=SOURCES)
def source(request, sonde):
    need_root("record these targets")
    return request.param


@pytest.fixture
def cgroup(sonde):
    need_root("make a cgroup")
    mounts = re.findall(r"^\S+ (\S+) cgroup2 rw", Path("/proc/mounts").read_text(), re.M)
    if not mounts:
        lacks_hardware("a machine whose cgroups of version 2 can be written")

    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    name = Path("/", own, f"sonde-test-{os.getpid()}")
    folder = Path(f"{mounts[0]}{name}")
    (folder / "below").mkdir(parents=True)
    yield folder, name
    for each in (folder / "below", folder):
        if each.exists():
            each.rmdir()


def move(process, folder):
    (folder / "cgroup.procs").write_text(str(process.pid))


def start_recording(sonde, source, *target):
    recorder = sonde.start("record", *SOURCES[source], *target)
    wait_until(lambda: recorder.poll() is not None or not sonde(
        "control", "profile.sonde", "resume", status=None).returncode, "it records")
    return recorder


def rounds_by_process(sonde, source):
    """A busy host can add samples, so those are rounded. Calls are exact."""
    rounds = {}
    for group in sonde.report("--by", "process")["groups"]:
        rows = {row["name"]: row for row in group["functions"]}
        if "spin" in rows:
            rounds[group["name"]] = max(round(rows["spin"]["total"] / MILLISECONDS - 0.2), 1)
        elif "getsid" in rows:
            rounds[group["name"]] = rows["getsid"]["calls"] / CALLS
    return rounds


def metadata(sonde):
    return sonde("info").stdout


def test_several_processes_count_once_each(sonde, source, members):
    first, second, other = (members.start(name) for name in ("first", "second", "other"))
    parent = members.start("child", "timeout", "100")
    child, = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()

    recorder = start_recording(sonde, source, "-p", f"{first.pid},{child},{first.pid}",
                               "-p", f"{second.pid} {parent.pid}")
    work(first)
    end(first)
    work(second, parent, other)
    end(second, parent)
    assert recorder.wait() == 0, recorder.stderr.read()

    assert rounds_by_process(sonde, source) == {"first": 1, "second": 1, "child": 1}
    assert f"{first.pid},{second.pid},{parent.pid}" in metadata(sonde)


def test_a_cgroup_has_whoever_is_in_it_at_the_time(sonde, source, cgroup, members):
    folder, name = cgroup
    there, below, comes, goes, other = (members.start(each) for each in
                                        ("there", "below", "comes", "goes", "other"))
    move(there, folder)
    move(goes, folder)
    move(below, folder / "below")

    recorder = start_recording(sonde, source, "--cgroup", folder if source == "samples" else name)
    work(there, below, comes, goes, other)
    move(comes, folder)
    move(goes, folder.parent)
    born = members.start("born", "sh", "-c", f'echo $$ >{folder}/cgroup.procs && exec "$@"', "-")
    work(comes, goes, born)
    sonde("control", "profile.sonde", "snapshot")  # so that it has met those who are about to end

    end(there, below, comes, born)
    (folder / "below").rmdir()
    folder.rmdir()
    assert recorder.wait() == 0, recorder.stderr.read()

    assert rounds_by_process(sonde, source) == dict.fromkeys(
        ["there", "below", "comes", "goes", "born"], 1)
    assert str(folder) in metadata(sonde)


def test_with_a_cgroup_a_command_only_says_for_how_long(sonde, source, cgroup, members):
    result = sonde("record", source, "--cgroup", f"0::{cgroup[1]}", "--", "sh", "-c",
                   "echo | ./member 10 50; exit 7", status=7)
    assert re.search("wrote 0 (samples|system calls)", result.stderr)


@pytest.mark.parametrize("source, arguments, status, text", [
    ("samples", ["-p", "12x"], 2, "'12x' is no process id"),
    ("samples", ["-p", "2147483646,"], 2, "'' is no process id"),
    ("syscalls", ["-p", "0"], 2, "'0' is no process id"),
    ("syscalls", ["-p", 2**32], 2, "is no process id"),
    ("samples", ["-p", 2**31 - 1, "--cgroup", "/sonde-none"], 2, "do not go together"),
    ("samples", ["--cgroup", "/sonde-none"], 125, "no cgroup"),
    ("syscalls", ["--cgroup", "/proc/self"], 125, "no cgroup"),
    ("pt", ["-p", "2147483646,2147483647"], 2, "pt takes one process"),
    ("pt", ["--cgroup", "/sonde-none"], 2, "--cgroup is for samples and syscalls"),
    ("calls", ["--cgroup", "/sonde-none"], 2, "--cgroup is for samples and syscalls"),
], ids=str)
def test_bad_targets(sonde, source, arguments, status, text):
    assert text in sonde("record", source, *arguments, status=status).stderr


def test_one_missing_process_among_several_is_named(sonde, source, members):
    result = sonde("record", source, "-p", f"{members.start('first').pid},{2**31 - 1}", status=125)
    assert f"there is no process {2**31 - 1}" in result.stderr
