"""The project's files as the analysis reads them: each decoded, indexed and parsed once."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from leakcheck.errors import Unreadable
from leakcheck.workspace import index, source
from leakcheck.workspace.magics import Masked, for_analysis
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.syntax import Unit, check_limits

MAX_CODE_CHARACTERS = 2_000_000
KEPT_CHARACTERS = 1_500_000
"""Past this much parsed code, the trees that were used longest ago are dropped."""


class Parsed(NamedTuple):
    units: list[Unit]
    failures: list[tuple[source.Cell, str]]
    """The cells that don't parse, with the reason."""


class File:
    def __init__(self, read: source.Source) -> None:
        self.path = read.path
        # A notebook's outputs may be far larger than its code.
        self.cells = read.cells
        self.is_notebook = read.is_notebook
        self.size = sum(len(cell.text) for cell in read.cells)
        if self.size > MAX_CODE_CHARACTERS:
            raise Unreadable(f"more code than the limit of {MAX_CODE_CHARACTERS:,} characters")

    @cached_property
    def _masked(self) -> Masked:
        return for_analysis(self.cells[0].text, is_cell=False)

    @cached_property
    def index(self) -> index.Index | None:
        """None for a notebook, and for a script that this Python can't parse."""
        if self.is_notebook:
            return None
        try:
            check_limits(self._masked.code)
        except Unreadable:
            return None
        return index.build(self._masked.code)

    def parse(self, earlier: Iterable[Unit] = ()) -> Parsed:
        """`earlier` are the units of another version of the file. Those of unchanged cells are kept."""
        parsed, kept = Parsed([], []), {unit.cell: unit for unit in earlier}
        for cell in self.cells:
            try:
                parsed.units.append(kept.get(cell) or self._unit(cell))
            except Unreadable as error:
                parsed.failures.append((cell, str(error)))
        return parsed

    def _unit(self, cell: source.Cell) -> Unit:
        known = self.index
        return Unit.outline(self.path, cell, self._masked, known.bodies) if known else Unit.of(self.path, cell)


class Files:
    """Serves one run. All paths are absolute."""

    def __init__(self, contents: Mapping[str, bytes | source.Source] | None = None) -> None:
        """`contents` stand in for files on disk."""
        self.finder = ModuleFinder()
        self._contents = contents or {}
        self._files: dict[str, File] = {}
        self._parsed: dict[str, Parsed] = {}
        self._earlier: dict[str, list[Unit]] = {}
        self._targets: dict[str, str | None] = {}
        self.asked: set[str] = set()
        """The paths that were read or tried, here and in all that `with_edits` made of this."""

    def with_edits(self, edited: Mapping[str, source.Source]) -> Files:
        """The project with new versions of some files. What they leave as it was is not parsed again."""
        new = Files({**self._contents, **edited})
        new.finder, new.asked = self.finder, self.asked
        new._files = {path: file for path, file in self._files.items() if path not in edited}
        new._earlier = {path: parsed.units for path, parsed in self._parsed.items()}
        return new

    def read(self, path: str) -> source.Source:
        self.asked.add(path)
        given = self._contents.get(path)
        return source.read(path) if given is None else source.decode(path, given) if isinstance(given, bytes) else given

    def file(self, path: str) -> File:
        if path not in self._files:
            self._files[path] = File(self.read(path))
        return self._files[path]

    def parsed(self, path: str) -> Parsed:
        earlier = self._earlier.pop(path, ())
        self._parsed[path] = self._parsed.pop(path) if path in self._parsed else self.file(path).parse(earlier)
        return self._parsed[path]

    def find_module(self, importer: str, name: str) -> str | None:
        """A link to a script imports from beside the script itself, as in Python."""
        if importer not in self._targets:
            self._targets[importer] = os.path.realpath(importer) if os.path.islink(importer) else None
        found, target = self.finder.find(importer, name), self._targets[importer]
        return found or (self.finder.find(target, name) if target else None)

    def resolve(self, program: str, path: str) -> str:
        """The file that a program means by a path.

        A notebook runs in its own folder, and so does a script, unless it lies in a source folder of a project whose
        stages are run from the top.
        """
        folder = os.path.dirname(program)
        if not source.is_notebook(program) and not path.startswith(".."):
            folder = self.finder.working_folder(folder, path)
        return os.path.normpath(os.path.join(folder, path))

    def above(self, program: str, path: str) -> list[str]:
        """What a path means from each of the folders above a program."""
        return [os.path.normpath(os.path.join(root, path)) for root in self.finder.roots(os.path.dirname(program))]

    def trim(self) -> None:
        """Between programs, bound the memory that the trees take."""
        total = 0
        for path in reversed(list(self._parsed)):
            total += self._files[path].size
            if total > KEPT_CHARACTERS:
                del self._parsed[path]
