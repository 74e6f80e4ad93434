"""perf.data, against `perf report`; and files as Gramine's profiler writes them."""

import collections
import json
import os
import random
import re
import struct
from pathlib import Path

import pytest
from harness import need, need_root, run, sample
from sampling import (build_work, build_work_with_frames, need_perf_events, perf_counts, selves,
                      share_under, stacks)


def record(sonde, *arguments, output="perf.data", **options):
    need("perf")
    need_perf_events(sonde)
    # Some kernels refuse an ordinary user the kernel's stacks, and perf does not then do without.
    reach = ["--user-callchains"] if os.geteuid() else []
    run("perf", "record", "-q", "-N", *reach, "-o", output, *arguments, **options)


def assert_same_counts(sonde, *options):
    report = sonde.report("perf.data")
    modules = collections.Counter()
    for row in report["functions"]:
        modules[row["module"]] += row["self"]

    theirs = perf_counts("dso", *options)
    assert report["total"] == sum(theirs.values()) > 100
    assert modules["work"] == theirs["work"]
    assert modules["[kernel]"] == theirs["[kernel.kallsyms]"]

    # The two pick differently among a function's aliases, so only these are compared by name.
    ours, theirs = selves(sonde, "perf.data"), perf_counts("sym", *options)
    for name in ("spin", "play_ping_pong", "vfs_read", "_raw_spin_unlock_irqrestore"):
        assert ours.get(name, 0) == theirs[name]
    assert ours.get("spin") or ours.get("play_ping_pong")
    assert not any("cut" in warning for warning in report["warnings"])


@pytest.mark.parametrize("options", [[], ["-g"], ["-g", "-z"], ["--buildid-mmap"],
                                     ["--call-graph", "dwarf,4096", "-F", 1000],
                                     ["-d", "--sample-cpu", "-R", "--sample-identifier"]], ids=str)
def test_counts_are_perfs(sonde, options):
    record(sonde, *options, "--", "sh", "-c", f"{build_work()} family 60; ./work pipes 60")
    assert_same_counts(sonde)


@pytest.mark.parametrize("options", [["-g"], ["-g", "-z"]], ids=str)
def test_the_pipe_form(sonde, options):
    work = build_work()
    with open("perf.data", "wb") as output:
        record(sonde, *options, "--", work, "family", 60, output="-", stdout=output)
    assert_same_counts(sonde)

    piped = sonde("report", "-", "--format", "json", input=Path("perf.data").read_bytes(),
                  text=False)
    assert piped.stdout.decode() == sonde("report", "perf.data", "--format", "json").stdout


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_stacks_are_perfs(sonde, method):
    record(sonde, "--call-graph", method, "-F", 500, "--", build_work_with_frames(), "split", 300)
    script = run("perf", "script", "-F", "ip,sym", "--no-inline").stdout

    rows = sonde.rows("perf.data")
    for name in ("three_quarters", "one_quarter"):
        assert rows[name]["total"] == len(re.findall(rf" {name}$", script, re.MULTILINE)) > 10


def test_one_of_several_events_is_chosen(sonde):
    record(sonde, "-e", "cpu-clock", "-e", "page-faults/period=1/", build_work(), "split", 50)
    events = collections.Counter(run("perf", "script", "-F", "event").stdout.split())
    clock, faults = (sum(count for name, count in events.items() if name.startswith(prefix))
                     for prefix in ("cpu-clock", "page-faults"))

    report = sonde.report("perf.data")
    assert report["total"] == max(clock, faults) and "--perf-event" in report["warnings"][0]
    assert f"({clock:,} samples), page-faults/period=1/ ({faults:,} " in report["warnings"][0]
    assert sonde.report("perf.data", "--perf-event", "cpu-clock")["total"] == clock
    assert sonde.report("perf.data", "--perf-event", "page-faults")["total"] == faults
    assert "cpu-clock" in sonde("report", "perf.data", "--perf-event", "x", status=1).stderr


def test_samples_count_for_their_periods_as_in_perf(sonde):
    record(sonde, "-e", "page-faults:u", build_work(), "faults", 1000)
    report, periods = sonde.report("perf.data"), perf_counts("sym", figure="period")
    assert (report["unit"], report["weighted_by"]) == ("events", "page-faults")
    assert report["total"] == sum(periods.values())

    counts = perf_counts("sym")
    for name in ("fault_seldom", "fault_often"):
        assert selves(sonde, "perf.data")[name] == periods[name]
        assert selves(sonde, "perf.data", "--unit", "samples")[name] == counts[name]

    sonde("import", "perf.data", "-o", "profile.sonde")
    assert sonde.report() == report
    assert "no effect" in sonde("report", "--perf-event", "cycles").stderr


@pytest.mark.parametrize("event", ["cpu-clock", "page-faults:u"])
def test_totals_are_those_of_the_samples_one_by_one(sonde, event):
    """A reader of totals gets samples grouped by stack, and source lines late. Import does not."""
    work = build_work_with_frames()
    run("objcopy", "--only-keep-debug", work, "work.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=work.debug", work)
    record(sonde, "-g", "-e", event, "--", "sh", "-c", f"{work} family 30; exec {work} faults 300")
    sonde("import", "perf.data", "-o", "profile.sonde")

    assert any((row["file"] or "").endswith("work.c") for row in sonde.rows("perf.data").values())
    assert sonde.report("perf.data") == sonde.report()
    assert sorted(sonde("tree", "perf.data").stdout.splitlines()) == sorted(
        sonde("tree").stdout.splitlines())


def test_a_rebuilt_binary_is_not_believed(sonde, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    record(sonde, build_work(), "split", 50)
    Path("work").rename("kept")
    build_work("-O1")

    report = sonde.report("perf.data")
    assert "is not the binary that ran" in report["warnings"][0]
    assert "spin" not in {row["name"] for row in report["functions"]}
    assert "spin" in sonde.rows("perf.data", "--elf", "kept")


def test_a_binary_that_perf_has_cached_is_not_doubted(sonde, monkeypatch, tmp_path):
    need("perf")
    need_perf_events(sonde)
    monkeypatch.setenv("HOME", str(tmp_path))
    run("perf", "record", "-e", "cpu-clock:u", "-o", "perf.data", build_work(), "split", 50)
    assert Path("work").stat().st_nlink > 1
    assert not [warning for warning in sonde.report("perf.data")["warnings"] if "/work " in warning]


NO_ID = "-Wl,--build-id=none"


def test_a_rebuilt_binary_with_no_build_id_is_not_believed(sonde):
    record(sonde, build_work(NO_ID), "split", 50)
    assert "spin" in sonde.rows("perf.data") and "work" not in sonde("report", "perf.data").stderr
    sonde("archive", "perf.data", "-o", "archive")
    Path("kept").mkdir()
    Path("work").rename("kept/work")
    build_work(NO_ID, "-O1")

    report = sonde.report("perf.data")
    assert any("work was replaced" in warning for warning in report["warnings"])
    assert report["functions"][0]["name"].startswith("0x")
    for arguments in (["perf.data", "--elf", "kept/work"], ["archive"]):
        assert sonde.report(*arguments)["functions"][0]["name"] == "spin"
        assert "work" not in sonde("report", *arguments).stderr


def test_gzip_and_archives_keep_the_date_that_tells_a_later_binary(sonde):
    build_work(NO_ID, "-Dspin=whirl", name="next")
    record(sonde, build_work(NO_ID), "split", 50)
    run("gzip", "perf.data")
    assert "spin" in sonde.rows("perf.data.gz")

    run("cp", "next", "work")
    sonde("archive", "perf.data.gz", "-o", "archive")
    for name in ("perf.data.gz", "archive"):
        assert "whirl" not in sonde.rows(name)
        assert "work was replaced" in sonde("report", name).stderr


@pytest.mark.parametrize("flags", [[NO_ID], []], ids=str)
@pytest.mark.parametrize("replace, words", [("cp", "may be another binary's"),
                                            ("mv", "was replaced")])
def test_two_binaries_at_one_path_are_not_passed_off_as_one(sonde, flags, replace, words):
    build_work(*flags, name="app")
    build_work(*flags, "-Dspin=whirl", name="next")
    record(sonde, "sh", "-c", f"./app split 50; {replace} next app; ./app split 50")
    assert any("/app " in warning and words in warning
               for warning in sonde.report("perf.data")["warnings"])


def test_a_kernel_list_from_another_boot_is_moved_into_place(sonde):
    need_root("sample the kernel")
    record(sonde, build_work(), "pipes", 100)
    with open("/proc/kallsyms") as lines, open("System.map", "w") as moved:
        moved.writelines(f"{int(line[:16], 16) - 0x200000:016x}{line[16:]}" for line in lines
                         if int(line[:16], 16) > 0x200000)

    rows = sonde.rows("perf.data", "--symbols", "System.map")
    assert {name: row["self"] for name, row in rows.items()} == selves(sonde, "perf.data")
    assert (int(rows["vfs_read"]["address"], 16) + 0x200000 ==
            int(sonde.rows("perf.data")["vfs_read"]["address"], 16))


def test_a_cut_or_damaged_file_keeps_what_it_can(sonde):
    record(sonde, "-g", "--user-callchains", "--all-user", build_work(), "split", 100)
    whole, total = Path("perf.data").read_bytes(), sonde.report("perf.data")["total"]

    # Not at half its size: what follows the samples grows with the machine's BPF programs.
    offsets = re.findall(r"^(\d+) sample ", sonde("dump", "perf.data").stdout, re.M)
    Path("cut").write_bytes(whole[:int(offsets[total // 2]) + 4])
    report = sonde.report("cut")
    assert 0 < report["total"] == total // 2 and not report["complete"]
    Path("cut").write_bytes(whole[:60])
    assert "damaged header" in sonde("report", "cut", status=1).stderr

    choose = random.Random(1)
    read = 0
    for _ in range(30):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[choose.randrange(8, choose.choice([2000, len(whole)]))] = choose.randrange(256)
        Path("damaged").write_bytes(damaged)
        result = sonde("report", "damaged", "--unit", "samples", "--format", "json", status=None)
        if result.returncode:
            assert result.returncode == 1 and result.stderr.startswith("sonde: damaged")
            continue

        report = json.loads(result.stdout)
        assert sum(row["self"] for row in report["functions"]) == report["total"]
        read += report["total"] > 0
    assert read > 10


def pack_record(kind, misc, body):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def write_made_up(sample_type, registers, records):
    """As Gramine does: no times, no padding, and an entry size that leaves out the ids."""
    attributes = struct.pack("<IIQQQ48xQ40x", 1, 128, 0, 0, sample_type, registers) + bytes(16)
    data = b"".join(records)
    header = struct.pack("<8s8Q32x", b"PERFILE2", 104, 128, 104, len(attributes),
                         104 + len(attributes), len(data), 0, 0)
    Path("made.data").write_bytes(header + attributes + data)


def symbols_of(program):
    lines = (line.split() for line in run("nm", "--defined-only", program).stdout.splitlines())
    return {name: int(address, 16) for address, _, name in lines}


def map_file(path, start, size=0x100000, offset=0, misc=0):
    return pack_record(1, misc, struct.pack("<IIQQQ", 7, 7, start, size, offset) +
                       str(path).encode() + b"\0")


def take_sample(address, rest=b"", misc=2):
    return pack_record(9, misc, struct.pack("<QIIQ", address, 7, 7, 20_000_000) + rest)


def test_gramines_files(sonde):
    at = symbols_of(build_work("-fomit-frame-pointer", "-fpie", "-pie"))
    base = 0x10000000
    start = [pack_record(3, 0, struct.pack("<II", 7, 7) + b"pal-sgx\0"),
             map_file(Path("work").resolve(), base)]

    write_made_up(0x103, 0, start + [take_sample(base + at["spin"])] * 3 + [take_sample(5)])
    assert selves(sonde, "made.data") == {"spin": 3, "[unmapped]": 1}
    assert sonde.report("made.data", "--unit", "ns")["total"] == 80_000_000

    # At a function's first instruction, the return address is on top of the stack.
    registers = [0] * 18
    registers[7:9] = 0x7000, base + at["spin"]
    stack = struct.pack("<QQQ", 8, base + at["one_quarter"] + 1, 8)
    rest = struct.pack("<QQ18Q", 0, 2, *registers) + stack
    write_made_up(0x3123, 0xff03ff, start + [take_sample(base + at["spin"], rest)])
    assert share_under(stacks(sonde, "made.data"), "one_quarter;spin$") == 1


def test_an_old_file_from_elsewhere_does_not_take_names_from_here_unsaid(sonde):
    spin, text = 0x10000000 + symbols_of(build_work("-fpie", "-pie"))["spin"], 0xffffffff81000000
    write_made_up(0x103, 0, [map_file("[kernel.kallsyms]_text", text, offset=text, misc=1),
                             map_file(Path("work").resolve(), 0x10000000), take_sample(spin)])
    [warning] = sonde.report("made.data")["warnings"]
    assert "work may not be the file that was mapped" in warning
    assert sonde.report("made.data", "--elf", "work")["warnings"] == []


def test_a_mapping_replaces_part_of_another(sonde):
    at = symbols_of(build_work("-fpie", "-pie"))
    spin = 0x10000000 + at["spin"]
    write_made_up(0x103, 0, [map_file(Path("work").resolve(), 0x10000000), take_sample(spin),
                             map_file("//anon", spin, 1, spin), take_sample(spin),
                             take_sample(spin + 1)])
    assert selves(sonde, "made.data") == {"spin": 2, hex(spin): 1}


def test_kernel_modules_losses_and_throttling(sonde):
    Path("kallsyms").write_text("ffffffff81000000 T _text\nffffffff81000100 T schedule\n"
                                "ffffffffc0000000 t xfs_iget\t[xfs]\n")
    text, module = 0xffffffff81000000, 0xffffffffc0000000
    write_made_up(0x103, 0, [
        map_file("[kernel.kallsyms]_text", text, offset=text, misc=1),
        map_file("/lib/modules/6.1/kernel/fs/xfs/xfs.ko.xz", module, misc=1),
        take_sample(text + 0x110, misc=1), take_sample(module + 8, misc=1),
        pack_record(2, 0, struct.pack("<QQ", 1, 40)), pack_record(5, 0, bytes(24)),
        pack_record(13, 0, struct.pack("<Q", 40))])

    report = sonde.report("made.data", "--symbols", "kallsyms")
    assert {(row["name"], row["module"]) for row in report["functions"]} == {
        ("schedule", "[kernel]"), ("xfs_iget", "[xfs]")}
    assert (report["gaps"], report["lost"]) == (2, 40)
    assert "throttled" in report["gap_list"][1]["cause"]


def test_code_that_the_kernel_made_is_not_the_kernels_own(sonde):
    Path("kallsyms").write_text("ffffffff81000000 T _text\nffffffff81000100 T schedule\n"
                                "ffffffffc0000000 t bpf_prog_loaded_since\t[bpf]\n"
                                "ffffffffc0001000 t bpf_prog_another\t[bpf]\n")
    text, made = 0xffffffff81000000, 0xffffffffc0000000

    def announce(name, flags=0):
        return pack_record(17, 0, struct.pack("<QIHH", made, 64, 1, flags) + name + b"\0")

    write_made_up(0x103, 0, [
        map_file("[kernel.kallsyms]_text", text, offset=text, misc=1),
        take_sample(text + 0x110, misc=1),
        announce(b"bpf_prog_one"), take_sample(made, misc=1), take_sample(made + 9, misc=1),
        announce(b"bpf_prog_one", flags=1), take_sample(made + 9, misc=1),
        announce(b"bpf_prog_two"), take_sample(made + 9, misc=1)])
    rows = sonde.report("made.data", "--symbols", "kallsyms")["functions"]
    assert {(row["name"], row["module"], row["self"]) for row in rows} == {
        ("schedule", "[kernel]", 1), ("bpf_prog_one", "[bpf]", 2), ("[unmapped]", None, 1),
        ("bpf_prog_two", "[bpf]", 1)}


def test_counts_are_perfs_while_bpf_programs_run(sonde):
    need("perf")
    need_perf_events(sonde)
    if sonde.diagnosis("syscalls").returncode:
        pytest.skip("this user or build cannot load BPF programs")
    sonde("record", "syscalls", "--", "perf", "record", "-q", "-N", "-o", "perf.data",
          build_work(), "pipes", 200)
    assert_same_counts(sonde)

    programs = {name: count for name, count in perf_counts("sym").items()
                if name.startswith("bpf_prog_")}
    assert programs and programs.items() <= selves(sonde, "perf.data").items()


def test_every_record_of_a_hardware_trace_is_reached(sonde):
    need("perf")
    path = sample("pt/perf.data.intel_pt-4.14")
    lines = sonde("dump", "--input-format", "perf", path).stdout.splitlines()
    ours = collections.Counter(line.split()[1] for line in lines)

    statistics = run("perf", "report", "--stats", "--itrace=q", "-f", "-i", path).stdout
    for name in ("mmap2", "comm", "aux", "auxtrace"):
        assert ours[name] == int(re.search(rf" {name.upper()} events: +(\d+)", statistics)[1])


def test_only_the_leader_of_a_sampled_group_is_read(sonde):
    record(sonde, "-e", "{cpu-clock,page-faults}:S", build_work(), "split", 100)
    assert sonde.report("perf.data")["total"]
    result = sonde("report", "perf.data", "--perf-event", "page-faults", status=1)
    assert "group leader" in result.stderr


def test_a_programs_list_needs_an_import(sonde):
    work = build_work()
    Path("work.nm").write_text(run("nm", work).stdout)
    run("strip", work)
    record(sonde, work, "split", 50)
    listed = ["--symbols", "work.nm"]
    errors = sonde("report", "perf.data", *listed).stderr
    assert "work.nm was not used; run `sonde import`" in errors

    sonde("import", "perf.data", *listed, "-o", "work.sonde")
    assert "spin" in sonde.rows("work.sonde", *listed)
    assert "not used" not in sonde("report", "work.sonde", *listed).stderr


@pytest.mark.parametrize("leader, other", [("page-faults", "cpu-clock"),
                                           ("cpu-clock", "page-faults")])
def test_a_leaders_periods_are_perfs(sonde, leader, other):
    Path("touch.c").write_text("char pages[3000][4096];\nint main(void) { for (int i = 0; i < 3000;"
                               " i++) for (int j = 0; j < 4096; j++) pages[i][j] = 1; }")
    run("gcc", "touch.c", "-o", "touch")
    record(sonde, "-e", f"{{{leader},{other}}}:uS", "./touch")
    script = run("perf", "script", "-F", "period,event,ip,sym").stdout
    theirs = re.findall(rf"(\d+) +{leader}\S*: +\w+ (.*)", script)

    reading = ["perf.data", "--unit", "ns" if leader == "cpu-clock" else "events"]
    assert sonde.report(*reading)["total"] == sum(int(period) for period, _ in theirs) > 0
    assert selves(sonde, *reading)["main"] == sum(
        int(period) for period, name in theirs if name == "main")
