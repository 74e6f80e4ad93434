"""`sonde cc --firmware` and `record rtt`, through the real OpenOCD, against the simulator."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from cortex import EXAMPLE, symbols_of, worst_error
from harness import ROOT, lacks_hardware, need, run, wait_until
from test_rtos import LOOPS, functions_by_task, time_by_task, work_by_task

COMPILERS = {
    "gcc": ("arm-none-eabi-gcc", "-Wl,--no-warn-rwx-segments"),
    "clang": ("clang", "--target=thumbv6m-none-eabi", "-fuse-ld=lld", "-fno-unwind-tables"),
}
CORES = {"stm32f4": "-mcpu=cortex-m4", "cortex-m0plus": "-mcpu=cortex-m0plus"}
FIRMWARE = ROOT / "tests" / "swo" / "firmware"
HOOKS = ("-include", ROOT / "include" / "sonde" / "freertos.h")
CALLS = {"main": 1, "burst": 20, "light": 20, "heavy": 20, "descend": 3, "tiny": 203}


def build(sonde, source, *options, compiler="gcc", chip="stm32f4", probe=()):
    need(COMPILERS[compiler][0], *["ld.lld"] * (compiler == "clang"))
    board = EXAMPLE / "firmware"
    sonde("cc", "--firmware", *probe, *COMPILERS[compiler], CORES[chip], "-mthumb", "-O2", "-g",
          "-ffreestanding", "-nostdlib", f"-I{board}", f"-T{board}/stm32f4.ld", *options,
          FIRMWARE / source, board / "board.c", "-o", "fw.elf")


def load(board, chip, steps="quick-steps", is_blank=False):
    """The core's time passes by the debug probe's requests, so no load changes what fits."""
    name = f"rtt{len(list(board.workshop.folder.iterdir()))}"
    shutil.copy("fw.elf", board.workshop.folder / f"{name}.elf")
    return board.load(name, faults=steps, chip=chip, is_blank=is_blank)


def command(board, *options):
    return ("record", "rtt", *board.command(*options)[2:])


def record(board, *options, chip="stm32f4", steps="quick-steps", **how):
    """Flashes a blank chip, so that the simulator's truth is of the recorded run alone."""
    load(board, chip, steps, is_blank=True)
    result = board.sonde(*command(board, "--flash", *options), **how)
    assert not board.is_running()
    return result


def known_calls(sonde, *options):
    return {name: calls for name, calls in sonde.calls(*options).items() if name in CALLS}


def has_warning(sonde, words):
    return any(words in text for text in sonde.report()["warnings"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_probe_fits_a_cortex_m0_plus(sonde, compiler):
    need("arm-none-eabi-size", COMPILERS[compiler][0])
    build(sonde, "probed.c", compiler=compiler, chip="cortex-m0plus")
    with_probe = run("arm-none-eabi-size", "fw.elf").stdout.split()[6:9]

    # The same instrumented code, with empty hooks.
    Path("empty.c").write_text(
        "".join(f"__attribute__((no_instrument_function)) void __cyg_profile_func_{name}"
                "(void *a, void *b) {}\n" for name in ("enter", "exit")))
    sonde("cc", *COMPILERS[compiler], CORES["cortex-m0plus"], "-mthumb", "-O2", "-ffreestanding",
          "-nostdlib", f"-I{EXAMPLE}/firmware", f"-T{EXAMPLE}/firmware/stm32f4.ld", "empty.c",
          FIRMWARE / "probed.c", EXAMPLE / "firmware" / "board.c", "-o", "bare.elf")
    without = run("arm-none-eabi-size", "bare.elf").stdout.split()[6:9]

    text, data, bss = (int(more) - int(less) for more, less in zip(with_probe, without))
    print("flash and RAM:", text + data, data + bss)
    assert 1024 < text + data <= 3072 and 512 < data + bss <= 1024


@pytest.mark.parametrize("compiler, chip", [
    ("gcc", "stm32f4"), pytest.param("gcc", "cortex-m0plus", marks=pytest.mark.unsanitized),
    pytest.param("clang", "cortex-m0plus", marks=pytest.mark.unsanitized)])
def test_calls_phases_and_marks(sonde, board, compiler, chip):
    build(sonde, "probed.c", compiler=compiler, chip=chip)
    record(board, chip=chip)

    report, truth = sonde.report(), board.truth("every")
    assert report["complete"] and report["unit"] == ("cycles" if chip == "stm32f4" else "ticks")
    assert known_calls(sonde) == CALLS
    assert known_calls(sonde, "--phase", "busy")["tiny"] == 200
    assert sonde.paths()["main;unwatched;descend;descend;descend;tiny"] == 1
    assert "rounds done" in sonde("replay").stdout

    rows = sonde.rows()
    assert rows["tick_handler"]["calls"] > 50
    for name in ("light", "heavy"):
        assert rows[name]["self"] == pytest.approx(truth[name], rel=0.01)

    link = re.search(r"([\d,]+) events in ([\d.]+) KiB", sonde("info").stdout)
    size = float(link[2]) * 1024 / int(link[1].replace(",", ""))
    print("bytes an event:", size)
    assert size < 3.6


@pytest.mark.unsanitized
def test_a_round_that_begins_while_the_probe_times_itself(sonde, board):
    Path("clock.c").write_text("""#include "rtt_layout.h"
        #include <sonde/firmware.h>
        extern volatile struct sonde_rtt_header sonde_rtt;
        uint32_t sonde_firmware_clock(void)
        {
            static uint32_t readings;
            if (++readings == 6)
                sonde_rtt.round += 100;
            return 100 * readings;
        }""")
    build(sonde, "probed.c", "clock.c", f"-I{ROOT}/probe/core", "-DCYCLES_A_TICK=0")
    record(board)
    assert "A probe costs 100.0 " in sonde("report").stdout


def test_what_does_not_fit_is_counted(sonde, board):
    build(sonde, "probed.c", "-DTINY_CALLS=200", "-DCYCLES_A_TICK=0")
    record(board, steps="long-steps")

    report, paths = sonde.report(), sonde.paths()
    assert not report["complete"] and report["lost"] > 1000

    # Each gap can cut a few calls, so that only one of their two events is lost.
    events = 2 * sum({**CALLS, "tiny": 4003}.values())
    assert abs(2 * sum(paths.values()) + report["lost"] - events) <= 4 * report["gaps"] + 20
    assert not [path for path in paths if re.search("(tiny|light|heavy);|burst;(l|h|b)", path)]
    assert "--adaptive" in sonde("info").stderr


def test_adaptive_keeps_it_fitting(sonde, board):
    build(sonde, "probed.c", "-DTINY_CALLS=200", "-DCYCLES_A_TICK=0", "-DDEPTH=35")
    record(board, "--adaptive", "--cpu-hz", "16M", steps="long-steps")

    assert sonde.report()["complete"]
    assert known_calls(sonde) == {**CALLS, "tiny": 4139, "descend": 139, "heavy": 22}
    assert sonde.paths()["main;heavy"] == 22
    assert known_calls(sonde, "--phase", "busy")["tiny"] == 4000
    assert sonde.rows()["heavy"]["self"] == pytest.approx(board.truth("every")["heavy"] / 16e-3,
                                                          rel=0.01)


@pytest.mark.unsanitized
def test_a_function_can_be_kept_timed(sonde, board):
    build(sonde, "probed.c", "-DTINY_CALLS=200", "-DCYCLES_A_TICK=0")
    record(board, "--adaptive", "--keep-timed", "tin*", steps="long-steps")
    assert sonde.rows()["tiny"]["self"] > 0 < sonde.report()["lost"]


@pytest.mark.parametrize("compiler, steps", [
    ("gcc", "quick-steps"), pytest.param("clang", "long-steps", marks=pytest.mark.unsanitized)])
def test_tasks_have_the_simulators_shares(sonde, board, compiler, steps):
    """With long steps, calls are lost, and switches are not."""
    build(sonde, "rtos.c", *HOOKS, "-DLAST_TICK=45", "-DCYCLES_A_TICK=400000", compiler=compiler)
    record(board, steps=steps)

    truth = {task: cycles for task, cycles in board.task_truth("every").items() if task}
    error = worst_error(time_by_task(sonde, "running"), truth)
    print("points off:", error)
    assert error < 1 and set(truth) == set(LOOPS)

    functions = functions_by_task(sonde)
    for task, loop in LOOPS.items():
        assert functions.get(task, set()) & set(LOOPS.values()) <= {loop}
    ready, blocked = time_by_task(sonde, "ready"), time_by_task(sonde, "blocked")
    assert blocked["sensor"] > 5 * ready["sensor"] and blocked["idle"] == 0 < ready["idle"]

    assert sonde.report()["complete"] == (steps == "quick-steps")
    if steps == "quick-steps":
        assert worst_error(+time_by_task(sonde, "running"), {
            task: work_by_task(sonde, "--raw")[task] for task in LOOPS}) < 0.1
        assert "run_logger;work_for;compress" in sonde.paths("--thread", "logger")


def test_tasks_that_share_a_block_and_too_many_tasks(sonde, board):
    build(sonde, "lifetimes.c", *HOOKS, "-DLAST_TICK=45")
    record(board)
    functions = functions_by_task(sonde)
    assert "run_first" in functions["first"] - functions["second"]
    assert "run_second" in functions["second"] - functions["first"]
    assert time_by_task(sonde, "ready")["starved"] > 0 == time_by_task(sonde, "running")["starved"]

    build(sonde, "lifetimes.c", *HOOKS, "-DLAST_TICK=15", "-DSONDE_FIRMWARE_TASKS=3")
    record(board)
    assert "SONDE_FIRMWARE_TASKS" in sonde("info").stderr and "run_first" not in sonde.calls()


@pytest.mark.unsanitized
def test_exclusions_and_a_clock_that_stands_still(sonde, board):
    build(sonde, "probed.c", "-DOWN_CLOCK=7", compiler="clang",
          probe=("--exclude-function", "burst"))
    record(board)
    assert sonde.paths()["main;tiny"] == 200 and has_warning(sonde, "stood still")


def test_it_joins_running_firmware_survives_a_reset_and_lets_go(sonde, board):
    build(sonde, "probed.c", "-DENDLESS", "-DCYCLES_A_TICK=0", chip="cortex-m0plus")
    tcl = load(board, "cortex-m0plus").serve("init")
    recorder = sonde.start("record", "rtt", "--elf", "fw.elf", "--connect", board.port)

    board.await_samples()
    tcl("reset run")
    wait_until(lambda: "restarted" in sonde("info").stderr, "the reset is seen")
    before = sonde.calls()["light"]
    wait_until(lambda: sonde.calls()["light"] > before, "calls come again")
    recorder.send_signal(signal.SIGINT)
    recorder.wait()

    assert has_warning(sonde, "SysTick has no interrupt")
    for address in (symbols_of("fw.elf")["sonde_rtt"], 0xE000E010):
        assert tcl(f"read_memory {address} 32 1") == "0x0"


def test_what_is_refused(sonde, board):
    assert "Cortex-M" in sonde("cc", "--firmware", "gcc", "-c", FIRMWARE / "probed.c",
                               status=1).stderr
    sonde("cc", "--firmware", "--enclave", "gcc", status=2)
    assert "--elf" in sonde("record", "rtt", "-f", "board.cfg", status=2).stderr

    board.load("counting")
    assert "--firmware" in sonde(*command(board), status=125).stderr

    build(sonde, "probed.c")
    board.elf = "fw.elf"
    assert "not the program on the chip" in sonde(*command(board), status=125).stderr


@pytest.mark.unsanitized
def test_a_real_freertos(sonde, board):
    """As in test_rtos.py, but with the probe and its hooks. It must end at a BKPT."""
    if "FREERTOS_RTT_ELF" not in os.environ:
        lacks_hardware("FreeRTOS firmware with the probe, in FREERTOS_RTT_ELF")
    shutil.copy(os.environ["FREERTOS_RTT_ELF"], "fw.elf")
    record(board, "--adaptive")

    truth = {task: cycles for task, cycles in board.task_truth("every").items() if task}
    error = worst_error(time_by_task(sonde, "running"), truth)
    print("points off:", error)
    assert error < 1 and sonde.report()["complete"]
