"""The interpreter's `Semantics`. It passes each question on, and records the step where a remedy needs that."""

import os
from collections.abc import Callable, Sequence

from leakcheck.domain.conditions import Truth
from leakcheck.domain.frozen import replace
from leakcheck.domain.graph import Step
from leakcheck.domain.lineage import Loop, Node, joined, loops_in
from leakcheck.domain.models import Model
from leakcheck.domain.tables import Table
from leakcheck.domain.values import (
    NONE,
    Binding,
    Bound,
    Call,
    Const,
    Dict,
    Function,
    Inert,
    List,
    Native,
    Object,
    Ref,
    Scalar,
    Value,
    lineage_of,
)
from leakcheck.interpreter import calls
from leakcheck.interpreter.machine import Arm
from leakcheck.libraries import own_code
from leakcheck.libraries.context import Context, package_of
from leakcheck.libraries.dispatch import calling, iteration, members, operators
from leakcheck.libraries.extensions import SHOWING
from leakcheck.libraries.learning import choices, protocol, roles
from leakcheck.libraries.python import collections, options, strings
from leakcheck.libraries.tables import conversion, frames, writing
from leakcheck.libraries.tables.names import tried_by_name
from leakcheck.workspace.syntax import Site

QUIET = frozenset(SHOWING.split()) - {"streamlit"}
COMMON_NAMES = frozenset({"datasets", "statistics", "random", "types"})
"""A project's package of such a name is not the library."""
COMMAND_DECORATORS = frozenset({"command", "option", "main", "argument"})


class Libraries:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.py = context.py

    def _step(self, name: str, receiver: Value | None, call: Call, result: Value) -> Value:
        if self.py.record:
            self.py.graph.steps.append(Step(name, receiver, call, self.py.now(), result))
        return result

    def call(self, callee: Value, call: Call) -> Value:
        result = calling.call_value(self.context, callee, call)
        if type(callee) is Ref:
            return self._step(callee.name, None, call, result)
        return self._step("__call__", callee, call, result)

    def method(self, receiver: Value, name: str, call: Call) -> Value:
        return self._step(name, receiver, call, calling.call_method(self.context, receiver, name, call))

    def attribute(self, owner: Value, name: str, site: Site) -> Value:
        context = self.context
        if type(owner) is Table:
            stored = members.stored_attribute(context, owner, name, site)
            return stored or self._step(name, owner, Call(site), frames.attribute(context, owner, name, site))
        if type(owner) is not Model:
            return members.attribute(context, owner, name, site)
        if name in protocol.METHODS:
            return Bound(owner, name)
        return self._step(name, owner, Call(site), protocol.attribute(context, owner, name, site))

    def set_attribute(self, owner: Value, name: str, value: Value, site: Site) -> None:
        members.set_attribute(self.context, owner, name, value, site)
        if type(owner) is Table:
            self._step("__setattr__", owner, Call(site, [Const(name), value]), self.py.present(owner))

    def item(self, owner: Value, key: Value, site: Site) -> Value:
        return self._step("__getitem__", owner, Call(site, [key]), members.item(self.context, owner, key, site))

    def look_up(self, mapping: Dict, key: Value, site: Site) -> Value:
        return collections.look_up(self.context, mapping, key, site)

    def set_item(self, owner: Value, key: Value, value: Value | None, site: Site) -> None:
        members.set_item(self.context, owner, key, value, site)
        changed = owner.table if type(owner) is writing.Locator else owner
        if type(changed) is Table:
            self._step("__setitem__", changed, Call(site, [key, value or NONE]), self.py.present(changed))

    def operate(self, operator: str, left: Value, right: Value | None, site: Site) -> Value:
        if right is None:
            return self._step(operator, None, Call(site, [left]), operators.unary(self.context, operator, left, site))
        result = operators.binary(self.context, operator, left, right, site)
        return self._step(operator, None, Call(site, [left, right]), result)

    def element(self, iterable: Value, loop: Loop) -> Value:
        return iteration.element(self.context, iterable, loop)

    def varying(self, value: Value, loop: Loop) -> Value:
        return collections.varying(self.context, value, loop)

    def unpack(self, value: Value, names: Sequence[str], site: Site) -> Sequence[Value]:
        return iteration.unpack(self.context, value, names, site)

    def append(self, sequence: List, value: Value, site: Site) -> None:
        collections.append(self.context, sequence, value, site)

    def filtered(self, kept: Value, passes: Callable[[Value], bool | None]) -> Value:
        return tried_by_name(self.context, kept, passes)

    def bind(self, value: Value, binding: Binding) -> Value:
        bound = roles.bind(self.context, value, binding)
        is_recorded = self.py.record and bound is not value
        return self._step("=", None, Call(binding.site, [value]), bound) if is_recorded else bound

    def format(self, pieces: Sequence[Value], site: Site) -> Value:
        return strings.text(self.context, pieces)

    def test(self, value: Value, site: Site) -> tuple[Truth, Node, Node]:
        return operators.test(self.context, value, site)

    def branched(self, test: Value, arms: Sequence[Arm], site: Site) -> None:
        if test.node.signals:
            choices.decide(self.context, test, arms)

    def enter(self, function: Function, receiver: Value | None, call: Call, body: Callable[[], Value]) -> Value:
        return own_code.enter(self.context, function, receiver, call, body)

    def pass_over(self, function: Function, receiver: Value | None, call: Call) -> Value:
        return self._step("__unseen__", receiver, call, own_code.pass_over(self.context, function, receiver, call))

    def inherited(self, instance: Object, name: str, call: Call) -> Value:
        return own_code.inherited(self.context, instance, name, call)

    def unknown(self, name: str, call: Call) -> Value:
        if loops := loops_in(lineage_of(call.spread)):
            return Scalar(joined(*loops), name=name)
        source = call.site, *[value.fingerprint for value in call.spread or [Scalar(symbol=call)]]
        settings = options.unknown_settings(self.context, name, source)
        return settings or replace(conversion.handed_in(self.context, source, name), variable=name, name=None)

    def decorated(self, function: Function) -> Value:
        """A command's options come from the command line, where we can't see them."""
        if function.decorators.isdisjoint(COMMAND_DECORATORS):
            return function
        return Native(lambda call: calls.call(self.py, function, replace(call, spread=[*call.spread, Scalar()])))

    def is_library(self, name: str, path: str, importer: str) -> bool:
        package = name.partition(".")[0]
        folder, inside, _ = path.rpartition(os.sep + package + os.sep)
        is_known = package in self.context.catalog.libraries and package not in COMMON_NAMES
        return is_known and bool(inside) and not importer.startswith(folder + inside)

    def defines(self, module: Ref, name: str) -> bool:
        catalog, package = self.context.catalog, package_of(module.name)
        is_array_function = package in ("numpy", "pylab") and name in catalog.methods
        is_listed = name in catalog.libraries.get(package, {}) or is_array_function
        return is_listed and name not in catalog.libraries["builtins"]

    def is_quiet(self, callee: Value) -> bool:
        return isinstance(callee, Inert) or (type(callee) is Ref and package_of(callee.name) in QUIET)
