"""A file of known findings, so that only new ones fail."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from leakcheck.errors import LeakcheckError
from leakcheck.lint.cache import digest
from leakcheck.lint.finding import Finding
from leakcheck.workspace.atomic import write_atomically
from leakcheck.workspace.source import has_conflict

VERSION = 1
ABOUT_A_TEST_SET = "LC302", "LC303", "LC304"
"""Which of several statements such a finding stands at may change while the leak stays."""
_CONFLICT = rb"(?ms)^<{7}[^\n]*\n(.*?)(?:^\|{7}.*?)?^={7}\r?\n(.*?)^>{7}[^\n]*\n?"


class Known(NamedTuple):
    """No line or cell, so that it outlives edits elsewhere. No code either, which may hold private values."""

    path: str
    """Relative to the baseline file."""
    code: str
    fingerprint: str


def fingerprint(finding: Finding) -> str:
    return digest(f"{finding.code} {finding.statement}".encode(errors="replace"))[:16]


class Baseline:
    def __init__(self, path: str, *, to_rewrite: bool = False) -> None:
        """One that is to be rewritten may be missing, or hold merge conflicts."""
        self.path = path
        self.unmatched = Counter(_read(path, to_rewrite) if not to_rewrite or os.path.exists(path) else ())

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, os.path.dirname(os.path.abspath(self.path))).replace(os.sep, "/")

    def _entry(self, finding: Finding) -> Known:
        return Known(self._relative(finding.path), finding.code, fingerprint(finding))

    def _absolute(self, path: str) -> str:
        return os.path.abspath(os.path.join(os.path.dirname(self.path), path))

    def follow_renames(self, findings: Iterable[Finding]) -> None:
        """A file without entries takes over those of the vanished file with which it has most leaks in common."""
        known = _by_path(self.unmatched.elements())
        vanished = {path: leaks for path, leaks in known.items() if not os.path.exists(self._absolute(path))}
        arrived = {path: leaks for path, leaks in _by_path(map(self._entry, findings)).items() if path not in known}
        pairs = [(old, new) for old in vanished for new in arrived if vanished[old] & arrived[new]]

        def likeness(pair: tuple[str, str]) -> tuple[int, bool]:
            old, new = pair
            return (vanished[old] & arrived[new]).total(), os.path.basename(old) == os.path.basename(new)

        renames: dict[str, str] = {}
        for old, new in sorted(pairs, key=likeness, reverse=True):
            if old not in renames and new not in renames.values():
                renames[old] = new
        self.unmatched = Counter(e._replace(path=renames.get(e.path, e.path)) for e in self.unmatched.elements())

    def take(self, findings: list[Finding]) -> list[Finding]:
        """Those that are not known. Each entry covers one finding, so a second copy is new."""
        self.follow_renames(findings)
        new = [finding for finding in findings if not self._take(self._entry(finding))]
        return [finding for finding in new if finding.code not in ABOUT_A_TEST_SET or not self._take_any(finding)]

    def _take(self, entry: Known) -> bool:
        known = self.unmatched[entry] > 0
        self.unmatched[entry] -= known
        return known

    def _take_any(self, finding: Finding) -> bool:
        wanted = self._entry(finding)[:2]
        return any(self._take(entry) for entry in self.unmatched if entry[:2] == wanted)

    def stale(self, checked: Iterable[str]) -> list[Known]:
        paths = set(map(self._relative, checked))
        return [entry for entry in self.unmatched.elements() if entry.path in paths]

    def write(
        self, findings: list[Finding], checked: dict[str, frozenset[str]], searched: Callable[[str], bool]
    ) -> None:
        """Replace what it holds for the files and rules just checked, and keep the rest.

        A vanished file may have been renamed, so its entries go only when its folder was searched.
        """
        self.follow_renames(findings)
        codes = {self._relative(path): selected for path, selected in checked.items()}
        paths = {entry.path: self._absolute(entry.path) for entry in self.unmatched}
        gone = {path for path, absolute in paths.items() if searched(absolute) and not os.path.exists(absolute)}
        kept = Counter(
            e for e in self.unmatched.elements() if e.code not in codes.get(e.path, ()) and e.path not in gone
        )
        entries = sorted((kept | Counter(map(self._entry, findings))).elements())
        # One entry a line, so that git can merge the changes of two branches.
        lines = ",\n".join("  " + json.dumps(entry._asdict()) for entry in entries)
        try:
            write_atomically(self.path, f'{{"version": {VERSION}, "findings": [\n{lines}\n]}}\n'.encode())
        except OSError as error:
            raise LeakcheckError(f"{self.path}: can't be written: {error.strerror}") from error


def _by_path(entries: Iterable[Known]) -> dict[str, Counter[tuple[str, str]]]:
    leaks: dict[str, Counter[tuple[str, str]]] = {}
    for path, code, identity in entries:
        leaks.setdefault(path, Counter())[code, identity] += 1
    return leaks


def _read(path: str, to_rewrite: bool) -> list[Known]:
    try:
        with open(path, "rb") as file:
            raw = file.read()
    except OSError as error:
        raise LeakcheckError(f"{path}: {error.strerror}; `--write-baseline` makes a baseline") from error
    if not has_conflict(raw):
        return _entries(path, raw) if raw.strip() else []
    if not to_rewrite:
        raise LeakcheckError(f"{path}: holds merge-conflict markers; `--write-baseline` makes it whole again")
    ours, theirs = (Counter(_entries(path, _with_commas(re.sub(_CONFLICT, side, raw)))) for side in (rb"\1", rb"\2"))
    return list((ours | theirs).elements())


def _with_commas(side: bytes) -> bytes:
    """Lines that git took from both branches may lack a comma, or end the list with one."""
    return re.sub(rb",(?=\s*\n\s*\])", b"", re.sub(rb"\}(?=\s*\n\s*\{)", b"},", side))


def _entries(path: str, raw: bytes) -> list[Known]:
    try:
        stored = json.loads(raw)
        if (version := stored["version"]) != VERSION:
            raise LeakcheckError(f"{path}: baseline version {version!r} is unknown; it may need a newer leakcheck")
        return [Known(*(str(entry[field]) for field in Known._fields)) for entry in stored["findings"]]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = "it holds merge-conflict markers" if b"<<<<<<<" in raw else f"{type(error).__name__}: {error}"
        raise LeakcheckError(f"{path}: not a leakcheck baseline ({cause})") from error
