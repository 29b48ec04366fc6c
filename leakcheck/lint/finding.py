"""The results of linting, as plain data."""

from typing import Any, NamedTuple

JSON_VERSION = 1


class Place(NamedTuple):
    """One labelled stop on the way from a leak to a score. Everything counts from 1; the end is exclusive."""

    path: str
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int
    label: str
    text: str
    """The line of code on which it starts."""

    @property
    def where(self) -> str:
        return f"{self.path}:{in_file(self.cell, self.line)}:{self.column}"


def in_file(cell: int | None, line: int) -> str:
    return str(line) if cell is None else f"cell {cell}:{line}"


def in_words(cell: int | None, line: int) -> str:
    """A place in a file whose name isn't shown beside it."""
    return f"line {line}" if cell is None else in_file(cell, line)


class Finding(NamedTuple):
    code: str
    name: str
    severity: str
    path: str
    cell: int | None
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    help: str
    trace: tuple[Place, ...]
    label: str
    text: str
    statement: str
    """The statement without its layout and comments, which identifies the finding in a baseline."""

    @property
    def place(self) -> Place:
        return Place(
            self.path, self.cell, self.line, self.column, self.end_line, self.end_column, self.label, self.text
        )

    @property
    def order(self) -> tuple[str, int, int, str]:
        return self.path, self.cell or 0, self.line, self.code

    def as_json(self) -> dict[str, Any]:
        public = {key: value for key, value in self._asdict().items() if key not in ("label", "text", "statement")}
        trace = [{key: value for key, value in place._asdict().items() if key != "text"} for place in self.trace]
        return public | {"trace": trace}


class Skipped(NamedTuple):
    """A file, or one cell, that was not checked."""

    path: str
    cell: int | None
    reason: str
    matters: bool = True
    """Whether a leak could hide there, which makes the exit status 2."""


class Suppression(NamedTuple):
    path: str
    cell: int | None
    line: int
    selector: str


class FileResult(NamedTuple):
    """What one file gives, before settings choose among its findings."""

    findings: tuple[Finding, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    used: tuple[Suppression, ...] = ()
    unused: tuple[Suppression, ...] = ()


class Report(NamedTuple):
    findings: list[Finding]
    skipped: list[Skipped]
    notices: list[str]
    """Suppressions and baseline entries that no longer match anything."""
    files: list[str]
    exit_status: int
    in_baseline: int = 0

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "findings": [finding.as_json() for finding in self.findings],
            "skipped": [{"path": item.path, "cell": item.cell, "reason": item.reason} for item in self.skipped],
            "notices": self.notices,
        }
