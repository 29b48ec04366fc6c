"""What a value was made from. A value points at one node, and a node at its inputs, so a new value costs one node."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import ClassVar, NamedTuple, cast

from leakcheck.domain.conditions import ALWAYS, Condition, compatible
from leakcheck.domain.frozen import frozen
from leakcheck.domain.sizes import Size
from leakcheck.workspace.syntax import Site

MAX_SIGNALS = 256
REMEMBERED_WALKS = 64
"""Many scores, and several rules, ask about the same features."""


class Node:
    inputs: tuple[Node, ...] = ()
    order = 0
    is_learned = False
    """Whether a fitted step or a statistic is behind it."""

    signals: frozenset[Node] = frozenset()
    """The loops, predictions and scores behind it, which the interpreter asks for too often to walk the graph."""


NO_SIGNALS: frozenset[Node] = frozenset()
NO_KINDS: frozenset[object] = frozenset()
NOTHING = Node()


def signals_of(nodes: Iterable[Node]) -> frozenset[Node]:
    found = NO_SIGNALS
    for node in nodes:
        if (more := node.signals) and more is not found:
            found = found | more if found else more
    if len(found) > MAX_SIGNALS:
        return frozenset(sorted(found, key=lambda signal: signal.order)[-MAX_SIGNALS // 2 :])
    return found


class Junction(Node):
    def __init__(self, *inputs: Node) -> None:
        self.inputs = inputs
        self.signals = signals_of(inputs)
        for node in inputs:
            if node.is_learned:
                self.is_learned = True
                break


def joined(*nodes: Node | None) -> Node:
    if len(nodes) == 2:
        a, b = nodes[0] or NOTHING, nodes[1] or NOTHING
        return a if b is NOTHING or a is b else b if a is NOTHING else Junction(a, b)
    distinct = [node for node in dict.fromkeys(nodes) if node is not NOTHING and node is not None]
    return NOTHING if not distinct else distinct[0] if len(distinct) == 1 else Junction(*distinct)


class Guarded(Junction):
    """Its input counts only under a condition."""

    def __init__(self, node: Node, condition: Condition) -> None:
        super().__init__(node)
        self.condition = condition


class Blend(Junction):
    """Shaped by its inputs, but no longer the value of any one of their columns."""


def blended(*nodes: Node | None) -> Node:
    node = joined(*nodes)
    return node if node is NOTHING or type(node) is Blend else Blend(node)


class Added(Junction):
    """New columns whose names we don't know. A column that is read by name is taken not to be one of them."""


class Read(Junction):
    """A column as its source has it. Its input is what happened to all of the source's unnamed columns."""

    def __init__(self, table: Hashable, name: Hashable, rest: Node = NOTHING) -> None:
        super().__init__(rest)
        self.table = table
        self.name = name


class Write(Junction):
    """A value was stored as a column."""

    def __init__(self, name: Hashable, value: Node, site: Site, picking: object = None) -> None:
        """`picking` is the table's. While that stays the same, no pick that we lost can have dropped the column."""
        super().__init__(value)
        self.picking = picking
        self.name = name
        self.site = site


class Signal(Node):
    def __init__(self) -> None:
        self.signals = frozenset({self})


class Trait(Signal):
    """A fact about a value that all values made from it share."""


DATE, DTYPE, REPEATED, NOISE = Trait(), Trait(), Trait(), Trait()
REMAINDER = Trait()
"""A position was taken modulo something, as when rows are dealt in turn."""


class Loop(Signal):
    """A loop. As an input it says that the value changes from pass to pass."""

    def __init__(self, site: Site, order: int, names: str = "") -> None:
        super().__init__()
        self.site = site
        self.order = order
        self.names = names
        """What the code calls its variables and the thing that it runs over."""
        self.carried = Trait()
        """Marks a value that an earlier pass left."""
        self.over_folds = False
        self.over_rows = False
        self.is_unrolled = False
        self.counter: Hashable = None
        self.bounds: tuple[Size, Size] | None = None
        self.step: Size | None = None


class Moment(NamedTuple):
    order: int
    condition: Condition
    loops: tuple[Loop, ...]
    calls: tuple[Site, ...]
    """The calls of the user's own functions that lead here, outermost first."""
    in_library: bool = False
    """The code lies in a large package."""

    def can_meet(self, other: Moment) -> bool:
        """False where no one run of the program reaches both."""
        return compatible(self.condition, other.condition)


@frozen
class Operation(Node):
    """Something that the program does at one place and time."""

    site: Site
    when: Moment
    inputs: tuple[Node, ...] = ()
    is_signal: ClassVar[bool] = False
    learns: ClassVar[bool] = False

    def __post_init__(self) -> None:
        is_learned = self.learns or any(node.is_learned for node in self.inputs)
        self.__dict__.update(
            order=self.when.order, signals=self.passed_on(signals_of(self.inputs)), is_learned=is_learned
        )

    def passed_on(self, inherited: frozenset[Node]) -> frozenset[Node]:
        """Its own signals, given those of its inputs."""
        return inherited | {self} if self.is_signal else inherited


_order = attrgetter("order")


def signals[Kind: "Node"](node: Node, kind: type[Kind]) -> list[Kind]:
    """The signals of one kind, in the order in which they happened."""
    every = node.signals
    return sorted([each for each in every if type(each) is kind], key=_order) if every else []


def loops_in(node: Node) -> frozenset[Loop]:
    return frozenset([each for each in node.signals if type(each) is Loop])


def has_marks(node: Node) -> bool:
    """Whether a prediction, a score or a trait is behind it, and not only loops."""
    return any(type(each) is not Loop for each in node.signals)


def ancestors[Kind: "Node"](
    node: Node, kind: type[Kind], condition: Condition = ALWAYS, *, stop: type[Node] | None = None
) -> list[Kind]:
    """All nodes of one kind that lead to this one under a condition, in the order in which they happened.

    Nodes of the kind `stop` are not looked behind.
    """
    starts = starts_of(node)
    found = _leading_to(starts, ruled_out(starts, condition), frozenset({stop}) if stop else NO_KINDS).get(kind, ())
    return sorted(cast("Sequence[Kind]", found), key=_order)


def starts_of(node: Node) -> tuple[Node, ...]:
    """Equal for the junctions that a table makes anew each time that it is asked for its node."""
    return node.inputs if type(node) is Junction else (node,)


@lru_cache(maxsize=REMEMBERED_WALKS)
def ruled_out(starts: tuple[Node, ...], condition: Condition) -> frozenset[Condition]:
    """The guards behind some nodes that a condition closes. Conditions that close the same ones share a walk."""
    return frozenset([each for each in _guards(starts) if not compatible(each, condition)] if condition else ())


@lru_cache(maxsize=REMEMBERED_WALKS)
def _guards(starts: tuple[Node, ...]) -> set[Condition]:
    found = _leading_to(starts, frozenset(), NO_KINDS).get(Guarded, ())
    return {each.condition for each in found if type(each) is Guarded}


@lru_cache(maxsize=REMEMBERED_WALKS)
def _leading_to(
    starts: tuple[Node, ...], closed: frozenset[Condition], stops: frozenset[object]
) -> dict[type[Node], list[Node]]:
    pending, seen = list(starts), set(starts)
    by_kind: dict[type[Node], list[Node]] = {}
    for current in pending:
        by_kind.setdefault(type(current), []).append(current)
        if type(current) in stops or (closed and type(current) is Guarded and current.condition in closed):
            continue
        for each in current.inputs:
            if each not in seen:
                seen.add(each)
                pending.append(each)
    return by_kind
