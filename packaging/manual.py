"""manual.py SONDE FOLDER PAGE...: writes the man pages, from what the program's --help says."""

import os
import re
import subprocess
import sys
from pathlib import Path

CLOSING = """\
.SH EXIT STATUS
0 is success, 1 failure, 2 wrong usage, 3 a failed \\-\\-fail\\-above gate,
and 4 an inconclusive result with \\-\\-require\\-evidence.
\\fBrecord\\fR and \\fBtop\\fR exit with their command's status
(128 + the signal, if it was killed),
125 if recording failed, and 126 or 127 if the command could not start.
.SH ENVIRONMENT
.TP
.B NO_COLOR
turns colour off.
.TP
.B TMPDIR
is where pipes are copied to be read.
.SH FILES
The manual is in \\fIshare/doc/sonde\\fR, under the prefix that sonde is installed to.
"""


def quote(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def ask(program: str, *words: str) -> str:
    command = [*os.environ.get("EMULATOR", "").split(), program, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def render_items(lines: list[str]) -> list[str]:
    """An item is a term and, after two blanks or on the next line, what it means."""
    result = []
    for line in lines:
        term, _, meaning = line.strip().partition("  ")
        if line.startswith("    ") or not line.startswith("  "):
            result.append(quote(line.strip()))
        else:
            result += [".TP", f"\\fB{quote(term)}\\fR", *([quote(meaning.strip())] * bool(meaning))]
    return result


def render_paragraph(paragraph: str, suffix: str = "") -> list[str]:
    title, *lines = paragraph.splitlines()
    if title.startswith("Usage: "):
        return [".SH SYNOPSIS", ".nf", *(quote(line[7:]) for line in (title, *lines)), ".fi"]
    if title == "Examples:":
        return [f".SH EXAMPLES{suffix}", ".nf", *(quote(line.strip()) for line in lines), ".fi"]
    if re.fullmatch(r"[\w ]{1,30}:", title):
        return [f".SH {title[:-1].upper()}{suffix}", *render_items(lines)]
    return [".PP", quote(title), *render_items(lines)]


def render_sources(program: str, command: str, help_text: str) -> list[str]:
    result = []
    listed = next(each for each in help_text.split("\n\n") if each.startswith("Sources"))
    for source in re.findall(r"^  (\w+)", listed, re.M):
        for paragraph in ask(program, command, source, "--help").split("\n\n"):
            if paragraph.startswith(("Options:", "Examples:")):
                result += render_paragraph(paragraph, f" OF {source.upper()}")
    return result


def render_page(program: str, page: str, pages: list[str]) -> str:
    command = page.split("-")[1:]
    help_text = ask(program, *command, "--help")
    heading, *paragraphs = help_text.split("\n\n")

    lines = [f'.TH {page.upper()} 1 "" "{ask(program, "--version").strip()}"', ".SH NAME",
             f"{page} \\- {heading.partition(': ')[2]}"]
    for paragraph in paragraphs:
        lines += render_paragraph(paragraph)
    if command == ["record"]:
        lines += render_sources(program, "record", help_text)

    others = ["sonde"] if command else [other for other in sorted(pages) if other != page]
    lines += [*([] if command else CLOSING.splitlines()), ".SH SEE ALSO", ".nh", ".ad l",
              ",\n".join(f"\\fB{other}\\fR(1)" for other in others)]
    return "\n".join(lines) + "\n"


def main(program: str, folder: str, *files: str) -> None:
    pages = [Path(file).stem for file in files]
    for page in pages:
        Path(folder, f"{page}.1").write_text(render_page(program, page, pages))


if __name__ == "__main__":
    main(*sys.argv[1:])
