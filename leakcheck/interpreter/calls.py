"""Calls and attributes: of the user's functions, classes and objects here, and of all else through the semantics."""

from collections.abc import Callable, Sequence

import libcst as cst

from leakcheck.domain.conditions import ALWAYS, Condition, compatible
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING
from leakcheck.domain.tables import Table
from leakcheck.domain.values import (
    NONE,
    Binding,
    Bound,
    Call,
    Class,
    Const,
    Contents,
    Dict,
    Either,
    Function,
    List,
    Module,
    Native,
    Object,
    Ref,
    Scalar,
    Scope,
    Super,
    Value,
    many,
    options_of,
)
from leakcheck.errors import Unreadable
from leakcheck.interpreter import scopes
from leakcheck.interpreter.blocks import assigned_in
from leakcheck.interpreter.classes import find_member, ready
from leakcheck.interpreter.joining import join
from leakcheck.interpreter.machine import Exit, Frame, Interpreter, usable
from leakcheck.workspace.syntax import Site

MAX_DEPTH = 40
MAX_LIFTED = 8
PROPERTIES = frozenset({"property", "cached_property", "cachedproperty", "lazy_property"})


def call(py: Interpreter, callee: Value, arguments: Call) -> Value:
    kind = type(callee)
    if type(callee) is Function:
        return call_function(py, callee, None, arguments)
    if type(callee) is Bound:
        if isinstance(callee.method, str):
            return call_method(py, callee.receiver, callee.method, arguments)
        return call_function(py, callee.method, callee.receiver, arguments)
    if type(callee) is Class:
        return _build(py, callee, arguments)
    if type(callee) is Module and Module not in map(type, options_of(found := scopes.resolved(py, callee))):
        return call(py, found, arguments)  # an import that leads to another may lead back to itself
    if type(callee) is Native:
        return callee.run(arguments)
    if kind is Either:
        return py.each([usable(callee)], lambda each: call(py, each, arguments))
    if kind is Object:
        return call_method(py, callee, "__call__", arguments)
    return _for_each_combination(py, arguments, lambda each: py.semantics.call(callee, each))


def call_method(py: Interpreter, receiver: Value, name: str, arguments: Call) -> Value:
    if type(receiver) is Either:
        return py.each([usable(receiver)], lambda each: call_method(py, each, name, arguments))
    if type(receiver) is Object or type(receiver) is Super:
        if (member := own_member(py, receiver, name, arguments.site)) is not None:
            return call(py, member, arguments)
        instance = receiver.instance if isinstance(receiver, Super) else receiver
        return _for_each_combination(py, arguments, lambda each: py.semantics.inherited(instance, name, each))
    if type(receiver) in (Module, Class, Ref, Function):
        return call(py, attribute(py, receiver, name, arguments.site), arguments)
    return _for_each_combination(py, arguments, lambda each: py.semantics.method(receiver, name, each))


def _for_each_combination(py: Interpreter, arguments: Call, run: Callable[[Call], Value]) -> Value:
    args, keywords = [_one_list_for_each_part(each) for each in arguments.args], arguments.keywords
    if Either not in map(type, args) and Either not in map(type, keywords.values()):
        return run(arguments)

    def with_values(*values: Value) -> Value:
        named = dict(zip(keywords, values[len(args) :], strict=True))
        return run(Call(arguments.site, values[: len(args)], named, arguments.spread, arguments.serial))

    return py.each([usable(py.present(value)) for value in (*args, *keywords.values())], with_values)


def _one_list_for_each_part(value: Value) -> Value:
    """A list of batches from one part or another, as options decide, becomes one list or another."""
    if type(value) is Either and any(type(each) is List for _, each in value.options):
        lifted = [(condition, _one_list_for_each_part(each)) for condition, each in value.options]
        pairs = [
            (condition | own, each)
            for condition, option in lifted
            for own, each in (option.options if type(option) is Either else [(ALWAYS, option)])
        ]
        return Either(pairs)
    if type(value) is not List or not 0 < len(value.items) <= MAX_LIFTED or type(first := value.items[0]) is not Either:
        return value
    if len({each.rows.purpose for _, each in first.options if type(each) is Table} - {None}) < 2:
        return value

    def under(condition: Condition) -> List:
        items = [_version(item, condition) for item in value.items]
        contents = Contents(items, value.exact, value.contents.guard, value.contents.history)
        return List(contents, value.created, is_tuple=value.is_tuple)

    conditions = dict.fromkeys(condition for condition, _ in first.options)
    return Either([(each, under(each)) for each in conditions]) if len(conditions) > 1 else value


def _version(value: Value, condition: Condition) -> Value:
    options = [each for each in value.options if compatible(each[0], condition)] if type(value) is Either else []
    return join(options) if options else value


def attribute(py: Interpreter, owner: Value, name: str, site: Site) -> Value:
    if type(owner) is Either:
        return py.each([usable(owner)], lambda each: attribute(py, each, name, site))
    if type(owner) is Module:
        return scopes.member(py, owner, name)
    if type(owner) is Object or type(owner) is Super:
        instance = owner.instance if type(owner) is Super else owner
        return own_member(py, owner, name, site) or py.semantics.attribute(instance, name, site)
    if type(owner) is Class:
        member = find_member(py, owner, name)
        if type(member) is Function and "classmethod" in member.decorators:
            return Bound(owner, member)
        return (
            py.present(member) if member else Const(owner.name) if name == "__name__" else Ref(f"{owner.name}.{name}")
        )
    if type(owner) is Function:
        return Const(owner.name) if name == "__name__" else Native(lambda arguments: call(py, owner, arguments))
    return py.semantics.attribute(owner, name, site)


def own_member(py: Interpreter, owner: Object | Super, name: str, site: Site) -> Value | None:
    """An attribute that the object has, or that one of the project's classes gives it."""
    instance, after = (owner.instance, owner.after) if isinstance(owner, Super) else (owner, None)
    if after is None and (value := instance.slots.get(name)) is not None:
        if py.loops and py.loops[-1] not in instance.created.loops:
            value = scopes.as_left_by_earlier_calls(py, instance.slots, name, value)
        return py.present(value)
    if instance.of is None:
        return None
    member = instance.of if name == "__class__" else find_member(py, instance.of, name, after)
    if type(member) is Const and py.loops and py.loops[-1] not in instance.created.loops:
        return scopes.as_left_by_earlier_calls(py, instance.slots, name, member)
    if type(member) is not Function:
        return member and py.present(scopes.resolved(py, member) if type(member) is Module else member)
    if not PROPERTIES.isdisjoint(member.decorators):
        value = call_function(py, member, instance, Call(site))
        if "property" not in member.decorators:
            py.state.write(instance.slots, name, value)
        return value
    if "staticmethod" in member.decorators:
        return member
    return Bound(instance.of if "classmethod" in member.decorators else instance, member)


def defines(py: Interpreter, value: Value, method: str) -> bool:
    """Whether it is an object to which one of the project's classes gives this method."""
    return type(value) is Object and value.of is not None and find_member(py, value.of, method) is not None


def _build(py: Interpreter, of: Class, arguments: Call) -> Value:
    """A collection is built once for each version of its first argument, so that each knows what it holds."""
    first = arguments.args[0] if arguments.args else None
    if first is not None and ready(py, of).is_enumeration:
        return first
    if first is None and any(base.endswith(".TypedDict") for base in ready(py, of).library_bases):
        return Dict(dict(arguments.keywords.items()))
    is_data = type(first) is Either and all(condition and type(each) is not Const for condition, each in first.options)
    if first is None or not is_data or find_member(py, ready(py, of), "__getitem__") is None:
        return instantiate(py, of, arguments)
    return py.each([first], lambda each: instantiate(py, of, replace(arguments, args=[each, *arguments.args[1:]])))


def instantiate(py: Interpreter, of: Class, arguments: Call) -> Value:
    instance = Object(ready(py, of), arguments, py.now())
    if of.fields and not defines(py, instance, "__init__"):
        instance.slots.update(zip(of.fields, arguments.args, strict=False))
        instance.slots.update(arguments.keywords.items())
        if defines(py, instance, "__post_init__"):
            call_method(py, instance, "__post_init__", arguments.on())
    else:
        call_method(py, instance, "__init__", arguments)
    return instance


def call_function(py: Interpreter, function: Function, receiver: Value | None, arguments: Call) -> Value:
    return py.semantics.enter(function, receiver, arguments, lambda: _enter(py, function, receiver, arguments))


def _enter(py: Interpreter, function: Function, receiver: Value | None, arguments: Call) -> Value:
    interest = py.interest(function)
    is_relevant = interest.allowance is None
    is_recursive = sum(
        frame.function is not None and frame.function.syntax is function.syntax for frame in py.frames
    ) > (receiver is not None and all(frame.receiver is not receiver for frame in py.frames))
    left = interest.allowance or 0
    if py.detour_steps_left is not None and py.detour_allowance >= left:
        left = py.detour_steps_left
    times = py.times_entered[function.syntax] = py.times_entered.get(function.syntax, 0) + 1
    is_spent = (not is_relevant and left < interest.size) or times > (interest.times or times)
    if is_recursive or is_spent or len(py.frames) > MAX_DEPTH or py.steps_left < 0:
        if is_relevant and not is_recursive:
            py.doubt(arguments.site, f"the call of `{function.name}` lies past the amount of code that is followed")
        return py.semantics.pass_over(function, receiver, arguments)
    before = py.condition, py.calls, py.detour_steps_left, py.pinned, py.guard
    frame, scope = Frame(function, receiver, py.condition), Scope(function.scope.path, function.scope)
    frame.interest, frame.loops, allowance = interest, py.loops, py.detour_allowance
    starts_anew = is_relevant or py.detour_steps_left is None or allowance < (interest.allowance or 0)
    if starts_anew:
        py.detour_steps_left, py.detour_allowance = interest.allowance, interest.allowance or 0
    py.pinned, py.calls = None, (*py.calls, arguments.site)
    py.graph.entered.add((function.scope.path, function.qualified_name))
    py.frames.append(frame)
    try:
        with py.inside(function.scope, function.site):
            _bind(py, function, scope, [receiver, *arguments.args] if receiver else arguments.args, arguments)
            py.scope = scope
            result = _run_body(py, function, frame)
        py.gather(frame.left[Exit.RETURN], before[0])
        return result
    except Unreadable as error:
        py.unreadable[function.scope.path] = str(error)
        return py.semantics.pass_over(function, receiver, arguments)
    finally:
        py.frames.pop()
        py.condition, py.calls, detour, py.pinned, py.guard = before
        if starts_anew:
            py.detour_steps_left, py.detour_allowance = detour, allowance


def _run_body(py: Interpreter, function: Function, frame: Frame) -> Value:
    syntax, outer = function.syntax, py.condition
    if isinstance(syntax, cst.Lambda):
        py.count_step()
        return py.eval(syntax.body)
    py.unit, py.top, body = py.unit.body(py.top, syntax)
    if syntax not in py.assigned:
        py.assigned[syntax] = assigned_in(body)
    assigned = py.assigned[syntax]
    frame.reassigned = assigned.lasting
    ended = py.run(body)
    if assigned.yields or frame.yielded:
        return many(*frame.yielded)
    returned = [(condition - outer, value) for condition, value in frame.returned]
    if ended is None:
        returned.append((py.condition - outer, NONE))
    # A function that only raises is one that a subclass or another version replaces.
    return join(returned, frame.control) if returned else py.semantics.call(Ref(function.name), Call(function.site))


def _bind(py: Interpreter, function: Function, scope: Scope, args: Sequence[Value], arguments: Call) -> None:
    """Defaults are evaluated only where they are needed."""
    listed = function.syntax.params
    positional = [*listed.posonly_params, *listed.params]
    keywords = dict(arguments.keywords)
    for position, parameter in enumerate([*positional, *listed.kwonly_params]):
        name = parameter.name.value
        value = args[position] if position < min(len(args), len(positional)) else keywords.pop(name, None)
        if value is None:
            value = _unpassed(py, function, parameter, arguments)
        if type(value) is not Const:
            value = py.semantics.bind(value, Binding(name, py.site(parameter), is_assignment=False))
        scope.slots[name] = value
        if py.record:
            py.store(scope, scope.slots, name, value, py.site(parameter))
    if isinstance(listed.star_arg, cst.Param):
        rest = [*args[len(positional) :], *(each for each in arguments.spread if isinstance(each, List))]
        is_exact = not any(isinstance(each, List) for each in arguments.spread)
        scope.slots[listed.star_arg.name.value] = List(Contents(rest, is_exact, NOTHING), is_tuple=True)
    if listed.star_kwarg:
        extra = Dict(dict(keywords.items()))
        if arguments.spread:
            extra.others.slots.update(many(*arguments.spread).slots)
        scope.slots[listed.star_kwarg.name.value] = extra


def _unpassed(py: Interpreter, function: Function, parameter: cst.Param, arguments: Call) -> Value:
    name, site = parameter.name.value, py.site(parameter)
    if parameter.default is None:
        return py.semantics.unknown(name, arguments)
    default = py.eval(parameter.default)
    if not arguments.spread:
        return default
    # Settings that we can't see are passed, so the parameter is one of the program's options.
    if type(default) is Const and default.value is not None:
        return Scalar(symbol=py.graph.symbol(function.syntax, name), default=default.value, name=name)
    given = py.semantics.unknown(name, arguments)
    truth = py.semantics.test(given, site)[0]
    return join([(truth.yes or ALWAYS, given), (truth.no or ALWAYS, default)])
