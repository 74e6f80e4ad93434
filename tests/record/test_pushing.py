"""`record --push` and `sonde push`, against a receiver on loopback."""

import base64
import fcntl
import gzip
import os
import re
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest
from harness import ROOT, need, run, wait_until
from receiver import Receiver
from test_periods import ask, end_period, finish, need_perf_events, periods, start
from tracing import compile_program, nested_paths, record

sys.path.append(str(ROOT / "tests" / "reading"))
import foreign  # noqa: E402

TOKEN = "s3cr3t-t0ken-for-tests"
KEPT = ROOT / "tests" / "recordings" / "samples-v2.sonde"
SPOOL = Path("profile.sonde.unsent")


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("SONDE_PUSH_TOKEN", TOKEN + "\n")


def save(requests):
    for number, request in enumerate(requests):
        Path(f"{number}.pb.gz").write_bytes(request.body)
        yield f"{number}.pb.gz"


def unsent():
    return sorted(SPOOL.glob("*.pb.gz"))


def start_pushing(sonde, receiver, *options):
    """Of a program with probes, which has become cat."""
    Path("cat.c").write_text('#include <unistd.h>\nint main(void) { char c; '
                             'while (read(0, &c, 1) == 1 && write(1, &c, 1) == 1); }')
    sonde("cc", "gcc", "cat.c", "-o", "cat")
    recorder = start(sonde, "calls", "--every", "1000s", "--push", receiver.url, *options, "./cat")
    ask(recorder)
    return recorder


@pytest.mark.unsanitized
def test_the_server_gets_every_call_once(sonde, receiver):
    compile_program(sonde, "nested.c")
    before = time.time()
    record(sonde, 100000, options=["--every", "10ms", "--push", receiver.url, "--label",
                                   "zone=west 1&é", "--push-tenant", "team"])
    if unsent():  # on a busy machine, the recorder's last seconds may not have been enough
        sonde("push", receiver.url, SPOOL, "--push-tenant", "team")

    profiles = list(save({request.body: request for request in receiver.accepted}.values()))
    assert len(profiles) == len(periods()) and sonde.paths(*profiles) == nested_paths(100000)
    for request in receiver.accepted:
        query = request.query
        assert (request.path, query["format"], query["spyName"]) == ("/ingest", "pprof", "sonde")
        assert query["name"] == f"app{{zone=west 1&é,host={socket.gethostname()}}}"
        assert int(before) <= int(query["from"]) < int(query["until"]) <= time.time() + 1
        assert request.headers["X-Scope-OrgID"] == "team"
        assert "Authorization" not in request.headers


def test_push_sends_the_chosen_event_and_tells_of_the_others(sonde, receiver):
    Path("heap").write_bytes(foreign.HEAP)
    assert "alloc_space" in sonde("push", receiver.url, "heap").stderr
    assert "warning" not in sonde("push", receiver.url, "heap", "--event", "alloc_space").stderr
    assert [sonde.report(path)["event"] for path in save(receiver.accepted)] == [
        "bytes of inuse_space", "bytes of alloc_space"]


@pytest.mark.unsanitized
def test_pprof_has_the_time_the_duration_and_the_mappings(sonde, receiver):
    need("go")
    compile_program(sonde, "nested.c", "-no-pie")
    record(sonde)
    sonde("push", receiver.url + "/ingest/", "profile.sonde", "--label", "service_name=shop")
    assert (receiver.accepted[0].path, receiver.accepted[0].query["name"]) == ("/ingest", "shop{}")

    path, = save(receiver.accepted)
    started = sonde.json("info", "profile.sonde")["metadata"]["started"]
    assert started["nanoseconds"] and sonde.json("info", path)["metadata"]["started"] == started

    text = run("go", "tool", "pprof", "-raw", path, env={**os.environ, "TZ": "UTC"}).stdout
    assert f"Time: {started['date'].removesuffix(' UTC')}" in text and "Duration: " in text
    offset, address = (int(each, 16) for each in re.search(
        r"LOAD +(\w+) (\w+).*R E", run("readelf", "-lW", "app").stdout).groups())
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]
    assert re.search(rf"\n1: {address:#x}/\w+/{offset:#x} \S+/app {build_id}", text)
    assert "thread:" not in text


def test_the_token_reaches_only_the_server(sonde, receiver, token):
    receiver.status, receiver.reply = 401, "refused {headers}"
    compile_program(sonde, "nested.c")
    result = sonde("record", "calls", "--every", "1000s", "--push", receiver.url, "sh", "-c",
                   "./app; env; tr '\\0' '\\n' </proc/$PPID/environ")
    result.stderr += sonde("push", receiver.url, SPOOL, status=1).stderr

    assert receiver.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert "status 401" in result.stderr and len(re.findall("^PATH=", result.stdout, re.M)) == 2
    written = [sonde("info", *periods()).stdout, *(str(gzip.decompress(path.read_bytes()))
                                                   for path in unsent()),
               *(path.read_text() for path in SPOOL.glob("*.query"))]
    assert len(written) == 3 and TOKEN[:8] not in result.stdout + result.stderr + str(written)


def test_tls(sonde, token):
    need("openssl")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-keyout", "key.pem", "-out", "ca.pem", "-subj", "/CN=test", "-addext",
        "subjectAltName=IP:127.0.0.1")
    with Receiver(("ca.pem", "key.pem")) as server:
        assert "--push-ca" in sonde("push", server.url, KEPT, status=1).stderr
        other_name = server.url.replace("127.0.0.1", "localhost")
        sonde("push", other_name, KEPT, "--push-ca", "ca.pem", status=1)
        assert not server.requests

        sonde("push", server.url, KEPT, "--push-ca", "ca.pem", "--push-user", "1234")
        credentials = base64.b64encode(f"1234:{TOKEN}".encode()).decode()
        assert server.accepted[0].headers["Authorization"] == f"Basic {credentials}"
        assert sonde.rows(*save(server.accepted)).keys() == sonde.rows(KEPT).keys()


@pytest.mark.unsanitized
def test_a_server_that_hangs_holds_nothing_up(sonde, receiver):
    receiver.may_answer.clear()
    recorder = start_pushing(sonde, receiver, "--keep", "1")
    end_period(sonde)
    wait_until(lambda: receiver.requests, "a request is under way")

    for _ in range(3):
        ask(recorder)
        end_period(sonde)
    wait_until(lambda: len(unsent()) == 4 and len(periods()) == 1, "--keep has done its work")

    receiver.may_answer.set()
    wait_until(lambda: not unsent(), "all are sent")
    assert len({request.body for request in receiver.accepted}) == 4
    finish(recorder)


def test_profiles_outlast_an_outage_and_the_recorder(sonde, receiver):
    receiver.status = 503
    recorder = start_pushing(sonde, receiver, "--keep", "1", "--label", "version=1",
                             "--push-tenant", "team")
    end_period(sonde)
    end_period(sonde)
    wait_until(lambda: receiver.requests, "it has tried")
    errors = finish(recorder)
    assert errors.count("status 503") == 1 and "holds 3 unsent profiles" in errors
    assert f"sonde push {receiver.url} {SPOOL} --push-tenant team" in errors
    assert (len(unsent()), len(periods())) == (3, 1)

    receiver.status = 200
    recorder = start_pushing(sonde, receiver, "--label", "version=2")
    wait_until(lambda: not unsent(), "the next recording has sent them")
    assert ["version=1" in request.query["name"] for request in receiver.accepted] == [True] * 3
    finish(recorder)


def test_a_refused_profile_is_kept_and_does_not_block_the_next(sonde, receiver):
    receiver.status, receiver.reply = 422, "profile is too old"
    recorder = start_pushing(sonde, receiver)
    end_period(sonde)
    wait_until(lambda: receiver.requests, "it has tried")

    receiver.status = 200
    end_period(sonde)
    wait_until(lambda: receiver.accepted, "the next is sent")
    assert "profile is too old" in finish(recorder)

    if SPOOL.exists():  # it was not yet due again
        sonde("push", receiver.url, SPOOL)
    assert len({request.body for request in receiver.accepted}) == 3 and not unsent()


def test_pushing_goes_on_when_the_folder_is_deleted(sonde, receiver):
    receiver.may_answer.clear()
    recorder = start_pushing(sonde, receiver, "--keep", "1")
    end_period(sonde)
    wait_until(lambda: receiver.requests, "a request is under way")

    shutil.rmtree(SPOOL)
    receiver.may_answer.set()
    end_period(sonde)
    wait_until(lambda: len(receiver.accepted) == 2, "the next is sent")
    assert not re.search("is not pushed|cannot be deleted", finish(recorder))
    assert len(periods()) == 1


@pytest.mark.unsanitized
def test_a_profile_that_another_is_sending_is_not_counted(sonde, receiver):
    SPOOL.mkdir()
    with open(SPOOL / "first.pb.gz", "w") as profile:
        fcntl.flock(profile, fcntl.LOCK_EX)
        assert "pushed 0 profiles" in sonde("push", receiver.url, SPOOL).stderr


@pytest.mark.unsanitized
def test_an_idle_period_has_the_type_of_a_busy_one(sonde):
    need("go")
    need_perf_events(sonde)
    sonde("record", "samples", "--paused", "true")
    sonde("export", "--to", "pprof", "-o", "idle.pb.gz")
    assert sonde.report()["total"] == 0
    assert "PeriodType: cpu nanoseconds" in run("go", "tool", "pprof", "-raw", "idle.pb.gz").stdout


def test_a_server_that_is_down_or_elsewhere(sonde, receiver):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert "cannot push to" in sonde("push", url, KEPT, status=1).stderr

    receiver.status = 307
    assert "follows no redirect" in sonde("push", receiver.url, KEPT, status=1).stderr
    assert len(receiver.requests) == 1


@pytest.mark.unsanitized
@pytest.mark.parametrize("url, options, words", [
    ("ftp://127.0.0.1:{port}", "", "must be http or https"),
    ("127.0.0.1:{port}", "", "must be http or https"),
    ("http://127.0.0.1:{port}/?name=a", "", "no query"),
    ("http://me:" + TOKEN + "@127.0.0.1:{port}", "", "a password in the URL"),
    ("http://0.0.0.0:{port}", "", "unencrypted"),  # this machine too, but no loopback address
    ("http://127.0.0.1:{port}", "--label a-b=c", "is not NAME=VALUE"),
    ("http://127.0.0.1:{port}", "--label __name__=c", "is not NAME=VALUE"),
    ("http://127.0.0.1:{port}", "--label a=b,c", "no comma"),
    ("http://127.0.0.1:{port}", "--label service_name=a:b", "a service's name"),
    ("http://127.0.0.1:{port}", "--label a=b --label a=c", "given twice"),
])
def test_refusals(sonde, receiver, token, url, options, words):
    errors = sonde("record", "calls", "--every", "1s", "--push",
                   url.format(port=receiver.server_port), *options.split(), "true", status=2).stderr
    assert words in errors and TOKEN not in errors and not receiver.requests
