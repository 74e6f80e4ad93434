"""What the tests of `sonde record` with no source share."""

import re

from harness import ROOT

MEMBER = ROOT / "tests" / "systems" / "programs" / "member.c"


def top_functions(messages):
    """The names and percentages that a recording ended with."""
    table = messages.partition("Top functions")[2]
    rows = re.findall(r"^ +([\d.]+)%  (.+?)(?:  .*)?$", table, re.M)
    return [(name, float(share)) for share, name in rows]


def codes(sonde):
    return {each["code"] for each in sonde.report()["diagnostics"]}
