"""debuginfod, against a server on loopback that holds what each test gives it."""

import ctypes.util
import http.server
import os
import threading
from pathlib import Path

import pytest
from harness import lacks, need, run
from naming import build_work, need_perf_events, selves

BUILD_ID = "5011de" * 4


@pytest.fixture
def server(sonde, monkeypatch):
    """Its `files` are by kind, and `requests` lists the paths that were asked for."""
    if not ctypes.util.find_library("debuginfod"):
        lacks("libdebuginfod")
    need_perf_events(sonde)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = server.files.get(self.path.removeprefix(f"/buildid/{BUILD_ID}/"), b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = {}, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").resolve()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        run("objcopy", "--only-keep-debug", build_work(f"-Wl,--build-id=0x{BUILD_ID}"), "debug")
        run("strip", "work")
        server.files["debuginfo"] = Path("debug").read_bytes()
        yield server
        server.shutdown()


def record(sonde):
    sonde("record", "samples", "--user", "--", "./work", "split", 60)


def test_reading_fetches_a_debug_file_once_and_recording_never(sonde, server):
    assert "Top functions" in sonde("record", "--", "./work", "split", 20).stderr
    record(sonde)
    assert not server.requests

    for _ in range(2):
        assert sonde.rows()["spin"]["file"].endswith("work.c")
    assert server.requests.count(f"/buildid/{BUILD_ID}/debuginfo") == 1
    assert not any("no names" in warning for warning in sonde.report()["warnings"])


def test_perf_data_whose_binary_is_gone(sonde, server):
    need("perf")
    run("perf", "record", "-qN", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", "./work",
        "split", 60)
    assert "spin" in selves(sonde, "perf.data")

    server.files["executable"] = Path("work").read_bytes()
    os.unlink("work")
    assert sonde.rows("perf.data")["spin"]["module"] == "work"


def test_another_builds_file_is_not_used(sonde, server):
    record(sonde)
    server.files["debuginfo"] = Path(build_work(name="other")).read_bytes()
    assert "spin" not in selves(sonde)
    assert f"/buildid/{BUILD_ID}/debuginfo" in server.requests


def test_the_client_is_loaded_only_where_a_server_is_named(sonde, server, monkeypatch):
    record(sonde)
    monkeypatch.setenv("LD_DEBUG", "files")
    assert "libdebuginfod" in sonde("report").stderr
    assert "libdebuginfod" not in sonde("--version").stderr

    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert "libdebuginfod" not in sonde("report").stderr
