"""A model is scored on held-out rows that it was fitted on.

## What it finds

A model that is fitted or searched on all rows, fitted on the test part, or trained on one split and scored on a
different split of the same data. Also a network that is built once outside a loop over folds, and so keeps what it
learned from the other folds.

A training score, and a refit on all rows after the last evaluation, don't count.

## Why it matters

The score measures memory, and not how the model does on new rows. A flexible model can reach a perfect one.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = DecisionTreeClassifier().fit(X, y)
print(model.score(X_test, y_test))
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = DecisionTreeClassifier().fit(X_train, y_train)
print(model.score(X_test, y_test))
```
"""

from collections.abc import Iterator

from leakcheck.flow.naming import role_of
from leakcheck.flow.rows import Overlap, Role, overlap, within
from leakcheck.flow.trace import Score, Trace, Training, Tuned, of_type
from leakcheck.lint.leak import TOO_GOOD, Leak, named, to_score
from leakcheck.lint.queries import fits_behind


def check(trace: Trace) -> Iterator[Leak]:
    for score in trace.held_out_scores:
        if score.training is None or score.is_cross_validation:
            continue
        if _names_disagree(score.training, score):
            continue
        searches = [] if score.on_folds else [tuned.search for tuned in of_type(score.training.model.marks, Tuned)]
        for training in *fits_behind(score), *searches:
            if training.when.can_precede(score.when) and overlap(training.rows, score.rows) is Overlap.YES:
                yield _leak(training, score, *_wording(training, score))
                break
        if _keeps_weights_across_folds(score.training):
            model = score.training.model.label
            message = f"{model} is built once, so in each fold it remembers the rows that it is scored on"
            yield _leak(score.training, score, message, "build and compile a new model inside the loop")


def _names_disagree(training: Training, score: Score) -> bool:
    """Whether the author calls these rows training rows, and only a name says that others are held out."""
    is_guess = score.held_out is not None and not score.held_out.divided
    return is_guess and training.rows.parent is None and role_of(training.features.variable or "") is Role.TRAIN


def _leak(training: Training, score: Score, message: str, advice: str) -> Leak:
    return Leak(training.site, "error", message, advice, "fitted here", to_score(score, TOO_GOOD), training, score)


def _wording(training: Training, score: Score) -> tuple[str, str]:
    model, rows, scored = training.model.label, named(training.features), named(score.data, "the held-out part")
    part = training.rows.part
    if score.held_out and within(training.rows, score.held_out):
        return f"{model} is fitted on {rows}, the very rows that it is scored on", "fit it on the training part"
    if part and part.role is Role.TRAIN and not within(score.rows, training.rows):
        message = f"{model} is fitted on one split and scored on another, so it has seen some rows of {scored}"
        return message, "score it on the test part of its own split, or fit it again after the new split"
    return f"{model} is fitted on all of {rows}, which includes {scored}", "fit it on the training part only"


def _keeps_weights_across_folds(training: Training) -> bool:
    model = training.model
    fold_loops = (loop for loop in training.when.loops if loop.over_folds)
    return training.is_warm and any(loop not in (*model.created.loops, *model.reset_in) for loop in fold_loops)
