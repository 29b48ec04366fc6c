"""The abstract values other than tables, and a call's evaluated arguments."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any

from leakcheck.catalog import Kind
from leakcheck.flow.sizes import ONE, Size
from leakcheck.flow.trace import NO_MARKS, Loop, Marks, Moment, Site

if TYPE_CHECKING:
    import libcst as cst

    from leakcheck.flow.data import Data
    from leakcheck.flow.trace import Score, Training


MAX_UNPACKED = 1000
"""How many items `*` passes on. Without a limit, each `[*a, *a]` would double the work."""


class Value:
    @property
    def marks(self) -> Marks:
        return NO_MARKS

    @property
    def fingerprint(self) -> Hashable:
        """Equal for values that are known to be equal."""
        return self


def marks_of(values: Iterable[Value]) -> Marks:
    return NO_MARKS.union(*[value.marks for value in values])


class Const(Value):
    def __init__(self, value: object) -> None:
        self.value = value

    @property
    def fingerprint(self) -> Hashable:
        return repr(self.value)


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


def constant(value: Value | None) -> object:
    return value.value if isinstance(value, Const) else None


def integer(value: Value | None) -> int | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, int) else None


def text_of(value: Value | None) -> str | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else None


def texts_of(value: Value | None) -> list[str] | None:
    """A string or a list of strings, where all are known."""
    items = value.items if isinstance(value, Seq) and value.exact else [value]
    texts = [text for item in items if (text := text_of(item)) is not None]
    return texts if len(texts) == len(items) else None


def is_set(value: Value | None) -> bool:
    """Whether an optional argument was given, and not as a false constant."""
    return value is not None and not (isinstance(value, Const) and not value.value)


class Scalar(Value):
    """Anything unknown that has no rows: a number, a string, a statistic, a list of column names."""

    def __init__(self, marks: Marks = NO_MARKS, size: Size | None = None, *, is_item: bool = False) -> None:
        self._marks = marks
        self.size = size
        self.is_item = is_item
        """One element of something, so as a key it names one column, not a list of them."""

    @property
    def marks(self) -> Marks:
        return self._marks


class Inert(Value):
    """A figure, an axis, a logger: nothing that is done with it matters."""


INERT = Inert()


class Seq(Value):
    """A list, tuple or set. Where it is not `exact`, each item stands for any number of elements."""

    def __init__(self, items: list[Value], *, exact: bool = True, created: Moment | None = None) -> None:
        self.items = items
        self.exact = exact
        self.created = created
        self.extra = NO_MARKS
        """Marks of the conditions that decided what it holds."""
        self.history = NO_MARKS
        self.appended: list[tuple[Data, Moment]] = []

    @property
    def marks(self) -> Marks:
        return _marks_inside(self)

    @property
    def fingerprint(self) -> Hashable:
        flat = self.exact and not any(isinstance(item, Seq | Mapping) for item in self.items)
        return tuple(item.fingerprint for item in self.items) if flat else self


class Mapping(Value):
    def __init__(self, entries: dict[Any, Value] | None = None) -> None:
        self.entries = entries or {}
        self.others = Seq([], exact=False)
        """Values stored under keys that are not known."""
        self.makes_lists = False

    def missing(self, key: Value) -> Value:
        if not self.makes_lists:
            return Scalar()
        made = Seq([])
        if isinstance(key, Const):
            self.entries[key.value] = made
        else:
            self.others.items.append(made)
        return made

    @property
    def values(self) -> list[Value]:
        return [*self.entries.values(), *self.others.items]

    @property
    def marks(self) -> Marks:
        return _marks_inside(self)

    @property
    def fingerprint(self) -> Hashable:
        flat = not self.others.items and all(isinstance(value, Const) for value in self.entries.values())
        return frozenset((key, value.fingerprint) for key, value in self.entries.items()) if flat else self


def _marks_inside(container: Seq | Mapping) -> Marks:
    """Each container is opened once: it may hold itself, or be held many times over."""
    pending, opened, found = [container], {container}, []
    for current in pending:
        found.append(current.extra if isinstance(current, Seq) else NO_MARKS)
        for item in current.items if isinstance(current, Seq) else (*current.entries.values(), current.others):
            if not isinstance(item, Seq | Mapping):
                found.append(item.marks)
            elif item not in opened:
                opened.add(item)
                pending.append(item)
    return NO_MARKS.union(*found)


class Range(Value):
    def __init__(self, low: Size, high: Size, step: Size = ONE) -> None:
        self.low = low
        self.high = high
        self.step = step


class Cut(Value):
    """A slice object."""

    def __init__(self, low: Value | None, high: Value | None, step: Value | None = None) -> None:
        self.low = None if low is NONE else low
        self.high = None if high is NONE else high
        self.step = step

    @property
    def is_whole(self) -> bool:
        return self.low is None and self.high is None and self.step is None


class Ref(Value):
    """Something from a library, or a name that the code never defines."""

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def fingerprint(self) -> Hashable:
        return self.name


class Native(Value):
    """A callable that the interpreter itself implements."""

    def __init__(self, run: Callable[[Call], Value]) -> None:
        self.run = run


class Deferred(Value):
    """A polars expression, which has a value only on a frame."""

    def __init__(self, on: Callable[[Data], Value]) -> None:
        self.on = on


def evaluated(value: Value, frame: Data) -> Value:
    return value.on(frame) if isinstance(value, Deferred) else value


class Method(Value):
    """An attribute of a table or estimator that may yet be called."""

    def __init__(self, receiver: Value, name: str) -> None:
        self.receiver = receiver
        self.name = name


class Scope(Value):
    """Variables: of a module, or of one call."""

    def __init__(self, path: str, parent: Scope | None = None) -> None:
        self.path = path
        self.parent = parent
        self.variables: dict[str, Value] = {}
        self.outer_names: dict[str, Scope] = {}
        """Names declared `global` or `nonlocal`."""
        self.starred: list[Value] = []


class LocalModule(Value):
    """One of the project's own modules, or a name imported from it. It is read when first used."""

    def __init__(self, path: str, attribute: str | None = None) -> None:
        self.path = path
        self.attribute = attribute


class Function(Value):
    def __init__(self, node: cst.FunctionDef | cst.Lambda, site: Site, scope: Scope, name: str) -> None:
        self.node = node
        self.site = site
        self.scope = scope
        self.name = name
        self.owner: Class | None = None
        self.decorators: set[str] = set()


class Class(Value):
    def __init__(self, name: str, site: Site, bases: list[Value], members: dict[str, Value]) -> None:
        self.name = name
        self.site = site
        self.bases = bases
        self.members = members

    def find(self, name: str) -> Value | None:
        inherited = (base.find(name) for base in self.bases if isinstance(base, Class))
        return self.members.get(name) or next(filter(None, inherited), None)

    @property
    def library_bases(self) -> list[str]:
        own = [base.name for base in self.bases if isinstance(base, Ref)]
        return own + [name for base in self.bases if isinstance(base, Class) for name in base.library_bases]


class Instance(Value):
    def __init__(self, of: Class | None) -> None:
        self.of = of
        self.attributes: dict[str, Value] = {}


class Estimator(Instance):
    """A step, sampler, model, pipeline or search. `kind` is None where only its methods tell."""

    def __init__(self, kind: Kind | None, label: str, call: Call, created: Moment, of: Class | None = None) -> None:
        super().__init__(of)
        self.kind = kind
        self.label = label
        self.library = ""
        self.call = call
        self.created = created
        self.parameters: dict[Any, Value] = {}
        self.parts: list[tuple[str, Estimator, Value | None]] = []
        """The name, estimator and columns of each part. A search has one part."""
        self.learned = NO_MARKS
        self.training: Training | None = None
        self.search_score: Score | None = None
        self.inherited = NO_MARKS
        self.reset_in: tuple[Loop, ...] = ()
        """The loops inside which its weights were last restored."""

    @property
    def marks(self) -> Marks:
        plain = (value for value in self.parameters.values() if isinstance(value, Scalar))
        return marks_of(plain).union(self.inherited, *[part.marks for _, part, _ in self.parts])

    @property
    def settings(self) -> Hashable:
        parameters = frozenset((name, value.fingerprint) for name, value in self.parameters.items())
        return self.label, parameters, tuple(part.settings for _, part, _ in self.parts)

    @property
    def fingerprint(self) -> Hashable:
        return self.label

    @property
    def final(self) -> Estimator:
        """The model inside any pipelines and searches."""
        return self.parts[-1][1].final if self.parts and self.kind in (Kind.PIPELINE, Kind.SEARCH) else self


class Call:
    def __init__(self, site: Site, args: list[Value], keywords: dict[str, Value] | None = None) -> None:
        self.site = site
        self.args = args
        self.keywords = keywords or {}
        self.nodes: dict[int | str, cst.BaseExpression] = {}
        """The syntax of the arguments, by position or keyword."""
        self.spread: list[Value] = []
        """What `*` and `**` passed, where the contents are not known."""
        self.visible: dict[str, Value] = {}
        """The variables in scope. Recorded only for repairs."""

    def key(self, position: int | None, *names: str) -> int | str | None:
        if position is not None and position < len(self.args):
            return position
        return next((name for name in names if name in self.keywords), None)

    def get(self, position: int | None, *names: str) -> Value | None:
        key = self.key(position, *names)
        return None if key is None else self.args[key] if isinstance(key, int) else self.keywords[key]

    @property
    def values(self) -> list[Value]:
        return [*self.args, *self.keywords.values(), *self.spread]

    def with_args(self, *args: Value) -> Call:
        return Call(self.site, list(args))
