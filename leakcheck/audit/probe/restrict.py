"""Learn from the training rows: every statement stays put, but its fit or statistic sees the other rows only."""

import copy
import sys
from typing import Any

import numpy as np

from .calls import Call
from .records import Impossible
from .rows import Rows, Tags, among, look_up
from .session import Session
from .tables import Table, array, digest, is_frame, is_pandas, length, stack, take

STEP_FOR_FUNCTION = {
    "scale": "StandardScaler", "zscore": "StandardScaler", "minmax_scale": "MinMaxScaler",
    "maxabs_scale": "MaxAbsScaler", "robust_scale": "RobustScaler", "power_transform": "PowerTransformer",
    "quantile_transform": "QuantileTransformer",
}  # fmt: skip
APPLIES = {"fit_transform": "transform", "fit_predict": "predict"}


class Restrictor:
    def __init__(self, session: Session, siblings: Tags) -> None:
        self.session, self._siblings = session, siblings
        self._twins: dict[tuple[Any, ...], tuple[Call, Any]] = {}
        """The latest call of each kind on training rows only, with its result or its fitted step."""

    def note(self, call: Call) -> None:
        """In every run, so that the rows that it is given have the same ids in all."""
        for table in _tables(call, self.session):
            self.session.rows.raw(table)

    def run(self, call: Call) -> Any:
        session, repairs = self.session, self.session.repairs("restrict", at=call.at)
        tables = _tables(call, session)
        ids = {id(table): session.rows.of(table) for table in tables}
        session.given[call.at.site].update((digest(own), own) for own in ids.values())
        held = {key: among(own, session.job.held) for key, own in ids.items()}
        if repairs and any(mask.any() for mask in held.values()):
            try:
                result = self._without(call, tables[0], ids, held)
                ids = {key: own[~held[key]] for key, own in ids.items()}
            except Exception as error:
                session.blame(repairs, error, f"on the training rows alone, `{call.name}`")
                result = call.run()
        else:
            kept = call.mapped(copy.copy) if session.has_role(call.at, "twin") and tables else None
            result = call.run()
            if kept and not any(mask.any() for mask in held.values()):
                self._twins[_kind(call, tables[0])] = kept, copy.deepcopy(call.receiver) if _is_step(call) else result
        session.seen[call.at.site].update((digest(own), own) for own in ids.values())
        session.done(repairs if tables else [])
        return result

    def without_held_rows(self, call: Call) -> Call:
        """A product over the rows, as in `centred.T @ (y - y.mean())`, carries on what a repaired statistic began."""
        session, operands = self.session, [value for value in call.values if length(value)]
        if call.name not in ("matmul", "dot") or len(operands) != 2 or not session.repairs("restrict"):
            return call
        (left, right), is_turned = operands, _is_turned(operands[0], session.rows)
        if not (is_turned or np.ndim(left) == 1) or session.rows.known(right) is None:
            return call
        kept = np.flatnonzero(~among(session.rows.of(right), session.job.held))
        if not 0 < len(kept) < len(right) or not np.isin(session.rows.of(right), session.job.trained).any():
            return call
        return call.mapped(lambda v: (take(v.T, kept).T if v is left else take(v, kept)) if length(v) else v)

    def _without(self, call: Call, table: Table, ids: dict[int, Any], held: dict[int, Any]) -> Any:
        """What the call gives for all rows when it learns nothing from the held-out ones."""
        # A test table may hold rows that are dropped before the score. They are no training rows either.
        trained = self.session.job.trained
        is_apart = len(trained) and not any(np.isin(own, trained).any() for own in ids.values())
        if is_apart or all(mask.all() for mask in held.values()):
            return self._as_twin(call, table)
        if _is_grouped(call):
            return _of_groups(call, call.receiver, held[id(table)])
        keep = {key: self._in_training_order(ids[key], mask) for key, mask in held.items()}

        def kept(value: Any) -> Any:
            if id(value) in keep:
                return take(value, keep[id(value)])
            return take(value.T, keep[id(value.base)]).T if _is_turned(value, self.session.rows) else value

        fitting = call.mapped(kept)
        if _is_regression(call):
            model = call.receiver.data
            endog, exog = (take(each, keep[id(table)]) for each in (model.orig_endog, model.orig_exog))
            fitting.function = getattr(type(call.receiver)(endog, exog), call.name)
        if call.name in APPLIES:
            rest, fitted = np.flatnonzero(held[id(table)]), fitting.run()
            both = stack([fitted, _applier(call)(take(table, rest))])
            return take(both, np.argsort(np.concatenate([keep[id(table)], rest])))
        return _applied(call, table, fitting, fitting.run())

    def _in_training_order(self, ids: Any, is_held: Any) -> Any:
        """Some steps depend on the order, and a repair by hand would fit them on the training part as it is."""
        keep, trained = np.flatnonzero(~is_held), self.session.job.trained
        return keep[np.argsort(look_up(ids[keep], trained), kind="stable")] if len(trained) else keep

    def _as_twin(self, call: Call, table: Table) -> Any:
        """It is given none but held-out rows, so what was learned from the training rows takes its place."""
        if twin := self._twins.get(_kind(call, table)):
            fitting, result = twin
            if _is_grouped(call):
                keys = call.receiver.keys
                both = stack([fitting.receiver._obj_with_exclusions, call.receiver._obj_with_exclusions])
                by = [
                    stack([_key(fitting.receiver, n), _key(call.receiver, n)]).to_numpy() for n in range(np.size(keys))
                ]
                result = _of_groups(call, both.groupby(by), np.arange(len(both)) >= len(both) - len(table))
                return result.iloc[-len(table) :] if call.name == "transform" else result.rename_axis(keys)
            if _is_step(call):
                vars(call.receiver).update(vars(copy.deepcopy(result)))
                result = call.receiver
        elif self._siblings.get(table) is not None:
            fitting = call.mapped(
                lambda value: value if self._siblings.get(value) is None else self._siblings.get(value)
            )
            result = fitting.run()
        else:
            raise Impossible("no fit on the training rows is at hand to use in its place")
        return _applier(call)(table) if call.name in APPLIES else _applied(call, table, fitting, result)


def _tables(call: Call, session: Session) -> list[Table]:
    """Those that the call learns from. A list that has no ids is more likely a setting."""
    if _is_grouped(call):
        return [call.receiver.obj]
    if _is_regression(call):
        return [call.receiver.data.orig_endog]
    tables = [value.base if _is_turned(value, session.rows) else value for value in call.values if length(value)]
    rows = [each for each in tables if not isinstance(each, list) or session.rows.known(each) is not None]
    return [each for each in tables if any(length(each) == length(other) for other in rows or tables[:1])]


def _is_grouped(call: Call) -> bool:
    return type(call.receiver).__name__ in ("SeriesGroupBy", "DataFrameGroupBy")


def _is_turned(value: Any, rows: Rows) -> bool:
    """Whether it is `table.T`, as `corrcoef` and a product over the rows want it."""
    base: Any = value.base if type(value) is np.ndarray and value.ndim == 2 else None
    if base is None or rows.known(base) is None or rows.known(value) is not None:
        return False
    return (base.shape[::-1], base.strides[::-1]) == (value.shape, value.strides)


def _is_regression(call: Call) -> bool:
    """A model of statsmodels is given its rows when it is made."""
    return call.package == "statsmodels" and hasattr(call.receiver, "endog")


def _is_step(call: Call) -> bool:
    return hasattr(call.receiver, "fit")


def _kind(call: Call, table: Table) -> tuple[Any, ...]:
    columns = tuple(table.columns) if is_frame(table) else getattr(table, "name", None) or np.shape(table[:1])[1:]
    settings = [value for value in call.values if isinstance(value, str | int | float)]
    kind = type(call.receiver).__name__, "fit" if _is_step(call) else call.name
    return *kind, str(getattr(call.receiver, "keys", "") if _is_grouped(call) else ""), columns, *settings


def _applier(call: Call) -> Any:
    if not hasattr(call.receiver, APPLIES[call.name]):
        raise Impossible(f"{type(call.receiver).__name__} can't be applied to new rows")
    return getattr(call.receiver, APPLIES[call.name])


def _applied(call: Call, table: Table, fitting: Call, result: Any) -> Any:
    """`result` is what `fitting`, on training rows, gave."""
    if call.name in STEP_FOR_FUNCTION:
        from sklearn import preprocessing

        options = {
            key: each for key, each in call.kwargs.items() if key not in ("X", "a", "axis", "ddof", "nan_policy")
        }
        values, own = (array(each).astype(float) for each in (table, fitting.get(0, "X", "a")))
        step = getattr(preprocessing, STEP_FOR_FUNCTION[call.name])(**options).fit(own.reshape(len(own), -1))
        result, original = step.transform(values.reshape(len(values), -1)).reshape(values.shape), call.run()
        return original * 0 + result if is_pandas(original) else result
    if call.name == "qcut":
        binned, edges = fitting.function(*fitting.args, **fitting.kwargs | {"retbins": True})
        names = binned.dtype.categories if hasattr(binned.dtype, "categories") else False
        result = sys.modules["pandas"].cut(table, [-np.inf, *edges[1:-1], np.inf], labels=names)
        return (result, edges) if call.kwargs.get("retbins") else result
    if call.name in ("boxcox", "yeojohnson"):
        return call.function(table, result[1]), result[1]
    if call.name == "value_counts":  # a value that only held-out rows have must still be found in the counts
        return result.reindex(result.index.append(call.run().index.difference(result.index)), fill_value=0)
    if call.name == "fit" and hasattr(result, "labels_") and hasattr(result, "predict"):
        result.labels_ = result.predict(table)
    return result


def _grouper(groups: Any) -> Any:
    return groups._grouper if hasattr(groups, "_grouper") else groups.grouper


def _key(groups: Any, position: int) -> Any:
    return sys.modules["pandas"].Series(_grouper(groups).groupings[position].grouping_vector)


def _of_groups(call: Call, groups: Any, is_held: Any) -> Any:
    """Held-out values are blanked, which pandas passes over, so the result keeps every group and row."""
    table = groups.obj
    operation = call.get(0, "func") if call.name in ("transform", "agg", "aggregate") else call.name
    if operation in ("size", len):
        counts = sys.modules["pandas"].Series((~is_held).astype(int), table.index).groupby(_grouper(groups))
        return counts.transform("sum") if call.name == "transform" else counts.sum()
    blanked = copy.copy(groups)
    blanked._cache = {}
    blanked.obj = table.mask(np.broadcast_to(is_held, table.shape[::-1]).T)
    result, full = (getattr(each, call.name)(*call.args, **call.kwargs) for each in (blanked, groups))
    # A group with no other rows gets the statistic of all the other rows.
    is_plain = table.ndim == result.ndim == 1 and isinstance(operation, str)
    overall = getattr(blanked.obj, operation)() if is_plain else result.mean(numeric_only=True)
    return result.mask(result.isna() & full.notna(), overall, axis=None if result.ndim == 1 else 1)
