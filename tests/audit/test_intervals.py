"""The interval and the verdict, by simulation."""

import numpy as np
import pytest
from scipy import stats

from leakcheck.audit import intervals
from leakcheck.audit.probe.metrics import Replay
from leakcheck.audit.probe.rescoring import _bootstrap
from leakcheck.audit.result import judge

TRIALS = 2_000


def accuracy_score(truth, predicted):
    return np.mean(truth == predicted)


@pytest.mark.parametrize("freedom", [1, 2, 3, 5, 9, 50])
def test_student_t(freedom):
    assert intervals.student_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.002)


@pytest.mark.parametrize("rows", [30, 200, 2_000])
@pytest.mark.parametrize(("gained", "lost"), [(0, 0), (0.002, 0), (0.01, 0.01), (0.1, 0.1), (0.03, 0.01), (0.3, 0.05)])
def test_resplit_interval_covers_and_seldom_cries_wolf(rows, gained, lost):
    """The leak makes each scored row right with the chance `gained`, and wrong with the chance `lost`."""
    counts = np.random.default_rng(0).multinomial(rows, [gained, lost, 1 - gained - lost], (TRIALS, 10))
    gaps = (counts[..., 0] - counts[..., 1]) / rows
    found = [intervals.of_repeats(trial.tolist(), rows, 1) for trial in gaps]
    assert np.mean([low <= gained - lost <= high for low, high in found]) >= 0.935
    inflated = np.mean([judge(trial.mean(), each, 0.01) == "inflated" for trial, each in zip(gaps, found, strict=True)])
    if gained == lost:
        assert inflated <= 0.05
    elif gained - lost > 0.2:
        assert inflated > 0.99


@pytest.mark.parametrize("in_blocks", [False, True])
def test_bootstrap_covers(in_blocks):
    generator, truth, covered = np.random.default_rng(0), np.ones(200), []
    for _ in range(200):
        sides = ([Replay(accuracy_score, truth, generator.random(200) < right, {})] for right in (0.9, 0.8))
        low, high = _bootstrap(*sides, in_blocks=in_blocks)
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
