"""Compute recorded scores again: on resampled rows, under another class balance, and without a winner's luck."""

import contextlib
import math
import os
import pickle
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .messages import Comparison
from .metrics import Replay
from .tables import are_classes, labels

RESAMPLES = 400
MAX_METRIC_CALLS = 1_000
MIN_RESAMPLES = 20
SAME_BALANCE = 0.01
ROW_BY_ROW: dict[str, Callable[[Any, Any], Any]] = {
    "accuracy_score": lambda truth, predicted: truth == predicted,
    "mean_squared_error": lambda truth, predicted: (truth - predicted) ** 2,
    "mean_absolute_error": lambda truth, predicted: abs(truth - predicted),
}
"""Metrics that are a mean over the rows, which is far faster to resample."""

Replays = dict[str, list[Replay]]


def save(folder: str, reading: int, replays: Replays) -> None:
    """A metric that the user's code defines can't be loaded elsewhere; then no question about it gets an answer."""
    with contextlib.suppress(Exception), open(os.path.join(folder, f"{reading}.pickle"), "wb") as file:
        pickle.dump(replays, file)


def _load(folder: str, readings: list[int], metric: str) -> list[Replay]:
    replays = []
    for reading in readings:
        with open(os.path.join(folder, f"{reading}.pickle"), "rb") as file:
            replays += pickle.load(file)[metric]
    return replays


def answer(job: dict[str, list[Comparison]], folder: str) -> dict[str, list[Any]]:
    warnings.simplefilter("ignore")
    return {"answers": [_compare(comparison) for comparison in job["comparisons"]]}


def _compare(comparison: Comparison) -> Any:
    try:
        sides = zip(comparison["folders"], comparison["readings"], strict=True)
        written, repaired = (_load(folder, readings, comparison["metric"]) for folder, readings in sides)
        if comparison["question"] == "balance":
            return _shift_from_balance(written, repaired)
        return _bootstrap(written, repaired, in_blocks=comparison["question"] == "block bootstrap")
    except Exception:
        return None


def _shift_from_balance(written: list[Replay], repaired: list[Replay]) -> float | None:
    """How far the repaired score moves when its rows are weighted to the class balance of the leaky ones."""
    before, after = (np.concatenate([labels(replay.truth) for replay in side]) for side in (written, repaired))
    weights = {label: np.mean(before == label) / np.mean(after == label) for label in np.unique(after)}
    if not are_classes(after) or all(
        abs(w - 1) * np.mean(after == label) < SAME_BALANCE for label, w in weights.items()
    ):
        return None
    weighted = (replay.score(weights=[weights[label] for label in labels(replay.truth)]) for replay in repaired)
    return float(np.mean(list(weighted)) - np.mean([replay.score() for replay in repaired]))


def _scorer(replay: Replay) -> Callable[[Any], float]:
    """The score on some rows, or NaN where those rows don't allow one."""
    per_row = ROW_BY_ROW.get(getattr(replay.function, "__name__", ""))
    if per_row and not replay.options and replay.truth.size == replay.predicted.size == len(replay.truth):
        values = replay.sign * per_row(replay.truth.ravel(), replay.predicted.ravel()).astype(float)
        return lambda rows: float(values[rows].mean())

    def score(rows: Any) -> float:
        try:
            return replay.score(rows)
        except ValueError:
            return math.nan

    return score


def _resample(generator: Any, size: int, block: int = 1) -> Any:
    starts = generator.integers(size, size=math.ceil(size / block))
    return ((starts[:, None] + np.arange(block)) % size).ravel()[:size]


def _bootstrap(written: list[Replay], repaired: list[Replay], *, in_blocks: bool) -> tuple[float, float] | None:
    """The 95% range of the as-written score less the repaired one."""
    generator = np.random.default_rng(0)
    differences = np.zeros(RESAMPLES)
    for first, second in zip(written, repaired, strict=True):
        size = len(first.truth)
        if size != len(second.truth) or size < 2:
            return None
        scorers, block = (_scorer(first), _scorer(second)), math.ceil(size ** (1 / 3)) if in_blocks else 1
        samples = (_resample(generator, size, block) for _ in range(RESAMPLES))
        differences += [(scorers[0](rows) - scorers[1](rows)) / len(written) for rows in samples]
    return _range(differences)


def _range(values: Any) -> tuple[float, float] | None:
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return None if math.isnan(low) else (float(low), float(high))


def without_luck(candidates: list[Replay], sign: int) -> tuple[float, tuple[float, float] | None]:
    """Choose on a resample of the test rows and score on the rest, many times. Gives the mean and the range."""
    generator, size = np.random.default_rng(0), len(candidates[0].truth)
    scorers = [_scorer(candidate) for candidate in candidates]
    is_fast = getattr(candidates[0].function, "__name__", "") in ROW_BY_ROW
    everything = np.arange(size)
    reference = int(np.argmax([sign * scorer(everything) for scorer in scorers]))
    scores = []
    for _ in range(RESAMPLES if is_fast else min(max(MAX_METRIC_CALLS // len(scorers), MIN_RESAMPLES), RESAMPLES)):
        rows = _resample(generator, size)
        rest = np.setdiff1d(everything, rows)
        chosen_on = np.nan_to_num([sign * scorer(rows) for scorer in scorers], nan=-np.inf)
        scores.append([scorers[chosen_on.argmax()](rest), scorers[reference](rest)])
    winners, control = np.array(scores).T
    # One candidate's score on all rows is known, so the noise that the resamples add to it can be taken out.
    correction = scorers[reference](everything) - np.nanmean(control)
    return float(np.nanmean(winners) + correction), _range(winners)
