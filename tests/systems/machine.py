"""A whole system under QEMU, with no network, which takes commands on its console."""

import base64
import os
import select
import shlex
import subprocess
import time

from harness import PATIENCE, Sonde, need
from images import prepare

# Emulation is some twenty times slower than the machine.
EMULATED_PATIENCE = 3 * PATIENCE

# The Arm processor has a PMU and pointer authentication, with a cheap algorithm. With a thread for
# each x86 processor, QEMU can run a stale breakpoint after Linux has patched itself, and crash it.
BOARDS = {
    "aarch64": ("ttyAMA0", ["-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off", "-accel", "tcg"]),
    "x86_64": ("ttyS0", ["-M", "q35", "-cpu", "Nehalem", "-accel", "tcg,thread=single"]),
}

# On a busy host, x86 Linux would distrust its timer, or fall back to a far slower clock.
KERNEL_OPTIONS = "loglevel=1 panic=-1 cryptomgr.notests tsc=reliable no_timer_check"


class Machine:
    def __init__(self, system, folder):
        need(f"qemu-system-{system.cpu}")
        self.system = system
        self.unread = b""

        kernel, initrd = prepare(system, folder)
        console, board = BOARDS[system.cpu]
        self.qemu = subprocess.Popen(
            [f"qemu-system-{system.cpu}", *board, "-smp", "2", "-m", "2G",
             "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
             "-kernel", kernel, "-initrd", initrd,
             "-append", f"console={console} {KERNEL_OPTIONS}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)

    def stop(self):
        with self.qemu:
            self.qemu.kill()

    def read_line(self, mark):
        """The rest of the next line that has the mark. A machine that hangs is of no more use."""
        deadline = time.monotonic() + EMULATED_PATIENCE
        while b"\n" not in self.unread.partition(mark)[2]:
            patience = max(deadline - time.monotonic(), 0)
            is_ready = select.select([self.qemu.stdout], [], [], patience)[0]
            more = os.read(self.qemu.stdout.fileno(), 1 << 16) if is_ready else b""
            if not more:
                self.qemu.kill()
            assert more, f"{self.system} hung or died: {self.unread.decode(errors='replace')}"
            self.unread += more

        line, _, self.unread = self.unread.partition(mark)[2].partition(b"\n")
        return line

    def shell(self, script, user="root", status=0):
        self.qemu.stdin.write(user.encode() + b" " + base64.b64encode(script.encode()) + b"\n")
        code, *streams = self.read_line(b"@answer,").split(b",")
        output, errors = (base64.b64decode(stream).decode(errors="replace") for stream in streams)
        assert status in (None, int(code)), f"exit {int(code)}: {errors}{output}"
        return subprocess.CompletedProcess(script, int(code), output, errors)


class Guest(Sonde):
    """The tarball's sonde inside a machine, as one user, in a folder of the test's own."""

    def __init__(self, machine, user):
        self.machine = machine
        self.user = user
        self.folder = machine.shell("mktemp -d -p /home", user).stdout.strip()

    def shell(self, script, status=0):
        return self.machine.shell(f"cd {self.folder}\n{script}", self.user, status)

    def __call__(self, *arguments, status=0):
        return self.shell(shlex.join(["sonde", *map(str, arguments)]), status)

    def build(self, source, *command):
        """Returns the program's path. Compiling is slow there, so each is built once."""
        program = "/home/" + "".join(filter(str.isalnum, "".join((source, *command))))[:200]
        self.machine.shell(f"[ -e {program} ] || {shlex.join(command)} -O2 -g -D_GNU_SOURCE "
                           f"-pthread /programs/{source} -o {program}")
        return program

    def stacks(self, *arguments):
        lines = self("export", "--to", "folded", *arguments).stdout.splitlines()
        return {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}
