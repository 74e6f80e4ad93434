"""Kernels and root file systems, from Debian's packages. They are kept in build/systems."""

import fcntl
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE, ROOT, lacks, need, run

HERE = Path(__file__).parent
KEPT = ROOT / "build" / "systems"
USER = "tester"

# What the README's commands need, and no library that sonde uses.
PACKAGES = ["busybox-static", "gcc", "libc6-dev", "musl-tools"]

# Parts of those that nothing here runs, and that would take long to load.
UNUSED = ["usr/share", "var", "usr/bin/*lto-dump*", "usr/lib/gcc/*/*/lto1", "usr/lib/*/gconv",
          "usr/lib/*/lib?*san.so*", "usr/lib/gcc/*/*/lib?*san.a", "usr/lib/*/libcrypto.so*",
          "usr/bin/*gold", "usr/bin/*dwp"]

OLD_GLIBCS = ["2.17", "2.28"]

# It has work that a program can ask for, and needs no other module and no device.
MODULE = "brd"


@dataclass(frozen=True)
class System:
    cpu: str
    release: str
    kernel_package: str

    def __str__(self):
        return f"{self.cpu}-{self.release}"


SYSTEMS = [
    System("aarch64", "6.1", "linux-image-cloud-arm64"),
    System("x86_64", "6.1", "linux-image-cloud-amd64"),
    System("x86_64", "6.12", "linux-image-6.12-cloud-amd64"),
]


def debian_root(cpu, name, *packages):
    need("mmdebstrap")
    run(ROOT / "packaging" / "debian-root.sh", cpu, KEPT / name, *packages, timeout=5 * PATIENCE)
    return KEPT / name


def tarball(cpu):
    found = list((ROOT / "build").glob(f"sonde-*-{cpu}.tar.gz"))
    assert found, "there is nothing to test yet: run ./dev systems"
    return max(found, key=lambda path: path.stat().st_mtime)


def old_glibc(cpu, version):
    """conda-forge's copy of an enterprise system's C library; None if there is no micromamba."""
    folder = KEPT / f"glibc-{version}-{cpu}"
    if not folder.exists() and shutil.which("micromamba"):
        package = f"sysroot_linux-{'64' if cpu == 'x86_64' else cpu}={version}"
        with tempfile.TemporaryDirectory(dir=KEPT) as scratch:
            run("micromamba", "create", "--yes", "--root-prefix", scratch, "--prefix",
                f"{scratch}/unpacked", "--override-channels", "--channel", "conda-forge", package,
                timeout=5 * PATIENCE)
            [sysroot] = Path(scratch).glob(f"unpacked/{cpu}-conda-linux-gnu/sysroot")
            for part in ("usr/lib64/gconv", "usr/lib64/locale", "usr/share", "usr/lib64/libc.a"):
                run("rm", "-rf", sysroot / part)
            sysroot.rename(folder)
    return folder if folder.exists() else None


def need_old_glibc(cpu, version):
    if not old_glibc(cpu, version):
        lacks(f"micromamba, which fetches glibc {version} from conda-forge,")


def append_archive(archive, folder, *names):
    """The kernel unpacks archives that stand end to end, each over the last."""
    listing = run("find", *names, cwd=folder).stdout
    run("cpio", "--create", "--format=newc", "--owner=0:0", "--quiet", input=listing, cwd=folder,
        stdout=archive)


def add_with_libraries(program, root):
    """For a program that was built for this machine. Its libraries stay out of the usual places."""
    folder = root / "opt" / program.name
    folder.mkdir()
    shutil.copy(program, folder)
    for word in run("ldd", program).stdout.split():
        if word.startswith("/"):
            shutil.copy(word, folder)


def fill_overlay(system, kernel, root):
    for folder in ("busybox", "dev", "etc", "opt", "proc", "sys", "tmp"):
        (root / folder).mkdir()
    shutil.copy(HERE / "init.sh", root / "init")
    shutil.copy(tarball(system.cpu), root / "sonde.tar.gz")
    shutil.copytree(HERE / "programs", root / "programs")
    shutil.copy(ROOT / "tests" / "samples" / "programs" / "blocked.c", root / "programs")
    shutil.copy(ROOT / "tests" / "syscalls" / "programs" / "arguments.c", root / "programs")
    shutil.copytree(ROOT / "tests/patching/programs", root / "programs", dirs_exist_ok=True)
    for name in ("nested.c", "traced.h"):
        shutil.copy(ROOT / "tests" / "programs" / name, root / "programs")

    (root / "etc/passwd").write_text(f"root:x:0:0::/:/bin/sh\n{USER}:x:1000:1000::/home:/bin/sh\n")
    (root / "etc/nsswitch.conf").write_text("passwd: compat\ngroup: compat\n")  # a module
    (root / "etc/group").write_text(f"root:x:0:\n{USER}:x:1000:\n")

    [module] = kernel.glob(f"**/modules/*/kernel/**/{MODULE}.ko*")
    shutil.copy(module, root)
    if module.suffix == ".xz":
        run("unxz", root / module.name)
    if system.cpu == "x86_64":
        add_with_libraries(ROOT / "build/tests/pt/kernel_code", root)
    run("chmod", "-R", "a+rX", root)


def prepare(system, folder):
    """Returns the kernel, and an initial RAM disk in that folder."""
    need("cpio", "unxz")
    kernel = debian_root(system.cpu, f"linux-{system}", system.kernel_package)
    with open(KEPT / f"{system.cpu}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        base = debian_root(system.cpu, f"root-{system.cpu}", *PACKAGES)
        run("rm", "-rf", *(path for pattern in UNUSED for path in base.glob(pattern)))
        glibcs = [old_glibc(system.cpu, version) for version in OLD_GLIBCS]

    overlay = folder / "overlay"
    overlay.mkdir()
    fill_overlay(system, kernel, overlay)
    with open(folder / "initrd", "wb") as archive:
        append_archive(archive, base, ".")
        append_archive(archive, overlay, ".")
        for glibc in filter(None, glibcs):
            append_archive(archive, KEPT, glibc.name)

    [image] = kernel.glob(f"boot/vmlinuz-{system.release}.*")
    return image, folder / "initrd"
