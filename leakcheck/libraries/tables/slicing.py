"""A slice of rows: a part, a batch, or a window that a loop moves along."""

import re

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    NOTHING,
    blended,
    loops_in,
)
from leakcheck.domain.rows import Stride, is_share
from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import (
    Const,
    Slice,
    Value,
    integer,
    is_none,
)
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.python.scalars import size_of
from leakcheck.libraries.tables import sliding
from leakcheck.libraries.tables.cutting import by_table, cut
from leakcheck.libraries.tables.shifting import windows
from leakcheck.workspace.syntax import Site

ISO_DATE = re.compile(r"((?:19|20)\d\d)(?:-(\d\d?)(?:-(\d\d?))?)?")


def by_slice(context: Context, table: Table, key: Slice, site: Site) -> Table:
    if key.is_whole:
        return table.derived(table.form)
    start, step = key.low, integer(key.step) or 1
    if (
        type(start) is Table
        and start.grain is Grain.ROW
        and start.form is Form.POSITIONS
        and table.grain is Grain.ALL
        and not is_none(key.high)
    ):
        starts = by_table(context, replace(table, members=None), start, site)
        if type(starts) is not Table:
            return table
        return replace(windows(context, replace(starts, grain=Grain.ALL), site), grain=Grain.ROW)
    if sliding.is_around_an_event(table, key):
        return sliding.one_window(context, table, site)
    low, high = _bound(key.low, is_end=False), _bound(key.high, is_end=True)
    if step > 1 and table.grain is Grain.ALL and not loops_in(key.node):
        return cut(context, table, table.rows.called(Stride(low or ZERO, high, step)), site)
    if low is None and high is None:
        turned = site.statement if step < 0 and table.reversed_in is not site.statement else None
        return (
            replace(table.with_rows(table.rows), reversed_in=turned)
            if table.grain is Grain.ALL
            else table.derived(table.form)
        )
    if (
        low is not None
        and high is not None
        and (moving_slice := sliding.of_fixed_width(context, table, low, high, site))
    ):
        return moving_slice
    is_divided = (low is None or high is None) and is_share(low or high or ZERO) and not context.serves_a_sample
    if table.grain is Grain.ROW and (table.form is Form.FRAME or is_divided):
        table = context.opened(table)
    moving = frozenset(loop for loop in loops_in(key.node) if not loop.is_unrolled or loop.over_folds)
    if table.grain is not Grain.ALL:
        is_cutting = table.grain is Grain.ROW and low is not None and high is not None
        is_cutting &= bool(moving - {table.loop}) or sliding.slides(table, key)
        is_batch = guesses.is_batch_size(sliding.name_of_width(site))
        return windows(context, table, site) if is_cutting and not is_batch else table.some_columns()
    if context.serves_a_sample and low and high and context.py.loops and context.py.loops[-1] in moving:
        return replace(table.derived(table.form), grain=Grain.BATCH, loop=context.py.loops[-1])
    if low and high and moving and guesses.is_batch_size(sliding.name_of_width(site)):
        return replace(table.derived(table.form), grain=Grain.BATCH, loop=max(moving, key=lambda loop: loop.order))
    is_of_a_file = table.rows.parent is None and context.is_of_this_pass(table)
    if (
        is_of_a_file
        and low
        and high
        and sliding.slides(table, key)
        and not is_share(high)
        and not sliding.is_of_batches(site)
    ):
        return sliding.one_window(context, table, site)
    part = cut(context, table, table.rows.between(low, high), site, varies=moving)
    return part.shaped(blended(key.node)) if table.is_summary and key.node is not NOTHING else part


def _bound(value: Value, *, is_end: bool) -> Size | None:
    """A date counts in days. As the end of a slice, `"2019"` takes in all of that year."""
    if found := ISO_DATE.fullmatch(str(value.value)) if type(value) is Const and isinstance(value.value, str) else None:
        year, month, day = found.groups()
        return Size((int(year) * 12 + int(month or (12 if is_end else 1))) * 31 + int(day or (31 if is_end else 1)))
    return None if is_none(value) else size_of(value)
