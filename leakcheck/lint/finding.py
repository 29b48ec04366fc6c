"""The results of linting, as plain data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

JSON_VERSION = 1
SEVERITIES = "note", "warning", "error"
PRIVATE_FIELDS = "label", "text", "statement", "paths", "remedy", "is_scored", "program", "entry"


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
    """The lines of code that it spans."""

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
    paths: tuple[str, ...] = ()
    """The files in which its cause, a split or a score lies."""
    remedy: str = ""
    """The name of one of `leakcheck.remedies.Kind`, if the rule has one for it."""
    is_scored: bool = True
    """False where the held-out rows are only predicted, or leave for code that we don't see."""
    program: tuple[str, ...] = ()
    """The script or notebook that runs it, after any stages that save its data."""
    entry: str | None = None
    """The function or class that runs it, if the program's top level doesn't."""

    @property
    def place(self) -> Place:
        return Place(
            self.path, self.cell, self.line, self.column, self.end_line, self.end_column, self.label, self.text
        )

    @property
    def order(self) -> tuple[str, int, int, str]:
        return self.path, self.cell or 0, self.line, self.code

    def as_json(self) -> dict[str, Any]:
        public = {key: value for key, value in self._asdict().items() if key not in PRIVATE_FIELDS}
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


class Evaluation(NamedTuple):
    """A score that was followed back to its training and its data."""

    path: str
    cell: int | None
    line: int
    description: str
    paths: tuple[str, ...] = ()
    """The files that its programs run."""


class Unfollowed(NamedTuple):
    """Code that plainly trains, splits or scores, where the analysis lost the thread."""

    path: str
    cell: int | None
    line: int
    reason: str
    paths: tuple[str, ...] = ()
    """Its own file, and those of its programs."""


class Outcome(NamedTuple):
    """What one program gives."""

    entry: tuple[str, str] | None
    findings: tuple[Finding, ...]
    evaluations: tuple[Evaluation, ...]
    unfollowed: tuple[Unfollowed, ...]


class FileResult(NamedTuple):
    """What one file gives, before settings choose among its findings. All paths are absolute."""

    outcomes: tuple[Outcome, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    used: tuple[Suppression, ...] = ()
    unused: tuple[Suppression, ...] = ()
    entered: tuple[tuple[str, str], ...] = ()
    """The functions of other files that it calls."""
    saved: tuple[str, ...] = ()
    loaded: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    """The modules and files of settings that were read for it."""
    is_failure: bool = False
    """leakcheck failed on it, and may not next time."""
    answers: Mapping[tuple[str | None, str], object] = {}
    """What was found out about the project's folders for it."""


class Report(NamedTuple):
    findings: list[Finding]
    skipped: list[Skipped]
    notices: list[str]
    """Suppressions and baseline entries that no longer match anything."""
    files: list[str]
    exit_status: int
    in_baseline: int = 0
    followed: tuple[Evaluation, ...] = ()
    unfollowed: tuple[Unfollowed, ...] = ()
    in_revision: int = 0
    hidden: tuple[Finding, ...] = ()
    """Those that the baseline or the revision holds."""
    copies: tuple[Finding, ...] = ()
    """Those that are reported in another form of the same file."""

    @property
    def evaluations(self) -> int:
        return len(self.followed)

    def as_json(self) -> dict[str, Any]:
        return {
            "version": JSON_VERSION,
            "findings": [finding.as_json() for finding in self.findings],
            "skipped": [{"path": item.path, "cell": item.cell, "reason": item.reason} for item in self.skipped],
            "evaluations": self.evaluations,
            "unfollowed": [
                {"path": e.path, "cell": e.cell, "line": e.line, "reason": e.reason} for e in self.unfollowed
            ],
            "notices": self.notices,
        }
