"""Long names on a terminal of a known width, and everywhere else."""

import contextlib
import fcntl
import os
import pty
import struct
import termios

import pytest
from scenes import HOSTILE, MS, SAMPLES, STACKS, TIMELINE, Scene


def sort_of(item, order):
    place = f"__gnu_cxx::__normal_iterator<{item}*, std::vector<{item}, std::allocator<{item}> > >"
    return f"std::sort<{place}, std::{order}<void> >({place}, {place})"


SORTS = [sort_of(item, order) for item in ("Order", "Price") for order in ("less", "greater")]
SHORTENED = {
    "ns::Table<std::pair<long, long>, std::hash<long> >::find(long const&) const":
        "ns::Table<...>::find(...) const",
    "ns::Stream<std::char_traits<char>, std::allocator<char> >::operator<<(int)":
        "ns::Stream<...>::operator<<(int)",
    "Less<std::basic_string<char, std::char_traits<char> > >::operator()(Key const&)":
        "Less<...>::operator()(...)",
    "company::product::storage::engine::detail::Page::split()": "...engine::detail::Page::split()",
    "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop": "<...Vec<T,A> as ...Drop>::drop",
    "a_plain_c_function_with_a_very_long_name_indeed": "a_plain_c_...very_long_name_indeed",
    "ns::RegularExecutor<char>::handle_subexpression(int)": "...handle_subexpression(int)",
    "ns::Parser::parse(char const*) [clone .constprop.0]": "ns::Parser::parse(...) [...]",
    "short(int)": "short(int)",
}


def on_terminal(sonde, width, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, width, 0, 0))
    process = sonde.start(*arguments, stdout=theirs, env={**os.environ, "NO_COLOR": "1"})
    os.close(theirs)

    text = b""
    with contextlib.suppress(OSError):  # which is how a terminal ends
        while piece := os.read(ours, 65536):
            text += piece
    os.close(ours)
    assert process.wait() == 0
    return text.decode().splitlines()


def traced(names):
    scene = Scene()
    scene.module("/bin/app", *names)
    scene.thread("app")
    scene.enter("main")
    for name in names:
        scene.call(name, MS)
    scene.leave()
    return scene.save()


def test_what_goes_first(sonde):
    traced(SHORTENED)
    figures = 53
    rows = on_terminal(sonde, figures + 34, "tree")[-len(SHORTENED):]
    assert [row[figures:] for row in rows] == list(SHORTENED.values())


@pytest.mark.parametrize("command", [["report"], ["tree"], ["callers", "main"], ["replay"],
                                     ["diff", "profile.sonde", "profile.sonde"]],
                         ids=lambda command: command[0])
def test_rows_fit_and_stay_distinct(sonde, command):
    traced(SORTS)
    rows = [row for row in on_terminal(sonde, 110, *command) if "sort<" in row]
    assert all(len(row) <= 110 for row in rows)
    assert sorted((("Order" in row, "Price" in row), ("less" in row, "greater" in row))
                  for row in rows) == [(item, order) for item in ((False, True), (True, False))
                                       for order in ((False, True), (True, False))]

    assert all(name in sonde(*command).stdout for name in SORTS)


@pytest.mark.parametrize("form", ["json", "csv"])
def test_data_has_whole_names_even_on_a_terminal(sonde, form):
    text = "".join(on_terminal(sonde, 80, "report", traced(SORTS), "--format", form))
    assert all(name in text for name in SORTS)


def test_any_name_can_be_shortened(sonde):
    names = [name * 9 for name in HOSTILE] + ["<" * 99, ">)" * 99, "::" * 99, "é" * 99,
                                              "x" * 99 + "operator", "<" + "a::" * 99]
    rows = on_terminal(sonde, 80, "tree", traced(names))[-len(names):]
    assert all(53 < len(row) <= 80 and row.isprintable() for row in rows)


def test_a_row_can_show_its_module_beside_its_line(sonde):
    scene = Scene(STACKS | TIMELINE | SAMPLES)
    scene.module("/lib/libz.so", "deflate")
    scene.thread("app")
    scene.sample(["main", "deflate"], MS)
    scene.save()

    assert "deflate  scene.c:2\n" in sonde("report").stdout
    for command in (["report"], ["tree"], ["callers", "main"]):
        assert "deflate  scene.c:2, libz.so\n" in sonde(*command, "--show-module").stdout
