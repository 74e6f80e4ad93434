"""pprof, folded stacks, `perf script` text and callgrind, on files whose answers are known."""

import gzip
import re
from pathlib import Path

import foreign
import pytest
from harness import ROOT, run

KEPT = ROOT / "tests" / "recordings"
TEXTS = {"folded": (foreign.FOLDED, foreign.FOLDED_SELF),
         "perf-script": (foreign.SCRIPT, foreign.SCRIPT_SELF),
         "callgrind": (foreign.CALLGRIND, foreign.CALLGRIND_SELF)}


def save(contents, name="input"):
    Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def column(report, key="self"):
    return {row["name"]: row[key] for row in report["functions"]}


def codes(report):
    return [each["code"] for each in report["diagnostics"]]


def refusal(sonde, contents, *options):
    return sonde("report", save(contents), *options, status=1).stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("source", TEXTS)
def test_texts_as_people_save_them(sonde, source):
    text, expected = TEXTS[source]
    for saved in (text, text.replace("\n", "\r\n"), "\ufeff" + text.rstrip("\n"),
                  text.replace("\n", "\r"), text.encode("utf-16"), text.replace("\t", "    "),
                  "My profile\n\n" + text, gzip.compress(text.encode())):
        report = sonde.report(save(saved))
        assert (report["source"], column(report), report["complete"]) == (source, expected, True)


def test_lines_that_cross_the_blocks_of_a_long_text(sonde):
    text = "main;" + "f" * 1017 + " 1\r\n"  # 1,026 bytes, so that blocks end all over it
    report = sonde.report(save(text * 2000 + "main;" + "g;" * 60000 + "h 5"))
    assert (report["total"], report["complete"]) == (2005, True)


def test_pprof_samples(sonde):
    for contents in (foreign.CPU, gzip.compress(foreign.CPU)):
        report = sonde.report(save(contents))
        assert (report["source"], report["unit"], report["samples"]) == ("pprof", "ns", 6)
        assert column(report) == {"parse": 30e6, "next_token": 20e6, "serve": 10e6, "main": 0}
        assert report["functions"][0]["interval"] and not report["diagnostics"]

    assert column(sonde.report("input", "--no-inlined", "--unit", "samples"))["parse"] == 5
    assert sonde.report("input", "--thread", "back")["total"] == 10e6


@pytest.mark.unsanitized
def test_pprof_sample_types_that_sonde_has_no_unit_for(sonde):
    report = sonde.report(save(foreign.HEAP))
    assert (report["unit"], report["event"]) == ("events", "bytes of inuse_space")
    assert (report["total"], codes(report)) == (1024, ["other-events"])
    assert report["functions"][0]["interval"] is None

    assert column(sonde.report("input", "--event", "alloc_objects"))["parse"] == 100
    assert "count bytes of alloc_space" in sonde("report", "input", "--event", "alloc_space").stdout
    assert "alloc_objects, alloc_space" in refusal(sonde, foreign.HEAP, "--event", "cpu")

    sonde("export", "input", "--to", "pprof", "-o", "again")
    sonde("import", "input", "-o", "again.sonde")
    assert sonde.report("again", "again.sonde")["event"] == "bytes of inuse_space"

    other = save(foreign.pprof(["goroutine/count"], [(["main"], [3])]), "other")
    assert "cannot be added" in sonde("report", "input", other, status=1).stderr
    assert "cannot be compared" in sonde("diff", "input", other, status=1).stderr


def test_pprof_times_become_nanoseconds(sonde):
    report = sonde.report(save(foreign.pprof(["delay/milliseconds"], [(["lock"], [7]), ([], [1])])))
    assert (report["unit"], column(report)) == ("ns", {"lock": 7e6, "[unknown]": 1e6})


def test_pprof_addresses_are_named_from_the_binary(sonde):
    save("int work(void) { return 1; } int main(void) { return work(); }", "app.c")
    run("gcc", "-no-pie", "app.c", "-o", "app")
    address = int(re.search(r"(\w+) T work", run("nm", "app").stdout)[1], 16)
    offset, start = (int(each, 16) for each in re.search(
        r"LOAD +(\w+) (\w+).*R E", run("readelf", "-lW", "app").stdout).groups())
    moved = 0x7f0000000000
    save(foreign.pprof(["samples/count"], [([moved + address - start + 2], [4])],
                       mapping=(moved, moved + 0x1000, offset, str(Path("app").resolve()))))
    assert column(sonde.report("input")) == {"work": 4}

    Path("app").rename("kept")
    report = sonde.report("input")
    assert column(report) == {hex(address - start + offset + 2): 4}
    assert codes(report) == ["binary-missing"]


@pytest.mark.parametrize("contents, words", [
    (foreign.CPU[:-3], "cut or damaged"),
    (foreign.pprof(["cpu/nanoseconds"], [(["main"], [-5])]), "negative figures"),
    (foreign.pprof(["cpu/nanoseconds"], [(["main"], [1, 2])]), "too many or too few"),
    (foreign.pprof(["cpu/seconds"], [(["main"], [2**62])]), "add up to more than"),
    (foreign.pprof(["samples/count"], [(["f"] * 65537, [1])]), "65,536 frames"),
    ("a;b 1.5\n", "line 1 ends in a fraction"),
    ("a;b 1 2\na;c 3 4\n", "two numbers"),
    ("a;b 1\n" + "f;" * 65537 + " 1\n", "65,536 frames"),
    ("a;b 1\n" + "f" * 65537 + " 1\n", "name that is longer"),
    ("a;b 1\n" + "f" * (17 << 20), "line 2 is longer"),
    (f"a;b {2**63 - 1}\na;c 1\n", "add up to more than"),
    ("app 12 100.5: 1 cycles:\n", "+ip,+sym"),
    (foreign.CALLGRIND.replace("fn=(3)\n", "fn=(9)\n"), "line 32 uses a number"),
    (foreign.CALLGRIND.replace("12 25", "12 2.5"), "line 33 has a cost"),
    (foreign.CALLGRIND.replace("12 25", "12 -25"), "negative"),
], ids=lambda each: each if len(each) < 30 and "\n" not in each else "")
def test_refusals(sonde, contents, words):
    assert words in refusal(sonde, contents)


def test_folded_units(sonde):
    assert sonde.report(save(foreign.FOLDED))["functions"][0]["interval"]
    assert codes(sonde.report(save("main;parse 250000000\n"))) == ["folded-unit-assumed"]

    report = sonde.report("input", "--unit", "ns")
    assert (report["unit"], report["functions"][0]["interval"], codes(report)) == ("ns", None, [])


def test_folded_units_that_sonde_lacks(sonde):
    report = sonde.report(save("main;parse 250\n"), "--folded-unit", "us")
    assert (report["unit"], report["total"]) == ("ns", 250_000)
    report = sonde.report("input", "--folded-unit", "bytes")
    assert (report["unit"], report["event"], report["total"]) == ("events", "bytes", 250)


@pytest.mark.parametrize("text", [" 4\nmain;parse 60\n", "main;parse 60\n 4\n"], ids=repr)
def test_folded_samples_with_no_stack(sonde, text):
    report = sonde.report(save(text))
    assert (column(report), codes(report)) == ({"parse": 60, "[unknown]": 4, "main": 0}, [])


def test_times_of_different_things_are_kept_apart(sonde):
    for name in ("delay", "wall"):
        save(foreign.pprof([f"{name}/nanoseconds"], [(["main"], [7])]), name)
    save(foreign.CPU, "cpu")
    for command in ("diff cpu delay", "diff delay wall", "report wall delay"):
        assert "nanoseconds of delay" in sonde(*command.split(), status=1).stderr

    assert "made of samples" in sonde("diff", "cpu", "wall", status=1).stderr
    assert sonde.report("delay")["event"] == "nanoseconds of delay"

    for path in ("delay", KEPT / "calls-v2.sonde"):
        sonde("export", path, "--to", "pprof", "-o", "again")
        assert sonde.report(path, "again")["total"] == 2 * sonde.report(path)["total"]


def test_folded_lines_that_cannot_be_read_are_a_gap(sonde):
    report = sonde.report(save(foreign.FOLDED + "main;parse 1,200\n"))
    assert (report["complete"], report["diagnostics"][0]["fields"]) == (False, {"line": 5})


def test_perf_script_fields(sonde):
    report = sonde.report(save(foreign.SCRIPT), "--by", "thread")
    assert (report["unit"], report["samples"], codes(report)) == ("cycles", 3, ["other-events"])
    assert column(report, "module")["next_token"] == "my app (deleted)"
    assert sorted((group["tid"], group["name"]) for group in report["groups"]) == [
        (71, "Web Content 2"), (80, "dd")]

    assert sonde.report("input", "--time", "1ms..")["samples"] == 1
    assert "next_token" not in sonde.rows("input", "--no-inlined")
    assert column(sonde.report("input", "--event", "page-faults"), "module") == {
        "clear_page": "[kernel]"}


@pytest.mark.parametrize("fields", [
    "+0x1a (/a (1)/app) ilen: 3 insn: 48 31 c2", " (/a (1)/app) insn: 48 31 c2",
    "+0x1a (/a (1)/app) ABI:2    AX:0x1b8fc60    BX:0x0", "+0x1a (/a (1)/app)       1f3a9c040",
    "+0x1a (/a (1)/app) 0x4011c7/0x4011b0/P/-/-/0  0x4011c7/0x4011b0/P/-/-/0"])
def test_perf_script_fields_after_the_frame(sonde, fields):
    report = sonde.report(save(f"app 7 10.5:  250 cpu-clock:  {0x4011c7:16x} f(int){fields}\n"))
    assert column(report, "module") == {"f(int)": "app"}


def test_perf_script_intervals_are_not_taken_for_times(sonde):
    report = sonde.report(save("".join(f"app 7 0.000{interval}:  250 cpu-clock:  11c7 f (/app)\n"
                                       for interval in ("000", 251, 249, 252, 248, 250))))
    assert (report["samples"], codes(report)) == (6, ["script-times-unordered"])
    assert "no timeline" in sonde("report", "input", "--time", "..1ms", status=1).stderr


def test_perf_script_thread_that_looks_like_a_comment(sonde):
    sample = "#1 worker 7 10.5:  250 cpu-clock:\n\t11c7 f (/app)\n\n"
    report = sonde.report(save("# cmdline : perf record\n#\n" + sample), "--by", "thread")
    assert ([group["name"] for group in report["groups"]], codes(report)) == (["#1 worker"], [])


def test_perf_script_losses(sonde):
    report = sonde.report(save(foreign.SCRIPT + "dd 80/80 [000] 101.0: PERF_RECORD_LOST lost 9\n"))
    assert (report["gaps"], report["lost"]) == (1, 9)

    report = sonde.report(save(foreign.SCRIPT[:-20]))
    assert (report["samples"], report["complete"]) == (2, False)


def test_callgrind_shares_by_cost_and_not_by_calls(sonde):
    report = sonde.report(save(foreign.CALLGRIND))
    assert (report["unit"], report["estimated"]) == ("instructions", True)
    assert column(report, "total") == {"main": 1115, "cheap": 120, "dear": 930, "fib": 55,
                                       "leaf": 1000}
    assert column(report, "calls") == {"main": 0, "cheap": 1, "dear": 1, "fib": 11, "leaf": 101}
    assert column(report, "module")["leaf"] == "libleaf.so"

    report = sonde.report("input", "--event", "Dr")
    assert (report["event"], column(report, "total")["dear"], codes(report)) == ("Dr", 7, [])


def test_callgrind_cycles(sonde):
    """main calls even, which calls odd, which calls even again, which calls leaf."""
    report = sonde.report(save("events: Ir\nfn=main\n1 1\ncfn=even\ncalls=1 1\n1 114\n"
                               "fn=even\n1 10\ncfn=odd\ncalls=1 1\n1 109\ncfn=leaf\ncalls=1 1\n"
                               "1 100\nfn=odd\n1 4\ncfn=even\ncalls=1 1\n1 105\nfn=leaf\n1 100\n"))
    assert column(report) == {"main": 1, "even": 10, "odd": 4, "leaf": 100}
    assert column(report, "calls")["even"] == 2
    assert column(report, "total") == {"main": 115, "even": 114, "odd": 4, "leaf": 100}


@pytest.mark.parametrize("name", ["operator<(X, X)", "auto operator<< <int>(X&)",
                                  "X::operator<=(X)", "<fn(u8) -> &'a T>::call"])
def test_callgrind_callers_are_cut_off_operators(sonde, name):
    report = sonde.report(save(f"creator: callgrind-3\nevents: Ir\nfn={name}'f(X)'main\n1 3\n"
                               f"fn={name}'2'g\n1 4\ntotals: 7\n"))
    assert column(report) == {name: 7}


def test_callgrind_that_is_cut_or_lacks_lines(sonde):
    assert not sonde.report(save(foreign.CALLGRIND[:-22]))["complete"]
    assert "callgrind-total-differs" in codes(
        sonde.report(save(foreign.CALLGRIND.replace("+2 40 5\n", ""))))


@pytest.mark.unsanitized
@pytest.mark.parametrize("form", ["pprof", "folded", "callgrind"])
@pytest.mark.parametrize("kind", ["calls", "samples"])
def test_exports_come_back(sonde, form, kind):
    recording = KEPT / f"{kind}-v2.sonde"
    before = sonde.report(recording)
    sonde("export", recording, "--to", form, "-o", "out")
    after = sonde.report("out", *["--unit", before["unit"]] * (form == "folded"))

    assert after["unit"] == before["unit"]
    for key in {"pprof": ["self", "total", "calls"], "folded": ["self", "total"],
                "callgrind": ["self", "calls"]}[form]:
        known = {name: figure for name, figure in column(before, key).items() if figure}
        assert {name: column(after, key)[name] for name in known} == known
    assert after["total"] == before["total"]


@pytest.mark.unsanitized
def test_every_reading_command(sonde):
    for contents in (foreign.CPU, foreign.FOLDED, foreign.SCRIPT, foreign.CALLGRIND):
        name = save(contents)
        for command in (["tree"], ["callers", "main"], ["info"], ["dump"], ["diff", name],
                        ["view", "-o", "page.html"], ["export", "--to", "svg"],
                        ["import", "-o", "kept.sonde"]):
            sonde(*command, name)
        assert column(sonde.report("kept.sonde")) == column(sonde.report(name))


def test_annotate_says_what_it_lacks(sonde):
    save(foreign.pprof(["samples/count"], [(["main"], [4])], mapping=(0, 0, 0, "/bin/true")))
    assert "no addresses" in sonde("annotate", "main", "input", status=1).stderr
