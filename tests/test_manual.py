"""Runs the commands in the manual: each page's in order, in a folder with the files they name.

A fenced block tagged `sh hardware` or `sh elsewhere` needs what a test cannot have, and its page
says so. One tagged `sh setup` is what ./dev has already done. One tagged `sh tested` needs a
terminal, an emulator or a minute, and that source's own tests run its like.
"""

import os
import re
from pathlib import Path

import pytest
from harness import ROOT, need, need_root, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMAND = re.compile(r"(\$ )?(sudo )?((sonde|make|gcc|perf|go|mkdir|for|examples/\S+) .*)")
APP = """\
volatile unsigned state;
__attribute__((noinline)) void parse(void) { for (int i = 0; i < 100000; i++) state += i; }
__attribute__((noinline)) void outer(void) { parse(); state++; }
int main(void) { for (int i = 0; i < 1000; i++) outer(); return 0; }
"""


def commands_in(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S).replace("\\\n", " ")
    found = (COMMAND.fullmatch(line[4:]) for line in text.splitlines() if line.startswith("    "))
    return [(match[3], bool(match[2])) for match in found if match]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)],
                         ids=lambda page: page.stem)
def test_commands(sonde, page):
    commands = commands_in(page)
    need(*{command.split()[0] for command, _ in commands} & {"make", "perf", "go"})
    if any(needs_root for _, needs_root in commands):
        need_root("do what this page does with sudo")

    environment = {**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}", "DISPLAY": "",
                   "WAYLAND_DISPLAY": ""}
    os.symlink(ROOT / "examples", "examples")
    Path("kernel.nm").write_text("00100000 T start\n00100100 T spl0\n")
    Path("app.c").write_text(APP)
    Path("Makefile").write_text("app.o: app.c\n")
    sonde("cc", "gcc", "-O2", "-g", "app.c", "-o", "app")
    sonde("record", "calls", "./app")

    for command, _ in commands:
        run("bash", "-o", "pipefail", "-ec", command, env=environment)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_blocks(page):
    text = page.read_text()
    for target in re.findall(r"\]\(([^#):]+)[#)]", text):
        assert (page.parent / target).exists(), target
    for tag, block in re.findall(r"^```(.*)\n((?:.*\n)*?)```", text, re.M):
        if re.search(r"^(\$ )?(sudo )?sonde ", block, re.M):
            assert tag in ("sh hardware", "sh elsewhere", "sh setup", "sh tested"), block
