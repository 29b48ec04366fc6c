"""A model is scored on held-out rows that it was fitted on.

## What it finds

A model that is fitted or searched on all rows, fitted on the test part, or trained on one split and scored on a
different split of the same data. Also a network that is built once outside a loop over folds, and so keeps what it
learned from the other folds.

These are warnings, since a name or another run supplies one link:

- a validation or test set that is built just like the training set, or is cut from it and left in it;
- a script that loads a model and scores it on a split without a seed, or on all the rows that it was split from.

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

from collections.abc import Hashable, Iterator

from leakcheck.domain.conditions import is_possible
from leakcheck.domain.graph import Graph, Wrapping
from leakcheck.domain.lineage import Operation, ancestors, signals
from leakcheck.domain.models import STORED, Kind
from leakcheck.domain.operations import Division, How, Miscount, Score, Training, Tuning
from leakcheck.domain.rows import (
    Portion,
    Reshuffled,
    Role,
    are_cut_across,
    covers,
    within,
)
from leakcheck.domain.tables import Grain, Lost, Table
from leakcheck.domain.values import Binding
from leakcheck.libraries import guesses
from leakcheck.lint.leak import (
    TOO_GOOD,
    Leak,
    Story,
    error_unless_guessed,
    named,
    test_set_of,
    to_score,
    unless_inside_a_library,
)
from leakcheck.lint.queries import fits_behind
from leakcheck.lint.seen_rows import (
    are_one_part,
    are_the_same,
    has_seen,
    is_of_another_version,
    keeps_weights_across_folds,
    starts_with_training_rows,
)
from leakcheck.workspace.syntax import Site

REMEDY = "learn-from-training-rows"


def check(graph: Graph) -> Iterator[Leak]:
    yield from _misnamed_scores(graph)
    yield from _scores_of_stored_models(graph)
    yield from _cut_and_kept(graph)
    honest: dict[Hashable, list[Score]] = {}
    for score in graph.held_out_scores:
        honest.setdefault((score.site, score.when.calls), []).append(score)
    for score in graph.scores:
        training, claim = score.training, score.data.claim
        if training is None or score.is_cross_validation or training.model.final.facts.is_dummy:
            continue
        if score.held_out is None or (claim and score.how is How.EXPORT and training.site == claim.site):
            others = honest.get((score.site, score.when.calls), [])
            if claim and are_one_part(training.features, score.data) and not _may_be_other_version(score, others):
                yield _mistaken_identity(training, score, claim)
        elif score.how is not How.PREDICTED and is_possible(score.when.condition):
            yield from map(unless_inside_a_library, _overlaps(graph, training, score))


def _may_be_other_version(score: Score, honest: list[Score]) -> bool:
    """The same call also scores held-out rows. Only a data set that an option loads anew is surely another."""
    is_loaded_anew = score.data.rows.parent is None and score.data.rows.given_as is Role.TRAIN
    return any(not is_loaded_anew or each.when.can_meet(score.when) for each in honest)


def _misnamed_scores(graph: Graph) -> Iterator[Leak]:
    """A second pass over the training rows is reported as held out, and no held-out rows are ever scored."""
    if any(score.how is not How.EXPORT for score in graph.held_out_scores):
        return
    for score, claim in graph.claims:
        training = score.training
        if training is None or score.data.claim or score.when.in_library:
            continue
        if type(score.data.sequence) is Lost and score.data.grain is Grain.ALL and training.model.kind is Kind.NETWORK:
            continue  # a network over a graph is always given all of it
        is_own_pass = not score.when.loops or score.when.loops[-1] not in training.when.loops[-1:]
        is_sole = all(other.rows is score.rows for other, named_as in graph.claims if named_as is claim)
        if is_own_pass and is_sole and are_the_same(training.features, score.data):
            yield _misnamed_score(training, score, claim)


def _scores_of_stored_models(graph: Graph) -> Iterator[Leak]:
    """A program that only evaluates has to get the training run's test rows back."""
    only_evaluates = graph.is_whole_program and not graph.trainings and not graph.may_train_unseen
    for score in graph.held_out_scores if only_evaluates else ():
        division = score.division
        is_stored = score.model is not None and STORED in score.model.slots
        if division and division.is_unseeded and is_stored and score.is_explicit and not score.when.in_library:
            yield _split_anew(division, score)
    for score in {each.training: each for each in reversed(graph.scores) if each.held_out is None}.values():
        training = score.training
        if training and _is_scored_on_all_rows_later(graph, training, score):
            message = f"{training.model.label} is scored on all of {named(score.data)}, its training rows included"
            story = ((training.site, "after it was trained on a part of them here"),)
            advice = "save the test rows with the model, and score those"
            yield Leak(score.site, "warning", message, advice, "scored here", story, training, score, remedy="")


def _cut_and_kept(graph: Graph) -> Iterator[Leak]:
    """Held-out rows are cut from the training table, and then each of the two becomes a data set as it is."""
    for held in graph.wrapped:
        cuts = ancestors(held.data.history, Division, held.when.condition)[-1:]
        if held.data.rows.role is Role.TRAIN or not cuts or cuts[0].call is not None:
            continue
        alike = (each for each in graph.wrapped if each.kind == held.kind and each.when.can_meet(held.when))
        trained = [each for each in alike if each.data.rows.role is Role.TRAIN]
        is_kept_whole = all(each.data.sequence == cuts[0].data.sequence for each in trained)
        if trained and held.data.variable and is_kept_whole and not _is_cut_again(graph, trained[0]):
            message = f"{named(held.data)} is cut from {named(trained[0].data)}, all of which is still trained on"
            advice, label = "leave these rows out of the training set", "taken from the training rows here"
            story = (trained[0].site, "all rows are used for training here"), (held.site, "and these are to be scored")
            yield Leak(cuts[0].site, "warning", message, advice, label, story, cuts[0], remedy="")


def _is_cut_again(graph: Graph, training_set: Wrapping) -> bool:
    """Whether the training set is then divided, or no model is trained at all."""
    later = (each for each in graph.divisions if each.order > training_set.when.order)
    return not graph.trainings or any(within(each.data.rows, training_set.data.rows) for each in later)


def _split_anew(division: Division, score: Score) -> Leak:
    message = f"the split has no seed, so a model from another run has seen most of {test_set_of(score)}"
    advice, story = "give the split one seed in both runs, or save it with the model", to_score(score, TOO_GOOD)[-1:]
    return Leak(division.site, "warning", message, advice, "split anew here", story, division, score, remedy="")


def _is_scored_on_all_rows_later(graph: Graph, training: Training, score: Score) -> bool:
    """Whether another stage loads the model, and its only scores are on the rows that the first one split."""
    is_other_stage = _program_of(score) != _program_of(training)
    if not is_other_stage or training.rows.parent is not score.rows or not training.rows.is_divided:
        return False
    return score.is_explicit and all(_program_of(each) != _program_of(score) for each in graph.held_out_scores)


def _program_of(operation: Operation) -> str:
    return next(iter(operation.when.calls), operation.site).unit.path


def _overlaps(graph: Graph, training: Training, score: Score) -> Iterator[Leak]:
    fits = [(each, each.features) for each in fits_behind(score) if not is_of_another_version(graph, each, score)]
    tunings = [] if score.on_folds else signals(training.model.node, Tuning)
    searches = [
        (each.search, each.data) for each in tunings if each.order <= training.order and each.when.can_meet(score.when)
    ]
    if found := next((each for each in (*fits, *searches) if has_seen(*each, score)), None):
        yield _leak(*found, score)
    elif starts_with_training_rows(training, score):
        yield _slices_overlap(training, score, training.model.facts.is_guess)
    if keeps_weights_across_folds(training, score):
        message = f"{training.model.label} is built once, so in each fold it remembers the rows that it is scored on"
        severity = error_unless_guessed(score, training.model.facts.is_guess)
        advice, story = "build a new model inside the loop", to_score(score, TOO_GOOD)
        yield Leak(training.site, severity, message, advice, "fitted here", story, training, score, remedy="")


def _slices_overlap(training: Training, score: Score, is_guess: bool) -> Leak:
    scored = named(score.data, "the held-out part")
    message = f"the slices overlap, so {training.model.label} is trained on rows of {scored}"
    story = (training.site, "fitted here"), to_score(score, TOO_GOOD)[-1]
    severity, site = error_unless_guessed(score, is_guess), (score.division or training).site
    return Leak(site, severity, message, "start it where the training slice ends", "cut here", story, training, score)


def _mistaken_identity(training: Training, score: Score, claim: Binding) -> Leak:
    name = f"`{claim.name}`" if guesses.role_of(claim.name) in (Role.VALIDATION, Role.TEST) else "the validation set"
    message = f"{name} holds the very rows that {training.model.label} is trained on"
    advice, label = "build it from the held-out rows", "built from the training rows here"
    story: Story = () if score.how is How.EXPORT else ((training.site, "trained here"), (score.site, TOO_GOOD))
    story = *_where_gathered(score.data, claim.site, "from this loader"), *story
    return Leak(claim.site, "warning", message, advice, label, story, training, score, remedy="")


def _where_gathered(table: Table, shown: Site, label: str) -> Story:
    at = table.gathered_at
    return ((at, label),) if at and at.statement is not shown.statement else ()


def _misnamed_score(training: Training, score: Score, claim: Binding) -> Leak:
    loop = score.data.loop
    message = (
        f"`{claim.name}` is computed on {named(score.data, 'the rows')}, which {training.model.label} is trained on"
    )
    story = (training.site, "trained here"), (claim.site, TOO_GOOD)
    site, label = (loop.site, "the training rows are gone through here") if loop else (score.site, "scored here")
    return Leak(site, "warning", message, "compute it on the held-out rows", label, story, training, score, remedy="")


def _leak(training: Training, seen: Table, score: Score) -> Leak:
    if score.division and score.division.is_unseeded and _program_of(score.division) != _program_of(training):
        is_own_split = score.division in ancestors(seen.history, Division)
        if not is_own_split and not within(score.rows, seen.rows):
            return _split_anew(score.division, score)
    model, rows, held = training.model.label, named(seen), score.held_out
    scored = named(score.data, "the held-out part") if score.data.variable != seen.variable else "the held-out part"
    is_lost = type(seen.sequence) is Lost and not covers(seen.rows, score.rows)
    verb = "fitted" if training in fits_behind(score) else "tuned"
    is_guess, site, label = training.model.facts.is_guess or is_lost, training.site, f"{verb} here"
    story = to_score(score, TOO_GOOD)
    if isinstance(seen.rows, Portion) and seen.rows.may_be_all and score.division:
        message, advice = f"the training set keeps all rows, those of {scored} too", "leave these rows out of it"
        site, label, story = score.division.site, "taken from the training rows here", ((site, label), story[-1])
        is_guess = True
    elif held and within(seen.rows, held):
        message, advice = (
            f"{model} is fitted on {rows}, the very rows that it is scored on",
            "fit it on the training part",
        )
    elif any(isinstance(rows, Reshuffled) for rows in seen.rows.lineage()) and score.division:
        message = f"the rows are shuffled anew each time that they are read, so {model} is also trained on {scored}"
        advice = "pass `reshuffle_each_iteration=False` to `shuffle`, or shuffle the training part after the split"
        site, label, story = score.division.site, "split here", ((site, label), story[-1])
    elif miscount := next(iter(ancestors(seen.history, Miscount)), None):
        part, whole = named(miscount.part, "the training part"), named(miscount.whole)
        message = f"positions within {part} pick from all of {whole}, so {model} is fitted on rows of {scored}"
        severity, story = error_unless_guessed(score, is_guess), ((site, label), story[-1])
        return Leak(
            miscount.site,
            severity,
            message,
            f"pick the rows from {part}",
            "picked here",
            story,
            training,
            score,
            remedy="",
        )
    elif are_cut_across(seen.rows, score.rows):
        return _slices_overlap(training, score, is_guess)
    elif not covers(seen.rows, score.rows):
        message = f"{model} is {verb} on one split and scored on another, so it has seen some rows of {scored}"
        advice = "score it on the test part of its own split, or fit it again after the new split"
    else:
        message, advice = (
            f"{model} is {verb} on all of {rows}, which includes {scored}",
            "fit it on the training part only",
        )
        if held and not held.is_divided and score.division and seen.rows.purpose is Role.TRAIN:
            site, label, story = score.division.site, "taken from the training rows here", ((site, label), story[-1])
            advice = "leave these rows out of the training set"
        else:
            story = *_where_gathered(seen, site, "on the rows that are put together here"), *story
    return Leak(site, error_unless_guessed(score, is_guess), message, advice, label, story, training, score)
