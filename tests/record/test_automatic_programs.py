"""Plain `sonde record` on real programs, as root and as an ordinary user, while perf looks on."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import NOBODY, ROOT, need, need_root, run, wait_until
from recording import codes, top_functions

sys.path += [str(ROOT / "tests" / area) for area in ("samples", "names")]
from naming import go  # noqa: E402
from sampling import perf_counts, running, share_under, stacks  # noqa: E402

pytestmark = pytest.mark.unsanitized

PERF = "perf record -q -B -N --no-bpf-event -e cpu-clock:u -F 1999 -o perf.data".split()

# In these two, `heavy` does three times the work of `light`. Rounds vary in length, so as not to
# fall in step with the sampler.
GO = """package main

import "syscall"

var state uint64

//go:noinline
func heavy(n int) { for i := 0; i < 3*n; i++ { state = state*6364136223846793005 + 1 } }

//go:noinline
func light(n int) { for i := 0; i < n; i++ { state = state*6364136223846793005 + 1 } }

func main() {
    var used syscall.Rusage
    for n := 1; used.Utime.Nano() < 400e6; n = n * 75 % 65537 {
        heavy(n)
        light(n)
        syscall.Getrusage(0, &used)
    }
}
"""
NODE = """
function heavy(x, n) { for (let i = 0; i < 3 * n; i++) x = (Math.imul(x, x) + i) | 0; return x; }
function light(x, n) { for (let i = 0; i < n; i++) x = (Math.imul(x, x) + i) | 0; return x; }
const start = process.cpuUsage();
for (let x = 1, n = 1; process.cpuUsage(start).user < 400e3; n = n * 75 % 65537)
    x = light(heavy(x, n), n);
console.log(process.pid);
"""


@pytest.fixture(params=["root", "user"])
def become(request, sonde, monkeypatch):
    """The launcher for that user, in a folder where they have a copy of sonde."""
    need("perf")
    need_root("become another user")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid is above 2")

    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        monkeypatch.chdir(folder)
        shutil.copy(sonde.path, ".")
        user = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
        yield user if request.param == "user" else []


def record(sonde, become, *arguments):
    """Both sample the same run. Returns sonde's result."""
    result = run(*PERF, "--", *become, "./sonde", "record", "-o", "profile.sonde",
                 *arguments)
    assert ("waits-limited" in codes(sonde)) == bool(become) == ("run as root" in result.stderr)
    return result


def assert_shares_are_perfs(sonde, key, *selection):
    """Of user code, for perf's top rows. The margin is four times the error of 300 samples."""
    theirs = perf_counts(key, "-f", *selection)
    rows = [row for row in sonde.report()["functions"] if row["module"] != "[kernel]"]

    for name, count in theirs.most_common(3):
        ours = sum(row["self"] for row in rows if row["name" if key == "sym" else "module"] == name)
        assert ours / sum(row["self"] for row in rows) == pytest.approx(
            count / sum(theirs.values()), abs=0.13), name


def test_go_with_no_symbols(sonde, become):
    need("go")
    Path("app.go").write_text(GO)
    go("build", "-ldflags=-s -w", "-o", "app", "app.go")
    result = record(sonde, become, "--", "./app")

    assert top_functions(result.stderr)[0][0] == "main.heavy"
    folded = stacks(sonde)
    assert share_under(folded, "runtime.main;.*main.heavy") == pytest.approx(0.75, abs=0.12)
    assert share_under(folded, "runtime.main;.*main.light") == pytest.approx(0.25, abs=0.12)
    assert_shares_are_perfs(sonde, "dso", "--comms", "app")


def test_node(sonde, become):
    """On a busy machine, a compiler in the background would leave one function interpreted."""
    need("node")
    result = record(sonde, become, "--", "node", "--perf-basic-prof", "--no-turbo-inlining",
                    "--no-concurrent-recompilation", "-e", NODE)
    try:
        assert_shares_are_perfs(sonde, "sym", "--comms", "node")
    finally:
        os.unlink(f"/tmp/perf-{int(result.stdout)}.map")

    assert "heavy" in top_functions(result.stderr)[0][0]
    heavy, light = (share_under(stacks(sonde), name) for name in ("heavy", "light"))
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.12)


def test_stripped_gzip(sonde, become):
    """Nearly all of its time is in longest_match(), which perf shows as many addresses."""
    Path("letters").write_bytes(bytes(random.Random(1).choices(b"acgt", k=500_000)))
    result = record(sonde, become, "--", "gzip", "-9", "--keep", "letters")
    assert run("gzip", "-dc", "letters.gz").stdout == Path("letters").read_text()

    assert top_functions(result.stderr)[0][1] > 75
    assert sonde.report()["functions"][0]["module"] == "gzip"
    assert share_under(stacks(sonde), "__libc_start_") > 0.9
    assert_shares_are_perfs(sonde, "dso", "--comms", "gzip")


def test_redis_under_load(sonde, become):
    """KEYS with a pattern that nothing matches walks the whole table."""
    need("redis-server", "redis-benchmark", "redis-cli")
    quiet = {"stdout": subprocess.DEVNULL}
    with running(*become, "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                 "--enable-debug-command", "yes", **quiet) as server:
        wait_until(lambda: "PONG" in run("redis-cli", "-s", "redis.sock", "ping",
                                         status=None).stdout, "it listens")
        run("redis-cli", "-s", "redis.sock", "debug", "populate", 20000)

        run(*become, "./sonde", "record", "-p", server.pid, "--background")
        try:
            run(*PERF, "-p", server.pid, "--", "redis-benchmark", "-s", "redis.sock", "-c", 2,
                "-n", 300, "keys", "*none*")
        finally:
            sonde("control", "profile.sonde", "stop")
        assert "PONG" in run("redis-cli", "-s", "redis.sock", "ping").stdout

    assert "Next" not in Path("profile.sonde.log").read_text()
    assert share_under(stacks(sonde), "main;aeMain;.*processCommand;.*keysCommand") > 0.8
    assert_shares_are_perfs(sonde, "dso")
    assert perf_counts("sym", "-f").most_common(1)[0][0] in [
        row["name"] for row in sonde.report()["functions"][:3]]
