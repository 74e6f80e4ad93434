"""The tarball, unpacked where there is a compiler and none of the libraries that sonde uses."""

import re

from harness import ROOT
from tracing import nested_paths


def test_the_readme_and_every_reading_command(user):
    commands = re.findall(r"^    (sonde .*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert len(commands) == 4
    user.shell("cp /programs/nested.c app.c; cp /programs/traced.h .")
    user.shell("echo 'int main(void) { return 0; }' | gcc -xc - -o app")
    assert "perf_event_paranoid from 3" in user.shell(commands[0], status=125).stderr
    assert "leaf  app.c" in user.shell("\n".join(commands[1:])).stdout

    user("record", "calls", "./app")
    assert user.paths() == nested_paths()
    user("record", "calls", "-o", "twice.sonde", "./app", 6)
    changes = {row["name"]: row["calls"] for row in
               user.json("diff", "profile.sonde", "twice.sonde")["functions"]}
    assert (changes["leaf"]["before"], changes["leaf"]["after"]) == (33, 66)

    for command, expected in [
        ("callers leaf", "inner"), ("replay", "} outer"), ("info", "calls"), ("dump", "leaf"),
        ("export --to folded --raw", "main;outer;inner;leaf "),
        ("view -o page.html && tail -c 100 page.html", "</html>"),
        ("import profile.sonde -o copy.sonde && sonde report copy.sonde", "inner"),
        ("archive -o kept.sonde && sonde report kept.sonde", "inner"),
    ]:
        assert expected in user.shell(f"sonde {command}").stdout


def test_the_disassembler_and_utf_16_are_built_in(user):
    program = user.build("leaves.c", "gcc", "-no-pie")
    [address] = re.findall(r"(\w+) T leaf", user.shell(f"nm {program}").stdout)
    user.shell(r"printf '\377\376" + "".join(rf"{digit}\000" for digit in address) + "' >list")
    assert re.search(r"\bret\b", user("annotate", "leaf", "list", "--elf", program).stdout)


def test_doctor(sonde):
    event = "cycles" if sonde.machine.system.cpu == "aarch64" else "cpu-clock"
    assert "ok       probe: /opt/sonde/lib/sonde" in sonde("doctor", "calls").stdout
    assert f"event: {event}" in sonde("doctor", "samples").stdout
    assert "ok       tracer: adds" in sonde("doctor", "syscalls").stdout


def test_the_compilers_other_name(user):
    user.shell("sonde-gcc -O2 /programs/nested.c -o app")
    user("record", "calls", "./app")
    assert user.paths() == nested_paths()
