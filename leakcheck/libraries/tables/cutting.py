"""Rows that are set apart by hand, by a mask or by an array of positions."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, NOTHING, REMAINDER, Loop, Node, ancestors, blended, joined, loops_in
from leakcheck.domain.operations import Division, Miscount, Resampling, Shuffle, latest_learnings
from leakcheck.domain.rows import Mask, Masked, Rows, Side, related
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import Value
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import scores
from leakcheck.libraries.tables.conversion import sample
from leakcheck.workspace.syntax import Site


def ranked_by_labels(key: Value) -> Node:
    """Labels rank features, and never rows. A table whose index such a key picks from has its features down that."""
    found = latest_learnings(key.node)
    return blended(*[each for each in found if each.is_statistic and (each.reads_labels or each.needs_target)])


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


def by_table(context: Context, table: Table, index: Table, site: Site) -> Value:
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
    is_a_test = index.form is Form.SERIES or (
        index.form is Form.ARRAY and index.is_computed and isinstance(index.name, str)
    )
    if index.mask is None and is_a_test and index.rows is table.rows and table.form is Form.FRAME:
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
        picked = picked.shaped(ranks) if (ranks := ranked_by_labels(index)) is not NOTHING else picked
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
