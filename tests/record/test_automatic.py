"""`sonde record` with no source: what it chooses, what it does without, and how it ends."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, run
from recording import MEMBER, codes, top_functions

ROUND = {"input": "."}
IDLE = """#include <poll.h>
#include <pthread.h>
#include <unistd.h>
void *serve(void *none) { write(1, "\\n", 1); poll(&(struct pollfd){0, POLLIN}, 1, -1); return 0; }
int main(void) { pthread_t other; pthread_create(&other, 0, serve, 0); pthread_join(other, 0); }
"""
INLINED = """#include <time.h>
static inline void inner(void) { for (volatile int i = 0; i < 100000; i++); }
int main(void) { while (clock() < CLOCKS_PER_SEC / 10) inner(); }
"""


@pytest.fixture
def app(sonde):
    run("gcc", "-O1", MEMBER, "-o", "app")
    return ["--", "./app", 10, 100]


@pytest.fixture
def probed(sonde):
    sonde("cc", "gcc", "-O1", MEMBER, "-o", "probed")
    return ["--", "./probed", 10, 100]


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    need("g++")
    path = tmp_path_factory.mktemp("pool") / "pool"
    run("g++", "-O1", "-pthread", ROOT / "examples/pool/pool.cc", "-o", path)
    return path


def refusing(*calls):
    """A launcher under which these system calls fail, as they do for a user with no privilege."""
    for call in calls:
        run("gcc", f"-DREFUSED=SYS_{call}", ROOT / "tests/programs/no_perf.c", "-o", f"no_{call}")
    return [f"./no_{call}" for call in calls]


def test_a_plain_program_is_sampled(sonde, app):
    result = sonde("record", *app, **ROUND)
    assert result.stdout == "\n\n" and sonde.report()["source"] == "samples"
    assert " at 1,000 Hz" in sonde("info").stdout

    report = sonde.report()
    name, share = top_functions(result.stderr)[0]
    assert name == "spin"
    assert share == pytest.approx(100 * report["functions"][0]["self"] / report["total"], abs=0.1)


def test_a_program_with_probes_has_its_calls_counted(sonde, probed):
    path = f"{Path.cwd()}:{os.environ['PATH']}"
    result = sonde("record", "-F", 1500, "--", "probed", 10, 100, **ROUND,
                   env={**os.environ, "PATH": path})
    assert sonde.calls()["spin"] == 1 and " at 1,500 Hz" in sonde("info").stdout
    assert re.search(r"% +spin +probed, 1 call$", result.stderr, re.M)


@pytest.mark.parametrize("option", [["--no-calls"], ["--stacks", "dwarf"]], ids=str)
def test_probes_can_be_passed_over(sonde, probed, option):
    sonde("record", *option, *probed, **ROUND)
    assert sonde.report()["source"] == "samples"


@pytest.mark.parametrize("way", ["--enable-new-dtags", "--disable-new-dtags", "LD_LIBRARY_PATH"])
def test_probes_are_found_in_a_librarys_library(sonde, way):
    def link(source, output, *flags):
        run("gcc", "-xc", "-", "-o", output, "-Llib", "-Wl,-rpath-link,lib", *flags, input=source)

    def search(folder):
        return [f"-Wl,{way},-rpath,{folder}"] * way.startswith("--")

    os.mkdir("lib")
    link("void inner(void) {}", "lib/libinner.so", "-shared", "-fPIC", "-finstrument-functions")
    link("void inner(void); void outer(void) { inner(); }", "lib/libouter.so", "-shared", "-fPIC",
         "-linner", *search("${ORIGIN}") * (way == "--enable-new-dtags"))
    link("void outer(void); int main(void) { outer(); }", "app", "-louter", *search("$ORIGIN/lib"))

    sonde("record", "--", "./app", env={**os.environ, way: "/none:lib"})
    assert sonde.calls()["inner"] == 1


def test_a_copy_that_lacks_the_probes_files_samples(sonde, probed):
    shutil.copy(sonde.path, "copy")
    assert "the probes are not used" in run("./copy", "record", *probed, **ROUND).stderr
    assert sonde.report()["functions"][0]["name"] == "spin"


def test_with_no_bpf_it_does_without_system_calls(sonde, app):
    result = run(*refusing("bpf"), sonde.path, "record", "--syscalls", *app, **ROUND)
    assert "--syscalls is left out" in result.stderr
    assert top_functions(result.stderr)[0][0] == "spin"


def test_with_no_perf_events_there_are_probes_or_system_calls(sonde, app, probed):
    launcher = refusing("perf_event_open", "bpf")
    result = run(*launcher, sonde.path, "record", *probed, **ROUND)
    assert sonde.calls()["spin"] == 1 and "no-sampler" in codes(sonde)
    assert top_functions(result.stderr)

    assert "`sonde cc`" in run(*launcher, sonde.path, "record", *app, status=125).stderr

    need_root("trace system calls")
    result = run(launcher[0], sonde.path, "record", *app, **ROUND)
    assert "only system calls are recorded" in result.stderr and sonde.calls()["getsid"] == 10


@pytest.mark.parametrize("path", ["profile.sonde", "-it's here"])
def test_the_next_commands_work_as_they_are_shown(sonde, app, path):
    result = sonde("record", "-o", path, *app, **ROUND)
    lines = result.stderr.partition("Next:\n")[2].splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    assert {"report", "view"} <= {words[1] for words in commands}
    assert all(len(words) == 2 + (path != "profile.sonde") for words in commands)
    for words in commands:
        sonde(*words[1:], env={**os.environ, "DISPLAY": "", "WAYLAND_DISPLAY": ""})


@pytest.mark.parametrize("refused", [[], ["bpf"]], ids=["bpf", "switch-records"])
def test_a_pool_that_is_slow_from_a_held_lock_is_told_so(sonde, pool, refused):
    """Its sorting takes most of its processor time."""
    if not refused:
        need_root("see wake-ups")
    # Without BPF, waits get no stacks while the recorder is busy with reading symbols.
    result = run(*refusing(*refused), sonde.path, "record", "--", pool, 400 if refused else 32)

    opening = " ".join(result.stderr.partition("Top functions")[0].split())
    assert re.search(r"more than it ran .* blocked on a lock in write_journal", opening)
    assert ("was asleep in flush_journal" in opening) == (not refused)
    assert "Next:\n  sonde waits " in result.stderr


def test_a_top_wait_with_no_stack_is_not_taken_for_a_delay(sonde):
    """Few of such short waits are under way when the recorder looks."""
    source = "#include <unistd.h>\nint main(void) { for (int i = 0; i < 1000; i++) usleep(200); }"
    run("gcc", "-xc", "-", "-o", "app", input=source)
    result = run(*refusing("bpf"), sonde.path, "record", "--", "./app")
    assert "with no stack, and may have been idle" in " ".join(result.stderr.split())


def test_an_idle_process_is_told_so(sonde):
    """Its main thread waits for the other, and that one for events."""
    run("gcc", "-xc", "-", "-pthread", "-o", "idle", input=IDLE)
    with subprocess.Popen("./idle", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        result = sonde("record", "-p", process.pid, "--duration", "300ms")
    assert "mostly idle" in result.stderr and "Next:\n  sonde waits --all " in result.stderr


def test_waits_can_be_left_out(sonde):
    assert "asleep" in sonde("record", "--", "sleep", 0.3).stderr
    assert "sonde waits" not in sonde("record", "--no-waits", "--", "sleep", 0.1).stderr
    sonde("waits", status=1)


def test_inlined_functions_have_rows_unless_refused(sonde):
    Path("app.c").write_text(INLINED)
    run("gcc", "-O1", "-g", "app.c", "-o", "app")
    assert re.search(r"% +inner +app, inlined$", sonde("record", "--", "./app").stderr, re.M)
    assert top_functions(sonde("record", "--no-inlined", "--", "./app").stderr)[0][0] == "main"


def test_when_it_says_no_more(sonde, app):
    assert not re.search("wrote|Next", sonde("record", "-q", *app, **ROUND).stderr)
    assert "Next" not in sonde("record", "samples", *app, **ROUND).stderr
    assert "Next" not in sonde("record", "-o", "/dev/null", *app, **ROUND).stderr

    piped = sonde("record", "-o", "-", *app, input=b".", text=False)
    assert b"Next" not in piped.stderr
    assert b"spin" in sonde("report", "-", input=piped.stdout, text=False).stdout


def test_the_commands_status_is_kept(sonde, app):
    script = "./app 0 50; exit 9"
    assert "Next" in sonde("record", "--", "sh", "-c", script, **ROUND, status=9).stderr
    sonde("record", "--", "sh", "-c", "kill -TERM $$", status=143)
    sonde("record", "--", "./absent", status=127)


@pytest.mark.parametrize("arguments, advice", [
    ([], "sonde record -- ./app"),
    (["--duration", "1s"], "sonde record -p PID"),
    (["./app", "a b"], "sonde record -- ./app 'a b'"),
    (["true"], "sonde record -- true"),
    (["2147483647"], "sonde record -p 2147483647"),
    (["sampels", "--", "true"], "did you mean `sonde record samples`?"),
    (["-q", "calls", "--", "true"], "the source goes before the options"),
    (["--patch", "f", "--", "./app"], "sonde record calls --patch f -- ./app"),
    (["--patch=f", "--", "./app"], "--patch needs a source: calls\n"),
    (["-q", "--args", "f*", "--", "./app"], "sonde record calls -q --args 'f*' -- ./app"),
    (["--waits", "--", "./app"], "sonde record samples --waits -- ./app"),
    (["--patches", "--", "./app"], "unknown option --patches"),
], ids=str)
def test_slips_get_an_answer(sonde, arguments, advice):
    assert advice in sonde("record", *arguments, status=2).stderr
