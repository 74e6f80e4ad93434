"""Includes point one way. docs/architecture.md has the same table."""

import re

from harness import ROOT

BOTTOM = {"base", "recording", "symbols"}
MAY_INCLUDE = {
    "base": set(),
    "recording": {"base"},
    "symbols": {"base", "recording"},
    "perf": BOTTOM,
    "sources": BOTTOM | {"perf", "core"},
    "input": BOTTOM | {"sources"},
    "analysis": BOTTOM,
    "views": BOTTOM | {"analysis"},
    "recorder": BOTTOM | {"analysis"},
    "compare": BOTTOM | {"perf", "sources", "analysis", "views"},
    "cli": BOTTOM | {"sources", "input", "analysis", "views", "recorder", "compare"},
}

# `record calls --syscalls` joins two sources.
BETWEEN_SOURCES = {("calls", "sources/syscalls/syscalls.h")}


def includes_under(folder):
    includes = [(path.relative_to(ROOT), header)
                for path in sorted((ROOT / folder).rglob("*.[ch]"))
                for header in re.findall(r'^#include "(.+)"', path.read_text(), re.M)]
    assert includes
    return includes


def test_the_host():
    for path, header in includes_under("src"):
        layer, theirs = path.parts[1], header.split("/")
        assert len(theirs) == 1 or theirs[0] in MAY_INCLUDE[layer] | {layer}, f"{path}: {header}"
        assert theirs[0] != "core" or header == "core/layout.h", f"{path}: {header}"
        if layer == theirs[0] == "sources" and path.parts[2] != theirs[1]:
            assert (path.parts[2], header) in BETWEEN_SOURCES, f"{path}: {header}"


def test_the_probe():
    for path, header in includes_under("probe"):
        target = (ROOT / path.parent / header).resolve()
        limit = ROOT / "probe" / ("core" if path.parts[1] == "core" else "")
        assert target.is_relative_to(limit) and target.exists(), f"{path}: {header}"


def test_only_the_command_line_prints_errors():
    for path in (ROOT / "src").rglob("*.c"):
        if path.parent.name != "cli" and path.name != "memory.c":  # it has no one to return to
            assert not re.search(r"\bstderr\b|\b(perror|exit)\(", path.read_text()), path
