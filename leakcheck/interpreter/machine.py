"""The interpreter's registers, and the two things that all of its parts do: evaluate syntax, and branch."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, Protocol

import libcst as cst

from leakcheck.domain.conditions import ALWAYS, Condition, Truth, compatible, lasting, most_usual
from leakcheck.domain.graph import Doubt, Graph, Store, Use
from leakcheck.domain.lineage import NOTHING, Loop, Moment, Node
from leakcheck.domain.tables import LATEST, Table
from leakcheck.domain.values import (
    NONE,
    Binding,
    Call,
    Dict,
    Either,
    Function,
    List,
    Object,
    Ref,
    Scalar,
    Scope,
    Slots,
    Value,
    is_none,
)
from leakcheck.interpreter.blocks import Assigned
from leakcheck.interpreter.joining import join
from leakcheck.interpreter.state import Changes, State
from leakcheck.workspace.files import Files
from leakcheck.workspace.syntax import Site, Unit

MAX_COMBINATIONS = 12


class Exit(Enum):
    """Why control doesn't reach the next statement."""

    RAISE = auto()
    BREAK = auto()
    """Or `continue`."""
    RETURN = auto()


class Interest(NamedTuple):
    """How far a function is followed."""

    allowance: int | None = None
    """For code that only serves others, the steps that a call of it may take, with all that it calls in turn."""
    size: int = 0
    """Its statements. It isn't entered if fewer steps than that are left."""
    is_library: bool = False
    """It lies in a large package."""
    times: int | None = None
    """How often one program enters it."""
    trains: bool = False
    """Its own text fits a model."""


class Arm(NamedTuple):
    condition: Condition
    changes: Changes
    exit: Exit | None


class Semantics(Protocol):
    """What the values that libraries make do. No operand is an `Either`."""

    def call(self, callee: Value, call: Call) -> Value: ...
    def method(self, receiver: Value, name: str, call: Call) -> Value: ...
    def attribute(self, owner: Value, name: str, site: Site) -> Value: ...
    def set_attribute(self, owner: Value, name: str, value: Value, site: Site) -> None: ...
    def item(self, owner: Value, key: Value, site: Site) -> Value: ...
    def look_up(self, mapping: Dict, key: Value, site: Site) -> Value:
        """A dict's value under a key that is no constant."""

    def set_item(self, owner: Value, key: Value, value: Value | None, site: Site) -> None: ...
    def operate(self, operator: str, left: Value, right: Value | None, site: Site) -> Value: ...
    def element(self, iterable: Value, loop: Loop) -> Value: ...
    def varying(self, value: Value, loop: Loop) -> Value:
        """An item of a list, as the variable of an unrolled loop gets it."""

    def unpack(self, value: Value, names: Sequence[str], site: Site) -> Sequence[Value]: ...
    def append(self, sequence: List, value: Value, site: Site) -> None: ...
    def filtered(self, kept: Value, passes: Callable[[Value], bool | None]) -> Value:
        """What a comprehension keeps of an iterable, given a way to try its tests on one element."""

    def bind(self, value: Value, binding: Binding) -> Value: ...
    def format(self, pieces: Sequence[Value], site: Site) -> Value: ...
    def test(self, value: Value, site: Site) -> tuple[Truth, Node, Node]:
        """The outcomes of an `if`, and what a list that its arms fill, and a number that they set, then depend on."""

    def branched(self, test: Value, arms: Sequence[Arm], site: Site) -> None: ...
    def enter(self, function: Function, receiver: Value | None, call: Call, body: Callable[[], Value]) -> Value:
        """Call one of the user's functions. `body` interprets it."""

    def pass_over(self, function: Function, receiver: Value | None, call: Call) -> Value:
        """Call one of the user's functions without interpreting it."""

    def inherited(self, instance: Object, name: str, call: Call) -> Value:
        """Call a method that none of the project's classes defines."""

    def unknown(self, name: str, call: Call) -> Value:
        """The value of a parameter that a call may pass through `*` or `**`, or that an unseen caller passes."""

    def decorated(self, function: Function) -> Value: ...
    def is_library(self, name: str, path: str, importer: str) -> bool:
        """Whether a module of the project is the source of a library whose signatures say more than its code would."""

    def defines(self, module: Ref, name: str) -> bool: ...
    def is_quiet(self, callee: Value) -> bool:
        """Whether a call only shows its arguments."""


class Frame:
    """One call of the user's own function, or a module's top level."""

    def __init__(
        self, function: Function | None = None, receiver: Value | None = None, condition: Condition = ALWAYS
    ) -> None:
        self.function = function
        self.condition = condition
        """That of the call."""
        self.receiver = receiver
        self.loops: tuple[Loop, ...] = ()
        """Those around the call."""
        self.returned: list[tuple[Condition, Value]] = []
        self.yielded: list[Value] = []
        self.left: dict[Exit, list[Arm]] = {Exit.BREAK: [], Exit.RETURN: []}
        """Arms that left early. Their changes are joined in where the loop or the call ends."""
        self.control = NOTHING
        self.interest = Interest()
        self.reassigned: frozenset[str] = frozenset()
        """The attributes and outer variables that the function assigns."""
        self.written: set[tuple[int, str]] = set()


class Language(NamedTuple):
    expressions: Mapping[type, Callable[[Interpreter, Any], Value]]
    statements: Mapping[type, Callable[[Interpreter, Any], Exit | None]]


class Interpreter:
    semantics: Semantics
    unit: Unit
    top: cst.CSTNode
    statement: cst.CSTNode

    def __init__(self, language: Language, files: Files, path: str, *, record: bool = False) -> None:
        self._expressions, self._statements = language
        self.files = files
        self.record = record
        self.graph = Graph()
        self.state = State()
        self.program = path
        """The script or notebook that is running."""
        self.scope = Scope(path)
        self.frames = [Frame()]
        self.condition = ALWAYS
        self.loops: tuple[Loop, ...] = ()
        self.calls: tuple[Site, ...] = ()
        self.managers: tuple[Value, ...] = ()
        """Those of the enclosing `with` statements."""
        self.guard = NOTHING
        """What the tests of the enclosing branches depend on."""
        self.is_showing = False
        """Whether the present value only goes to a plot."""
        self.defaults: dict[Hashable, object] = {}
        """What each of the program's options is unless the user changes it."""
        self.clock = 0
        self.steps_left = 0
        """When they are spent, calls are no longer followed."""
        self.detour_steps_left: int | None = None
        """Inside code that can't divide, train or score, how much further it is followed."""
        self.detour_allowance = 0
        self.passes = 1
        """How many times the enclosing unrolled loops multiply the work."""
        self.pinned: Site | None = None
        """Stands for all code that the user didn't write."""
        self.modules: dict[str, Scope] = {}
        self.search_path: list[str] = []
        self.imported: set[str] = set()
        """The project's files that were read."""
        self.unreadable: dict[str, str] = {}
        """Imported modules that can't be followed, with the reason."""
        self.lost: list[tuple[Unit, str]] = []
        """Cells that run something that could not be followed, with the reason."""
        self.times_entered: dict[cst.CSTNode, int] = {}
        self.resolving: set[tuple[str, str]] = set()
        self.written: dict[str, Unit] = {}
        """The modules that a notebook's cells write, by path."""
        self.assigned: dict[cst.CSTNode, Assigned] = {}
        self.last_return: Site | None = None
        self.defined: list[Value] = []
        self.interest: Callable[[Function], Interest] = lambda function: Interest()

    def eval(self, node: cst.CSTNode) -> Value:
        handler = self._expressions.get(type(node))
        value = handler(self, node) if handler else Scalar()
        if self.record:
            self.graph.uses.append(Use(self.site(node), self.now(), value, self.scope))
        return value

    def run(self, body: Sequence[cst.CSTNode]) -> Exit | None:
        for statement in body:
            handler = self._statements.get(type(statement))
            if handler and (ended := handler(self, statement)):
                return ended
        return None

    def count_step(self) -> None:
        self.steps_left -= 1
        if self.detour_steps_left is not None:
            self.detour_steps_left -= 1

    def run_unit(self, unit: Unit) -> None:
        self.unit, condition = unit, self.condition
        for top in unit.module.body:
            self.top = self.statement = top
            self.run((top,))
        self.condition = condition

    @contextmanager
    def inside(self, scope: Scope, site: Site | None = None) -> Iterator[None]:
        """Interpret code that stands elsewhere."""
        before = self.scope, self.unit, self.top, self.statement
        self.scope = scope
        if site:
            self.unit, self.top, self.statement = site[:3]
        try:
            yield
        finally:
            self.scope, self.unit, self.top, self.statement = before

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Interpret code whose effect doesn't depend on where it was first needed."""
        before = self.condition, self.loops, self.calls, self.guard, self.frames, self.passes, self.pinned
        self.condition, self.loops, self.calls, self.guard, self.frames = ALWAYS, (), (), NOTHING, [Frame()]
        self.passes, self.pinned, detour, self.detour_steps_left = 1, None, self.detour_steps_left, None
        try:
            with self.state.for_good():
                yield
        finally:
            self.condition, self.loops, self.calls, self.guard, self.frames, self.passes, self.pinned = before
            self.detour_steps_left = detour

    def site(self, node: cst.CSTNode) -> Site:
        return self.pinned or Site(self.unit, self.top, self.statement, node)

    def now(self) -> Moment:
        self.clock += 1
        return Moment(self.clock, lasting(self.condition), self.loops, self.calls, self.frames[-1].interest.is_library)

    def doubt(self, site: Site, reason: str) -> None:
        self.graph.doubts.append(Doubt(site, self.now(), reason))

    def store(self, owner: Value, slots: Slots, name: str, value: Value, site: Site) -> None:
        self.state.write(slots, name, value)
        if self.loops:
            self.frames[-1].written.add((id(slots), name))
        if self.record:
            self.graph.stores.append(Store(site, self.now(), owner, name, value))

    def change(self, table: Table, new: Table) -> None:
        """Change a table in place, for every alias of it."""
        table.slots.setdefault(LATEST, table)
        changed = object.__new__(Table)
        changed.__dict__.update(new.__dict__, slots=table.slots, variable=table.variable)
        self.state.write(table.slots, LATEST, changed)

    def present(self, value: Value) -> Value:
        """A stored value as it is now: with any changes in place, and without options that this path excludes."""
        if type(value) is Table:
            if not value.slots or type(value := value.slots.get(LATEST, value)) is not Either:
                return value
            options = list(value.options)
        elif type(value) is Either:
            options = [(c, o.slots.get(LATEST, o) if type(o) is Table else o) for c, o in value.options]
            if any(new[1] is not old[1] for new, old in zip(options, value.options, strict=True)):
                value = join(options)
                if type(value) is not Either:
                    return value
                options = list(value.options)
        else:
            return value
        possible = [option for option in options if compatible(option[0], self.condition)] or options
        return possible[0][1] if len(possible) == 1 else value if len(possible) == len(options) else Either(possible)

    def arm(self, condition: Condition, run: Callable[[], Exit | None]) -> Arm:
        """Interpret one arm of a branch, and go back to the state before it."""
        before = self.condition
        self.condition = before | condition
        self.state.fork()
        self.count_step()
        try:
            ended = run()
            return Arm(self.condition - before, self.state.leave(), ended)
        except BaseException:
            self.state.leave()
            raise
        finally:
            self.condition = before

    def rejoin(self, arms: Sequence[Arm], control: Node = NOTHING) -> Exit | None:
        """Go on in the state that any of the arms may have left."""
        staying = [arm for arm in arms if arm.exit is None]
        leaving = [arm for arm in arms if arm.exit not in (None, Exit.RAISE)]
        if not staying and not leaving:
            return Exit.RAISE
        self._write_joined(staying or leaving, control)
        if not staying:
            return Exit.BREAK if any(arm.exit is Exit.BREAK for arm in leaving) else Exit.RETURN
        for arm in leaving:
            if arm.changes and arm.exit:
                self.frames[-1].left[arm.exit].append(arm._replace(condition=self.condition | arm.condition))
        if leaving:
            self.condition |= staying[0].condition.intersection(*[arm.condition for arm in staying[1:]])
        return None

    def gather(self, left: list[Arm], outer: Condition) -> None:
        """Join in the arms that left a loop or a call early."""
        for arm in reversed(left):
            rest = Arm(self.condition - outer, {}, None)
            self._write_joined([arm._replace(condition=arm.condition - outer), rest], NOTHING)
        self.condition = outer

    def _write_joined(self, arms: Sequence[Arm], control: Node) -> None:
        done: set[Hashable] = set()
        for arm in arms:
            for place, (slots, key, _, new) in arm.changes.items():
                if len(arms) == 1:
                    self.state.write(slots, key, new)
                elif place not in done:
                    done.add(place)
                    now = slots.get(key)
                    values = [(a.condition, a.changes[place].new if place in a.changes else now) for a in arms]
                    options = [(condition, value) for condition, value in values if value is not None]
                    self.state.write(slots, key, join(options, control, defaults=self.defaults) if options else None)

    def alternatives(self, arms: Sequence[tuple[Condition, Callable[[], Value]]], control: Node = NOTHING) -> Value:
        """The value of an expression that has several arms."""
        results: list[Value] = []

        def keep(run: Callable[[], Value]) -> None:
            results.append(run())

        ran = [self.arm(condition, partial(keep, run)) for condition, run in arms]
        self._write_joined(ran, NOTHING)
        options = [(arm.condition, result) for arm, result in zip(ran, results, strict=True)]
        return join(options, control, defaults=self.defaults)

    def each(self, values: Sequence[Value], run: Callable[..., Value]) -> Value:
        """Apply `run` to each combination of the values' options that can occur together."""
        if Either not in map(type, values):
            return run(*values)
        combinations: Sequence[tuple[Condition, tuple[Value, ...]]] = [(ALWAYS, ())]
        for value in values:
            every = value.options if type(value) is Either else ((ALWAYS, value),)
            options = [option for option in every if compatible(option[0], self.condition)] or every
            extended = [
                (condition | own, (*chosen, option))
                for condition, chosen in combinations
                for own, option in options
                if compatible(condition, own)
            ]
            kept = most_usual(extended, MAX_COMBINATIONS, self.defaults)
            combinations = kept or [(c, (*chosen, options[0][1])) for c, chosen in combinations]
        return self.alternatives([(condition, partial(run, *chosen)) for condition, chosen in combinations])

    def do_each(self, values: Sequence[Value], run: Callable[..., None]) -> None:
        """As `each`, for what has only an effect."""

        def with_result(*chosen: Value) -> Value:
            run(*chosen)
            return NONE

        self.each(values, with_result)


def usable(value: Value) -> Value:
    """A value that is about to be used, and so isn't None."""
    if type(value) is not Either:
        return value
    options = [option for option in value.options if not is_none(option[1])]
    return NONE if not options else options[0][1] if len(options) == 1 else Either(options)
