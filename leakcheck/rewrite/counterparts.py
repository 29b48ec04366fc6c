"""After the split: learn from the training part that the code already has."""

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.operations import Learning
from leakcheck.domain.rows import Overlap, Role, overlap, within
from leakcheck.domain.tables import Table
from leakcheck.domain.values import List
from leakcheck.libraries.learning.protocol import FITS, FITS_AND_APPLIES
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.record import Decline, bare, earlier, identity, is_split
from leakcheck.rewrite.relearning import relearn, step_use, subject
from leakcheck.rewrite.writer import Writer


def repair(writer: Writer, remedy: Remedy) -> None:
    cause, record = remedy.cause, writer.record
    if cause is None or not (scores := [score for score in remedy.scores if not score.on_folds]):
        return
    step = record.step(cause)
    seen = getattr(subject(writer, step).value, "rows", None)
    if isinstance(cause, Learning) and all(
        score.held_out and within(cause.data.rows, score.held_out) for score in scores
    ):
        _like_training_part(writer, cause, step, remedy)
    elif seen and len(record.steps_at[cause.site.node]) == len(
        [each for each in writer.causes if each.site == cause.site]
    ):
        splits = [each for each in earlier(record.named({"train_test_split"}), cause.order) if is_split(each)]
        parts = {
            identity(given): item
            for split in splits
            if type(split.result) is List
            for n, (item, test) in enumerate(zip(split.result.items[::2], split.result.items[1::2], strict=False))
            if type(item) is Table and all(overlap(item.rows, score.rows) is Overlap.NO for score in scores)
            for given in (split.call.args[n], test)
        }
        if any(identity(root.value) in parts for root in _roots(writer, subject(writer, step))):
            relearn(writer, cause, lambda use: _from_parts(writer, use, parts))


def _roots(writer: Writer, use: Use) -> list[Use]:
    """The variables that an expression reads its data from."""
    if isinstance(use.site.node, cst.Name):
        return [use] if type(use.value) is Table else []
    return [root for part in writer.record.parts_of(use) for root in _roots(writer, part)]


def _from_parts(writer: Writer, use: Use, parts: dict[int, Table]) -> str:
    if not (isinstance(use.site.node, cst.Name) and type(use.value) is Table):
        return writer.substituted(use, lambda each: _from_parts(writer, each, parts))
    part = parts.get(identity(use.value))
    made = writer.record.parts[identity(part)][0].when if part else use.when
    name = part and writer.variable(use._replace(value=part, when=made), use)
    if not name or writer.record.is_changed(use.value, made.order, use.when.order):
        raise Decline(f"no variable holds the training rows of `{writer.brief(use)}` any more")
    return name


def _shape(writer: Writer, use: Use) -> str:
    """An expression's text without the names of its data."""
    if isinstance(use.site.node, cst.Name) and type(use.value) is Table:
        return "_"
    return "".join(writer.substituted(use, lambda each: _shape(writer, each)).split()).replace("'", '"')


def _twin(writer: Writer, cause: Learning, step: Step, remedy: Remedy) -> Learning:
    """What was learned for the training rows in the way that this is learned for the held-out ones."""
    record, shape = writer.record, _shape(writer, subject(writer, step))
    found = {
        each
        for score in remedy.scores
        if score.training
        for each in record.behind(score.training.features) - record.behind(cause.data)
        if isinstance(each, Learning) and each.label == cause.label and each.data.name == cause.data.name
        if each.data.columns.as_dict().keys() >= cause.data.columns.as_dict().keys() and each.site != cause.site
        if each.data.rows.purpose is Role.TRAIN and _shape(writer, subject(writer, record.step(each))) == shape
        if (each.step and each.step.settings) == (cause.step and cause.step.settings)
    }
    if len(found) != 1:
        raise Decline("the training rows don't go through exactly one such step, so it isn't clear which to apply")
    return found.pop()


def _like_training_part(writer: Writer, cause: Learning, step: Step, remedy: Remedy) -> None:
    record, editor, twin = writer.record, writer.editor, _twin(writer, cause, step, remedy)
    taught, here = record.step(twin), step_use(writer, step)
    fits = [
        each
        for each in earlier(record.methods[cause.step], cause.order)
        if cause.step and each.name in FITS | FITS_AND_APPLIES and ("applied", each.call.site.node) not in editor.memo
    ]
    if any(each.when.calls != step.when.calls for each in record.steps_at[cause.site.node]):
        raise Decline("the same code also runs on other data")
    if cause.step and fits and fits[-1] is taught and not record.undecided(taught, here):
        later_uses.check_step(cause.step)
        editor.memo["applied", cause.site.node] = True
        method = cst.ensure_type(cst.ensure_type(cause.site.node, cst.Call).func, cst.Attribute).attr
        if step.name in FITS_AND_APPLIES:
            editor.replace(cause.site.at(method), step.name.removeprefix("fit_"))
            if len(step.call.values) > 1:
                editor.remove_argument(cause.site, 1)
        elif isinstance(cause.site.statement, cst.Expr) and not record.blocks(cause.site):
            editor.delete(cause.site)
        else:
            editor.replace(cause.site, editor.text(record.part(step, cause.site.node.func.value).site))  # type: ignore[attr-defined]
        return
    mine = dict(zip((each.site.node for each in _data(writer, step)), _data(writer, taught), strict=False))

    def restrict(use: Use) -> str:
        other = mine.get(use.site.node)
        if other is None:
            raise Decline("the training rows' step is called in another way")
        root = _roots(writer, other)
        if cause.is_statistic and len(root) == 1 and _is_only_filled(writer, root[0], here):
            name = editor.text(root[0].site)
            own = _roots(writer, use)[0].site
            (start, _), (low, high) = editor.extent(use.site), editor.extent(own)
            return editor.text(use.site)[: low - start] + name + editor.text(use.site)[high - start :]
        if other.when.order > use.when.order:
            return writer.restate(other, here)
        return writer.hold(other, here)

    relearn(writer, cause, restrict)


def _data(writer: Writer, step: Step) -> list[Use]:
    given = [each for each in writer.record.parts_of(step_use(writer, step)) if type(each.value) in (Table, List)]
    return given or [subject(writer, step)]


def _is_only_filled(writer: Writer, root: Use, place: Use) -> bool:
    """Whether a variable has at most had gaps filled, by the time that a place is reached. That leaves its mean."""
    record = writer.record
    store = record.store(writer.editor.text(root.site), place)
    if store is None or not record.is_sure(store, place):
        return False
    for step in record.history(place._replace(value=store.value)):
        if step.when.order < min(root.when.order, place.when.order):
            return True
        made = record.versions[identity(step.call.args[1])][-1:] if step.name == "__setitem__" else [step]
        is_in_place = step.name == "__setitem__" and isinstance(step.call.site.node, cst.Call)
        if not is_in_place and [bare(each) for each in made] != ["fillna"]:
            return False
    return True
