"""Each system boots once, and runs every test. `sonde` is root there, and `user` is not."""

import shutil

import pytest
from images import SYSTEMS, USER
from machine import Guest, Machine

PARANOID = "/proc/sys/kernel/perf_event_paranoid"


@pytest.fixture(scope="session", params=SYSTEMS, ids=str)
def machine(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("system")
    machine = Machine(request.param, folder)
    try:
        machine.read_line(b"@ready")
        shutil.rmtree(folder)
        yield machine
    finally:
        machine.stop()


@pytest.fixture
def sonde(machine):
    return Guest(machine, "root")


@pytest.fixture
def user(machine):
    return Guest(machine, USER)


@pytest.fixture
def paranoid(machine):
    """Sets kernel.perf_event_paranoid until the test ends."""
    default = machine.shell(f"cat {PARANOID}").stdout.strip()
    yield lambda level: machine.shell(f"echo {level} >{PARANOID}")
    machine.shell(f"echo {default} >{PARANOID}")


@pytest.fixture(params=["root", "user"])
def anyone(request, machine, paranoid):
    """Root, and then a user on a machine that allows what most distributions do."""
    paranoid(2)
    return Guest(machine, "root" if request.param == "root" else USER)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def applies(item):
        mark = item.get_closest_marker("only_on")
        return not mark or str(item.callspec.params["machine"]).startswith(mark.args)

    items[:] = filter(applies, items)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(str(item.callspec.params["machine"])))
