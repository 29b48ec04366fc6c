"""What happens at a watched call."""

import contextlib
import warnings
from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import checks, locate, metrics, redirect, rescoring, restrict, tables
from .calls import Call, final, is_search
from .messages import MAX_READINGS, Failure, HeldRows, Job, Outcome, Reading, Watch, Winner, direction
from .patching import Function
from .seeds import Seeds, undisturbed
from .tables import Table, length

REMEMBERED = 50
MAX_DATA_CHECKS = 10
Folds = list[tuple[Any, Any]]


class Use(NamedTuple):
    """A model was fitted, or asked to predict."""

    site: str
    model: Any
    features: Table
    result: Any
    """The target of a fit, or the predictions."""


@contextlib.contextmanager
def _aside() -> Iterator[None]:
    """The probe's own work: whatever goes wrong in it, the user's code runs on as it would have."""
    with contextlib.suppress(Exception), undisturbed(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class Recorder:
    def __init__(self, job: Job, folder: str, user_files: Container[str]) -> None:
        self.job, self.folder, self.user_files = job, folder, user_files
        self.sites = job["program"]["sites"]
        self.contested = {site for sites, _ in job["program"]["contests"].values() for site in sites}
        self.seeds = Seeds(job["repeat"])
        self.statement = 0, 0
        self.bent_by: Failure | None = None
        self.readings: list[Reading] = []
        self.counts: Counter[str] = Counter()
        self.replays: dict[int, rescoring.Replays] = {}
        self.trainings: deque[Use] = deque(maxlen=REMEMBERED)
        self.predictions: deque[Use] = deque(maxlen=REMEMBERED)
        self.splits: list[locate.Split] = []
        self.seen: dict[str, dict[int, locate.Seen]] = {}
        self.samplers: dict[str, Any] = {}
        self.checked: set[tuple[str, ...]] = set()
        self.data_checks: dict[tuple[str, str], str] = {}
        self.problem = ""

    def hook(self, number: int, function: Function) -> Function:
        return lambda *args, **kwargs: self._call(self.sites[number], Call(function, args, kwargs))

    def _call(self, site: Watch, call: Call) -> Any:
        name, splitter = site["name"], None
        if site["postponed"]:
            self.samplers[name] = call.receiver
            return call.tables
        if site["divides"] or site["trains"]:
            self.seeds.before(name)
        if site["divides"]:
            with _aside():
                splitter = self.seeds.redraw(name, call)
        folds: Folds = []
        if splitter is not None and (not self.job["repeat"] or self.seen or self.job["one_fold"]):
            with _aside():
                folds = self._folds(splitter, call)
                self._keep_one_fold(site, call, folds)
        samplers = [self.samplers[each] for each in site["samplers"] if each in self.samplers]
        with restrict.resampling_each_fit(call, samplers) if samplers else contextlib.nullcontext():
            result = self._restricted(name, call) if site["restricted"] else self._run(call)
            with _aside():
                if site["trains"] and not call.is_cross_validation:
                    self.trainings.append(Use(name, call.receiver, *call.tables))
                if site["predicts"] or call.name == "cross_val_predict":
                    self.predictions.append(Use(name, call.model, call.tables[0], result))
                if site["score"]:
                    self._read(site, call, result, folds)
        return result

    def _run(self, call: Call) -> Any:
        size = length(call.get(0))
        if call.name != "train_test_split" or not self.seen or size is None:
            return call.run()
        *parts, train, test = call.function(*call.args, np.arange(size), **call.kwargs)
        self.splits.append(locate.Split(size, (test, train)))
        return parts

    def _folds(self, splitter: Any, call: Call) -> Folds:
        if call.name == "split" and not self.seen:
            return []
        features, target = call.tables
        folds = list(splitter.split(features, target, call.get(2 + call.is_cross_validation, "groups")))
        self.splits += [locate.Split(length(features) or 0, (test, train)) for train, test in folds]
        return folds

    def _keep_one_fold(self, site: Watch, call: Call, folds: Folds) -> None:
        for name, turn, fold in self.job["one_fold"]:
            if (name, turn) == (site["name"], self.counts[name]):
                (call.kwargs if call.is_cross_validation else vars(call.receiver))["cv"] = [folds[fold]]

    def _restricted(self, name: str, call: Call) -> Any:
        held = self.job["held"]
        if held is None:
            return self._watch_rows(name, call)
        if name not in held:
            return call.run()
        try:
            table = restrict.subject(call)
            whole = locate.whole_table(table, self.user_files)
            if str(length(whole)) not in held[name]:
                raise restrict.Impossible("which rows exist depends on the leak itself")
            is_held = np.zeros(length(whole), bool)
            is_held[held[name][str(length(whole))]] = True
            return restrict.without(call, is_held if whole is table else table.index.isin(whole.index[is_held]))
        except Exception as error:
            reason = error if isinstance(error, restrict.Impossible) else type(error).__name__
            self.problem = f"`{call.name}` can't be limited to the training rows: {reason}"
            raise

    def _watch_rows(self, name: str, call: Call) -> Any:
        seen, new = self.seen.setdefault(name, {}), None
        with _aside():
            table = locate.whole_table(restrict.subject(call), self.user_files)
            if (size := length(table) or 0) not in seen:
                new = seen[size] = locate.Seen(table, iter([*call.args, *locate.variables(self.user_files)]))
        result = call.run()
        with _aside():
            if new and length(result) == new.size:
                new.add(result)
        return result

    def _read(self, site: Watch, call: Call, result: Any, folds: Folds) -> None:
        self.counts[site["name"]] += 1
        if self.counts[site["name"]] > MAX_READINGS and not site["in_folds"]:
            return
        model, features, truth = self._scored(site, call)
        trained = _latest(self.trainings, site["trainings"], lambda use: use.model is model)
        is_folded = site["score"] in ("folds", "search")
        reading = Reading(
            site=site["name"], statement=self.statement, model="" if model is None else type(final(model)).__name__,
            settings=_settings(model) if site["in_folds"] else "", values={}, by_fold={},
            rows=length(truth) or length(features) or 0, truth="", ranks="", is_training_score=False,
            can_redraw=not self.seeds.redrawable.isdisjoint(site["divisions"][-1:]), held=[], problem="",
            bent_by=self.bent_by,
        )  # fmt: skip
        self.readings.append(reading)
        self._take_values(site, call, result, reading)
        with _aside():
            reading["truth"] = tables.digest(tables.array(truth))
            reading["ranks"] = tables.digest(tables.ranks(tables.labels(truth)))
        with _aside():
            is_own_fit = trained and not is_folded and trained.site not in self.seen
            reading["is_training_score"] = bool(is_own_fit and trained and tables.same(trained.features, features))
        if site["restrictions"] and self.job["held"] is None:
            parts = [test for _, test in folds] if is_folded else [None]
            self._locate(site, reading, [locate.scored_part((features, truth), part) for part in parts])
        is_asked = not self.job["repeat"] and (site["keeps_predictions"] or not reading["can_redraw"])
        if site["name"] in self.contested or (is_asked and site["is_reached"]):
            with _aside():
                self.replays[len(self.readings) - 1] = _replays(site, call, reading, folds)
        if self.job["checks_data"] and not reading["is_training_score"]:
            if folds:
                self._check(site, *(locate.scored_part((features, truth), rows) for rows in folds[0]))
            elif trained:
                self._check(site, [trained.features, trained.result], [features, truth])

    def _scored(self, site: Watch, call: Call) -> tuple[Any, Table, Table]:
        """The model, the features and the truth behind a score."""
        if site["score"] in ("method", "folds", "search"):
            return call.model, *call.tables
        given = [*call.args, *call.kwargs.values()]
        sizes = {length(value) for value in (*given, call.receiver)}
        alike = [use for use in self.predictions if length(use.result) in sizes]
        made = _latest(alike, site["predictions"], lambda use: any(_is_from(value, use.result) for value in given))
        truths = [value for value in given if length(value) and not (made and _is_from(value, made.result))]
        truth = call.kwargs.get("y_true", truths[0] if truths and site["score"] == "metric" else None)
        if made is None:
            return None, None, truth
        # Predictions that the code has worked on can't be told from those that the same call made for another model.
        made_there = sum(use.site in site["predictions"] for use in alike)
        is_clear = any(_is_from(value, made.result) for value in given) or made_there <= self.counts[site["name"]]
        return made.model if is_clear else None, made.features, truth

    def _take_values(self, site: Watch, call: Call, result: Any, reading: Reading) -> None:
        if site["score"] in ("folds", "search"):
            reading["by_fold"] = by_fold = metrics.of_folds(call, result)
            best = getattr(call.receiver, "best_score_", None)
            reading["values"] = {name: float(np.mean(each) if best is None else best) for name, each in by_fold.items()}
        elif site["score"] == "method":
            reading["values"] = metrics.of_method(call, result)
        elif site["metric"] in metrics.STAND_INS:
            reading["values"] = {
                name: each.score() for name, each in metrics.metric_replays(call, site["metric"]).items()
            }
        else:
            reading["values"] = metrics.of_number(metrics.metric_name(site["metric"]), result)

    def _locate(self, site: Watch, reading: Reading, parts: list[list[Table]]) -> None:
        reading["problem"] = "the scored rows can't be traced back to the rows that the step saw"
        with _aside():
            for scored in parts:
                held: HeldRows = {}
                for name in filter(self.seen.__contains__, site["restrictions"]):
                    found = {str(size): _positions(seen, scored, self.splits) for size, seen in self.seen[name].items()}
                    if not any(found.values()):
                        return
                    held[name] = found
                reading["held"].append(held)
            reading["problem"] = "" if parts else reading["problem"]

    def _check(self, site: Watch, train: list[Table], scored: list[Table]) -> None:
        key = tuple(tables.digest(tables.columns(table, 1)[0][1]) + str(np.shape(table)) for table in (*train, *scored))
        if key not in self.checked and len(self.checked) < MAX_DATA_CHECKS:
            self.checked.add(key)
            for check, message in checks.check((train[0], train[1]), (scored[0], scored[1])):
                self.data_checks.setdefault((check, message), site["name"])

    def finish(self, outcome: Outcome) -> None:
        outcome["readings"], outcome["problem"] = self.readings, self.problem
        counted = {site["name"]: self.counts[site["name"]] for site in self.sites if not site["in_folds"]}
        outcome["overflowing"] = [name for name, count in counted.items() if count > MAX_READINGS]
        outcome["data_checks"] = [(site, *found) for found, site in self.data_checks.items()]
        for name, (sites, is_split_chosen) in self.job["program"]["contests"].items():
            with _aside():
                outcome["winners"][name] = self._winner(sites, is_split_chosen)
        if not self.job["repeat"]:
            with redirect.suspended():
                for reading, replays in self.replays.items():
                    rescoring.save(self.folder, reading, replays)

    def _winner(self, sites: list[str], is_split_chosen: bool) -> Winner:
        entrants = {n: r for n, r in enumerate(self.readings) if r["site"] in sites and not r["is_training_score"]}
        metric = next(iter(entrants[min(entrants)]["values"]))
        values = {
            number: reading["values"][metric] for number, reading in entrants.items() if metric in reading["values"]
        }
        sign = direction(metric, values[min(values)])
        best = max(values, key=lambda number: sign * values[number])
        if is_split_chosen:
            honest, spread = float(np.mean(list(values.values()))), None
        else:
            rivals = [n for n in values if entrants[n]["truth"] == entrants[best]["truth"]]
            honest, spread = rescoring.without_luck([self.replays[n][metric][0] for n in rivals], sign)
        return Winner(
            reading=best, metric=metric, best=values[best], without_luck=honest, spread=spread, candidates=len(values)
        )


def _latest(uses: Sequence[Use], sites: list[str], is_certain: Function) -> Use | None:
    """The use that is known to be meant, or else the last one at a site that the analysis points to."""
    certain = next((use for use in reversed(uses) if is_certain(use)), None)
    return certain or next((use for use in reversed(uses) if use.site in sites), None)


def _is_from(value: Any, predictions: Any) -> bool:
    return value is predictions or (isinstance(value, np.ndarray) and value.base is predictions)


def _settings(model: Any) -> str:
    """What tells two models in a loop over folds apart."""
    parameters = final(model).get_params() if hasattr(final(model), "get_params") else {}
    plain = {key: value for key, value in parameters.items() if isinstance(value, str | int | float | tuple)}
    return repr(plain | {"random_state": None})


def _positions(seen: locate.Seen, scored: list[Table], splits: list[locate.Split]) -> list[int]:
    try:
        return seen.find(scored, splits)
    except locate.NotFound:
        return []


def _replays(site: Watch, call: Call, reading: Reading, folds: Folds) -> rescoring.Replays:
    names = list(reading["values"])
    if site["score"] in ("folds", "search"):
        return metrics.fold_replays(call, names, folds)
    if site["score"] == "method":
        scoring = call.receiver.scoring if is_search(call.receiver) else None
        return {names[0]: [metrics.scorer_replay(names[0], scoring, call.receiver, *call.tables)]}
    replays = metrics.metric_replays(call, site["metric"]).values()
    return {name: [replay] for name, replay in zip(names, replays, strict=True)}
