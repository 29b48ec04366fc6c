"""Splitting functions, splitters and cross-validation."""

from collections.abc import Hashable

from leakcheck.catalog import Kind
from leakcheck.flow import estimators
from leakcheck.flow.data import Data, Form, as_data, loops_in, required_data, without_columns
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Role, Rows, Split
from leakcheck.flow.sizes import Size
from leakcheck.flow.trace import NO_MARKS, Divided, How, Prediction, Score, Training
from leakcheck.flow.values import NONE, Call, Const, Estimator, Scalar, Seq, Value, constant, is_set, text_of

on = Machine.functions.on
UNSEEDED_STATE = "random"


def _setting(call: Call, name: str, machine: Machine) -> Hashable:
    """Equal for two calls that are given the same value, even where that value is unknown."""
    value = call.keywords.get(name, NONE)
    if isinstance(value, Const):
        return value.value
    return machine.unit.code(call.nodes[name]) if name in call.nodes else value, loops_in(value)


def _is_seeded(call: Call) -> bool:
    seed = call.keywords.get("random_state", NONE)
    is_generator = isinstance(seed, Data) and UNSEEDED_STATE in seed.maker.lower()
    return (seed is not NONE and not is_generator) or bool(call.spread)


def _as_parts(division: Divided, parts: list[Rows]) -> None:
    division.parts = parts
    for position, rows in enumerate(parts):
        if not rows.divided:
            rows.divided = True
            rows.role = Role.TRAIN if position == 0 else Role.TEST if position == len(parts) - 1 else Role.VALIDATION
        # The same rows may be called validation in one place and test in the next.
        rows.named = False


def aligned(data: Data, rows: Rows) -> Data:
    """A table that is used row for row with `rows`. If it was cut differently, its values are other rows'."""
    if data.rows is rows:
        return data
    columns = {name: without_columns(marks) for name, marks in data.columns.items()}
    return data.derive(rows=rows, columns=columns, rest=data.rest and without_columns(data.rest), name=None)


@on(Kind.SPLIT)
def _split(machine: Machine, name: str, call: Call) -> Value:
    tables = [required_data(machine, value) for value in call.args] or [required_data(machine, call.get(None, "X"))]
    first = tables[0]
    division = Divided(call.site, machine.now(), first)
    division.call = call
    division.at_random = constant(call.keywords.get("shuffle")) is not False and name.endswith("train_test_split")
    division.by_group = not name.endswith("train_test_split")
    test_size, train_size = _setting(call, "test_size", machine), _setting(call, "train_size", machine)
    if isinstance(train_size, float) and (test_size is None or isinstance(test_size, float)):
        test_size, train_size = round(1 - train_size, 9) if test_size is None else test_size, None
    sizes = 0.25 if test_size is None and train_size is None else test_size, train_size
    if constant(call.keywords.get("shuffle")) is False:
        cut = Size.of(("split", first.rows.size, sizes))
        parts = [first.rows.between(None, cut), first.rows.between(cut, None)]
    else:
        key = sizes, _setting(call, "random_state", machine), is_set(call.keywords.get("stratify"))
        split = Split(key if _is_seeded(call) else division)
        parts = [first.rows.side(split, 0), first.rows.side(split, 1)]
    _as_parts(division, parts)
    varies = frozenset().union(*map(loops_in, call.keywords.values()))
    division.varies = varies | (frozenset() if _is_seeded(call) or not division.at_random else frozenset(machine.loops))
    outputs: list[Value] = []
    for table in tables:
        table = aligned(table, first.rows)
        history = table.history | first.history | {division}
        outputs += [table.derive(rows=rows, history=history, is_index=table.is_index, single=False) for rows in parts]
    return Seq(outputs)


@on(Kind.LENGTH_SPLIT)
def _split_by_lengths(machine: Machine, name: str, call: Call) -> Value:
    data, lengths = required_data(machine, call.get(0, "dataset")), call.get(1, "lengths")
    division = Divided(call.site, machine.now(), data)
    division.at_random = True
    count = len(lengths.items) if isinstance(lengths, Seq) and lengths.exact else 2
    _as_parts(division, [data.rows.side(Split(division), position) for position in range(count)])
    return Seq([in_rows(data, rows, division) for rows in division.parts])


def in_rows(data: Data, rows: Rows, *events: Hashable) -> Data:
    pair = data.pair and (in_rows(data.pair[0], rows, *events), in_rows(data.pair[1], rows, *events))
    return data.after(*events, rows=rows, pair=pair)


class Splitter(Value):
    def __init__(self, kind: Kind, call: Call, key: Hashable) -> None:
        self.kind = kind
        self.at_random = kind is Kind.SHUFFLED_FOLDS or (kind is Kind.FOLDS and is_set(call.get(None, "shuffle")))
        self.many = constant(call.get(0, "n_splits")) != 1
        self.key = key


@on(Kind.FOLDS, Kind.SHUFFLED_FOLDS, Kind.GROUP_FOLDS, Kind.TIME_FOLDS)
def _splitter(machine: Machine, name: str, call: Call) -> Value:
    key = name.rpartition(".")[2], tuple(value.fingerprint for value in call.values)
    return Splitter(machine.catalog.kind(name) or Kind.FOLDS, call, key)


class Folds(Value):
    """What `splitter.split(X)` returns."""

    def __init__(self, machine: Machine, splitter: Splitter | None, data: Data, call: Call, groups: bool) -> None:
        self.many = splitter is None or splitter.many
        self.data = data
        self.division = division = Divided(call.site, machine.now(), data)
        division.call = call
        division.at_random = splitter is not None and splitter.at_random
        division.by_group = splitter is not None and splitter.kind in (Kind.GROUP_FOLDS, Kind.TIME_FOLDS)
        division.keeps_groups = splitter is not None and splitter.kind is Kind.GROUP_FOLDS
        division.ignores_groups = groups and not division.by_group
        self._key = splitter.key if splitter else division

    def indices(self) -> Seq:
        split = Split(self._key, folds=self.many)
        _as_parts(self.division, [self.data.rows.side(split, 0), self.data.rows.side(split, 1)])
        positions = self.data.holding(NO_MARKS, form=Form.ARRAY, variable=None)
        return Seq([positions.after(self.division, rows=rows, is_index=True) for rows in self.division.parts])

    def only_first(self) -> Seq:
        self.many = False
        return self.indices()


@Machine.methods.on(Splitter)
def _splitter_method(machine: Machine, splitter: Splitter, name: str, call: Call) -> Value:
    if name != "split":
        return Scalar()
    return Folds(machine, splitter, required_data(machine, call.get(0, "X")), call, is_set(call.get(2, "groups")))


@Machine.methods.on(Folds)
def _one_fold(machine: Machine, folds: Folds, name: str, call: Call) -> Value:
    return folds.only_first()


def cross_validate(
    machine: Machine, model: Estimator, features: Data, target: Data | None, cv: Value | None, call: Call, how: How
) -> Score:
    """Record the score of a model that is fitted on some of the rows and scored on the others, fold by fold."""
    is_custom = cv is not None and not isinstance(cv, Splitter | Const | Scalar)
    folds = Folds(
        machine, cv if isinstance(cv, Splitter) else None, features, call, is_set(call.keywords.get("groups"))
    )
    folds.many = True
    if is_custom:
        folds.division.by_group, folds.division.ignores_groups = True, False
        folds.division.at_random = isinstance(cv, Folds) and cv.division.at_random
    folds.indices()
    fitted_on, scored_on = folds.division.parts
    used = estimators.columns_used(model, features)
    labels = target and aligned(target, features.rows)
    training = Training(call.site, machine.now(), model, used.derive(rows=fitted_on), labels)
    training.call = call
    machine.trace.trainings.append(training)
    scoring = text_of(call.keywords.get("scoring") or model.parameters.get("scoring")) or "score"
    score = Score(call.site, machine.now(), how, scoring, used.after(folds.division, rows=scored_on))
    score.training, score.target, score.call = training, labels, call
    machine.trace.scores.append(score)
    return score


@on(Kind.CROSS_VALIDATE)
def _cross_validate(machine: Machine, name: str, call: Call) -> Value:
    model = estimators.required(machine, call.get(0, "estimator"), call)
    features, target = required_data(machine, call.get(1, "X")), as_data(call.get(2, "y"))
    is_number = name.endswith(("cross_val_score", "cross_validate"))
    how = How.CROSS_VALIDATION if is_number else How.FOLD_TABLE
    score = cross_validate(machine, model, features, target, call.keywords.get("cv"), call, how)
    if not name.endswith("cross_val_predict"):
        return Scalar(frozenset({score}))
    prediction = Prediction(call, machine.now(), model, score.data)
    prediction.training = score.training
    return features.holding(frozenset({prediction}), form=Form.ARRAY)


@on(Kind.BOOSTER_CV)
def _booster_cross_validate(machine: Machine, name: str, call: Call) -> Value:
    first, second = as_data(call.get(0, "pool")), as_data(call.get(1, "dtrain", "train_set"))
    data = (first if name.startswith("catboost") else second) or Data()
    features, target = data.pair or (data, None)
    model = Estimator(Kind.MODEL, name.partition(".")[0], call, machine.now())
    score = cross_validate(machine, model, features, target, call.keywords.get("folds"), call, How.FOLD_TABLE)
    return Scalar(frozenset({score}))
