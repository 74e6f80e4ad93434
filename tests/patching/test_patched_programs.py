"""With every function patched, Debian's programs do their work, and callgrind counts the same."""

import collections
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, need, run, wait_until
from patching import attached, patch

pytestmark = pytest.mark.unsanitized

SQL = """create table t(a, b);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 500)
    insert into t select i, printf('%x', i * i) from n;
create index by_b on t(b);
select a % 7, count(*), max(b), avg(a) from t where b like '%1%' group by 1 order by 2, 1;
select json_group_array(a) from (select a, rank() over (order by b) r from t) where r < 9;"""

PYTHON = """import decimal, json, re, threading, zlib
def work(): print(zlib.crc32(json.dumps({str(i): [i / 7] for i in range(2000)}).encode()))
thread = threading.Thread(target=work); thread.start(); thread.join()
try: 1 / 0
except ZeroDivisionError as error: print(error)
print(re.sub("(a+)", r"<\\1>", "banana"), decimal.Decimal(2).sqrt())"""


def share_patched(sonde):
    patched = sonde.json("info")["metadata"]["patched"]
    return patched["count"] / patched["total"]


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-c", PYTHON],
    ["git", "diff", "--no-index", "--patience", "--word-diff",
     ROOT / "docs/calls.md", ROOT / "README.md"],
    ["gdbserver", "--once", "no-such-device:x", "true"],  # it is C++, and its errors are thrown
], ids=["python3", "git", "gdbserver"])
def test_the_output_is_unchanged(sonde, command):
    need(command[0])
    alone = run(*command, status=None)
    result = patch(sonde, "*@*", command=command, options=["-q"], status=alone.returncode)

    assert result.stdout == alone.stdout and result.stderr.startswith(alone.stderr)
    assert share_patched(sonde) > 0.93 and sonde.report()["complete"]
    assert command[0] != "gdbserver" or sonde.calls()["__cxa_throw"]


def callgrind_counts(path):
    counts = collections.Counter()
    for name, calls in re.findall(r"^cfn=(\S+)\ncalls=(\d+)", Path(path).read_text(), re.MULTILINE):
        counts[name] += int(calls)
    return counts


def test_sqlites_counts_are_callgrinds(sonde):
    need("sqlite3", "valgrind")
    command = ["sqlite3", ":memory:", SQL]
    alone = run("valgrind", "--tool=callgrind", "--compress-strings=no", "--separate-recs=1",
                "--callgrind-out-file=calls", *command).stdout
    assert patch(sonde, "*@*sqlite3*", command=command).stdout == alone

    theirs = callgrind_counts("calls")
    ours = {name: calls for name, calls in sonde.calls().items() if name.startswith("sqlite3")}
    assert len(ours) > 300 and share_patched(sonde) > 0.93
    assert ours == {name: theirs[name] for name in ours}


def test_redis_under_load(sonde):
    need("redis-server", "redis-benchmark", "redis-cli")
    server = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""]
    with subprocess.Popen(server, stdout=subprocess.DEVNULL) as redis:
        try:
            wait_until(lambda: os.path.exists("redis.sock"), "Redis listens")
            with attached(sonde, redis.pid, "--patch", "*@*"):
                run("redis-benchmark", "-s", "redis.sock", "-n", 2000, "-t", "incr,lpush")
            counter = run("redis-cli", "-s", "redis.sock", "get", "counter:__rand_int__").stdout
        finally:
            redis.kill()

    calls = sonde.calls()
    assert counter == "2000\n" and calls["incrCommand"] == calls["lpushCommand"] == 2000
    assert share_patched(sonde) > 0.93
