"""What `meson install` and the Debian package give."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, need, run
from terminal import Terminal
from tracing import PROGRAMS, nested_paths


@pytest.fixture
def prefix(sonde, tmp_path):
    run("meson", "install", "-C", sonde.build, "--no-rebuild", "--destdir", tmp_path / "root")
    return tmp_path / "root" / "usr" / "local"


def test_every_command_has_a_man_page(sonde, prefix):
    need("man")
    commands = re.findall(r"^  (\w+)  +\S", sonde("--help").stdout, re.M)
    for page in ("sonde", *(f"sonde-{command}" for command in commands)):
        result = run("man", "--warnings", "-l", prefix / "share" / "man" / "man1" / f"{page}.1",
                     env={**os.environ, "MANWIDTH": "200"})
        assert "EXAMPLES" in result.stdout and result.stderr == ""
        assert page != "sonde-record" or "--when-full wait|drop" in result.stdout


def test_pkg_config(sonde, prefix):
    def ask(*arguments):
        [folder] = prefix.rglob("pkgconfig")
        return run("pkg-config", f"--define-variable=prefix={prefix}", *arguments,
                   env={**os.environ, "PKG_CONFIG_PATH": str(folder)}).stdout.split()

    [sources] = ask("--variable=sourcedir", "sonde-probe")
    run("gcc", "-D_GNU_SOURCE", "-finstrument-functions", PROGRAMS / "hosted_enclave.c",
        f"{sources}/enclave/whole.c", *ask("--cflags", "--libs", "sonde-probe", "sonde-host"))
    run("./a.out", "copy", "ns", 1, 5)
    assert sonde.calls("trace.bin", "--elf", "a.out") == {"ecall": 2, "leaf": 10}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(sonde, prefix, shell):
    need(shell)
    start = {"bash": f". {prefix}/share/bash-completion/completions/sonde",
             "zsh": f"fpath+=({prefix}/share/zsh/site-functions); autoload compinit; compinit -uD"}
    Path(".zshrc").write_text(f"PS1='ready> '; {start[shell]}\n")
    command = ["bash", "--rcfile", ".zshrc"] if shell == "bash" else ["zsh", "-d"]
    Path("unique.sonde").touch()

    with Terminal("env", f"PATH={sonde.build}:/usr/bin:/bin", "ZDOTDIR=.", "HISTFILE=",
                  *command) as terminal:
        terminal.wait_for("^ready>")
        for typed, completed in [("sonde reco", "sonde record"), ("cal", "record calls"),
                                 ("--when", "calls --when-full"), ("dr", "--when-full drop"),
                                 ("-o uniq", "-o unique.sonde")]:
            terminal.tmux("send-keys", "-l", "--", typed + "\t")
            terminal.wait_for(f"{completed}$")


def test_the_debian_package_is_enough(sonde, tmp_path):
    need("dpkg-deb", "dpkg-shlibdeps")
    run(ROOT / "packaging" / "make-deb.sh", sonde.build, ".")
    [package] = Path().glob("sonde_*.deb")
    assert "libelf1" in run("dpkg-deb", "--field", package, "Depends").stdout
    run("dpkg-deb", "--extract", package, "root")

    [sonde.path] = tmp_path.glob("root/usr/**/bin/sonde")
    shutil.copy(PROGRAMS / "nested.c", "app.c")
    shutil.copy(PROGRAMS / "traced.h", ".")
    sonde("cc", "gcc", "-O2", "-g", "app.c", "-o", "app")
    sonde("record", "calls", "--", "./app")
    assert sonde.paths() == nested_paths()
