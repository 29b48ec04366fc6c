"""Training that watches a second set of rows, and PyTorch's hand-written training loops."""

from leakcheck.catalog import Kind
from leakcheck.flow import scoring, splitting, storage
from leakcheck.flow.data import Data, Form, as_data, required_data
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import Choice, How, Prediction, Score, Training, of_type
from leakcheck.flow.values import NONE, Call, Native, Seq, Value, constant, is_set, marks_of, text_of

on = Machine.functions.on
STOPPING_SETTINGS = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "od_wait", "n_iter_no_change")
LAST_SET_DECIDES = ("xgboost", "catboost")


class Callback(Value):
    def __init__(self, steers: bool, path: Value | None = None) -> None:
        self.steers = steers
        """Whether it acts on the validation score."""
        self.path = path


@on(Kind.STOPPER, Kind.CHECKPOINT)
def _callback(machine: Machine, name: str, call: Call) -> Value:
    is_checkpoint = machine.catalog.kind(name) is Kind.CHECKPOINT
    monitor = text_of(call.get(int(is_checkpoint), "monitor")) or "val"
    steers = monitor.startswith("val") and (not is_checkpoint or is_set(call.get(3, "save_best_only")))
    return Callback(steers, call.get(0, "filepath") if is_checkpoint else None)


@Machine.methods.on(Callback)
def _scheduler_step(machine: Machine, callback: Callback, name: str, call: Call) -> Value:
    if name == "step" and (scores := of_type(marks_of(call.args), Score)):
        choice = Choice(call.site, machine.now(), scores)
        choice.is_schedule = True
        machine.trace.choices.append(choice)
    return NONE


def watch(machine: Machine, training: Training, call: Call) -> None:
    """Record the other rows that a fit is given, and whether their score stops, saves or slows it."""
    model = training.model
    options = {str(key).rpartition("__")[2]: v for key, v in {**model.final.parameters, **call.keywords}.items()}
    if is_set(call.keywords.get("validation_split")):
        splitting.cross_validate(machine, model, training.features, training.target, None, call, How.TAIL)
    given = options.get("callbacks", NONE)
    callbacks = [item for item in (given.items if isinstance(given, Seq) else [given]) if isinstance(item, Callback)]
    for callback in callbacks:
        if callback.path is not None:
            storage.save(machine, callback.path, model, call.site)
    sets = _validation_sets(options)
    for data in sets:
        score = Score(call.site, machine.now(), How.LOGGED, "", data.pair[0] if data.pair else data)
        score.training = training
        machine.trace.scores.append(score)
    steers = any(callback.steers for callback in callbacks) or any(is_set(options.get(s)) for s in STOPPING_SETTINGS)
    # CatBoost keeps the best iteration on `eval_set` unless it is told not to.
    steers |= model.final.library == "catboost" and constant(options.get("use_best_model")) is not False
    if steers:
        training.watched = tuple(data.rows for data in (sets[-1:] if model.final.library in LAST_SET_DECIDES else sets))


def _validation_sets(options: dict[str, Value]) -> list[Data]:
    sets = next(filter(None, map(options.get, ("validation_data", "eval_set", "evals", "valid_sets", "X_val"))), NONE)
    entries = sets.items if isinstance(sets, Seq) else [sets]
    if "validation_data" in options or (
        "eval_set" in options and all(isinstance(e, Data) and not e.pair for e in entries)
    ):
        entries = entries[:1]  # one pair of features and target
    firsts = [entry.items[0] if isinstance(entry, Seq) and entry.items else entry for entry in entries]
    return [data for first in firsts if (data := as_data(first))]


@on(Kind.DATASET)
def _dataset(machine: Machine, name: str, call: Call) -> Value:
    first = call.get(0, "data")
    parts = first.items if isinstance(first, Seq) and first.exact and len(first.items) == 2 else None
    features = required_data(machine, parts[0] if parts else first)
    target = as_data(parts[1] if parts else call.get(1, "label", "targets"))
    pair = target and (features.snapshot(), splitting.aligned(target, features.rows))
    return features.derive(pair=pair, form=Form.ARRAY)


@on(Kind.LOADER)
def _loader(machine: Machine, name: str, call: Call) -> Value:
    data = required_data(machine, call.get(0, "dataset"))
    index = as_data(call.get(1, "indices") if name.endswith("Subset") else call.keywords.get("sampler"))
    if index is not None and index.rows.parent is not None:
        return splitting.in_rows(data, data.rows.at(index.rows), *index.history).derive(form=Form.ARRAY)
    return data.derive(pair=data.pair, form=Form.ARRAY)


@on(Kind.LOSS_FACTORY)
def _criterion(machine: Machine, name: str, call: Call) -> Value:
    return Native(lambda later: scoring.metric(machine, "loss", later, How.BY_HAND, lower_is_better=True))


def backward(machine: Machine, loss: Value, call: Call) -> None:
    """`loss.backward()` trains the networks whose outputs went into the loss."""
    scores = of_type(loss.marks, Score)
    predictions = [score.prediction for score in scores if score.prediction] + of_type(loss.marks, Prediction)
    for prediction in predictions:
        model = prediction.model
        if prediction.features is not None:
            target = next((score.target for score in scores), None)
            training = Training(call.site, machine.now(), model, prediction.features, target)
            training.is_warm, training.earlier = True, model.training
            model.training = training
            machine.trace.trainings.append(training)
    for score in scores:
        if score in machine.trace.scores[-20:]:
            machine.trace.scores.remove(score)
