"""Results of earlier runs. A cache that is damaged, stale or read-only is only a miss."""

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import leakcheck
from leakcheck.errors import Unreadable
from leakcheck.lint import registry
from leakcheck.lint.finding import FileResult, Finding, Place, Skipped, Suppression
from leakcheck.settings import Options
from leakcheck.workspace.atomic import write_atomically
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.source import read_bytes

FOLDER = ".leakcheck_cache"
ANALYZER_PACKAGES = ("catalog", "flow", "lint", "workspace")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@cache
def _analyzer_stamp(options: Options) -> str:
    """Changes with the version, and with any edit to an installed rule, a plugin's too."""
    home = leakcheck.__path__[0]
    paths = [rule.path for rule in registry.rules(options.plugins).values()]
    paths += [
        entry.path for name in ANALYZER_PACKAGES for entry in os.scandir(os.path.join(home, name)) if entry.is_file()
    ]
    return repr((leakcheck.__version__, options, sorted((path, os.stat(path).st_mtime_ns) for path in paths)))


class Entry(NamedTuple):
    """The place in the cache for one file."""

    root: str
    path: str
    options: Options

    @property
    def _file(self) -> str:
        return os.path.join(self.root, FOLDER, digest(os.fsencode(os.path.abspath(self.path)))[:32] + ".json")

    def _key(self, raw: bytes) -> str:
        return digest(repr((_analyzer_stamp(self.options), self.path, os.getcwd(), digest(raw))).encode())

    def load(self, finder: ModuleFinder) -> FileResult | None:
        try:
            with open(self._file, "rb") as file:
                stored = json.load(file)
            fresh = (
                stored["key"] == self._key(read_bytes(self.path))
                and stored["check"] == digest(json.dumps(stored["result"]).encode())
                and all(finder.find(importer, name) == found for importer, name, found in stored["imports"])
                and all(digest(read_bytes(path)) == known for path, known in stored["modules"].items())
            )
            return _result(*stored["result"]) if fresh else None
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, Unreadable):
            return None

    def store(
        self,
        raw: bytes,
        result: FileResult,
        imports: Mapping[tuple[str, str], str | None],
        modules: Mapping[str, bytes],
    ) -> None:
        stored = {
            "key": self._key(raw),
            "imports": [[*lookup, found] for lookup, found in imports.items()],
            "modules": {path: digest(content) for path, content in modules.items()},
            "result": result,
            "check": digest(json.dumps(result).encode()),
        }
        folder = os.path.join(self.root, FOLDER)
        with contextlib.suppress(OSError):
            if not os.path.exists(os.path.join(folder, ".gitignore")):
                os.makedirs(folder, exist_ok=True)
                write_atomically(os.path.join(folder, ".gitignore"), b"*\n")
            if not os.path.islink(self._file):
                write_atomically(self._file, json.dumps(stored).encode())


def _result(findings: list[Any], skipped: list[Any], used: list[Any], unused: list[Any]) -> FileResult:
    restored = (Finding(*fields) for fields in findings)
    return FileResult(
        tuple(finding._replace(trace=tuple(Place(*fields) for fields in finding.trace)) for finding in restored),
        tuple(Skipped(*fields) for fields in skipped),
        tuple(Suppression(*fields) for fields in used),
        tuple(Suppression(*fields) for fields in unused),
    )
