"""Each optional feature works, or names its package. `./dev variants` turns each off in turn."""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import ROOT, need, run
from tracing import compile_program, nested_paths, record

sys.path.append(str(ROOT / "tests" / "syscalls"))
from syscall_tools import need_bpf  # noqa: E402


def is_off(sonde, feature):
    options = json.loads((sonde.build / "meson-info" / "intro-buildoptions.json").read_text())
    return {option["name"]: option["value"] for option in options}[feature] == "disabled"


def test_recording_and_compressed_debug_information(sonde):
    """libdeflate only makes that faster."""
    compile_program(sonde, "nested.c", "-gz")
    record(sonde)
    assert sonde.paths() == nested_paths() and sonde.rows()["outer"]["file"].endswith("nested.c")


@pytest.mark.parametrize("feature, prefix, package", [
    ("zydis", "", "libzydis-dev"), ("capstone", "aarch64-linux-gnu-", "libcapstone-dev")])
def test_disassembly(sonde, feature, prefix, package):
    need(f"{prefix}gcc")
    Path("app.c").write_text("void work(void) {}\n")
    run(f"{prefix}gcc", "-O1", "-static", "-nostdlib", "-e", "work", "app.c", "-o", "app")
    Path("samples").write_text(re.search(r"(\w+) T work", run(f"{prefix}nm", "app").stdout)[1])
    assert sonde.rows("samples", "--elf", "app")["work"]["self"] == 1

    result = sonde("annotate", "work", "samples", "--elf", "app")
    assert (package in result.stderr) == is_off(sonde, feature)
    assert bool(re.search(r"\bret\b", result.stdout)) != is_off(sonde, feature)


def test_system_calls(sonde):
    if is_off(sonde, "bpf"):
        assert "libbpf-dev" in sonde("record", "syscalls", "true", status=125).stderr
    else:
        need_bpf()
        sonde("record", "syscalls", "true")
        assert sonde.calls()["exit_group"] == 1


def test_serving_the_page(sonde):
    process = sonde.start("view", "--serve", "--no-open", ROOT / "tests/recordings/calls-v2.sonde")
    if is_off(sonde, "serve"):
        assert process.wait() == 1 and "libmicrohttpd-dev" in process.stderr.read()
    else:
        assert process.stdout.readline().startswith("http://127.0.0.1:")


def test_pushing(sonde):
    """A folder with nothing to send needs libcurl, and no server."""
    result = sonde("push", "http://127.0.0.1:1", ".", status=None)
    if is_off(sonde, "push"):
        assert result.returncode == 1 and "libcurl4-openssl-dev" in result.stderr
    else:
        assert result.returncode == 0 and "libcurl" not in run("ldd", sonde.path).stdout
