"""Assignment to names, attributes and items, and unpacking."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.flow import indexing
from leakcheck.flow.blocks import names_in
from leakcheck.flow.data import Data, Form, as_data
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import is_date, role_of
from leakcheck.flow.rows import Drawn, Origin, Role, Split
from leakcheck.flow.trace import Column, Divided, Flag, Ordered
from leakcheck.flow.values import Const, Estimator, Inert, Instance, Ref, Scalar, Seq, Value


def assign(machine: Machine, target: cst.BaseExpression, value: Value) -> None:
    if isinstance(target, cst.Name):
        christen(machine, value, target.value)
        machine.set_variable(target.value, value)
    elif isinstance(target, cst.Tuple | cst.List):
        _unpack(machine, target.elements, value)
    elif isinstance(target, cst.Subscript):
        indexing.write(machine, machine.eval(target.value), indexing.key_of(machine, target), value, target)
    elif isinstance(target, cst.Attribute):
        _set_attribute(machine, machine.eval(target.value), target, value)


def christen(machine: Machine, value: Value, name: str) -> None:
    """Note the user's name for a table, for messages, and let it settle the role of rows that have none yet."""
    if not isinstance(value, Data):
        return
    if value.variable is None or not value.is_bound:
        value.variable = name
    value.is_bound = True
    if value.shaped_at is None:
        value.shaped_at = machine.site(machine.statement)
    rows = value.rows
    if rows.named or value.single or isinstance(rows, Drawn):
        return
    role = role_of(name)
    rows.named = role is not None or isinstance(rows, Origin)
    if role is not None:
        rows.role = role


def _set_attribute(machine: Machine, owner: Value, target: cst.Attribute, value: Value) -> None:
    name = target.attr.value
    if isinstance(owner, Instance):
        christen(machine, value, name)
        machine.store(owner.attributes, name, value)
        if isinstance(owner, Estimator):
            owner.parameters = owner.parameters | {name: value}
    elif isinstance(owner, Data):
        if name == "columns":
            owner.become(owner.mixed())
        elif name != "index":
            # Assigning to an attribute changes a column, but never makes one.
            if name in owner.columns or Column(name) in value.marks or owner.form is Form.UNKNOWN:
                indexing.write(machine, owner, Const(name), value, target)
        elif Flag.DATE in value.marks or (isinstance(value, Data) and is_date(value.name or "")):
            owner.become(owner.after(Ordered(machine.site(target), machine.now())))


def _unpack(machine: Machine, targets: Sequence[cst.BaseElement], value: Value) -> None:
    starred = next((n for n, target in enumerate(targets) if isinstance(target, cst.StarredElement)), None)
    items: list[Value]
    if isinstance(value, Data) and value.pair and len(targets) == 2:
        items = list(value.pair)
    elif isinstance(value, Seq) and value.exact and starred is not None and len(value.items) >= len(targets) - 1:
        end = len(value.items) - (len(targets) - starred - 1)
        items = [*value.items[:starred], Seq(value.items[starred:end]), *value.items[end:]]
    elif isinstance(value, Seq) and len(value.items) == len(targets):
        items = list(value.items)
    elif isinstance(value, Seq):
        items = [join(machine, value.items)] * len(targets)
    elif isinstance(value, Data | Ref | Instance):
        items = _by_names(machine, targets, as_data(value) or machine.unknown_data(value))
    else:
        items = [value if isinstance(value, Inert) else Scalar(value.marks, is_item=True) for _ in targets]
    for target, item in zip(targets, items, strict=True):
        assign(machine, target.value, item)


def _by_names(machine: Machine, targets: Sequence[cst.BaseElement], data: Data) -> list[Value]:
    """Unpack what an unknown call returned. Only the names can tell which parts are the same rows."""
    roles = [next(filter(None, map(role_of, names_in(target.value))), None) for target in targets]
    whole = data.vague(variable=None, form=Form.UNKNOWN)
    if len(set(roles) - {None}) < 2 or data.single:
        return [whole.derive(stem=object()) for _ in targets]
    given = {part.role: table for table in reversed(data.inputs) if (part := table.rows.part)}
    division = Divided(machine.site(machine.statement), machine.now(), data)
    split = Split(division)
    parts: dict[Role | None, Data] = {None: whole}
    for role in filter(None, dict.fromkeys(roles)):
        if role in given and len(given) > 1:
            parts[role] = given[role].vague()
        elif data.inputs:
            side = data.rows.side(split, role.value)
            side.role, side.named = role, True
            division.parts.append(side)
            parts[role] = whole.after(division, rows=side)
        else:
            parts[role] = machine.origin((data.rows, role), role.name)
    return [parts[role].derive(stem=object()) for role in roles]
