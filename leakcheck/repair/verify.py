"""Check an edit by analysing the result: every model must still get data that was treated the same way."""

from collections import Counter
from collections.abc import Iterator

from leakcheck.catalog import Kind
from leakcheck.flow.data import Data
from leakcheck.flow.estimators import SAMPLERS, STEPS, leaves
from leakcheck.flow.trace import Divided, Learned, Prediction, Resampled, Trace, Training, of_type
from leakcheck.flow.values import Estimator
from leakcheck.repair.draft import Decline
from leakcheck.repair.step import CLASS_FOR_FUNCTION

FILLS = {"mean", "median", "mode", "SimpleImputer"}


def _kinds(labels: Iterator[str]) -> Counter[str]:
    counts = Counter("fill" if label in FILLS else CLASS_FOR_FUNCTION.get(label, label) for label in labels)
    # Steps on single columns are merged and divided by a repair, and a second fill changes nothing.
    return Counter({label: 1 if label == "fill" else count for label, count in counts.items()})


def _treatment(data: Data, model: Estimator) -> Counter[str]:
    outside = (
        part
        for fit in {f.site.node: f for f in of_type(data.marks, Learned)}.values()
        for part in fit.label.split(", ")
    )
    inside = (label for label in dict.fromkeys(leaf.label for leaf in leaves(model)[:-1] if leaf.kind in STEPS))
    return _kinds(iter([*outside, *inside]))


def _is_resampled(training: Training) -> bool:
    return bool(of_type(training.features.history, Resampled)) or any(
        leaf.kind in SAMPLERS for leaf in leaves(training.model)
    )


def _matches_its_training(prediction: Prediction) -> bool:
    """Whether the rows went through the very fits that the model's training rows did."""
    if prediction.training is None or prediction.features is None:
        return True
    strangers = set(of_type(prediction.features.marks, Learned)) - prediction.training.features.marks
    own, trained = (of_type(data.history, Divided) for data in (prediction.features, prediction.training.features))
    # A model that is scored on some other split was never given matching data; a scaler's refit changes little there.
    is_other_split = bool(own and trained) and own[0] not in trained
    return not strangers or (
        is_other_split and all(fit.step is None or fit.step.kind is Kind.STEP for fit in strangers)
    )


def check_equivalent(before: Trace, after: Trace) -> None:
    counts = [(len(t.trainings), len(t.predictions), len(t.scores)) for t in (before, after)]
    if counts[0] != counts[1]:
        raise Decline("the rewritten code would fit or score other models")
    for old, new in zip(before.trainings, after.trainings, strict=True):
        same = _treatment(old.features, old.model) == _treatment(new.features, new.model)
        if not same or (_is_resampled(old) and not _is_resampled(new)):
            raise Decline("another model is trained on the step's output")
    for earlier, later in zip(before.predictions, after.predictions, strict=True):
        if earlier.features is None or later.features is None:
            continue
        same = _treatment(earlier.features, earlier.model) == _treatment(later.features, later.model)
        if not same or (_matches_its_training(earlier) and not _matches_its_training(later)):
            raise Decline("a model would predict on data that another fit of the step has prepared")
