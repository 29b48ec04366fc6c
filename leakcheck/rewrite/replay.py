"""Where one fit can't serve every division of the rows, repeat the preparation in a function of the training rows.

The statements stay, for all other code. The function has a copy of those that lead from the first fit to the features.
"""

import sys
from collections.abc import Hashable
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Store, Use
from leakcheck.domain.lineage import Operation, ancestors
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Division, Learning
from leakcheck.domain.rows import Overlap, overlap
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Axes, Dict, List, Object, Slice
from leakcheck.libraries.learning.estimators import members
from leakcheck.remedies import Remedy
from leakcheck.rewrite import later_uses, slices
from leakcheck.rewrite.forward import learn_from, plain_calls, targets_of
from leakcheck.rewrite.layouts import Container, Layout, is_prefix, row_key
from leakcheck.rewrite.moving import first_divisions
from leakcheck.rewrite.record import bare, identity, is_split, require, results, shared_depth
from leakcheck.rewrite.relearning import CHANGED, subject
from leakcheck.rewrite.slices import Statement
from leakcheck.rewrite.writer import SHARED, Writer

DOCSTRING = '"""Prepare the features as above, but learn from the rows at these positions only."""'
STEP = '''
class {name}({base}):
    """A step that takes row numbers, so that each fold is prepared from its own training rows."""

    def fit(self, rows, y=None):
        self.features_ = {function}(rows)
        return self

    def transform(self, rows):
        return {features}

'''


class Replay(NamedTuple):
    function: str
    statements: list[Statement]
    """The function's definition follows the last of them."""
    learnings: list[Learning]


def replay(writer: Writer, features: Use) -> Replay:
    """Write the function that gives these features anew."""
    record, editor, layout = writer.record, writer.editor, writer.layouts.at(features)
    behind, rows = (
        sorted(record.behind(features.value), key=lambda each: each.order),
        getattr(features.value, "rows", None),
    )
    learnings = [e for e in behind if isinstance(e, Learning) and overlap(e.data.rows, require(rows)) is not Overlap.NO]
    require(learnings and all(isinstance(each, Learning) for each in behind), "the rows are resampled on the way")
    depth = min(shared_depth(each.when, features.when) for each in learnings)
    end, first = (record.outside(each.site, each.when, depth) for each in (features, learnings[0]))
    require(first.scope is end.scope, "the features are prepared in another program")
    if len(features.when.calls) > depth and (store := writer.holder(features, end)):
        result, wanted, read = store.name, {store.name: features.value}, list[Use]()
    else:
        features = writer.lifted(features, depth)
        result, read = writer.twice(features), _names_in(writer, features)
        wanted = {slices.name_of(use): use.value for use in read}
    start = record.before(first.site, first.when, next(iter(record.undecided(first, end)), None))
    own = [writer.layouts.at(subject(writer, record.step(each))) for each in learnings]
    bases = {
        learning: require(layout.shared_with(each), CHANGED) for learning, each in zip(learnings, own, strict=True)
    }
    cuts = _to_freeze(layout, bases[learnings[0]], start)
    statements = slices.leading_to(writer, start, end, wanted, cuts)
    last, key = statements[-1].after, (result, *(writer.text(each.place) for each in statements))
    if writer.written.get(key) in editor.outline(last.site.unit.path).names:
        editor.memo[key] = writer.written[key]
    if key not in editor.memo:
        editor.causes += [each.site for each in learnings]
        editor.memo[key], parameter = editor.fresh("prepare", key, last.site), editor.fresh("fit_rows", None, last.site)
        body = [*_prologue(writer, statements, read), *_body(writer, statements, bases, layout, cuts, parameter)]
        lines = [f"    {line}" for line in (DOCSTRING, *body, f"return {result}")]
        editor.insert_after(last.site, "", "", f"def {editor.memo[key]}({parameter}):", *lines, "", "")
    return Replay(editor.memo[key], statements, learnings)


def _names_in(writer: Writer, use: Use) -> list[Use]:
    if isinstance(use.site.node, cst.Name):
        return [use]
    return [name for part in writer.record.parts_of(use) for name in _names_in(writer, part)]


def _to_freeze(layout: Layout, base: Layout, start: Use) -> list[Step]:
    """The steps that drop or reorder rows. With other learned values they might give others, so they are not repeated."""
    cuts = [cut for cut in layout.cuts_from(base) if cut.when.order > start.when.order]
    cuts = [cut for cut in cuts if bare(cut) not in ("concat", "append")]
    with_columns = [cut for cut in cuts if cut.name == "__getitem__" and type(cut.call.args[0]) is Axes]
    if with_columns or any(map(is_split, cuts)) or not _needs_labels(layout, base):
        require(all(is_split(cut) or type(row_key(cut)) is Slice or cut.name == "dropna" for cut in cuts), CHANGED)
        return []
    return cuts


def _needs_labels(layout: Layout, base: Layout) -> bool:
    """The first rows of a table have the same positions in it as among themselves."""
    return not all(map(is_prefix, layout.cuts_from(base)))


def _prologue(writer: Writer, statements: list[Statement], result: list[Use]) -> list[str]:
    """Give the function its own copy of each variable that it changes, or that changes later."""
    record, editor, start, lines = writer.record, writer.editor, statements[0].place, []
    written = set().union(*(each.stored | each.changed for each in statements))
    inputs = slices.inputs(record, statements, result)
    for name, store in inputs.items():
        value = store.value
        is_changed = record.is_changed(value, start.when.order, sys.maxsize) or any(
            name in s.changed for s in statements
        )
        is_rebound = record.stores_by[store.owner, name][-1] is not store or not writer.is_sure(store, start)
        require(type(value) is not Object, f"`{name}` is an object that can't be copied for each division of the rows")
        if type(value) is Model and is_changed:
            lines.append(f"{name} = {writer.rebuilt(value, start)}")
        elif is_changed or is_rebound or name in written:
            _check_copy(writer, name, store, statements, inputs, is_changed)
            kept, copy = editor.fresh(f"{name}_raw", (name, start.site), start.site), ".copy()" * is_changed
            editor.insert_before(start.site, f"{kept} = {name}{copy}")
            lines.append(f"{name} = {kept}{copy}")
        elif type(value) is Model:
            is_refitted = any(
                s.name.startswith("fit") and s.when.order > start.when.order for s in record.methods[value]
            )
            require(not is_refitted, f"`{name}` is fitted again later")
    return lines


def _check_copy(
    writer: Writer, name: str, store: Store, statements: list[Statement], inputs: dict[str, Store], is_changed: bool
) -> None:
    record, value, start = writer.record, store.value, statements[0].place
    is_known = (
        type(value) in (List, Dict) or writer.layouts.of(value, start.when.order).container is not Container.UNKNOWN
    )
    is_alone = sum(identity(each.value) == identity(value) for each in inputs.values()) == 1
    require(not is_changed or (is_known and is_alone), f"`{name}` can't be copied for each division of the rows")
    for each in statements:
        readers = [
            use for use in each.reads if slices.name_of(use) == name and record.store(name, use).owner is store.owner
        ]  # type: ignore[union-attr]
        is_inside = all(each.place.site.node in record.around(use.site) for use in readers)
        require(is_inside, f"a function reads `{name}` as a global variable, and so can't be given a copy")


def _body(
    writer: Writer,
    statements: list[Statement],
    bases: dict[Learning, Layout],
    layout: Layout,
    cuts: list[Step],
    rows: str,
) -> list[str]:
    record, editor, start = writer.record, writer.editor, statements[0].place
    numberings = {base.numbering for base in bases.values() if _needs_labels(layout, base)}
    index, labels = (
        _index(writer, statements, layout, numberings) if numberings else "",
        editor.fresh("fit_index", None, start.site),
    )
    count = len(editor.edits)
    for learning, base in bases.items():
        step, by_label = record.step(learning), _needs_labels(layout, base)
        require(any(each.place.when.order < learning.order < each.end for each in statements))
        require(type(step.receiver) is not Model or writer.is_repeatable(subject(writer, step)))
        require(not by_label or plain_calls(writer, step) == start.when.calls, CHANGED)
        learn_from(writer, learning, base, labels if by_label else rows, start.when, by_label=by_label)
    for cut in cuts:
        table, is_in_place = writer.twice(record.operand(cut)), cut.when.order in record.changed
        is_own = cut.when.calls == start.when.calls and len(results(cut)) == 1
        require(
            is_own and (not is_in_place or getattr(cut.call.site.statement, "value", None) is cut.call.site.node),
            CHANGED,
        )
        editor.replace(cut.call.site, f"{table} = " * is_in_place + f"{table}.loc[{index}]")
    edits, lines = editor.take_back(count), [f"{labels} = {index}[{rows}]"] * bool(index)
    for each in statements:
        site, (low, high) = each.place.site, editor.extent(each.place.site)
        text, inside = (
            writer.text(each.place),
            [e for e in edits if e[:2] == (site.unit.path, site.unit.cell) and low <= e.start <= high],
        )
        for edit in sorted(inside, key=lambda edit: edit[2:4])[::-1]:
            text = text[: edit.start - low] + edit.text + text[edit.end - low :]
            edits.remove(edit)
        lines += [line.removeprefix(editor.margin(site)) if n else line for n, line in enumerate(text.splitlines())]
    editor.edits |= dict.fromkeys(edits)  # those in the functions that the statements call
    return lines


def _index(writer: Writer, statements: list[Statement], layout: Layout, numberings: set[Hashable]) -> str:
    """A name for the index labels of the rows that are left."""
    editor, wanted = writer.editor, (layout.order, Container.PANDAS, *numberings)
    require(len(numberings) == 1 and None not in numberings, CHANGED)
    name = editor.fresh("kept_index", statements[-1].place.site, statements[-1].place.site)
    for each in reversed(statements):
        for variable in (variable for variable, _, own in writer.tables(each.after) if own[:3] == wanted):
            editor.insert_after(each.place.site, f"{name} = {variable}.index")
            return name
    kept = writer.record.use_of(require(layout.cut, CHANGED))
    require(
        writer.layouts.at(kept)[:3] == wanted and any(s.place.site.node is kept.site.statement for s in statements),
        CHANGED,
    )
    editor.insert_before(kept.site, f"{name} = {writer.twice(kept)}.index")
    return name


def positions(writer: Writer, features: Use, place: Use) -> str:
    is_here = place.site.statement is features.site.statement
    return f"{writer.imported('numpy', place)}.arange({writer.count(writer.layouts.at(features), place, features if is_here else None)})"


def as_step(writer: Writer, features: Use, place: Use) -> str:
    """A step for a pipeline, which takes the features' positions."""
    function, statements, _ = replay(writer, features)
    editor, last = writer.editor, statements[-1].after
    require(last.when.order <= place.when.order, "the search is built before its data is")
    if ("step", function) not in editor.memo:
        name = editor.memo["step", function] = editor.fresh("Prepare", function, last.site)
        base, picked = (
            writer.imported("sklearn.base.BaseEstimator", last),
            writer.take(features, "rows", text="self.features_", place=last),
        )
        editor.insert_after(
            last.site, *STEP.format(name=name, base=base, function=function, features=picked).splitlines()[1:]
        )
    return writer.reach(editor.memo["step", function], last, place, "preparation") + "()"


def repair(writer: Writer, remedy: Remedy) -> None:
    """Prepare the features anew for each split, and on each pass of a loop over folds."""
    cause = require(remedy.cause if isinstance(remedy.cause, Learning) else None, "")
    for step in first_divisions(writer, remedy):
        require(writer.is_private(step.call.site), SHARED)
        later_uses.check_asserts(writer, cause, keeps_whole=True)
        (_behind_split if is_split(step) else _inside_loop)(writer, cause, step)


def name_first(writer: Writer, remedy: Remedy) -> None:
    """Give a fit that stands inside another call's argument a statement of its own, for the next round."""
    cause = require(remedy.cause, "")
    chain = writer.record.around(cause.site)
    outermost = next(
        (each for each in reversed(chain[: chain.index(cause.site.statement)]) if type(each) is cst.Arg), None
    )
    use = writer.record.uses_at[require(outermost, "").value][-1]
    require(type(use.value) is Table and use.value.is_data and not writer.is_repeatable(use), "")
    is_divided = any(
        cause.site.statement in (each.statement for each in (*op.when.calls, op.site))
        for score in remedy.scores
        for op in (score, score.division or score)
    )
    require(is_divided and len(writer.record.uses_at[use.site.node]) == 1, "")
    writer.hold(use, use, is_new=True, name="X_prepared")


def _function_for(writer: Writer, features: Use, place: Use) -> str:
    """Each model will have its own fit of the steps, so none may depend on the old fit."""
    record, (function, statements, learnings) = writer.record, replay(writer, features)
    steps = [each for learning in learnings if learning.step for each in members(learning.step)]
    cloning = {
        site.statement
        for s in record.graph.scores
        if s.is_cross_validation and s.model
        for site in (s.site, s.model.call.site)
    }
    for step in steps:
        later = [use for use in record.mentions[identity(step)] if use.when.order > learnings[0].order]
        later = [use for use in later if not any(s.place.when.order <= use.when.order < s.end for s in statements)]
        parents = [record.around(use.site)[1] for use in later if use.site.statement not in cloning]
        is_unused = all(type(each) is cst.Attribute and "transform" not in each.attr.value for each in parents)
        is_seen = all(
            writer.is_seen(each.name, each.site.unit.path, is_global=not each.when.calls)
            for each in record.stores_by[identity(step)]
        )
        require(is_unused and is_seen, f"{step.label} is used elsewhere too, and each split would need its own fit")
    if any(each.facts.mixes or each.facts.picks_columns for each in steps) or any(
        e.needs_target or e.reads_labels for e in learnings
    ):
        for each in record.graph.predictions:
            if each.training and learnings[0] in record.behind(each.training.features):
                own, other = (
                    ancestors(table.history, Division)[:1] for table in (each.training.features, each.features)
                )
                require(own == other, "a model also predicts rows that were prepared for another split")
    return writer.reach(function, statements[-1].after, place, "prepare")


def _behind_split(writer: Writer, cause: Operation, split: Step) -> None:
    record, editor, site = writer.record, writer.editor, split.call.site
    targets = require(targets_of(writer, split), "the split doesn't give its parts names at once")[:2]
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
    match site.statement:
        case cst.For(
            cst.Tuple([*_, cst.Element(cst.Tuple([train, test]))]) | cst.Tuple([train, test]),
            _,
            cst.IndentedBlock([first, *_]),
        ):
            names = {editor.text(site.at(each.value)) for each in (train, test)}
        case _:
            names = require(set[str](), "this kind of split can't be given its own preparation")
    inside = [
        s for s in record.named({"__getitem__"}) if s.call.site.top is site.top and s.when.calls == split.when.calls
    ]
    picks = [s for s in inside if site.statement in record.around(s.call.site) and cause in record.behind(s.result)]
    picks = [step for step in picks if getattr(step.result, "name", None) is None]
    tables = [record.owner(s) for s in picks if names & {*map(writer.text, record.parts_of(record.use_of(s))[1:2])}]
    outside = record.before(site, split.when)
    is_one = len({identity(use.value) for use in tables}) == 1 and writer.holder(tables[-1], outside)
    require(is_one, "the loop doesn't plainly take each fold's rows from one table")
    function = _function_for(writer, tables[0], outside)
    name = editor.fresh("prepared", function, site)
    first = first.body[0] if isinstance(first, cst.SimpleStatementLine) else first
    editor.insert_before(site._replace(statement=first), f"{name} = {function}({editor.text(site.at(train.value))})")
    for use in tables:
        editor.replace(use.site, name)
