"""Changing a table in place by subscript or attribute."""

from collections.abc import Hashable

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    DATE,
    NOISE,
    NOTHING,
    REPEATED,
    Node,
    Write,
    ancestors,
    blended,
    has_marks,
    joined,
    loops_in,
)
from leakcheck.domain.operations import Blanking, Division, Shift
from leakcheck.domain.rows import Drawn, Mask, Partition, union
from leakcheck.domain.tables import Form, Grain, Lost, Table, stack
from leakcheck.domain.values import Axes, Const, List, Ref, Slice, Value, is_none, text_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.tables import entities, indexing
from leakcheck.libraries.tables.arithmetic import in_step
from leakcheck.libraries.tables.conversion import as_table, positions
from leakcheck.libraries.tables.names import as_names, column_keys, drop_columns, names_behind
from leakcheck.libraries.tables.shifting import back_filled
from leakcheck.workspace.syntax import Site


class Locator(Special):
    """`loc`, `iloc` and their kin."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return indexing.read(context, self.table, key, site, rows_first=True)

    def set_item(self, context: Context, key: Value, value: Value, site: Site) -> None:
        write(context, self.table, key if type(key) is Axes else Axes(key, Slice()), value, site)


def write(context: Context, table: Table, key: Value, value: Value | None, site: Site) -> None:
    """A value of None deletes the columns."""
    changed = drop_columns(table, key) if value is None else written(context, table, key, value, site)
    context.py.change(table, changed)


def written(context: Context, table: Table, key: Value, value: Value, site: Site) -> Table:
    rows, columns = (key.keys[0], key.keys[1]) if type(key) is Axes else (key, Slice())
    is_frame = table.form not in (Form.ARRAY, Form.SERIES, Form.POSITIONS)
    if type(key) is not Axes and (
        text_of(key) is not None or as_names(key) or (is_frame and _are_names(context, table, key))
    ):
        rows, columns = Slice(), key
    given = as_table(context, value)
    is_all_rows = type(rows) is Slice and rows.is_whole
    if table.is_blank and table.mask is None and (given is None or not given.is_data) and type(value) is Const:
        return _switched(context, table, rows, value, site)
    if table.mask is not None and type(value) is Const:
        return _switched(context, table, rows, value, site)
    if given is not None and (given.is_data or given.rows.role) and _takes_rows(table, given, is_all_rows):
        entities.note_filled(context, given, rows, site)
        return _filled(table, given)
    lineage = _lineage(context, table, given, value, site)
    if not is_all_rows and (index := as_table(context, rows)) and index.mask and type(value) is Const:
        lineage = joined(lineage, index.node)
    keys = column_keys(columns)
    if (
        as_names(columns)
        and given is not None
        and is_all_rows
        and (given.is_listed or given.sure)
        and _moves(given, site)
    ):
        own = {name: _stored(context, table, name, given, lineage, True, site) for name in given.columns.as_dict()}
        return replace(table.with_columns(own), rest=table.rest and joined(table.rest, blended(given.rest)))
    if names_behind(columns) and given is not None and _moves(given, site):
        return table.some_columns().shaped(blended(lineage))  # any column may now hold other rows' values
    if keys and (mask := as_table(context, rows)) and mask.mask and _is_missing(value) and mask.name not in keys:
        lineage = Blanking(site, context.py.now(), (lineage,), rows=table.rows.where(mask.mask))
    if keys is None or (loops_in(columns.node) and not all(isinstance(each, str) for each in keys)):
        # Any column may be the one, and the others stay as they are.
        changed = table.shaped(blended(lineage))
        fills = ancestors(lineage, Shift, stop=Shift) if isinstance(site.statement, cst.Assign) else []
        if fill := next((each for each in fills if each.is_fill and each.site.statement is site.statement), None):
            changed = back_filled(context, changed, fill.site, fill.label)
        return changed.with_columns(dict.fromkeys(keys, lineage)) if keys else changed
    return table.with_columns({name: _stored(context, table, name, given, lineage, is_all_rows, site) for name in keys})


def _moves(given: Table, site: Site) -> bool:
    """Whether this statement takes its values from other rows."""
    shifts = ancestors(given.node, Shift, stop=Shift)
    return any(each.site.statement is site.statement and not each.is_fill for each in shifts)


def _is_missing(value: Value) -> bool:
    return is_none(value) or (type(value) is Ref and value.name.lower().endswith((".nan", ".na")))


def _are_names(context: Context, table: Table, key: Value) -> bool:
    if type(key) is List:
        return as_table(context, key) is None
    return (
        table.form is Form.FRAME and not isinstance(key, Slice) and not (type(key) is Table and key.is_data)
    ) or column_keys(key) is not None


def _lineage(context: Context, table: Table, given: Table | None, value: Value, site: Site) -> Node:
    if given is None:
        return blended(value.node)
    if given.is_summary and not table.is_summary:
        return blended(given.node)
    return (
        in_step(context, given, table, site).node
        if given.grain is Grain.ALL and given.rows.parent is table.rows.parent
        else given.node
    )


def _stored(
    context: Context, table: Table, name: Hashable, given: Table | None, lineage: Node, is_all_rows: bool, site: Site
) -> Node:
    if given is not None and name in given.columns and given.grain is Grain.ALL:
        lineage = joined(given.lineage_in(name), given.rest and blended(given.rest))
    if not is_all_rows:
        lineage = joined(table.lineage_in(name), lineage)
    if isinstance(name, str) and REPEATED in lineage.signals and guesses.is_entity(name):
        context.note(table.rows, site, name)
    if DATE in lineage.signals and given is not None and given.name == name:
        context.note_dates(table.rows, site)
    stored = Write(name, lineage, site, table.picking)
    # A column that is nothing but noise is data like any other.
    if given is not None and NOISE in lineage.signals and not given.is_computed and given.rows is not table.rows:
        stored.signals -= {NOISE}
    return stored


def _takes_rows(table: Table, given: Table, is_all_rows: bool) -> bool:
    """Whether the table is a buffer, whose rows are those that are put into it."""
    return table.is_blank or (table.is_buffer and not given.is_blank)


def _filled(table: Table, given: Table) -> Table:
    whole = replace(
        given.derived(Form.ARRAY), grain=Grain.ALL if given.loop or given.grain is Grain.ALL else given.grain, loop=None
    )
    if not table.is_blank:
        whole = stack([table, whole]) if table.rows is not whole.rows else table.beside(whole)
    return replace(
        whole,
        is_buffer=True,
        sequence=Lost(),
        grain=table.grain if table.grain is not Grain.ALL else whole.grain,
        members=None,
    )


def _switched(context: Context, table: Table, key: Value, value: Const, site: Site) -> Table:
    """Some entries of a constant array are set, which makes it a mask for those rows, or for the others."""
    if isinstance(value.value, int) and value.value not in (0, 1):
        return replace(table.holding(blended(key.node)), is_computed=True)  # codes, of which each marks other rows
    picked = indexing.pick_rows(context, replace(positions(table), is_blank=False), key, site)
    if type(picked) is not Table or picked.rows is table.rows or not isinstance(value.value, int):
        return replace(table.shaped(blended(key.node)), is_blank=table.is_blank and key.node is NOTHING)
    if isinstance(picked.rows, Drawn) and picked.rows.parent is table.rows:
        picked = table.with_rows(table.rows.called(picked.rows))  # a mask holds a row once, however often it was drawn
    earlier = table.mask.picks if table.mask and table.mask.picks and table.mask.negated != bool(value.value) else None
    picks = union([earlier, picked.rows]) if earlier else picked.rows
    mask = Mask(picks, negated=not value.value, picks=picks)
    shaped = table.shaped(blended(key.node)) if has_marks(key.node) else table.derived()
    return replace(shaped, mask=mask, history=picked.history)


def shuffled_mask(context: Context, mask: Table, site: Site) -> Table:
    """A mask with its entries shuffled divides the rows at random."""
    partition = Partition(object())
    parts = mask.rows.side(partition, 0), mask.rows.side(partition, 1)
    division = Division(site, context.py.now(), data=mask, parts=parts, at_random=True)
    return replace(mask.derived(), mask=Mask(parts[0], picks=parts[0]), history=division)
