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

from leakcheck.domain.graph import Graph
from leakcheck.domain.operations import Choice, How, Score, Training
from leakcheck.domain.rows import Overlap, overlap
from leakcheck.lint.leak import Leak, named, to_score
from leakcheck.lint.queries import (
    decided_by_test_scores,
    fits_behind,
    is_followed_by_untouched_set,
    is_one_model_learning,
    on_test_set,
)

REMEDY = "choose-on-inner-split"


def check(graph: Graph) -> Iterator[Leak]:
    for score in graph.held_out_scores:
        for training in fits_behind(score) if on_test_set(score) else ():
            is_watched = any(overlap(table.rows, score.rows) is Overlap.YES for table in training.watched)
            if is_watched and not is_followed_by_untouched_set(graph, score, score.rows):
                yield _leak(training, score, "steered by the test set here")
    for choice, scores in decided_by_test_scores(graph):
        score = scores[-1]
        is_curve_point = score.how is How.CURVE and choice.when.calls == score.when.calls
        if (choice.steers_training or is_one_model_learning(score)) and not choice.is_tuner and not is_curve_point:
            yield _leak(
                choice,
                score,
                "the test score steers training here" if choice.steers_training else "the best epoch is picked here",
            )


def _leak(cause: Training | Choice, score: Score, label: str) -> Leak:
    rows = named(score.data, "the test set")
    message = f"{rows} decides when training stops or slows, or which epoch is kept, and is also what is scored"
    advice = "split a validation set off the training rows, and watch that instead"
    return Leak(
        cause.site,
        "warning",
        message,
        advice,
        label,
        to_score(score, "so this score is a little too good")[-1:],
        cause,
        score,
    )
