"""perf_event in the kernels that users run."""

import re

import pytest
from images import MODULE


def share(stacks, pattern):
    matching = sum(count for stack, count in stacks.items() if re.search(pattern, stack))
    return matching / sum(stacks.values())


def assert_leaves_have_their_callers(sonde):
    stacks = {stack: count for stack, count in sonde.stacks("--unit", "samples").items()
              if stack.endswith(";leaf")}
    assert sum(stacks.values()) >= 100
    assert share(stacks, ";main;(heavy|light);leaf$") > 0.98
    assert 0.6 < share(stacks, ";heavy;leaf$") < 0.9


def leaves_for(sonde, stacks):
    """On AArch64 the leaf has no frame even so. On x86-64 it needs one."""
    is_x86 = sonde.machine.system.cpu == "x86_64"
    if stacks == "dwarf":
        return sonde.build("leaves.c", "gcc", "-fomit-frame-pointer")
    return sonde.build("leaves.c", "gcc", "-fno-omit-frame-pointer",
                       "-DLEAF_HAS_FRAME" if is_x86 else "-mbranch-protection=standard")


@pytest.mark.parametrize("stacks", ["fp", "dwarf"])
def test_stacks(anyone, stacks):
    anyone("record", "samples", "--event", "cpu-clock", "-F", 500, "--stacks", stacks,
           leaves_for(anyone, stacks), 1500)
    assert_leaves_have_their_callers(anyone)

    if anyone.machine.system.cpu == "aarch64":
        callers = {stack.split(";")[-2] for stack in anyone.stacks() if stack.endswith(";borrower")}
        assert "main" in callers and "heavy" not in callers


def test_cycles(anyone):
    """QEMU emulates Arm's PMU, and not x86's."""
    command = ["record", "samples", "--event", "cycles", "-F", 500, leaves_for(anyone, "fp"), 1500]
    if anyone.machine.system.cpu == "x86_64":
        assert "no cycle counter" in anyone(*command, status=125).stderr
        return

    anyone(*command)
    assert anyone.report()["unit"] == "cycles"
    assert_leaves_have_their_callers(anyone)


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
    sonde("record", "samples", "--event", "cpu-clock", "-F", 500, "--duration", "2s", "timeout", 3,
          "sh", "-c", f"while dd if=/dev/zero of={ram_disk} bs=1M count=16 oflag=direct; do :; done",
          status=None)
    rows = sonde.rows()
    assert rows["brd_submit_bio"]["module"] == f"[{MODULE}]"
    assert rows["vfs_write"]["module"] == "[kernel]"

    in_module = {stack: count for stack, count in sonde.stacks().items() if ";brd_" in stack}
    assert share(in_module, ";vfs_write;.*;brd_submit_bio") > 0.9


def test_a_leaf_in_the_kernel_has_its_caller(sonde):
    sonde("record", "samples", "--kernel", "--event", "cpu-clock", "-F", 500,
          "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=500")
    clearing = {stack: count for stack, count in sonde.stacks().items()
                if re.search(r";\w*(clear_user|rep_stos)\w*$", stack)}
    assert sum(clearing.values()) >= 10 and share(clearing, ";vfs_read;read_zero;") > 0.9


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
