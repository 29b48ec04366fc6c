"""Retrace a table to what it was before a leak, through the steps that were run on the whole of it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Model
from leakcheck.domain.tables import Table
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.learning.protocol import RESAMPLES
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.layouts import CONVERSIONS
from leakcheck.rewrite.record import bare, earlier, identity, is_split, require
from leakcheck.rewrite.relearning import CLASSES, as_class
from leakcheck.rewrite.writer import Writer


class Link(NamedTuple):
    """A step, a sampler, a function such as `scale`, or a mere change of container."""

    step: Step
    given: Use

    @property
    def model(self) -> Model | None:
        return self.step.receiver if type(self.step.receiver) is Model else None

    @property
    def is_sampler(self) -> bool:
        return self.step.name in RESAMPLES

    @property
    def converts(self) -> bool:
        return self.model is None and bare(self.step) not in CLASSES

    @property
    def reads_labels(self) -> bool:
        return self.model is not None and any(each.facts.reads_labels for each in members(self.model))

    def estimator(self, writer: Writer, place: Use, labels: Use | None) -> str:
        """As it is written at a place where it is fitted with these labels."""
        if self.model is None:
            return as_class(writer, self.step, place)
        later_uses.check_step(self.model)
        given = writer.record.argument(_fit_behind(writer, self.step) or self.step, "y") if self.reads_labels else None
        is_same = not given or getattr(given.value, "origin", 0) == getattr(labels and labels.value, "origin", 1)
        require(is_same, f"{self.model.label} is fitted on other labels than those that are scored")
        return writer.restate(writer.record.owner(self.step), place)


class Recipe(NamedTuple):
    raw: Use
    links: list[Link]
    """In the order in which they run."""
    splits: list[tuple[Step, int]]
    """Those on the way, each with the position of the part that was taken."""
    is_complete: bool
    """False where `raw` is still shaped by the leak, through other code."""


def _fit_behind(writer: Writer, step: Step) -> Step | None:
    """The fit whose result a step's call applies, which may be that call itself."""
    calls = earlier(writer.record.methods[step.receiver], step.when.order + 1) if type(step.receiver) is Model else ()
    return next((each for each in reversed(calls) if each.name.startswith("fit")), None)


def link_to(writer: Writer, use: Use, place: Use) -> Link | None:
    record = writer.record
    step = record.maker(use) or record.parts.get(identity(use.value), (None,))[0]
    if step is None or step.when.order in record.changed or record.undecided(step, place):
        return None
    name, is_model = bare(step), type(step.receiver) is Model
    is_float = name == "astype" and any("float" in str(each.fingerprint) for each in step.call.values)
    if is_model and name == "transform":
        # A step that was fitted on other data must stay as it is.
        seen = [record.operand(each).value for each in filter(None, (step, _fit_behind(writer, step)))]
        is_own = len(seen) == 2 and len({each.rows.root if type(each) is Table else each for each in seen}) == 1
        return Link(step, record.operand(step)) if is_own else None
    if name in RESAMPLES or (is_model and name == "fit_transform") or name in CLASSES:
        return Link(step, record.operand(step))
    if not is_model and (name in CONVERSIONS - {"hstack", "column_stack"} or is_float):
        given = record.operand(step)
        return Link(step, given) if writer.layouts.at(given).order == writer.layouts.at(use).order else None
    return None


def retrace(writer: Writer, data: Use, cause: Operation) -> Recipe:
    record, use, links, splits = writer.record, data, list[Link](), list[tuple[Step, int]]()
    while cause in record.behind(use.value):
        part = None if record.maker(use) else record.parts.get(identity(use.value))
        if link := link_to(writer, use, data):
            require(not (splits and link.is_sampler), "the rows are resampled before they are split")
            use, links = link.given, [link, *links]
        elif part and is_split(part[0]):
            use, splits = require(record.argument(part[0], part[1] // 2)), [part, *splits]
        else:
            return Recipe(use, links, splits, False)
    return Recipe(use, links, splits, True)


def raw_labels(writer: Writer, labels: Use, links: Sequence[Link]) -> Use:
    """The labels before any sampler on the way."""
    use = labels
    for sampler in (link for link in reversed(links) if link.is_sampler):
        while (link := link_to(writer, use, labels)) and link.converts:
            use = link.given
        require(link and link.step is sampler.step, "the labels change after they are resampled")
        use = require(writer.record.argument(sampler.step, "y"))
    return use


def take_out(writer: Writer, links: Sequence[Link], given: Sequence[Use], *, are_refitted: bool) -> Collection[object]:
    """Delete the statements of some steps if only the `given` expressions, which are being replaced, need them.

    Later code may use the steps themselves if they are fitted again there. The result is the deleted statements.
    """
    record, place = writer.record, given[0]
    models = [link.model for link in links if link.model and not link.is_sampler]
    steps = [each for link in links for each in (link.step, _fit_behind(writer, link.step)) if each]
    start = min(record.before(step.call.site, step.when).when.order for step in steps)
    sites = {step.call.site.statement: step.call.site for step in steps}
    sites.pop(place.site.statement, None)
    stores = [store for statement in sites for store in record.stores_by[statement]]
    inside = [each for model in models for each in members(model)]

    def is_harmless(use: Use) -> bool:
        is_apart = use.when.order < start or (are_refitted and use.when.order > place.when.order)
        is_replaced = any(each.site.node in record.around(use.site) for each in given)
        return use.site.statement in sites or is_replaced or (type(use.value) is Model and is_apart)

    values = [*(store.value for store in stores), *inside]
    names = {store.name for store in stores} | {each.variable for each in inside if each.variable and not are_refitted}
    is_unused = all(is_harmless(use) for value in values for use in record.mentions[identity(value)])
    is_unused &= all(writer.is_seen(name, place.site.unit.path, is_global=not place.when.calls) for name in names)
    is_beside = all(s.when.calls == place.when.calls and len(record.steps_at[s.call.site.node]) == 1 for s in steps)
    is_plain = all(_only_runs(site.statement, steps) for site in sites.values())
    is_plain &= all(type(store.value) is Table for store in stores)
    is_plain &= all(record.blocks(site).keys() <= record.blocks(place.site).keys() for site in sites.values())
    if not (is_unused and is_beside and is_plain):
        return ()
    for site in sites.values():
        writer.editor.delete(site, keeps_comment=not are_refitted)
    return {*sites, place.site.statement}


def _only_runs(statement: cst.CSTNode, steps: list[Step]) -> bool:
    """Whether a statement does no more than run one of the steps, and give names to the result."""
    targets: list[cst.CSTNode] = (
        [each.target for each in statement.targets] if isinstance(statement, cst.Assign) else []
    )
    targets = [each.value for target in targets if isinstance(target, cst.Tuple) for each in target.elements] or targets
    is_run = any(step.call.site.node is getattr(statement, "value", None) for step in steps)
    return is_run and isinstance(statement, cst.Assign | cst.Expr) and all(type(each) is cst.Name for each in targets)


def kept(writer: Writer, raw: Use, place: Use, gone: Collection[object], wish: str = "X_raw") -> str:
    """A name for the raw data at a later place, once the statements in `gone` are deleted."""
    record, node = writer.record, raw.site.node
    if gone and isinstance(node, cst.Name) and not record.is_changed(raw.value, raw.when.order, place.when.order):
        stores = earlier(record.stores_by[raw.scope, node.value], place.when.order)
        if all(store.site.statement in gone for store in stores if store.when.order > raw.when.order):
            return node.value
    return writer.hold(raw, place, is_deleted=bool(gone), wish=wish)
