"""The held-out rows are resampled, and then scored.

## What it finds

A sampler, or sampling class by class, applied to the test or validation part. Bootstrapping test predictions for an
interval doesn't count.

## Why it matters

Precision, F1 and accuracy depend on the class balance, so the score describes data that will never occur. With
oversampling, some of the scored rows are made up: an error. With undersampling it is a warning.

## Example

```python
from imblearn.over_sampling import SMOTE
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
sampler = SMOTE(random_state=0)
X_train, y_train = sampler.fit_resample(X_train, y_train)
X_test, y_test = sampler.fit_resample(X_test, y_test)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```

## Repaired

```python
from imblearn.over_sampling import SMOTE
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
sampler = SMOTE(random_state=0)
X_train, y_train = sampler.fit_resample(X_train, y_train)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.lint.leak import Leak, error_unless_guessed, named, to_score
from leakcheck.lint.preparation import Reach, resampled_from

REMEDY = "resample-after-split"


def check(graph: Graph) -> Iterator[Leak]:
    for event, score in resampled_from(graph, Reach.HELD_OUT_ONLY):
        rows = named(event.data, "the held-out rows")
        which = f"the held-out rows in {named(event.data)}" if event.data.variable else rows
        effect = "some of the scored rows are made up" if event.copies else "their class balance is no longer real"
        yield Leak(
            event.site,
            error_unless_guessed(score, event.is_guess) if event.copies else "warning",
            f"{event.label} resamples {which}, so {effect}",
            f"score on {rows} as it was; resample the training part only",
            "resampled here",
            to_score(score)[-1:],
            event,
            score,
        )
