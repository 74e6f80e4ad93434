"""AArch64's hooks, under qemu-user. With -singlestep, a signal can land on any instruction."""

import re

import pytest
from harness import need, run
from tracing import FLAGS, PROGRAMS, nested_paths

COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}
EMULATOR = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def build(sonde, source, *flags, compiler="gcc", options=(), output="app"):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64", COMPILERS[compiler][0])
    sonde("cc", *options, *COMPILERS[compiler], *FLAGS, PROGRAMS / source, *flags, "-o", output)


def record(sonde, *arguments, options=(), emulation=()):
    return sonde("record", "calls", "--no-preload", "--elf", "app", *options, "--", *EMULATOR,
                 *emulation, "./app", *arguments)


@pytest.mark.parametrize("compiler, options", [("gcc", []), ("clang", ["--no-sleds"])])
def test_threads_have_exact_counts(sonde, compiler, options):
    build(sonde, "threads.c", compiler=compiler, options=options)

    for clock in ("cpu", "counter"):
        record(sonde, 2, 4, 30000, options=["--clock", clock, "--buffer", "512K"])
        assert sonde.paths() == {"main": 1, "worker": 8, "worker;leaf": 240000, "destructor": 8}


@pytest.mark.unsanitized
def test_most_events_take_the_fast_path(sonde):
    build(sonde, "nested.c", "-static")
    symbols = run("aarch64-linux-gnu-nm", "app").stdout
    slow_path = re.search(r"(\w+) . sonde_module_event$", symbols, re.MULTILINE)[1]

    # The log gets a line whenever the slow path's first instruction runs.
    record(sonde, 5000,
           emulation=["-d", "exec,nochain", "-dfilter", f"0x{slow_path}+4", "-D", "log"])
    assert sonde.paths() == nested_paths(5000)
    events = 2 * sum(nested_paths(5000).values())
    with open("log") as log:
        assert 0 < len(log.readlines()) < events / 10


@pytest.mark.unsanitized
@pytest.mark.parametrize("has_sequences", [False, True], ids=["busy flag", "restartable"])
def test_signals_that_land_in_a_hook(sonde, has_sequences):
    stand_in = [PROGRAMS / "restarts.c", "-Wl,--wrap=__rseq_offset,--wrap=__rseq_size",
                "-Wl,--wrap=sigaction"]
    build(sonde, "signals.c", *stand_in * has_sequences)

    for stack in ("same-stack", "other-stack"):
        output = record(sonde, 500, stack, emulation=["-singlestep"]).stdout
        leaves, handled, *restarts = map(int, output.split())
        assert sonde.calls() == {"main": 1, "leaf": leaves, "handler": handled,
                                 "in_handler": handled, "afterwards": 1}
        assert set(sonde.paths()) <= {
            "main", "main;leaf", "main;afterwards", "main;handler", "main;handler;in_handler",
            "main;leaf;handler", "main;leaf;handler;in_handler"}
        assert sonde.report()["complete"]
        assert not has_sequences or restarts[0] > 0


def test_handlers_that_never_return(sonde):
    build(sonde, "hazards/signals.c")
    record(sonde, "longjmp_from_handler", emulation=["-singlestep"])
    assert sonde.calls()["leaf"] == 100


def test_a_library_s_hooks_reach_the_executable_s_runtime(sonde):
    build(sonde, "plugin.c", "-shared", "-fPIC", output="plugin.so")
    build(sonde, "loader.c")
    record(sonde, "deep", "./plugin.so")
    assert sonde.paths() == {"main": 1, "main;plugin": 2, "main;plugin;inner": 2}


@pytest.mark.unsanitized
def test_the_platform_register_is_kept(sonde):
    build(sonde, "platform_register.c", "-ffixed-x18", "-Wl,--wrap=pthread_setspecific")
    record(sonde, options=["--buffer", "256K"])
    assert sonde.calls()["leaf"] == 100000


@pytest.mark.unsanitized
def test_branch_protection_stays_on(sonde):
    """Debian's start-up files and libgcc lack it, so this takes a library with neither."""
    flags = ["-mbranch-protection=standard", "-fPIC"]
    build(sonde, "plugin.c", *flags, "-c", output="plugin.o")
    sonde("cc", *COMPILERS["gcc"], "-shared", "-nostartfiles", "-nodefaultlibs", "plugin.o", "-lc",
          "-Wl,--defsym=__clear_cache=0", "-o", "plugin.so")
    assert "feature: BTI" in run("aarch64-linux-gnu-readelf", "--notes", "plugin.so").stdout

    build(sonde, "loader.c", *flags)
    record(sonde, "deep", "./plugin.so", emulation=["-cpu", "max,pauth-impdef=on"])
    assert sonde.paths() == {"main": 1, "main;plugin": 2, "main;plugin;inner": 2}
