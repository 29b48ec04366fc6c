"""polars expressions, which have a value only on a frame."""

from collections.abc import Callable

from leakcheck.domain.lineage import blended
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import Call, Const, Range, Value, items_of, text_of
from leakcheck.interpreter import calls, expressions
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import indexing, writing
from leakcheck.libraries.tables.names import Names, column_keys, drop_columns, name_test, pick_columns
from leakcheck.workspace.syntax import Site


class Expression(Special):
    def __init__(self, on: Callable[[Table], Value], name: str | None = None) -> None:
        self.on = on
        self.name = name

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name in ("alias", "over"):
            return Expression(self.on, text_of(call.args[0]) if name == "alias" and call.args else self.name)

        def on(frame: Table) -> Value:
            keywords = {key: evaluated(value, frame) for key, value in call.keywords.items()}
            inner = Call(call.site, [evaluated(value, frame) for value in call.args], keywords)
            return calls.call_method(context.py, self.on(frame), name, inner)

        return Expression(on, self.name)

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return self

    def operate(self, context: Context, operator: str, left: Value, right: Value | None, site: Site) -> Value:
        if right is None:
            return Expression(
                lambda frame: context.py.semantics.operate(operator, self.on(frame), None, site), self.name
            )
        return Expression(
            lambda f: expressions.operate(context.py, operator, evaluated(left, f), evaluated(right, f), site),
            self.name,
        )


def evaluated(value: Value, frame: Table) -> Value:
    return value.on(frame) if type(value) is Expression else value


def _column(context: Context, args: Arguments) -> Value:
    names = args["name"]
    column = Expression(lambda frame: pick_columns(frame, names), text_of(names))
    return column if args.name in ("col", "all") else column.method(context, args.name, args.call.on())


def _exclude(context: Context, args: Arguments) -> Value:
    names = context.new_list(item for value in args.rest for item in items_of(value))
    return Expression(lambda frame: drop_columns(frame, names))


def _with_columns(context: Context, table: Table, args: Arguments) -> Table:
    listed = [item for value in args.call.args for item in items_of(value)]
    result = table
    for name, value in [*((getattr(each, "name", None), each) for each in listed), *args.call.keywords.items()]:
        computed = evaluated(value, table)
        result = (
            writing.written(context, result, Const(name), computed, args.site)
            if name
            else result.shaped(blended(computed.node))
        )
    return result


def _select(context: Context, table: Table, args: Arguments) -> Value:
    """Of polars, by columns. Of a Hugging Face data set, by rows."""
    first = args["key"]
    if type(first) is Range or (type(first) is Table and first.is_data):
        return indexing.pick_rows(context, table, first, args.site)
    listed = context.new_list(item for value in args.call.args for item in items_of(value))
    if column_keys(listed) is not None:
        return pick_columns(table, listed)
    if (
        type(first) is Expression
        and len(args.call.values) == 1
        and type(picked := first.on(table)) is Table
        and picked.form is Form.FRAME
    ):
        return picked
    return _with_columns(context, table, args).some_columns()


def _filter(context: Context, table: Table, args: Arguments) -> Value:
    if (not args.call.args and args.call.keywords.keys() & {"items", "like", "regex"}) or column_keys(args["key"]):
        if args.is_set("like") or args.is_set("regex"):
            return pick_columns(
                table, Names(table).matching(name_test("contains", text_of(args["like"]) or text_of(args["regex"])))
            )
        return pick_columns(table, args["key"] if args.call.args else args["items"])
    mask = evaluated(args["key"], table)
    is_mask = type(mask) is Table and mask.mask is not None
    return (
        indexing.pick_rows(context, table, mask, args.site)
        if is_mask
        else table.with_rows(table.rows.called(args.site))
    )


def register(catalog: Catalog) -> None:
    catalog.function("polars", "col all mean median std min max", "name", _column)
    catalog.function("polars", "exclude", "*columns", _exclude)
    catalog.method("with_columns", "", _with_columns)
    catalog.method("select", "indices:key", _select)
    catalog.method("filter", "function:key", _filter)
