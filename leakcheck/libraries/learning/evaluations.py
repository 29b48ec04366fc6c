"""A function that is named as an evaluation predicts held-out rows and returns numbers. Those are its scores."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, joined, signals
from leakcheck.domain.operations import How, Prediction, Score
from leakcheck.domain.rows import Role, related
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import Binding, Call, Const, Dict, List, Scalar, Value, is_none, tuple_of
from leakcheck.interpreter import blocks
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import scores
from leakcheck.libraries.tables.conversion import as_table, data_in, role_in_arguments

MAX_DEPTH = 2


class Mark(NamedTuple):
    """How far the graph had come when a call began."""

    predictions: int
    scores: int
    trainings: int


def mark(context: Context) -> Mark:
    graph = context.graph
    return Mark(len(graph.predictions), len(graph.scores), len(graph.trainings))


def of_call(context: Context, name: str, call: Call, result: Value, start: Mark) -> Value:
    """The call's result, with each number in it that we lost taken for a score."""
    graph = context.graph
    predictions, own_scores = graph.predictions[start.predictions :], graph.scores[start.scores :]
    if guesses.promises_held_out(name) and guesses.role_of(name) in context.naming.parts:
        on_training = [score for score in own_scores if score.rows.purpose is Role.TRAIN]
        graph.claims += [(score, Binding(name, call.site)) for score in on_training[-1:]]
    made = [each for each in predictions if scores.is_held_out(each.features.rows)]
    if not made and predictions and len(graph.trainings) == start.trainings:
        made = _on_lost_rows(context, name, call, predictions)
    if not made and len(graph.trainings) == start.trainings and _tests_unseen(context, name, call):
        supposed = scores.by_its_name(context, Scalar(), f"{name} score", call.site)
        if supposed.node is not NOTHING:
            return context.py.each([result], lambda each: _with_scores(context, each, lambda: supposed))
    if not made or is_none(result) or len({each.features.rows.purpose for each in made}) > 1:
        return result
    found = [score for score in own_scores if scores.is_held_out(score.rows)][:4]

    @cache
    def score() -> Scalar:
        predicted = made[-1].features.holding(made[-1])
        lineage = joined(*found) if found else scores.record(context, call, How.UNSEEN, name, predicted, None)
        return Scalar(lineage, is_something=True)

    return context.py.each([result], lambda each: _with_scores(context, each, score))


def _tests_unseen(context: Context, name: str, call: Call) -> bool:
    """`test(model, ...)` in a program whose only held-out part is a test set. A recommender's ranking is often lost."""
    if guesses.role_of(name) is not Role.TEST or not isinstance(call.site.node, cst.Call):
        return False
    passed = [each for argument in call.site.node.args for each in blocks.names_in(argument.value)]
    given = {role for each in passed for role in guesses.roles_in(each)} | {role_in_arguments(context, call)}
    given |= {table.rows.purpose for table in data_in(context, call.values)}
    is_only_test = context.naming.parts - {Role.TRAIN} == {Role.TEST} and given <= {Role.TEST, None}
    return is_only_test and any(map(guesses.is_network, passed))


def _on_lost_rows(context: Context, name: str, call: Call, predictions: list[Prediction]) -> list[Prediction]:
    """Where we lost which rows are predicted, the arguments or the function's name may say which part they are."""
    last = predictions[-1]
    trained = last.training.rows if last.training else None
    if trained is None or any(
        each.features.rows.purpose or related(each.features.rows, trained) for each in predictions
    ):
        return []
    given = [table for table in data_in(context, call.values) if table.rows.purpose]
    held = [table for table in given if scores.is_held_out(table.rows)]
    role = role_in_arguments(context, call) or guesses.role_of(name)
    passed = call.site.node.args if isinstance(call.site.node, cst.Call) else ()
    named = {role for each in passed for role in guesses.roles_in(blocks.name_of(each.value))}
    if role is Role.TEST and Role.VALIDATION in (context.naming.parts | named):
        role = Role.VALIDATION  # `test` is often handed the validation set
    if len({table.rows.purpose for table in held}) == 1:
        return [replace(last, features=held[0])]
    if given or role in (None, Role.TRAIN):
        return []
    return [replace(last, features=context.source((Score, role), role))]


def _with_scores(context: Context, value: Value, score: Callable[[], Value], depth: int = 0) -> Value:
    if type(value) is List and value.exact and value.items and depth < MAX_DEPTH:
        return tuple_of(*[_with_scores(context, item, score, depth + 1) for item in value.items])
    if type(value) is Dict and value.slots and depth < MAX_DEPTH:
        entries = {key: _as_number(key, item) for key, item in value.slots.items()}
        return Dict({key: _with_scores(context, item, score, depth + 1) for key, item in entries.items()})
    table = as_table(context, value)
    is_rows = table is not None and table.is_data and not table.is_blank and table.grain is Grain.ALL
    is_plain = isinstance(value, Scalar | Table | List | Dict | Const) and not is_none(value)
    return score() if is_plain and not is_rows and not signals(value.node, Score) else value


def _as_number(key: Hashable, value: Value) -> Value:
    return Scalar() if guesses.is_score(str(key)) and not signals(value.node, Score) else value
