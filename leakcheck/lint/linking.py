"""The programs that pass through some files of a project: by importing them, or by the data that they save."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from leakcheck.errors import Unreadable
from leakcheck.lint.jobs import Checker, Stages
from leakcheck.workspace import source

MAX_STAGES = 8


class Linker:
    def __init__(self, checker: Checker, files: Sequence[str]) -> None:
        """`files` are all of the project's."""
        self._checker = checker
        self._files = files
        self._imports: dict[str, set[str]] = {}
        self._texts: dict[str, bytes] = {}

    def programs_through(self, named: Sequence[str]) -> list[Stages]:
        """All are checked when this returns."""
        checker = self._checker
        concerned = dict.fromkeys([*named, *self._users(named)])
        checker.check([(path,) for path in concerned])
        later = self._connected(concerned, "saved", "loaded")
        every = self._connected(later, "loaded", "saved")
        savers: dict[str, list[str]] = {}
        for path in sorted(every):
            for file in checker.results[path,].saved:
                savers.setdefault(file, []).append(path)
        programs = [(path,) for path in later]
        chains = [stages for path in later if len(stages := self._chain(path, savers)) > 1]
        checker.check(chains)
        return [*programs, *chains]

    def _users(self, modules: Iterable[str]) -> list[str]:
        """The files that may import one of these, directly or through others."""
        found = dict.fromkeys(modules)
        others = [path for path in self._files if path not in found]
        newest = set(found)
        while newest and others:
            words = {_import_name(path) for path in newest}
            newest = {path for path in others if self._may_import(path, newest, words)}
            found |= dict.fromkeys(sorted(newest))
            others = [path for path in others if path not in newest]
        return list(found)

    def _may_import(self, path: str, modules: set[str], words: set[str]) -> bool:
        if path not in self._imports:
            cache = self._checker.cache_for(path)
            names = cache.imports(path) if cache else None
            if names is None:
                # An import spells its module's name.
                if not self._spells(path, words, any):
                    return False
                if (names := _imported_names(path)) is None:
                    return True
            # A name that means no module from here may mean one after a change of the search path.
            self._imports[path] = {self._checker.finder.find(path, name) or name.rpartition(".")[2] for name in names}
        return not (self._imports[path].isdisjoint(modules) and self._imports[path].isdisjoint(words))

    def _spells(self, path: str, words: Iterable[str], how: Callable[[Iterable[bool]], bool]) -> bool:
        if path not in self._texts:
            try:
                cells = source.read(path).cells if source.is_notebook(path) else ()
                self._texts[path] = (
                    "\n".join(cell.text for cell in cells).encode(errors="replace")
                    if cells
                    else source.read_bytes(path)
                )
            except Unreadable:
                self._texts[path] = b""
        return how(os.fsencode(word) in self._texts[path] for word in words)

    def _connected(self, start: Iterable[str], own: str, theirs: str) -> list[str]:
        """These programs, and those that load what they save or save what they load, step by step."""
        checker, found = self._checker, dict.fromkeys(start)
        newest = list(found)
        while wanted := {file for path in newest for file in getattr(checker.results[path,], own)}:
            others = [path for path in self._files if path not in found]
            unknown = [path for path in others if not checker.cached((path,))]
            checker.check([(path,) for path in self._may_name(unknown, wanted)])
            newest = [
                path
                for path in others
                if (result := checker.results.get((path,))) and not wanted.isdisjoint(getattr(result, theirs))
            ]
            found |= dict.fromkeys(newest)
        return list(found)

    def _may_name(self, paths: list[str], files: set[str]) -> list[str]:
        """A program that builds a file's name has its words, in itself, in a module or in a file of settings."""
        if not paths:
            return []
        names = [re.findall(r"[^\W\d_]+", os.path.splitext(os.path.basename(file.rstrip(os.sep)))[0]) for file in files]
        direct = {path for path in paths if any(self._spells(path, words, all) for words in names)}
        partly = [
            path
            for path in self._files
            if path.endswith(".py") and any(self._spells(path, words, any) for words in names)
        ]
        configured = [
            path
            for path in self._files
            if self._spells(path, ("yaml", "toml", "json.load", "OmegaConf", "params_show"), any)
        ]
        indirect = set(self._users([*partly, *configured]))
        return [path for path in paths if path in direct or path in indirect]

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


def _import_name(path: str) -> str:
    name = os.path.splitext(os.path.basename(path))[0]
    return os.path.basename(os.path.dirname(path)) if name == "__init__" else name


def _imported_names(path: str) -> set[str] | None:
    """None where only a run can tell."""
    from leakcheck.workspace import index

    try:
        read = source.read(path)
    except Unreadable:
        return set()
    built = None if read.is_notebook else index.build(read.cells[0].text)
    return built.modules if built else None
