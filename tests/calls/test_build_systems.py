"""sonde-gcc and its kin, alone and under the build systems that docs/building.md describes."""

import os
import shutil
from pathlib import Path

import pytest
from harness import need, run
from tracing import PROGRAMS, nested_paths, record


@pytest.fixture
def project(sonde, monkeypatch):
    monkeypatch.setenv("PATH", f"{sonde.build}:{os.environ['PATH']}")
    for name in ("nested.c", "traced.h"):
        shutil.copy(PROGRAMS / name, name)


def calls_of(sonde, program):
    sonde("record", "calls", program)
    return sonde.calls()


@pytest.mark.parametrize("compiler", ["gcc", "g++", "clang", "clang++", "cc", "c++", "gcc-ar"])
def test_each_name_answers_as_its_tool(project, compiler):
    need(compiler)
    assert run(f"sonde-{compiler}", "--version").stdout == run(compiler, "--version").stdout


def test_options_and_errors(sonde, project):
    run("sonde-gcc", "-O2", "--sonde-exclude-function=inn*", "nested.c", "-o", "app")
    assert calls_of(sonde, "./app") == {"main": 1, "outer": 3, "leaf": 33}

    assert "absent.c" in run("sonde-gcc", "absent.c", status=1).stderr
    assert "--firmware?" in run("sonde-gcc", "--sonde-firmwear", "nested.c", status=2).stderr
    assert "=VALUE" in run("sonde-gcc", "--sonde-exclude-file", "x", "nested.c", status=2).stderr
    assert "adds the probes itself" in sonde("cc", "sonde-gcc", "nested.c", status=2).stderr


@pytest.mark.unsanitized
def test_a_link_names_any_other_compiler(sonde, project):
    need("aarch64-linux-gnu-gcc", "qemu-aarch64")
    os.symlink(sonde.path, "sonde-aarch64-linux-gnu-gcc")
    run("./sonde-aarch64-linux-gnu-gcc", "-O2", "-static", "nested.c", "-o", "app")
    sonde("record", "calls", "qemu-aarch64", "./app")
    assert sonde.paths() == nested_paths()

    os.symlink(sonde.path, "sonde-0.1.0")
    assert run("./sonde-0.1.0", "--version").stdout.startswith("sonde ")


@pytest.mark.unsanitized
@pytest.mark.parametrize("settings", [
    ["-DCMAKE_C_COMPILER=sonde-gcc", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"],
    ["-DCMAKE_C_COMPILER=sonde-clang", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"],
    ["-DCMAKE_C_COMPILER_LAUNCHER=sonde;cc", "-DCMAKE_C_LINKER_LAUNCHER=sonde;cc"],
], ids=["gcc", "clang", "launcher"])
def test_cmake(sonde, project, settings):
    need("cmake")
    Path("empty.c").touch()
    Path("CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.21)\nproject(app C)\n"
                                      "add_library(work STATIC nested.c)\n"
                                      "add_executable(app empty.c)\n"
                                      "target_link_libraries(app work)\n")
    run("cmake", "-B", "out", "-DCMAKE_BUILD_TYPE=RelWithDebInfo", *settings)
    run("cmake", "--build", "out")
    assert calls_of(sonde, "out/app")["leaf"] == 33


@pytest.mark.unsanitized
def test_meson(sonde, project):
    need("clang")
    Path("meson.build").write_text("project('app', 'c')\nexecutable('app', 'nested.c')\n")
    run("env", "CC=sonde-clang", "CFLAGS=--sonde-exclude-function=inner", "meson", "setup", "out")
    run("ninja", "-C", "out")
    assert calls_of(sonde, "out/app") == {"main": 1, "outer": 3, "leaf": 33}


@pytest.mark.unsanitized
def test_autoconf(sonde, project):
    need("autoconf", "make")
    Path("configure.ac").write_text("AC_INIT([app], [1])\nAC_PROG_CC\n"
                                    "AC_CHECK_FUNCS([fork no_such_function])\n"
                                    "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
    Path("Makefile.in").write_text("app: nested.c\n\t@CC@ @CFLAGS@ nested.c -o app\n")
    run("autoconf")
    checks = run("./configure", "CC=sonde-gcc").stdout
    assert "for fork... yes" in checks and "for no_such_function... no" in checks
    run("make")
    record(sonde)
    assert sonde.paths() == nested_paths()
