"""`record calls --patch`, on programs that it starts."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import need, need_root, run
from patching import build, left_alone, patch
from tracing import compile_program, nested_paths, other_warnings

BUILDS = {
    "gcc": ("gcc", []),
    "clang": ("clang", []),
    "unoptimised": ("gcc", ["-O0"]),
    "small": ("clang", ["-Os"]),
    "fixed": ("gcc", ["-fno-pie", "-no-pie"]),
    "guarded": ("gcc", ["-fcf-protection=full"]),
    "static": ("gcc", ["-static"]),
    "musl": ("musl-gcc", []),
    "static-musl": ("musl-gcc", ["-static"]),
}


def build_as(kind, *sources):
    compiler, flags = BUILDS[kind]
    return build(*sources, compiler=compiler, flags=flags)


@pytest.mark.parametrize("kind", ["gcc", "clang", "static", "musl", "static-musl"])
def test_counts_and_callers(sonde, kind):
    build_as(kind, "nested.c")
    result = patch(sonde, "main", "*er", "leaf", command=["./app", 3, 7], status=7)

    paths = {path: calls for path, calls in sonde.paths().items() if path in nested_paths()}
    assert result.stdout == "done\n" and paths == nested_paths()


@pytest.mark.unsanitized
@pytest.mark.parametrize("kind", ["gcc", "clang", "unoptimised", "small", "fixed", "guarded"])
def test_code_that_is_hard_to_move(sonde, kind):
    build_as(kind, "tricky.c", "tricky.S")
    assert patch(sonde, "*").stdout == run("./app").stdout

    expected = dict.fromkeys(
        "uses_flags passes_flags keeps_flags fills_red_zone reads_red_zone loops_at_entry "
        "may_tail_call needs_islands is_run_into switches jumps_by_address jumps_by_distance "
        "has_cold_part starts_with_call has_lone_return".split(), 10)
    expected |= {"main": 1, "reads_relative": 16, "is_run_into": 19, "complain": 2}
    alone = left_alone(sonde)
    assert "data" in alone.pop("holds_data") and "runs on" in alone.pop("runs_on")
    assert "no room" in alone.pop("has_no_room")
    assert set(alone) <= {"switches", "jumps_by_address", "jumps_by_distance"}
    assert sonde.calls() == {name: calls for name, calls in expected.items() if name not in alone}

    # Every call has ended by a return of its own.
    assert " unwind " not in sonde("dump").stdout


def test_what_cannot_be_patched_takes_uprobes_if_it_is_named_exactly(sonde):
    need_root("load BPF programs")
    names = ["holds_data", "has_no_room", "runs_on", "is_run_into"]
    result = patch(sonde, *names, command=[build("tricky.c", "tricky.S")])

    assert result.stdout == run("./app").stdout
    assert sonde.calls() == dict.fromkeys(names, 10) | {"is_run_into": 19}
    assert result.stderr.count("has uprobes") == 3 and not left_alone(sonde)
    assert " unwind " not in sonde("dump").stdout


def test_a_stripped_program_has_the_same_calls(sonde):
    build("tricky.c", "tricky.S")
    patch(sonde, "*")
    named = sorted(sonde.calls().values())

    run("strip", "app")
    assert patch(sonde, "*").stdout == run("./app").stdout
    assert sorted(sonde.calls().values()) == named


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_throws_jumps_and_coroutines_see_the_program_as_it_is(sonde, compiler):
    build("wander.cc", compiler=compiler, flags=["-U_FORTIFY_SOURCE"])
    command = ["./app", "throw,jump,switch"]
    alone = run(*command).stdout

    assert patch(sonde, "*@*", command=command).stdout == alone
    everywhere = sonde.calls()
    assert everywhere["__cxa_throw"] > 100 and everywhere["swapcontext"] > 100

    compile_program(sonde, "wander.cc", flavour="gcc" if compiler == "g++" else "clang")
    sonde("record", "calls", "--", *command)
    assert sonde.calls().items() <= everywhere.items()


def test_a_fault_that_throws_is_caught(sonde):
    Path("fault.cc").write_text("""
        #include <csignal>
        __attribute__((noipa)) int load(int *place) { return *place; }
        __attribute__((noipa)) int guard(int *place) {
            try { return *place; } catch (int) { return 4; }
        }
        int main() {
            struct sigaction action = {};
            action.sa_handler = [](int) { throw 1; };
            action.sa_flags = SA_NODEFER;
            sigaction(SIGSEGV, &action, nullptr);
            try { return load(nullptr); } catch (int) { return guard(nullptr); }
        }""")
    run("g++", "-O2", "-fnon-call-exceptions", "fault.cc", "-o", "app")
    patch(sonde, "*", status=4)


def test_a_librarys_functions_by_any_of_their_names(sonde):
    Path("app.c").write_text("""
        #include <pthread.h>
        #include <stdlib.h>
        #include <string.h>
        int main(int count, char **words) {
            static pthread_mutex_t lock;
            for (int i = 0; i < 100; i++) {
                pthread_mutex_lock(&lock);
                free(malloc(strlen(words[0])));
                pthread_mutex_unlock(&lock);
            }
        }""")
    run("gcc", "-fno-builtin", "app.c", "-o", "app")
    result = patch(sonde, "malloc@libc", "pthread_mutex_*lock", "strlen@libc.so.6", "absent")

    calls = sonde.calls()
    assert calls.pop("malloc") == 100 and "no function matches --patch absent" in result.stderr
    assert all(100 <= count < 110 for count in calls.values()) and len(calls) == 3


def test_libraries_that_come_and_go(sonde):
    for name in ("first", "second"):
        build("plugin.c", flags=["-shared", "-fPIC", f"-DNAME={name}"], output=f"{name}.so")
    libraries = ["./first.so", "./second.so", "./first.so"]

    patch(sonde, "*@first", "*@second.so", command=[build("plugin_host.c"), *libraries])
    assert sonde.paths() == {"plugin": 6, "plugin;first": 4, "plugin;second": 2}


@pytest.mark.parametrize("way, calls", [("fork", 20000), ("vfork", 1)])
def test_children_are_recorded_under_their_callers(sonde, way, calls):
    patch(sonde, "*@app", command=["sh", "-c", f"{build('processes.c')} {way}; true"])

    assert sonde.paths()[f"main;by_{way};in_child"] == calls
    assert sonde.report()["complete"]


@pytest.mark.unsanitized
def test_far_more_threads_than_the_agent_has_states(sonde):
    patch(sonde, "leaf", command=[build("threads.c"), 600, 10, 3])
    assert sonde.calls() == {"leaf": 18000} and sonde.report()["complete"]


def test_probes_that_are_compiled_in_are_recorded_too_with_their_phases(sonde):
    compile_program(sonde, "phases.c")
    sonde("record", "calls", "--", "./app")
    expected = sonde.calls(), sonde.calls("--phase", "inner")["inner"]

    patch(sonde, "getuid@libc")
    assert (sonde.calls(), sonde.calls("--phase", "inner")["inner"]) == expected
    assert not other_warnings(sonde.report())


def test_adaptive_counts_exactly_and_samples_the_program(sonde):
    patch(sonde, "*", command=[build("nested.c"), 1_000_000], options=["--adaptive"])

    rows = sonde.rows()
    assert [rows[name]["calls"] for name in ("outer", "inner", "leaf")] == [1e6, 2e6, 11e6]
    assert sonde.json("info")["events"] < 2_000_000
    assert not [row for row in rows.values() if "sonde" in (row["module"] or "")]

    # A function's samples and its calls are in one row.
    own = [row["name"] for row in sonde.report()["functions"]
           if row["module"] == rows["leaf"]["module"]]
    assert len(own) == len(set(own))


def test_when_the_recording_ends_first_the_program_gets_its_code_back(sonde):
    script = "read line; grep -c sonde-patches /proc/$$/maps"
    recorder = sonde.start("record", "calls", "--patch", "*", "--", "sh", "-c", f"echo; {script}")
    recorder.stdout.readline()
    sonde("control", "profile.sonde", "stop")
    assert recorder.communicate("\n")[0] == "0\n"


@pytest.mark.parametrize("pattern, status, message", [
    ("@libc", 2, "lacks its function"),
    ("absent", 125, "no function of ./app matches absent"),
    ("holds_d*", 125, "holds_data cannot be patched: there may be data"),
])
def test_nothing_to_patch(sonde, pattern, status, message):
    build("tricky.c", "tricky.S")
    assert message in patch(sonde, pattern, status=status).stderr


@pytest.mark.unsanitized
def test_go_is_refused_before_it_runs(sonde):
    need("gofmt")
    result = patch(sonde, "*", command=["gofmt", "-h"], status=125, stdout=subprocess.DEVNULL)
    assert "holds Go" in result.stderr and "record samples" in result.stderr
    assert "usage" not in result.stderr


def test_loading_a_library_disturbs_no_other_thread(sonde):
    build("plugin.c", flags=["-shared", "-fPIC", "-DNAME=inside"], output="late.so")
    Path("app.c").write_text("""
        #include <dlfcn.h>
        #include <pthread.h>
        #include <unistd.h>
        static char data[1 << 20];
        static int ends[2];
        void *fill(void *unused) { return (void *)write(ends[1], data, sizeof(data)); }
        int main(void) {
            pthread_t thread;
            void *written;
            pipe(ends);
            pthread_create(&thread, 0, fill, 0);
            long got = read(ends[0], data, 1);
            ((void (*)(void))dlsym(dlopen("./late.so", RTLD_NOW), "plugin"))();
            alarm(60);
            while (got < sizeof(data) && pthread_tryjoin_np(thread, &written))
                got += read(ends[0], data, 4096);
            return got != sizeof(data) && (long)written != sizeof(data);
        }""")
    run("gcc", "-D_GNU_SOURCE", "-w", "app.c", "-o", "app")
    patch(sonde, "inside@late")
    assert sonde.calls() == {"inside": 1}


def test_a_catch_ends_the_thrower_and_a_tail_call_is_told_of(sonde):
    Path("app.cc").write_text("""
        #include <unistd.h>
        __attribute__((noipa)) void thrower() { throw 1; }
        __attribute__((noipa)) void jumper() { usleep(1); }
        int main() { try { thrower(); } catch (int) { usleep(1000); } jumper(); }""")
    run("g++", "-O2", "app.cc", "-o", "app")
    result = patch(sonde, "main", "thrower", "jumper")

    ends = re.findall(r" (?:unwind|enter) time=(\d+)", sonde("dump").stdout)
    assert int(ends[3]) - int(ends[2]) >= 1_000_000
    assert re.findall(r"(\w+)\(\) can end by jumping", result.stderr) == ["jumper"]
