"""Names come from the build that ran, or there is a word to say that they may not."""

import json
import re
import struct
from pathlib import Path

import pytest
from harness import need, run

CODE = 0x0800_0000
SIZE = 64
BUILDS = {"a": ["parse", "emit", "finish"], "b": ["emit", "parse", "finish"]}


def build(name, functions, *flags, address=CODE):
    """NAME.elf and NAME.nm. Functions are of one size, so only their names tell builds apart."""
    need("clang", "ld.lld", "llvm-nm")
    Path("code.s").write_text("".join(
        f".globl {function}\n.type {function}, %function\n{function}: .rept {SIZE // 2}\nnop\n"
        f".endr\n.size {function}, {SIZE}\n" for function in functions))
    run("clang", "--target=thumbv7m-none-eabi", "-c", "code.s")
    run("ld.lld", f"-Ttext={address:#x}", "-e", functions[0], *flags, "code.o", "-o", f"{name}.elf")
    Path(f"{name}.nm").write_text(run("llvm-nm", f"{name}.elf").stdout)


def write_gmon(addresses):
    bins = [addresses.count(CODE + 2 * index) for index in range(3 * SIZE // 2)]
    return struct.pack(f"<4sI12xB4I15sc{len(bins)}H", b"gmon", 1, 0, CODE, CODE + 3 * SIZE,
                       len(bins), 100, b"seconds", b"s", *bins)


WRITERS = {
    "addresses": lambda addresses: "".join(f"{at:x}\n" for at in addresses).encode(),
    "swo": lambda addresses: b"".join(struct.pack("<BI", 0x17, at) for at in addresses),
    "gmon": write_gmon,
}


def sample_both(kind, *flags):
    """The profiles `a` and `b`, each with 30 samples in its build's parse and 10 in its emit."""
    for name, functions in BUILDS.items():
        build(name, functions, *flags)
        parse, emit = (CODE + SIZE * functions.index(each) for each in ("parse", "emit"))
        Path(name).write_bytes(WRITERS[kind]([parse + 2, parse + 4, parse + 36, emit + 8] * 10))


def selves(sonde, *arguments):
    return {name: row["self"] for name, row in sonde.rows(*arguments).items()}


def sides(sonde, *arguments):
    rows = json.loads(sonde("diff", *arguments, "--format", "json").stdout)["functions"]
    return {row["name"]: (row["self"]["before"], row["self"]["after"]) for row in rows}


UNCHANGED = {"parse": (30, 30), "emit": (10, 10)}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("images", ["--elf a.elf --elf b.elf", "--symbols a.nm --symbols b.nm",
                                    "--elf a.elf --symbols b.nm"])
def test_overlapping_builds_are_refused(sonde, kind, images):
    sample_both(kind)
    for command in (["report", "b"], ["diff", "a", "b"], ["import", "b", "-o", "out"]):
        assert "overlap" in sonde(*command, *images.split(), status=1).stderr


@pytest.mark.parametrize("kind", WRITERS)
def test_each_side_of_a_diff_has_its_own_image(sonde, kind):
    sample_both(kind)
    assert sides(sonde, "a", "b", "--before-elf", "a.elf", "--after-elf", "b.elf") == UNCHANGED
    lists = ["--before-symbols", "b.nm", "--after-symbols", "a.nm"]
    assert sides(sonde, "b", "a", *lists) == UNCHANGED


def test_accounts_of_one_build_and_images_that_lie_apart_combine(sonde):
    sample_both("addresses")
    build("rom", ["boot"], address=CODE + 0x1000)
    Path("a").write_text(Path("a").read_text() + f"{CODE + 0x1002:x}\n")
    Path("sparse.nm").write_text(Path("a.nm").read_text() + "20000000 D variable\n")

    for images in ("--elf a.elf --elf a.elf --symbols a.nm --elf rom.elf",
                   "--symbols sparse.nm --symbols rom.nm"):
        assert selves(sonde, "a", *images.split()) == {"parse": 30, "emit": 10, "boot": 1}


def test_a_bias_moves_an_image_for_bare_addresses(sonde):
    sample_both("addresses")
    Path("both").write_text(f"{CODE + 2:x}\n" + f"{CODE - 0x1000 + 2:x}\n" * 2)
    assert selves(sonde, "both", "--elf", "a.elf", "--elf", "b.elf@-0x1000") == {
        "parse": 1, "emit": 2}

    sample_both("swo")
    assert "LIST@OFFSET" in sonde("report", "a", "--elf", "a.elf@0x1000", status=1).stderr


def test_archives_of_two_builds_at_one_path_keep_their_own(sonde):
    sample_both("addresses")
    for name in BUILDS:
        Path(f"{name}.elf").rename("firmware.elf")
        sonde("archive", name, "--elf", "firmware.elf", "-o", f"{name}.archive")

    assert sides(sonde, "a.archive", "b.archive") == UNCHANGED
    rows = sonde.report("a.archive", "b.archive")["functions"]
    assert sum(row["self"] for row in rows if row["name"] == "parse") == 60


def record_swo(sonde, name, *options):
    sonde("record", "swo", "--input", name, "-o", f"{name}.sonde", *options)


@pytest.mark.parametrize("flags", [[], ["--build-id"]], ids=["names", "build-id"])
def test_a_recording_picks_its_own_build(sonde, flags):
    sample_both("swo", *flags)
    for name in BUILDS:
        record_swo(sonde, name, "--elf", f"{name}.elf")

    assert sides(sonde, "a.sonde", "b.sonde", "--elf", "a.elf", "--elf", "b.elf") == UNCHANGED
    assert "b.elf is not" in sonde("report", "a.sonde", "--elf", "b.elf").stderr


def test_a_list_may_leave_functions_out_but_not_move_them(sonde):
    sample_both("swo")
    record_swo(sonde, "a", "--elf", "a.elf")
    parse, emit = f"{CODE:x} T parse\n", f"{CODE + SIZE + 4:x} T emit\n"

    Path("list").write_text(parse)
    assert not sonde.report("a.sonde", "--symbols", "list")["warnings"]
    Path("list").write_text(parse + emit)
    assert "as emit has moved" in sonde("report", "a.sonde", "--symbols", "list").stderr


@pytest.mark.parametrize("source", [["swo", "--input", "a"], ["gdb", "--connect", "stub.sock"]])
def test_overlapping_builds_are_refused_before_recording(sonde, source):
    sample_both("swo")
    result = sonde("record", *source, "--elf", "a.elf", "--elf", "b.elf", status=125)
    assert "overlap" in result.stderr


@pytest.mark.parametrize("image", [["--elf", "a.elf"], ["--symbols", "a.nm"]], ids=["elf", "list"])
def test_late_names_give_a_row_for_each_function(sonde, image):
    sample_both("swo")
    sonde("import", "a", "-o", "bare.sonde")
    assert len(sonde.report("bare.sonde")["functions"]) == 4

    rows = sonde.report("bare.sonde", *image)["functions"]
    assert [(row["name"], row["self"]) for row in rows] == [("parse", 30), ("emit", 10)]
    assert re.findall(r"sample in (\S+)", sonde("replay", "bare.sonde", *image).stdout) == [
        "parse+0x2", "parse+0x4", "parse+0x24", "emit+0x8"] * 10
    assert "function=parse+0x24\n" in sonde("dump", "bare.sonde", *image).stdout
    assert "overlap" in sonde("report", "bare.sonde", *image, "--elf", "b.elf", status=1).stderr


def test_a_programs_list_does_not_name_its_library(sonde):
    if sonde.diagnosis("samples").returncode:
        pytest.skip("this machine allows no perf events")

    spin = "{ for (volatile int i = 0; i < 30000000; i++) continue; }\n"
    Path("library.c").write_text(f"static void hidden(void) {spin}void shown(void) {{ hidden(); }}")
    Path("app.c").write_text(f"void shown(void);\nstatic void own(void) {spin}"
                             "int main(void) { own(); shown(); }")
    run("gcc", "-s", "-shared", "-fPIC", "library.c", "-o", "library.so")
    run("gcc", "app.c", "./library.so", "-o", "app")
    Path("app.nm").write_text(run("nm", "app").stdout)
    run("strip", "app")
    sonde("record", "samples", "--", "./app")

    rows = sonde.report("--symbols", "app.nm")["functions"]
    assert [row["module"] for row in rows if row["name"] == "own"] == ["app"]
    in_library = {row["name"] for row in rows if row["module"] == "library.so" and row["self"]}
    assert in_library and all(name.startswith("0x") or name == "shown" for name in in_library)


def build_stripped(name, source, *flags):
    Path("code.c").write_text(source)
    run("gcc", "-Wl,--build-id", *flags, "code.c", "-o", name)
    Path(f"{name}.nm").write_text(run("nm", name).stdout)
    run("strip", name)


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-no-pie"], ["-O2", "-static"]], ids=str)
def test_another_programs_list_does_not_name_a_stripped_one(sonde, flags):
    if sonde.diagnosis("samples").returncode:
        pytest.skip("this machine allows no perf events")

    spin = ("__attribute__((noinline)) void %s(void)"
            "{ for (volatile int i = 0; i < %d; i++) continue; }\n")
    build_stripped("app", spin % ("own", 30_000_000) + "int main(void) { own(); }", *flags)
    build_stripped("other", "int tiny(int x) { return x * x + 3; }\n" + spin % ("alien", 5) +
                   spin % ("stranger", 7) + "int main(void) { alien(); stranger(); }", *flags)
    sonde("record", "samples", "--", "./app")

    assert "own" in sonde.rows("--symbols", "app.nm")
    assert sonde.report("--symbols", "app.nm")["warnings"] == [
        warning for warning in sonde.report()["warnings"] if "that has no names" not in warning]
    assert sonde.rows("--symbols", "other.nm").keys() == sonde.rows().keys()
    assert "other.nm was not used" in sonde("report", "--symbols", "other.nm").stderr
