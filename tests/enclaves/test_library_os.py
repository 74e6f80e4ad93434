"""
What a library OS asks of the probe, with stand-ins: that it make its system calls through the C
library, and do without some.
"""

import re
from pathlib import Path

import pytest
from harness import need, run
from tracing import FLAGS, PROGRAMS, compile_program, record

SHARED = ["--shared", "region", "--size", "512K"]

# On this clock, every event makes a system call.
KERNEL_CLOCK = ["--clock", "monotonic"]


def probes_own_calls(sonde, options, *arguments):
    """The names of the system calls whose instruction lies in the probe's code."""
    need("strace")
    sonde("record", "calls", "--no-preload", *options, "--", "strace", "--follow-forks",
          "--instruction-pointer", "--output=log", "./app", *arguments)
    calls = re.findall(r"^\d+ +\[([0-9a-f]+)\] (\w+)\(", Path("log").read_text(), re.MULTILINE)
    assert "mprotect" in {name for address, name in calls}

    addresses = sorted({address for address, name in calls})
    places = run("addr2line", "-e", "app", *addresses).stdout.splitlines()
    in_probe = {address for address, place in zip(addresses, places) if "/probe/" in place}
    return {name for address, name in calls if address in in_probe}


@pytest.mark.parametrize("compiler", [["gcc", "-no-pie"], ["gcc", "-static"],
                                      ["musl-gcc", "-static"]], ids=" ".join)
def test_no_system_call_instruction_is_the_probes(sonde, compiler):
    need(compiler[0])
    sonde("cc", *compiler, *FLAGS, PROGRAMS / "hazards" / "processes.c", "-o", "app")

    for mode in ([], ["--adaptive", "--frequent", "10"]):
        assert probes_own_calls(sonde, SHARED + mode, "thread_after_fork") == set()
        assert sonde.calls()["leaf"] == 60000

    # With no library OS it has no need to, and this shows that its calls would be seen.
    assert "mprotect" in probes_own_calls(sonde, [], "thread_after_fork")


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_a_c_library_that_changes_registers_and_has_its_own_clock(sonde, flavour):
    compile_program(sonde, "registers.c", PROGRAMS / "library_os.c", "-static", flavour=flavour)
    calls = int(record(sonde, options=SHARED + KERNEL_CLOCK).stdout)
    assert sonde.calls()["reals"] == 200000 and calls > 2 * sum(sonde.calls().values())
    assert sonde.report()["complete"] and sonde.report()["unit"] == "ns"


def test_the_programs_own_function_of_that_name_is_not_called(sonde):
    compile_program(sonde, "registers.c", PROGRAMS / "library_os.c")
    assert record(sonde, options=SHARED).stdout == "0\n"
    assert sonde.calls()["reals"] == 200000


@pytest.mark.parametrize("flags, ways", [([], ["syscall", "_Fork", "clone"]),
                                         (["-static"], ["syscall"])], ids=["dynamic", "static"])
def test_a_raw_fork_where_no_page_is_wiped_for_the_child(sonde, flags, ways):
    need("strace")
    compile_program(sonde, "raw_forks.c", *flags)

    for how in ways:
        sonde("record", "calls", *SHARED, "--", "strace", "--output=log",
              "--inject=madvise:error=ENOSYS", "./app", how)
        assert re.search(r"WIPEONFORK.*INJECTED", Path("log").read_text())
        assert sonde.calls()["leaf"] == 40000 and sonde.report()["complete"], how
