"""Optuna, Hyperopt and the like, which call an objective for many candidates and keep the best."""

from leakcheck.domain.lineage import Loop, joined
from leakcheck.domain.models import Facts, Kind
from leakcheck.domain.operations import Tuning
from leakcheck.domain.values import NONE, Bound, Call, Dict, Function, Native, Object, Scalar, Value
from leakcheck.interpreter import calls, control
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import choices
from leakcheck.libraries.learning.protocol import classes
from leakcheck.libraries.signature import Arguments
from leakcheck.workspace.syntax import Site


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
    scores = choices.scores_in(context, result.node)
    choices.choose(context, scores, py.last_return or call.site, is_tuner=True)
    searches = [
        Tuning(score.site, score.when, search=score.training, data=score.division.data)
        for score in scores
        if score.training and score.division and score.is_cross_validation
    ]
    return Scalar(joined(*searches), is_something=True)


class Study(Special):
    def __init__(self, call: Call) -> None:
        self.call = call
        self.best: Value = NONE

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name in ("optimize", "maximize"):
            self.best = tune(context, call if name == "optimize" else Call(call.site, self.call.values))
        return Scalar()

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return Scalar(self.best.node, is_something=True)


def _minimise(context: Context, args: Arguments) -> Value:
    return tune(context, args.call)


def register(catalog: Catalog) -> None:
    catalog.function(
        "optuna bayes_opt", "create_study load_study BayesianOptimization", "", lambda context, args: Study(args.call)
    )
    catalog.function(
        "hyperopt skopt scipy",
        "fmin gp_minimize forest_minimize gbrt_minimize minimize minimize_scalar differential_evolution",
        "",
        _minimise,
    )
    classes(
        catalog,
        "optuna optuna_integration skopt",
        "OptunaSearchCV BayesSearchCV",
        Facts(Kind.SEARCH),
        "estimator, search_spaces|param_distributions:grid",
    )
    catalog.topics.update(OptunaSearchCV="divides", BayesSearchCV="divides")
