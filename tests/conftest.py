"""Every test that takes `sonde` runs once for each build in SONDE_BUILDS, in an empty folder."""

import os

import pytest

pytest.register_assert_rewrite("harness")

from harness import ROOT, SANITIZER_STATUS, Sonde  # noqa: E402

BUILDS = [ROOT / folder for folder in os.environ.get("SONDE_BUILDS", "build").split(":")]

os.environ["ASAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}"
os.environ["UBSAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}:halt_on_error=1:print_stacktrace=1"


@pytest.fixture(scope="session", params=BUILDS, ids=lambda build: build.name)
def build(request):
    assert (request.param / "sonde").exists(), "there is nothing to test yet: run ./dev test"
    return request.param


@pytest.fixture
def sonde(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = Sonde(build)
    yield program
    program.end_started()


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        passed, failed, errors, skipped = (len(reporter.stats.get(outcome, []))
                                           for outcome in ("passed", "failed", "error", "skipped"))
        print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")


def pytest_collection_modifyitems(items):
    def is_left_out(item):
        return item.get_closest_marker("unsanitized") and "sanitized" in item.callspec.id

    items[:] = [item for item in items if not is_left_out(item)]
