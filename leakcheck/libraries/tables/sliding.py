"""Subscripts that a loop moves along the rows: windows, batches and look-ups."""

from collections.abc import Hashable

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import Loop, loops_in
from leakcheck.domain.operations import FAR
from leakcheck.domain.rows import Rows, is_share
from leakcheck.domain.sizes import ONE, ZERO, Size
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import (
    Scalar,
    Slice,
    Symbol,
    Value,
)
from leakcheck.interpreter.blocks import name_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.python.scalars import size_of
from leakcheck.libraries.tables.shifting import moved, windows
from leakcheck.workspace.syntax import Site

MAX_COLOURS = 4


def slides(recording: Table, key: Value) -> bool:
    """Whether a loop inside the one over recordings moves both ends of a slice."""
    if type(key) is not Slice:
        return False
    outer = max(
        (loop.order for loop in (recording.loop, *recording.rows.root.passes) if isinstance(loop, Loop)), default=0
    )
    moved_by = [
        {each.loop for each in size_of(bound).unknowns if isinstance(each, Symbol)} | loops_in(bound.node)
        for bound in (key.low, key.high)
    ]
    return any(loop and not loop.is_unrolled and loop.order > outer for loop in moved_by[0] & moved_by[1])


def goes_through_a_scan(volume: Table, key: Value) -> bool:
    """As `volume[:, :, k]`, for as many slices as there are. A fixed few are a picture's colours."""
    found = position(size_of(key)) if type(key) is Scalar else None
    if found is None or found[0].bounds is None or not slides(volume, Slice(key, key)):
        return False
    low, high = found[0].bounds
    return bool(high.terms) or high.minus(low).constant > MAX_COLOURS


def position(size: Size) -> tuple[Loop, Hashable] | None:
    """The innermost loop whose position this is, give or take an offset."""
    found = [(u.loop, u) for u, weight in size.terms if isinstance(u, Symbol) and u.loop is not None and weight == 1]
    return max(found, key=lambda each: each[0].order) if found else None


def passed_over(table: Table, loop: Loop, counter: Hashable, at: Size) -> Table:
    """The rows that a loop's position goes through."""
    if loop.bounds is None or table.grain is not Grain.ALL:
        return table
    offset = at.minus(Size.of(counter))
    offset = Size(0, frozenset(term for term in offset.terms if is_share(Size(0, frozenset({term})))))
    low, high = (bound.plus(offset) for bound in loop.bounds)
    is_cut = is_share(low) or is_share(high) or (high == table.rows.size and _counts_other_rows(low, table.rows))
    return table.with_rows(table.rows.between(low, high)) if is_cut else table


def _counts_other_rows(size: Size, rows: Rows) -> bool:
    return any(isinstance(unknown, Rows) and unknown is not rows for unknown in size.unknowns)


def ahead_of_loop(context: Context, table: Table, offset: Size, loop: Loop, site: Site) -> Table:
    """`series[i + 5]` beside `series[i]` is a later value, and `series[i - 1]` an earlier one."""
    is_in_one_record = loop.step is not None and not offset.terms and 0 < offset.constant < loop.step.constant
    if offset == ZERO or is_share(offset) or is_in_one_record:
        return table
    if any(isinstance(unknown, Symbol) and unknown.loop for unknown in offset.unknowns):
        return windows(context, table, site)
    if offset.is_negative:
        return moved(context, table, site, "looking back", -FAR, -1, is_look_up=True)
    return (
        moved(context, table, site, "a look-up of later rows", 1, FAR, is_look_up=True)
        if ZERO.at_most(offset)
        else table
    )


def one_window(context: Context, table: Table, site: Site) -> Table:
    loop = table.loop or next(reversed(context.py.loops), None)
    return replace(windows(context, table, site), grain=Grain.ROW, loop=loop)


def is_of_batches(site: Site) -> bool:
    name = name_of_width(site)
    return not name or guesses.is_batch_size(name) or guesses.is_fold(name)


def is_around_an_event(recording: Table, key: Slice) -> bool:
    """As `signal[peak - 90 : peak + 90]`, in a loop over the peaks of one of several recordings."""
    low, high = key.low, key.high
    is_one_of_many = recording.grain is Grain.ROW or bool(recording.rows.root.passes)
    if not is_one_of_many or type(low) is not Table or type(high) is not Table or low.grain is not Grain.ROW:
        return False
    return low.origin == high.origin and low.loop not in (None, recording.loop)


def of_fixed_width(context: Context, table: Table, low: Size, high: Size, site: Site) -> Table | None:
    """A slice of fixed width that a loop moves along: a batch, or a window that overlaps the next."""
    if _strides_with_overlap(low, high):
        return one_window(context, table, site)
    found = position(low)
    if found is None or high.weight(found[1]) != 1 or (width := high.minus(low)) == ONE:
        return None
    loop, counter = found
    passed = passed_over(table, loop, counter, low)
    # A position that the loop's body advances moves by the width, more often than not.
    name = name_of_width(site)
    is_advanced = counter is not loop.counter and not guesses.is_window_size(name)
    is_batch = (width == loop.step and not guesses.counts_moments(name)) or is_advanced or guesses.is_batch_size(name)
    if is_batch and table.grain is not Grain.ROW:
        return replace(passed.derived(table.form), grain=Grain.BATCH, loop=loop)
    return replace(
        windows(context, passed, site), grain=Grain.ROW, loop=table.loop if table.grain is Grain.ROW else loop
    )


def _strides_with_overlap(low: Size, high: Size) -> bool:
    """As `signal[n * 256 : n * 256 + 512]` does."""
    width = high.minus(low)
    strides = [weight for each, weight in low.terms if isinstance(each, Symbol) and each.loop and weight > 1]
    return len(strides) == 1 and not width.terms and width.constant > strides[0]


def name_of_width(site: Site) -> str:
    match site.node:
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Slice(upper=cst.BinaryOperation(right=width))), *_]):
            return name_of(width)
    return ""
