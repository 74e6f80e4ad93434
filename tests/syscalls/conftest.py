import pytest
from harness import need, run
from syscall_tools import PROGRAMS


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    need("gcc")
    path = tmp_path_factory.mktemp("scenes") / "scenes"
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", PROGRAMS / "scenes.c", "-o", path)
    return path
