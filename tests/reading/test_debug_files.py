"""Source lines, however the debug information is stored."""

import re
from pathlib import Path

import pytest
from harness import need, run


@pytest.mark.parametrize("storage", ["plain", "compressed", "separate"])
def test_lines_of_units_from_two_compilers(sonde, storage):
    """gcc lists its unit in .debug_aranges, and clang does not."""
    need("gcc", "clang", "objcopy", "nm")
    Path("first.c").write_text("int second(void);\nint main(void) { return second(); }\n")
    Path("second.c").write_text("\n\n\nint second(void) { return 0; }\n")
    run("gcc", "-g", "-c", "first.c")
    run("clang", "-g", "-c", "second.c")
    run("gcc", "-no-pie", "first.o", "second.o", "-o", "app")
    starts = re.findall(r"^(\w+) T (?:main|second)$", run("nm", "app").stdout, re.M)
    Path("addresses").write_text("".join(f"{start}\n" for start in starts))

    if storage != "plain":
        run("objcopy", "--compress-debug-sections=zlib", "app")
    if storage == "separate":
        run("objcopy", "--only-keep-debug", "app", "app.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")

    rows = sonde.rows("addresses", "--elf", "app")
    assert {name: (Path(row["file"]).name, row["line"]) for name, row in rows.items()} == {
        "main": ("first.c", 2), "second": ("second.c", 4)}
