"""Probes reach the recorder wherever they were loaded, or the recording says which did not."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, run
from tracing import FLAGS, PROGRAMS, compile_program, nested_paths, record


def assert_names_as_unrecorded(report, name):
    assert not report["complete"]
    assert [warning for warning in report["warnings"] if "unrecorded" in warning] == [
        f"{os.path.realpath(name)} has probes, but was loaded and left unrecorded"]


@pytest.mark.parametrize("how, flavour, options", [
    ("namespace", "gcc", []), ("namespace", "clang", ["--no-preload"]), ("deep", "gcc", []),
    ("deep", "plain", []),
])
def test_a_library_that_does_not_see_the_program(sonde, how, flavour, options):
    compile_program(sonde, "plugin.c", "-shared", "-fPIC", "-Wl,-z,relro", flavour=flavour,
                    output="plugin.so")
    compile_program(sonde, "loader.c")
    record(sonde, how, "./plugin.so", options=options)
    assert sonde.paths() == {"main": 1, "main;plugin": 2, "main;plugin;inner": 2}
    assert sonde.report()["complete"]


@pytest.mark.parametrize("how, options", [("namespace", []), ("deep", ["--no-preload"])])
def test_a_library_whose_hooks_are_the_c_librarys_is_named(sonde, how, options):
    compile_program(sonde, "plugin.c", "-shared", "-fPIC", flavour="plain", output="plugin.so")
    compile_program(sonde, "loader.c")
    record(sonde, how, "./plugin.so", options=options)
    assert_names_as_unrecorded(sonde.report(), "plugin.so")


@pytest.mark.parametrize("flavour, flags, script", [
    ("gcc", ["-s"], "env -i ./other"), ("plain", [], "env -u LD_PRELOAD ./other"),
    ("plain", ["-static"], "./other"),
], ids=["no environment", "no preloading", "static"])
def test_a_descendant_that_is_left_out_is_named(sonde, flavour, flags, script):
    compile_program(sonde, "nested.c")
    compile_program(sonde, "nested.c", "-O1", *flags, flavour=flavour, output="other")
    assert "other has probes" in sonde("record", "calls", "sh", "-c", f"./app; {script}").stderr
    assert sonde.paths() == nested_paths()
    assert_names_as_unrecorded(sonde.report(), "other")

    assert "other has probes" in sonde("record", "calls", "sh", "-c", script, status=125).stderr


def test_a_program_that_runs_itself_with_no_environment(sonde):
    Path("app.c").write_text("""#include <unistd.h>
        int main(int count, char **words) {
            if (count == 1) execle("./app", "app", "again", (char *)0, (char *[]){0});
            return 0;
        }""")
    sonde("cc", "gcc", "app.c", "-o", "app")
    record(sonde)
    assert_names_as_unrecorded(sonde.report(), "app")


def test_a_descendant_that_is_another_user(sonde):
    need_root("change user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        compile_program(sonde, "nested.c", output=f"{folder}/app")
        command = ["sh", "-c", f"{folder}/app; setpriv --reuid 65534 {folder}/app"]
        sonde("record", "calls", "--no-preload", *command)
        assert_names_as_unrecorded(sonde.report(), f"{folder}/app")

        sonde("record", "calls", "--no-preload", "--inherit", *command)
        assert sonde.report()["complete"] and sonde.calls()["main"] == 2


def test_with_no_perf_events(sonde):
    run("gcc", PROGRAMS / "no_perf.c", "-o", "no_perf")
    compile_program(sonde, "threads.c")
    Path("other.c").write_text("#include <unistd.h>\nint main(void) { return sleep(2); }")
    sonde("cc", "gcc", "other.c", "-o", "other")

    run("./no_perf", sonde.path, "record", "calls", "sh", "-c", "./app 1 300; env -i ./other")
    assert sonde.paths()["worker;leaf"] == 300
    assert_names_as_unrecorded(sonde.report(), "other")
    assert "polling" in sonde.json("info")["facts"]["descendants"]


def test_many_threads_in_a_namespace_of_their_own(sonde):
    need("unshare")
    compile_program(sonde, "threads.c")
    sonde("record", "calls", "--inherit", "unshare", "--map-root-user", "--pid", "--fork",
          "--mount-proc", "./app", 2, 300, 100)
    assert sonde.paths()["worker;leaf"] == 60000 and sonde.report()["complete"]


def test_one_run_in_another_namespace_does_not_stand_for_two(sonde):
    need("unshare")
    compile_program(sonde, "nested.c")
    enter = "unshare --map-root-user --pid --fork"
    sonde("record", "calls", "--inherit", "sh", "-c", f"{enter} ./app; {enter} env -i ./app")
    assert_names_as_unrecorded(sonde.report(), "app")


def test_clangs_objects_in_someone_elses_link_are_named(sonde):
    sonde("cc", "clang", "-O2", "-fPIC", "-c", PROGRAMS / "plugin.c")
    run("clang", "-shared", "plugin.o", "-o", "plugin.so")
    compile_program(sonde, "plugin_host.c")
    record(sonde, "./plugin.so")
    assert_names_as_unrecorded(sonde.report(), "plugin.so")


def test_a_chroot_with_no_proc(sonde):
    need_root("change the root folder")
    os.mkdir("root")
    compile_program(sonde, "nested.c", "-static", output="root/app")
    sonde("record", "calls", "--inherit", "chroot", "root", "/app")
    assert sonde.paths() == nested_paths()
    assert sonde.report()["warnings"] == [] and sonde.report()["complete"]


def test_two_programs_at_one_path_with_no_build_id(sonde):
    for name in ("aaa", "bbb"):
        Path("app.c").write_text(f"void {name}(void) {{}} int main(void) {{ {name}(); }}")
        run("gcc", "-finstrument-functions", "-Wl,--build-id=none", "app.c", "-o", name)
    sonde("record", "calls", "sh", "-c", "cp aaa app; ./app; cp bbb app; ./app")
    assert sonde.paths() == {"main": 2, "main;aaa": 1, "main;bbb": 1}


def test_a_mapping_that_is_a_copy(sonde):
    compile_program(sonde, "nested.c")
    result = sonde("record", "calls", "--shared", "region", "--clock", "counter", "sh", "-c",
                   "cp region copy; SONDE_REGION=copy ./app 1000000", status=125)
    assert result.stdout == "done\n" and "does not copy it" in result.stderr


@pytest.mark.parametrize("own_options", [False, True])
@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_sanitizer_options_are_the_programs(sonde, flavour, own_options):
    Path("app.c").write_text("""#include <stdio.h>
        #include <stdlib.h>
        int main(void) { puts(getenv("ASAN_OPTIONS") ?: "unset"); return 0; }"""
                             + own_options * 'char *__asan_default_options(void) { return ""; }')
    sonde("cc", flavour, "-fsanitize=address", "app.c", "-o", "app")
    assert record(sonde).stdout == os.environ["ASAN_OPTIONS"] + "\n"

    result = sonde("record", "calls", "env", "ASAN_OPTIONS=detect_leaks=0", "./app")
    assert result.stdout == "detect_leaks=0\n" and sonde.calls()["main"] == 1


def test_a_programs_own_hooks_are_not_displaced(sonde):
    Path("hooks.c").write_text("""#include <stdio.h>
        void __cyg_profile_func_enter(void *function, void *site) { puts("enter"); }
        void __cyg_profile_func_exit(void *function, void *site) { puts("leave"); }""")
    Path("app.c").write_text("int main(void) { return 0; }")
    run("gcc", "-shared", "-fPIC", "hooks.c", "-o", "libhooks.so")
    run("gcc", "-finstrument-functions", "app.c", "./libhooks.so", "-o", "app")
    assert record(sonde, status=125).stdout == run("./app").stdout == "enter\nleave\n"


def test_the_preloaded_library_needs_only_what_every_c_library_has(sonde):
    listing = run("nm", "--dynamic", "--undefined-only",
                  sonde.build / "probe" / "libsonde-preload.so").stdout
    needed = {name for kind, name in map(str.split, listing.splitlines()) if kind == "U"}
    assert needed == {"environ", "dl_iterate_phdr", "getauxval", "__errno_location"}


def test_the_preloaded_library_on_aarch64(sonde):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    probe = ROOT / "probe"
    sources = [path for path in (probe / "linux").glob("*.c")
               if not path.name.startswith(("whole_", "wrap_", "linked"))]
    run("aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE", "-DSONDE_PRELOAD", f"-I{ROOT}/include",
        "-fPIC", "-shared", "-nostdlib", "-fno-builtin", "-Wl,-z,now,-Bsymbolic-functions",
        *sources, probe / "core/whole.c", probe / "hooks/early.c", probe / "hooks/aarch64.S",
        probe / "hooks/sleds.c", "-lgcc", "-o", "hooks.so")
    run("aarch64-linux-gnu-gcc", *FLAGS, "-finstrument-functions", f"-I{ROOT}/include",
        PROGRAMS / "threads.c", "-o", "app")

    sonde("record", "calls", "--no-preload", "--elf", "app", "qemu-aarch64", "-L",
          "/usr/aarch64-linux-gnu", "-E", "LD_PRELOAD=./hooks.so", "./app", 1, 200, 10)
    assert sonde.paths()["worker;leaf"] == 2000


def test_a_module_from_the_first_release(sonde):
    run("gcc", PROGRAMS / "first_layout.c", "-o", "app")
    assert "link it again" in record(sonde).stderr
    assert sonde.calls() == {"main": 1}


def test_a_function_with_clones_has_its_name(sonde):
    Path("app.c").write_text("""
        __attribute__((target_clones("avx2", "default"))) int twice(int n) { return 2 * n; }
        int main(int count, char **words) { return twice(count) - 2; }""")
    sonde("cc", "--before-inlining", "gcc", "app.c", "-o", "app")
    record(sonde)
    assert sonde.paths() == {"main": 1, "main;twice": 1}


@pytest.mark.parametrize("flavour", ["gcc", "plain"])
def test_calls_before_the_c_library_is_ready(sonde, flavour):
    shutil.copy(PROGRAMS / "traced.h", ".")
    Path("app.c").write_text("""#include "traced.h"
        LEAF(leaf)
        TRACED void early(int count, char **words) { REPEAT(number(words[1])) leaf(); }
        __attribute__((section(".preinit_array"), used)) void *run_early = early;
        int main(void) { return 0; }""")
    compile_program(sonde, os.path.abspath("app.c"), flavour=flavour)

    record(sonde, 10)
    assert sonde.paths() == {"early": 1, "early;leaf": 10, "main": 1}
    assert "have no time" in sonde.report()["warnings"][0] and sonde.report()["complete"]

    record(sonde, 1000)
    assert sonde.report()["lost"] == 2002 - 256
