"""What a block of statements assigns, read from its syntax."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import libcst as cst

type Word = cst.Name | cst.SimpleString | cst.FormattedStringText


class Assigned(NamedTuple):
    variables: frozenset[str]
    lasting: frozenset[str]
    """Attributes, and variables that are declared `global` or `nonlocal`."""
    yields: bool


def assigned_in(body: Sequence[cst.CSTNode]) -> Assigned:
    variables, lasting, yields = set(), set(), False
    for statement in _statements(body):
        kind = type(statement)
        if kind is cst.Assign or kind is cst.AugAssign or kind is cst.AnnAssign:
            for target in [each.target for each in statement.targets] if kind is cst.Assign else [statement.target]:
                for leaf in leaves(target):
                    if type(leaf) is cst.Name:
                        variables.add(leaf.value)
                    elif type(leaf) is cst.Attribute:
                        lasting.add(leaf.attr.value)
        elif kind is cst.Global or kind is cst.Nonlocal:
            lasting.update(item.name.value for item in statement.names)
        yields = yields or type(getattr(statement, "value", None)) is cst.Yield
    return Assigned(frozenset(variables), frozenset(lasting), yields)


def leaves(target: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if isinstance(target, cst.Tuple | cst.List):
        for element in target.elements:
            yield from leaves(element.value)
    else:
        yield target


def name_of(target: cst.CSTNode) -> str:
    """The last name in `a`, `a.b`, `a.b()` or `a["b"]`."""
    match target:
        case cst.Name(name) | cst.Attribute(attr=cst.Name(name)):
            return name
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Index(cst.SimpleString() as key))]):
            return key.raw_value
        case cst.Tuple([first, *_]) | cst.List([first, *_]):
            return name_of(first.value)
        case cst.Subscript(value=inner) | cst.Call(args=[cst.Arg(inner), *_]) | cst.Call(func=inner):
            return name_of(inner)
    return ""


def names_in(node: cst.CSTNode) -> list[str]:
    """Those along `a.b["c"].d()`."""
    match node:
        case cst.Subscript(inner, [cst.SubscriptElement(cst.Index(cst.Subscript() as key))]):
            return [*names_in(inner), *names_in(key)]
        case cst.Attribute(value=inner) | cst.Subscript(value=inner):
            return [*names_in(inner), name_of(node)]
        case cst.Call(cst.Name("float" | "abs" | "round"), [cst.Arg(inner), *_]):
            return names_in(inner)
        case cst.Call(func=inner) | cst.UnaryOperation(expression=inner):
            return names_in(inner)
    return [name_of(node)]


def _statements(body: Sequence[cst.CSTNode]) -> Iterator[Any]:
    pending: list[Any] = list(body)
    while pending:
        node = pending.pop()
        if isinstance(node, cst.BaseSmallStatement):
            yield node
        elif isinstance(node, cst.SimpleStatementLine | cst.BaseSuite):
            pending += node.body
        elif not isinstance(node, cst.FunctionDef | cst.ClassDef):
            pending += filter(None, [getattr(node, name, None) for name in ("body", "orelse", "finalbody")])
            pending += [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]


def value_of(name: str, statement: cst.CSTNode) -> cst.CSTNode | None:
    """The expression that an assignment gives to one of its targets alone."""
    match statement:
        case cst.Assign([cst.AssignTarget(cst.Tuple(targets))], cst.Tuple(values)):
            pairs = zip(targets, values, strict=False)
            return next((value.value for target, value in pairs if name_of(target.value) == name), None)
        case cst.Assign([cst.AssignTarget(cst.Name() | cst.Attribute())], value):
            return value
    return None


def words_in(expression: cst.CSTNode, counts: Callable[[str], bool]) -> Iterator[Word]:
    """Every name and string in it. `counts` says which keyword arguments do."""
    pending = [expression]
    for node in pending:
        if isinstance(node, cst.Name | cst.SimpleString | cst.FormattedStringText):
            yield node
        elif not isinstance(node, cst.Arg):
            pending += node.children
        elif node.keyword is None or counts(node.keyword.value):
            pending.append(node.value)
