"""TEE-perf logs and OP-TEE traces, and symbol lists as people have them."""

import re
import struct
from pathlib import Path

import pytest
from harness import run, sample

BIAS = 0x55aa_1234_5000
UUID = "8aaaf200-2450-11e4-abe2-0002a5d5c51b"


@pytest.fixture
def symbols(sonde):
    """Builds ./app, and returns where its functions were linked."""
    names = ["main", "parse", "emit", "__profiler_map_info"]
    Path("app.c").write_text("".join(f"int {name}(void) {{ return 1; }}\n" for name in names))
    run("gcc", "-g", "-pie", "app.c", "-o", "app")
    listed = re.findall(r"^(\w+) T (\w+)$", run("nm", "app").stdout, re.M)
    return {name: int(address, 16) for address, name in listed}


def write_log(symbols, script, threads=False, bias=BIAS, claimed=None, capacity=1000, stale=b""):
    """The script has a word a record: +f@time, -f@time, pause@time, resume@time, or empty."""
    records = b""
    for word in script.split():
        what, time, thread = (word.split("@") + ["0", "7"][word.count("@"):])[:3]
        address = symbols[what[1:]] + bias if what[0] in "+-" else 0
        records += struct.pack("<QQ", int(time) | (what[0] in "-r") << 63, address)
        records += struct.pack("<Q", int(thread) if address else 0) if threads else b""

    header = struct.pack("<7Q", 0, 0x8000_0001 | threads << 16, 0x7f00_0000_0000, 4242,
                         56 + capacity * (24 if threads else 16), claimed or len(script.split()),
                         symbols["__profiler_map_info"] + bias)
    Path("log").write_bytes(header + records + stale)


def selves(sonde, *arguments):
    return {name: row["self"] for name, row in sonde.rows(*arguments).items()}


WHOLE = "+main@100 +parse@110 -parse@140 +emit@141 -emit@145 -main@150"
WHOLE_SELVES = {"main": 16, "parse": 30, "emit": 4}


@pytest.mark.parametrize("name, calls, ticks", [
    ("one-thread", [1, 1, 100, 201], [15, 296, 5911, 525001]),
    ("two-threads", [1, 2, 200, 402], [752162, 4014, 14642, 1374598]),
])
def test_logs_from_teeperf_itself(sonde, name, calls, ticks):
    rows = sonde.rows(sample(f"teeperf/{name}.log"), "--symbols", sample(f"teeperf/{name}.nm"))
    assert {name: (row["calls"], row["self"]) for name, row in rows.items()} == dict(
        zip(["main", "worker", "twice", "leaf"], zip(calls, ticks)))


@pytest.mark.parametrize("bias", [0, BIAS])
@pytest.mark.parametrize("threads", [False, True])
def test_teeperf_layouts(sonde, symbols, threads, bias):
    write_log(symbols, WHOLE, threads, bias, stale=struct.pack("<QQQ", 1, 2, 3) * 5)
    assert selves(sonde, "log", "--elf", "app") == WHOLE_SELVES
    report = sonde.report("log", "--elf", "app")
    assert (report["unit"], report["complete"], report["warnings"]) == ("ticks", True, [])


@pytest.mark.parametrize("script, options, expected, remark", [
    ("+main@1@1 +emit@2@2 +parse@3@1 -emit@9@2 -parse@5@1 -main@6@1", {"threads": True},
     {"main": 3, "parse": 2, "emit": 7}, None),
    ("+main@1 +parse@2 +emit@4 -main@9", {}, {"main": 1, "parse": 2, "emit": 5}, None),
    ("+main@1 +parse@2 pause@5 resume@100 -emit@101 -main@103", {}, {"main": 1, "parse": 6},
     "matched no call"),
    ("+main@900 +parse@3 -parse@5 -main@6", {}, {"main": 1, "parse": 2}, "backwards"),
    ("+main@5 +parse@5 -parse@5 -main@5", {}, {"main": 0, "parse": 0}, "stood still"),
    ("+main@1 empty -main@4", {}, {"main": 3}, "1 event lost: slots"),
    (WHOLE, {"claimed": 10, "capacity": 3}, {"main": 10, "parse": 30}, "7 events lost: the log"),
    (WHOLE, {"claimed": 8}, WHOLE_SELVES, "2 events lost: the file is shorter"),
], ids=["threads", "longjmp", "pause", "stale", "stalled", "unfilled", "overfull", "cut"])
def test_teeperf_mishaps(sonde, symbols, script, options, expected, remark):
    write_log(symbols, script, **options)
    assert selves(sonde, "log", "--elf", "app") == expected
    errors = sonde("report", "log", "--elf", "app").stderr
    assert remark in errors if remark else errors == ""


def test_an_old_teeperf_layout_is_named(sonde):
    mapping = 0x7f00_0000_0000
    Path("log").write_bytes(struct.pack("<7Q", 5, mapping, 42, 4096, mapping + 256, 0, 0))
    assert "before November 2018" in sonde("report", "log", status=1).stderr


def test_the_wrong_program_or_none(sonde, symbols):
    write_log({**symbols, "parse": symbols["parse"] + 4}, WHOLE)
    assert "not the build that ran" in sonde("report", "log", "--elf", "app").stderr
    assert "no symbol __profiler_map_info" in sonde("report", "log", "--elf", sonde.path).stderr
    assert "--elf" in sonde("report", "log").stderr
    assert sonde.report("log")["total"] == 50


@pytest.mark.parametrize("flags", ["", "-n", "-S", "-C", "-nSC", "-l"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_nm_from_a_pipe(sonde, symbols, flags, ending):
    write_log(symbols, WHOLE)
    listing = run("nm", *flags.split(), "app").stdout.replace("\n", ending)
    stacks = sonde("export", "log", "--symbols", "-", "--to", "folded", input=listing).stdout
    assert stacks == "main 16\nmain;parse 30\nmain;emit 4\n"


def test_kallsyms_with_modules(sonde, symbols):
    write_log(symbols, WHOLE)
    Path("kallsyms").write_text("".join(
        f"{0xffffffff81000000 + address:016x} t {name}" + "\t[module]" * (name == "emit") + "\n"
        for name, address in symbols.items()))
    assert selves(sonde, "log", "--symbols", "kallsyms") == WHOLE_SELVES


def test_import_carries_the_names(sonde, symbols):
    write_log(symbols, WHOLE, claimed=8)
    before = sonde.report("log", "--elf", "app")
    sonde("import", "log", "--elf", "app", "-o", "profile.sonde")
    Path("app").unlink()
    assert sonde.report() == before
    assert "-o" in sonde("import", "log", status=2).stderr


def write_trace(symbols, script, padding=3):
    """The script has a word each: DEPTH:function for a call, or a duration for a return."""
    load = 0x4001_5000
    words = [int(word[0]) << 56 | load + symbols[word[2:]] + 4 if ":" in word else int(word)
             for word in script.split()]
    text = (f"TEE load address @ 0xe100000\nregion  0: va 0x{load:x} pa 0x0e300000 size 0x1000\n"
            f" [0] {UUID} @ 0x{load:x}\nFunction graph for TA: {UUID} @ {load:x}\n")
    Path("ftrace.out").write_bytes(text.encode() + bytes(padding) + b"FTRACE\0\1"
                                   + struct.pack(f"<{len(words)}Q", *words))


@pytest.mark.parametrize("padding", [0, 3])
def test_optee(sonde, symbols, padding):
    write_trace(symbols, "1:main 2:parse 3:emit 5 30 2:emit 4 50", padding)
    assert selves(sonde, "ftrace.out", "--elf", "app") == {"main": 16, "parse": 25, "emit": 9}
    assert sonde.report("ftrace.out", "--elf", "app")["complete"]


def test_optee_takes_no_names_from_either_of_two_builds(sonde, symbols):
    write_trace(symbols, "1:main 2:parse 30 50")
    run("objcopy", "--redefine-sym", "parse=scan", "-R", ".note.gnu.build-id", "app", "other")
    report = sonde.report("ftrace.out", "--elf", "other", "--elf", "app")
    assert [row["name"][:2] for row in report["functions"]] == ["0x", "0x"]
    assert "overlap" in report["warnings"][0]


def test_optee_trace_of_a_real_application(sonde):
    reading = [sample("optee/ftrace.out"), "--symbols", sample("optee/symbols.nm")]
    calls, paths = sonde.calls(*reading), sonde.paths(*reading)

    assert (len(calls), sum(calls.values())) == (12, 268)
    assert (calls["encrypt_block"], calls["derive_key"], calls["seal"]) == (160, 20, 20)
    assert [count for path, count in paths.items() if path.endswith(";seal;encrypt_block")] == [160]
    assert sonde.report(*reading)["complete"]


def test_optee_after_an_overflow(sonde, symbols):
    write_trace(symbols, "7 9 2:emit 4 50 1:main 2:parse 1:emit 3")
    assert sonde.paths("ftrace.out", "--elf", "app") == {
        "[unknown]": 0, "[unknown];emit": 1, "main": 1, "main;parse": 1, "emit": 1}
    report = sonde.report("ftrace.out", "--elf", "app")
    assert (report["total"], report["gaps"], report["lost"]) == (53, 2, 2)
    assert "CFG_FTRACE_BUF_SIZE" in report["gap_list"][0]["remedy"]


def before_magic(change):
    def apply(trace):
        text, magic, words = trace.partition(b"FTRACE")
        return change(text) + magic + words
    return apply


@pytest.mark.parametrize("save", [
    lambda trace: b"\xef\xbb\xbf" + trace, lambda trace: b"$ cat ftrace.out\n\n" + trace,
    before_magic(lambda text: text.replace(b"\n", b" \n\n")),
    before_magic(lambda text: re.sub(rb"[0-9a-f-]{7,}", lambda digits: digits[0].upper(), text)),
], ids=["BOM", "title", "blanks", "upper-case hex"])
def test_optee_as_people_save_it(sonde, symbols, save):
    write_trace(symbols, "1:main 2:parse 10 50")
    Path("ftrace.out").write_bytes(save(Path("ftrace.out").read_bytes()))
    assert selves(sonde, "ftrace.out", "--elf", "app") == {"main": 40, "parse": 10}


def test_optee_copied_as_text_is_not_misread(sonde, symbols):
    """A duration of 10 is a line feed."""
    write_trace(symbols, "1:main 2:parse 10 50")
    Path("ftrace.out").write_bytes(Path("ftrace.out").read_bytes().replace(b"\n", b"\r\n"))
    assert "CRLF" in sonde("report", "ftrace.out", status=1).stderr


def test_optee_in_text_is_named(sonde):
    Path("ftrace.out").write_text(f"Function graph for TA: {UUID} @ 105000\n | 0x105238() {{\n")
    assert "3.22" in sonde("report", "ftrace.out", status=1).stderr


@pytest.mark.parametrize("view", ["tree", "callers parse", "replay", "info", "dump"])
def test_every_view_reads_them(sonde, symbols, view):
    write_log(symbols, WHOLE)
    write_trace(symbols, "1:main 2:parse 5 30")
    for file in ("log", "ftrace.out"):
        assert re.search("parse|enter", sonde(*view.split(), file, "--elf", "app").stdout)


def test_names_can_be_given_after_an_import(sonde, symbols):
    write_log(symbols, WHOLE)
    write_trace(symbols, "1:main 2:parse 30 2:emit 4 50")
    for file in ("log", "ftrace.out"):
        sonde("import", file, "-o", "profile.sonde")
        assert selves(sonde, "--elf", "app") == WHOLE_SELVES
        assert "as addresses" not in sonde("report", "--elf", "app").stderr


def test_threads_past_the_limit_are_a_gap_that_names_it(sonde, symbols):
    threads = 65536 + 10
    write_log(symbols, " ".join(f"+main@{n}@{n}" for n in range(1, threads + 1)), threads=True,
              capacity=threads)
    report = sonde.report("log", "--elf", "app")

    assert (report["functions"][0]["calls"], report["lost"]) == (65536, 10)
    assert "limit of 65,536" in report["gap_list"][0]["cause"]
