"""Reductions, and the statistics and learning steps that are written as functions."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import DATE, NOTHING, Loop, Node, ancestors, blended, has_marks, joined, loops_in, signals
from leakcheck.domain.operations import Comparison, Division, How, Learning, Score
from leakcheck.domain.rows import Masked
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import Call, List, Scalar, Value, constant, is_none, text_of, tuple_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.learning import choices, scores
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.arithmetic import binary
from leakcheck.libraries.tables.conversion import as_table, required, tables_in
from leakcheck.workspace.syntax import Site

LABELS = {
    "mean": "mean", "nanmean": "mean", "average": "mean", "fmean": "mean", "reduce_mean": "mean", "median": "median",
    "nanmedian": "median", "mode": "mode", "std": "standard deviation", "nanstd": "standard deviation",
    "stdev": "standard deviation", "var": "variance", "nanvar": "variance", "min": "minimum", "nanmin": "minimum",
    "amin": "minimum", "max": "maximum", "nanmax": "maximum", "amax": "maximum", "ptp": "range", "iqr": "range",
    "value_counts": "frequency", "describe": "summary", "quantile": "quantile", "nanquantile": "quantile",
    "percentile": "percentile", "nanpercentile": "percentile",
}  # fmt: skip
EXTREMES = frozenset(name for name, label in LABELS.items() if label in ("minimum", "maximum"))
PICKERS = frozenset({"argmax", "argmin", "idxmax", "idxmin", "nanargmax", "nanargmin"})
MAX_SINGLED_OUT = 3


def learn(context: Context, learning: Learning) -> Learning:
    """Record it. Inside the `fit` of one of the user's transformers, it is that step that learns."""
    if context.own_step:
        step, call = context.own_step
        learning = replace(learning, site=call.site, call=call, step=step, label=step.label, is_statistic=False)
    context.learnings.append(learning)
    return learning


def statistic(context: Context, table: Table, label: str, call: Call, others: Sequence[Table] = ()) -> Learning:
    """Not yet recorded."""
    about = joined(*map(singled_out, (table, *others)))
    inputs = (blended(table.node),)
    return Learning(
        call.site,
        context.py.now(),
        inputs,
        label=label,
        data=context.opened(table),
        call=call,
        is_statistic=True,
        about=about,
        may_be_of_one_row=table.rows.purpose is None and any(not loop.is_unrolled for loop in loops_in(table.node)),
    )


def singled_out(table: Table) -> Node:
    """The few columns that it is, and the column by whose value its rows were picked."""
    is_narrow = (
        table.name is not None
        or table.form is Form.SERIES
        or (table.rest is None and len(table.columns.as_dict()) <= MAX_SINGLED_OUT)
    )
    masks = ancestors(table.history, Division)[-1:] if isinstance(table.rows, Masked) and table.rows.mask.equals else []
    return joined(table.node if is_narrow else NOTHING, *[division.by for division in masks])


def along_columns(axis: Value) -> bool:
    """Whether it says to work within each row."""
    if type(axis) is List:
        return all(constant(item) != 0 for item in axis.items)
    return not is_none(axis) and constant(axis) not in (0, "index", "rows") and type(axis) is not Scalar


def reduce(context: Context, table: Table, args: Arguments) -> Value:
    name, axis = args.name, args["axis"]
    if name in EXTREMES and (other := as_table(context, axis)) and other.is_data:
        return binary(context, name, table, other, args.site)
    node = table.node
    if name == "count" and table.is_summary and not signals(node, Score):
        return Scalar(is_something=True)  # how many values there are only describes the table
    if (
        signals(node, Score)
        and not signals(node, Comparison)
        and not (scores.is_predicted(node) and along_columns(axis))
    ):
        return _of_scores(context, table, args)
    if along_columns(axis) or (table.grain is Grain.ROW and table.form is not Form.FRAME):
        within_row = table.holding(
            node if table.rest is None or table.name is not None or table.grain is Grain.ROW else blended(node)
        )
        within_row = replace(within_row, is_computed=True)
        is_pair = name in ("max", "min", "median") and args.qualified.startswith("torch")
        return tuple_of(within_row, within_row.copy()) if is_pair and not is_none(axis) else within_row
    if name not in PICKERS and (score := scores.reduced(context, table, args.call, name)):
        return score
    if scores.is_predicted(node):
        # Along an axis, this averages several predictions of each row.
        is_per_row = not is_none(axis) or name in PICKERS
        return table.holding(node) if is_per_row else Scalar(node, is_something=True)
    if table.grain is Grain.BATCH:
        return table.holding(blended(node))
    describes = table.mask is not None or table.form is Form.POSITIONS or DATE in node.signals or table.is_blank
    describes |= isinstance(table.name, str) and guesses.is_moment(table.name)
    function = context.py.frames[-1].function
    describes |= context.in_library and not (function and guesses.prepares_data(function.qualified_name))
    describes |= context.serves_a_sample
    is_column_sum = name == "sum" and constant(axis) == 0 and not table.is_summary
    if (name in LABELS or is_column_sum) and not describes:
        learning = statistic(context, table, LABELS.get(name, name), args.call)
        if _is_of_a_product(args.site.node):
            learning = replace(learning, about=joined(learning.about, node))
        # Sums rank features where the rows are one class's, or were multiplied by the labels.
        if not is_column_sum or learning.about is not NOTHING:
            return Scalar(learn(context, replace(learning, needs_target=is_column_sum)), is_something=True)
    return Scalar(blended(node) if table.is_summary else joined(*signals(node, Loop)), is_something=True)


def _is_of_a_product(call: cst.CSTNode) -> bool:
    """As `(X * y).mean(0)` and `np.mean(X * y, 0)` are."""
    return any(
        isinstance(each, cst.BinaryOperation) and isinstance(each.operator, cst.Multiply) for each in _operands(call)
    )


def _operands(call: cst.CSTNode) -> list[cst.CSTNode]:
    """What a reduction may be of: its receiver, or its first argument."""
    if not isinstance(call, cst.Call):
        return []
    receivers = [call.func.value] if isinstance(call.func, cst.Attribute) else []
    return [*receivers, *(each.value for each in call.args[:1])]


def _is_of_a_stretch(curve: Table, call: cst.CSTNode) -> bool:
    """The best precision at some recall or more is a metric."""
    is_curve = any(each.how is How.CURVE for each in signals(curve.node, Score))
    return is_curve and any(isinstance(each, cst.Subscript) and not choices.is_sliced(each) for each in _operands(call))


def _of_scores(context: Context, table: Table, args: Arguments) -> Value:
    node = table.node
    if not table.sure and choices.is_validated_alongside(context, choices.scores_in(context, node)):
        return Scalar(is_something=True)  # a column of a log, and we lost which score it holds
    if args.name in PICKERS:
        node = joined(node, choices.choose(context, choices.scores_in(context, node), args.site))
    elif args.name in EXTREMES and not _is_of_a_stretch(table, args.site.node):
        node = joined(node, choices.best_of(context, node, args.site))
    return Scalar(node, is_something=True)


def _aggregate(context: Context, table: Table, args: Arguments) -> Value:
    function = args["func"]
    named = function.items[0] if type(function) is List and function.items else function
    name = text_of(named) or scalars.name_of(named)
    return context.table_method(
        table, name if name in LABELS else "sum", Call(args.site, [args["axis"]] * ("quantile" not in name))
    )


def _correlation(context: Context, table: Table, args: Arguments) -> Value:
    others = tables_in(context, args.call.values)
    if (
        score := others
        and not scores.is_inner_working(context)
        and scores.of_arguments(context, args.call.on(table, *others), How.METRIC, args.name, True)
    ):
        return score
    if table.grain is not Grain.ALL:
        return table.holding(blended(table.node))
    learning = statistic(context, table, "correlation with the target", args.call, others)
    return Scalar(learn(context, replace(learning, needs_target=True, about=learning.about if others else NOTHING)))


def product_over_rows(context: Context, left: Value, right: Value, site: Site) -> Value:
    """`X.T @ y` is a covariance by hand."""
    tables = tables_in(context, [left, right])
    if len(tables) < 2 or any(table.grain is not Grain.ALL or has_marks(table.node) for table in tables):
        return binary(context, "MatrixMultiply", left, right, site)
    learning = statistic(context, tables[0], "product with the target", Call(site, [left, right]))
    return Scalar(learn(context, replace(learning, needs_target=True, about=tables[1].node)), is_something=True)


def statistical_test(context: Context, args: Arguments) -> Value:
    """It reads the labels if it is given them, or rows that they picked."""
    tables = tables_in(context, args.call.values)
    if score := scores.of_arguments(context, args.call, How.METRIC, args.name, True):
        return score
    if not tables or tables[0].grain is not Grain.ALL:
        return tables[0].holding(blended(tables[0].node)) if tables else Scalar()
    learning = statistic(context, tables[0], f"`{args.name}` score", args.call, tables[1:])
    return Scalar(learn(context, replace(learning, needs_target=True)))


def score_against_labels(context: Context, args: Arguments) -> Value:
    learning = statistic(context, required(context, args["X"]), f"`{args.name}` score", args.call)
    return Scalar(learn(context, replace(learning, reads_labels=True)))


def step_function(context: Context, args: Arguments) -> Value:
    """As `scale(X)`. Given its parameters, or told to work by row, it learns nothing."""
    table = as_table(context, args["X"])
    if table is None:
        return Scalar(args["X"].node)
    is_known = not is_none(args["parameters"]) or args.constant("method") == "dense"
    if is_known or along_columns(args["axis"]) or table.grain is Grain.BATCH or scores.is_predicted(table.node):
        return table.shaped(blended(args["parameters"].node))
    inputs = (blended(table.node),)
    learning = learn(
        context,
        Learning(args.site, context.py.now(), inputs, label=args.name, data=context.opened(table), call=args.call),
    )
    result = replace(
        table.shaped(learning),
        form=Form.ARRAY
        if args.qualified.startswith("sklearn")
        else Form.UNKNOWN
        if table.form is Form.OPAQUE
        else table.form,
    )
    returns_parameters = args.name in ("boxcox", "yeojohnson") or args.is_set("return_params")
    return tuple_of(result, Scalar(learning, is_something=True)) if returns_parameters else result


def _quantile_bins(context: Context, args: Arguments) -> Value:
    table = required(context, args["x"])
    learning = replace(
        statistic(context, table, "quantile", args.call),
        about=table.node if table.name is not None and not table.columns else NOTHING,
    )
    return replace(table.shaped(learn(context, learning)), is_computed=True)


def _rank(context: Context, table: Table, args: Arguments) -> Value:
    if table.grain is not Grain.ALL or table.is_summary or has_marks(table.node) or along_columns(args["axis"]):
        return table.derived()
    return replace(table.shaped(learn(context, statistic(context, table, "rank", args.call))), is_computed=True)


def _decomposition(context: Context, table: Table, args: Arguments) -> Value:
    if table.grain is not Grain.ALL or has_marks(table.node) or context.in_library:
        return table.derived()
    label = "covariance" if args.name == "cov" else "decomposition"
    learned = Scalar(learn(context, statistic(context, table, label, args.call)), is_something=True)
    return learned if args.name == "cov" else tuple_of(table.holding(learned.node), learned, learned)


def _count(context: Context, args: Arguments) -> Value:
    table = as_table(context, args["iterable"])
    return context.table_method(table, "value_counts", args.call.on()) if table and table.name else Scalar()


def _frequency(context: Context, table: Table, args: Arguments) -> Value:
    note_groups(context, table, args)
    return (
        reduce(context, table, args)
        if args.name == "value_counts"
        else table.derived()
        if table.grain is not Grain.ALL
        else _distinct(table)
    )


def _distinct(table: Table) -> Value:
    return Scalar(blended(table.node) if table.is_summary else NOTHING, name=str(table.name or ""), is_something=True)


def note_groups(context: Context, column: Table, args: Arguments) -> None:
    """Counting an entity's ids shows that they repeat."""
    if (
        isinstance(column.name, str)
        and guesses.is_entity(column.name)
        and args.name == "value_counts"
        and column.name.lower() != "subject"
    ):
        context.note(column.rows, args.site, column.name)


def register(catalog: Catalog) -> None:
    quantiles = "quantile nanquantile percentile nanpercentile"
    plain = LABELS.keys() - {*quantiles.split(), "value_counts", "describe"}
    catalog.method(
        " ".join([*plain, *PICKERS]) + " sum nansum count prod count_nonzero reduce_sum", "axis|dim|dims=None", reduce
    )
    catalog.method("norm", "p|ord=None, axis|dim=None", reduce)
    catalog.method(quantiles, "q, axis|dim=None", reduce)
    catalog.method("describe", "", reduce)
    catalog.method("value_counts unique nunique skew kurt kurtosis memory_usage", "", _frequency)
    catalog.method("agg aggregate", "func, axis=None", _aggregate)
    catalog.method("corr corrwith corrcoef", "", _correlation)
    catalog.method("rank", "axis=None", _rank)
    catalog.method("cov svd", "", _decomposition)
    catalog.function("pandas", "qcut", "x, q", _quantile_bins)
    catalog.function("collections", "Counter", "iterable", _count)
    catalog.function("numpy", "bincount", "x:iterable", _count)
