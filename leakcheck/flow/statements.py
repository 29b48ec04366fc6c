"""Simple statements."""

import libcst as cst

from leakcheck.flow import indexing, operators
from leakcheck.flow.binding import assign
from leakcheck.flow.data import Data
from leakcheck.flow.machine import Machine
from leakcheck.flow.values import Call, Scope, Seq, texts_of


@Machine.statements.on(cst.SimpleStatementLine)
def _line(machine: Machine, node: cst.SimpleStatementLine) -> bool:
    return machine.run(node.body)


@Machine.statements.on(cst.Expr)
def _expression(machine: Machine, node: cst.Expr) -> None:
    machine.statement = node
    machine.eval(node.value)


@Machine.statements.on(cst.Assert)
def _assert(machine: Machine, node: cst.Assert) -> None:
    machine.statement = node
    machine.eval(node.test)


@Machine.statements.on(cst.Assign)
def _assign(machine: Machine, node: cst.Assign) -> None:
    machine.statement = node
    value = machine.eval(node.value)
    for target in node.targets:
        assign(machine, target.target, value)


@Machine.statements.on(cst.AnnAssign)
def _annotated(machine: Machine, node: cst.AnnAssign) -> None:
    machine.statement = node
    if node.value:
        assign(machine, node.target, machine.eval(node.value))


@Machine.statements.on(cst.AugAssign)
def _augmented(machine: Machine, node: cst.AugAssign) -> None:
    machine.statement = node
    old, operand = machine.eval(node.target), machine.eval(node.value)
    if isinstance(old, Seq) and isinstance(node.operator, cst.AddAssign):
        machine.method(old, "extend", Call(machine.site(node), [operand]))
        return
    operator = type(node.operator).__name__.removesuffix("Assign")
    new = operators.binary(machine, operator, old, operand, node)
    if isinstance(old, Data) and isinstance(new, Data) and isinstance(node.target, cst.Name) and not old.single:
        old.become(new)
    else:
        assign(machine, node.target, new)


@Machine.statements.on(cst.Del)
def _delete(machine: Machine, node: cst.Del) -> None:
    machine.statement = node
    targets = [item.value for item in node.target.elements] if isinstance(node.target, cst.Tuple) else [node.target]
    for target in targets:
        if isinstance(target, cst.Subscript):
            owner, key = machine.eval(target.value), indexing.key_of(machine, target)
            if isinstance(owner, Data):
                names = texts_of(key)
                owner.become(owner.vague() if names is None else owner.drop(names))
            elif isinstance(owner, Seq):
                owner.exact = False


@Machine.statements.on(cst.Global, cst.Nonlocal)
def _outer_names(machine: Machine, node: cst.Global | cst.Nonlocal) -> None:
    for item in node.names:
        name = item.name.value
        owner: Scope = machine.scope.parent or machine.scope
        while owner.parent and (isinstance(node, cst.Global) or name not in owner.variables):
            owner = owner.parent
        machine.scope.outer_names[name] = owner
