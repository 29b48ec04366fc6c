"""What can be said only when a program ends: which scores it leaves to others, and where the thread was lost."""

from collections.abc import Iterator

from leakcheck.domain.graph import Doubt, Graph
from leakcheck.domain.lineage import Operation, ancestors, loops_in
from leakcheck.domain.models import Kind
from leakcheck.domain.operations import Division, How, Learning, Prediction, Resampling, Score, Shift, Training
from leakcheck.domain.rows import Overlap, Role, Rows, overlap, related
from leakcheck.domain.values import NONE
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import exports, scores
from leakcheck.libraries.learning.estimators import RESTARTED

UNSCORED = "no score was found on the rows that are held out here"
UNTRAINED = "the training of the model that is scored here was not found"
UNRELATED = "nothing shows whether the rows that are scored here were held out"
UNLINKED = "this is done to all rows, which are saved, and no program was found that loads and evaluates them"
UNEVALUATED = "no evaluation was found of the model that is trained here"


def close(context: Context) -> None:
    graph = context.graph
    _find_trainings(context)
    _join_rounds(context)
    graph.scores = [s for s in graph.scores if s.how is not How.BY_HAND or s.prediction not in context.nuisances]
    held_out = [score for score in graph.scores if score.held_out is not None and score.how is not How.TAIL]
    scored = list(dict.fromkeys(score.rows for score in held_out))
    for score in _predicted_parts(graph, scored, context.nuisances):
        scored.append(score.rows)
        graph.scores.append(score)
    if guesses.shows_a_library(context.py.program):
        graph.scores = [score for score in graph.scores if not _is_inside_a_library(score)]
    if context.naming.has_items:
        graph.evidence = [each for each in graph.evidence if not guesses.is_user(each.entity, context.hints.groups)]
    graph.choices = [each for each in graph.choices if not context.only_measures.get(each)]
    switched = {rows.root for rows in context.naming.switched}
    graph.claims = [(score, name) for score, name in graph.claims if score.rows.root not in switched]
    graph.scores += exports.supposed_scores(context, scored)
    graph.scores += list(exports.misnamed_scores(context))
    if context.inner_fits:
        graph.scores = [score for score in graph.scores if not _is_of_an_inner_split(context, score)]
    _note_doubts(context)
    graph.reopen()


def _find_trainings(context: Context) -> None:
    """A loop may score before it trains, and a model may be built anew to load the weights of one that was trained."""
    for score in context.graph.scores:
        if score.fits and score.when.loops:
            score.fits.extend(_on_earlier_epochs(context, score))
        if score.model is None and not score.fits:
            score.fits.extend(_beside_lost_predictions(context.graph, score))
        if score.fits or (model := score.model) is None:
            continue
        own = [each for each in context.trainings.get(model, []) if each.when.can_meet(score.when)]
        in_loop = [each for each in own if not set(each.when.loops).isdisjoint(score.when.loops)]
        found = [each for each in in_loop if each.is_warm]
        is_rebuilt = not own and model.kind is Kind.NETWORK and score.held_out is not None
        # An unknown class that was just built and never fitted is more likely a metric.
        may_be_loaded = model.kind is Kind.UNKNOWN and (bool(own) or not model.is_unlisted_class)
        if not found and (is_rebuilt or may_be_loaded or model in context.networks.restored):
            alike = (each for each in context.graph.trainings if model.kind in (Kind.UNKNOWN, each.model.kind))
            found = [each for each in own if each.order < score.order or each in in_loop]
            found += [
                each for each in alike if not own and each.order < score.order and each.rows.purpose is Role.TRAIN
            ]
        score.fits.extend(found[-1:])


def _join_rounds(context: Context) -> None:
    """Where each round trains a copy and loads the result into the original, one model learns."""
    for copy, original in context.networks.originals.items():
        rounds = {loop for loop in loops_in(original.slots.get(RESTARTED, NONE).node) if not loop.over_folds}
        rounds.difference_update(original.created.loops)
        for training in context.trainings.get(copy, []) if rounds else ():
            training.__dict__["restarts_in"] = tuple(loop for loop in training.restarts_in if loop not in rounds)


def _beside_lost_predictions(graph: Graph, score: Score) -> list[Training]:
    """Held-out labels are scored against something. It comes from the fit on the other rows, in the same pass."""
    place = score.when.loops, score.when.calls
    earlier = (each for each in reversed(graph.trainings) if each.order < score.order)
    last = next(earlier, None)
    if last is None or (last.when.loops, last.when.calls) != place or not last.when.can_meet(score.when):
        return []
    return [last] if related(last.rows, score.rows) and overlap(last.rows, score.rows) is Overlap.NO else []


def _on_earlier_epochs(context: Context, score: Score) -> list[Training]:
    """What a model learns from the scored part after the score, it knows in the next epoch."""
    division, held = score.division, score.held_out
    if division is None or held is None or not held.is_divided or score.model is None:
        return []
    epochs = {loop for loop in score.when.loops if not loop.over_rows and not loop.is_unrolled}
    epochs.difference_update(division.when.loops, [score.data.loop], loops_in(score.data.node))
    return [
        each
        for each in context.trainings.get(score.model, [])
        if each.is_warm
        and each.rows is held
        and each.target is not None
        and each not in score.fits
        and epochs.intersection(each.when.loops).difference(each.restarts_in)
    ]


def _predicted_parts(graph: Graph, scored: list[Rows], nuisances: set[Prediction]) -> Iterator[Score]:
    """A labelled part that is predicted is about to be scored."""
    used = {*nuisances, *(score.prediction for score in graph.scores)}
    for made in graph.predictions:
        if made in used or made.training is None or (made.when.in_library and not made.training.when.in_library):
            continue
        division = exports.division_of(made.features) if exports.is_open(made.features, scored) else None
        if division and exports.is_cross_fitting(division):
            continue
        if made.features.claim or (division and division.call and not division.is_sample):
            yield Score(
                made.site,
                made.when,
                how=How.PREDICTED,
                metric="predict",
                data=made.features,
                model=made.model,
                prediction=made,
                fits=[made.training],
            )


def _is_of_an_inner_split(context: Context, score: Score) -> bool:
    """As the folds of `RidgeCV`, or the rows that a booster keeps for early stopping, it is no evaluation."""
    division = score.division
    return division is not None and any(division.order in moments for moments in context.inner_fits)


def _is_inside_a_library(score: Score) -> bool:
    """Like the inner folds of `RidgeCV`, what a large package fits and scores for itself is no evaluation."""
    is_a_metric = score.how is How.METRIC and score.held_out is not None and score.held_out.is_named
    others = [each.when.in_library for each in (score.training, score.division) if each]
    return score.when.in_library and (all(others) or (any(others) and not is_a_metric))


def is_followed(score: Score) -> bool:
    """Whether it is an evaluation that leads back to its training and its data."""
    return score.how not in (How.EXPORT, How.PREDICTED) and score.training is not None and score.held_out is not None


def _note_doubts(context: Context) -> None:
    graph = context.graph
    followed = [score for score in graph.scores if is_followed(score)]
    understood = {each.site for each in (*followed, *graph.trainings)}
    for score in graph.scores:
        if score.site not in understood and (reason := _why_unfollowed(graph, score)):
            graph.doubts.append(Doubt(score.site, score.when, reason))
            understood.add(score.site)
    unscored = [each for each in graph.divisions if not any(related(s.rows, each.parts[0]) for s in followed)]
    unscored += [] if followed else _cuts_by_hand(context)[:1]
    graph.doubts += [Doubt(each.site, each.when, UNSCORED) for each in unscored]
    graph.doubts += [Doubt(each.site, each.when, UNLINKED) for each in _saved_for_later(context)]
    for training in graph.trainings[:1] if not followed and not graph.doubts else ():
        if training.is_warm or (training.rows.purpose is Role.TRAIN and training.target is not None):
            graph.doubts.append(Doubt(training.site, training.when, UNEVALUATED))


def _saved_for_later(context: Context) -> Iterator[Operation]:
    """What a program that fits no model does to all rows before it saves them. A later stage may split those."""
    for table in context.paths.prepared if not context.graph.trainings and not context.graph.predictions else ():
        if not table.is_summary:
            fits = [each for each in ancestors(table.node, Learning) if not each.is_statistic]
            ahead = [each for each in ancestors(table.node, Shift) if each.is_fill]
            events = *fits, *ahead, *ancestors(table.history, Resampling)
            yield from (each for each in events if not each.when.in_library)
    context.paths.prepared.clear()


def _why_unfollowed(graph: Graph, score: Score) -> str | None:
    if score.how in (How.EXPORT, How.PREDICTED, How.UNSEEN):
        return None
    if score.training is None:
        is_loss = any(each.model is score.model and each.order > score.order for each in graph.trainings)
        return None if is_loss else UNTRAINED
    is_training_score = related(score.training.rows, score.rows) or score.rows.purpose is Role.TRAIN
    return None if is_training_score else UNRELATED


def _cuts_by_hand(context: Context) -> list[Division]:
    """Those whose part is named as held out, and is handed on."""
    tables = {each.table.rows: each.table for each in context.exports}
    held = [table for rows, table in tables.items() if rows.is_named and scores.is_held_out(rows)]
    return [each for table in held if (each := exports.division_of(table)) and each.call is None]
