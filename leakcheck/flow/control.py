"""Conditions, loops, comprehensions and exceptions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import libcst as cst

from leakcheck.flow import choices, column_lists
from leakcheck.flow.binding import assign
from leakcheck.flow.blocks import assigned_names
from leakcheck.flow.containers import append
from leakcheck.flow.data import Data
from leakcheck.flow.iteration import elements
from leakcheck.flow.joining import branch, join
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import Column, Learned, Loop, Marks
from leakcheck.flow.values import Call, Const, Estimator, Function, Mapping, Scalar, Scope, Seq, Value


def truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    return True if isinstance(value, Estimator | Function) else None


def guard_marks(test: Value) -> Marks:
    """What a value takes over from a condition that decides it."""
    return frozenset(mark for mark in test.marks if isinstance(mark, Learned | Column | Loop))


@Machine.statements.on(cst.If)
def _if(machine: Machine, node: cst.If) -> bool:
    arms: list[Callable[[], bool]] = []
    guards: Marks = frozenset()
    current: cst.If | cst.Else | None = node
    while isinstance(current, cst.If):
        machine.statement = current
        test = machine.eval(current.test)
        choices.decide(machine, test, current)
        known = truth(test)
        if known:
            break
        if known is None:
            arms.append(partial(machine.run, current.body.body))
            guards |= guard_marks(test)
        current = current.orelse
    arms.append(partial(machine.run, current.body.body if current else ()))
    return branch(machine, arms, guards) if len(arms) > 1 else arms[0]()


@Machine.expressions.on(cst.IfExp)
def _conditional(machine: Machine, node: cst.IfExp) -> Value:
    test = machine.eval(node.test)
    choices.decide(machine, test, node)
    known = truth(test)
    if known is not None:
        return machine.eval(node.body if known else node.orelse)
    outcomes: list[Value] = []

    def arm(expression: cst.BaseExpression) -> bool:
        outcomes.append(machine.eval(expression))
        return False

    branch(machine, [partial(arm, node.body), partial(arm, node.orelse)])
    return guarded(join(machine, outcomes), test)


def guarded(value: Value, test: Value) -> Value:
    if isinstance(test, Data) and test.single and isinstance(value, Const | Scalar):
        return test.marked(value.marks)
    if isinstance(value, Data) and value.single:
        return value.marked(guard_marks(test))
    return Scalar(value.marks | guard_marks(test), is_item=True) if isinstance(value, Scalar) else value


@Machine.statements.on(cst.Match)
def _match(machine: Machine, node: cst.Match) -> bool:
    machine.statement = node
    machine.eval(node.subject)
    return branch(machine, [*(partial(machine.run, case.body.body) for case in node.cases), lambda: False])


@Machine.statements.on(cst.Try, cst.TryStar)
def _try(machine: Machine, node: cst.Try | cst.TryStar) -> bool:
    def body() -> bool:
        return machine.run(node.body.body) or (node.orelse is not None and machine.run(node.orelse.body.body))

    left = branch(machine, [body, *(partial(machine.run, handler.body.body) for handler in node.handlers)])
    return (node.finalbody is not None and machine.run(node.finalbody.body.body)) or left


@Machine.statements.on(cst.With)
def _with(machine: Machine, node: cst.With) -> bool:
    machine.statement = node
    for item in node.items:
        value = machine.eval(item.item)
        if item.asname:
            assign(machine, item.asname.name, value)
    return machine.run(node.body.body)


@Machine.statements.on(cst.Continue, cst.Raise)
def _leave(machine: Machine, node: cst.CSTNode) -> bool:
    """`break` is not here: what its arm assigned must reach the code after the loop."""
    return True


@Machine.statements.on(cst.For)
def _for(machine: Machine, node: cst.For) -> None:
    machine.statement = node
    for element in _passes(machine, machine.eval(node.iter), node.iter, node.body.body):
        machine.statement = node
        assign(machine, node.target, element)
        machine.run(node.body.body)
    if node.orelse:
        machine.run(node.orelse.body.body)


@Machine.statements.on(cst.While)
def _while(machine: Machine, node: cst.While) -> None:
    machine.statement = node
    for _ in _passes(machine, Scalar(), node.test, node.body.body):
        machine.eval(node.test)
        machine.run(node.body.body)


def _passes(machine: Machine, iterable: Value, node: cst.CSTNode, body: Sequence[cst.CSTNode]) -> Iterator[Value]:
    """Yield each element of a short known list, or else one that stands for all, with the machine set up for it."""
    loop = Loop(machine.site(node))
    items, exact = elements(machine, iterable, loop)
    saved = machine.loops, machine.arms, machine.passes
    machine.passes *= max(len(items), 1)
    if not exact:
        machine.loops = (*machine.loops, loop)
        # A counter or a best-so-far holds its first value on the first pass only.
        for name in assigned_names(body):
            if isinstance(machine.lookup(name), Const):
                machine.set_variable(name, Scalar(frozenset({loop}), is_item=True))
    for item in items:
        yield item
        machine.arms = saved[1]
    machine.loops, machine.arms, machine.passes = saved


@Machine.expressions.on(cst.ListComp, cst.SetComp, cst.GeneratorExp, cst.DictComp)
def _comprehension(machine: Machine, node: cst.ListComp | cst.SetComp | cst.GeneratorExp | cst.DictComp) -> Value:
    iterable = machine.eval(node.for_in.iter)
    outer = machine.scope
    machine.scope = Scope(outer.path, outer)
    result = Mapping() if isinstance(node, cst.DictComp) else Seq([], created=machine.now())

    def produce(clause: cst.CompFor, source: Value) -> None:
        for element in _passes(machine, source, clause.iter, ()):
            assign(machine, clause.target, element)
            tests = [machine.eval(condition.test) for condition in clause.ifs]
            if any(truth(test) is False for test in tests):
                continue
            collected = result if isinstance(result, Seq) else result.others
            for test in tests:
                collected.exact &= truth(test) is True
                collected.extra |= guard_marks(test)
            if clause.inner_for_in:
                produce(clause.inner_for_in, machine.eval(clause.inner_for_in.iter))
            elif isinstance(node, cst.DictComp):
                machine.method(result, "__setitem__", _item_call(machine, node))
            else:
                append(machine, collected, machine.eval(node.elt), machine.site(node))

    names = column_lists.filtered(machine, iterable, node)
    if names is None:
        produce(node.for_in, iterable)
    machine.scope = outer
    return names or result


def _item_call(machine: Machine, node: cst.DictComp) -> Call:
    return Call(machine.site(node), [machine.eval(node.key), machine.eval(node.value)])
