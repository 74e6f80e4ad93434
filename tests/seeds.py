"""The fuzzers' seeds, which hold a small file of every format."""

import os

from harness import ROOT

SEEDS = ROOT / "tests" / "fuzz" / "inputs"
NO_FORMATS = {"archive", "itm", "tpiu", "region", "symbols", "gdb", "tcl", "go", "jit",
              "frames", "prologue", "qemu", "rtt", "signature", "server"}
FORMATS = sorted(set(os.listdir(SEEDS)) - NO_FORMATS)
