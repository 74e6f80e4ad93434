"""Probes from the tarball's libraries, under each kernel and C library."""

import re

import pytest
from images import OLD_GLIBCS, need_old_glibc

WORKERS = 4

# At the usual rate, an emulated processor can do little but take samples.
ADAPTIVE = ["--adaptive", "--short", "20us", "-F", 500]


def assert_exact(sonde, result, rounds):
    handled = int(result.stdout)
    report = sonde.report()

    # An emulator can keep the recorder from the samples. No call may be missing.
    assert not [gap for gap in report["gap_list"] if not gap["code"].startswith("perf-")]
    assert {row["name"]: row["calls"] for row in report["functions"] if row["calls"]} == {
        "main": 1, "worker": WORKERS, "one_round": WORKERS * rounds, "ask": WORKERS * rounds,
        "leaf": WORKERS * rounds * 1000, "handler": handled, "in_handler": handled}
    return {row["name"]: row for row in report["functions"]}


def compiler_for(system, libc):
    if libc == "musl":
        # The program's own atomics would need a function that Debian's musl lacks.
        return ["musl-gcc", *(["-mno-outline-atomics"] if system.cpu == "aarch64" else [])]

    need_old_glibc(system.cpu, libc)
    root = f"/glibc-{libc}-{system.cpu}"
    loader = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}[system.cpu]
    return ["gcc", f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", "-static-libgcc",
            f"-Wl,--dynamic-linker={root}/lib64/{loader},--disable-new-dtags,-rpath={root}/lib64"]


def test_a_full_trace(anyone):
    program = anyone.build("busy.c", "sonde", "cc", "gcc")
    assert_exact(anyone, anyone("record", "calls", program, 50), 50)

    paths = anyone.paths()
    assert paths["main;worker;one_round;leaf"] == 50_000
    assert paths["worker;one_round;leaf"] == 150_000


def test_an_adaptive_recording(anyone):
    program = anyone.build("busy.c", "sonde", "cc", "gcc")
    result = anyone("record", "calls", *ADAPTIVE, program, 500)
    rows = assert_exact(anyone, result, 500)
    assert rows["leaf"]["counted_only"] and not rows["worker"]["counted_only"]
    assert "nothing was sampled" not in result.stderr
    assert 0 < rows["one_round"]["self"] and rows["one_round"]["total"] <= rows["worker"]["total"]


def test_with_debians_default_a_user_gets_counts_and_no_samples(user):
    result = user("record", "calls", "--adaptive", user.build("busy.c", "sonde", "cc", "gcc"), 50)
    assert_exact(user, result, 50)
    assert "nothing was sampled" in result.stderr and "perf_event_paranoid" in result.stderr


@pytest.mark.parametrize("libc", [*OLD_GLIBCS, "musl"])
def test_another_c_library(user, paranoid, libc):
    paranoid(2)
    program = user.build("busy.c", "sonde", "cc", *compiler_for(user.machine.system, libc))
    user.shell(program)
    for options in ([], ["--no-preload"], ADAPTIVE):
        assert_exact(user, user("record", "calls", *options, program, 50), 50)

    user("record", "samples", "-F", 500, program, 200)
    assert any(re.search(rf"(glibc-{libc}-|musl).*/libc[-.]", module["path"])
               for module in user.json("info")["modules"])


def test_a_program_that_sonde_cc_never_saw(user):
    compiler = compiler_for(user.machine.system, "2.17")
    program = user.build("busy.c", *compiler, "-finstrument-functions", "-I/opt/sonde/include")
    assert_exact(user, user("record", "calls", program, 20), 20)


def test_a_host_on_the_oldest_c_library(user):
    program = user.build(
        "nested.c", *compiler_for(user.machine.system, "2.17"), "-I/opt/sonde/include",
        "-Wl,--whole-archive,/opt/sonde/lib/libsonde-host.a,--no-whole-archive")
    assert user.shell(program).stdout == "done\n"
