"""An adaptive recording switches frequent, short functions to being counted, and loses no call."""

import signal
from pathlib import Path

import pytest
from tracing import compile_program, record


def leaves_in(result):
    return sum(int(word) for word in result.stdout.split() if word.isdigit())


@pytest.mark.parametrize("flavour, flags", [("gcc", []), ("clang", []), ("gcc", ["-static"]),
                                            ("gcc", ["-fcf-protection"])])
def test_counts_are_exact_across_the_switch(sonde, flavour, flags):
    compile_program(sonde, "counted.c", *flags, flavour=flavour)

    for scene in ["threads", "processes", "killed", "signals", "variadic", "own_patches"]:
        result = record(sonde, scene, options=["--adaptive"],
                        status=128 + signal.SIGKILL if scene == "killed" else 0)
        leaf = sonde.rows()["leaf"]
        assert leaf["calls"] == leaves_in(result) and leaf["counted_only"], scene
        assert sonde.report()["complete"], scene


@pytest.mark.parametrize("options", [[], ["--no-sampler"], ["--no-sampler", "--clock", "counter"]],
                         ids=" ".join)
def test_long_calls_stay_timed(sonde, options):
    compile_program(sonde, "counted.c")
    result = record(sonde, "long_calls", options=["--adaptive", *options])

    rows = sonde.rows()
    assert rows["leaf"]["calls"] == leaves_in(result)
    assert rows["slow"]["calls"] == 5 and not rows["slow"].get("counted_only")
    assert rows["slow"]["max"] >= 2e6


@pytest.mark.parametrize("options", [["--keep-timed", "le?f"], ["--frequent", 10**9],
                                     ["--short", "1ns"]], ids=lambda options: options[0])
def test_options_keep_a_function_timed(sonde, options):
    compile_program(sonde, "nested.c")
    record(sonde, 100000, options=["--adaptive", *options])
    leaf = sonde.rows()["leaf"]
    assert leaf["calls"] == 1100000 and not leaf.get("counted_only")


def test_a_pattern_that_keeps_nothing_timed(sonde):
    compile_program(sonde, "nested.c")
    assert "no function that ran matches" in record(
        sonde, options=["--adaptive", "--keep-timed", "lief"]).stderr


@pytest.mark.parametrize("flavour", ["gcc", "clang", "plain"])
def test_phases_and_pauses_divide_the_counts_exactly(sonde, flavour):
    Path("app.c").write_text(f"""#include "{Path(__file__).parents[1]}/programs/traced.h"
        LEAF(leaf)
        int main(void) {{
            REPEAT(3000000) leaf();
            sonde_phase_begin("middle"); REPEAT(1234567) leaf(); sonde_phase_end();
            sonde_pause(); REPEAT(5000000) leaf(); sonde_resume();
            REPEAT(89) leaf();
        }}""")
    compile_program(sonde, str(Path("app.c").resolve()), flavour=flavour)
    record(sonde, options=["--adaptive"])

    assert sonde.calls()["leaf"] == 3000000 + 1234567 + 89 and sonde.rows()["leaf"]["counted_only"]
    assert sonde.calls("--phase", "middle")["leaf"] == 1234567


def test_a_phase_is_said_to_include_the_probes(sonde):
    Path("app.c").write_text(f"""#include "{Path(__file__).parents[1]}/programs/traced.h"
        LEAF(leaf)
        int main(void) {{ sonde_phase_begin("all"); REPEAT(500000) leaf(); sonde_phase_end(); }}""")
    compile_program(sonde, str(Path("app.c").resolve()))
    record(sonde)

    assert "These times include the probes' cost" in sonde("report").stdout
    assert "These times" not in sonde("report", "--raw").stdout


def test_a_library_that_is_loaded_again(sonde):
    Path("library.c").write_text("int next(int n) { return n + 1; }")
    Path("app.c").write_text("""#include <dlfcn.h>
        #include <stdio.h>
        #define has_stub(code) (((volatile char *)code)[*(char *)code == 0x67] == (char)0xe9)
        int main(void) {
            int sum = 0, extra = 0;
            for (int round = 0; round < 4; round++) {
                void *library = dlopen("./library.so", RTLD_NOW);
                int (*next)(int) = dlsym(library, "next");
                for (int i = 0; i < 2000000; i++)
                    sum = next(sum);
                for (int i = 0; i < 100000000 && !has_stub((void *)next); i++)
                    extra += next(0);
                if (!has_stub((void *)next))
                    return 2;
                dlclose(library);
            }
            printf("%d\\n", sum + extra);
        }""")
    sonde("cc", "gcc", "-O2", "-shared", "-fPIC", "library.c", "-o", "library.so")
    sonde("cc", "gcc", "-O2", "app.c", "-o", "app")
    calls = leaves_in(record(sonde, options=["--adaptive"]))
    assert sonde.calls()["next"] == calls >= 8000000


def test_more_functions_than_there_are_stubs(sonde):
    count, rounds = 1300, 20000
    Path("app.c").write_text(
        "".join(f"void f{i}(void) {{}}\n" for i in range(count))
        + f"int main(void) {{ for (int i = 0; i < {rounds}; i++) {{"
        + "".join(f"f{i}();" for i in range(count)) + "} }")
    sonde("cc", "gcc", "app.c", "-o", "app")
    record(sonde, options=["--adaptive", "--frequent", 100])
    calls = sonde.calls()
    assert [calls[f"f{i}"] for i in range(count)] == [rounds] * count
    assert sum(row["counted_only"] for row in sonde.rows().values()) > 1024
