"""Several models are scored on one test set.

## What it finds

Two or more different fitted models scored on the same test rows, with no untouched set scored afterwards. Dummy
baselines, and several metrics of one model, don't count. There is one finding for each test set, and none where LC302
already covers it.

## Why it matters

Each look at the test score informs the next try, so the test set slowly turns into a validation set. Revising a
model and scoring it again is tuning by hand: a warning. Comparing kinds of model, or a sweep that picks nothing, is
common and mostly harmless: a note, which fails nothing by default.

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
from itertools import pairwise

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import ancestors, loops_in, signals
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import (
    How,
    Learning,
    Score,
    Stateless,
    Training,
    Tuning,
)
from leakcheck.domain.rows import Role, Rows
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Class, Object, Value, text_of
from leakcheck.lint.decisions import (
    candidate_loops,
    compares_finished_models,
    decided_by_test_scores,
    is_followed_by_untouched_set,
    is_one_model_learning,
    on_test_set,
)
from leakcheck.lint.leak import (
    Leak,
    test_set_of,
)

REMEDY = "choose-on-inner-split"
SHOWN_MODELS = 3


def check(graph: Graph) -> Iterator[Leak]:
    covered = {
        score.held_out
        for choice, scores in decided_by_test_scores(graph)
        for score in scores
        if not is_one_model_learning(score) or compares_finished_models(choice, score)
    }
    by_test_set: dict[Rows, list[Score]] = {}
    for score in graph.held_out_scores:
        is_model = (
            score.training is not None and not score.training.model.final.facts.is_dummy and score.how is not How.UNSEEN
        )
        if is_model and on_test_set(score) and score.held_out is not None and score.held_out not in covered:
            by_test_set.setdefault(score.held_out, []).append(score)
    for rows, scores in by_test_set.items():
        models = _different_models(scores)
        sweep = next((score for score in models if _is_sweep(score)), None)
        if (len(models) > 1 or sweep) and not is_followed_by_untouched_set(graph, scores[-1], rows):
            yield _leak(graph, models, sweep)


def _different_models(scores: list[Score]) -> list[Score]:
    """The first score of each model. A blend, or whichever of several won, is one model."""
    by_call: dict[object, list[Score]] = {}
    for score in scores:
        by_call.setdefault(score.call.serial if score.call else score, []).append(score)
    seen: set[Hashable] = set()
    firsts: list[Score] = []
    for first, *others in by_call.values():
        identities = {_identity(each.training) for each in (first, *others) if each.training}
        identities = {frozenset(identities)} if first.is_blend else identities
        if seen.isdisjoint(identities) and all(each.when.can_meet(first.when) for each in firsts[:SHOWN_MODELS]):
            firsts.append(first)
        seen |= identities
    return firsts


def _identity(training: Training) -> Hashable:
    if training.is_warm or (training.model.facts.is_guess and not training.model.parts):
        return training.model.label if training.model.facts.is_guess and not training.is_warm else training.model
    weights = [key for key in training.call.keywords if "weight" in key] if training.call else []
    return training.settings, tuple(weights), _recipe(training.features), training.target and training.target.name


def _recipe(features: Table) -> Hashable:
    """Equal for features that are made alike."""
    steps = [each.recipe for each in ancestors(features.node, Stateless)] + [
        each.label for each in ancestors(features.node, Learning)
    ]
    names = frozenset(features.columns.as_dict())
    return (
        features.rows,
        names,
        features.dropped,
        features.rest is None,
        frozenset(steps),
        features.sure or features.shaped_at,
    )


def _is_sweep(score: Score) -> bool:
    """Whether a loop tries one model after another on the same rows and the same target."""
    training = score.training
    if training is None:
        return False
    changing = loops_in(training.model.node) | (frozenset() if training.is_warm else loops_in(training.features.node))
    new_rows = {score.data.loop, *(score.division.varies if score.division else ())}
    new_targets = loops_in(training.target.node) if training.target else frozenset()
    return not changing.isdisjoint(set(candidate_loops(score)) - new_rows - new_targets)


def _is_revision(earlier: Score, later: Score) -> bool:
    """Whether, outside any loop or helper, a model takes the place of one of its own kind that was just scored."""
    if earlier.training is None or later.training is None or later.when.loops or earlier.when.loops:
        return False
    old, new = earlier.training.model, later.training.model
    is_by_hand = Kind.SEARCH not in (old.kind, new.kind) and not signals(new.node, Tuning)
    is_same_kind = old.final.label == new.final.label and new.final.kind is Kind.MODEL and bool(new.final.library)
    # Another kernel, loss or network is another kind, where another depth or rate is a revision.
    kinds = [
        {(name, each.fingerprint) for name, each in model.final.parameters.items() if _names_a_kind(each)}
        for model in (old, new)
    ]
    return (
        is_by_hand
        and is_same_kind
        and kinds[0] == kinds[1]
        and old.final.settings != new.final.settings  # the same model on other features compares those
        and old.variable == new.variable
        and earlier.site != later.site
    )


def _names_a_kind(parameter: Value) -> bool:
    return text_of(parameter) is not None or isinstance(parameter, Class | Object | Model)


def _is_validated_between(graph: Graph, earlier: Score, later: Score) -> bool:
    """Then it is likely those scores that led to the change."""
    between = (each for each in graph.held_out_scores if earlier.order < each.order < later.order)
    return any(each.rows.purpose is Role.VALIDATION and each.when.loops for each in between)


def _leak(graph: Graph, models: list[Score], sweep: Score | None) -> Leak:
    pairs = (pair for pair in pairwise(models) if _is_revision(*pair) and not _is_validated_between(graph, *pair))
    before, revised = next(pairs, (None, None))
    at = revised or sweep or models[1]
    rows, count = test_set_of(at), "several" if sweep else len(models)
    message = f"{count} models are compared on {rows}, so the best one's score is a little optimistic"
    if revised:
        message = f"{_label(revised)} is changed and scored on {rows} again, which tunes it to those rows"
    advice = f"compare by cross-validation or on a validation set, and score {rows} once, with the final model"
    others = [before] if before else [score for score in models if score.site != at.site][:SHOWN_MODELS]
    story = tuple({score.site: f"{_label(score)} is scored on it here" for score in others}.items())
    return Leak(at.site, "warning" if revised else "note", message, advice, "scored here", story, at, at)


def _label(score: Score) -> str:
    return score.training.model.final.label if score.training else "a model"
