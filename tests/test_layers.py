"""Includes point one way, and one name means one thing. docs/architecture.md has the same table."""

import collections
import re

from harness import ROOT

BOTTOM = {"base", "os", "model", "symbols"}
MAY_INCLUDE = {
    "base": set(),
    "os": {"base"},
    "model": {"base"},
    "symbols": BOTTOM,
    "file": BOTTOM,
    "decode": BOTTOM | {"file", "core", "agent"},
    "input": BOTTOM | {"file", "decode"},
    "analysis": BOTTOM,
    "views": BOTTOM | {"analysis"},
    "push": BOTTOM,
    "instrument": BOTTOM | {"core", "agent"},
    "capture": BOTTOM | {"file", "decode", "analysis", "instrument", "core", "agent"},
    "bench": BOTTOM | {"capture", "analysis", "views"},
    "cli": BOTTOM | {"file", "decode", "input", "analysis", "views", "instrument", "capture",
                     "bench", "push"},
}


def includes_under(folder):
    includes = [(path.relative_to(ROOT), header)
                for path in sorted((ROOT / folder).rglob("*.[ch]"))
                for header in re.findall(r'^#include "(.+)"', path.read_text(), re.M)]
    assert includes
    return includes


def test_the_host():
    strays = [f"{path}: {header}" for path, header in includes_under("src")
              if "/" in header and header.split("/")[0] not in
              MAY_INCLUDE[path.parts[1]] | {path.parts[1]}]
    assert not strays


def test_base_knows_no_operating_system():
    standard = {"assert.h", "ctype.h", "errno.h", "inttypes.h", "limits.h", "math.h", "stdarg.h",
                "stdbool.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h"}
    for path in (ROOT / "src" / "base").glob("*.[ch]"):
        assert set(re.findall(r"^#include <(.+)>", path.read_text(), re.M)) <= standard, path


def test_the_host_shares_five_headers_with_the_probe():
    shared = {header for _, header in includes_under("src") if (ROOT / "probe" / header).exists()}
    assert shared == {"core/layout.h", "core/sleds.h", "core/qemu_region.h", "core/rtt_layout.h",
                      "agent/layout.h"}


def test_call_stacks_know_no_trace_format():
    assert all(header.startswith(("decode/flow/", "base/", "model/"))
               for _, header in includes_under("src/decode/flow"))


def test_no_live_source_knows_another():
    for path, header in includes_under("src/capture"):
        theirs = header.split("/")
        if len(path.parts) > 3 and len(theirs) > 2 and theirs[0] == "capture":
            assert theirs[1] in (path.parts[2], "perf_event", "bpf", "openocd"), f"{path}: {header}"


def test_the_probe():
    for path, header in includes_under("probe"):
        target = (ROOT / path.parent / header).resolve()
        limit = ROOT / "probe" / ("core" if path.parts[1] == "core" else "")
        assert target.is_relative_to(limit) and target.exists(), f"{path}: {header}"


def test_only_the_command_line_prints_errors():
    for path in (ROOT / "src").rglob("*.c"):
        if path.parent.name != "cli" and path.name != "memory.c":  # it has no one to return to
            assert not re.search(r"\bstderr\b|\b(perror|exit)\(", path.read_text()), path


def test_a_name_is_that_of_one_type():
    names = collections.Counter(
        name for path in (ROOT / "src").rglob("*.[ch]")
        for name in re.findall(r"^(?:struct|enum|union) (\w+) \{", path.read_text(), re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs" / "architecture.md").read_text()
    paths = re.findall(r"`((?:src|probe|tests)/[a-z0-9_/.]*)`", text)
    assert len(paths) > 40 and [path for path in paths if not (ROOT / path).exists()] == []
