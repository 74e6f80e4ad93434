"""Counts are exact and stacks right, whatever the program does."""

import os
import signal
from pathlib import Path

import pytest
from tracing import FLAVOURS, compile_program, other_warnings, record

every_flavour = pytest.mark.parametrize("flavour", FLAVOURS)


@every_flavour
def test_threads(sonde, flavour):
    compile_program(sonde, "threads.c", flavour=flavour)
    record(sonde, 1, 8, 200000, options=["--packers", 2])
    assert sonde.paths() == {"main": 1, "worker": 8, "worker;leaf": 1600000, "destructor": 8}

    groups = sonde.report("--by", "thread")["groups"]
    assert sorted(group["name"] for group in groups) == ["app"] + ["worker"] * 8
    assert len({group["tid"] for group in groups}) == 9


@pytest.mark.parametrize("waves, width", [(2500, 4), (1, 600)])
def test_many_threads(sonde, waves, width):
    compile_program(sonde, "threads.c")
    record(sonde, waves, width, 3)
    assert sonde.paths()["worker;leaf"] == 3 * waves * width
    assert sonde.report()["complete"]


@every_flavour
@pytest.mark.parametrize("way, paths, processes", [
    ("fork", {"main": 1, "main;by_fork": 1, "main;by_fork;in_child": 20000,
              "main;by_fork;in_parent": 20000, "main;in_parent": 1}, 2),
    ("vfork", {"main": 2, "main;by_vfork": 1, "main;by_vfork;in_child": 1, "main;after_exec": 1,
               "main;in_parent": 1}, 2),
    ("exec", {"main": 2, "main;by_exec": 1, "main;by_exec;in_parent": 1, "main;after_exec": 1}, 1),
    ("daemon", {"main": 1, "main;as_daemon": 1, "main;as_daemon;in_child": 20000,
                "main;in_parent": 1}, 3),
], ids=["fork", "vfork", "exec", "daemon"])
def test_processes(sonde, flavour, way, paths, processes):
    compile_program(sonde, "processes.c", flavour=flavour)
    record(sonde, way)
    assert sonde.paths() == paths
    report = sonde.report("--by", "process")
    assert len(report["groups"]) == processes and report["complete"]


@every_flavour
def test_libraries_at_one_address(sonde, flavour):
    for name in ("aaa", "bbb"):
        compile_program(sonde, "plugin.c", "-shared", "-fPIC", f"-DNAME={name}", flavour=flavour,
                        output=f"{name}.so")
    compile_program(sonde, "plugin_host.c", flavour=flavour)
    addresses = record(sonde, "./aaa.so", "./bbb.so", "./aaa.so").stdout.split()
    assert len(set(addresses)) == 1
    assert sonde.paths() == {"main": 1, "main;plugin": 6, "main;plugin;aaa": 4,
                             "main;plugin;bbb": 2}


def wander(sonde, flavour, moves):
    compile_program(sonde, "wander.cc", "-U_FORTIFY_SOURCE", flavour=flavour)
    lines = record(sonde, moves).stdout.splitlines()
    truth = {path: int(calls) for calls, path in map(str.split, lines)}
    assert len(truth) > 1000
    return truth, {path: calls for path, calls in sonde.paths().items() if ";f" in path}


@pytest.mark.parametrize("moves", ["throw", "jump", "switch", "throw,jump,switch"])
@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_wandering(sonde, flavour, moves):
    truth, recorded = wander(sonde, flavour, moves)
    assert recorded == truth
    assert other_warnings(sonde.report()) == []


def test_wandering_with_foreign_hooks_counts_exactly(sonde):
    truth, recorded = wander(sonde, "plain", "throw,jump,switch")
    for name in ("f1", "f2", "f3"):
        assert (sum(calls for path, calls in recorded.items() if path.endswith(name))
                == sum(calls for path, calls in truth.items() if path.endswith(name)))
    assert other_warnings(sonde.report()) == []
    agreed = sum(min(calls, recorded.get(path, 0)) for path, calls in truth.items())
    assert agreed > 0.9 * sum(truth.values())


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
def test_tail_call(sonde, flavour):
    Path("app.c").write_text("volatile int v;\n"
                             "__attribute__((noinline)) void callee(void) { v++; }\n"
                             "__attribute__((noinline)) void jumps(void) { v++; callee(); }\n"
                             "int main(void) { jumps(); return 0; }\n")
    sonde("cc", flavour, "-O2", "app.c", "-o", "app")
    record(sonde)
    assert sonde.paths() == {"main": 1, "main;jumps": 1, "main;callee": 1}


@every_flavour
@pytest.mark.parametrize("clock", ["cpu", "monotonic"])
@pytest.mark.parametrize("stack", ["own-stack", "other-stack"])
def test_signal_handlers(sonde, flavour, stack, clock):
    compile_program(sonde, "signals.c", flavour=flavour)
    leaves, handled = map(int, record(sonde, stack, options=["--clock", clock]).stdout.split())
    paths = sonde.paths()
    assert (paths["main;leaf"], paths["main;afterwards"]) == (leaves, 1)
    assert sum(paths.get(f"{caller};handler;in_handler", 0)
               for caller in ("main", "main;leaf")) == handled
    assert sonde.report()["complete"]


def test_signal_handlers_without_restartable_sequences(sonde):
    compile_program(sonde, "signals.c")
    environment = {**os.environ, "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}
    leaves, handled = map(int, record(sonde, "own-stack", env=environment).stdout.split())
    calls = sonde.calls()
    assert (calls["leaf"], calls["in_handler"]) == (leaves, handled)


@every_flavour
def test_deep_recursion(sonde, flavour):
    compile_program(sonde, "endings.c", flavour=flavour)
    record(sonde, 100000, "return")
    assert sonde.calls() == {"main": 1, "descend": 100000, "bottom": 1, "leaf": 12345,
                             "last_words": 1}
    depths = {path["name"]: path["depth"] for path in sonde.json("tree")["paths"]}
    assert (depths["leaf"], depths["last_words"]) == (100003, 2)


@every_flavour
@pytest.mark.parametrize("how, status", [("exit", 3), ("crash", 128 + signal.SIGSEGV),
                                         ("kill", 128 + signal.SIGKILL)])
def test_every_event_until_death(sonde, flavour, how, status):
    compile_program(sonde, "endings.c", flavour=flavour)
    record(sonde, 2, how, status=status)
    assert sonde.paths()["main;descend;descend;bottom;leaf"] == 12345
    assert sonde.report()["complete"]
    assert sonde("replay").stdout.count("did not return") == 4


@every_flavour
def test_pausing_mid_stack(sonde, flavour):
    compile_program(sonde, "requests.c", flavour=flavour)
    record(sonde)
    assert sonde.paths() == {
        "main": 1, "main;pauses": 1, "main;pauses;seen": 1,
        "main;entered_unseen": 0, "main;entered_unseen;resumes": 0,
        "main;entered_unseen;resumes;seen": 1, "main;entered_unseen;seen": 1,
        "main;seen": 1, "main;in_load": 2, "main;in_solve": 1,
    }
    assert sonde.report("--raw")["total"] <= sonde.json("info")["duration"] - 300_000_000


def test_longjmp_in_a_loop_does_not_pile_up_foreign_frames(sonde):
    Path("app.c").write_text("""#include <setjmp.h>
        jmp_buf place;
        volatile int steps;
        void fail(void) { longjmp(place, 1); }
        void step(void) { fail(); }
        int main(void) { setjmp(place); if (steps++ < 1000) step(); return 0; }""")
    sonde("cc", "--before-inlining", "gcc", "app.c", "-o", "app")
    record(sonde)
    assert sonde.paths() == {"main": 1, "main;step": 1000, "main;step;fail": 1000}


def test_a_library_keeps_its_names_after_chdir(sonde):
    compile_program(sonde, "plugin.c", "-shared", "-fPIC", flavour="plain", output="plugin.so")
    compile_program(sonde, "plugin_host.c")
    record(sonde, "./plugin.so", env={**os.environ, "WANDER": "1"})
    assert sonde.paths()["main;plugin;inner"] == 1


def test_a_coroutine_keeps_its_time_after_a_signal_on_another_stack(sonde):
    Path("app.c").write_text("""#include <signal.h>
        #include <ucontext.h>
        #include <unistd.h>
        char stack[1 << 16], signal_stack[1 << 16];
        ucontext_t home, context;
        void handler(int number) {}
        void coroutine(void) { raise(SIGUSR1); usleep(200000); }
        int main(void) {
            sigaltstack(&(stack_t){signal_stack, 0, sizeof(signal_stack)}, 0);
            struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
            sigaction(SIGUSR1, &action, 0);
            getcontext(&context);
            context.uc_stack = (stack_t){stack, 0, sizeof(stack)};
            context.uc_link = &home;
            makecontext(&context, coroutine, 0);
            return swapcontext(&home, &context);
        }""")
    sonde("cc", "gcc", "app.c", "-o", "app")
    record(sonde)
    assert sonde.rows()["coroutine"]["self"] >= 199_000_000


@every_flavour
def test_stacks_that_nobody_declared_are_warned_of(sonde, flavour):
    compile_program(sonde, "fibers.c", "-U_FORTIFY_SOURCE", flavour=flavour)
    assert "sonde_stack()" in record(sonde).stderr

    record(sonde, "declared")
    assert other_warnings(sonde.report()) == []
    assert sonde.paths() == {
        "main": 1, "main;first": 1, "main;first;pass": 11, "main;second": 1,
        "main;second;take_turn": 10, "main;second;take_turn;pass": 10, "main;second;pass": 1}
