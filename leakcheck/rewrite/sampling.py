"""Let the rows pass a resampling as they are, and resample what each model is trained on."""

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import Division, Resampling, Training
from leakcheck.domain.rows import Masked, within
from leakcheck.domain.tables import Table
from leakcheck.domain.values import NONE, Axes, Const, List, is_none
from leakcheck.libraries.learning.estimators import members
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.folds import data_of, put_in_pipeline
from leakcheck.rewrite.forward import targets_of
from leakcheck.rewrite.layouts import CONVERSIONS, PICKS_ROWS, ROW_BY_ROW, Container
from leakcheck.rewrite.record import bare, inputs, is_split, require, results
from leakcheck.rewrite.relearning import CLASSES, is_of_held_out_rows
from leakcheck.rewrite.writer import Writer, relabels

BY_HAND = '''
def {name}(X, y):
    """Draw from each class at its rate, among these rows only."""
    labels = {np}.asarray(y)
    rows = {np}.flatnonzero(~{np}.isin(labels, list({rates})))
    for label, rate in {rates}.items():
        own = {np}.flatnonzero(labels == label)
        rows = {np}.sort({np}.append(rows, {resample}(own, n_samples=round(rate * len(own)), {options})))
    return {take}(X, rows), {take}(y, rows)

# Only the rate is taken here. The training rows are drawn later.
'''
NEEDS = {"np": "numpy", "resample": "sklearn.utils.resample", "take": "sklearn.utils._safe_indexing"}
KEEPS_VALUES = PICKS_ROWS | set("values to_numpy array asarray copy Series DataFrame concat reset_index pop".split())
KEEPS_VALUES |= {"train_test_split", "iloc", "loc", "rename", "select_dtypes", "__setattr__"}
KEEPS_NUMBERS = KEEPS_VALUES | {*CLASSES, *"__setitem__ toarray log log1p sqrt tanh mean std min max normalize".split()}
WEIGHTS = "class_weight", "scale_pos_weight"
ONE_CLASS = "it doesn't draw a given number of rows from one class, to stack them on the other classes"


class Sampler(NamedTuple):
    function: Callable[[Use], str]
    """Writes, at some place, what takes features and labels and gives them resampled."""
    step: Callable[[Use], str]
    check: Callable[[Use, Use], object]
    """Declines unless it can take these features and labels."""


def repair(writer: Writer, remedy: Remedy) -> None:
    record, cause = writer.record, remedy.cause
    if not isinstance(cause, Resampling) or ("passed", cause) in writer.editor.memo:
        return
    step = record.step(cause)
    is_alone = len(record.steps_at[cause.site.node]) == 1 and writer.is_private(cause.site)
    require(is_alone, "the same code also resamples other data")
    trainings = [each for each in record.graph.trainings if cause in record.behind(each.features)]
    if not trainings and is_of_held_out_rows(remedy):
        pass_through(writer, step)
        return
    later_uses.check_row_counts(record, cause, is_passed_through=True)
    weights = [m.slots.get(name, NONE) for each in trainings for m in members(each.model) for name in WEIGHTS]
    is_fixed = all(type(each) is Const or type(each.fingerprint) is frozenset for each in weights)
    require(is_fixed, "the classes' weights may be computed from the resampled rows")
    sampler = _of_library(writer, cause, step) if cause.sampler else _by_hand(writer, cause)
    for each in (*trainings, *(score.division for score in remedy.scores if score.training is None)):
        _resample_for(writer, require(each), cause, sampler)


def pass_through(writer: Writer, step: Step) -> None:
    """Have a call that draws or shuffles rows give them as they are."""
    record, editor, site = writer.record, writer.editor, step.call.site
    given = [each for each in record.parts_of(record.use_of(step)) if type(each.value) in (Table, List)]
    require(len(given) == len(results(step)), "what it draws from is not written out")
    layouts = [writer.layouts.at(use) for use in given]
    is_renumbered = type(step.receiver) is Model and any(
        e.container is Container.PANDAS and e.numbering != e.order for e in layouts
    )
    endings = [
        ".reset_index(drop=True)" if is_renumbered and e.container is Container.PANDAS else ".copy()" for e in layouts
    ]
    text = ", ".join(editor.atom(use.site) + ending for use, ending in zip(given, endings, strict=True))
    is_same = text == ", ".join(f"{store.name}.copy()" for store in record.stores_by[site.statement])
    if (
        is_same
        and not record.blocks(site)
        and not any(record.is_changed(e, step.when.order + 1, sys.maxsize) for e in results(step))
    ):
        editor.delete(site)
    else:
        editor.replace(
            site, text if getattr(site.statement, "value", None) is site.node or len(given) == 1 else f"({text})"
        )


def _of_library(writer: Writer, cause: Resampling, step: Step) -> Sampler:
    model, receiver = require(cause.sampler), writer.record.owner(step)
    later_uses.check_step(model)
    is_general = not model.parts and model.label not in ("SMOTENC", "SMOTEN", "FunctionSampler")
    require(is_general, f"{model.label} is set up for the columns as they are here")
    drawn = writer.layouts.of(results(step)[0], step.when.order + 1)
    pass_through(writer, step)

    def check(data: Use, labels: Use) -> None:
        require(not writer.record.undecided(step, data), "the rows are resampled under a condition")
        is_known = all(writer.layouts.at(each).is_within(drawn) for each in (data, labels))
        require(is_known, "the rows change on the way, and may no longer suit the sampler")
        _check_suited(writer, step, data, labels)

    return Sampler(
        lambda at: f"{writer.restate(receiver, at)}.fit_resample", lambda at: writer.restate(receiver, at), check
    )


def _check_suited(writer: Writer, sampling: Step, data: Use, labels: Use) -> None:
    """A sampler takes a table of numbers and one column of classes. It must still get those, if it runs later."""
    record, reason = writer.record, "the %s change after they are resampled, and may no longer suit the sampler"
    only_copies = getattr(sampling.receiver, "label", "").startswith("Random")
    allowed = KEEPS_NUMBERS | (ROW_BY_ROW - CONVERSIONS if only_copies else set())
    for step in record.leading_to(data, sampling.when.order):
        keys = [each for key in step.call.args[:1] if type(key) is Axes for each in key.keys]
        is_numeric = bare(step) in allowed or type(step.receiver) is Model or step.name[0].isupper()
        require(is_numeric and not any(map(is_none, keys)), reason % "features")
    require(getattr(data.value, "name", None) is None, reason % "features")
    old, new = (getattr(each, "value", None) for each in (record.argument(sampling, "y"), labels))
    is_same = type(old) is type(new) is Table and (
        (old.origin, old.name) == (new.origin, new.name) or (old.name and old.name == new.name)
    )
    for step in record.leading_to(labels, sampling.when.order):
        is_column = any(getattr(each, "name", None) for each in (step.result, step.receiver) if type(each) is Table)
        is_same = is_same and (
            bare(step) in ((KEEPS_VALUES | {"map", "replace", "ravel"}) if is_column else KEEPS_NUMBERS)
            or relabels(step)
        )
    require(is_same, reason % "labels")


def _by_hand(writer: Writer, cause: Resampling) -> Sampler:
    record, editor, draws = writer.record, writer.editor, _draws_beside(writer, cause)
    first, options = record.before(draws[0].site, draws[0].when), set()
    rates, name = (editor.fresh(wish, cause.site, cause.site) for wish in ("rates", "rebalance"))
    for draw in draws:
        step, rows = record.step(draw), draw.data.rows
        equals = rows.mask.equals if isinstance(rows, Masked) and not rows.mask.negated else None
        label = equals[0] if type(equals) is tuple else None
        count, seed = record.argument(step, "n" if step.receiver else "n_samples"), record.argument(step, "seed")
        is_plain = step.call.keywords.keys() <= {"n", "n_samples", "replace", "random_state"} and not record.undecided(
            step, first
        )
        count = require(count if is_plain and isinstance(label, str | int | float) else None, ONE_CLASS)
        rate = f"{editor.atom(count.site)} / len({writer.twice(record.operand(step))})"
        editor.insert_before(
            draw.site, f"{rates} = {{{label!r}: {rate}}}" if draw is draws[0] else f"{rates}[{label!r}] = {rate}"
        )
        options.add(f"replace={draw.copies}" + (f", random_state={writer.restate(seed, first)}" if seed else ""))
        for other in record.named({"index", "values", "to_numpy", "array"}):
            is_read = any(
                getattr(each, "sequence", None) == getattr(step.result, "sequence", 0) for each in inputs(other)
            )
            require(not is_read, "other code relies on which rows were drawn")
        editor.memo["passed", draw] = True
        pass_through(writer, step)
    needs = {key: writer.imported(each, first) for key, each in NEEDS.items()}
    editor.insert_before(
        first.site, *BY_HAND.format(name=name, rates=rates, options=max(options), **needs).splitlines()
    )
    masks = (require(writer.layouts.at(record.operand(record.step(draw))).cut, ONE_CLASS) for draw in draws)
    columns = {getattr(value, "name", None) for mask in masks for value in mask.call.args[:1]}

    def check(data: Use, labels: Use) -> None:
        reason = "the labels change after the rows are drawn, so the class can't be found again"
        require(
            {getattr(labels.value, "name", None)} == columns and writer.traced_column(labels, first, reason)[1], reason
        )

    def function(place: Use) -> str:
        return writer.reach(name, first, place, "")

    return Sampler(
        function,
        lambda at: f"{writer.imported('imblearn.FunctionSampler', at)}(func={function(at)}, validate=False)",
        check,
    )


def _draws_beside(writer: Writer, cause: Resampling) -> list[Resampling]:
    """The draws that end in one table with this one. It must have nothing but different classes of the same rows."""
    record, whole = writer.record, cause.data.rows.parent
    stacks = [each for each in record.named({"concat", "append"}) if cause in record.behind(each.result)]
    stack = min(require(stacks, ONE_CLASS), key=lambda each: each.when.order)
    listed = stack.call.values[0]
    parts = [stack.receiver, listed] if stack.receiver else list(listed.items) if type(listed) is List else [listed]
    classes = {
        next((r for r in each.rows.lineage() if r.parent is whole), None) if type(each) is Table else None
        for each in parts
    }
    require(len(classes) == len(parts) and all(isinstance(r, Masked) and r.mask.equals for r in classes), ONE_CLASS)
    draws = [
        each for each in record.behind(stack.result) if isinstance(each, Resampling) and each.data.rows.parent is whole
    ]
    return sorted(draws, key=lambda each: each.order)


def _resample_for(writer: Writer, user: Training | Division, cause: Resampling, sampler: Sampler) -> None:
    """Behind the last split if its training part isn't divided again, and otherwise at the fit."""
    record, editor = writer.record, writer.editor
    last = user if isinstance(user, Division) else next(reversed(ancestors(user.features.history, Division)), None)
    divided = [
        each.data.rows for each in record.graph.divisions if len(each.parts) > 1 and cause in record.behind(each.data)
    ]
    if last and last.order > cause.order and not any(within(rows, last.parts[0]) for rows in divided):
        split = record.step(last)
        if is_split(split) and len(targets := targets_of(writer, split)) == 4:
            both = f"{editor.text(targets[0])}, {editor.text(targets[2])}"
            for _, data, _ in _runs(writer, split, cause, sampler):
                editor.insert_after(last.site, f"{both} = {sampler.function(data)}({both})")
            return
    is_fit = isinstance(user, Training) and user.model.final.kind is not Kind.NETWORK
    require(is_fit, "the training rows go to code in which they can't be resampled")
    site, steps = user.site, lambda place: [sampler.step(place)]
    for step, data, labels in _runs(writer, record.step(user), cause, sampler):
        if any(score.is_cross_validation and score.site == site for score in record.graph.scores):
            put_in_pipeline(writer, step, steps, samples=True, is_custom=not cause.sampler, is_prepared=False)
            continue
        is_alone = editor.memo.setdefault(("balanced", site.statement), site) == site
        is_alone &= (
            isinstance(site.statement, cst.BaseSmallStatement) and data.scope is record.before(site, step.when).scope
        )
        require(is_alone and len(step.call.values) == 2, "a fit takes more arguments, or has no statement of its own")
        is_by_row = any(each.name in later_uses.BY_ROW for each in record.methods[step.receiver])
        require(not is_by_row, "later code matches the model with the rows that it was fitted on")
        new = [editor.fresh(wish, cause.site, site) for wish in ("X_balanced", "y_balanced")]
        editor.insert_before(
            site, f"{', '.join(new)} = {sampler.function(data)}({writer.text(data)}, {writer.text(labels)})"
        )
        editor.replace(data.site, new[0])
        editor.replace(labels.site, new[1])


def _runs(writer: Writer, call: Step, cause: Resampling, sampler: Sampler) -> Iterator[tuple[Step, Use, Use]]:
    """Each run of a split or a fit, with its features and labels."""
    record = writer.record
    for step in record.steps_at[call.call.site.node]:
        data, labels = (record.argument(step, 0), record.argument(step, 1)) if is_split(step) else data_of(writer, step)
        data, labels = require(data), require(labels, "the labels are not given apart from the features")
        is_own = cause in record.behind(data.value) and writer.is_private(step.call.site)
        require(is_own, "the same code also trains on other data")
        sampler.check(data, labels)
        yield step, data, labels
