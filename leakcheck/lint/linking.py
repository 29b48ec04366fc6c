"""The programs that pass through some files of a project: by importing them, or by the data that they save."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from operator import attrgetter

from leakcheck.lint.cache import Stages
from leakcheck.lint.finding import FileResult
from leakcheck.lint.jobs import Checker
from leakcheck.workspace.mentions import Mentions
from leakcheck.workspace.source import SETTINGS_SUFFIXES, is_plain_markdown

MAX_STAGES = 8

DataFiles = Callable[[FileResult], Iterable[str]]
SAVED: DataFiles = attrgetter("saved")
LOADED: DataFiles = attrgetter("loaded")


class Linker:
    def __init__(self, checker: Checker, files: Sequence[str]) -> None:
        """`files` are all of the project's scripts, notebooks and files of settings."""
        self._checker = checker
        self._settings_files = {path for path in files if path.lower().endswith(SETTINGS_SUFFIXES)}
        self._files = [path for path in files if path not in self._settings_files and not is_plain_markdown(path)]

    @cached_property
    def _mentions(self) -> Mentions:
        # One that git ignores is not among the project's files.
        read = {path for result in self._checked().values() for path in result.read if path.endswith(SETTINGS_SUFFIXES)}
        return Mentions(self._files, read.union(self._settings_files))

    def programs_through(self, named: Sequence[str]) -> list[Stages]:
        """With some more, whose calls decide how those are judged. All are checked when this returns."""
        self._checker.check([(path,) for path in named])
        self._check_users(named)
        through = {*named, *self._readers(named)}
        later = self._connected(through, SAVED, LOADED)
        self._check_users(later - through)
        savers: dict[str, list[str]] = {}
        for path in sorted(self._connected(later, LOADED, SAVED)):
            for file in self._checker.results[path,].saved:
                savers.setdefault(file, []).append(path)
        chains = [stages for path in sorted(later) if len(stages := self._chain(path, savers)) > 1]
        self._checker.check(chains)
        return [*((path,) for path in sorted(later.union(self._readers(later)))), *chains]

    def _unchecked(self) -> list[str]:
        return [path for path in self._files if not self._checker.cached((path,))]

    def _checked(self) -> dict[str, FileResult]:
        return {path: result for path in self._files if (result := self._checker.results.get((path,)))}

    def _readers(self, files: Iterable[str]) -> list[str]:
        wanted = set(files)
        return [path for path, result in self._checked().items() if not wanted.isdisjoint(result.read)]

    def _check_users(self, files: Collection[str]) -> None:
        caches = ((path, self._checker.cache_for(path)) for path in self._unchecked())
        self._checker.check([(path,) for path, cache in caches if cache and cache.has_read((path,), files)])
        if files and (unchecked := self._unchecked()):
            users = self._mentions.users(files)
            self._checker.check([(path,) for path in unchecked if path in users])

    def _connected(self, start: set[str], own: DataFiles, theirs: DataFiles) -> set[str]:
        """These programs, and those that load what they save or save what they load, step by step."""
        found, newest = set(start), start
        while wanted := {file for path in newest for file in own(self._checker.results[path,])}:
            likely = (path for path in self._unchecked() if any(self._mentions.may_name(path, f) for f in wanted))
            self._checker.check([(path,) for path in likely])
            newest = {path for path, result in self._checked().items() if not wanted.isdisjoint(theirs(result))} - found
            found |= newest
        return found

    def _chain(self, last: str, savers: dict[str, list[str]]) -> Stages:
        """Of several programs that save one file, the stage is the last that sorts before the one that loads it."""
        ordered: list[str] = []
        seen = {last}

        def visit(path: str) -> None:
            for file in self._checker.results[path,].loaded:
                others = [each for each in savers.get(file, ()) if each != path]
                saver = max((each for each in others if each < path), default=others[0] if others else None)
                if saver is not None and saver not in seen and len(seen) < MAX_STAGES:
                    seen.add(saver)
                    visit(saver)
            ordered.append(path)

        visit(last)
        return tuple(ordered)
