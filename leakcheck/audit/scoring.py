"""From what the pairs of runs measured to the audit's scores, with their intervals and verdicts."""

from statistics import fmean

from leakcheck.audit import intervals
from leakcheck.audit.instrument import scoring_site
from leakcheck.audit.pairing import Key, Measured, Pair
from leakcheck.audit.plan import CHOOSING, RESAMPLING, Plan
from leakcheck.audit.probe.messages import Comparison, direction, is_loss
from leakcheck.audit.result import MARGIN, Score, judge
from leakcheck.flow.trace import Ordered, of_type
from leakcheck.lint.engine import place
from leakcheck.lint.finding import Place


def place_of(plan: Plan, site: str) -> Place:
    score = plan.watches.scores[site][0]
    return place(scoring_site(score) or score.site, "")


def _scale(metric: str, measured: Measured) -> float:
    """The size that the margin is 1% of."""
    is_bounded = not is_loss(metric) and max(measured.written, measured.repaired) <= 1
    return 1 if is_bounded else abs(measured.repaired)


def _sign(key: Key, measured: Measured) -> int:
    return direction(key.metric, measured.written)


def first_scores(pair: Pair) -> dict[Key, Score]:
    scores = {}
    for key, measured in pair.measured.items():
        reading = pair.written["readings"][measured.readings[0][0]]
        at = place_of(pair.plan, reading["site"])
        repair = "at run time" if key.site in pair.plan.at_run_time else "rewritten"
        scores[key] = Score(
            at.path, at.cell, at.line, key.metric, reading["model"], tuple(sorted(measured.codes)),
            "without luck" if CHOOSING in measured.codes else repair, measured.written, measured.repaired,
            _sign(key, measured) * (measured.written - measured.repaired) + 0.0, MARGIN * _scale(key.metric, measured),
        )  # fmt: skip
    return scores


def questions(pair: Pair, *, with_intervals: bool) -> dict[Key, Comparison]:
    """What is to be worked out from the first pair's predictions."""
    asked = {}
    for key, measured in pair.measured.items():
        comparison = Comparison(
            folders=measured.folders, readings=measured.readings, metric=key.metric, question="balance"
        )
        if CHOOSING in measured.codes:
            continue
        if not measured.codes.isdisjoint(RESAMPLING):
            asked[key] = comparison
        elif with_intervals and not measured.can_redraw:
            score = pair.plan.watches.scores[key.site][0]
            in_time = of_type(score.data.history, Ordered) or (score.division and score.division.by_group)
            comparison["question"] = "block bootstrap" if in_time else "bootstrap"
            asked[key] = comparison
    return asked


def with_answer(score: Score, key: Key, measured: Measured, answer: float | list[float] | None) -> Score:
    sign = _sign(key, measured)
    if isinstance(answer, float):
        return score._replace(gap_from_class_balance=sign * answer)
    if answer is None:
        return score
    low, high = sorted(sign * end for end in answer)
    interval = intervals.of_bootstrap(low, high, score.gap, measured.rows, _scale(key.metric, measured))
    return _judged(score._replace(mean_gap=score.gap, interval=interval, interval_method="bootstrap"))


def with_repeats(score: Score, key: Key, measured: Measured, repeats: list[Pair]) -> Score:
    if not measured.can_redraw:
        return with_answer(
            score, key, measured, measured.spread and [measured.written - end for end in measured.spread]
        )
    pairs = tuple((each.written, each.repaired) for pair in repeats if (each := pair.measured.get(key)))
    if not pairs:
        return score
    gaps = [_sign(key, measured) * (written - repaired) for written, repaired in pairs]
    interval = intervals.of_repeats(gaps, measured.rows, _scale(key.metric, measured))
    score = score._replace(repeats=len(gaps), mean_gap=fmean(gaps) + 0.0, interval=interval, pairs=pairs)
    return _judged(score._replace(interval_method="resplit" if interval else None))


def _judged(score: Score) -> Score:
    return score._replace(verdict=judge(score.typical_gap, score.interval, score.margin))
