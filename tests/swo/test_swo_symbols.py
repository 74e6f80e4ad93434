"""What a sampled address is charged to, in a real Cortex-M image."""

from pathlib import Path

import pytest
from cortex import ENTER, EXIT, exception, pc, self_by_name, symbols_of
from harness import run


@pytest.fixture
def elf(workshop):
    return workshop.make("symbols.elf")


def capture(*addresses):
    Path("capture.bin").write_bytes(b"".join(pc(address) * 3 for address in addresses))
    return "capture.bin"


@pytest.mark.parametrize("label, offset, name, is_inferred", [
    ("untyped", 0, "untyped", True),
    ("inner_loop", 2, "untyped", True),
    ("local_helper", 0, "local_helper", True),
    ("helper_loop", 0, "local_helper", True),
    ("unsized", 0, "unsized", True),
    ("unsized_loop", 0, "unsized", True),
    ("last_in_section", 2, "last_in_section", True),
    ("among_data", 2, "among_data", True),
    ("in_ram", 0, "in_ram", False),
    ("weak_alias", 0, "real_name", False),
])
def test_address_is_charged_to(sonde, elf, label, offset, name, is_inferred):
    row, = sonde.report(capture(symbols_of(elf)[label] + offset), "--elf", elf)["functions"]
    assert (row["name"], row["inferred"]) == (name, is_inferred)
    assert int(row["address"], 16) == symbols_of(elf)[name]


@pytest.mark.parametrize("label, offset, is_in_code", [
    ("table", 0, True), ("last_in_section", 4, False), ("sink", 0, False)])
def test_a_label_does_not_reach_into_data_or_past_its_section(sonde, elf, label, offset,
                                                              is_in_code):
    address = symbols_of(elf)[label] + offset
    row, = sonde.report(capture(address), "--elf", elf)["functions"]
    assert row["name"] == (hex(address) if is_in_code else "[unknown]")


def test_inlined_functions_are_frames(sonde, elf):
    arguments = (capture(symbols_of(elf)["in_innermost"]), "--elf", elf)
    assert list(sonde.paths(*arguments))[-1] == "main;middle;innermost"
    assert self_by_name(sonde.report(*arguments)) == {"innermost": 3, "middle": 0, "main": 0}
    assert sonde.rows(*arguments)["innermost"]["file"].endswith("symbols.c")
    assert self_by_name(sonde.report(*arguments, "--no-inlined")) == {"main": 3}
    assert "100.00 main\n" in sonde("report", *arguments, "--format", "pcsampl").stdout


def test_an_offset_in_inlined_code_is_from_the_function_that_holds_it(sonde, elf):
    address = symbols_of(elf)["in_innermost"]
    arguments = (capture(address), "--elf", elf)
    place = f"main+{address - symbols_of(elf)['main']:#x}"

    def shown(*options):
        return sonde("replay", *arguments, *options).stdout.rpartition("sample in ")[2].strip()

    assert shown().startswith(place) and "in inlined innermost" in shown()
    assert shown("--no-inlined") == place
    assert shown("--hide", "main") == "innermost"
    sonde("import", *arguments, "-o", "imported.sonde")
    assert f" address={address:#x}" in sonde("dump", "imported.sonde").stdout


def test_a_list_with_the_thumb_bit_set(sonde):
    Path("odd.nm").write_text("08000101 00000004 T one\n08000105 00000004 T two\n")
    report = sonde.report(capture(0x08000100, 0x08000102, 0x08000104), "--symbols", "odd.nm")
    assert self_by_name(report) == {"one": 6, "two": 3}


def test_a_stripped_image_gives_addresses(sonde, elf):
    run("arm-none-eabi-strip", "-o", "stripped.elf", elf)
    main = symbols_of(elf)["main"]
    report = sonde.report(capture(main, main, 0x30000000), "--elf", "stripped.elf")
    assert self_by_name(report) == {hex(main): 6, "[unknown]": 3}


def test_a_version_is_no_part_of_a_name(sonde, elf):
    run("arm-none-eabi-objcopy", "--redefine-sym", "main=main@@V1", elf, "versioned.elf")
    assert list(sonde.rows(capture(symbols_of(elf)["main"]), "--elf", "versioned.elf",
                           "--no-inlined")) == ["main"]


def test_handlers_are_named_from_the_vector_table(sonde, elf):
    Path("capture.bin").write_bytes(b"".join(
        exception(ENTER, number) + exception(EXIT, number) for number in (15, 2, 3, 11)))
    rows = sonde.report("capture.bin", "--elf", elf)["interrupts"]
    assert {row["exception"]: row["name"] for row in rows} == {
        "SysTick": "tick_handler", "NMI": "fault_handler", "HardFault": "fault_handler",
        "SVCall": "[SVCall]"}


def test_another_build_at_the_same_addresses_is_noticed(sonde, workshop):
    elf = workshop.make("kem.elf")
    listing = run("arm-none-eabi-objdump", "-d", "-j", ".text", elf).stdout.splitlines()
    starts = [int(line.split(":")[0], 16) for line in listing if ":\t" in line and "." not in
              line.split("\t")[2][:1]]

    assert not sonde.report(capture(*starts), "--elf", elf)["warnings"]
    warning, = sonde.report(capture(*(start + 6 for start in starts)), "--elf", elf)["warnings"]
    assert "kem.elf is not the program" in warning

    hot = next(start + 2 for start, after in zip(starts[50:], starts[51:])
               if after == start + 4 and sonde.report(capture(start + 2, start + 2), "--elf",
                                                      elf)["warnings"])
    warning, = sonde.report(capture(*starts[:60], *[hot] * 40), "--elf", elf)["warnings"]
    assert "120 of 300 samples lie inside" in warning
