"""Scores: metric functions, and predictions compared with the truth by hand."""

import re

import libcst as cst

from leakcheck.catalog import Kind
from leakcheck.flow.data import Data, as_data, loops_in
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Role, related, within
from leakcheck.flow.trace import How, Prediction, Score, Site, of_type
from leakcheck.flow.values import Call, Scalar, Value

ESTIMATOR_METHODS = frozenset(
    "fit fit_transform fit_predict fit_resample fit_sample partial_fit transform inverse_transform predict "
    "predict_proba decision_function score evaluate".split()
)
_METRIC_NAME = re.compile(r"score|error|loss|metric|accura|report|confusion|eval|criterion|rmse|mse|mae|auc|roc", re.I)
_HOW = {Kind.METRIC: How.METRIC, Kind.LOSS: How.METRIC, Kind.CURVE: How.CURVE, Kind.TABLE_METRIC: How.TABLE}


@Machine.functions.on(*_HOW)
def _library_metric(machine: Machine, name: str, call: Call) -> Value:
    kind = machine.catalog.kind(name) or Kind.METRIC
    return metric(machine, name.rpartition(".")[2], call, _HOW[kind], lower_is_better=kind is Kind.LOSS)


def metric(machine: Machine, name: str, call: Call, how: How, *, lower_is_better: bool = False) -> Scalar:
    values = [as_data(value) or value for value in call.values]
    predicted = next((value for value in reversed(values) if of_type(value.marks, Prediction)), None)
    if predicted is None:
        return Scalar()
    truths = [value for value in values if isinstance(value, Data) and not of_type(value.marks, Prediction)]
    score = record(machine, predicted, truths[0] if truths else None, call, how, name)
    for event in of_type(score.marks, Score):
        event.lower_is_better = lower_is_better
    return score


def unknown_metric(machine: Machine, name: str, call: Call, tables: list[Data]) -> Value | None:
    """A function that we can't see is a metric if its name says so, and it is given predictions and the truth."""
    if len(tables) < 2 or not _METRIC_NAME.search(name.rpartition(".")[2]):
        return None
    predicted = [bool(of_type(table.marks, Prediction)) for table in tables]
    return metric(machine, name.rpartition(".")[2], call, How.TABLE) if any(predicted) and not all(predicted) else None


def record(machine: Machine, predicted: Value, truth: Data | None, call: Call, how: How, name: str) -> Scalar:
    scores = _scores(machine, predicted, truth, call.site, how, name)
    for score in scores:
        score.call = call
    return Scalar(frozenset(scores))


def _scores(machine: Machine, predicted: Value, truth: Data | None, site: Site, how: How, name: str) -> list[Score]:
    predictions = of_type(predicted.marks, Prediction)
    scores = []
    for prediction in predictions:
        data = prediction.features or truth
        if data is None or not prediction.when.can_precede(machine.now()):
            continue
        if truth is not None and truth.rows is not data.rows and _says_more(truth, data, predicted):
            data = data.derive(rows=truth.rows, history=data.history | truth.history)
        score = Score(site, machine.now(), how, name, data)
        score.prediction, score.training, score.target = prediction, prediction.training, truth and truth.snapshot()
        score.varies, score.blended = loops_in(Scalar(predicted.marks)), len(predictions) > 1
        scores.append(score)
    machine.trace.scores += scores
    return scores


def _says_more(truth: Data, features: Data, predicted: Value) -> bool:
    """Whether the labels show better than the features which rows are scored."""
    own, theirs = features.rows.part, truth.rows.part
    is_held = theirs is not None and theirs.role is not Role.TRAIN
    # Predictions for all rows may be cut down to the test rows afterwards.
    was_cut = isinstance(predicted, Data) and predicted.rows is truth.rows and not within(features.rows, truth.rows)
    return was_cut or (is_held and (own is None or not related(features.rows, truth.rows)))


def by_hand(
    machine: Machine, left: Value, right: Value, result: Data, node: cst.CSTNode, *, lower_is_better: bool
) -> Data:
    """Predictions that are subtracted from, or compared with, data that holds none."""
    sides = [(bool(of_type(side.marks, Prediction)), as_data(side)) for side in (left, right)]
    if sides[0][0] == sides[1][0]:
        return result
    predicted, truth = (left, sides[1][1]) if sides[0][0] else (right, sides[0][1])
    if truth is None or truth.is_blank or of_type(predicted.marks, Score):
        return result
    scores = _scores(
        machine, predicted, truth, machine.site(node), How.BY_HAND, "error" if lower_is_better else "accuracy"
    )
    for score in scores:
        score.lower_is_better = lower_is_better
    return result.holding(frozenset(scores), single=result.single)
