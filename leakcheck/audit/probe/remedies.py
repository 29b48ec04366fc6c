"""The repairs that change a call's arguments or result: of samplers, of features, and of what a fit watches."""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np

from .calls import Call, final, is_search
from .records import Impossible
from .rows import SPARE, among, distinct, sources, spelled
from .session import Session
from .tables import Table, array, is_frame, is_pandas, length, stack, take

WATCHED = ("eval_set", "validation_data", "evals", "valid_sets", "X_val", "y_val", "eval_X", "eval_y")
LEAVES_PANDAS = frozenset({"to_numpy", "get_dummies", "to_dict", "to_records"})
KEEPS_NAMES = frozenset({"train_test_split", "split", "shuffle", "resample", "fit_resample", "dump"})
MAX_LISTED_TABLES = 5
Run = Callable[[Call], Any]


class Remedies:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._samplers: dict[int, list[tuple[Any, Any]]] = {}
        """By the source that stands for their output, the samplers that wait for a fit, with their repairs."""
        self._searches: dict[int | None, Any] = {}

    def result_of(self, call: Call, run: Run) -> Any:
        """What the call gives when it is the cause of a leak that is being repaired. Otherwise None."""
        session = self.session
        if (repairs := session.repairs("spare", at=call.at)) and session.job.held is not None:
            tables = [value for value in call.values if length(value)] or [call.receiver.obj]
            ids = session.rows.of(tables[0])
            if among(ids, session.job.held).any() and not np.isin(ids, session.job.trained).any():
                session.done(repairs)
                return self._unchanged(tables)
        if repairs := session.repairs("postpone", at=call.at):
            return self._postponed(call, repairs)
        if session.repairs("redraw", at=call.at) and call.name not in ("concat", "concatenate", "vstack", "append"):
            return self._with_spares(call, run(call))
        if repairs := session.repairs("causal", at=call.at):
            session.done(repairs)
            return _without_later_rows(call, run)
        if is_search(call.receiver) and session.repairs("nest", at=call.at):
            self._searches[call.at.site] = sys.modules["sklearn"].clone(call.receiver)
        return None

    def _unchanged(self, tables: list[Table]) -> Any:
        copies = [self.session.subset(table, np.arange(length(table) or 0)) for table in tables]
        return copies[0] if len(copies) == 1 else tuple(copies)

    def _postponed(self, call: Call, repairs: Any) -> Any:
        """The rows pass through, under new ids by which a fit can tell that they are still to be resampled."""
        rows, tables = self.session.rows, self._unchanged(list(call.tables))
        rows.link(*map(rows.raw, call.tables))
        ids = rows.new(length(tables[0]) or 0, is_lost=False)
        rows.links[ids[0] >> 32] = rows.of(tables[0])
        self._samplers[ids[0] >> 32] = [*self._waiting(tables), (copy.deepcopy(call.receiver), repairs)]
        return tuple(
            rows.put(t.reset_index(drop=True) if is_pandas(t) else array(t) if type(t) is list else t, ids)
            for t in tables
        )

    def _waiting(self, tables: Any) -> list[tuple[Any, Any]]:
        known = [ids for table in tables if (ids := self.session.rows.known(table)) is not None]
        return next((self._samplers[each] for ids in known for each in sources(ids) if each in self._samplers), [])

    def _resampled(self, samplers: list[tuple[Any, Any]], features: Table, target: Table) -> tuple[Table, Table]:
        for sampler, repairs in samplers:
            try:
                features, target = sampler.fit_resample(features, target)
                self.session.done(repairs)
            except Exception as error:
                self.session.blame(repairs, error, f"on the training rows alone, {type(sampler).__name__}")
        return features, target

    def after_split(self, parts: list[Table]) -> None:
        """A network has no `fit`, so its training part is resampled at once."""
        samplers = self._waiting(parts[::2]) if len(parts) == 4 else []
        if samplers and not any(repair["fits"] for _, repairs in samplers for repair in repairs):
            rows, own = self.session.rows, self.session.rows.of(parts[0])
            parts[::2] = self._resampled(samplers, *parts[::2])
            for part in parts[::2]:
                rows.put(part, np.resize(own, length(part)))

    def _with_spares(self, call: Call, drawn: Any) -> Any:
        """The draw stays as it is, and with it the ratio. Each row is added once more, in case it is held out."""
        rows, results = self.session.rows, []
        given = [value for value in call.values if length(value)] or [getattr(call.receiver, "obj", None)]
        several = call.name == "resample" and len(call.args) > 1
        for table, part in zip(given, drawn if several else [drawn], strict=False):
            if not length(table) or rows.known(part) is None:
                return drawn
            ids = np.concatenate([spelled(rows.raw(table)) | SPARE, spelled(rows.raw(part))])
            results.append(rows.put(stack([array(table) if type(part) is np.ndarray else table, part]), ids))
        return results if several else results[0]

    def cut(self, call: Call, part: Table) -> Table:
        """Where resampled rows are cut by position, each row goes with all its copies to the side of its spare."""
        session, table = self.session, getattr(call.args[0], "obj", call.args[0])
        key = call.args[1][0] if type(call.args[1]) is tuple and call.args[1] else call.args[1]
        if type(key) is not slice or (raw := session.rows.known(table)) is None or length(part) in (None, len(raw)):
            return part
        if not (is_spare := (spelled(raw) & SPARE) > 0).any():
            return part
        ids, order = session.rows.of(table), np.argsort(~is_spare, kind="stable")
        own = np.intersect1d(order[np.unique(ids[order], return_index=True)[1]], np.arange(len(ids))[key])
        if 2 * len(part) > len(ids):  # the training part
            own = np.flatnonzero(among(ids, distinct(ids[own])) & ~is_spare)
        session.done(session.repairs("redraw"))
        whole = call.args[0][(slice(None), *call.args[1][1:])] if type(call.args[1]) is tuple else table
        return session.rows.put(take(whole, own), ids[own])

    def blanked(self, call: Call, repairs: Any) -> Call:
        """A feature is made constant where its frame leaves pandas, so that the code that names it still runs."""

        def blank(value: Any) -> Any:
            if type(value) is tuple or (type(value) is list and len(value) < MAX_LISTED_TABLES):
                return type(value)(map(blank, value))
            for repair in repairs:
                for name in (name for name in repair["columns"] if _is_beside_others(value, name)):
                    self.session.done([repair])
                    value = _with_constant(value, name)
            return value

        return call.mapped(blank)

    def muted(self, call: Call, repairs: Any) -> Call:
        """A feature that is known by its position only is made constant where a model is given it."""

        def mute(value: Any) -> Any:
            rows = self.session.rows
            for repair in (repair for repair in repairs if repair["column"] and length(value)):
                position, width = repair["column"]
                if np.shape(value)[1:] == (width,) and (not repair["columns"] or is_frame(value)):
                    self.session.done([repair])
                    column = value.columns[position] if is_frame(value) else position
                    value = rows.put(_with_constant(value, column), rows.raw(value))
            return value

        return call.mapped(mute)

    @contextlib.contextmanager
    def fitting(self, call: Call) -> Iterator[None]:
        """Change what a fit is given, also inside cross-validation, which fits copies of the model."""
        session, kind = self.session, type(final(call.model))
        if (share := call.kwargs.get("validation_split")) and call.validation is None and length(call.tables[1]):
            _hold_tail_out(session, call, share)
        self._watch_inner_rows(call)
        samplers = self._waiting(call.tables) if hasattr(call.model, "predict") else []
        nested = [r for r in session.repairs("nest") if call.at.site in r["fits"]]
        with contextlib.ExitStack() as undo:
            if samplers:
                undo.enter_context(_before_each_fit(call, kind, lambda _, *tables: self._resampled(samplers, *tables)))
            for repair in nested[-1:]:
                if search := next((self._searches[site] for site in repair["sites"] if site in self._searches), None):
                    undo.enter_context(_before_each_fit(call, type(search.estimator), self._tuning(search, nested)))
            yield

    def _tuning(self, search: Any, repairs: Any) -> Callable[..., tuple[Table, Table]]:
        def tune(model: Any, features: Table, target: Table) -> tuple[Table, Table]:
            inner = sys.modules["sklearn"].clone(search)
            inner.refit = inner.refit if isinstance(inner.refit, str) or callable(inner.refit) else False
            model.set_params(**inner.fit(features, target).best_params_)
            self.session.done(repairs)
            return features, target

        return tune

    def _watch_inner_rows(self, call: Call) -> None:
        session = self.session

        def inner(value: Any) -> Any:
            if type(value) in (list, tuple) and value and (length(value[0]) or type(value[0]) is tuple):
                return type(value)(map(inner, value))
            if not length(value) or among(session.rows.of(value), trained).all():
                return value
            if not (mask := session.chooses(value)).any():
                return value
            session.done(repairs)
            return session.subset(value, np.flatnonzero(mask))

        if repairs := [r for r in session.repairs("inner") if call.at.site in r["fits"]]:
            trained = distinct(session.rows.of(call.tables[0]))
            call.kwargs.update({name: inner(call.kwargs[name]) for name in WATCHED if name in call.kwargs})
            call.args = (*call.args[:3], *map(inner, call.args[3:]))


def _hold_tail_out(session: Session, call: Call, share: float) -> None:
    """As Keras's `validation_split` does, but where the probe sees it."""
    size = length(call.tables[0]) or 0
    head, tail = np.split(np.arange(size), [int(size * (1 - share))])
    call.validation = tuple(session.subset(table, tail) for table in call.tables)
    own = call.mapped(lambda value: session.subset(value, head) if length(value) == size else value)
    call.args, call.kwargs = own.args, own.kwargs | {"validation_split": 0.0, "validation_data": call.validation}


def leaves_pandas(call: Call) -> bool:
    if call.name == "getattr":
        return bool(call.args[1] == "values")
    is_foreign = call.package not in ("pandas", "builtins", "_operator", "copy", "__main__", __package__)
    is_modelling = call.name.startswith(("fit", "predict", "transform", "score")) and call.package != "pandas"
    return call.name in LEAVES_PANDAS or (call.name not in KEEPS_NAMES and (is_modelling or is_foreign))


def has_any(call: Call, columns: list[str]) -> bool:
    return any(_is_beside_others(value, name) for value in call.values for name in columns)


def _with_constant(table: Table, column: Any) -> Table:
    changed = table.clone() if hasattr(table, "clone") else table.copy() if is_frame(table) else np.array(table)
    if is_frame(table):
        changed[column] = 0.0 if (kind := table[column].dtype.kind) == "f" else 0 if kind in "iub" else "0"
    else:
        changed[:, column] = 0
    return changed


def _is_beside_others(table: Table, name: str) -> bool:
    return is_frame(table) and name in table.columns and table.shape[1] > 1


def _without_later_rows(call: Call, run: Run) -> Any:
    if call.kwargs.get("center"):
        call.kwargs["center"] = False
    elif call.name in ("bfill", "backfill", "interpolate", "fillna"):
        # Only the gaps before the first value are left to the code's own fill.
        filled = call.receiver.ffill()
        if call.kwargs.get("inplace"):
            call.receiver.update(filled)
        elif is_pandas(call.receiver):
            call.function = getattr(filled, call.name)
        else:
            return filled
    elif length(result := run(call)):
        return result * 0
    else:
        raise Impossible(f"`{call.name}` can't be kept from reading later rows")
    result = run(call)
    return call.receiver if result is None else result


@contextlib.contextmanager
def _before_each_fit(call: Call, kind: Any, prepare: Callable[..., tuple[Table, Table]]) -> Iterator[None]:
    original, was_own, depth = kind.fit, "fit" in vars(kind), 0

    @wraps(original)
    def fit(self: Any, X: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        tables, depth = (kwargs.pop("x", X), y), depth + 1
        try:
            return original(self, *(prepare(self, *tables) if depth == 1 else tables), *args, **kwargs)
        finally:
            depth -= 1

    kind.fit = fit
    if type(call.receiver) is kind:
        call.function = getattr(call.receiver, call.name)
    try:
        yield
    finally:
        setattr(kind, "fit", original) if was_own else delattr(kind, "fit")
