"""Turn IPython syntax into plain Python in place, so that every line and column stays where it was."""

import re
from typing import NamedTuple

from leakcheck.workspace.source import split_lines

STRING_OR_COMMENT = (
    r"#[^\r\n]*"
    r'|"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"""'
    r"|'''(?:[^'\\]++|\\[\s\S]|'(?!''))*+'''"
    r'|"(?:[^"\\\r\n]++|\\\r\n|\\[\s\S])*+"'
    r"|'(?:[^'\\\r\n]++|\\\r\n|\\[\s\S])*+'"
)
_TOKEN = re.compile(STRING_OR_COMMENT + r"|\\\r?\n|[()\[\]{}]|\r\n|[\r\n]")

_RUNS_ITS_BODY = {"time", "capture", "prun", "debug", "python", "python3", "memit", "px", "pyspark"}
# Databricks switches a whole cell's language with a single percent sign.
_FOREIGN = {"sql", "r", "scala", "md", "md-sandbox", "sh", "fs"}
_COMMANDS = (
    "pip|conda|mamba|uv|ls|ll|cd|pwd|cat|cp|mv|rm|mkdir|rmdir|env|run|matplotlib|load_ext|reload_ext|autoreload"
    "|config|who|whos|history|timeit|pylab|less|more|man|store|reset|tensorboard"
)
_AUTOMAGIC = rf"(?:{_COMMANDS})(?:[ \t]+(?!(?:in|is|if|and|or|not)\b)(?:[\w~\"'$]|[-./]+[\w./]|\.[ \t]*$)|[ \t]*$)"
_TARGETS = r"[\w.,()\[\] \t]+=[ \t]*"
_SUSPECT = re.compile(rf"^[ \t]*(?:[%!?]|{_AUTOMAGIC}|time[ \t]+\w)|=[ \t]*[%!]|\?[ \t\r]*$", re.MULTILINE)
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*+[ \t]*(%%?)([\w-]+)")
_TIMED = re.compile(
    rf"({_TARGETS})?(%(?:time|prun|memit)[ \t]+|time[ \t]+(?!(?:in|is|if|and|or|not)\b)(?=\w))(?=[^\s#])"
)
_CAPTURED = re.compile(rf"({_TARGETS})[%!]")
_MAGIC = re.compile(rf"[%!?]|[\w.*\[\]'\"()]+\?\??[ \t]*$|{_AUTOMAGIC}")
_FIRST_INDENT = re.compile(r"(?:[ \t]*\r?\n)*+([ \t]+)[^\s#]")


class Masked(NamedTuple):
    code: str
    indent: int = 0
    """How many columns were taken off each line: IPython runs a cell that is indented as a whole."""
    hidden: tuple[tuple[int, str], ...] = ()
    """The lines that were blanked out, with their numbers."""


def mask(text: str, *, is_cell: bool = True) -> Masked:
    indent = 0
    if is_cell and (first := _FIRST_INDENT.match(text)):
        indent = len(first[1])
        text = "".join(line.removeprefix(first[1]) for line in split_lines(text))
    if not _SUSPECT.search(text):
        return Masked(text, indent)
    if is_cell and (magic := _CELL_MAGIC.match(text)):
        sign, name = magic.groups()
        if name not in _RUNS_ITS_BODY if sign == "%%" else name in _FOREIGN and _is_whole_cell(text, magic.end()):
            line = sign + name + text[magic.end() : _line_end(text, magic.end())].rstrip()
            return Masked("", 0, ((text.count("\n", 0, magic.end()) + 1, line),))
    pieces, hidden = [], []
    position, number = 0, 1
    while position < len(text):
        end = _line_end(text, position)
        line = text[position:end].rstrip("\r\n")
        body = line.lstrip(" \t")
        margin = line[: len(line) - len(body)]
        if timed := _TIMED.match(body):
            end = _statement_end(text, position)
            filler = (timed[1] or "0;").ljust(timed.end())
            pieces.append(margin + filler + text[position + len(margin) + timed.end() : end])
        elif (captured := _CAPTURED.match(body)) or (_MAGIC.match(body) and (is_cell or not body.isidentifier())):
            stand_in = captured[1] + "[]" if captured else "pass"
            while text[position:end].rstrip("\r\n").endswith("\\") and end < len(text):
                end = _line_end(text, end)
            pieces.append(margin + stand_in + "".join(re.findall(r"\r\n|[\r\n]", text[position:end])))
            hidden.append((number, body))
        else:
            end = _statement_end(text, position)
            pieces.append(text[position:end])
        number += text.count("\n", position, end)
        position = end
    return Masked("".join(pieces), indent, tuple(hidden))


def _is_whole_cell(text: str, after_name: int) -> bool:
    """Whether `%sql` heads a Databricks cell. In Jupyter, `%sql SELECT 1` is one line, and Python may follow."""
    end = _line_end(text, after_name)
    return not text[after_name:end].strip() or not re.search(r"^\w[\w., ]* = |\.fit", text[end:], re.MULTILINE)


_NEWLINE = re.compile(r"\r\n|[\r\n]")


def _line_end(text: str, position: int) -> int:
    newline = _NEWLINE.search(text, position)
    return newline.end() if newline else len(text)


def _statement_end(text: str, position: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, position):
        first = token[0][0]
        if first in "([{":
            depth += 1
        elif first in ")]}":
            depth -= 1
        elif first in "\r\n" and depth <= 0:
            return token.end()
    return len(text)
