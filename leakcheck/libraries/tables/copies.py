"""Rows that are resampled by stacking or appending them, with no call that draws them."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.conditions import compatible
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, NOTHING, Node, ancestors, loops_in
from leakcheck.domain.models import Kind
from leakcheck.domain.operations import Division, Resampling, Shift
from leakcheck.domain.readings import readings
from leakcheck.domain.rows import (
    Drawn,
    Portion,
    Reordered,
    Window,
    within,
)
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import NONE, List
from leakcheck.interpreter.blocks import names_in
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.tables.sampling import class_column, is_noise
from leakcheck.workspace.syntax import Site

MAX_STACKED = 50


def _is_version(context: Context, a: Table, b: Table) -> bool:
    """Whether they are made from the same columns."""
    if a.origin == b.origin and a.rest is not None:
        return True
    if NOISE in a.node.signals ^ b.node.signals and a.name == b.name:
        return True
    columns = [{reading.key for reading in readings(table.node, context.py.condition)} for table in (a, b)]
    return bool(columns[0]) and columns[0] == columns[1]


def _is_inside_a_network(context: Context) -> bool:
    """There, and in a large package, tables are stacked for many reasons."""
    frame = context.py.frames[-1]
    model = context.models.get(frame.receiver)
    return frame.interest.is_library or (model is not None and model.kind is Kind.NETWORK)


def _is_cut_from(small: Table, large: Table) -> bool:
    """Whether it holds some rows of this very table. A slice may only pad it."""
    if small.rows.parent is not large.rows or isinstance(small.rows, Window | Reordered):
        return False
    divisions = ancestors(small.history, Division)[-1:]
    if isinstance(small.rows, Portion) and not divisions:
        return small.rows.role is None and small.form is large.form is Form.DATASET
    return type(large.sequence) is not Lost and any(each.data.sequence == large.sequence for each in divisions)


def _is_turned(site: Site) -> bool:
    """Whether a list of tables names an augmentation of one."""
    listed = [
        each.value for node in _arguments(site) if isinstance(node, cst.List | cst.Tuple) for each in node.elements
    ]
    return any(guesses.augments(name) for each in listed for name in names_in(each))


def with_copies(context: Context, stacked: Table, parts: Sequence[Table], site: Site) -> Table:
    """Note it if a table is stacked on a version of itself, or on one of its own classes."""
    for position, part in enumerate(parts[:MAX_STACKED]):
        for other in parts[:position]:
            small, large = (part, other) if within(part.rows, other.rows) else (other, part)
            column = class_column(small)
            is_class = column is not None and small.rows.parent is large.rows
            is_twice = small.rows is large.rows and small.sequence == large.sequence
            is_features = small.name is None or small.form is not Form.SERIES
            if small.node.signals - {NOISE} - loops_in(small.node) or _is_inside_a_network(context):
                continue
            # What a finished loop left for each of its passes looks alike.
            is_of_passes = any(source.passes.difference(context.py.loops) for source in small.rows.sources)
            if small.node is large.node and (is_noise(small) or is_of_passes):
                continue
            is_noised = NOISE in small.node.signals ^ large.node.signals
            is_again = _is_cut_from(small, large)
            grains = {small.grain, large.grain}
            is_whole = (
                (grains == {Grain.ALL} or (is_noised and Grain.ALL in grains)) and not small.is_blank and small.is_data
            )
            if (
                is_whole
                and (is_twice or is_class or is_again)
                and is_features
                and (small.sure or small.form is Form.DATASET or (is_twice and (is_noised or _is_turned(site))))
                and _is_version(context, small, large)
            ):
                event = Resampling(
                    site, context.py.now(), label="stacking", data=small, copies=True, by_class=column,
                    is_guess=not (is_twice or is_class),
                )  # fmt: skip
                return stacked.with_rows(Drawn(stacked.rows), event)
    return stacked


def _is_cut_to_match(part: Table, parts: Sequence[Table]) -> bool:
    """As `common[: len(rare)]`, or `common[:500]` beside all of `rare`."""
    rows, others = part.rows, [each.rows.size for each in parts[:MAX_STACKED] if class_column(each) is not None]
    is_matched = isinstance(rows, Window) and (rows.size in others or (bool(others) and not rows.size.terms))
    cuts = ancestors(part.history, Division)[-1:] if is_matched else []
    return any(class_column(each.data) is not None for each in cuts)


def with_thinned_classes(context: Context, stacked: Table, parts: Sequence[Table]) -> Table:
    """Note it if classes are put together again in other shares. One share for all is a stratified sample."""
    if short := next((part for part in parts if _is_cut_to_match(part, parts)), None):
        cut = ancestors(short.history, Division)[-1]
        event = Resampling(
            cut.site, context.py.now(), label="a slice", data=cut.data, copies=False, by_class=class_column(cut.data)
        )
        return stacked.with_rows(Drawn(stacked.rows), event)
    last = (division for part in parts for division in ancestors(part.history, Division)[-1:])
    samples = [each for each in last if each.is_sample and class_column(each.data) is not None]
    shares = {each.call.keywords.get("frac", NONE).fingerprint for each in samples if each.call}
    if not samples or (len(shares) < 2 and all(class_column(part) is None for part in parts)):
        return stacked
    first = samples[0]
    event = Resampling(
        first.site, context.py.now(), label="`sample`", data=first.data, copies=False, by_class=class_column(first.data)
    )
    return stacked.with_rows(Drawn(stacked.rows), event)


def copies_in(context: Context, sequence: List, row: Table, site: Site, field: int | None = None) -> Node:
    """Note it if a loop over rows appends two versions of the same row to one list."""
    py = context.py
    if row.grain is not Grain.ROW or row.loop is None or sequence.created is None or row.loop in sequence.created.loops:
        return NOTHING
    earlier = context.passes.appended.setdefault((sequence, field), [])
    earlier[:] = [*earlier[-8:], (row, py.condition, site)]
    if context.in_library:
        return NOTHING
    names = [row.maker.rpartition(".")[2], *(name for each in _arguments(site) for name in names_in(each))]
    is_noised = NOISE in row.node.signals and not row.rows.root.is_generated
    is_random = is_noised or guesses.augments(" ".join(names))
    is_repeated = is_random and py.loops and py.loops[-1].order > row.loop.order and not py.loops[-1].is_unrolled
    for other, condition, other_site in earlier[:-1]:
        is_same_row = other.loop is row.loop and other.rows is row.rows and compatible(condition, py.condition)
        is_changed = other.node is not row.node or other.sequence is not row.sequence or is_random
        is_changed &= is_random or other_site != site or py.loops[-1:] != (row.loop,)
        is_repeated = is_repeated or (
            is_same_row
            and is_changed
            and other.name == row.name
            and (is_random or other.maker != row.maker or (field is None and _is_version(context, other, row)))
        )
    if not is_repeated or ancestors(row.node, Shift):
        return NOTHING
    return augmentation(context, row, site, is_guess=not is_noised)


def augmentation(context: Context, data: Table, site: Site, *, is_guess: bool = True) -> Resampling:
    whole = replace(data, grain=Grain.ALL)
    return Resampling(site, context.py.now(), label="augmentation", data=whole, copies=True, is_guess=is_guess)


def _arguments(site: Site) -> list[cst.CSTNode]:
    return [argument.value for argument in site.node.args] if isinstance(site.node, cst.Call) else []
