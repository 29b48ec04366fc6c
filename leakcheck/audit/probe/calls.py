"""A watched call, and the parts of scikit-learn's objects that the probe looks at."""

from typing import Any

from .patching import Function

FEATURES = ("X", "x", "data", "raw_documents")
TARGET = ("y", "Y", "label", "labels")


class Call:
    def __init__(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function = function
        self.args = args
        self.kwargs = kwargs
        self.name = str(getattr(function, "__name__", ""))
        self.receiver: Any = getattr(function, "__self__", None)

    def get(self, position: int, *names: str) -> Any:
        named = (self.kwargs[name] for name in names if name in self.kwargs)
        return self.args[position] if position < len(self.args) else next(named, None)

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    @property
    def is_cross_validation(self) -> bool:
        return self.name.startswith("cross_val")

    @property
    def model(self) -> Any:
        return self.get(0, "estimator") if self.is_cross_validation else self.receiver

    @property
    def tables(self) -> tuple[Any, Any]:
        """The features and the target."""
        first = int(self.is_cross_validation)
        return self.get(first, *FEATURES), self.get(first + 1, *TARGET)


def is_search(model: Any) -> bool:
    return hasattr(model, "param_grid") or hasattr(model, "param_distributions") or hasattr(model, "search_spaces")


def final(model: Any) -> Any:
    """The model inside any pipelines and searches."""
    if is_search(model):
        return final(model.estimator)
    return final(model.steps[-1][1]) if isinstance(getattr(model, "steps", None), list) else model


def is_classifier(model: Any) -> bool:
    from sklearn import base

    return hasattr(model, "get_params") and bool(base.is_classifier(model))
