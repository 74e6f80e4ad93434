"""Patching and attaching, on each processor and kernel."""

import sys

import pytest
from harness import ROOT
from test_calls import assert_exact

sys.path.append(str(ROOT / "tests" / "patching"))
from value_checks import OPTIONS, assert_values  # noqa: E402

OWN = ["main", "worker", "one_round", "ask", "leaf", "handler", "in_handler"]


@pytest.mark.parametrize("options", [[], ["--adaptive", "--no-sampler", "--short", "50us"]])
def test_threads_signals_and_a_child(user, options):
    patterns = [word for name in OWN for word in ("--patch", name)]
    program = user.build("busy.c", "gcc", "-I/opt/sonde/include")
    assert_exact(user, user("record", "calls", *patterns, *options, program, 10), 10)


def test_code_that_is_hard_to_move(sonde):
    is_arm = sonde.machine.system.cpu == "aarch64"
    program = sonde.build("tricky.c", "gcc", "-I/opt/sonde/include", "/programs/tricky.S",
                          "-static", *(["-mbranch-protection=standard"] if is_arm else []))
    assert sonde("record", "calls", "--patch", "*", program).stdout == sonde.shell(program).stdout

    calls = sonde.calls()
    for name in ("keeps_flags", "reads_red_zone", "loops_at_entry", "needs_islands",
                 "has_cold_part"):
        assert calls[name] == 10
    assert calls["reads_relative"] == (11 if is_arm else 16) and "holds_data" not in calls


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_arguments(sonde, level):
    sonde("record", "calls", *OPTIONS, sonde.build("values.c", "gcc", level))
    assert_values(sonde)


def test_arguments_of_system_calls(sonde):
    sonde.shell("busybox ip link set lo up")
    sonde("record", "syscalls", "--args", "--", sonde.build("arguments.c", "gcc"))
    shown = sonde("replay").stdout
    for part in ('path="untouched"', "path=0x8", 'to="to"', "address=127.0.0.1:", "unix:no-socket"):
        assert part in shown


def test_attaching_twice_with_a_death_between(sonde):
    program = sonde.build("server.c", "gcc", "-I/opt/sonde/include", "-DSLOW_MACHINE",
                          "-fno-builtin")
    result = sonde.shell(f"""
        mkfifo input output
        INTERRUPTIONS=interruptions {program} 2 <input >output & server=$!
        exec 3>input 4<output
        read line <&4
        sonde record calls -p $server --patch '*' -o killed & recorder=$!
        until grep -q sonde-patches /proc/$server/maps; do sleep 0.1; done
        kill -KILL $recorder; wait $recorder || true
        sonde record calls -p $server --patch served --patch malloc --background >log 2>&1
        for i in 1 2 3; do echo >&3; read line <&4; done
        sonde control profile.sonde stop
        grep -c sonde-patches /proc/$server/maps || true
        exec 3>&-; cat <&4; wait $server""")

    calls = sonde.calls()
    assert result.stdout == "0\n" and calls["served"] == 3 and calls["malloc"]
