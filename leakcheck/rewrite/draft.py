"""Edited files that are not yet written, and where each of their lines came from."""

import difflib
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Mapping
from typing import NamedTuple

from leakcheck.errors import Unreadable
from leakcheck.workspace import source
from leakcheck.workspace.atomic import replace_all
from leakcheck.workspace.source import Cell, Source, split_lines
from leakcheck.workspace.syntax import line_starts

Line = tuple[str, int | None, int]
"""A path, a cell and a line, as findings give them."""


class Edit(NamedTuple):
    path: str
    cell: Cell
    start: int
    end: int
    text: str
    stands_for: frozenset[Line] = frozenset()
    """The lines whose findings the new text may inherit."""


class Draft(NamedTuple):
    originals: Mapping[str, Source] = {}
    edited: Mapping[str, Source] = {}
    traced: Mapping[tuple[str, int | None], list[frozenset[Line]]] = {}
    """For each line of each edited cell, the original lines that it stands for."""

    def origins(self, line: Line) -> frozenset[Line]:
        path, number, position = line
        if path not in self.edited:
            return frozenset({line})
        for cell, old in zip(reversed(self.edited[path].cells), reversed(self.originals[path].cells), strict=True):
            if cell.locate(1)[0] == number and (index := position - cell.locate(1)[1]) >= 0:
                known = self.traced.get((path, cell.number))
                return known[index] if known else frozenset({(path, *old.locate(index + 1))})
        return frozenset()

    def applied(self, edits: Iterable[Edit], read: Callable[[str], Source]) -> Draft:
        by_cell: dict[tuple[str, Cell], list[Edit]] = {}
        for edit in edits:
            by_cell.setdefault((edit.path, edit.cell), []).append(edit)
        texts: dict[str, dict[int | None, str]] = {}
        traced = dict(self.traced)
        for (path, cell), own in by_cell.items():
            texts.setdefault(path, {})[cell.number], traced[path, cell.number] = self._spliced(path, cell, own)
        before = {path: read(path) for path in texts}
        edited = {path: _reread(before[path].with_texts(cells)) for path, cells in texts.items()}
        return Draft({**before, **self.originals}, {**self.edited, **edited}, traced)

    def _spliced(self, path: str, cell: Cell, edits: list[Edit]) -> tuple[str, list[frozenset[Line]]]:
        pieces: list[tuple[str, Iterable[Line]]] = []
        position, starts = 0, line_starts(cell.text)
        for edit in (*sorted(edits, key=lambda each: each[2:4]), Edit(path, cell, len(cell.text), len(cell.text), "")):
            kept = enumerate(split_lines(cell.text[position : edit.start]), bisect_right(starts, position))
            pieces += [(text, [(path, *cell.locate(line))]) for line, text in kept]
            pieces += [(text, edit.stands_for) for text in split_lines(edit.text)]
            position = edit.end
        origins: list[frozenset[Line]] = [frozenset()]
        for text, stands_for in pieces:
            origins[-1] = origins[-1].union(*map(self.origins, stands_for if text.strip() else ()))
            origins += [frozenset()] * text.endswith(("\n", "\r"))
        return "".join(text for text, _ in pieces), origins

    def changed_since(self, earlier: Draft) -> dict[str, Source]:
        return {path: new for path, new in self.edited.items() if new is not earlier.edited.get(path)}

    def only(self, paths: Container[str]) -> Draft:
        return Draft(
            {path: each for path, each in self.originals.items() if path in paths},
            {path: each for path, each in self.edited.items() if path in paths},
            {key: each for key, each in self.traced.items() if key[0] in paths},
        )

    def updated(self, later: Draft) -> Draft:
        return Draft(
            {**self.originals, **later.originals}, {**self.edited, **later.edited}, {**self.traced, **later.traced}
        )

    def contents(self) -> dict[str, bytes]:
        return {path: each.raw for path, each in self.edited.items()}

    def patch(self, shown: Callable[[str], str] = str, context: int = 3) -> list[str]:
        """A unified diff: of the file where that is text, and cell by cell for a Jupyter notebook."""
        lines: list[str] = []
        for path, new in self.edited.items():
            old, name = self.originals[path], shown(path)
            sides = [(name, old.raw.decode(errors="surrogateescape"), new.raw.decode(errors="surrogateescape"))]
            if new.is_notebook and new.cells[0].lines_above is None:
                sides = [
                    (f"{name}:cell {a.number}", a.text.removesuffix("\n") + "\n", b.text.removesuffix("\n") + "\n")
                    for a, b in zip(old.cells, new.cells, strict=True)
                ]
            for title, before, after in sides:
                for line in difflib.unified_diff(split_lines(before), split_lines(after), title, title, n=context):
                    lines += [line] if line.endswith("\n") else [line + "\n", "\\ No newline at end of file\n"]
        return lines

    def write(self, paths: Iterable[str] | None = None) -> None:
        """All of these files or none, by default of all that are edited."""
        replace_all({path: (self.originals[path].raw, self.edited[path].raw) for path in paths or self.edited})


def _reread(edited: Source) -> Source:
    try:
        again = source.decode(edited.path, edited.encode())
    except UnicodeError as error:
        raise Unreadable("the repair can't be written in the file's encoding") from error
    if [cell.text for cell in again.cells] != [cell.text for cell in edited.cells]:
        raise Unreadable("the repaired file would not read back the same")
    return again
