"""A step is fitted on the rows that cross-validation then divides.

## What it finds

A learning step that is fitted once, outside `cross_val_score`, a `*SearchCV`, a learning curve, `xgb.cv` or a loop
over folds. It counts also when the rows are only `X_train`. The inner folds of `RidgeCV`, `RFECV` or stacking don't.

## Why it matters

Each validation fold has helped to fit the step, so the folds' scores, and the parameters that they pick, lean to the
optimistic side. It is an error for a step that reads the labels, and a warning otherwise.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X_best = SelectKBest(k=5).fit_transform(X, y)
print(cross_val_score(GaussianNB(), X_best, y).mean())
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

X, y = load_breast_cancer(return_X_y=True)
print(cross_val_score(make_pipeline(SelectKBest(k=5), GaussianNB()), X, y).mean())
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.lint.leak import Leak, learning_leak, named
from leakcheck.lint.preparation import Reach, learned_from, only_on_target, reads_labels

REMEDY = "learn-from-training-rows"


def check(graph: Graph) -> Iterator[Leak]:
    for fit, score in learned_from(graph, Reach.FOLDS, statistics=False):
        is_supervised = reads_labels(fit, score)
        seen = "the labels of every validation fold" if is_supervised else "every validation fold"
        message = f"{fit.label} is fitted on {named(fit.data)} before cross-validation, so it has seen {seen}"
        advice = "put it in a `Pipeline` with the model, and cross-validate that on the untransformed data"
        if only_on_target(fit, score):
            advice = "wrap the model in `TransformedTargetRegressor`, which fits it anew in each fold"
        elif not score.is_cross_validation:
            advice = "fit it inside the loop, on each fold's training rows"
        yield learning_leak(fit, score, message, advice, reads_labels=is_supervised)
