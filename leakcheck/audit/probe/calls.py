"""A call that the probe sees, and the parts of scikit-learn's objects that it looks at."""

from functools import cached_property
from types import ModuleType
from typing import Any

from .instrument import Expression
from .patching import Function
from .tables import Table, length

FEATURES = ("X", "x", "data", "raw_documents")
TARGET = ("y", "Y", "label", "labels")
FITS = frozenset("fit partial_fit fit_predict fit_generator train_on_batch".split())
PLOTTING = frozenset("matplotlib seaborn plotly missingno pylab".split())


class Call:
    def __init__(self, at: Expression, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.at, self.function, self.args, self.kwargs = at, function, args, kwargs
        self.validation: Any = kwargs.get("validation_data")
        """What a Keras fit scores after each epoch, before any repair."""
        self.name = str(getattr(function, "__name__", ""))
        receiver = getattr(function, "__self__", None if self.name else function)
        self.receiver: Any = None if isinstance(receiver, ModuleType) else receiver

    def get(self, position: int, *names: str) -> Any:
        named = (self.kwargs[name] for name in names if name in self.kwargs)
        return self.args[position] if position < len(self.args) else next(named, None)

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def mapped(self, change: Function) -> "Call":
        """The call with each argument changed, and also the table whose method it is."""
        is_own_method = length(self.receiver) is not None and self.name
        function = getattr(change(self.receiver), self.name) if is_own_method else self.function
        return Call(self.at, function, tuple(map(change, self.args)), {k: change(v) for k, v in self.kwargs.items()})

    @property
    def values(self) -> list[Any]:
        return [self.receiver, *self.args, *self.kwargs.values()]

    @cached_property
    def package(self) -> str:
        module = getattr(self.function, "__module__", None) or type(self.receiver).__module__
        return str(module).partition(".")[0]

    @property
    def is_drawing(self) -> bool:
        is_accessor = type(self.receiver).__name__ == "PlotAccessor"
        return is_accessor or self.package in PLOTTING or self.name.startswith(("plot_", "hist_", "boxplot"))

    @property
    def is_cross_validation(self) -> bool:
        return self.name.startswith("cross_val") and self.package == "sklearn"

    @property
    def is_fit(self) -> bool:
        is_boosting = self.name == "train" and self.package in ("xgboost", "lightgbm")
        return is_boosting or (self.name in FITS and self.receiver is not None)

    @property
    def model(self) -> Any:
        return self.get(0, "estimator") if self.is_cross_validation else self.receiver

    @property
    def tables(self) -> tuple[Table, Table]:
        """The features and the target."""
        if self.name == "train":
            return self.get(1, "dtrain", "train_set"), None
        first = int(self.is_cross_validation)
        return self.get(first, *FEATURES), self.get(first + 1, *TARGET)

    @property
    def groups(self) -> Any:
        given = self.get(2, "groups") if self.name == "split" else self.kwargs.get("groups")
        return (self.kwargs.get("params") or {}).get("groups") if given is None else given


def is_search(model: Any) -> bool:
    return hasattr(model, "param_grid") or hasattr(model, "param_distributions") or hasattr(model, "search_spaces")


def final(model: Any) -> Any:
    """The model inside any pipelines and searches."""
    if is_search(model):
        return final(model.estimator)
    return final(model.steps[-1][1]) if isinstance(getattr(model, "steps", None), list) else model


def is_classifier(model: Any) -> bool:
    from sklearn import base

    return isinstance(model, base.BaseEstimator) and bool(base.is_classifier(model))
