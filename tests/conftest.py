"""Every test that takes `sonde` runs once for each build in SONDE_BUILDS, in an empty folder."""

import os

import pytest

pytest.register_assert_rewrite("harness")

import overload  # noqa: E402
from harness import NO_HARDWARE, ROOT, SANITIZER_STATUS, Sonde  # noqa: E402

BUILDS = [ROOT / folder for folder in os.environ.get("SONDE_BUILDS", "build").split(":")]

os.environ.pop("DEBUGINFOD_URLS", None)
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


def forbid_skip_in_ci(report):
    """CI has every package, every sample and root, so a skip there would hide a test for good."""
    if os.environ.get("CI") and report.skipped and NO_HARDWARE not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"CI may skip only for want of hardware: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    forbid_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip_in_ci((yield).get_result())


def pytest_configure(config):
    config.pluginmanager.register(overload)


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
