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
_PROMPT = r"[ \t]*>>>[ \t]?|(?:\[nav\] |\[ins\] | )?In \[\d+\]: |[ \t]*\.{3,}: ?"
_SUSPECT = re.compile(
    rf"^[ \t]*(?:[%!?,;/]|{_AUTOMAGIC}|time[ \t]+\w|>>>|\.\.\.+:)|In \[|=[ \t]*[%!]|\?[ \t\r]*$", re.MULTILINE
)
_FIRST_PROMPT = re.compile(_PROMPT)
_LATER_PROMPT = re.compile(rf"^(?:{_PROMPT}|[ \t]*\.\.\.(?:[ \t]|(?=\r?$)))", re.MULTILINE)
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n)*+[ \t]*(%%?)([\w-]+)")
_OPTIONS = r"(?:(?:-[qr]*[DlsTit][ \t]*(?:\"[^\"]*\"|'[^']*'|\S+)|-r[ \t]*\d+|--?[a-z][\w-]*)[ \t]+)*+"
_TIMED = re.compile(rf"%(?:time|prun|memit)[ \t]+{_OPTIONS}(?=[^\s#])|time[ \t]+(?!(?:in|is|if|and|or|not)\b)(?=\w)")
_CODE = rf"(?>(?!#)(?:{STRING_OR_COMMENT})|[^'\"#\r\n])+?"
_TARGET = re.compile(rf"(?![%!?]){_CODE}=[ \t]*(?=%[ \t]*\w|!(?!=))")
_MAGIC = re.compile(rf"[%!?,;/]|{_CODE}\?[ \t]*$|{_AUTOMAGIC}")
_OPENS_A_BLOCK = re.compile(r"(?:async|class|def|elif|else|except|finally|for|if|try|while|with|match(?=.*:$))\b|@|#|$")
_FIRST_INDENT = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?\r?\n|%%[^\r\n]*\r?\n)*+([ \t]+)(?!In \[|\.\.\.)[^\s#]")
_PRINT = re.compile(r"(print)(?<![\w.]print) (?= *(?!(?:and|as|else|for|if|in|is|or)\b)[\w\"'{])")
_PRINT_IN_CODE = re.compile(f"{STRING_OR_COMMENT}|{_PRINT.pattern}")


class Masked(NamedTuple):
    code: str
    indent: int = 0
    """How many columns were taken off each line: IPython runs a cell that is indented as a whole."""
    hidden: tuple[tuple[int, str], ...] = ()
    """The lines that were blanked out, with their numbers."""
    is_python_2: bool = False


def for_analysis(text: str, *, is_cell: bool) -> Masked:
    """As `mask`. Python 2's `print a, b` also becomes the tuple `print,a, b`, which no one should run."""
    masked = mask(text, is_cell=is_cell)
    if not _PRINT.search(masked.code):
        return masked
    code = _PRINT_IN_CODE.sub(lambda found: found[0] if found[1] is None else "print,", masked.code)
    return masked._replace(code=code, is_python_2=code != masked.code)


def mask(text: str, *, is_cell: bool = True) -> Masked:
    # libcst lets a comment run on past a lone carriage return.
    text, indent = re.sub(r"\r(?!\n)", "\n", text), 0
    if is_cell and (first := _FIRST_INDENT.match(text)):
        indent = len(first[1])
        text = "".join(line.removeprefix(first[1]) for line in split_lines(text))
    if not _SUSPECT.search(text):
        return Masked(text, indent)
    if is_cell and (foreign := _foreign_magic(text)):
        return Masked("", 0, (foreign,))
    pieces, hidden = [], []
    position, number, has_prompts = 0, 1, False
    while position < len(text):
        end = _line_end(text, position)
        line = text[position:end].rstrip("\r\n")
        prompt = (_LATER_PROMPT if has_prompts else _FIRST_PROMPT).match(line) if is_cell else None
        has_prompts = has_prompts or prompt is not None
        after = prompt.end() if prompt else 0
        start = len(line) - len(line[after:].lstrip(" \t"))
        margin = "" if start == after else " " * after + line[after:start]
        target = _TARGET.match(line, start)
        column = target.end() if target else start
        while timed := _TIMED.match(line, column):
            column = timed.end()
        if _MAGIC.match(line, column) and (is_cell or not line[column:].isidentifier()):
            while text[position:end].rstrip("\r\n").endswith("\\") and end < len(text):
                end = _line_end(text, end)
            stand_in = _placed(margin, start, target[0] + "[]") if target else margin + "pass"
            pieces.append(stand_in + "".join(_NEWLINE.findall(text, position, end)))
            hidden.append((number, line[column:]))
        else:
            end = _statement_end(text, position + column)
            code = text[position + column : end]
            if has_prompts:
                rest = _line_end(code, 0)
                code = code[:rest] + _LATER_PROMPT.sub(lambda prompt: " " * len(prompt[0]), code[rest:])
            if target and not _OPENS_A_BLOCK.match(line, column):
                code, column = target[0].ljust(column - start) + code, start
            pieces.append(_placed(margin, column, code))
        number += text.count("\n", position, end)
        position = end
    return Masked("".join(pieces), indent, tuple(hidden))


def _placed(margin: str, column: int, code: str) -> str:
    """A statement that is indented by the margin, although the user's own text starts further right."""
    gap = column - len(margin)
    if opener := _OPENS_A_BLOCK.match(code[: _line_end(code, 0)].rstrip()):
        return margin + opener[0] + " " * gap + code[opener.end() :]
    return margin + "0;".ljust(gap) * bool(gap) + code


def _foreign_magic(text: str) -> tuple[int, str] | None:
    """The line that hands the cell to something else than Python, maybe below others that only wrap it."""
    position = 0
    while magic := _CELL_MAGIC.match(text, position):
        (sign, name), position = magic.groups(), _line_end(text, magic.end())
        if name not in _RUNS_ITS_BODY if sign == "%%" else name in _FOREIGN and _is_whole_cell(text, magic.end()):
            return text.count("\n", 0, magic.end()) + 1, text[magic.start(1) : position].rstrip()
        if sign == "%":
            break
    return None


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
