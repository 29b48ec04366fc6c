"""A model is scored on held-out rows that it was fitted on.

## What it finds

A model that is fitted or searched on all rows, fitted on the test part, or trained on one split and scored on a
different split of the same data. Also a network that is built once outside a loop over folds, and so keeps what it
learned from the other folds. A validation or test loader that is built from the training set is a warning, since only
its name says what it is for.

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

from leakcheck.domain.graph import Graph, Wrapping
from leakcheck.domain.lineage import Loop, Operation, ancestors, signals
from leakcheck.domain.models import STORED, Kind
from leakcheck.domain.operations import Division, How, Score, Training, Tuning
from leakcheck.domain.rows import (
    Overlap,
    Portion,
    Reordered,
    Reshuffled,
    Role,
    Rows,
    Side,
    Window,
    are_cut_across,
    covers,
    overlap,
    related,
    within,
)
from leakcheck.domain.tables import Form, Grain, Lost, Table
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
from leakcheck.workspace.syntax import Site

REMEDY = "learn-from-training-rows"


def check(graph: Graph) -> Iterator[Leak]:
    yield from _misnamed_scores(graph)
    yield from _scores_of_stored_models(graph)
    yield from _cut_and_kept(graph)
    honest = {(score.site, score.when.calls) for score in graph.held_out_scores}
    for score in graph.scores:
        training, claim = score.training, score.data.claim
        if training is None or score.is_cross_validation:
            continue
        if score.held_out is None or (claim and score.how is How.EXPORT and training.site == claim.site):
            is_honest = (score.site, score.when.calls) in honest
            if claim and _are_one_part(training.features, score.data) and not is_honest:
                yield _mistaken_identity(training, score, claim)
        elif score.how is not How.PREDICTED:
            yield from map(unless_inside_a_library, _overlaps(graph, training, score))


def _misnamed_scores(graph: Graph) -> Iterator[Leak]:
    """A second pass over the training rows is reported as held out, and no held-out rows are ever scored."""
    if any(score.how is not How.EXPORT for score in graph.held_out_scores):
        return
    for score, claim in graph.claims:
        training = score.training
        if training is None or score.data.claim or score.when.in_library:
            continue
        is_own_pass = not score.when.loops or score.when.loops[-1] not in training.when.loops[-1:]
        is_sole = all(other.rows is score.rows for other, named_as in graph.claims if named_as is claim)
        if is_own_pass and is_sole and _are_the_same(training.features, score.data):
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
        if trained and is_kept_whole and not _is_cut_again(graph, trained[0]):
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
    fits = [(each, each.features) for each in fits_behind(score) if not _is_of_another_version(graph, each, score)]
    searches = [] if score.on_folds else [(each.search, each.data) for each in signals(training.model.node, Tuning)]
    if found := next((each for each in (*fits, *searches) if _has_seen(*each, score)), None):
        yield _leak(*found, score)
    if _keeps_weights_across_folds(training, score):
        message = f"{training.model.label} is built once, so in each fold it remembers the rows that it is scored on"
        severity = error_unless_guessed(score, training.model.facts.is_guess)
        advice, story = "build a new model inside the loop", to_score(score, TOO_GOOD)
        yield Leak(training.site, severity, message, advice, "fitted here", story, training, score, remedy="")


def _is_of_another_version(graph: Graph, training: Training, score: Score) -> bool:
    """Options pick one of several splits, we lost which go together, and the same fit also has this split's rows."""
    if within(score.rows, training.rows) or not related(score.rows, training.rows):
        return False
    place = training.site, training.when.calls, training.when.loops
    versions = (each.rows for each in graph.trainings if (each.site, each.when.calls, each.when.loops) == place)
    return not within(training.rows, score.rows) and any(
        related(rows, score.rows) and overlap(rows, score.rows) is Overlap.NO for rows in versions
    )


def _are_one_part(trained: Table, scored: Table) -> bool:
    """A graph's mask picks the same nodes of every table that it is applied to."""
    is_one_mask = trained.rows is scored.rows and isinstance(trained.rows, Portion) and trained.rows.key is Role.TRAIN
    return trained.sequence == scored.sequence or (is_one_mask and trained.grain is scored.grain is Grain.ALL)


def _are_the_same(trained: Table, scored: Table) -> bool:
    is_one_variable = (
        trained.rows is scored.rows and trained.variable is not None and trained.variable == scored.variable
    )
    return is_one_variable or trained.sequence == scored.sequence


def _has_seen(training: Training, seen: Table, score: Score) -> bool:
    held = score.held_out
    if held is None or overlap(seen.rows, score.rows) is not Overlap.YES or _is_too_unsure(training, seen, score, held):
        return False
    if within(seen.rows, held):
        return _is_fitted_on_the_part(training, seen, score, held)
    if _may_be_apart(training, seen, score, held):
        return False
    has_labels = training.target is not None or seen.form in (Form.DATASET, Form.LOADER) or score.how is How.EXPORT
    if held.is_divided:
        return has_labels or training.model.final.kind is not Kind.NETWORK
    # A few of the training rows are often predicted to show how a model behaves.
    is_own_cut = not covers(seen.rows, score.rows)
    return (
        ((held.is_named or is_own_cut) and has_labels)
        or score.data.claim is not None
        or _is_complement(seen.rows, held)
    )


def _is_too_unsure(training: Training, seen: Table, score: Score, held: Rows) -> bool:
    """The score or the model's training is only supposed, or the model may be no model at all."""
    if score.how is How.EXPORT:
        own = ancestors(seen.history, Division)[-1:]
        is_other_split = score.division and any(each.site.top is not score.division.site.top for each in own)
        if training.call is None and is_other_split:
            return True  # parts of two splits are only shown, or handed on
        keeps_all = isinstance(seen.rows, Portion) and seen.rows.may_be_all
        return not (isinstance(held, Side | Window) and (keeps_all or isinstance(seen.rows, Side | Window)))
    is_other_model = (
        score.prediction is not None and score.prediction.training is None and training.model is not score.model
    )
    return is_other_model or (training.model.facts.is_guess and training.target is None and not training.is_warm)


def _is_fitted_on_the_part(training: Training, seen: Table, score: Score, held: Rows) -> bool:
    is_one_call = score.prediction is not None and score.prediction.site == training.site
    is_its_loss = seen.grain is Grain.BATCH and seen.loop is score.data.loop and not held.is_divided
    if is_one_call or is_its_loss or Role.TRAIN in (seen.rows.purpose, guesses.role_of(seen.variable or "")):
        return False
    is_shown = held.is_divided or seen.grain is Grain.BATCH or not training.is_warm
    return is_shown and (not isinstance(held, Portion) or training.target is not None)


def _may_be_apart(training: Training, seen: Table, score: Score, held: Rows) -> bool:
    """Where we lost how either side's rows are picked, the two may well be apart."""
    if not held.is_divided and (training.when.in_library or score.when.in_library):
        return True  # a large package is followed too sparingly for a cut by hand to be certain
    is_inside = covers(seen.rows, score.rows)
    if not is_inside and not _are_two_splits(seen, score):
        return True
    # Whatever a lost step kept of one split's training part, much of that is in another split's test part.
    was_split = not is_inside and training is score.training
    was_split |= score.division is not None and score.division.data.sequence == seen.sequence
    between = [rows for rows in score.rows.lineage() if not within(seen.rows, rows)]
    if (type(seen.sequence) is Lost and not was_split) or any(isinstance(rows, Portion) for rows in between):
        return True
    # A network over a graph predicts all nodes, and we lost which of them its loss is taken on.
    is_whole_graph = seen.grain is Grain.ALL and score.prediction and score.prediction.features.rows is seen.rows
    return training.model.final.kind is Kind.NETWORK and bool(is_whole_graph)


def _are_two_splits(seen: Table, score: Score) -> bool:
    """Cuts by hand of the same rows are seldom known well enough."""
    trained, splits, other = seen.rows, ancestors(seen.history, Division)[-1:], score.division
    if other and any((each.site, each.when.calls) == (other.site, other.when.calls) for each in splits):
        return False  # two versions of one split, under options that we lost
    if (isinstance(trained, Portion) and trained.may_be_all) or are_cut_across(trained, score.rows):
        return True
    own, others = {*trained.lineage()}, {*score.rows.lineage()}
    orders = [{rows.parent for rows in a if isinstance(rows, Window)} - b for a, b in ((own, others), (others, own))]
    if all(any(isinstance(rows, Reordered) and rows.is_unseeded for rows in each) for each in orders):
        return True
    return any(isinstance(rows, Side) for rows in own ^ others)


def _is_complement(trained: Rows, held: Rows) -> bool:
    return trained.parent is held.parent or (held.role is not None and trained.role is Role.TRAIN and trained.is_named)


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
    elif are_cut_across(seen.rows, score.rows):
        message, advice = (
            f"the slices overlap, so {model} is trained on rows of {scored}",
            "start it where the training slice ends",
        )
        site, label, story = (score.division or training).site, "cut here", ((site, label), story[-1])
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


def _keeps_weights_across_folds(training: Training, score: Score) -> bool:
    folds = [loop for loop in training.when.loops if loop in score.when.loops and _is_over_folds(loop, training, score)]
    is_walking_forward = (
        score.division is not None
        and score.division.call is not None
        and not score.division.by_row
        and not score.division.keeps_groups
    )
    return training.is_warm and not is_walking_forward and any(loop not in training.restarts_in for loop in folds)


def _is_over_folds(loop: Loop, training: Training, score: Score) -> bool:
    """By a splitter, or by hand: the same rows are divided anew on each pass, and not into past and future."""
    division, held = score.division, score.held_out
    if loop.over_folds or division is None or held is None:
        return loop.over_folds
    if isinstance(held, Side) and held.partition.folds and loop not in division.when.loops:
        return guesses.is_fold(loop.names)  # the folds were made beforehand
    if loop not in division.when.loops or not related(training.rows, held) or loop in held.root.passes:
        return False
    is_around = training.rows.root is not held.root
    return guesses.is_fold(loop.names) or (loop in division.varies and (is_around or division.at_random))
