"""Duktape, with another tracer's counts as the answer."""

import os
import re
from pathlib import Path

import pytest
from harness import ROOT, need, run

DUKTAPE = "/usr/share/duktape"
EXAMPLE = ROOT / "examples" / "duktape"

SCRIPT = """function work(n) {
    var items = [];
    while (n--) items.push({id: n, name: "item " + n});
    return JSON.parse(JSON.stringify(items)).length;
}"""


@pytest.fixture(scope="module")
def duktape(tmp_path_factory):
    need(f"{DUKTAPE}/duktape.c", "uftrace")
    program = tmp_path_factory.mktemp("duktape") / "duktape"
    run("gcc", "-O1", "-finstrument-functions", f"-I{DUKTAPE}", f"{DUKTAPE}/duktape.c",
        EXAMPLE / "main.c", "-lm", "-o", program, timeout=600)
    return program


def test_counts_agree_with_uftrace(sonde, duktape):
    Path("work.js").write_text(SCRIPT)
    command = [duktape, "work.js", 2000]
    run("uftrace", "record", "--no-libcall", "--no-event", *command)
    table = run("uftrace", "report", "--output-fields", "call").stdout
    theirs = {name: int(calls) for calls, name in re.findall(r"^ *(\d+)  (\S+)$", table, re.M)}
    sonde("record", "calls", "--", *command)
    ours = sonde.calls()

    # Duktape seeds its hashes from addresses, so a few functions' counts differ from run to run.
    assert len(theirs) > 400 and ours.keys() == theirs.keys()
    assert sum(ours[name] != calls for name, calls in theirs.items()) < 10
    assert sum(ours.values()) == pytest.approx(sum(theirs.values()), rel=0.01)
    assert os.path.getsize("profile.sonde") < sonde.json("info")["events"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_three_commands(sonde, compiler):
    need(f"{DUKTAPE}/duktape.c", compiler)
    sonde("cc", compiler, "-O2", f"-I{DUKTAPE}", f"{DUKTAPE}/duktape.c", EXAMPLE / "main.c", "-lm",
          "-o", "app", timeout=600)
    command = ["./app", EXAMPLE / "work.js", 3]
    assert sonde("record", "calls", "--", *command).stdout == run(*command).stdout

    report, kinds = sonde.report(), sonde.json("info")["event_kinds"]
    assert report["complete"]
    assert [each["code"] for each in report["diagnostics"]] == ["probes-distort"]
    assert kinds["enter"] == kinds["leave"] > 500000

    # Duktape seeds its hashes from addresses, and the example's sort from the time.
    Path("work.js").write_text(SCRIPT)
    command = ["setarch", "--addr-no-randomize", "./app", "work.js", 30000]
    sonde("record", "calls", "--", *command)
    traced = sonde.calls()
    assert sonde("record", "calls", "--adaptive", "--", *command).stdout == run(*command).stdout
    assert {name: calls for name, calls in sonde.calls().items() if calls} == traced
