"""perf_event in the kernels that users run."""

import collections
import re

import pytest
from images import MODULE

MOST_RUNS = 20


def matching(stacks, pattern):
    return {stack: count for stack, count in stacks.items() if re.search(pattern, stack)}


def share(stacks, pattern):
    return sum(matching(stacks, pattern).values()) / sum(stacks.values())


def sample_until(sonde, pattern, wanted, *arguments):
    """Records again until that many stacks match, since an emulator on a busy machine takes few."""
    stacks = collections.Counter()
    for _ in range(MOST_RUNS):
        sonde("record", "samples", "-F", 500, *arguments)
        stacks.update(sonde.stacks("--unit", "samples"))
        if sum(matching(stacks, pattern).values()) >= wanted:
            return stacks
    pytest.fail(f"too few stacks match {pattern}: {stacks}")


def assert_leaves_have_their_callers(sonde, *arguments):
    stacks = sample_until(sonde, ";leaf$", 300, *arguments, 1000)
    leaves = matching(stacks, ";leaf$")
    assert share(leaves, ";main;(heavy|light);leaf$") > 0.98
    assert 0.55 < share(leaves, ";heavy;leaf$") < 0.9

    if sonde.machine.system.cpu == "aarch64":
        assert matching(stacks, ";main;borrower$") and not matching(stacks, ";heavy;borrower$")


def leaves_for(sonde, stacks):
    """On AArch64 the leaf has no frame even so. On x86-64 it needs one."""
    is_x86 = sonde.machine.system.cpu == "x86_64"
    if stacks != "fp":
        return sonde.build("leaves.c", "gcc", "-fomit-frame-pointer")
    return sonde.build("leaves.c", "gcc", "-fno-omit-frame-pointer",
                       "-DLEAF_HAS_FRAME" if is_x86 else "-mbranch-protection=standard")


@pytest.mark.parametrize("stacks", ["auto", "fp", "dwarf"])
def test_stacks(anyone, stacks):
    assert_leaves_have_their_callers(anyone, "--event", "cpu-clock", "--stacks", stacks,
                                     leaves_for(anyone, stacks))


def test_waits(anyone):
    """Each kernel's verifier has to accept the programs."""
    program = anyone.build("blocked.c", "gcc")
    address = anyone("record", "samples", "--waits", "--syscalls" if anyone.user == "root" else
                     "--user", "-F", 100, program, "lock").stdout

    waits = anyone.json("waits", "--all")
    assert waits["wakers_known"] == (anyone.user == "root")
    assert max(thread["blocked"] for thread in waits["threads"]) >= 100e6
    if anyone.user == "root":
        wait = next(wait for wait in waits["waits"]
                    if "take_lock" in wait["stack"] and wait["state"] == "blocked")
        assert wait["stack"][0] == "_start" and int(wait["cause"]["futex"], 16) == int(address, 16)
        assert wait["waker"]["thread"] == "holder" and "release_lock" in wait["waker"]["stack"]
        assert {wait["waker"]["thread"] for wait in waits["waits"]
                if "nap" in wait["stack"] and wait["state"] == "blocked"} == {"[interrupt]"}
        assert anyone.json("info")["metadata"]["stacks"]["method"].endswith("in the kernel")


def test_cycles(anyone):
    """QEMU emulates Arm's PMU, and not x86's."""
    if anyone.machine.system.cpu == "x86_64":
        refusal = anyone("record", "samples", "--event", "cycles", "true", status=125)
        assert "no cycle counter" in refusal.stderr
    else:
        assert_leaves_have_their_callers(anyone, "--event", "cycles", leaves_for(anyone, "fp"))
        assert anyone.report()["unit"] == "cycles"


def test_debians_default_keeps_users_out(user):
    assert user.shell("cat /proc/sys/kernel/perf_event_paranoid").stdout == "3\n"
    assert "perf_event_paranoid" in user("record", "samples", "true", status=125).stderr
    assert "perf_event_paranoid" in user("doctor", "samples", status=1).stdout


@pytest.fixture
def ram_disk(sonde):
    sonde.shell(f"insmod /{MODULE}.ko rd_nr=1 rd_size=16384")
    yield "/dev/ram0"
    sonde.shell(f"rmmod {MODULE}")


def test_the_kernel_and_a_module_have_names(sonde, ram_disk):
    write = f"dd if=/dev/zero of={ram_disk} bs=1M count=16 oflag=direct"
    stacks = sample_until(sonde, ";brd_submit_bio", 20, "--event", "cpu-clock",
                          "sh", "-c", f"for i in $(seq 10); do {write}; done")
    assert share(matching(stacks, ";brd_submit_bio"), ";vfs_write;") > 0.9

    rows = sonde.rows()
    assert rows["brd_submit_bio"]["module"] == f"[{MODULE}]"
    assert rows["vfs_write"]["module"] == "[kernel]"


def test_a_leaf_in_the_kernel_has_its_caller(sonde):
    clearing = r";\w*(clear_user|rep_stos)\w*$"
    stacks = sample_until(sonde, clearing, 20, "--kernel", "--event", "cpu-clock",
                          "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500")
    assert share(matching(stacks, clearing), ";vfs_read;read_zero;") > 0.9


@pytest.mark.only_on("x86_64")
def test_the_kernels_code_is_saved_as_objdump_reads_it(sonde, ram_disk):
    """That is for `record pt`."""
    addresses = sonde.shell("grep -E ' (vfs_read|brd_submit_bio)\\b' /proc/kallsyms | cut -c-16")
    addresses = addresses.stdout.split()
    saved = sonde.shell("cd /opt/kernel_code; ./ld-linux* --library-path . ./kernel_code "
                        + " ".join(addresses)).stdout.split()
    assert len(saved) == len(addresses) == 2

    for address, code in zip(addresses, saved):
        dump = sonde.shell(f"objdump -s --start-address=0x{address} "
                           f"--stop-address={int(address, 16) + 32:#x} /proc/kcore").stdout
        words = re.findall(r"^ \w{16}((?: \w{8}){4})", dump, re.MULTILINE)
        assert code == "".join(words).replace(" ", "")
