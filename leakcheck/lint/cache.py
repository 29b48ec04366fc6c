"""Results of earlier runs, each with all that was read for it. A cache that is damaged, stale or read-only is a miss."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable, Sequence
from typing import Any

import leakcheck
from leakcheck.errors import Unreadable
from leakcheck.lint import registry
from leakcheck.lint.finding import Evaluation, FileResult, Finding, Outcome, Place, Skipped, Suppression, Unfollowed
from leakcheck.settings import Options
from leakcheck.workspace.atomic import write_atomically
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.source import read_bytes

FOLDER = ".leakcheck_cache"
ANALYZER_PACKAGES = ("workspace", "domain", "interpreter", "libraries", "lint")
SETTLED_AFTER_NS = 2 * 10**9
"""A file that changed more recently than this may change again within its time stamp."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _analyzer_stamp(options: Options) -> str:
    """Changes with the version, and with any edit to an installed rule, a plugin's too."""
    paths = [rule.path for rule in registry.rules(options.plugins).values()]
    for name in ANALYZER_PACKAGES:
        for folder, _, files in os.walk(os.path.join(leakcheck.__path__[0], name)):
            paths += [os.path.join(folder, file) for file in files if file.endswith(".py")]
    stamps = sorted((path, os.stat(path).st_mtime_ns) for path in paths)
    return digest(ascii((leakcheck.__version__, options, stamps)).encode())


class Cache:
    """One file, for the files that one set of settings governs."""

    def __init__(self, root: str, options: Options, finder: ModuleFinder) -> None:
        self._path = os.path.join(root, FOLDER, "results.json")
        self._stamp = _analyzer_stamp(options)
        self._finder = finder
        self._started = time.time_ns()
        self._files: dict[str, list[Any]] = {}
        """By path: its time stamps and size, its digest, and the names that it imports if those are known."""
        self._results: dict[str, list[Any]] = {}
        """By stages: the numbers of the files that were read, a digest of their states, and the result."""
        self._states: dict[str, str] = {}
        self._checked: set[str] = set()
        self._is_changed = False
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError), open(self._path, "rb") as file:
            check, content = file.readline(), file.read()
            if check.decode().strip() == digest(self._stamp.encode() + content):
                self._files, self._results = json.loads(content)
        self._paths = list(self._files)
        self._numbers = {path: number for number, path in enumerate(self._paths)}

    def _record(self, path: str) -> list[Any]:
        """What is known of a file as it is now."""
        if path not in self._files:
            self._files[path], self._numbers[path] = [None, None, None], len(self._paths)
            self._paths.append(path)
        record = self._files[path]
        if path not in self._checked:
            self._checked.add(path)
            try:
                status = os.stat(path)
                stamp = [status.st_mtime_ns, status.st_ctime_ns, status.st_size]
                content = record[1] if stamp == record[0] else digest(read_bytes(path))
            except (OSError, Unreadable):
                stamp, content = [0, 0, 0], ""
            new = [
                stamp if self._started - stamp[1] > SETTLED_AFTER_NS else None,
                content,
                record[2] if content == record[1] else None,
            ]
            self._is_changed |= new != record
            record[:] = new
        return record

    def is_unchanged(self, path: str) -> bool:
        """Since this run began. What was read for a result must be what is stored with it."""
        try:
            return os.stat(path).st_ctime_ns < self._started
        except OSError:
            return True

    def imports(self, path: str) -> list[str] | None:
        names: list[str] | None = self._record(path)[2]
        return names

    def _state(self, path: str) -> str:
        """Changes with the file, and when one of its imports comes to mean another module."""
        if path not in self._states:
            _, content, names = self._record(path)
            self._states[path] = content + "".join([self._finder.find(path, name) or "" for name in names or ()])
        return self._states[path]

    def _states_of(self, paths: Iterable[str]) -> str:
        return digest("\0".join(map(self._state, paths)).encode(errors="replace"))

    def load(self, stages: Sequence[str]) -> FileResult | None:
        stored = self._results.get("\0".join(stages))
        if stored is None:
            return None
        read = [self._paths[number] for number in stored[0]]
        return (
            _restored(json.loads(stored[2]))._replace(read=tuple(read)) if self._states_of(read) == stored[1] else None
        )

    def store(self, results: Sequence[tuple[Sequence[str], FileResult]]) -> None:
        for _, result in results:
            for path, names in result.imports:
                record = self._record(path)
                record[2] = sorted({*(record[2] or ()), *names})
                self._states.pop(path, None)
        for stages, result in results:
            read = list(dict.fromkeys((*stages, *result.read)))
            states = self._states_of(read)
            if all(map(self.is_unchanged, read)):
                text = json.dumps(result._replace(read=(), imports=()))
                self._results["\0".join(stages)] = [[self._numbers[path] for path in read], states, text]
                self._is_changed = True

    def save(self) -> None:
        if not self._is_changed:
            return
        content = json.dumps([self._files, self._results], separators=(",", ":")).encode()
        folder = os.path.dirname(self._path)
        with contextlib.suppress(OSError):
            if not os.path.exists(os.path.join(folder, ".gitignore")):
                os.makedirs(folder, exist_ok=True)
                write_atomically(os.path.join(folder, ".gitignore"), b"*\n")
            if not os.path.islink(self._path):
                write_atomically(self._path, digest(self._stamp.encode() + content).encode() + b"\n" + content)


def _restored(fields: list[Any]) -> FileResult:
    outcomes, skipped, used, unused, entered, saved, loaded, *_ = fields
    return FileResult(
        tuple(_outcome(*each) for each in outcomes),
        tuple(Skipped(*each) for each in skipped),
        tuple(Suppression(*each) for each in used),
        tuple(Suppression(*each) for each in unused),
        tuple(map(tuple, entered)),
        tuple(saved),
        tuple(loaded),
    )


def _outcome(entry: list[str] | None, findings: list[Any], evaluations: list[Any], unfollowed: list[Any]) -> Outcome:
    restored = (Finding(*fields) for fields in findings)
    return Outcome(
        (entry[0], entry[1]) if entry else None,
        tuple(
            each._replace(trace=tuple(Place(*fields) for fields in each.trace), paths=tuple(each.paths), program=())
            for each in restored
        ),
        tuple(Evaluation(*fields) for fields in evaluations),
        tuple(Unfollowed(*fields) for fields in unfollowed),
    )
