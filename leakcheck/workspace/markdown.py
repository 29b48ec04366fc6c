"""Notebooks that are Markdown files: Quarto's and R Markdown's, jupytext's, MyST's and marimo's."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leakcheck.errors import NotPython

SUFFIXES = (".md", ".qmd", ".rmd", ".myst", ".mystnb")
# Not compiled here, since most runs meet no Markdown notebook.
_FRONT_MATTER = r"(?s)\s*---\n(.*?)\n---"
_FENCE = r"([ \t]*)(`{3,}|~{3,})([^`]*)"
_CHUNK = r"\{python[\s,}]|python\s*\{\.marimo|\{\.?python[ .]*marimo|\{marimo \.python"
_CODE_CELL = r"\{code-cell\}\s*(?:i?python\d?\s*)?$"
_PYTHON_FENCE = r"python3?(?:\s|$)"
_NOT_RUN = r"eval\s*[:=]\s*(?i:false|f)\b|\.noeval|skip-execution|\bactive=\"(?![^\"]*ipynb)"
_REGION = r"<!--\s*#(end)?(?:region|markdown|md|raw)\b"
_LANGUAGE = r"(?m)^\s+language:\s*['\"]?([\w+#-]+)"


class Block(NamedTuple):
    """The lines of one cell, counted from 0. The end is exclusive."""

    start: int
    end: int


def may_hold_cells(text: bytes) -> bool:
    return any(sign in text for sign in (b"{python", b"{code-cell}", b"jupytext:", b"kernelspec:", b"marimo"))


def python_cells(lines: Sequence[str], *, is_rendered: bool) -> list[Block]:
    """None in ordinary Markdown, whose code is only shown. Quarto and R Markdown files are rendered."""
    header = match[1] if (match := re.match(_FRONT_MATTER, "\n".join(map(str.rstrip, lines)))) else ""
    has_kernel = bool(re.search(r"^\s*(?:jupytext|kernelspec|file_format|marimo-version):", header, re.MULTILINE))
    is_myst = any("{code-cell}" in line for line in lines)
    if has_kernel and (language := re.search(_LANGUAGE, header)) and "python" not in language[1].lower():
        raise NotPython(f"a notebook in {language[1]}, not Python")
    cells = []
    for info, start, end in _fenced(lines):
        if has_kernel and re.match(_CODE_CELL, info):
            first = _after_options(lines, start, end)
            options, start = "".join(lines[start:first]), first
        elif (is_rendered or has_kernel) and re.match(_CHUNK, info):
            options = "".join(line for line in lines[start:end] if line.lstrip().startswith("#|"))
        elif has_kernel and not is_myst and not is_rendered and re.match(_PYTHON_FENCE, info):
            options = ""
        else:
            continue
        if not re.search(_NOT_RUN, info + options):
            cells.append(Block(start, end))
    return cells


def _fenced(lines: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each outermost block of backticks, with the text after its fence. jupytext's regions are prose or raw text."""
    opening, start, in_region = None, 0, False
    for number, line in enumerate(lines):
        fence = re.fullmatch(_FENCE, line.rstrip())
        if opening is None:
            if region := re.match(_REGION, line):
                in_region = not region[1]
            elif fence and not in_region:
                opening, start = fence, number + 1
        elif fence and fence[2].startswith(opening[2]) and not fence[3] and len(fence[1]) < len(opening[1]) + 4:
            if opening[2][0] == "`":
                yield opening[3].strip(), start, number
            opening = None
    if opening and opening[2][0] == "`":
        yield opening[3].strip(), start, len(lines)


def _after_options(lines: Sequence[str], start: int, end: int) -> int:
    """A MyST cell may begin with `:name: value` lines, or with a block of YAML."""
    if start < end and lines[start].strip() == "---":
        return next((number + 1 for number in range(start + 1, end) if lines[number].strip() == "---"), start)
    return next((number for number in range(start, end) if not lines[number].lstrip().startswith(":")), end)
