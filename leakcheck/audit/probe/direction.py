"""Find out by experiment whether a higher or a lower score is better."""

import math
from functools import partial
from typing import Any

import numpy as np

from .recipes import Leaf, Recipe
from .tables import array, is_pandas, labels, length

COUNTING = frozenset("and_ mul logical_and multiply dot matmul".split())
"""What meets the predictions in these, as in `(predicted == 1) & (y == 0)`, need not be their labels."""
SHUFFLES, CLEAR_DEVIATIONS = 20, 3


def direction(recipe: Recipe) -> int:
    """1 if better predictions give a higher number, -1 if a lower one, and 0 if the experiment doesn't tell."""
    meetings = (s for s in recipe.steps() if isinstance(s, Recipe) and any(type(each) is Leaf for each in s.args))
    if not any(getattr(step.function, "__name__", "") in COUNTING for step in meetings):
        change = recipe.score(None, _better) - recipe.score(None, partial(_better, wrongly=True))
        if change and not math.isnan(change):
            return int(np.sign(change))
    # Shuffled predictions are worse, if the model's own are clearly better than chance.
    shuffled = np.array([recipe.score(None, partial(_shuffled, seed=seed)) for seed in range(SHUFFLES)])
    if len(shuffled := shuffled[np.isfinite(shuffled)]) < SHUFFLES / 2:
        return 0
    change = recipe.score() - shuffled.mean()
    return int(np.sign(change)) if abs(change) > CLEAR_DEVIATIONS * shuffled.std() + 1e-9 else 0


def _better(leaf: Leaf, *, wrongly: bool = False) -> Any:
    """Predictions that are close to the labels, or else to other rows' labels."""
    own, truth = array(leaf.value), array(leaf.truth)
    if wrongly:
        order = np.argsort(labels(truth), kind="stable")
        truth = truth[np.roll(order, len(order) // 2)[np.argsort(order)]]
    if own.size != truth.size:
        truth = np.eye(own.shape[1])[labels(truth).astype(int)] * abs(own).max()
    truth = truth.reshape(own.shape)
    is_continuous = own.dtype.kind == "f" and not (own == own.round()).all()
    return _like(leaf.value, (0.99 * truth + 0.01 * own).astype(own.dtype) if is_continuous else truth)


def _shuffled(leaf: Leaf, seed: int) -> Any:
    return _like(leaf.value, array(leaf.value)[np.random.default_rng(seed).permutation(length(leaf.value))])


def _like(table: Any, values: Any) -> Any:
    if hasattr(table, "new_tensor"):
        return table.new_tensor(values)
    if is_pandas(table):
        return type(table)(values, table.index, *([table.columns] if table.ndim == 2 else []))
    return values.tolist() if type(table) is list else values
