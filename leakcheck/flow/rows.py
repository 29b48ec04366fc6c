"""Sets of rows, as a tree of cuts below each data set, and whether two of them overlap."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from leakcheck.flow.sizes import ZERO, Size


class Role(Enum):
    TRAIN = auto()
    VALIDATION = auto()
    TEST = auto()


class Overlap(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()


class Split(NamedTuple):
    """Two splits of the same rows with equal keys put the same rows on each side."""

    key: Hashable
    folds: bool = False


class Condition(NamedTuple):
    """What a boolean mask tests."""

    key: Hashable
    negated: bool = False
    equals: str | None = None
    """The column compared with a constant, as when rows are picked class by class."""
    picks: Rows | None = None
    """The rows for which it is true, where the code shows them."""

    def inverse(self) -> Condition:
        return self._replace(negated=not self.negated)


Cut = TypeVar("Cut", bound="Rows")


class Rows:
    """Equal cuts of the same rows are one object, so `is` means "the same rows"."""

    role: Role | None = None
    named = False
    """Whether a variable's name has had its say on the role."""
    divided = False
    """Whether a splitting function made it, so that the role is more than a guess."""

    def __init__(self, parent: Rows | None) -> None:
        self.parent = parent
        self._cuts: dict[Hashable, Rows] = {}

    @property
    def size(self) -> Size:
        return Size.of(self)

    def lineage(self) -> Iterator[Rows]:
        rows: Rows | None = self
        while rows is not None:
            yield rows
            rows = rows.parent

    @property
    def root(self) -> Rows:
        *_, root = self.lineage()
        return root

    @property
    def part(self) -> Rows | None:
        """The nearest enclosing rows that have a role."""
        return next((rows for rows in self.lineage() if rows.role), None)

    def _interned(self, key: Hashable, cut: Cut) -> Cut:
        return self._cuts.setdefault(key, cut)  # type: ignore[return-value]

    def side(self, split: Split, position: int) -> Side:
        return self._interned((Side, split, position), Side(self, split, position))

    def where(self, condition: Condition) -> Rows:
        if condition.picks is not None:
            return self.without(condition.picks) if condition.negated else self.at(condition.picks)
        return self._interned(condition, Masked(self, condition))

    def between(self, low: Size | None, high: Size | None) -> Rows:
        size = self.size
        low = ZERO if low is None else size.plus(low) if low.is_negative else low
        high = size if high is None else size.plus(high) if high.is_negative else high
        if (low, high) == (ZERO, size):
            return self
        if isinstance(self, Union):
            start = ZERO
            for member in self.members:
                end = start.plus(member.size)
                if (low, high) == (start, end):
                    return member
                start = end
        return self._interned((Window, low, high), Window(self, low, high))

    def without(self, taken: Rows) -> Rows:
        if isinstance(taken, Side) and taken.parent is self:
            return self.side(taken.split, 1 - taken.position)
        if isinstance(taken, Masked) and taken.parent is self:
            return self.where(taken.condition.inverse())
        return self.where(Condition(taken, negated=True))

    def at(self, index: Rows) -> Rows:
        """The rows that an array of positions picks, given the rows that those positions were cut from."""
        if related(self, index):
            return index
        if isinstance(index, Union):
            return union(self.at(member) for member in index.members)
        if index.parent is None:
            return self._interned(index, Masked(self, Condition(index)))
        above = self if isinstance(index.parent, Origin) else self.at(index.parent)
        cut: Rows
        if isinstance(index, Side):
            cut = above.side(index.split, index.position)
        elif isinstance(index, Window):
            cut = above.between(index.low, None if index.high == index.parent.size else index.high)
        elif isinstance(index, Masked):
            cut = above.where(index.condition)
        else:
            cut = above._interned(index, Drawn(above))
        if cut.role is None:
            cut.role, cut.named, cut.divided = index.role, index.named, index.divided
        return cut


class Origin(Rows):
    """A data set of its own."""

    def __init__(self, role: Role | None = None, *, is_summary: bool = False) -> None:
        super().__init__(None)
        self.role = role
        self.named = role is not None
        self.is_summary = is_summary
        """One row for each group of some other table."""


class Side(Rows):
    def __init__(self, parent: Rows, split: Split, position: int) -> None:
        super().__init__(parent)
        self.split = split
        self.position = position


class Window(Rows):
    def __init__(self, parent: Rows, low: Size, high: Size) -> None:
        super().__init__(parent)
        self.low = low
        self.high = high

    @property
    def size(self) -> Size:
        return self.high.minus(self.low)


class Masked(Rows):
    def __init__(self, parent: Rows, condition: Condition) -> None:
        super().__init__(parent)
        self.condition = condition


class Drawn(Rows):
    """The parent's rows in another order, or resampled."""


class Union(Rows):
    def __init__(self, members: tuple[Rows, ...]) -> None:
        super().__init__(None)
        self.members = members
        self.origins: frozenset[Rows] = frozenset().union(*map(origins, members))
        roles = {part.role if (part := member.part) else None for member in members}
        self.role = roles.pop() if len(roles) == 1 else None
        self.named = True


def union(parts: Iterable[Rows]) -> Rows:
    members = tuple(dict.fromkeys(parts))
    return members[0] if len(members) == 1 else members[0]._interned(members, Union(members))


def origins(rows: Rows) -> frozenset[Rows]:
    root = rows.root
    return root.origins if isinstance(root, Union) else frozenset({root})


def related(a: Rows, b: Rows) -> bool:
    """Whether they were cut from a common data set."""
    return a is b or not origins(a).isdisjoint(origins(b))


def within(inner: Rows, outer: Rows) -> bool:
    """True only where every row of `inner` is known to come from `outer`."""
    wholes = {outer, *(outer.members if isinstance(outer, Union) else ())}
    pending, seen = [inner], {inner}
    while pending:
        lineage = list(pending.pop().lineage())
        if wholes.isdisjoint(lineage):
            if not isinstance(lineage[-1], Union):
                return False
            pending += set(lineage[-1].members) - seen
            seen.update(lineage[-1].members)
    return True


def overlap(a: Rows, b: Rows) -> Overlap:
    return _overlap(a, b, {})


def _overlap(a: Rows, b: Rows, known: dict[tuple[Rows, Rows], Overlap]) -> Overlap:
    if (a, b) in known:
        return known[a, b]
    path_a, path_b = list(a.lineage())[::-1], list(b.lineage())[::-1]
    if path_a[0] is path_b[0]:
        fork = next(((x, y) for x, y in zip(path_a, path_b, strict=False) if x is not y), None)
        verdict = _siblings(*fork) if fork else Overlap.YES
    elif not related(a, b):
        verdict = Overlap.NO
    elif within(a, b) or within(b, a):
        verdict = Overlap.YES
    elif isinstance(path_a[0], Union) and not _built_from(path_b[0], path_a[0]):
        verdicts = {_overlap(member, b, known) for member in path_a[0].members}
        evenly_cut = all(isinstance(rows, Side | Drawn) or not rows.role for rows in path_a[1:])
        evenly_cut &= not (len(path_a) > 1 and isinstance(path_a[1], Window | Masked) and b.part is not None)
        if verdicts == {Overlap.NO}:
            verdict = Overlap.NO
        else:
            verdict = Overlap.YES if Overlap.YES in verdicts and evenly_cut else Overlap.UNKNOWN
    else:
        verdict = _overlap(b, a, known)
    known[a, b] = verdict
    return verdict


def _built_from(whole: Rows, piece: Rows) -> bool:
    pending, seen = [whole], set()
    while pending:
        rows = pending.pop()
        if isinstance(rows, Union) and rows not in seen:
            seen.add(rows)
            pending += [member.root for member in rows.members]
    return piece in seen


def _siblings(a: Rows, b: Rows) -> Overlap:
    if isinstance(a, Side) and isinstance(b, Side):
        return Overlap.NO if a.split == b.split else Overlap.YES
    if isinstance(a, Window) and isinstance(b, Window):
        if a.high.at_most(b.low) or b.high.at_most(a.low):
            return Overlap.NO
        # A partial overlap stays unknown: a test window rightly reaches back into the training rows for its lags.
        nested = (a.low.at_most(b.low) and b.high.at_most(a.high)) or (b.low.at_most(a.low) and a.high.at_most(b.high))
        return Overlap.YES if nested and a.role in (b.role, None) else Overlap.UNKNOWN
    if isinstance(a, Masked) and isinstance(b, Masked):
        return Overlap.NO if a.condition == b.condition.inverse() else Overlap.UNKNOWN
    for first, second in (a, b), (b, a):
        if isinstance(first, Masked):
            if first.condition.key is second and first.condition.negated:
                return Overlap.NO
            if first.role or isinstance(second, Window):
                return Overlap.UNKNOWN
    return Overlap.YES
