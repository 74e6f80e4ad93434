"""
A program behaves the same when plain, when built with probes, and when recorded. Each scene also
says how often it calls leaf(), and the recording has to have exactly that.
"""

import itertools
import os
import signal

import pytest
from harness import ROOT, need, run
from tracing import FLAGS, PROGRAMS

# The others get a small one, so that threads have to wait for it, and the mapping has to grow.
BUFFERS = {"many_threads": "4M"}

SCENES = {
    "threads": {"detached": 1000, "crowd": 20000, "destructors": 800, "cancelled": 1,
                "cancellation_pending": 300000, "main_exits_first": 100000, "smallest_stack": 1,
                "own_rseq": 100001},
    "filters": {"full_buffer": 1000000, "one_thread": 300000, "new_threads": 200000,
                "from_another_thread": 100000, "new_process": 100000, "launcher": 100000,
                "many_threads": 1200000},
    "limits": {"locked_memory": 100024, "address_space": 200, "little_address_space": 100000,
               "no_descriptors": 300},
    "calling": {"tail_calls": 1, "indirect_tail_calls": 1, "conditional_tail_calls": 10,
                "vectors": 2, "errno_and_rounding": 1},
    "signals": {"storm": 6000, "small_signal_stack": 6000, "longjmp_from_handler": 100,
                "exit_from_handler": 100, "masks": 200000, "terminated": 100000},
    "processes": {"crowd": 4000, "raw_fork": 40000, "thread_after_fork": 60000,
                  "fork_among_threads": 20000, "no_environment": 20000, "no_pending_dlerror": 1},
    "allocator": {"frees_after_exit": 2000, "no_extra_allocations": 2},
    "startup": {"resolvers": 2, "few_keys_left": 502},
}
STATUSES = {"exit_from_handler": 3, "terminated": -signal.SIGTERM}

# The last is someone else's build with -finstrument-functions, which the recorder preloads.
TOOLCHAINS = {
    "gcc": ["gcc"],
    "clang": ["clang"],
    "musl-gcc": ["musl-gcc"],
    "musl-clang": ["clang", "-static", "-nostdinc", "-isystem/usr/include/x86_64-linux-musl",
                   "-B/usr/lib/x86_64-linux-musl", "-L/usr/lib/x86_64-linux-musl"],
    "static": ["gcc", "-static"],
    "foreign": ["gcc", "-DFOREIGN"],
}

# Without AVX-512, glibc's string functions clear the upper halves of the vector registers.
ENVIRONMENT = {**os.environ, "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL"}


def build_both(sonde, program, toolchain):
    """Makes ./plain and ./app."""
    compiler = TOOLCHAINS[toolchain]
    need(compiler[0], "musl-gcc")
    if toolchain == "musl-clang":
        own_headers = run("clang", "-print-resource-dir").stdout.strip()
        compiler = [*compiler, f"-isystem{own_headers}/include"]

    command = [*compiler, *FLAGS, "-fno-builtin", f"-I{ROOT}/include",
               PROGRAMS / "hazards" / f"{program}.c", "-lm"]
    run(*command, "-o", "plain")
    if toolchain == "foreign":
        run(*command, "-finstrument-functions", "-o", "app")
    else:
        sonde("cc", *command, "-o", "app")


def outcome(*command):
    result = run(*command, status=None, env=ENVIRONMENT)
    return result.stdout, 128 - result.returncode if result.returncode < 0 else result.returncode


def check_recorded(sonde, scene, mode, alone, leaves):
    recording = [sonde.path, "record", "calls", "-q", "--buffer", BUFFERS.get(scene, "512K"), *mode]
    assert outcome(*recording, "./app", scene) == alone, (scene, mode)

    report = sonde.report()
    calls = {row["name"]: row["calls"] for row in report["functions"]}
    assert calls.get("leaf") == leaves, (scene, mode, report["gap_list"])

    # An event that a handler abandons halfway can leave its record unfinished. A crowd can keep
    # the recorder from the samples.
    gaps = [gap for gap in report["gap_list"] if not gap["code"].startswith("perf-")]
    assert not gaps or scene == "longjmp_from_handler", (scene, mode)


def every_pair():
    """
    The probe is never sanitized. So the sanitized recorder meets each program from gcc and from
    one other toolchain, which take turns.
    """
    for program, other in zip(SCENES, itertools.cycle(list(TOOLCHAINS)[1:])):
        for toolchain in TOOLCHAINS:
            marks = [] if toolchain in ("gcc", other) else [pytest.mark.unsanitized]
            yield pytest.param(program, toolchain, marks=marks)


@pytest.mark.parametrize("program, toolchain", list(every_pair()))
def test_the_probe_is_a_guest(sonde, program, toolchain):
    build_both(sonde, program, toolchain)

    for scene, leaves in SCENES[program].items():
        status = STATUSES.get(scene, 0)
        alone = outcome("./plain", scene)
        assert alone[1] == (128 - status if status < 0 else status), scene
        assert outcome("./app", scene) == alone, scene
        for mode in ([], ["--adaptive", "--frequent", "10"]):
            check_recorded(sonde, scene, mode, alone, leaves)
