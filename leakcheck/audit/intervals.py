"""The 95% interval of a mean gap."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

T_FOR_FEW = {1: 12.706, 2: 4.303}
RULE_OF_THREE = 3
BOOTSTRAP_FREEDOM = 50
"""A bootstrap's standard error is itself an estimate."""


def student_t(freedom: int) -> float:
    """The 97.5th percentile, by the Cornish-Fisher series, which is within 0.2% from three degrees of freedom."""
    z = NormalDist().inv_cdf(0.975)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return T_FOR_FEW.get(freedom) or z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def _around(gap: float, half_width: float, rows: int, scale: float) -> tuple[float, float]:
    """Where no row of `rows` differed, up to three in that many still might."""
    half_width = max(half_width, RULE_OF_THREE * scale / max(rows, 1))
    return gap - half_width, gap + half_width


def of_repeats(
    pairs: Sequence[tuple[float, float]], rows: int, scale: float, *, is_paired: bool
) -> tuple[float, float]:
    """Of the first less the second. `rows` are scored in one repeat, and `scale` is 1 or the size of a loss."""
    gaps, count = [first - second for first, second in pairs], len(pairs)
    variances = [variance(gaps)] if is_paired else [variance(side) for side in zip(*pairs, strict=True)]
    # Welch's degrees of freedom, which for one sample are Student's.
    freedom = (count - 1) * sum(variances) ** 2 / sum(each**2 for each in variances) if max(variances) > 1e-100 else 1
    half_width = student_t(math.floor(freedom + 1e-9)) * math.sqrt(sum(variances) / count)
    return _around(fmean(gaps), half_width, rows * count, scale)


def of_bootstrap(gap: float, error: float, rows: int, scale: float) -> tuple[float, float]:
    return _around(gap, student_t(BOOTSTRAP_FREEDOM) * error, rows, scale)
