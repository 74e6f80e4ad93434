import platform

import pytest
from harness import lacks_hardware, need, run
from pt_files import tool_command
from pt_tools import Traced


@pytest.fixture(scope="session")
def pt_tools(tmp_path_factory):
    if platform.machine() != "x86_64":
        lacks_hardware("an x86-64 processor, to step through programs on")
    need("gcc", "/usr/include/intel-pt.h", "/usr/include/Zydis/Zydis.h")
    folder = tmp_path_factory.mktemp("pt-tools")
    for name in ("encoder", "oracle"):
        run(*tool_command(name, folder / name))
    return folder


@pytest.fixture(scope="session")
def static(pt_tools, tmp_path_factory):
    return Traced(pt_tools / "encoder", tmp_path_factory.mktemp("static"), "tour", "-static")


@pytest.fixture(scope="session")
def other(pt_tools, tmp_path_factory):
    """Different code at the same addresses."""
    return Traced(pt_tools / "encoder", tmp_path_factory.mktemp("other"), "other tour", "-static",
                  "-O1", "-Dleaf=other_leaf")


@pytest.fixture(scope="session")
def dynamic(pt_tools, tmp_path_factory):
    return Traced(pt_tools / "encoder", tmp_path_factory.mktemp("dynamic"), "tour", "-Wl,-z,lazy")
