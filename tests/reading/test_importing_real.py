"""Files that Go, perf and Valgrind write, against those tools' own reports of them."""

import collections
import os
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, need, run

sys.path.append(str(ROOT / "tests" / "samples"))
from sampling import need_perf_events  # noqa: E402

pytestmark = pytest.mark.unsanitized

PROGRAM = """\
#include <stdlib.h>
#include <time.h>
volatile long sum;
void leaf(int count) { for (int i = 0; i < count; i++) sum += i; }
void cheap(void) { for (int i = 0; i < 100; i++) leaf(10); }
void dear(void) { leaf(20000); }
int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
int main(int count, char **words)
{
    do { cheap(); dear(); sum += fib(14); } while (clock() < atoi(words[1]));
}
"""
GO_PROGRAM = """\
package main

import ("os"; "runtime"; "runtime/pprof")

var kept [][]byte

func grow(size int) { kept = append(kept, make([]byte, size)) }

func main() {
    runtime.MemProfileRate = 1
    file, _ := os.Create("heap.pb.gz")
    for i := 0; i < 100; i++ { grow(4096) }
    runtime.GC()
    pprof.Lookup("allocs").WriteTo(file, 0)
}
"""


def by_name(report, key):
    figures = collections.Counter()
    for row in report["functions"]:
        figures[row["name"]] += row[key] or 0
    return +figures


def build():
    Path("app.c").write_text(PROGRAM)
    run("gcc", "-fno-omit-frame-pointer", "app.c", "-o", "app")


def test_gos_heap_profile(sonde):
    need("go")
    Path("main.go").write_text(GO_PROGRAM)
    run("go", "run", "main.go", env={**os.environ, "GOCACHE": str(sonde.build / "go-cache")})

    for options, theirs in ([], ["-unit=B"]), (["--event", "inuse_objects"], ["-inuse_objects"]):
        text = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=0", *theirs,
                   "heap.pb.gz").stdout
        rows = re.findall(r"^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(\S+)", text, re.M)
        report = sonde.report("heap.pb.gz", *options)
        assert by_name(report, "self")["main.grow"] >= 100
        assert by_name(report, "self") == {name: int(own) for own, _, name in rows if int(own)}
        assert by_name(report, "total") == {name: int(total) for _, total, name in rows}


@pytest.mark.parametrize("recorded, printed", [
    ("-g", ["", "--header -F +pid,+srcline --ns --show-task-events", "-F comm,tid,ip,sym",
            "-F ip,sym,dso"]),
    ("--sample-cpu", ["", "-F comm,pid,event,period,ip,sym,dso"]),
])
def test_perf_script(sonde, recorded, printed):
    need("perf")
    need_perf_events(sonde)
    build()
    run("perf", "record", "-N", "-B", "-e", "cpu-clock:u", "-F", "997", *recorded.split(),
        "-o", "perf.data", "./app", 100000)
    text = run("perf", "report", "-i", "perf.data", "--stdio", "--no-children", "-g", "none",
               "-F", "sample,sym").stdout
    theirs = collections.Counter()
    for count, name in re.findall(r"^ *(\d+) +\[.\] (\S+)", text, re.M):
        theirs["[unknown]" if name.startswith("0x") else name] += int(count)

    for options in printed:
        with open("text", "w") as text:
            run("perf", "script", "-i", "perf.data", "--no-inline", *options.split(), stdout=text)
        report = sonde.report("text", "--unit", "samples")
        assert (by_name(report, "self"), report["diagnostics"]) == (theirs, []), options
    assert theirs["leaf"]


@pytest.mark.parametrize("options, event", [
    ("", "Ir"), ("--dump-instr=yes --collect-jumps=yes --cache-sim=yes", "Dw")])
def test_callgrind(sonde, options, event):
    need("valgrind", "callgrind_annotate")
    build()
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=out", *options.split(), "./app", 0)
    report = sonde.report("out", "--event", event)
    assert report["complete"] and not report["diagnostics"]

    def annotate(*more):
        text = run("callgrind_annotate", "--threshold=100", "--auto=no", f"--show={event}",
                   f"--sort={event}", *more, "out").stdout
        return [(name, int(count.replace(",", ""))) for count, name in
                re.findall(r"^ *([\d,]+) \(.*?%\) +\S*?:(.*?)(?: \[.*)?$", text, re.M)]

    theirs = collections.Counter()
    for name, count in annotate():
        theirs[name.partition("'")[0]] += count
    assert by_name(report, "self") == theirs

    inclusive = dict(annotate("--inclusive=yes"))
    for name in ("main", "cheap", "dear", "leaf", "fib"):
        assert by_name(report, "total")[name] == inclusive[name]
    assert (by_name(report, "calls")["leaf"], by_name(report, "calls")["fib"]) == (101, 1219)
