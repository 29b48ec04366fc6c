"""Find the scored rows among those that an earlier fit saw, though rows may have been dropped or renumbered since."""

import inspect
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

import numpy as np

from .tables import Table, columns, digest, is_pandas, length, ranks, take

MAX_COLUMNS = 60
MAX_EXTRA_MATCHES = 1.25
MAX_SPLITS = 40


class NotFound(Exception):
    pass


class Split(NamedTuple):
    size: int
    parts: tuple[Any, ...]
    """The positions of each side."""


def variables(user_files: Container[str]) -> Iterator[Any]:
    """The values that the user's code can see, innermost first."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_filename in user_files:
            yield from list(frame.f_locals.values())


def whole_table(table: Table, user_files: Container[str]) -> Table:
    """For some rows of a frame, as `groupby().transform()` hands them out: the frame."""
    if not is_pandas(table) or not table.index.is_unique:
        return table
    frames = [value for value in variables(user_files) if is_pandas(value) and value.ndim == 2]
    if any(frame.index.equals(table.index) for frame in frames):
        return table
    names = set(table.columns if table.ndim == 2 else [table.name])
    wholes = (frame for frame in frames if frame.index.is_unique and table.index.isin(frame.index).all())
    return min(wholes, key=lambda frame: (not names <= set(frame.columns), len(frame)), default=table)


class Seen:
    """The rows that a fit was given, with every other table of those rows as a witness."""

    def __init__(self, table: Table, others: Iterator[Any]) -> None:
        self.size = length(table) or 0
        self.index = table.index if is_pandas(table) else None
        self.columns: list[tuple[str, Any]] = []
        for witness in {id(value): value for value in (table, *others)}.values():
            is_other_order = is_pandas(witness) and self.index is not None and not witness.index.equals(self.index)
            if length(witness) == self.size and not is_other_order:
                self.add(witness)

    def add(self, table: Table) -> None:
        self.columns += [(name, column.copy()) for name, column in _columns(table)]
        if self.index is None and is_pandas(table):
            self.index = table.index

    def find(self, scored: list[Table], splits: list[Split]) -> list[int]:
        """The positions of the scored rows. A guess counts once the values there agree with a scored column."""
        witnesses = {
            signature for table in scored for _, column in _columns(table) if (signature := _signature(column))
        }
        for positions in self._guesses(scored, splits):
            if any(_signature(column[positions]) in witnesses for _, column in self.columns):
                return sorted(set(positions.tolist()))
        return self._by_value(scored)

    def _guesses(self, scored: list[Table], splits: list[Split]) -> Iterator[Any]:
        count = length(scored[0]) or 0
        for table in scored:
            if is_pandas(table) and self.index is not None and self.index.is_unique:
                positions = self.index.get_indexer(table.index)
                yield from [positions] if (positions >= 0).all() else []
        recent = splits[: -MAX_SPLITS - 1 : -1]
        outer = [part for split in recent if split.size == self.size for part in split.parts]
        for split in recent:
            for part in (part for part in split.parts if len(part) == count):
                yield from [part] if split.size == self.size else []
                yield from (side[part] for side in outer if len(side) == split.size)
        if count <= self.size:
            yield np.arange(self.size - count, self.size)
            yield np.arange(count)

    def _by_value(self, scored: list[Table]) -> list[int]:
        """Match on the columns that have kept their values."""
        pairs = []
        own = [(column, set(column.tolist())) for _, column in self.columns if column.dtype.kind in "iuf"]
        for table in scored:
            for _, column in _columns(table):
                values = set(column.tolist()) if column.dtype.kind in "iuf" else set()
                holders = [candidate for candidate, known in own if len(values) > 10 and values <= known]
                if holders and all(digest(holder) == digest(holders[0]) for holder in holders):
                    pairs.append((holders[0].tolist(), column.tolist()))
        wanted = set(zip(*(theirs for _, theirs in pairs), strict=True))
        rows = list(zip(*(ours for ours, _ in pairs), strict=True))
        found = [position for position, row in enumerate(rows) if row in wanted]
        if not wanted or not wanted <= set(rows) or len(found) > MAX_EXTRA_MATCHES * (length(scored[0]) or 0):
            raise NotFound
        return found


def _columns(table: Table) -> list[tuple[str, Any]]:
    try:
        return columns(table, MAX_COLUMNS)
    except (TypeError, ValueError):
        return []


def _signature(column: Any) -> str | None:
    """None for a column that is so plain that wrong rows could match it too."""
    order = ranks(column)
    return digest(order) if np.count_nonzero(np.diff(order)) >= min(6, len(order) // 2) and order.any() else None


def scored_part(tables: tuple[Table, ...], positions: Any = None) -> list[Table]:
    present = [table for table in tables if length(table) is not None]
    return present if positions is None else [take(table, positions) for table in present]
