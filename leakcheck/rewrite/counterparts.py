"""After the split: learn from the training part that the code already has."""

from collections.abc import Callable

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.operations import Learning
from leakcheck.domain.rows import Overlap, Role, overlap, related
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Axes, List, Slice, Value
from leakcheck.libraries.learning.protocol import FITS, FITS_AND_APPLIES
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.layouts import is_prefix
from leakcheck.rewrite.record import bare, earlier, identity, require, results
from leakcheck.rewrite.relearning import is_of_held_out_rows, relearn, rename_method, subject
from leakcheck.rewrite.writer import Writer


def _renamed(writer: Writer, use: Use, name: Callable[[Use], str]) -> str:
    """An expression's text, with other names for the variables that it reads its data from."""
    if isinstance(use.site.node, cst.Name) and type(use.value) in (Table, List):
        return name(use) if type(use.value) is Table or writer.record.behind(use.value) else writer.text(use)
    return writer.substituted(use, lambda each: _renamed(writer, each, name))


def from_training_part(writer: Writer, remedy: Remedy) -> None:
    """For a fit on a table that has been split, or on its test part."""
    record, cause, parts = writer.record, require(remedy.cause), dict[int, tuple[Value, Step]]()
    scores = [score for score in remedy.scores if not score.on_folds]
    require(scores and len(record.steps_at[cause.site.node]) == sum(c.site == cause.site for c in writer.causes), "")
    for split in earlier(record.named({"train_test_split"}), cause.order):
        for whole, train, test in zip(split.call.args, results(split)[::2], results(split)[1::2], strict=False):
            if type(train) is Table and all(overlap(train.rows, score.rows) is Overlap.NO for score in scores):
                parts[identity(whole)] = parts[identity(test)] = train, split
    for cut in filter(is_prefix, earlier(record.named({"__getitem__"}), cause.order)):
        key, part = cut.call.args[0], cut.result
        has_columns = type(key) is not Axes or all(type(each) is Slice and each.is_whole for each in key.keys[1:])
        if has_columns and type(part) is Table and part.rows.purpose is Role.TRAIN:
            parts.setdefault(identity(cut.receiver), (part, cut))

    def training_part(use: Use) -> str:
        train, split = require(parts.get(identity(use.value)), "")
        require(not record.is_changed(use.value, split.when.order, use.when.order), "")
        return require(writer.holder(use._replace(value=train, when=split.when), use), "").name

    data = subject(writer, record.step(cause))
    require(_renamed(writer, data, training_part) != writer.text(data), "")
    relearn(writer, cause, lambda use: _renamed(writer, use, training_part))


def like_training_part(writer: Writer, remedy: Remedy) -> None:
    """For what is learned from the held-out rows alone, as the same was learned from the training rows."""
    record, editor, cause = writer.record, writer.editor, remedy.cause
    if not isinstance(cause, Learning) or not is_of_held_out_rows(remedy):
        return
    step = record.step(cause)
    is_alone = all(each.when.calls == step.when.calls for each in record.steps_at[cause.site.node])
    require(is_alone, "the same code also runs on other data")
    taught, here = _twin(writer, cause, remedy), record.use_of(step)
    fits = [each for each in earlier(record.methods[cause.step], cause.order) if each.name in FITS | FITS_AND_APPLIES]
    fits = [each for each in fits if ("applied", each.call.site) not in editor.memo]
    if cause.step and fits and fits[-1] is taught and not record.undecided(taught, here):
        later_uses.check_step(cause.step)
        editor.memo["applied", cause.site] = True
        if step.name in FITS_AND_APPLIES:
            rename_method(writer, step, step.name.removeprefix("fit_"))
        elif isinstance(cause.site.statement, cst.Expr) and not record.blocks(cause.site):
            editor.delete(cause.site)
        else:
            editor.replace(cause.site, writer.text(record.owner(step)))
        return
    data = [[each for each in record.parts_of(record.use_of(s)) if type(each.value) is Table] for s in (step, taught)]
    twins = {mine.site: other for mine, other in zip(*data, strict=False)}

    def restrict(use: Use) -> str:
        other = require(twins.get(use.site))
        roots = [each for each in writer.names_in(other) if type(each.value) is Table]
        if cause.is_statistic and len(roots) == 1 and _is_only_filled(writer, roots[0], here):
            return _renamed(writer, use, lambda _: writer.text(roots[0]))
        return writer.restate(other, here) if other.when.order > use.when.order else writer.hold(other, here)

    relearn(writer, cause, restrict)


def _twin(writer: Writer, cause: Learning, remedy: Remedy) -> Step:
    record = writer.record

    def kind(learning: Learning) -> object:
        shape = "".join(_renamed(writer, subject(writer, record.step(learning)), lambda _: "_").split())
        return learning.step and learning.step.settings, learning.data.name, shape.replace("'", '"')

    trained = [table for s in remedy.scores if s.training for table in (s.training.features, s.training.target)]
    behind = set().union(*map(record.behind, trained)) - record.behind(cause.data)
    alike = [e for e in behind if isinstance(e, Learning) and e.label == cause.label and e.site != cause.site]
    alike = [
        e
        for e in alike
        if e.data.origin == cause.data.origin or not related(e.data.rows, cause.data.rows) or e.data.name
    ]
    found = [each for each in alike if each.data.rows.purpose is Role.TRAIN and kind(each) == kind(cause)]
    if len(found) > 1:
        found = [each for each in found if [*each.data.columns.as_dict()] == [*cause.data.columns.as_dict()]]
    require(len(found) == 1, "the training rows go through no such step, or through several")
    return record.step(found[0])


def _is_only_filled(writer: Writer, root: Use, place: Use) -> bool:
    """Whether a variable has at most had gaps filled by the time that a place is reached, which leaves its mean."""
    record, store = writer.record, writer.record.store(writer.text(root), place)
    if store is None or not writer.is_sure(store, place):
        return False
    for step in record.history(place._replace(value=store.value)):
        if step.when.order < min(root.when.order, place.when.order):
            break
        made = record.versions[identity(step.call.args[1])][-1:] if step.name == "__setitem__" else [step]
        is_in_place = step.name == "__setitem__" and record.steps_at[step.call.site.node][-1].name == "fillna"
        if not is_in_place and [bare(each) for each in made] != ["fillna"]:
            return False
    return True
