"""Other chips and debug probes, through OpenOCD's stock scripts; printf, data trace and runs."""

import json
import re
import signal
from pathlib import Path

import pytest
from cortex import self_by_name, symbols_of, worst_error
from harness import wait_until
from test_swo_openocd import phases_of, record_samples

CMSIS_DAP = ("-c", "adapter driver cmsis-dap; cmsis_dap_backend hid; transport select swd")
NUCLEO_H7 = ("-f", "board/st_nucleo_h743zi.cfg")
NRF52 = (*CMSIS_DAP, "-f", "target/nrf52.cfg")
COUNT = ("--reset", "--cpu-hz", "16M", "--phase", "count=count")


def lost_share():
    arrived, lost = map(int, Path("losses.txt").read_text().split())
    return lost / arrived


@pytest.mark.unsanitized
@pytest.mark.parametrize("chip, setup, hertz", [
    ("stm32h7", NUCLEO_H7, "48M"),
    ("stm32h7", (*CMSIS_DAP, "-f", "target/stm32h7x.cfg"), "48M"),
    ("nrf52", NRF52, "64M"),
    ("psoc6", (*CMSIS_DAP, "-c", "set ENABLE_CM0 0", "-f", "target/psoc6.cfg"), "48M"),
], ids=["h7-st-link", "h7-cmsis-dap", "nrf52", "psoc6"])
def test_a_chip_with_its_stock_script(sonde, board, chip, setup, hertz):
    board.load("kem", chip=chip, setup=setup)
    board.record("--cpu-hz", hertz, "--phase", "encaps=encapsulate")
    report = sonde.report("--no-inlined")
    assert report["complete"] and worst_error(self_by_name(report), board.truth()) < 5


def test_an_nrf52s_pin_is_set_again_after_a_reset_and_put_back(sonde, board):
    tcl = board.load("counting", chip="nrf52", setup=NRF52).serve("init")
    join = ("record", "swo", "--elf", board.elf, "--connect", board.port, "--cpu-hz", "64M")
    sonde(*join, "--reset", "--phase", "count=count", "--trace-hz", "8M")
    assert sonde.report()["complete"] and "count" in sonde.rows()
    assert tcl("read_memory 0x4000055C 32 1") == "0x0"
    assert "4M, 8M, 16M or 32M" in sonde(*join, "--trace-hz", "64M", status=125).stderr


def test_a_pin_that_is_out_of_reach(sonde, board):
    board.load("kem", "small-part", chip="nrf52", setup=NRF52)
    assert "nRF52810 has no SWO pin" in board.record(status=125).stderr

    board.load("kem", chip="stm32h7", setup=NUCLEO_H7).serve("init")
    assert "0x5C003000" in sonde("record", "swo", "--connect", board.port, status=125).stderr


def test_an_itm_that_is_at_work_is_stopped_before_it_is_changed(sonde, board):
    board.load("counting").record("-c", "init; mww 0xE0000E80 1", *COUNT)
    assert "count" in sonde.rows()


@pytest.mark.unsanitized
def test_the_default_period_fits_a_full_speed_probe(sonde, board):
    record_samples(board.load("kem", "full-speed"), 4000, "--cpu-hz", "48M")
    print(f"{lost_share():.1%} of the bytes were lost")
    assert lost_share() < 0.01 and "usb" in sonde.json("info")["facts"]


@pytest.mark.unsanitized
def test_a_period_that_does_not_fit_is_blamed_on_the_probe(sonde, board):
    board.load("kem", "full-speed")
    messages = record_samples(board, 10000, "--cpu-hz", "48M", "--period", 2048)
    print(f"{lost_share():.1%} of the bytes were lost")
    assert lost_share() > 0.1 and "the debug probe passes on at most" in messages


def test_printf_is_shown_while_recording(sonde, board):
    with open("messages.txt", "w") as messages:
        command = board.load("counting").command("--cpu-hz", "16M", "--print")
        recorder = sonde.start(*command, stderr=messages)
    wait_until(lambda: "firmware: counted" in Path("messages.txt").read_text(), "a line is shown")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0 and "\033" not in Path("messages.txt").read_text()


def test_values_are_on_the_timeline(sonde, board):
    odd = hex(symbols_of(board.load("counting").elf)["flags"] + 1)
    assert "firmware:" not in board.record(*COUNT, "--watch", "level", "--watch", odd).stderr

    replay = sonde("replay").stdout
    assert re.findall(r"# level = (\d+)", replay) == [f"{n}00000" for n in range(1, 21)]
    assert re.findall(rf"# {odd} = (\d+)", replay) == [str(n) for n in range(1, 21, 2)]

    events = json.loads(sonde("export", "--to", "chrome").stdout)["traceEvents"]
    points = [event for event in events if (event["ph"], event["name"]) == ("C", "level")]
    assert [point["args"]["value"] for point in points] == [100000 * n for n in range(1, 21)]


def test_comparators_that_are_in_use_are_left_alone(sonde, board):
    tcl = board.load("counting").serve("init; mww 0xE0001028 6")
    join = ("record", "swo", "--elf", board.elf, "--connect", board.port, "--cpu-hz", "16M")
    sonde(*join, "--phase", "count=count", "--watch", "level")
    assert "# level = 2000000" in sonde("replay").stdout
    assert tcl("list [mrw 0xE0001028] [mrw 0xE0001038]") == "0x6 0x0"

    assert "only 3 variables" in sonde(*join, *["--watch", "level"] * 4, status=125).stderr
    assert "no variable 'absent'" in sonde(*join, "--watch", "absent", status=125).stderr


def test_one_run_of_a_repeated_phase(sonde, board):
    board.load("counting").record(*COUNT, "--repeat", 3)
    whole = sonde.report()
    runs = [sonde.report("--run", number) for number in (1, 2, 3)]
    phases = [phases_of(run)["count"] for run in runs]

    assert [phase["count"] for phase in phases] == [1, 1, 1]
    assert sum(phase["total"] for phase in phases) == phases_of(whole)["count"]["total"]
    assert sum(run["total"] for run in runs) == whole["total"] > runs[0]["total"] > 0
    assert "the most that one has is 3" in sonde("report", "--run", 4, status=1).stderr
