"""Many files take the memory and the descriptors of one, and still add up."""

import json
import resource
import sys
from pathlib import Path

import pytest
from harness import ROOT, need, run

RECORDINGS = ROOT / "tests" / "recordings"
SEEDS = ROOT / "tests" / "fuzz" / "inputs"
FEW_DESCRIPTORS = 32

PROFILES = [
    *(RECORDINGS / f"{name}-v1.sonde" for name in ("calls", "syscalls", "swo", "samples", "gdb")),
    RECORDINGS / "pt-v1.sonde.archive",
    *(SEEDS / name for name in ("enclave/one-call", "teeperf/plain", "optee/plain", "perf/kernel",
                                "gmon/shared-bin", "addresses/plain")),
]
WORK = "import json, zlib\nfor i in range(5000): zlib.compress(json.dumps([i] * 99).encode())"


def total_and_peak(sonde, files):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (FEW_DESCRIPTORS, FEW_DESCRIPTORS))

    # A child of this interpreter would inherit its peak size, so time(1) stands between.
    need("/usr/bin/time")
    result = run("/usr/bin/time", "--format=%M", "--output=peak", sonde.path, "report", *files,
                 "--raw", "--format", "json", preexec_fn=limit)
    return json.loads(result.stdout)["total"], int(Path("peak").read_text())


def assert_merges_in_place(sonde, file, count):
    total, peak = total_and_peak(sonde, [file])
    merged_total, merged_peak = total_and_peak(sonde, [file] * count)

    assert merged_total == count * total > 0
    assert sonde.is_sanitized or merged_peak <= 2 * peak  # ASan holds on to what is freed


@pytest.mark.parametrize("file", PROFILES, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_thousand_of_each_kind(sonde, file):
    assert_merges_in_place(sonde, file, 40 if sonde.is_sanitized else 1000)


@pytest.mark.parametrize("kind", ["recording", "archive", "perf.data"])
def test_a_program_with_many_libraries(sonde, kind):
    if sonde.diagnosis("samples").returncode:
        pytest.skip("this machine allows no perf events")

    if kind == "perf.data":
        need("perf")
        run("perf", "record", "-N", "-e", "cpu-clock:u", "-o", kind, sys.executable, "-c", WORK)
    else:
        sonde("record", "samples", "-o", "recording", "--", sys.executable, "-c", WORK)
    if kind == "archive":
        sonde("archive", "recording", "-o", kind)
    assert_merges_in_place(sonde, kind, 15)


def test_threads_stay_apart_where_they_are_shown(sonde):
    file = RECORDINGS / "calls-v1.sonde"
    one, three = (sonde.report(*[file] * count, "--by", "thread") for count in (1, 3))

    assert len(three["groups"]) == 3 * len(one["groups"]) > 0
    assert sonde.report(*[file] * 3)["probe_cost"] == pytest.approx(one["probe_cost"], rel=0.001)
