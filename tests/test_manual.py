"""Runs the commands in the manual: each page's in order, in a folder with the files they name.

Every indented block is commands; in one with `$ ` prompts, the other lines are their output, which
must be what they print but for the figures. Any other text is fenced. A fence may hold commands
only if it is tagged `sh hardware` or `sh elsewhere`, for what a test cannot have, or `sh setup`,
which test_install.py runs.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, need, run
from terminal import Terminal
from transcripts import stale_lines

sys.path += [str(ROOT / "tests" / area) for area in ("samples", "swo")]
from cortex import pc  # noqa: E402
from sampling import build_firmware, need_perf_events, prepare_mach  # noqa: E402

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```", re.M)
APP = """\
volatile unsigned state;
__attribute__((noinline)) void parse(void) { for (int i = 0; i < 100000; i++) state += i; }
__attribute__((noinline)) void outer(void) { parse(); state++; }
int main(void) { for (int i = 0; i < 1000; i++) outer(); return 0; }
"""
APP_WITH_SYSTEM_CALLS = """\
#include <unistd.h>
volatile int state;
__attribute__((noinline)) void inner(void) { state = getuid(); }
__attribute__((noinline)) void outer(void) { state = getppid(); inner(); state = fchdir(-1); }
int main(void) { outer(); return 0; }
"""


def commands_in(page):
    """Each with the lines that it is shown to print."""
    text = FENCE.sub("", page.read_text()).replace("\\\n", " ")
    commands = []
    for block in re.findall(r"(?<=\n\n)(?:    .*\n\n?)+", text):
        lines = [line[4:] for line in block.splitlines() if line]
        for line in lines:
            if line.startswith("$ "):
                commands.append((line[2:], []))
            elif lines[0].startswith("$ "):
                commands[-1][1].append(line)
            elif "──►" not in line:  # a diagram
                commands.append((line, []))
    return commands


def define_sudo():
    """So that it finds the build under test, and asks for no password."""
    if os.geteuid() == 0:
        return 'sudo() { "$@"; }'
    if not shutil.which("sudo") or run("sudo", "-n", "true", status=None).returncode:
        pytest.skip("this page uses sudo, which wants a password here, or is missing")
    kept = " ".join(f'{name}="${name}"' for name in ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS"))
    return f'sudo() {{ command sudo -n env {kept} "$@"; }}'


def prepare(sonde, page, script):
    """Makes what the page takes its reader to have."""
    need(*re.findall(r"(?:^|-- )(make|perf|go|qemu-\S+) ", script, re.M))
    if re.search(r"^(perf record|sonde record samples)", script, re.M):
        need_perf_events(sonde)

    os.symlink(ROOT / "examples", "examples")
    Path("kernel.nm").write_text("00100000 T start\n00100100 T spl0\n")
    Path("app.c").write_text(APP_WITH_SYSTEM_CALLS if page.stem == "syscalls" else APP)
    Path("Makefile").write_text("app.o: app.c\n")
    sonde("cc", "gcc", "-O2", "-g", "app.c", "-o", "app")
    sonde("record", "calls", "./app")

    if page.stem == "gdb":
        build_firmware("cortex-m", name="firmware.elf")
    elif page.stem == "mach":
        shutil.copy(prepare_mach() / "gnumach", ".")
    elif page.stem == "walkthroughs":
        need("openocd", "arm-none-eabi-gcc", "/usr/include/unicorn/unicorn.h", "qemu-system-arm")
    elif page.stem == "swo":
        need("openocd", "arm-none-eabi-gcc", "/usr/include/unicorn/unicorn.h")
        run("make", "-f", "examples/cortex-m/Makefile", "kem.elf")
        main = re.search(r"(\w+) T main", run("arm-none-eabi-nm", "kem.elf").stdout)[1]
        Path("capture.bin").write_bytes(pc(int(main, 16)) * 100)


def watch(command, environment):
    settings = [f"{name}={environment[name]}" for name in ("PATH", "ASAN_OPTIONS")]
    with Terminal("env", *settings, *shlex.split(command)) as terminal:
        terminal.wait_for("parse")
        terminal.press("q")
        terminal.wait_for(r"status (0|143)$")


@pytest.mark.parametrize("page", [
    pytest.param(page, id=page.stem,
                 marks=[pytest.mark.unsanitized] * (page.stem in ("bench", "mach", "walkthroughs")))
    for page in PAGES if commands_in(page)])
def test_commands(sonde, page):
    commands = commands_in(page)
    script = "\n".join(command for command, _ in commands)
    sudo = define_sudo() if re.search(r"^sudo ", script, re.M) else ""
    prepare(sonde, page, script)

    # ASan would rather be the first library, and one page preloads the simulated probe.
    environment = {**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}", "DISPLAY": "",
                   "WAYLAND_DISPLAY": "",
                   "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    for command, shown in commands:
        if command.startswith("sonde top "):
            watch(command, environment)
        else:
            result = run("bash", "-o", "pipefail", "-ec", f"{sudo}\n{command}", env=environment,
                         stderr=subprocess.STDOUT, errors="replace", status=None)
            assert result.returncode == 0, f"{command}\n{result.stdout}"
            assert stale_lines(shown, result.stdout) == [], f"{command}\n{result.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_blocks(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\(([^#):]*)#?([^):]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]

    for tag, block in FENCE.findall(text):
        if tag.startswith("sh") or re.search(r"^(\$ )?(sudo )?sonde ", block, re.M):
            assert tag in ("sh hardware", "sh elsewhere", "sh setup"), block


def test_each_sources_page_opens_with_an_example(sonde):
    listed = sonde("record", "--help").stdout.partition("\nSources")[2].partition("\n\n")[0]
    sources = re.findall(r"^  (\w+)", listed, re.M)
    assert len(sources) >= 6
    for source in sources:
        opening = "\n".join((ROOT / "docs" / f"{source}.md").read_text().splitlines()[:12])
        assert re.search(rf"sonde record {source} .*sonde report", opening, re.S), source
        assert f"(docs/{source}.md)" in (ROOT / "README.md").read_text()
        for command in ("record", "top"):
            examples = sonde(command, source, "--help").stdout.partition("Examples:\n")[2]
            shown = "calls" if (command, source) == ("top", "pt") else source  # it has no top
            assert examples.strip().startswith(f"sonde {command} {shown} ")
