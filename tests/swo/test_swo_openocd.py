"""End to end: real firmware on the simulated chip, through the real OpenOCD."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest
from cortex import EXAMPLE, free_port, self_by_name, symbols_of, worst_error
from harness import run, wait_until
from splitting import short_reads
from terminal import Terminal

PHASES = ("--phase", "keygen=generate_keys", "--phase", "encaps=encapsulate",
          "--phase", "decaps=decapsulate")
STATE = ("list [mrw 0xE0001000] [mrw 0xE0000E80] [mrw 0xE0000E00] [mrw 0xE000EDFC]"
         " [mrw 0xE0002008] [stm32f4x.cpu curstate] [stm32f4x.tpiu cget -output]")


def record_samples(board, count, *options):
    """Records until there are this many, however long a busy machine takes."""
    recorder = board.start(*options)
    wait_until(lambda: board.sonde.report("--unit", "samples")["total"] >= count, "enough samples")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0 and not board.is_running()
    return recorder.stderr.read()


def phases_of(report):
    return {phase["name"]: phase for phase in report["phases"]}


def test_shares_match_the_simulators_counts(sonde, board):
    messages = record_samples(board.load("kem"), 100000, "--baud", "4M")
    report = sonde.report("--no-inlined")
    error = worst_error(self_by_name(report), board.truth())
    print(f"worst share is off by {error:.2f} points")
    assert error <= 1 and report["complete"]
    assert {"[sleep]", "ntt", "poly_multiply_add"} <= set(self_by_name(report))
    assert abs(report["total"] / board.truth().total() - 1) < 0.02
    assert "core at 48 MHz (measured)" in messages
    assert "# keys agree" in sonde("replay").stdout


@pytest.mark.parametrize("cycles", [4096, 1024, 64])
def test_a_loop_in_step_with_the_sampler(sonde, board, workshop, cycles):
    name = f"lockstep{cycles}"
    (workshop.folder / f"{name}.c").write_text(
        f'#define HALF "{cycles // 32}"\n#include "lockstep.c"\n')
    record_samples(board.load(name), 150000 if cycles < 4096 else 40000, "--cpu-hz", "48M")
    error = worst_error(self_by_name(sonde.report()), {"first": 1, "second": 1})
    print(f"a loop of {cycles} cycles is off by {error:.2f} points")
    assert error <= 5


def test_a_fixed_period_shows_that_loop_wrongly_and_says_so(sonde, board):
    record_samples(board.load("lockstep"), 2000, "--cpu-hz", "48M", "--period", 4096)
    report = sonde.report()
    assert len(report["functions"]) == 1 and "keeps step" in report["warnings"][0]


def test_phases_of_flashed_firmware(sonde, board):
    board.load("kem", is_blank=True).record("--flash", "--repeat", 3, *PHASES)
    report = sonde.report("--by", "phase", "--no-inlined")
    phases = phases_of(report)
    assert [(phase["count"], phase["unit"]) for phase in phases.values()] == [(3, "cycles")] * 3
    assert sum(phase["total"] for phase in phases.values()) == board.truth().total()

    groups = {group["name"]: group for group in report["groups"]}
    assert sum(group["total"] for group in groups.values()) == report["total"]
    for name, own in [("keygen", "generate_keys"), ("encaps", "encapsulate"),
                      ("decaps", "decapsulate")]:
        assert abs(groups[name]["total"] / phases[name]["total"] - 1) < 0.03
        assert set(self_by_name(groups[name])) & {"generate_keys", "encapsulate",
                                                  "decapsulate"} == {own}


def test_phases_with_ends_may_overlap(sonde, board):
    board.load("kem").record("--reset", "--cpu-hz", "48M",
                             "--phase", "a=generate_keys..encapsulate",
                             "--phase", "b=encapsulate..decapsulate",
                             "--phase", "both=generate_keys..decapsulate")
    phases = phases_of(sonde.report())
    assert phases["a"]["total"] + phases["b"]["total"] == phases["both"]["total"] > 0


def test_a_recursive_phase_of_firmware_that_runs_once(sonde, board):
    board.load("once").record("--reset", "--phase", "deep=descend", "--repeat", 4)
    phase = phases_of(sonde.report())["deep"]
    assert phase["count"] == 4 and phase["min"] == phase["max"] == board.truth()["descend"] / 4
    assert phase["min"] > 5 * 500 * 3 * 16


def test_another_tasks_return_does_not_end_a_phase(sonde, board):
    board.load("tasks").record("--reset", "--cpu-hz", "48M", "--phase", "step=step")
    instructions_a_round, cycles_an_instruction = 5, 16
    assert phases_of(sonde.report())["step"]["total"] == pytest.approx(
        2 * 1000 * instructions_a_round * cycles_an_instruction, rel=0.01)


def test_a_diff_allows_for_the_number_of_repetitions(sonde, board):
    for count in (1, 3):
        board.load("kem").record("--reset", "--cpu-hz", "48M", "--repeat", count, *PHASES[2:],
                                 "-o", count)
    cycles = sum(phase["total"] for phase in phases_of(sonde.report(1)).values())

    result = sonde.json("diff", 1, 3, "--fail-above", 5)
    assert (result["before"]["repetitions"], result["after"]["repetitions"]) == (1, 3)
    assert [result["total"][side] for side in ("before", "after")] == pytest.approx([cycles] * 2,
                                                                                    rel=0.03)
    assert "the most that one has is 1" in sonde("diff", 1, 3, "--run", 2, status=1).stderr
    assert "were 1 before, and 3 after" in sonde("diff", 1, 3, "--phase", "decaps").stdout

    board.load("kem").record("--reset", "--cpu-hz", "48M", *PHASES[4:], "-o", "fewer")
    assert "fewer has other phases" in sonde("diff", 1, "fewer").stderr
    for arguments in ([1, 3], [1, "fewer", "--phase", "decaps"]):
        assert "other phases" not in sonde("diff", *arguments).stderr


def test_a_handler_as_a_phase_shorter_than_a_period(sonde, board):
    board.load("kem").record("--phase", "tick=tick_handler", "--repeat", 20, "--cpu-hz", "48M")
    phase = phases_of(sonde.report())["tick"]
    assert phase["count"] == 20 and phase["median"] == board.truth()["tick_handler"] / 20


def test_a_phase_across_wraps_of_the_counter(sonde, board):
    board.load("once", "fast-counter").record("--reset", "--poll", "--phase", "long=lengthy")
    cycles = phases_of(sonde.report())["long"]["max"]
    assert cycles > 1 << 32 and cycles == pytest.approx(1600 * 48000 * 64, rel=0.001)


def test_the_clock_is_measured_where_the_recording_starts(sonde, board):
    messages = record_samples(board.load("clocks"), 2000, "--reset", "--start-at", "settled")
    report = sonde.report()
    assert "core at 48 MHz (measured)" in messages and report["complete"]
    assert set(self_by_name(report)) - {"settled"} == {"fast"}


def test_each_phase_gets_its_own_clock(sonde, board):
    result = board.load("clocks").record("--reset", "--phase", "a=booting", "--phase", "b=slow",
                                         "--phase", "c=fast")
    assert "from 16 MHz to 24 MHz" in result.stderr and "from 24 MHz to 48 MHz" in result.stderr
    report = sonde.report()
    assert report["complete"] and worst_error(self_by_name(report), board.truth()) < 1


@pytest.mark.parametrize("start", [("--start-at", "slow"), ("--phase", "all=slow..0x8000002")])
def test_a_change_of_clock_is_noticed_and_followed(sonde, board, start):
    recorder = board.load("clocks").start("--reset", *start)
    wait_until(lambda: sonde.rows().get("fast", {}).get("samples", 0) > 1000, "it samples again")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    report = sonde.report()
    assert any("changed from 24 MHz to 48 MHz" in warning for warning in report["warnings"])
    assert any("baud did not fit" in gap["cause"] for gap in report["gap_list"])


def test_exceptions_are_counted_and_timed(sonde, board):
    record_samples(board.load("kem"), 5000, "--exceptions", "--cpu-hz", "48M", "--baud", "8M",
                   "--period", 960)
    row, = sonde.report()["interrupts"]
    assert (row["name"], row["exception"], row["unit"]) == ("tick_handler", "SysTick", "cycles")
    assert row["min"] == row["max"] and row["time"] == row["timed"] * row["min"]
    assert abs(row["count"] - board.truth()["tick_handler"] / row["min"]) <= 1
    assert "tick_handler" in sonde("replay", "--thread", "exceptions").stdout


def test_overflows_are_gaps(sonde, board):
    recorder = board.load("kem").start("--exceptions", "--cpu-hz", "48M", "--baud", "240k",
                                       "--period", 16384)
    wait_until(lambda: sonde.report()["gaps"], "the FIFO overflows")
    recorder.send_signal(signal.SIGTERM)
    recorder.wait()
    assert ["FIFO overflowed" in gap["cause"] for gap in sonde.report()["gap_list"]] == [True]


@pytest.mark.parametrize("fault, method", [("no-swo", "DWT_PCSR"), ("no-swo,no-pcsr", "halting")])
def test_polling(sonde, board, fault, method):
    record_samples(board.load("lockstep", fault), 1000, "--poll")
    assert worst_error(self_by_name(sonde.report()), {"first": 1, "second": 1}) < 15
    assert method in sonde.json("info")["facts"]["sampling"]


def test_polled_code_that_may_not_be_traced_keeps_its_share(sonde, board):
    record_samples(board.load("halves", "no-swo,secret-ram"), 1000, "--poll")
    measured = self_by_name(sonde.report("--no-inlined"))
    assert worst_error(measured, {"in_flash": 1, "[prohibited]": 1}) < 7


def test_a_halted_core_gives_no_prohibited_samples(sonde, board):
    board.load("kem", "no-swo").record("--poll", "--phase", "decaps=decapsulate", "--repeat", 20)
    assert "inverse_ntt" in sonde.rows() and "[prohibited]" not in sonde.rows()


@pytest.mark.parametrize("before", ["init; halt; resume", "init; halt; mww 0xE0001000 0x1207"])
def test_a_joined_openocd_and_its_chip_are_left_as_found(sonde, board, before):
    tcl = board.load("kem").serve(before)
    state = tcl(STATE)
    join = ("record", "swo", "--elf", board.elf, "--connect", board.port)

    sonde(*join, "--phase", "decaps=decapsulate")
    assert tcl(STATE) == state and sonde.report()["total"]
    os.remove("profile.sonde")

    recorder = sonde.start(*join, "--phase", "endless=encapsulate..0x8000002")
    board.await_samples()
    os.killpg(recorder.pid, signal.SIGINT)
    assert recorder.wait() == 0 and "had not ended" in recorder.stderr.read()
    assert tcl(STATE) == state

    sonde(*join, "--period", 64, status=125)
    assert tcl(STATE) == state


def test_the_commands_of_an_older_openocd(sonde, board):
    """0.12 still has them, so hiding the newer ones makes it pass for 0.11."""
    board.load("kem").serve(
        "init; rename read_memory hidden_read; rename {tpiu names} {}",
        "proc mem2array {name width address count} "
        "{upvar $name words; set words(0) [expr {[hidden_read $address $width $count] + 0}]}",
        "proc mrw {address} {hidden_read $address 32 1}")
    sonde("record", "swo", "--elf", board.elf, "--connect", board.port, *PHASES)
    assert "tpiu disable" in Path("openocd.log").read_text()
    assert "keccak_permute" in sonde.rows()


def test_pause_and_resume(sonde, board):
    board.load("kem")
    sonde(*board.command("--cpu-hz", "48M", "--paused", "--background"))
    sonde("control", "profile.sonde", "snapshot")
    sonde("control", "profile.sonde", "resume")
    board.await_samples()
    sonde("control", "profile.sonde", "stop")
    assert sonde.report("profile.1.sonde")["total"] == 0 and not board.is_running()


def test_no_openocd_outlives_a_killed_recorder(sonde, board):
    board.load("kem").start("--cpu-hz", "48M").kill()
    wait_until(lambda: not board.is_running(), "OpenOCD has ended")
    assert sonde.report()["total"]


def test_an_unplugged_probe_keeps_what_came_before(sonde, board):
    recorder = board.load("kem").start("--cpu-hz", "48M")
    Path("unplugged").touch()
    assert recorder.wait() == 125 and "probe was unplugged" in recorder.stderr.read()
    report = sonde.report()
    assert report["total"] and not report["complete"] and not board.is_running()


def test_a_breakpoint_instruction_ends_the_recording(sonde, board):
    flag = symbols_of(board.load("once").elf)["should_stop"]
    result = board.record("--cpu-hz", "48M", "-c", f"init; sleep 100; mww {flag} 1")
    assert "the core halted at" in result.stderr


def test_a_slower_probe_gets_a_lower_baud(sonde, board):
    assert "SWO at 1 Mbaud" in record_samples(board.load("kem", "slow-probe"), 1, "--cpu-hz", "48M")


def test_a_separate_trace_clock(sonde, board):
    record_samples(board.load("kem", "half-clock"), 1000, "--trace-hz", "24M")
    assert sonde.report()["complete"]


@pytest.mark.parametrize("faults, options, diagnosis", [
    ("no-probe", (), "no debug probe was found"),
    ("no-swo", (), "the probe cannot take SWO"),
    ("cut-pin", (), "the SWO pin is silent"),
    ("half-clock", (), "the baud is wrong: what arrives at 2 Mbaud is noise"),
    ("", ("--cpu-hz", "168M"), "it was set for --cpu-hz 168M, but the core runs at 48 MHz"),
    ("", ("--baud", "24M"), "the probe cannot take SWO at 24 Mbaud"),
    ("", ("--period", 1024), "needs 2.344 Mbaud, and the link has 2 Mbaud"),
    ("", ("--phase", "ram=ntt"), "cannot set a breakpoint"),
    ("", ("--phase", "late=ntt_prepare", "-c", "init; sleep 100"), "never reached any phase"),
    ("", ("--start-at", "encapsulat"), "did you mean encapsulate?"),
    ("", ("-f", "absent.cfg"), "Can't find absent.cfg"),
    ("", ("--openocd", "./absent"), "OpenOCD is not installed"),
])
def test_diagnosis(sonde, board, faults, options, diagnosis):
    result = board.load("kem", faults).record("--duration", "1s", *options, status=125)
    assert diagnosis in result.stderr


def test_a_wrong_elf_is_refused_and_the_last_recording_kept(sonde, board, workshop):
    Path("profile.sonde").write_text("earlier")
    board.load("kem").elf = workshop.make("once.elf")
    assert "once.elf is not the program on the chip" in board.record(status=125).stderr
    assert Path("profile.sonde").read_text() == "earlier"


def test_replies_and_trace_may_arrive_in_pieces(sonde, board):
    with short_reads() as environment:
        board.load("kem").record("--phase", "decaps=decapsulate", env=environment)
    report = sonde.report()
    assert report["complete"] and report["functions"][0]["name"] == "inverse_ntt"


def test_file_names_are_never_code(sonde, board):
    board.load("kem", is_blank=True)
    board.elf = shutil.copy(board.elf, 'é } [exec touch hit] $x "{;\\\x1a\n.elf')
    script = Path("} ; exec touch hit ; {.cfg")
    script.write_text("exec touch sourced")
    board.record("-f", script, "--flash", "--phase", "[exec touch hit]=decapsulate")
    assert os.path.exists("sourced") and not os.path.exists("hit")


@pytest.mark.parametrize("options, complaint", [
    ((), "needs to know how to reach the chip"),
    (("-f", "a.cfg", "--input", "b"), "do not go together"),
    (("-f", "a.cfg", "--cpu-hz", "168"), "not a rate"),
    (("-f", "a.cfg", "--period", 1000), "try --period 1024"),
    (("-f", "a.cfg", "--phase", "main"), "NAME=START"),
    (("-f", "a.cfg", "--flash"), "--elf"),
    (("-f", "a.cfg", "--repeat", 2), "--phase"),
    (("--input", "b", "--reset"), "only listens"),
    (("-f", "a.cfg", "--cpu-hz", "168M", "--baud", "2M", "--period", 4096), "use --period 5120"),
    (("-f", "a.cfg", "--cpu-hz", "480M", "--baud", "1M"), "the slowest that the chip offers"),
    (("-f", "a.cfg", "--cpu-hz", "16M", "--baud", "3M"), "--baud 3200000"),
])
def test_wrong_usage(sonde, options, complaint):
    assert complaint in sonde("record", "swo", *options, status=2).stderr


def test_nothing_to_connect_to(sonde):
    assert "Tcl port" in sonde("record", "swo", "--connect", free_port(), status=125).stderr


def test_the_gdb_port_is_for_record_gdb(sonde, board):
    port = free_port()
    board.load("kem").serve(f"gdb_port {port}")
    wait_until(lambda: "for gdb connections" in Path("openocd.log").read_text(), "it listens")
    sonde("record", "gdb", "--connect", port, "--elf", board.elf, "--duration", "1s")
    assert set(sonde.rows()) & set(symbols_of(board.elf))
    assert "that is a GDB port" in sonde("record", "swo", "--connect", port, status=125).stderr


def test_waiting_for_a_silent_port_can_be_interrupted(sonde):
    with socket.create_server(("127.0.0.1", 0)) as server:
        recorder = sonde.start("record", "swo", "--connect", server.getsockname()[1])
        with server.accept()[0]:
            recorder.terminate()
            assert "interrupted while waiting" in recorder.stderr.read() and recorder.wait()


def test_noise_before_a_change_of_clock_was_followed_is_no_wrong_baud(sonde, board):
    result = board.load("kem").record("--reset", "--start-at", "main", "--duration", "1s")
    assert "clock changed from 16 MHz to 48 MHz" in result.stderr
    assert not any("wrong baud" in warning for warning in sonde.report()["warnings"])


def test_the_example_runs(sonde, board):
    # ASan would rather be the first library, and the example preloads the simulated probe.
    environment = {**os.environ, "PATH": f"{sonde.build}:{os.environ['PATH']}",
                   "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    result = run(EXAMPLE / "run", env=environment)
    assert "phase decaps" in result.stdout and "poly_multiply_add" in result.stdout


def test_top(sonde, board):
    _, *options = board.load("kem").command("--cpu-hz", "48M")
    with Terminal(sonde.path, "top", *options) as terminal:
        terminal.wait_for("poly_multiply_add")
        terminal.press("w")
        terminal.wait_for("saved top.1.sonde")
        terminal.press("q")
        terminal.wait_for("^status 0$")
    assert "poly_multiply_add" in sonde.rows("top.1.sonde") and not board.is_running()
