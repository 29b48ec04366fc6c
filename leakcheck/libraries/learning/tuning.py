"""Searches that call the user's objective for many candidates, and keep the best."""

from leakcheck.domain.lineage import Loop, joined, loops_in
from leakcheck.domain.operations import How, Score, Tuning
from leakcheck.domain.values import NONE, Bound, Call, Dict, Function, Native, Object, Scalar, Value, lineage_of
from leakcheck.interpreter import calls, control
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import choices


def is_search(name: str, call: Call) -> bool:
    """Whether unknown code is handed an objective."""
    functions = [
        (key, value) for key, value in (*enumerate(call.args), *call.keywords.items()) if type(value) is Function
    ]
    return any(guesses.optimises(name) or guesses.is_objective(f"{key} {function.name}") for key, function in functions)


def tune(context: Context, call: Call) -> Value:
    """Returns the winning parameters."""
    py = context.py
    objective = next((value for value in call.values if isinstance(value, Function | Native | Bound | Object)), None)
    if objective is None:
        return Scalar()
    loop, results = Loop(call.site, py.now().order), []
    py.last_return = None
    candidate = Scalar(loop, name="trial", is_something=True)
    control.repeat(
        py, loop, lambda: results.append(calls.call(py, objective, Call(call.site, [candidate], {}, [candidate]))), ()
    )
    result = results[0].slots.get("loss", results[0]) if type(results[0]) is Dict else results[0]
    scores = choices.scores_in(context, joined(result.node, context.memo.pop(report, result).node))
    scores = tuple(score for score in scores if loop in score.when.loops and not _is_a_fit_to_errors(score, loop))
    choices.choose(context, scores, py.last_return or call.site, is_tuner=True)
    searches = [
        Tuning(score.site, score.when, search=score.training, data=score.division.data)
        for score in scores
        if score.training and score.division and score.is_cross_validation
    ]
    return Scalar(joined(*searches), is_something=True)


def report(context: Context, call: Call) -> Value:
    """An objective hands its score to the search, and doesn't return it."""
    context.memo[report] = Scalar(lineage_of(call.values))
    context.py.last_return = call.site
    return NONE


def _is_a_fit_to_errors(score: Score, search: Loop) -> bool:
    """A sum by hand over errors that the search doesn't change, as when a distribution is fitted to them."""
    is_changed = search in loops_in(score) or (score.training is not None and search in score.training.when.loops)
    return score.how is How.BY_HAND and not is_changed
