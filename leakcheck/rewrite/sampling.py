"""Let the rows pass a resampling as they are, and resample what each model is trained on."""

from collections.abc import Callable
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Division, Resampling, Training, readings
from leakcheck.domain.rows import Masked, within
from leakcheck.domain.tables import Table
from leakcheck.domain.values import List
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.folds import data_of, put_in_pipeline
from leakcheck.rewrite.layouts import Container
from leakcheck.rewrite.moving import part_names
from leakcheck.rewrite.recipes import check_sampler
from leakcheck.rewrite.record import Decline, bare, is_split
from leakcheck.rewrite.relearning import step_use
from leakcheck.rewrite.writer import Writer

BY_HAND = '''\
def {name}(X, y):
    """Draw each class at the rate that the whole table was drawn at, but from these rows only."""
    labels = {np}.asarray(y)
    rows = {np}.flatnonzero(~{np}.isin(labels, list({rates})))
    for label, rate in {rates}.items():
        own = {np}.flatnonzero(labels == label)
        rows = {np}.append(rows, {resample}(own, n_samples=round(rate * len(own)){options}))
    return {take}(X, {np}.sort(rows)), {take}(y, {np}.sort(rows))
'''


class Sampler(NamedTuple):
    function: Callable[[Use], str]
    """Writes, at some place, what takes features and labels and gives them resampled."""
    step: Callable[[Use], str]
    check: Callable[[Use, Use], None]
    """Declines unless it can take these features and labels."""


def repair(writer: Writer, remedy: Remedy) -> None:
    record, cause = writer.record, remedy.cause
    if not isinstance(cause, Resampling) or ("passed", cause) in writer.editor.memo:
        return
    step = record.step(cause)
    if len(record.steps_at[cause.site.node]) > 1 or not writer.is_private(cause.site):
        raise Decline("the same code also resamples other data")
    trainings = [each for each in record.graph.trainings if cause in record.behind(each.features)]
    if not trainings and all(score.held_out and within(cause.data.rows, score.held_out) for score in remedy.scores):
        _pass_through(writer, step)
        return
    later_uses.check_row_counts(record, cause)
    sampler = _of_library(writer, cause, step) if cause.sampler else _by_hand(writer, cause)
    exported = [score.division for score in remedy.scores if score.training is None and score.division]
    for each in (*trainings, *exported):
        _resample_for(writer, each, cause, sampler)


def _pass_through(writer: Writer, step: Step) -> None:
    record, editor, site = writer.record, writer.editor, step.call.site
    given = [record.operand(step), *filter(None, [record.argument(step, "y")] if type(step.receiver) is Model else [])]
    if type(step.receiver) is not Model and len([each for each in step.call.values if type(each) is Table]) > (
        step.receiver is None
    ):
        raise Decline("several tables are drawn from at once")
    texts = []
    for use in given:
        layout = writer.layouts.at(use)
        is_renumbered = (
            type(step.receiver) is Model and layout.container is Container.PANDAS and layout.numbering != layout.order
        )
        texts.append(editor.atom(use.site) + (".reset_index(drop=True)" if is_renumbered else ".copy()"))
    names = [store.name for store in record.stores_at[site.statement]]
    is_changed = any(
        record.is_changed(each, step.when.order, len(record.uses) * 99) for each in getattr(step.result, "items", ())
    )
    if texts == [f"{name}.copy()" for name in names] and not is_changed and not record.blocks(site):
        editor.delete(site)
    else:
        editor.replace(
            site,
            ", ".join(texts)
            if getattr(site.statement, "value", 0) is site.node or len(texts) == 1
            else f"({', '.join(texts)})",
        )


def _of_library(writer: Writer, cause: Resampling, step: Step) -> Sampler:
    if check_sampler(step).parts or cause.label in ("SMOTENC", "SMOTEN", "FunctionSampler"):
        raise Decline(f"{cause.label} is set up for the columns as they are here")
    receiver = writer.record.part(step, step.call.site.node.func.value)  # type: ignore[attr-defined]
    drawn = writer.layouts.of(step.result.items[0], step.when.order + 1)  # type: ignore[attr-defined]
    _pass_through(writer, step)

    def check(data: Use, labels: Use) -> None:
        if writer.record.undecided(step, data):
            raise Decline("the rows are resampled under a condition")
        if not all(writer.layouts.at(each).is_within(drawn) for each in (data, labels)):
            raise Decline("the rows change on the way, and may no longer suit the sampler")

    return Sampler(
        lambda at: writer.restate(receiver, at) + ".fit_resample", lambda at: writer.restate(receiver, at), check
    )


def _by_hand(writer: Writer, cause: Resampling) -> Sampler:
    record, editor, whole = writer.record, writer.editor, cause.data.rows.parent
    draws = sorted(
        (
            each
            for each in writer.causes
            if isinstance(each, Resampling)
            and each.data.rows.parent is whole
            and each.when.calls == cause.when.calls
            and _are_stacked(writer, cause, each)
        ),
        key=lambda each: each.order,
    )
    columns = {
        each.column.name
        for draw in draws
        for each in readings(draw.by_class or cause, cause.when.condition)
        if each.is_direct
    }
    if not draws or len(columns) != 1:
        raise Decline("it doesn't draw from one class of a table, to be stacked on the other classes")
    first = record.before(draws[0].site, draws[0].when)
    rates, name = (editor.fresh(wish, cause.site.node, cause.site) for wish in ("rates", "rebalance"))
    options = set()
    for draw in draws:
        step, rows = record.step(draw), draw.data.rows
        label = (
            rows.mask.equals[0]
            if isinstance(rows, Masked) and isinstance(rows.mask.equals, tuple) and not rows.mask.negated
            else None
        )
        count, seed = record.argument(step, "n" if step.receiver else "n_samples"), record.argument(step, "seed")
        known = {"n", "n_samples", "replace", "random_state"}
        if (
            not isinstance(label, str | int | float)
            or not count
            or not step.call.keywords.keys() <= known
            or record.blocks(draw.site) != record.blocks(cause.site)
            or draw.when.loops
        ):
            raise Decline("the code doesn't show which class is drawn, and how many of its rows")
        rate = f"{editor.atom(count.site)} / len({editor.text(record.operand(step).site)})"
        editor.insert_before(
            draw.site, f"{rates} = {{{label!r}: {rate}}}" if draw is draws[0] else f"{rates}[{label!r}] = {rate}"
        )
        options.add(f", replace={draw.copies}" + (f", random_state={writer.restate(seed, first)}" if seed else ""))
        editor.memo["passed", draw] = True
        _pass_through(writer, step)
    if len({each.split(", ")[1] for each in options}) > 1:
        options = {each for each in options if "replace=True" in each}
    libraries = {"np": "numpy", "resample": "sklearn.utils.resample", "take": "sklearn.utils._safe_indexing"}
    text = BY_HAND.format(
        name=name,
        rates=rates,
        options=min(options),
        **{key: writer.imported(each, first) for key, each in libraries.items()},
    )
    editor.insert_before(
        first.site,
        "",
        *text.splitlines(),
        "",
        "# Only the rate is taken here. The training rows are drawn after the split.",
    )

    def check(data: Use, labels: Use) -> None:
        if (
            record.undecided(first, data)
            or data.scope is not first.scope
            and (first.scope.parent or data.scope.path != first.scope.path)
        ):
            raise Decline("the rows are drawn under a condition, or in another function")
        if {getattr(labels.value, "name", None)} != columns or not writer.is_column(labels, first):
            raise Decline("the labels change after the rows are drawn, so the class can't be found again")

    return Sampler(
        lambda _: name,
        lambda at: f"{writer.imported('imblearn.FunctionSampler', at)}(func={name}, validate=False)",
        check,
    )


def _are_stacked(writer: Writer, cause: Resampling, other: Resampling) -> bool:
    """Whether both draws end in one table, beside nothing but other classes."""
    for step in writer.record.named({"concat", "append"}):
        listed = step.call.values[0] if step.call.values else None
        parts = [step.receiver, listed] if step.receiver else list(listed.items) if type(listed) is List else []
        if {cause, other} <= writer.record.behind(step.result) and all(type(each) is Table for each in parts):
            classes = [
                next((r for r in each.rows.lineage() if r.parent is cause.data.rows.parent), None) for each in parts
            ]  # type: ignore[union-attr]
            return all(isinstance(rows, Masked) and rows.mask.equals for rows in classes) and len(set(classes)) == len(
                parts
            )
    return False


def _resample_for(writer: Writer, user: Training | Division, cause: Resampling, sampler: Sampler) -> None:
    """Behind the last split if the training part isn't divided again, and otherwise at the fit."""
    record, editor = writer.record, writer.editor
    last = (
        user
        if isinstance(user, Division)
        else next(reversed(ancestors(user.features.history, Division, user.when.condition)), None)
    )
    if last and last.order > cause.order and is_split(split := record.step(last)) and len(split.call.args) == 2:
        is_divided = any(
            within(each.data.rows, last.parts[0]) and cause in record.behind(each.data) and len(each.parts) > 1
            for each in record.graph.divisions
        )
        if not is_divided:
            train, _, labels, _ = part_names(writer, split)
            for data, target in _checked(
                writer, split, cause, sampler, lambda each: (record.argument(each, 0), record.argument(each, 1))
            ):
                editor.insert_after(last.site, f"{train}, {labels} = {sampler.function(data)}({train}, {labels})")
            return
    step = record.step(user)
    if isinstance(user, Division) or user.model.final.kind.name == "NETWORK":
        raise Decline("the training rows leave for code in which they can't be resampled")
    is_folded = any(score.is_cross_validation and score.site == user.site for score in record.graph.scores)
    for each, (data, labels) in zip(
        record.steps_at[user.site.node],
        _checked(writer, step, cause, sampler, lambda each: data_of(writer, each)),
        strict=True,
    ):
        if is_folded:
            put_in_pipeline(writer, each, lambda at: [sampler.step(at)], samples=True, is_prepared=False)
        elif (
            len(each.call.values) > 2
            or data.scope is not record.before(user.site, each.when).scope
            or not isinstance(user.site.statement, cst.BaseSmallStatement)
        ):
            raise Decline("a fit takes more than features and labels")
        else:
            names = [editor.fresh(wish, cause.site.node, user.site) for wish in ("X_balanced", "y_balanced")]
            if editor.memo.setdefault(("balanced", user.site.statement), user.site.node) is not user.site.node:
                raise Decline("one statement fits several models")
            editor.insert_before(
                user.site,
                f"{', '.join(names)} = {sampler.function(data)}({editor.text(data.site)}, {editor.text(labels.site)})",
            )
            editor.replace(data.site, names[0])
            editor.replace(labels.site, names[1])


def _checked(
    writer: Writer,
    step: Step,
    cause: Resampling,
    sampler: Sampler,
    data: Callable[[Step], tuple[Use | None, Use | None]],
) -> list[tuple[Use, Use]]:
    """The features and labels of each run of a call."""
    pairs = []
    for features, labels in map(data, writer.record.steps_at[step.call.site.node]):
        if (
            not features
            or not labels
            or cause not in writer.record.behind(features.value)
            or not writer.is_private(step.call.site)
        ):
            raise Decline("the same code also trains on other data")
        sampler.check(features, labels)
        pairs.append((features, labels))
    return pairs
