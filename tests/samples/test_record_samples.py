"""`sonde record samples`, on the real kernel, against programs that know where their time goes."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import NOBODY, ROOT, need, need_root, run, wait_until
from sampling import (PROGRAMS, build_work, build_work_with_frames, finish_while_stopped,
                      need_perf_events, running, share_under, stacks)
from tracing import stop

CLOCK = ["--event", "cpu-clock"]


@pytest.fixture(autouse=True)
def perf_events(sonde):
    need_perf_events(sonde)


def test_shares_and_time_match_the_work(sonde):
    sonde("record", "samples", *CLOCK, "--", build_work_with_frames(), "split", 600)

    folded = stacks(sonde)
    assert share_under(folded, "main;three_quarters;spin") == pytest.approx(0.75, abs=0.1)
    assert share_under(folded, "main;one_quarter;spin") == pytest.approx(0.25, abs=0.1)
    report = sonde.report()
    assert report["unit"] == "samples" and report["lost"] < report["total"] / 100
    assert report["functions"][0]["name"] == "spin" and report["functions"][0]["calls"] is None
    assert sonde.report("--unit", "ns")["total"] == report["total"] * 250_000


def test_a_summary_keeps_the_weights(sonde):
    sonde("record", "samples", *CLOCK, "-F", 1000, "--summary", "--", build_work(), "split", 100)
    assert sonde.report("--unit", "ns")["total"] == sonde.report()["total"] * 1_000_000 > 0


def test_follows_threads_children_and_execs(sonde):
    sonde("record", "samples", "--", build_work_with_frames(), "family", 200)

    folded = stacks(sonde)
    for caller, share in {"in_thread": 1 / 3, "in_child": 1 / 3, "three_quarters": 1 / 4}.items():
        assert share_under(folded, f"{caller};spin") == pytest.approx(share, abs=0.12)
    assert len(sonde.report("--by", "process")["groups"]) == 2


@pytest.mark.parametrize("flags", [[], ["-static"], ["-fno-asynchronous-unwind-tables"]], ids=str)
def test_dwarf_unwinds_code_without_frame_pointers(sonde, flags):
    work = build_work("-fomit-frame-pointer", *flags)
    sonde("record", "samples", "--stacks", "dwarf", "-F", 1000, "--", work, "split", 300)
    assert share_under(stacks(sonde), r"^_start;.*main;(three|one)_quarters?;spin") > 0.9


def test_dwarf_unwinds_a_32_bit_program(sonde):
    need("i686-linux-gnu-gcc")
    run("i686-linux-gnu-gcc", "-O2", "-static", "-pthread", ROOT / "tests/samples/programs/work.c",
        "-o", "work")
    try:
        run("./work", "split", 0)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    sonde("record", "samples", "--stacks", "dwarf", "-F", 1000, "--", "./work", "split", 300)
    assert share_under(stacks(sonde), r"main;(three|one)_quarters?;spin") > 0.9


def test_dwarf_passes_a_signal_frame(sonde):
    sonde("record", "samples", "--stacks", "dwarf", "-F", 1000, "--", build_work(), "signal", 200)
    assert share_under(stacks(sonde), "^_start;.*main;.*;in_handler;spin") > 0.9


def test_a_stack_deeper_than_its_copy_is_flagged(sonde):
    record = ["record", "samples", "--stacks", "dwarf", "-F", 500]
    result = sonde(*record, "--stack-size", "4K", "--", build_work(), "deep", 200)
    assert "deeper than their copy" in result.stderr
    assert share_under(stacks(sonde), r"^\[truncated\];descend") > 0.9

    sonde(*record, "--stack-size", "64K", "--", "./work", "deep", 200)
    assert share_under(stacks(sonde), "main;(descend;){21}spin") > 0.9


@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_stacks_run_from_user_code_into_the_kernel(sonde, method):
    need_root("sample the kernel")
    sonde("record", "samples", "--kernel", "--stacks", method, "-F", 1000, "--",
          build_work_with_frames(), "pipes", 200)

    assert share_under(stacks(sonde), "main;.*write;.*;vfs_write") > 0.05
    modules = {row["module"] for row in sonde.report()["functions"] if row["self"]}
    assert "[kernel]" in modules and all(module.startswith("[") for module in modules)


def test_user_leaves_the_kernel_out(sonde):
    sonde("record", "samples", "--user", "--", build_work(), "pipes", 300)
    report = sonde.report()
    assert report["total"] and "[kernel]" not in {row["module"] for row in report["functions"]}


def test_the_recorder_counts_samples_as_samples(sonde):
    said = sonde("record", "samples", *CLOCK, "--", build_work(), "pipes", 100).stderr
    assert f"wrote {sonde.report()['samples']:,} sample" in said


def test_skid_on_this_kernel(sonde):
    need_root("sample the kernel")
    sonde("record", "samples", *CLOCK, "--", build_work(), "pipes", 600)

    rows = sonde.rows()
    unlock = rows["_raw_spin_unlock_irqrestore"]
    assert unlock["skid"] == "probable"
    assert 0.6 * unlock["self"] < unlock["skid_samples"] <= unlock["self"]
    assert sum(caller["samples"] for caller in unlock["skid_callers"]) == unlock["skid_samples"]
    assert "skid" not in rows["vfs_write"]
    assert f"from {unlock['skid_callers'][0]['name']}" in sonde("report").stdout


def test_without_privilege_it_records_user_code_and_says_so(sonde):
    need_root("become another user")
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("kernel.perf_event_paranoid is not 2")

    nobody = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in (sonde.path, build_work()):
            shutil.copy(program, folder)
        options = {"cwd": folder, "user": nobody.pw_uid, "group": nobody.pw_gid}
        command = ["./sonde", "record", "samples"]

        result = run(*command, "--", "./work", "split", 100, **options)
        assert "perf_event_paranoid=1" in result.stderr
        assert sonde.report(f"{folder}/profile.sonde")["functions"][0]["name"] == "spin"
        result = run(*command, "--kernel", "--", "./work", "split", 1, status=125, **options)
        assert "may not sample the kernel" in result.stderr


def test_attaches_to_a_running_process_whose_file_is_gone(sonde):
    need_root("open a deleted file through /proc")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(build_work_with_frames(), "wait", 2000, **pipes) as work:
        work.stdout.readline()
        os.unlink("work")
        thread, = set(os.listdir(f"/proc/{work.pid}/task")) - {str(work.pid)}
        recorder = sonde.start("record", "samples", "-p", thread)
        wait_until(Path("profile.sonde").exists, "it records the thread that was there")
        work.stdin.close()
        assert recorder.wait() == 0

    rows = sonde.rows()
    assert rows["in_thread"]["total"] and rows["in_child"]["total"]


def test_attaches_to_a_process_whose_main_thread_has_ended(sonde):
    run("gcc", "-pthread", PROGRAMS / "leaderless.c", "-o", "leaderless")
    with running("./leaderless") as work:
        wait_until(lambda: ") Z" in Path(f"/proc/{work.pid}/stat").read_text(), "main has ended")
        sonde("record", "samples", "-p", work.pid, "--duration", "400ms")
    assert share_under(stacks(sonde), "survivor") > 0.5


def test_attaches_to_the_descendants_that_are_already_there(sonde):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(build_work_with_frames(), "descendants", 400, **pipes) as work:
        work.stdout.readline()
        recorder = sonde.start("record", "samples", *CLOCK, "-p", work.pid)
        wait_until(Path("profile.sonde").exists, "it has attached")
        work.stdin.close()
        assert recorder.wait() == 0

    folded = stacks(sonde)
    assert share_under(folded, "three_quarters;spin") == pytest.approx(0.75, abs=0.1)
    assert share_under(folded, "one_quarter;spin") == pytest.approx(0.25, abs=0.1)


def test_it_does_not_sample_itself_under_its_own_parent(sonde):
    run("sh", "-c", f"{build_work()} split 600 & {sonde.path} record samples -p $$ "
                    "--duration 300ms; wait")
    assert {group["name"] for group in sonde.report("--by", "process")["groups"]} == {"work"}


def test_a_descendant_that_may_not_be_sampled_is_named(sonde):
    need_root("become another user")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("kernel.perf_event_paranoid is above 2")

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(sonde.path, folder)
        user = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
        script = f"exec 3<&0; head -n 1 <&3 & exec {user} sh -c 'echo $0; read line' $!"
        with running("sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
            child = int(parent.stdout.readline())
            result = run("./sonde", "record", "samples", "-p", parent.pid, "--duration", "50ms",
                         cwd=folder, user=NOBODY, group=NOBODY)
    assert re.search(rf"process {child} \(\w+\) is left out", result.stderr)


def record_two_at_one_path(sonde, replace, keeps_up):
    """The first spins, and the second whirls. Neither has a build id."""
    build_work("-Wl,--build-id=none", name="app")
    build_work("-Wl,--build-id=none", "-Dspin=whirl", name="next")
    steps = ["true", "./app split 100", f"{replace} next app; ./app split 100"]
    recorder = sonde.start("record", "samples", *CLOCK, "--stacks", "none", "--", "sh", "-c",
                           "".join(f"{step}; echo; read line; " for step in steps))
    for step in steps:
        recorder.stdout.readline()
        if keeps_up:
            sonde("control", "profile.sonde", "snapshot")
        elif step == steps[0]:
            stop(recorder)
        print(file=recorder.stdin, flush=True)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait() == 0
    return stacks(sonde)


@pytest.mark.parametrize("replace", ["cp", "cp -p", "mv"])
def test_two_programs_with_no_build_id_at_one_path(sonde, replace):
    folded = record_two_at_one_path(sonde, replace, keeps_up=True)
    for name in ("spin", "whirl"):
        assert share_under(folded, name) == pytest.approx(0.5, abs=0.15)
    assert "/app" not in sonde("report").stderr


@pytest.mark.parametrize("replace", ["cp", "mv"])
def test_a_program_that_was_replaced_before_it_was_read_has_no_names(sonde, replace):
    folded = record_two_at_one_path(sonde, replace, keeps_up=False)
    assert share_under(folded, "whirl") == pytest.approx(0.5, abs=0.15)
    assert "app was replaced" in sonde("report").stderr
    assert stacks(sonde, "--elf", sonde.path) == folded


def test_the_kernels_symbols_are_read_before_the_command_starts(sonde):
    """Or a short program could be replaced while the recorder is busy with them."""
    need_root("read the kernel's symbols")
    counts = sonde("record", "samples", "--", "sh", "-c", "cat /proc/$PPID/io").stdout
    assert int(re.search(r"rchar: (\d+)", counts)[1]) > len(Path("/proc/kallsyms").read_bytes()) / 2


def test_a_binary_with_no_build_id_that_was_rebuilt_since(sonde):
    sonde("record", "samples", "--", build_work("-Wl,--build-id=none"), "split", 50)
    assert "work is" not in sonde("annotate", "spin").stderr
    os.utime("profile.sonde", (1, 1))
    assert "work is newer than the recording" in sonde("annotate", "spin").stderr
    build_work("-Wl,--build-id=none", "-Dspin=whirl")
    assert "not the binary that ran" in sonde("annotate", "spin", status=1).stderr

    sonde("record", "samples", "--", build_work("-Wl,--build-id=none", "-s"), "split", 50)
    build_work("-Wl,--build-id=none")
    assert "spin" not in sonde.rows("--elf", sonde.path)
    assert "spin" in sonde.rows("--elf", "work")


def test_losing_every_sample_is_not_blamed_on_too_few(sonde):
    result = sonde("record", "samples", "--buffer", "4K", "--stacks", "dwarf", "--", build_work(),
                   "split", 100)
    assert "raise --buffer" in result.stderr and "raise -F" not in result.stderr


def test_mappings_made_during_a_pause_are_known_after_it(sonde):
    script = f"{build_work()} split 1; exec ./work wait 200"
    recorder = sonde.start("record", "samples", "--paused", "--", "sh", "-c", script)
    recorder.stdout.readline()
    sonde("control", "profile.sonde", "resume")
    recorder.stdin.close()
    assert recorder.wait() == 0
    assert sonde.report()["functions"][0]["name"] == "spin"


def test_a_full_ring_is_a_gap_that_counts_what_was_lost(sonde):
    script = f"echo started; read line; {build_work()} split 300; echo done; read line"
    recorder = sonde.start("record", "samples", *CLOCK, "--buffer", "4K", "--", "sh", "-c", script)
    finish_while_stopped(recorder)

    report = sonde.report()
    assert not report["complete"] and "--buffer" in report["gap_list"][0]["remedy"]
    assert report["lost"] > 2 * report["total"]


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "nothing to sample"),
    (["-p", 1, "--", "true"], 2, "do not go together"),
    (["--kernel", "--user", "--", "true"], 2, "do not go together"),
    (["--stack-size", "8K", "--", "true"], 2, "needs --stacks dwarf"),
    (["-p", 2**31 - 1], 125, "there is no process"),
    (["--", "./missing"], 127, "cannot run"),
    (["--", "sh", "-c", "exit 7"], 7, "wrote"),
])
def test_exit_status(sonde, arguments, status, message):
    assert message in sonde("record", "samples", *arguments, status=status).stderr
