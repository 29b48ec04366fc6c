"""A hand-written statistic of all rows goes into the features.

## What it finds

A mean, median, mode, deviation, extreme, quantile, frequency, group mean, or a correlation or test against the target,
that is computed over rows that include held-out ones, and is used to fill, scale, clip, encode or select features.

Statistics of one row, statistics that are only shown, and dropping outlier rows don't count.

## Why it matters

It is the same leak as fitting a scaler or an encoder on all rows. A statistic of the target, such as each category's
mean label, hands the test labels to the model, and is an error. For the others the effect is usually small.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X = X.fillna(X.median())
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
medians = X_train.median()
X_train, X_test = X_train.fillna(medians), X_test.fillna(medians)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.lint.leak import Leak, learning_leak, named
from leakcheck.lint.preparation import Reach, learned_from, reads_labels

REMEDY = "learn-from-training-rows"
ADVICE = {
    Reach.SPLIT: "split first, compute it on the training part, and use that value for both parts",
    Reach.FOLDS: "let a step in a `Pipeline` compute it in each fold: `SimpleImputer`, a scaler, `TargetEncoder`",
}


def check(graph: Graph) -> Iterator[Leak]:
    for reach, advice in ADVICE.items():
        for taken, score in learned_from(graph, reach, statistics=True):
            others = "each validation fold" if reach is Reach.FOLDS else "held-out ones"
            message = f"the {taken.label} is computed from all rows of {named(taken.data)}, {others} included"
            is_supervised = reads_labels(taken, score)
            message += ", and carries their labels into the features" * is_supervised
            is_own_loop = reach is Reach.FOLDS and not score.is_cross_validation
            own_advice = "compute it inside the loop, on each fold's training rows" if is_own_loop else advice
            yield learning_leak(taken, score, message, own_advice, reads_labels=is_supervised)
