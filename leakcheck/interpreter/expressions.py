"""What each kind of expression evaluates to."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import libcst as cst

from leakcheck.domain.conditions import ALWAYS, Test, Truth
from leakcheck.domain.lineage import NOTHING, joined
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import (
    FALSE,
    MAX_ITEMS,
    NONE,
    TRUE,
    Call,
    Const,
    Contents,
    Dict,
    Either,
    Function,
    List,
    Object,
    Ref,
    Scalar,
    Scope,
    Value,
    many,
    options_of,
)
from leakcheck.interpreter import calls, containers, control, scopes
from leakcheck.interpreter.assignment import assign, subscript_key
from leakcheck.interpreter.blocks import name_of
from leakcheck.interpreter.classes import enclosing
from leakcheck.interpreter.machine import Interpreter
from leakcheck.workspace.syntax import Site

KEYWORDS = {"None": NONE, "True": TRUE, "False": FALSE}
TEXTS = cst.FormattedStringText, cst.TemplatedStringText


def _name(py: Interpreter, node: cst.Name) -> Value:
    return KEYWORDS.get(node.value) or scopes.lookup(py, node.value)


def _number(py: Interpreter, node: cst.Integer | cst.Float) -> Value:
    try:
        return Const(int(node.value, 0) if type(node) is cst.Integer else float(node.value))
    except ValueError:
        return Scalar()


def _string(py: Interpreter, node: cst.SimpleString) -> Value:
    if "\\" not in node.value:
        return Const(node.raw_value)
    return Const(node.raw_value if "r" in node.prefix else _unescaped(node.raw_value))


def _unescaped(text: str) -> str:
    return text.replace("\\\\", "\0").replace("\\n", "\n").replace("\\'", "'").replace('\\"', '"').replace("\0", "\\")


def _formatted(py: Interpreter, node: cst.FormattedString | cst.TemplatedString | cst.ConcatenatedString) -> Value:
    if isinstance(node, cst.ConcatenatedString):
        pieces = [py.eval(node.left), py.eval(node.right)]
    else:
        pieces = [
            Const(part.value) if isinstance(part, TEXTS) else py.eval(part.expression)
            for part in node.parts
            if isinstance(part, (*TEXTS, cst.FormattedStringExpression, cst.TemplatedStringExpression))
        ]
    site = py.site(node)
    if py.is_showing:
        return py.semantics.format([options_of(piece)[-1] for piece in pieces], site)
    return py.each(pieces, lambda *chosen: py.semantics.format(chosen, site))


def _attribute(py: Interpreter, node: cst.Attribute) -> Value:
    return calls.attribute(py, py.eval(node.value), node.attr.value, py.site(node))


def _subscript(py: Interpreter, node: cst.Subscript) -> Value:
    return containers.item(py, py.eval(node.value), subscript_key(py, node), py.site(node))


def _call(py: Interpreter, node: cst.Call) -> Value:
    function = node.func
    callee = py.eval(function.value if type(function) is cst.Attribute else function)
    was_showing = py.is_showing
    py.is_showing = was_showing or py.semantics.is_quiet(callee)
    try:
        arguments = _arguments(py, node)
    finally:
        py.is_showing = was_showing
    if type(function) is cst.Attribute:
        return calls.call_method(py, py.present(callee), function.attr.value, arguments)
    return calls.call(py, callee, arguments)


def _arguments(py: Interpreter, node: cst.Call) -> Call:
    args: list[Value] = []
    keywords: dict[str, Value] = {}
    spread: list[Value] = []
    for argument in node.args:
        value = py.eval(argument.value)
        if argument.keyword:
            keywords[argument.keyword.value] = value
        elif not argument.star:
            args.append(value)
        elif argument.star == "*" and (items := containers.known_items(py, value)) is not None:
            args += map(py.present, items[: MAX_ITEMS - len(args)])
        elif argument.star == "**" and type(value) is Dict:
            keywords.update((key, py.present(each)) for key, each in value.slots.items() if isinstance(key, str))
            spread += value.others.items[:4]
        else:
            spread.append(value)
    return Call(py.site(node), args, keywords, spread)


def _shown(py: Interpreter, node: cst.CSTNode) -> Value:
    """The value of what is only there to be looked at."""
    was_showing, py.is_showing = py.is_showing, True
    try:
        return py.eval(node)
    finally:
        py.is_showing = was_showing


def _sequence(py: Interpreter, node: cst.List | cst.Tuple | cst.Set) -> Value:
    items: list[Value] = []
    is_exact = True
    for element in node.elements:
        value = py.eval(element.value)
        if type(element) is not cst.StarredElement:
            items.append(value)
        elif (known := containers.known_items(py, value)) is not None:
            items += known
        else:
            items, is_exact = items + (list(value.items) if type(value) is List else [value]), False
    return List(Contents(items, is_exact), py.now(), is_tuple=type(node) is cst.Tuple)


def _dict(py: Interpreter, node: cst.Dict) -> Value:
    mapping = Dict()
    for element in node.elements:
        if isinstance(element, cst.DictElement):
            key, value = py.eval(element.key), py.eval(element.value)
            if type(key) is Const:
                mapping.slots[key.value] = containers.under_key(py, key, value, py.site(node))
            else:
                containers.set_item(py, mapping, key, value, py.site(node))
        elif type(more := py.eval(element.value)) is Dict:
            mapping.slots.update(more.slots)
            if more.others.items:
                containers.extend(py, mapping.others, more.others.items, exact=False)
        else:
            containers.extend(py, mapping.others, [more], exact=False)
    return mapping


def _comprehension(py: Interpreter, node: cst.BaseSimpleComp | cst.DictComp | cst.StarredDictComp) -> Value:
    site = py.site(node)
    match node:
        case cst.ListComp(cst.Name(element), cst.CompFor(cst.Name(target), cst.Call(cst.Name("range")), [], None)):
            if element == target:
                return py.semantics.call(Ref("list"), Call(site, [py.eval(node.for_in.iter)]))
    iterable = py.eval(node.for_in.iter)
    if type(iterable) is Either and not any(_can_be_joined(each) for _, each in iterable.options):
        return py.each([iterable], lambda each: _collect(py, node, each))
    collected = _collect(py, node, iterable)
    match node:
        case cst.ListComp(cst.Name(element), cst.CompFor(cst.Name(target), _, [_, *_], None)) if element == target:
            return py.semantics.filtered(collected, partial(_passes, py, node.for_in))
    return collected


def _passes(py: Interpreter, clause: cst.CompFor, element: Value) -> bool | None:
    """Whether a comprehension keeps one element. None where the code doesn't show that."""
    with py.inside(Scope(py.scope.path, py.scope)):
        py.scope.slots[name_of(clause.target)] = element
        for each in clause.ifs:
            truth = control.outcomes(py, py.eval(each.test), py.site(each.test))[0]
            if truth.yes is None or truth.no is not None:
                return False if truth.yes is None else None
    return True


def _can_be_joined(iterable: Value) -> bool:
    """Each version of a table or a dict has rows and names of its own, which a list of them all would lose."""
    if type(iterable) is Table:
        return iterable.grain is not Grain.ALL
    return not iterable.exact if type(iterable) is List else type(iterable) in (Const, Scalar)


def _collect(py: Interpreter, node: cst.BaseSimpleComp | cst.DictComp | cst.StarredDictComp, first: Value) -> Value:
    site = py.site(node)
    result = Dict() if isinstance(node, cst.BaseDict) else List(Contents(()), py.now())

    def produce() -> None:
        py.count_step()
        if isinstance(node, cst.DictComp):
            containers.set_item(py, result, py.eval(node.key), py.eval(node.value), site)
        elif isinstance(node, cst.StarredDictComp):
            calls.call_method(py, result, "update", Call(site, [py.eval(node.value)]))
        elif isinstance(node.elt, cst.StarredElement):
            calls.call_method(py, result, "extend", Call(site, [py.eval(node.elt.value)]))
        elif isinstance(result, List):
            py.semantics.append(result, py.eval(node.elt), site)

    def filtered(clause: cst.CompFor, tests: Sequence[cst.CompIf]) -> None:
        if tests:
            test = tests[0].test
            control.branch(py, py.eval(test), py.site(test), lambda: filtered(clause, tests[1:]), lambda: None)
        elif clause.inner_for_in:
            go_through(clause.inner_for_in)
        else:
            produce()

    def go_through(clause: cst.CompFor) -> None:
        evaluated = first if clause is node.for_in else None
        control.for_each(py, clause.target, clause.iter, lambda: filtered(clause, clause.ifs), evaluated=evaluated)

    with py.inside(Scope(py.scope.path, py.scope)):
        go_through(node.for_in)
    return result


def operate(py: Interpreter, operator: str, left: Value, right: Value, site: Site) -> Value:
    if type(left) is Object and operator in ("Add", "Divide") and calls.defines(py, left, method := SPECIAL[operator]):
        return calls.call_method(py, left, method, Call(site, [right]))
    return py.each((left, right), lambda a, b: py.semantics.operate(operator, a, b, site))


SPECIAL = {"Add": "__add__", "Divide": "__truediv__"}


def _binary(py: Interpreter, node: cst.BinaryOperation) -> Value:
    return operate(py, type(node.operator).__name__, py.eval(node.left), py.eval(node.right), py.site(node))


def _unary(py: Interpreter, node: cst.UnaryOperation) -> Value:
    operator, value, site = type(node.operator).__name__, py.eval(node.expression), py.site(node)
    if operator == "Not":
        truth = control.outcomes(py, value, site)[0].inverse
        return Const(truth.no is None) if None in truth else Scalar(value.node, truth=truth)
    return py.each([value], lambda each: py.semantics.operate(operator, each, None, site))


def _comparison(py: Interpreter, node: cst.Comparison) -> Value:
    left, site = py.eval(node.left), py.site(node)
    results = []
    for target in node.comparisons:
        right = py.eval(target.comparator)
        results.append(operate(py, type(target.operator).__name__, left, right, site))
        left = right
    if len(results) == 1:
        return results[0]
    if all(type(result) is Const for result in results):
        return Const(all(result.fingerprint for result in results))
    return Scalar(joined(*[result.node for result in results]))


def _boolean(py: Interpreter, node: cst.BooleanOperation) -> Value:
    left, site, is_and = py.eval(node.left), py.site(node), type(node.operator) is cst.And
    first = control.outcomes(py, left, site)[0]
    goes_on, stops = first if is_and else first.inverse
    if goes_on is None or stops is None:
        return left if goes_on is None else py.eval(node.right)
    found: list[Value] = []
    either = py.alternatives([(stops, lambda: py.present(left)), (goes_on, lambda: _kept(found, py.eval(node.right)))])
    right = found[0]
    if not all(type(option) in (Const, Scalar) for option in options_of(right)) or _is_a_default(right):
        return either
    second = control.outcomes(py, right, site)[0]
    both, _ = second if is_and else second.inverse
    if both is None:
        return Const(not is_and)
    symbol = py.graph.symbol(is_and, goes_on, both)
    whole = Test(symbol, varies=any(test.varies for test in goes_on | both))
    truth = Truth(goes_on | both | {whole}, frozenset({whole.inverse}) | (ALWAYS if both else stops))
    return Scalar(joined(left.node, right.node), symbol, truth=truth if is_and else truth.inverse)


def _kept(found: list[Value], value: Value) -> Value:
    found.append(value)
    return value


def _is_a_default(value: Value) -> bool:
    """As in `path or "data.csv"`."""
    return type(value) is Const and not isinstance(value.value, bool)


def _conditional(py: Interpreter, node: cst.IfExp) -> Value:
    # A test that only picks a word, such as a colour for a plot, keeps no model.
    picks_a_word = all(isinstance(each, cst.SimpleString) for each in (node.body, node.orelse))
    tested, is_negated = control.without_not(node.test)
    test, site = _shown(py, tested) if picks_a_word else py.eval(tested), py.site(node.test)
    slots = Scope(py.scope.path).slots
    control.branch(
        py,
        test,
        site,
        lambda: py.state.write(slots, "result", py.eval(node.body)),
        lambda: py.state.write(slots, "result", py.eval(node.orelse)),
        is_negated=is_negated,
    )
    return slots["result"]


def _lambda(py: Interpreter, node: cst.Lambda) -> Value:
    return Function(node, Site(py.unit, py.top, py.statement, node), enclosing(py.scope), "<lambda>")


def _walrus(py: Interpreter, node: cst.NamedExpr) -> Value:
    value = py.eval(node.value)
    assign(py, node.target, value, py.site(node))
    return value


def _yield(py: Interpreter, node: cst.Yield) -> Value:
    yielded = py.frames[-1].yielded
    if isinstance(node.value, cst.From):
        inner = py.eval(node.value.item)
        yielded += inner.items if type(inner) is List else [inner]
    elif node.value:
        holder = many(guard=NOTHING)
        py.semantics.append(holder, py.eval(node.value), py.site(node))
        yielded += holder.items
    return Scalar()


HANDLERS: dict[type, Callable[[Interpreter, Any], Value]] = {
    cst.Name: _name,
    cst.Integer: _number,
    cst.Float: _number,
    cst.Ellipsis: lambda py, node: Const(...),
    cst.SimpleString: _string,
    cst.FormattedString: _formatted,
    cst.TemplatedString: _formatted,
    cst.ConcatenatedString: _formatted,
    cst.Attribute: _attribute,
    cst.Subscript: _subscript,
    cst.Call: _call,
    cst.List: _sequence,
    cst.Tuple: _sequence,
    cst.Set: _sequence,
    cst.Dict: _dict,
    cst.ListComp: _comprehension,
    cst.SetComp: _comprehension,
    cst.GeneratorExp: _comprehension,
    cst.DictComp: _comprehension,
    cst.StarredDictComp: _comprehension,
    cst.BinaryOperation: _binary,
    cst.UnaryOperation: _unary,
    cst.Comparison: _comparison,
    cst.BooleanOperation: _boolean,
    cst.IfExp: _conditional,
    cst.Lambda: _lambda,
    cst.NamedExpr: _walrus,
    cst.Yield: _yield,
    cst.Await: lambda py, node: py.eval(node.expression),
}
