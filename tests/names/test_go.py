"""Go's own table of functions, against what `go tool` reads from the same file."""

import re
from pathlib import Path

import pytest
from harness import need, run
from naming import functions_of, go, sample_at, stacks

SOURCE = """package main

//go:noinline
func work(count int) int {
    return count * count
}

func main() { println(work(3)) }
"""


def starts_in(binary):
    listed = re.findall(r"(\w+) +[1-9]\d* [Tt] ((?:main|runtime)\.\w+)$",
                        go("tool", "nm", "-size", binary), re.M)
    return {name: int(start, 16) for start, name in listed}


# Only the linker is told of PIE, which saves compiling the runtime again.
@pytest.mark.parametrize("flags", ["", "-buildmode=pie", "-buildmode=pie -linkmode=external"])
def test_a_stripped_program_has_names_files_and_lines(sonde, flags):
    need("go")
    Path("app.go").write_text(SOURCE)
    go("build", "-ldflags=-w", "-o", "plain", "app.go")
    go("build", f"-ldflags=-w {flags}", "-o", "whole", "app.go")
    if "external" in flags:
        run("strip", "whole", "-o", "app")
    else:
        go("build", f"-ldflags=-s -w {flags}", "-o", "app", "app.go")
    assert ".symtab" not in run("readelf", "-S", "app").stdout

    # Go's addr2line cannot read PIE, but the sources are the same.
    plain, starts = starts_in("plain"), starts_in("whole")
    names = plain.keys() & starts.keys()
    answers = go("tool", "addr2line", "plain", input="".join(f"{plain[n]:x}\n" for n in names))
    expected = dict(zip(answers.splitlines()[::2], answers.splitlines()[1::2]))

    rows = sonde.report(sample_at("app", [starts[name] for name in names]))["functions"]
    assert {row["name"]: f"{row['file']}:{row['line']}" for row in rows} == expected
    assert len(rows) > 500 and expected["main.work"].startswith(str(Path("app.go").resolve()))


INLINING = """package main

var state [8]int

func innermost(i int) { state[i&7] += i }
func middle(i int)    { innermost(i); state[1] ^= i }

//go:noinline
func work(i int) { middle(i); innermost(i * 3) }

func main() { work(3) }
"""


@pytest.mark.parametrize("flags", ["", "-buildmode=pie -linkmode=external"])
def test_a_stripped_program_has_the_inlined_frames_that_dwarf_gives(sonde, flags):
    need("go")
    Path("app.go").write_text(INLINING)
    go("build", f"-ldflags={flags}", "-o", "whole", "app.go")
    run("strip", "whole", "-o", "app")
    work, = functions_of("whole", "main.work")

    found = stacks(sonde, sample_at("app", work), "--inlined")
    assert found == stacks(sonde, sample_at("whole", work), "--inlined")
    assert {"main.work;main.middle;main.innermost", "main.work;main.innermost"} < found.keys()
