"""Code that a program makes itself: a small compiler with known answers, Node, and bad files."""

import os
import shutil
import struct
from pathlib import Path

import pytest
from harness import NOBODY, need, need_root, run, wait_until
from naming import (BASE, PID, PROGRAMS, need_perf_events, perf_counts, perf_record, selves,
                    warnings_of, write_perf_data)

RECORD = ["record", "samples", "--event", "cpu-clock", "--user"]
PERF = ["perf", "record", "-qN", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data"]


@pytest.fixture
def jit(sonde):
    need_perf_events(sonde)
    run("gcc", "-O1", PROGRAMS / "jit.c", "-o", "jit")
    return "./jit"


def compiled(sonde, *arguments):
    """The samples of each function in JIT code, each of which must be one row."""
    rows = [row for row in sonde.report(*arguments)["functions"]
            if row["module"] in ("[jit]", "anon") and row["self"]]
    assert len({row["name"] for row in rows}) == len(rows)
    return {row["name"]: row["self"] for row in rows}


def assert_known_answer(sonde, *arguments):
    counts = compiled(sonde, *arguments)
    assert set(counts) == {"first", "second"}
    assert counts["first"] / sum(counts.values()) == pytest.approx(0.25, abs=0.1)
    assert not any(code.startswith("jit") for code in warnings_of(sonde, *arguments))


@pytest.mark.parametrize("more", [[], ["fork"]], ids=str)
def test_a_jitdump_tells_when_code_moves_or_is_replaced(sonde, jit, more):
    sonde(*RECORD, "--", jit, "dump", "prompt", *more)
    assert_known_answer(sonde)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_a_file_that_is_written_at_the_end_gives_names_and_its_doubts(sonde, jit, kind):
    Path(sonde(*RECORD, "--", jit, kind, "late").stdout.split()[0]).unlink()
    counts = compiled(sonde)
    assert "second" in counts and set(counts) <= {"first", "second"}
    assert "first" in counts or "jit-names-doubtful" in warnings_of(sonde)


def holds_open(process, name):
    try:
        return any(name in os.readlink(link) for link in Path(f"/proc/{process.pid}/fd").iterdir())
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_in_a_container(sonde, jit, kind):
    need_root("make namespaces")
    need("unshare", "setpriv")
    script = ("exec 3<jit && mount -t tmpfs none /tmp && cd /tmp && cat <&3 >jit && chmod 755 jit "
              f"&& exec setpriv --reuid {NOBODY} ./jit {kind} prompt")
    if run("unshare", "-mpf", "true", status=None).returncode:
        pytest.skip("this machine allows no namespaces")

    recorder = sonde.start(*RECORD, "--", "unshare", "-mpf", "sh", "-c", script)
    path = recorder.stdout.readline().strip()
    assert path in ("/tmp/perf-1.map", "jit-1.dump")
    wait_until(lambda: holds_open(recorder, path), "the recorder has found the file")
    recorder.communicate("\n")

    assert set(compiled(sonde)) == {"first", "second"}
    if kind == "dump":
        assert_known_answer(sonde)


def test_perf_data_with_a_jitdump(sonde, jit):
    need("perf")
    run(*PERF, "-k", "mono", jit, "dump", "late")
    assert_known_answer(sonde, "perf.data")

    run(*PERF, jit, "dump", "late")
    assert set(compiled(sonde, "perf.data")) == {"second"}
    assert "-k mono" in warnings_of(sonde, "perf.data")["jit-names-doubtful"]["message"]


SCRIPT = """
function crunch(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
console.log(process.pid);
const start = process.cpuUsage();
while (process.cpuUsage(start).user < 200000) crunch(3000000);
"""


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(sonde, flag):
    need("node")
    need_perf_events(sonde)
    pid = int(sonde(*RECORD, "--", "node", flag, "-e", SCRIPT).stdout)
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    counts = compiled(sonde)
    assert sum(counts[name] for name in counts if "crunch" in name) > 0.8 * sum(counts.values())


def test_node_has_the_counts_that_perf_gives_it(sonde):
    need("node", "perf")
    need_perf_events(sonde)
    pid = int(run(*PERF, "node", "--perf-basic-prof", "-e", SCRIPT).stdout)
    ours, theirs = compiled(sonde, "perf.data"), perf_counts("sym")
    os.unlink(f"/tmp/perf-{pid}.map")

    hot = {name: count for name, count in theirs.items() if "crunch" in name}
    assert hot and hot == {name: count for name, count in ours.items() if "crunch" in name}


def made_up_dump(*records):
    """A perf.data with one sample in JIT code, and the path of its jitdump."""
    path = Path(f"jit-{PID}.dump").resolve()
    write_perf_data([(BASE, 4096, BASE, "//anon"), (BASE + 4096, 4096, 0, path)], [BASE + 8])
    load = struct.pack("<IIQ8xQQQQ", 0, 62, 0, BASE, BASE, 16, 0) + b"named\0"
    path.write_bytes(struct.pack("<III28x", 0x4a695444, 1, 40) + load + b"".join(records))
    return path


def replace_with(make):
    def replace(path):
        path.rename("other")
        make(path)
    return replace


def give_away(path):
    need_root("give a file away")
    os.chown(path, NOBODY, NOBODY)


def outdate(path):
    data = Path("perf.data").read_bytes()
    start = perf_record(3, struct.pack("<II", PID, PID) + b"app\0", misc=0x2002)
    Path("perf.data").write_bytes(data[:88] + start + data[88:])
    os.utime(path, (1000, 1000))


@pytest.mark.parametrize("spoil, reason", [
    (replace_with(lambda path: path.symlink_to("other")), "is a symbolic link"),
    (replace_with(lambda path: os.link("other", path)), "has another hard link"),
    (replace_with(os.mkfifo), "is not a regular file"),
    (give_away, "belongs to another user"),
    (outdate, "is older than the process"),
    (lambda path: os.truncate(path, 1 << 33), "is larger than 4 GiB"),
    (lambda path: path.write_text("text " * 20), "is no little-endian jitdump")],
    ids=lambda each: each if isinstance(each, str) else "")
def test_a_file_that_cannot_be_trusted_is_refused(sonde, spoil, reason):
    path = made_up_dump()
    assert selves(sonde, "perf.data") == {"named": 1}
    copy = Path("root") / path.relative_to("/")
    copy.parent.mkdir(parents=True)
    shutil.copy(path, copy)

    spoil(path)
    assert selves(sonde, "perf.data") == {hex(BASE + 8): 1}
    assert warnings_of(sonde, "perf.data")["jit-file-unused"]["reason"] == reason
    assert selves(sonde, "perf.data", "--sysroot", "root") == {"named": 1}


def test_names_before_damage_are_kept(sonde):
    made_up_dump(struct.pack("<IIQ", 0, 3, 0))
    assert selves(sonde, "perf.data") == {"named": 1}
    assert warnings_of(sonde, "perf.data")["jit-file-unused"]["reason"] == "is damaged"


def test_the_forms_of_a_perf_map(sonde):
    Path("root/tmp").mkdir(parents=True)
    Path(f"root/tmp/perf-{PID}.map").write_text(
        f"{BASE:x} 10 plain name\nno entry\n\n0x{BASE + 16:016X}  0x10\tas Java writes\n"
        f"{BASE + 32:x} ffffffffffffffff huge\n{BASE + 48:x} 10 unfinished")
    write_perf_data([(BASE, 4096, BASE, "//anon")], [BASE + 15, BASE + 16, BASE + 32, BASE + 48])
    assert selves(sonde, "perf.data", "--sysroot", "root") == {
        "plain name": 1, "as Java writes": 1, hex(BASE + 32): 1, hex(BASE + 48): 1}
