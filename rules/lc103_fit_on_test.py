"""A step is fitted, or a statistic taken, on the held-out rows alone.

## What it finds

`fit_transform(X_test)`, a second scaler for the test part, or `X_test.fillna(X_test.mean())`, where the result is
then scored.

## Why it matters

The test rows get another transformation than the one that the model learned with, and one that could not be computed
for a single new row. The score may move either way. It is an error if the step reads the test labels.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
scaler = StandardScaler()
X_train = scaler.fit_transform(X_train)
X_test = scaler.fit_transform(X_test)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
scaler = StandardScaler()
X_train = scaler.fit_transform(X_train)
X_test = scaler.transform(X_test)
print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.domain.graph import Graph
from leakcheck.lint.leak import Leak, error_unless_guessed, named, to_score, unless_inside_a_library
from leakcheck.lint.preparation import Reach, learned_from, reads_labels

REMEDY = "learn-from-training-rows"


def check(graph: Graph) -> Iterator[Leak]:
    for statistics in False, True:
        for fit, score in learned_from(graph, Reach.HELD_OUT_ONLY, statistics=statistics):
            rows = named(fit.data, "the held-out rows")
            if statistics:
                message = f"the {fit.label} is taken from {rows} and applied to the same rows, which are scored"
                advice = f"use the {fit.label} of the training rows for both parts"
            else:
                message = f"{fit.label} is fitted on {rows}, the very rows that are scored"
                advice = f"fit it on the training part only, and call `transform` on {rows}"
            severity = error_unless_guessed(score, fit.is_guess) if reads_labels(fit, score) else "warning"
            label = "computed here" if statistics else "fitted here"
            leak = Leak(fit.site, severity, message, advice, label, to_score(score)[-1:], fit, score)
            yield unless_inside_a_library(leak)
