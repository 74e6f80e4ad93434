"""The freestanding probe, with both transports, and with a host that cannot be trusted."""

import os
import signal
from pathlib import Path

import pytest
from harness import ROOT, need, run
from tracing import FLAGS, PROGRAMS, compile_program, record, stop

WHOLE = ROOT / "probe" / "enclave" / "whole.c"
TARGETS = [
    "gcc", "clang", "aarch64-linux-gnu-gcc", "clang --target=aarch64-none-elf",
    "arm-none-eabi-gcc -mcpu=cortex-m33", "arm-none-eabi-gcc -mcpu=cortex-m0",
    "arm-none-eabi-gcc -mcpu=cortex-a7", "clang --target=thumbv8m.main-none-eabi",
    "riscv64-linux-gnu-gcc", "riscv64-linux-gnu-gcc -march=rv32imac -mabi=ilp32",
    "clang --target=riscv32 -march=rv32imc", "clang --target=riscv64",
]


@pytest.mark.parametrize("compiler", TARGETS)
def test_it_needs_nothing(compiler, tmp_path):
    need(compiler.split()[0])
    for level in ("-O0", "-Os", "-O2"):
        run(*compiler.split(), level, "-ffreestanding", "-nostdlib", "-finstrument-functions",
            "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "-c", WHOLE, cwd=tmp_path)
        assert run("nm", "--undefined-only", tmp_path / "whole.o").stdout == ""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_it_fits_the_2k_stack_of_a_trusted_application(tmp_path, level):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    run("aarch64-linux-gnu-gcc", level, "-static", "-finstrument-functions", f"-I{ROOT}/include",
        PROGRAMS / "stack_depth.c", WHOLE, "-o", tmp_path / "app")
    assert int(run("qemu-aarch64", tmp_path / "app").stdout) <= 1024


def build_hosted(sonde, flavour="gcc"):
    compile_program(sonde, "hosted_enclave.c", f"-L{sonde.build}/probe", "-lsonde-host",
                    flavour=flavour, options=["--enclave"])


@pytest.mark.parametrize("flavour", ["gcc", "clang"])
@pytest.mark.parametrize("clock, unit", [("none", "ns"), ("ticks", "ticks"), ("ns", "ns")])
def test_shared_region(sonde, flavour, clock, unit):
    build_hosted(sonde, flavour)
    record(sonde, "shared", clock, 3, 50000, options=["--elf", "app"])
    assert sonde.paths() == {"ecall": 6, "ecall;leaf": 300000}
    report = sonde.report("--raw", "--by", "thread")
    assert (report["unit"], report["lost"], len(report["groups"])) == (unit, 0, 3)


@pytest.mark.parametrize("clock", ["none", "ticks", "ns"])
def test_adaptive_recording(sonde, clock):
    build_hosted(sonde)
    record(sonde, "shared", clock, 3, 1000000,
           options=["--elf", "app", "--adaptive", "--no-sampler"])
    rows = sonde.rows("--raw")
    assert rows["leaf"]["calls"] == 6000000 and rows["leaf"]["counted_only"]
    assert rows["ecall"]["calls"] == 6 and rows["ecall"]["self"] > rows["leaf"]["self"]


def test_the_wait_for_room_is_bounded(sonde):
    build_hosted(sonde)
    recorder = sonde.start("record", "calls", "--elf", "app", "--buffer", "256K", "./app", "shared",
                           "ns", 1, 100000, env={**os.environ, "PATIENCE": "1000"})
    recorder.stdout.readline()
    stop(recorder)
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    sonde("control", "profile.sonde", "snapshot")
    recorder.communicate("\n")

    report, kinds = sonde.report(), sonde.json("info")["event_kinds"]
    assert not report["complete"]
    assert kinds["enter"] + kinds["leave"] + report["lost"] == 4 * 100001


def test_threads_beyond_the_table_are_counted(sonde):
    build_hosted(sonde)
    record(sonde, "shared", "ns", 6, 10, options=["--elf", "app"])
    assert (sonde.calls()["leaf"], sonde.report()["lost"]) == (4 * 20, 2 * 44)


def test_copying_out_while_threads_run(sonde):
    build_hosted(sonde)
    run("./app", "copy", "ns", 4, 20000)
    report = sonde.report("trace.bin", "--elf", "app")
    kinds = sonde.json("info", "trace.bin")["event_kinds"]
    assert kinds["enter"] + kinds["leave"] + report["lost"] == pytest.approx(16 * 20001, abs=16)
    assert report["complete"] == (report["lost"] == 0)
    assert sonde.paths("trace.bin", "--elf", "app").keys() == {"ecall", "ecall;leaf"}


def test_the_stack_is_right_after_the_buffer_was_full(sonde):
    build_hosted(sonde)
    run("./app", "copy-late", "ticks", 1, 100000)
    trace = ["trace.bin", "--elf", "app"]
    assert sonde.paths(*trace, "--phase", "after") == {"overflows": 0, "overflows;leaf": 1}
    assert "copy out more often" in sonde.report(*trace)["gap_list"][0]["remedy"]


def test_copied_files_add_up_and_show_damage(sonde):
    build_hosted(sonde)
    for _ in range(2):
        run("./app", "copy", "none", 1, 100)
    report = sonde.report("trace.bin", "--elf", "app")
    assert report["complete"] and "no clock" in report["warnings"][0]
    assert sonde.paths("trace.bin", "--elf", "app") == {"ecall": 4, "ecall;leaf": 400}

    whole = Path("trace.bin").read_bytes()
    for damaged in (whole[:-24], whole[:1000] + whole[1003:], whole[:2001]):
        Path("damaged.bin").write_bytes(damaged)
        assert not sonde.report("damaged.bin")["complete"]


def test_two_enclaves_of_one_layout_are_not_mixed(sonde):
    build_hosted(sonde)
    run("./app", "copy", "ns", 1, 3)
    Path("other").mkdir()
    run("objcopy", "--redefine-sym", "leaf=other_leaf", "-R", ".note.gnu.build-id", "app",
        "other/app")

    for images in (["other/app", "app"], ["app", "other/app"]):
        options = [word for image in images for word in ("--elf", image)]
        assert "overlap" in sonde("report", "trace.bin", *options, status=1).stderr
    result = sonde.json("diff", "trace.bin", "trace.bin", "--before-elf", "app", "--after-elf",
                        "other/app")
    assert {row["name"]: row["calls"]["change"] for row in result["functions"]} == {
        "ecall": 0, "leaf": -6, "other_leaf": 6}


def test_another_build_is_noticed(sonde):
    build_hosted(sonde)
    run("./app", "copy", "ns", 1, 1)
    compile_program(sonde, "hosted_enclave.c", "-O0", f"-L{sonde.build}/probe", "-lsonde-host",
                    options=["--enclave"])
    assert "not the build that ran" in sonde("report", "trace.bin", "--elf", "app").stderr


@pytest.mark.parametrize("size", [4096, 65536])
@pytest.mark.parametrize("checks", ["-O2", "-fsanitize=address,undefined"])
def test_a_hostile_host_changes_nothing(tmp_path, size, checks):
    run("gcc", *FLAGS, checks, "-finstrument-functions", f"-I{ROOT}/include",
        PROGRAMS / "hostile_host.c", WHOLE, "-o", tmp_path / "app")
    assert int(run(tmp_path / "app", size).stdout) >= 30
