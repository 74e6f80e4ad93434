"""Builds the programs that QEMU runs, and counts their instructions by QEMU's own log."""

import bisect
import collections
import re
from pathlib import Path

from harness import need, run

PROGRAMS = Path(__file__).parent / "programs"
ARM = ["arm-none-eabi-gcc", "-march=armv7-a"]
RISCV = ["riscv64-linux-gnu-gcc", "-mcmodel=medany", "-mno-relax"]

COMPILERS = {
    "thumb": [*ARM, "-mthumb"],
    "thumb1": ["arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb"],
    "arm": [*ARM, "-marm"],
    "aarch64": ["aarch64-linux-gnu-gcc", "-mgeneral-regs-only"],
    "riscv64": RISCV,
    "riscv32": [*RISCV, "-march=rv32imac_zicsr", "-mabi=ilp32"],
    "i386": ["i686-linux-gnu-gcc"],
    "x86_64": ["x86_64-linux-gnu-gcc"],
}

QUIET = ["-display", "none", "-serial", "none", "-monitor", "none", "-nic", "none"]
ICOUNT = ["-icount", "shift=0,sleep=off"]

# Where the code goes, and the machine.
MACHINES = {
    "arm": (0x40010000, ["qemu-system-arm", "-M", "virt"]),
    "aarch64": (0x40080000, ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a53"]),
    "riscv64": (0x80000000, ["qemu-system-riscv64", "-M", "virt", "-bios", "none"]),
    "riscv32": (0x80000000, ["qemu-system-riscv32", "-M", "virt", "-bios", "none"]),
    "i386": (0x100000, ["qemu-system-i386", "-accel", "tcg"]),
}


def compile_bare(compiler, source, output, *options):
    need(compiler[0])
    run(*compiler, "-O2", "-g", "-static", "-nostdlib", "-fno-pie", "-fno-stack-protector",
        "-fno-toplevel-reorder", "-Wl,--build-id=none", *options, PROGRAMS / source, "-o", output)


def user_program(architecture, *options, output="app"):
    """Returns the command that runs it."""
    qemu = "qemu-" + re.sub("thumb.?", "arm", architecture)
    need(qemu)
    compile_bare(COMPILERS[architecture], "user.c", output, *options)
    return [qemu, f"./{output}"]


def system_program(architecture, *options):
    address, command = MACHINES[architecture]
    need(command[0])
    compile_bare(COMPILERS[architecture], "system.c", "app", f"-Wl,-N,-Ttext={address:#x}",
                 *options)
    return [*command, *QUIET, "-kernel", "app"]


def firmware(*options):
    need("qemu-system-arm")
    compile_bare(["arm-none-eabi-gcc", "-mcpu=cortex-m4"], "cortex_m.c", "app", *options,
                 "-Wl,--section-start=.vectors=0,-Ttext=0x400,-Tdata=0x20000000,-e,reset")
    return ["qemu-system-arm", "-M", "mps2-an386", *QUIET, *ICOUNT, "-semihosting", "-kernel",
            "app"]


def record(sonde, command, *options, **settings):
    return sonde("record", "qemu", *options, "--", *command, **settings)


def functions_of(program):
    listing = run("readelf", "--wide", "--syms", program).stdout
    has_thumb = " $t" in listing
    return sorted((int(start, 16) & ~has_thumb, int(size, 0), name) for start, size, name
                  in re.findall(r"(\w+) +(\w+) FUNC .* (\S+)$", listing, re.M))


def single_steps(command, *options, status=0):
    """Every address that QEMU logs, when it runs one instruction at a time."""
    is_old = "-singlestep" in run(command[0], "--help").stdout
    stepping = (["-singlestep"] if is_old else
                ["-accel", "tcg,one-insn-per-tb=on"] if "system" in command[0] else
                ["-one-insn-per-tb"])
    run(command[0], *stepping, "-d", "exec,nochain", "-D", "steps.log", *options, *command[1:],
        status=status)

    addresses = []
    for line in Path("steps.log").read_text().splitlines():
        if line.startswith("Trace"):
            addresses.append(int(line.split("/")[1], 16))
        elif line.startswith(("Stopped execution", "cpu_io_recompile")) and addresses:
            addresses.pop()

    # Only x86's REP runs twice in a row here, and it is one instruction.
    return [address for i, address in enumerate(addresses) if not i or address != addresses[i - 1]]


def count_by_function(addresses, program="app"):
    functions = functions_of(program)
    counts = collections.Counter()
    for address, count in collections.Counter(addresses).items():
        start, size, name = functions[bisect.bisect(functions, (address + 1,)) - 1]
        if start <= address < start + size:
            counts[name] += count
    return dict(counts)


def named_selves(sonde, *options):
    return {name: row["self"] for name, row in sonde.rows(*options).items()
            if row["self"] and not name.startswith(("0x", "[")) and "+0x" not in name}
