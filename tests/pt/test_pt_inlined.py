"""Inlined frames in a trace, against the single-step log and addr2line."""

import collections

import pytest
from harness import ROOT, run
from pt_tools import Traced


@pytest.fixture(scope="module")
def traced(pt_tools, tmp_path_factory):
    return Traced(pt_tools / "encoder", tmp_path_factory.mktemp("inlined"), "app", "-static",
                  source=ROOT / "tests" / "names" / "programs" / "inlined.c",
                  encodings=["timed", "interrupted"])


@pytest.mark.parametrize("encoding", ["timed", "interrupted"])
def test_each_instruction_counts_for_its_innermost_function(sonde, traced, encoding):
    counts = collections.Counter(step.address for step in traced.steps(encoding))
    names = run("addr2line", "-f", "-e", traced.program,
                input="".join(f"{address:x}\n" for address in counts)).stdout.splitlines()[::2]
    truth = collections.Counter()
    for name, count in zip(names, counts.values()):
        truth[name] += count

    arguments = [traced.file(encoding), "--unit", "instructions"]
    plain, rows = sonde.rows(*arguments), sonde.rows(*arguments, "--inlined")
    for name in ("innermost", "middle", "follows", "calls_last", "leaf", "host"):
        assert rows[name]["self"] == truth[name] > 0
    assert rows["calls_last"]["total"] == truth["calls_last"] + plain["leaf"]["total"]
    assert {name: (row["calls"], row["total"]) for name, row in plain.items()} == {
        name: (row["calls"], row["total"]) for name, row in rows.items() if "inlined" not in row}


def test_time_is_only_shared_out(sonde, traced):
    trace = traced.file("timed")
    plain, rows = sonde.rows(trace), sonde.rows(trace, "--inlined")
    assert rows["leaf"]["total"] == plain["leaf"]["total"] > rows["innermost"]["self"] > 0

    sonde("import", trace, "--inlined", "-o", "with.sonde")
    assert sonde.rows("with.sonde")["innermost"]["self"] == rows["innermost"]["self"]
    assert sonde.rows("with.sonde", "--no-inlined")["leaf"]["self"] == plain["leaf"]["self"]

    sonde("import", trace, "-o", "without.sonde")
    assert "read the trace itself" in sonde("report", "without.sonde", "--inlined").stderr
    assert "--instructions" in sonde("replay", trace, "--inlined").stderr
