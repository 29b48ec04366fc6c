"""Notebooks that are Markdown files: Quarto's and R Markdown's, jupytext's, MyST's and marimo's."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leakcheck.errors import NotPython

SUFFIXES = (".md", ".qmd", ".rmd", ".myst", ".mystnb")
_FRONT_MATTER = re.compile(r"\s*---\n(.*?)\n---", re.DOTALL)
_FENCE = re.compile(r"([ \t]*)(`{3,}|~{3,})([^`]*)")
_CHUNK = re.compile(r"\{python[\s,}]|python\s*\{\.marimo|\{\.?python[ .]*marimo|\{marimo \.python")
_CODE_CELL = re.compile(r"\{code-cell\}\s*(?:i?python\d?\s*)?$")
_PYTHON_FENCE = re.compile(r"python3?(?:\s|$)")
_NOT_RUN = re.compile(r"eval\s*[:=]\s*(?i:false|f)\b|\.noeval|skip-execution|\bactive=\"(?![^\"]*ipynb)")
_REGION = re.compile(r"<!--\s*#(end)?(?:region|markdown|md|raw)\b")
_LANGUAGE = re.compile(r"^\s+language:\s*['\"]?([\w+#-]+)", re.MULTILINE)


class Block(NamedTuple):
    """The lines of one cell, counted from 0. The end is exclusive."""

    start: int
    end: int


def may_hold_cells(text: bytes) -> bool:
    return any(sign in text for sign in (b"{python", b"{code-cell}", b"jupytext:", b"kernelspec:", b"marimo"))


def python_cells(lines: Sequence[str], *, is_rendered: bool) -> list[Block]:
    """None in ordinary Markdown, whose code is only shown. Quarto and R Markdown files are rendered."""
    header = match[1] if (match := _FRONT_MATTER.match("\n".join(map(str.rstrip, lines)))) else ""
    has_kernel = bool(re.search(r"^\s*(?:jupytext|kernelspec|file_format|marimo-version):", header, re.MULTILINE))
    is_myst = any("{code-cell}" in line for line in lines)
    if has_kernel and (language := _LANGUAGE.search(header)) and "python" not in language[1].lower():
        raise NotPython(f"a notebook in {language[1]}, not Python")
    cells = []
    for info, start, end in _fenced(lines):
        if has_kernel and _CODE_CELL.match(info):
            first = _after_options(lines, start, end)
            options, start = "".join(lines[start:first]), first
        elif (is_rendered or has_kernel) and _CHUNK.match(info):
            options = "".join(line for line in lines[start:end] if line.lstrip().startswith("#|"))
        elif has_kernel and not is_myst and not is_rendered and _PYTHON_FENCE.match(info):
            options = ""
        else:
            continue
        if not _NOT_RUN.search(info + options):
            cells.append(Block(start, end))
    return cells


def _fenced(lines: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each outermost block of backticks, with the text after its fence. jupytext's regions are prose or raw text."""
    opening, start, in_region = None, 0, False
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line.rstrip())
        if opening is None:
            if region := _REGION.match(line):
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
