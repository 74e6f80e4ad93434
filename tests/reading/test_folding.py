"""Folding chunks in parallel gives exactly what reading each event in turn gives."""

import os
import re
from pathlib import Path

import pytest
from harness import run
from tracing import compile_program, record

# A window needs the events' times, so it turns the folding of chunks off.
EACH_EVENT = ["--time", "0..1000s"]
VIEWS = [["report"], ["report", "--raw"], ["tree"], ["report", "--by", "thread", "--raw"],
         ["report", "--depth", 2], ["report", "--hide", "*e*"], ["tree", "--focus", "*o*"]]
RECURSION = """
#define KEPT __attribute__((noinline))
KEPT long ackermann(long m, long n)
{
    return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}
KEPT void doze(void) { for (volatile int i = 0; i < 1000; i++); }
int main(void) { for (int i = 0; i < 1000; i++) doze(); return ackermann(3, 8) != 2045; }
"""
LEISURE = """
#include <unistd.h>
__attribute__((noinline)) void leaf(void) { __asm__ volatile(""); }
__attribute__((noinline)) void burst(void) { for (int i = 0; i < 30000; i++) leaf(); }
int main(void) { for (int i = 0; i < 40; i++) { usleep(100000); burst(); } }
"""


def one_processor():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def assert_folds_exactly(sonde, file="profile.sonde"):
    assert sonde.json("info", file)["events"] > 1 << 14  # fewer are not folded by chunk
    for view in VIEWS:
        assert sonde.json(*view, file) == sonde.json(*view, file, *EACH_EVENT)
    assert sonde("tree", file).stdout == sonde("tree", file, preexec_fn=one_processor).stdout


def test_calls_that_span_many_chunks(sonde):
    Path("app.c").write_text(RECURSION)
    sonde("cc", "gcc", "-O1", "app.c", "-o", "app")
    record(sonde)
    assert_folds_exactly(sonde)

    rows = sonde.rows("--raw")
    assert rows["ackermann"]["calls"] == 2785999
    assert rows["main"]["min"] == rows["main"]["max"] == rows["main"]["total"]


@pytest.mark.parametrize("options", [[], ["--ring", "1M"], ["--buffer", "64K"],
                                     ["--buffer", "64K", "--when-full", "drop"]], ids=str)
def test_threads(sonde, options):
    compile_program(sonde, "threads.c")
    record(sonde, 3, 4, 100_000, options=options)
    assert_folds_exactly(sonde)


def test_throws_longjmps_and_coroutines(sonde):
    compile_program(sonde, "wander.cc", "-U_FORTIFY_SOURCE")
    record(sonde, "throw,jump,switch")
    kinds = sonde.json("info")["event_kinds"]
    assert kinds["unwind"] and kinds["suspend"]
    assert_folds_exactly(sonde)


def test_a_damaged_chunk(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 50_000)
    chunks = re.findall(r"^(\w+) chunk type=events", sonde("dump").stdout, re.M)
    damaged = bytearray(Path("profile.sonde").read_bytes())
    damaged[int(chunks[3], 16) + 60] ^= 1
    Path("damaged").write_bytes(damaged)

    assert_folds_exactly(sonde, "damaged")
    assert sonde.report("damaged")["lost"] and sonde.rows("damaged")["main"]["max"] is None


def test_a_recorder_with_time_to_spare_stores_the_sums(sonde):
    Path("app.c").write_text(LEISURE)
    sonde("cc", "gcc", "-O1", "app.c", "-o", "app")

    # On a busy machine the probes' cost can drift, and then the recorder gives its sums up.
    for _ in range(5):
        record(sonde)
        found = re.findall(r"^(\w+) chunk type=summary", run(
            "sh", "-c", f"{sonde.path} dump | head -n 100").stdout, re.M)
        if found:
            break
    [summary] = found
    assert_folds_exactly(sonde)
    assert sonde.calls() == {"main": 1, "burst": 40, "leaf": 1_200_000}

    # Without its sums the file gives the same; and with them, damage to its events still shows.
    whole = Path("profile.sonde").read_bytes()
    for offset, is_complete in [(int(summary, 16) + 50, True), (len(whole) // 2, False)]:
        damaged = bytearray(whole)
        damaged[offset] ^= 1
        Path("damaged").write_bytes(damaged)
        assert (sonde.report("damaged") == sonde.report()) == is_complete


def test_more_paths_than_a_partial_tree_holds(sonde):
    """Twelve functions, so that a node has more children than it keeps at hand."""
    calls = " ".join(f"f{i}(depth - 1);" for i in range(12))
    Path("app.c").write_text(
        "".join(f"void f{i}(int);" for i in range(12))
        + "".join(f"void f{i}(int depth) {{ if (depth) {{ {calls} }} }}" for i in range(12))
        + "int main(void) { for (int i = 0; i < 3; i++) f0(5); }")
    sonde("cc", "gcc", "app.c", "-o", "app")
    record(sonde)

    assert sonde.calls()["f7"] == 3 * (12**5 - 1) // 11
    assert sonde.report() == sonde.report(*EACH_EVENT)
    assert sonde("tree").stdout == sonde("tree", preexec_fn=one_processor).stdout
