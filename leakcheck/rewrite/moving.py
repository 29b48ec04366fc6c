"""Split the raw data, and run the steps afterwards: where nothing else needs their result, and for samplers."""

import re

from leakcheck.domain.graph import Step
from leakcheck.domain.lineage import ancestors
from leakcheck.domain.operations import Division, Learning, Resampling
from leakcheck.domain.values import is_none
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.forward import targets_of
from leakcheck.rewrite.recipes import kept, raw_labels, retrace, take_out
from leakcheck.rewrite.record import bare, identity, is_split, require
from leakcheck.rewrite.writer import Writer


def first_divisions(writer: Writer, remedy: Remedy) -> list[Step]:
    """Each run of the code that first divides the rows after the cause, but for calls of cross-validation."""
    record, sites = writer.record, {}
    for score in remedy.scores:
        divisions = [d for d in ancestors(score.data.history, Division) if len(d.parts) > 1 and not d.is_sample]
        first = next((each for each in divisions if remedy.cause in record.behind(each.data)), score.division)
        if first and first.site != score.site and ("divided", first.site) not in writer.editor.memo:
            sites[first.site] = writer.editor.memo["divided", first.site] = True
    return [step for site in sites for step in record.steps_at[site.node]]


def repair(writer: Writer, remedy: Remedy) -> None:
    splits = first_divisions(writer, remedy)
    if isinstance(remedy.cause, Resampling):
        later_uses.check_row_counts(writer.record, remedy.cause)
    elif isinstance(remedy.cause, Learning) and splits:
        later_uses.check_learning(writer.record, remedy.cause)
        later_uses.check_asserts(writer, remedy.cause, keeps_whole=False)
    for split in splits:
        _move(writer, remedy, split, is_only=len(splits) == 1)


def _move(writer: Writer, remedy: Remedy, split: Step, *, is_only: bool) -> None:
    record, editor, cause = writer.record, writer.editor, require(remedy.cause)
    require(is_split(split) and len(targets_of(writer, split)) == 4 and writer.is_private(split.call.site))
    train, test, answers, _ = map(editor.text, targets_of(writer, split))
    data, labels, strata = (record.argument(split, role) for role in (0, 1, "stratify"))
    data, labels, strata = require(data), require(labels), None if strata is None or is_none(strata.value) else strata
    raw, links, splits, is_complete = retrace(writer, data, cause)
    require(links and is_complete and not splits)
    require(all(bare(each.step) == "toarray" for each in links if each.converts))
    given = [each for each in (data, labels, strata) if each]
    gone = take_out(writer, links, given, are_refitted=True) if is_only else ()
    require(gone or all(link.is_sampler for link in links))
    editor.replace(data.site, kept(writer, raw, data, gone))
    if any(link.is_sampler for link in links):
        require(not record.maker(labels) and (not strata or identity(strata.value) == identity(labels.value)))
        for each in given[1:]:
            editor.replace(each.site, kept(writer, raw_labels(writer, labels, links), labels, gone, "y_raw"))
    lines = []
    for link in links:
        comment = editor.comment(link.step.call.site) if gone else ""
        text = "" if link.converts else link.estimator(writer, data, labels)
        if link.converts:
            lines += [f"{train}, {test} = {train}.toarray(), {test}.toarray()"]
        elif link.is_sampler:
            lines += [f"{train}, {answers} = {text}.fit_resample({train}, {answers}){comment}"]
        else:
            name = text if text.isidentifier() else editor.fresh(step_name(text), link.step.call.site, data.site)
            lines += [f"{name} = {text}"] * (name != text)
            lines += [f"{train} = {name}.fit_transform({train}{f', {answers}' * link.reads_labels}){comment}"]
            lines += [f"{test} = {name}.transform({test})"]
    editor.insert_after(split.call.site, *lines)


def step_name(text: str) -> str:
    """A plain name for an estimator: `scaler` for `StandardScaler()`."""
    name = text.partition("(")[0].rpartition(".")[2]
    doer = re.search(r"[A-Z][a-z]+[eo]r$", name)
    return (doer[0] if doer else name).lower()
