"""Reading from a table by subscript: whether the key means rows or columns, and which."""

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    NOTHING,
    blended,
    joined,
    loops_in,
    signals,
)
from leakcheck.domain.operations import How, Score, latest_learnings
from leakcheck.domain.rows import Mask, Masked, Role, is_uneven_fraction, related
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import ColumnRange, Form, Grain, Table
from leakcheck.domain.values import (
    NONE,
    Axes,
    Const,
    Inert,
    List,
    Range,
    Ref,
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
from leakcheck.libraries.tables.cutting import by_table, ranked_by_labels
from leakcheck.libraries.tables.names import Names, as_names, column_key, column_keys, known_among, pick_columns
from leakcheck.libraries.tables.shifting import windows
from leakcheck.libraries.tables.slicing import by_slice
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
        return by_slice(context, table.some_columns(), last, site)  # time runs along the last axis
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
    return type(key) in (Const, Inert, Ref) and table.form is Form.FRAME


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
        return by_slice(context, table, key, site)
    index = as_table(context, key)
    if index is not None and (index.is_data or index.rows.role or index.mask):
        return by_table(context, table, index, site)
    if type(key) is List or type(key) is Names or index is not None:
        return table.with_rows(table.rows.called(key.fingerprint)).shaped(blended(key.node))
    if table.grain is Grain.ALL and not table.is_summary and (ranks := ranked_by_labels(key)) is not NOTHING:
        return replace(table.shaped(ranks), form=table.form)
    return _one_row(context, table, key, site)


def _one_row(context: Context, table: Table, key: Value, site: Site) -> Value:
    if table.is_summary or signals(table.node, Score):
        return Scalar(joined(table.node, key.node))
    if table.grain is not Grain.ALL or (table.form is Form.OPAQUE and type(key) is Const):
        if integer(key) is None:
            return table.shaped(joined(*loops_in(key.node)))
        return (
            replace(table.column(key.fingerprint), sure=False) if table.form is not Form.ARRAY else table.some_columns()
        )
    if (
        table.form is Form.DATASET
        and table.members is None
        and table.rows.parent is None
        and integer(key) == 0
        and table.rows.role is None
    ):
        return context.source((table.rows, key.fingerprint), lineage=blended(table.node))  # often the only graph in it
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


def narrowed(context: Context, statistic: Scalar, key: Value) -> Scalar:
    """An item of a statistic. A column of a correlation matrix is the correlation with that column."""
    if type(key) is Axes and choices.is_validated_alongside(context, choices.scores_in(context, statistic.node)):
        return Scalar(is_something=True)  # a column of a log, and we lost which score it holds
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
