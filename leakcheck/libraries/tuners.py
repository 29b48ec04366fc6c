"""Optuna, Hyperopt and the like, which call an objective for many candidates and keep the best."""

from leakcheck.domain.models import Facts, Kind, Model
from leakcheck.domain.values import NONE, Call, Scalar, Value, many
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import choices, estimators, protocol, stopping
from leakcheck.libraries.learning.building import classes
from leakcheck.libraries.learning.tuning import report, tune
from leakcheck.libraries.python import deferred
from leakcheck.libraries.signature import Arguments
from leakcheck.workspace.syntax import Site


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


class KerasTuner(Special):
    """`search` is `fit` for many candidates, of which the validation data picks one."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name == "search" and call.values:
            training = estimators.fit_model(context, self.model, protocol.lesson_of(context, call))
            logged = stopping.log_scores(context, self.model, training, call)
            choices.choose(context, choices.scores_in(context, logged), call.site, is_tuner=True)
        return many(self.model) if name == "get_best_models" else Scalar()


def _keras_tuner(context: Context, args: Arguments) -> Value:
    return KerasTuner(estimators.new_model(context, Facts(Kind.NETWORK), "the tuned network", args.call.on()))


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
    catalog.function(
        "keras_tuner kerastuner", "RandomSearch Hyperband BayesianOptimization GridSearch", "", _keras_tuner, "trains"
    )
    catalog.function("ray", "tune.run tune.Tuner", "", _minimise)
    catalog.function("ray", "report", "", lambda context, args: report(context, args.call))
    catalog.function("ray", "with_parameters", "x", deferred.partial_function)
    catalog.function("ray", "with_resources", "trainable", lambda context, args: args["trainable"])
    classes(
        catalog,
        "optuna optuna_integration skopt",
        "OptunaSearchCV BayesSearchCV",
        Facts(Kind.SEARCH),
        "estimator, search_spaces|param_distributions:grid",
    )
    catalog.topics.update(OptunaSearchCV="divides", BayesSearchCV="divides")
