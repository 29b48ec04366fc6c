"""The columns that a value is computed from, and how far from its own row it reads them."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from leakcheck.domain.conditions import Condition
from leakcheck.domain.lineage import (
    REMEMBERED_WALKS,
    Added,
    Blend,
    Guarded,
    Node,
    Read,
    Write,
    ruled_out,
    starts_of,
)
from leakcheck.domain.operations import FAR, Learning, Prediction, Score, Shift


class Reading(NamedTuple):
    """A value reads a column, in the rows between two offsets from its own."""

    column: Read | Write
    low: int
    high: int
    shift: Shift | None
    """The last operation that moved it."""
    is_direct: bool
    """No other stored column lies between."""
    fill: Shift | None
    """What filled its gaps from later rows. That leaves the other values where they are."""

    @property
    def key(self) -> Hashable:
        return (self.column.table, self.column.name) if isinstance(self.column, Read) else self.column

    @property
    def in_own_row(self) -> bool:
        return self.low <= 0 <= self.high


_Visit = tuple[Node, int, int, Shift | None, Shift | None, Read | None, int]


def readings(node: Node, condition: Condition, depth: int = 3) -> list[Reading]:
    """The columns that a value is computed from, row by row. With a depth of 2, through one stored column at most."""
    starts = starts_of(node)
    return list(_readings(starts, ruled_out(starts, condition), depth))


@lru_cache(maxsize=REMEMBERED_WALKS)
def _readings(starts: tuple[Node, ...], closed: frozenset[Condition], depth: int) -> list[Reading]:
    pending: list[_Visit] = [(node, 0, 0, None, None, None, 0) for node in starts]
    seen, found = set(pending), []
    for current, low, high, shift, fill, read, writes in pending:
        kind = type(current)
        if type(current) is Guarded and current.condition in closed:
            continue
        if kind is Added and read is not None:
            continue
        if isinstance(current, Shift) and current.is_fill:
            fill = fill or current
        elif isinstance(current, Shift):
            low, high = (max(-FAR, min(FAR, a + b)) for a, b in ((low, current.low), (high, current.high)))
            shift = current if shift is None or (current.high > 0 and shift.high <= 0) else shift
        elif isinstance(current, Read):
            # What lies below a column's reading can still move it, but is no column of its own.
            read = read or current
        elif isinstance(current, Write) and read is None:
            found.append(Reading(current, low, high, shift, writes == 0, fill))
            writes = min(writes + 1, 2)
        is_end = kind in (Blend, Learning, Prediction, Score) or not current.inputs or writes == depth
        if is_end and read is not None and kind is not Learning:
            found.append(Reading(read, low, high, shift, writes <= 1, fill))
        for each in () if is_end else current.inputs:
            visit = each, low, high, shift, fill, read, writes
            if visit not in seen:
                seen.add(visit)
                pending.append(visit)
    return found
