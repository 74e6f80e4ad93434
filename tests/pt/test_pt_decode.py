"""The decoder against the single-step log, libipt and perf."""

import os
import random
import re
from pathlib import Path

import pytest
from harness import need, run
from pt_files import mappings_of, write_perf_data
from pt_tools import START, causes, decoded_addresses

ONE_CPU = ["plain", "timed", "dense", "uncompressed", "interrupted"]


@pytest.mark.parametrize("encoding", ONE_CPU)
def test_every_instruction_is_the_one_that_ran(sonde, static, pt_tools, encoding):
    truth = static.addresses()
    assert decoded_addresses(sonde, static.file(encoding)) == truth

    by_libipt = run(pt_tools / "oracle", "list", static.prefixes[encoding]).stdout
    assert [int(word, 16) for word in by_libipt.split()] == truth

    report = sonde.report(static.file(encoding), "--unit", "instructions")
    assert (report["total"], report["complete"]) == (len(truth), True)


def test_perf_agrees(sonde, static):
    need("perf")
    write_perf_data(static.prefixes["plain"], "perf.data")
    by_perf = run("perf", "script", "-f", "--itrace=i1ie", "-F", "ip").stdout

    assert [int(word, 16) for word in by_perf.split()] == static.addresses()
    assert decoded_addresses(sonde, "perf.data") == static.addresses()


def test_shared_libraries_are_followed(sonde, dynamic):
    decoded = decoded_addresses(sonde, dynamic.file())
    assert [address & 0xFFF for address in decoded] == [a & 0xFFF for a in dynamic.addresses()]

    calls = sonde.calls(dynamic.file())
    assert calls["qsort@plt"] == calls["qsort"] == 1
    assert calls["[lazy binding]"] > 1
    assert any(path.endswith(";main;qsort") or ";main;qsort_r" in path
               for path in sonde.paths(dynamic.file()))


def test_lines_that_are_found_late_are_the_same(sonde, dynamic):
    """One file's totals get them from another thread; those of several files do not."""
    def places(*files):
        return {(row["name"], row["module"], row["file"], row["line"])
                for row in sonde.report(*files)["functions"]}

    assert places(dynamic.file()) == places(dynamic.file(), dynamic.file())


def test_times_are_those_of_the_encoded_clock(sonde, static):
    listing = sonde("replay", static.file("timed"), "--unit", "ticks").stdout
    entries = [int(line.split()[0]) for line in listing.splitlines() if " tail  from main+" in line]
    steps = static.steps("timed")
    tail = sonde.rows(static.file())["tail"]["address"]
    tail = int(tail, 16) if isinstance(tail, str) else tail

    truth = [step.time - START for step, to in zip(steps, steps[1:]) if to.address == tail]
    assert entries == truth and len(truth) == 300

    in_ticks = sonde.report(static.file("timed"), "--unit", "ticks")["total"]
    assert in_ticks == steps[-1].time - START
    assert sonde.report(static.file("timed"))["total"] == pytest.approx(in_ticks / 3, abs=1)


def test_coarse_times_are_flagged_and_absent_ones_refused(sonde, static):
    assert "shared out by instruction" in sonde("report", static.file()).stderr
    assert sonde.report(static.file("uncompressed"))["unit"] == "instructions"
    refusal = sonde("report", static.file("uncompressed"), "--unit", "ns", status=1)
    assert "it offers instructions" in refusal.stderr


@pytest.mark.parametrize("encoding", ONE_CPU)
def test_stacks_survive_tail_calls_longjmp_and_signals(sonde, static, encoding):
    paths = {path.partition(";main;")[2]: calls
             for path, calls in sonde.paths(static.file(encoding)).items()}

    assert paths["tail"] == paths["leaf"] == 300
    assert paths[";".join(["recurse"] * 100)] == 1
    assert paths["doomed;throw"] == paths["after"] == 1
    assert sum(calls for path, calls in paths.items() if path.endswith("kill;handler")) == 1
    assert sum(calls for path, calls in paths.items() if path.endswith("getpid;[system call]")) == 1


def test_a_wrapped_ring_starts_deep_in_a_stack(sonde, static):
    trace = static.file("dense", "0").read_bytes()
    Path("ring").write_bytes(trace[len(trace) * 2 // 3:])
    decoded = decoded_addresses(sonde, "ring", "--elf", static.program)

    assert len(decoded) > 1000 and decoded == static.addresses()[-len(decoded):]
    assert sonde.report("ring", "--elf", static.program)["complete"]
    assert any(path.endswith("main;after") for path in sonde.paths("ring", "--elf", static.program))


def test_missing_code_is_a_gap_that_names_the_file(sonde, dynamic):
    Path("run.0").write_bytes(dynamic.file("uncompressed", "0").read_bytes())
    Path("run.sideband").write_text(dynamic.file().read_text().replace("libc.so", "gone.so"))
    report = sonde.report("run.0")
    paths = sonde.paths("run.0")

    assert [cause for cause in causes(report) if "gone.so.6 is missing" in cause]
    assert not report["complete"]
    assert sonde.calls("run.0")["compare"] == sonde.calls(dynamic.file())["compare"]
    assert any(re.search(r";main;\[gone.so.6\];compare$", path) for path in paths)
    assert any(path.endswith("[gone.so.6];main;after") for path in paths)


def test_a_raw_trace_takes_each_binary_with_its_bias(sonde, dynamic):
    Path("raw").write_bytes(dynamic.file("plain", "0").read_bytes())
    options = [f"--elf={path}@{start - offset:#x}"
               for start, _, offset, path in mappings_of(dynamic.prefixes["plain"])]

    assert sonde.calls("raw", *options) == sonde.calls(dynamic.file())
    assert "--elf FILE@BIAS" in sonde("report", "raw").stderr


def test_one_core_and_several_agree(sonde, static):
    command = ("tree", static.file("repeated"), "--format", "json")
    one = {min(os.sched_getaffinity(0))}

    assert sonde(*command).stdout == sonde(
        *command, preexec_fn=lambda: os.sched_setaffinity(0, one)).stdout
    assert sonde.calls(static.file("repeated"))["leaf"] == 200 * 300


def test_replay_shows_counts_call_sites_and_source(sonde, static):
    listing = sonde("replay", static.file("timed"), "--focus", "main").stdout
    assert listing.split()[:6] == ["seconds", "duration", "thread", "delta", "instructions",
                                   "function"]
    assert re.search(r" after  from main\+0x[0-9a-f]+\n", listing)
    assert re.search(r"\} throw  did not return\n", listing)

    folded = sonde("replay", static.file("timed"), "--focus", "main", "--fold").stdout
    assert "the last 2 lines, 299 more times" in folded

    code = sonde("replay", static.file(), "--instructions", "--focus", "after").stdout
    assert re.search(r"tour\.c:\d+\n", code) and re.search(r":  ret", code)
    everything = sonde("replay", static.file(), "--instructions").stdout
    assert re.search(r":  call 0x\w+  after\n", everything)


def test_a_time_is_not_taken_for_a_count_of_instructions(sonde, static):
    counted = (static.file("timed"), "--unit", "instructions")

    assert sonde.report(*counted, "--time", "100instructions..300instructions")["total"] == 200
    for option in ("--time=1us..2us", "--min-time=10ns"):
        assert "500instructions" in sonde("report", *counted, option, status=1).stderr
    sonde("annotate", "leaf", static.file("timed"), "--unit", "ns", status=1)


def test_annotate_counts_each_instruction(sonde, static):
    assert re.search(r"\b300\b.*ret", sonde("annotate", "leaf", static.file()).stdout)


def test_damage_costs_only_its_own_stretch(sonde, static):
    chance = random.Random(1)
    for _ in range(20):
        trace = bytearray(static.file("dense", "0").read_bytes())
        for _ in range(3):
            trace[chance.randrange(20, len(trace) // 2)] = chance.randrange(256)
        Path("damaged").write_bytes(trace)
        assert sonde.calls("damaged", "--elf", static.program)["after"] == 1
