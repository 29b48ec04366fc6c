"""Tell new leaks from those that a git revision already has."""

import os
import tempfile
from collections.abc import Callable, Hashable, Iterable

from leakcheck.lint.finding import Finding
from leakcheck.lint.jobs import Checker
from leakcheck.lint.selection import Selection, findings_in
from leakcheck.settings import Settings, SettingsFinder
from leakcheck.workspace.revision import Revision
from leakcheck.workspace.source import SETTINGS_SUFFIXES


def _story(finding: Finding) -> Hashable:
    return tuple("".join(place.text.split()) for place in finding.trace)


LIKENESSES: tuple[Callable[[Finding], Hashable], ...] = (
    lambda finding: (finding.path, _story(finding)),
    lambda finding: finding.path,
    _story,
    lambda finding: None,
)
"""Findings with one code and statement are paired by these in turn, so that of two copies the new one is left."""


class _PresentSettings(SettingsFinder):
    """The old files are judged by today's settings."""

    def __init__(self, present: SettingsFinder, old_root: str, root: str) -> None:
        super().__init__()
        self._present, self._old_root, self._root = present, old_root, root

    def for_folder(self, folder: str) -> Settings:
        return self._present.for_folder(folder.replace(self._old_root, self._root, 1))


def already_there(findings: list[Finding], revision: Revision, checker: Checker) -> list[Finding]:
    """A program that reads only unchanged files has its old leaks, and needs no second analysis."""
    programs = {finding.program for finding in findings}
    read = {program: checker.results[tuple(map(os.path.abspath, program))].read for program in programs}
    same = {program for program in programs if not checker.contents and revision.has_the_same(read[program])}
    touched = [finding for finding in findings if finding.program not in same]
    return [finding for finding in findings if finding.program in same] + _paired(touched, revision, checker)


def _paired(findings: list[Finding], revision: Revision, checker: Checker) -> list[Finding]:
    """Each old leak covers one of today's: in its own file, or else in another, if it has left its own."""
    if not findings:
        return []
    root = revision.root
    paths = {path for path in revision.changed if not path.lower().endswith(SETTINGS_SUFFIXES)}
    paths.update(os.path.relpath(finding.path, root) for finding in findings)
    with tempfile.TemporaryDirectory(prefix="leakcheck-") as temporary:
        old_root = os.path.realpath(temporary)
        revision.write_to(old_root)
        # This makes it a project, and keeps git from looking for a repository further up.
        open(os.path.join(old_root, ".git"), "x").close()
        settings = _PresentSettings(checker.settings, old_root, root)
        old = _located_in(paths, old_root, Checker(settings, {}, cache=False, parallel=checker.is_parallel))
    left = _located_in(paths, root, checker, [os.path.relpath(each, root) for each in checker.contents])
    known = set()
    for likeness in LIKENESSES:
        unpaired: dict[Hashable, list[Finding]] = {}
        for finding in old:
            unpaired.setdefault((finding.code, finding.statement, likeness(finding)), []).append(finding)
        for finding in left:
            if finding.order not in known and (
                alike := unpaired.get((finding.code, finding.statement, likeness(finding)))
            ):
                alike.pop(0)
                known.add(finding.order)
        old = [finding for alike in unpaired.values() for finding in alike]
    return [each for each in findings if each._replace(path=os.path.relpath(each.path, root)).order in known]


def _located_in(paths: set[str], root: str, checker: Checker, unsaved: Iterable[str] = ()) -> list[Finding]:
    """All paths are relative to the root."""
    existing = [path for path in sorted(paths) if os.path.isfile(os.path.join(root, path)) or path in unsaved]
    files = {os.path.normpath(os.path.join(root, path)): path for path in existing}
    found = findings_in(Selection(files, (), checker.contents), checker).findings
    return [finding for finding in found if finding.path in paths]
