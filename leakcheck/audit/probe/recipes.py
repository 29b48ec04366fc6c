"""How a score was computed from its predictions, so that it can be computed again: on other rows, or on better ones."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .patching import Function
from .records import Fit, Ids, Turn
from .tables import Table, are_classes, array, is_pandas, labels, length, take

MAX_RESAMPLED_ROWS = 5_000
MAX_METRIC_CALLS, MIN_RESAMPLES = 400, 20
SAME_BALANCE = 0.01
ROW_BY_ROW: dict[str, Function] = {
    "accuracy_score": lambda truth, predicted: np.mean(truth == predicted),
    "mean_squared_error": lambda truth, predicted: np.mean((truth - predicted) ** 2),
    "mean_absolute_error": lambda truth, predicted: np.mean(abs(truth - predicted)),
    "r2_score": lambda truth, predicted: 1 - np.mean((truth - predicted) ** 2) / np.var(truth),
}
"""scikit-learn spends far longer on checking the arguments of these."""


class Prediction(NamedTuple):
    model: Any
    fit: Fit | None
    features: Table
    ids: Ids
    turn: Turn | None


class Scored(NamedTuple):
    """The rows of one score, and where their predictions came from."""

    ids: Ids
    truth: Table
    model: Any
    fit: Fit | None
    features: Table = None
    made: tuple[Prediction, ...] = ()


@dataclass(eq=False)
class Leaf:
    """Predictions, before they meet their labels."""

    value: Any
    made: tuple[Prediction, ...]
    truth: Table = None
    ids: Ids = None


@dataclass(eq=False)
class Recipe:
    function: Function
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    leaf: Leaf
    """The latest of those that it is made from."""
    entry: int | None = None
    at: str = ""
    """The expression that it is the value of, if that is a number."""
    rows: dict[Leaf, Any] | None = None
    """The positions that count, where not all do."""
    sign: int = 1
    metric: Function | None = None
    """Where it is one call of a library's metric, that metric."""

    def steps(self) -> list[Any]:
        """Its leaves and the recipes that it uses, each before those that use it."""
        ordered: dict[Any, None] = {}
        pending: list[Any] = [self]
        while pending:
            step = pending[-1]
            inputs = () if isinstance(step, Leaf) else (*step.args, *step.kwargs.values())
            missing = [each for each in inputs if isinstance(each, Leaf | Recipe) and each not in ordered]
            pending += missing[::-1]
            if not missing:
                ordered[pending.pop()] = None
        return list(ordered)

    @property
    def leaves(self) -> list[Leaf]:
        return [step for step in self.steps() if isinstance(step, Leaf)]

    def compute(self, rows: Callable[[Leaf], Any] | None = None, predicted: Function | None = None, **more: Any) -> Any:
        values: dict[Any, Any] = {}
        positions: dict[Leaf, Any] = {}

        def given(value: Any, leaf: Leaf) -> Any:
            if isinstance(value, Leaf | Recipe):
                return values[value]
            if positions[leaf] is None or length(value) != length(leaf.value):
                return value
            part = take(value, positions[leaf])
            return part.reset_index(drop=True) if is_pandas(part) else part

        for step in self.steps():
            if isinstance(step, Leaf):
                own, drawn = self.rows[step] if self.rows else None, rows(step) if rows else None
                positions[step] = drawn if own is None else own if drawn is None else own[drawn]
                values[step] = given(predicted(step) if predicted else step.value, step)
            else:
                options = {key: given(value, step.leaf) for key, value in step.kwargs.items()}
                values[step] = step.function(*(given(value, step.leaf) for value in step.args), **options, **more)
        return values[self]

    def score(self, *args: Any, **more: Any) -> float:
        """NaN where the rows don't allow a score, or the code's own arithmetic doesn't allow other rows."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                return self.sign * first_number(self.compute(*args, **more))
            except Exception:
                return math.nan


def first_number(result: Any) -> float:
    """Of a correlation's matrix or a test's pair, the statistic. Of a score for each class, the mean."""
    values = array(result[0] if isinstance(result, tuple) else result).astype(float)
    return float(values[0, 1] if values.shape == (2, 2) else values.mean())


def of_metric(function: Function, leaf: Leaf, options: dict[str, Any], sign: int = 1) -> Recipe:
    is_flat = np.ndim(leaf.truth) == np.ndim(leaf.value) == 1 and not options
    fast = ROW_BY_ROW.get(getattr(function, "__name__", "")) if is_flat else None
    return Recipe(fast or function, (leaf.truth, leaf), options, leaf, sign=sign, metric=function)


def _resampler(generator: Any, *, in_blocks: bool, limit: int | None = None) -> Callable[[Leaf], Any]:
    drawn: dict[int, Any] = {}

    def rows(leaf: Leaf) -> Any:
        if (size := length(leaf.value) or 0) not in drawn:
            block, wanted = math.ceil(size ** (1 / 2 if in_blocks else 0)), min(size, limit or size)
            starts = generator.integers(size, size=math.ceil(wanted / block))
            drawn[size] = ((starts[:, None] + np.arange(block)) % size).ravel()[:wanted]
        return drawn[size]

    return rows


def deviations(recipe: Recipe, seed: int, count: int, *, in_blocks: bool) -> Any:
    """How far the score moves on resampled rows. Of many rows some are enough, if the moves are scaled down."""
    generator, size = np.random.default_rng(seed), length(recipe.leaf.value) or 0
    limit = min(size, MAX_RESAMPLED_ROWS) if recipe.metric else size
    scores = [
        recipe.score(_resampler(generator, in_blocks=in_blocks, limit=recipe.metric and limit)) for _ in range(count)
    ]
    return (np.array(scores) - recipe.score()) * math.sqrt(limit / size)


def shares(truth: Table) -> dict[Any, float]:
    if not length(truth) or not are_classes(values := labels(truth)):
        return {}
    classes, counts = np.unique(values, return_counts=True)
    return dict(zip(classes.tolist(), (counts / len(values)).tolist(), strict=True))


def reweighted(recipe: Recipe, wanted: dict[Any, float]) -> float | None:
    """The score when its rows are weighted to another class balance."""
    own = shares(recipe.leaf.truth)
    if not recipe.metric or all(abs(wanted.get(label, 0) - share) < SAME_BALANCE for label, share in own.items()):
        return None
    weights = [wanted.get(label, 0) / own[label] for label in labels(recipe.leaf.truth).tolist()]
    score = replace(recipe, function=recipe.metric).score(sample_weight=np.array(weights))
    return None if math.isnan(score) else score


def luck(candidates: list[Recipe], sign: int) -> tuple[float, float]:
    """Choose on a resample of the test rows and score on the rest, many times. Gives the luck and its error."""
    generator, size = np.random.default_rng(0), length(candidates[0].leaf.value) or 0
    best, gains = max(candidates, key=lambda each: sign * each.score()), []
    for _ in range(max(MAX_METRIC_CALLS // (len(candidates) + 2), MIN_RESAMPLES)):
        rows = generator.integers(size, size=min(size, MAX_RESAMPLED_ROWS * 4))
        chosen_on = np.nan_to_num([sign * each.score(lambda _, rows=rows: rows) for each in candidates], nan=-np.inf)
        rest, chosen = np.setdiff1d(np.arange(size), rows), candidates[chosen_on.argmax()]
        rest = rest if best.metric else np.resize(rest, size)
        scores = [each.score(lambda _, rest=rest: rest) for each in dict.fromkeys((best, chosen))]
        gains.append(scores[0] - scores[-1])
    return float(np.nanmean(gains)), float(np.nanstd(gains))
