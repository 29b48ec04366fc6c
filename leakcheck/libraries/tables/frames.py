"""Attributes of tables, and the methods that convert them or add, drop or rename columns."""

from collections.abc import Hashable

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    DATE,
    DTYPE,
    Blend,
    Loop,
    Node,
    Write,
    ancestors,
    blended,
    has_marks,
    joined,
    signals,
)
from leakcheck.domain.operations import Division, Ranking
from leakcheck.domain.rows import Reordered, Reshuffled
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Columns, Form, Grain, Table
from leakcheck.domain.values import (
    INERT,
    Const,
    Dict,
    Function,
    List,
    Scalar,
    Stream,
    Value,
    constant,
    integer,
    is_none,
    items_of,
    lineage_of,
    text_of,
    tuple_of,
)
from leakcheck.interpreter import calls
from leakcheck.interpreter.blocks import names_in
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import scores
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import indexing, shifting, writing
from leakcheck.libraries.tables.conversion import positions, sample
from leakcheck.libraries.tables.names import Names, drop_columns, numeric, pick_columns
from leakcheck.workspace.syntax import Site

ACCESSORS = frozenset({"str", "dt", "cat", "T", "real", "dataset", "tensors"})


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
        case "row" | "col" | "indptr" if table.form is Form.ARRAY:
            return Scalar(is_something=True)  # where a sparse matrix has its entries
        case "plot" | "style":
            return INERT
        case "dataset" if table.form is not Form.LOADER and (whole := _whole_of_subset(table)):
            return whole
    if (
        name in ACCESSORS
        or (table.form in (Form.SERIES, Form.ARRAY) and table.grain is Grain.ALL)
        or (name == "data" and has_marks(table.node))
    ):
        is_part_of_date = DATE in table.node.signals
        return table.holding(_undated(table)) if is_part_of_date else table.derived(table.form)
    return indexing.member(context, table, name)


def _whole_of_subset(table: Table) -> Table | None:
    for division in ancestors(table.history, Division)[-1:]:
        if table.sequence == (division.data.sequence, table.rows) and table.maker == division.data.maker:
            return division.data.copy()
    return None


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
    is_kept = table.form in (Form.POSITIONS, Form.DATASET, Form.LOADER)
    return replace(table, slots={}, form=table.form if is_kept else form or table.form)


def _same(context: Context, table: Table, args: Arguments) -> Value:
    if args.name == "astype" and "datetime" in (text_of(args["dtype"]) or ""):
        context.note_dates(table.rows, args.site)
        return table.shaped(DATE)
    if args.name == "cache" and isinstance(table.rows, Reshuffled):
        return table.with_rows(Reordered(table.rows))
    if args.name == "requires_grad_":
        context.networks.explaining.add(args.site.top)
    return converted(table)


def _reshape(context: Context, table: Table, args: Arguments) -> Value:
    first = items_of(args["shape"])[:1]
    keeps_rows = bool(first) and scalars.size_of(first[0]) == table.rows.size
    if first and constant(first[0]) == -1 and (filled := context.passes.one_entry_each.get(table.rows)):
        context.note(table.rows, *filled)
    is_recording = table.grain is Grain.ROW or context.is_of_this_pass(table)
    sizes = names_in(args.site.node.args[-1].value) if isinstance(args.site.node, cst.Call) and args.call.args else []
    is_recording &= not context.serves_a_sample and all(constant(each) != 1 for each in first)
    if is_recording and not has_marks(table.node) and any(map(guesses.is_window_size, sizes)):
        return converted(shifting.windows(context, table.some_columns(), args.site), Form.ARRAY)
    return converted(table if keeps_rows else shifting.unbundled(context, table, args.site), Form.ARRAY)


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


def _pop(context: Context, table: Table, args: Arguments) -> Value:
    if table.form is not Form.FRAME and table.grain is Grain.ALL and integer(args["item"]) is not None:
        return table.with_rows(table.rows.called(args.call.serial))  # each call takes another item off a list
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
        return replace(table.derived(), name=name) if name else _with_other_names(table, mapping)
    renamed = {old: new for old, value in mapping.slots.items() if (new := text_of(value))}
    return table.drop(renamed).with_columns(
        {new: node for old, new in renamed.items() if (node := table.columns.get(old))}
    )


def _with_other_names(table: Table, renamer: Value) -> Table:
    """A column that was read before is no longer known by its name."""
    return table.mixed() if is_none(renamer) else replace(table.mixed(), origin=object())


def _add_to_names(context: Context, table: Table, args: Arguments) -> Value:
    text = text_of(args["text"])
    if text is None or table.rest is not None:
        return replace(table.mixed(), columns=Columns({}))
    old = table.columns.as_dict()
    new = [f"{text}{name}" if args.name == "add_prefix" else f"{name}{text}" for name in old]
    stored: dict[Hashable, Node] = {
        name: Write(name, node, args.site) for name, node in zip(new, old.values(), strict=True)
    }
    return replace(table.derived(), columns=Columns(stored))


def _select_dtypes(context: Context, table: Table, args: Arguments) -> Value:
    kinds = args["include"].items if type(args["include"]) is List else [args["include"]]
    names = {(text_of(kind) or scalars.name_of(kind)).removesuffix("64") for kind in kinds}
    has_both = {"int", "float"} <= names or {"integer", "floating"} <= names
    left_out = {text_of(kind) or scalars.name_of(kind) for kind in items_of(args["exclude"])}
    drops_only_text = (
        args.is_set("exclude")
        and not args.is_set("include")
        and all(name.startswith(("object", "O", "category", "str", "datetime")) for name in left_out)
    )
    is_numeric = "number" in names or has_both or drops_only_text or args.name != "select_dtypes"
    return numeric(table) if is_numeric else replace(table.some_columns(), form=Form.FRAME)


def register(catalog: Catalog) -> None:
    same = "copy clone lazy collect to cpu cuda detach contiguous astype cast type type_as float long double int "
    same += "half bool round abs to_dict tocsr transpose swapaxes prefetch cache with_format set_format "
    same += "requires_grad_ droplevel with_options"
    catalog.method(same, "dtype=None", _same)
    arrays = "to_numpy as_matrix tolist to_list numpy ravel flatten squeeze unsqueeze view view_as expand_dims "
    catalog.method(arrays + "permute toarray todense", "", lambda context, table, args: converted(table, Form.ARRAY))
    catalog.method("to_frame to_pandas", "", lambda context, table, args: converted(table.as_frame(), Form.FRAME))
    catalog.method("reshape", "shape|newshape", _reshape)
    catalog.method("item", "", _item)
    catalog.method("size numel __len__", "dim=None", _size)
    catalog.method("add_prefix add_suffix", "prefix|suffix:text", _add_to_names)
    catalog.method("info hist boxplot plot bar barh scatter show set_title", "", lambda context, table, args: INERT)
    catalog.method("iterrows items iteritems itertuples keys values", "", _rows)
    catalog.method("pop", "item", _pop)
    catalog.method("get get_column", "key, default=None", _get)
    catalog.method("insert", "loc, column, value", _insert)
    catalog.method("assign", "", _assign)
    catalog.method("rename", "mapper|columns:columns", _rename)
    catalog.method("select_dtypes _get_numeric_data", "include=None, exclude=None", _select_dtypes)
