"""Binaries with no symbol table, and the stubs that linkers leave unnamed."""

import lzma
import re
from pathlib import Path

import pytest
from harness import need, run
from naming import BASE, build_work, functions_of, sample_at, selves, warnings_of, write_perf_data


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-static"]], ids=str)
def test_a_stripped_function_is_one_row(sonde, flags):
    spin, descend = functions_of(build_work(*flags), "spin", "descend")
    Path("stripped").mkdir()
    run("strip", "work", "-o", "stripped/work")
    Path("list").write_text("".join(f"{address:#x}\n" for address in [*spin, *descend]))

    expected = {hex(spin.start): len(spin), hex(descend.start): len(descend)}
    assert selves(sonde, sample_at("stripped/work", [*spin, *descend])) == expected
    assert selves(sonde, "list", "--elf", "stripped/work") == expected

    sonde("import", "perf.data", "-o", "kept.sonde")
    assert selves(sonde, "kept.sonde", "--elf", "work") == {"spin": len(spin),
                                                            "descend": len(descend)}


@pytest.mark.parametrize("prefix, flags", [
    ("", []), ("", ["-fcf-protection", "-Wl,-z,ibtplt"]), ("aarch64-linux-gnu-", []),
    ("aarch64-linux-gnu-", ["-no-pie", "-Wl,-z,force-bti,-z,pac-plt"])], ids=str)
def test_stubs_are_named_as_objdump_names_them(sonde, prefix, flags):
    need(f"{prefix}gcc")
    Path("app.c").write_text('#include <stdio.h>\nint main(void) { return puts("") + getchar(); }')
    run(f"{prefix}gcc", "-s", *flags, "app.c", "-o", "app")
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run(f"{prefix}objdump", "-d", "app").stdout, re.M)

    addresses = [int(start, 16) + offset for start, _ in stubs for offset in (0, 7)]
    assert selves(sonde, sample_at("app", addresses)) == {name: 2 for _, name in stubs}
    assert "puts@plt" in dict(stubs).values()


@pytest.mark.parametrize("is_cut", [False, True])
def test_mini_debug_info_adds_to_the_dynamic_symbols(sonde, is_cut):
    work = build_work("-Wl,--export-dynamic-symbol=spin")
    spin, descend = functions_of(work, "spin", "descend")
    run("objcopy", "--only-keep-debug", work, "mini")
    run("objcopy", "--strip-all", "--keep-symbol=descend", "mini")
    packed = lzma.compress(Path("mini").read_bytes())
    Path("mini.xz").write_bytes(packed[:-40] if is_cut else packed)
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", work)

    assert selves(sonde, sample_at(work, [*spin, *descend])) == {
        "spin": len(spin), hex(descend.start) if is_cut else "descend": len(descend)}


def test_a_notable_share_of_unnamed_code_gets_a_remedy(sonde):
    spin, descend = functions_of(build_work("-Wl,--export-dynamic-symbol=spin"), "spin", "descend")
    Path("bin").mkdir()
    run("strip", "work", "-o", "bin/work")
    for named, unnamed in [(451, 50), (0, 39)]:
        assert not warnings_of(sonde, sample_at("bin/work", [spin[0]] * named +
                                                [descend[0]] * unnamed))

    sonde("import", sample_at("bin/work", [spin[0]] * 450 + [descend[0]] * 50), "-o", "kept")
    warning = warnings_of(sonde, "kept")["code-unnamed"]
    assert (warning["count"], warning["total"]) == (50, 500) and "--elf" in warning["message"]
    assert not warnings_of(sonde, "kept", "--elf", "work")

    write_perf_data([(BASE, 4096, BASE, "//anon")], range(BASE, BASE + 50))
    assert "perf map" in warnings_of(sonde, "perf.data")["code-unnamed"]["message"]
