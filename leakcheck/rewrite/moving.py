"""Split the raw data, and run the steps afterwards: behind a hold-out split, or inside a loop over folds."""

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation, ancestors
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Division, Resampling
from leakcheck.domain.tables import Table
from leakcheck.domain.values import List, is_none
from leakcheck.libraries.learning.estimators import members
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.layouts import Container
from leakcheck.rewrite.raw import NOT_A_STEP, estimators, kept, raw_data, takes_arrays
from leakcheck.rewrite.recipes import Link, raw_labels, retrace, take_out
from leakcheck.rewrite.record import Decline, bare, identity, is_split
from leakcheck.rewrite.relearning import step_use
from leakcheck.rewrite.writer import Writer


def move(writer: Writer, remedy: Remedy) -> None:
    """Where nothing else needs a step's result, or the step is a sampler."""
    _repair(writer, remedy, is_copy=False)


def repeat(writer: Writer, remedy: Remedy) -> None:
    """The statement stays for other code, and each split fits the step anew."""
    _repair(writer, remedy, is_copy=True)


def first_divisions(writer: Writer, remedy: Remedy) -> list[Step]:
    """The steps that first divide the rows after the cause, but for calls of cross-validation."""
    nodes = {}
    for score in remedy.scores:
        divisions = ancestors(score.data.history, Division, score.when.condition)
        first = next(
            (d for d in divisions if remedy.cause in writer.record.behind(d.data) and len(d.parts) > 1), score.division
        )
        if first and first.site != score.site:
            nodes[first.site.node] = None
    return [
        step for node in nodes if ("moved", node) not in writer.editor.memo for step in writer.record.steps_at[node]
    ]


def _repair(writer: Writer, remedy: Remedy, *, is_copy: bool) -> None:
    record, editor, cause, steps = writer.record, writer.editor, remedy.cause, first_divisions(writer, remedy)
    if cause is None or not steps:
        return
    if isinstance(cause, Resampling):
        later_uses.check_row_counts(record, cause)
    for step in steps:
        editor.memo["moved", step.call.site.node] = True
        if is_split(step):
            _behind_split(writer, cause, step, len(steps) == 1, is_copy)
        elif step.name == "split" and is_copy:
            _inside_loop(writer, cause, step)
        else:
            raise Decline("")


def part_names(writer: Writer, split: Step) -> list[str]:
    match split.call.site.statement:
        case cst.Assign([cst.AssignTarget(cst.Tuple(targets))], value) if value is split.call.site.node:
            if len(targets) == 4 == 2 * len(split.call.args) and all(
                isinstance(each.value, cst.Name | cst.Attribute) for each in targets
            ):
                return [writer.editor.text(split.call.site.at(each.value)) for each in targets]
    raise Decline("the split doesn't give just features and labels, each under a name")


def _behind_split(writer: Writer, cause: Operation, split: Step, is_only: bool, is_copy: bool) -> None:
    record, editor = writer.record, writer.editor
    (train, test, answers, _), (data, labels) = part_names(writer, split), (record.argument(split, n) for n in (0, 1))
    assert data and labels
    recipe, strata = retrace(writer, data, cause), record.argument(split, "stratify")
    if cause not in record.behind(data.value) or recipe.splits or not writer.is_private(split.call.site):
        raise Decline("")
    raw, converted = raw_labels(writer, labels, recipe.links)
    is_direct = recipe.is_complete and not converted and all(link.model or _is_plain(link) for link in recipe.links)
    replaced = {each.site.node for each in (data, labels, strata) if each}
    gone = take_out(writer, recipe.links, replaced, data, are_refitted=True) if is_only and is_direct else ()
    only_samples = is_direct and all(link.is_sampler for link in recipe.links)
    if not gone and not only_samples:
        if not is_copy or converted:
            raise Decline("")
        _check_repeat(writer, cause, recipe.links)
    name, links = raw_data(writer, recipe, cause, data, gone)
    editor.replace(data.site, name)
    if raw is not labels:
        editor.replace(labels.site, text := kept(writer, raw, labels, gone))
        if strata and not is_none(strata.value):
            if identity(strata.value) != identity(labels.value):
                raise Decline("the split is stratified by something that is made from the resampled rows")
            editor.replace(strata.site, text)
    lines, active = [], [link for link in links if link.estimator]
    is_indexed = (
        writer.layouts.at(labels).numbering and writer.layouts.at(labels).numbering == writer.layouts.at(data).numbering
    )
    for link, text in zip(active, estimators(writer, links, data), strict=True):
        _check_labels(writer, link, labels)
        comment = editor.comment(link.step.call.site) if gone else ""
        if link.is_sampler:
            lines += [f"{train}, {answers} = {_atom(text)}.fit_resample({train}, {answers}){comment}"]
        elif bare(link.step) in ("toarray", "todense"):
            lines += [f"{train}, {test} = {train}.{bare(link.step)}(), {test}.{bare(link.step)}()"]
        else:
            step = (
                text
                if text.isidentifier()
                else editor.fresh(_name_for(link, text), link.step.call.site.node, data.site)
            )
            given = f", {answers}" if _reads_labels(link) else ""
            lines += [f"{step} = {text}"] * (step != text)
            lines += [f"{train} = {step}.fit_transform({train}{given}){comment}", f"{test} = {step}.transform({test})"]
    if not is_direct and writer.layouts.at(data).container is not Container.ARRAY:
        if not is_indexed:
            raise Decline("the parts would lose their index")
        columns = writer.restate(data, data)
        if columns in (train, test):
            raise Decline(NOT_A_STEP)
        lines += [
            f"{part} = {_framed(writer, part, columns, own, data, links)}"
            for part, own in zip((train, test), part_names(writer, split)[2:], strict=True)
        ]
    editor.insert_after(split.call.site, *lines)


def _atom(text: str) -> str:
    if text.endswith('"passthrough"'):
        raise Decline("the step runs under a condition")
    return text


def _is_plain(link: Link) -> bool:
    return bare(link.step) == "toarray" or link.step.name.startswith("sklearn.")


def _reads_labels(link: Link) -> bool:
    return link.model is not None and any(each.facts.reads_labels for each in members(link.model))


def _check_labels(writer: Writer, link: Link, labels: Use) -> None:
    for fit in writer.record.methods[link.model] if _reads_labels(link) else ():
        if fit.name.startswith("fit") and getattr(fit.call.values[-1], "origin", 0) != getattr(
            labels.value, "origin", 1
        ):
            raise Decline("the step is fitted on other labels than those that are split")


def _name_for(link: Link, text: str) -> str:
    words = "".join(
        " " + each.lower() if each.isupper() else each for each in _atom(text).partition("(")[0].rpartition(".")[2]
    ).split()
    return words[-1] if len(words[-1]) > 4 and words[-1].endswith(("er", "or")) else "step"


def _framed(writer: Writer, values: str, columns: str, index: str, data: Use, links: list[Link]) -> str:
    inside = [each for link in links if link.model for each in members(link.model)]
    if writer.layouts.at(data).container is not Container.PANDAS or any(
        each.facts.picks_columns or later_uses.changes_width(each) for each in inside
    ):
        raise Decline("the code doesn't show which container and columns the result must have")
    return f"{writer.imported('pandas', data)}.DataFrame({values}, columns={columns}.columns, index={index}.index)"


def _check_repeat(writer: Writer, cause: Operation, links: list[Link]) -> None:
    """Each model will have its own fit of the steps, so none may meet what the old fit gives."""
    record = writer.record
    own = {link.step.call.site.statement for link in links}
    for position, link in enumerate(links):
        if not link.estimator and bare(link.step) not in ("DataFrame", "values", "to_numpy", "array", "copy", "astype"):
            raise Decline(NOT_A_STEP)
        if link.model and not link.is_sampler:
            if position and not takes_arrays(link.model):
                raise Decline(NOT_A_STEP)
            for use in record.mentions[identity(link.model)]:
                parent = list(record.around(use.site))[1]
                is_fit = isinstance(parent, cst.Attribute) and parent.attr.value == "fit"
                is_cloned = any(
                    score.site.statement is use.site.statement
                    for score in record.graph.scores
                    if score.is_cross_validation
                )
                if use.site.statement not in own and not is_fit and not is_cloned:
                    raise Decline(
                        f"{link.model.label} is used elsewhere too, and each split would need its own fit of it"
                    )
    for prediction in record.graph.predictions:
        training = prediction.training
        if training and cause in record.behind(training.features):
            divided = [
                {each.site for each in ancestors(table.history, Division)}
                for table in (training.features, prediction.features)
            ]
            if bool(divided[0]) != bool(divided[1]) or (divided[0] and divided[0].isdisjoint(divided[1])):
                raise Decline("a model also predicts rows that its own split would not prepare")
    if hasattr(cause, "needs_target"):
        later_uses.check(record, cause)  # type: ignore[arg-type]


def _inside_loop(writer: Writer, cause: Operation, split: Step) -> None:
    record, editor, loop = writer.record, writer.editor, split.call.site.statement
    names = (
        [each.value for each in cst.ensure_type(loop.target, cst.Tuple).elements]
        if isinstance(loop, cst.For) and isinstance(loop.target, cst.Tuple)
        else []
    )
    names = [each.value for each in names[-1].elements] if names and isinstance(names[-1], cst.Tuple) else names
    picks = [
        step
        for step in record.named({"__getitem__"})
        if step.when.calls == split.when.calls
        and step.when.order > split.when.order
        and step.call.site.top is split.call.site.top
        if loop in record.around(step.call.site) and cause in record.behind(step.result)
        if any(
            editor.text(part.site) in [getattr(each, "value", "") for each in names]
            for part in record.parts_of(step_use(writer, step))
        )
    ]
    tables = [record.operand(step) for step in picks]
    if (
        len(names) != 2
        or not tables
        or len({identity(use.value) for use in tables}) > 1
        or not isinstance(loop.body, cst.IndentedBlock)
    ):  # type: ignore[attr-defined]
        raise Decline("the loop doesn't plainly take each fold's rows from one table")
    data, rows, outside = (
        tables[0],
        editor.text(split.call.site.at(names[0])),
        record.before(split.call.site, split.when),
    )
    recipe = retrace(writer, data._replace(when=outside.when, site=data.site), cause)
    if (
        recipe.splits
        or not recipe.is_complete
        or any(link.is_sampler for link in recipe.links)
        or record.is_changed(data.value, outside.when.order, tables[-1].when.order)
    ):
        raise Decline("" if isinstance(cause, Resampling) else NOT_A_STEP)
    _check_repeat(writer, cause, recipe.links)
    if not writer.is_private(data.site) or any(
        each.facts.cross_fits for link in recipe.links if link.model for each in members(link.model)
    ):
        raise Decline(NOT_A_STEP)
    raw, links = raw_data(writer, recipe, cause, outside)
    steps, name = estimators(writer, links, outside), editor.fresh(f"{editor.text(data.site)}_fold", loop, data.site)
    step = (
        steps[0]
        if len(steps) == 1
        else f"{writer.imported('sklearn.pipeline.make_pipeline', outside)}({', '.join(steps)})"
    )
    step = (
        f"{writer.imported('sklearn.base.clone', outside)}({step})"
        if any(link.model and link.model.variable for link in links)
        else _atom(step)
    )
    fits = [
        each
        for link in links
        if _reads_labels(link)
        for each in record.methods[link.model]
        if each.name.startswith("fit")
    ]
    labels = [
        writer.take(use, rows, text=writer.hold(use, outside)) for fit in fits[:1] if (use := record.argument(fit, "y"))
    ]
    text = f"{step}.fit({', '.join([writer.take(recipe.raw, rows, text=raw), *labels])}).transform({raw})"
    if writer.layouts.at(data).container is not Container.ARRAY:
        text = _framed(writer, text, editor.atom(data.site), editor.atom(data.site), data, links)
    first = loop.body.body[0]  # type: ignore[attr-defined]
    first = first.body[0] if isinstance(first, cst.SimpleStatementLine) else first
    editor.insert_before(data.site._replace(statement=first), f"{name} = {text}")
    for use in tables:
        editor.replace(use.site, name)
