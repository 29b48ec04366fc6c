"""Sets of rows, as a tree of cuts below each data set, and whether two of them overlap."""

from collections.abc import Hashable, Iterable, Iterator
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.values import Symbol

LONGEST_LAG = 1000


class Role(Enum):
    TRAIN = auto()
    VALIDATION = auto()
    TEST = auto()


class Overlap(Enum):
    YES = auto()
    NO = auto()
    UNKNOWN = auto()


class Partition(NamedTuple):
    """Two partitions of the same rows with equal keys put the same rows on each side."""

    key: Hashable
    folds: bool = False


class Mask(NamedTuple):
    """What a Boolean array tests."""

    key: Hashable
    negated: bool = False
    equals: Hashable = None
    """Where a column is compared with a constant, as when rows are picked class by class: the constant, in a tuple."""
    picks: Rows | None = None
    """The rows for which it is true, where the code shows them."""

    is_check: bool = False
    """It tests for missing values, so `valid` in its name is no validation part."""

    @property
    def inverse(self) -> Mask:
        return self._replace(negated=not self.negated)


class Stride(NamedTuple):
    """Every so many rows."""

    low: Size
    high: Size | None
    step: int


class Rows:
    """Equal cuts of the same rows are one object, so `is` means "the same rows".

    Which rows they are never changes. What they are for is learned as the program names and uses them.
    """

    role: Role | None = None
    is_named = False
    """Whether a variable's name has had its say on the role."""
    has_two_names = False
    """Whether the code calls them both a validation and a test set."""
    is_divided = False
    """Whether a splitting function made it, so that the role is more than a guess."""
    passes: frozenset[object] = frozenset()
    """The loops on each pass of which it is another data set, as when each reads a file of its own."""
    lines_up_with: Rows | None = None
    """Another data set that has the same rows, as labels that are read from a file of their own have."""
    is_generated = False
    """They are random numbers."""
    given_as: Role | None = None
    """What the path or the argument that picked them says that they are for."""
    is_recording = False
    """They lie inside one row of another table, as the moments of one recording do."""

    def __init__(self, parent: Rows | None) -> None:
        self.parent = parent
        self.root: Rows = parent.root if parent else self
        self.sources: frozenset[Rows] = parent.sources if parent else frozenset({self})
        """The data sets that they were cut from."""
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
    def part(self) -> Rows | None:
        """The nearest enclosing rows that have a role."""
        rows: Rows | None = self
        while rows is not None and rows.role is None:
            rows = rows.parent
        return rows

    @property
    def purpose(self) -> Role | None:
        return part.role if (part := self.part) else None

    def outvotes(self, name: Role | None) -> bool:
        """Whether a later name says that they are a test set, as their path did before they were called otherwise."""
        return name is self.given_as is Role.TEST and self.role is Role.VALIDATION

    def _interned[Cut: Rows](self, key: Hashable, cut: Cut) -> Cut:
        return self._cuts.setdefault(key, cut)  # type: ignore[return-value]

    def side(self, partition: Partition, position: int) -> Side:
        return self._interned((Side, partition, position), Side(self, partition, position))

    def called(self, key: Hashable, role: Role | None = None) -> Portion:
        portion = self._interned((Portion, key), Portion(self, key))
        portion.role, portion.given_as = portion.role or role, portion.given_as or role
        return portion

    def reordered(self, seed: Hashable) -> Reordered:
        return self._interned((Reordered, seed), Reordered(self))

    def where(self, mask: Mask) -> Rows:
        if mask.picks is not None:
            return self.without(self.at(mask.picks)) if mask.negated else self.at(mask.picks)
        return self._interned(mask, Masked(self, mask))

    def between(self, low: Size | None, high: Size | None) -> Rows:
        size = self.size
        low = ZERO if low is None else size.plus(low) if _counts_from_the_end(low) else low
        high = size if high is None else size.plus(high) if _counts_from_the_end(high) else high
        if (low, high) == (ZERO, size):
            return self
        if low == size or high == ZERO:
            return self._interned((low, high), Source())
        if isinstance(self, Union):
            start = ZERO
            for member in self.members:
                end = start.plus(member.size)
                if (low, high) == (start, end):
                    return member
                start = end
        return self._interned((Window, low, high), Window(self, low, high))

    def without(self, taken: Rows) -> Rows:
        while isinstance(taken, Reordered) and taken.parent is not None and taken is not self:
            taken = taken.parent
        if taken.parent is self:
            if isinstance(taken, Side) and taken.position < 2:
                return self.side(taken.partition, 1 - taken.position)
            if isinstance(taken, Masked):
                return self.where(taken.mask.inverse)
            if isinstance(taken, Window) and taken.low == ZERO:
                return self.between(taken.high, None)
        return self.where(Mask(taken, negated=True))

    def at(self, index: Rows) -> Rows:
        """The rows that an array of positions picks, given the rows that those positions were cut from."""
        is_relative = isinstance(index, Window) and self.part is not None and not within(index, self)
        if related(self, index) and (is_relative or overlap(self, index) is Overlap.NO):
            return self.called(index)  # whatever the index says, it can only pick among these rows
        if related(self, index):
            return index if not within(self, index) or self is index else self
        if isinstance(index, Union):
            return union(self.at(member) for member in index.members)
        above = self if index.parent is None or isinstance(index.parent, Source) else self.at(index.parent)
        cut: Rows
        if index.parent is None:
            cut = self._interned(index, Portion(self, index))
        elif isinstance(index, Side):
            cut = above.side(index.partition, index.position)
        elif isinstance(index, Window):
            cut = above.between(index.low, None if index.high == index.parent.size else index.high)
        elif isinstance(index, Masked):
            cut = above.where(index.mask)
        elif isinstance(index, Portion):
            cut = above.called(index.key)
        else:
            cut = above._interned(index, type(index)(above))
        if cut.role is None and cut is not self:
            cut.role, cut.is_named, cut.is_divided = index.role, index.is_named, index.is_divided
        return cut


class Source(Rows):
    """A data set of its own."""

    def __init__(self, role: Role | None = None, *, is_summary: bool = False) -> None:
        super().__init__(None)
        self.role = self.given_as = role
        self.is_summary = is_summary
        """One row for each group, column or candidate of something else."""


class Side(Rows):
    def __init__(self, parent: Rows, partition: Partition, position: int) -> None:
        super().__init__(parent)
        self.partition = partition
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
    def __init__(self, parent: Rows, mask: Mask) -> None:
        super().__init__(parent)
        self.mask = mask


class Portion(Rows):
    """Some of the parent's rows, picked by a stride or in a way that the code doesn't show."""

    may_be_all = False
    """The code shows no picking at all, and only a name or a mode says that it is a part."""

    def __init__(self, parent: Rows, key: Hashable) -> None:
        super().__init__(parent)
        self.key = key

    @property
    def is_shown(self) -> bool:
        return isinstance(self.key, Stride)


class Drawn(Rows):
    """The parent's rows, resampled."""


class Reordered(Rows):
    """All of the parent's rows, in another order."""

    is_unseeded = False
    """It is known to differ from any other shuffle of them."""

    @property
    def size(self) -> Size:
        return self.parent.size if self.parent else ZERO


class Reshuffled(Reordered):
    """In a new order each time that they are read."""


class Union(Rows):
    def __init__(self, members: tuple[Rows, ...]) -> None:
        super().__init__(None)
        self.members = members
        self.sources = frozenset().union(*[member.sources for member in members])
        roles = {member.purpose for member in members}
        self.role = roles.pop() if len(roles) == 1 else None
        self.is_named = self.role is not None


def union(parts: Iterable[Rows]) -> Rows:
    members = tuple(dict.fromkeys(parts))
    return members[0] if len(members) == 1 else members[0]._interned(members, Union(members))


def pieces_of(rows: Rows) -> tuple[Rows, ...]:
    """The rows that were stacked to make these, or these alone."""
    return rows.root.members if isinstance(rows.root, Union) else (rows,)


def line_up(rows: Rows, lead: Rows) -> None:
    if type(rows) is Source and not rows.is_summary and not related(rows, lead) and rows.purpose is lead.purpose:
        rows.lines_up_with = lead


def related(a: Rows, b: Rows) -> bool:
    """Whether they were cut from a common data set."""
    return a.root is b.root or not a.sources.isdisjoint(b.sources)


def within(inner: Rows, outer: Rows) -> bool:
    """True only where every row of `inner` is known to come from `outer`."""
    if inner is outer:
        return True
    wholes = {outer, *(outer.members if isinstance(outer, Union) else ())}
    pending, seen = [inner], {inner}
    while pending:
        rows = pending.pop()
        if wholes.isdisjoint(rows.lineage()):
            if not isinstance(rows.root, Union):
                return False
            pending += set(rows.root.members) - seen
            seen.update(rows.root.members)
    return True


def is_share(size: Size) -> bool:
    """Whether it is some part of a number of rows, as a cut-off is."""
    return any(
        (isinstance(unknown, Symbol) and unknown.is_share) or (isinstance(unknown, Rows) and weight % 1)
        for unknown, weight in size.terms
    )


def _counts_from_the_end(bound: Size) -> bool:
    """A few rows that are added to a negative share, as a gap is, leave it negative."""
    return bound.is_negative or (is_share(bound) and all(weight < 0 for _, weight in bound.terms))


def is_uneven_fraction(size: Size) -> bool:
    """As `int(0.8 * n)`, whatever `n` counts. Half of an axis is more often half of the features."""
    return any(weight % 0.5 for _, weight in size.terms)


def covers(outer: Rows, inner: Rows) -> bool:
    """As `within`, and also where the outer rows were shuffled, or a slice lies inside another."""
    while isinstance(outer, Reordered) and outer.parent and outer.parent.role in (None, outer.purpose):
        outer = outer.parent
    slices = [each for each in (outer.members if isinstance(outer, Union) else [outer]) if isinstance(each, Window)]
    return within(inner, outer) or any(_holds(each, rows) for each in slices for rows in inner.lineage())


def _holds(outer: Window, inner: Rows) -> bool:
    """A few rows at a slice's end may be only the lags of what follows."""
    if not isinstance(inner, Window) or inner.parent is not outer.parent:
        return False
    return (
        outer.low.at_most(inner.low)
        and inner.high.at_most(outer.high)
        and (is_share(inner.size) or is_uneven_fraction(inner.size))
    )


def overlap(a: Rows, b: Rows) -> Overlap:
    return _overlap(a, b, {})


def _overlap(a: Rows, b: Rows, known: dict[tuple[Rows, Rows], Overlap]) -> Overlap:
    if (a, b) in known:
        return known[a, b]
    path_a, path_b = list(a.lineage())[::-1], list(b.lineage())[::-1]
    if a.root is b.root:
        fork = next((n for n, (x, y) in enumerate(zip(path_a, path_b, strict=False)) if x is not y), None)
        verdict = Overlap.YES if fork is None else _below_fork(path_a[fork:], path_b[fork:])
    elif not related(a, b):
        verdict = Overlap.NO
    elif within(a, b) or within(b, a):
        verdict = Overlap.YES
    elif isinstance(a.root, Union) and not _built_from(b.root, a.root):
        verdicts = {_overlap(member, b, known) for member in a.root.members}
        unshuffled = takewhile(lambda rows: not isinstance(rows, Reordered | Side), path_a[1:])
        evenly_cut = all(isinstance(rows, Drawn) or not rows.role for rows in unshuffled)
        evenly_cut &= not (len(path_a) > 1 and isinstance(path_a[1], Window | Masked | Portion) and b.part is not None)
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


def _below_fork(a: list[Rows], b: list[Rows]) -> Overlap:
    """The overlap of two chains of cuts that start from the same rows."""
    verdict = _siblings(a[0], b[0])
    if verdict is Overlap.NO:
        return verdict
    cuts_a, cuts_b = ([rows for rows in path if not isinstance(rows, Reordered)] for path in (a, b))
    masks = [[rows for rows in cuts if isinstance(rows, Masked | Portion)] for cuts in (cuts_a, cuts_b)]
    sides = [[rows for rows in cuts if isinstance(rows, Side)] for cuts in (cuts_a, cuts_b)]
    pairs = [(x, y) for x in masks[0] for y in masks[1]] + [
        (x, y) for x in sides[0] for y in sides[1] if x.position != y.position
    ]
    taken_out = [{rows.mask.key for rows in path if isinstance(rows, Masked) and rows.mask.negated} for path in (a, b)]
    if taken_out[0].intersection(b) or taken_out[1].intersection(a):
        return Overlap.NO
    if any(_siblings(x, y) is Overlap.NO for x, y in pairs):
        return Overlap.NO
    # Where each side is picked by something that we can't see, the picks may well exclude each other.
    shown = [rows for rows in (*cuts_a, *cuts_b) if not (isinstance(rows, Portion) and rows.may_be_all)]
    is_hidden = any(rows.role and not isinstance(rows, Side | Window) for rows in shown)
    return Overlap.UNKNOWN if cuts_a and cuts_b and is_hidden else verdict


def are_cut_across(a: Rows, b: Rows) -> bool:
    """Whether a held-out slice starts with the training slice, or further inside it than any lags reach."""
    if not (isinstance(a, Window) and isinstance(b, Window) and a.parent is b.parent):
        return False
    training, other = (a, b) if a.role is Role.TRAIN else (b, a)
    if training.role is not Role.TRAIN or training.low != ZERO:
        return False
    shared = training.high.minus(other.low)
    is_far = shared.weight(a.parent) > 0 if shared.terms else shared.constant > LONGEST_LAG
    return other.high.at_most(training.high) if other.low == ZERO else is_far and len(shared.terms) < 2


def _siblings(a: Rows, b: Rows) -> Overlap:
    if isinstance(a, Side) and isinstance(b, Side):
        return Overlap.NO if a.partition == b.partition else Overlap.YES
    if isinstance(a, Window) and isinstance(b, Window):
        if a.high.at_most(b.low) or b.high.at_most(a.low):
            return Overlap.NO
        # A partial overlap stays unknown: a test window rightly reaches back into the training rows for its lags.
        nested = (a.low.at_most(b.low) and b.high.at_most(a.high)) or (b.low.at_most(a.low) and a.high.at_most(b.high))
        is_sure = (nested and a.role in (b.role, None)) or _holds(a, b) or _holds(b, a) or are_cut_across(a, b)
        return Overlap.YES if is_sure else Overlap.UNKNOWN
    if isinstance(a, Masked) and isinstance(b, Masked):
        is_other_class = a.mask.key == b.mask.key and not a.mask.negated and not b.mask.negated
        is_apart = a.mask == b.mask.inverse or (is_other_class and a.mask.equals != b.mask.equals)
        return Overlap.NO if is_apart else Overlap.UNKNOWN
    if isinstance(a, Portion) and isinstance(b, Portion):
        return Overlap.NO if a.role and b.role and a.role is not b.role else Overlap.UNKNOWN
    for first, second in (a, b), (b, a):
        if isinstance(first, Masked) and first.mask.key is second and first.mask.negated:
            return Overlap.NO
        if isinstance(first, Portion) and not isinstance(second, Reordered):
            return Overlap.YES if first.may_be_all and isinstance(second, Window) else Overlap.UNKNOWN
        if isinstance(first, Masked) and (first.role or isinstance(second, Window)):
            return Overlap.UNKNOWN
    return Overlap.YES
