"""The methods of estimators: fitting, predicting and scoring."""

from copy import copy

from leakcheck.catalog import Kind
from leakcheck.flow import estimators, functions, networks, scoring, splitting, storage
from leakcheck.flow.data import Data, Form, as_data, required_data, tables_in
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import How, Learned, Prediction, Training, Tuned, of_type
from leakcheck.flow.values import (
    NONE,
    Call,
    Cut,
    Estimator,
    Mapping,
    Method,
    Ref,
    Scalar,
    Seq,
    Value,
    constant,
    integer,
    is_set,
    text_of,
)

FEATURES = ("X", "x", "data", "raw_documents", "generator", "df", "exog")
TARGET = ("y", "Y", "label", "labels")
FITS = frozenset({"fit", "partial_fit", "fit_generator", "adapt", "train_on_batch", "fit_on_texts"})
PREDICTS = frozenset(
    "predict predict_proba predict_log_proba predict_classes decision_function predict_generator forecast "
    "get_forecast get_prediction score_samples".split()
)
SCORES = frozenset({"score", "evaluate", "evaluate_generator"})
RETURNS_ITSELF = frozenset({"to", "cuda", "cpu", "double", "float", "eval", "train", "set_output", "set_params"})
RANKINGS = frozenset({"feature_importances_", "coef_", "pvalues", "params", "get_feature_importance", "get_score"})


def tables_of(machine: Machine, call: Call) -> tuple[Data, Data | None]:
    features = required_data(machine, call.get(0, *FEATURES))
    if features.pair:
        return features.pair
    target = as_data(call.get(1, *TARGET))
    return features, target and splitting.aligned(target, features.rows)


@Machine.methods.on(Estimator)
def _method(machine: Machine, estimator: Estimator, name: str, call: Call) -> Value:
    if name in FITS:
        fit(machine, estimator, call, warm=name in ("partial_fit", "train_on_batch"))
        return Scalar() if estimator.kind is Kind.NETWORK else estimator
    if name in ("fit_transform", "fit_predict", "transform"):
        data, target = required_data(machine, call.get(0, *FEATURES)), as_data(call.get(1, *TARGET))
        if name != "transform":
            estimators.fit_step(machine, estimator, data, target, call)
        if name == "fit_predict":
            return data.holding(estimator.learned, form=Form.ARRAY)
        return estimators.transform(estimator, data, call)
    if name in ("fit_resample", "fit_sample"):
        data, target = (required_data(machine, value) for value in (call.get(0, "X"), call.get(1, "y")))
        return estimators.resample(machine, estimator, data, target, call)
    if name in PREDICTS:
        return predict(machine, estimator, call.get(0, *FEATURES), call)
    if name in SCORES:
        features, target = tables_of(machine, call)
        prediction = predict(machine, estimator, features, call)
        return scoring.record(machine, prediction, target, call, How.METHOD, name)
    if name in ("inverse_transform", "texts_to_sequences", "texts_to_matrix", "flow"):
        data, target = tables_of(machine, call)
        return data.derive(pair=target and (data, target))
    if estimator.of and (own := functions.member(machine, estimator.of, estimator, name)):
        return machine.call(own, call)
    return _other_method(machine, estimator, name, call)


def _other_method(machine: Machine, estimator: Estimator, name: str, call: Call) -> Value:
    if name in ("set_params", "set_output", "compile", "add"):
        changes = call.keywords if name == "set_params" else {name: Seq(call.values)}
        estimator.parameters = {**estimator.parameters, **changes}
        estimator.inherited |= estimators.varying_marks(call)
    if name in RETURNS_ITSELF:
        return estimator
    if name == "__getitem__":
        return _part(machine, estimator, call.args[0])
    if name in ("set_weights", "load_weights", "load_state_dict", "apply", "reset_parameters"):
        estimator.reset_in = machine.loops
    if name in ("save", "save_model"):
        storage.save(machine, call.get(0, "filepath"), estimator, call.site)
    if name.startswith("flow_from"):
        return machine.call(Ref(name), call)
    return _fitted_state(machine, estimator, name)


def _part(machine: Machine, composite: Estimator, key: Value) -> Value:
    parts = composite.parts
    if isinstance(key, Cut):
        piece = copy(composite)
        piece.parts = parts[integer(key.low) : integer(key.high)]
        return piece
    position = constant(key)
    if isinstance(position, int) and -len(parts) <= position < len(parts):
        return parts[position][1]
    return next((part for name, part, _ in parts if name == text_of(key)), Scalar())


@Machine.attributes.on(Estimator)
def _attribute(machine: Machine, estimator: Estimator, name: str) -> Value:
    if name in estimator.attributes:
        return estimator.attributes[name]
    if name in scoring.ESTIMATOR_METHODS:
        return Method(estimator, name)
    if name in ("named_steps", "named_transformers_"):
        return Mapping({key: part for key, part, _ in estimator.parts})
    search = estimator.training if estimator.kind is Kind.SEARCH else None
    if search and name == "best_estimator_":
        winner = estimators.clone(machine, estimator.parts[0][1])
        winner.training, winner.inherited = search, winner.inherited | {Tuned(search)}
        return winner
    if search and name == "best_params_":
        return Scalar(frozenset({Tuned(search)}))
    if estimator.search_score and name in ("best_score_", "cv_results_"):
        return Scalar(frozenset({estimator.search_score}))
    if name == "labels_" and (learned := of_type(estimator.learned, Learned)):
        return learned[0].data.holding(estimator.learned, form=Form.ARRAY)
    return _fitted_state(machine, estimator, name)


def _fitted_state(machine: Machine, estimator: Estimator, name: str) -> Value:
    """What a fit left in the estimator. Code that picks columns by it has fitted a selector."""
    training = estimator.training
    if name in RANKINGS and training and training.call:
        learned = Learned(training.call, training.when, f"{estimator.label}'s `{name}`", training.features)
        learned.supervised = True
        return Scalar(frozenset({learned}))
    return Scalar() if "feature_names" in name and not learned_selection(estimator) else Scalar(estimator.learned)


def learned_selection(estimator: Estimator) -> bool:
    return estimator.kind is Kind.SUPERVISED_STEP or estimator.label == "VarianceThreshold"


def fit(machine: Machine, estimator: Estimator, call: Call, *, warm: bool = False) -> None:
    given = estimator.call if estimator.kind is Kind.DATA_MODEL else call
    if estimator.kind is Kind.DATA_MODEL:
        features, target = _data_model_tables(machine, given)
    else:
        features, target = tables_of(machine, call)
    final = estimator.final
    if estimator.kind is Kind.SEARCH:
        cv = estimator.parameters.get("cv")
        estimator.search_score = splitting.cross_validate(machine, estimator, features, target, cv, call, How.SEARCH)
    elif final.kind not in estimators.MODELS or estimator.parts:
        estimators.fit_step(machine, estimator, features, target, call)
    if final.kind in estimators.STEPS - {Kind.SUPERVISED_STEP} or final.kind is Kind.STATELESS:
        return
    training = Training(call.site, machine.now(), estimator, estimators.columns_used(estimator, features), target)
    training.call = call
    if warm or final.kind is Kind.NETWORK or is_set(final.parameters.get("warm_start")):
        training.is_warm, training.earlier = True, estimator.training
    estimator.training = training
    machine.trace.trainings.append(training)
    networks.watch(machine, training, call)


def _data_model_tables(machine: Machine, call: Call) -> tuple[Data, Data | None]:
    target, features = as_data(call.get(0, "endog")), as_data(call.get(1, "exog", "data"))
    if features is None:
        return target or Data(), None
    return features, target and splitting.aligned(target, features.rows)


@Machine.functions.on(Kind.DATA_MODEL)
def _data_model(machine: Machine, name: str, call: Call) -> Value:
    model = Estimator(Kind.DATA_MODEL, name.rpartition(".")[2], call, machine.now())
    model.parameters = {key: value for key, value in call.keywords.items() if not isinstance(value, Data)}
    model.inherited = estimators.varying_marks(Call(call.site, list(model.parameters.values())))
    return model


def predict(machine: Machine, estimator: Estimator, given: Value | None, call: Call) -> Data:
    features = as_data(given)
    features = features.pair[0] if features and features.pair else features
    if estimator.final.kind is Kind.CLUSTERER:
        return (features or Data()).holding(estimator.learned, form=Form.ARRAY)
    if features is None and given is not None and estimator.kind is not Kind.DATA_MODEL:
        features = machine.unknown_data(given)
    used = features and estimators.columns_used(estimator, features)
    prediction = Prediction(call, machine.now(), estimator, used)
    machine.trace.predictions.append(prediction)
    return (features or Data(is_blank=True)).holding(frozenset({prediction}), form=Form.ARRAY, variable=None)


@Machine.callables.on(Estimator)
def _call(machine: Machine, estimator: Estimator, call: Call) -> Value:
    tables = tables_in(call)
    if not tables:
        return Scalar()
    if estimator.kind in estimators.STEPS:
        return estimators.transform(estimator, tables[0], call)
    return predict(machine, estimator, tables[0], call)


@Machine.functions.on(Kind.MODEL_METRIC)
def _display_from_model(machine: Machine, name: str, call: Call) -> Value:
    model = call.get(0, "estimator")
    if not isinstance(model, Estimator):
        return Scalar()
    prediction = predict(machine, model, call.get(1, "X"), call)
    return scoring.record(machine, prediction, as_data(call.get(2, "y")), call, How.TABLE, name.rpartition(".")[2])


@Machine.functions.on(Kind.BOOSTER_TRAIN)
def _train_booster(machine: Machine, name: str, call: Call) -> Value:
    booster = estimators.build(
        machine, Kind.MODEL, name.partition(".")[0], call.with_args(call.get(0, "params") or NONE)
    )
    settings = call.get(0, "params")
    booster.parameters |= settings.entries if isinstance(settings, Mapping) else {}
    booster.library = booster.label
    keywords = call.keywords | ({"evals": call.args[3]} if len(call.args) > 3 else {})
    fit(machine, booster, Call(call.site, [call.get(1, "dtrain", "train_set") or NONE], keywords))
    return booster
