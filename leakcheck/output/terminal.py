"""Colour, safe text and the closing summary, for the formats that people read in a terminal."""

import os
import re
import sys
from collections import Counter
from typing import TextIO

from leakcheck.lint.finding import Report, Skipped

COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "frame": "1;34", "bold": "1", "good": "1;32", "dim": "2"}
REPAIRABLE = ("LC1", "LC2")
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def show(text: str | bytes, *, err: bool = False) -> None:
    """Write and flush. If the reader has gone, as with `| head`, the exit status still tells the result."""
    stream = sys.stderr if err else sys.stdout
    try:
        if isinstance(text, bytes):
            stream.buffer.write(text)
        else:
            stream.write(text)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def printable(text: str) -> str:
    """The user's text with no control characters, which could move the cursor or forge a line."""
    return _CONTROL.sub("\ufffd", text)


def paint(text: str, role: str, colour: bool) -> str:
    return f"\x1b[{COLOURS[role]}m{text}\x1b[0m" if colour and text else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def describe_skipped(item: Skipped) -> str:
    where = item.path if item.cell is None else f"{item.path}:cell {item.cell}"
    return printable(f"{'error' if item.matters else 'skipped'}: {where}: {item.reason}")


def summary(report: Report, *, hints: bool = False) -> str:
    severities = Counter(finding.severity for finding in report.findings)
    found = ", ".join(counted(severities[name], name) for name in ("error", "warning", "note") if severities[name])
    files_skipped = len({item.path for item in report.skipped if item.cell is None})
    cells_skipped = sum(item.cell is not None for item in report.skipped)
    checked = len(report.files) - files_skipped
    if not report.files:
        return "No Python files or notebooks to check."
    if not checked and not found:
        line = "Nothing was checked"
    else:
        nothing = "No new leaks found" if report.in_baseline else "No leaks found"
        line = f"{found or nothing} in {counted(checked or len(report.files), 'file')}"
    skipped = [counted(number, noun) for number, noun in ((files_skipped, "file"), (cells_skipped, "cell")) if number]
    line += f"; {report.in_baseline} in the baseline" if report.in_baseline else ""
    line += f"; {' and '.join(skipped)} skipped." if skipped else "."
    repairable = next((finding for finding in report.findings if finding.code.startswith(REPAIRABLE)), None)
    if hints and repairable:
        from shlex import quote

        path = repairable.path if len(report.files) > 1 else report.files[0]
        path = quote(printable("./" + path if path.startswith("-") else path))
        line += f" `leakcheck --diff` shows repairs; `leakcheck audit {path}` measures the damage."
    return line
