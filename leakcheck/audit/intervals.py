"""The 95% interval of a mean gap."""

import math
from statistics import NormalDist, fmean, stdev

T_FOR_FEW = {1: 12.706, 2: 4.303}
RULE_OF_THREE = 3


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


def resolution(rows: int, scale: float) -> float:
    """The least half-width. Where no row of `rows` differed, up to three in that many still might."""
    return RULE_OF_THREE * scale / max(rows, 1)


def of_repeats(gaps: list[float], rows: int, scale: float) -> tuple[float, float] | None:
    """`rows` is the number scored in one repeat, and `scale` is 1 for a bounded score, or the size of a loss."""
    if len(gaps) < 2:
        return None
    sampling = student_t(len(gaps) - 1) * stdev(gaps) / math.sqrt(len(gaps))
    half_width = max(sampling, resolution(rows * len(gaps), scale))
    return fmean(gaps) - half_width, fmean(gaps) + half_width


def of_bootstrap(low: float, high: float, gap: float, rows: int, scale: float) -> tuple[float, float]:
    least = resolution(rows, scale)
    return min(low, gap - least), max(high, gap + least)
