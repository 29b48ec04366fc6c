"""Take the numbers out of what a scoring call returns, and keep what is needed to compute them again."""

import re
from typing import Any, NamedTuple

import numpy as np

from .calls import Call, is_classifier, is_search
from .patching import Function
from .tables import Table, array, length, take

StandIns = dict[str, tuple[str, dict[str, Any]]]

REPORTED: StandIns = {
    "accuracy": ("accuracy_score", {}),
    "macro_f1": ("f1_score", {"average": "macro", "zero_division": 0}),
}
STAND_INS: dict[str, StandIns] = {
    "classification_report": REPORTED,
    "confusion_matrix": {"accuracy": REPORTED["accuracy"]},
    "roc_curve": {"roc_auc": ("roc_auc_score", {})},
    "precision_recall_curve": {"average_precision": ("average_precision_score", {})},
}
"""For calls that give text, a table or a curve: the numbers that sum it up."""
PREDICTED = ("y_pred", "y_score", "y_proba", "y_prob", "y2")

Values = dict[str, float]
ByFold = dict[str, list[list[float]]]


class Replay(NamedTuple):
    """A metric with its inputs, so that it can be computed on other rows or with weights."""

    function: Function
    truth: Any
    predicted: Any
    options: dict[str, Any]
    sign: int = 1

    def score(self, rows: Any = slice(None), weights: Any = None) -> float:
        options = self.options if weights is None else {**self.options, "sample_weight": weights}
        return self.sign * float(np.mean(self.function(self.truth[rows], self.predicted[rows], **options)))


def metric_name(name: str) -> str:
    return name.removesuffix("_score") or name


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) or getattr(value, "shape", None) in ((), (1,))


def of_number(name: str, result: Any) -> Values:
    if _is_number(result):
        return {name: float(array(result).item())}
    return {f"mean {name}": float(result.mean())} if isinstance(result, np.ndarray) and result.ndim == 1 else {}


def metric_replays(call: Call, name: str) -> dict[str, Replay]:
    truth, predicted = (array(table).copy() for table in (call.get(0, "y_true", "y1"), call.get(1, *PREDICTED)))
    if name not in STAND_INS:
        options = {key: value for key, value in call.kwargs.items() if key not in ("y_true", "y1", *PREDICTED)}
        return {metric_name(name): Replay(call.function, truth, predicted, options)}
    from sklearn import metrics

    stand_ins = STAND_INS[name].items()
    return {
        key: Replay(getattr(metrics, function), truth, predicted, options) for key, (function, options) in stand_ins
    }


def scorer_name(scoring: Any, model: Any) -> str:
    if scoring is None and is_search(model) and model.scoring is not None:
        return scorer_name(model.refit if isinstance(model.refit, str) else model.scoring, model)
    if scoring is None:
        return "score" if not hasattr(model, "get_params") else "accuracy" if is_classifier(model) else "r2"
    made = re.match(r"make_scorer\((\w+)", repr(scoring))
    return (
        scoring if isinstance(scoring, str) else metric_name(made[1] if made else getattr(scoring, "__name__", "score"))
    )


def of_method(call: Call, result: Any) -> Values:
    if call.name == "score":
        return of_number(scorer_name(None, call.receiver), result)
    if isinstance(result, list | tuple):
        names = list(call.receiver.get_metrics_result())
        result = dict(zip(["loss", *(name for name in names if name != "loss")], result, strict=False))
    return {key: float(value) for key, value in (result if isinstance(result, dict) else {"loss": result}).items()}


def of_folds(call: Call, result: Any) -> ByFold:
    if is_search(call.receiver):
        search = call.receiver
        key = search.refit if isinstance(search.refit, str) and search.multimetric_ else "score"
        folds = [search.cv_results_[f"split{fold}_test_{key}"].tolist() for fold in range(search.n_splits_)]
        return {scorer_name(None, search): folds}
    tests = result if isinstance(result, dict) else {"test_score": result}
    scores = {key.removeprefix("test_"): values for key, values in tests.items() if key.startswith("test_")}
    own_name = {"score": scorer_name(call.kwargs.get("scoring"), call.model)} if "score" in scores else {}
    return {own_name.get(key, key): [[float(value)] for value in values] for key, values in scores.items()}


def scorer_replay(name: str, scoring: Any, model: Any, features: Table, target: Table) -> Replay:
    from sklearn.metrics import get_scorer

    scorer = scoring if callable(scoring) else get_scorer(name)
    methods = scorer._response_method
    method = next(each for each in ([methods] if isinstance(methods, str) else methods) if hasattr(model, each))
    predicted = array(getattr(model, method)(features))
    if method == "predict_proba" and predicted.shape[1] == 2:
        predicted = predicted[:, 1]
    return Replay(scorer._score_func, array(target).copy(), predicted, scorer._kwargs, scorer._sign)


def fold_replays(call: Call, names: list[str], folds: list[tuple[Any, Any]]) -> dict[str, list[Replay]]:
    """Cross-validation keeps no predictions, so its model is fitted again."""
    from sklearn.base import clone

    search = call.receiver if is_search(call.receiver) else None
    model = clone(search.estimator).set_params(**search.best_params_) if search else call.model
    scoring = search.scoring if search else call.kwargs.get("scoring")
    replays: dict[str, list[Replay]] = {name: [] for name in names}
    tables = [table if length(table) is not None else array(table) for table in call.tables]
    for train, test in folds:
        fitted = clone(model).fit(*(take(table, train) for table in tables))
        for name in names:
            scorer = scoring.get(name) if isinstance(scoring, dict) else scoring
            named = scorer if isinstance(scorer, str) else name
            replays[name].append(scorer_replay(named, scorer, fitted, *(take(table, test) for table in tables)))
    return replays
