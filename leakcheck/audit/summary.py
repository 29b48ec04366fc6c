"""An audit in words, for the terminal and the report alike."""

import math
from collections import defaultdict
from typing import NamedTuple

from leakcheck.audit.result import MARGIN, Audit, Score
from leakcheck.lint.finding import in_file, in_words

MAX_ALIKE = 3
TONES = {"inflated": "error", "inconclusive": "warning", "deflated": "note", "negligible": "good"}
"""The verdicts, the one of most concern first."""


class Row(NamedTuple):
    score: Score
    alike: int
    """How many scores the same call computes for this kind of model, where this one stands for them all."""


class Headline(NamedTuple):
    tone: str
    """A severity, or `good`."""
    title: str
    detail: str
    score: Score | None = None


def number(value: float, like: float | None = None, *, signed: bool = False) -> str:
    """Three decimals for a score; for a large or tiny loss, as many as tell 0.1% of `like`."""
    size = abs(value if like is None else like)
    decimals = min(max(3 - math.floor(math.log10(size)), 0), 9) if size >= 10 or 0 < size < 0.01 else 3
    return f"{round(value, decimals) + 0.0:{'+' * signed},.{decimals}f}"


def figure(score: Score, value: float, *, signed: bool = False) -> str:
    return number(value, score.margin / MARGIN, signed=signed)


def interval(score: Score) -> str:
    return " to ".join(figure(score, end, signed=True) for end in score.interval) if score.interval else ""


def where(audit_path: str, path: str, cell: int | None, line: int) -> str:
    return in_words(cell, line) if path == audit_path else f"{path}:{in_file(cell, line)}"


def _concern(score: Score) -> tuple[bool, int, bool, float]:
    """Lower for the score that matters more. A gap in a bounded score is easier to take in than one in a loss."""
    size = score.typical_gap / (score.margin or 1)
    return not score.is_flattered(), list(TONES).index(score.verdict), score.margin != MARGIN, -size


def rows(scores: list[Score]) -> list[Row]:
    groups: dict[object, list[Score]] = defaultdict(list)
    for score in scores:
        groups[score[:7]].append(score)
    return [
        row
        for group in groups.values()
        for row in (
            [Row(min(group, key=_concern), len(group))] if len(group) > MAX_ALIKE else [Row(s, 1) for s in group]
        )
    ]


def balance(score: Score) -> str:
    if score.gap_from_class_balance is None:
        return ""
    explained, rest = score.gap_from_class_balance, score.gap - score.gap_from_class_balance
    return (
        f"Resampling changed the class balance of the scored rows. That alone explains "
        f"{figure(score, explained, signed=True)} of the gap; the other {figure(score, rest, signed=True)} is leakage."
    )


def unmeasured(audit: Audit) -> list[str]:
    """The leaks that may still be in the repaired scores. Comparing models on one test set changes none of them."""
    return sorted({item.code for item in audit.not_measured} - {"LC304"})


def headline(audit: Audit) -> Headline:
    score = min(audit.scores, key=_concern, default=None)
    rest = f" Not everything was measured: see {', '.join(unmeasured(audit))}." if unmeasured(audit) else ""
    if audit.data_checks and not (score and score.is_flattered()):
        message = audit.data_checks[0].message
        return Headline("error", "The data leaks", f"{message[0].upper()}{message[1:]}.{rest}")
    if score is None:
        if audit.exit_status == 2:
            cause = "Leaks were found, and none could be measured." if audit.findings else "The code gave no score."
            return Headline("warning", "Nothing was measured", cause)
        partly = " Part of the code failed, so the data checks may not have seen all of it." * bool(audit.failures)
        return Headline("good", "No leak to measure", "No leak was found that reaches a score." + partly)
    both = (
        f"{score.metric} is {figure(score, score.as_written)} as written and {figure(score, score.repaired)} repaired."
    )
    both = f"{score.model}'s {both}" if score.model else f"The {both}"
    if (score.gap > score.margin) != (score.typical_gap > score.margin):
        both += f" Over {score.repeats} fresh splits the gap averages {figure(score, score.typical_gap, signed=True)}."
    if score.verdict == "inflated":
        return Headline("error", "The score is inflated", both + rest, score)
    if score.is_flattered():
        return Headline("warning", "The score may be inflated", both + rest, score)
    if score.verdict == "inconclusive":
        return Headline("note", "No inflation shown", f"{both} The runs can't rule a small gap out.{rest}", score)
    if score.verdict == "deflated":
        return Headline("note", "The leak makes the score worse", both + rest, score)
    return Headline("note" if rest else "good", "The measured leaks make no difference", both + rest, score)
