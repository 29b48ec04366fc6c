import pytest
from imblearn.utils.testing import all_estimators as all_samplers
from sklearn import model_selection
from sklearn.utils import all_estimators

from leakcheck import catalog
from leakcheck.catalog import Kind
from leakcheck.lint.relevance import SIGNS


def unclassified(classes):
    names = (f"{kind.__module__}.{name}" for name, kind in classes)
    return [name for name in names if catalog.load().kind(name) is None]


def test_every_installed_transformer_and_model_is_classified():
    assert unclassified(all_estimators(["transformer", "classifier", "regressor"])) == []


def test_every_installed_sampler_is_classified():
    samplers = all_samplers("sampler")
    assert len(samplers) > 15
    assert unclassified(samplers) == []


def test_every_installed_splitter_is_classified():
    exported = ((name, vars(model_selection).get(name)) for name in model_selection.__all__)
    assert unclassified((n, kind) for n, kind in exported if hasattr(kind, "split") and not n.startswith("Base")) == []


def test_an_unknown_class_is_unclassified():
    assert catalog.load().kind("sklearn.preprocessing.NoSuchScaler") is None


@pytest.mark.parametrize(
    "kind",
    "split length_split folds shuffled_folds group_folds time_folds cross_validate booster_cv booster_train".split(),
)
def test_word_filter_lets_every_way_to_divide_or_train_through(kind):
    names = {n for library in catalog.load().libraries.values() for n, k in library.items() if k is Kind(kind)}
    assert names
    assert [name for name in names if not any(sign.search(f"x = m.{name}(a)".encode()) for sign in SIGNS)] == []
