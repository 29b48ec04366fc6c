"""Retrace a table to what it was before a leak, and write the way from there as scikit-learn steps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import Learning
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Const, List, Ref, Value, integer
from leakcheck.libraries.learning.estimators import members
from leakcheck.libraries.learning.protocol import RESAMPLES
from leakcheck.rewrite import later_uses
from leakcheck.rewrite.layouts import CONVERSIONS
from leakcheck.rewrite.record import Decline, bare, identity, is_split
from leakcheck.rewrite.relearning import CLASSES, as_class, step_use
from leakcheck.rewrite.writer import Writer

FUNCTIONS = frozenset("log log1p log2 log10 sqrt cbrt exp tanh square abs".split())
STRATEGIES = {"mean": "mean", "nanmean": "mean", "median": "median", "nanmedian": "median", "mode": "most_frequent"}
MIN_NEIGHBOURS = 5


class Link(NamedTuple):
    """One step on the way."""

    step: Step
    given: Use
    estimator: Callable[[Use], str] | None = None
    """Writes it at some place. None for a mere change of container."""
    model: Model | None = None
    is_by_column: bool = False

    @property
    def is_sampler(self) -> bool:
        return self.step.name in RESAMPLES


def check_sampler(step: Step) -> Model:
    sampler = step.receiver
    if type(sampler) is not Model or any(each.facts.is_guess or not each.library for each in members(sampler)):
        raise Decline("what this sampler does with fewer rows is not known")
    for each in members(sampler):
        if type(each.slots.get("sampling_strategy", Const(None))) is not Const:
            raise Decline(f"{each.label} is asked for numbers of rows, which would be another ratio among fewer")
        if (integer(each.slots.get("k_neighbors")) or MIN_NEIGHBOURS) < MIN_NEIGHBOURS:
            raise Decline(f"{each.label} is set up for a class so small that part of it may be too few")
    return sampler


def link_to(writer: Writer, use: Use) -> Link | None:
    """The last thing that was done to a whole table, if a step can do it."""
    record, node = writer.record, use.site.node
    if isinstance(node, cst.Name) and not record.maker(use) and (store := record.store(node.value, use)):
        use = use._replace(value=store.value)  # what the branch that ran last left
    step = record.maker(use) or record.parts.get(identity(use.value), (None,))[0]
    if step is None or is_split(step) or (step.when.order in record.changes and step.name not in ("fillna", "replace")):
        return None
    name, model = bare(step), step.receiver if type(step.receiver) is Model else None
    if step.name in RESAMPLES or (model and name in ("transform", "fit_transform")):
        model = check_sampler(step) if step.name in RESAMPLES else model
        assert model is not None
        later_uses.check_step(model)
        receiver = record.part(step, step.call.site.node.func.value)  # type: ignore[attr-defined]
        return Link(step, record.operand(step), lambda place: writer.restate(receiver, place), model)
    if name in CLASSES and step.receiver is None:
        return Link(step, record.operand(step), lambda place: as_class(writer, step, place))
    if name in ("fillna", "replace"):
        return _fill(writer, step)
    if name == "Divide":
        return _scaling(writer, step)
    if name in ("toarray", "todense") or (name in FUNCTIONS and step.name.startswith("numpy.")):

        def function(place: Use) -> str:
            text = (
                f"{writer.imported('numpy', place)}.{name}"
                if name in FUNCTIONS
                else f'{writer.imported("operator.methodcaller", place)}("toarray")'
            )
            return f"{writer.imported('sklearn.preprocessing.FunctionTransformer', place)}({text})"

        return Link(step, record.operand(step), function)
    is_float = name == "astype" and "float" in str(step.call.values[0].fingerprint)
    if name in CONVERSIONS or is_float or (name == "reset_index" and step.call.keywords.keys() == {"drop"}):
        given = record.operand(step)
        return Link(step, given) if writer.layouts.at(given).order == writer.layouts.at(use).order else None
    return None


def _statistic(writer: Writer, use: Use, data: Value) -> str | None:
    """The name of the statistic of some data that an expression is."""
    record = writer.record
    use = record.definition(use) or use
    step = record.step_at(use)
    while step and (step.name == "__getitem__" or bare(step) == "float"):
        use = record.operand(step)
        while isinstance(use.site.node, cst.Attribute) and use.site.node.attr.value in ("iloc", "values"):
            use = record.part(use, use.site.node.value)
        step = record.step_at(record.definition(use) or use)
    if step is None or not isinstance(step.call.site.node, cst.Call) or not (step.receiver or step.call.args):
        return None
    of = record.operand(step).value
    is_same = type(of) is Table and type(data) is Table and (of.origin, of.sequence) == (data.origin, data.sequence)
    is_plain = step.call.keywords.keys() <= {"axis", "skipna", "numeric_only"}
    return bare(step) if is_same and is_plain and record.behind(of) <= record.behind(data) else None


def _simple(writer: Writer, step: Step, given: Use, qualified: str, options: str = "") -> Link:
    return Link(step, given, lambda place: f"{writer.imported(qualified, place)}({options})")


def _fill(writer: Writer, step: Step) -> Link | None:
    record, given = writer.record, writer.record.operand(step)
    values = [each for each in record.parts_of(step_use(writer, step))[1:] if each.value.fingerprint is not True]
    strategy = STRATEGIES.get(_statistic(writer, values[-1], given.value) or "") if values else None
    gap = values[0].value if len(values) == 2 else Ref("numpy.nan")
    is_nan = type(gap) is Ref and gap.name.lower() == "numpy.nan"
    if strategy is None or len(values) != (2 if step.name == "replace" else 1) or not is_nan:
        return None
    return _simple(writer, step, given, "sklearn.impute.SimpleImputer", f'strategy="{strategy}"')


def _scaling(writer: Writer, step: Step) -> Link | None:
    """`(x - mean) / deviation`, or `(x - minimum) / (maximum - minimum)`."""
    record = writer.record

    def sides(use: Use, operator: str) -> list[Use]:
        use = record.definition(use) or use
        made = record.step_at(use)
        return (
            record.parts_of(use)
            if made and made.name == operator and isinstance(use.site.node, cst.BinaryOperation)
            else []
        )

    if not isinstance(step.call.site.node, cst.BinaryOperation):
        return None
    above, below = record.parts_of(step_use(writer, step))
    if not (centred := sides(above, "Subtract")):
        return None
    used = [_statistic(writer, each, centred[0].value) for each in (centred[1], *(sides(below, "Subtract") or [below]))]
    scaler = {("mean", "std"): "StandardScaler", ("min", "max", "min"): "MinMaxScaler"}.get(tuple(used))  # type: ignore[arg-type]
    return _simple(writer, step, centred[0], f"sklearn.preprocessing.{scaler}") if scaler else None


class Recipe(NamedTuple):
    raw: Use
    links: list[Link]
    """In the order in which they run."""
    splits: list[tuple[Step, int]]
    """Those on the way, each with the position of the part that was taken."""
    is_complete: bool
    """False where the leak lies in some columns of `raw`."""


def retrace(writer: Writer, use: Use, cause: Operation) -> Recipe:
    record = writer.record
    links: list[Link] = []
    splits: list[tuple[Step, int]] = []
    while cause in record.behind(use.value):
        link, part = link_to(writer, use), record.parts.get(identity(use.value))
        if link:
            if splits and link.is_sampler:
                raise Decline("the rows are resampled before they are split")
            links.insert(0, link)
            use = link.given
        elif part and is_split(part[0]) and not record.maker(use) and (given := record.argument(part[0], part[1] // 2)):
            splits.insert(0, part)
            use = given
        else:
            return Recipe(use, links, splits, False)
    return Recipe(use, links, splits, True)


def raw_labels(writer: Writer, use: Use, links: Sequence[Link]) -> tuple[Use, list[Link]]:
    """The labels before any sampler on the way, and what was done to them since."""
    record, passed = writer.record, []
    for sampler in (link for link in reversed(links) if link.is_sampler):
        while (link := link_to(writer, use)) and not link.estimator:
            passed.append(link)
            use = link.given
        given = record.argument(sampler.step, "y")
        if not link or link.step is not sampler.step or not given:
            raise Decline("the labels change after they are resampled")
        use = given
    return use, passed


def take_out(
    writer: Writer, links: Sequence[Link], replaced: Collection[cst.CSTNode], place: Use, *, are_refitted: bool
) -> Collection[cst.CSTNode]:
    """Delete the statements of some steps if nothing but the replaced expressions needs them, and give those.

    Code after the place may use the steps if they are fitted again there.
    """
    record, editor = writer.record, writer.editor
    models = [link.model for link in links if link.model and not link.is_sampler]
    steps = [link.step for link in links] + [s for each in models for s in record.methods[each] if s.name == "fit"]
    sites = {step.call.site.statement: step.call.site for step in steps}
    stores = [store for statement in sites for store in record.stores_at[statement]]
    inside = [each for model in models for each in members(model)]
    mentions = [
        use for value in (*(store.value for store in stores), *inside) for use in record.mentions[identity(value)]
    ]

    def is_harmless(use: Use) -> bool:
        if use.site.statement in sites or use.site.node in replaced:
            return True
        return type(use.value) is Model and (
            use.when.order < links[0].given.when.order or (are_refitted and use.when.order > place.when.order)
        )

    names = {store.name for store in stores} | {name for each in inside if (name := each.variable)}
    path = links[0].given.site.unit.path
    if (
        not all(map(is_harmless, mentions))
        or not all(writer.is_seen(name, path) for name in names)
        or any(type(store.value) is not Table for store in stores)
        or any(
            editor.outline(path).is_used_elsewhere(store.name, frozenset({path}))
            for store in stores
            if not links[0].step.when.calls
        )
        or any(
            not _is_only(writer, site.statement, steps)
            or len(record.steps_at[site.node]) > 1
            or record.blocks(site) != record.blocks(place.site)
            for site in sites.values()
        )
        or any(step.when.calls != place.when.calls for step in steps)
    ):
        return ()
    for site in sites.values():
        editor.delete(site, keeps_comment=not are_refitted)
    return sites.keys()


def _is_only(writer: Writer, statement: cst.CSTNode, steps: list[Step]) -> bool:
    """Whether a statement does no more than run one of the steps, and give names to the result."""
    targets = [each.target for each in statement.targets] if isinstance(statement, cst.Assign) else []
    targets = [each.value for target in targets if isinstance(target, cst.Tuple) for each in target.elements] or targets
    is_run = any(step.call.site.node is getattr(statement, "value", None) for step in steps)
    return (
        is_run and isinstance(statement, cst.Assign | cst.Expr) and all(isinstance(each, cst.Name) for each in targets)
    )
