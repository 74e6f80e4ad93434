"""What `meson install` and the Debian package give."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import NOBODY, PATIENCE, ROOT, need, run
from terminal import Terminal
from tracing import PROGRAMS, nested_paths

README = (ROOT / "README.md").read_text()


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
        return run("pkg-config", *arguments,
                   env={**os.environ, "PKG_CONFIG_PATH": str(folder)}).stdout.split()

    [sources] = ask("--variable=sourcedir", "sonde-probe")
    run("gcc", "-D_GNU_SOURCE", "-finstrument-functions", PROGRAMS / "hosted_enclave.c",
        f"{sources}/enclave/whole.c", *ask("--cflags", "--libs", "sonde-probe", "sonde-host"))
    run("./a.out", "copy", "ns", 1, 5)
    assert sonde.calls("trace.bin", "--elf", "a.out") == {"ecall": 2, "leaf": 10}


def test_the_installed_plugin_is_found(sonde, prefix):
    assert f"{prefix}/" in run(prefix / "bin/sonde", "doctor", "qemu").stdout


def test_the_installed_examples_find_the_probe(sonde, prefix):
    """With no checkout around them. The runtime's own commands do nothing here."""
    [folder] = prefix.rglob("pkgconfig")
    os.mkdir("bin")
    for command in ("gramine-direct", "gramine-manifest", "sonde"):
        os.symlink("/bin/true", f"bin/{command}")
    Path("app.manifest").touch()

    run(prefix / "share/doc/sonde/examples/enclaves/gramine/run",
        env={"PATH": f"{Path.cwd()}/bin:/usr/bin:/bin", "PKG_CONFIG_PATH": str(folder)})
    assert "SONDE_REGION" in Path("app.manifest").read_text()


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


@pytest.fixture
def public():
    """A folder that every user can read."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def assert_the_readme_works(sonde, program, public):
    """For an ordinary user, who has that program and nothing else of sonde's."""
    home = public / "home"
    home.mkdir()
    os.chmod(home, 0o777)
    shutil.copy(PROGRAMS / "nested.c", home / "app.c")
    shutil.copy(PROGRAMS / "traced.h", home)
    shutil.copy("/bin/true", home / "app")  # for the first command, which needs no probes
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    commands = re.findall(r"^    (sonde .*)", README, re.M)
    assert len(commands) == 4
    report = run("sh", "-ec", "\n".join(commands), cwd=home, **user,
                 env={"PATH": f"{program.parent}:/usr/bin:/bin"}).stdout
    assert "leaf  app.c" in report

    # A sample may fall in the C library, on a path that has no calls.
    paths = sonde.paths(home / "profile.sonde")
    assert {path: calls for path, calls in paths.items() if calls} == nested_paths()


def test_the_debian_package_is_enough(sonde, public):
    need("dpkg-deb", "dpkg-shlibdeps")
    run(ROOT / "packaging" / "make-deb.sh", sonde.build, ".")
    [package] = Path().glob("sonde_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert "libelf1" in depends
    assert ("libcapstone" in depends) == (b"libcapstone.so" in sonde.path.read_bytes())
    run("dpkg-deb", "--extract", package, public / "root")

    [program] = public.glob("root/usr/**/bin/sonde")
    assert run(program.with_name("sonde-g++"), "--version").stdout.startswith("g++ ")
    assert_the_readme_works(sonde, program, public)


@pytest.mark.unsanitized
def test_installed_from_a_clone_that_is_then_deleted(sonde, public):
    """It has what is committed, and nothing that only lies in this checkout."""
    need("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")

    run("git", "clone", ROOT.as_uri(), "clone")
    [setup] = re.findall(r"^```sh setup\n(.*?)^```", README, re.M | re.S)
    unoptimised = {**os.environ, "CFLAGS": "-O0 -g0"}  # which takes half as long
    run("bash", "-ec", f"{setup}sonde --version", cwd="clone", timeout=10 * PATIENCE,
        env=unoptimised)
    run("meson", "install", "-C", "clone/build", "--destdir", public, umask=0o022)
    shutil.rmtree("clone")
    assert_the_readme_works(sonde, public / "usr" / "local" / "bin" / "sonde", public)


def test_meson_names_every_missing_package(tmp_path):
    result = run("meson", "setup", tmp_path, ROOT, status=1,
                 env={**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "CMAKE": "false"})
    assert "libdw-dev (Fedora: elfutils-devel; Arch: libelf)" in result.stdout
    assert "libseccomp-dev (Fedora: libseccomp-devel; Arch: libseccomp)" in result.stdout


def test_dev_names_the_packages_where_it_cannot_install_them(tmp_path):
    for tool in ("awk", "cat", "dirname", "echo", "xargs"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    errors = run(ROOT / "dev", "build", env={"PATH": str(tmp_path)}, status=None).stderr
    assert re.search(r"dnf install gcc .* elfutils-devel ", errors)
    assert re.search(r"pacman -S --needed base-devel .* libelf binutils ", errors)
