"""The calls that fit, predict and score: which model and which rows each one has to do with."""

import inspect
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from . import metrics
from .calls import Call, is_search
from .dividing import Divider, Fold
from .instrument import Expression
from .messages import Place
from .recipes import Leaf, Prediction, Recipe, Scored, first_number
from .recorder import Context, Recorder
from .records import Fit, Impossible
from .rows import among, spelled
from .session import Session
from .tables import Table, array, length, stack, take
from .tracing import Tracer

MAX_SHARED_ROWS, MAX_BATCHES = 0.05, 200
Run = Callable[[Call], Any]


class Scorer:
    def __init__(self, session: Session, divider: Divider, tracer: Tracer, places: dict[str, tuple[str, int | None]]):
        self.session, self.divider, self.tracer, self.places = session, divider, tracer, places
        self.recorder = Recorder(session)
        self._executions: Counter[str] = Counter()
        self._by_hand: dict[str, list[tuple[Context, Recipe, float]]] = defaultdict(list)
        self._pairs: list[tuple[Any, ...]] = []
        self._latest: list[Prediction] = []
        self._entries: dict[int | None, list[int]] = defaultdict(list)
        for number, entry in enumerate(session.job.plan["entries"]):
            self._entries[entry["site"]].append(number)

    def _path(self) -> tuple[Place, ...]:
        frames = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(inspect.currentframe()))
        return tuple((*self.places[name], line) for name, line in frames if name in self.places)

    def entry(self, at: Expression) -> int | None:
        """Which of the analysis's held-out scores this execution is, by the calls that led to it."""
        if not (numbers := self._entries.get(at.site)):
            return None
        entries, path = self.session.job.plan["entries"], self._path() if len(numbers) > 1 else ()

        def likeness(number: int) -> tuple[int, int, bool]:
            calls = entries[number]["calls"]
            met = sum(any((p, c) == (own, cell) and a <= line <= b for p, c, line in path) for own, cell, a, b in calls)
            return met - len(calls), met, entries[number]["is_held_out"]

        return number if entries[number := max(numbers, key=likeness)]["is_held_out"] else None

    def _context(self, at: Expression, entry: int) -> Context:
        self._executions[at.name] += 1
        failures = list(self.session.outcome.failures)
        return Context(at, entry, self._path()[1:], self._executions[at.name], self.session.statement, failures)

    def fit(self, call: Call, entry: int | None, run: Run) -> Any:
        session = self.session
        if call.name == "cross_val_predict":
            with self.divider.cross_validating(call) as folds:
                return self._predicted_by_folds(call, folds)
        is_folded = call.is_cross_validation or is_search(call.receiver)
        is_restricted = session.job.held is not None and bool(session.repairs("restrict", at=call.at))
        result = (
            self._cross_validate(call, entry, run)
            if is_folded and entry is not None and not is_restricted
            else run(call)
        )
        features, target = call.tables
        if call.is_fit and length(features):
            earlier, ids = session.fits.get(call.receiver), session.rows.raw(features)
            is_warm = earlier and any(call.at.site in repair["fits"] for repair in session.repairs("restart"))
            if is_restricted:
                ids = spelled(ids)[~among(session.rows.canonical(ids), session.job.held)]
            fit = Fit([*(earlier.pieces if is_warm else ()), ids], features, target)
            inner = [getattr(call.receiver, "best_estimator_", None), call.receiver if call.name != "train" else result]
            for model in (model for model in inner if model is not None):
                session.fits.set(model, fit)
        if entry is not None and not is_folded and (given := call.validation) is not None:
            with session.reading(call.at):
                tables = tuple(given) if isinstance(given, list | tuple) else (given,)
                self.score(Call(call.at, call.receiver.evaluate, tables, {"verbose": 0}), entry)
        return result

    def _cross_validate(self, call: Call, entry: int, run: Run) -> Any:
        session, job, context = self.session, self.session.job, self._context(call.at, entry)
        with self.divider.cross_validating(call) as folds:
            count, ids = len(folds), session.rows.of(call.tables[0])
            turns = [self.recorder.turn(call.at, ids[test], advance=False) for _, test in folds] if job.wanted else []
            wanted = [fold for fold, turn in zip(folds, turns, strict=False) if turn in job.wanted]
            # Later code may use a search's winner, which one fold would choose differently.
            if wanted and (call.is_cross_validation or len(job.wanted - self.recorder.read) == 1):
                folds[:] = wanted[:1]
            searched = _last_round(call, job.finalists.get(call.at.name)) if wanted else call
            result = run(searched)
            with session.reading(call.at):
                if not folds:
                    raise Impossible("it has too many folds")
                if "iter" in (table := getattr(call.receiver, "cv_results_", {})):
                    last = np.flatnonzero(table["iter"] == table["iter"].max())
                    session.outcome.finalists[call.at.name] = (
                        [table["params"][n] for n in last],
                        call.receiver.n_resources_[-1],
                    )
                for position, fold in enumerate(folds):
                    self.recorder.record(
                        context, self._of_fold(call, ids, fold), metrics.of_fold(searched, result, position, fold)
                    )
        if searched is not call and job.wanted - self.recorder.read:
            return run(call)
        if len(folds) < count and call.is_cross_validation:
            return (
                {key: list(each) * count for key, each in result.items()}
                if type(result) is dict
                else np.resize(result, count)
            )
        return result

    def _of_fold(self, call: Call, ids: Any, fold: Fold) -> Scored:
        is_checked = self.recorder.inspector.wants_features or self.session.has_blanks
        (features, target), (scored, truth) = (
            [take(table, side) if length(table) and (n or is_checked) else None for n, table in enumerate(call.tables)]
            for side in fold
        )
        return Scored(ids[fold[1]], truth, call.model, Fit([ids[fold[0]]], features, target), scored)

    def _predicted_by_folds(self, call: Call, folds: list[Fold]) -> Any:
        result, ids, made = call.run(), self.session.rows.of(call.tables[0]), []
        for train, test in folds:
            turn = self.recorder.turn(call.at, ids[test])
            made.append(Prediction(call.model, Fit([ids[train]]), None, ids[test], turn))
            result[test] = self._exchanged(made[-1], result[test])
        self.tracer.predicted(self.session.rows.put(result, ids), *made)
        return result

    def predicted(self, call: Call, result: Any) -> Any:
        session, model = self.session, call.function if call.receiver is None else call.receiver
        features = next((value for value in call.values[1:] if length(value)), None)
        with session.aside():
            ids = None if features is None else session.rows.raw(features)
            is_pooled = (
                ids is not None and session.has_role(call.at, "pools") and not getattr(result, "requires_grad", False)
            )
            turn = self.recorder.turn(call.at, session.rows.canonical(ids)) if is_pooled else None
            made = Prediction(model, session.fits.get(model), features, ids, turn)
            result = self._exchanged(made, result)
            if ids is not None:
                self._latest = [*(each for each in self._latest[-MAX_BATCHES:] if each.fit is made.fit), made]
            if ids is not None and length(result) == len(ids):
                session.rows.put(result, ids)
            self.tracer.predicted(result, made)
        return result

    def _exchanged(self, made: Prediction, result: Any) -> Any:
        """Each fold's predictions come from a run of their own, and a last run is handed them all."""
        session = self.session
        if made.turn and made.turn in session.job.wanted:
            problems = self.recorder.problems(None, session.rows.canonical(made.ids), session.trained(made.fit))
            session.outcome.predictions[made.turn] = result, problems
            self.recorder.read.add(made.turn)
        return session.job.predictions.get(made.turn, result) if made.turn else result

    def _has_choosers(self, entry: int) -> bool:
        return any(entry in repair["entries"] for repair in self.session.repairs("inner"))

    def score(self, call: Call, entry: int) -> Any:
        """Where an inner split chooses, the code is given the score of those rows, and the others' is recorded."""
        session, tables = self.session, [value for value in call.values[1:] if length(value)]
        steering = None
        with session.aside():
            self._name_gathered(tables)
        if tables and self._has_choosers(entry) and 0 < (mask := session.chooses(tables[0])).sum() < len(mask):
            choosing, call = (
                call.mapped(lambda v, rows=rows: session.subset(v, rows) if length(v) == len(mask) else v)
                for rows in (np.flatnonzero(mask), np.flatnonzero(~mask))
            )
            steering = choosing, choosing.run()
            session.done([r for r in session.repairs("inner") if entry in r["entries"] and not r["fits"]])
        result = call.run()
        with session.reading(call.at):
            if steering is None and self._has_choosers(entry) and session.choosers:
                raise Impossible("its rows can't be told from those of the inner split")
            scored, numbers = self._read(call, entry, result)
            given = [each.values[0] for each in self._read(steering[0], entry, steering[1])[1]] if steering else None
            self.recorder.record(self._context(call.at, entry), scored, numbers, given)
        return steering[1] if steering else result

    def _name_gathered(self, tables: list[Table]) -> None:
        """Predictions that were gathered in a list, batch by batch, have their batches' rows. So have their labels."""
        rows = self.session.rows
        for trace in (trace for table in tables if isinstance(trace := self.tracer.trace_of(table), Leaf)):
            pieces = [spelled(each.ids) for each in trace.made if each.ids is not None]
            for table in tables if len(pieces) == len(trace.made) else ():
                if rows.known(table) is None and length(table) == sum(map(len, pieces)):
                    rows.put(table, np.concatenate(pieces))

    def _read(self, call: Call, entry: int, result: Any) -> tuple[Scored, Any]:
        session, known = self.session, self.session.job.plan["entries"][entry]
        tables = [value for value in call.values[1:] if length(value)]
        if known["how"] != "metric":
            features, truth = call.tables
            ids = (
                self._ids(features, truth)
                if length(features)
                else session.rows.canonical(session.rows.new(1, is_lost=True))
            )
            return Scored(ids, truth, call.receiver, session.fits.get(call.receiver), features), metrics.of_method(
                call, result
            )
        if len(tables) > 1 and hasattr(model := call.get(0, "estimator"), "predict"):  # a plot that predicts by itself
            scored = Scored(self._ids(*tables[:2]), tables[1], model, session.fits.get(model), tables[0])
            return scored, metrics.standing_in(known["metric"], model.predict(tables[0]), tables[1])
        if len(tables) < 2:
            raise Impossible("it is not given labels and predictions")
        traced = [table for table in tables if isinstance(self.tracer.trace_of(table), Leaf)]
        predicted = traced[0] if len(traced) == 1 else call.get(1, *metrics.PREDICTED)
        truth, leaf = next(table for table in tables if table is not predicted), self.tracer.trace_of(predicted)
        made = leaf.made if isinstance(leaf, Leaf) else ()
        return self._of_predictions(self._ids(predicted, truth), truth, made), metrics.of_function(
            call, known, result, predicted, truth
        )

    def _ids(self, table: Table, truth: Table) -> Any:
        rows = self.session.rows
        if length(truth) != length(table):
            return rows.of(table)
        rows.link(rows.raw(table), rows.raw(truth))
        return rows.of(truth if rows.is_lost(rows.of(table)) else table)

    def _of_predictions(self, ids: Any, truth: Table, made: tuple[Prediction, ...]) -> Scored:
        is_one = len({id(each.fit) for each in made}) == 1
        features = made[0].features if len(made) == 1 else None
        model = made[-1].model if len({type(each.model) for each in made}) == 1 else None
        return Scored(ids, truth, model, made[-1].fit if is_one else None, features, made)

    def by_hand(self, at: Expression, result: Any, recipe: Recipe) -> Any:
        """The first run can't know which numbers are the last of their kind until it ends."""
        session, entry = self.session, recipe.entry or 0
        if session.job.is_first:
            self._by_hand[at.name].append((self._context(at, entry), recipe, first_number(result)))
        if at.name not in session.job.numbers:
            return result
        with session.reading(at):
            context = self._context(at, entry)
            if not self._has_choosers(entry):
                self._record(context, recipe, first_number(result))
                return result
            masks = {
                leaf: session.chooses(leaf.value if leaf.ids is not None else leaf.truth) for leaf in recipe.leaves
            }
            if sum(len(each) for each in masks.values() if each.all() or not each.any()) > MAX_SHARED_ROWS * sum(
                map(len, masks.values())
            ):
                raise Impossible("its rows can't be told from those of the inner split")
            given = recipe.compute(lambda leaf: _filled(masks[leaf]))
            own = replace(recipe, rows={leaf: _filled(~mask) for leaf, mask in masks.items()})
            session.done([r for r in session.repairs("inner") if entry in r["entries"] and not r["fits"]])
            self._record(context, own, own.score(), [first_number(given)], ~np.concatenate(list(masks.values())))
            return self.tracer.traced(given, recipe)
        return result

    def _record(self, context: Context, recipe: Recipe, value: float, steering: Any = None, kept: Any = ...) -> None:
        leaves = list({id(leaf.made): leaf for leaf in recipe.leaves}.values())
        truths = [None if leaf.truth is None else array(leaf.truth) for leaf in leaves]
        ids = np.concatenate([self._ids(leaf.value, leaf.truth) for leaf in leaves])
        truth = None if any(each is None for each in truths) else stack(truths)
        if kept is not ... and len(kept) == len(ids):
            ids, truth = ids[kept], None if truth is None else truth[kept]
        name = context.at.label or self.session.job.plan["entries"][context.entry]["metric"]
        scored = self._of_predictions(ids, truth, tuple(made for leaf in leaves for made in leaf.made))
        self.recorder.record(context, scored, [metrics.Number(name, [value], 0, lambda: recipe)], steering)

    def counted(self, call: Call, result: Any, entry: int | None) -> Any:
        """A loop compares each prediction with its label, and later the count is divided."""
        if entry is None:
            self._pairs.append(call.args)
            return result
        with self.session.reading(call.at):
            first, second = map(np.array, zip(*self._pairs, strict=True))
            self._pairs, made, hits = [], list(self._latest), np.mean(first == second)
            while sum(len(each.ids) for each in made) > len(first):
                made.pop(0)
            scales = [
                (sign, s)
                for sign, share in ((1, hits), (-1, 1 - hits))
                for s in (1, 100)
                if np.isclose(share * s, result)
            ]
            ids = self.session.rows.canonical(np.concatenate([spelled(each.ids) for each in made]))
            if not scales or len(ids) != len(first) or self._has_choosers(entry):
                raise Impossible("it is counted in a loop, in a way that can't be followed")
            (sign, scale), leaf = scales[0], Leaf(first, (), second)
            recipe = Recipe(lambda a, b: scale * np.mean((a == b) == (sign > 0)), (leaf, second), {}, leaf)
            number = metrics.Number(call.at.label or "score", [float(result)], sign, lambda: recipe)
            self.recorder.record(self._context(call.at, entry), self._of_predictions(ids, None, tuple(made)), [number])
        return result

    def finish(self) -> None:
        session = self.session
        session.outcome.numbers = frozenset(filter(self.tracer.is_final, self._by_hand))
        for name, found in self._by_hand.items():
            for context, recipe, value in found if name in session.outcome.numbers else ():
                with session.reading(context.at):
                    self._record(context, recipe, value)
        with session.aside():
            self.recorder.finish()


def _filled(mask: Any) -> Any:
    """Some rows, repeated to the number of all, since the code may divide by that."""
    return np.resize(np.flatnonzero(mask if mask.any() else ~mask), len(mask))


def _last_round(call: Call, finalists: Any) -> Call:
    """One fold would thin a halving search's candidates out differently, so it is given the last round's."""
    if finalists is None:
        return call
    from sklearn.model_selection import HalvingGridSearchCV

    (candidates, resources), old = finalists, call.receiver
    grid = [{key: [value] for key, value in each.items() if key != old.resource} for each in candidates]
    options = {name: getattr(old, name) for name in ("resource", "cv", "scoring", "random_state")}
    search = HalvingGridSearchCV(old.estimator, grid, min_resources=resources, max_resources=resources, **options)
    return Call(call.at, search.fit, call.args, call.kwargs)
