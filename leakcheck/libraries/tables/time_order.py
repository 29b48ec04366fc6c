"""Signs of time order, and values that are read from earlier or later rows."""

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import DATE, Added, Write, joined
from leakcheck.domain.operations import FAR
from leakcheck.domain.rows import Drawn
from leakcheck.domain.sizes import ONE, Size
from leakcheck.domain.tables import Form, Grain, Table, Whole
from leakcheck.domain.values import NONE, Bound, Call, List, Scalar, Symbol, Value, integer, is_none, text_of
from leakcheck.libraries.context import Catalog, Context, Function, Special
from leakcheck.libraries.python.scalars import size_of
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.arrays import elementwise
from leakcheck.libraries.tables.conversion import as_table, data_in, required, tables_in
from leakcheck.libraries.tables.names import column_keys, pick_columns
from leakcheck.libraries.tables.shifting import back_filled, moved, windows
from leakcheck.libraries.tables.statistics import along_columns
from leakcheck.workspace.syntax import Site

BACKWARDS = ("bfill", "backfill", "backward", "nearest")


class Rolling(Special):
    """A window object, whose statistics stay row by row."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def method(self, context: Context, name: str, call: Call) -> Value:
        names = (
            column_keys(call.args[0])
            if name in ("agg", "aggregate") and call.args and type(call.args[0]) is List
            else None
        )
        if names and self.table.name is not None:
            return self.table.select([]).with_columns({each: Write(each, self.table.node, call.site) for each in names})
        is_fill = name in BACKWARDS or name == "interpolate"
        return back_filled(context, self.table, call.site) if is_fill else self.table.derived()

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return Rolling(pick_columns(self.table, key))

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return Bound(self, name) if self.table.name is not None else Rolling(self.table.column(name))


class ForwardWindow(Special):
    pass


def offsets(periods: Value, sign: int = -1) -> tuple[int, int]:
    """Where the values of `shift(periods)` come from."""
    found = []
    for each in periods.items if type(periods) is List and periods.items else [periods]:
        number = integer(each)
        found += [sign * n for n in ([number] if number is not None else _bounds(size_of(each)))]
    return min(found), max(found)


def _bounds(periods: Size) -> tuple[int, int]:
    """An unknown number is taken to be positive, unless it is a loop's counter that ends at zero."""
    loops = [each.loop for each in periods.unknowns if isinstance(each, Symbol) and each.loop and each.loop.bounds]
    ends_at_zero = any(loop.bounds and loop.bounds[0].is_negative and loop.bounds[1].at_most(ONE) for loop in loops)
    return (-1, -FAR) if periods.is_negative != ends_at_zero else (1, FAR)


def _shift(context: Context, table: Table, args: Arguments) -> Value:
    if (
        table.grain is Grain.BATCH
        or (table.grain is Grain.ROW and table.form is not Form.FRAME and args.name in ("diff", "roll"))
        or args.constant("axis") in (1, -1, "columns")
    ):
        return table.derived()
    if args.name == "roll" and table.name is None and not table.columns:
        return table.derived()  # on bare arrays it is a way to build windows
    low, high = offsets(args["periods"])
    if args.name in ("shift", "roll"):
        return replace(moved(context, table, args.site, f"`{args.name}`", low, high), is_computed=table.is_computed)
    if args.qualified:
        return table.with_rows(table.rows).mixed()
    return moved(context, table, args.site, f"`{args.name}`", min(low, 0), max(high, 0))


def _rolling(context: Context, table: Table, args: Arguments) -> Value:
    width = integer(args["window"])
    if type(args["window"]) is ForwardWindow:
        windowed = moved(context, table, args.site, "a forward window", 0, FAR)
    elif args.is_set("center") and type(args["center"]) is not Scalar:
        windowed = moved(context, table, args.site, "a centred window", -(width or FAR) // 2, ((width or 3) - 1) // 2)
    else:
        is_open = text_of(args["closed"]) in ("left", "neither")
        low = 1 - width if width and args.name.startswith("rolling") else -FAR
        windowed = moved(context, table, args.site, f"`{args.name}`", low - is_open, -is_open)
    return windowed if "_" in args.name or args.name.startswith("cum") else Rolling(windowed)


def _back_fill(context: Context, table: Table, args: Arguments) -> Value:
    if args.constant("axis") in (1, "columns") or text_of(args["method"]) in ("pad", "ffill"):
        return table.derived()
    return back_filled(context, table, args.site, "interpolation" if args.name == "interpolate" else "back-filling")


def _new_frequency(context: Context, table: Table, args: Arguments) -> Value:
    if table.form in (Form.OPAQUE, Form.ARRAY) or table.grain is Grain.BATCH:
        return table.with_rows(table.rows)
    if args.name != "reindex":
        context.note(table.rows, args.site)
    regular = replace(
        table.with_rows(Drawn(table.rows) if args.name == "resample" else table.rows), variable=table.variable
    )
    if text_of(args["method"]) in BACKWARDS:
        return back_filled(context, regular, args.site)
    if not is_none(args["columns"]):
        return pick_columns(table, args["columns"])
    return Rolling(regular) if args.name == "resample" else regular


def _dates(context: Context, args: Arguments) -> Value:
    table = as_table(context, args["arg"])
    if args.name.endswith("_range"):
        return replace(Table.of(None, Form.SERIES, DATE), whole=Whole.NONE)
    if table is None or not (table.is_data or table.name):
        return Scalar(DATE, context.graph.symbol(args["arg"].fingerprint), size_of(args["arg"]))
    context.note_dates(table.rows, args.site)
    return table.shaped(DATE)


def _merge_as_of(context: Context, args: Arguments) -> Value:
    left, right = required(context, args["left"]), required(context, args["right"])
    context.note(left.rows, args.site)
    added = right.as_frame()
    if text_of(args["direction"]) in ("forward", "nearest"):
        added = moved(context, added, args.site, "a forward `merge_asof`", 0, FAR)
    merged = left.with_columns(added.columns.as_dict())
    return replace(merged, rest=joined(left.rest, Added(added.rest))) if added.rest else merged


def whole_series(label: str) -> Function:
    """For a filter or a decomposition, each of whose values depends on the whole series."""

    def handler(context: Context, args: Arguments) -> Value:
        axis = args.call.keywords.get("axis", NONE)
        is_along_rows = integer(axis) == 0
        tables = (tables_in if is_along_rows else data_in)(context, args.call.values)
        if not tables or tables[-1].grain is not Grain.ALL or along_columns(axis):
            return tables[-1].derived() if tables else Scalar()
        is_a_series = is_along_rows and not context.is_of_this_pass(tables[-1])
        filtered = moved(context, tables[-1], args.site, label, -FAR, FAR, in_time=is_a_series)
        return replace(filtered, form=Form.UNKNOWN)

    return handler


def _of_a_column(label: str, low: int, high: int) -> Function:
    """For a filter that is also applied along each row of an array, where it mixes no rows."""

    def handler(context: Context, args: Arguments) -> Value:
        column = as_table(context, args["a"])
        is_two_way = args.name != "convolve" or args.constant("mode") == "same"
        if column is None or column.grain is not Grain.ALL or not isinstance(column.name, str) or not is_two_way:
            return elementwise(context, args)
        return replace(moved(context, column, args.site, label, low, high), form=Form.ARRAY, name=None)

    return handler


def register(catalog: Catalog) -> None:
    catalog.method("shift diff pct_change", "periods|n=1, freq=None, axis=None", _shift)
    catalog.method("roll", "shift|shifts:periods, axis|dims=None", _shift)
    statistics = " ".join(
        f"rolling_{name}" for name in ("mean", "std", "sum", "min", "max", "median", "var", "quantile")
    )
    catalog.method(f"rolling {statistics}", "window|window_size, min_periods=None, center=False", _rolling)
    catalog.method("expanding ewm ewm_mean cum_sum", "", _rolling)
    catalog.method("bfill backfill backward_fill", "", _back_fill)
    catalog.method("interpolate", "method=None", _back_fill)
    catalog.method("resample reindex", "rule", _new_frequency)
    catalog.method("asfreq", "freq, method=None", _new_frequency)
    catalog.method("sliding_window_view unfold", "", lambda context, table, args: windows(context, table, args.site))
    catalog.function(
        "pandas", "to_datetime date_range DatetimeIndex period_range bdate_range", "arg|start|data", _dates
    )
    catalog.function("pandas", "merge_asof", "left, right", _merge_as_of)
    catalog.function("pandas", "FixedForwardWindowIndexer", "", lambda context, args: ForwardWindow())
    catalog.function("numpy scipy", "fft rfft", "a|x", _of_a_column("a Fourier transform", -FAR, FAR))
    catalog.function("numpy", "convolve", "a, v, mode='full'", _of_a_column("a centred convolution", -FAR, FAR))
    catalog.function("numpy", "gradient", "f:a", _of_a_column("a central difference", -1, 1))
