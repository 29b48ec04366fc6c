"""A file of known findings, so that only new ones fail."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from leakcheck.errors import LeakcheckError
from leakcheck.lint.cache import digest
from leakcheck.lint.finding import Finding
from leakcheck.workspace.atomic import write_atomically

VERSION = 1


class Known(NamedTuple):
    """No line or cell, so that it outlives edits elsewhere. No code either, which may hold private values."""

    path: str
    """Relative to the baseline file."""
    code: str
    fingerprint: str


def fingerprint(finding: Finding) -> str:
    return digest(f"{finding.code} {finding.statement}".encode(errors="replace"))[:16]


class Baseline:
    def __init__(self, path: str, *, must_exist: bool = True) -> None:
        self.path = path
        self.unmatched = Counter(_read(path) if must_exist or os.path.exists(path) else ())

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, os.path.dirname(os.path.abspath(self.path))).replace(os.sep, "/")

    def _entry(self, finding: Finding) -> Known:
        return Known(self._relative(finding.path), finding.code, fingerprint(finding))

    def _exists(self, entry: Known) -> bool:
        return os.path.exists(os.path.join(os.path.dirname(self.path), entry.path))

    def take(self, finding: Finding) -> bool:
        """Whether the finding is known. Each entry covers one finding, so a second copy is new."""
        entry = self._entry(finding)
        known = self.unmatched[entry] > 0
        self.unmatched[entry] -= known
        return known

    def stale(self, checked: Iterable[str]) -> list[Known]:
        paths = set(map(self._relative, checked))
        return [entry for entry in self.unmatched.elements() if entry.path in paths]

    def write(self, findings: list[Finding], checked: dict[str, frozenset[str]]) -> None:
        """Replace what it holds for the files and rules just checked, and keep the rest."""
        codes = {self._relative(path): selected for path, selected in checked.items()}
        kept = Counter(e for e in self.unmatched.elements() if e.code not in codes.get(e.path, ()) and self._exists(e))
        entries = sorted((kept | Counter(map(self._entry, findings))).elements())
        # One entry a line, so that git can merge the changes of two branches.
        lines = ",\n".join("  " + json.dumps(entry._asdict()) for entry in entries)
        try:
            write_atomically(self.path, f'{{"version": {VERSION}, "findings": [\n{lines}\n]}}\n'.encode())
        except OSError as error:
            raise LeakcheckError(f"{self.path}: can't be written: {error.strerror}") from error


def _read(path: str) -> list[Known]:
    try:
        with open(path, "rb") as file:
            raw = file.read()
        if not raw.strip():
            return []
        stored = json.loads(raw)
        if stored["version"] != VERSION:
            raise LeakcheckError(
                f"{path}: baseline version {stored['version']!r} is unknown; it may need a newer leakcheck"
            )
        return [Known(*(str(entry[field]) for field in Known._fields)) for entry in stored["findings"]]
    except OSError as error:
        raise LeakcheckError(f"{path}: {error.strerror}; `--write-baseline` makes a baseline") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = "it holds merge-conflict markers" if b"<<<<<<<" in raw else f"{type(error).__name__}: {error}"
        raise LeakcheckError(f"{path}: not a leakcheck baseline ({cause})") from error
