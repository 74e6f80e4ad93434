"""sonde cc, with each compiler, kind of link and build system."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, need, run
from tracing import FLAGS, FLAVOURS, PROGRAMS, compile_program, nested_paths, record

LINKS = ["-pie", "-no-pie", "-static", "-static-pie", "-flto", "-O0", "-fuse-ld=lld"]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_every_kind_of_executable(sonde, flavour, link):
    need("ld.lld")
    linker = ["-fuse-ld=lld"] if flavour == "clang" and link == "-flto" else []
    compile_program(sonde, "nested.c", link, *linker, flavour=flavour)
    assert record(sonde).stdout == "done\n"
    assert sonde.paths() == nested_paths()


@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_musl(sonde, link):
    compile_program(sonde, "threads.c", link, flavour="musl-gcc")
    record(sonde, 2, 3, 10000)
    assert sonde.paths()["worker;leaf"] == 60000


@pytest.mark.parametrize("link", [[], ["-static"]])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_foreign_objects_link(sonde, compiler, link):
    need(compiler)
    run(compiler, *FLAGS, "-finstrument-functions", f"-I{ROOT}/include", "-c",
        PROGRAMS / "nested.c")
    sonde("cc", compiler, "nested.o", *link, "-o", "app")
    record(sonde)
    assert sonde.paths() == nested_paths()


@pytest.mark.parametrize("library", FLAVOURS)
@pytest.mark.parametrize("program", ["gcc", "plain", "uninstrumented"])
def test_shared_library(sonde, program, library):
    compile_program(sonde, "plugin.c", "-shared", "-fPIC", flavour=library, output="libplugin.so")
    Path("main.c").write_text("void plugin(void); int main(void) { plugin(); return 0; }")
    compiler = {"gcc": [sonde.path, "cc", "gcc"], "plain": ["gcc", "-finstrument-functions"],
                "uninstrumented": ["gcc"]}[program]
    run(*compiler, "main.c", "-L.", "-lplugin", "-Wl,-rpath,$ORIGIN", "-o", "app")

    run("./app")
    record(sonde)
    top = "" if program == "uninstrumented" else "main;"
    assert sonde.paths()[f"{top}plugin;inner"] == 1
    assert sonde.rows()["inner"]["module"] == "libplugin.so"


def test_nothing_needs_preloading(sonde):
    compile_program(sonde, "plugin.c", "-shared", "-fPIC", output="plugin.so")
    compile_program(sonde, "plugin_host.c")
    record(sonde, "./plugin.so", options=["--no-preload"])
    assert sonde.paths()["main;plugin;inner"] == 1


def test_make(sonde):
    need("make")
    for name in ("nested.c", "traced.h"):
        shutil.copy(PROGRAMS / name, name)
    Path("Makefile").write_text("app: nested.o\n\t$(CC) $^ -o $@\n")
    run("make", f"CC={sonde.path} cc gcc", "CFLAGS=-O2 -MMD")
    record(sonde)
    assert sonde.paths() == nested_paths()


def test_cmake(sonde):
    need("cmake")
    Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.13)\nproject(app C)\n"
                                      f"add_executable(app {PROGRAMS}/nested.c)\n")
    run("cmake", "-DCMAKE_BUILD_TYPE=Release", ".",
        env={**os.environ, "CC": f"{sonde.path} cc gcc"})
    run("cmake", "--build", ".")
    record(sonde)
    assert sonde.paths() == nested_paths()


def test_installed_and_moved(sonde, tmp_path):
    run("meson", "install", "-C", sonde.build, "--no-rebuild", "--destdir", tmp_path / "root")
    Path("root/usr/local").rename("a folder")
    sonde.path = tmp_path / "a folder" / "bin" / "sonde"
    for flavour in FLAVOURS:
        compile_program(sonde, "nested.c", flavour=flavour)
        record(sonde)
        assert sonde.paths() == nested_paths()


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_inlined_functions_stay_inlined(sonde, flavour):
    Path("app.c").write_text("static int twice(int x) { return 2 * x; }\n"
                             "int main(int n, char **a) { return twice(n) - 2; }\n")
    sonde("cc", flavour, "-O2", "app.c", "-o", "app")
    record(sonde)
    assert sonde.calls() == {"main": 1}

    sonde("cc", "--before-inlining", flavour, "-O2", "app.c", "-o", "app")
    record(sonde)
    assert sonde.paths() == {"main": 1, "main;twice": 1}


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_excluded_function(sonde, flavour):
    compile_program(sonde, "nested.c", flavour=flavour, options=["--exclude-function", "inn*"])
    record(sonde)
    assert sonde.paths() == {"main": 1, "main;outer": 3, "main;outer;leaf": 33}


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_excluded_file(sonde, flavour):
    Path("main.c").write_text("void plugin(void); int main(void) { plugin(); return 0; }")
    sonde("cc", "--exclude-file", "programs/plug*", flavour, "-O2", "-c", PROGRAMS / "plugin.c")
    sonde("cc", flavour, "main.c", "plugin.o", "-o", "app")
    record(sonde)
    assert sonde.calls() == {"main": 1}


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_alone_it_writes_nothing(sonde, flavour):
    compile_program(sonde, "requests.c", flavour=flavour)
    result = run("./app", "snapshot")
    assert (result.stdout, result.stderr, os.listdir()) == ("", "", ["app"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("clock", ["cpu", "monotonic"])
@pytest.mark.parametrize("flavour", FLAVOURS)
def test_registers_and_errno_survive(sonde, flavour, clock):
    compile_program(sonde, "registers.c", flavour=flavour)
    record(sonde, options=["--clock", clock, "--buffer", "256K"])
    assert sonde.calls()["reals"] == 200000


def test_compiler_failures_pass_through(sonde):
    Path("bad.c").write_text("int main(void) { oops }")
    assert "oops" in sonde("cc", "gcc", "bad.c", status=1).stderr
    assert "cannot run gccc" in sonde("cc", "gccc", "bad.c", status=127).stderr
    assert "strip it afterwards" in sonde("cc", "--exclude-function", "leaf", "gcc", "-s",
                                          PROGRAMS / "nested.c", status=1).stderr
    assert "which compiler" in sonde("cc", status=2).stderr


def test_another_languages_compiler_is_refused(sonde):
    Path("rustc").write_text("#!/bin/sh\necho 'error: Unrecognized option' >&2\nexit 1\n")
    os.chmod("rustc", 0o755)
    errors = sonde("cc", "./rustc", "main.rs", status=1).stderr
    assert "wraps only" in errors and "Unrecognized" not in errors


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_gprofs_option_displaces_nothing(sonde, flavour):
    compile_program(sonde, "nested.c", "-pg", flavour=flavour)
    record(sonde)
    assert sonde.paths() == nested_paths()


@pytest.mark.parametrize("options, rival", [([], "-fxray-instrument"), (["--enclave"], "-pg")])
def test_an_option_that_would_displace_the_probes_is_refused(sonde, options, rival):
    errors = sonde("cc", *options, "clang", rival, "-c", PROGRAMS / "nested.c", status=1).stderr
    assert f"{rival} would displace" in errors


@pytest.mark.parametrize("flags", [["-s"], ["-ffunction-sections", "-Wl,--gc-sections"],
                                   ["-fcf-protection"], ["-Os", "-fuse-ld=lld"],
                                   ["-fuse-ld=gold", "-Wl,--gc-sections"],
                                   ["-fpatchable-function-entry=32"],
                                   ["-finstrument-functions-after-inlining"]], ids=str)
def test_clangs_returns_are_all_seen(sonde, flags):
    compile_program(sonde, "nested.c", *flags, flavour="clang")
    record(sonde)
    kinds = sonde.json("info")["event_kinds"]
    assert kinds["enter"] == kinds["leave"] == sum(nested_paths().values())


@pytest.mark.parametrize("naming", ["--output=app", "--output app", "-Wl,-o,app,-z,now", "-oapp"])
def test_the_output_is_found_however_it_is_named(sonde, naming):
    sonde("cc", "clang", *FLAGS, PROGRAMS / "nested.c", *naming.split())
    record(sonde)
    assert sonde.json("info")["event_kinds"]["leave"] == sum(nested_paths().values())


def test_calls_with_no_exit_probes_are_warned_of(sonde):
    sonde("cc", "clang", *FLAGS, PROGRAMS / "nested.c", "-Xlinker", "-o", "-Xlinker", "app")
    assert "no exit probes" in record(sonde).stderr


def test_padding_before_a_conditional_tail_call_keeps_its_flags(sonde):
    for padding in range(0, 32, 4):
        Path("app.c").write_text(f"""volatile int calls;
            __attribute__((noinline)) void count(void) {{ calls++; }}
            __attribute__((noinline)) void maybe(int n) {{
                __asm__ volatile(".nops {padding}");
                if (n < 10) count();
            }}
            int main(void) {{ for (int n = 0; n < 100; n++) maybe(n); return calls; }}""")
        sonde("cc", "clang", "-Os", "-no-integrated-as", "-Wa,-mbranches-within-32B-boundaries",
              "app.c", "-o", "app")
        run("./app", status=10)


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_a_library_as_libtool_links_it(sonde, flavour):
    sonde("cc", flavour, "-O2", "-fPIC", "-c", PROGRAMS / "plugin.c")
    sonde("cc", flavour, "-shared", "-nostdlib", "plugin.o", "-lc", "-o", "plugin.so")
    compile_program(sonde, "plugin_host.c")
    record(sonde, "./plugin.so")
    assert sonde.paths()["main;plugin;inner"] == 1


NAKED = '__attribute__((naked)) void bare(void) { __asm__("ret"); }\n'


@pytest.mark.parametrize("source, warns", [
    ("int naked;\n", False), (NAKED + 'char *text = "naked";\n', False),
    (NAKED + "struct { int naked; } model;\n", True),
    ("#if __has_attribute(naked)\n" + NAKED + "#endif\n", True),
], ids=["a name", "a text", "both", "a test"])
def test_the_word_naked_keeps_its_other_meanings(sonde, source, warns):
    Path("app.c").write_text(source + "#ifdef __attribute__\n#error\n#endif\n")
    errors = sonde("cc", "--before-inlining", "gcc", "-Werror", "-MD", "-c", "app.c").stderr
    assert ("SONDE_NO_TRACE" in errors) == warns
    assert sorted(os.listdir()) == ["app.c", "app.d", "app.o"]
