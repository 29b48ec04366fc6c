"""A step is fitted on rows that include the held-out part.

## What it finds

A scaler, imputer, selector, decomposition, encoder or vectorizer that is fitted before the split, on the whole data
after it, or on train and test joined, and whose output the model is trained on. Function forms such as `scale(X)` and
`zscore(X)` count too.

Steps that learn nothing (`Normalizer`, `PolynomialFeatures`) or only a list of categories (`OneHotEncoder`,
`LabelEncoder`) don't count. Nor does a fit whose output is only plotted. Your own transformer counts if its `fit` takes
a statistic. One from an unknown library counts if its name suggests that it learns, and is a warning at most.

## Why it matters

The test rows have helped to shape the features, so they are no longer new to the model. For a step that reads the
labels, such as a selector or a target encoder, pure noise can score well: that is an error. For the others the effect
is usually small, and it is a warning.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X = SelectKBest(k=5).fit_transform(X, y)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
selector = SelectKBest(k=5)
X_train = selector.fit_transform(X_train, y_train)
X_test = selector.transform(X_test)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.lint.leak import Leak, learning_leak, named
from leakcheck.lint.preparation import Reach, learned_from, only_on_target, reads_labels

REMEDY = "learn-from-training-rows"


def check(graph: Graph) -> Iterator[Leak]:
    for fit, score in learned_from(graph, Reach.SPLIT, statistics=False):
        is_supervised = reads_labels(fit, score)
        seen = "the labels of the held-out rows" if is_supervised else "the held-out rows"
        message = f"{fit.label} is fitted on all of {named(fit.data)}, so it has seen {seen}"
        advice = "split first, fit it on the training part, and only transform the held-out rows"
        if only_on_target(fit, score):
            advice = "wrap the model in `TransformedTargetRegressor`, which fits it on the training labels only"
        yield learning_leak(fit, score, message, advice, reads_labels=is_supervised)
