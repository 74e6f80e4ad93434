"""With no --stacks, each module is unwound by what it has: in the kernel, or else from copies."""

import re
import subprocess

import pytest
from harness import need, need_root, run
from sampling import PROGRAMS, build_work, need_perf_events, running, share_under, stacks

RECORD = ["record", "samples", "--event", "cpu-clock", "-F", 2000]
ONLY_TABLES = ["-fomit-frame-pointer"]
ONLY_FRAME_POINTERS = ["-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables",
                       "-fno-unwind-tables"]
ONLY_DEBUG_FRAME = ["-g", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables",
                    "-fno-unwind-tables"]


@pytest.fixture(autouse=True)
def perf_events(sonde):
    need_perf_events(sonde)


def build_modules(compiler="gcc"):
    run(compiler, "-O2", *ONLY_TABLES, PROGRAMS / "modules.c", "-o", "modules")
    return "./modules"


def build_library(name, flags, frame_size=64, compiler="gcc"):
    run(compiler, "-O2", "-shared", "-fPIC", *flags, f"-DLIBRARY={name}",
        f"-DFRAME_SIZE={frame_size}", PROGRAMS / "modules.c", "-o", f"{name}.so")
    return f"./{name}.so"


def spinning(sonde):
    found = {stack: count for stack, count in stacks(sonde).items() if stack.endswith(";spin")}
    assert sum(found.values()) > 50
    return found


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_stack_passes_through_modules_of_every_kind(sonde, anyone, compiler):
    need(compiler)
    kinds = {"framed": ONLY_FRAME_POINTERS, "tabled": ONLY_TABLES, "debugged": ONLY_DEBUG_FRAME}
    libraries = [build_library(name, flags, compiler=compiler) for name, flags in kinds.items()]

    anyone(*RECORD, "--", build_modules(compiler), "nested", 100, *libraries)
    path = r"^_start;.*;main;go_on;framed;go_on;tabled;go_on;debugged;go_on;spin$"
    assert share_under(spinning(sonde), path) == 1
    assert sonde.json("info")["metadata"]["stacks"]["method"].endswith(
        "in the kernel" if anyone.is_root else "from copies")


def test_threads_children_and_handlers_reach_their_roots(sonde, anyone):
    work = build_work(*ONLY_TABLES)

    anyone(*RECORD, "--", "sh", "-c", f"{work} family 60 && {work} signal 60")
    found = spinning(sonde)
    paths = ["clone3?;start_thread;in_thread", "_start;.*;main;in_child",
             "_start;.*;main;three_quarters", "_start;.*;main;one_quarter",
             "_start;.*;main;.*raise;.*;in_handler"]
    shares = [share_under(found, f"^_*{path};spin$") for path in paths]
    assert min(shares) > 0 and sum(shares) == pytest.approx(1)


def test_the_kernel_follows_a_stack_that_no_copy_could_hold(sonde):
    need_root("load BPF programs")
    sonde(*RECORD, "--", build_modules(), "deep", 400, 200)

    # The first samples are copied, until the kernel has the tables.
    found = spinning(sonde)
    whole = share_under(found, r"^_start;.*;main;(descend;){201}spin$")
    assert whole > 0.3
    assert whole + share_under(found, r"^\[truncated\];(descend;)+spin$") == pytest.approx(1)


def test_a_stack_too_deep_for_the_kernel_says_so(sonde):
    need_root("load BPF programs")
    result = sonde(*RECORD, "--", build_modules(), "deep", 300, 600)

    assert share_under(spinning(sonde), r"^\[truncated\];(descend;)+spin$") == 1
    assert "start at [truncated]" in result.stderr


def test_a_library_in_anothers_place_is_not_unwound_by_the_old_tables(sonde):
    need_root("load BPF programs")
    libraries = [build_library("small", ONLY_TABLES, 64), build_library("large", ONLY_TABLES, 96)]

    sonde(*RECORD, "--", build_modules(), "in-turn", 120, *libraries * 2)
    found = spinning(sonde)
    shares = [share_under(found, f"^_start;.*;main;{name};spin$") for name in ("small", "large")]
    cut = share_under(found, r"^\[truncated\];(small|large);spin$")
    assert min(shares) > 0.1 and sum(shares) + cut == pytest.approx(1)


def test_a_32_bit_program(sonde):
    need("i686-linux-gnu-gcc")
    run("i686-linux-gnu-gcc", "-O2", "-static", "-pthread", PROGRAMS / "work.c", "-o", "work")

    sonde(*RECORD, "--", "./work", "split", 100)
    assert share_under(spinning(sonde), r"^_start;.*;main;(three_quarters|one_quarter);spin$") == 1


def test_a_running_process(sonde):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(build_work(*ONLY_TABLES), "wait", 60_000, **pipes) as work:
        work.stdout.readline()
        sonde(*RECORD, "-p", work.pid, "--duration", "400ms")
    assert share_under(spinning(sonde), r"^_*clone3?;start_thread;in_thread;spin$") == 1


def test_a_distributions_own_program(sonde, anyone):
    script = "import json, zlib; zlib.compress(json.dumps(list(range(400000))).encode())"
    result = anyone(*RECORD, "--", "/usr/bin/python3", "-c", script)

    folded = stacks(sonde)
    assert share_under(folded, r"^_start;.*;Py_BytesMain;") > 0.9
    assert share_under(folded, r";Py_BytesMain;.*;deflate;") > 0.1
    assert not re.search("stacks? end", result.stderr)


def test_a_short_run_has_whole_stacks_that_are_deeper_than_16k(sonde, anyone):
    """Even the first samples, which come before the kernel can have any table."""
    anyone("record", "--buffer", "4M", "--", build_modules(), "deep", 100, 24)
    assert share_under(spinning(sonde), r"^_start;.*;main;(descend;){25}spin$") == 1


def test_copies_in_the_kernel_hold_over_32k(sonde):
    """No table describes a function that has only .debug_frame, so every sample is copied."""
    need_root("load BPF programs")
    run("gcc", "-O2", *ONLY_DEBUG_FRAME, PROGRAMS / "modules.c", "-o", "modules")

    sonde(*RECORD, "--", "./modules", "deep", 100, 48)
    assert share_under(spinning(sonde), r"^_start;.*;main;(descend;){49}spin$") == 1
