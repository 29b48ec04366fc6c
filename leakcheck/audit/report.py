"""The audit's HTML report."""

import math
import os
from typing import NamedTuple

from leakcheck.audit import summary
from leakcheck.audit.probe.messages import MARGIN
from leakcheck.audit.result import Audit, Score
from leakcheck.output.html import page

TICKS = 5
INSET = 4
"""Percent of the chart's width that is kept clear at each end."""


class Chart(NamedTuple):
    """Positions are percentages of the width."""

    ticks: list[tuple[float, str]]
    own: tuple[float, float]
    repeats: list[tuple[float, float]]


def chart(score: Score) -> Chart:
    values = [score.as_written, score.repaired, *(value for pair in score.pairs for value in pair)]
    # A chart that zoomed in on a gap far below the margin would make it look large.
    padding = max(5 * (score.margin or MARGIN) - (max(values) - min(values)), 0) / 2
    low, high = min(values) - padding, max(values) + padding
    if score.margin == MARGIN and high > 1:
        low, high = low - (high - 1), 1
    power: float = 10 ** math.floor(math.log10((high - low) / TICKS))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * TICKS >= high - low)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))

    def across(value: float) -> float:
        return round(INSET + (100 - 2 * INSET) * (value / step - first) / (last - first), 2)

    decimals = max(-math.floor(math.log10(step)), 0)
    ticks = [(across(n * step), f"{n * step:,.{decimals}f}") for n in range(first, last + 1)]
    repeats = [(across(written), across(repaired)) for written, repaired in score.pairs]
    return Chart(ticks, (across(score.as_written), across(score.repaired)), repeats)


def _section(audit: Audit) -> dict[str, object]:
    headline = summary.headline(audit)
    rows = sorted(summary.rows(audit.scores), key=lambda row: row.score is not headline.score)
    return {"audit": audit, "headline": headline, "rows": rows}


def render(audit: Audit) -> str:
    return page("audit.html", folder=None, sections=[_section(audit)], summary=summary, chart=chart)


def render_all(folder: str, audits: list[Audit]) -> str:
    name = os.path.basename(os.path.abspath(folder))
    return page("audit.html", folder=name, sections=list(map(_section, audits)), summary=summary, chart=chart)
