"""The SGX port with a stand-in for the SDK, and several enclaves in one process."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run
from tracing import FLAGS, PROGRAMS

SDK_HEADERS = {
    "sgx_error.h": "typedef int sgx_status_t;\n#define SGX_SUCCESS 0\n",
    "sgx_thread.h": "uintptr_t sgx_thread_self(void);\n",
    "sgx_trts.h": "int sgx_is_outside_enclave(const void *, size_t);\n",
}
BOTH = ["--elf", "one.so", "--elf", "two.so"]
ADAPTIVE = ["--adaptive", "--short", "1s"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Two images with one layout, so that only their build ids tell them apart."""
    folder = tmp_path_factory.mktemp("enclaves")
    for name, text in SDK_HEADERS.items():
        (folder / name).write_text(text)

    def gcc(*arguments):
        run("gcc", *FLAGS, f"-I{ROOT}/include", "-I.", *arguments, cwd=folder)

    inside = ["-fPIC", "-fvisibility=hidden", "-finstrument-functions"]
    gcc(*inside, "-Wall", "-Wextra", "-Werror", "-c", ROOT / "probe/ports/sgx/enclave.c")
    for image, leaf, build_id in [("one", "one", "sha1"), ("two", "two", "sha1"),
                                  ("nameless", "one", "none")]:
        gcc(*inside, "-shared", f"-DLEAF_NAME=leaf_{leaf}", f"-Wl,--build-id={build_id}",
            PROGRAMS / "stand_in_enclave.c", "enclave.o", "-o", f"{image}.so")
    gcc("-rdynamic", PROGRAMS / "stand_in_host.c", ROOT / "probe/host/host.c", "-o", "host")

    shutil.copy(folder / "one.so", folder / "again.so")
    assert len({run("nm", "-n", "-P", folder / name).stdout.replace("leaf_two", "leaf_one")
                for name in ("one.so", "two.so")}) == 1
    return folder


@pytest.fixture(autouse=True)
def images(sonde, built):
    for path in [*built.glob("*.so"), built / "host"]:
        shutil.copy(path, ".")


def record(sonde, options, order="together", calls=10, images=("one", "two"), **run_options):
    return sonde("record", "calls", *options, "--", "./host", order, calls,
                 *[f"./{image}.so" for image in images], **run_options)


def calls_by_module(report):
    return {(row["module"], row["name"]): row["calls"] for row in report["functions"]}


def calls_in(module, leaf, calls, loads=1):
    return {(module, "constructor"): loads, (module, "ecall"): loads, (module, leaf): calls,
            (module, "destructor"): loads}


def codes(report):
    return {each["code"] for each in report["diagnostics"]}


@pytest.mark.parametrize("order", ["together", "in-turn"])
@pytest.mark.parametrize("mode", [[], ADAPTIVE], ids=["full", "adaptive"])
def test_each_keeps_its_names(sonde, order, mode):
    record(sonde, [*BOTH, *mode], order, 200000, ["one", "two", "again"])
    report = sonde.report()
    assert calls_by_module(report) == {**calls_in("one.so", "leaf_one", 800000, loads=2),
                                       **calls_in("two.so", "leaf_two", 400000)}
    assert report["complete"] and report["total"] > 0

    groups = sonde.report("--by", "process")["groups"]
    assert sorted((row["name"], row["calls"]) for group in groups for row in group["functions"]
                  if row["name"].startswith("leaf")) == [
        ("leaf_one", 200000), ("leaf_one", 600000), ("leaf_two", 400000)]
    if mode:
        assert sonde.rows()["leaf_two"]["counted_only"] and "no-sampler" in codes(report)


def test_names_can_be_given_later(sonde):
    assert record(sonde, []).stderr.count("whose build id is") == 2
    calls = sonde.calls(*BOTH)
    assert (calls["leaf_one"], calls["leaf_two"]) == (10, 20)
    assert "no-symbols" not in codes(sonde.report(*BOTH))


def test_one_image_does_not_name_another(sonde):
    build_id = run("readelf", "-n", "two.so").stdout.split("Build ID: ")[1].split()[0]
    assert build_id in record(sonde, ["--elf", "one.so"]).stderr

    calls = calls_by_module(sonde.report())
    assert calls["one.so", "leaf_one"] == 10
    assert sorted(count for (module, name), count in calls.items()
                  if module == f"enclave-{build_id[:8]}" and "0x" in name) == [1, 1, 1, 20]
    assert sonde.calls("--elf", "two.so")["leaf_two"] == 20


def test_with_no_build_id_the_anchor_serves(sonde):
    record(sonde, ["--elf", "nameless.so"], images=["nameless"])
    assert calls_by_module(sonde.report()) == calls_in("nameless.so", "leaf_one", 10)


def test_the_host_may_have_probes_too(sonde):
    sonde("cc", "gcc", *FLAGS, "-rdynamic", PROGRAMS / "stand_in_host.c",
          f"-L{sonde.build}/probe", "-lsonde-host", "-o", "host")
    record(sonde, BOTH)
    assert sonde.paths() == {"main": 1, "main;enter": 2, "constructor": 2, "destructor": 2,
                             "ecall": 2, "ecall;leaf_one": 10, "ecall;leaf_two": 20}


def test_where_it_may_not_read_the_processors_clock_it_gets_the_counter(sonde):
    record(sonde, BOTH, env={**os.environ, "SGX1": "1"})
    assert "counter" in sonde.json("info")["facts"]["clock"]
    assert sonde.calls()["leaf_two"] == 20


def test_samples_own_up_to_missing_it(sonde):
    record(sonde, ADAPTIVE)
    assert len({"enclave-unsampled", "no-sampler"} & codes(sonde.report())) == 1


def test_with_no_recorder_it_runs_as_it_is(sonde):
    Path("junk").write_bytes(b"precious" * 4096)
    for environment in ({}, {"SONDE_REGION": "missing"}, {"SONDE_REGION": "junk"}):
        result = run("./host", "together", 10, "./one.so", "./two.so", env=environment)
        assert result.stdout + result.stderr == ""
    assert Path("junk").read_bytes() == b"precious" * 4096


def test_a_region_inside_the_enclave_is_refused(sonde):
    result = record(sonde, BOTH, env={**os.environ, "ALL_IS_INSIDE": "1"}, status=125)
    assert "no enclave attached" in result.stderr


def test_a_host_with_no_room_for_the_region_says_so(sonde):
    sonde("record", "calls", *BOTH, "--", "sh", "-c",
          "ulimit -v 500000; exec ./host together 1 ./one.so")
    assert "buffer-unmapped" in codes(sonde.report())
