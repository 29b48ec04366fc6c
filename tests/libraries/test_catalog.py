"""The catalog against the libraries that are installed."""

import inspect

import imblearn.over_sampling
import numpy
import pandas
import pytest
import scipy.stats
import sklearn.compose
import sklearn.feature_selection
import sklearn.impute
import sklearn.metrics
import sklearn.pipeline
from imblearn.utils.testing import all_estimators as all_samplers
from sklearn import model_selection
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.utils import all_estimators, get_tags

from leakcheck.domain.models import Kind
from leakcheck.libraries import catalog
from leakcheck.libraries.context import Catalog

CATALOG = catalog.build()
ESTIMATORS = all_estimators(["transformer", "classifier", "regressor"])
MODULES = [
    model_selection,
    sklearn.compose,
    sklearn.feature_selection,
    sklearn.impute,
    sklearn.metrics,
    sklearn.pipeline,
    sklearn.preprocessing,
    sklearn.utils,
    imblearn.over_sampling,
    scipy.stats,
    numpy,
    pandas,
]


def unlisted(classes):
    return [name for name, kind in classes if CATALOG.find(f"{kind.__module__}.{name}") is None]


def test_every_installed_transformer_model_and_sampler_is_listed():
    assert unlisted([*ESTIMATORS, *all_samplers("sampler")]) == []


def test_every_installed_splitter_is_listed():
    exported = ((name, vars(model_selection).get(name)) for name in model_selection.__all__)
    assert unlisted((n, kind) for n, kind in exported if hasattr(kind, "split") and not n.startswith("Base")) == []


def test_an_unknown_class_is_not():
    assert CATALOG.find("sklearn.preprocessing.NoSuchScaler") is None


def test_steps_that_need_labels_are_known_to_read_them():
    steps = {name: kind for name, kind in ESTIMATORS if CATALOG.find(f"sklearn.{name}").facts.kind is Kind.STEP}
    plain = {name: kind for name, kind in steps.items() if "estimator" not in inspect.signature(kind).parameters}
    needing = {name for name, kind in plain.items() if name != "SparseCoder" and get_tags(kind()).target_tags.required}
    facts = {name: CATALOG.find(f"sklearn.{name}").facts for name in needing}
    assert len(needing) > 5
    assert [name for name in needing if facts[name].learns and not facts[name].reads_labels] == []


def listed_callables():
    for module in MODULES:
        package = module.__name__.partition(".")[0]
        for name, entry in CATALOG.libraries[package].items():
            real = getattr(module, name, None)
            if callable(real) and entry.signature.parameters:
                try:
                    yield pytest.param(entry.signature, inspect.signature(real), id=f"{module.__name__}.{name}")
                except ValueError:
                    continue


@pytest.mark.parametrize(("ours", "real"), list(listed_callables()))
def test_signature_agrees_with_the_library(ours, real):
    """An entry may serve several callables, and so list parameters that one of them lacks."""
    names = list(real.parameters)
    for spellings, position, default in ours.parameters.values():
        parameter = next((real.parameters[name] for name in spellings if name in names), None)
        if parameter is None:
            continue
        if position is not None and parameter.kind is not parameter.KEYWORD_ONLY:
            assert position == names.index(parameter.name), parameter.name
        if default is not None and isinstance(default.value, bool | str) and parameter.default is not parameter.empty:
            assert default.value == parameter.default, parameter.name


def test_a_name_is_registered_once():
    own = Catalog()
    own.function("library", "first second", "", print)
    with pytest.raises(ValueError, match="second"):
        own.function("library", "second", "", print)
    own.method("head", "", print)
    with pytest.raises(ValueError, match="head"):
        own.method("head", "", print)
