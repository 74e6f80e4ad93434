"""Gaps, warnings and metadata have codes and typed fields, which are documented and are kept."""

import re
import signal
import struct
import zlib
from pathlib import Path

import pytest
from harness import ROOT
from tracing import compile_program, record

KEPT = ROOT / "tests" / "recordings"
TEXT = r'"(?:[^"\\]|\\.)*"'
PLACEHOLDER = re.compile(r"\{(\w*):?([\w.]*)\}")


def arguments_at(source, start):
    arguments, depth = [""], 0
    for token in re.finditer(TEXT + r"|'.'|\S", source[start:]):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            return arguments
        if token[0] == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += token[0]


def messages_in_source():
    """Each one's code, its placeholders, and how many values it is given if that can be seen."""
    sources = [path.read_text() for path in (ROOT / "src").rglob("*.[ch]")
               if path.name != "message.h"]
    constants = dict(re.findall(r'#define ((?:GAP|WARNING|METADATA)_\w+) (".*")', "".join(sources)))

    for source in sources:
        for call in re.finditer(r"\b(MESSAGE|diagnostics_warn|metadata_set)\(", source):
            code, *rest = arguments_at(source, call.end())[call[1] != "MESSAGE":] or [""]
            code = constants.get(code, code)
            if code.startswith('"'):
                yield code.strip('"'), PLACEHOLDER.findall(rest[0].replace('""', "")), len(rest) - 1

        # Causes that wait in a table until they are needed.
        for code, cause in re.findall(rf'(?:\[PT_GAP_\w+\] = {{|explain\(\s*drain,|_WAS_FULL )\s*'
                                      rf'"([a-z-]+)",\s*({TEXT})', source):
            yield code, PLACEHOLDER.findall(cause), None


def test_every_placeholder_has_its_value():
    for code, placeholders, values in messages_in_source():
        wanted = len(placeholders) + sum(style == "as" for _, style in placeholders)
        assert values in (wanted, None) and wanted <= 6, code


def test_the_documented_codes_and_fields_are_the_programs():
    made = {"uncoded": {"cause"}}
    for code, placeholders, _ in messages_in_source():
        made.setdefault(code, set()).update(name for name, _ in placeholders if name)

    manual = (ROOT / "docs" / "json.md").read_text().split("\n## Codes\n")[1]
    rows = "\n".join(line for line in manual.splitlines() if line.startswith("|"))
    assert made == {code: set(re.findall(r"\w+", fields))
                    for code, fields in re.findall(r"`([a-z-]+)`(?: \((.*?)\))?", rows)}


def codes(report):
    return [(each["kind"], each["code"], each["fields"]) for each in report["diagnostics"]
            if each["code"] != "probes-distort"]


@pytest.fixture
def damaged(sonde):
    """A recording that lacks its start, as a ring overwrote it, and its last byte."""
    compile_program(sonde, "nested.c")
    record(sonde, 200000, options=["--ring", "64K"])
    Path("cut.sonde").write_bytes(Path("profile.sonde").read_bytes()[:-1])
    return [("gap", "ring-overwritten", {}),
            ("warning", "file-cut", {"bytes": Path("cut.sonde").stat().st_size})]


def test_codes_survive_recording_and_import(sonde, damaged):
    report = sonde.report("cut.sonde")
    assert codes(report) == damaged
    assert report["gap_list"][0]["code"] == "ring-overwritten"
    assert [each["message"] for each in report["diagnostics"]] == [report["gap_list"][0]["cause"],
                                                                   *report["warnings"]]

    sonde("import", "cut.sonde", "-o", "imported.sonde")
    assert sonde.report("imported.sonde")["diagnostics"] == report["diagnostics"]


def test_merging_sums_gaps_and_names_the_file_of_a_warning(sonde, damaged):
    merged = sonde.report("profile.sonde", "cut.sonde")
    damaged[1][2]["file"] = "cut.sonde"
    assert codes(merged) == damaged and merged["gap_list"][0]["count"] == 2

    compared = sonde.json("diff", "profile.sonde", "cut.sonde")
    assert damaged[1] in codes(compared)
    assert [each["message"] for each in compared["diagnostics"]] == compared["warnings"]


def test_metadata_is_typed_and_survives_import(sonde):
    compile_program(sonde, "nested.c")
    sonde("record", "calls", "--", "sh", "-c", "./app 1; exit 3", status=3)
    sonde("import", "profile.sonde", "-o", "imported.sonde")
    info = sonde.json("info", "imported.sonde")
    assert (info["metadata"]["ended"], info["facts"]["ended"]) == ({"status": 3}, "exit status 3")
    assert info["metadata"] == sonde.json("info")["metadata"]

    sonde("record", "calls", "--", "sh", "-c", "./app 1; kill $$", status=128 + signal.SIGTERM)
    assert sonde.json("info")["metadata"]["ended"] == {"signal": "SIGTERM"}


def test_version_1_keeps_its_texts(sonde):
    warnings = sonde.report(KEPT / "gdb-v1.sonde")["diagnostics"]
    assert [(each["code"], "QEMU" in each["message"]) for each in warnings] == [("uncoded", True),
                                                                                ("uncoded", False)]
    assert sonde.json("info", KEPT / "samples-v1.sonde")["metadata"]["ended"] == {"status": 0}


def entry(tag, *fields):
    """Every length and number here fits in a varint of one byte."""
    body = b"".join(bytes([field]) if isinstance(field, int)
                    else bytes([len(field)]) + field.encode() for field in fields)
    return bytes([tag, len(body)]) + body


def with_entries(name, *entries):
    """A copy of a kept recording, with a catalog chunk for each entry before its end chunk."""
    whole, added = (KEPT / name).read_bytes(), b""
    for each in entries:
        payload = bytes([len(each), len(each)]) + each
        header = b"\xf5sCk" + struct.pack("<IIIIIQQI", 1, len(payload), zlib.crc32(payload),
                                          0, 0, 0, 0, 0)
        added += header + struct.pack("<I", zlib.crc32(header)) + payload
    Path(name).write_bytes(whole[:-48] + added + whole[-48:])
    return name


def test_version_1_gaps_are_neither_repeated_nor_lost(sonde):
    """Decoding the raw trace finds its overflows anew, and this one has none."""
    report = sonde.report(with_entries(
        "swo-v1.sonde", entry(7, "the chip's trace FIFO overflowed, and dropped packets", "", 5, 0),
        entry(7, "one cause", "", 1, 0), entry(7, "another", "", 2, 9),
        entry(7, "one cause", "", 3, 0)))
    assert [(gap["code"], gap["cause"], gap["count"], gap["lost"]) for gap in report["gap_list"]] \
        == [("uncoded", "one cause", 3, 0), ("uncoded", "another", 2, 9)]


@pytest.mark.parametrize("end, is_complete", [("exit status 3", True), ("killed by SIGINT", True),
                                              ("killed by SIGSEGV", False)])
def test_version_1_tells_how_its_command_ended(sonde, end, is_complete):
    name = with_entries("calls-v1.sonde", entry(8, "ended", end))
    compared = sonde.json("diff", KEPT / name, name)
    assert compared["after"]["complete"] == is_complete
    assert codes(compared) == [("warning", "command-failed", {"file": name, "end": end})]


def test_a_later_releases_codes_survive_import(sonde):
    sonde("import", with_entries("calls-v1.sonde",
                                 entry(13, "new-gap", "a cause", 1, "cpu", 1, 7, "", "mend", 2, 0),
                                 entry(15, "new-warning", "a text", 1, "path", 0, 0, "/a")),
          "-o", "imported.sonde")
    assert codes(sonde.report("imported.sonde")) == [("gap", "new-gap", {"cpu": 7}),
                                                     ("warning", "new-warning", {"path": "/a"})]


def test_a_message_with_too_many_fields_is_damage(sonde):
    report = sonde.report(with_entries("calls-v1.sonde", entry(15, "code", "text", 127)))
    assert [code for _, code, _ in codes(report)] == ["file-damaged", "chunk-damaged"]
