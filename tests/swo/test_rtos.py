"""The tasks of an RTOS, from each source, against the simulator's cycles and a known schedule."""

import json
import os
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from cortex import worst_error
from harness import lacks_hardware, need, run, wait_until
from test_swo_openocd import record_samples

LOOPS = {"sensor": "measure", "control": "steer", "logger": "compress", "idle": "rest"}
STATES = ("running", "ready", "blocked")

# In ticks, as firmware/rtos.c explains.
SCHEDULE = {"sensor": (3, 0, 27), "control": (6, 0, 24), "logger": (13, 9, 8), "idle": (8, 22, 0)}
SHARES = {task: ticks[0] for task, ticks in SCHEDULE.items()}


def qemu_command(elf, shift=0):
    need("qemu-system-arm")
    return ("qemu-system-arm", "-M", "netduinoplus2", "-display", "none", "-serial", "none",
            "-monitor", "none", "-nic", "none", "-icount", f"shift={shift},sleep=off",
            "-kernel", str(elf))


@contextmanager
def stub(elf):
    command = (*qemu_command(elf), "-gdb", "unix:stub.sock,server=on,wait=off")
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(Path("stub.sock").exists, "QEMU listens")
            yield
        finally:
            process.kill()


def record_stub(sonde, elf, *options):
    """Adds a file to those of the test, and returns them all."""
    path = f"{len(list(Path().glob('*.sonde')))}.sonde"
    sonde("record", "gdb", "--connect", "stub.sock", "--elf", elf, "--duration", "1s", "-o", path,
          *options)
    return sorted(Path().glob("*.sonde"))


def work_by_task(sonde, *arguments):
    totals = Counter()
    for group in sonde.report("--by", "thread", *arguments)["groups"]:
        totals[group["name"]] += group["total"]
    return totals


def functions_by_task(sonde, *arguments):
    functions = {}
    for group in sonde.report("--by", "thread", *arguments)["groups"]:
        functions.setdefault(group["name"], set()).update(row["name"] for row in group["functions"])
    return functions


def time_by_task(sonde, state, *arguments):
    totals = Counter()
    for row in sonde.json("waits", *arguments)["threads"]:
        totals[row["thread"]] += row[state]
    return totals


def schedule_error(sonde, *files):
    """The worst of any state of any task, in points of the run."""
    times = {state: time_by_task(sonde, state, *files) for state in STATES}
    whole = sum(times["running"].values())
    return max(abs(100 * times[state][task] / whole - 100 * ticks / 30)
               for task in SCHEDULE for state, ticks in zip(STATES, SCHEDULE[task]))


def test_swo_gives_the_simulators_shares(sonde, board):
    record_samples(board.load("rtos"), 10000, "--cpu-hz", "16M")
    truth, functions = board.task_truth(), board.truth()
    assert worst_error(truth, {task: functions[loop] for task, loop in LOOPS.items()}) < 1

    waits = sonde.json("waits")
    shares = {row["thread"]: row["share"] for row in waits["threads"]}
    errors = worst_error(shares, truth), worst_error(work_by_task(sonde), truth)
    print("points off, by switches and by samples:", errors)
    assert max(errors) < 1 and set(shares) == set(LOOPS)
    assert time_by_task(sonde, "running").total() == pytest.approx(truth.total() / 16e-3, rel=0.05)

    assert all(row["ready"] is None and row["blocked"] is None for row in waits["threads"])
    assert "cannot tell ready from blocked" in sonde("waits").stdout
    assert "not why the others waited" in sonde("report", "--show", "waits", status=1).stderr


def test_swo_has_switches_and_interrupts_on_one_timeline(sonde, board):
    record_samples(board.load("rtos"), 1000, "--cpu-hz", "16M", "--exceptions", "--baud", "2M")
    assert any("gaps hid which task ran" in text for text in sonde.report()["warnings"])

    sonde("export", "--to", "chrome", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = {event.get("name") for event in events}
    assert {"running", "pendsv_handler", "tick_handler"} <= names
    assert not {"ready", "blocked"} & names

    runs = sorted((event["ts"], event["dur"]) for event in events if event.get("name") == "running")
    assert len(runs) > 4
    for (start, length), (after, _) in zip(runs, runs[1:]):
        assert start + length <= after + 0.01


def test_swo_knows_the_task_in_a_phase_that_has_no_switch(sonde, board):
    board.load("rtos").record("--reset", "--cpu-hz", "16M", "--phase", "steer=steer", "--repeat", 8)
    assert set(+work_by_task(sonde)) == set(time_by_task(sonde, "running")) == {"control"}


def test_swo_without_tasks(sonde, board):
    short = ("--cpu-hz", "16M", "--reset", "--phase", "rest=rest", "--repeat", 2)
    board.load("rtos").record(*short, "--rtos", "none")
    assert set(+work_by_task(sonde)) == {"core"}

    watches = ("--watch", "xTickCount") * 4
    assert "no free comparator" in board.record(*short, *watches).stderr
    assert set(+work_by_task(sonde)) == {"core"}
    board.record(*short, *watches, "--rtos", "freertos", status=125)
    assert "--poll" in board.record("--poll", "--rtos", "freertos", status=2).stderr
    assert "pxCurrentTCB" in board.load("counting").record("--rtos", "freertos", status=125).stderr


@pytest.mark.unsanitized
def test_gdb_comes_to_the_schedule(sonde, workshop):
    """Chance errors shrink as files are added, and a bias would not."""
    elf = workshop.make("rtos.elf")
    with stub(elf):
        while True:
            files = record_stub(sonde, elf)
            samples = work_by_task(sonde, *files)
            shares_error, states_error = worst_error(samples, SHARES), schedule_error(sonde, *files)
            if (shares_error < 1 and states_error < 3) or samples.total() > 60000:
                break

    print(f"points off after {samples.total()} samples:", shares_error, states_error)
    assert shares_error < 1 and states_error < 3
    assert sonde.json("waits", *files)["states_sampled"]
    assert "estimates" in sonde("waits", *files).stdout


def test_gdb_tells_tasks_that_share_a_block_and_finds_one_that_never_runs(sonde, workshop):
    elf = workshop.make("lifetimes.elf")
    with stub(elf):
        def has_both():
            files = record_stub(sonde, elf, "--stacks", "dwarf")
            return {"first", "second"} <= set(+work_by_task(sonde, *files))
        wait_until(has_both, "both have run")

    files = list(Path().glob("*.sonde"))
    functions = functions_by_task(sonde, *files)
    assert "run_first" in functions["first"] - functions["second"]
    assert "run_second" in functions["second"] - functions["first"]
    assert [time_by_task(sonde, state, *files)["starved"] > 0 for state in STATES] == [0, 1, 0]


def test_the_usual_layout_is_assumed_without_debug_information(sonde, workshop):
    run("arm-none-eabi-objcopy", "--strip-debug", workshop.make("rtos.elf"), "bare.elf")
    with stub("bare.elf"):
        wait_until(lambda: time_by_task(sonde, "running", *record_stub(sonde, "bare.elf")),
                   "the scheduler has started")

    files = list(Path().glob("*.sonde"))
    assert set(time_by_task(sonde, "running", *files)) == set(LOOPS)
    assert any("usual layout is assumed" in text for text in sonde.report(*files)["warnings"])


def record_qemu(sonde, elf, *options):
    sonde("record", "qemu", "--elf", elf, "--terminate", *options, "--", *qemu_command(elf, 4))


def test_qemu_gives_the_schedule_and_each_tasks_calls(sonde, workshop):
    record_qemu(sonde, workshop.make("rtos.elf"), "--phase", "delay=task_delay..measure",
                "--repeat", 60)
    work, running = work_by_task(sonde), time_by_task(sonde, "running")
    print("points off:", worst_error(running, SHARES), schedule_error(sonde))
    assert worst_error(running, SHARES) < 1 and schedule_error(sonde) < 1

    assert work.total() == sonde.report()["total"] and work.pop("cpu0") > 0
    assert work == running
    for task, functions in functions_by_task(sonde).items():
        own = {LOOPS[task], f"run_{task}"} if task in LOOPS else set()
        assert functions & {*LOOPS.values(), *(f"run_{name}" for name in LOOPS)} == own

    table = sonde("waits").stdout
    assert "instructions" in table and "logger preempted" in table
    sonde("export", "--to", "chrome", "-o", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {*STATES, "pendsv_handler"} <= {event.get("name") for event in events}


def test_qemu_sees_tasks_come_and_go(sonde, workshop):
    record_qemu(sonde, workshop.make("lifetimes.elf"), "--phase", "create=task_create",
                "--repeat", 8)
    rows = sonde.json("waits")["threads"]
    assert Counter(row["thread"] for row in rows if row["running"]) == {
        "boss": 1, "spinner": 1, "first": 2, "second": 2}
    assert all(row["blocked"] == 0 for row in rows if row["thread"] != "boss")
    assert time_by_task(sonde, "ready")["starved"] >= time_by_task(sonde, "running").total()


def test_qemu_without_tasks(sonde, workshop):
    elf = workshop.make("rtos.elf")
    record_qemu(sonde, elf, "--stop-at", "compress", "--rtos", "none")
    assert set(work_by_task(sonde)) == {"cpu0"}

    need("qemu-arm")
    Path("user.s").write_text(".globl _start\n_start: mov r0, #0\n mov r7, #1\n svc 0\n"
                              ".data\npxCurrentTCB: .word 0\n")
    run("arm-none-eabi-gcc", "-nostdlib", "user.s", "-o", "user")
    command = ("--elf", "user", "--", "qemu-arm", "./user")
    assert "tasks are not shown" in sonde("record", "qemu", *command).stderr
    assert "RTOS" not in sonde("report").stdout
    refusal = sonde("record", "qemu", "--rtos", "freertos", *command, status=125)
    assert "--rtos needs QEMU in system mode" in refusal.stderr


def test_a_summary_keeps_the_tasks_totals(sonde, workshop):
    totals = []
    for options in ((), ("--summary",)):
        record_qemu(sonde, workshop.make("rtos.elf"), "--stop-at", "rest", *options)
        totals.append((work_by_task(sonde), work_by_task(sonde, "--show", "waits")))
    assert totals[0] == totals[1] and totals[0][1]["idle"]


@pytest.mark.unsanitized
def test_a_real_freertos(sonde, board, workshop):
    """For an STM32F4 at 16 MHz, in which each task's stack is the array NAME_stack."""
    if "FREERTOS_ELF" not in os.environ:
        lacks_hardware("FreeRTOS firmware, in FREERTOS_ELF")
    shutil.copy(os.environ["FREERTOS_ELF"], workshop.folder / "freertos.elf")

    record_samples(board.load("freertos"), 10000, "--cpu-hz", "16M")
    truth = {task: cycles for task, cycles in board.task_truth().items() if task}
    error = worst_error(time_by_task(sonde, "running"), truth)
    print("points off:", error)
    assert error < 1

    os.remove("profile.sonde")
    with stub(board.elf):
        files = record_stub(sonde, board.elf)
    assert set(time_by_task(sonde, "running", *files)) == set(truth)

    record_qemu(sonde, board.elf, "--phase", "delay=vTaskDelay..xTaskIncrementTick", "--repeat", 50)
    work = work_by_task(sonde)
    assert work.pop("cpu0") and work == time_by_task(sonde, "running") and set(work) == set(truth)


def test_the_page_has_tasks_and_each_handler_counts_once(sonde, workshop):
    record_qemu(sonde, workshop.make("rtos.elf"), "--stop-at", "rest")
    page = sonde("view", "-o", "-").stdout
    report, detail, extras = (
        json.loads(page.split(f'<script id="{name}" type="application/json">')[1].split("</")[0])
        for name in ("report", "detail", "extras"))

    assert extras["waits"]["threads"] == sonde.json("waits")["threads"]
    assert extras["listings"]["functions"][0]["instructions"]
    names = [row["name"] for row in report["functions"]] + detail["names"]
    counts = {names[each["id"]]: sum(each["octaves"][1::2]) for each in detail["histograms"]}
    [tick] = [row for row in report["interrupts"] if row["name"] == "tick_handler"]
    assert counts["tick_handler"] == tick["timed"] > 0
    assert sonde.json("slowest", "tick_handler")["count"] == tick["count"]
