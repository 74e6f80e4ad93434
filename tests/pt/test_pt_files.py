"""Every kind of file that a trace comes in, and archives of them."""

import base64
import gzip
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import ROOT, sample
from pt_files import NO_ID, PID, PerfData, mappings_of, write_perf_data
from pt_tools import START, causes, decoded_addresses

LOSS = "trace data was lost before it could be saved"


def figures(sonde, *arguments):
    rows = sonde.rows(*arguments, "--unit", "instructions")
    return {name: (row["calls"], row["self"], row["total"]) for name, row in rows.items()}


def copy_capture(traced, encoding="plain", prefix="ptout"):
    for file in traced.program.parent.glob(traced.prefixes[encoding].name + ".*"):
        shutil.copy(file, prefix + file.suffix)


def test_packets_of_a_hardware_capture_are_those_that_perf_counts(sonde):
    lines = sonde("dump", sample("pt/perf.data.intel_pt-4.14")).stdout.splitlines()
    counts = Counter(line.split()[1] for line in lines)

    expected = {"psb": 10, "tnt": 69516, "tip": 12039, "fup": 149, "mtc": 2802, "tsc": 24,
                "pip": 441, "bad": 0}
    assert {name: counts[name] for name in expected} == expected
    assert "does not fit" not in sonde("report", sample("pt/perf.data.intel_pt-4.14")).stderr


def test_a_hardware_capture_of_one_task_shows_no_other(sonde):
    """It has every processor's switches, and its task often wakes just after another has run."""
    table = sonde("report", sample("pt/perf.data.intel_pt-4.14"), "--by", "thread").stdout
    assert re.findall(r"^thread (.*):", table, re.M) == ["3174 (echo)"]


@pytest.mark.parametrize("as_pipe", [False, True])
def test_perf_data_of_a_thread(sonde, static, as_pipe):
    write_perf_data(static.prefixes["plain"], "perf.data", as_pipe)
    with open("perf.data") as file:
        assert sonde("report", "-", stdin=file).stdout == sonde("report", "perf.data").stdout
    assert figures(sonde, "perf.data") == figures(sonde, static.file())


def test_a_thread_is_followed_from_processor_to_processor(sonde, static):
    steps = static.steps("migrating")
    data = PerfData(is_per_cpu=True, has_mtc=True)
    data.process(PID, "tour", mappings_of(static.prefixes["migrating"]))
    for cpu in (0, 1):
        data.switch_in(PID, cpu, START - 100)
        trace = static.file("migrating", cpu).read_bytes()
        for start in range(0, len(trace), 1001):
            data.trace(trace[start:start + 1001], cpu)
    data.write("perf.data")

    assert {step.cpu for step in steps} == {0, 1}
    assert decoded_addresses(sonde, "perf.data") == [step.address for step in steps]
    assert sonde.paths("perf.data") == sonde.paths(static.file())


def two_programs(static, other, second_pid):
    data = PerfData(is_per_cpu=True, has_mtc=True)
    data.process(PID, "tour", mappings_of(static.prefixes["plain"]))
    data.switch_in(PID, 0, START - 100)
    data.process(second_pid, "other", mappings_of(other.prefixes["later"]), 2 * START - 900)
    data.switch_in(second_pid, 0, 2 * START - 300)
    data.trace(static.file("interrupted", 0).read_bytes(), 0)
    data.trace(other.file("later", 0).read_bytes(), 0)
    data.write("perf.data")


def test_a_context_switch_changes_the_code_and_the_stack(sonde, static, other):
    two_programs(static, other, 200)

    assert figures(sonde, "perf.data", "--thread", PID) == figures(sonde, static.file())
    assert figures(sonde, "perf.data", "--thread", 200) == figures(sonde, other.file())


def test_code_that_is_replaced_at_one_address(sonde, static, other):
    two_programs(static, other, PID)

    assert decoded_addresses(sonde, "perf.data") == static.addresses() + other.addresses()


def test_simple_pt_processors_are_merged_by_time(sonde, static):
    listing = sonde("replay", static.file("migrating")).stdout.splitlines()[1:]
    times = [float(line.split()[0]) for line in listing]

    assert times == sorted(times)
    assert "no context switches" in sonde("report", static.file("migrating")).stderr
    assert sonde.report(static.file("migrating"), "--unit", "instructions")["total"] == len(
        static.steps())


def test_lost_data_is_a_gap(sonde, static):
    trace = static.file("dense", 0).read_bytes()
    data = PerfData(is_per_cpu=True)
    data.process(PID, "tour", mappings_of(static.prefixes["plain"]))
    data.trace(trace[:1003], 0)
    data.lose(0)
    data.trace(trace[1500:], 0)
    data.write("perf.data")

    assert causes(sonde.report("perf.data")) == {"trace data was lost before it could be saved": 1}
    assert sonde.calls("perf.data")["after"] == 1


def test_both_kinds_of_sideband_line(sonde, dynamic):
    copy_capture(dynamic)
    Path("ptout.sideband").write_text("".join(
        f"0.0 100 1000 {start:x} {offset:08x} {size} \t{path}\r\n"
        for start, size, offset, path in mappings_of(dynamic.prefixes["plain"])) + "nonsense\n")

    assert figures(sonde, "ptout.0") == figures(sonde, dynamic.file())
    assert "line 5 of the sideband file is not a mapping" in sonde("report", "ptout.0").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_sideband_as_it_is_really_saved(sonde, static, encoding):
    copy_capture(static)
    lines = [line.upper() + tab + path for line, tab, path in
             (each.partition("\t") for each in static.file().read_text().splitlines()) if tab]
    Path("ptout.sideband").write_bytes("\r\n".join(["", "Run 3", "", *lines]).encode(encoding))

    assert figures(sonde, "ptout.sideband") == figures(sonde, static.file())


def test_an_export_spares_the_files_beside_the_profile(sonde, static):
    copy_capture(static)
    refusal = sonde("export", "ptout.sideband", "--to", "folded", "-o", "ptout.0", status=1)

    assert "would destroy" in refusal.stderr
    assert Path("ptout.0").read_bytes() == static.file("plain", 0).read_bytes()


def test_binaries_are_found_by_path_sysroot_or_name_despite_spaces(sonde, other):
    expected = figures(sonde, other.file())
    copy_capture(other)
    sideband = other.file().read_text()

    Path("ptout.sideband").write_text(sideband.replace("other tour", "other_tour"))
    assert figures(sonde, "ptout.0") == expected

    Path("ptout.sideband").write_text(sideband.replace(str(other.program), "/far/other_tour"))
    assert "/far/other_tour is missing" in sonde("report", "ptout.0").stderr
    assert figures(sonde, "ptout.0", "--elf", other.program) == expected
    Path("root/far").mkdir(parents=True)
    shutil.copy(other.program, "root/far")
    assert figures(sonde, "ptout.0", "--sysroot", "root") == expected


def test_two_builds_at_one_address_decode_nothing(sonde, static, other):
    Path("raw").write_bytes(static.file("plain", 0).read_bytes())
    report = sonde.report("raw", "--elf", static.program, "--elf", other.program)
    assert any("overlap" in warning for warning in report["warnings"]) and not report["complete"]
    assert not {"leaf", "other_leaf"} & {row["name"] for row in report["functions"]}


def test_another_build_is_named(sonde, static, other):
    Path("raw").write_bytes(static.file("plain", 0).read_bytes())
    assert f"does not fit the code of {other.program}" in sonde(
        "report", "raw", "--elf", other.program).stderr


@pytest.mark.parametrize("prefix", ["", "<6>[   12.345678] ",
                                    "Mar  3 10:11:12 box kernel: [ 12.345678] "])
def test_a_dump_in_a_kernel_log(sonde, static, prefix):
    lines = base64.encodebytes(static.file("plain", 0).read_bytes()).decode().splitlines()
    lines[5:5] = ["usb 1-1: new device is here", "done"]
    lines = ["booting"] * 9000 + ["PT DUMP START OFF 1f0 CPU 3 BUF ffff8800", *lines,
                                  "eth0: link is down", "PT DUMP END 0", "rebooting"]
    Path("kern.log").write_text("".join(f"{prefix}{line}\r\n" for line in lines))

    assert decoded_addresses(sonde, "kern.log", "--elf", static.program) == static.addresses()
    assert sonde("dump", "kern.log").stdout.startswith("0 trace cpu=3\n0 psb\n")


@pytest.mark.parametrize("line, encoding", [
    ("\033[32m[ 1.0] \033[0m\033[1m{}\033[0m\n", "utf-8"), ("\0[ 1.0] {}\n\n", "utf-8"),
    ("[\xa01.0]\xa0{}\n", "utf-8-sig"), ("[ 1.0] {}\r\n", "utf-16"),
], ids=["coloured", "serial", "pasted", "windows"])
def test_a_kernel_log_as_it_is_really_saved(sonde, static, line, encoding):
    lines = base64.encodebytes(static.file("plain", 0).read_bytes()).decode().splitlines()
    lines = ["a crash", "PT DUMP START OFF 1f0 CPU 3 BUF ffff8800", *lines, "PT DUMP END 0"]
    Path("kern.log").write_bytes("".join(map(line.format, lines)).encode(encoding))

    assert decoded_addresses(sonde, "kern.log", "--elf", static.program) == static.addresses()


def test_the_clock_of_a_kernel_log_can_be_described(sonde, static):
    data = base64.encodebytes(static.file("timed", 0).read_bytes()).decode()
    Path("kern.log").write_text(f"PT DUMP START OFF 0 CPU 0 BUF 0\n{data}PT DUMP END 0\n")
    reading = ["kern.log", "--elf", static.program]
    clock = ["--pt-nominal-ratio=30", "--pt-mtc-period=3", "--pt-tsc-ticks=100",
             "--pt-crystal-ticks=2"]

    assert "--pt-nominal-ratio" in sonde("report", *reading).stderr
    assert sonde.report(*reading, *clock)["total"] == sonde.report(static.file("timed"))["total"]
    assert "give them again" in sonde("archive", *reading, *clock).stderr


def test_no_trace_is_an_error(sonde):
    Path("ptout.sideband").write_text("meta family 6\n")
    assert "no trace lies beside it" in sonde("report", "ptout.sideband", status=1).stderr
    Path("ptout.0").write_bytes(bytes(100))
    assert "it has no PSB packet" in sonde("report", "ptout.sideband", status=1).stderr


def test_an_archive_needs_nothing_else(sonde, dynamic):
    copy_capture(dynamic, "migrating")
    shutil.copy(dynamic.program, "tour")
    Path("ptout.sideband").write_text(Path("ptout.sideband").read_text().replace(
        str(dynamic.program), str(Path("tour").resolve())))
    commands = [("report",), ("tree",), ("replay", "--instructions"), ("dump",),
                ("annotate", "leaf")]
    expected = [sonde(*command, "ptout.sideband").stdout for command in commands]

    assert "with 3 binaries" in sonde("archive", "ptout.sideband", "-o", "all").stderr
    for file in [Path("tour"), *Path().glob("ptout.*")]:
        file.unlink()
    assert [sonde(*command, "all").stdout for command in commands] == expected
    assert list(Path().iterdir()) == [Path("all")]

    Path("cut").write_bytes(Path("all").read_bytes()[:-20])
    assert "the archive is cut or damaged" in sonde("report", "cut", status=1).stderr


def test_an_archive_keeps_given_binaries_and_other_sources(sonde, static):
    shutil.copy(static.file("plain", 0), "raw")
    sonde("archive", "raw", "--elf", static.program)
    assert figures(sonde, "raw.archive") == figures(sonde, static.file())

    calls = ROOT / "tests" / "recordings" / "calls-v1.sonde"
    sonde("archive", calls, "-o", "calls")
    assert sonde.rows("calls") == sonde.rows(calls)


@pytest.mark.parametrize("rest", [b"", bytes(40)])
def test_a_loss_that_no_psb_follows_is_a_gap(sonde, static, rest):
    data = PerfData(is_per_cpu=True)
    data.process(PID, "tour", mappings_of(static.prefixes["plain"]))
    data.trace(static.file("dense", 0).read_bytes()[:1003], 0)
    data.lose(0)
    data.trace(rest, 0)
    data.write("perf.data")

    assert causes(sonde.report("perf.data")) == {LOSS: 1}


def write_with_a_hole(static, cpu, flags):
    trace = static.file("dense", 0).read_bytes()
    data = PerfData(is_per_cpu=cpu != NO_ID)
    data.process(PID, "tour", mappings_of(static.prefixes["plain"]))
    data.trace(trace[:1003], cpu)
    data.lose(cpu, flags)
    data.trace(trace[1500:], cpu)
    data.write("perf.data")


def test_a_partial_record_is_a_gap(sonde, static):
    write_with_a_hole(static, 0, flags=4)

    assert causes(sonde.report("perf.data")) == {LOSS: 1}
    assert "the kernel left holes" in sonde("report", "perf.data").stderr


@pytest.mark.parametrize("second_pid", [PID, 200])
def test_a_move_between_processors_with_no_timestamps_is_a_gap(sonde, static, second_pid):
    data = PerfData(is_per_cpu=True)
    for cpu, pid in enumerate([PID, second_pid]):
        data.process(pid, "tour", mappings_of(static.prefixes["plain"]))
        data.switch_in(pid, cpu, START)
        data.trace(static.file("uncompressed", 0).read_bytes(), cpu)
    data.write("perf.data")

    assert sonde.report("perf.data")["complete"] == (second_pid != PID)
    assert ("moved between" in sonde("report", "perf.data").stderr) == (second_pid == PID)


def test_every_missing_file_is_named_though_one_gap_covers_them(sonde, dynamic):
    mappings = [(start, size, offset, "/gone/" + Path(path).name)
                for start, size, offset, path in mappings_of(dynamic.prefixes["plain"])]
    data = PerfData(is_per_cpu=False)
    data.process(PID, "tour", mappings)
    data.trace(dynamic.file("plain", 0).read_bytes())
    data.write("perf.data")
    report, archive = (sonde(command, "perf.data").stderr for command in ("report", "archive"))

    for name in ("/gone/tour", "/gone/libc.so.6", "/gone/ld-linux-x86-64.so.2"):
        assert f"{name} is missing" in report
        assert any("lacks a binary" in line and name in line for line in archive.splitlines())


def test_simple_pt_code_that_is_replaced_at_one_address(sonde, static, other):
    later = [line.replace("1.000000", "1.999999") for line in other.file().read_text().splitlines()
             if not line.startswith("meta")]
    Path("ptout.sideband").write_text(static.file("interrupted").read_text() + "\n".join(later))
    Path("ptout.0").write_bytes(static.file("plain", 0).read_bytes()
                                + other.file("later", 0).read_bytes())

    assert decoded_addresses(sonde, "ptout.0") == static.addresses() + other.addresses()
    assert "code was replaced at one address" in sonde("report", "ptout.0").stderr


def test_a_loss_in_a_file_that_is_per_thread(sonde, static):
    write_with_a_hole(static, NO_ID, flags=1)
    assert causes(sonde.report("perf.data")) == {LOSS: 1}


@pytest.mark.parametrize("end", [40, None])
def test_lines_that_a_kernel_log_dropped_are_a_loss(sonde, static, end):
    lines = base64.encodebytes(static.file("dense", 0).read_bytes()).decode().splitlines()
    lines[20:end] = ["** 20 printk messages dropped **"]
    lines = ["PT DUMP START OFF 1f0 CPU 0 BUF ffff8800", *lines, "PT DUMP END 0"]
    Path("kern.log").write_text("".join(f"[ 1.0] {line}\n" for line in lines))

    assert causes(sonde.report("kern.log", "--elf", static.program)) == {LOSS: 1}
    assert "log_buf_len" in sonde("report", "kern.log", "--elf", static.program).stderr


RING = 4096


def write_snapshots(static, trace, spans):
    """As perf does, each is placed where it began in the ring, whatever lap that was in."""
    data = PerfData(is_per_cpu=True)
    data.process(PID, "tour", mappings_of(static.prefixes["plain"]))
    for start, end in spans:
        data.positions[0] = start % RING
        data.trace(trace[start:end], 0)
    data.write("perf.data")


@pytest.mark.parametrize("encoding", ["dense", "uncompressed"])
@pytest.mark.parametrize("step, size", [(1001, RING), (RING - 43, RING), (1003, 1003), (5, 2002)],
                         ids=["whole rings", "a few bytes shared", "only what is new", "idle"])
def test_what_snapshots_share_is_decoded_once(sonde, static, encoding, step, size):
    trace = static.file(encoding, 0).read_bytes()
    ends = [*range(step, len(trace), step), len(trace)]
    starts = [0, *ends] if step == size else [max(end - size, 0) for end in ends]
    write_snapshots(static, trace, [*zip(starts, ends)])

    assert len(trace) > RING
    assert decoded_addresses(sonde, "perf.data") == static.addresses()
    assert sonde.report("perf.data")["complete"]


@pytest.mark.parametrize("shift", [-1000, 0, 1000])
def test_snapshots_that_are_laps_apart_share_nothing(sonde, static, shift):
    trace = static.file("repeated", 0).read_bytes()
    spans = [(start, start + 4 * RING) for start in (RING + 2000, 13 * RING + 2000 + shift)]
    apart = Counter()
    for span in spans:
        write_snapshots(static, trace, [span])
        apart[span] = sonde.report("perf.data", "--unit", "instructions")["total"]
    write_snapshots(static, trace, spans)
    report = sonde.report("perf.data", "--unit", "instructions")

    assert min(apart.values()) > 1000 and report["total"] == apart.total()
    assert causes(report) == {LOSS: 1}
    assert "between snapshots" in report["gap_list"][0]["remedy"]


def test_a_capture_whose_files_are_each_compressed(sonde, static):
    copy_capture(static, "migrating")
    expected = {name: sonde.rows(name) for name in ("ptout.sideband", "ptout.1")}
    for file in list(Path().glob("ptout.*")):
        Path(f"{file}.gz").write_bytes(gzip.compress(file.read_bytes()))
        if file.suffix != ".0":
            file.unlink()

    assert {name: sonde.rows(f"{name}.gz") for name in expected} == expected
    sonde("archive", "ptout.sideband.gz", "-o", "all")
    assert sonde.rows("all") == expected["ptout.sideband"]

    Path("ptout.1.gz").write_bytes(Path("ptout.1.gz").read_bytes()[:-9])
    assert "ptout.1.gz is cut short" in sonde("report", "ptout.sideband.gz", status=1).stderr
