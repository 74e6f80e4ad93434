"""sonde diff --run. Verdicts are asserted only on exact counts: unit/gate_test.c has the rest."""

import json
import os
import platform
import signal
import sys
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, need, wait_until
from tracing import compile_program

sys.path.append(str(ROOT / "tests" / "samples"))
from sampling import need_perf_events  # noqa: E402

PATIENT = ("--duration", f"{PATIENCE}s")


@pytest.fixture
def compare(sonde):
    """With nested.c as ./app, and a folder for temporary files that must be left empty."""
    def call(before, after, *options, **run_options):
        return sonde("diff", "--run", before, "--run", after, *PATIENT, *options,
                     env={**os.environ, "TMPDIR": "scratch"}, **run_options)

    compile_program(sonde, "nested.c")
    os.mkdir("scratch")
    yield call
    assert os.listdir("scratch") == []


def test_a_gate_on_calls(sonde, compare):
    calls = ("--function", "leaf", "--measure", "calls", "--format", "json", "--fail-above")
    noisy = "sh -c 'echo out; echo err >&2; cat >>input; ./app 11'"
    result = compare("./app 10", noisy, *calls, 5, "--save", "kept", status=3, input="typed")
    diff = json.loads(result.stdout)

    assert result.stderr == "sonde: the calls of leaf grew by 10.0%, which is above 5%\n"
    assert Path("input").read_text() == ""
    assert (diff["run"]["pairs"], diff["run"]["stopped_by"]) == (3, "verdict")
    assert diff["after"]["command"] == noisy
    assert diff["gate"]["rows"] == [{"name": "leaf", "before": 110, "after": 121, "percent": 10,
                                     "interval": [10, 10], "verdict": "fail", "runs_needed": None}]

    again = json.loads(sonde("diff", "kept/before", "kept/after", *calls, 10).stdout)
    assert (again["before"]["runs"], again["gate"]["verdict"]) == (3, "pass")
    assert "earlier runs" in compare("./app", "./app", "--save", "kept", status=1).stderr


@pytest.mark.unsanitized
def test_each_pair_has_both_sides_in_random_order(compare):
    """Pairs in one order throughout would come once in five hundred million times."""
    before, after = (f"sh -c 'printf {letter} >>order; exec ./app'" for letter in "ba")
    compare(before, after, "--record", "calls", "--max-pairs", 30, "--precision", 0)
    order = Path("order").read_text()
    assert len(order) == 60 and {order[i:i + 2] for i in range(0, 60, 2)} == {"ab", "ba"}


@pytest.mark.unsanitized
def test_a_gate_on_instructions(sonde):
    need(f"qemu-{platform.machine()}")
    options = ("--measure", "instructions", "--fail-above", 0, *PATIENT, "--require-evidence")
    assert "Verdict: pass" in sonde("diff", "--run", "true", "--run", "true", *options).stdout
    sonde("diff", "--run", "seq 1", "--run", "seq 9", *options, status=3)
    for hidden in ("env true", "sh -c '(:); :'"):
        assert "cannot count" in sonde("diff", "--run", "true", "--run", hidden, *options,
                                       status=1).stderr


def test_too_few_pairs_are_inconclusive(sonde, compare):
    need_perf_events(sonde)
    busy = "dd if=/dev/zero of=/dev/null bs=1 count=100000"
    diff = json.loads(compare(busy, busy, "--max-pairs", 1, "--fail-above", 5, "--format", "json",
                              "--require-evidence", status=4).stdout)
    assert diff["run"]["record"] == "samples" and diff["unit"] in ("ns", "cycles")
    assert diff["gate"]["verdict"] == "inconclusive" and diff["gate"]["runs_needed"] == 10

    compare("./app", "./app", "--record", "calls", "--max-pairs", 1, "--require-evidence", status=4)


def test_a_misspelt_function_ends_it_early(compare):
    result = compare("./app", "./app", "--record", "calls", "--function", "laef", "--fail-above",
                     1000, status=3)
    assert "did you mean leaf?" in result.stderr and "Ran 6 pairs" in result.stdout
    assert "stopped because the gate cannot be judged" in result.stdout


def test_a_command_that_fails(compare):
    once = ("--record", "calls", "--max-pairs", 1)
    failing = "sh -c './app; echo no such input >&2; exit 7'"
    result = compare("./app", failing, *once, status=1)
    assert "the command after" in result.stderr and "status 7: no such input" in result.stderr
    assert result.stdout == ""
    assert "exit status 7" in compare("./app", failing, *once, "--ignore-failure").stderr

    crashing = "sh -c './app; kill -SEGV $$'"
    assert "SIGSEGV" in compare(crashing, "./app", *once, "--ignore-failure", status=1).stderr
    assert "cannot run ./absent" in compare("./app", "./absent", *once, status=1).stderr


def test_an_incomplete_run_is_taken_again_and_cannot_pass(compare):
    options = ("--record", "calls --max-size 32K", "--function", "leaf", "--measure", "calls",
               "--fail-above", 10**9, "--format", "json")
    once = "sh -c 'if mkdir long; then ./app 100000; else ./app; fi'"
    diff = json.loads(compare("./app", once, *options).stdout)
    assert "runs-repeated" in [each["code"] for each in diff["diagnostics"]]
    assert diff["gate"]["rows"][0]["percent"] == 0
    assert "incomplete" in compare("./app", "./app 100000", *options, status=3).stderr


def test_the_time_limit_ends_a_command_that_hangs(compare):
    result = compare("sleep 1000", "sleep 1000", "--record", "calls", "--duration", "100ms",
                     status=1)
    assert "did not both end within 100 ms" in result.stderr


def test_an_interrupt_ends_the_run_and_shows_what_is_known(sonde, compare):
    """It comes in the second half of a pair, so the first half has to be left out too."""
    Path("side").write_text("./app; echo >>runs\n"
                            "if [ $(wc -l <runs) = 4 ]; then echo $$ >pid; exec sleep 1000; fi\n")
    process = sonde.start("diff", "--run", "sh side", "--run", "sh side", "--record", "calls",
                          "--save", "kept", "--format", "json", *PATIENT)
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text(), "the fourth run began")
    process.send_signal(signal.SIGTERM)
    output, errors = process.communicate(timeout=PATIENCE)

    diff = json.loads(output)
    assert process.returncode == 128 + signal.SIGTERM
    assert diff["run"]["pairs"] == diff["before"]["runs"] == diff["after"]["runs"] == 1
    assert "was ended unfinished after" in errors
    assert os.listdir("kept/before") == os.listdir("kept/after") == ["00001.sonde"]
    wait_until(lambda: not os.path.exists(f"/proc/{int(Path('pid').read_text())}/cwd"), "it ended")


def test_wrong_usage(sonde):
    both = ("--run", "a", "--run", "b")
    for arguments, complaint in [
        (["--run", "a"], "give --run twice"),
        (["--run", "a", "input", "--run", "b"], "put quotes around"),
        (["--run", "a | b", "--run", "b"], "sh -c"),
        ([*both, "--record", "sample"], "no source 'sample'"),
        ([*both, "--record", "calls --background"], "--background"),
    ]:
        assert complaint in sonde("diff", *arguments, status=2).stderr
    result = sonde("diff", *both, "--record", "calls --fast", status=1)
    assert "unknown option --fast" in result.stderr
