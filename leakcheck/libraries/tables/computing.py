"""Methods of tables that compute new values: filling, testing, applying a function, merging."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    NOTHING,
    Loop,
    blended,
    joined,
    signals,
)
from leakcheck.domain.operations import Merging, Thinning, latest_learnings
from leakcheck.domain.rows import Mask, related
from leakcheck.domain.tables import Form, Grain, Table, Whole
from leakcheck.domain.values import (
    NONE,
    Bound,
    Call,
    Dict,
    Function,
    List,
    Native,
    Ref,
    Scalar,
    Value,
    lineage_of,
    text_of,
)
from leakcheck.interpreter import calls
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arithmetic
from leakcheck.libraries.tables.conversion import as_table
from leakcheck.libraries.tables.frames import converted
from leakcheck.libraries.tables.names import column_keys
from leakcheck.libraries.tables.shifting import back_filled
from leakcheck.libraries.tables.statistics import along_columns, product_over_rows
from leakcheck.libraries.tables.time_order import BACKWARDS

OPERATORS = {
    "eq": "Equal", "equal": "Equal", "ne": "NotEqual", "not_equal": "NotEqual", "lt": "LessThan", "le": "LessThanEqual",
    "gt": "GreaterThan", "ge": "GreaterThanEqual", "logical_and": "BitAnd", "logical_or": "BitOr",
}  # fmt: skip


def _fill(context: Context, table: Table, args: Arguments) -> Value:
    method = text_of(args["method"])
    if method in BACKWARDS:
        return back_filled(context, table, args.site)
    if method in ("mean", "min", "max"):
        return table.shaped(context.table_method(table, method, args.call.on()).node)
    if args.name == "replace" and any(scalars.name_of(each) == "nan" for each in args.call.values[1:]):
        return table.derived()  # it only marks values as missing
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
    other = args["other"]
    is_inner = args.name in ("dot", "matmul")
    if is_inner and type(other) is Table and other.rows is table.rows and (table.name is None) != (other.name is None):
        features, column = (table, other) if table.name is None else (other, table)
        return product_over_rows(context, features, column, args.site)
    return arithmetic.binary(context, OPERATORS.get(args.name, args.name), table, other, args.site)


def _mask_of(table: Table, mask: Mask) -> Table:
    return replace(table.derived(), mask=mask, is_computed=True)


def _test(context: Context, table: Table, args: Arguments) -> Value:
    if args.name in ("all", "any") and not along_columns(args["axis"]) and table.grain is not Grain.ROW:
        return Scalar(
            blended(table.node)
            if table.is_summary
            else joined(*signals(table.node, Loop), *latest_learnings(table.node) if table.mask else ())
        )
    if args.name == "duplicated":
        names = column_keys(next(iter(args.call.values), NONE)) or [table.name]
        event = Thinning(args.site, context.py.now()) if guesses.is_lone_entity(names) else NOTHING
        return _mask_of(table.with_rows(table.rows, event).holding(blended(table.node)), Mask(args.site))
    is_null = "null" in args.name or "na" in args.name
    key = "null" if is_null else tuple(value.fingerprint for value in args.call.values), table.origin
    is_check = is_null or args.name == "isfinite" or bool(table.mask and table.mask.is_check)
    mask = Mask(key, "not" in args.name, is_check=is_check)
    return _mask_of(table.shaped(blended(lineage_of(args.call.values))), mask)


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
    return _mask_of(
        table.shaped(joined(*learned)), Mask(("isin", table.origin, members.fingerprint), args.is_set("invert"))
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
    before = len(context.passes.statistics_tested)
    result = calls.call(context.py, function, Call(args.site, [argument, *extra], keywords))
    tested = blended(*context.passes.statistics_tested[before:])
    if by_column or args.name == "transform":
        return result.derived(table.form) if type(result) is Table else Scalar(result.node)
    if not by_row:
        return replace(table.shaped(joined(result.node, tested)), is_computed=True, shaped_at=None)
    if type(result) is Table and result.name is None and result.whole is not Whole.NONE:
        return replace(result.derived(table.form), rows=table.rows, grain=table.grain)
    return replace(table.holding(joined(result.node, tested), Form.SERIES), is_computed=True)


def _pipe(context: Context, table: Table, args: Arguments) -> Value:
    return calls.call(context.py, args["func"], Call(args.site, [table, *args.call.args[1:]], args.call.keywords))


def _merge(context: Context, table: Table, args: Arguments) -> Value:
    other = as_table(context, args["right"])
    if other is None:
        return table.shaped(blended(args["right"].node))
    if table.is_summary and not other.is_summary and other.is_data:
        table, other = other, table
    if other.is_summary and not table.is_summary:
        other = other.drop(column_keys(args.call.keywords.get("on", NONE)) or ())
        if (
            other.rest is None
            and "suffixes" not in args.call.keywords
            and not any(name in table.columns for name in other.columns.as_dict())
        ):
            merged = table.with_columns({name: blended(node) for name, node in other.columns.as_dict().items()})
        else:  # the names of what it brings may change
            merged = replace(table.derived(Form.FRAME), rest=joined(table.rest, blended(other.node)))
        return merged if text_of(args["how"]) == "left" else merged.with_rows(merged.rows)
    merged = replace(table.as_frame().beside(other.as_frame()), form=Form.FRAME)
    event = Merging(args.site, context.py.now())
    return merged if args.name == "join" and table.sequence == other.sequence else merged.with_rows(merged.rows, event)


def _evaluate(context: Context, table: Table, args: Arguments) -> Value:
    return (
        table.holding(blended(table.node), Form.SERIES) if "=" not in (text_of(args["expr"]) or "=") else table.mixed()
    )


def register(catalog: Catalog) -> None:
    catalog.method("fillna fill_null fill_nan", "value=None, method|strategy=None", _fill)
    catalog.method("replace clip where mask combine_first nan_to_num clamp ffill", "", _fill)
    arithmetic_names = "add sub subtract mul multiply div divide truediv pow dot matmul mm"
    catalog.method(" ".join([arithmetic_names, *OPERATORS]), "other", _operator)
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
