"""A score is a reduction over rows of a value that depends on predictions and on those rows' labels."""

from collections.abc import Sequence
from itertools import combinations

import libcst as cst

from leakcheck.domain.conditions import compatible
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Node, blended, joined, loops_in, signals
from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.operations import Comparison, How, Learning, Prediction, Score, Training
from leakcheck.domain.readings import readings
from leakcheck.domain.rows import Overlap, Role, Rows, overlap, pieces_of, related, within
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import Call, Scalar, Value, tuple_of
from leakcheck.interpreter.blocks import names_in
from leakcheck.interpreter.machine import Frame
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Entry
from leakcheck.libraries.signature import Arguments, Signature
from leakcheck.libraries.tables.conversion import as_table, data_in, required, tables_in
from leakcheck.workspace.syntax import Site

MAX_PREDICTIONS = 12


def predictions_in(context: Context, node: Node) -> list[Prediction]:
    """Of a chain of networks on the same rows, each model counts once."""
    if not node.signals:
        return []
    found = signals(node, Prediction) or [
        s.prediction for s in signals(node, Score) if s.prediction and s.how is How.UNSEEN
    ]
    possible = [each for each in found if compatible(each.when.condition, context.py.condition)] or found
    distinct = {
        (each.model, each.training, each.features.rows, each.when.condition, each.has_gradients): each
        for each in reversed(possible)
    }
    return list(reversed(distinct.values()))[-MAX_PREDICTIONS:]


def is_predicted(node: Node) -> bool:
    return any(type(signal) is Prediction for signal in node.signals)


def compared(context: Context, a: Table, b: Table, site: Site) -> Node:
    """Note it if one of two tables that meet row by row is predictions, and the other may be their labels."""
    if not a.node.signals and not b.node.signals:
        return NOTHING
    for predicted, truth in (a, b), (b, a):
        if is_predicted(predicted.node) and not is_predicted(truth.node) and _may_be_labels(context, predicted, truth):
            return Comparison(site, context.py.now(), predicted=predicted, truth=truth)
    return NOTHING


def _may_be_labels(context: Context, predicted: Table, truth: Table) -> bool:
    if truth.is_blank or truth.is_summary or truth.form is Form.POSITIONS or not (truth.is_data or truth.rows.role):
        return False
    prediction = signals(predicted.node, Prediction)[-1]
    training = prediction.training
    if training is None or training.target is None or prediction.model.kind is Kind.NETWORK:
        return True
    # A model that was given labels is not scored against its own input.
    condition = context.py.condition
    labels = {reading.key for reading in readings(training.target.node, condition)}
    own = {reading.key for reading in readings(truth.node, condition)}
    return bool(own & labels) or not own or not own <= {r.key for r in readings(prediction.features.node, condition)}


def scored_rows(prediction: Prediction, predicted: Table | None, truth: Table | None) -> Table:
    """The features of the rows that are scored, which may be only some of those that were predicted."""
    features = prediction.features
    if truth is not None and prediction.training and _are_other_labels(truth, features, prediction.training):
        return replace(features.with_rows(truth.rows), history=truth.history, variable=truth.variable, claim=None)
    for table in filter(None, (predicted, truth)):
        is_part = table.rows is not features.rows and within(table.rows, features.rows)
        is_better_known = (
            features.rows.part is None and table.rows.part is not None and not related(table.rows, features.rows)
        )
        if is_part or is_better_known:
            cut = features.with_rows(table.rows, table.history)
            variable = (truth or table).variable or features.variable
            sequence = Lost() if type(features.sequence) is Lost else cut.sequence
            return replace(cut, variable=variable, claim=table.claim, sequence=sequence)
    return features if features.claim or not truth else replace(features, claim=truth.claim)


def _are_other_labels(truth: Table, features: Table, training: Training) -> bool:
    """The input reaches back into the training rows, as lags do, but the labels are held out, and they are scored."""
    if not is_held_out(truth.rows) or training.target is None:
        return False
    if truth.origin == training.target.origin and not related(truth.rows, training.rows):
        return False  # the labels come from a table of their own, and we lost how they line up
    is_apart = all(overlap(each.rows, truth.rows) is not Overlap.YES for each in (training.features, training.target))
    return is_apart and any(within(each, training.rows) for each in pieces_of(features.rows))


def record(
    context: Context,
    call: Call,
    how: How,
    metric: str,
    predicted: Value,
    truth: Table | None,
    higher_is_better: bool | None = None,
) -> Node:
    """Record a score for each model whose predictions these are."""
    predictions, table = predictions_in(context, predicted.node), as_table(context, predicted)
    is_blend = len({(each.model, each.training) for each in predictions if each.when.can_meet(predictions[0].when)}) > 1
    changing = loops_in(predicted.node) - (loops_in(truth.node) if truth else frozenset())
    if how is How.BY_HAND and not (table and table.mask):
        changing = frozenset()
    scores = []
    for prediction in predictions:
        score = Score(
            call.site,
            context.py.now()._replace(condition=context.py.now().condition | prediction.when.condition),
            tuple(loops_in(predicted.node)),
            how=how,
            metric=metric,
            data=scored_rows(prediction, table, truth),
            target=truth,
            model=prediction.model,
            prediction=prediction,
            fits=[prediction.training] if prediction.training else [],
            call=call,
            higher_is_better=higher_is_better,
            is_blend=is_blend,
            varies=frozenset(loop for loop in changing if not loop.over_rows and loop not in prediction.when.loops),
        )
        scores.append(score)
    context.graph.scores += scores
    return joined(*scores)


def reduced(context: Context, table: Table, call: Call, metric: str) -> Scalar | None:
    """The score that a reduction of this table is, if it is one."""
    comparisons = signals(table.node, Comparison)
    if is_inner_working(context) or (metric == "count" and context.py.is_showing):
        return None
    if not comparisons:
        made = [each for each in signals(table.node, Prediction) if each.others]
        # A distance between two outputs of one network meets no label.
        is_a_gap = any(a.model is b.model and a.site != b.site for a, b in combinations(made[-4:], 2))
        given = made[0].others if made and not is_a_gap else None
        if given is None or metric != "item":
            return None
        return Scalar(record(context, call, How.BY_HAND, "loss", table, given), is_something=True)
    if _estimates_an_effect(context, table):
        return None
    found = []
    possible = [each for each in comparisons if compatible(each.when.condition, context.py.condition)] or comparisons
    for last in list({(each.predicted.rows, each.truth.rows, each.when.condition): each for each in possible}.values())[
        -4:
    ]:
        predicted = last.predicted
        if table.rows is not predicted.rows and within(table.rows, predicted.rows):
            predicted = predicted.with_rows(table.rows, table.history)
        predicted = replace(predicted, mask=predicted.mask or table.mask)
        found.append(record(context, call, How.BY_HAND, metric, predicted, last.truth))
    return Scalar(joined(*found, *signals(table.node, Score)), is_something=True)


def _estimates_an_effect(context: Context, table: Table) -> bool:
    """Predictions of the outcome and of the treatment are combined to estimate an effect, and not to judge either."""
    compared = [each.predicted.node for each in signals(table.node, Comparison)]
    made = predictions_in(context, joined(table.node, *compared))
    fits = [each.training for each in made if each.training and each.model.final.kind is not Kind.NETWORK]
    targets = [(fit, fit.target.origin) for fit in fits if fit.target]
    is_effect = any(a.when.can_meet(b.when) and ours != theirs for (a, ours), (b, theirs) in combinations(targets, 2))
    context.nuisances.update(made if is_effect else ())
    return is_effect


def is_inner_working(context: Context) -> bool:
    """Whether a large package is computing something other than a metric."""
    return context.in_library and not any(map(_is_metric, context.py.frames))


def _is_metric(frame: Frame) -> bool:
    name = frame.function.qualified_name if frame.function and frame.interest.is_library else ""
    return guesses.is_score(name) or guesses.evaluates(name) or guesses.trains(name)


def of_arguments(
    context: Context, call: Call, how: How, metric: str, higher_is_better: bool | None = None
) -> Value | None:
    """The score of a call that is given predictions and labels in any order. None if it is given no predictions."""
    values = [value for value in call.values if value.node.signals or as_table(context, value)]
    predicted = next((value for value in reversed(values) if predictions_in(context, value.node)), None)
    if predicted is None:
        return None
    others = tables_in(context, [value for value in values if value is not predicted])
    truth = next((table for table in others if not is_predicted(table.node)), others[0] if others else None)
    score = record(context, call, how, metric, predicted, truth, higher_is_better)
    return Scalar(score, name=metric, is_something=True)


def of_meter(context: Context, meter: Table, name: str, call: Call) -> Value | None:
    """An unknown object that is fed predictions and labels batch by batch, and then asked for the score."""
    if name in ("update", "update_state", "add_batch") and len(data_in(context, call.values)) > 1:
        score = of_arguments(context, call, How.METRIC, meter.maker.rpartition(".")[2] or name)
        context.py.state.write(meter.slots, of_meter, score)
        return score
    stored = meter.slots.get(of_meter) if name in ("compute", "result", "aggregate") else None
    return stored and context.py.present(stored)


def _of_one_feature(context: Context, args: Arguments, tables: Sequence[Table]) -> Value | None:
    """In a loop over columns, a metric says how well each predicts the labels by itself."""
    if len(tables) < 2 or not context.py.loops or tables[0].rows is not tables[1].rows:
        return None
    labels, column = tables
    if column.grain is not Grain.ALL or not loops_in(column.node) - loops_in(labels.node):
        return None
    learning = Learning(
        args.site, context.py.now(), (blended(column.node),), label=f"`{args.name}` score", data=column, call=args.call,
        is_statistic=True, about=labels.node, needs_target=True,
    )  # fmt: skip
    context.learnings.append(learning)
    return Scalar(learning, is_something=True)


def _of_unseen_model(context: Context, args: Arguments, how: How, higher_is_better: bool | None) -> Value:
    """The predictions were made where we can't see, but their labels may still be known as held out."""
    given: Sequence[Value] = args.call.args[:2] or args.call.values[:2]
    tables = [required(context, value) for value in given]
    held = next((table for table in tables if table.rows.purpose in (Role.VALIDATION, Role.TEST)), None)
    if held is None and (screening := _of_one_feature(context, args, tables)):
        return screening
    if held is None:
        if any(table.rows.purpose is None for table in tables) and not context.py.is_showing:
            context.py.doubt(args.site, f"the predictions that `{args.name}` scores could not be followed to a model")
        return Scalar(name=args.name, is_something=True)
    changing = frozenset().union(*[loops_in(value.node) for value in given[1:]]) - loops_in(given[0].node)
    score = Score(
        args.site, context.py.now(), tuple(changing), how=how, metric=args.name, data=held.holding(NOTHING),
        target=held, call=args.call, higher_is_better=higher_is_better, varies=changing,
    )  # fmt: skip
    context.graph.scores.append(score)
    return Scalar(score, name=args.name, is_something=True)


def metrics(
    catalog: Catalog, packages: str, names: str, how: How = How.METRIC, *, higher_is_better: bool | None
) -> None:
    def handler(context: Context, args: Arguments) -> Value:
        found = of_arguments(context, args.call, how, args.name, higher_is_better)
        score = found or _of_unseen_model(context, args, how, higher_is_better)
        # A curve's last array holds the thresholds, which say nothing of how good each is.
        return (
            tuple_of(score, score, Scalar(is_something=True))
            if args.name.endswith("_curve") and how is How.CURVE
            else score
        )

    catalog.add(packages, names, Entry(Signature(""), handler, "scores", higher_is_better=higher_is_better))


def roles_passed_to(score: Score) -> frozenset[Role]:
    """What the innermost call that names any part, on the way to a score, calls its arguments."""
    for site in reversed(score.when.calls):
        passed = site.node.args if isinstance(site.node, cst.Call) else ()
        if roles := {role for each in passed for name in names_in(each.value) for role in guesses.roles_in(name)}:
            return frozenset(roles)
    return frozenset()


def is_held_out(rows: Rows) -> bool:
    return rows.purpose in (Role.VALIDATION, Role.TEST)


def _unseen_training(context: Context, site: Site) -> Training:
    """A loop over epochs trains some network."""
    when = context.py.now()
    model = Model(Facts(Kind.NETWORK, is_guess=True), "the model", Call(site), when._replace(loops=()))
    features = context.source((Score, Role.TRAIN), Role.TRAIN)
    return Training(site, when, model=model, features=features, target=None, is_warm=True)


def by_its_name(context: Context, value: Value, name: str, site: Site) -> Value:
    """In a loop that trains, a number that is named as a score is that of the held-out rows last predicted."""
    graph, loops = context.graph, set(context.py.loops)
    trainings = [each for each in graph.trainings[-20:] if not loops.isdisjoint(each.when.loops)]
    roles = guesses.roles_in(name)
    if not roles and type(value) is Table and value.maker and value.rows.purpose:
        roles = frozenset({value.rows.purpose})
    is_in_epochs = any(guesses.is_epoch(loop.names) for loop in loops) and not context.in_library
    if not (trainings or is_in_epochs) or not guesses.is_score(name) or Role.TRAIN in roles:
        return value
    latest = graph.predictions[-1:] if not roles else graph.predictions[-40:]
    made = [
        each
        for each in latest
        if is_held_out(each.features.rows) and (not roles or each.features.rows.purpose in roles)
    ]
    if made:
        return Scalar(
            record(context, Call(site), How.UNSEEN, name, made[-1].features.holding(made[-1]), None), name=name
        )
    if roles != {Role.TEST} or any(is_held_out(each.features.rows) for each in latest):
        return value
    data = context.source((Score, Role.TEST), Role.TEST)
    training = trainings[-1] if trainings else _unseen_training(context, site)
    graph.scores.append(
        Score(site, context.py.now(), how=How.UNSEEN, metric=name, data=data, model=training.model, fits=[training])
    )
    return Scalar(graph.scores[-1], name=name)
