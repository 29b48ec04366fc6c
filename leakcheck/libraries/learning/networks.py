"""Networks, which are called and not asked to predict, and trained by `backward` and not by `fit`."""

from functools import partial
from itertools import combinations

from leakcheck.domain.conditions import Condition, compatible
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, blended, signals
from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.operations import Comparison, How, Prediction, Score, is_judged
from leakcheck.domain.rows import related
from leakcheck.domain.tables import Form, Grain, Table, leading
from leakcheck.domain.values import NONE, Call, Dict, List, Scalar, Value, is_none, many
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import estimators, protocol, scores
from leakcheck.libraries.learning.estimators import FITTED, Fitted, Lesson
from leakcheck.libraries.python import scalars
from leakcheck.libraries.tables.conversion import as_table, tables_in

MAX_PENDING = 4
ITSELF = frozenset("to cuda cpu float double half train eval requires_grad_ share_memory freeze unfreeze type".split())
SIGNS = frozenset(
    "parameters named_parameters reset_parameters state_dict load_state_dict eval zero_grad trainable_variables "
    "compile".split()
)
"""An unknown object that has one of these methods is a network."""


def outermost(context: Context, model: Model) -> Model:
    for _ in range(8):
        model = context.networks.owners.get(model, model)
    return model


def as_network(context: Context, value: Value, call: Call) -> Model:
    model = protocol.model_of(context, value, call)
    if model.kind is Kind.UNKNOWN:
        model = context.models[value.fingerprint] = replace(model, facts=Facts(Kind.NETWORK, is_guess=True))
    return model


def adopt(context: Context, owner: Model, value: Value) -> None:
    """A network that is stored in another is a part of it."""
    for each in value.items[:20] if type(value) is List else [value]:
        model = (
            each
            if type(each) is Model
            else context.models.get(each.fingerprint)
            if type(each) not in (List, Dict)
            else None
        )
        if model is not None and model.kind is Kind.NETWORK and outermost(context, owner) is not model:
            context.networks.owners.setdefault(model, owner)


def forward(context: Context, model: Model, call: Call) -> Value:
    """Given predictions and their labels, a network is a loss. Given anything else, it predicts."""
    if applies_gradients(call):
        return backward(context, call.args[0], call)
    flat = [
        item
        for value in call.values
        for item in (
            value.items[:8] if type(value) is List and value.exact else value.values if type(value) is Dict else [value]
        )
    ]
    tables = tables_in(context, flat)
    tables = [table for table in tables if table.is_data or table.rows.role or table.node.signals] or tables
    is_loss, model = guesses.is_loss(model.label), outermost(context, model)
    predicted = [table for table in tables if scores.is_predicted(table.node)]
    plain = [table for table in tables if table not in predicted]
    if predicted and is_loss:
        return scores.of_arguments(context, call, How.METRIC, model.label, False) or Scalar()
    if not tables:
        lost = context.source((model, "inputs"), form=Form.UNKNOWN)
        return estimators.predict(context, model, in_present_batch(context, lost), call)
    earlier = signals(predicted[0].node, Prediction) if predicted else []
    if any(each.model is model and (each.has_gradients or not context.takes_gradients) for each in earlier):
        return predicted[0].holding(predicted[0].node)
    lead = leading(*(predicted or [table for table in tables if table.grain is not Grain.ALL] or tables))
    others_given = next((table for table in reversed(plain) if table is not lead and table.rows is lead.rows), None)
    if predicted:
        lead = replace(signals(lead.node, Prediction)[-1].features.shaped(lead.node), rows=lead.rows)
    elif others_given is not None:
        lead = replace(lead.shaped(blended(*[table.node for table in plain[1:-1]])), claim=lead.claim)
    return estimators.predict(context, model, in_present_batch(context, lead), call, others_given)


def in_present_batch(context: Context, table: Table) -> Table:
    """Inside a loop over a loader, what we lost on its way to a network was made from the batch."""
    loop = next((loop for loop in reversed(context.py.loops) if loop in context.passes.batches), None)
    if loop is None or table.rows.purpose is not None:
        return table
    loader = context.passes.batches[loop]
    if related(table.rows, loader.rows):
        return table
    return replace(loader.some_columns().shaped(blended(table.node)), grain=Grain.BATCH, loop=loop, members=None)


def applies_gradients(call: Call) -> bool:
    """Whether unknown code is given a loss and an optimiser."""
    loss = call.args[0].node if len(call.args) > 1 else NOTHING
    is_loss = is_judged(loss)
    return is_loss and any(guesses.is_optimiser(scalars.name_of(value)) for value in call.args[1:])


def backward(context: Context, loss: Value, call: Call) -> Value:
    """Every network that the value depends on is trained, on the rows that its predictions were made or scored on."""
    node = loss.node
    made = scores.predictions_in(context, node) if signals(node, Prediction) else []
    scored = [s for s in signals(node, Score) if s.prediction is None or s.prediction.has_gradients]
    lessons = [(s.model, s.data, s.target, s.when.condition) for s in scored if s.model]
    comparison = next(reversed(signals(node, Comparison)), None)
    table = as_table(context, loss)
    for prediction in (each for each in made if each.has_gradients):
        truth = comparison.truth if comparison else prediction.others
        lessons.append(
            (
                prediction.model,
                scores.scored_rows(prediction, comparison.predicted if comparison else table, truth),
                truth,
                prediction.when.condition,
            )
        )
    if not lessons and not is_none(loss):
        context.py.doubt(call.site, "the loss that trains here could not be followed to a model and its data")
    versions: dict[Model, list[tuple[Condition, Lesson]]] = {}
    for model, features, target, condition in {(each[0], each[1].rows): each for each in reversed(lessons)}.values():
        if model.final.kind not in (Kind.NETWORK, Kind.UNKNOWN):
            continue
        lesson = Lesson(call, features, target)
        is_for_inputs = call.site.top in context.networks.explaining and features.rows.purpose is None
        if not is_for_inputs and not scores.is_held_out(features.rows):
            versions.setdefault(model, []).append((condition, lesson))
        elif _is_unconditional(context) and features.loop in (None, *context.py.loops):
            # Gradients are also taken to attack or explain a model. They train it once an optimiser steps.
            context.networks.pending.append(partial(_stepped, context, model, lesson))
    for model, own in versions.items():
        _train_on_each(context, model, own)
    return NONE


def _train_on_each(context: Context, model: Model, versions: list[tuple[Condition, Lesson]]) -> None:
    """Where options pick the data, each version trains the model only in the runs that have it."""
    py = context.py
    if len(versions) > 1 and not any(compatible(a, b) for (a, _), (b, _) in combinations(versions, 2)):
        py.rejoin([py.arm(condition, partial(_train, context, model, lesson)) for condition, lesson in versions])
    else:
        for _, lesson in versions:
            _train(context, model, lesson)


def _is_unconditional(context: Context) -> bool:
    """One loop may serve both to train and to evaluate."""
    return context.py.condition == context.py.frames[-1].condition


def _train(context: Context, model: Model, lesson: Lesson) -> None:
    training = estimators.train(context, model, lesson, is_warm=True)
    context.py.state.write(model.slots, FITTED, Fitted(training=training))


def _stepped(context: Context, model: Model, lesson: Lesson, call: Call) -> None:
    if lesson.call.site.top is call.site.top and _is_unconditional(context):
        _train(context, model, lesson)


def step(context: Context, call: Call) -> None:
    """An optimiser applies the gradients that were last taken."""
    for apply in context.networks.pending[-MAX_PENDING:]:
        apply(call)
    context.networks.pending.clear()


def method(context: Context, model: Model, receiver: Value, name: str, call: Call) -> Value:
    if name in ITSELF:
        return receiver
    if name in ("children", "modules"):
        return many(model)  # each layer stands for the network
    if name in ("__call__", "forward", "call"):
        return forward(context, model, call)
    is_shared = (
        name in protocol.METHODS
        or name in ("add", "compile", "state_dict", "get_weights", "set_weights", "apply")
        or name.startswith(("load", "reset_param"))
    )
    if is_shared:
        return protocol.method(context, outermost(context, model), name, call)
    if name in ("save", "save_weights", "save_pretrained", "summary", "zero_grad", "parameters", "named_parameters"):
        return Scalar()
    has_rows = any(table.is_data for table in tables_in(context, call.values))
    return forward(context, model, call) if has_rows else Scalar()
