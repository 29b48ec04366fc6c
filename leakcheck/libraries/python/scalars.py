"""Numbers and strings: arithmetic, comparisons, and what is known of a path."""

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from leakcheck.domain.conditions import Test, Truth
from leakcheck.domain.lineage import REMAINDER, joined, loops_in
from leakcheck.domain.rows import Role, Rows, is_share
from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.tables import Table
from leakcheck.domain.values import (
    Const,
    Dict,
    List,
    Ref,
    Scalar,
    Value,
    is_none,
    items_of,
    lineage_of,
    text_of,
)
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context

MAX_TEXT = 400
MAX_NUMBER = 10**12
MAX_TERMS = 8
FOLDED: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add, "Subtract": operator.sub, "Multiply": operator.mul, "Divide": operator.truediv,
    "FloorDivide": operator.floordiv, "Modulo": operator.mod, "BitAnd": operator.and_, "BitOr": operator.or_,
    "Equal": operator.eq, "NotEqual": operator.ne, "Is": operator.eq, "IsNot": operator.ne, "LessThan": operator.lt,
    "LessThanEqual": operator.le, "GreaterThan": operator.gt, "GreaterThanEqual": operator.ge,
    "In": lambda a, b: a in b, "NotIn": lambda a, b: a not in b,
}  # fmt: skip
OPPOSITES = {
    "NotEqual": "Equal", "IsNot": "Is", "NotIn": "In", "GreaterThanEqual": "LessThan", "LessThanEqual": "GreaterThan",
}  # fmt: skip
ORDERINGS = frozenset({"LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual"})
COMPARISONS = frozenset({*OPPOSITES, *OPPOSITES.values()})


def is_text(value: Value) -> bool:
    return text_of(value) is not None or (type(value) is Scalar and bool(value.text))


def size_of(value: Value) -> Size:
    if type(value) is Const and isinstance(value.value, int | float):
        return Size(value.value)
    return value.size if type(value) is Scalar and value.size is not None else Size.of(value.fingerprint)


def name_of(value: Value) -> str:
    if type(value) is Table:
        return value.name if isinstance(value.name, str) else value.variable or ""
    return value.name.rpartition(".")[2] if isinstance(value, Scalar | Ref) else ""


def as_scalar(value: Value) -> Scalar:
    return value if type(value) is Scalar else Scalar(value.node, value.fingerprint, name=name_of(value))


def concatenated(context: Context, values: Sequence[Value]) -> Value:
    pieces: list[str | Scalar] = []
    for value in values:
        scalar = None if type(value) is Const else as_scalar(value)
        for piece in (scalar.text or [scalar]) if scalar else [str(value.fingerprint)]:
            if pieces and isinstance(piece, str) and isinstance(pieces[-1], str):
                pieces[-1] += piece
            else:
                pieces.append(piece)
    if len(pieces) > 20 or sum(len(piece) for piece in pieces if isinstance(piece, str)) > MAX_TEXT:
        return Scalar(lineage_of(values))
    if all(isinstance(piece, str) for piece in pieces):
        return Const("".join(map(str, pieces)))
    symbol = context.graph.symbol(*[piece if isinstance(piece, str) else piece.fingerprint for piece in pieces])
    defaults = [piece if isinstance(piece, str) else piece.default for piece in pieces]
    is_known = all(isinstance(each, str | int | float) for each in defaults)
    return Scalar(
        lineage_of(values), symbol, text=tuple(pieces), default="".join(map(str, defaults)) if is_known else None
    )


def role_in_path(context: Context, value: Value) -> Role | None:
    """What a path, or an option that holds one, says that its rows are for."""
    if type(value) is List:
        roles = {role_in_path(context, item) for item in value.items[:8] if type(item) is not List}
        return roles.pop() if len(roles) == 1 else None
    if type(value) is Const:
        pieces: Sequence[str | Scalar] = [value.value] if isinstance(value.value, str) else []
    else:
        pieces = as_scalar(value).text or [as_scalar(value)]
    text = "".join(piece if isinstance(piece, str) else f"_{piece.name}_" for piece in pieces)
    # Where the project lies says nothing about its rows.
    if os.path.isabs(text):
        text = text[len(os.path.commonpath([text, context.py.program])) :]
    return guesses.role_of_path(text)


def calculate(context: Context, name: str, left: Value, right: Value) -> Value:
    if type(left) is Const and type(right) is Const and (folded := _folded(name, left.value, right.value)):
        return folded
    if name in COMPARISONS:
        return _compare(context, name, left, right)
    if is_text(left) or is_text(right):
        if name == "Modulo":
            return interpolated(context, left, items_of(right), "%", {})
        if name in ("Add", "Divide"):
            return concatenated(context, [left, Const("/"), right] if name == "Divide" else [left, right])
    symbol = context.graph.symbol(name, left.fingerprint, right.fingerprint)
    dealt = REMAINDER if name == "Modulo" and loops_in(left.node) else None
    return Scalar(joined(left.node, right.node, dealt), symbol, _size(context, name, left, right))


def _folded(name: str, left: Any, right: Any) -> Const | None:
    is_text_operation = isinstance(left, str) or isinstance(right, str)
    if name not in FOLDED or (is_text_operation and name not in COMPARISONS):
        return None
    try:
        result = FOLDED[name](left, right)
    except TypeError, ArithmeticError:
        return None
    return Const(result) if abs(result) < MAX_NUMBER else None


def _size(context: Context, name: str, left: Value, right: Value) -> Size | None:
    a, b = size_of(left), size_of(right)
    if len(a.terms) + len(b.terms) > MAX_TERMS or max(abs(a.constant), abs(b.constant)) > MAX_NUMBER:
        return None
    if name in ("Add", "Subtract"):
        return a.plus(b, 1 if name == "Add" else -1)
    if name == "Multiply" and not (a.terms and b.terms):
        product = ZERO.plus(a, b.constant) if a.terms else ZERO.plus(b, a.constant)
        return product if all(abs(weight) < MAX_NUMBER for _, weight in product.terms) else None
    if name in ("Divide", "FloorDivide") and not b.terms and b.constant:
        return ZERO.plus(a, 1 / b.constant)
    if name != "Multiply" and name not in ("Divide", "FloorDivide"):
        return None
    has_rows = any(isinstance(unknown, Rows) for unknown in (*a.unknowns, *b.unknowns)) or is_share(a) or is_share(b)
    if name != "Multiply":
        return Size.of(context.graph.symbol("/", a, b, is_share=has_rows))
    # Multiplied out, `(i + 1) * k` lies `k` past `i * k`.
    product = ZERO.plus(a._replace(constant=0), b.constant).plus(b, a.constant)
    for x, x_weight in a.terms:
        for y, y_weight in b.terms:
            product = product.plus(
                Size.of(context.graph.symbol(frozenset((x, y)), is_share=has_rows)), x_weight * y_weight
            )
    return product if len(product.terms) <= MAX_TERMS else None


def negated(context: Context, value: Value) -> Value:
    if type(value) is Const and isinstance(value.value, int | float):
        return Const(-value.value)
    return Scalar(value.node, context.graph.symbol("-", value.fingerprint), ZERO.minus(size_of(value)))


def test_of(value: Value, equals: Value | None = None) -> Test:
    varies = bool(loops_in(value.node)) or (type(value) is Table and value.loop is not None)
    test = Test(value.fingerprint, varies=varies)
    return test if equals is None else test._replace(equals=equals.fingerprint)


def _compare(context: Context, name: str, left: Value, right: Value) -> Value:
    plain = OPPOSITES.get(name, name)
    right = Const("object") if type(right) is Ref and right.name == "object" else right  # a column's type
    found = _membership(context, left, right) if plain == "In" else _relation(context, plain, left, right)
    if isinstance(found, bool):
        return Const(found != (name in OPPOSITES))
    return Scalar(joined(left.node, right.node), truth=found.inverse if name in OPPOSITES else found)


def _relation(context: Context, name: str, left: Value, right: Value) -> Truth | bool:
    if name in ("Equal", "Is") and type(left) is Const:
        left, right = right, left
    if name in ("Equal", "Is") and type(right) is Const:
        if _is_something(left) and (is_none(right) or not isinstance(left, Table | Scalar)):
            return False
        # An option that is None is off, so `is None` and `not` test the same.
        is_off = right.value is None or right.value is False
        truth = Truth.of(test_of(left) if is_off or right.value is True else test_of(left, right))
        return truth.inverse if is_off else truth
    test = _fresh_test(context, name, left, right)
    if (
        type(left) is Scalar
        and type(right) is Const
        and left.default is not None
        and (usual := _folded(name, left.default, right.value))
    ):
        context.py.defaults[test.subject] = usual.value
    return Truth.of(test)


def _is_something(value: Value) -> bool:
    if type(value) is Table:
        return value.is_data
    if type(value) is Scalar:
        return value.is_something
    return type(value) is not Ref


def _fresh_test(context: Context, name: str, left: Value, right: Value) -> Test:
    symbol = context.graph.symbol(name, left.fingerprint, right.fingerprint)
    return Test(symbol, varies=test_of(left).varies or test_of(right).varies)


def _membership(context: Context, item: Value, container: Value) -> Truth | bool:
    members: Sequence[Value] | None = None
    if type(container) is List and container.exact:
        members = container.items
    elif type(container) is Dict and not container.others.items:
        members = [Const(key) for key in container.slots]
    if members is None or any(type(member) is not Const for member in members) or (not members and context.py.loops):
        return Truth.of(_fresh_test(context, "In", item, container))
    if type(item) is Const or not members:
        return any(member.fingerprint == item.fingerprint for member in members)
    if len(members) == 1:
        return Truth.of(test_of(item, members[0]))
    whole = _fresh_test(context, "In", item, Const(frozenset(member.fingerprint for member in members)))
    return Truth(
        frozenset({whole}), frozenset([whole.inverse, *(test_of(item, each).inverse for each in members[:40])])
    )


def interpolated(
    context: Context, template: Value, values: Sequence[Value], sign: str, named: Mapping[str, Value]
) -> Value:
    """`template % values`, or `template.format(...)` for the sign `{`."""
    text = text_of(template)
    if text is None or context.py.is_showing:
        return Scalar(lineage_of([template, *values, *named.values()]))
    first, *rest = text.split(sign)
    pieces: list[Value] = [Const(first)]
    for position, piece in enumerate(rest):
        if sign == "%":
            field, after = "", piece.lstrip("0123456789.-+")[1:]
        else:
            field, _, after = piece.partition("}")
        field = field.partition(":")[0]
        index = int(field) if field.isdecimal() else position
        pieces += [named.get(field) or (values[index] if index < len(values) else Scalar()), Const(after)]
    return concatenated(context, pieces)
