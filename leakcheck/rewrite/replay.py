"""Where one fit can't serve every division of the rows, repeat the preparation in a function of the training rows.

The statements stay, for all other code. The function has a copy of those that lead from the first fit to the features.
"""

import sys
from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation, ancestors
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Division, Learning
from leakcheck.domain.rows import Overlap, overlap
from leakcheck.domain.tables import Form, Table
from leakcheck.domain.values import Axes, Dict, List, Object, Scalar, Slice, Value, options_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.learning.protocol import METHODS
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses, slices
from leakcheck.rewrite.forward import UNNAMED, learn_from, plain_calls, targets_of
from leakcheck.rewrite.layouts import Container, Layout, is_prefix, row_key
from leakcheck.rewrite.moving import first_divisions
from leakcheck.rewrite.record import bare, identity, inputs, is_split, require, results, shared_depth
from leakcheck.rewrite.relearning import changed_by, is_of_held_out_rows, subject
from leakcheck.rewrite.slices import Statement
from leakcheck.rewrite.writer import SHARED, Writer

DOCSTRING = '"""Prepare the features as above, but learn from the rows at these positions only."""'
STEP = '''
class {}({}):
    """A step that takes row numbers, so that each fold is prepared from its own training rows."""

    def fit(self, rows, y=None):
        self.features_ = {}(rows)
        return self

    def transform(self, rows):
        return {}

'''

Bases = dict[Learning, Layout]
"""For each fit, the rows that both it and the features have theirs from."""


class Replay(NamedTuple):
    function: str
    statements: list[Statement]
    """The function's definition follows the last of them."""
    learnings: list[Learning]


def replay(writer: Writer, features: Use) -> Replay:
    """Write the function that gives these features anew."""
    record, editor, layout = writer.record, writer.editor, writer.layouts.at(features)
    options = {getattr(each, "rows", None) for each in options_of(features.value)}
    rows = require(options.pop() if len(options) == 1 else None, "the rows that are divided depend on a condition")
    behind = sorted(record.behind(features.value), key=lambda each: each.order)
    learnings = [e for e in behind if isinstance(e, Learning) and overlap(e.data.rows, rows) is not Overlap.NO]
    require(learnings and all(isinstance(each, Learning) for each in behind), "the rows are resampled on the way")
    depth = min(shared_depth(each.when, features.when) for each in learnings)
    end, first = (record.outside(each.site, each.when, depth) for each in (features, learnings[0]))
    require(first.scope is end.scope, "the features are prepared in another program")
    if len(features.when.calls) > depth and (store := writer.holder(features, end)):
        result, wanted, read = store.name, {store.name: features.value}, list[Use]()
    else:
        features = writer.lifted(features, depth)
        result, read = writer.twice(features), writer.names_in(features)
        wanted = {slices.name_of(use): use.value for use in read}
    start = record.before(first.site, first.when, next(iter(record.undecided(first, end)), None))
    own = {each: writer.layouts.at(subject(writer, record.step(each))) for each in learnings}
    bases = {learning: require(layout.shared_with(each), changed_by(layout.lost_at)) for learning, each in own.items()}
    cuts = _to_freeze(layout, bases[learnings[0]], start)
    statements = slices.leading_to(writer, start, end, wanted, cuts)
    last, key = statements[-1].after, (result, *(writer.text(each.place) for each in statements))
    if writer.written.get(key) in editor.outline(last.site.unit.path).names:
        editor.memo[key] = writer.written[key]
    if key not in editor.memo:
        editor.causes += [each.site for each in learnings]
        editor.memo[key], parameter = editor.fresh("prepare", key, last.site), editor.fresh("fit_rows", None, last.site)
        body = [*_prologue(writer, statements, read), *_body(writer, statements, bases, layout, cuts)]
        lines = [f"    {line}" for line in (DOCSTRING, *body, f"return {result}")]
        editor.insert_after(last.site, "", "", f"def {editor.memo[key]}({parameter}):", *lines, "", "")
    return Replay(editor.memo[key], statements, learnings)


def _to_freeze(layout: Layout, base: Layout, start: Use) -> list[Step]:
    """The steps that drop or reorder rows. Other learned values might change that, so their outcome is kept."""
    cuts = [cut for cut in layout.cuts_from(base) if cut.when.order > start.when.order]
    cuts = [cut for cut in cuts if bare(cut) not in ("concat", "append")]
    with_columns = [cut for cut in cuts if cut.name == "__getitem__" and type(cut.call.args[0]) is Axes]
    if with_columns or any(map(is_split, cuts)) or not _needs_labels(layout, base):
        require(
            all(is_split(cut) or type(row_key(cut)) is Slice or cut.name == "dropna" for cut in cuts),
            changed_by(next(iter(cuts), None)),
        )
        return []
    return cuts


def _needs_labels(layout: Layout, base: Layout) -> bool:
    """The first rows of a table have the same positions in it as among themselves."""
    return not all(map(is_prefix, layout.cuts_from(base)))


def _prologue(writer: Writer, statements: list[Statement], result: list[Use]) -> list[str]:
    """Give the function its own copy of each variable that it changes, or that changes later."""
    record, editor, start, lines = writer.record, writer.editor, statements[0].place, []
    changed, stored = set().union(*(s.changed for s in statements)), set().union(*(s.stored for s in statements))
    needed = slices.needs(record, statements, result)
    for name, (_, _, scope, _, value) in needed.items():
        is_changed = name in changed or record.is_changed(value, start.when.order, sys.maxsize)
        is_rebound = record.stores_by[scope, name][-1] is not needed[name] or not writer.is_sure(needed[name], start)
        if type(value) is Model:
            calls = [s.name for s in record.methods[value] if s.when.order > start.when.order and s.name in METHODS]
            is_fit = [each.startswith("fit") for each in calls]
            require(is_fit[0] if is_changed and calls else not any(is_fit), f"`{name}` is fitted several times")
        elif is_changed or type(value) in (List, Dict, Object):
            is_alone = sum(identity(each.value) == identity(value) for each in needed.values()) == 1
            require(is_alone and _can_be_copied(writer, value, start), f"`{name}` can't be copied for each division")
        if type(value) is Model and is_changed:
            lines.append(f"{name} = {writer.rebuilt(value, start)}")
        elif is_changed or is_rebound or name in stored:
            kept, copy = editor.fresh(f"{name}_raw", (name, start.site), start.site), "%s" + ".copy()" * is_changed
            if (
                is_changed
                and writer.layouts.of(value, start.when.order).container is Container.UNKNOWN
                and type(value) is Table
            ):
                copy = writer.imported("copy.deepcopy", start) + "(%s)"
            editor.insert_before(start.site, f"{kept} = {copy % name}")
            lines.append(f"{name} = {copy % kept}")
        for each in statements if lines and lines[-1].startswith(f"{name} =") else ():
            reads = [use for use in each.reads if slices.name_of(use) == name]
            reads = [use for use in reads if require(record.store(name, use)).owner is scope]
            is_inside = all(each.place.site.node in record.around(use.site) for use in reads)
            require(is_inside, f"a function reads `{name}` as a global variable, and so can't be given a copy")
    return lines


def _can_be_copied(writer: Writer, value: Value, place: Use) -> bool:
    """A list or a dict is copied without what it holds, so that must not change."""
    if isinstance(value, List | Dict):
        items = value.items if isinstance(value, List) else value.values
        is_changed = any(writer.record.is_changed(each, place.when.order, sys.maxsize) for each in items)
        return not is_changed and Model not in map(type, items)
    is_known = writer.layouts.of(value, place.when.order).container is not Container.UNKNOWN
    return is_known or (type(value) is Table and value.form in (Form.FRAME, Form.SERIES, Form.ARRAY))


def _body(writer: Writer, statements: list[Statement], bases: Bases, layout: Layout, cuts: list[Step]) -> list[str]:
    record, editor, start = writer.record, writer.editor, statements[0].place
    numberings = {base.numbering for base in bases.values() if _needs_labels(layout, base)}
    index = _index(writer, statements, layout, numberings) if numberings else ""
    rows, labels = (editor.fresh(wish, None, start.site) for wish in ("fit_rows", "fit_index"))
    count = len(editor.edits)
    for learning, base in bases.items():
        step, by_label = record.step(learning), _needs_labels(layout, base)
        require(any(each.place.when.order < learning.order < each.end for each in statements))
        require(type(step.receiver) is not Model or writer.is_repeatable(subject(writer, step)))
        require(not by_label or plain_calls(writer, step) == start.when.calls, changed_by(layout.cut))
        learn_from(writer, learning, base, labels if by_label else rows, start.when, by_label=by_label)
    for cut in cuts:
        table, is_in_place = writer.twice(record.operand(cut)), cut.when.order in record.changed
        is_alone = not is_in_place or getattr(cut.call.site.statement, "value", None) is cut.call.site.node
        require(is_alone and cut.when.calls == start.when.calls and len(results(cut)) == 1, changed_by(cut))
        editor.replace(cut.call.site, f"{table} = " * is_in_place + f"{table}.loc[{index}]")
    for site in (site for each in statements for site in each.shows):
        editor.replace(site, "pass")
    edits, lines = editor.take_back(count), [f"{labels} = {index}[{rows}]"] * bool(index)
    for each in statements:
        site, (low, high) = each.place.site, editor.extent(each.place.site)
        text = writer.text(each.place)
        inside = [e for e in edits if e[:2] == (site.unit.path, site.unit.cell) and low <= e.start <= high]
        for edit in sorted(inside, key=lambda edit: edit[2:4])[::-1]:
            text = text[: edit.start - low] + edit.text + text[edit.end - low :]
            edits.remove(edit)
        lines += [line.removeprefix(editor.margin(site)) if n else line for n, line in enumerate(text.splitlines())]
    editor.edits |= dict.fromkeys(edits)  # those in the functions that the statements call
    return [line for above, line in pairwise(["", *lines]) if line.strip() != "pass" or _margin(line) > _margin(above)]


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip()[:1] not in ("", "#") else -1


def _index(writer: Writer, statements: list[Statement], layout: Layout, numberings: set[Hashable]) -> str:
    """A name for the index labels of the rows that are left."""
    editor, wanted = writer.editor, (layout.order, Container.PANDAS, *numberings)
    require(len(numberings) == 1 and None not in numberings, changed_by(layout.cut))
    name = editor.fresh("kept_index", statements[-1].place.site, statements[-1].place.site)
    for each in reversed(statements):
        for variable in (variable for variable, _, own in writer.tables(each.after) if own[:3] == wanted):
            editor.insert_after(each.place.site, f"{name} = {variable}.index")
            return name
    kept = writer.record.use_of(require(layout.cut if layout.whole else None, changed_by(layout.cut)))
    is_plain = any(each.place.site.node is kept.site.statement for each in statements)
    require(is_plain and writer.layouts.at(kept)[:3] == wanted, changed_by(layout.cut))
    editor.insert_before(kept.site, f"{name} = {writer.twice(kept)}.index")
    return name


def positions(writer: Writer, features: Use, place: Use) -> str:
    at_hand = features if place.site.statement is features.site.statement else None
    return f"{writer.imported('numpy', place)}.arange({writer.count(writer.layouts.at(features), place, at_hand)})"


def as_step(writer: Writer, features: Use, place: Use) -> str:
    """A step for a pipeline, which takes the features' positions."""
    function, statements, _ = replay(writer, features)
    editor, last = writer.editor, statements[-1].after
    require(last.when.order <= place.when.order, "the search is built before its data is")
    if ("step", function) not in editor.memo:
        name = editor.memo["step", function] = editor.fresh("Prepare", function, last.site)
        base = writer.imported("sklearn.base.BaseEstimator", last)
        picked = writer.take(features, "rows", text="self.features_", place=last)
        editor.insert_after(last.site, *STEP.format(name, base, function, picked).splitlines()[1:])
    return writer.reach(editor.memo["step", function], last, place, "preparation") + "()"


def repair(writer: Writer, remedy: Remedy) -> None:
    """Prepare the features anew for each split, and on each pass of a loop over folds."""
    cause = require(
        remedy.cause if isinstance(remedy.cause, Learning) and not is_of_held_out_rows(remedy) else None, ""
    )
    for step in first_divisions(writer, remedy):
        require(writer.is_private(step.call.site), SHARED)
        later_uses.check_asserts(writer, cause, keeps_whole=True)
        (_behind_split if is_split(step) else _inside_loop)(writer, cause, step)


def name_first(writer: Writer, remedy: Remedy) -> None:
    """Give a fit that stands inside another call's argument a statement of its own, for the next round."""
    cause = require(remedy.cause, "")
    chain = writer.record.around(cause.site)
    inside = [each.value for each in chain[: chain.index(cause.site.statement)] if type(each) is cst.Arg]
    use, *others = writer.record.uses_at[require(inside, "")[-1]]
    users = [each for score in remedy.scores for each in (score, score.division or score)]
    is_divided = any(site.statement is use.site.statement for each in users for site in (*each.when.calls, each.site))
    require(is_divided and not others and type(use.value) is Table and not writer.is_repeatable(use), "")
    writer.hold(use, use, "X_prepared", is_new=True)


def _function_for(writer: Writer, features: Use, place: Use) -> str:
    """Each model will have its own fit of the steps, so none may depend on the old fit."""
    record, (function, statements, learnings) = writer.record, replay(writer, features)
    steps = [each for learning in learnings if learning.step for each in members(learning.step)]
    folded = [
        (each.site, each.model.call.site) for each in record.graph.scores if each.is_cross_validation and each.model
    ]
    cloning = {site.statement for sites in folded for site in sites}
    for step in steps:
        later = [use for use in record.mentions[identity(step)] if use.when.order > learnings[0].order]
        later = [use for use in later if not any(s.place.when.order <= use.when.order < s.end for s in statements)]
        parents = [record.around(use.site)[1] for use in later if use.site.statement not in cloning]
        is_unused = all(type(each) is cst.Attribute and "transform" not in each.attr.value for each in parents)
        reason = f"{step.label} is used elsewhere too, and each split would need its own fit"
        require(is_unused and writer.is_followed(step), reason)
    saved = [each for step in record.named(later_uses.SAVES) for each in inputs(step) if type(each) in (Scalar, Table)]
    is_saved = any({*learnings} & record.behind(each) for each in saved if getattr(each, "is_summary", True))
    require(not is_saved, "the statistic is saved, and each split would need its own")
    has_own_columns = any(each.facts.mixes or each.facts.picks_columns for each in steps)
    has_own_columns |= any(each.needs_target or each.reads_labels for each in learnings)
    for each in record.graph.predictions if has_own_columns else ():
        if each.training and learnings[0] in record.behind(each.training.features):
            own, other = (ancestors(table.history, Division)[:1] for table in (each.training.features, each.features))
            require(own == other, "a model also predicts rows that were prepared for another split")
    return writer.reach(function, statements[-1].after, place, "prepare")


def _behind_split(writer: Writer, cause: Operation, split: Step) -> None:
    record, editor, site = writer.record, writer.editor, split.call.site
    targets = require(targets_of(writer, split), UNNAMED)[:2]
    data = require(record.argument(split, 0))
    require(cause in record.behind(data.value), "it is fitted on the target")
    function = _function_for(writer, data, data)
    train, test, prepared = (editor.fresh(wish, function, site) for wish in ("train_rows", "test_rows", "prepared"))
    parts = ", ".join(writer.take(data, rows, text=prepared) for rows in (train, test))
    editor.insert_after(site, f"{prepared} = {function}({train})", f"{', '.join(map(editor.text, targets))} = {parts}")
    for old, new in zip((*targets, data.site), (train, test, positions(writer, data, data)), strict=True):
        editor.replace(old, new)


def _inside_loop(writer: Writer, cause: Operation, split: Step) -> None:
    record, editor, site = writer.record, writer.editor, split.call.site
    loop = site.statement if isinstance(site.statement, cst.For) else None
    pair = getattr(loop and loop.target, "elements", ())
    pair = getattr(pair[-1].value, "elements", pair) if pair else ()  # as `enumerate` gives it
    require(split.name == "split" and len(pair) == 2, "this kind of split can't be given its own preparation")
    names = [editor.text(site.at(each.value)) for each in pair]
    inside = [s for s in record.named({"__getitem__"}) if s.call.site.top is site.top]
    picks = [s for s in inside if site.statement in record.around(s.call.site) and cause in record.behind(s.result)]
    picks = [step for step in picks if getattr(step.result, "name", None) is None]
    keys = [(step, record.parts_of(record.use_of(step))[1:2]) for step in picks if step.when.calls == split.when.calls]
    tables = [record.owner(step) for step, key in keys if key and writer.text(key[0]) in names]
    outside = record.before(site, split.when)
    is_one = len({identity(use.value) for use in tables}) == 1 and writer.holder(tables[-1], outside)
    require(is_one, "the loop doesn't plainly take each fold's rows from one table")
    function = _function_for(writer, tables[0], outside)
    name = editor.fresh("prepared", function, site)
    line = require(loop).body.body[0]
    first = line.body[0] if isinstance(line, cst.SimpleStatementLine) else line
    editor.insert_before(site._replace(statement=first), f"{name} = {function}({names[0]})")
    for use in tables:
        editor.replace(use.site, name)
