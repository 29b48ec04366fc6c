"""The test set steers training, and is then scored.

## What it finds

The test set as `validation_data` or `eval_set` together with early stopping, a best-only checkpoint or a
learning-rate schedule. Also a loop that keeps or reports the epoch with the best test score, with or without a
checkpoint. Passing the test set only to watch the loss doesn't count.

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
from leakcheck.domain.rows import Overlap, Role, Rows, within
from leakcheck.libraries import guesses
from leakcheck.lint.decisions import decided_by_test_scores, is_followed_by_untouched_set, on_test_set, picks_an_epoch
from leakcheck.lint.leak import Leak, test_set_of, to_score, unless_inside_a_library
from leakcheck.lint.queries import final_overlap, fits_behind

REMEDY = "choose-on-inner-split"


def check(graph: Graph) -> Iterator[Leak]:
    for score in graph.held_out_scores:
        for training in (
            fits_behind(score)
            if on_test_set(score) or _is_test_fold(score) or _is_predicted_later(graph, score)
            else ()
        ):
            is_watched = any(_holds_test_rows(table.rows, score.rows) for table in training.watched)
            if is_watched and not is_followed_by_untouched_set(graph, score, score.rows):
                effect = "when training stops or slows, or which weights are kept"
                yield unless_inside_a_library(_leak(training, score, effect, "steered by the test set here"))
    for choice, scores in decided_by_test_scores(graph):
        if choice.steers_training:
            yield _leak(choice, scores[-1], "when training stops or slows", "the test score steers training here")
        elif picks_an_epoch(choice, scores[-1]):
            yield _leak(choice, scores[-1], "which epoch counts as the best", "the best epoch is picked here")


def _holds_test_rows(watched: Rows, scored: Rows) -> bool:
    """A validation set that only shares some rows with the test set has another fault."""
    is_another_part = watched.purpose is Role.VALIDATION and not (within(watched, scored) or within(scored, watched))
    return final_overlap(watched, scored) is Overlap.YES and not is_another_part


def _is_test_fold(score: Score) -> bool:
    """A fold that the code doesn't call a test set may be meant for validation."""
    held, loops = score.held_out, score.when.loops
    if held is None or held.role is not Role.TEST or not score.on_folds or not score.is_explicit:
        return False
    return held.is_named or any(loop.over_folds and Role.TEST in guesses.roles_in(loop.names) for loop in loops)


def _is_predicted_later(graph: Graph, logged: Score) -> bool:
    """A test set that the fit only logs, and whose predictions are then shown or kept."""
    held = logged.held_out
    if logged.how is not How.LOGGED or held is None or held.role is not Role.TEST or not held.is_named:
        return False
    if guesses.role_of(logged.data.variable or "") is Role.VALIDATION:
        return False
    scored = {score.prediction for score in graph.scores}
    own = (each for each in graph.predictions if each.model is logged.model)
    later = [each for each in own if each.order > logged.order and each.features.rows is logged.rows]
    return bool(later) and scored.isdisjoint(later)


def _leak(cause: Training | Choice, score: Score, effect: str, label: str) -> Leak:
    message = f"{test_set_of(score)} decides {effect}, and is also what is scored"
    advice = "split a validation set off the training rows, and watch that instead"
    story = to_score(score, "so this score is a little too good")[-1:]
    return Leak(cause.site, "warning", message, advice, label, story, cause, score)
