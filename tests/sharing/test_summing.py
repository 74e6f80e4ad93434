"""Ways to sum a profile up, on made-up recordings whose every figure is known."""

import csv
import re

from scenes import MS, SAMPLES, STACKS, TIMELINE, Scene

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
