"""Questions about a graph that several rules ask."""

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
    Loop,
    Node,
    Read,
    Write,
    ancestors,
    joined,
    loops_in,
)
from leakcheck.domain.models import STORED
from leakcheck.domain.operations import (
    Blanking,
    Bundling,
    Choice,
    Division,
    Evidence,
    How,
    Learning,
    Resampling,
    Score,
    Shift,
    Training,
    latest_learnings,
    readings,
)
from leakcheck.domain.rows import Drawn, Masked, Overlap, Portion, Role, Rows, Union, overlap, related, within
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import NONE
from leakcheck.libraries import guesses
from leakcheck.libraries.learning.estimators import RESTARTED
from leakcheck.libraries.learning.scores import roles_passed_to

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
    is_divided_again &= score.training is not None and overlap(score.training.rows, seen) is Overlap.NO
    if is_divided_again or within(seen, score.held_out):
        return Reach.HELD_OUT_ONLY
    if overlap(seen, score.rows) is not Overlap.YES:
        return None
    return (
        Reach.FOLDS
        if score.on_folds and score.division and overlap(seen, score.division.whole) is Overlap.YES
        else Reach.SPLIT
    )


def features_of(score: Score) -> Table:
    return score.training.features if score.training else score.data


def target_of(score: Score) -> Table | None:
    return (score.training and score.training.target) or score.target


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
            if not learning.when.can_meet(score.when) or _is_blanked(learning, score):
                continue
            if _is_of_one_file(learning, score) or (learning.may_be_of_one_row and wanted is Reach.HELD_OUT_ONLY):
                continue
            if (
                learning.is_guess
                and learning.data.rows.purpose is Role.TRAIN
                and not within(score.rows, learning.data.rows)
            ):
                continue  # an unknown step on some training part, and we may have lost which split goes with it
            if learning.per_group and wanted is Reach.HELD_OUT_ONLY and not features.sure:
                continue  # as each engine's last cycle, it may only go into the label
            if learning.per_group and score.division and score.division.keeps_groups:
                continue
            if (learning.per_moment and _is_cut_at_a_date(score)) or _only_defines_the_label(learning, score):
                continue
            if learning.per_group and target and target.is_summary and learning in latest_learnings(target.node):
                continue  # each group is one row, and this is its label
            if not learning.needs_target or reads_labels(learning, score):
                yield learning, score


def _is_blanked(learning: Learning, score: Score) -> bool:
    """Rows are held out by a mask, and a mask emptied the column before. We can't see that the two differ."""
    is_masked = learning.data.name is not None and isinstance(score.held_out, Masked)
    blanked = ancestors(learning.data.node, Blanking, score.when.condition) if is_masked else []
    return any(overlap(each.rows, score.rows) is not Overlap.NO for each in blanked)


def _is_cut_at_a_date(score: Score) -> bool:
    return isinstance(score.held_out, Masked) and score.division is not None and not score.division.at_random


def _only_defines_the_label(learning: Learning, score: Score) -> bool:
    """As `price > price.median()` does. It seems to be among the features only where we lost their columns."""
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


def _names(table: Table | None, score: Score) -> set[Hashable]:
    return {each.column.name for each in readings(table.node, score.when.condition)} if table else set()


def evidence_for(graph: Graph, rows: Rows, *, of_groups: bool) -> list[Evidence]:
    return [each for each in graph.evidence if (each.entity is not None) == of_groups and related(each.rows, rows)]


def divided_by_row(score: Score) -> Division | None:
    """The split that deals out rows one by one. A mask whose side has no name may only pick a class or a cluster."""
    division, held = score.division, score.held_out
    is_unnamed_mask = isinstance(held, Masked) and held.role is None
    if division is not None and score.training is not None:
        # A later cut of rows that were all held out sets nothing apart from the training rows.
        earlier = reversed(ancestors(division.data.history, Division, score.when.condition))
        trained = score.training.rows
        division = next((each for each in (division, *earlier) if overlap(trained, each.whole) is not Overlap.NO), None)
    return division if division and division.by_row and not is_unnamed_mask else None


def is_bundled(division: Division) -> bool:
    """Whether each of the divided rows holds all the pieces of one recording."""
    return any(not each.is_undone for each in ancestors(division.data.history, Bundling)[-1:])


def pieces_of_recordings(score: Score) -> list[Shift]:
    """The windows that were cut from several recordings before the split, if each recording has one label."""
    features, target, condition = features_of(score), target_of(score), score.when.condition
    if (division := score.division) is None or is_bundled(division):
        return []
    found = [each for each in ancestors(features.node, Shift, condition) if each.order < division.order]
    found = [each for each in found if each.recordings.difference(division.when.loops)]
    if not found or target is None:
        return found
    return [] if any(each.forecasts for each in ancestors(target.node, Shift, condition)) else found


def fits_behind(score: Score) -> list[Training]:
    """The fit that made the scored model, and the earlier ones whose results it kept."""
    found = list(score.fits)
    for training in found:
        found += [each for each in training.earlier if each not in found][: 200 - len(found)]
    return [each for each in found if each.when.can_meet(score.when)]


def on_test_set(score: Score) -> bool:
    held = score.held_out
    if held is None or not score.is_explicit or guesses.role_of(score.data.variable or "") is Role.TRAIN:
        return False
    if held.purpose is None and roles_passed_to(score) == {Role.VALIDATION}:
        return False
    if held.purpose is None and isinstance(held, Portion) and roles_passed_to(score) != {Role.TEST}:
        return False  # we lost how the rows were picked, and nothing says what they are for
    parts = held.members if isinstance(held, Union) else [held]
    return all(part.purpose is not Role.VALIDATION for part in parts) and not score.on_folds


def is_followed_by_untouched_set(graph: Graph, after: Score | Choice | Training, *used: Rows) -> bool:
    """Whether a model of the same data is later scored on rows that had no part in the decisions.

    Where options decide which rows those are, `used` has each version.
    """
    is_inner = all(rows.parent is not None and rows.parent.purpose is Role.TRAIN for rows in used)
    on_used = [each for each in graph.held_out_scores if each.held_out in used]
    last_use = max((each.order for each in on_used if each.rows.purpose is Role.TEST), default=0)
    same_data = {*used, *(each.training.rows for each in on_used if each.training)}
    return any(
        (score.order > after.order or (is_inner and score.rows.purpose is Role.TEST))
        and score.is_explicit
        and all(overlap(score.rows, rows) is Overlap.NO for rows in used)
        and not score.on_folds
        and score.when.can_meet(after.when)
        and not (score.rows.purpose is Role.VALIDATION and set(score.when.loops) & set(after.when.loops))
        and not (score.rows.purpose is Role.VALIDATION and score.order < last_use)
        and (
            score.training is None
            or any(related(score.rows, rows) for rows in used)
            or any(related(score.training.rows, rows) for rows in same_data)
        )
        for score in graph.held_out_scores
    )


def candidate_loops(score: Score) -> list[Loop]:
    """The loops around a score on whose passes the model, or what is made of its predictions, is a new one."""
    refitted = score.training.when.loops if score.training else _reloaded_in(score)
    return [loop for loop in score.when.loops if not loop.over_folds and (loop in refitted or loop in score.varies)]


def _reloaded_in(score: Score) -> tuple[Loop, ...]:
    """The loops on each pass of which a saved model, or its weights, are loaded."""
    model = score.model
    return (*model.created.loops, *loops_in(model.slots.get(RESTARTED, NONE).node)) if model else ()


def varies_the_split(score: Score) -> bool:
    return score.division is not None and not score.division.varies.isdisjoint(candidate_loops(score))


def is_one_model_learning(score: Score) -> bool:
    """Whether the innermost of the loops that change the score is over epochs."""
    training, loops = score.training, [loop for loop in candidate_loops(score) if loop not in score.varies]
    return training is not None and training.is_warm and bool(loops) and loops[-1] not in training.restarts_in


def picks_an_epoch(choice: Choice, score: Score) -> bool:
    """Whether it steers one model's training, and doesn't choose among candidates."""
    is_curve_point = score.how is How.CURVE and choice.when.calls == score.when.calls
    is_over_epochs = (is_one_model_learning(score) and not compares_finished_models(choice, score)) or (
        score.how is How.LOGGED and not candidate_loops(score)
    )
    return choice.steers_training or (is_over_epochs and not choice.is_tuner and not is_curve_point)


def compares_finished_models(choice: Choice, score: Score) -> bool:
    """The epochs are over, and a loop that builds a new model on each pass holds it against the best so far."""
    loop = next(reversed(choice.when.loops), None)
    is_rebuilt = score.training is not None and loop in score.training.restarts_in
    return choice.is_contest and is_rebuilt and loop in candidate_loops(score)


def decided_by_test_scores(graph: Graph) -> Iterator[tuple[Choice, list[Score]]]:
    """Choices among several candidates, or epochs, that only test scores decide."""
    decided: set[Hashable] = set()
    held_out = set(graph.held_out_scores) if graph.choices else set()
    for choice in graph.choices:
        scores = [score for score in choice.scores if score in held_out]
        # An option may put a validation set in the test set's place.
        if tested := next(filter(on_test_set, scores), None):
            scores = [score for score in scores if on_test_set(score) or score.when.can_meet(tested.when)]
        marks = {(score, choice.when.calls, choice.when.loops) for score in scores}
        if marks <= decided:
            continue  # one cause, although the code may test the score and then keep it
        if not all(
            on_test_set(s) or _is_named_test_fold(graph, s, choice) or _is_logged_on_test_set(s) for s in scores
        ):
            continue
        used = {score.held_out or score.rows for score in scores}
        if _has_candidates(choice, scores) and not is_followed_by_untouched_set(graph, choice, *used):
            decided |= marks
            yield choice, scores


def _has_candidates(choice: Choice, scores: list[Score]) -> bool:
    last = scores[-1]
    if last.how is How.LOGGED:
        return True
    is_within_a_batch = last.data.loop in choice.when.loops and last.data.grain is Grain.BATCH
    is_inside_the_metric = bool(choice.when.calls) and choice.when.calls == last.when.calls
    is_inside_the_metric &= all(loop.site.top is not choice.site.top for loop in candidate_loops(last))
    is_inside_the_metric &= (
        last.training is None or last.training.when.calls[: len(choice.when.calls)] != choice.when.calls
    )
    is_a_pick = is_one_model_learning(last) or last.metric == "precision_recall_curve"
    if is_within_a_batch or (choice.is_only_reported and (is_inside_the_metric or not is_a_pick)):
        return False
    are_several_models = len({score.training for score in scores if score.when.can_meet(last.when)}) > 1
    places = {(score.site, score.when.calls, score.prediction and score.prediction.model) for score in scores}
    is_repeated = len(places) < len({score.order for score in scores if score.when.condition == last.when.condition})
    is_varied = any(score.how is How.CURVE or score.varies or candidate_loops(score) for score in scores)
    return are_several_models or is_repeated or is_varied or choice.is_tuner


def _is_logged_on_test_set(score: Score) -> bool:
    """A fit reports it after each epoch."""
    held = score.held_out
    return score.how is How.LOGGED and held is not None and held.role is Role.TEST and held.is_named


def _is_also_called_test(graph: Graph, score: Score) -> bool:
    if score.held_out is None or score.held_out.has_two_names:
        return score.held_out is not None
    later = (each for each in graph.held_out_scores if each.order > score.order and each.rows is score.rows)
    return any(
        each.is_explicit and each.data.grain is Grain.BATCH and guesses.role_of(each.data.variable or "") is Role.TEST
        for each in later
    )


def _is_named_test_fold(graph: Graph, score: Score, choice: Choice) -> bool:
    """Within one fold, the best epoch or run may be picked on the very rows that the fold reports."""
    held = score.held_out
    if guesses.role_of(score.data.variable or "") is Role.VALIDATION and not _is_also_called_test(graph, score):
        return False
    in_fold = all(loop in choice.when.loops for loop in score.when.loops if loop.over_folds)
    # In folds within folds, the inner ones are there to choose on, whatever they are called.
    is_outermost = (
        sum(loop.over_folds for loop in score.when.loops) == 1 and held is not None and held.parent is held.root
    )
    is_a_pick = is_one_model_learning(score) or (
        is_outermost
        and choice.is_contest
        and not score.when.loops[-1].over_folds
        and choice.when.loops == score.when.loops
        and score.when.loops[0].over_folds
    )
    return held is not None and held.role is Role.TEST and score.is_explicit and in_fold and is_a_pick
