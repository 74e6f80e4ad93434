"""`record calls -p`: the process is as it was afterwards, however the recorder ends."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import NOBODY, need, need_root, run, wait_until
from patching import OWN_PROGRAMS, attached, build, serving, state_of
from tracing import PROGRAMS, compile_program, is_stopped

EVERYTHING = ["--patch", "*@*"]


@pytest.fixture(autouse=True)
def privilege():
    need_root("attach to any process, whatever the ptrace policy")


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize("compiler, flags", [("gcc", []), ("clang", ["-static"]), ("musl-gcc", [])])
def test_counts_are_exact_and_the_code_comes_back(sonde, compiler, flags):
    with serving(build("server.c", compiler=compiler, flags=flags), 3) as server:
        server.ask(times=2)
        before = state_of(server.pid)
        with attached(sonde, server.pid, "--patch", "served", "--patch", "obey", "--patch", "mix"):
            assert state_of(server.pid) != before
            server.ask(times=5)
        assert state_of(server.pid) == before

    paths = sonde.paths("--thread", "app")
    assert paths == {"obey": 5, "obey;served": 5} and sonde.report()["complete"]


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_a_program_with_probes_needs_no_pattern(sonde, flavour):
    compile_program(sonde, f"{OWN_PROGRAMS}/server.c", f"-I{PROGRAMS}", flavour=flavour)
    with serving("./app") as server:
        before = state_of(server.pid)
        with attached(sonde, server.pid):
            server.ask(times=3)
        assert state_of(server.pid) == before
    assert sonde.paths() == {"obey": 3, "obey;served": 3}


def test_children_and_libraries_that_come_before_or_meanwhile(sonde):
    build("plugin.c", flags=["-shared", "-fPIC", "-DNAME=inside"], output="late.so")
    with serving(build("server.c")) as server:
        server.ask("fork")
        before = state_of(server.pid)
        with attached(sonde, server.pid, "--patch", "digest", "--patch", "*@late"):
            server.ask("fork")
            server.ask("./late.so")
            time.sleep(0.1)
        assert [state_of(child)[0] for child in children_of(server.pid)] == [before[0]] * 2
        assert "sonde" not in Path(f"/proc/{server.pid}/maps").read_text().replace(os.getcwd(), "")

    assert sonde.paths()["plugin;inside"] == 1
    assert sonde.calls()["digest"]
    assert len({each["pid"] for each in sonde.json("info")["threads"]}) == 3


def test_across_namespaces_and_users_with_the_file_out_of_sight(sonde):
    need("unshare", "setpriv")
    build("server.c")
    script = ("mount -t tmpfs none /mnt && cp app /mnt/hidden && mount -t tmpfs none /dev/shm && "
              f"exec setpriv --reuid {NOBODY} /mnt/hidden 3")
    with serving("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net", "sh", "-c",
                 script) as server:
        pid, = children_of(server.pid)
        before = state_of(pid)
        with attached(sonde, pid, "--patch", "served", "--patch", "compute", "--patch", "mix"):
            server.ask(times=4)
            time.sleep(0.1)
        assert state_of(pid) == before

    assert sonde.calls()["served"] == 4 and sonde.calls("--thread", "computer")["mix"]


def test_with_samples_waits_and_system_calls(sonde):
    with serving(build("server.c"), 3) as server:
        with attached(sonde, server.pid, "--patch", "*", "--adaptive", "--waits", "--syscalls"):
            time.sleep(0.5)
            server.ask(times=2)

    rows = sonde.rows()
    assert rows["served"]["calls"] == 2 and rows["mix"]["calls"] > 1000 and rows["digest"]["total"]
    assert any("doze" in wait["stack"] for wait in sonde.json("waits", "--all")["waits"])


def test_a_stopped_process_stays_stopped(sonde):
    with serving(build("server.c")) as server:
        os.kill(server.pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(server.pid), "it has stopped")
        result = sonde("record", "calls", "-p", server.pid, "--patch", "*", "--duration", "10ms")
        wait_until(lambda: is_stopped(server.pid), "it has stopped again")
        os.kill(server.pid, signal.SIGCONT)
    assert "no patched function was called" in result.stderr


def test_the_recording_ends_with_the_process(sonde):
    with serving(build("server.c")) as server:
        recorder = sonde.start("record", "calls", "-p", server.pid, "--patch", "served")
        wait_until(lambda: "sonde-patches" in Path(f"/proc/{server.pid}/maps").read_text(),
                   "it is in")
    assert recorder.wait() == 0 and sonde.calls() == {"served": 1}


@pytest.mark.unsanitized
def test_the_process_outlives_a_recorder_that_is_killed_at_any_moment(sonde):
    """strace kills it at its nth call of ptrace or pwrite, on the way in or on the way out."""
    need("strace")
    with serving("env", "INTERRUPTIONS=interruptions", build("server.c"), 3) as server:
        before = state_of(server.pid)
        recording = [sonde.path, "record", "calls", "-p", server.pid, *EVERYTHING,
                     "--duration", "1ms"]
        statuses = set()
        for call, most in [("ptrace", 120), ("pwrite64", 300)] * 4:
            killing = f"inject={call}:signal=KILL:when={random.randint(1, most)}"
            statuses.add(run("strace", "-f", "-o", "log", "-e", f"trace={call}", "-e",
                             killing, *recording, status=None).returncode)
            server.ask()

        run(*recording)
        assert -signal.SIGKILL in statuses and state_of(server.pid) == before


def test_a_second_recorder_is_turned_away(sonde):
    with serving(build("server.c")) as server, attached(sonde, server.pid, "--patch", "served"):
        second = sonde("record", "calls", "-p", server.pid, "--patch", "*", "-o", "other",
                       status=125)
        server.ask()
    assert "another recorder" in second.stderr and sonde.calls() == {"served": 1}


@pytest.mark.parametrize("options, message", [
    ([], "has no probes"), (["--patch", "absent"], "no function of process")])
def test_nothing_to_patch(sonde, options, message):
    with serving(build("server.c")) as server:
        before = state_of(server.pid)
        assert message in sonde("record", "calls", "-p", server.pid, *options, status=125).stderr
        assert state_of(server.pid) == before


def test_a_process_that_may_not_be_traced_is_explained(sonde):
    with serving(build("server.c")) as server, tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        result = subprocess.run(
            ["setpriv", "--reuid", str(NOBODY), "--inh-caps=+dac_read_search",
             "--ambient-caps=+dac_read_search", shutil.which(sonde.path), "record", "calls", "-p",
             str(server.pid), "--patch", "*"], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 125 and "another user's, so run as root" in result.stderr


HIDING = """#include <dlfcn.h>
#include <sys/prctl.h>
int main(void) { return prctl(PR_SET_DUMPABLE, 0) || !dlopen("libm.so.6", RTLD_NOW); }
"""


def test_a_process_that_hides_from_its_user_is_reported(sonde):
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        run("gcc", "-xc", "-", "-ldl", "-o", f"{folder}/app", input=HIDING)
        command = ["setpriv", "--reuid", str(NOBODY), "--inh-caps=+dac_read_search",
                   "--ambient-caps=+dac_read_search", shutil.which(sonde.path), "record", "calls",
                   "--patch", "main", "--patch", "*@libm", "--", "./app"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "loaded later are not patched, as the process is no longer dumpable" in result.stderr
