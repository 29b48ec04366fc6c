"""What each kind of statement does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst
from libcst.helpers import get_full_name_for_node

from leakcheck.domain.lineage import Loop
from leakcheck.domain.tables import Table
from leakcheck.domain.values import (
    NEVER_RETURNS,
    NONE,
    Call,
    Class,
    Const,
    Function,
    List,
    Module,
    Ref,
    Scalar,
    Value,
)
from leakcheck.interpreter import calls, containers, control, scopes
from leakcheck.interpreter.assignment import assign, subscript_key
from leakcheck.interpreter.blocks import leaves, name_of
from leakcheck.interpreter.classes import enclosing
from leakcheck.interpreter.expressions import operate
from leakcheck.interpreter.machine import Exit, Interpreter
from leakcheck.workspace.syntax import Site


def _line(py: Interpreter, node: cst.SimpleStatementLine) -> Exit | None:
    return py.run(node.body)


def _start(py: Interpreter, node: cst.CSTNode) -> None:
    py.statement = node
    py.count_step()


def _expression(py: Interpreter, node: cst.Expr) -> Exit | None:
    if type(node.value) is cst.SimpleString:
        return None
    _start(py, node)
    return Exit.RAISE if py.eval(node.value) is NEVER_RETURNS else None


def _assign(py: Interpreter, node: cst.Assign) -> None:
    _start(py, node)
    value, site = py.eval(node.value), py.site(node)
    for each in node.targets:
        assign(py, each.target, value, site)


def _annotated(py: Interpreter, node: cst.AnnAssign) -> None:
    if node.value:
        _start(py, node)
        assign(py, node.target, py.eval(node.value), py.site(node))


def _augmented(py: Interpreter, node: cst.AugAssign) -> None:
    _start(py, node)
    old, more, site = py.eval(node.target), py.eval(node.value), py.site(node)
    operator = type(node.operator).__name__.removesuffix("Assign")
    if type(old) is List and not old.is_tuple and operator == "Add":
        calls.call_method(py, old, "extend", Call(site, [more]))
        return
    if type(old) is Const and py.loops and not py.loops[-1].is_unrolled and type(node.target) is not cst.Name:
        old = scopes.carried(py, old, name_of(node.target))
    new = operate(py, operator, old, more, site)
    if type(old) is Table and type(new) is Table and old.is_data and type(node.target) is cst.Name:
        py.change(old, new)
        new = py.present(old)
    assign(py, node.target, new, site)


def _delete(py: Interpreter, node: cst.Del) -> None:
    _start(py, node)
    for target in leaves(node.target):
        if type(target) is cst.Subscript:
            containers.set_item(py, py.eval(target.value), subscript_key(py, target), None, py.site(node))


def _return(py: Interpreter, node: cst.Return) -> Exit:
    _start(py, node)
    value = py.eval(node.value) if node.value else NONE
    py.frames[-1].returned.append((py.condition, value))
    py.last_return = py.site(node.value or node)
    return Exit.RETURN


def _assert(py: Interpreter, node: cst.Assert) -> Exit | None:
    return Exit.RAISE if type(node.test) is cst.Name and node.test.value == "False" else None


def _outer_names(py: Interpreter, node: cst.Global | cst.Nonlocal) -> None:
    for each in node.names:
        name, scope = each.name.value, py.scope.parent or py.scope
        while scope.parent and (type(node) is cst.Global or name not in scope.slots):
            scope = scope.parent
        py.scope.outer_names[name] = scope


def _import(py: Interpreter, node: cst.Import | cst.LazyImport) -> None:
    for alias in node.names:
        name = get_full_name_for_node(alias.name) or ""
        module = scopes.find_module(py, name)
        if not alias.asname and "." in name:
            name = name.partition(".")[0]
            module = scopes.find_module(py, name)
        scopes.set_variable(py, name_of(alias.asname.name) if alias.asname else name, module, py.site(node))


def _import_from(py: Interpreter, node: cst.ImportFrom | cst.LazyImportFrom) -> None:
    name = "." * len(node.relative) + ((get_full_name_for_node(node.module) or "") if node.module else "")
    module = scopes.find_module(py, name)
    if isinstance(node.names, cst.ImportStar):
        py.scope.starred.append(module)
        return
    for alias in node.names:
        member = name_of(alias.name)
        value = Module(module.path, member) if type(module) is Module else Ref(f"{name.lstrip('.')}.{member}")
        scopes.set_variable(py, name_of(alias.asname.name) if alias.asname else member, value, py.site(node))


def _function(py: Interpreter, node: cst.FunctionDef) -> None:
    function = Function(node, Site(py.unit, py.top, node, node), enclosing(py.scope), node.name.value)
    function.decorators = frozenset(name_of(_callee(each.decorator)) for each in node.decorators)
    if "setter" not in function.decorators and "overload" not in function.decorators:
        py.state.write(py.scope.slots, function.name, py.semantics.decorated(function))
    if py.scope.parent is None and py.scope.path == py.program:
        py.defined.append(function)


def _callee(decorator: cst.BaseExpression) -> cst.BaseExpression:
    return decorator.func if isinstance(decorator, cst.Call) else decorator


def _class(py: Interpreter, node: cst.ClassDef) -> None:
    defined = Class(node, Site(py.unit, py.top, node, node), enclosing(py.scope))
    py.state.write(py.scope.slots, defined.name, defined)
    if py.scope.parent is None and py.scope.path == py.program:
        py.defined.append(defined)


def _if(py: Interpreter, node: cst.If) -> Exit | None:
    _start(py, node)
    otherwise: Sequence[cst.CSTNode] = ()
    if node.orelse:
        otherwise = node.orelse.body.body if isinstance(node.orelse, cst.Else) else [node.orelse]
    tested, is_negated = control.without_not(node.test)
    test, site = py.eval(tested), py.site(node.test)
    return control.branch(
        py, test, site, lambda: py.run(node.body.body), lambda: py.run(otherwise), is_negated=is_negated
    )


def _for(py: Interpreter, node: cst.For) -> Exit | None:
    _start(py, node)
    ended = control.for_each(py, node.target, node.iter, lambda: py.run(node.body.body), node.body.body)
    if node.orelse and not ended:
        control.one_of(py, node, [partial(py.run, node.orelse.body.body), lambda: None])
    return ended


def _while(py: Interpreter, node: cst.While) -> None:
    _start(py, node)

    def one_pass() -> Exit | None:
        test = py.eval(node.test)
        if type(test) is Const and not test.value and type(node.test) is cst.Name:
            return None
        py.semantics.branched(test, (), py.site(node.test))
        return py.run(node.body.body)

    control.repeat(py, Loop(py.site(node.test), py.now().order), one_pass, node.body.body)


def _with(py: Interpreter, node: cst.With) -> Exit | None:
    _start(py, node)
    outer = py.managers
    for each in node.items:
        value, site = py.eval(each.item), py.site(each.item)
        py.managers = (*py.managers, value)
        if calls.defines(py, value, "__enter__"):
            value = calls.call_method(py, value, "__enter__", Call(site))
        if each.asname:
            assign(py, each.asname.name, value, site, is_assignment=False)
    try:
        return py.run(node.body.body)
    finally:
        py.managers = outer


def _try(py: Interpreter, node: cst.Try | cst.TryStar) -> Exit | None:
    """A handler is another way through: it may do what the body failed to, as compute what couldn't be loaded."""

    def body() -> Exit | None:
        return py.run(node.body.body) or py.run(node.orelse.body.body if node.orelse else ())

    def handle(handler: cst.ExceptHandler | cst.ExceptStarHandler) -> Exit | None:
        if handler.name:
            py.state.write(py.scope.slots, name_of(handler.name.name), Scalar())
        return py.run(handler.body.body)

    _start(py, node)
    handlers = [partial(handle, each) for each in node.handlers if _does_work(each.body.body)]
    ended = control.one_of(py, node, [body, *handlers]) if handlers else body()
    final = py.run(node.finalbody.body.body) if node.finalbody else None
    return final or (None if ended is Exit.RAISE and node.handlers else ended)


def _does_work(handler: Sequence[cst.CSTNode]) -> bool:
    """Whether a handler does more than report, give up, or fall back on a constant or another import."""
    for line in handler:
        for statement in line.body if isinstance(line, cst.SimpleStatementLine) else [line]:
            is_fallback = isinstance(statement, cst.Assign | cst.Return) and isinstance(statement.value, cst.Call)
            if is_fallback or isinstance(statement, cst.BaseCompoundStatement):
                return True
    return False


def _match(py: Interpreter, node: cst.Match) -> Exit | None:
    _start(py, node)
    return _cases(py, py.eval(node.subject), node.cases)


def _cases(py: Interpreter, subject: Value, cases: Sequence[cst.MatchCase]) -> Exit | None:
    if not cases:
        return None
    case = cases[0]
    site, pattern = py.site(case.pattern), case.pattern
    test: Value = Scalar()
    if isinstance(pattern, cst.MatchValue | cst.MatchSingleton):
        test = operate(py, "Equal", subject, py.eval(pattern.value), site)
    elif isinstance(pattern, cst.MatchAs) and pattern.pattern is None:
        test = Const(True)
    if isinstance(pattern, cst.MatchAs) and pattern.name:
        assign(py, pattern.name, subject, site, is_assignment=False)
    elif isinstance(pattern, cst.MatchSequence) and type(subject) is List and subject.exact:
        for part, value in zip(getattr(pattern, "patterns", ()), subject.items, strict=False):
            if isinstance(inner := getattr(part, "value", None), cst.MatchAs) and inner.name:
                assign(py, inner.name, value, site, is_assignment=False)
    if case.guard and not (type(test) is Const and not test.value):
        test = Scalar(py.eval(case.guard).node)
    return control.branch(py, test, site, lambda: py.run(case.body.body), lambda: _cases(py, subject, cases[1:]))


HANDLERS: dict[type, Callable[[Interpreter, Any], Exit | None]] = {
    cst.SimpleStatementLine: _line,
    cst.Expr: _expression,
    cst.Assign: _assign,
    cst.AnnAssign: _annotated,
    cst.AugAssign: _augmented,
    cst.Del: _delete,
    cst.Return: _return,
    cst.Raise: lambda py, node: Exit.RAISE,
    cst.Break: lambda py, node: Exit.BREAK,
    cst.Continue: lambda py, node: Exit.BREAK,
    cst.Assert: _assert,
    cst.Global: _outer_names,
    cst.Nonlocal: _outer_names,
    cst.Import: _import,
    cst.ImportFrom: _import_from,
    cst.LazyImport: _import,
    cst.LazyImportFrom: _import_from,
    cst.FunctionDef: _function,
    cst.ClassDef: _class,
    cst.If: _if,
    cst.For: _for,
    cst.While: _while,
    cst.With: _with,
    cst.Try: _try,
    cst.TryStar: _try,
    cst.Match: _match,
}
