"""The user's own functions and classes, interpreted at each call."""

import re
from collections import Counter

import libcst as cst

from leakcheck.catalog import Kind
from leakcheck.flow import estimators, storage
from leakcheck.flow.binding import christen
from leakcheck.flow.blocks import assignment_targets
from leakcheck.flow.calls import unknown_call
from leakcheck.flow.data import Data, as_data
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Frame, Machine
from leakcheck.flow.naming import role_of
from leakcheck.flow.trace import Site
from leakcheck.flow.values import (
    NONE,
    Call,
    Class,
    Const,
    Function,
    Instance,
    Mapping,
    Native,
    Scalar,
    Scope,
    Seq,
    Value,
)

MAX_CALL_DEPTH = 40
MAX_CALLS_FROM_ONE = 2_000
"""How many calls one top-level call may lead to. Past it, functions that were already followed count as unknown."""
_FITS_OTHERS = re.compile(r"(?<!self)\.fit(?:_\w+)?\(|_split\(")


@Machine.statements.on(cst.FunctionDef)
def _define(machine: Machine, node: cst.FunctionDef) -> None:
    function = Function(node, machine.site(node), machine.scope, node.name.value)
    function.decorators = {d.decorator.value for d in node.decorators if isinstance(d.decorator, cst.Name)}
    machine.set_variable(function.name, function)
    if machine.scope.path not in machine.modules:
        machine.defined.append(function)


@Machine.expressions.on(cst.Lambda)
def _lambda(machine: Machine, node: cst.Lambda) -> Value:
    return Function(node, machine.site(node), machine.scope, "lambda")


@Machine.statements.on(cst.Return)
def _return(machine: Machine, node: cst.Return) -> bool:
    machine.statement = node
    value = machine.eval(node.value) if node.value else NONE
    if machine.guards and isinstance(value, Const | Scalar) and value is not NONE:
        value = Scalar(value.marks | machine.guards)
    elif machine.guards and isinstance(value, Data) and value.single:
        value = value.marked(machine.guards)
    machine.frames[-1].returned.append((value, machine.site(node)))
    return True


@Machine.expressions.on(cst.Yield)
def _yield(machine: Machine, node: cst.Yield) -> Value:
    if isinstance(node.value, cst.From):
        source = machine.eval(node.value.item)
        machine.frames[-1].yielded += source.items if isinstance(source, Seq) else [source]
    elif node.value:
        machine.frames[-1].yielded.append(machine.eval(node.value))
    return Scalar()


@Machine.callables.on(Function)
def _call_function(machine: Machine, function: Function, call: Call) -> Value:
    if kind := machine.catalog.user_kind(function.name):
        return machine.functions[kind](machine, function.name, call)
    frame = enter(machine, function, call)
    if frame is None:
        return unknown_call(machine, function.name, call)
    if frame.yielded:
        return Seq(frame.yielded, exact=False)
    return join(machine, [value for value, _ in frame.returned] or [NONE])


def enter(machine: Machine, function: Function, call: Call) -> Frame | None:
    """Interpret one call. None if it is recursive, or past a limit."""
    if len(machine.frames) == 1:
        machine.calls_left = MAX_CALLS_FROM_ONE
    if any(frame.function and frame.function.node is function.node for frame in machine.frames):
        return None
    machine.calls_left -= 1
    if len(machine.frames) > MAX_CALL_DEPTH or (machine.calls_left < 0 and function.node in machine.called):
        if any(as_data(value) for value in call.values):
            limit = f"{MAX_CALL_DEPTH} deep" if machine.calls_left >= 0 else f"{MAX_CALLS_FROM_ONE:,} from one call"
            machine.trace.cut_short = f"calls past the limit of {limit} were not followed, first in `{function.name}`"
        return None
    machine.called.add(function.node)
    saved = machine.scope, machine.unit, machine.top, machine.statement, machine.arms, machine.guards
    frame = Frame(function)
    machine.frames.append(frame)
    machine.scope, machine.guards = Scope(function.scope.path, function.scope), frozenset()
    machine.unit, machine.top, machine.statement = function.site[:3]
    _bind_arguments(machine, function.node.params, call)
    if isinstance(function.node, cst.Lambda):
        frame.returned.append((machine.eval(function.node.body), machine.site(function.node.body)))
    else:
        machine.run(function.node.body.body)
    machine.frames.pop()
    machine.scope, machine.unit, machine.top, machine.statement, machine.arms, machine.guards = saved
    return frame


def _bind_arguments(machine: Machine, parameters: cst.Parameters, call: Call) -> None:
    variables, keywords = machine.scope.variables, dict(call.keywords)
    positional = [*parameters.posonly_params, *parameters.params]
    for position, parameter in enumerate([*positional, *parameters.kwonly_params]):
        name = parameter.name.value
        if position < min(len(positional), len(call.args)):
            variables[name] = call.args[position]
        elif name in keywords:
            variables[name] = keywords.pop(name)
        elif parameter.default and not call.spread:
            variables[name] = machine.eval(parameter.default)
        else:
            variables[name] = _unknown_argument(machine, name)
        christen(machine, variables[name], name)
    if isinstance(parameters.star_arg, cst.Param):
        variables[parameters.star_arg.name.value] = Seq(
            call.args[len(positional) :] + call.spread, exact=not call.spread
        )
    if parameters.star_kwarg:
        options = variables[parameters.star_kwarg.name.value] = Mapping(dict(keywords.items()))
        options.others.items += call.spread


def _unknown_argument(machine: Machine, name: str) -> Data:
    """Parameters are taken to be columns of the same rows, unless their names give them different roles."""
    return machine.origin((machine.scope, role_of(name)), name).derive(stem=object())


def run_uncalled(machine: Machine) -> None:
    """Interpret what nothing called, with unknown arguments. Callers go first, so that helpers get real ones."""
    receivers: dict[Class, Value] = {}
    while pending := [f for f in machine.defined if f.node not in machine.called]:
        machine.defined = []
        for function in _callers_first(pending):
            if function.node in machine.called:
                continue
            machine.unit, machine.top, machine.statement = function.site[:3]
            call = Call(function.site, [])
            call.spread.append(Scalar())
            owner = function.owner
            if owner and "staticmethod" not in function.decorators:
                if owner not in receivers:
                    receivers[owner] = _instantiate(machine, owner, call)
                if function.node in machine.called:
                    continue
                call.args.append(owner if "classmethod" in function.decorators else receivers[owner])
            frame = enter(machine, function, call)
            machine.called.add(function.node)
            for value, site in frame.returned if frame else ():
                storage.export(machine, value, site)


def _callers_first(functions: list[Function]) -> list[Function]:
    texts = {function.site.unit: function.site.unit.cell.text for function in functions}
    mentions = Counter(word for text in texts.values() for word in re.findall(r"(\w+)\(", text))
    return sorted(functions, key=lambda function: mentions[function.name] > 1)


@Machine.statements.on(cst.ClassDef)
def _define_class(machine: Machine, node: cst.ClassDef) -> None:
    machine.statement = node
    site, outer = machine.site(node), machine.scope
    bases = [machine.eval(base.value) for base in node.bases]
    body = machine.scope = Scope(outer.path, outer)
    machine.run(node.body.body)
    machine.scope = outer
    defined = Class(node.name.value, site, bases, body.variables)
    for member in body.variables.values():
        if isinstance(member, Function) and member.scope is body:
            member.owner, member.scope = defined, outer
    machine.set_variable(defined.name, defined)


@Machine.callables.on(Class)
def _instantiate(machine: Machine, of: Class, call: Call) -> Value:
    if kind := _estimator_kind(machine, of):
        if kind not in estimators.KINDS:
            return machine.functions[kind](machine, of.name, call)
        built = estimators.build(machine, kind, of.name, call)
        built.of = of
        return built
    instance = Instance(of)
    constructor = of.find("__init__")
    if isinstance(constructor, Function):
        _bound(machine, constructor, instance).run(call)
    else:
        fields = _annotated_fields(of.site)
        instance.attributes = dict(zip(fields, call.args, strict=False)) | call.keywords
    return instance


def _annotated_fields(site: Site) -> list[str]:
    """The fields of a dataclass or a named tuple."""
    body = cst.ensure_type(site.node, cst.ClassDef).body.body if isinstance(site.node, cst.ClassDef) else ()
    return [target.value for target in assignment_targets(body) if isinstance(target, cst.Name)]


def _estimator_kind(machine: Machine, of: Class) -> Kind | None:
    """A class that is a step or a model in its own right is known by that, and not through its arithmetic."""
    bases = of.library_bases
    declared = machine.catalog.user_kind(of.name) or next(filter(None, map(machine.catalog.kind, bases)), None)
    if declared in estimators.KINDS or machine.catalog.user_kind(of.name):
        return declared
    fit = of.find("fit")
    if not isinstance(fit, Function) or not isinstance(fit.node, cst.FunctionDef):
        return None
    is_mixin = any(base.endswith(("Mixin", "BaseEstimator")) for base in bases)
    if not is_mixin and _FITS_OTHERS.search(of.site.unit.code(of.site.node)):
        return None
    if of.find("predict"):
        return Kind.MODEL
    if not of.find("transform"):
        return None
    code = fit.site.unit.code(fit.node.body)
    stored = [line for line in code.splitlines() if re.search(r"self\.\w+(?:\[.*\])? *=[^=]|\.fit\(", line)]
    if all(re.search(r"columns|shape|unique\(|categories|Encoder\(|= *(True|False|None|\[\]|\{\})", s) for s in stored):
        return Kind.STATELESS
    target = fit.node.params.params[2].name.value if len(fit.node.params.params) > 2 else None
    return Kind.SUPERVISED_STEP if target and re.search(rf"\b{target}\b", code) else Kind.MIXING_STEP


def _bound(machine: Machine, function: Function, receiver: Value) -> Native:
    def run(call: Call) -> Value:
        with_receiver = Call(call.site, [receiver, *call.args], call.keywords)
        with_receiver.spread = call.spread
        return machine.call(function, with_receiver)

    return Native(run)


def member(machine: Machine, of: Class, receiver: Value, name: str) -> Value | None:
    found = of.find(name)
    if not isinstance(found, Function) or "staticmethod" in found.decorators:
        return found
    if "classmethod" in found.decorators:
        return _bound(machine, found, of)
    if isinstance(receiver, Class):
        return found
    bound = _bound(machine, found, receiver)
    is_property = not found.decorators.isdisjoint({"property", "cached_property"})
    return bound.run(Call(found.site, [])) if is_property else bound


@Machine.attributes.on(Class)
def _class_attribute(machine: Machine, of: Class, name: str) -> Value:
    return member(machine, of, of, name) or Scalar()


@Machine.attributes.on(Instance)
def _instance_attribute(machine: Machine, instance: Instance, name: str) -> Value:
    found = instance.attributes.get(name) or (instance.of and member(machine, instance.of, instance, name))
    if found is None or (found is NONE and len(machine.frames) > 1 and role_of(name)):
        found = instance.attributes[name] = machine.origin((instance, role_of(name)), name)
    return found


@Machine.callables.on(Instance)
def _call_instance(machine: Machine, instance: Instance, call: Call) -> Value:
    return machine.method(instance, "__call__", call)


@Machine.functions.on("builtins.super")
def _super(machine: Machine, name: str, call: Call) -> Value:
    function = machine.frames[-1].function
    receiver = next(iter(machine.scope.variables.values()), None)
    if function is None or function.owner is None or not isinstance(receiver, Instance):
        return Scalar()
    parent = Instance(Class("super", function.owner.site, function.owner.bases, {}))
    parent.attributes = receiver.attributes
    return parent


@Machine.functions.on("any.partial")
def _partial(machine: Machine, name: str, call: Call) -> Value:
    def run(later: Call) -> Value:
        return machine.call(call.args[0], Call(later.site, call.args[1:] + later.args, call.keywords | later.keywords))

    return Native(run) if call.args else Scalar()
