"""What sonde cc excludes has no hook call left, and everything else keeps its own."""

import re
from pathlib import Path

import pytest
from harness import need, run
from tracing import PROGRAMS, record

SOURCE = PROGRAMS / "excluded.c"
EXCLUDE = ["--no-sleds", "--exclude-function", "hash", "--exclude-function", "skip*"]
KEPT = {"main": 1, "rehash": 5, "keeper": 5}
EMULATORS = {"aarch64": "qemu-aarch64", "i686": "qemu-i386", "riscv64": "qemu-riscv64"}


def hook_calls(objdump):
    need(objdump)
    bodies = re.findall(r"^\w+ <([^\n]+)>:\n(.*?)\n\n", run(objdump, "-dC", "app").stdout + "\n",
                        re.M | re.S)
    return {name: len(re.findall(r"<__cyg_profile_func_\w+(@plt)?>", body))
            for name, body in bodies}


def check_hooks(objdump, is_gcc):
    calls = hook_calls(objdump)
    assert [calls[name] for name in ("hash", "skip_leaf", "rehash", "keeper")] == [0, 0, 2, 2]
    assert calls["skip_host"] == (2 if is_gcc else 0)


@pytest.mark.parametrize("is_gcc", [True, False], ids=["gcc", "clang"])
@pytest.mark.parametrize("machine", EMULATORS)
def test_other_processors(sonde, machine, is_gcc):
    triple = f"{machine}-linux-gnu"
    compiler = [f"{triple}-gcc"] if is_gcc else ["clang", f"--target={triple}"]
    need(f"{triple}-gcc", compiler[0], EMULATORS[machine])
    sonde("cc", *EXCLUDE, *compiler, "-O2", "-c", SOURCE)
    sonde("cc", "--no-sleds", *compiler, "-static", "excluded.o", "-o", "app")
    check_hooks(f"{triple}-objdump", is_gcc)

    sonde("record", "calls", "--elf", "app", EMULATORS[machine], "./app")
    assert sonde.calls() == KEPT | ({"guest": 5} if is_gcc else {})


@pytest.mark.parametrize("is_gcc", [True, False], ids=["gcc", "clang"])
@pytest.mark.parametrize("core", ["-mcpu=cortex-m3 -mthumb", "-mcpu=cortex-a7 -marm"])
def test_arm(sonde, core, is_gcc):
    compiler = ["arm-none-eabi-gcc"] if is_gcc else ["clang", "--target=arm-none-eabi",
                                                     "-fuse-ld=lld"]
    need(compiler[0], "qemu-arm")
    Path("port.c").write_text("""
        #define BARE __attribute__((no_instrument_function))
        int main(void), events;
        BARE void __cyg_profile_func_enter(void *function, void *site) { events++; }
        BARE void __cyg_profile_func_exit(void *function, void *site) { events++; }
        BARE void _start(void) {
            int status = main() ? 0 : events;
            __asm__ volatile("mov r0, %0; movs r7, #1; svc 0" : : "r"(status) : "r0");
        }""")
    sonde("cc", *EXCLUDE, *compiler, *core.split(), "-O2", "-nostdlib", SOURCE, "port.c",
          "-o", "app")
    check_hooks("arm-none-eabi-objdump", is_gcc)
    run("qemu-arm", "./app", status=2 * (sum(KEPT.values()) + 5 * is_gcc))


@pytest.mark.parametrize("link", ["-pie", "-flto", "-gsplit-dwarf", "-g0"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_before_inlining(sonde, compiler, link):
    need(compiler, "ld.lld")
    linker = ["-fuse-ld=lld"] if compiler == "clang" else []
    sonde("cc", "--before-inlining", *EXCLUDE, compiler, "-O2", "-g", link, *linker, SOURCE,
          "-o", "app")
    assert hook_calls("objdump")["hash"] == (2 if link == "-gsplit-dwarf" else 0)
    record(sonde)
    assert sonde.calls() == KEPT | {"guest": 5}


def test_a_header_and_templates_under_gcc(sonde):
    Path("small.h").write_text("inline int twice(int n) { return 2 * n; }\n")
    Path("app.cc").write_text("""#include "small.h"
        namespace ns { template <class A, class B> struct pair { int get() { return 1; } }; }
        [[gnu::always_inline]] inline int twice_more(int n) { return twice(n); }
        int main(int n, char **) { return twice_more(n) - 2 * ns::pair<int, long>().get(); }""")
    sonde("cc", "--before-inlining", "--exclude-file", "small.h", "--exclude-function", "ns::*",
          "g++", "-O2", "app.cc", "-o", "app")
    assert hook_calls("objdump")["main"] == 4
    record(sonde)
    assert sonde.calls() == {"main": 1, "twice_more(int)": 1}


@pytest.mark.parametrize("compiler", [["gcc"], ["clang", "-fuse-ld=lld"]], ids=["gcc", "clang"])
def test_what_the_link_inlines_keeps_its_probes(sonde, compiler):
    need(compiler[0], "ld.lld")
    Path("guest.c").write_text("volatile int sum; void guest(void) { sum++; }")
    Path("host.c").write_text("""void guest(void);
        __attribute__((noinline, no_instrument_function)) void host(void) { guest(); }
        int main(void) { host(); return 0; }""")
    command = ["--before-inlining", *compiler, "-w", "-O2", "-flto"]
    sonde("cc", *command, "-c", "guest.c")
    sonde("cc", "--exclude-function", "host", *command, "host.c", "guest.o", "-o", "app")
    record(sonde)
    assert sonde.calls() == {"main": 1, "guest": 1}
