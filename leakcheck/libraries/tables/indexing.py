"""Reading from a table by subscript: rows by slices, masks and positions, and columns by name."""

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    NOISE,
    NOTHING,
    REMAINDER,
    Loop,
    Node,
    ancestors,
    blended,
    joined,
    loops_in,
    signals,
)
from leakcheck.domain.operations import Division, How, Miscount, Resampling, Score, Shuffle, latest_learnings
from leakcheck.domain.rows import Mask, Masked, Role, Rows, Side, Stride, is_share, is_uneven_fraction, related
from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.tables import ColumnRange, Form, Grain, Lost, Table
from leakcheck.domain.values import (
    NONE,
    Axes,
    Const,
    Inert,
    List,
    Range,
    Scalar,
    Slice,
    Value,
    as_slice,
    integer,
    is_none,
    text_of,
)
from leakcheck.interpreter.blocks import name_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import choices, scores
from leakcheck.libraries.python.scalars import size_of
from leakcheck.libraries.tables import sliding
from leakcheck.libraries.tables.conversion import as_table, sample
from leakcheck.libraries.tables.names import Names, as_names, column_key, column_keys, known_among, pick_columns
from leakcheck.libraries.tables.shifting import windows
from leakcheck.workspace.syntax import Site


def read(context: Context, table: Table, key: Value, site: Site, *, rows_first: bool = False) -> Value:
    """`rows_first` for `loc` and `iloc`, where a lone key means rows."""
    is_lost = type(key) is Scalar or (type(key) is Table and not key.is_data and key.mask is None)
    if is_lost and _is_written_as_a_mask(site.node):
        key = replace(table.holding(key.node), mask=Mask(key.fingerprint))
    picked = _read(context, table, key, site, rows_first)
    if (
        type(picked) is not Table
        or picked.rows.purpose is not table.rows.purpose
        or not isinstance(site.node, cst.Subscript)
    ):
        return picked
    # Where we lost what a key picks, its name may still say which part that is.
    names = [
        name_of(each.slice.value)
        for each in site.node.slice
        if isinstance(each.slice, cst.Index) and not isinstance(each.slice.value, cst.BaseString)
    ]
    role = next((guesses.role_of(name) for name in names if guesses.is_index(name)), None)
    is_check = isinstance(picked.rows, Masked) and picked.rows.mask.is_check
    if role is None or table.rows.purpose is not None or table.is_summary or is_check:
        return picked
    return replace(
        table.with_rows(table.rows.called(role, role)).shaped(blended(picked.node)),
        sure=picked.sure and picked.name is None,
        grain=Grain.ALL if table.grain is Grain.ROW else table.grain,
    )


def _is_written_as_a_mask(subscript: cst.CSTNode) -> bool:
    """A comparison picks rows, even if we don't know what it compares."""
    match subscript:
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Index(key))]):
            is_combined = isinstance(key, cst.BinaryOperation) and isinstance(key.operator, cst.BitAnd | cst.BitOr)
            return is_combined or isinstance(key, cst.Comparison)
    return False


def _read(context: Context, table: Table, key: Value, site: Site, rows_first: bool) -> Value:
    if type(key) is List and key.is_tuple and key.items and column_keys(key) is None:
        key = Axes(*key.items)
    if type(key) is Axes:
        first, *others = key.keys
        if type(first) is Const and first.value in (..., None):
            first, others = Slice(), [*others[-1:]]
        picked = pick_rows(context, table, first, site)
        return _inside_rows(context, picked, others, site) if type(picked) is Table else picked
    if rows_first or not _means_columns(context, table, key):
        return pick_rows(context, table, key, site)
    if (text := text_of(key)) is not None:
        return member(context, table, text)
    return pick_columns(table, key)


def _inside_rows(context: Context, table: Table, keys: list[Value], site: Site) -> Table:
    is_recording = table.grain is Grain.ROW or context.is_of_this_pass(table)
    if is_recording and table.grain is not Grain.BATCH and any(sliding.slides(table, key) for key in keys):
        return windows(context, table.some_columns(), site)
    if (
        is_recording
        and table.grain is not Grain.BATCH
        and len(keys) > 1
        and sliding.goes_through_a_scan(table, keys[-1])
    ):
        return windows(context, table.some_columns(), site)
    if table.grain is Grain.ALL and len(keys) > 1 and type(last := keys[-1]) is Slice and _cuts_off_a_share(last):
        return _slice(context, table.some_columns(), last, site)  # time runs along the last axis
    if table.form is Form.POSITIONS and table.grain is Grain.ALL and type(first := next(iter(keys), None)) is Slice:
        # Along any axis of an array of positions, a slice picks rows.
        which = first.low.fingerprint, first.high.fingerprint
        return table if first.is_whole else table.with_rows(table.rows.called(which))
    for key in keys[:1]:
        compared = (
            scores.compared(context, table, other, site)
            if (other := as_table(context, key)) and other.grain is table.grain and other.rows is table.rows
            else NOTHING
        )
        if not is_none(key) and not (type(key) is Const and key.value is ...):
            span = _span(table, key) if len(keys) == 1 else None
            table = replace(pick_columns(table, key).shaped(compared), span=span, shaped_at=None)
    return table


def _cuts_off_a_share(key: Slice) -> bool:
    return any(is_uneven_fraction(size_of(each)) for each in (key.low, key.high) if not is_none(each))


def _span(table: Table, key: Value) -> ColumnRange | None:
    if table.span is not None or not table.sure or table.grain is not Grain.ALL:
        return None
    among = table.origin, table.dropped, table.rows
    if (position := integer(key)) is not None:
        return ColumnRange(among, position, position + 1 or None)
    known = as_slice(key) if type(key) is Slice and is_none(key.step) else None
    return known and ColumnRange(among, known.start or 0, known.stop)


def member(context: Context, table: Table, name: str) -> Table:
    """A column, or an attribute or entry of an unknown object. `data.test_mask` is one of the object's parts."""
    role = guesses.role_of(name) if table.form not in (Form.FRAME, Form.SERIES, Form.ARRAY) else None
    column = table.column(name)
    if table.is_summary and name not in table.columns and _is_training_curve(table, name):
        return column.holding(NOTHING)
    context.naming.has_items |= guesses.is_item(name)
    if role is None or role is table.rows.purpose or scores.is_predicted(table.node) or table.is_summary:
        return column
    if table.form is not Form.OPAQUE and table.grain is Grain.ALL and not guesses.is_index(name):
        is_whole_word = len(guesses.words(name)) == 1
        if not is_whole_word and table.form is not Form.DATASET and table.rows.part is not None:
            return column
    part = table.rows.called(role, role)
    part.is_named = True
    if role is Role.TRAIN:
        context.naming.training_tables.add(part)
    is_whole = len(guesses.words(name)) == 1
    return replace(
        column.with_rows(part),
        name=None if is_whole else name,
        variable=f"{table.variable}.{name}" if table.variable else name,
        sequence=part,
    )


def _is_training_curve(history: Table, name: str) -> bool:
    """In a table of what a fit logged, `loss` is of the training rows, as against `val_loss`."""
    logged = signals(history.node, Score)
    is_plain = guesses.is_score(name) and not guesses.roles_in(name) - {Role.TRAIN}
    return is_plain and bool(logged) and all(each.how in (How.LOGGED, How.TAIL) for each in logged)


def _means_columns(context: Context, table: Table, key: Value) -> bool:
    if text_of(key) is not None or as_names(key) or known_among(key):
        return True
    if table.form in (Form.ARRAY, Form.SERIES, Form.POSITIONS, Form.LOADER):
        return False
    if type(key) is List:
        are_positions = table.form is not Form.FRAME and any(integer(item) is not None for item in key.items)
        listed = as_table(context, key)
        return not are_positions and (listed is None or (table.form is Form.FRAME and listed.mask is None))
    if type(key) is Scalar:
        return key.size is None or table.form is Form.FRAME
    if type(key) is Table:
        return (
            key.is_summary or _lists_names(key, table) or (not key.is_data and not key.rows.role and key.mask is None)
        )
    return type(key) in (Const, Inert) and table.form is Form.FRAME


def _lists_names(key: Table, frame: Table) -> bool:
    """Whether it is a column of another table, and no test of this one's rows."""
    is_column = isinstance(key.name, str) and key.mask is None and key.rows.purpose is None
    return is_column and frame.form is Form.FRAME and not related(key.rows, frame.rows)


def pick_rows(context: Context, table: Table, key: Value, site: Site) -> Value:
    if type(key) is Range:
        step = NONE if key.step.terms else Const(int(key.step.constant))
        key = Slice(Scalar(key.lineage, size=key.low), Scalar(key.lineage, size=key.high), step)
    if integer(key) in (0, -1) or (type(key) is Slice and is_none(key.low) and integer(key.high) == 1):
        choices.take_first(context, table.node, site)
    if type(key) is Slice:
        return _slice(context, table, key, site)
    index = as_table(context, key)
    if index is not None and (index.is_data or index.rows.role or index.mask):
        return _by_table(context, table, index, site)
    if type(key) is List or type(key) is Names or index is not None:
        return table.with_rows(table.rows.called(key.fingerprint)).shaped(blended(key.node))
    if table.grain is Grain.ALL and not table.is_summary and (ranks := _ranked_by_labels(key)) is not NOTHING:
        return replace(table.shaped(ranks), form=table.form)
    return _one_row(context, table, key, site)


def _ranked_by_labels(key: Value) -> Node:
    """Labels rank features, and never rows. A table whose index such a key picks from has its features down that."""
    found = latest_learnings(key.node)
    return blended(*[each for each in found if each.is_statistic and (each.reads_labels or each.needs_target)])


def _one_row(context: Context, table: Table, key: Value, site: Site) -> Value:
    if table.is_summary or signals(table.node, Score):
        return Scalar(joined(table.node, key.node))
    if table.grain is not Grain.ALL or (table.form is Form.OPAQUE and type(key) is Const):
        if integer(key) is None:
            return table.shaped(joined(*loops_in(key.node)))
        return (
            replace(table.column(key.fingerprint), sure=False) if table.form is not Form.ARRAY else table.some_columns()
        )
    at, loop = size_of(key), None
    if found := sliding.position(at):
        loop = found[0]
        table = sliding.ahead_of_loop(
            context, sliding.passed_over(table, *found, at), at.minus(Size.of(found[1])), loop, site
        )
    elif loops := loops_in(key.node):
        loop = max(loops, key=lambda each: each.order)
    elif type(key) is Const and table.form in (Form.UNKNOWN, Form.ARRAY) and table.members is None:
        # This may as well be the first of several tables as the first row of one.
        return replace(
            table.column(key.value),
            grain=Grain.ALL
            if table.form is Form.UNKNOWN and table.name is None and not table.rows.parent
            else Grain.ROW,
            sure=False,
        )
    return sample(context, table, Grain.ROW, loop)


def _slice(context: Context, table: Table, key: Slice, site: Site) -> Table:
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
        starts = _by_table(context, replace(table, members=None), start, site)
        if type(starts) is not Table:
            return table
        return replace(windows(context, replace(starts, grain=Grain.ALL), site), grain=Grain.ROW)
    if sliding.is_around_an_event(table, key):
        return sliding.one_window(context, table, site)
    low, high = (None if is_none(bound) else size_of(bound) for bound in (key.low, key.high))
    if step > 1 and table.grain is Grain.ALL and not loops_in(key.node):
        return cut(context, table, table.rows.called(Stride(low or ZERO, high, step)), site)
    if low is None and high is None:
        return table.with_rows(table.rows) if table.grain is Grain.ALL else table.derived(table.form)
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


def cut(
    context: Context,
    table: Table,
    rows: Rows,
    site: Site,
    *,
    by: Node = NOTHING,
    index: Table | None = None,
    varies: frozenset[Loop] = frozenset(),
) -> Table:
    """Some rows are set apart by hand. Where an index says which, it was the index that was divided."""
    is_a_test = index is not None and index.mask is not None and index.mask.picks is None
    if index is not None and any(
        rows in each.parts or (index.rows in each.parts and not is_a_test)
        for each in ancestors(index.history, Division)
    ):
        division = ancestors(index.history, Division)[-1]
        carried = replace(division, parts=tuple(table.rows.at(part) for part in division.parts))
        same = table.with_rows(rows, index.history, carried if carried.parts != division.parts else NOTHING)
        sequence = Lost() if type(index.sequence) is Lost else (table.sequence, index.sequence)
        return replace(same, sequence=sequence, claim=index.claim)
    if index is not None and not related(index.rows, table.rows):
        index = replace(index, history=joined(index.history, *_drawn_from(table, index)))
    context.naming.divided.add(table.sequence)
    for loop in varies:
        loop.over_folds |= guesses.is_fold(loop.names) and isinstance(rows, Masked)
    shuffles = ancestors(table.history, Shuffle)
    at_random = (bool(shuffles) and shuffles[-1].makes_positions) or _is_a_draw(table, index)
    by_row = index is None or not is_a_test or not _tests_a_column(index)
    division = Division(
        site, context.py.now(), data=table, parts=(rows,), at_random=at_random, by_row=by_row, varies=varies, by=by
    )
    part = table.with_rows(rows, division, index.history if index else NOTHING)
    return replace(part, sequence=(table.sequence, rows), claim=(index and index.claim) or table.claim)


def _tests_a_column(mask: Table) -> bool:
    """Such a mask picks the same rows however they were shuffled, unless the column deals them into folds."""
    return isinstance(mask.name, str) and not guesses.is_fold(mask.name) and not {NOISE, REMAINDER} & mask.node.signals


def _is_a_draw(table: Table, index: Table | None) -> bool:
    """Whether a mask tests random numbers that are no part of the table."""
    return (
        index is not None and bool(index.mask) and NOISE in index.node.signals and not related(index.rows, table.rows)
    )


def _drawn_from(table: Table, index: Table) -> list[Resampling]:
    """Positions that were drawn by the labels pick the same rows of the features."""
    events = [event for event in ancestors(index.history, Resampling) if isinstance(event.data.rows, Masked)]
    return [replace(event, data=table.with_rows(table.rows.at(event.data.rows))) for event in events]


def _by_table(context: Context, table: Table, index: Table, site: Site) -> Value:
    if index.form is Form.POSITIONS and table.is_summary and index.rows.parent is table.rows:
        return cut(context, table, index.rows, site, index=index)
    if table.is_summary:
        if index.is_summary:
            return table.shaped(blended(index.node))
        return replace(index.shaped(blended(table.node)), is_computed=True)
    if index.is_summary:
        return (
            table.some_columns().shaped(blended(index.node))
            if table.form is not Form.POSITIONS
            else table.shaped(index.node)
        )
    compared = (
        scores.compared(context, table, index, site)
        if index.mask is None and related(table.rows, index.rows)
        else NOTHING
    )
    if table.is_blank and index.mask is None and index.form is not Form.POSITIONS:
        return index.derived()
    if table.grain is not Grain.ALL or compared is not NOTHING:
        is_part = (
            (table.grain is Grain.BATCH or (table.grain is Grain.ROW and guesses.is_index(index.variable or "")))
            and index.rows.role
            and index.rows is not table.rows
            and related(table.rows, index.rows)
        )
        return (table.with_rows(index.rows) if is_part else table).shaped(compared)
    if index.mask is None and index.form is Form.SERIES and index.rows is table.rows and table.form is Form.FRAME:
        index = replace(index, mask=Mask(index.fingerprint))
    if index.mask is not None and index.grain is Grain.ALL:
        rows = table.rows.where(index.mask)
        mask_rows = index.rows.where(index.mask)
        if rows.role is None and index.mask.picks is None and rows is not mask_rows:
            rows.role = mask_rows.role
        if rows.role is None and not index.mask.negated and isinstance(equals := index.mask.equals, tuple):
            rows.role = rows.given_as = guesses.role_of(equals[0]) if isinstance(equals[0], str) else None
        return cut(context, table, rows, site, by=index.node, index=index, varies=loops_in(index.node))
    if (miscounted := _by_positions_of_a_part(context, table, index, site)) is not None:
        return miscounted
    rows = table.rows.at(index.rows) if index.grain is Grain.ALL or index.rows.part or index.rows.parent else table.rows
    picked = (
        table.with_rows(rows, index.history)
        if rows is table.rows or index.grain is not Grain.ALL
        else cut(context, table, rows, site, index=index)
    )
    if rows is table.rows and index.form is Form.POSITIONS:
        picked = picked.shaped(ranks) if (ranks := _ranked_by_labels(index)) is not NOTHING else picked
    if index.grain is Grain.ALL:
        return replace(picked, sequence=Lost()) if rows is table.rows and type(index.sequence) is Lost else picked
    sequence = table.sequence if rows is table.rows and type(index.sequence) is not Lost else picked.sequence
    return sample(context, replace(picked, sequence=sequence, variable=table.variable), index.grain, index.loop)


def _by_positions_of_a_part(context: Context, table: Table, index: Table, site: Site) -> Table | None:
    """`X[rows]`, where `rows` comes from folds of `X_train`, picks rows from anywhere in `X`."""
    part, fold = index.counts_within, index.rows
    if part is None or index.form is not Form.POSITIONS or index.grain is not Grain.ALL or not isinstance(fold, Side):
        return None
    splits = ancestors(part.history, Division)[-1:]
    if fold.parent is not part.rows or not any(
        each.call and each.at_random and each.data.sequence == table.sequence and part.rows in each.parts
        for each in splits
    ):
        return None
    sides = [table.rows.side(fold.partition._replace(key=(fold.partition.key, part.rows)), n) for n in (0, 1)]
    for position, rows in enumerate(sides):
        rows.role, rows.is_divided = rows.role or part.rows.side(fold.partition, position).role, True
    division = replace(ancestors(index.history, Division)[-1], data=table, parts=tuple(sides))
    return table.with_rows(sides[fold.position], division, Miscount(site, context.py.now(), part=part, whole=table))


def narrowed(context: Context, statistic: Scalar, key: Value) -> Scalar:
    """An item of a statistic. A column of a correlation matrix is the correlation with that column."""
    named = next((each for each in key.keys if text_of(each)), key) if type(key) is Axes else key
    lineage, name = statistic.lineage, column_key(named) or next(iter(column_keys(named) or ()), None)
    if name is not None:
        for learning in latest_learnings(lineage):
            if learning.needs_target and learning.about is NOTHING:
                lineage = joined(lineage, replace(learning, about=learning.data.lineage_in(name)))
    return Scalar(
        joined(lineage, blended(key.node)),
        context.graph.symbol(statistic.fingerprint, key.fingerprint),
        name=statistic.name,
    )
