"""Compares what the manual shows a command to print with what it prints, but for the figures."""

import re

FIGURE = re.compile(r"(?<![\w.])[-+]?(?:0x[0-9a-f]+|\d+(?:[,.]\d+)*)(?: (?:[num]?s|[KMG]i?B)\b)?")
PLURAL = re.compile(r"(# \w+?)s\b")

# Which of these is printed depends on how quiet the machine is.
BY_CHANCE = re.compile(r"short of|and reached|slower$|no detectable difference$|too few rounds$")


def cells_of(line):
    line = BY_CHANCE.sub("?", PLURAL.sub(r"\1", FIGURE.sub("#", line.strip())))
    return tuple(re.split(r"  +", re.sub(r" to +#", " to #", line)))


def is_row(cells):
    return len(cells) > 1 and any(cell.startswith("#") for cell in cells)


def figures_of(row):
    return [cell for cell in row if cell.startswith("#")]


def stale_lines(shown, printed):
    """
    Sentences and headings must all be printed, in order. Which rows make it into a table differs
    from run to run, so each must have the columns of a real one, and half must be there in full.
    """
    real = [cells_of(line) for line in printed.splitlines()]
    lines = [(line, cells_of(line)) for line in shown if line.strip() not in ("", "...")]
    rest = iter(real)
    stale = [line for line, cells in lines if not is_row(cells) and cells not in rest]

    rows = [(line, cells) for line, cells in lines if is_row(cells)]
    columns = [figures_of(cells) for cells in real if is_row(cells)]
    absent = [line for line, cells in rows if cells not in real]
    if 2 * len(absent) > len(rows):
        return stale + absent
    return stale + [line for line, cells in rows if figures_of(cells) not in columns]
