"""SWO sees no stacks but those of inlined functions, and the views say so."""

from pathlib import Path

from cortex import pc, symbols_of


def test_callers_are_unknown_and_not_absent(sonde, workshop):
    elf = workshop.make("symbols.elf")
    Path("capture.bin").write_bytes(pc(symbols_of(elf)["in_innermost"]) * 3)
    arguments = ("capture.bin", "--elf", elf)

    callers = sonde("callers", "main", *arguments).stdout
    assert "[not known]" in callers and "[no caller]" not in callers
    assert "Callers are not known" in sonde("tree", *arguments).stdout
    assert sonde.report(*arguments)["callers_known"] is False

    sonde("import", *arguments, "-o", "imported.sonde")
    assert sonde.report("imported.sonde", "imported.sonde")["callers_known"] is False
