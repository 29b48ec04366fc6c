"""Results of earlier runs, each with all that was read for it. A cache that is damaged or read-only is a miss."""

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

Stages = tuple[str, ...]
"""A script or notebook, after those that save the files that it loads."""


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _analyzer_stamp(root: str, options: Options) -> bytes:
    """Changes with the version, and with any edit to an installed rule, a plugin's too."""
    paths = [rule.path for rule in registry.rules(options.plugins).values()]
    for name in ANALYZER_PACKAGES:
        for folder, _, files in os.walk(os.path.join(leakcheck.__path__[0], name)):
            paths += [os.path.join(folder, file) for file in files if file.endswith(".py")]
    stamps = sorted((path, os.stat(path).st_mtime_ns) for path in paths)
    return ascii((leakcheck.__version__, root, options, stamps)).encode()


def _stamp(path: str) -> list[int]:
    try:
        status = os.stat(path)
    except OSError:
        return [0, 0, 0]
    return [status.st_mtime_ns, status.st_ctime_ns, status.st_size]


class WatchedFinder(ModuleFinder):
    """Notes its answers, which change when files are added or deleted although no file that was read does."""

    def __init__(self) -> None:
        super().__init__()
        self._answers: dict[tuple[str | None, str], object] = {}

    def _noted(self, asker: str | None, method: str, *arguments: str) -> Any:
        answer = getattr(super(), method)(*arguments)
        self._answers[asker, "\0".join([method, *("" if each == asker else each for each in arguments)])] = answer
        return answer

    def find(self, importer: str, name: str) -> Any:
        return self._noted(importer, "find", importer, name)

    def is_in_large_package(self, path: str) -> Any:
        return (
            self._noted(path, "is_in_large_package", path)
            if path.endswith(".py")
            else super().is_in_large_package(path)
        )

    def is_published(self, path: str) -> Any:
        return self._noted(path, "is_published", path) if path.endswith(".py") else super().is_published(path)

    def below(self, folder: str, name: str) -> Any:
        """Whoever looks into a package has read it."""
        if folder.endswith(".py"):
            return None
        is_package = "__init__.py" in self._listing(folder)
        return self._noted(os.path.join(folder, "__init__.py") if is_package else folder, "below", folder, name)

    def working_folder(self, folder: str, path: str) -> Any:
        return self._noted(None, "working_folder", folder, path)

    def take_answers(self) -> dict[tuple[str | None, str], object]:
        """By the file that asked, or None for the program as a whole, and the question."""
        answers, self._answers = self._answers, {}
        return answers

    def ask_again(self, asker: str, question: str) -> object:
        method, *arguments = question.split("\0")
        return getattr(super(), method)(*(each or asker for each in arguments))


class Cache:
    """One file, for the files that one set of settings governs.

    Each run has a number. A result holds if none of the files that it read has changed in a later run.
    """

    def __init__(self, root: str, options: Options) -> None:
        self._path = os.path.join(root, FOLDER, "results.json")
        self._stamp = _analyzer_stamp(root, options)
        self._finder = WatchedFinder()
        self._started = time.time_ns()
        self._files: dict[str, list[Any]] = {}
        """By path: its time stamps and size, its digest, the finder's answers to it, and the run of its last change."""
        self._results: dict[str, list[Any]] = {}
        """By stages: the numbers of the files that were read, the run, and the result."""
        self._links: dict[str, list[Any]] = {}
        """By project: the state of all its files, and for each list of named files the programs through them."""
        self._changed_in: dict[int, int] = {}
        self._is_changed = False
        last_run = 0
        with contextlib.suppress(OSError, ValueError), open(self._path, "rb") as file:
            check, content = file.readline(), file.read()
            if check.decode().strip() == digest(self._stamp + content):
                last_run, self._files, self._results, self._links = json.loads(content)
        self._run = last_run + 1
        self._paths = list(self._files)
        self._numbers = {path: number for number, path in enumerate(self._paths)}

    def _number(self, path: str) -> int:
        if path not in self._files:
            self._files[path], self._numbers[path] = [None, None, {}, self._run], len(self._paths)
            self._paths.append(path)
        return self._numbers[path]

    def _last_change(self, numbers: list[int]) -> int:
        for number in set(numbers).difference(self._changed_in):
            self._changed_in[number] = self._refresh(self._paths[number])
        return max(map(self._changed_in.__getitem__, numbers))

    def _refresh(self, path: str) -> int:
        record, stamp = self._files[path], _stamp(path)
        known_stamp, known_content, answers, run = record
        try:
            content = known_content if stamp == known_stamp else digest(read_bytes(path))
        except Unreadable as error:
            content = str(error)
        if content != known_content or any(self._finder.ask_again(path, q) != was for q, was in answers.items()):
            answers, run = {}, self._run
        new = [stamp if self._is_settled(stamp) else None, content, answers, run]
        self._is_changed |= new != record
        record[:] = new
        return int(run)

    def _is_settled(self, stamp: list[int]) -> bool:
        return self._started - max(stamp[:2]) > SETTLED_AFTER_NS

    def load(self, stages: Stages) -> FileResult | None:
        numbers, run, fields = self._results.get("\0".join(stages), (None, 0, ""))
        if numbers is None or self._last_change(numbers) > run:
            return None
        return _restored(json.loads(fields))._replace(read=tuple(map(self._paths.__getitem__, numbers)))

    def has_read(self, stages: Stages, files: Iterable[str]) -> bool:
        """Whether the last result did, be it stale or not."""
        numbers = self._results.get("\0".join(stages), [()])[0]
        return not {self._numbers.get(path) for path in files}.isdisjoint(numbers)

    def store(self, stages: Stages, result: FileResult) -> None:
        answers = [(asker or stages[-1], question, answer) for (asker, question), answer in result.answers.items()]
        read = list(dict.fromkeys((*stages, *result.read, *(asker for asker, _, _ in answers))))
        numbers = list(map(self._number, read))
        self._last_change(numbers)
        for asker, question, answer in answers:
            self._files[asker][2][question] = answer
        self._is_changed = True
        self._results.pop("\0".join(stages), None)
        # A file that was saved during the run may not be the one that was analysed.
        if all(self._files[path][0] or _stamp(path)[1] < self._started for path in read):
            fields = json.dumps(result._replace(read=(), answers={}))
            self._results["\0".join(stages)] = [numbers, self._run, fields]

    def state_of(self, files: Sequence[str]) -> str | None:
        """Changes when any of them does. None while that can't be told."""
        stamps = list(map(_stamp, files))
        return digest(ascii((files, stamps)).encode()) if all(map(self._is_settled, stamps)) else None

    def load_programs(self, project: str, state: str, named: Sequence[str]) -> list[Stages]:
        known_state, programs = self._links.get(project) or [None, None]
        return list(map(tuple, programs.get("\0".join(named), ()))) if known_state == state else []

    def store_programs(self, project: str, state: str, named: Sequence[str], programs: list[Stages]) -> None:
        if self._links.get(project, [None])[0] != state:
            self._links[project] = [state, {}]
        self._links[project][1]["\0".join(named)] = programs
        self._is_changed = True

    def save(self) -> None:
        if not self._is_changed:
            return
        content = json.dumps([self._run, self._files, self._results, self._links], separators=(",", ":")).encode()
        folder = os.path.dirname(self._path)
        with contextlib.suppress(OSError):
            if not os.path.exists(os.path.join(folder, ".gitignore")):
                os.makedirs(folder, exist_ok=True)
                write_atomically(os.path.join(folder, ".gitignore"), b"*\n")
            if not os.path.islink(self._path):
                write_atomically(self._path, digest(self._stamp + content).encode() + b"\n" + content)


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
        tuple(Evaluation(*fields[:-1]) for fields in evaluations),
        tuple(Unfollowed(*fields[:-1]) for fields in unfollowed),
    )
