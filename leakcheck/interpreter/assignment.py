"""Giving a value to a target."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.values import (
    NONE,
    Axes,
    Binding,
    Class,
    Const,
    Contents,
    Either,
    List,
    Module,
    Object,
    Slice,
    Value,
    tuple_of,
)
from leakcheck.interpreter import containers, scopes
from leakcheck.interpreter.blocks import name_of
from leakcheck.interpreter.classes import ready
from leakcheck.interpreter.machine import Interpreter, usable
from leakcheck.workspace.syntax import Site


def assign(py: Interpreter, target: cst.CSTNode, value: Value, site: Site, *, is_assignment: bool = True) -> None:
    if type(target) is cst.Name:
        if type(value) is not Const:
            value = py.semantics.bind(value, Binding(target.value, site, is_assignment))
        scopes.set_variable(py, target.value, value, site)
    elif isinstance(target, cst.Tuple | cst.List):
        for each, part in zip(target.elements, unpack(py, value, target.elements, site), strict=True):
            assign(py, each.value, part, site, is_assignment=is_assignment)
    elif type(target) is cst.Attribute:
        value = py.semantics.bind(value, Binding(target.attr.value, site, is_assignment))
        set_attribute(py, py.eval(target.value), target.attr.value, value, site)
    elif type(target) is cst.Subscript:
        containers.set_item(py, py.eval(target.value), subscript_key(py, target), value, site)


def set_attribute(py: Interpreter, owner: Value, name: str, value: Value, site: Site) -> None:
    if type(owner) is Either:
        py.do_each([usable(owner)], lambda each: set_attribute(py, each, name, value, site))
    elif type(owner) is Class:
        py.store(owner, ready(py, owner).body.slots, name, value, site)
    elif type(owner) is Module and owner.path.endswith(".py"):
        py.store(owner, scopes.top_level(py, owner.path).slots, name, value, site)
    else:
        if type(owner) is Object:
            py.store(owner, owner.slots, name, value, site)
        py.semantics.set_attribute(owner, name, value, site)


def subscript_key(py: Interpreter, node: cst.Subscript) -> Value:
    keys: list[Value] = []
    for each in node.slice:
        part = each.slice
        if isinstance(part, cst.Slice):
            bounds = [py.eval(bound) if bound else NONE for bound in (part.lower, part.upper, part.step)]
            keys.append(py.each(bounds, Slice))
        elif isinstance(part, cst.Index):
            keys.append(py.eval(part.value))
    return keys[0] if len(keys) == 1 else py.each(keys, Axes)


def unpack(py: Interpreter, value: Value, targets: Sequence[cst.BaseElement], site: Site) -> Sequence[Value]:
    if type(value) is Either:
        # An option of another length would raise an error, so it isn't the one.
        fitting = [o for o in value.options if len(containers.known_items(py, o[1]) or targets) == len(targets)]
        parts = py.each(
            [usable(Either(fitting or value.options))], lambda each: tuple_of(*unpack(py, each, targets, site))
        )
        return parts.items if isinstance(parts, List) else [parts] * len(targets)
    items = containers.known_items(py, value)
    star = next((n for n, each in enumerate(targets) if isinstance(each, cst.StarredElement)), None)
    if items is not None and star is not None and len(items) >= len(targets) - 1:
        end = len(items) - (len(targets) - star - 1)
        items = [*items[:star], List(Contents(items[star:end]), py.now()), *items[end:]]
    if items is not None and len(items) == len(targets):
        return [py.present(each) for each in items]
    return py.semantics.unpack(value, [name_of(each.value) for each in targets], site)
