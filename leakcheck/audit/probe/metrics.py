"""Take the numbers out of what a scoring call returns, each with its direction and a recipe."""

import copy
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .calls import Call, is_classifier, is_search
from .messages import Entry
from .recipes import Leaf, Recipe, first_number, of_metric
from .tables import Table, are_classes, array, labels, length, take

STAND_INS: dict[str, tuple[str, int, dict[str, Any]]] = {
    "accuracy": ("accuracy_score", 1, {}),
    "macro_f1": ("f1_score", 1, {"average": "macro", "zero_division": 0}),
    "roc_auc": ("roc_auc_score", 1, {}),
    "average_precision": ("average_precision_score", 1, {}),
    "brier_score_loss": ("brier_score_loss", -1, {}),
    "r2": ("r2_score", 1, {}),
}
SUMMED_UP_BY = {
    "classification_report": ("accuracy", "macro_f1"),
    "precision_recall_curve": ("average_precision",),
    "calibration_curve": ("brier_score_loss",),
}
PREDICTED = ("y_pred", "y_score", "y_proba", "y_prob", "y2")
KERAS_DIRECTIONS = {
    1: re.compile(r"((binary_|(sparse_)?categorical_)?acc(uracy)?|auc|precision|recall|f1_score|r2_score)(_\d+)?"),
    -1: re.compile(r"loss|ms?l?[as]p?e|(root_)?mean_\w+_error|\w+_crossentropy"),
}


class Number(NamedTuple):
    metric: str
    values: list[float]
    direction: int
    """By a library's signature. 0 leaves it to an experiment."""
    recipe: Callable[[], Recipe | None]


def standing_in(name: str, predicted: Table, truth: Table) -> Iterator[Number]:
    """For a call that gives text, a table, a curve or a plot: the numbers that sum it up."""
    from sklearn import metrics

    leaf = Leaf(array(predicted).copy(), (), array(truth).copy())
    plain = "r2" if not are_classes(labels(truth)) else "accuracy" if are_classes(labels(predicted)) else "roc_auc"
    for metric in SUMMED_UP_BY.get(name, ["roc_auc" if name == "roc_curve" else plain]):
        function, sign, options = STAND_INS[metric]
        recipe = of_metric(getattr(metrics, function), leaf, options)
        yield Number(metric, [recipe.score()], sign, partial(copy.copy, recipe))


def of_function(call: Call, entry: Entry, result: Any, predicted: Table, truth: Table) -> Iterator[Number]:
    if entry["is_table"]:
        yield from standing_in(entry["metric"], predicted, truth)
        return
    leaf = Leaf(array(predicted).copy(), (), array(truth).copy())
    signed = {None: 0, True: 1, False: -1}[entry["higher_is_better"]] * (call.package == "sklearn")
    if call.package == "sklearn" and len(call.args) <= 2 and predicted is call.get(1, *PREDICTED):
        options = {key: each for key, each in call.kwargs.items() if each is not truth and each is not predicted}
        recipe = of_metric(call.function, leaf, options)
    else:
        leaf = Leaf(predicted, (), truth)
        own = call.mapped(lambda value: leaf if value is predicted else value)
        recipe = Recipe(call.function, own.args, own.kwargs, leaf)
    name, value = entry["metric"].removesuffix("_score"), first_number(result)
    if entry["roots"] != "only":
        yield Number(name, [value], signed, lambda: recipe)
    if entry["roots"]:
        yield Number(f"root_{name}", [math.sqrt(value)], signed, lambda: Recipe(np.sqrt, (recipe,), {}, leaf))


def of_method(call: Call, result: Any) -> Iterator[Number]:
    model = call.receiver
    if call.name == "score":
        scoring = _scoring(model, None)
        value, name = first_number(result), _scorer_name(scoring, model)
        yield Number(name, [value], _signed(scoring), partial(_scorer_recipe, name, scoring, model, *call.tables))
        return
    if isinstance(result, list | tuple):
        names = [name for name in model.get_metrics_result() if name != "loss"]
        result = dict(zip(["loss", *names], result, strict=False))
    for name, value in (result if isinstance(result, dict) else {"loss": result}).items():
        signed = next((sign for sign, pattern in KERAS_DIRECTIONS.items() if pattern.fullmatch(name)), 0)
        yield Number(name, [first_number(value)], signed, lambda: None)


def of_fold(call: Call, result: Any, position: int, fold: tuple[Any, Any]) -> Iterator[Number]:
    search = call.receiver if is_search(call.receiver) else None
    if search:
        table, key = search.cv_results_, search.refit if isinstance(search.refit, str) else "score"
        column = table.get(f"split{position}_test_{key}", table.get(f"split{position}_test_score"))
        # A halving search's earlier rounds saw only some of the rows.
        rounds = np.asarray(table.get("iter", np.zeros(len(column))))
        scores = {"score": np.asarray(column)[rounds == rounds.max()].tolist()}
    else:
        tests = result if isinstance(result, dict) else {"test_score": result}
        scores = {key[5:]: [float(each[position])] for key, each in tests.items() if key.startswith("test_")}
    for key, values in scores.items():
        scoring = _scoring(call.model, call.kwargs.get("scoring"))
        scoring = scoring.get(key, key) if isinstance(scoring, dict) else scoring if key == "score" else key
        name = _scorer_name(scoring, call.model) if key == "score" else key
        yield Number(name, values, _signed(scoring), partial(_fold_recipe, call, name, scoring, fold))


def _scoring(model: Any, given: Any) -> Any:
    if given is not None or not is_search(model):
        return given
    is_several = isinstance(model.scoring, list | tuple | set | dict)
    return (
        dict(model.scoring).get(model.refit)
        if isinstance(model.scoring, dict)
        else model.refit
        if is_several
        else model.scoring
    )


def _signed(scoring: Any) -> int:
    """scikit-learn's own scorers negate their losses. One that the code makes may be either way round."""
    return int(scoring is None or isinstance(scoring, str))


def _scorer_name(scoring: Any, model: Any) -> str:
    if scoring is None:
        return "score" if not hasattr(model, "get_params") else "accuracy" if is_classifier(model) else "r2"
    if isinstance(scoring, str):
        return scoring
    name = str(getattr(getattr(scoring, "_score_func", scoring), "__name__", "score")).removesuffix("_score")
    return "neg_" * (getattr(scoring, "_sign", 1) < 0) + name


def _fold_recipe(call: Call, name: str, scoring: Any, fold: tuple[Any, Any]) -> Recipe | None:
    """Cross-validation keeps no predictions, so its model is fitted again."""
    from sklearn.base import clone

    model, tables = call.model, [table if length(table) else array(table) for table in call.tables]
    if is_search(call.receiver):
        best = (
            np.nan_to_num(model.cv_results_["mean_test_score"], nan=-math.inf).argmax()
            if not hasattr(model, "best_index_")
            else model.best_index_
        )
        model = clone(model.estimator).set_params(**model.cv_results_["params"][best])
    fitted = clone(model).fit(*(take(table, fold[0]) for table in tables))
    return _scorer_recipe(name, scoring, fitted, *(take(table, fold[1]) for table in tables))


def _scorer_recipe(name: str, scoring: Any, model: Any, features: Table, target: Table) -> Recipe | None:
    from sklearn.metrics import get_scorer

    if target is None or (scoring is None and name == "score"):
        return None
    scorer = copy.copy(scoring if callable(scoring) else get_scorer(scoring or name))
    if not hasattr(scorer, "_score_func"):

        def score(truth: Table, predicted: Table) -> Any:
            stand_in = copy.copy(model)
            stand_in.predict = lambda _: predicted
            return scorer(stand_in, features, truth)

        return of_metric(score, Leaf(array(model.predict(features)), (), array(target)), {})
    recipes, function = [], scorer._score_func

    def note(truth: Table, predicted: Table, **options: Any) -> int:
        recipes.append(of_metric(function, Leaf(array(predicted), (), array(truth).copy()), options, scorer._sign))
        return 0

    note.__wrapped__, scorer._score_func = function, note  # type: ignore[attr-defined]
    scorer(model, features, target)
    return recipes[0]
