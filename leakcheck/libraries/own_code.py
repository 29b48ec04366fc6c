"""What a call of the user's own code means, beyond what its statements do."""

import os
from collections.abc import Callable

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import has_marks, signals
from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.operations import How, Score
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import (
    NONE,
    Binding,
    Call,
    Function,
    Object,
    Ref,
    Scalar,
    Value,
    lineage_of,
)
from leakcheck.interpreter import calls
from leakcheck.interpreter.classes import find_member
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import (
    choices,
    estimators,
    evaluations,
    exports,
    networks,
    protocol,
    roles,
    scores,
    unknown,
)
from leakcheck.libraries.learning.stopping import Stopper
from leakcheck.libraries.memory import Export
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table, data_in, is_dataset, note_built

Body = Callable[[], Value]
TRAINER = object()
"""The slot for the framework's trainer that one of the user's objects derives from."""


def enter(context: Context, function: Function, receiver: Value | None, call: Call, body: Body) -> Value:
    if function.name not in ("fit", "_fit") or not _is_a_librarys_estimator(context, function, receiver):
        return _enter(context, function, receiver, call, body)
    start = context.py.clock
    result = _enter(context, function, receiver, call, body)
    context.inner_fits.append(range(start, context.py.clock + 1))
    return result


def _is_a_librarys_estimator(context: Context, fit: Function, receiver: Value | None) -> bool:
    """Whether it is written for any data, so that the splits inside its `fit` are its own business."""
    if type(receiver) is not Object or receiver.of is None:
        return False
    py = context.py
    is_derived = any(base.startswith(("sklearn", "xgboost", "lightgbm")) for base in receiver.of.library_bases)
    return is_derived or py.interest(fit).is_library or py.files.finder.is_published(fit.scope.path)


def _enter(context: Context, function: Function, receiver: Value | None, call: Call, body: Body) -> Value:
    name = function.name
    if context.catalog.overrides and receiver is None:
        module = os.path.basename(function.scope.path).removesuffix(".py")
        if entry := context.catalog.override(f"{module}.{name}"):
            return entry.handler(context, Arguments(name, entry.signature, call))
    if type(receiver) is Object:
        if name in ("forward", "call", "__call__", "__init__") and protocol.is_network(context, receiver):
            return _network(context, receiver, name, call, body)
        if name in protocol.METHODS and call.values and _is_framework(context, receiver, call):
            return (
                _fitted(context, receiver, [], name, call)
                if name in protocol.FITS
                else protocol.method(context, _library_model(context, receiver, [], call), name, call)
            )
        if _is_fitted_framework(context, receiver) and data_in(context, call.values):
            return unknown.call(context, name, call, None, (receiver, name))
        if name in protocol.METHODS and call.values and context.py.frames[-1].receiver is not receiver:
            return _estimator(context, receiver, name, call, body)
    for value in call.values:
        if (
            type(value) is Table
            and value.grain is Grain.ALL
            and scores.is_held_out(value.rows)
            and not has_marks(value.node)
        ):
            context.exports.append(Export(value, call.site, guesses.is_score(name) or guesses.evaluates(name)))
    before = evaluations.mark(context)
    result = body()
    if name == "__init__" and type(receiver) is Object:
        note_built(context, receiver)
        if receiver.of and call is receiver.call and is_dataset(context, receiver):
            exports.note_wrapping(context, receiver.of.name, call)
    if guesses.is_loader(name) and type(result) is Table and result.form is Form.LOADER and context.py.last_return:
        result = roles.as_returned(context, result, Binding(name, context.py.last_return))
    if guesses.evaluates(name):
        return evaluations.of_call(context, name, call, result, before)
    return result


def pass_over(context: Context, function: Function, receiver: Value | None, call: Call) -> Value:
    """An object that we don't see being built is taken to keep its arguments under their own names."""
    if type(receiver) is not Object:
        return unknown.call(context, function.name, call, None, function.syntax)
    if function.name == "__init__":
        names = [parameter.name.value for parameter in function.syntax.params.params[1:]]
        for name, value in [*zip(names, call.args, strict=False), *call.keywords.items()]:
            receiver.slots.setdefault(name, value)
        return NONE
    given = data_in(context, receiver.call.values) if not data_in(context, call.values) else []
    return unknown.call(context, function.name, call, given[0] if given else None, (receiver, function.name))


def _is_framework(context: Context, instance: Object, call: Call) -> bool:
    """An estimator from a large package is followed as a library's would be, unless it is handed held-out rows."""
    py = context.py
    fit = instance.of and find_member(py, instance.of, "fit")
    if type(fit) is not Function or not py.interest(fit).is_library or not instance.of:
        return False
    if py.frames[-1].receiver is instance or instance.call.site.statement is instance.of.syntax:
        return False
    if instance in context.models:
        return True
    given = data_in(context, [*instance.call.values, *call.values])
    is_step = calls.defines(py, instance, "transform") and not calls.defines(py, instance, "predict")
    has_both_parts = len({scores.is_held_out(table.rows) for table in given}) > 1
    is_trainer = has_both_parts or any(table.form is Form.LOADER for table in given)
    return bool(given) and not is_step and not is_trainer


def _is_fitted_framework(context: Context, instance: Object) -> bool:
    model = context.models.get(instance)
    return model is not None and model.kind is Kind.UNKNOWN and model in context.trainings


def _network(context: Context, instance: Object, name: str, call: Call, body: Body) -> Value:
    """A network's layers can't divide rows, so `forward` isn't entered, unless it is given predictions to score."""
    model = protocol.model_of(context, instance, call)
    outer = context.py.frames[-1].receiver
    if name == "__init__":
        is_layer = outer is not instance and type(outer) is Object and protocol.is_network(context, outer)
        has_only_layers = not any(calls.defines(context.py, instance, each) for each in _own_methods(instance))
        return NONE if is_layer or has_only_layers else body()
    given = data_in(context, call.values)
    is_loss = (
        len(given) > 1
        and scores.is_predicted(given[0].node) != scores.is_predicted(given[1].node)
        and model not in context.networks.owners
    )
    if is_loss and not guesses.is_loss(model.label) and model not in context.trainings and len(given) == 2:
        result = body()
        if signals(result.node, Score):
            return result
    return networks.forward(context, model, call)


def _own_methods(instance: Object) -> list[str]:
    layers = (
        "forward",
        "call",
        "__init__",
        "reset_parameters",
        "init_weights",
        "_init_weights",
        "_initialize_weights",
        "_make_layer",
        "__repr__",
    )
    return [
        name
        for each in (instance.of.order if instance.of else ())
        for name in each.body.slots
        if isinstance(name, str) and name not in layers
    ]


def _estimator(context: Context, instance: Object, name: str, call: Call, body: Body) -> Value:
    """One of the user's classes that follows scikit-learn's interface."""
    py, graph = context.py, context.graph
    if (
        name in ("fit", "fit_transform")
        and calls.defines(py, instance, "transform")
        and not calls.defines(py, instance, "predict")
    ):
        outer = context.own_step
        if outer is None and instance.of:
            step = estimators.new_model(context, Facts(Kind.STEP, mixes=True), instance.of.name, instance.call)
            context.own_step = step, call
        scored = len(graph.scores)
        try:
            return body()
        finally:
            context.own_step = outer
            del graph.scores[scored:]  # as the inner folds of `RFECV`, they are no evaluation
    if name in protocol.FITS and calls.defines(py, instance, "predict"):
        before = len(graph.trainings)
        result = body()
        if len(graph.trainings) == before and data_in(context, call.values[:1]):
            estimators.fit_model(context, _as_model(context, instance, call), protocol.lesson_of(context, call))
        return result
    if name not in protocol.PREDICTS and name not in protocol.SCORES:
        return body()
    model = context.models.get(instance)
    if model is not None and model in context.trainings and model.kind is not Kind.NETWORK:
        return protocol.method(context, model, name, call)
    start = evaluations.mark(context)
    result = body()
    if name in protocol.SCORES:
        return evaluations.of_call(context, name, call, result, start)
    if len(graph.predictions) > start.predictions and not scores.is_predicted(result.node):
        return graph.predictions[-1].features.holding(graph.predictions[-1], Form.ARRAY)
    return result


def _as_model(context: Context, instance: Object, call: Call) -> Model:
    if instance not in context.models and instance.of and not protocol.is_network(context, instance):
        context.models[instance] = replace(
            estimators.new_model(context, Facts(Kind.MODEL), instance.of.name, instance.call), created=instance.created
        )
    return protocol.model_of(context, instance, call)


def inherited(context: Context, instance: Object, name: str, call: Call) -> Value:
    """A method of a library's class, which one of the user's derives from."""
    py, bases = context.py, instance.of.library_bases if instance.of else []
    if name == "__init__":
        if any(".datasets." in base or base.endswith("ImageFolder") for base in bases) and call.values:
            py.state.write(instance.slots, Form.DATASET, py.semantics.call(Ref(bases[0]), call))
        elif base := next((base for base in bases if (e := context.catalog.find(base)) and e.topic == "trains"), None):
            py.state.write(instance.slots, TRAINER, py.semantics.call(Ref(base), call))
        elif _is_processed_once(context, instance, bases):
            calls.call_method(py, instance, "process", call.on())
        return NONE
    if name == "collate" and _is_processed_once(context, instance, bases):
        graphs = as_table(context, next(iter(call.values), NONE))
        if graphs is not None and graphs.is_data:
            py.state.write(instance.slots, Form.DATASET, replace(graphs, form=Form.DATASET))
    if (trainer := instance.slots.get(TRAINER)) is not None:
        return calls.call_method(py, trainer, name, call)
    if protocol.is_network(context, instance):
        if name == "__call__" and (
            own := next((each for each in ("forward", "call") if calls.defines(py, instance, each)), None)
        ):
            return calls.call_method(py, instance, own, call)
        return networks.method(context, protocol.model_of(context, instance, call), instance, name, call)
    if name == "fit_transform" and calls.defines(py, instance, "transform"):
        calls.call_method(py, instance, "fit", call)
        return calls.call_method(py, instance, "transform", call.on(*call.args[:1]))
    if name == "score" and calls.defines(py, instance, "predict") and len(call.args) > 1:
        predicted = calls.call_method(py, instance, "predict", call.on(call.args[0]))
        return Scalar(scores.record(context, call, How.METHOD, name, predicted, as_table(context, call.args[1]), True))
    if name in protocol.METHODS and (name != "transform" or call.values):
        return (
            protocol.method(context, _library_model(context, instance, bases, call), name, call)
            if name not in protocol.FITS
            else _fitted(context, instance, bases, name, call)
        )
    if name.startswith("on_") and (entry := next(filter(None, map(context.catalog.find, bases)), None)):
        # A library's callback acts on a score only if its arguments say so.
        if type(entry.handler(context, Arguments(name, entry.signature, instance.call))) is Stopper:
            choices.choose(
                context, choices.scores_in(context, lineage_of(call.values)), call.site, steers_training=True
            )
        return NONE
    if name in ("set_params", "set_output", "to", "cuda"):
        return instance
    receiver = (
        as_table(context, instance)
        if is_dataset(context, instance) and py.frames[-1].receiver is not instance
        else None
    )
    return unknown.call(context, f"{instance.of.name if instance.of else ''}.{name}", call, receiver, (instance, name))


def _is_processed_once(context: Context, instance: Object, bases: list[str]) -> bool:
    """PyTorch Geometric calls `process` when it builds a data set, which then serves the graphs that were collated."""
    return any(base.endswith("InMemoryDataset") for base in bases) and calls.defines(context.py, instance, "process")


def _fitted(context: Context, instance: Object, bases: list[str], name: str, call: Call) -> Value:
    protocol.method(context, _library_model(context, instance, bases, call), name, call)
    return instance


def _library_model(context: Context, instance: Object, bases: list[str], call: Call) -> Model:
    if instance not in context.models and instance.of:
        known = (entry.facts for name in (*bases, instance.of.name) if (entry := context.catalog.find(name)))
        facts = next(filter(None, known), protocol.UNKNOWN)
        facts = facts._replace(learns=guesses.may_learn(instance.of.name)) if facts.is_guess else facts
        context.models[instance] = replace(
            estimators.new_model(context, facts, instance.of.name, instance.call), created=instance.created
        )
    return protocol.model_of(context, instance, call)
