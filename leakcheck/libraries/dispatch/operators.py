"""Operators and truth, by the kinds of the operands."""

import libcst as cst

from leakcheck.domain.conditions import NEVER, SURELY, Test, Truth
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Node, has_marks, joined, signals
from leakcheck.domain.models import Kind, Model
from leakcheck.domain.operations import Comparison, Score
from leakcheck.domain.rows import Overlap, overlap, related
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import Call, Const, Dict, Inert, List, Ref, Scalar, Value, tuple_of
from leakcheck.interpreter import containers
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.learning import choices, networks, roles, scores
from leakcheck.libraries.python import collections, scalars, strings
from leakcheck.libraries.tables import arithmetic, arrays, statistics
from leakcheck.libraries.tables.conversion import as_table, data_in, is_transposed
from leakcheck.libraries.tables.names import Names, as_names, has_column
from leakcheck.workspace.syntax import Site


def unary(context: Context, operator: str, value: Value, site: Site) -> Value:
    if isinstance(value, Special):
        return value.operate(context, operator, value, None, site)
    if type(value) is Table and (value.is_data or operator == "BitInvert" or value.rows in context.paths.opened):
        return arithmetic.unary(value, operator)
    return scalars.negated(context, value) if operator == "Minus" else Scalar(value.node)


def binary(context: Context, operator: str, left: Value, right: Value, site: Site) -> Value:
    if operator == "In" and type(left) is Table and type(right) is Table and not has_marks(left.node):
        # A hit rate counts the rows whose right answer is among the top predictions.
        hit = right.shaped(scores.compared(context, right, left, site))
        if signals(hit.node, Comparison):
            return replace(hit, grain=Grain.ROW)
    if operator in ("In", "NotIn"):
        right = Names(right) if type(right) is Table and right.form is Form.FRAME else as_names(right) or right
        if context.py.loops and (has := has_column(right, left)) is not None:
            return Const(has == (operator == "In"))
        if type(right) is Names and type(left) is Const and has_column(right, left):
            truth = Truth.of(Test((right.table.origin, left.value)))  # the subject is the column's key
            return Scalar(truth=truth if operator == "In" else truth.inverse)
    if (type(left) is Const and type(right) is Const) or operator in ("Is", "IsNot", "In", "NotIn"):
        return scalars.calculate(context, operator, left, right)
    for side in left, right:
        if isinstance(side, Special):
            return side.operate(context, operator, left, right, site)
    if _is_on_lists(operator, left, right) and (result := collections.operate(context, operator, left, right)):
        return result
    for model, other in (left, right), (right, left):
        if type(model) is Model:
            is_applied = model.kind is Kind.NETWORK and data_in(context, [other])
            return networks.forward(context, model, Call(site, [other])) if is_applied else other
    if operator == "Add" and type(left) is Scalar and choices.is_carried(context, left) and type(right) is Table:
        # A running total of each row's error is a score.
        is_error = right.grain is Grain.ROW and bool(signals(right.node, Comparison))
        right = (is_error and scores.reduced(context, right, Call(site), "sum")) or right
    is_on_rows = _has_rows(context, operator, left, right) or _has_rows(context, operator, right, left)
    if operator in scalars.ORDERINGS and (not is_on_rows or choices.is_contest(context, left, right, site)):
        result = scalars.calculate(context, operator, left, right)
        if type(result) is not Scalar:
            return result
        return replace(result, lineage=joined(result.lineage, choices.contest(context, left, right, site)))
    if not is_on_rows:
        return _on_numbers(context, operator, left, right, site)
    if operator in ("Add", "Divide") and (scalars.is_text(left) or scalars.is_text(right)):
        return (strings.joined_path if operator == "Divide" else strings.text)(context, [left, right])
    if operator == "Add" and type(left) is Table and type(right) is Table and _are_laid_end_to_end(left, right):
        return arrays.concatenate(context, tuple_of(left, right), site, sideways=False)
    if operator == "MatrixMultiply" and isinstance(site.node, cst.BinaryOperation) and is_transposed(site.node.left):
        return statistics.product_over_rows(context, left, right, site)
    return arithmetic.binary(context, operator, left, right, site)


def _are_laid_end_to_end(a: Table, b: Table) -> bool:
    """Data sets are, and so are lists. Two sides of a cut can't be added value by value, so they are lists."""
    if a.form is b.form is Form.DATASET:
        return True
    may_be_lists = all(each.grain is Grain.ALL and not each.node.signals for each in (a, b))
    return may_be_lists and related(a.rows, b.rows) and overlap(a.rows, b.rows) is Overlap.NO


def _on_numbers(context: Context, operator: str, left: Value, right: Value, site: Site) -> Value:
    if operator == "Divide" and left.node.signals:
        roles.note_average(context, left, scalars.size_of(right), site)
    result = scalars.calculate(context, operator, left, right)
    if (
        type(result) is Scalar
        and result.truth
        and signals(result.node, Score)
        and Const not in (type(left), type(right))
    ):
        choices.locate_best(context, result.node, site)
    return result


def _is_on_lists(operator: str, left: Value, right: Value) -> bool:
    if not (type(left) in (List, Dict) or type(right) is List) or scalars.is_text(left):
        return False
    return operator != "Add" or not any(type(side) is Table and side.form is Form.FRAME for side in (left, right))


def _has_rows(context: Context, operator: str, operand: Value, other: Value) -> bool:
    """An unknown object is a number or a string where it meets one, and a table where it meets a statistic."""
    is_text, compares = scalars.is_text(other), operator in scalars.COMPARISONS
    if type(operand) is List:
        table = as_table(context, operand) if type(other) is not List and not is_text else None
        return table is not None and table.is_data
    if type(operand) is not Table:
        return False
    if operand.is_data and (operand.form is not Form.OPAQUE or not is_text):
        return True
    is_number = type(other) is Scalar and (other.size is not None or bool(signals(other.node, Score)))
    is_number = is_number and not other.node.is_learned
    is_setting = type(other) is Const and compares and operand.name is None
    return not is_number and not is_setting and (compares or not is_text)


def test(context: Context, value: Value, site: Site) -> tuple[Truth, Node, Node]:
    """As `Semantics.test`."""
    py = context.py
    if type(value) is Scalar:
        is_text = value.text and value.default is None
        found = value.truth or (SURELY if is_text else Truth.of(scalars.test_of(value))), value.node, NOTHING
    elif type(value) is Table:
        found = _test_of_table(context, value, site)
    elif type(value) in (List, Dict):
        items = containers.known_items(py, value)
        if items is not None and (items or not py.loops):
            return SURELY if items else NEVER, NOTHING, NOTHING
        return Truth.of(scalars.test_of(value)._replace(subject=value)), NOTHING, NOTHING
    else:
        is_unknown = isinstance(value, Ref | Inert | Special)
        return Truth.of(scalars.test_of(value)) if is_unknown else SURELY, NOTHING, NOTHING
    if value.node.is_learned:
        context.passes.statistics_tested.append(value.node)
    for each in found[0].yes or () if py.loops else ():
        context.passes.tests[each.subject, each.equals] = py.clock, site, value.node
    return found


def _test_of_table(context: Context, table: Table, site: Site) -> tuple[Truth, Node, Node]:
    own, mask, is_row = scalars.test_of(table), table.mask, table.grain is Grain.ROW
    truth = Truth.of(own._replace(subject=(mask.key, mask.equals), holds=not mask.negated) if mask else own)
    if table.is_data and not mask and table.grain is Grain.ALL:
        truth = SURELY
    # Counting the rows for which `prediction == label` is a score.
    score = scores.reduced(context, table, Call(site), "count") if is_row and signals(table.node, Comparison) else None
    control = score.node if score else table.node if is_row else NOTHING
    is_guard = table.is_summary or score or table.grain is Grain.ALL
    return truth, joined(table.node, control) if is_guard else NOTHING, control
