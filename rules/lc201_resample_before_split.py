"""Rows are resampled, and then split.

## What it finds

SMOTE and its kin, `sklearn.utils.resample`, `sample(replace=True)`, sampling class by class, or appending augmented
copies, before the rows are split.

## Why it matters

After oversampling, test rows are copies or blends of training rows, so the model is scored on what it has seen: an
error. After undersampling, the test set has a class balance that real data doesn't have: a warning.

## Example

```python
from imblearn.over_sampling import SMOTE
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
X, y = SMOTE(random_state=0).fit_resample(X, y)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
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
X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.flow.trace import Trace
from leakcheck.lint.leak import TOO_GOOD, Leak, named, to_score
from leakcheck.lint.queries import Reach, features_of, resampled_from


def check(trace: Trace) -> Iterator[Leak]:
    for event, score in resampled_from(trace, Reach.SPLIT):
        rows = named(event.data)
        advice = f"split first, then resample {named(features_of(score), 'the training part')} and its labels only"
        if event.copies:
            message = f"{event.label} makes new rows from all of {rows}, and some become test rows"
            yield Leak(event.site, "error", message, advice, "resampled here", to_score(score, TOO_GOOD), event, score)
        else:
            message = f"{event.label} thins out {rows} before the split, so the test rows lose their real class balance"
            yield Leak(event.site, "warning", message, advice, "resampled here", to_score(score), event, score)
