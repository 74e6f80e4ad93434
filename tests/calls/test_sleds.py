"""`sonde cc` leaves sleds that do nothing, and a recorder switches them on."""

import re
from pathlib import Path

import pytest
from harness import need, need_root, run
from tracing import FLAGS, PROGRAMS, compile_program, nested_paths, record

FUNCTIONS = ["main", "outer", "inner", "leaf"]


def hook_calls(objdump="objdump", functions=FUNCTIONS):
    code = "".join(run(objdump, f"--disassemble={name}", "app").stdout for name in functions)
    return re.findall(r"(?:call|bl)\s.*<(__fentry__|__return__|__cyg_profile\w+)>", code)


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
@pytest.mark.parametrize("flags", [
    [], ["-O0"], ["-Os"], ["-no-pie", "-fno-pie"], ["-static"], ["-fcf-protection"], ["-flto"],
    ["-fuse-ld=lld", "-Wl,--gc-sections"], ["-Wl,-z,noseparate-code"]], ids=" ".join)
def test_no_hook_runs_without_a_recorder(sonde, flavour, flags):
    compile_program(sonde, "nested.c", *flags, flavour=flavour)
    assert hook_calls() == []

    before = Path("app").read_bytes()
    record(sonde)
    assert sonde.paths() == nested_paths() and Path("app").read_bytes() == before


def test_hooks_that_test_a_flag_can_be_kept(sonde):
    compile_program(sonde, "nested.c", options=["--no-sleds"])
    assert hook_calls().count("__fentry__") == len(FUNCTIONS)
    record(sonde)
    assert sonde.paths() == nested_paths()


def test_writable_code_keeps_its_hooks_and_says_so(sonde):
    compile_program(sonde, "nested.c", "-c", output="app.o")
    run("objcopy", "--set-section-flags", ".text=alloc,load,code", "app.o")
    said = sonde("cc", "gcc", "-fuse-ld=lld", "app.o", "-o", "app")
    assert "app keeps hooks that test a flag" in said.stderr and hook_calls()


def test_bytes_that_look_like_a_sled(sonde):
    Path("app.c").write_text(r"""
        __attribute__((noinline)) int before(int n) { return n + 1; }
        __asm__(".text; odd: .byte 0xa9; .long __fentry__ - . - 4; ret");
        int main(int count, char **words) { return before(count) - 2; }""")
    said = sonde("cc", "gcc", "-O0", "-fno-toplevel-reorder", "app.c", "-o", "app")
    assert "look like a sled" in said.stderr
    record(sonde)
    assert sonde.paths() == {"main": 1, "main;before": 1}


def test_a_stripped_program(sonde):
    compile_program(sonde, "nested.c", "-s")
    record(sonde)
    assert sum(sonde.calls().values()) == sum(nested_paths().values())


@pytest.mark.parametrize("attempt", ["fails", "kills"])
@pytest.mark.parametrize("options", [[], ["--adaptive"]], ids=["full", "adaptive"])
def test_the_recorder_does_it_where_the_program_may_not(sonde, attempt, options):
    compile_program(sonde, "nested.c")
    run("gcc", PROGRAMS / "fixed_code.c", "-o", "fixed")
    sonde("record", "calls", *options, "--", "./fixed", attempt, "./app", 20000)
    assert sonde.calls()["leaf"] == 11 * 20000 and sonde.report()["complete"]


@pytest.mark.parametrize("attempt", ["fails", "kills"])
@pytest.mark.parametrize("options", [[], ["--adaptive"]], ids=["full", "adaptive"])
def test_a_policy_that_binds_the_recorder_too(sonde, attempt, options):
    compile_program(sonde, "nested.c")
    run("gcc", PROGRAMS / "fixed_code.c", "-o", "fixed")
    run("./fixed", attempt, sonde.path, "record", "calls", *options, "./app", 20000)
    assert sonde.calls()["leaf"] == 11 * 20000 and sonde.report()["complete"]
    if not options:
        assert sonde.paths() == nested_paths(20000)


def test_a_program_that_is_stripped_of_its_note(sonde):
    compile_program(sonde, "nested.c")
    run("strip", "--remove-section=.note.sonde", "app")
    record(sonde, status=None)
    assert [gap["code"] for gap in sonde.report()["gap_list"]] == ["sleds-off"]


def test_sleds_that_stay_off_are_a_gap(sonde):
    need_root("a namespace of process ids")
    compile_program(sonde, "nested.c")
    run("gcc", PROGRAMS / "fixed_code.c", "-o", "fixed")
    command = ["record", "calls", "--", "unshare", "--pid", "--fork", "./fixed", "kills", "./app"]

    assert "--no-sleds" in sonde(*command).stderr
    assert [gap["code"] for gap in sonde.report()["gap_list"]] == ["sleds-off"]

    compile_program(sonde, "nested.c", options=["--no-sleds"])
    sonde(*command)
    assert sonde.paths() == nested_paths()


@pytest.mark.parametrize("library_has_probes", [False, True])
def test_a_call_from_a_constructor_that_runs_first(sonde, library_has_probes):
    Path("library.c").write_text("""
        void callback(void);
        __attribute__((constructor)) void construct(void) { callback(); }""")
    Path("app.c").write_text("void callback(void) {} int main(void) { return 0; }")
    wrapper = [sonde.path, "cc"] if library_has_probes else []
    run(*wrapper, "gcc", "-shared", "-fPIC", "library.c", "-o", "library.so")
    sonde("cc", "gcc", "app.c", "-Wl,--no-as-needed", "./library.so", "-o", "app")

    record(sonde, options=["--no-preload"] * library_has_probes)
    assert sonde.calls()["callback"] == 1


@pytest.mark.parametrize("compiler", [["aarch64-linux-gnu-gcc"],
                                      ["clang", "--target=aarch64-linux-gnu"]],
                         ids=["gcc", "clang"])
def test_aarch64(sonde, compiler):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    sonde("cc", *compiler, *FLAGS, "-static", PROGRAMS / "nested.c", "-o", "app")
    assert hook_calls("aarch64-linux-gnu-objdump") == []

    run("qemu-aarch64", "./app")
    sonde("record", "calls", "--elf", "app", "qemu-aarch64", "./app")
    assert sonde.paths() == nested_paths()
    sonde("record", "calls", "--adaptive", "--no-sampler", "--elf", "app", "qemu-aarch64", "./app",
          50000)
    assert sonde.calls()["leaf"] == 11 * 50000 and sonde.rows()["leaf"]["counted_only"]
