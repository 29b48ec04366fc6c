"""An audit in words, for the terminal and the report alike."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from leakcheck.audit.probe.messages import MARGIN
from leakcheck.audit.result import COMPARISONS, Audit, Score
from leakcheck.lint.finding import in_file, in_words

MAX_ALIKE = 3
TONES = {"inflated": "error", "inconclusive": "warning", "deflated": "note", "negligible": "good"}
"""The verdicts, the one of most concern first."""

CHANGES = {
    "restrict": "{} learned from the training rows only",
    "restart": "each fold got a model that had seen no other",
    "postpone": "only the training rows were resampled",
    "redraw": "only the training rows were resampled",
    "spare": "the scored rows were not resampled",
    "group": "the rows were split by {}",
    "time": "the rows were split by {}, so that the model was scored on later rows than it learned from",
    "blank": "the model did without {}",
    "mute": "the model did without {}",
    "causal": "the features read no later rows",
    "inner": "the choice was made on a quarter of the training rows, set aside for it",
    "halves": "the choice was made on one half of the test rows and scored on the other, both ways round",
    "nest": "the search was run anew inside each fold",
    "average": "the mean over the splits took the place of the best",
    "luck": "the best model was picked on a resample of the test rows and scored on the rest, many times",
}
NO_SCORE = "no score on held-out rows was seen, so the data wasn't checked"
ADVICE = {
    "duplicate-rows": "drop the copies, or make them after the split, from training rows only",
    "give-away-feature": "drop the feature, unless it is known when the model is used",
    "repeated-entity": "split by that column, with `GroupKFold` or `GroupShuffleSplit`",
    "shuffled-time": "sort by that column, and split with `shuffle=False` or `TimeSeriesSplit`",
}
MENDED_BY = {"duplicate-rows": ("LC2", "LC301", "LC404"), "give-away-feature": ("LC401", "LC403")}
UNNAMED = {"restrict": "each step", "group": "group", "time": "time", "mute": "the feature that gives the target away"}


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


def rows(scores: Sequence[Score]) -> list[Row]:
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


def costs(audit_path: str, score: Score) -> str:
    listed = (f"{c.code} at {where(audit_path, *c[1:4])} {figure(score, c.gap, signed=True)}" for c in score.costs)
    return f"Left in by itself, each leak gives a gap of: {'; '.join(listed)}." if score.costs else ""


def caveats(score: Score) -> str:
    texts = [f"This is still not an honest score: {', '.join(score.still_leaky)} is left in."] * bool(score.still_leaky)
    failed = ", ".join(score.failed_before)
    return " ".join(texts + [f"Before it, the code fails alike in both versions at {failed}."] * bool(failed))


def is_honest(audit: Audit, score: Score) -> bool:
    """Whether nothing that we know of leaks into the repaired score."""
    is_mended = (any(code.startswith(MENDED_BY.get(c.check, "")) for code in score.codes) for c in audit.data_checks)
    return all(is_mended) and not score.still_leaky and score.codes != (COMPARISONS,)


def label(audit: Audit, score: Score) -> str:
    return "without luck" if score.codes == (COMPARISONS,) else "repaired" if is_honest(audit, score) else "still leaky"


def headline(audit: Audit) -> Headline:
    if audit.error:
        return Headline("warning", "Not audited", f"{audit.error[0].upper()}{audit.error[1:]}.")
    score = min(audit.scores, key=_concern, default=None)
    codes = ", ".join(sorted({item.code for item in audit.not_measured} - {COMPARISONS}))
    rest = (
        ""
        if audit.is_complete
        else f" {codes} could not be measured."
        if codes
        else " Part of it could not be checked."
    )
    if audit.data_checks and not (score and score.is_flattered()):
        message = audit.data_checks[0].message
        return Headline("error", "The data leaks", f"{message[0].upper()}{message[1:]}.{rest}")
    if score is None:
        if not audit.is_complete:
            return Headline(
                "warning",
                "Nothing was measured",
                rest.strip() if codes or not audit.failures else "The code gave no score.",
            )
        if NO_SCORE in audit.notices:
            return Headline(
                "note", "Nothing to measure", "It computes no score on held-out rows that the audit can follow."
            )
        unseen = " Not all of the program could be checked." * bool(audit.failures or audit.notices)
        return Headline(
            "note" if unseen else "good", "No leak to measure", "No leak was found that reaches a score." + unseen
        )
    after = {"still leaky": "with only part of the leakage removed"}.get(label(audit, score), label(audit, score))
    both = (
        f"{score.metric} is {figure(score, score.as_written)} as written and {figure(score, score.repaired)} {after}."
    )
    both = f"{score.model}'s {both}" if score.model else f"The {both}"
    if score.repeats and (score.gap > score.margin) != (score.typical_gap > score.margin):
        both += f" Over {score.repeats} fresh splits the gap averages {figure(score, score.typical_gap, signed=True)}."
    if score.verdict == "inflated":
        return Headline("error", "The score is inflated", both + rest, score)
    if score.is_flattered():
        return Headline("warning", "The score may be inflated", both + rest, score)
    if rest or any(each.still_leaky for each in audit.scores if each.codes != (COMPARISONS,)):
        left = ", ".join(sorted({code for each in audit.scores for code in each.still_leaky}))
        return Headline(
            "warning", "Not every leak was measured", f"{rest.strip() or left + ' was not selected.'} {both}", score
        )
    if score.verdict == "inconclusive":
        return Headline("note", "No inflation shown", f"{both} The runs can't rule a small gap out.", score)
    if score.verdict == "deflated":
        return Headline("note", "The leak makes the score worse", both, score)
    return Headline("good", "The measured leaks make no difference", both, score)


def worst_first(audits: list[Audit]) -> list[Audit]:
    def badness(audit: Audit) -> tuple[object, ...]:
        top = headline(audit)
        return (
            [1, 2, 0].index(audit.exit_status),
            ["error", "warning", "note", "good"].index(top.tone),
            _concern(top.score) if top.score else (),
        )

    return sorted(audits, key=badness)
