"""The interpreter's state. What each kind of node and value does is registered by the modules beside this one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import libcst as cst

from leakcheck.catalog import Catalog
from leakcheck.flow.data import Data
from leakcheck.flow.naming import role_of
from leakcheck.flow.rows import Origin
from leakcheck.flow.trace import NO_MARKS, Loop, Marks, Moment, Site, Trace, Use
from leakcheck.flow.values import Call, Function, Ref, Scalar, Scope, Value

if TYPE_CHECKING:
    from leakcheck.flow.project import Project
    from leakcheck.workspace.syntax import Unit

Handler = TypeVar("Handler", bound=Callable[..., Any])
Decorated = TypeVar("Decorated")
Variables = dict[Any, Value]
Journal = dict[tuple[int, Hashable], tuple[Variables, Value | None]]
"""What an arm of a branch overwrote, so that the next arm starts from the same state."""


class OutOfSteps(Exception):
    pass


class Registry(dict[object, Handler]):
    """Handlers by node type, value type, catalog kind or name. One string may hold several names."""

    def on(self, *keys: object) -> Callable[[Decorated], Decorated]:
        def register(handler: Any) -> Any:
            for key in keys:
                for each in key.split() if type(key) is str else [key]:
                    self[each] = handler
            return handler

        return register


class Frame:
    """One call of the user's own function."""

    def __init__(self, function: Function | None) -> None:
        self.function = function
        self.returned: list[tuple[Value, Site]] = []
        self.yielded: list[Value] = []


class Machine:
    expressions: ClassVar[Registry[Callable[[Machine, Any], Value]]] = Registry()
    statements: ClassVar[Registry[Callable[[Machine, Any], bool | None]]] = Registry()
    """A handler returns True if control doesn't reach the next statement."""
    callables: ClassVar[Registry[Callable[[Machine, Any, Call], Value]]] = Registry()
    attributes: ClassVar[Registry[Callable[[Machine, Any, str], Value]]] = Registry()
    methods: ClassVar[Registry[Callable[[Machine, Any, str, Call], Value]]] = Registry()
    functions: ClassVar[Registry[Callable[[Machine, str, Call], Value]]] = Registry()
    """Library functions, by catalog kind or by their bare name."""
    table_methods: ClassVar[Registry[Callable[[Machine, Data, str, Call], Value]]] = Registry()

    unit: Unit
    top: cst.CSTNode
    statement: cst.CSTNode

    def __init__(self, project: Project, path: str, *, prefer_last_arm: bool = False, record: bool = False) -> None:
        self.project = project
        self.catalog: Catalog = project.catalog
        self.trace = Trace()
        self.record = record
        self.scope = Scope(path)
        self.frames = [Frame(None)]
        self.steps_left = 0
        self.calls_left = 0
        self.clock = 0
        self.arms: tuple[tuple[int, int], ...] = ()
        self.loops: tuple[Loop, ...] = ()
        self.passes = 1
        """How many times the enclosing unrolled loops multiply the work."""
        self.guards: Marks = NO_MARKS
        """Marks of the conditions on which the present statement depends."""
        self.journal: Journal | None = None
        self.prefer_last_arm = prefer_last_arm
        self.lost_an_arm = False
        self.defined: list[Function] = []
        self.called: set[cst.CSTNode] = set()
        self.modules: dict[str, Scope] = {}
        self.files: dict[Hashable, Value] = {}
        self.origins: dict[Hashable, Data] = {}
        self.pinned_site: Site | None = None
        """Stands for all code that is run from a string."""

    def eval(self, node: cst.CSTNode) -> Value:
        handler = self.expressions.get(type(node))
        value = handler(self, node) if handler else Scalar()
        if self.record:
            seen = value.snapshot() if isinstance(value, Data) else value
            self.trace.uses.append(Use(self.site(node), self.now().order, seen))
        return value

    def run(self, body: Sequence[cst.CSTNode]) -> bool:
        for statement in body:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise OutOfSteps
            handler = self.statements.get(type(statement))
            if handler and handler(self, statement):
                return True
        return False

    def run_unit(self, unit: Unit) -> None:
        self.unit = unit
        for top in unit.module.body:
            self.top = self.statement = top
            self.run((top,))
        self.arms, self.guards = (), NO_MARKS

    def call(self, callee: Value, call: Call) -> Value:
        return (self.callables.get(type(callee)) or self.callables[Value])(self, callee, call)

    def attribute(self, value: Value, name: str) -> Value:
        return (self.attributes.get(type(value)) or self.attributes[Value])(self, value, name)

    def method(self, receiver: Value, name: str, call: Call) -> Value:
        handler = self.methods.get(type(receiver))
        return handler(self, receiver, name, call) if handler else self.call(self.attribute(receiver, name), call)

    def site(self, node: cst.CSTNode) -> Site:
        return self.pinned_site or Site(self.unit, self.top, self.statement, node)

    def now(self) -> Moment:
        self.clock += 1
        return Moment(self.clock, self.arms, self.loops)

    def lookup(self, name: str) -> Value | None:
        scope: Scope | None = self.scope
        while scope is not None:
            value = scope.variables.get(name)
            if value is not None:
                return value
            scope = scope.parent
        return None

    def store(self, variables: Variables, name: Hashable, value: Value) -> None:
        if self.journal is not None:
            self.journal.setdefault((id(variables), name), (variables, variables.get(name)))
        variables[name] = value

    def set_variable(self, name: str, value: Value) -> None:
        self.store(self.scope.outer_names.get(name, self.scope).variables, name, value)

    def origin(self, key: Hashable, name: str = "") -> Data:
        """The data set that `key` identifies. Loading it again gives the same rows, with no marks."""
        if key not in self.origins:
            self.origins[key] = Data(Origin(role_of(name)))
        return self.origins[key].snapshot()

    def unknown_data(self, value: Value | None) -> Data:
        if isinstance(value, Ref):
            name = value.name.rpartition(".")[2]
            return self.origin((value.name.rpartition(".")[0], role_of(name)), name).derive(variable=name)
        return Data(rest=value.marks if value else NO_MARKS)
