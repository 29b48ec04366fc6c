"""Several models are scored on one test set.

## What it finds

Two or more different fitted models scored on the same test rows, with no untouched set scored afterwards. Dummy
baselines, and several metrics of one model, don't count. There is one finding for each test set, and none where LC302
already covers it.

## Why it matters

Each look at the test score informs the next try, so the test set slowly turns into a validation set. Changing one
kind of model and scoring it again is tuning by hand: a warning. Comparing different kinds once each is common and
mostly harmless: a note, which fails nothing by default.

## Example

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(DecisionTreeClassifier(max_depth=2).fit(X_train, y_train).score(X_test, y_test))
print(DecisionTreeClassifier(max_depth=5).fit(X_train, y_train).score(X_test, y_test))
```

## Repaired

```python
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(cross_val_score(DecisionTreeClassifier(max_depth=2), X_train, y_train).mean())
print(cross_val_score(DecisionTreeClassifier(max_depth=5), X_train, y_train).mean())
print(DecisionTreeClassifier(max_depth=5).fit(X_train, y_train).score(X_test, y_test))
```
"""

from collections.abc import Hashable, Iterator

from leakcheck.catalog import Kind
from leakcheck.flow.data import loops_in
from leakcheck.flow.rows import Rows
from leakcheck.flow.trace import Score, Trace, Training
from leakcheck.lint.leak import Leak, Severity, named
from leakcheck.lint.queries import candidate_loops, decided_by_test_scores, is_followed_by_untouched_set

SHOWN_MODELS = 3


def check(trace: Trace) -> Iterator[Leak]:
    covered = {score.held_out for _, scores in decided_by_test_scores(trace) for score in scores}
    by_test_set: dict[Rows, list[Score]] = {}
    for score in trace.held_out_scores:
        is_model = score.training is not None and score.training.model.final.kind is not Kind.DUMMY
        if is_model and score.on_test_set and score.held_out is not None and score.held_out not in covered:
            by_test_set.setdefault(score.held_out, []).append(score)
    for rows, scores in by_test_set.items():
        models = _different_models(scores)
        sweep = next((score for score in models if _is_sweep(score)), None)
        if (len(models) > 1 or sweep) and not is_followed_by_untouched_set(trace, scores[-1].when.order, rows):
            yield _leak(models, sweep)


def _different_models(scores: list[Score]) -> list[Score]:
    """The first score of each model. The members of a blend are one model."""
    firsts: dict[Hashable, Score] = {}
    for score in scores:
        if score.training and all(first.when.can_precede(score.when) for first in list(firsts.values())[:SHOWN_MODELS]):
            firsts.setdefault(score.site if score.blended else _identity(score.training), score)
    return list(firsts.values())


def _identity(training: Training) -> Hashable:
    if training.is_warm:
        return training.model
    weights = [key for key in training.call.keywords if "weight" in key] if training.call else []
    return training.settings, tuple(weights), training.features.fingerprint, _target(training)[0]


def _target(training: Training) -> tuple[str | None, frozenset[object]]:
    target = training.target
    return (target.name, loops_in(target)) if target else (None, frozenset())


def _is_sweep(score: Score) -> bool:
    """Whether a loop tries one model after another on the same rows and the same target."""
    training = score.training
    if training is None:
        return False
    changing = loops_in(training.model) | {loop for loop in loops_in(training.features) if not training.is_warm}
    new_rows = {score.data.loop, *(score.division.varies if score.division else ())}
    return not changing.isdisjoint(set(candidate_loops(score)) - new_rows - _target(training)[1])


def _leak(models: list[Score], sweep: Score | None) -> Leak:
    kinds = [score.training.model.final.label for score in models if score.training]
    repeated = next((score for n, score in enumerate(models) if kinds[n] in kinds[:n]), None)
    is_known_kind = sweep is not None and sweep.training is not None and sweep.training.model.final.kind is not None
    tuned = repeated or (sweep if is_known_kind else None)
    at = tuned or sweep or models[1]
    rows = named(at.data, "the test set")
    severity: Severity = "warning" if tuned else "note"
    if tuned:
        message = f"{kinds[models.index(tuned)]} is changed and scored on {rows} again, which tunes it to the test set"
    else:
        count = "several" if sweep else len(models)
        message = f"{count} models are compared on {rows}, so the best one's score is a little optimistic"
    advice = f"compare by cross-validation or on a validation set, and score {rows} once, with the final model"
    others = [(score, kind) for score, kind in zip(models, kinds, strict=True) if score.site != at.site]
    others.sort(key=lambda other: other[1] != kinds[models.index(at)])
    story = {score.site: f"{kind} is scored on the same rows here" for score, kind in others[:SHOWN_MODELS]}
    return Leak(at.site, severity, message, advice, "scored here", tuple(story.items()), None, at)
