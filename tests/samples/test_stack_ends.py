"""Stacks that reach their thread's root are counted, and many that do not get a warning."""

import os
import re
from pathlib import Path

import pytest
from harness import need, run
from sampling import PROGRAMS, build_work, build_work_with_frames, need_perf_events

RECORD = ["record", "samples", "--event", "cpu-clock", "--user", "-F", 2000]


@pytest.fixture(autouse=True)
def perf_events(sonde):
    need_perf_events(sonde)


def early_warning(sonde, *files):
    found = [each for each in sonde.report(*files)["diagnostics"]
             if each["code"] == "stacks-end-early"]
    return {"message": found[0]["message"], **found[0]["fields"]} if found else None


def share_at_root(sonde, *files):
    unwound = sonde.json("info", *files)["metadata"]["unwound"]
    assert unwound["total"] > 40
    return unwound["count"] / unwound["total"]


def with_stripped_c_library():
    """An environment in which programs load a copy that leads to no debug file."""
    library = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1])
    contents = Path(library).read_bytes().replace(build_id, build_id[::-1])
    Path("libc.so.6").write_bytes(contents.replace(b".debug\0", b".gubed\0"))
    return ["env", f"LD_LIBRARY_PATH={os.getcwd()}"]


def test_code_without_frame_pointers_is_named_with_the_remedy(sonde):
    sonde(*RECORD, "--stacks", "fp", "--", build_work("-fomit-frame-pointer"), "split", 100)

    warning = early_warning(sonde)
    assert warning["path"] == str(Path("work").resolve()) and "--stacks auto" in warning["message"]
    assert warning["count"] / warning["total"] == pytest.approx(1 - share_at_root(sonde))
    assert share_at_root(sonde) < 0.2


def test_a_perf_data_gets_the_remedy_for_perf(sonde):
    need("perf")
    run("perf", "record", "-e", "cpu-clock:u", "-g", "-N", "-o", "perf.data",
        build_work("-fomit-frame-pointer"), "split", 100)
    assert "--call-graph dwarf" in early_warning(sonde, "perf.data")["message"]


def test_code_without_tables_or_frame_pointers_is_told_to_get_either(sonde):
    work = build_work("-g0", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables")
    sonde(*RECORD, "--stacks", "dwarf", "--", work, "split", 100)
    assert "-fasynchronous-unwind-tables" in early_warning(sonde)["message"]


@pytest.mark.parametrize("is_stripped", [False, True])
def test_chains_that_end_in_the_c_library_are_whole(sonde, is_stripped):
    work = build_work_with_frames()
    if is_stripped:
        run("strip", work)
    prefix = with_stripped_c_library() if is_stripped else []

    sonde(*RECORD, "--stacks", "fp", "--", *prefix, work, "family", 80)
    assert not (is_stripped and "start_thread" in sonde.rows())
    assert share_at_root(sonde) > 0.9 and not early_warning(sonde)


@pytest.mark.parametrize("method, is_stripped", [("fp", True), ("dwarf", False)])
def test_a_context_has_a_root_of_its_own(sonde, method, is_stripped):
    run("gcc", "-fno-omit-frame-pointer", PROGRAMS / "context.c", "-o", "context")
    prefix = with_stripped_c_library() if is_stripped else []

    sonde(*RECORD, "--stacks", method, "--", *prefix, "./context")
    assert share_at_root(sonde) > 0.9 and not early_warning(sonde)


def test_a_short_run_is_warned_of_if_most_of_its_stacks_end_early(sonde):
    sonde(*RECORD[:-1], 200, "--stacks", "fp", "--", build_work("-fomit-frame-pointer"),
          "split", 100)
    assert early_warning(sonde)["count"] < 40
