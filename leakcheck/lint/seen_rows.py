"""Whether the code shows that a model was trained on the rows that it is scored on."""

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import Loop, ancestors
from leakcheck.domain.models import Kind
from leakcheck.domain.operations import Division, How, Score, Shift, Training
from leakcheck.domain.rows import (
    Drawn,
    Overlap,
    Portion,
    Reordered,
    Role,
    Rows,
    Side,
    Window,
    are_cut_across,
    covers,
    related,
    within,
)
from leakcheck.domain.sizes import ZERO
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.libraries import guesses
from leakcheck.lint.queries import final_overlap

WITH_LABELS = How.METRIC, How.METHOD, How.BY_HAND


def has_seen(training: Training, seen: Table, score: Score) -> bool:
    held = score.held_out
    if (
        held is None
        or final_overlap(seen.rows, score.rows) is not Overlap.YES
        or _is_too_unsure(training, seen, score, held)
    ):
        return False
    if isinstance(held, Drawn) and score.when.calls:
        return False  # a helper thins out its `X_valid`, which sets no rows apart
    if within(seen.rows, held):
        return _is_fitted_on_the_part(training, seen, score, held)
    if _may_be_apart(training, seen, score, held):
        return False
    has_labels = training.target is not None or seen.form in (Form.DATASET, Form.LOADER) or score.how is How.EXPORT
    if held.is_divided:
        return has_labels or training.model.final.kind is not Kind.NETWORK
    # A few of the training rows are often predicted to show how a model behaves.
    is_own_cut = not covers(seen.rows, score.rows)
    return (
        ((held.is_named or is_own_cut) and has_labels)
        or score.data.claim is not None
        or _is_complement(seen.rows, held)
    )


def _is_too_unsure(training: Training, seen: Table, score: Score, held: Rows) -> bool:
    """The score or the model's training is only supposed, or the model may be no model at all."""
    if score.how is How.EXPORT:
        own = ancestors(seen.history, Division)[-1:]
        other = score.division
        is_other_split = other and any(
            (each.site.top, each.when.calls) != (other.site.top, other.when.calls) for each in own
        )
        if training.call is None and is_other_split:
            return True  # parts of two splits are only shown, or handed on
        keeps_all = isinstance(seen.rows, Portion) and seen.rows.may_be_all
        return not (isinstance(held, Side | Window) and (keeps_all or isinstance(seen.rows, Side | Window)))
    is_other_model = (
        score.prediction is not None and score.prediction.training is None and training.model is not score.model
    )
    return is_other_model or (training.model.facts.is_guess and training.target is None and not training.is_warm)


def _is_fitted_on_the_part(training: Training, seen: Table, score: Score, held: Rows) -> bool:
    is_one_call = score.prediction is not None and score.prediction.site == training.site
    is_its_loss = seen.grain is Grain.BATCH and seen.loop is score.data.loop and not held.is_divided
    if is_one_call or is_its_loss or Role.TRAIN in (seen.rows.purpose, guesses.role_of(seen.variable or "")):
        return False
    if seen.grain is Grain.ROW and any(each.in_time for each in ancestors(seen.node, Shift)):
        return False  # a forecaster is fitted on each window, to predict what follows it
    if (training.model.kind is Kind.UNKNOWN and training.model.is_unlisted_class) or (
        training.model.label == "Parameter" and held.role is Role.VALIDATION
    ):
        return False  # explainers, calibrators and drift detectors are rightly fitted on held-out rows
    is_shown = held.is_divided or seen.grain is Grain.BATCH or not training.is_warm
    return is_shown and (not isinstance(held, Portion) or training.target is not None)


def _may_be_apart(training: Training, seen: Table, score: Score, held: Rows) -> bool:
    """Where we lost how either side's rows are picked, the two may well be apart."""
    if not held.is_divided and (training.when.in_library or score.when.in_library):
        return True  # a large package is followed too sparingly for a cut by hand to be certain
    is_inside = covers(seen.rows, score.rows)
    if not is_inside and not _are_two_splits(seen, score):
        return True
    # Whatever a lost step kept of one split's training part, much of that is in another split's test part.
    was_split = not is_inside and training is score.training
    was_split |= score.division is not None and score.division.data.sequence == seen.sequence
    between = [rows for rows in score.rows.lineage() if not within(seen.rows, rows)]
    if (type(seen.sequence) is Lost and not was_split) or any(
        isinstance(rows, Portion) and not rows.is_shown for rows in between
    ):
        return True
    # A network over a graph predicts all nodes, and we lost which of them its loss is taken on.
    is_whole_graph = seen.grain is Grain.ALL and score.prediction and score.prediction.features.rows is seen.rows
    return training.model.final.kind is Kind.NETWORK and bool(is_whole_graph)


def _are_two_splits(seen: Table, score: Score) -> bool:
    """Cuts by hand of the same rows are seldom known well enough."""
    trained, splits, other = seen.rows, ancestors(seen.history, Division)[-1:], score.division
    if other and any((each.site, each.when.calls) == (other.site, other.when.calls) for each in splits):
        return False  # two versions of one split, under options that we lost
    if other and not all(each.when.can_meet(other.when) for each in splits):
        return False
    if (isinstance(trained, Portion) and trained.may_be_all) or are_cut_across(trained, score.rows):
        return True
    own, others = {*trained.lineage()}, {*score.rows.lineage()}
    orders = [{rows.parent for rows in a if isinstance(rows, Window)} - b for a, b in ((own, others), (others, own))]
    are_ends = len({rows.low == ZERO for rows in own ^ others if isinstance(rows, Window)}) > 1
    if are_ends and all(any(isinstance(rows, Reordered) and rows.is_unseeded for rows in each) for each in orders):
        return True
    return any(isinstance(rows, Side) for rows in own ^ others)


def _is_complement(trained: Rows, held: Rows) -> bool:
    return trained.parent is held.parent or (held.role is not None and trained.role is Role.TRAIN and trained.is_named)


def is_of_another_version(graph: Graph, training: Training, score: Score) -> bool:
    """Options pick one of several splits, we lost which go together, and the same fit also has this split's rows."""
    if within(score.rows, training.rows) or not related(score.rows, training.rows):
        return False
    place = training.site, training.when.calls, training.when.loops
    versions = (each.rows for each in graph.trainings if (each.site, each.when.calls, each.when.loops) == place)
    return not within(training.rows, score.rows) and any(
        related(rows, score.rows) and final_overlap(rows, score.rows) is Overlap.NO for rows in versions
    )


def starts_with_training_rows(training: Training, score: Score) -> bool:
    """The held-out slice starts inside the training slice. A forecaster's may, since only its end is scored."""
    own, held = training.rows, score.held_out
    own = own.parent if isinstance(own, Reordered) and own.parent else own
    if not (isinstance(own, Window) and isinstance(held, Window) and own is not held and own.parent is held.parent):
        return False
    is_scored_whole = score.target is not None and score.target.rows is held and score.how in WITH_LABELS
    shared = own.high.minus(held.low)
    is_plain = type(score.data.sequence) is not Lost and not ancestors(score.data.node, Shift)
    starts_inside = (
        is_plain and not shared.terms and not own.high.terms and shared.constant > 1 and own.low.at_most(held.low)
    )
    return (
        (own.low == held.low == ZERO or starts_inside)
        and own.role is Role.TRAIN
        and is_scored_whole
        and training.target is not None
    )


def keeps_weights_across_folds(training: Training, score: Score) -> bool:
    folds = [loop for loop in training.when.loops if loop in score.when.loops and _is_over_folds(loop, training, score)]
    is_walking_forward = (
        score.division is not None
        and score.division.call is not None
        and not score.division.by_row
        and not score.division.keeps_groups
    )
    return training.is_warm and not is_walking_forward and any(loop not in training.restarts_in for loop in folds)


def _is_over_folds(loop: Loop, training: Training, score: Score) -> bool:
    """By a splitter, or by hand: the same rows are divided anew on each pass, and not into past and future."""
    division, held = score.division, score.held_out
    if loop.over_folds or division is None or held is None:
        return loop.over_folds
    if isinstance(held, Side) and held.partition.folds and loop not in division.when.loops:
        return guesses.is_fold(loop.names)  # the folds were made beforehand
    if loop not in division.when.loops or not related(training.rows, held) or loop in held.root.passes:
        return False
    is_around = training.rows.root is not held.root
    return guesses.is_fold(loop.names) or (loop in division.varies and (is_around or division.at_random))


def are_one_part(trained: Table, scored: Table) -> bool:
    """A graph's mask picks the same nodes of every table that it is applied to."""
    is_one_mask = trained.rows is scored.rows and isinstance(trained.rows, Portion) and trained.rows.key is Role.TRAIN
    return trained.sequence == scored.sequence or (is_one_mask and trained.grain is scored.grain is Grain.ALL)


def are_the_same(trained: Table, scored: Table) -> bool:
    is_one_variable = (
        trained.rows is scored.rows and trained.variable is not None and trained.variable == scored.variable
    )
    return is_one_variable or trained.sequence == scored.sequence
