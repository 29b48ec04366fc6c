"""Questions about a trace that several rules ask."""

from collections.abc import Iterator
from enum import Enum, auto

from leakcheck.flow.data import Data
from leakcheck.flow.rows import Overlap, Rows, overlap, related, within
from leakcheck.flow.trace import (
    NO_MARKS,
    Choice,
    Column,
    Flag,
    How,
    Learned,
    Loop,
    Marks,
    Resampled,
    Score,
    Trace,
    Training,
    of_type,
)


class Reach(Enum):
    """How the rows that something saw relate to the scored ones."""

    SPLIT = auto()
    """They include a held-out part."""
    FOLDS = auto()
    """They include the validation folds."""
    HELD_OUT_ONLY = auto()


def reach(seen: Rows, score: Score) -> Reach | None:
    if score.held_out is None:
        return None
    if within(seen, score.held_out):
        return Reach.HELD_OUT_ONLY
    if overlap(seen, score.rows) is not Overlap.YES:
        return None
    return Reach.FOLDS if score.on_folds else Reach.SPLIT


def features_of(score: Score) -> Data:
    return score.training.features if score.training else score.data


def target_of(score: Score) -> Data | None:
    return (score.training and score.training.target) or score.target


def target_names(score: Score) -> set[str]:
    target = target_of(score)
    return {column.name for column in of_type(target.marks, Column)} if target else set()


def is_supervised(learned: Learned, score: Score) -> bool:
    target = target_of(score)
    return learned.supervised or (target is not None and target.name in learned.about and len(learned.about) <= 3)


def learned_from(trace: Trace, wanted: Reach, *, statistics: bool) -> Iterator[tuple[Learned, Score]]:
    """Each fit, or each statistic, that shaped a scored model's data and saw the scored rows."""
    for score in trace.held_out_scores:
        if wanted is not Reach.HELD_OUT_ONLY and score.on_folds != (wanted is Reach.FOLDS):
            continue
        if wanted is Reach.HELD_OUT_ONLY and statistics and score.how is How.EXPORT:
            continue  # saved test rows often carry results, which are no features
        marks = score.data.marks if wanted is Reach.HELD_OUT_ONLY else features_of(score).marks
        target = score.target if wanted is Reach.HELD_OUT_ONLY else target_of(score)
        on_target: Marks = target.marks if target and not statistics and Flag.NOISE not in target.marks else NO_MARKS
        for learned in of_type(marks | on_target, Learned):
            if learned.is_statistic != statistics or not learned.when.can_precede(score.when):
                continue
            if learned.needs_target and not is_supervised(learned, score):
                continue
            if learned.per_group and score.division and score.division.keeps_groups:
                continue
            if reach(learned.data.rows, score) is wanted:
                yield learned, score


def only_on_target(learned: Learned, score: Score) -> bool:
    return learned not in features_of(score).marks and learned not in score.data.marks


def resampled_from(trace: Trace, wanted: Reach) -> Iterator[tuple[Resampled, Score]]:
    """Each resampling whose output is among the scored rows."""
    for score in trace.scores:
        for event in of_type(score.data.history, Resampled):
            if not event.when.can_precede(score.when) or reach(event.data.rows, score) is not wanted:
                continue
            target = target_of(score)
            is_class = event.by_column is not None and (
                not event.by_column or target is None or target.name is None or event.by_column in target_names(score)
            )
            # Drawing with replacement from all the test rows is a bootstrap, which keeps their class balance.
            is_bootstrap = event.sampler is None and wanted is Reach.HELD_OUT_ONLY and not is_class
            if (event.copies or event.sampler or is_class) and not is_bootstrap:
                yield event, score


def fits_behind(score: Score) -> Iterator[Training]:
    """The fit that made the scored model, and the earlier ones whose weights it kept."""
    training = score.training
    while training is not None:
        yield training
        training = training.earlier


def is_followed_by_untouched_set(trace: Trace, after: int, used: Rows) -> bool:
    """Whether a model of the same data is later scored on rows that had no part in the decisions."""
    return any(
        score.when.order > after
        and score.is_explicit
        and not score.on_folds
        and overlap(score.rows, used) is Overlap.NO
        and (related(score.rows, used) or score.training is None or _shares_training(trace, score.training, used))
        for score in trace.held_out_scores
    )


def _shares_training(trace: Trace, training: Training, used: Rows) -> bool:
    earlier = (score.training for score in trace.scores if score.training and score.held_out is used)
    return related(training.rows, used) or any(related(training.rows, other.rows) for other in earlier)


def candidate_loops(score: Score) -> list[Loop]:
    """The loops around a score on whose passes the model, or what is made of its predictions, is a new one."""
    refitted = score.training.when.loops if score.training else ()
    return [loop for loop in score.when.loops if not loop.over_folds and (loop in refitted or loop in score.varies)]


def varies_the_split(score: Score) -> bool:
    return score.division is not None and not score.division.varies.isdisjoint(score.when.loops)


def is_one_model_learning(score: Score) -> bool:
    """Whether the loops around the score are epochs."""
    training, loops = score.training, candidate_loops(score)
    if training is None or not training.is_warm or not loops:
        return False
    return loops[-1] not in training.model.created.loops and loops[-1] not in score.varies


def decided_by_test_scores(trace: Trace) -> Iterator[tuple[Choice, list[Score]]]:
    """Choices among several candidates that only test scores decide."""
    for choice in trace.choices:
        scores = [score for score in choice.scores if score.held_out is not None]
        if not scores or not all(score.on_test_set for score in scores):
            continue
        several = len({score.training for score in scores}) > 1 or len({s.site for s in scores}) < len(scores)
        varied = any(score.how is How.CURVE or score.varies or candidate_loops(score) for score in scores)
        if (several or varied) and not is_followed_by_untouched_set(
            trace, choice.when.order, scores[-1].held_out or scores[-1].rows
        ):
            yield choice, scores
