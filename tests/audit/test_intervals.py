"""The interval and the verdict, by simulation."""

import numpy as np
import pytest
from scipy import stats

from leakcheck.audit import intervals
from leakcheck.audit.probe import recipes
from leakcheck.audit.result import judge

TRIALS = 2_000


@pytest.mark.parametrize("freedom", [1, 2, 3, 5, 9, 50])
def test_student_t(freedom):
    assert intervals.student_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.002)


@pytest.mark.parametrize("rows", [30, 200, 2_000])
@pytest.mark.parametrize(("gained", "lost"), [(0, 0), (0.002, 0), (0.01, 0.01), (0.1, 0.1), (0.03, 0.01), (0.3, 0.05)])
def test_resplit_interval_covers_and_seldom_cries_wolf(rows, gained, lost):
    """The leak makes each scored row right with the chance `gained`, and wrong with the chance `lost`."""
    counts = np.random.default_rng(0).multinomial(rows, [gained, lost, 1 - gained - lost], (TRIALS, 10))
    gaps = (counts[..., 0] - counts[..., 1]) / rows
    found = [intervals.of_repeats([(gap, 0) for gap in trial], rows, 1, is_paired=True) for trial in gaps.tolist()]
    assert np.mean([low <= gained - lost <= high for low, high in found]) >= 0.935
    inflated = np.mean([judge(trial.mean(), each, 0.01) == "inflated" for trial, each in zip(gaps, found, strict=True)])
    if gained == lost:
        assert inflated <= 0.05
    elif gained - lost > 0.2:
        assert inflated > 0.99


@pytest.mark.parametrize("gap", [0, 0.3])
@pytest.mark.parametrize("spreads", [(0.03, 0.03), (0.005, 0.1)], ids=["alike", "unlike"])
def test_interval_without_pairs_covers(gap, spreads):
    """As when one version splits by row and the other by group, which scatters far more."""
    scores = np.random.default_rng(0).normal([0.6 + gap, 0.6], spreads, (TRIALS, 10, 2))
    found = [intervals.of_repeats(trial, 500, 1, is_paired=False) for trial in scores.tolist()]
    assert 0.935 <= np.mean([low <= gap <= high for low, high in found]) <= 0.975


@pytest.mark.parametrize("run_length", [1, 5], ids=["rows", "blocks"])
@pytest.mark.parametrize("is_paired", [True, False], ids=["paired", "other rows"])
def test_bootstrap_covers(run_length, is_paired):
    """In a series, a model is right or wrong for `run_length` rows in a row."""
    generator, rows, covered = np.random.default_rng(1), 400, []
    for trial in range(500):
        scores, moves = [], []
        for side, right in enumerate((0.9, 0.8)):
            leaf = recipes.Leaf(np.repeat(generator.random(rows // run_length) < right, run_length), ())
            recipe, seed = recipes.Recipe(np.mean, (leaf,), {}, leaf), 2 * trial + side * (not is_paired)
            scores.append(recipe.score())
            moves.append(recipes.deviations(recipe, seed, 50, in_blocks=run_length > 1))
        low, high = intervals.of_bootstrap(scores[0] - scores[1], np.std(moves[0] - moves[1], ddof=1), rows, 1)
        covered.append(low <= 0.1 <= high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("gap", "interval", "verdict"),
    [
        (0.02, (0.001, 0.04), "inflated"), (-0.02, (-0.04, -0.001), "deflated"), (0.005, (0.001, 0.009), "negligible"),
        (0.009, (0.001, 0.017), "inconclusive"), (0.05, (-0.01, 0.11), "inconclusive"), (0.5, None, "inconclusive"),
    ],
)  # fmt: skip
def test_verdict(gap, interval, verdict):
    assert judge(gap, interval, 0.01) == verdict
