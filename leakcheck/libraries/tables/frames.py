"""Attributes and methods of tables that pick, rename, fill or convert."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    DATE,
    DTYPE,
    NOTHING,
    Blend,
    Loop,
    ancestors,
    blended,
    has_marks,
    joined,
    signals,
)
from leakcheck.domain.operations import Division, Ranking, Score, latest_learnings
from leakcheck.domain.rows import Mask, Side, related
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Columns, Form, Grain, Table, Whole
from leakcheck.domain.values import (
    INERT,
    NONE,
    Bound,
    Call,
    Const,
    Dict,
    Function,
    List,
    Native,
    Ref,
    Scalar,
    Slice,
    Stream,
    Value,
    constant,
    is_none,
    lineage_of,
    text_of,
    tuple_of,
)
from leakcheck.interpreter import calls
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import choices, scores
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arithmetic, indexing, writing
from leakcheck.libraries.tables.conversion import as_table, positions, sample
from leakcheck.libraries.tables.names import Names, column_keys, drop_columns, numeric, pick_columns
from leakcheck.libraries.tables.statistics import along_columns
from leakcheck.libraries.tables.time_order import BACKWARDS, back_filled
from leakcheck.workspace.syntax import Site

ACCESSORS = frozenset({"str", "dt", "cat", "T", "real", "dataset", "tensors"})
OPERATORS = {
    "eq": "Equal", "equal": "Equal", "ne": "NotEqual", "not_equal": "NotEqual", "lt": "LessThan", "le": "LessThanEqual",
    "gt": "GreaterThan", "ge": "GreaterThanEqual", "logical_and": "BitAnd", "logical_or": "BitOr",
}  # fmt: skip


def length(context: Context, table: Table) -> Scalar:
    if table.grain is Grain.ROW:
        table = context.opened(table)
    elif table.grain is Grain.BATCH:
        return Scalar(size=Size.of(object()), is_something=True)
    context.counted[table.rows.size] = table
    return Scalar(symbol=table.rows.size, size=table.rows.size, is_something=True)


def attribute(context: Context, table: Table, name: str, site: Site) -> Value:
    if name in table.columns and name not in ("index", "values", "shape", "columns"):
        return table.column(name)
    match name:
        case "loc" | "iloc" | "at" | "iat" | "ix":
            return writing.Locator(table)
        case "values":
            return converted(table, Form.ARRAY)
        case "columns":
            return Scalar(blended(table.node)) if table.is_summary and not table.rows.parent else Names(table)
        case "index" | "indices":
            if table.is_renumbered and table.rows.parent:
                return positions(table.with_rows(table.rows.parent.between(None, table.rows.size)))
            is_ranked = table.is_summary or signals(table.node, Ranking)
            return table.holding(blended(table.node), Form.ARRAY) if is_ranked else positions(table)
        case "shape":
            return Shape(length(context, table))
        case "dtype" | "dtypes":
            return Scalar(joined(DTYPE, *signals(table.node, Loop)))
        case "ndim" | "empty" | "device" | "batch_size":
            return Scalar(symbol=context.graph.symbol(table.fingerprint, name), name=name)
        case "size" if table.is_data:
            return length(context, table)
        case "plot" | "style":
            return INERT
    if (
        name in ACCESSORS
        or (table.form in (Form.SERIES, Form.ARRAY) and table.grain is Grain.ALL)
        or (name == "data" and has_marks(table.node))
    ):
        is_part_of_date = DATE in table.node.signals
        return table.holding(_undated(table)) if is_part_of_date else table.derived(table.form)
    return indexing.member(context, table, name)


def _undated(table: Table) -> Blend:
    node = Blend(table.node)
    node.signals -= {DATE}
    return node


class Shape(Special):
    def __init__(self, rows: Scalar) -> None:
        self.rows = rows

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return (
            self.rows
            if constant(key) == 0
            else Scalar(size=Size.of(context.graph.symbol(self.rows.size, key.fingerprint)))
        )


def converted(table: Table, form: Form | None = None) -> Table:
    """The same values in another container."""
    is_kept = table.form in (Form.POSITIONS, Form.DATASET, Form.LOADER) or form is None
    return replace(table, slots={}, form=table.form if is_kept else form)  # type: ignore[arg-type]


def _same(context: Context, table: Table, args: Arguments) -> Value:
    if args.name == "astype" and "datetime" in (text_of(args["dtype"]) or ""):
        context.note(table.rows, args.site)
        return table.shaped(DATE)
    if args.name == "requires_grad_":
        context.networks.explaining.add(args.site.top)
    return converted(table)


def _item(context: Context, table: Table, args: Arguments) -> Value:
    return (table.grain is not Grain.ROW and scores.reduced(context, table, args.call, "item")) or converted(table)


def _size(context: Context, table: Table, args: Arguments) -> Value:
    shape = Shape(length(context, table))
    return (
        shape
        if is_none(args["dim"]) and args.name == "size"
        else shape.item(context, args["dim"] if args.name == "size" else Const(0), args.site)
    )


def _rows(context: Context, table: Table, args: Arguments) -> Value:
    def element(loop: Loop) -> Value:
        row = sample(context, replace(table, members=None), Grain.ROW, loop)
        if table.is_summary:
            key: Value = Scalar(joined(blended(table.node), loop))
        elif args.name == "iterrows" or table.form is Form.SERIES:
            key = replace(positions(table), grain=Grain.ROW, loop=loop)
        else:
            key = Scalar(loop)
        return row if args.name in ("itertuples", "values") else key if args.name == "keys" else tuple_of(key, row)

    return Names(table) if args.name == "keys" and table.form is Form.FRAME else Stream(element, table)


def _end(context: Context, table: Table, args: Arguments) -> Value:
    count = args["n"]
    cut = Slice(NONE, count) if args.name in ("head", "limit") else Slice(scalars.negated(context, count))
    return indexing.pick_rows(context, table, Slice(count) if args.name == "skip" else cut, args.site)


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
    is_count = table.form not in (Form.FRAME, Form.SERIES, Form.ARRAY) and type(key) in (Const, Scalar)
    return indexing.pick_rows(context, table, Slice(NONE, key) if is_count else key, args.site)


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


def _pop(context: Context, table: Table, args: Arguments) -> Value:
    column = pick_columns(table, args["item"])
    context.py.change(table, replace(drop_columns(table, args["item"]), form=table.form))
    return column


def _get(context: Context, table: Table, args: Arguments) -> Value:
    """An unknown object that is given two names may be a `ConfigParser`, whose second name is the option."""
    is_option = table.form is Form.OPAQUE and len(args.call.args) == 2 and all(map(text_of, args.call.args))
    return indexing.read(context, table, args["default" if is_option else "key"], args.site)


def _insert(context: Context, table: Table, args: Arguments) -> Value:
    if table.form is not Form.ARRAY and not args.qualified:
        writing.write(context, table, args["column"], args["value"], args.site)
    return table.derived()


def _assign(context: Context, table: Table, args: Arguments) -> Value:
    for column, value in args.call.keywords.items():
        computed = calls.call(context.py, value, args.call.on(table)) if type(value) is Function else value
        table = writing.written(context, table, Const(column), computed, args.site)
    return table.shaped(blended(lineage_of(args.call.spread)))


def _rename(context: Context, table: Table, args: Arguments) -> Value:
    mapping = args["columns"]
    if type(mapping) is not Dict:
        name = text_of(mapping) if table.form is Form.SERIES else None
        return replace(table.derived(), name=name) if name else table.mixed()
    renamed = {old: new for old, value in mapping.slots.items() if (new := text_of(value))}
    return table.drop(renamed).with_columns(
        {new: table.columns.get(old) for old, new in renamed.items() if old in table.columns}
    )  # type: ignore[misc]


def _select_dtypes(context: Context, table: Table, args: Arguments) -> Value:
    kinds = args["include"].items if type(args["include"]) is List else [args["include"]]
    is_numeric = (
        any((text_of(kind) or scalars.name_of(kind)) == "number" for kind in kinds) or args.name != "select_dtypes"
    )
    return numeric(table) if is_numeric else replace(table.some_columns(), form=Form.FRAME)


def _drop_rows(context: Context, table: Table, args: Arguments) -> Value:
    return table.some_columns() if along_columns(args["axis"]) else table.with_rows(table.rows)


def _reorder(context: Context, table: Table, args: Arguments) -> Value:
    key = args["by"]
    names = [name for name in column_keys(key) or [] if isinstance(name, str)]
    by = joined(*map(table.lineage_in, names)) if names else table.node
    if any(map(guesses.is_date, names)) or DATE in (by if names else key.node).signals:
        context.note(table.rows, args.site)
    if args.name == "set_index":
        return table.drop(names) if names and args.is_set("drop") else table.derived()
    if table.grain is not Grain.ALL or scores.is_predicted(table.node) and not signals(by, Score):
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
    is_sample = isinstance(table.rows, Side) and any(
        each.is_sample and table.rows is each.parts[0] for each in ancestors(table.history, Division)
    )
    return replace(converted(table, Form.FRAME if table.is_summary else None), is_renumbered=is_sample)


def _fill(context: Context, table: Table, args: Arguments) -> Value:
    method = text_of(args["method"])
    if method in BACKWARDS:
        return back_filled(context, table, args.site)
    if method in ("mean", "min", "max"):
        return table.shaped(context.table_method(table, method, args.call.on()).node)
    values = args["value"]
    if args.name == "fillna" and type(values) is Dict and table.form is not Form.SERIES:
        filled = {
            key: joined(table.lineage_in(key), blended(value.node))
            for key, value in values.slots.items()
            if value.node is not NOTHING
        }
        return table.with_columns(filled).shaped(blended(values.others.node))
    return table.shaped(blended(lineage_of(args.call.values)))


def _operator(context: Context, table: Table, args: Arguments) -> Value:
    return arithmetic.binary(context, OPERATORS.get(args.name, args.name), table, args["other"], args.site)


def _test(context: Context, table: Table, args: Arguments) -> Value:
    if args.name in ("all", "any") and not along_columns(args["axis"]) and table.grain is not Grain.ROW:
        return Scalar(
            blended(table.node)
            if table.is_summary
            else joined(*signals(table.node, Loop), *latest_learnings(table.node) if table.mask else ())
        )
    if args.name == "duplicated":
        return indexing.mask_of(table.holding(blended(table.node)), args.site)
    is_null = "null" in args.name or "na" in args.name
    key = "null" if is_null else tuple(value.fingerprint for value in args.call.values), table.origin
    return indexing.mask_of(table.shaped(blended(lineage_of(args.call.values))), key, negated="not" in args.name)


def _is_in(context: Context, table: Table, args: Arguments) -> Value:
    members = args["values"]
    other = as_table(context, members)
    if (
        other is not None
        and other.rows is not table.rows
        and other.rows.parent
        and (table.form is Form.POSITIONS or other.rows.role)
    ):
        mask = (
            Mask(other.rows, picks=other.rows)
            if table.form is Form.POSITIONS and related(other.rows, table.rows)
            else Mask(other.rows, picks=table.rows.called(other.rows, other.rows.role))
        )
        return replace(
            table.derived(),
            mask=mask,
            history=joined(table.history, other.history) if table.form is Form.POSITIONS else table.history,
        )
    learned = latest_learnings(members.node)
    return indexing.mask_of(
        table.shaped(joined(*learned)), ("isin", table.origin, members.fingerprint), negated=args.is_set("invert")
    )


def _apply(context: Context, table: Table, args: Arguments) -> Value:
    function = args["func"]
    if not isinstance(function, Function | Native | Ref | Bound):
        return replace(table.shaped(blended(function.node)), is_computed=True, shaped_at=None)
    if table.form in (Form.DATASET, Form.LOADER) or (
        table.form is Form.OPAQUE and args.name == "map" and table.name is None
    ):
        return converted(table)
    by_row = along_columns(args["axis"]) or args.constant("result_type") == "expand"
    is_table = table.form is Form.FRAME or (table.form in (Form.OPAQUE, Form.UNKNOWN) and table.name is None)
    by_column = is_table and args.name in ("apply", "transform") and not by_row
    cell = table.holding(NOTHING) if is_table and not by_row else table
    argument = (
        table.derived()
        if by_column or args.name == "transform"
        else replace(cell.derived(Form.UNKNOWN), grain=Grain.ROW)
    )
    extra = args["args"].items if type(args["args"]) is List else ()
    keywords = {
        key: value for key, value in args.call.keywords.items() if key not in ("axis", "args", "func", "result_type")
    }
    result = calls.call(context.py, function, Call(args.site, [argument, *extra], keywords))
    if by_column or args.name == "transform":
        return result.derived(table.form) if type(result) is Table else Scalar(result.node)
    if not by_row:
        return replace(table.shaped(result.node), is_computed=True, shaped_at=None)
    if type(result) is Table and result.name is None and result.whole is not Whole.NONE:
        return replace(result.derived(table.form), rows=table.rows, grain=table.grain)
    return replace(table.holding(result.node, Form.SERIES), is_computed=True)


def _pipe(context: Context, table: Table, args: Arguments) -> Value:
    return calls.call(context.py, args["func"], Call(args.site, [table, *args.call.args[1:]], args.call.keywords))


def _merge(context: Context, table: Table, args: Arguments) -> Value:
    other = as_table(context, args["right"])
    if other is None:
        return table.shaped(blended(args["right"].node))
    if other.is_summary and not table.is_summary:
        # Suffixes and renames make its names unreliable, so what it brings goes to the unnamed columns.
        merged = replace(table.derived(Form.FRAME), rest=joined(table.rest, blended(other.node)))
        return merged if text_of(args["how"]) == "left" else merged.with_rows(merged.rows)
    merged = replace(table.as_frame().beside(other.as_frame()), form=Form.FRAME)
    return merged if args.name == "join" and table.sequence == other.sequence else merged.with_rows(merged.rows)


def _evaluate(context: Context, table: Table, args: Arguments) -> Value:
    return (
        table.holding(blended(table.node), Form.SERIES) if "=" not in (text_of(args["expr"]) or "=") else table.mixed()
    )


def register(catalog: Catalog) -> None:
    same = "copy clone lazy collect to cpu cuda detach contiguous astype cast type type_as float long double int half bool "
    same += "round abs to_dict tocsr transpose swapaxes prefetch cache with_format set_format requires_grad_ droplevel"
    catalog.method(same, "dtype=None", _same)
    arrays = "to_numpy as_matrix tolist to_list numpy reshape ravel flatten squeeze unsqueeze view view_as expand_dims "
    catalog.method(arrays + "permute toarray todense", "", lambda context, table, args: converted(table, Form.ARRAY))
    catalog.method("to_frame to_pandas", "", lambda context, table, args: converted(table.as_frame(), Form.FRAME))
    catalog.method("item", "", _item)
    catalog.method("size numel __len__", "dim=None", _size)
    catalog.method(
        "add_prefix add_suffix", "", lambda context, table, args: replace(table.mixed(), columns=Columns({}))
    )
    catalog.method("info hist boxplot plot bar barh scatter show set_title", "", lambda context, table, args: INERT)
    catalog.method("iterrows items iteritems itertuples keys values", "", _rows)
    catalog.method("head tail limit skip", "n|count=5", _end)
    catalog.method("slice", "offset, length=None", _slice)
    catalog.method("take", "indices|count, axis=None", _take)
    catalog.method("query", "expr", _query)
    catalog.method("drop delete", "labels|index|obj=None, axis=None", _drop)
    catalog.method("pop", "item", _pop)
    catalog.method("get get_column", "key, default=None", _get)
    catalog.method("insert", "loc, column, value", _insert)
    catalog.method("assign", "", _assign)
    catalog.method("rename", "mapper|columns:columns", _rename)
    catalog.method("select_dtypes _get_numeric_data", "include=None", _select_dtypes)
    catalog.method("dropna drop_nulls drop_duplicates explode", "*, axis=None", _drop_rows)
    catalog.method("set_index", "keys:by, drop=True", _reorder)
    catalog.method("sort_values sort_index sort argsort", "by", _reorder)
    catalog.method("nlargest nsmallest", "n, columns:by", _reorder)
    catalog.method("reset_index", "", _reset_index)
    catalog.method("fillna fill_null fill_nan", "value=None, method|strategy=None", _fill)
    catalog.method("replace clip where mask combine_first nan_to_num clamp ffill", "", _fill)
    catalog.method(
        "add sub subtract mul multiply div divide truediv pow dot matmul mm " + " ".join(OPERATORS), "other", _operator
    )
    catalog.method(
        "isnull isna notnull notna isnan isfinite is_null is_not_null duplicated between contains", "", _test
    )
    catalog.method("all any", "axis|dim=None", _test)
    catalog.method("isin is_in in1d", "values|test_elements", _is_in)
    catalog.method("logical_not invert", "", lambda context, table, args: arithmetic.unary(table, "BitInvert"))
    catalog.method("apply transform progress_apply", "func, axis=None", _apply)
    catalog.method("map applymap map_elements progress_map", "func|arg|function", _apply)
    catalog.method("pipe", "func", _pipe)
    catalog.method("merge join", "right|other, how=None", _merge)
    catalog.method("eval", "expr", _evaluate)
