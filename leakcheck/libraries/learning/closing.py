"""What can be said only when a program ends: which held-out parts left it unscored, and where the thread was lost."""

from collections.abc import Iterator

from leakcheck.domain.graph import Doubt
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.models import Facts, Kind
from leakcheck.domain.operations import Division, How, Prediction, Score, Training
from leakcheck.domain.rows import Overlap, Role, Rows, overlap, related
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import Call, Dict, List, Object, Value, options_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import estimators, scores
from leakcheck.libraries.tables.conversion import as_table, features_and_target
from leakcheck.workspace import source
from leakcheck.workspace.syntax import Site

MAX_OPENED = 200
UNSCORED = "no score was found on the rows that are held out here"


def export(context: Context, value: Value, site: Site) -> None:
    """The value is returned, stored or saved for other code."""
    pending, seen = [value], {value}
    for current in pending:
        table = (
            as_table(context, current, 1)
            if type(current) is not Dict and not (type(current) is List and current.exact)
            else None
        )
        if table is not None and table.grain is Grain.ALL and not scores.is_predicted(table.node):
            context.exports.append((table, site, True))
            continue
        inner = (
            current.items
            if type(current) is List
            else current.values
            if type(current) is Dict
            else current.slots.values()
            if type(current) is Object
            else options_of(current)
        )
        pending += [each for each in inner if each not in seen][: max(0, MAX_OPENED - len(pending))]
        seen.update(pending)


def find_trainings(context: Context) -> None:
    """A loop may score before it trains, and a model may be built anew to load the weights of one that was trained."""
    for score in context.graph.scores:
        if score.fits or score.model is None:
            continue
        own = context.trainings.get(score.model, [])
        found = [each for each in own if each.is_warm and not set(each.when.loops).isdisjoint(score.when.loops)]
        is_rebuilt = not own and score.model.kind is Kind.NETWORK and score.held_out is not None
        if not found and (score.model in context.restored or score.model.kind is Kind.UNKNOWN or is_rebuilt):
            found = own or [
                each
                for each in context.graph.trainings
                if score.model.kind in (Kind.UNKNOWN, each.model.kind)
                and each.order < score.order
                and each.rows.purpose is Role.TRAIN
            ]
        score.fits.extend(found[-1:])


def close(context: Context) -> None:
    find_trainings(context)
    graph = context.graph
    scored = list(
        dict.fromkeys(score.rows for score in graph.scores if score.held_out is not None and score.how is not How.TAIL)
    )
    used = {score.prediction for score in graph.scores}
    for prediction in graph.predictions:
        if (
            prediction not in used
            and prediction.training
            and (prediction.features.claim or (_is_open(prediction.features, scored) and _is_labelled(prediction)))
        ):
            scored.append(prediction.features.rows)
            graph.scores.append(
                Score(
                    prediction.site,
                    prediction.when,
                    how=How.PREDICTED,
                    metric="predict",
                    data=prediction.features,
                    model=prediction.model,
                    prediction=prediction,
                    fits=[prediction.training],
                )
            )
    if source.is_notebook(context.py.program):
        graph.scores = [score for score in graph.scores if not _is_inside_a_library(score)]
    if context.has_items:
        graph.evidence = [each for each in graph.evidence if not guesses.is_user(each.entity, context.hints.groups)]
    graph.scores += _exported(context, scored)
    _note_doubts(context)
    graph.reopen()


def _is_inside_a_library(score: Score) -> bool:
    """Like the inner folds of `RidgeCV`, what a large package fits and scores for itself is no evaluation."""
    is_a_metric = score.how is How.METRIC and score.held_out is not None and score.held_out.is_named
    others = [each.when.in_library for each in (score.training, score.division) if each]
    return score.when.in_library and (all(others) or (any(others) and not is_a_metric))


def _is_open(table: Table, scored: list[Rows]) -> bool:
    """Whether it is a part that the code set apart, and never scores."""
    part = table.rows.part
    is_cut = part is not None and part.parent is not None and part.role is not Role.TRAIN
    return is_cut and not any(
        related(rows, table.rows) and overlap(rows, table.rows) is not Overlap.NO for rows in scored
    )


def _division_of(table: Table) -> Division | None:
    return next((each for each in reversed(ancestors(table.history, Division)) if table.rows.part in each.parts), None)


def _is_labelled(prediction: Prediction) -> bool:
    division = _division_of(prediction.features)
    return division is not None and division.call is not None and not division.is_sample


def _exported(context: Context, scored: list[Rows]) -> Iterator[Score]:
    """The last sight of each part that leaves unscored."""
    exports: dict[Rows, list[tuple[Table, Site, bool]]] = {}
    for each in context.exports:
        exports.setdefault(each[0].rows, []).append(each)
    for rows, sights in exports.items():
        table, site, _ = next(
            (each for each in reversed(sights) if not guesses.is_labels(each[0].variable or "")), sights[-1]
        )
        division = _division_of(table)
        if division is None:
            is_own_file = scores.is_held_out(rows) and rows.purpose in context.labelled and not scored
            if not is_own_file:
                continue
        elif not _is_open(table, scored) or not (division.is_labelled or (rows.part and rows.part.is_named)):
            continue
        siblings = [
            each for each, _, _ in context.exports if each.rows.purpose is Role.TRAIN and related(each.rows, rows)
        ]
        trained = [
            each for each in context.graph.trainings if each.rows.purpose is Role.TRAIN and related(each.rows, rows)
        ]
        if not siblings and not trained and not (rows.part and rows.part.is_named):
            continue  # a split that only draws a sample
        if not any(each[2] for each in sights) and not context.graph.trainings and not context.graph.predictions:
            continue
        features, target = features_and_target(context, table)
        labels = [
            each for each, _, _ in sights if each.origin != table.origin and guesses.is_labels(each.variable or "y")
        ]
        when = context.py.now()._replace(
            condition=division.when.condition if division else frozenset(),
            loops=division.when.loops if division else (),
        )
        training = trained[-1] if trained else _supposed_training(context, siblings, site)
        yield Score(
            site,
            when,
            how=How.EXPORT,
            metric="",
            data=features,
            target=target or next(iter(labels), None),
            fits=[training] if training else [],
        )


def _supposed_training(context: Context, parts: list[Table], site: Site) -> Training | None:
    """The training part leaves too, for some model that we don't see."""
    if not parts:
        return None
    last = next((each for each in reversed(parts) if not guesses.is_labels(each.variable or "")), parts[0])
    features, target = features_and_target(context, last)
    labels = [
        each
        for each in parts
        if each.rows is features.rows and each.origin != features.origin and guesses.is_labels(each.variable or "y")
    ]
    model = estimators.new_model(context, Facts(Kind.MODEL, is_guess=True), "a model", Call(site))
    division = _division_of(features)
    when = context.py.now()._replace(condition=frozenset())
    return Training(
        division.site if division else site,
        when,
        model=model,
        features=features,
        target=target or next(iter(labels), None),
    )


def is_followed(score: Score) -> bool:
    """Whether it is an evaluation that leads back to its training and its data."""
    return score.how not in (How.EXPORT, How.PREDICTED) and score.training is not None and score.held_out is not None


def _cuts_by_hand(context: Context) -> list[Division]:
    """Those whose part is named as held out, and is handed on."""
    held = {
        table.rows: table for table, _, _ in context.exports if table.rows.is_named and scores.is_held_out(table.rows)
    }
    return [each for table in held.values() if (each := _division_of(table)) and each.call is None]


def _note_doubts(context: Context) -> None:
    graph = context.graph
    followed = [score for score in graph.scores if is_followed(score)]
    understood = {score.site for score in followed}
    trained_on = {each.site for each in graph.trainings}
    for score in graph.scores:
        if score.site in understood or score.how in (How.EXPORT, How.PREDICTED, How.UNSEEN) or score.site in trained_on:
            continue
        training = score.training
        if training is None:
            is_loss = any(each.model is score.model and each.order > score.order for each in graph.trainings)
            if not is_loss:
                graph.doubts.append(
                    Doubt(score.site, score.when, "the training of the model that is scored here was not found")
                )
                understood.add(score.site)
        elif not related(training.rows, score.rows) and score.rows.purpose is not Role.TRAIN:
            graph.doubts.append(
                Doubt(score.site, score.when, "nothing shows whether the rows that are scored here were held out")
            )
            understood.add(score.site)
    for division in graph.divisions:
        parts = division.parts
        if not any(related(score.rows, parts[0]) for score in followed):
            graph.doubts.append(Doubt(division.site, division.when, UNSCORED))
    if not followed:
        for division in _cuts_by_hand(context)[:1]:
            graph.doubts.append(Doubt(division.site, division.when, UNSCORED))
        for training in graph.trainings[:1] if not graph.doubts else ():
            if training.rows.purpose is Role.TRAIN and training.target is not None or training.is_warm:
                graph.doubts.append(
                    Doubt(training.site, training.when, "no evaluation was found of the model that is trained here")
                )
