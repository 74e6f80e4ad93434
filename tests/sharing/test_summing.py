"""Ways to sum a profile up, on made-up recordings whose every figure is known."""

import csv
import re

import pytest
from harness import ROOT
from scenes import KEPT, MS, SAMPLES, STACKS, TIMELINE, Scene, shop

STACKS_SEEN = {"main": 5, "main;qsort": 10, "main;qsort;msort": 20, "main;qsort;msort;order": 40,
               "main;qsort;msort;order;strcmp": 24, "main;jitted": 1}


def sorting(path="profile.sonde"):
    """100 samples of a program that the C library calls back."""
    scene = Scene(STACKS | TIMELINE | SAMPLES)
    scene.module("/bin/app", "main", "order")
    scene.module("/lib/libc.so", "qsort", "msort", "strcmp")
    scene.thread("app")
    for stack, count in STACKS_SEEN.items():
        for _ in range(count):
            scene.sample(stack.split(";"), MS)
    return scene.save(path)


def test_by_module(sonde):
    sorting()
    assert [(group["name"], group["path"], group["total"], group["inclusive"],
             [row["name"] for row in group["functions"]])
            for group in sonde.report("--by", "module")["groups"]] == [
        ("libc.so", "/lib/libc.so", 54, 94, ["strcmp", "msort", "qsort"]),
        ("app", "/bin/app", 45, 100, ["order", "main"]), (None, None, 1, 1, ["jitted"])]

    table = sonde("report", "--by", "module").stdout
    assert re.search(r"^ +54 +54.0% +44.3 to 63.4% +94  libc.so$", table, re.M)
    assert "app: 45 samples in 2 functions" in table

    rows = csv.DictReader(sonde("report", "--by", "module", "--format", "csv").stdout.splitlines())
    assert [row["group"] for row in rows] == ["libc.so"] * 3 + ["app"] * 2 + ["[no module]"]


def test_modules_of_one_name_stay_apart(sonde):
    scene = Scene()
    scene.module("/old/lib.so", "first")
    scene.module("/new/lib.so", "second")
    scene.thread("app")
    scene.call("first", 2 * MS)
    scene.call("second", MS)
    table = sonde("report", scene.save(), "--by", "module").stdout
    assert re.findall(r"^(\S+): (\S+) ms", table, re.M) == [
        ("/old/lib.so", "2.00"), ("/new/lib.so", "1.00")]


def folded(sonde, *arguments):
    lines = sonde("export", "--to", "folded", *arguments).stdout.splitlines()
    return {stack: int(count) for stack, count in map(str.split, lines)}


def test_a_member_inside_another_counts_once(sonde):
    group = ["--group", "libc=*sort", "--group", "libc=str*", "--group", "late=qsort"]
    row = sonde.rows(sorting(), *group)["libc"]
    assert (row["self"], row["total"], row["module"]) == (54, 94, "[group]")
    assert sonde.rows(sorting(), sorting("again.sonde"), *group)["libc"]["total"] == 188

    expected = {"main": 5, "main;jitted": 1, "main;libc": 30, "main;libc;order": 40,
                "main;libc;order;libc": 24}
    assert folded(sonde, *group) == expected
    sonde("import", "profile.sonde", *group, "-o", "grouped.sonde")
    assert folded(sonde, "grouped.sonde") == expected

    assert folded(sonde, *group, "--hide", "libc") == {
        "main": 35, "main;jitted": 1, "main;order": 64}
    assert folded(sonde, *group, "--focus", "libc", "--depth", 2) == {"libc": 30, "libc;order": 64}
    assert folded(sonde, *group, "--module", "libc.so") == {"libc": 94}
    assert "is a group" in sonde("annotate", "libc", *group, status=1).stderr


def test_a_group_of_traced_calls(sonde):
    group = ["--group", "parity=even", "--group", "parity=odd"]
    row = sonde.rows(shop(), *group)["parity"]
    assert (row["calls"], row["self"], row["total"]) == (3, 10 * MS, 20 * MS)
    assert sonde("replay", *group).stdout.count("parity {") == 3

    [parity] = sonde.json("callers", "parity", *group)["functions"]
    assert {each["name"]: each["calls"] for each in parity["callers"]} == {"main": 1, "parity": 2}
    changes = sonde.json("diff", shop(), shop(), *group)["functions"]
    assert "parity" in {row["name"] for row in changes}

    group = ["--group", "work=parse", "--group", "work=copy"]
    [load] = sonde.report("--by", "phase", *group)["groups"]
    assert {row["name"]: row["self"] for row in load["functions"]}["work"] == 54 * MS


@pytest.mark.parametrize("path", [KEPT["syscalls"], KEPT["joined"],
                                  ROOT / "tests" / "recordings" / "adaptive-v2.sonde"],
                         ids=["syscalls", "joined", "adaptive"])
def test_a_group_keeps_every_call_and_error(sonde, path):
    def sums(*arguments):
        rows = sonde.report(path, "--raw", *arguments)["functions"]
        return [sum(row.get(key) or 0 for row in rows) for key in ("calls", "errors", "self")]

    assert sums("--group", "all=*") == sums() and sums()[0] > 0
    assert set(sonde.rows(path, "--group", "all=*")) == {"all"}


def test_a_tree_of_modules(sonde):
    assert [(path["depth"], path["name"], path["total"])
            for path in sonde.json("tree", sorting(), "--by", "module")["paths"]] == [
        (1, "app", 100), (2, "libc.so", 94), (3, "app", 64), (4, "libc.so", 24), (2, "jitted", 1)]


@pytest.mark.parametrize("text", ["name", "=glob", "name="])
def test_a_group_needs_a_name_and_a_pattern(sonde, text):
    assert "NAME=GLOB" in sonde("report", "--group", text, status=2).stderr


@pytest.mark.parametrize("share, paths, total", [("1", 0, 0), ("1.5%", 1, 1), ("64.5", 3, 65),
                                                 ("100%", 5, 95)])
def test_a_tree_says_what_its_cut_off_left_out(sonde, share, paths, total):
    tree = sonde.json("tree", sorting(), "--min-share", share)
    assert tree["left_out"] == {"paths": paths, "total": total}
    assert len(tree["paths"]) == len(STACKS_SEEN) - paths
    assert sum(path["self"] for path in tree["paths"]) == 100 - total

    table = sonde("tree", "--min-share", share).stdout
    assert re.findall(r"left out (\d+) .* with (\d+) samples \((.*)%\)", table) == (
        [(str(paths), str(total), f"{total}.0")] if paths else [])


@pytest.mark.parametrize("share", ["much", "-1", "101"])
def test_a_cut_off_is_a_percentage(sonde, share):
    assert "--min-share" in sonde("tree", "--min-share", share, status=2).stderr
