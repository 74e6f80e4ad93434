"""Duktape, with another tracer's counts as the answer."""

import os
import re

import pytest
from harness import ROOT, need, run

DUKTAPE = "/usr/share/duktape"
EXAMPLE = ROOT / "examples" / "duktape"


@pytest.fixture(scope="module")
def duktape(tmp_path_factory):
    need(f"{DUKTAPE}/duktape.c", "uftrace", "setarch")
    program = tmp_path_factory.mktemp("duktape") / "duktape"
    run("gcc", "-O1", "-finstrument-functions", f"-I{DUKTAPE}", f"{DUKTAPE}/duktape.c",
        EXAMPLE / "main.c", "-lm", "-o", program, timeout=600)
    return program


def test_counts_agree_with_uftrace(sonde, duktape):
    # Duktape seeds its hashes from addresses, so the two runs agree only on address-free work.
    command = [duktape, EXAMPLE / "work.js", 1]
    run("uftrace", "record", "--no-libcall", "--no-event", *command)
    table = run("uftrace", "report", "--output-fields", "call").stdout
    theirs = {name: int(calls) for calls, name in re.findall(r"^ *(\d+)  (\S+)$", table, re.M)}
    sonde("record", "calls", "--", *command)
    ours = sonde.calls()

    compiler_and_library = [name for name in theirs if re.match("duk_(bi|lexer|js_call)_", name)]
    assert len(compiler_and_library) > 10
    assert all(ours[name] == theirs[name] for name in compiler_and_library)
    assert sum(ours.values()) == pytest.approx(sum(theirs.values()), rel=0.01)
    assert os.path.getsize("profile.sonde") < sonde.json("info")["events"]
