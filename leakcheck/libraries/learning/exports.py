"""Held-out parts that leave the program unscored. Other code will score them, so they count as scored."""

from collections.abc import Iterable, Iterator

import libcst as cst

from leakcheck.domain.conditions import ALWAYS
from leakcheck.domain.frozen import replace
from leakcheck.domain.graph import Wrapping
from leakcheck.domain.lineage import NOTHING, ancestors
from leakcheck.domain.models import Facts, Kind
from leakcheck.domain.operations import Division, How, Score, Training
from leakcheck.domain.rows import Overlap, Role, Rows, overlap, related
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import Call, Dict, Either, List, Object, Value, options_of
from leakcheck.interpreter.blocks import name_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import estimators, scores
from leakcheck.libraries.memory import Export
from leakcheck.libraries.tables.conversion import as_table, features_and_target
from leakcheck.workspace.syntax import Site

MAX_OPENED = 200


def export(context: Context, value: Value, site: Site) -> None:
    """The value is returned, stored or saved for other code."""
    pending, seen = [value], {value}
    for current in pending:
        is_bundle = type(current) in (Dict, Either) or (type(current) is List and current.exact)
        table = None if is_bundle else as_table(context, current, 1)
        if table is not None and table.grain is Grain.ALL and not scores.is_predicted(table.node):
            context.exports.append(Export(table, site))
        else:
            pending += [each for each in _inside(current) if each not in seen][: max(0, MAX_OPENED - len(pending))]
            seen.update(pending)


def note_wrapping(context: Context, kind: str, call: Call) -> None:
    """A class of data sets is given rows. What it then does with them is often lost."""
    for value in call.values[:1]:
        if type(value) is Table and value.grain is Grain.ALL and value.rows.role and value.rows.is_named:
            context.graph.wrapped.append(Wrapping(kind, value, call.site, context.py.now()))


def _inside(value: Value) -> Iterable[Value]:
    if type(value) is Dict:
        return value.values
    return value.items if type(value) is List else value.slots.values() if type(value) is Object else options_of(value)


def is_open(table: Table, scored: list[Rows]) -> bool:
    """Whether it is a part that the code set apart, and never scores."""
    part = table.rows.part
    is_cut = part is not None and part.parent is not None and part.role is not Role.TRAIN
    return is_cut and all(overlap(rows, table.rows) is Overlap.NO for rows in scored)


def is_cross_fitting(division: Division) -> bool:
    """Folds inside an estimator's `fit` give the next stage its features, unless they are seen to be scored."""
    calls = (each.node for each in division.when.calls)
    return bool(division.varies) and any(isinstance(each, cst.Call) and name_of(each.func) == "fit" for each in calls)


def division_of(table: Table) -> Division | None:
    return next((each for each in reversed(ancestors(table.history, Division)) if table.rows.part in each.parts), None)


def supposed_scores(context: Context, scored: list[Rows]) -> Iterator[Score]:
    """One for the last sight of each part."""
    by_rows: dict[Rows, list[Export]] = {}
    for each in context.exports:
        by_rows.setdefault(each.table.rows, []).append(each)
    graph = context.graph
    only_prepares = not (graph.trainings or graph.predictions or graph.scores)
    only_prepares &= any(rows.purpose is Role.TRAIN for rows in by_rows)
    for sights in by_rows.values():
        table, site, _ = max(reversed(sights), key=_likeness_to_features)
        is_for_a_model = any(each.is_sure for each in sights) or graph.trainings or graph.predictions
        if not is_for_a_model or (table.rows.root.is_generated and not graph.trainings):
            continue
        if not _is_labelled_part(context, table, scored):
            if only_prepares and scores.is_held_out(table.rows):
                when = context.py.now()._replace(condition=ALWAYS, loops=())
                graph.unlabelled.append(Score(site, when, how=How.EXPORT, metric="", data=table))
            continue
        division = division_of(table)
        if division and is_cross_fitting(division):
            continue
        trainings = _trainings_beside(context, table.rows, site, division.order if division else 0)
        if not trainings and not (table.rows.part and table.rows.part.is_named):
            continue  # a split that only draws a sample
        features, target = _with_labels(context, table, [each.table for each in sights])
        is_bare = target is None and table.form is Form.ARRAY and division is not None and division.call is None
        if is_bare and not graph.trainings and Role.TRAIN not in context.naming.parts:
            continue  # no labels, no model and no training part
        when = context.py.now()._replace(condition=ALWAYS, loops=())
        when = when._replace(condition=division.when.condition, loops=division.when.loops) if division else when
        for fits in [[each] for each in trainings] or [[]]:
            yield Score(site, when, how=How.EXPORT, metric="", data=features, target=target, fits=fits)


def _likeness_to_features(sight: Export) -> tuple[bool, ...]:
    """An array that was only allocated to the part's size has no history."""
    table = sight.table
    return table.history is not NOTHING, not _is_labels(table), not isinstance(table.name, int) or bool(table.members)


def misnamed_scores(context: Context) -> Iterator[Score]:
    """A loader over the training rows that is named as held out will be scored, whether we see that or not."""
    for table in context.naming.misnamed:
        if table.claim:
            site, when = table.claim.site, context.py.now()._replace(condition=ALWAYS, loops=())
            training = _supposed_training(context, replace(table, claim=None, members=None), [], site)
            yield Score(site, when, how=How.EXPORT, metric="", data=table, fits=[replace(training, site=site)])
    context.naming.misnamed.clear()


def _is_labels(table: Table, unnamed: str = "") -> bool:
    return guesses.is_labels(table.variable or unnamed)


def _is_labelled_part(context: Context, table: Table, scored: list[Rows]) -> bool:
    rows, division = table.rows, division_of(table)
    if division is None:
        has_labels = rows.purpose in context.naming.labelled or (
            guesses.is_features(table.variable or "") and table.form is not Form.FRAME
        )
        return scores.is_held_out(rows) and has_labels and not scored
    if division.when.in_library and division.call is None:
        return False
    return is_open(table, scored) and (division.is_labelled or bool(rows.part and rows.part.is_named))


def _with_labels(context: Context, table: Table, others: list[Table]) -> tuple[Table, Table | None]:
    features, target = features_and_target(context, table)
    labels = (each for each in others if each.rows is table.rows and each.origin != table.origin)
    return features, target or next((each for each in labels if _is_labels(each, "y")), None)


def _trainings_beside(context: Context, held: Rows, site: Site, since: int) -> list[Training]:
    """The fit on the training part. If that part leaves too, it is for some model that we don't see."""

    def is_sibling(rows: Rows) -> bool:
        return rows.purpose is Role.TRAIN and related(rows, held)

    trained = [each for each in context.graph.trainings if each.order > since and is_sibling(each.rows)]
    honest = [each for each in trained if overlap(each.rows, held) is Overlap.NO]
    parts = [each for each in context.exports if is_sibling(each.table.rows)]
    other_side = [each for each in parts if each.table.rows.parent is held.parent and each.table.rows is not held]
    if honest or (trained and not (other_side and all(each.rows is held.parent for each in trained))):
        return (honest or trained)[-1:]
    parts = other_side if trained else parts
    tables = [each.table for each in parts]
    # Where options decide which rows the last one has, each version counts.
    features = [each for each in parts if not _is_labels(each.table)] or parts[:1]
    versions = {each.table.rows: each.table for each in features if each.site == features[-1].site}
    apart = [table for rows, table in versions.items() if overlap(rows, held) is Overlap.NO]
    return [_supposed_training(context, table, tables, site) for table in apart or versions.values()]


def _supposed_training(context: Context, table: Table, others: list[Table], site: Site) -> Training:
    features, target = _with_labels(context, table, others)
    model = estimators.new_model(context, Facts(Kind.MODEL, is_guess=True), "a model", Call(site))
    division = division_of(features)
    when = context.py.now()._replace(condition=division.when.condition if division else ALWAYS)
    return Training(division.site if division else site, when, model=model, features=features, target=target)
