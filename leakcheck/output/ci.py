"""What the CI formats share: places in the file as a pull request shows it, and stable identities."""

import os
from collections import Counter
from typing import NamedTuple

from leakcheck.errors import Unreadable
from leakcheck.lint.baseline import fingerprint
from leakcheck.lint.cache import digest
from leakcheck.lint.finding import Finding, Place
from leakcheck.output import Style
from leakcheck.workspace import notebook, source


class Region(NamedTuple):
    path: str
    line: int
    end_line: int
    columns: tuple[int, int] | None
    """None in a notebook, whose lines are JSON strings."""


class Locator:
    def __init__(self, style: Style) -> None:
        self._contents = style.contents
        self._lines: dict[str, dict[int, list[int]]] = {}

    def region(self, place: Place) -> Region:
        path = repository_path(place.path)
        if place.cell is None:
            return Region(path, place.line, place.end_line, (place.column, place.end_column))
        return Region(
            path, self.line(place.path, place.cell, place.line), self.line(place.path, place.cell, place.end_line), None
        )

    def line(self, path: str, cell: int | None, line: int = 1) -> int:
        if cell is None or source.is_markdown(path):
            return line
        if path not in self._lines:
            try:
                self._lines[path] = notebook.physical_lines(self._contents.get(path) or source.read_bytes(path))
            except Unreadable, ValueError, LookupError:  # it changed after it was checked
                self._lines[path] = {}
        lines = self._lines[path].get(cell) or [1]
        return lines[min(line, len(lines)) - 1]


def repository_path(path: str) -> str:
    """Relative to the checkout, also when the job runs in one of its folders."""
    root = os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR") or "."
    for base in root, ".":
        relative = os.path.relpath(path, base)
        if not relative.startswith(".." + os.sep):
            return relative.replace(os.sep, "/")
    return path.replace(os.sep, "/")


def in_cell(cell: int | None, text: str) -> str:
    return text if cell is None else f"cell {cell}: {text}"


def message(finding: Finding) -> str:
    cell = "" if finding.cell is None else f"cell {finding.cell}, line {finding.line}: "
    return f"{cell}{finding.message}"


def fingerprints(findings: list[Finding]) -> list[str]:
    """One for each finding, distinct also for copies of one statement, and unmoved by edits elsewhere."""
    seen: Counter[tuple[str, str]] = Counter()
    identities = []
    for finding in findings:
        key = repository_path(finding.path), fingerprint(finding)
        seen[key] += 1
        identities.append(digest(ascii((key, seen[key])).encode())[:32])
    return identities
