"""A trace whose probes took much of the time says so, in every view."""

from pathlib import Path

import pytest
from terminal import Terminal
from tracing import PROGRAMS, compile_program, record

VIEWS = [["report"], ["report", "--raw"], ["report", "--format", "csv"],
         ["report", "--format", "gprof"], ["report", "--by", "thread"], ["tree"],
         ["callers", "leaf"], ["replay"], ["export", "--to", "folded"],
         ["export", "--to", "chrome"], ["diff", "profile.sonde", "profile.sonde"]]


def distortions(document):
    return [each for each in document["diagnostics"] if each["code"] == "probes-distort"]


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_short_calls(sonde, flavour):
    compile_program(sonde, "nested.c", flavour=flavour)
    record(sonde, 20000)

    for view in VIEWS:
        result = sonde(*view)
        assert "record with --adaptive" in result.stdout + result.stderr, view
    sonde("view", "-o", "page.html")
    assert "record with --adaptive" in Path("page.html").read_text()

    for options in ([], ["--raw"]):
        report = sonde.report(*options)
        [warning] = distortions(report)
        assert warning["fields"]["percent"] > 15 and warning["message"] in report["warnings"]


def test_top(sonde):
    compile_program(sonde, "nested.c")
    with Terminal(sonde.path, "top", "calls", "./app", 10**9) as terminal:
        terminal.wait_for(r"probes took \d+% of the time")
        terminal.press("q")
        terminal.wait_for("warning: probes took.*^status")


def test_long_calls(sonde):
    compile_program(sonde, "contended.c")
    record(sonde, 0, 1500)
    assert not distortions(sonde.report())


def test_an_adaptive_recording_has_another_remedy(sonde):
    compile_program(sonde, "nested.c")
    record(sonde, 20000, options=["--adaptive", "--no-sampler", "--keep-timed", "*"])
    [warning] = distortions(sonde.report())
    assert "--keep-timed" in warning["message"]


def test_a_sleeping_thread_does_not_hide_it(sonde):
    Path("app.c").write_text(f"""#include "{PROGRAMS}/traced.h"
        LEAF(leaf)
        int main(void) {{ REPEAT(1000000) leaf(); sleep(1); }}""")
    compile_program(sonde, str(Path("app.c").resolve()))
    record(sonde)
    assert distortions(sonde.report())
    assert distortions(sonde.report("profile.sonde", "profile.sonde"))


@pytest.mark.parametrize("jumps", [False, True])
def test_a_call_that_is_abandoned_among_counted_ones(sonde, jumps):
    Path("app.c").write_text(f"""#include "{PROGRAMS}/traced.h"
        #include <setjmp.h>
        static jmp_buf place;
        LEAF(leaf)
        TRACED void load(void) {{ if ({int(jumps)}) longjmp(place, 1); }}
        TRACED void quit(void) {{ usleep(50000); exit(0); }}
        int main(void) {{
            REPEAT(3000000) leaf();
            if (!setjmp(place)) load();
            REPEAT(20000000) leaf();
            quit();
        }}""")
    compile_program(sonde, str(Path("app.c").resolve()))
    record(sonde, options=["--adaptive", "--no-sampler"])
    assert [each["fields"]["function"] for each in sonde.report()["diagnostics"]
            if each["code"] == "calls-abandoned"] == ["load"] * jumps
