"""Functions that build tables: from lists and dicts, from nothing, or from other tables."""

import itertools
from collections.abc import Callable, Hashable, Sequence

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import DATE, NOISE, NOTHING, REPEATED, Write, blended, has_marks, joined, loops_in
from leakcheck.domain.rows import line_up
from leakcheck.domain.sizes import ONE, ZERO
from leakcheck.domain.tables import NO_COLUMNS, Columns, Form, Grain, Lost, Table, Whole, leading, stack
from leakcheck.domain.values import (
    NONE,
    Const,
    Contents,
    Dict,
    Either,
    List,
    Range,
    Scalar,
    Slice,
    Value,
    constant,
    is_none,
    items_of,
    lineage_of,
    many,
    tuple_of,
)
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.python.scalars import size_of
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arithmetic, copies, entities, indexing, sampling, shifting
from leakcheck.libraries.tables.conversion import (
    as_table,
    blank,
    data_in,
    is_named_part,
    of_plain_values,
    opaque,
    positions,
    required,
    tables_in,
)
from leakcheck.libraries.tables.frames import Shape, converted
from leakcheck.libraries.tables.names import Names, as_names, column_keys
from leakcheck.libraries.tables.selection import without_rows
from leakcheck.libraries.tables.statistics import along_columns
from leakcheck.workspace.syntax import Site

MAX_VERSIONED = 3
ARRAYS = "numpy torch tensorflow jax cupy keras scipy paddle mindspore"
MAKERS = """
array asarray asanyarray ascontiguousarray tensor Tensor FloatTensor LongTensor DoubleTensor IntTensor BoolTensor
from_numpy as_tensor convert_to_tensor constant Variable matrix csr_matrix float32 float64 to_categorical one_hot"""


def array(context: Context, args: Arguments) -> Value:
    value = args["data"]
    if type(value) is Range:
        return sampling.counted(context, value.low, value.high, value.step)
    if names := as_names(value):
        return names
    if type(value) is List and not value.exact:
        return _each_version(context, value, lambda each: _array_of(context, each))
    return _array_of(context, value)


def _each_version(context: Context, values: List, run: Callable[[List], Value]) -> Value:
    """Options may decide what a list holds."""
    contents = values.contents
    if Either not in map(type, contents.items) or (not contents.exact and len(contents.items) > MAX_VERSIONED):
        return run(values)

    def with_items(*items: Value) -> Value:
        return run(List(Contents(items, contents.exact, contents.guard, contents.history), values.created))

    return context.py.each(contents.items, with_items)


def _array_of(context: Context, value: Value) -> Value:
    table = as_table(context, value)
    if table is not None:
        return converted(table, Form.ARRAY)
    if type(value) is List and value.exact and not value.items:
        return blank()
    return _of_plain_rows(value) if type(value) is List else value


def _of_plain_rows(rows: List, names: Sequence[Hashable] | None = None) -> Table:
    """Where each row is a tuple of scores, a column has only its own."""
    table = of_plain_values(rows.node)
    tuples = [each.items for each in rows.items if type(each) is List and each.exact]
    if not table.is_summary or len(tuples) < len(rows.items) or len(set(map(len, tuples))) != 1:
        return table
    columns = zip(names or range(len(tuples[0])), zip(*tuples, strict=True), strict=False)
    return replace(table, columns=Columns({name: lineage_of(values) for name, values in columns}), rest=None)


def _series(context: Context, args: Arguments) -> Value:
    value, index = args["data"], args["index"]
    table = as_table(context, value) or of_plain_values(value.node)
    if DATE in index.node.signals:
        context.note(table.rows, args.site)
    return replace(table.derived(Form.SERIES), members=None)


def _frame(context: Context, args: Arguments) -> Value:
    value, names = args["data"], column_keys(args["columns"])
    are_records = type(value) is List and value.items and all(type(item) is Dict for item in value.items)
    table = _from_records(context, value) if type(value) is List and are_records else as_table(context, value)
    if type(value) is Dict and value.slots:
        table = _from_columns(context, value, table, args.site)
    elif is_none(value):
        table = replace(blank(), rest=None, is_blank=True)
    elif table is None:
        table = _of_plain_rows(value, names) if type(value) is List else of_plain_values(value.node)
    elif names is not None and (set(names) != table.columns.as_dict().keys() or table.form is Form.FRAME):
        node = table.node if len(names) == 1 else blended(table.node)
        table = (
            table.select(names)
            if table.form is Form.FRAME
            else replace(table.holding(node), columns=Columns(dict.fromkeys(names, node)), rest=None)
        )
    elif table.form is not Form.FRAME and not as_names(args["columns"]) and table.columns:
        table = replace(table.mixed(), columns=NO_COLUMNS) if not is_none(args["columns"]) else table
    if DATE in args["index"].node.signals:
        context.note(table.rows, args.site)
    return replace(
        table.as_frame() if table.form is Form.SERIES else table, slots={}, form=Form.FRAME, members=None, name=None
    )


def _from_records(context: Context, records: List) -> Table:
    table = as_table(context, records)
    columns: dict[object, list[Value]] = {}
    for record in records.items:
        for name, value in record.slots.items() if type(record) is Dict else ():
            columns.setdefault(name, []).append(value)
    nodes = Columns({name: lineage_of(values) for name, values in columns.items()})
    table = table or of_plain_values(records.node)
    return replace(table, columns=nodes, rest=NOTHING, grain=table.grain if records.exact else Grain.ALL)


def _from_columns(context: Context, mapping: Dict, table: Table | None, site: Site) -> Table:
    tables = [each for each in tables_in(context, mapping.slots.values()) if not each.is_blank]
    base = table if table and tables else of_plain_values(mapping.node)
    columns = {}
    for name, value in mapping.slots.items():
        own = as_table(context, value)
        columns[name] = stored = Write(name, (own or value).node, site)
        stored.signals -= {NOISE}
        if DATE in stored.signals:
            context.note_dates(base.rows, site)
        if REPEATED in stored.signals and guesses.is_entity(str(name)):
            context.note(base.rows, site, str(name))
    return replace(
        base,
        columns=Columns(columns),
        rest=None if not mapping.others.items else base.rest,
        grain=base.grain,
        whole=Whole.NONE,
    )


def _allocate(context: Context, args: Arguments) -> Value:
    shape = args["shape"]
    if args.name.endswith("_like") and (like := as_table(context, shape)):
        return replace(blank(like), grain=like.grain)
    count = shape.items[0] if type(shape) is List and shape.items else shape.rows if type(shape) is Shape else shape
    like = context.counted.get(size_of(count))
    return replace(blank(like), sequence=like.sequence) if like else blank()


def _arange(context: Context, args: Arguments) -> Value:
    low, high = (Const(0), args["start"]) if is_none(args["stop"]) else (args["start"], args["stop"])
    if isinstance(constant(args["step"]), float) or isinstance(constant(high), float):
        return many(Scalar())
    return sampling.counted(context, size_of(low), size_of(high), size_of(args["step"]) if args.is_set("step") else ONE)


def side_by_side(context: Context, parts: Sequence[Table], site: Site) -> Table:
    lead = leading(*parts)
    for part in parts:
        line_up(part.rows, lead.rows)
    table, *others = [arithmetic.in_step(context, part.as_frame(), lead, site) for part in parts]
    for other in others:
        table = table.beside(other)
    return replace(table, slots={}, name=None, members=None)


def concatenate(context: Context, values: Value, site: Site, *, sideways: bool) -> Value:
    if type(values) is not List:
        table = as_table(context, values)
        return shifting.unbundled(context, converted(table, Form.UNKNOWN), site) if table else Scalar(values.node)
    return _each_version(context, values, lambda each: _joined_up(context, each, site, sideways))


def _joined_up(context: Context, values: List, site: Site, sideways: bool) -> Value:
    items = [opaque(context, item) if is_named_part(item) else item for item in values.items[:200]]
    parts = [table for item in items if (table := as_table(context, item, 1))]
    known = [part for part in parts if part.is_data or part.rows.role]
    parts = parts if all(part.is_blank for part in known) else known
    plain = lineage_of(item for item in values.items if type(item) is Scalar)
    if not parts:
        return of_plain_values(values.node)
    is_gathered = not values.exact and any(part.grain is not Grain.ALL for part in parts)
    if sideways and not is_gathered and len({part.rows.purpose for part in parts} - {None}) < 2:
        return side_by_side(context, parts, site).shaped(blended(plain))
    entities.note_stacked(context, parts, site)
    if is_gathered:
        return shifting.unbundled(context, required(context, values), site)
    if any(part.is_blank or part.is_buffer for part in parts) or (len(parts) == 1 and len(values.items) > 1):
        # A table that grows by one piece on each pass of a loop.
        parts = [replace(part, grain=Grain.ALL, loop=None) if part.loop in context.py.loops else part for part in parts]
    stacked = stack([replace(part, form=Form.UNKNOWN) if part.form is Form.OPAQUE else part for part in parts])
    stacked = replace(stacked, gathered_at=site)
    stacked = copies.with_thinned_classes(context, stacked, parts)
    is_noised = len({NOISE in part.node.signals for part in parts}) > 1
    may_hold_copies = (
        (values.exact and not sideways)
        or is_noised
        or any(sampling.class_column(part) is not None for part in parts[1:])
    )
    may_hold_copies |= any(part.rows.parent is parts[0].rows and part.form is Form.DATASET for part in parts[1:])
    return copies.with_copies(context, stacked, parts, site) if may_hold_copies else stacked


def _concatenate(context: Context, args: Arguments) -> Value:
    sideways = (
        along_columns(args["axis"]) or args.name in ("column_stack", "dstack") or args.constant("how") == "horizontal"
    )
    values = args["arrays"]
    if type(values) is List and (args.name == "hstack" or (args.name == "stack" and values.exact)):
        parts = tables_in(context, values.items, 1)
        sideways = len({part.rows for part in parts if part.rows.parent}) < 2
    return concatenate(context, values, args.site, sideways=sideways)


def _append(context: Context, table: Table, args: Arguments) -> Value:
    result = concatenate(context, tuple_of(table, args["values"]), args.site, sideways=along_columns(args["axis"]))
    is_list = not args.qualified and table.form is not Form.FRAME and table.form is not Form.SERIES
    if is_list and type(result) is Table:
        context.py.change(table, result)
    return result


def _split(context: Context, table: Table, args: Arguments) -> Value:
    cuts = args["sections"]
    if not args.qualified and not (
        (table.form in (Form.ARRAY, Form.POSITIONS) and type(cuts) is not Scalar) or type(cuts) is List
    ):
        is_text = table.name is not None or table.grain is Grain.ROW or table.rows in context.paths.opened
        return table.derived() if is_text else replace(table.derived(), sequence=Lost())
    if table.grain is Grain.ROW and args.qualified and type(cuts) is not List and not has_marks(table.node):
        return many(shifting.windows(context, table.some_columns(), args.site))
    if along_columns(args["axis"]) or table.grain is not Grain.ALL:
        return many(table.some_columns())
    if type(cuts) is not List or not cuts.exact:
        return many(replace(table.derived(table.form), grain=Grain.BATCH))
    bounds: list[Value] = [NONE, *cuts.items, NONE]
    if not args.qualified.startswith(("numpy", "np")):
        ends = [ZERO]
        for item in cuts.items:
            ends.append(ends[-1].plus(size_of(item)))
        bounds = [Scalar(size=end) for end in ends]
    return context.new_list(
        indexing.pick_rows(context, table, Slice(*pair), args.site) for pair in itertools.pairwise(bounds)
    )


def _where(context: Context, args: Arguments) -> Value:
    condition = as_table(context, args["condition"])
    if condition is None:
        return Scalar(lineage_of(args.call.values))
    if len(args.call.values) > 1:
        result = condition
        for value in args.call.values[1:]:
            result = arithmetic.binary(context, "where", result, value, args.site)
        return replace(result, name=None, shaped_at=None)
    if (
        condition.mask is None
        or condition.grain is not Grain.ALL
        or condition.is_summary
        or condition.node.signals - loops_in(condition.node) - {NOISE}
    ):
        found: Value = condition.derived()
    else:
        found = indexing.pick_rows(context, positions(condition), condition, args.site)
    return (
        tuple_of(found, found)
        if args.name == "where" or (args.name == "nonzero" and args.qualified.startswith("n"))
        else found
    )


def _select(context: Context, args: Arguments) -> Value:
    """Each row's value is picked by the first of several conditions that holds for it."""
    tables = data_in(context, [*items_of(args["condlist"]), *items_of(args["choicelist"])])
    if not tables:
        return Scalar(lineage_of(args.call.values))
    result = tables[0].derived(Form.ARRAY)
    for other in tables[1:]:
        result = arithmetic.combined(context, result, other, args.site)
    return replace(result, name=None, is_computed=True, shaped_at=None)


def _set_difference(context: Context, args: Arguments) -> Value:
    if names := as_names(args["ar1"]):
        return names.without(args["ar2"])
    table = sampling.as_rows(context, args["ar1"])
    return without_rows(context, table, args["ar2"], args.site) if table else Scalar()


def _dummies(context: Context, args: Arguments) -> Value:
    table = required(context, args["data"])
    if table.form is Form.SERIES or table.name is not None:
        return table.holding(blended(table.node), Form.FRAME)
    names = column_keys(args["columns"])
    if names is None:
        # A column that was scaled or filled with a statistic is taken for numbers, which stay as they are.
        encoded = blended(*[node for node in table.columns.as_dict().values() if not node.is_learned])
        is_named_plainly = is_none(args["prefix"]) and is_none(args["prefix_sep"])
        whole = table.whole if table.whole is not Whole.ALL else Whole.ENCODED if is_named_plainly else Whole.NUMERIC
        return replace(table.derived(Form.FRAME), rest=joined(table.rest, encoded), whole=whole)
    encoded = blended(*[table.columns.get(name) for name in names])
    return replace(table.drop(names), rest=joined(table.rest, encoded))


def elementwise(context: Context, args: Arguments) -> Value:
    """Any other function of a library of arrays. Those that are also methods are read as the methods."""
    call = args.call
    first = call.args[0] if call.args else next(iter(call.keywords.values()), NONE)
    table = as_table(context, first)
    if type(first) is Names:
        return first.some(lineage_of(call.values[1:]))
    is_plain = type(first) in (List, Dict, Scalar) and table is None
    if args.name in context.catalog.methods and (table or (is_plain and first.node is not NOTHING)):
        signature, handler = context.catalog.methods[args.name]
        rest = replace(call, args=call.args[1:])
        table = table or of_plain_values(first.node)
        table = (
            replace(table, form=Form.ARRAY)
            if table.form is Form.OPAQUE and args.name not in ("abs", "round")
            else table
        )
        result = handler(context, table, Arguments(args.name, signature, rest, args.qualified))
        return Scalar(result.node, is_something=True) if type(first) is Scalar and type(result) is Table else result
    tables = data_in(context, call.values) or ([table] if table else [])
    if not tables:
        is_rounding = args.name in ("floor", "ceil", "round", "rint", "int", "int32", "int64", "abs", "around")
        return (
            first
            if is_rounding
            else Scalar(lineage_of(call.values), context.graph.symbol(args.name, *[v.fingerprint for v in call.values]))
        )
    result = tables[0].shaped(blended(lineage_of(value for value in call.values if type(value) is Scalar)))
    for other in tables[1:4]:
        result = arithmetic.combined(context, result, other, args.site)
    return replace(result, members=None)


def register(catalog: Catalog) -> None:
    catalog.function(ARRAYS, MAKERS, "object|data|a|value:data", array)
    catalog.function("pandas polars", "Series Index", "data=None, index=None", _series)
    catalog.function(
        "pandas polars cudf",
        "DataFrame DataFrame.from_dict DataFrame.from_records",
        "data=None, index=None, columns=None",
        _frame,
    )
    blanks = "zeros ones empty full eye identity ndarray"
    catalog.function(ARRAYS, blanks, "shape|size", _allocate)
    catalog.function(ARRAYS, "zeros_like ones_like empty_like full_like", "a|input|prototype:shape", _allocate)
    catalog.function(ARRAYS, "arange", "start, stop=None, step=None", _arange)
    catalog.function(ARRAYS, "linspace logspace geomspace", "", lambda context, args: many(Scalar()))
    stackers = "concatenate concat cat vstack hstack stack row_stack column_stack dstack"
    catalog.function(ARRAYS + " pandas polars", stackers, "arrays|objs|tensors|tup|blocks, axis|dim=None", _concatenate)
    catalog.method("append _append extend", "values|other, axis=None", _append)
    catalog.method("split array_split chunk", "indices_or_sections|sep:sections, axis|dim=None", _split)
    catalog.function(ARRAYS, "where nonzero flatnonzero argwhere", "condition", _where)
    catalog.function("numpy", "setdiff1d", "ar1, ar2", _set_difference)
    catalog.function("pandas", "RangeIndex", "", lambda context, args: Scalar(is_something=True))
    catalog.function("pandas", "get_dummies", "data, prefix, prefix_sep, dummy_na, columns", _dummies)
    catalog.function("numpy", "select", "condlist, choicelist", _select)
    catalog.function("numpy torch jax cupy math statistics pandas", "*", "", elementwise)
