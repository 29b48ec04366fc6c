"""What the libraries' handlers share while one program is interpreted, and the catalog in which they are registered."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from leakcheck.domain.frozen import replace
from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import NOTHING, Loop, Node, loops_in
from leakcheck.domain.models import Facts, Model
from leakcheck.domain.operations import Choice, Evidence, Learning, Merging, Prediction, Training
from leakcheck.domain.rows import Role, Rows, Source
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import Bound, Call, Contents, List, Scalar, Slots, Value, lineage_of
from leakcheck.interpreter.machine import Interpreter
from leakcheck.libraries.memory import Export, Naming, Networks, Passes, Paths, Unknowns
from leakcheck.libraries.signature import Arguments, Signature
from leakcheck.workspace.syntax import Site

Function = Callable[["Context", Arguments], Value]
Method = Callable[["Context", Table, Arguments], Value]
Refine = Callable[[Facts, Arguments], Facts]

USUAL_ALIASES = {
    "np": "numpy",
    "pd": "pandas",
    "plt": "matplotlib",
    "sns": "seaborn",
    "tf": "tensorflow",
    "nn": "torch.nn",
}


class Entry(NamedTuple):
    signature: Signature
    handler: Function
    topic: str = ""
    """"divides", "trains", "scores" or "saves", if it can be the only sign that some code does that."""
    facts: Facts | None = None
    higher_is_better: bool | None = None


class Catalog:
    """A name matches at any depth of its library, so `StandardScaler` needs no module; `stats.boxcox` asks for one."""

    def __init__(self) -> None:
        self.libraries: dict[str, dict[str, Entry]] = {}
        self.methods: dict[str, tuple[Signature, Method]] = {}
        self.model_methods: dict[tuple[str, str], Callable[[Context, Model, Call], Value]] = {}
        """By package and name, where a library's models depart from what all estimators share."""
        self.overrides: dict[str, Entry] = {}
        """From the user's settings, by the end of a dotted name."""
        self.topics: dict[str, str] = {}
        self._unqualified: dict[str, Entry] = {}
        self._found: dict[str, Entry | None] = {}

    def add(self, packages: str, names: str, entry: Entry) -> None:
        listed = names.split()
        for package in packages.split():
            library = self.libraries.setdefault(package, {})
            if twice := library.keys() & listed:
                raise ValueError(f"{package} already has {sorted(twice)}")
            library.update(dict.fromkeys(listed, entry))
        for name in listed:
            # A short lower-case word such as `train` or `scale` is too common to mean a library's function by itself.
            if not name.islower() or "_" in name:
                self._unqualified.setdefault(name.removeprefix("nn.").removeprefix("layers."), entry)
            if entry.topic:
                self.topics[name.rpartition(".")[2]] = entry.topic

    def function(self, packages: str, names: str, signature: str, handler: Function, topic: str = "") -> None:
        self.add(packages, names, Entry(Signature(signature), handler, topic))

    def method(self, names: str, signature: str, handler: Method, topic: str = "") -> None:
        """A method of tables. NumPy's and the tensor libraries' functions of the same name are read as it."""
        for name in names.split():
            if name in self.methods:
                raise ValueError(f"tables already have the method {name}")
            self.methods[name] = Signature(signature), handler
            if topic:
                self.topics[name] = topic

    def find(self, qualified: str) -> Entry | None:
        """A name with no dot is a built-in, or one whose import the code doesn't show."""
        if qualified not in self._found:
            self._found[qualified] = self.override(qualified) or self._find(qualified.split("."))
        return self._found[qualified]

    def override(self, qualified: str) -> Entry | None:
        return next((entry for name, entry in self.overrides.items() if f".{qualified}".endswith("." + name)), None)

    def _find(self, parts: list[str]) -> Entry | None:
        if len(parts) == 1:
            return self.libraries["builtins"].get(parts[0]) or self._unqualified.get(parts[0])
        library = self.libraries.get(package_of(parts[0]))
        if library is None:
            return None
        return (
            library.get(".".join(parts[-2:]))
            or library.get(parts[-1])
            or library.get(f"{parts[-2]}.*")
            or library.get("*")
        )


def package_of(qualified: str) -> str:
    first = qualified.partition(".")[0]
    return USUAL_ALIASES.get(first, first).partition(".")[0]


class Special(Value):
    """One of a library's own kinds of object, such as a splitter or a group-by."""

    def method(self, context: Context, name: str, call: Call) -> Value:
        return Scalar(lineage_of([self, *call.values]))

    def attribute(self, context: Context, name: str, site: Site) -> Value:
        return Bound(self, name)

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return Scalar(self.node)

    def set_item(self, context: Context, key: Value, value: Value, site: Site) -> None:
        pass

    def element(self, context: Context, loop: Loop) -> Value:
        return Scalar(loop)

    def operate(self, context: Context, operator: str, left: Value, right: Value | None, site: Site) -> Value:
        return Scalar(lineage_of([left, right or left]))

    def as_table(self, context: Context) -> Table | None:
        return None


NO_GRADIENTS, GRADIENTS = Scalar(is_something=True), Scalar(is_something=True)
"""What `torch.no_grad()` and `torch.enable_grad()` give."""


class Hints(NamedTuple):
    """What the user's settings say about the data."""

    groups: tuple[str, ...] = ()
    time: tuple[str, ...] = ()


class Context:
    def __init__(self, py: Interpreter, catalog: Catalog, hints: Hints) -> None:
        self.py = py
        self.catalog = catalog
        self.hints = hints
        self.networks, self.naming, self.passes = Networks(), Naming(), Passes()
        self.paths, self.unknowns = Paths(), Unknowns()
        self.settings: dict[Hashable, Slots] = {}
        """What the program has stored in its options, by their symbol."""
        self.models: dict[Hashable, Model] = {}
        """The model that an unknown object, or one of the user's, turned out to be."""
        self.trainings: dict[Model, list[Training]] = {}
        self.inner_fits: list[range] = []
        """The moments during which a library's estimator was being fitted."""
        self.nuisances: set[Prediction] = set()
        """Those whose residuals go into an estimate of an effect."""
        self.only_measures: dict[Choice, bool] = {}
        """For each point of a curve that was used as an index, whether only the curve's own rates were read there."""
        self.learnings: list[Learning] = []
        self.exports: list[Export] = []
        self.own_step: tuple[Model, Call] | None = None
        """While one of the user's transformers is fitted: it, and the call that fits it."""
        self.counted: dict[Size, Table] = {}
        """The table whose length the code last took, for each length."""
        self.memo: dict[Hashable, Value] = {}
        """Values that must be the same each time that they are asked for."""
        self._sources: dict[Hashable, Table] = {}

    @property
    def graph(self) -> Graph:
        return self.py.graph

    @property
    def in_library(self) -> bool:
        """Whether the present function serves others in a large package, where arithmetic is rarely an evaluation."""
        interest = self.py.frames[-1].interest
        return interest.is_library and not interest.trains

    @property
    def serves_a_sample(self) -> bool:
        return any(frame.function and frame.function.name == "__getitem__" for frame in self.py.frames)

    @property
    def takes_gradients(self) -> bool:
        switches = (each for each in reversed(self.py.managers) if each in (NO_GRADIENTS, GRADIENTS))
        return next(switches, GRADIENTS) is GRADIENTS

    def is_of_this_pass(self, table: Table) -> bool:
        """Whether a running loop reads another such data set on each pass, as when each is a file."""
        return not table.rows.root.passes.isdisjoint(self.py.loops)

    def note_hints(self, table: Table, site: Site) -> None:
        """A table that is read from a file has the columns that the settings name."""
        for entity in (*self.hints.groups, *[None] * bool(self.hints.time)):
            self.note(table.rows, site, entity)

    def source(
        self, key: Hashable, role: Role | None = None, form: Form = Form.OPAQUE, lineage: Node = NOTHING
    ) -> Table:
        """The data set that `key` identifies. Loading it again gives the same rows, with nothing done to them."""
        if key not in self._sources:
            self._sources[key] = Table.of(Source(role), form, lineage)
            self._sources[key].rows.passes = loops_in(lineage)
        return replace(self._sources[key], slots={}, form=form)

    def first_sequence(self, rows: Rows) -> object:
        """That of a data set as it was loaded."""
        return next((table.sequence for table in self._sources.values() if table.rows is rows), None)

    def opened(self, table: Table) -> Table:
        """A table as a whole. One recording among many has rows of its own."""
        if table.grain is not Grain.ROW:
            return table
        inner = self.source((Grain.ROW, table.rows, table.loop), table.rows.purpose)
        inner.rows.is_recording = True
        return replace(table, rows=inner.rows, sequence=inner.sequence, grain=Grain.ALL, history=NOTHING)

    def note(self, rows: Rows, site: Site, entity: str | None = None, after: Merging | None = None) -> None:
        """The code shows that these rows are in time order or, with an entity, come in groups."""
        self.graph.evidence.append(Evidence(site, self.py.now(), rows=rows, entity=entity, after=after))

    def note_dates(self, rows: Rows, site: Site) -> None:
        self.graph.evidence.append(Evidence(site, self.py.now(), rows=rows, is_only_dated=True))

    def new_list(self, items: Iterable[Value], *, exact: bool = True, guard: Node = NOTHING) -> List:
        return List(Contents(list(items), exact, guard), self.py.now())

    def table_method(self, table: Table, name: str, call: Call) -> Value:
        signature, handler = self.catalog.methods[name]
        return handler(self, table, Arguments(name, signature, call))
