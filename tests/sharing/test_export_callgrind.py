"""The callgrind export, as its reader sees it from the folder that holds the sources."""

import re
from pathlib import Path

from harness import need, run


def test_a_function_called_from_another_file_counts_once(sonde):
    need("callgrind_annotate")
    Path("main.c").write_text("void work(void);\nint main(void) { work(); }\n")
    Path("work.c").write_text("void work(void) { for (volatile int i = 0; i < 99999; i++); }\n")
    sonde("cc", "gcc", "-g", "main.c", "work.c", "-o", "app")
    sonde("record", "calls", "--", "./app")
    sonde("export", "--to", "callgrind", "-o", "callgrind.out")

    listing = run("callgrind_annotate", "--threshold=100", "--show-percs=no", "--inclusive=yes",
                  "callgrind.out").stdout
    totals = re.findall(r"^ *([\d,]+)  \S*work.c:work\b", listing, re.M)
    assert totals == [f"{sonde.rows()['work']['total']:,}"]
    assert "volatile int i" in listing
