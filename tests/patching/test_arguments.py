"""`record calls --args`."""

import json
import shutil

import pytest
from harness import lacks_hardware, run
from patching import OWN_PROGRAMS, build
from tracing import compile_program, record
from value_checks import OPTIONS, assert_never_wrong, assert_values, calls_by_name


def fields_of(sonde, code):
    return [each["fields"] for each in sonde.report()["diagnostics"] if each["code"] == code]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2"), ("clang", "-O0"),
    ("gcc", "-O2 -gdwarf-4 -gsplit-dwarf")])
def test_each_kind_of_value(sonde, compiler, flags):
    build("values.c", compiler=compiler, flags=flags.split())
    assert record(sonde, options=OPTIONS).stdout == run("./app").stdout
    assert_values(sonde)


@pytest.mark.parametrize("compiler, level", [("g++", "-O2"), ("g++", "-O0"), ("clang++", "-O0")])
def test_classes(sonde, compiler, level):
    build("values.cc", compiler=compiler, flags=[level, "-std=c++17"])
    record(sonde, options=["--args", "Counter::add", "--args", "*_owner", "--args", "*packed<*"])
    calls = {name.split("(")[0]: call for name, call in calls_by_name(sonde).items()}

    added = calls["Counter::add"]
    assert (added["arguments"]["mode"], added["arguments"]["a"]) == ("careful", 1)
    assert list(calls["packed<int, long>"]["arguments"].values()) == [1, 2]
    if level == "-O0":
        assert added["result"] == 41 and list(added["arguments"]) == ["this", "step", "mode", "a"]
    for name in ("takes_owner", "gives_owner"):
        assert (calls[name]["arguments"]["a"], calls[name]["arguments"]["b"]) == (1, 2)


@pytest.mark.unsanitized
@pytest.mark.parametrize("level", ["0", "2"])
def test_rust(sonde, level):
    if not shutil.which("rustc"):
        lacks_hardware("the Rust toolchain")
    run("rustc", "-g", f"-Copt-level={level}", OWN_PROGRAMS / "values.rs", "-o", "app")
    record(sonde, options=["--args", "values::*"])
    calls = {name.split("::")[1]: call for name, call in calls_by_name(sonde).items()}

    assert calls["scalars"]["arguments"] == {"a": 1, "b": 2, "c": -3}
    assert_never_wrong(calls["scalars"], [], 7)
    assert_never_wrong(calls["slices"], [1, 2], None)
    assert_never_wrong(calls["gives_string"], [1, 2], None)


def test_with_no_debug_information(sonde):
    build("values.c", flags=["-g0", "-O0"])
    record(sonde, options=["--args", "malloc", "--args", "getenv@libc", "--args", "hidden",
                           "--args", "reals:(float x, double, int n) float",
                           "--args", "enums:(" + ", ".join(["str"] * 16) + ")"])
    calls = sonde.json("slowest", "*", "-n", "0")["calls"]
    values = [(call["arguments"], call["result"]) for call in calls]

    assert ({"x": 0.1, "arg2": -2.5, "n": 3}, 0.1) in values
    assert ({"name": "NO_SUCH_VARIABLE"}, "0x0") in values
    assert {"size": 12345} in [arguments for arguments, _ in values]
    assert [each["count"] for each in fields_of(sonde, "arguments-unknown")] == [1]


def test_views_filters_and_probes(sonde):
    compile_program(sonde, "slow_calls.c")
    record(sonde, options=["--args", "handle", "--adaptive", "--no-sampler", "--frequent", "50"])
    assert sonde.calls().items() >= {"main": 1, "handle": 1000, "parse": 2000, "fetch": 1}.items()

    sonde("import", "profile.sonde", "profile.sonde", "--hide", "parse", "-o", "twice.sonde")
    calls = sonde.json("slowest", "handle", "twice.sonde", "-n", "0", "--focus", "handle")["calls"]
    assert sorted((call["arguments"]["id"], call["result"]) for call in calls) == sorted(
        2 * [(number, 2 * number) for number in range(1000)])

    assert "handle(id=700) = 1400" in sonde("slowest", "handle").stdout
    assert "handle(id=700) {" in sonde("replay").stdout
    assert " result=1400" in sonde("dump").stdout
    events = json.loads(sonde("export", "--to", "chrome").stdout)["traceEvents"]
    assert {"id": 700} in [each.get("args") for each in events if each["ph"] == "B"]
    assert {"return": 1400} in [each.get("args") for each in events if each["ph"] == "E"]


def test_args_is_not_advised_to_one_who_used_it(sonde):
    build("slow_calls.c")
    record(sonde, options=["--args", "handle", "--patch", "parse"])

    assert "--args" not in sonde("slowest", "handle").stdout
    text = " ".join(sonde("slowest", "parse").stdout.split())
    assert "--args" not in text and "the recording asked for those of handle." in text

    record(sonde, options=["--patch", "parse"])
    assert "Record with --args" in sonde("slowest", "parse").stdout


def test_in_a_ring(sonde):
    build("slow_calls.c")
    record(sonde, "20000", options=["--args", "handle", "--ring", "64K"])
    calls = [call for call in sonde.json("slowest", "handle", "-n", "0")["calls"] if call["whole"]]
    assert 500 < len(calls) < 10000
    assert sorted(call["arguments"]["id"] for call in calls) == [*range(20000 - len(calls), 20000)]


def test_handlers_and_filters(sonde):
    """Signals come between a call's values and its enter; and then a filter forbids strings."""
    build("interrupted_values.c")
    record(sonde, options=["--args", "echo"])
    calls = sonde.json("slowest", "echo", "-n", "0")["calls"]
    whole = [call for call in calls if call["arguments"] and call["result"] is not None]

    assert sum(call["arguments"]["a"] < 0 for call in whole) > 0
    assert sum(call["arguments"]["a"] > 0 for call in whole) == 5000
    for call in whole:
        assert call["result"] == call["arguments"]["a"] == -call["arguments"]["b"]
    assert max(calls, key=lambda call: call["start"])["arguments"]["text"].startswith("0x")
    assert fields_of(sonde, "strings-unread") == [{}]


@pytest.mark.parametrize("options, complaint", [
    ([], "of which functions?"),
    (["f:(int, word)"], "no type at 'word)'"),
    (["f:(int"], "a ) is missing"),
    ([":(int)"], "lacks its function"),
])
def test_wrong_usage(sonde, options, complaint):
    assert complaint in sonde("record", "calls", "--args", *options, "--", "true", status=2).stderr
