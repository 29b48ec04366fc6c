"""The fits, statistics and resamplings that shaped a scored model's data, and which rows each of them saw."""

from collections.abc import Hashable, Iterator
from enum import Enum, auto
from functools import cache, lru_cache, partial

from leakcheck.domain.conditions import Condition
from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import (
    NOISE,
    NOTHING,
    REMEMBERED_WALKS,
    Blend,
    Node,
    Read,
    Write,
    ancestors,
    has_marks,
    joined,
)
from leakcheck.domain.models import STORED
from leakcheck.domain.operations import (
    Blanking,
    Division,
    How,
    Learning,
    Resampling,
    Score,
    Shift,
    latest_learnings,
)
from leakcheck.domain.readings import readings
from leakcheck.domain.rows import Drawn, Masked, Overlap, Role, Rows, Union, related, within
from leakcheck.domain.tables import Form, Table
from leakcheck.lint.queries import features_of, final_overlap, target_of

MAX_TARGET_COLUMNS = 2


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
    if seen.lines_up_with and not related(seen, score.rows):
        seen = seen.lines_up_with
    is_divided_again = seen.purpose in (Role.VALIDATION, Role.TEST) and within(score.rows, seen)
    is_divided_again &= not (score.division and any(part.role is Role.TRAIN for part in score.division.parts))
    is_divided_again &= score.training is not None and final_overlap(score.training.rows, seen) is Overlap.NO
    if is_divided_again or within(seen, score.held_out):
        return Reach.HELD_OUT_ONLY
    if final_overlap(seen, score.rows) is not Overlap.YES:
        return None
    return (
        Reach.FOLDS
        if score.on_folds and score.division and final_overlap(seen, score.division.whole) is Overlap.YES
        else Reach.SPLIT
    )


@lru_cache(maxsize=REMEMBERED_WALKS)
def columns_in(table: Table | None, condition: Condition) -> frozenset[Hashable]:
    """The columns that a table is, or is computed from."""
    found = readings(table.node, condition) if table else []
    named = frozenset(each.key for each in found if each.column.name is not None)
    return named or frozenset(each.key for each in found)


def reads_labels(learning: Learning, score: Score) -> bool:
    if learning.reads_labels or learning.about is NOTHING:
        return learning.reads_labels
    target, condition = target_of(score), score.when.condition
    is_plain = not (learning.per_group or learning.needs_target or isinstance(learning.data.rows, Masked))
    if is_plain and target is not None and learning in latest_learnings(target.node):
        return False  # it only rescales the target, or a series and its lags alike
    if target is not None and not target.sure and len(target.columns.as_dict()) > 1:
        return False  # we lost which of these columns the target is
    if learning.needs_target and target and not _sources(learning.about).isdisjoint(_sources(target.node)):
        return True
    about = readings(learning.about, condition, depth=2)
    if target is None or target.name is None:
        return not columns_in(target, condition).isdisjoint(each.key for each in about if each.is_direct)
    own = {each.key for each in readings(target.node, condition, depth=2) if each.column.name == target.name}
    by_name = isinstance(target.name, str)
    return any(each.key in own or (by_name and each.is_direct and each.column.name == target.name) for each in about)


def _sources(node: Node) -> set[Hashable]:
    """The one stored column that a value is made from, in whatever way. Of several, we can't say which it is."""
    reads = ancestors(node, Read, stop=Learning)
    found: set[Hashable] = {(each.table, each.name) for each in reads if each.name is not None}
    return set() if ancestors(node, Write, stop=Learning) or len(found) > MAX_TARGET_COLUMNS else found


def learned_from(graph: Graph, wanted: Reach, *, statistics: bool) -> Iterator[tuple[Learning, Score]]:
    """Each fit, or each statistic, that shaped a scored model's data and saw the scored rows."""
    refitted = graph.unlabelled if wanted is Reach.HELD_OUT_ONLY and not statistics else []
    for score in graph.held_out_scores + refitted:
        if wanted is not Reach.HELD_OUT_ONLY and score.on_folds != (wanted is Reach.FOLDS):
            continue
        if wanted is Reach.HELD_OUT_ONLY and statistics and _may_never_be_scored(score):
            continue
        features, target = (
            (score.data, score.target) if wanted is Reach.HELD_OUT_ONLY else (features_of(score), target_of(score))
        )
        on_target = target.node if target and not statistics and NOISE not in target.node.signals else NOTHING
        behind = list(score.learned_behind(features))
        if wanted is Reach.SPLIT and score.data.node.is_learned:
            # Where options pick the data set, we may have lost which training goes with this score.
            own = score.learned_behind(score.data)
            behind += [each for each in own if isinstance(each.data.rows, Union) and each not in behind]
        if on_target.is_learned:
            behind = [*behind, *ancestors(on_target, Learning, score.when.condition, stop=Blend)]
        reach_of = cache(partial(reach, score=score))
        for learning in behind:
            if learning.is_statistic != statistics or reach_of(learning.data.rows) is not wanted:
                continue
            if not learning.when.can_meet(score.when) or _may_see_other_rows(learning, score, wanted):
                continue
            if _stays_on_one_side(learning, score) or _only_makes_the_label(learning, score, wanted):
                continue
            if not learning.needs_target or reads_labels(learning, score):
                yield learning, score


def _may_see_other_rows(learning: Learning, score: Score, wanted: Reach) -> bool:
    """Its data seems to hold the scored rows only because we lost how that was picked."""
    rows = learning.data.rows
    is_of_another_split = learning.is_guess and rows.purpose is Role.TRAIN and not within(score.rows, rows)
    is_of_one_row = learning.may_be_of_one_row and wanted is Reach.HELD_OUT_ONLY
    return is_of_another_split or is_of_one_row or _is_blanked(learning, score)


def _stays_on_one_side(learning: Learning, score: Score) -> bool:
    """It is taken for each group, date or file by itself, and the split keeps each of those together."""
    keeps_groups = learning.per_group and score.division is not None and score.division.keeps_groups
    return keeps_groups or (learning.per_moment and _is_cut_at_a_date(score)) or _is_of_one_file(learning, score)


def _only_makes_the_label(learning: Learning, score: Score, wanted: Reach) -> bool:
    if learning.per_group and wanted is Reach.HELD_OUT_ONLY and not score.data.sure:
        return True  # as each engine's last cycle does
    target = target_of(score)
    if learning.per_group and target and target.is_summary and learning in latest_learnings(target.node):
        return True  # each group is one row, and this is its label
    return _is_a_cut_off(learning, score)


def _is_blanked(learning: Learning, score: Score) -> bool:
    """Rows are held out by a mask, and a mask emptied the column before. We can't see that the two differ."""
    is_masked = learning.data.name is not None and isinstance(score.held_out, Masked)
    blanked = ancestors(learning.data.node, Blanking, score.when.condition) if is_masked else []
    return any(final_overlap(each.rows, score.rows) is not Overlap.NO for each in blanked)


def _is_cut_at_a_date(score: Score) -> bool:
    return isinstance(score.held_out, Masked) and score.division is not None and not score.division.at_random


def _is_a_cut_off(learning: Learning, score: Score) -> bool:
    """As in the label `price > price.median()`. It seems to be a feature only where we lost the columns."""
    features, target = features_of(score), target_of(score)
    if features.sure or target is None or not learning.is_statistic or learning.data.name in (None, target.name):
        return False
    return learning.site.statement in _statements_that_store(target) and not ancestors(features.node, Shift)


@lru_cache(maxsize=REMEMBERED_WALKS)
def _statements_that_store(column: Table) -> frozenset[object]:
    return frozenset(each.site.statement for each in ancestors(column.node, Write) if each.name == column.name)


def _may_never_be_scored(score: Score) -> bool:
    """Test rows that go to code which we don't see may have no labels, or carry results, which are no features."""
    is_labelled = score.target is not None or bool(score.division and score.division.call)
    if score.training is None:
        return score.model is None or STORED not in score.model.slots
    return score.how is How.EXPORT and not is_labelled


def _is_of_one_file(learning: Learning, score: Score) -> bool:
    """Whether it is of one of the files that a loop reads, and those are divided or scored as one data set."""
    passes = learning.data.rows.root.passes.intersection(learning.when.loops)
    if score.division is None:
        return (bool(passes) or learning.data.rows.root.is_recording) and learning.is_statistic
    return not passes <= set(score.division.when.loops) and learning.data.form is not Form.FRAME


def only_on_target(learning: Learning, score: Score) -> bool:
    return all(learning not in score.learned_behind(table) for table in (features_of(score), score.data))


def resampled_from(graph: Graph, wanted: Reach) -> Iterator[tuple[Resampling, Score]]:
    """Each resampling whose output is among the scored rows."""
    for score in graph.scores:
        histories = [
            score.data.history,
            *([score.training.features.history] if score.training and wanted is Reach.SPLIT else []),
        ]
        for event in ancestors(joined(*histories), Resampling, score.when.condition):
            if not event.when.can_meet(score.when) or reach(event.data.rows, score) is not wanted:
                continue
            if event.sampler is None and score.division and _keeps_copies_together(score.division, event):
                continue
            is_resplit = score.division is not None and score.division.call is not None
            if wanted is Reach.SPLIT and event.data.rows.purpose is Role.TEST and not is_resplit:
                continue  # a sample of the test set
            if wanted is Reach.SPLIT and isinstance(score.held_out, Drawn) and score.held_out.parent is event.data.rows:
                continue  # they were drawn, and never split
            is_split_later = score.division is not None and score.division.order > event.order
            if wanted is Reach.SPLIT and not event.copies and not is_split_later:
                continue  # classes are put together to make one part
            if isinstance(score.rows, Masked) and isinstance(score.rows.mask.key, Drawn):
                continue  # the rows that a bootstrap leaves out
            if not event.copies and event not in ancestors(score.data.history, Resampling):
                continue
            target = target_of(score)
            classes = {each.column.name for each in readings(event.by_class or NOTHING, score.when.condition)}
            is_named = (
                target is not None and isinstance(target.name, str) and any(isinstance(name, str) for name in classes)
            )
            is_class = event.by_class is not None and (not is_named or not classes.isdisjoint(_names(target, score)))
            # Drawing with replacement from the test rows, or from one group of them, is a bootstrap.
            is_scored_alone = isinstance(score.rows, Drawn) and score.rows.parent is event.data.rows
            is_bootstrap = event.sampler is None and wanted is Reach.HELD_OUT_ONLY and (is_scored_alone or not is_class)
            if (event.copies or event.sampler or is_class) and not is_bootstrap:
                yield event, score


def _keeps_copies_together(division: Division, event: Resampling) -> bool:
    """A copy has its original's group, and its value in any column that a mask tests."""
    is_by_value = (
        division.by is not NOTHING and not division.at_random and not has_marks(division.by) and event.by_class is None
    )
    return division.keeps_groups or (is_by_value and division.order > event.order)


def _names(table: Table | None, score: Score) -> set[Hashable]:
    return {each.column.name for each in readings(table.node, score.when.condition)} if table else set()
