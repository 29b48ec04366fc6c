"""Statistics written by hand, and the function forms of learning steps."""

from copy import copy

from leakcheck.catalog import Kind
from leakcheck.flow.data import Applied, Data, Form, as_data, tables_in, without_columns
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import Column, Flag, How, Learned, Loop, Marks, Prediction, Score, of_type
from leakcheck.flow.values import NONE, Call, Scalar, Seq, Value, constant, text_of

LABELS = {
    "mean": "mean", "nanmean": "mean", "average": "mean", "median": "median", "nanmedian": "median", "mode": "mode",
    "std": "standard deviation", "nanstd": "standard deviation", "stdev": "standard deviation", "var": "variance",
    "min": "minimum", "nanmin": "minimum", "amin": "minimum", "max": "maximum", "nanmax": "maximum", "amax": "maximum",
    "quantile": "quantile", "nanquantile": "quantile", "percentile": "percentile", "nanpercentile": "percentile",
    "ptp": "range", "iqr": "range", "value_counts": "frequency", "describe": "summary",
}  # fmt: skip
REDUCTIONS = frozenset({"mean", "average", "nanmean", "sum"})
AXIS_POSITION = dict.fromkeys(("quantile", "nanquantile", "percentile", "nanpercentile"), 1)


def statistic(machine: Machine, data: Data, label: str, call: Call, about: frozenset[str] | None = None) -> Learned:
    learned = Learned(call, machine.now(), label, data)
    learned.is_statistic = True
    learned.about = frozenset(mark.name for mark in of_type(data.marks, Column)) if about is None else about
    return learned


def carried(data: Data) -> Marks:
    """The marks that a reduction of the data keeps."""
    return frozenset(
        mark for mark in data.marks if isinstance(mark, Score | Loop) or (data.is_summary and isinstance(mark, Learned))
    )


def note_reduction(value: Value, call: Call) -> None:
    for score in of_type(value.marks, Score):
        if score.how is How.BY_HAND and score.reduced_at is None and isinstance(value, Data) and not value.single:
            score.reduced_at = call.site


def across_columns(name: str, call: Call) -> bool:
    axis = call.get(AXIS_POSITION.get(name, 0), "axis", "dim")
    if isinstance(axis, Seq):
        return all(constant(item) != 0 for item in axis.items)
    return constant(axis) in (1, 2, 3, -1, "columns") and name not in ("value_counts", "describe")


@Machine.table_methods.on(*LABELS, "sum count prod norm count_nonzero argmax argmin idxmax idxmin")
def _reduce(machine: Machine, data: Data, name: str, call: Call) -> Value:
    if data.single or across_columns(name, call):
        return data.holding(data.marks if data.rest is None else without_columns(data.marks), computed=True)
    if name in REDUCTIONS:
        note_reduction(data, call)
    marks = carried(data)
    # The share of missing values, the latest date and the mean error describe the data; they teach a model nothing.
    describes = data.condition or data.is_index or Flag.DATE in data.marks or of_type(data.marks, Score)
    if name in LABELS and not describes and not of_type(data.marks, Prediction):
        marks |= {statistic(machine, data, LABELS[name], call)}
    return Scalar(marks)


@Machine.functions.on("any.Counter any.bincount")
def _count(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0))
    return _reduce(machine, data, "value_counts", call.with_args()) if data and data.name else Scalar()


@Machine.table_methods.on("corr corrwith corrcoef")
def _correlation(machine: Machine, data: Data, name: str, call: Call) -> Value:
    others = tables_in(call)
    learned = statistic(machine, data, "correlation with the target", call, frozenset())
    learned.needs_target = True
    if others:
        learned.about = frozenset(mark.name for table in (data, *others) for mark in of_type(table.marks, Column))
        learned.supervised = name == "corrwith" and others[0].name is None
    return Scalar(frozenset({learned}))


def narrow(value: Scalar, key: Value) -> Scalar:
    """An item of a statistic. A column of a correlation matrix is the correlation with that column."""
    name, marks = text_of(key), value.marks | without_columns(key.marks)
    for learned in of_type(value.marks, Learned):
        if name is not None and learned.needs_target and not learned.about:
            column = copy(learned)
            column.about = frozenset({name})
            marks = marks - {learned} | {column}
    return Scalar(marks, is_item=value.is_item)


@Machine.functions.on("any.qcut")
def _quantile_bins(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0, "x"))
    return data.marked({statistic(machine, data, "quantile", call)}, computed=True) if data else Scalar()


@Machine.functions.on(Kind.STEP_FUNCTION)
def _step_function(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0, "X", "a", "x", "array"))
    if data is None:
        return Scalar((call.get(0) or NONE).marks)
    function = name.rpartition(".")[2]
    finds_lambda = function in ("boxcox", "yeojohnson")
    if data.single or constant(call.keywords.get("axis")) in (1, -1) or (finds_lambda and call.get(1, "lmbda")):
        return data.derive()
    learned = Learned(call, machine.now(), function, data)
    result = data.marked({learned}, content=Applied(learned, call, data.snapshot()))
    if name.partition(".")[0] != "scipy":
        result.form = Form.ARRAY
    return Seq([result, Scalar(frozenset({learned}))]) if finds_lambda else result


@Machine.functions.on(Kind.SUPERVISED_FUNCTION)
def _test_against_target(machine: Machine, name: str, call: Call) -> Value:
    tables = tables_in(call)
    if not tables:
        return Scalar()
    learned = statistic(machine, tables[0], f"`{name.rpartition('.')[2]}` score", call)
    learned.supervised = True
    return Scalar(frozenset({learned}))
