"""The examples for the Intel SGX SDK and Open Enclave, in simulation mode where the SDK is here."""

import os
import re
import shutil
import statistics
from pathlib import Path

import pytest
from harness import ROOT, lacks_hardware, need, run

EXAMPLES = ROOT / "examples" / "enclaves"
EVENT = re.compile(r" (enter|resume|leave|suspend) time=(\d+)(?:.* function=(\w+))?")

# What edger8r puts around an ECALL.
BRIDGES = {"sgx": "sgx_ecall_seal", "openenclave": "ecall_ecall_seal"}

# So that the same functions are timed however loaded the machine is.
ADAPTIVE = ["--adaptive", "--short", "1s", "--keep-timed", "seal", "--keep-timed", "derive_key"]
MODES = pytest.mark.parametrize("mode", [[], ADAPTIVE], ids=["full", "adaptive"])


def make(sdk, *settings, **options):
    run("make", "-f", EXAMPLES / sdk / "Makefile", "SONDE=1", *settings, **options)


@pytest.fixture(scope="module", params=BRIDGES)
def built(request, tmp_path_factory):
    sdk = request.param
    if sdk == "sgx" and not os.environ.get("SGX_SDK"):
        lacks_hardware("the Intel SGX SDK, in SGX_SDK")
    need("make", "openssl", "pkg-config")
    if sdk == "openenclave" and run("pkg-config", "oeenclave-clang", status=None).returncode:
        lacks_hardware("Open Enclave, in PKG_CONFIG_PATH")

    folder = tmp_path_factory.mktemp(sdk)
    make(sdk, cwd=folder)
    return sdk, folder


@pytest.fixture
def sdk(sonde, built):
    """Its name. The example has been built in the test's own folder."""
    shutil.copytree(built[1], ".", dirs_exist_ok=True)
    return built[0]


def record(sonde, options, rounds, threads, *images):
    return sonde("record", "calls", *options, "--elf", "vault.so", "--", "./host", rounds, threads,
                 "vault.signed.so", *images)


def assert_paths(sonde, sdk, rounds, is_adaptive, ecalls=1):
    """Open Enclave has generated code for its own ECALLs and OCALLs too, which is left aside."""
    ecall = f"{BRIDGES[sdk]};ecall_seal"
    expected = {"choose_seed": 1, BRIDGES[sdk]: ecalls, ecall: ecalls,
                f"{ecall};ocall_store": ecalls, f"{ecall};seal": rounds,
                f"{ecall};seal;derive_key": rounds, f"{ecall};seal;encrypt_block": 8 * rounds}
    paths = {path: calls for path, calls in sonde.paths().items()
             if sdk == "sgx" or "seal" in path or "seed" in path}
    if is_adaptive:
        assert sonde.rows()["encrypt_block"]["counted_only"]
        del expected[f"{ecall};seal;encrypt_block"]
        paths = {path: calls for path, calls in paths.items()
                 if "encrypt_block" not in path and path != "[any path]"}

    assert paths == expected
    assert sonde.calls()["encrypt_block"] == 8 * rounds and sonde.report()["lost"] == 0


def usual_durations(sonde):
    """The median for each timed function, in a recording of one thread."""
    stack, found = [], {}
    for kind, time, name in EVENT.findall(sonde("dump").stdout):
        if kind in ("enter", "resume"):
            stack.append((name, int(time)))
        else:
            name, start = stack.pop()
            found.setdefault(name, []).append(int(time) - start)
    return {name: statistics.median(times) for name, times in found.items()}


@MODES
def test_example(sonde, sdk, mode):
    result = run(EXAMPLES / sdk / "run", *mode,
                 env={**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}"})
    assert "derive_key  work.c" in result.stdout
    assert result.stdout.startswith(run("./host", 20000, 1, "vault.signed.so").stdout)
    assert_paths(sonde, sdk, 20000, mode)
    assert sonde.report()["complete"]

    # A quarter of each round's work is the key's. Preemption spoils some rounds, but not most.
    usual = usual_durations(sonde)
    assert usual["derive_key"] / usual["seal"] == pytest.approx(0.25, abs=0.02)
    if not mode:
        assert 8 * usual["encrypt_block"] / usual["seal"] == pytest.approx(0.75, abs=0.04)


@MODES
@pytest.mark.parametrize("clock", ["auto", "counter"])
def test_threads_race_to_the_first_ecall(sonde, sdk, mode, clock):
    record(sonde, [*mode, "--clock", clock], 3000, 4)
    assert_paths(sonde, sdk, 4 * 3000, mode, ecalls=4)


@MODES
def test_several_enclaves_keep_their_names(sonde, sdk, mode):
    Path("other").mkdir()
    shutil.copy("test-key.pem", "other")
    make(sdk, "CFLAGS=-O2 -g -Dencrypt_block=decrypt_block", "vault.signed.so", cwd="other")
    record(sonde, [*mode, "--elf", "other/vault.so"], 1500, 2, "other/vault.signed.so",
           "vault.signed.so")

    calls = sonde.calls()
    assert (calls["encrypt_block"], calls["decrypt_block"]) == (48000, 24000)
    assert sorted(row["calls"] for row in sonde.report()["functions"]
                  if row["name"] == "seal") == [3000, 6000]
    assert len(sonde.report("--by", "process")["groups"]) == 3


@pytest.mark.parametrize("built", ["sgx"], indirect=True)
def test_a_build_without_the_switch_has_no_probe(sonde, sdk):
    alone = run("./host", 10, 1, "vault.signed.so").stdout
    make(sdk, "SONDE=0")
    assert not re.search("sonde_anchor|__cyg_profile", run("nm", "vault.so").stdout)
    assert run("./host", 10, 1, "vault.signed.so").stdout == alone
