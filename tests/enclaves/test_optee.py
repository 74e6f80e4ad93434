"""
The OP-TEE port and its example: on a stand-in, with OP-TEE's kit, and under OP-TEE in QEMU.

docs/optee.md has the variables. The core must have CFG_FTRACE_SUPPORT=y. More is tested with:

    TA_DEV_KIT_DIR_32, CROSS_COMPILE32                    its kit for 32-bit applications
    TA_DEV_KIT_DIR_NO_COUNTER, OPTEE_FIRMWARE_NO_COUNTER  a core without that option, and its kit
"""

import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, lacks_hardware, need, run
from tracing import PROGRAMS

EXAMPLE = ROOT / "examples" / "enclaves" / "optee"
UUID = "3f1c9a52-7d04-4b6e-9c31-58e2a70d64bf"
KIT = ["TA_DEV_KIT_DIR", "TEEC_EXPORT", "CROSS_COMPILE"]
GUEST = [*KIT, "OPTEE_FIRMWARE", "OPTEE_KERNEL", "OPTEE_ROOTFS"]
BOOT_PATIENCE = 900

INVOKE = "TA_InvokeCommandEntryPoint"
STATES = {2000: "382825d6", 20000: "01dcc30f"}  # what the client prints, by its words


def need_sdk(*variables):
    for variable in variables:
        if variable not in os.environ:
            lacks_hardware(f"OP-TEE: {variable} is not set")
    need("make", *(["qemu-system-aarch64", "cpio"] if "OPTEE_KERNEL" in variables else []))


def paths_of(words, sessions=1):
    paths = {"TA_OpenSessionEntryPoint": 1, INVOKE: 20,
             f"{INVOKE};digest": 10, f"{INVOKE};digest;absorb": 10 * words,
             f"{INVOKE};seal": 500, f"{INVOKE};seal;derive_key": 500,
             f"{INVOKE};seal;encrypt_block": 4000}
    return {"TA_CreateEntryPoint": 1, **{path: sessions * calls for path, calls in paths.items()}}


def calls_of(words, sessions=1):
    return {path.split(";")[-1]: calls for path, calls in paths_of(words, sessions).items()}


def codes(report):
    return [each["code"] for each in report["diagnostics"]]


def counted(rows):
    return {name for name, row in rows.items() if row.get("counted_only")}


def build_stand_in(*settings):
    need("make", "gcc")
    run("make", "-f", PROGRAMS / "optee" / "Makefile", f"SONDE_SOURCE={ROOT}/probe", *settings)


def run_client(words=2000, status=0, **variables):
    return run("./client", words, status=status, env={"SONDE_OPTEE_UUID": UUID, **variables})


STAND_IN_TRACE = [f"sonde-{UUID}-11111111.bin", "--elf", "client"]


def test_the_port_on_a_stand_in(sonde):
    build_stand_in("SONDE_COUNTER=y")

    # An application that is not named gets no command but the client's own.
    result = run_client(SONDE_OPTEE_UUID=UUID.replace("3f", "00"))
    assert (result.stdout, result.stderr) == (f"{STATES[2000]}\n", "20 commands\n")
    assert not list(Path().glob("*.bin"))

    assert run_client(SONDE_OPTEE_UUID=f"other,{UUID.upper()}").stdout == result.stdout
    assert sonde.paths(*STAND_IN_TRACE) == paths_of(2000)
    assert sonde.report(*STAND_IN_TRACE)["complete"]
    assert Path(STAND_IN_TRACE[0]).stat().st_mode & 0o077 == 0

    os.remove(STAND_IN_TRACE[0])
    assert run_client(20000).stdout == f"{STATES[20000]}\n"
    assert "buffer-full" in codes(sonde.report(*STAND_IN_TRACE))

    os.remove(STAND_IN_TRACE[0])
    assert "no longer answers" in run_client(status=1, LAST_COMMAND="10").stderr
    assert "enclave-cut" in codes(sonde.report(*STAND_IN_TRACE))

    failed = run_client(SONDE_OPTEE_FOLDER="missing")
    assert failed.stdout == result.stdout and "SONDE_OPTEE_FOLDER" in failed.stderr


def test_the_adaptive_port_on_a_stand_in_with_no_counter(sonde):
    build_stand_in("SONDE_ADAPTIVE=y")
    os.mkdir("traces")
    run_client(20000, SONDE_OPTEE_FOLDER="traces")

    trace = [f"traces/{STAND_IN_TRACE[0]}", *STAND_IN_TRACE[1:]]
    report = sonde.report(*trace)
    assert report["complete"] and "no-clock" in codes(report)
    assert sonde.calls(*trace) == calls_of(20000)


def test_an_application_without_the_port_is_asked_once(sonde):
    build_stand_in("UNTRACED=y")
    assert run_client().stderr.splitlines() == [
        f"sonde: {UUID} is not traced: it was not built with the port's sub.mk", "21 commands"]


def build(name, *settings):
    run(EXAMPLE / "build", f"guest/{name}", *settings, timeout=BOOT_PATIENCE)


def trace_of(name):
    return [f"results/{name}.bin", "--elf", f"guest/{name}/sealer.elf"]


def step(name, commands):
    """The lines of a guest's script that run one build, and keep its one trace."""
    return f"cp {name}/*.ta /lib/optee_armtz\n{commands}\nmv sonde-*.bin results/{name}.bin\n"


def boot(script, **variables):
    Path("guest/script").write_text(f"export SONDE_OPTEE_UUID={UUID}\n{script}")
    return run(EXAMPLE / "boot", "guest", env={**os.environ, **variables},
               timeout=BOOT_PATIENCE).stdout.split()


def check_shares(sonde, trace):
    """The guest's clock counts instructions, so the split is the same on any machine."""
    rows = sonde.rows(*trace)
    assert rows["derive_key"]["self"] / rows["seal"]["total"] == pytest.approx(0.25, abs=0.005)
    assert rows["encrypt_block"]["self"] / rows["seal"]["total"] == pytest.approx(0.75, abs=0.005)


def test_it_builds_against_the_kit_from_an_installed_sonde(sonde):
    need_sdk(*KIT)
    shutil.copytree(ROOT / "probe", "prefix/share/sonde/probe")
    shutil.copytree(ROOT / "include", "prefix/include")
    build("installed", f"SONDE_SOURCE={Path.cwd()}/prefix/share/sonde/probe")

    assert "sonde_anchor" in run("nm", "guest/installed/sealer.elf").stdout
    assert "__wrap_TEEC_InvokeCommand" in run("nm", "guest/installed/client").stdout


def test_the_example_under_optee(sonde):
    need_sdk(*GUEST)
    result = run(EXAMPLE / "run", timeout=BOOT_PATIENCE,
                 env={**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}"})
    assert result.stdout.split()[:2] == [STATES[2000], STATES[20000]]

    assert sonde.paths(*trace_of("full")) == paths_of(2000)
    assert sonde.calls(*trace_of("adaptive")) == calls_of(20000)
    assert counted(sonde.rows(*trace_of("adaptive"))) == {"absorb"}
    for name in ("full", "adaptive"):
        report = sonde.report(*trace_of(name))
        assert report["complete"] and report["unit"] == "ns"
        check_shares(sonde, trace_of(name))


def test_unoptimised_and_shared_instances_under_optee(sonde):
    need_sdk(*GUEST)
    build("unoptimised", "CFLAGS64=-O0", "cflags-remove=-Os", "SONDE_ADAPTIVE=y")
    build("shared", "CPPFLAGS=-DTA_FLAGS=0x1c")  # one instance, many sessions, kept alive

    # Two sessions at once, and then a third, which finds the instance's recording ended.
    states = boot(step("unoptimised", "unoptimised/client") +
                  step("shared", "shared/client & shared/client; wait $!; shared/client"))
    assert states == 4 * [STATES[2000]]
    assert sonde.calls(*trace_of("unoptimised")) == calls_of(2000)

    paths = sonde.paths(*trace_of("shared"))
    assert paths.pop("TA_CloseSessionEntryPoint") == 1  # of the one that was not the last
    assert paths == paths_of(2000, sessions=3)
    assert sonde.report(*trace_of("shared"))["complete"]


def test_a_32_bit_application_under_optee(sonde):
    need_sdk(*GUEST, "TA_DEV_KIT_DIR_32", "CROSS_COMPILE32")
    kit = f"TA_DEV_KIT_DIR={os.environ['TA_DEV_KIT_DIR_32']}"
    build("full", kit)
    build("adaptive", kit, "SONDE_ADAPTIVE=y")

    states = boot(step("full", "full/client") + step("adaptive", "adaptive/client 20000"))
    assert states == [STATES[2000], STATES[20000]]
    assert sonde.paths(*trace_of("full")) == paths_of(2000)
    assert sonde.calls(*trace_of("adaptive")) == calls_of(20000)
    check_shares(sonde, trace_of("full"))


def test_a_core_that_forbids_the_counter_kills_nothing(sonde):
    need_sdk(*GUEST, "TA_DEV_KIT_DIR_NO_COUNTER", "OPTEE_FIRMWARE_NO_COUNTER")
    kit = f"TA_DEV_KIT_DIR={os.environ['TA_DEV_KIT_DIR_NO_COUNTER']}"
    build("usual", kit)
    build("forced", kit, "SONDE_COUNTER=y")

    # The second shows that this core does kill an application which reads the counter.
    output = boot(step("usual", "usual/client") +
                  "cp forced/*.ta /lib/optee_armtz\nforced/client || true\n",
                  OPTEE_FIRMWARE=os.environ["OPTEE_FIRMWARE_NO_COUNTER"])
    assert (output[0], output[-1]) == (STATES[2000], "0xffff3024")

    report = sonde.report(*trace_of("usual"))
    assert report["complete"] and "no-clock" in codes(report)
    assert sonde.paths(*trace_of("usual")) == paths_of(2000)
