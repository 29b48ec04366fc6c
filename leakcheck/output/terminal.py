"""Colour and safe text, for the formats that people read in a terminal."""

import os
import re
import sys
from typing import TextIO

from leakcheck.lint.finding import Skipped

COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "frame": "1;34", "bold": "1", "good": "1;32", "dim": "2"}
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
