"""`# leakcheck: ignore[CODE]` on a statement, and `# leakcheck: ignore-file[CODE]`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from leakcheck.lint.finding import Suppression
from leakcheck.lint.registry import Rule, matches
from leakcheck.workspace.magics import STRING_OR_COMMENT, mask
from leakcheck.workspace.source import Cell, split_lines
from leakcheck.workspace.syntax import Site

_DIRECTIVE = re.compile(r"#\s*leakcheck:\s*ignore(-file)?(?![\w-])\s*(?:\[([^\]]*)\]?)?")


class Directive(NamedTuple):
    suppression: Suppression
    whole_file: bool
    stands_alone: bool
    """On a line of its own it covers the statement below, which leaves room for a reason."""


class Suppressions:
    def __init__(self) -> None:
        self._by_path: dict[str, list[Directive]] = {}
        self._cells: set[tuple[str, Cell]] = set()
        self.used: dict[Suppression, None] = {}

    def add(self, path: str, cell: Cell) -> None:
        if (path, cell) not in self._cells:
            self._cells.add((path, cell))
            self._by_path.setdefault(path, []).extend(_directives(path, cell))

    def silences(self, rule: Rule, site: Site) -> bool:
        unit = site.unit
        self.add(unit.path, unit.cell)
        candidates = [d for d in self._by_path[unit.path] if matches(d.suppression.selector, rule)]
        if not candidates:
            return False
        is_simple = isinstance(site.statement, cst.BaseSmallStatement)
        last = (site.at(site.statement) if is_simple else site).span.end_line
        first = top = (site.at(site.statement) if not isinstance(site.statement, cst.FunctionDef) else site).span.line
        while top > 1 and unit.lines[top - 2].lstrip().startswith("#"):
            top -= 1
        cell, shift = unit.cell.locate(0)
        silencing = [
            suppression
            for suppression, whole_file, stands_alone in candidates
            if whole_file
            or (suppression.cell == cell and (top if stands_alone else first) <= suppression.line - shift <= last)
        ]
        self.used |= dict.fromkeys(silencing)
        return bool(silencing)

    def unused(self, path: str) -> tuple[Suppression, ...]:
        return tuple(d.suppression for d in self._by_path.get(path, ()) if d.suppression not in self.used)


def _directives(path: str, cell: Cell) -> Iterator[Directive]:
    if "leakcheck" not in cell.text:
        return
    code, lines = mask(cell.text, is_cell=cell.number is not None).code or cell.text, split_lines(cell.text)
    for token in re.finditer(STRING_OR_COMMENT, code):
        if token[0].startswith("#") and (directive := _DIRECTIVE.search(token[0])):
            line = code.count("\n", 0, token.start()) + 1
            stands_alone = lines[line - 1].lstrip().startswith("#")
            for selector in (directive[2] if directive[2] is not None else "all").replace(",", " ").split() or [""]:
                suppression = Suppression(path, *cell.locate(line), selector)
                yield Directive(suppression, bool(directive[1]), stands_alone)
