"""The files that one analysis reads: the checked one, and the project's modules that it uses."""

import os
from collections.abc import Mapping

from leakcheck.catalog import Catalog
from leakcheck.errors import Unreadable
from leakcheck.workspace import source
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.syntax import Unit, parse_cells

MAX_IMPORTED_CHARACTERS = 500_000

_parsed: dict[source.Source, tuple[list[Unit], list[tuple[source.Cell, str]]]] = {}
"""The modules that were used last, since the next file is likely to import them too."""


def _parse_module(module: source.Source) -> tuple[list[Unit], list[tuple[source.Cell, str]]]:
    parsed = _parsed[module] = _parsed.pop(module) if module in _parsed else parse_cells(module)
    while sum(len(each.raw) for each in _parsed) > MAX_IMPORTED_CHARACTERS:
        del _parsed[next(iter(_parsed))]
    return parsed


class Project:
    def __init__(
        self, catalog: Catalog, finder: ModuleFinder | None, edited: Mapping[str, source.Source] | None = None
    ) -> None:
        """Without a finder, imports are not followed. `edited` stands in for files on disk, by absolute path."""
        self.catalog = catalog
        self._finder = finder
        self._edited = edited or {}
        self.lookups: dict[tuple[str, str], str | None] = {}
        """Each import that was resolved. With `sources`, all that the result depends on."""
        self.sources: dict[str, source.Source] = {}
        self.failures: dict[str, str] = {}
        self.is_over_limit = False
        self._units: dict[str, list[Unit]] = {}

    def find(self, importer: str, name: str) -> str | None:
        if self._finder is None or name.partition(".")[0] in self.catalog.libraries:
            return None
        found = self.lookups[importer, name] = self._finder.find(importer, name)
        return found

    def units(self, path: str) -> list[Unit]:
        if path not in self._units:
            self._units[path] = []
            try:
                if not os.path.isdir(path) and not self.is_over_limit:
                    self.sources[path] = self._edited.get(path) or source.read(path)
                    self.is_over_limit = sum(len(each.raw) for each in self.sources.values()) > MAX_IMPORTED_CHARACTERS
                    self._units[path], failures = ([], []) if self.is_over_limit else _parse_module(self.sources[path])
                    self.failures.update((path, reason) for _, reason in failures)
            except Unreadable as error:
                self.failures[path] = str(error)
        return self._units[path]
