"""The test set steers training, and is then scored.

## What it finds

The test set as `validation_data` or `eval_set` together with early stopping, a best-only checkpoint or a
learning-rate schedule, and PyTorch loops that keep the epoch with the best test score. Passing it only to watch the
loss doesn't count.

## Why it matters

Training stops where these very rows look best, so their score is a little better than new rows would get.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = HistGradientBoostingClassifier(early_stopping=True)
model.fit(X_train, y_train, X_val=X_test, y_val=y_test)
print(model.score(X_test, y_test))
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
X_train, X_val, y_train, y_val = train_test_split(X_train, y_train, random_state=0)
model = HistGradientBoostingClassifier(early_stopping=True)
model.fit(X_train, y_train, X_val=X_val, y_val=y_val)
print(model.score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.flow.rows import Overlap, overlap
from leakcheck.flow.trace import Event, Score, Trace
from leakcheck.lint.leak import Leak, named, to_score
from leakcheck.lint.queries import (
    decided_by_test_scores,
    fits_behind,
    is_followed_by_untouched_set,
    is_one_model_learning,
)


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        for training in fits_behind(score) if score.on_test_set else ():
            is_watched = any(overlap(rows, score.rows) is Overlap.YES for rows in training.watched)
            if is_watched and not is_followed_by_untouched_set(trace, score.when.order, score.rows):
                yield _leak(training, score, "steered by the test set here")
    for choice, scores in decided_by_test_scores(trace):
        if choice.is_schedule or is_one_model_learning(scores[-1]):
            yield _leak(choice, scores[-1], "the test score steers training here")


def _leak(cause: Event, score: Score, label: str) -> Leak:
    rows = named(score.data, "the test set")
    message = f"{rows} decides when training stops, slows or is saved, and is then scored"
    advice = "split a validation set off the training rows, and watch that instead"
    return Leak(cause.site, "warning", message, advice, label, to_score(score)[-1:], cause, score)
