"""Row ids, which live beside the data: the number of a source in the upper half, and a position in the lower."""

import weakref
import zlib
from collections import Counter
from typing import Any

import numpy as np

from .records import Ids
from .tables import Table, is_pandas, length

SPARE = 1 << 31
"""Marks a row that a repair has added to a draw, so that it can be held out."""
POSITION = SPARE - 1
MAX_HELD_LISTS, MAX_HELD_NUMBERS = 32, 20_000
MAX_LINKS_FOLLOWED = 20


class Tags:
    """A value beside each of some objects. Of those that can't be referred to weakly, the latest are kept alive."""

    def __init__(self) -> None:
        self._tags: dict[int, tuple[Any, Any]] = {}
        self._kept: tuple[dict[int, None], dict[int, None]] = {}, {}

    def get(self, owner: Any) -> Any:
        return entry[1] if (entry := self._tags.get(id(owner))) else None

    def set(self, owner: Any, tag: Any) -> None:
        key = id(owner)
        if type(owner).__weakrefoffset__:
            self._tags[key] = weakref.ref(owner, lambda _: self._tags.pop(key, None)), tag
            return
        self._tags[key], is_list = (owner, tag), isinstance(owner, list | zip)
        kept = self._kept[is_list]
        kept[key] = kept.pop(key, None)
        if len(kept) > (MAX_HELD_LISTS if is_list else MAX_HELD_NUMBERS):
            del kept[oldest := next(iter(kept))], self._tags[oldest]


class _IndexToken:
    """Takes the place of the object by which pandas knows views of one index, so that pandas passes the ids on."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids


def spelled(ids: Ids) -> Ids:
    """A whole source is kept as a range."""
    return np.arange(ids.start, ids.stop, ids.step) if isinstance(ids, range) else ids


def sources(ids: Ids) -> set[int]:
    if not len(ids):
        return set()
    low, high = (ids[0], ids[-1]) if isinstance(ids, range) else (ids.min(), ids.max())
    return {int(low) >> 32} if low >> 32 == high >> 32 else set(np.unique(ids >> 32).tolist())


def distinct(ids: Ids) -> Ids:
    ordered = np.sort(ids)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]] if len(ids) else ordered


def among(ids: Ids, ordered: Ids) -> Any:
    """Whether each id is one of some `distinct` ones."""
    if not len(ordered):
        return np.zeros(len(ids), bool)
    return ordered[np.searchsorted(ordered, ids).clip(max=len(ordered) - 1)] == ids


def look_up(ids: Ids, known: Ids) -> Any:
    """The position of each id among the known ones, or -1."""
    order = np.argsort(known, kind="stable")
    found = order[np.searchsorted(known[order], ids).clip(max=len(known) - 1)]
    return np.where(known[found] == ids, found, -1)


class Rows:
    def __init__(self) -> None:
        self.at = ""
        """The expression that is running, after which new sources are numbered."""
        self.lost: set[int] = set()
        """The sources that stand for rows whose way we didn't see."""
        self.links: dict[int, Ids] = {}
        """Sources whose rows turned out to be other rows, as labels do when they meet their features."""
        self._sizes: dict[int, int] = {}
        self._tags = Tags()
        self._turns: Counter[str] = Counter()

    def known(self, table: Table) -> Ids:
        if is_pandas(table):
            return getattr(table.index._id, "ids", None)
        ids = self._tags.get(table)
        if ids is None and type(table) is np.ndarray and table.ndim and type(base := table.base) is np.ndarray:
            ids = self._tags.get(base) if base.strides[:1] == table.strides[:1] else None
        return ids if ids is not None and length(table) in (None, len(ids)) else None

    def put(self, table: Table, ids: Ids) -> Table:
        if is_pandas(table):
            table.index._id = _IndexToken(ids)
        else:
            self._tags.set(table, ids)
        return table

    def new(self, size: int, *, is_lost: bool, name: str = "") -> range:
        self._turns[self.at] += 1
        source = zlib.crc32(repr((name or (self.at, self._turns[self.at]), size)).encode()) >> 1
        self._sizes[source] = size
        self.lost |= {source} if is_lost else set()
        return range(source << 32, (source << 32) + size)

    def raw(self, table: Table) -> Ids:
        """The table's ids. One that has none gets its own."""
        if (ids := self.known(table)) is None:
            self.put(table, ids := self.new(length(table) or 0, is_lost=True))
        return ids

    def after(self, row: int) -> int:
        """The next row of its source, if there is one."""
        return row + ((row & POSITION) + 1 < self._sizes[row >> 32])

    def is_lost(self, ids: Ids) -> bool:
        return not self.lost.isdisjoint(sources(ids))

    def of(self, table: Table) -> Ids:
        return self.canonical(self.raw(table))

    def canonical(self, ids: Ids) -> Ids:
        ids = spelled(ids) & ~SPARE
        for _ in range(MAX_LINKS_FOLLOWED):
            if not (linked := sources(ids) & self.links.keys()):
                break
            for source in linked:
                own, target = ids >> 32 == source, self.links[source]
                positions = ids[own] & POSITION
                ids[own] = target.start + target.step * positions if isinstance(target, range) else target[positions]
        return ids

    def link(self, first: Ids, second: Ids) -> None:
        """The two stand for the same rows, in the same order."""
        if first is second or len(first) < 2 or len(ends := self._sources_at_ends(first, second)) < 2:
            return
        pair = [self.canonical(first), self.canonical(second)]
        ranks = [
            (source in self.lost, list(self._sizes).index(source) if source in self._sizes else 0) for source in ends
        ]
        pair = pair[::-1] if ranks[0] > ranks[1] else pair  # the older source keeps its ids
        for other, own in pair, pair[::-1]:
            (source, *more), positions = sources(own), own & POSITION
            if more or source in sources(other):
                continue
            if len(sources(other)) == 1 and np.array_equal(positions, other & POSITION):
                start, size = int(other[0] - positions[0]), self._sizes[source]
                if self._sizes[start >> 32] == size:
                    self.links[source] = range(start, start + size)
                    return
            if len(own) == self._sizes[source] == len(distinct(own)):
                self.links[source] = other[np.argsort(positions)]
                return

    def _sources_at_ends(self, first: Ids, second: Ids) -> dict[int, None]:
        ends = np.array([first[0], second[0]])
        return dict.fromkeys((self.canonical(ends) >> 32).tolist())
