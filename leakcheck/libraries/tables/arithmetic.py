"""Operators on tables."""

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import DATE, NOISE, NOTHING, Read, blended, has_marks, joined, loops_in, signals
from leakcheck.domain.operations import FAR, Learning, Score, Shift
from leakcheck.domain.rows import Mask, Rows, Window, related, within
from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.tables import Form, Grain, Table, Whole, leading
from leakcheck.domain.values import Const, Scalar, Value
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import choices, scores
from leakcheck.libraries.python.scalars import COMPARISONS, OPPOSITES, ORDERINGS, is_text, name_of, size_of
from leakcheck.libraries.tables.conversion import as_table
from leakcheck.libraries.tables.cutting import cut
from leakcheck.libraries.tables.shifting import moved
from leakcheck.workspace.syntax import Site

NUMERIC = ORDERINGS | {"Subtract", "Multiply", "Divide"}


def unary(table: Table, operator: str) -> Table:
    if operator != "BitInvert":
        return table.derived()
    # What isn't known as a mask stands for the rows that it has: `~data.test_mask`.
    return replace(table.derived(), mask=table.mask.inverse if table.mask else Mask(table.fingerprint, negated=True))


def binary(context: Context, operator: str, left: Value, right: Value, site: Site) -> Table:
    """At least one side is a table."""
    a, b = as_table(context, left), as_table(context, right)
    if a and b and operator in COMPARISONS and _is_a_bound(b, a):
        right, b = Scalar(joined(*loops_in(b.node), b.loop), b.fingerprint), None
    if (
        a
        and b
        and a.is_data != b.is_data
        and not (a if b.is_data else b).rows.role
        and not (a if b.is_data else b).node.signals
    ):
        a, b = (a, None) if a.is_data else (None, b)
    if (
        a
        and b
        and operator in ("Subtract", "BitXor")
        and a.form is b.form is Form.POSITIONS
        and within(b.rows, a.rows)
        and a.rows is not b.rows
    ):
        return cut(context, a, a.rows.without(b.rows), site, index=b)
    if operator in NUMERIC and not any(map(_may_be_a_date, (left, right))):
        context.graph.numeric.update(side.origin for side in (a, b) if side and not side.is_computed)
    if a and b and operator == "Subtract" and _is_running_total(a, b):
        result = moved(context, b, site, "a running total", -FAR, -1)
    elif a and b:
        result = combined(context, a, b, site)
    else:
        table, other = (a, right) if a else (b, left)
        assert table is not None
        sizes_noise = table.rows.root.is_generated and operator == "Multiply" and not has_marks(other.node)
        if sizes_noise or _moves_the_origin(operator, table, other, site):
            other = Scalar(joined(*loops_in(other.node)))
        result = replace(table.shaped(blended(other.node)), is_computed=table.is_computed or other.node is not NOTHING)
        result = replace(result, shaped_at=None) if table.name is not None else result
        if table.form is Form.POSITIONS and operator in ("Add", "Subtract"):
            result = replace(result, form=Form.POSITIONS)
        elif table.form is Form.POSITIONS:
            result = result.shaped(Read(table.origin, None))  # as labels that are made from positions
    if operator in COMPARISONS:
        return _compared(context, operator, result, left, right, site)
    if operator in ("BitAnd", "BitOr") and a and b:
        return replace(result, mask=_both(operator, a.mask or Mask(a.fingerprint), b.mask or Mask(b.fingerprint)))
    return result


def _moves_the_origin(operator: str, column: Table, other: Value, site: Site) -> bool:
    """`year - year.min()` and `item + user.max()` only count from elsewhere. With a division, they scale."""
    bound = other.node
    if type(bound) is not Learning or (operator, bound.label) not in (("Subtract", "minimum"), ("Add", "maximum")):
        return False
    is_own = isinstance(column.name, str) and bound.data.name == column.name
    return (is_own or operator == "Add") and not _divides(site.statement)


def _is_a_bound(value: Table, column: Table) -> bool:
    """A whole column is compared with one of its values, as with the month that a walk forward has reached."""
    return (
        column.grain is Grain.ALL
        and isinstance(column.name, str)
        and value.grain is Grain.ROW
        and related(value.rows, column.rows)
        and not scores.is_predicted(joined(value.node, column.node))
    )


def _divides(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Divide) or any(map(_divides, node.children))


def _is_running_total(total: Table, column: Table) -> bool:
    """Less the row's own value, it is the total of the earlier rows."""
    last = total.rest
    return (
        type(last) is Shift and last.label == "`cum_sum`" and total.origin == column.origin and not column.is_computed
    )


def _may_be_a_date(value: Value) -> bool:
    return is_text(value) or DATE in value.node.signals or guesses.is_date(name_of(value))


def _both(operator: str, a: Mask, b: Mask) -> Mask:
    """By De Morgan, so that `~a & ~b` is known as the complement of `a | b`."""
    mask = Mask(frozenset((a, b))) if operator == "BitAnd" else Mask(frozenset((a.inverse, b.inverse)), negated=True)
    return mask._replace(is_check=a.is_check or b.is_check)


def _compared(context: Context, operator: str, result: Table, left: Value, right: Value, site: Site) -> Table:
    plain = OPPOSITES.get(operator, operator)
    if type(left) is not Table:
        left, right, plain = right, left, {"LessThan": "GreaterThan", "GreaterThan": "LessThan"}.get(plain, plain)
    if plain == "Equal" and signals(result.node, Score):
        choices.locate_best(context, joined(left.node, right.node), site)
    subject = left.origin if type(left) is Table else left.fingerprint
    if type(left) is Table and left.form is Form.POSITIONS and left.node is NOTHING:
        subject = left.sequence  # each reading of a table's index is the same one
    is_negated = operator in OPPOSITES
    if type(left) is Table and left.mask and plain == "Equal" and type(right) is Const:
        mask = left.mask if bool(right.value) != is_negated else left.mask.inverse
    elif plain == "Equal" and not (type(right) is Table and right.is_data):
        mask = Mask(subject, is_negated, (right.fingerprint,))
    else:
        mask = Mask((plain, subject, right.fingerprint if type(right) is Table else size_of(right)), is_negated)
    return replace(result, mask=mask, is_computed=True, name=result.name if type(right) is not Table else None)


def _uncut(rows: Rows) -> tuple[Rows, Size]:
    """The rows that these were sliced from, in any number of steps, and where among those they begin."""
    start = ZERO
    while isinstance(rows, Window) and rows.parent:
        start, rows = start.plus(rows.low), rows.parent
    return rows, start


def in_step(context: Context, table: Table, lead: Table, site: Site) -> Table:
    """A table that is used row for row with another. If it is a later slice of the same rows, it holds later values."""
    own, other = table.rows, lead.rows
    if own is other:
        return table
    parents, lows = zip(*map(_uncut, (own, other)), strict=True)
    if parents[0] is parents[1] and lows[0] != lows[1] and table.grain is Grain.ALL:
        is_later = lows[1].at_most(lows[0])
        table = moved(context, table, site, "offset slices", *((1, FAR) if is_later else (-FAR, -1)), is_look_up=True)
        table = replace(table, is_computed=False)
    return replace(table, rows=other, sequence=lead.sequence)


def combined(context: Context, a: Table, b: Table, site: Site) -> Table:
    """Each value of the result is made from one of each."""
    lead = leading(a, b)
    if isinstance(a.rows, Window) and isinstance(b.rows, Window) and a.rows.parent is b.rows.parent:
        lead = a if a.rows.low.at_most(b.rows.low) else b
    other = b if lead is a else a
    comparison = scores.compared(context, a, b, site)
    if NOISE in lead.node.signals and NOISE not in other.node.signals and other.rows is not lead.rows and other.is_data:
        lead, other = other, lead
    if other.is_blank or (other.rows is not lead.rows and (other.is_summary or NOISE in other.node.signals)):
        return replace(lead.shaped(joined(blended(other.node), comparison)), is_computed=True, shaped_at=None)
    other = in_step(context, other, lead, site)
    history = joined(lead.history, other.history)
    if lead.columns and other.rest is None and other.columns and lead.rest is None:
        return replace(lead.beside(other).shaped(comparison), is_computed=True, history=history)
    is_same = lead.origin == other.origin
    result = lead.shaped(
        joined(other.node if not (lead.columns and other.columns) else blended(other.node), comparison)
    )
    return replace(
        result,
        name=lead.name if is_same else None,
        origin=lead.origin if is_same else object(),
        whole=lead.whole if is_same or lead.form is Form.FRAME else Whole.NONE,
        history=history,
        is_computed=True,
        shaped_at=None,
        grain=lead.grain if other.grain is not Grain.ALL or lead.is_data else other.grain,
    )
