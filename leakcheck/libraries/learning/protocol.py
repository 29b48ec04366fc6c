"""The methods and attributes that estimators share, whichever library they come from."""

import libcst as cst

from leakcheck.domain.conditions import ALWAYS
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, Loop, ancestors, blended, joined, loops_in
from leakcheck.domain.models import INHERITED, STORED, Facts, Kind, Model
from leakcheck.domain.operations import How, Learning, latest_learnings
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import (
    NONE,
    TRUE,
    Bound,
    Call,
    Const,
    Dict,
    Function,
    List,
    Object,
    Ref,
    Scalar,
    Slice,
    Value,
    integer,
    is_none,
    items_of,
    lineage_of,
    options_of,
    text_of,
    tuple_of,
)
from leakcheck.interpreter import assignment, calls, containers, control
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import estimators, scores, stopping
from leakcheck.libraries.learning.estimators import FITTED, RESTARTED, Fitted, Lesson
from leakcheck.libraries.memory import Export
from leakcheck.libraries.python import scalars
from leakcheck.libraries.python.scalars import name_of
from leakcheck.libraries.signature import Arguments, Signature
from leakcheck.libraries.tables import conversion
from leakcheck.libraries.tables.conversion import as_table, features_and_target, required
from leakcheck.workspace.syntax import Site

FIT = Signature("X|x|generator|train_data|data|inputs|raw_documents|texts|df, y|target|labels=None")
FITS = frozenset({"fit", "partial_fit", "fit_generator", "adapt", "train_on_batch", "fit_on_texts"})
FITS_AND_APPLIES = frozenset({"fit_transform", "fit_predict"})
RESAMPLES = frozenset({"fit_resample", "fit_sample"})
PREDICTS = frozenset(
    "predict predict_proba predict_log_proba decision_function predict_classes predict_generator predict_on_batch "
    "score_samples staged_predict staged_predict_proba forecast get_forecast get_prediction inplace_predict".split()
)
SCORES = frozenset({"score", "evaluate", "evaluate_generator", "test_on_batch"})
METHODS = FITS | FITS_AND_APPLIES | RESAMPLES | PREDICTS | SCORES | {"transform", "inverse_transform"}
LEARNED = frozenset(
    {"get_support", "get_feature_names_out", "get_score", "get_fscore", "feature_importance", "get_feature_importance"}
)
NETWORK_BASES = ("Module", "Model", "Layer", "Sequential", "MessagePassing", "GP", "Block", "Cell", "Chain")
HISTORY = object()
"""The slot for what the last fit of a network logged."""
UNKNOWN = Facts(Kind.UNKNOWN, mixes=True, is_guess=True)


def model_of(context: Context, value: Value, call: Call) -> Model:
    """The estimator that a value is used as."""
    value = options_of(value)[-1] if not isinstance(value, Model) else value
    if type(value) is Model:
        return value
    key = value.fingerprint
    if key not in context.models:
        if type(value) is Object and value.of:
            before = len(context.learnings)
            facts = Facts(Kind.NETWORK) if is_network(context, value) else _own_facts(context, value, call)
            model = Model(facts, value.of.name, value.call, value.created, slots=dict(value.call.keywords.items()))
            whole = [each for each in context.learnings[before:] if each.data.rows.parent is None]
            model.slots[estimators.FIXED] = Scalar(joined(*whole))
        else:
            name = name_of(value)
            maker = value.maker.rpartition(".")[2] if type(value) is Table else ""
            label = maker if maker[:1].isupper() else f"`{name or maker}`" if name or maker else "the model"
            learns = guesses.may_learn(maker if maker[:1].isupper() else f"{name} {maker}")
            is_configured = type(value) is Table and bool(context.unknowns.given.get(value.origin))
            facts = UNKNOWN._replace(learns=learns, picks_columns=is_configured)
            loops = *loops_in(value.node), *([value.loop] if type(value) is Table and value.loop else [])
            created = context.unknowns.made_at.get(key) or context.py.now()._replace(loops=loops)
            model = Model(facts, label, call.on(), created, slots={INHERITED: Scalar(value.node)})
            if _is_from_a_file(context, value):
                model.slots[STORED] = TRUE
        context.models[key] = model
    return context.models[key]


def _is_from_a_file(context: Context, value: Value) -> bool:
    return type(value) is Table and (value.rows in context.paths.opened or guesses.loads_a_model(value.maker))


def is_network(context: Context, instance: Object) -> bool:
    bases = instance.of.library_bases if instance.of else ()
    if any(base.endswith(("DataModule", "BaseModel")) for base in bases):
        return False
    has_forward = any(calls.defines(context.py, instance, name) for name in ("forward", "call", "training_step"))
    return (has_forward and bool(bases)) or any(
        base.endswith(NETWORK_BASES) and base.startswith(("torch", "nn", "keras", "tensorflow", "tf")) for base in bases
    )


def _own_facts(context: Context, instance: Object, call: Call) -> Facts:
    """Whether one of the user's transformers learns is what its `fit` does when it is tried."""
    py = context.py
    if not calls.defines(py, instance, "transform"):
        return Facts(Kind.MODEL)
    before, target = len(context.learnings), Table.of(None, Form.SERIES)

    def try_it() -> None:
        calls.call_method(py, instance, "fit", call.on(Table.of(None, Form.FRAME), target))

    py.arm(ALWAYS, try_it)
    learned = context.learnings[before:]
    return Facts(
        Kind.STEP,
        learns=bool(learned),
        mixes=True,
        picks_columns=True,
        reads_labels=any(reads(each, target) for each in learned),
    )


def reads(learning: Learning, target: Table) -> bool:
    return learning.reads_labels or target.node in ancestors(learning.about, type(target.node))


def lesson_of(context: Context, call: Call) -> Lesson:
    args = Arguments("fit", FIT, call)
    given = args["X"] if not is_none(args["X"]) else next(iter(call.values), NONE)
    table = required(context, given)
    is_pair = is_none(args["y"]) or table.form in (Form.DATASET, Form.LOADER)
    features, target = features_and_target(context, table) if is_pair else (table, None)
    named = (value for name, value in call.keywords.items() if guesses.is_training_labels(name))
    labels = next(named, NONE) if is_none(args["y"]) else args["y"]
    if target is None and not is_none(labels) and type(labels) is not Const:
        target = required(context, labels)
    return Lesson(call, features, target, groups=call.keywords.get("groups", NONE))


def method(context: Context, model: Model, name: str, call: Call) -> Value:
    py = context.py
    if (handler := context.catalog.model_methods.get((model.library.partition(".")[0], name))) is not None:
        return handler(context, model, call)
    if model.kind is Kind.SEARCH and type(assigned := model.slots.get("best_estimator_")) is Model:
        if name not in FITS:
            return method(context, assigned, name, call)
        py.state.write(model.slots, "best_estimator_", None)
    if model.kind is Kind.FROZEN and name in FITS:
        return model
    if name in FITS or name in FITS_AND_APPLIES or name in RESAMPLES:
        return _fit(context, model, name, call) if call.values else model
    if name == "flow" and any(map(guesses.augments, model.parameters)):
        return py.each([_transform(context, model, call)], _at_random)
    if name in ("transform", "texts_to_sequences", "flow", "standardize"):
        return _transform(context, model, call)
    if name == "inverse_transform":
        table = as_table(context, next(iter(call.values), NONE))
        return table.derived(Form.ARRAY) if table else Scalar(lineage_of(call.values))
    if name in PREDICTS:
        return _predict(context, model, call)
    if name in SCORES:
        return score(context, model, name, call)
    if name in LEARNED:
        return attribute(context, model, name + "_", call.site)
    if name in ("set_params", "set_output", "compile"):
        for key, value in call.keywords.items():
            py.state.write(model.slots, "output" if name == "set_output" else key, value)
        py.state.write(model.slots, INHERITED, Scalar(lineage_of([model.slots.get(INHERITED, NONE), *call.spread])))
        return model
    if name in ("get_params", "get_xgb_params"):
        return Scalar(model.node)
    if name == "apply" and not any(map(_initialises, call.args)):
        if call.args and type(call.args[0]) is Function:
            calls.call(py, call.args[0], call.on(model))
        return model
    if name in ("set_weights", "load_weights", "load_state_dict", "reset_parameters", "apply", "load_model", "load"):
        return restore(context, model, call)
    if name == "add":
        inner = [
            fit.learned for value in call.args if type(value) is Model for fit in estimators.fits_of(context, value)
        ]
        py.state.write(
            model.slots,
            INHERITED,
            Scalar(joined(model.slots.get(INHERITED, NONE).node, lineage_of(call.values), *inner)),
        )
    return model if name in ("get_booster", "state_dict", "get_weights", "copy") else Scalar()


def _initialises(function: Value) -> bool:
    method = function.method if type(function) is Bound else function
    return isinstance(method, Function | Ref) and guesses.initialises(method.name)


def restore(context: Context, model: Model, call: Call) -> Value:
    """Weights are put back, so each pass of the enclosing loops starts afresh."""
    context.py.state.write(model.slots, RESTARTED, Scalar(joined(*context.py.loops)))
    source = next((each for value in call.args for each in options_of(value) if type(each) is Model), None)
    path = source.slots.get(estimators.RELOADED, NONE).node if source else lineage_of(call.args)
    listed = [each.loop for each in call.args if type(each) is Table]
    context.py.state.write(model.slots, estimators.RELOADED, Scalar(joined(*loops_in(path), *listed)))
    if source is not None and FITTED in source.slots and source is not model:
        context.py.state.write(model.slots, FITTED, source.slots[FITTED])
    elif source is None:
        context.py.state.write(model.slots, estimators.OVERWRITTEN, Const(context.py.clock))
    context.networks.restored.add(model)
    if any(_is_from_a_file(context, value) or scalars.is_text(value) for value in call.args):
        model.slots[STORED] = TRUE
    return model


def _fit(context: Context, model: Model, name: str, call: Call) -> Value:
    lesson = lesson_of(context, call)
    if name in RESAMPLES:
        return estimators.resample(context, model, lesson)
    if name == "fit_transform" and _works_on_each_row(lesson):
        return lesson.features.derived(Form.ARRAY)
    if (
        name == "fit_transform"
        or name == "adapt"
        or (estimators.is_step(model) and not (model.final.facts.also_predicts and name == "fit" and lesson.target))
    ):
        if model.kind is not Kind.FROZEN:
            estimators.fit_step(context, model, lesson)
        if name not in FITS_AND_APPLIES:
            return model
        result = estimators.transform(context, model, lesson.features, call)
        given = next(iter(call.values))
        if model.slots.get("copy", NONE).fingerprint is False and type(given) is Table and type(result) is Table:
            context.py.change(given, result)
        return _clusters(result) if name == "fit_predict" else result
    if callbacks := [each for each in items_of(call.keywords.get("callbacks", NONE)) if _ends_epochs(context, each)]:
        return _fit_by_epochs(context, model, lesson, callbacks)
    return _fit_model(context, model, name, lesson)


def _works_on_each_row(lesson: Lesson) -> bool:
    """The step is given a part that is turned on its side, or its result is turned back."""
    site = lesson.call.site
    if not isinstance(site.node, cst.Call) or not any(
        conversion.is_transposed(each.value) for each in site.node.args[:1]
    ):
        return False
    is_turned_back = isinstance(site.statement, cst.Assign | cst.Return) and conversion.is_transposed(
        site.statement.value or site.node
    )
    return lesson.features.rows.purpose is not None or is_turned_back


def _ends_epochs(context: Context, callback: Value) -> bool:
    return calls.defines(context.py, callback, "on_epoch_end")


def _fit_by_epochs(context: Context, model: Model, lesson: Lesson, callbacks: list[Value]) -> Value:
    """Keras calls the user's own callbacks after each epoch."""
    py, call, histories = context.py, lesson.call, []
    loop = Loop(call.site, py.now().order)

    def epoch() -> None:
        histories.append(_fit_model(context, model, "fit", lesson))
        for callback in callbacks:
            assignment.set_attribute(py, callback, "model", model, call.site)
            calls.call_method(py, callback, "on_epoch_end", call.on(containers.position(loop), histories[0]))

    control.repeat(py, loop, epoch, ())
    return histories[0]


def _fit_model(context: Context, model: Model, name: str, lesson: Lesson) -> Value:
    call, is_unknown = lesson.call, model.final.kind is Kind.UNKNOWN
    if is_unknown:
        if "datamodule" in call.keywords:
            context.py.doubt(call.site, "the trainer here, and the data that it is given, could not be followed")
        # It may score whatever else it is given.
        given = conversion.data_in(context, call.args[1:])
        context.exports += [Export(table, call.site) for table in given if scores.is_held_out(table.rows)]
    lesson = stopping.with_watched(context, model, lesson)
    training = estimators.fit_model(context, model, lesson, is_warm=name in ("partial_fit", "train_on_batch"))
    if is_unknown:
        learned = estimators.fit_step(context, replace(model, slots={}, parts=()), lesson)
        context.py.state.write(model.slots, FITTED, Fitted(learned, training))
    logged = stopping.log_scores(context, model, training, call)
    if name == "fit_predict":
        return estimators.predict(context, model, lesson.features, call)
    is_history = model.final.kind is Kind.NETWORK or name == "train_on_batch"
    if is_history:
        context.py.state.write(model.slots, HISTORY, history := Scalar(logged, name="history", is_something=True))
    return history if is_history else model


def _clusters(result: Value) -> Value:
    return result.holding(blended(result.node), Form.ARRAY) if type(result) is Table else result


def _at_random(pictures: Value) -> Value:
    """Keras's generator changes each picture anew, and leaves its label alone."""
    if type(pictures) is not Table or type(pictures.members) is not List:
        return pictures.shaped(NOISE) if type(pictures) is Table else pictures
    first, *others = pictures.members.items
    return replace(pictures, members=tuple_of(_at_random(first), *others))


def _transform(context: Context, model: Model, call: Call) -> Value:
    if not call.values:
        return Scalar()
    lesson = lesson_of(context, call)
    if (
        len(call.values) > 1
        and lesson.target
        and model.facts.cross_fits
        and model.library.startswith("category_encoders")
    ):
        # Given labels, these encoders use them.
        model = replace(model, slots={})
        estimators.fit_step(context, model, lesson)
    result = estimators.transform(context, model, lesson.features, call)
    if lesson.target is not None and model.library.startswith(("keras", "tensorflow")) and type(result) is Table:
        return conversion.dataset(context.new_list([result, lesson.target]), [result, lesson.target])
    return result


def _predict(context: Context, model: Model, call: Call) -> Value:
    given = [value for value in call.values if as_table(context, value) or type(value) is Ref]
    if not given:
        return forecast(context, model, call)
    table, labels = features_and_target(context, required(context, given[0]))
    if model.final.facts.clusters:
        return context.py.each([estimators.transform(context, model, table, call)], _clusters)
    return estimators.predict(context, model, table, call, labels)


def forecast(context: Context, model: Model, call: Call) -> Value:
    """A prediction for rows that the call doesn't name. The labels that it meets will say which they are."""
    return estimators.predict(context, model, Table.of(None, Form.UNKNOWN), call)


def score(context: Context, model: Model, name: str, call: Call, how: How = How.METHOD) -> Value:
    if not call.values:
        return Scalar()
    lesson = lesson_of(context, call)
    if estimators.is_step(model) and not model.final.facts.also_predicts:
        return Scalar()
    predicted = estimators.predict(context, model, lesson.features, call)
    is_bare = lesson.target is None and lesson.features.form not in (Form.DATASET, Form.LOADER)
    if name == "score" and is_bare and model.kind is Kind.UNKNOWN:
        return predicted  # with no labels, it is each row's score as an outlier
    higher_is_better = True if name == "score" else None
    return Scalar(
        scores.record(context, call, how, name, predicted, lesson.target, higher_is_better), is_something=True
    )


def attribute(context: Context, model: Model, name: str, site: Site) -> Value:
    if name in model.slots:
        return context.py.present(model.slots[name])
    if name == "history" and HISTORY in model.slots:
        return context.py.present(model.slots[HISTORY])
    if name in ("named_steps", "named_transformers_", "named_estimators_"):
        return Dict({part.name: part.model for part in model.parts})
    if name in ("steps", "transformers_"):
        return context.new_list(context.new_list([Const(part.name), part.model]) for part in model.parts)
    if (
        model.kind is Kind.NETWORK
        and not name.endswith("_")
        and name not in ("history", "layers", "training", "device")
    ):
        return model

    def learned(fitted: Fitted) -> Value:
        if name == "best_estimator_":
            return estimators.winner(context, model, fitted)
        if name in ("best_params_", "best_index_"):
            return estimators.tuned(context, fitted)
        if name in ("best_score_", "cv_results_", "grid_scores_"):
            return Scalar(fitted.search, is_something=True)
        if name in ("classes_", "n_features_in_", "feature_names_in_", "n_iter_", "vocabulary_", "word_index") or (
            not name.endswith("_") and name not in ("params", "pvalues")
        ):
            return Scalar(symbol=context.graph.symbol(model, name), name=name)
        lineage = fitted.learned if fitted.training is None else estimators.learned_by(context, fitted.training)
        found = latest_learnings(lineage)
        if name in ("labels_", "embedding_") and found:
            return found[-1].data.holding(lineage, Form.ARRAY)
        return Scalar(lineage, is_something=True)

    return estimators.with_fit(context, model, learned)


def item(context: Context, model: Model, key: Value) -> Value:
    if type(key) is Slice and model.parts:
        return replace(model, parts=model.parts[integer(key.low) : integer(key.high)], slots={})
    position = integer(key)
    if position is not None and -len(model.parts) <= position < len(model.parts):
        return model.parts[position].model
    return next((part.model for part in model.parts if part.name == text_of(key)), model)
