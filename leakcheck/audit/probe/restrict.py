"""Repairs at run time, for code with no tidy rewrite: every statement stays, but learns from the other rows only."""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from .calls import Call, final
from .tables import Table, array, is_pandas, length, stack, take

STEP_FOR_FUNCTION = {
    "scale": "StandardScaler", "zscore": "StandardScaler", "minmax_scale": "MinMaxScaler",
    "maxabs_scale": "MaxAbsScaler", "robust_scale": "RobustScaler", "power_transform": "PowerTransformer",
    "quantile_transform": "QuantileTransformer",
}  # fmt: skip
APPLIES = {"fit_transform": "transform", "fit_predict": "predict"}


class Impossible(Exception):
    pass


def _is_grouped(receiver: Any) -> bool:
    return type(receiver).__name__ in ("SeriesGroupBy", "DataFrameGroupBy")


def subject(call: Call) -> Table:
    """The table that the call learns from."""
    if _is_grouped(call.receiver):
        return call.receiver.obj
    tables = (value for value in (call.receiver, *call.args, *call.kwargs.values()) if length(value) is not None)
    table = next(tables, None)
    if table is None:
        raise Impossible("it is not given a table")
    return table


def without(call: Call, is_held: Any) -> Any:
    """What the call gives for all rows when it learns nothing from the held-out ones."""
    keep, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    if _is_grouped(call.receiver):
        return _of_groups(call, is_held)
    if not len(held):
        return call.run()

    def part(value: Any, rows: Any = keep) -> Any:
        return take(value, rows) if length(value) == len(is_held) else value

    is_own_method = length(call.receiver) is not None
    function = getattr(part(call.receiver), call.name) if is_own_method else call.function
    fitting = Call(function, tuple(map(part, call.args)), {key: part(value) for key, value in call.kwargs.items()})
    table = subject(call)
    if not len(keep) and not is_own_method:
        raise Impossible("it is given none but held-out rows")
    if call.name in STEP_FOR_FUNCTION:
        return _as_step(call, table, keep)
    if call.name == "qcut":
        return _bins(call, fitting, table)
    result = fitting.run()
    if call.name in APPLIES:
        if not hasattr(call.receiver, APPLIES[call.name]):
            raise Impossible(f"{type(call.receiver).__name__} can't be applied to new rows")
        rest = getattr(call.receiver, APPLIES[call.name])(part(table, held))
        return take(stack([result, rest]), np.argsort(np.concatenate([keep, held])))
    if call.name in ("boxcox", "yeojohnson"):
        return call.function(table, result[1]), result[1]
    if call.name == "value_counts":
        # A value that only held-out rows have must still be found in the counts.
        return result.reindex(result.index.append(call.run().index.difference(result.index)), fill_value=0)
    return result


def _as_step(call: Call, table: Table, keep: Any) -> Any:
    from sklearn import preprocessing

    options = {key: value for key, value in call.kwargs.items() if key not in ("X", "a", "axis", "ddof", "nan_policy")}
    values = array(table).astype(float)
    as_matrix = values.reshape(len(values), -1)
    step = getattr(preprocessing, STEP_FOR_FUNCTION[call.name])(**options).fit(as_matrix[keep])
    result, original = step.transform(as_matrix).reshape(values.shape), call.run()
    return original * 0 + result if is_pandas(original) else result


def _bins(call: Call, fitting: Call, table: Table) -> Any:
    import pandas

    fitting.kwargs["retbins"] = True
    binned, edges = fitting.run()
    names = binned.dtype.categories if hasattr(binned.dtype, "categories") else False
    result = pandas.cut(table, [-np.inf, *edges[1:-1], np.inf], labels=names)
    return (result, edges) if call.kwargs.get("retbins") else result


def _of_groups(call: Call, is_held: Any) -> Any:
    """Held-out values are blanked, which pandas passes over, so the result keeps every group and row."""
    import pandas

    groups, table = call.receiver, call.receiver.obj
    operation = call.get(0, "func") if call.name in ("transform", "agg", "aggregate") else call.name
    if operation in ("size", len):
        counts = pandas.Series((~is_held).astype(int), table.index).groupby(_grouper(groups))
        return counts.transform("sum") if call.name == "transform" else counts.sum()
    blanked = copy.copy(groups)
    blanked._cache = {}
    blanked.obj = table.mask(np.broadcast_to(is_held, table.shape[::-1]).T)
    result = getattr(blanked, call.name)(*call.args, **call.kwargs)
    # A group with no other rows gets the statistic of all the other rows.
    if table.ndim == 1 and result.ndim == 1 and isinstance(operation, str):
        overall = getattr(blanked.obj, operation)()
    else:
        overall = result.mean(numeric_only=True)
    return result.mask(result.isna() & call.run().notna(), overall, axis=None if result.ndim == 1 else 1)


def _grouper(groups: Any) -> Any:
    return groups._grouper if hasattr(groups, "_grouper") else groups.grouper


@contextlib.contextmanager
def resampling_each_fit(call: Call, samplers: list[Any]) -> Iterator[None]:
    """Resample what the final model is fitted on, also inside cross-validation, which fits copies of it."""
    kind = type(final(call.model))
    original, was_own, depth = kind.fit, "fit" in vars(kind), 0

    def fit(self: Any, X: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        features = kwargs.pop("x", X)
        for sampler in [] if depth else samplers:
            features, y = sampler.fit_resample(features, y)
        depth += 1
        try:
            return original(self, features, y, *args, **kwargs)
        finally:
            depth -= 1

    kind.fit = fit
    if type(call.receiver) is kind:
        call.function = getattr(call.receiver, call.name)
    try:
        yield
    finally:
        if was_own:
            kind.fit = original
        else:
            del kind.fit
