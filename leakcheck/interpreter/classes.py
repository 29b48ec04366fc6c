"""Class bodies, and the order in which a class's bases are searched."""

import libcst as cst

from leakcheck.domain.tables import Table
from leakcheck.domain.values import Class, Const, Function, Ref, Scope, Value, options_of
from leakcheck.interpreter.machine import Interpreter


def ready(py: Interpreter, of: Class) -> Class:
    """Interpret the class's bases and body, if that hasn't happened yet."""
    if of.order:
        return of
    of.order = [of]
    with py.apart(), py.inside(of.body.parent or of.body, of.site):
        bases = [options_of(py.eval(base.value))[0] for base in of.syntax.bases]
        for base in bases:
            if isinstance(base, Class):
                # A base that two parents share is searched after both.
                of.order = [each for each in of.order if each not in ready(py, base).order] + base.order
                of.library_bases += base.library_bases
                of.fields += base.fields
            elif (
                isinstance(base, Ref | Table)
                and (name := base.name if isinstance(base, Ref) else base.maker) != "object"
            ):
                of.library_bases.append(name)
        py.scope = of.body
        py.run(of.syntax.body.body)
    of.order = [of, *(each for each in of.order if each is not of)]
    for line in of.syntax.body.body:
        match line:
            case cst.SimpleStatementLine([cst.AnnAssign(cst.Name(field))]) if field not in of.fields:
                of.fields.append(field)
    for key, value in of.body.slots.items():
        if of.is_enumeration and type(value) is Table:
            of.body.slots[key] = Const(str(key).lower())  # `auto()`
        elif isinstance(value, Function) and value.site.top is of.site.top:
            value.owner = value.owner or of
    return of


def find_member(py: Interpreter, of: Class, name: str, after: Class | None = None) -> Value | None:
    order = ready(py, of).order
    for each in order[order.index(after) + 1 :] if after in order else order:
        if (value := each.body.slots.get(name)) is not None:
            return value
    return None


def enclosing(scope: Scope) -> Scope:
    """The scope that a function closes over. A class body's variables are not visible in its methods."""
    return scope.parent if scope.is_class_body and scope.parent else scope
