"""Real programs, from Debian's sources, each built with probes and without. Objects are kept."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.harness import PROGRAMS, ROOT, SONDE, run

KEPT = ROOT / "build" / "truth"
DRIVERS = PROGRAMS / "truth"
COMPILERS = {"gcc": "g++", "clang": "clang++"}

SOURCES_LIST = ("deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
                "http://deb.debian.org/debian bookworm main\n")


def debian_source(package: str) -> Path:
    """Unpacks a source package. That needs no root, and leaves the system's lists alone."""
    folder = KEPT / package
    if folder.exists():
        return folder

    KEPT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=KEPT) as scratch, contextlib.chdir(scratch):
        Path("sources.list").write_text(SOURCES_LIST)
        Path("lists/partial").mkdir(parents=True)
        apt = ["apt-get", f"-oDir::Etc::SourceList={scratch}/sources.list",
               "-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={scratch}/lists",
               f"-oDir::Cache={scratch}"]
        run(*apt, "update")
        run(*apt, "source", "--download-only", package)
        run("dpkg-source", "--extract", *Path().glob("*.dsc"), "unpacked")
        shutil.move("unpacked", folder)
    return folder


@dataclass
class Library:
    sources: list[Path]
    flags: list[str]


def duktape() -> Library:
    folder = Path("/usr/share/duktape")
    return Library([folder / "duktape.c"], [f"-I{folder}"])


def lua() -> Library:
    folder = debian_source("lua5.4") / "src"
    sources = [path for path in sorted(folder.glob("*.c")) if path.stem not in ("lua", "luac")]
    (folder / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH ""\n')
    return Library(sources, [f"-I{folder}", "-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"])


def sqlite() -> Library:
    folder = debian_source("sqlite3")
    if not (folder / "sqlite3.c").exists():
        with contextlib.chdir(folder):
            run("./configure")
            run("make", "sqlite3.c")
    return Library([folder / "sqlite3.c"], [f"-I{folder}", "-DSQLITE_DEFAULT_MEMSTATUS=0"])


def httplib() -> Library:
    return Library([], [f"-I{debian_source('cpp-httplib')}"])


def installed_headers() -> Library:
    return Library([], [])


@dataclass
class Program:
    name: str
    driver: str
    library: Callable[[], Library]
    is_server: bool = False  # it has threads of its own, which sleep
    polls_in: tuple[str, ...] = ()  # functions that are called as often as timing has it


REAL_PROGRAMS = {program.name: program for program in [
    Program("duktape", "duktape_driver.c", duktape),
    Program("lua", "lua_driver.c", lua),
    Program("sqlite", "sqlite_driver.c", sqlite),
    Program("stb", "stb_driver.c", installed_headers),
    Program("json", "json_driver.cc", installed_headers),
    Program("httplib", "httplib_driver.cc", httplib, is_server=True, polls_in=("select_read",)),
]}


def compile_once(command: list[object], source: Path) -> Path:
    """The object is named after all that decides it, which includes what `sonde cc` does."""
    inputs = [source, *(sorted(ROOT.glob("src/instrument/*.[ch]")) if SONDE in command else [])]
    words = " ".join(map(str, command)).replace(str(ROOT), "")
    digest = hashlib.sha256(words.encode() + b"".join(map(Path.read_bytes, inputs)))
    kept = KEPT / f"{source.stem}-{digest.hexdigest()[:16]}.o"

    if not kept.exists():
        run(*command, "-c", source, "-o", kept.with_suffix(".part.o"))
        kept.with_suffix(".part.o").rename(kept)
    return kept


def build(program: Program, compiler: str) -> None:
    """Makes ./plain and ./probed. Each takes a number of rounds, and of threads."""
    KEPT.mkdir(exist_ok=True)
    library = program.library()
    sources = [*library.sources, DRIVERS / program.driver, DRIVERS / "main.c"]
    linker = COMPILERS[compiler] if program.driver.endswith(".cc") else compiler
    wrappers: dict[str, list[object]] = {"plain": [], "probed": [SONDE, "cc"]}

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        objects = {
            name: [pool.submit(compile_once, [*wrapper, compiler, "-O2", *library.flags], source)
                   for source in sources]
            for name, wrapper in wrappers.items()}
    for name, wrapper in wrappers.items():
        run(*wrapper, linker, *(each.result() for each in objects[name]), "-lm", "-pthread",
            "-o", name)
