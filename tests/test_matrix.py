"""Every view of every source: it works and agrees with the report, or it says why it cannot."""

import json
import re
from pathlib import Path

import pytest
from harness import ROOT

RECORDINGS = ROOT / "tests" / "recordings"
SEEDS = ROOT / "tests" / "fuzz" / "inputs"

PROFILES = {
    "calls": [RECORDINGS / "calls-v1.sonde"],
    "adaptive": [RECORDINGS / "adaptive-v2.sonde"],
    "syscalls": [RECORDINGS / "syscalls-v1.sonde"],
    "swo": [RECORDINGS / "swo-v1.sonde"],
    "samples": [RECORDINGS / "samples-v1.sonde"],
    "gdb": [RECORDINGS / "gdb-v1.sonde"],
    "pt": [RECORDINGS / "pt-v1.sonde.archive"],
    "waits": [SEEDS / "sonde" / "waits", "--show", "both"],
    "enclave": [SEEDS / "enclave" / "one-call", "--raw"],
    "teeperf": [SEEDS / "teeperf" / "plain"],
    "optee": [SEEDS / "optee" / "plain"],
    "itm": [SEEDS / "swo" / "bare", "--input-format", "swo"],
    "perf": [SEEDS / "perf" / "kernel"],
    "gmon": [SEEDS / "gmon" / "shared-bin"],
    "addresses": [SEEDS / "addresses" / "plain"],
}
EXPORTS = ["folded", "svg", "pprof", "chrome", "speedscope", "callgrind", "dot", "gmon"]
VIEWS = {
    "table": ["report"], "csv": ["report", "--format", "csv"],
    "threads": ["report", "--by", "thread"], "tree": ["tree"], "callers": ["callers", "*"],
    "annotate": ["annotate", "TOP"], "replay": ["replay"], "info": ["info"], "dump": ["dump"],
    "view": ["view", "--no-open", "-o", "out"],
    **{name: ["export", "--to", name, "-o", "out"] for name in EXPORTS},
}

# What a profile cannot support. These recordings are kept without their binaries, so of them only
# the archive can be annotated; reading/test_annotate.py has the others.
REFUSED = {
    "annotate": set(PROFILES) - {"pt"},
    **dict.fromkeys(["tree", "callers"], {"syscalls", "itm", "perf", "gmon", "addresses"}),
    **dict.fromkeys(["replay", "chrome"], {"syscalls", "perf", "gmon", "addresses"}),
}


@pytest.mark.parametrize("profile", PROFILES)
def test_every_view(sonde, profile):
    arguments = PROFILES[profile]
    report = sonde.report(*arguments)
    total, top = report["total"], report["functions"][0]["name"]
    assert total > 0

    refused = set()
    for view, command in VIEWS.items():
        Path("out").unlink(missing_ok=True)
        result = sonde(*[word.replace("TOP", top) for word in command], *arguments, status=None)
        if result.returncode:
            assert result.returncode == 1
            assert re.search(r"^sonde: .+\n  .+\n\Z", result.stderr, re.M)
            refused.add(view)
        else:
            assert result.stdout or Path("out").stat().st_size
    assert refused == {view for view, profiles in REFUSED.items() if profile in profiles}

    stacks = sonde("export", "--to", "folded", *arguments).stdout
    assert sum(int(line.split()[-1]) for line in stacks.splitlines()) == total
    assert sonde.report(arguments[0], *arguments)["total"] == pytest.approx(2 * total, abs=10)

    kept = [word for word in arguments if word in ("--raw", "--show", "both")]
    sonde("import", *arguments, "-o", "copy.sonde")
    assert sonde.report("copy.sonde", *kept)["total"] == total
    change = json.loads(sonde("diff", arguments[0], *arguments, "--format", "json").stdout)["total"]
    assert (change["before"], change["change"]) == (total, 0)
