"""The abstract values of Python itself. What can change in an object lies in its `slots`, which only `State` writes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import field
from typing import Final, NamedTuple

import libcst as cst

from leakcheck.domain.conditions import Condition, Truth
from leakcheck.domain.frozen import frozen
from leakcheck.domain.lineage import NOTHING, Loop, Moment, Node, joined
from leakcheck.domain.sizes import Size
from leakcheck.workspace.syntax import Site

MAX_ITEMS = 1000
"""Without a limit, each `[*a, *a]` would double the work."""


class Value:
    @property
    def node(self) -> Node:
        return NOTHING

    @property
    def recency(self) -> int:
        """Of too many versions, the later ones are kept."""
        return 0

    @property
    def fingerprint(self) -> Hashable:
        """Equal for values that are known to be equal."""
        return self


Slots = dict[Hashable, Value]


def lineage_of(values: Iterable[Value]) -> Node:
    return joined(*[value.node for value in values])


class Const(Value):
    def __init__(self, value: Hashable) -> None:
        self.value: Final = value

    @property
    def fingerprint(self) -> Hashable:
        return self.value


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


class Symbol:
    """An unknown quantity. The graph hands out one for each way of computing one."""

    def __init__(self, loop: Loop | None = None, *, is_share: bool = False) -> None:
        self.loop: Final = loop
        """The loop whose position or counter it is."""
        self.is_share: Final = is_share
        """It is some fraction of a number of rows, as a cut-off is."""


@frozen
class Scalar(Value):
    """Anything unknown that has no rows: a number, a string, a setting, a statistic."""

    lineage: Node = NOTHING
    symbol: Hashable = None
    size: Size | None = None
    text: tuple[str | Scalar, ...] = ()
    """For a string that is partly known, its pieces."""
    default: object = None
    """For one of the program's options, the value that it has unless the user changes it."""
    name: str = ""
    """What the code calls it."""
    truth: Truth | None = None
    is_something: bool = False
    """Known not to be None."""

    @property
    def node(self) -> Node:
        return self.lineage

    @property
    def fingerprint(self) -> Hashable:
        return self if self.symbol is None else self.symbol


class Inert(Value):
    """A figure, an axis, a logger: nothing that is done with it matters."""

    @property
    def fingerprint(self) -> Hashable:
        """One object stands for all of them, so no two are known to be equal."""
        return object()


INERT = Inert()
NEVER_RETURNS = Inert()
"""What `sys.exit` gives."""


class Container(Value):
    """Its lineage is that of what it holds."""

    @property
    def held(self) -> Iterable[Value]:
        raise NotImplementedError

    @property
    def node(self) -> Node:
        return _lineage_inside(self)


class Either(Container):
    """One of several values, each with the condition under which it is the one."""

    def __init__(self, options: Sequence[tuple[Condition, Value]]) -> None:
        self.options: Final = tuple(options)

    @property
    def held(self) -> Iterable[Value]:
        return [option for _, option in self.options]


class Contents(Value):
    """What a list holds. Where it is not `exact`, each item stands for any number of elements."""

    def __init__(
        self, items: Sequence[Value], exact: bool = True, guard: Node = NOTHING, history: Node = NOTHING
    ) -> None:
        self.items: Final = tuple(items if len(items) <= MAX_ITEMS else dict.fromkeys(items))[:MAX_ITEMS]
        self.exact: Final = exact and len(items) <= MAX_ITEMS
        self.guard: Final = guard
        """What decided which items it holds, or their order."""
        self.history: Final = history
        """What happened to its items as rows."""


CONTENTS = object()


class List(Container):
    """A list, tuple or set."""

    def __init__(self, contents: Contents, created: Moment | None = None, *, is_tuple: bool = False) -> None:
        self.slots: Final[Slots] = {CONTENTS: contents}
        self.created: Final = created
        self.is_tuple: Final = is_tuple

    @property
    def contents(self) -> Contents:
        return self.slots[CONTENTS]  # type: ignore[return-value]

    @property
    def items(self) -> tuple[Value, ...]:
        return self.contents.items

    @property
    def exact(self) -> bool:
        return self.contents.exact

    @property
    def held(self) -> Iterable[Value]:
        return self.items

    @property
    def fingerprint(self) -> Hashable:
        is_flat = self.exact and not any(isinstance(item, List | Dict) for item in self.items)
        return tuple([item.fingerprint for item in self.items]) if is_flat else self


def tuple_of(*items: Value) -> List:
    return List(Contents(items), is_tuple=True)


def many(*items: Value, guard: Node = NOTHING) -> List:
    """A list of any number of elements like these."""
    return List(Contents(items, False, guard))


class Dict(Container):
    def __init__(self, entries: Slots | None = None, factory: Value | None = None) -> None:
        self.slots: Final[Slots] = entries or {}
        self.keys: Final = many()
        """The keys that are no constants."""
        self.others: Final = many()
        """The values under those."""
        self.factory: Final = factory
        self.owner: Object | None = None
        """The object whose `__dict__` it is."""

    @property
    def values(self) -> list[Value]:
        return [*self.slots.values(), *self.others.items]

    @property
    def held(self) -> Iterable[Value]:
        return *self.slots.values(), self.others

    @property
    def fingerprint(self) -> Hashable:
        is_flat = not self.others.items and all(isinstance(value, Const) for value in self.slots.values())
        return frozenset((key, value.fingerprint) for key, value in self.slots.items()) if is_flat else self


def _lineage_inside(container: Value) -> Node:
    """Each container is opened once: it may hold itself, or be held many times over."""
    pending, opened, found = [container], {container}, []
    for current in pending:
        if not isinstance(current, Container):
            found.append(current.node)
            continue
        if type(current) is List:
            found.append(current.contents.guard)
        for item in current.held:
            if type(item) is not Const and item not in opened:
                opened.add(item)
                pending.append(item)
    return joined(*found)


class Range(Value):
    def __init__(self, low: Size, high: Size, step: Size, lineage: Node = NOTHING) -> None:
        self.low: Final = low
        self.high: Final = high
        self.step: Final = step
        self.lineage: Final = lineage


class Slice(Value):
    def __init__(self, low: Value = NONE, high: Value = NONE, step: Value = NONE) -> None:
        self.low: Final = low
        self.high: Final = high
        self.step: Final = step

    @property
    def is_whole(self) -> bool:
        return is_none(self.low) and is_none(self.high) and is_none(self.step)

    @property
    def node(self) -> Node:
        return joined(self.low.node, self.high.node)


class Axes(Value):
    """A subscript with a key for each axis."""

    def __init__(self, *keys: Value) -> None:
        self.keys: Final = keys

    @property
    def fingerprint(self) -> Hashable:
        return tuple([key.fingerprint for key in self.keys])

    @property
    def node(self) -> Node:
        return lineage_of(self.keys)


class Ref(Value):
    """Something from a library, or a name that the code never defines."""

    def __init__(self, name: str) -> None:
        self.name: Final = name

    @property
    def fingerprint(self) -> Hashable:
        return Ref, self.name


class Native(Value):
    """A callable that leakcheck itself implements."""

    def __init__(self, run: Callable[[Call], Value]) -> None:
        self.run: Final = run


class Stream(Value):
    """An iterable whose element is made when a loop asks for it."""

    def __init__(self, element: Callable[[Loop], Value], over: Value = NONE) -> None:
        self.element: Final = element
        self.over: Final = over


class Scope(Value):
    """The variables of a module, a class body or one call."""

    def __init__(self, path: str, parent: Scope | None = None, *, is_class_body: bool = False) -> None:
        self.path: Final = path
        self.is_class_body: Final = is_class_body
        self.parent: Final = parent
        self.slots: Final[Slots] = {}
        self.outer_names: Final[dict[str, Scope]] = {}
        """Names declared `global` or `nonlocal`."""
        self.starred: Final[list[Value]] = []


class Module(Value):
    """One of the project's own modules, or a name imported from it. It is read when first used."""

    def __init__(self, path: str, attribute: str | None = None) -> None:
        self.path: Final = path
        self.attribute: Final = attribute


class Function(Value):
    def __init__(self, syntax: cst.FunctionDef | cst.Lambda, site: Site, scope: Scope, name: str) -> None:
        self.syntax: Final = syntax
        self.site: Final = site
        self.scope: Final = scope
        self.name: Final = name
        self.owner: Class | None = None
        self.decorators: frozenset[str] = frozenset()

    @property
    def qualified_name(self) -> str:
        return f"{self.owner.name}.{self.name}" if self.owner else self.name


class Class(Value):
    """Its bases and body are interpreted when it is first used."""

    def __init__(self, syntax: cst.ClassDef, site: Site, scope: Scope) -> None:
        self.syntax: Final = syntax
        self.site: Final = site
        self.name: Final = syntax.name.value
        self.body: Final = Scope(scope.path, scope, is_class_body=True)
        self.order: list[Class] = []
        """Itself and the project's classes above it, as Python searches them."""
        self.library_bases: list[str] = []
        self.fields: list[str] = []

    @property
    def is_enumeration(self) -> bool:
        """Each of its members is taken for its value."""
        return any(base.startswith("enum.") for base in self.library_bases)


class Object(Value):
    def __init__(self, of: Class | None, call: Call, created: Moment) -> None:
        self.of: Final = of
        self.call: Final = call
        self.created: Final = created
        self.slots: Final[Slots] = {}

    def attributes(self) -> Dict:
        mapping = Dict({key: value for key, value in self.slots.items() if isinstance(key, str)})
        mapping.owner = self
        return mapping


class Super(Value):
    def __init__(self, instance: Object, after: Class) -> None:
        self.instance: Final = instance
        self.after: Final = after


class Bound(Value):
    """A method, with the value that it was read from."""

    def __init__(self, receiver: Value, method: Function | str) -> None:
        self.receiver: Final = receiver
        self.method: Final = method


@frozen
class Call:
    site: Site
    args: Sequence[Value] = ()
    keywords: dict[str, Value] = field(default_factory=dict)
    spread: Sequence[Value] = ()
    """What `*` and `**` passed, where the contents are not known."""
    serial: object = field(default_factory=object)
    """Shared by the combinations of options under which one call is interpreted."""

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.keywords.values(), *self.spread]

    def on(self, *args: Value) -> Call:
        """Another call at the same place."""
        return Call(self.site, args)


class Binding(NamedTuple):
    """A name that a value is given."""

    name: str
    site: Site
    is_assignment: bool = True
    """False for a parameter or a loop's variable, whose name says less about what it gets."""
    is_key: bool = False


def is_none(value: Value | None) -> bool:
    return value is None or (type(value) is Const and value.value is None)


def is_set(value: Value | None) -> bool:
    """Whether an optional argument was given, and not as a false constant."""
    return value is not None and not (type(value) is Const and not value.value)


def constant(value: Value | None) -> Hashable:
    return value.value if type(value) is Const else None


def integer(value: Value | None) -> int | None:
    return value.value if type(value) is Const and isinstance(value.value, int) else None


def as_slice(key: Slice) -> slice | None:
    bounds = key.low, key.high, key.step
    is_known = all(is_none(each) or integer(each) is not None for each in bounds) and integer(key.step) != 0
    return slice(*map(integer, bounds)) if is_known else None


def text_of(value: Value | None) -> str | None:
    """A string, where it is known or is an option's default."""
    text = value.value if type(value) is Const else value.default if type(value) is Scalar else None
    return text if isinstance(text, str) else None


def items_of(value: Value) -> Sequence[Value]:
    """Of an argument that may be one value or a list of them."""
    return value.items if type(value) is List else [value]


def options_of(value: Value) -> list[Value]:
    return [option for _, option in value.options] if type(value) is Either else [value]
