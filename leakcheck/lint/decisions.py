"""Which scores are on a test set, and what they decide."""

from collections.abc import Hashable, Iterator

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import (
    Loop,
)
from leakcheck.domain.operations import (
    Choice,
    How,
    Score,
    Training,
)
from leakcheck.domain.rows import Overlap, Portion, Role, Rows, Union, related
from leakcheck.domain.tables import Grain
from leakcheck.libraries import guesses
from leakcheck.libraries.learning.scores import roles_passed_to
from leakcheck.lint.queries import final_overlap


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
        and all(final_overlap(score.rows, rows) is Overlap.NO for rows in used)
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
    refitted = {*(score.training.when.loops if score.training else score.model.created.loops if score.model else ())}
    refitted.update(score.prediction.reloaded_in if score.prediction else ())
    return [loop for loop in score.when.loops if not loop.over_folds and (loop in refitted or loop in score.varies)]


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
    is_a_pick = is_one_model_learning(score) or _keeps_the_best_run(score, choice)
    return held is not None and held.role is Role.TEST and score.is_explicit and in_fold and is_a_pick


def _keeps_the_best_run(score: Score, choice: Choice) -> bool:
    """A loop inside one over folds of all rows does. Inner folds are there to choose on, whatever they are called."""
    loops, held = score.when.loops, score.held_out
    is_inside_a_fold = len(loops) > 1 and [loop for loop in loops if loop.over_folds] == [loops[0]]
    is_of_all_rows = held is not None and held.parent is held.root
    return is_inside_a_fold and is_of_all_rows and choice.is_contest and choice.when.loops == loops
