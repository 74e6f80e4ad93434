"""Makes the program's reads come back in pieces of odd sizes."""

import os
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, run


@contextmanager
def short_reads():
    """Gives an environment to run sonde in, and sees afterwards that it took effect."""
    run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", ROOT / "tests" / "programs" / "short_reads.c",
        "-o", "short_reads.so")
    yield {**os.environ, "LD_PRELOAD": os.path.abspath("short_reads.so"),
           "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    assert int(Path("short-reads").read_text()) > 0
