"""Branches and loops."""

from collections.abc import Callable, Sequence

import libcst as cst

from leakcheck.domain.conditions import ALWAYS, NEVER, SURELY, Test, Truth, compatible
from leakcheck.domain.lineage import NOTHING, Loop, Node, blended, joined
from leakcheck.domain.operations import latest_learnings
from leakcheck.domain.values import Const, Dict, Either, List, Value
from leakcheck.interpreter import containers, scopes
from leakcheck.interpreter.assignment import assign
from leakcheck.interpreter.blocks import assigned_in, leaves, name_of
from leakcheck.interpreter.machine import Exit, Interpreter
from leakcheck.workspace.syntax import Site

MAX_UNROLLED = 12
MAX_UNROLLED_NAMES = 60
"""A short body that runs over column names is worth following for each."""
MAX_PASSES = 64

Body = Callable[[], Exit | None]


def outcomes(py: Interpreter, value: Value, site: Site) -> tuple[Truth, Node, Node]:
    """As `Semantics.test`, for any value."""
    if type(value) is Const:
        return SURELY if value.value else NEVER, NOTHING, NOTHING
    if type(value) is not Either:
        truth, guard, control = py.semantics.test(value, site)
        return truth.given(py.condition), guard, control
    tested = [(condition, outcomes(py, option, site)) for condition, option in value.options]
    own = Truth.of(Test(value, varies=bool(py.loops)))
    sides = []
    for side, default in enumerate(own):
        ways = [condition | way for condition, (truth, _, _) in tested if (way := truth[side]) is not None]
        sides.append(ways[0].intersection(*ways) | (default or ALWAYS) if ways else None)
    guard, control = joined(*[each[1] for _, each in tested]), joined(*[each[2] for _, each in tested])
    return Truth(*sides).given(py.condition), guard, control


def without_not(test: cst.BaseExpression) -> tuple[cst.BaseExpression, bool]:
    """What a test is about, and whether it is negated. The arms depend on that either way."""
    is_negated = False
    while isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        test, is_negated = test.expression, not is_negated
    return test, is_negated


def branch(py: Interpreter, test: Value, site: Site, yes: Body, no: Body, *, is_negated: bool = False) -> Exit | None:
    truth, guard, control = outcomes(py, test, site)
    truth = truth.inverse if is_negated else truth
    if truth.yes is None or truth.no is None:
        return no() if truth.yes is None else yes()
    outer = py.guard
    py.guard = joined(outer, guard)
    arms = [py.arm(truth.yes, yes), py.arm(truth.no, no)]
    py.semantics.branched(test, arms, site)
    if any(arm.exit is Exit.RETURN for arm in arms):
        py.frames[-1].control = joined(py.frames[-1].control, control)
    # After a `continue`, the rest of the pass depends on the test too.
    if not any(arm.exit is Exit.BREAK for arm in arms):
        py.guard = outer
    return py.rejoin(arms, control)


def one_of(py: Interpreter, key: object, bodies: Sequence[Body]) -> Exit | None:
    """Interpret bodies of which something that we can't see picks one."""
    subject = py.graph.symbol(key, py.now().order)
    tests = [frozenset({Test(subject, number, varies=bool(py.loops))}) for number in range(len(bodies))]
    return py.rejoin(
        [py.arm(test, body) for test, body in zip(tests, bodies, strict=True) if compatible(test, py.condition)]
    )


def for_each(
    py: Interpreter,
    target: cst.CSTNode,
    over: cst.CSTNode,
    body: Body,
    statements: Sequence[cst.CSTNode] = (),
    evaluated: Value | None = None,
) -> Exit | None:
    iterable, site = evaluated or py.eval(over), py.site(over)
    loop = Loop(site, py.now().order, " ".join(map(name_of, (*leaves(target), over))))
    items, guard = containers.known_items(py, iterable), iterable.contents.guard if type(iterable) is List else NOTHING
    if items is not None and items and py.passes * len(items) <= MAX_PASSES and _is_worth_unrolling(items, statements):
        loop.is_unrolled = True
        passes, py.passes = py.passes, py.passes * len(items)
        try:
            for each in items:
                given = py.semantics.varying(py.present(each), loop)
                ended = repeat(py, loop, lambda: _pass(py, target, given, site, body, guard), ())  # noqa: B023
                if ended:
                    return ended
        finally:
            py.passes = passes
        return None
    if items is not None and not items and type(iterable) is List and iterable.is_tuple:
        return None
    repeat(
        py,
        loop,
        lambda: _pass(
            py, target, containers.element(py, iterable, loop), site, body, blended(*latest_learnings(guard))
        ),
        statements,
    )
    return None


def _is_worth_unrolling(items: Sequence[Value], statements: Sequence[cst.CSTNode]) -> bool:
    """A sweep over numbers does the same on each pass. Names, tables and models each have their own effect."""
    if all(type(each) is Const and _is_number(each.value, len(items)) for each in items) and len(items) > 1:
        return len(items) <= 4 and len(statements) <= 3
    are_names = all(type(each) is Const for each in items) and len(statements) <= 6
    are_alike = all(type(each) is Dict for each in items) and len(items) > 4
    return not are_alike and len(items) <= (MAX_UNROLLED_NAMES if are_names else MAX_UNROLLED)


def _is_number(value: object, among: int) -> bool:
    """Many strings of digits number records or subjects."""
    return value.isdigit() and among > MAX_UNROLLED if isinstance(value, str) else not isinstance(value, bool)


def _pass(py: Interpreter, target: cst.CSTNode, value: Value, site: Site, body: Body, guard: Node) -> Exit | None:
    py.guard = joined(py.guard, guard)
    assign(py, target, value, site, is_assignment=False)
    return body()


def repeat(py: Interpreter, loop: Loop, body: Body, statements: Sequence[cst.CSTNode]) -> Exit | None:
    """Interpret one pass of a loop. Given its statements, the pass stands for all."""
    frame = py.frames[-1]
    outer = py.condition, py.loops, py.guard, frame.left[Exit.BREAK], frame.written
    py.loops, frame.left[Exit.BREAK], frame.written = (*py.loops, loop), [], set()
    try:
        if statements:
            if statements[0] not in py.assigned:
                py.assigned[statements[0]] = assigned_in(statements)
            assigned = py.assigned[statements[0]]
            frame.reassigned |= assigned.lasting
            for name in assigned.variables & py.scope.slots.keys():
                py.state.write(py.scope.slots, name, scopes.carried(py, py.scope.slots[name], name))
        ended = body()
        py.gather(frame.left[Exit.BREAK], outer[0])
    finally:
        py.condition, py.loops, py.guard, frame.left[Exit.BREAK], frame.written = outer
    return ended if ended is Exit.RETURN else None
