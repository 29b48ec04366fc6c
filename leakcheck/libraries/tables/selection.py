"""Methods of tables that pick, drop or reorder rows."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    DATE,
    NOTHING,
    ancestors,
    joined,
    signals,
)
from leakcheck.domain.operations import Division, Score, Thinning, latest_learnings
from leakcheck.domain.rows import Mask, Partition, Reshuffled, Side, related
from leakcheck.domain.tables import Columns, Form, Grain, Table
from leakcheck.domain.values import (
    NONE,
    Const,
    Scalar,
    Slice,
    Value,
    is_none,
    text_of,
)
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.learning import choices, scores
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import indexing
from leakcheck.libraries.tables.conversion import as_table
from leakcheck.libraries.tables.frames import converted
from leakcheck.libraries.tables.names import column_keys, drop_columns, pick_columns
from leakcheck.libraries.tables.statistics import along_columns
from leakcheck.workspace.syntax import Site


def _end(context: Context, table: Table, args: Arguments) -> Value:
    count = args["n"]
    if isinstance(table.rows, Reshuffled):
        return _of_new_order(context, table, args)
    cut = Slice(NONE, count) if args.name in ("head", "limit") else Slice(scalars.negated(context, count))
    return indexing.pick_rows(context, table, Slice(count) if args.name == "skip" else cut, args.site)


def _of_new_order(context: Context, table: Table, args: Arguments) -> Table:
    """Each reading is a split of its own."""
    side = table.rows.side(Partition(args.call.serial), 0)
    return table.with_rows(side, Division(args.site, context.py.now(), data=table, parts=(side,), at_random=True))


def _slice(context: Context, table: Table, args: Arguments) -> Value:
    end = NONE if is_none(args["length"]) else scalars.calculate(context, "Add", args["offset"], args["length"])
    return (
        table.derived()
        if table.form is Form.SERIES
        else indexing.pick_rows(context, table, Slice(args["offset"], end), args.site)
    )


def _take(context: Context, table: Table, args: Arguments) -> Value:
    key = args["indices"]
    if along_columns(args["axis"]):
        return pick_columns(table, key)
    if isinstance(table.rows, Reshuffled):
        return _of_new_order(context, table, args)
    is_count = table.form not in (Form.FRAME, Form.SERIES, Form.ARRAY) and type(key) in (Const, Scalar)
    return indexing.pick_rows(context, table, Slice(NONE, key) if is_count else key, args.site)


def _index_select(context: Context, table: Table, args: Arguments) -> Value:
    """A tensor is given an axis first, and PyTorch Geometric's data set only the positions."""
    *axis, index = args.call.values or [NONE]
    return (
        pick_columns(table, index)
        if any(map(along_columns, axis))
        else indexing.pick_rows(context, table, index, args.site)
    )


def _query(context: Context, table: Table, args: Arguments) -> Value:
    mask = replace(table.holding(NOTHING), mask=Mask(args["expr"].fingerprint))
    return indexing.pick_rows(context, table, mask, args.site)


def without_rows(context: Context, table: Table, key: Value, site: Site) -> Value:
    index = as_table(context, key)
    if (
        index is None
        or table.grain is not Grain.ALL
        or not (related(index.rows, table.rows) or index.form is Form.POSITIONS)
        or index.rows is table.rows
    ):
        return table.with_rows(table.rows)
    return indexing.pick_rows(
        context, table, replace(index, mask=Mask(index.rows, negated=True, picks=index.rows)), site
    )


def _drop(context: Context, table: Table, args: Arguments) -> Value:
    if not is_none(args["columns"]):
        return drop_columns(table, args["columns"])
    key = args["labels"]
    if all(text_of(each) for each in args.call.args) and args.call.args:
        key = (
            context.new_list(args.call.args) if len(args.call.args) > 1 and text_of(args["axis"]) != "columns" else key
        )
    if along_columns(args["axis"]) or all(isinstance(name, str) for name in column_keys(key) or [0]):
        return drop_columns(table, key)
    return without_rows(context, table, key, args.site)


def _drop_rows(context: Context, table: Table, args: Arguments) -> Value:
    names = column_keys(args["subset"]) or (list(table.columns.as_dict()) if table.rest is None else [])
    if args.name == "drop_duplicates" and guesses.is_lone_entity(names):
        return table.with_rows(table.rows, Thinning(args.site, context.py.now()))
    return table.some_columns() if along_columns(args["axis"]) else table.with_rows(table.rows)


def _reorder(context: Context, table: Table, args: Arguments) -> Value:
    key = args["by"]
    names = [name for name in column_keys(key) or [] if isinstance(name, str)]
    by = joined(*map(table.lineage_in, names)) if names else table.node
    if any(map(guesses.is_date, names)) or DATE in (by if names else key.node).signals:
        context.note(table.rows, args.site)
    if args.name == "set_index":
        return table.drop(names) if names and args.is_set("drop") else table.derived()
    if table.grain is not Grain.ALL or (scores.is_predicted(table.node) and not signals(by, Score)):
        return table.derived()
    result = table.with_rows(table.rows)
    if table.is_summary or signals(by, Score):
        ranking = choices.ranked(context, by, args.site)
        if args.name.startswith("n") and args.constant("n") == 1:
            choices.take_first(context, ranking, args.site)
        return result.shaped(joined(ranking, *latest_learnings(by)))
    return replace(result, form=Form.POSITIONS) if args.name == "argsort" and table.form is not Form.ARRAY else result


def _reset_index(context: Context, table: Table, args: Arguments) -> Value:
    """The positions of a sample that is numbered anew are no longer those of its rows in the whole."""
    if table.is_summary and (name := text_of(args["name"])):
        return replace(table.derived(Form.FRAME), columns=Columns({name: table.node}), rest=None)
    is_sample = isinstance(table.rows, Side) and any(
        each.is_sample and table.rows is each.parts[0] for each in ancestors(table.history, Division)
    )
    return replace(converted(table, Form.FRAME if table.is_summary else None), is_renumbered=is_sample)


def register(catalog: Catalog) -> None:
    catalog.method("head tail limit skip", "n|count=5", _end)
    catalog.method("slice", "offset, length=None", _slice)
    catalog.method("take", "indices|count, axis=None", _take)
    catalog.method("index_select", "", _index_select)
    catalog.method("query", "expr", _query)
    catalog.method("drop delete", "labels|index|obj=None, axis=None", _drop)
    catalog.method("dropna drop_nulls drop_duplicates explode", "subset=None, *, axis=None", _drop_rows)
    catalog.method("set_index", "keys:by, drop=True", _reorder)
    catalog.method("sort_values sort_index sort argsort", "by", _reorder)
    catalog.method("nlargest nsmallest", "n, columns:by", _reorder)
    catalog.method("reset_index", "*, name=None", _reset_index)
