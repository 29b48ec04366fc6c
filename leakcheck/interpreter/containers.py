"""Items of lists, dicts and the user's own objects: reading, writing, and going through them."""

from collections.abc import Sequence

from leakcheck.domain.conditions import ALWAYS, Test
from leakcheck.domain.lineage import NOTHING, Loop, Node, joined
from leakcheck.domain.models import Model
from leakcheck.domain.sizes import ONE, Size
from leakcheck.domain.values import (
    CONTENTS,
    Binding,
    Call,
    Class,
    Const,
    Contents,
    Dict,
    Either,
    List,
    Object,
    Range,
    Scalar,
    Stream,
    Symbol,
    Value,
    is_none,
    many,
)
from leakcheck.interpreter.calls import call, call_method, defines, own_member
from leakcheck.interpreter.classes import ready
from leakcheck.interpreter.joining import join
from leakcheck.interpreter.machine import Interpreter, usable
from leakcheck.workspace.syntax import Site


def any_of(py: Interpreter, values: Sequence[Value]) -> Value:
    if len(values) > 1 and all(type(value) is Model for value in values):
        # The one that is fitted is the one that then predicts.
        which = Symbol()
        return join([(frozenset({Test(which, n, varies=True)}), value) for n, value in enumerate(values)])
    return join([(ALWAYS, py.present(value)) for value in values]) if values else Scalar()


def item(py: Interpreter, owner: Value, key: Value, site: Site) -> Value:
    if type(owner) is Either or type(key) is Either:
        return py.each([usable(owner), usable(key)], lambda each, chosen: item(py, each, chosen, site))
    if type(owner) is Dict:
        return entry(py, owner, key, site) or Scalar(key.node, py.graph.symbol(owner, key.fingerprint))
    if defines(py, owner, "__getitem__") and type(key) in (Const, Scalar):
        return call_method(py, owner, "__getitem__", Call(site, [key]))
    return py.semantics.item(owner, key, site)


def entry(py: Interpreter, mapping: Dict, key: Value, site: Site) -> Value | None:
    """None where it is known to have no such key."""
    if (found := mapping.slots.get(key.fingerprint)) is not None:
        return py.present(found)
    if mapping.factory is not None and not mapping.others.items:
        made = call(py, mapping.factory, Call(site))
        set_item(py, mapping, key, made, site)
        return made
    if type(key) is Const:
        return under_key(py, key, any_of(py, mapping.others.items), site) if mapping.others.items else None
    if not mapping.values:
        return None
    return py.semantics.look_up(mapping, key, site)


def set_item(py: Interpreter, owner: Value, key: Value, value: Value | None, site: Site) -> None:
    """A value of None deletes the item."""
    if type(owner) is Either or type(key) is Either:
        py.do_each([usable(owner), usable(key)], lambda each, chosen: set_item(py, each, chosen, value, site))
    elif type(owner) is Dict:
        if type(key) is Const or value is None:
            py.state.write(owner.slots, key.fingerprint, value and under_key(py, key, value, site))
        else:
            extend(py, owner.keys, [key], exact=False)
            py.semantics.append(owner.others, value, site)
    elif type(value) is Either:
        py.do_each([value], lambda each: py.semantics.set_item(owner, key, each, site))
    else:
        py.semantics.set_item(owner, key, value, site)


def under_key(py: Interpreter, key: Value, value: Value, site: Site) -> Value:
    """A key names its value as a variable does."""
    name = key.value if type(key) is Const else None
    return (
        py.semantics.bind(value, Binding(name, site, is_key=True))
        if isinstance(name, str) and type(value) is not Const
        else value
    )


def extend(
    py: Interpreter, sequence: List, items: Sequence[Value], *, exact: bool = True, event: Node = NOTHING
) -> None:
    old = sequence.contents
    started_in = sequence.created.loops if sequence.created else ()
    is_repeated = any(not loop.is_unrolled and loop not in started_in for loop in py.loops)
    grown = Contents(
        [*old.items, *items],
        old.exact and exact and not is_repeated,
        joined(old.guard, py.guard),
        joined(old.history, event),
    )
    py.state.write(sequence.slots, CONTENTS, grown)


def known_items(py: Interpreter, value: Value) -> Sequence[Value] | None:
    """Every element of an iterable, where the code shows them all."""
    if type(value) is List:
        return value.items if value.exact else None
    if type(value) is Dict and not value.others.items:
        return [Const(key) for key in value.slots]
    if type(value) is Class and ready(py, value).is_enumeration:
        return [each for each in value.body.slots.values() if type(each) is Const]
    if type(value) is Object and value.of and "NamedTuple" in "".join(value.of.library_bases):
        return [own_member(py, value, name, value.call.site) or Scalar() for name in value.of.fields]
    return None


def position(loop: Loop) -> Scalar:
    """How many passes the loop has made."""
    if loop.counter is None:
        loop.counter = Symbol(loop)
    return Scalar(loop, loop.counter, Size.of(loop.counter), name=loop.names)


def element(py: Interpreter, iterable: Value, loop: Loop) -> Value:
    """The value that stands for every element of an iterable."""
    if type(iterable) is Either:
        return py.each([usable(iterable)], lambda each: element(py, each, loop))
    if type(iterable) is Stream:
        return iterable.element(loop)
    if type(iterable) is Range:
        loop.bounds, loop.step = (iterable.low, iterable.high), iterable.step
        return position(loop)
    if type(iterable) is Dict:
        return element(py, many(*map(Const, iterable.slots), *iterable.keys.items), loop)
    if type(iterable) is Object:
        if defines(py, iterable, "__next__"):
            return py.semantics.element(many(call_method(py, iterable, "__next__", Call(loop.site))), loop)
        if defines(py, iterable, "__iter__"):
            inner = call_method(py, iterable, "__iter__", Call(loop.site))
            if inner is not iterable and not is_none(inner):
                return element(py, inner, loop)
    loop.step = loop.step or ONE
    return py.semantics.element(iterable, loop)
