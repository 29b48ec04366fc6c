"""Values that are read from other rows than their own."""

from typing import TypedDict, Unpack

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Loop, Node, has_marks, joined
from leakcheck.domain.operations import FAR, Bundling, Shift
from leakcheck.domain.rows import Source
from leakcheck.domain.tables import Columns, Form, Grain, Table, Whole
from leakcheck.libraries.context import Context
from leakcheck.workspace.syntax import Site


class _Kind(TypedDict, total=False):
    in_time: bool
    is_fill: bool
    is_look_up: bool
    recordings: frozenset[Loop]


def moved(context: Context, table: Table, site: Site, label: str, low: int, high: int, **kind: Unpack[_Kind]) -> Table:
    """The values now come from the rows between two offsets from their own."""
    when, is_fill = context.py.now(), kind.get("is_fill", False)

    if table.reversed_in is site.statement and not is_fill:
        low, high = -high, -low
    root = table.rows.root
    if type(root) is Source and not is_fill and not has_marks(table.node) and table.form in (Form.FRAME, Form.SERIES):
        root.is_summary = False  # daily totals that are given lags are a data set in their own right

    def shift(node: Node) -> Node:
        return Shift(site, when, (node,), label=label, low=low, high=high, **kind)

    return replace(
        table.derived(),
        columns=Columns({name: shift(node) for name, node in table.columns.as_dict().items()}),
        rest=None if table.rest is None else shift(table.rest),
        whole=table.whole if is_fill else Whole.NONE,
        shaped_at=None,
        is_computed=table.is_computed or not is_fill,
    )


def back_filled(context: Context, table: Table, site: Site, label: str = "back-filling") -> Table:
    return table if table.grain is Grain.BATCH else moved(context, table, site, label, 0, FAR, is_fill=True)


def windows(context: Context, table: Table, site: Site) -> Table:
    root, loops = table.rows.root, context.py.loops
    if table.grain is Grain.ROW or root.is_recording:
        recordings = frozenset(loop for loop in loops if table.loop in (None, loop))
    else:
        recordings = frozenset(loop for loop in loops if loop in root.passes)
    context.passes.over_recordings |= recordings
    return moved(context, table, site, "sliding windows", -FAR, -1, in_time=True, recordings=recordings)


def bundled(context: Context, site: Site) -> Node:
    """What is appended once for each recording holds all of its pieces."""
    of_entities = not context.passes.over_entities.isdisjoint(context.py.loops[-1:])
    is_once = of_entities or not context.passes.over_recordings.isdisjoint(context.py.loops[-1:])
    return Bundling(site, context.py.now(), of_entities=of_entities) if is_once else NOTHING


def unbundled(context: Context, table: Table, site: Site) -> Table:
    if not context.passes.over_recordings and not context.passes.over_entities:
        return table
    return replace(table, history=joined(table.history, Bundling(site, context.py.now(), is_undone=True)))
