"""Evaluations that were followed, but in which a leak could hide behind what the code doesn't show."""

from collections.abc import Iterator, Sequence

from leakcheck.domain.graph import Doubt, Graph
from leakcheck.domain.lineage import Operation, ancestors
from leakcheck.domain.operations import Division, Resampling, Score, Shuffle
from leakcheck.domain.readings import readings
from leakcheck.domain.rows import Overlap, Rows, related
from leakcheck.libraries import guesses
from leakcheck.libraries.learning.closing import is_followed
from leakcheck.lint.leak import Leak, named
from leakcheck.lint.queries import divided_by_row, evidence_for, features_of, final_overlap, has_one_row_each, target_of


def doubts(graph: Graph, leaks: Sequence[Leak]) -> Iterator[Doubt]:
    """None where a finding already points at the place."""
    accused = {leak.site.statement for leak in leaks}
    by_training = {score.training: score for score in graph.held_out_scores if is_followed(score)}
    mixed = {leak.score.division for leak in leaks if leak.score and isinstance(leak.cause, Division | Shuffle)}
    for score in by_training.values():
        if score.when.in_library:
            continue
        of_split = () if score.division in mixed else _of_split(graph, score)
        for operation, reason in (*of_split, *_of_steps(score), *_of_columns(score)):
            if operation.site.statement not in accused:
                yield Doubt(operation.site, score.when, reason)


def _of_split(graph: Graph, score: Score) -> Iterator[tuple[Operation, str]]:
    """A split at random is right only for rows that have nothing to do with each other."""
    division = divided_by_row(score)
    if (
        division is None
        or has_one_row_each(division)
        or not (division.at_random or ancestors(division.data.history, Shuffle, score.when.condition))
    ):
        return
    rows, dropped = division.data.rows, features_of(score).dropped
    if pooled := next((each for each in graph.pooled if related(each.rows, rows)), None):
        why = "several files' rows are mixed and split, and nothing shows whether each is one subject or recording"
        yield _shown(division, score, pooled), why
    elif entity := min((name for name in dropped if isinstance(name, str) and guesses.is_subject(name)), default=None):
        yield division, f"rows are split one by one, and nothing shows whether several share a `{entity}`"
    elif dated := [each for each in evidence_for(graph, rows, of_groups=False) if not each.is_only_dated]:
        why = "rows in time order are split at random, and nothing shows whether columns are made from their neighbours"
        yield _shown(division, score, dated[0]), why


def _shown(division: Division, score: Score, evidence: Operation) -> Operation:
    """A call of cross-validation is listed as followed, so it can't also stand for the doubt."""
    return evidence if score.is_cross_validation else division


def _of_steps(score: Score) -> Iterator[tuple[Operation, str]]:
    """What shaped the training data saw rows that we can't relate to the scored ones."""
    features = features_of(score)
    for learning in score.learned_behind(features):
        if _may_be_scored(learning.data.rows, score, is_own=not learning.is_statistic):
            yield learning, f"whether {named(learning.data)} holds the scored rows here could not be followed"
    for event in ancestors(features.history, Resampling, score.when.condition):
        if _may_be_scored(event.data.rows, score, is_own=False):
            yield event, f"whether {named(event.data)} holds the scored rows here could not be followed"


def _may_be_scored(seen: Rows, score: Score, *, is_own: bool) -> bool:
    """`is_own` for a step, whose output is the data itself. A statistic may as well come from another table."""
    if seen.purpose is not None or (score.training and seen is score.training.rows) or seen.lines_up_with:
        return False
    return final_overlap(seen, score.rows) is Overlap.UNKNOWN or (is_own and not related(seen, score.rows))


def _of_columns(score: Score) -> Iterator[tuple[Operation, str]]:
    """A column reads the row's own target or later rows, and we lost whether it is among the features."""
    features, target, condition = features_of(score), target_of(score), score.when.condition
    if features.sure or target is None or not isinstance(target.name, str):
        return
    labels = readings(target.node, condition)
    own = {each.key for each in labels if each.column.name == target.name and each.in_own_row}
    for each in readings(features.node, condition):
        if each.shift and each.in_own_row and each.key in own and all(label.high <= 0 for label in labels):
            yield (
                each.shift,
                "this window holds the row's own target, and whether it is a feature could not be followed",
            )
        elif (
            each.shift
            and each.high > 0
            and not each.shift.is_look_up
            and all(each.shift is not label.shift for label in labels)
        ):
            yield each.shift, "this reads later rows, and whether it makes a feature could not be followed"
