"""Bring the data as it was before a leak to the place where it is divided, with the steps that prepare it."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Axes, Slice, text_of
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.tables.names import column_keys
from leakcheck.rewrite.layouts import PICKS_ROWS, Container
from leakcheck.rewrite.recipes import Link, Recipe, link_to
from leakcheck.rewrite.record import Decline, bare, earlier, identity
from leakcheck.rewrite.relearning import is_pure, step_use
from leakcheck.rewrite.writer import Writer

NOT_A_STEP = "other code changes its result on the way, and can't be made a step of a pipeline"
KEEPS_VALUES = PICKS_ROWS | {"copy", "pop", "select_dtypes", "train_test_split", "concat"}
ACROSS_COLUMNS = frozenset({"KNNImputer", "IterativeImputer", "Normalizer", "KBinsDiscretizer", "TfidfTransformer"})
EVERY_COLUMN = None


def raw_data(
    writer: Writer, recipe: Recipe, cause: Operation, place: Use, gone: Collection[cst.CSTNode] = ()
) -> tuple[str, list[Link]]:
    """A name for the data, and the steps to run on it. The statements in `gone` are being deleted."""
    record, editor, links = writer.record, writer.editor, recipe.links
    stops = [*(record.before(step.call.site, step.when) for step, _ in recipe.splits), place]
    if recipe.is_complete:
        name = kept(writer, recipe.raw, stops[0], gone)
    else:
        name, link = _by_column(writer, recipe.raw, cause, stops[0])
        links = [link, *links]
    for (split, position), here, following in zip(recipe.splits, stops, stops[1:], strict=False):
        match here.site.statement:
            case cst.Assign([cst.AssignTarget(cst.Tuple(targets))]) if len(targets) == 2 * len(split.call.args):
                own = targets[position // 2 * 2 :][:2]
            case _:
                raise Decline("the parts of the split are not given names at once")
        names = [
            editor.fresh(editor.text(here.site.at(each.value)) + "_raw", (name, here.site.node), here.site)
            for each in own
        ]
        editor.add_argument(split.call.site, name, is_keyword=False)
        end = editor.extent(here.site.at(targets[-1].value))[1]
        editor.splice(here.site, end, end, f", {names[0]}, {names[1]}")
        name = writer.reach(names[position % 2], here, following)
    return name, links


def kept(writer: Writer, raw: Use, place: Use, gone: Collection[cst.CSTNode]) -> str:
    record, node = writer.record, raw.site.node
    if gone and isinstance(node, cst.Name) and raw.scope is place.scope:
        stores = earlier(record.stores[raw.scope, node.value], place.when.order)
        is_kept = all(store.site.statement in gone for store in stores if store.when.order > raw.when.order)
        if is_kept and not record.is_changed(raw.value, raw.when.order, place.when.order):
            return node.value
    return writer.hold(raw, place, is_deleted=bool(gone))


def estimators(writer: Writer, links: list[Link], place: Use) -> list[str]:
    """Each step as it is written at a place, under the condition that it runs under."""
    found = []
    for link in (each for each in links if each.estimator):
        assert link.estimator is not None
        text, statement = link.estimator(place), link.step.call.site.statement
        for owner in writer.record.undecided(link.step, place) if not link.is_by_column else ():
            if isinstance(owner, cst.For) and link.step.when.loops:
                continue
            is_rebound = writer.editor.text(link.given.site) in [
                each.name for each in writer.record.stores_at[statement]
            ]
            is_in_place = isinstance(statement, cst.Assign) and isinstance(statement.targets[0].target, cst.Subscript)
            if not isinstance(owner, cst.If) or owner.orelse or not (is_rebound or is_in_place):
                raise Decline("the step runs under a condition that can't be repeated in a pipeline")
            text = f'{text} if {writer.restate(writer.record.part(link.step, owner.test), place)} else "passthrough"'
        found.append(text)
    return found


def takes_arrays(model: Model) -> bool:
    """Whether it does without the columns' names."""
    return all(
        each.kind is not Kind.COLUMNS
        and each.label != "FunctionTransformer"
        and each.library
        and "categorical" not in " ".join(each.parameters)
        and "cat_features" not in each.parameters
        for each in members(model)
    )


class Edit(NamedTuple):
    """Some columns of a frame are replaced by what steps make of them."""

    frame: Use
    links: list[Link]
    keys: list[Hashable]
    """Their names, or else the expression that lists them."""


def _column_edit(writer: Writer, step: Step) -> Edit | None:
    record, node = writer.record, step.call.site.node
    if step.name == "fillna":
        link = link_to(
            writer,
            step_use(writer, step)._replace(value=step.receiver if step.when.order in record.changes else step.result),
        )  # type: ignore[arg-type]
        return link and Edit(link.given, [link], [EVERY_COLUMN])
    if isinstance(node, cst.Call):  # `inplace=True` on a column
        use = record.operand(step)._replace(when=step.when._replace(order=step.when.order + 2))
    elif isinstance(node, cst.Assign) and isinstance(node.targets[0].target, cst.Subscript | cst.Attribute):
        use = record.part(step, node.value)
    else:
        return None
    links: list[Link] = []
    while link := link_to(writer, use):
        links.insert(0, link)
        use = link.given
    read, key = record.maker(use), _columns_in(step)
    if (
        not read
        or not any(link.estimator for link in links)
        or identity(read.receiver) != identity(step.receiver)
        or key is None
    ):
        return None
    names, inside = column_keys(key), [each for link in links if link.model for each in members(link.model)]
    is_across = any(each.facts.mixes or each.facts.picks_columns or each.label in ACROSS_COLUMNS for each in inside)
    if is_across and not (len(names or ()) == 1 and all("Imputer" in each.label for each in inside)):
        return None
    if read.name != "__getitem__" or (own := _columns_in(read)) is None:
        return Edit(record.operand(read), links, [read.name]) if names == [read.name] else None
    if names and all(isinstance(name, str) for name in names):
        return Edit(record.operand(read), links, names) if column_keys(own) == names else None
    listed = record.parts_of(step_use(writer, read))[-1]
    if isinstance(listed.site.node, cst.List) and len(listed.site.node.elements) == 1:
        listed = record.parts_of(listed)[0]
    if listed.value is not key:
        return None
    for owner, _ in record.blocks(step.call.site)[:1]:
        is_for_each = isinstance(owner, cst.For) and getattr(owner.target, "value", 0) == getattr(
            listed.site.node, "value", 1
        )
        listed = record.part(step, owner.iter) if is_for_each else listed  # type: ignore[attr-defined]
    return Edit(record.operand(read), links, [listed])


def _columns_in(step: Step):  # type: ignore[no-untyped-def]
    key = step.call.args[0]
    if type(key) is not Axes:
        return key
    return key.keys[1] if type(key.keys[0]) is Slice and key.keys[0].is_whole else None


def _by_column(writer: Writer, use: Use, cause: Operation, place: Use) -> tuple[str, Link]:
    record, editor, table, layout = writer.record, writer.editor, use.value, writer.layouts.at(use)
    if type(table) is not Table or layout.container is not Container.PANDAS or not is_pure(writer, use):
        raise Decline(NOT_A_STEP)
    chains: dict[Hashable, list[Link]] = {}
    written: set[Hashable] = set()
    is_plain, frame = True, None
    for step in record.history(use):
        is_write = step.name in ("__setitem__", "fillna")
        edit = _column_edit(writer, step) if is_write else None
        if edit and written.isdisjoint(edit.keys):
            for key in edit.keys:
                chains[key] = edit.links + chains.get(key, [])
            frame = edit.frame
            if cause not in record.behind(frame.value):
                break
        elif step.name == "__setitem__" or bare(step) == "get_dummies":
            key = _columns_in(step) if is_write else step.call.keywords.get("columns")
            names = (key and column_keys(key)) or []
            is_plain = False
            written.update(names)
            chains = {name: own for name, own in chains.items() if name not in names}
        elif bare(step) not in KEEPS_VALUES:
            raise Decline(NOT_A_STEP)
    else:
        raise Decline(NOT_A_STEP)
    names = [name for name in chains if isinstance(name, str)]
    if not is_plain:
        names = [name for name in names if name in table.columns]
        others = [node for name, node in table.columns.as_dict().items() if name not in names]
        is_spread = any(cause in record.shaping(node) for node in filter(None, (*others, table.rest)))
        if is_spread or not names or not table.sure or not all(isinstance(key, str) for key in chains):
            raise Decline(NOT_A_STEP)
    if len(chains) > 1 and len(names) < len(chains) and not is_plain:
        raise Decline(NOT_A_STEP)
    if layout.order != writer.layouts.at(frame).order and not layout.numbering:
        raise Decline("rows are dropped on the way, and the index may not tell those that are left apart")
    here = record.before(use.site, use.when, next(iter(record.undecided(use, place)), None))
    source, features = writer.hold(frame, here), editor.atom(use.site)
    if use.scope is not here.scope or (
        here.site.statement is not use.site.statement and not writer.variable(use, here)
    ):
        raise Decline(NOT_A_STEP)
    name = editor.fresh(
        f"{table.variable if (table.variable or '').isidentifier() else 'X'}_raw",
        (identity(table), source),
        use.site,
        place.site,
    )
    if (name, here.scope) not in editor.memo or record.undecided(editor.memo[name, here.scope], here):
        editor.memo[name, here.scope] = here
        if is_plain:
            editor.insert_before(here.site, f"{name} = {source}.loc[{features}.index, {features}.columns]")
        else:
            editor.insert_before(here.site, f"{name} = {features}.copy()", f"{name}[{names!r}] = {source}[{names!r}]")
    step = next(iter(chains.values()))[0].step
    link = Link(step, use, lambda at: _transformer(writer, chains, name, here, at), is_by_column=True)
    return writer.reach(name, here, place), link


def _transformer(writer: Writer, chains: dict[Hashable, list[Link]], features: str, made: Use, place: Use) -> str:
    """One step a column, which keeps the columns in their order."""
    by_step: dict[str, list[str]] = {}
    for key, links in chains.items():
        steps = estimators(writer, links, place)
        text = (
            steps[0]
            if len(steps) == 1
            else f"{writer.imported('sklearn.pipeline.make_pipeline', place)}({', '.join(steps)})"
        )
        if key is EVERY_COLUMN and len(chains) == 1:
            return text
        if not isinstance(key, str) and (len(chains) > 1 or not isinstance(key, Use)):
            raise Decline("the code doesn't show which columns go through which step")
        by_step.setdefault(text, []).append(repr(key) if isinstance(key, str) else "*" + writer.restate(key, place))
    entries = [
        f"{keys[0]}: {text}"
        if len(keys) == 1 and keys[0][0] != "*"
        else f"**dict.fromkeys({keys[0][1:] if keys[0][0] == '*' else '[' + ', '.join(keys) + ']'}, {text})"
        for text, keys in by_step.items()
    ]
    editor, columns = writer.editor, writer.reach(features, made, place)
    if place.when.order < made.when.order:
        raise Decline("the search is built before its data is")
    name = editor.fresh("column_steps", (*entries, columns), place.site)
    prepare = editor.fresh("prepare", (*entries, columns), place.site)
    if (prepare, place.scope) not in editor.memo or writer.record.undecided(editor.memo[prepare, place.scope], place):
        editor.memo[prepare, place.scope] = place
        make = writer.imported("sklearn.compose.make_column_transformer", place)
        table = entries[0][2:] if len(entries) == 1 and entries[0][0] == "*" else f"{{{', '.join(entries)}}}"
        editor.insert_before(
            place.site,
            f"{name} = {table}",
            f'{prepare} = {make}(*[({name}.get(c, "passthrough"), [c]) for c in {columns}])',
        )
    return prepare
