"""What the functions of programs/values.c are given, and what they return."""

LETTERS = "abcdefghijk"
EXACT = {
    "integers": ([-1, 65535, -3, 4000000000, -5000000000, 2**64 - 1, True, 120, -9, 10], -3),
    "reals": ([0.1, -2.5, 3, 4, 5, 6, 7, 8, 9, 10.5, 1e300], 0.1),
    "enums": (["BLUE", 6], "BLUE"),
    "strings": (['a "b"\n', "0x0", "0x8", "x" * 103 + "...", "xxx...", ""], ' "b"\n'),
    "structures": ([1, 2, 3, 4, 5, 6], None),
    "wide": ([1, 2, 3, 4, 5, 6, 7], None),
    "bit_fields": ([1, 2], None),
    "hidden": ([1, 2], None),
    "variadic": ([1, 2.5], 2),
}
NEVER_WRONG = {
    "odd": ([1, 2, 3], None),
    "cloned": ([1, 2], 77),
    "ignores": ([1, 2], None),
    "reassigns": ([1, 2], None),
    "jumps": ([2], 2),
}
OPTIONS = [word for name in [*EXACT, *NEVER_WRONG] for word in ("--args", name)]


def calls_by_name(sonde):
    calls = sonde.json("slowest", "*", "-n", "0")["calls"]
    return {call["name"].split(".")[0]: call for call in calls}


def assert_never_wrong(call, values, result):
    for name, value in zip(LETTERS, values):
        assert call["arguments"].get(name) in (value, None), call
    assert call["result"] in (result, None), call


def assert_values(sonde):
    calls = calls_by_name(sonde)
    for name, (values, result) in EXACT.items():
        known = {key: value for key, value in calls[name]["arguments"].items() if value is not None}
        assert (name, known, calls[name]["result"]) == (name, dict(zip(LETTERS, values)), result)
    for name, (values, result) in NEVER_WRONG.items():
        assert_never_wrong(calls[name], values, result)
    assert calls["odd"]["arguments"]["a"] == 1 and calls["cloned"]["arguments"]["b"] == 2
    assert list(calls["cloned"]["arguments"]) == ["unused", "s", "a", "b"]
