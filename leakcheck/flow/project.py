"""The files that one analysis reads: the checked one, and the project's modules that it uses."""

import os
from collections.abc import Mapping

from leakcheck.catalog import Catalog
from leakcheck.errors import Unreadable
from leakcheck.sources import source
from leakcheck.sources.modules import ModuleFinder
from leakcheck.sources.syntax import Unit, parse_cells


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
                if not os.path.isdir(path):
                    self.sources[path] = self._edited.get(path) or source.read(path)
                    self._units[path], failures = parse_cells(self.sources[path])
                    self.failures.update((path, reason) for _, reason in failures)
            except Unreadable as error:
                self.failures[path] = str(error)
        return self._units[path]
