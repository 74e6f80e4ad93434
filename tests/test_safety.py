"""Nothing is lost, and nobody is let in: for every command that writes a file."""

import os
import resource
import shutil
import signal
import stat
import struct
import tempfile
import zlib
from pathlib import Path

import pytest
from harness import NOBODY, ROOT, need, need_root, run, wait_until
from tracing import Stages, compile_program, nested_paths, record

KEPT = ROOT / "tests" / "recordings" / "calls-v1.sonde"
WRITERS = {
    "import": ["import"], "archive": ["archive"], "view": ["view", "--no-open"],
    "export": ["export", "--to", "chrome"],
}
each_writer = pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def earlier_files():
    Path("out").write_text("the last one")
    Path("out.old").write_text("the one before")
    return files()


def limit_size(then):
    def confine():
        signal.signal(signal.SIGXFSZ, then)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    return {"preexec_fn": confine}


@each_writer
def test_a_failure_destroys_nothing(sonde, writer):
    before = earlier_files()
    sonde(*writer, "missing", "-o", "out", status=1)
    errors = sonde(*writer, KEPT, "-o", "out", status=1, **limit_size(signal.SIG_IGN)).stderr
    assert "too large" in errors and files() == before


@each_writer
def test_being_killed_while_writing_destroys_nothing(sonde, writer):
    """The kernel sends the signal in the middle of the output."""
    before = earlier_files()
    sonde(*writer, KEPT, "-o", "out", status=-signal.SIGXFSZ, **limit_size(signal.SIG_DFL))
    assert files() == before


@pytest.mark.parametrize("writer", ["import", "archive"])
def test_the_previous_recording_is_kept(sonde, writer):
    earlier_files()
    sonde(writer, KEPT, "-o", "out")
    assert Path("out.old").read_text() == "the last one" and sonde.report("out")["complete"]


def test_a_background_recorder_that_cannot_start_leaves_the_log(sonde):
    Path("out.log").write_text("what the last run said")
    before = earlier_files()
    sonde("record", "calls", "--background", "-o", "out", "./missing", status=127)
    assert files() == before


def test_recordings_and_regions_are_private_whatever_the_umask(sonde):
    umask = os.umask(0)
    try:
        stages = Stages(sonde, "--shared", "region")
        assert mode("region") == 0o600
        sonde("control", "profile.sonde", "snapshot")
        stages.finish()

        sonde("record", "calls", "--background", "-o", "early.sonde", "--", "./app", 1)
        sonde("import", "profile.sonde", "-o", "copy.sonde")
        sonde("archive")
        sonde("record", "calls", "sh", "-c", 'stat -L -c %a "$SONDE_REGION" >mode; ./app 1')
    finally:
        os.umask(umask)

    assert Path("mode").read_text() == "600\n"
    assert {path.name: mode(path) for path in Path().glob("*.sonde*")} == dict.fromkeys(
        ["profile.sonde", "profile.sonde.old", "profile.1.sonde", "profile.sonde.archive",
         "copy.sonde", "early.sonde", "early.sonde.log"], 0o600)


def test_a_shared_file_that_others_can_open_is_pointed_out(sonde):
    compile_program(sonde, "nested.c")
    for permissions, is_open in [(0o644, True), (0o600, False)]:
        Path("region").write_bytes(b"")
        os.chmod("region", permissions)
        record(sonde, options=["--shared", "region"])
        assert any("other users" in warning for warning in sonde.report()["warnings"]) == is_open


def give_link(target, name):
    os.symlink(target, name)
    os.lchown(name, NOBODY, NOBODY)


@pytest.mark.parametrize("path", ["theirs", "their-folder/precious", "mine", "my-folder/precious",
                                  "their-folder/new"])
def test_root_writes_through_nobody_elses_link(sonde, path):
    """Nor does a link of its own that leads to one."""
    need_root("give a link away")
    compile_program(sonde, "nested.c")
    os.mkdir("safe")
    Path("safe/precious").touch()
    give_link("safe/precious", "theirs")
    give_link("safe", "their-folder")
    os.symlink("theirs", "mine")
    os.symlink("their-folder", "my-folder")
    before = files()

    for writer in WRITERS.values():
        assert "another user" in sonde(*writer, KEPT, "-o", path, status=1).stderr
    for option in ("-o", "--shared"):
        assert "symbolic link" in record(sonde, options=[option, path], status=125).stderr
    assert files() == before


def test_ones_own_links_are_followed(sonde):
    os.makedirs("deep/inside")
    os.symlink("deep/inside", "folder")
    os.symlink("../real", "deep/inside/link")
    os.symlink("loop", "loop")
    sonde("import", KEPT, "-o", "folder/link")
    assert sonde.report("deep/real") == sonde.report(KEPT) and os.path.islink("folder/link")
    for path in ("loop", "loop/file"):
        assert "symbolic links" in sonde("import", KEPT, "-o", path, status=1).stderr


def test_a_folder_that_becomes_a_link_is_not_followed(sonde):
    """The recorder checks its path at the start, and names the file once there is an event."""
    compile_program(sonde, "nested.c")
    os.mkdir("results")
    os.mkdir("safe")
    sonde("record", "calls", "-o", "results/out", "--",
          "sh", "-c", "mv results moved; ln -s safe results; ./app")
    assert os.listdir("safe") == [] and sonde.paths("moved/out") == nested_paths()


def test_under_sudo_a_file_in_the_users_own_folder_is_theirs(sonde):
    need_root("give a file away")
    os.mkdir("theirs")
    os.chown("theirs", NOBODY, NOBODY)
    environment = {**os.environ, "SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    for path, owner in [("theirs/out", NOBODY), ("out", 0)]:
        sonde("import", KEPT, "-o", path, env=environment)
        assert (os.stat(path).st_uid, mode(path)) == (owner, 0o600)


def test_another_user_cannot_control_a_recorder(sonde):
    need_root("change user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(sonde.path, folder)
        stages = Stages(sonde, "-o", f"{folder}/out")
        assert "another user" in run(program, "control", f"{folder}/out", "stop", status=1,
                                     user=NOBODY, group=NOBODY, cwd=folder).stderr
        stages.finish()
        assert sonde.calls(f"{folder}/out")["third"] == 100


def member(kind, name, contents):
    def block(data):
        section = bytes([len(data)] * 2) + data
        return struct.pack("<II", len(section), zlib.crc32(section)) + section

    return block(bytes([kind, len(name), *name.encode(), 0, 0])) + block(contents) + block(b"")


def test_an_archive_unpacks_nowhere(sonde, monkeypatch):
    with tempfile.TemporaryDirectory() as outside:
        os.makedirs("a/b")
        members = [member(kind, name, b"1000 T main\n") for kind in range(1, 6)
                   for name in ("../escaped", "../../escaped", f"{outside}/escaped")]
        Path("a/b/archive").write_bytes(b"\x89SONDEA\n" + b"".join(members)
                                        + member(0, "../profile", b"1004\n"))
        before = files()

        monkeypatch.setenv("TMPDIR", os.path.abspath("a/b"))
        assert "main" in sonde("report", "archive", cwd="a/b").stdout
        assert files() == before and os.listdir(outside) == []


ODD = "a b;touch hit;$(touch hit)`touch hit`'\"|&*\\"


def test_names_are_never_shell_code(sonde):
    """swo/test_swo_openocd.py does the same for Tcl."""
    shutil.copy(ROOT / "tests" / "programs" / "traced.h", ".")
    shutil.copy(ROOT / "tests" / "programs" / "nested.c", f"{ODD}.c")
    Path("xdg-open").write_text('#!/bin/sh\nprintf %s "$1" >opening && mv opening opened\n')
    os.chmod("xdg-open", 0o755)

    sonde("cc", "--exclude-file", ODD, "gcc", "-O2", f"{ODD}.c", "-o", ODD)
    run("objcopy", "--redefine-sym", f"leaf={ODD}", ODD)
    sonde("record", "calls", "-o", f"{ODD}.sonde", f"./{ODD}")
    assert sonde.calls(f"{ODD}.sonde", "--elf", ODD)[ODD] == 33
    sonde("archive", f"{ODD}.sonde")
    sonde("view", f"{ODD}.sonde.archive", "-o", f"{ODD}.html",
          env={**os.environ, "DISPLAY": ":0", "PATH": f"{os.getcwd()}:{os.environ['PATH']}"})

    wait_until(Path("opened").exists, "the page is opened")
    assert Path("opened").read_text() == os.path.abspath(f"{ODD}.html")
    assert not os.path.exists("hit")


def test_completion_runs_no_file_name(sonde):
    need("bash")
    os.mkdir("bin")
    Path("bin/odd$(touch hit)").touch(0o755)
    Path("bin/odd-one").touch(0o755)
    script = ('. "$0"; COMP_WORDS=(sonde record calls -- odd); COMP_CWORD=4; _sonde; '
              'printf "%s\\n" "${COMPREPLY[@]}"')
    offered = run("bash", "-c", script, ROOT / "packaging" / "sonde.bash",
                  env={"PATH": f"{os.getcwd()}/bin:/usr/bin:/bin"}).stdout
    assert "odd-one" in offered.splitlines() and not os.path.exists("hit")


@pytest.mark.parametrize("view", [
    "report", "report --format json", "tree", "callers seen", "replay", "info", "dump", "view -o -",
    "export --to chrome", "export --to pprof", "diff", "report --help"])
@pytest.mark.parametrize("sigpipe", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_a_closed_pipe_ends_a_view_quietly(sonde, view, sigpipe):
    arguments = [*view.split(), *[KEPT] * (2 if view == "diff" else 1)]
    usual = sonde(*arguments, text=False).stderr
    reader, writer = os.pipe()
    os.close(reader)
    result = sonde(*arguments, stdout=writer, text=False, status=None,
                   preexec_fn=lambda: signal.signal(signal.SIGPIPE, sigpipe))
    os.close(writer)
    assert result.returncode in (0, -signal.SIGPIPE)
    assert set(result.stderr.splitlines()) <= set(usual.splitlines())
