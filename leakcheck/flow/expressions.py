"""Names, literals, attributes and subscripts."""

import ast
import warnings

import libcst as cst

from leakcheck.flow import indexing, operators
from leakcheck.flow.binding import assign
from leakcheck.flow.data import without_columns
from leakcheck.flow.imports import resolved, undefined
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Machine
from leakcheck.flow.values import (
    FALSE,
    MAX_UNPACKED,
    NONE,
    TRUE,
    Const,
    Estimator,
    LocalModule,
    Mapping,
    Scalar,
    Seq,
    Value,
    marks_of,
)

KEYWORDS = {"None": NONE, "True": TRUE, "False": FALSE}
MAX_TEXT = 1000


@Machine.expressions.on(cst.Name)
def _name(machine: Machine, node: cst.Name) -> Value:
    value = KEYWORDS.get(node.value) or machine.lookup(node.value) or undefined(machine, node.value)
    return resolved(machine, value) if type(value) is LocalModule else value


@Machine.expressions.on(cst.Integer)
def _integer(machine: Machine, node: cst.Integer) -> Value:
    return Const(int(node.value, 0)) if len(node.value) < 20 else Scalar()


@Machine.expressions.on(cst.Float)
def _float(machine: Machine, node: cst.Float) -> Value:
    return Const(float(node.value))


@Machine.expressions.on(cst.Ellipsis)
def _ellipsis(machine: Machine, node: cst.Ellipsis) -> Value:
    return Const(...)


@Machine.expressions.on(cst.SimpleString)
def _string(machine: Machine, node: cst.SimpleString) -> Value:
    text = node.value
    if "\\" not in text:
        return Const(text[1:-1] if text[0] in "'\"" and text[1] != text[0] else node.raw_value)
    try:
        with warnings.catch_warnings(action="ignore"):
            return Const(ast.literal_eval(text))
    except (SyntaxError, ValueError):
        return Const(node.raw_value)


@Machine.expressions.on(cst.ConcatenatedString)
def _concatenated(machine: Machine, node: cst.ConcatenatedString) -> Value:
    return joined_text([machine.eval(node.left), machine.eval(node.right)])


@Machine.expressions.on(cst.FormattedString)
def _formatted(machine: Machine, node: cst.FormattedString) -> Value:
    return joined_text(
        [
            machine.eval(part.expression) if isinstance(part, cst.FormattedStringExpression) else Const(part.value)  # type: ignore[attr-defined]
            for part in node.parts
        ]
    )


def joined_text(parts: list[Value]) -> Value:
    known = [str(part.value) for part in parts if isinstance(part, Const)]
    if len(known) == len(parts) and sum(map(len, known)) < MAX_TEXT:
        return Const("".join(known))
    return Scalar(without_columns(marks_of(part for part in parts if isinstance(part, Scalar))), is_item=True)


@Machine.expressions.on(cst.List, cst.Tuple, cst.Set)
def _sequence(machine: Machine, node: cst.List | cst.Tuple | cst.Set) -> Value:
    sequence = Seq([], created=None if node.elements else machine.now())
    for element in node.elements:
        value = machine.eval(element.value)
        if isinstance(element, cst.StarredElement):
            sequence.items += value.items[:MAX_UNPACKED] if isinstance(value, Seq) else [value]
            sequence.exact &= isinstance(value, Seq) and value.exact and len(value.items) <= MAX_UNPACKED
        else:
            sequence.items.append(value)
    return sequence


@Machine.expressions.on(cst.Dict)
def _dictionary(machine: Machine, node: cst.Dict) -> Value:
    mapping = Mapping()
    for element in node.elements:
        key = machine.eval(element.key) if isinstance(element, cst.DictElement) else None
        value = machine.eval(element.value)
        if isinstance(key, Const):
            mapping.entries[key.value] = value
        elif key is None and isinstance(value, Mapping):
            mapping.entries |= value.entries
            mapping.others.items += value.others.items[:MAX_UNPACKED]
        else:
            mapping.others.items.append(value)
    return mapping


@Machine.expressions.on(cst.Attribute)
def _attribute(machine: Machine, node: cst.Attribute) -> Value:
    return machine.attribute(machine.eval(node.value), node.attr.value)


@Machine.expressions.on(cst.Subscript)
def _subscript(machine: Machine, node: cst.Subscript) -> Value:
    return indexing.read(machine, machine.eval(node.value), indexing.key_of(machine, node), node)


@Machine.expressions.on(cst.NamedExpr)
def _walrus(machine: Machine, node: cst.NamedExpr) -> Value:
    value = machine.eval(node.value)
    assign(machine, node.target, value)
    return value


@Machine.expressions.on(cst.Await)
def _await(machine: Machine, node: cst.Await) -> Value:
    return machine.eval(node.expression)


@Machine.expressions.on(cst.BinaryOperation)
def _binary(machine: Machine, node: cst.BinaryOperation) -> Value:
    left, right = machine.eval(node.left), machine.eval(node.right)
    return operators.binary(machine, type(node.operator).__name__, left, right, node)


@Machine.expressions.on(cst.UnaryOperation)
def _unary(machine: Machine, node: cst.UnaryOperation) -> Value:
    return operators.unary(type(node.operator).__name__, machine.eval(node.expression))


@Machine.expressions.on(cst.Comparison)
def _comparison(machine: Machine, node: cst.Comparison) -> Value:
    left, outcomes = machine.eval(node.left), []
    for comparison in node.comparisons:
        right = machine.eval(comparison.comparator)
        outcomes.append(operators.compare(machine, type(comparison.operator).__name__, left, right, node))
        left = right
    return outcomes[0] if len(outcomes) == 1 else Scalar(marks_of(outcomes))


@Machine.expressions.on(cst.BooleanOperation)
def _boolean(machine: Machine, node: cst.BooleanOperation) -> Value:
    left, right = machine.eval(node.left), machine.eval(node.right)
    stops_at = isinstance(node.operator, cst.Or)
    if isinstance(left, Const):
        return left if bool(left.value) is stops_at else right
    if isinstance(left, Scalar) or isinstance(right, Scalar | Const):
        return left if isinstance(left, Estimator) else Scalar(left.marks | right.marks)
    return join(machine, [left, right])
