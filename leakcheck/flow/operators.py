"""Arithmetic and comparisons, on constants, sizes and tables."""

import operator
from collections.abc import Callable
from typing import Any

import libcst as cst

from leakcheck.flow import choices, scoring
from leakcheck.flow.column_lists import ColumnList
from leakcheck.flow.data import Data, Form, as_data, leading, loops_in, without_columns
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Condition
from leakcheck.flow.sizes import ZERO, Size
from leakcheck.flow.trace import Flag, Learned
from leakcheck.flow.values import (
    NONE,
    Const,
    Deferred,
    Estimator,
    Function,
    Mapping,
    Ref,
    Scalar,
    Seq,
    Value,
    evaluated,
    text_of,
)

MAX_CONSTANT = 10**12
MAX_ITEMS = 1000
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
    "FloorDivide": operator.floordiv,
    "Modulo": operator.mod,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "Is": operator.eq,
    "IsNot": operator.ne,
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
    "In": lambda item, container: item in container,
    "NotIn": lambda item, container: item not in container,
}
OPPOSITES = {"NotEqual": "Equal", "GreaterThanEqual": "LessThan", "GreaterThan": "LessThanEqual"}


def size_of(value: Value) -> Size:
    if isinstance(value, Const) and isinstance(value.value, int | float):
        return Size(value.value)
    if isinstance(value, Scalar) and value.size is not None:
        return value.size
    return Size.of(value.stem if isinstance(value, Data) else value.fingerprint)


def binary(machine: Machine, name: str, left: Value, right: Value, node: cst.CSTNode) -> Value:
    if isinstance(left, Deferred) or isinstance(right, Deferred):
        return Deferred(lambda frame: binary(machine, name, evaluated(left, frame), evaluated(right, frame), node))
    if isinstance(left, Data) or isinstance(right, Data):
        combined = combine([left, right])
        if name == "Subtract":
            return scoring.by_hand(machine, left, right, combined, node, lower_is_better=True)
        if name in ("BitAnd", "BitOr"):
            combined.condition = Condition((name, _condition_key(left), _condition_key(right)))
        return combined
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(name, left.value, right.value)
    if isinstance(left, ColumnList):
        return left.without(right) if name == "Subtract" else left.changed(right.marks)
    if isinstance(left, Seq) or isinstance(right, Seq):
        return _sequences(name, left, right)
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return Mapping(left.entries | right.entries)
    a, b = size_of(left), size_of(right)
    if name in ("Add", "Subtract"):
        size = a.plus(b, 1 if name == "Add" else -1)
    else:
        size = Size.of((name, *(sorted((a, b), key=hash) if name == "Multiply" else (a, b))))
    is_item = any(isinstance(side, Scalar) and side.is_item for side in (left, right))
    return Scalar(left.marks | right.marks, size, is_item=is_item)


def _fold(name: str, left: Any, right: Any) -> Value:
    is_text = isinstance(left, str | bytes) or isinstance(right, str | bytes)
    if is_text and name == "Modulo" and isinstance(left, str) and left.count("%") == 1:
        return Const(left.replace("%s", str(right)).replace("%d", str(right))[:MAX_ITEMS])
    if is_text and name == "Divide":
        return Const(f"{left}/{right}"[:MAX_ITEMS])
    try:
        folded = ARITHMETIC[name](left, right) if not is_text or name == "Add" else None
    except (KeyError, TypeError, ArithmeticError):
        folded = None
    if folded is None or (len(folded) > MAX_ITEMS if is_text else abs(folded) > MAX_CONSTANT):
        return Scalar()
    return Const(folded)


def _sequences(name: str, left: Value, right: Value) -> Value:
    if name == "Subtract" and isinstance(left, Seq) and isinstance(right, Seq) and right.exact:
        gone = {item.fingerprint for item in right.items}
        return Seq([item for item in left.items if item.fingerprint not in gone], exact=left.exact)
    items = [item for side in (left, right) for item in (side.items if isinstance(side, Seq) else [side])]
    exact = name == "Add" and all(isinstance(side, Seq) and side.exact for side in (left, right))
    if name == "Multiply":
        items = [item for side in (left, right) if isinstance(side, Seq) for item in side.items[:2] * 2]
    joined = Seq(items[:MAX_ITEMS], exact=exact and len(items) <= MAX_ITEMS)
    for side in left, right:
        if isinstance(side, Seq):
            joined.extra |= side.extra
            joined.history |= side.history
    return joined


def combine(values: list[Value]) -> Data:
    """An element-wise function of tables and scalars, at least one of them a table."""
    tables = [value for value in values if isinstance(value, Data)]
    lead = leading(*tables)
    result = lead
    for value in values:
        if value is lead:
            continue
        if isinstance(value, Data) and value.rows is lead.rows and len(value.columns) > 1 < len(lead.columns):
            shared = {name: marks | value.marks_in(name) for name, marks in result.columns.items()}
            result = result.derive(columns=shared).marked(value.rest or ())
        elif isinstance(value, Data) and value.rows is lead.rows:
            result = result.marked(value.marks, history=result.history | value.history, sure=lead.sure and value.sure)
        else:
            result = result.marked(without_columns(value.marks) | loops_in(value))
    return result.derive(shaped_at=None if lead.form is Form.SERIES else lead.shaped_at)


def unary(name: str, value: Value) -> Value:
    if isinstance(value, Data):
        inverts = name in ("BitInvert", "Not", "Minus") and value.condition is not None
        if name == "BitInvert" and value.condition is None:
            return value.derive(condition=Condition(value.content, negated=True))
        return value.derive(condition=value.condition.inverse() if inverts and value.condition else None)
    if isinstance(value, Const):
        if name == "Not":
            return Const(not value.value)
        if name == "Minus" and isinstance(value.value, int | float):
            return Const(-value.value)
    return Scalar(value.marks, ZERO.minus(size_of(value)) if name == "Minus" else None)


def compare(machine: Machine, name: str, left: Value, right: Value, node: cst.CSTNode) -> Value:
    if isinstance(left, Deferred):
        return Deferred(lambda frame: compare(machine, name, evaluated(left, frame), evaluated(right, frame), node))
    if isinstance(left, Const):
        known = _known_contents(right) if name in ("In", "NotIn") else None
        if known is not None or isinstance(right, Const):
            try:
                return Const(COMPARISONS[name](left.value, right.value if isinstance(right, Const) else known))
            except TypeError:
                return Scalar()
    if name in ("Is", "IsNot"):
        exists = isinstance(left, Estimator | Function | Seq | Mapping) or (
            isinstance(left, Data) and (left.form is not Form.UNKNOWN or left.rows.parent is not None)
        )
        exists |= any(isinstance(mark, Learned) for mark in left.marks)
        return Const(name == "IsNot") if right is NONE and exists else Scalar()
    contest = choices.compared(machine, name, left, right, node)
    if name in ("In", "NotIn") and not isinstance(left, Data):
        return Scalar(left.marks | (right.marks if isinstance(right, Scalar | Seq) else frozenset()))
    if not isinstance(left, Data) and not isinstance(right, Data):
        return Scalar(left.marks | right.marks | contest)
    mask = combine([left, right]).marked(contest, computed=True)
    if name in ("Equal", "NotEqual"):
        mask = scoring.by_hand(machine, left, as_data(right) or right, mask, node, lower_is_better=name != "Equal")
    column = left.name if isinstance(left, Data) else None
    is_class = name in ("Equal", "NotEqual") and not isinstance(right, Data) and Flag.DATE not in left.marks
    key = OPPOSITES.get(name, name), _condition_key(left), _condition_key(right)
    mask.condition = Condition(key, name in OPPOSITES, (column or "") if is_class else None)
    return mask


def _known_contents(container: Value) -> list[object] | None:
    if isinstance(container, Seq) and container.exact and all(isinstance(item, Const) for item in container.items):
        # An empty list is usually about to be filled by the loop that tests it.
        return [item.value for item in container.items if isinstance(item, Const)] or None
    return None


def _condition_key(value: Value) -> object:
    if isinstance(value, Data):
        return value.condition or value.name or value.stem
    return value.name if isinstance(value, Ref) else text_of(value) or size_of(value)
