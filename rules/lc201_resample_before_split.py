"""Rows are resampled, and then split.

## What it finds

SMOTE and its kin, `sklearn.utils.resample`, `sample(replace=True)`, sampling class by class, or appending augmented
copies, before the rows are split.

Changed copies of pictures or sounds also count where they are written into a folder that is then listed and split.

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

from leakcheck.domain.graph import Graph
from leakcheck.domain.rows import Role
from leakcheck.lint.leak import TOO_GOOD, Leak, error_unless_guessed, named, to_score
from leakcheck.lint.preparation import Reach, resampled_from
from leakcheck.lint.queries import features_of

REMEDY = "resample-after-split"


def check(graph: Graph) -> Iterator[Leak]:
    for event, score in resampled_from(graph, Reach.SPLIT):
        rows, training = named(event.data), features_of(score)
        part = named(training, "the training part") if training.rows.purpose is Role.TRAIN else "the training part"
        advice = f"split first, then resample {part} and its labels only"
        if event.copies:
            message = f"{event.label} makes new rows from all of {rows}, and some become test rows"
            severity, story = error_unless_guessed(score, event.is_guess), to_score(score, TOO_GOOD)
            yield Leak(event.site, severity, message, advice, "resampled here", story, event, score)
        else:
            message = f"{event.label} thins out {rows} before the split, so the test rows lose their real class balance"
            yield Leak(event.site, "warning", message, advice, "resampled here", to_score(score), event, score)
