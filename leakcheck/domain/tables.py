"""The abstract table: its rows, its columns where the code names them, and what shaped each."""

from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from leakcheck.domain.frozen import frozen, replace
from leakcheck.domain.lineage import NOTHING, Loop, Node, Read, blended, joined
from leakcheck.domain.rows import Mask, Rows, Source, related, union
from leakcheck.domain.values import Binding, Slots, Value
from leakcheck.workspace.syntax import Site

LATEST = object()
"""The slot in which a table that was changed in place keeps its present version."""
ARMS = object()
"""The slot in which a table that several branches left keeps each branch's own."""
VIEW_OF = object()
"""The slot in which a column keeps its frame, which `inplace=True` on the column changes."""


class Form(Enum):
    OPAQUE = auto()
    """Perhaps not a table at all."""
    UNKNOWN = auto()
    """Data, in some container."""
    FRAME = auto()
    SERIES = auto()
    ARRAY = auto()
    POSITIONS = auto()
    """The positions or index labels of its rows."""
    DATASET = auto()
    """Each row is a sample of one or more `members`."""
    LOADER = auto()
    """A data set that is read in batches."""


class Grain(Enum):
    """How many of its rows the value holds at a time."""

    ALL = auto()
    BATCH = auto()
    ROW = auto()


class Whole(Enum):
    """Which of its source's columns a table is sure to hold, apart from those dropped by name."""

    NONE = 0
    NUMERIC = 1
    ENCODED = 2
    """The numeric ones, and each of the others as columns named `column_value`."""
    ALL = 3


class Lost:
    """As a table's `sequence`: it came out of code that we can't see, which may have kept only some of the rows."""


class Columns:
    """A frozen mapping. Adding a column copies only the latest few, so that a long notebook costs linear memory."""

    RECENT = 48

    def __init__(self, older: Mapping[Hashable, Node], recent: Mapping[Hashable, Node] = {}) -> None:
        self._older = older
        self._recent = recent
        self._all: Node | None = None

    def __bool__(self) -> bool:
        return bool(self._older or self._recent)

    def __contains__(self, name: Hashable) -> bool:
        return name in self._recent or name in self._older

    def get(self, name: Hashable) -> Node | None:
        return self._recent.get(name) or self._older.get(name)

    def as_dict(self) -> Mapping[Hashable, Node]:
        return {**self._older, **self._recent} if self._recent else self._older

    def updated(self, more: Mapping[Hashable, Node]) -> Columns:
        recent = {**self._recent, **more}
        grown = Columns(self._older, recent) if len(recent) < self.RECENT else Columns({**self._older, **recent})
        if self._all is not None and not any(name in self for name in more):
            grown._all = joined(self._all, *more.values())
        return grown

    @property
    def node(self) -> Node:
        if self._all is None:
            self._all = joined(*self.as_dict().values())
        return self._all


NO_COLUMNS = Columns({})


class ColumnRange(NamedTuple):
    """Columns that are picked by position. Negative ones count from the end."""

    among: Hashable
    low: int
    high: int | None

    def holds(self, column: ColumnRange) -> bool:
        if column.among != self.among or column.high != (column.low + 1 or None):
            return False
        if column.low < 0:
            starts_before = column.low == -1 or self.low in (0, 1) or self.low <= column.low
            return starts_before and (self.high is None or column.low < self.high < 0)
        return 0 <= self.low <= column.low and (self.high is None or column.low < self.high)


@frozen
class Table(Value):
    """Anything that has rows, or may have: a frame, a column, a tensor, a data set, an unknown object."""

    rows: Rows
    slots: Slots
    """Shared by the versions of one object, so that every alias sees a change in place."""
    origin: Hashable
    """The table whose columns the names refer to."""
    sequence: object
    """Shared by tables that are known to hold the very same rows in the same order."""
    rest: Node | None = NOTHING
    """What shaped the columns that the code doesn't name. None if there are no such columns."""
    columns: Columns = NO_COLUMNS
    dropped: frozenset[Hashable] = frozenset()
    whole: Whole = Whole.ALL
    sure: bool = True
    """False once columns were picked in a way that can't be followed, so that a named one may be gone."""
    picking: object = None
    """Stands for the last such pick. Tables that share it had the same columns after it."""
    is_listed: bool = False
    """Its columns are those of a list of names that a test at run time left in it."""
    span: ColumnRange | None = None
    history: Node = NOTHING
    """The operations that changed which rows it has."""
    form: Form = Form.OPAQUE
    grain: Grain = Grain.ALL
    loop: Loop | None = None
    """The loop whose element it is."""
    name: Hashable = None
    """The column that it was read from."""
    is_computed: bool = False
    """Whether other values went into it since."""
    mask: Mask | None = None
    members: Value | None = None
    """For a data set, one sample: a table, or a tuple or dict of them."""
    maker: str = ""
    """The unknown callable that returned it."""
    is_blank: bool = False
    """Allocated, and not yet filled."""
    is_buffer: bool = False
    """Allocated, and filled with other tables' rows."""
    counts_within: Table | None = None
    """For positions that a splitter made, the table that it was given."""
    reversed_in: object = None
    """The statement that turned its rows round. A window that it then takes reads later rows."""
    is_renumbered: bool = False
    """A sample whose index now counts from zero."""
    variable: str | None = None
    claim: Binding | None = None
    """Where the code calls it held out, although its rows are for training."""
    shaped_at: Site | None = None
    """The assignment that fixed its columns."""
    gathered_at: Site | None = None
    """Where its rows were last stacked, or put into a loader."""

    @staticmethod
    def of(rows: Rows | None = None, form: Form = Form.OPAQUE, lineage: Node = NOTHING, maker: str = "") -> Table:
        """A table whose values are its own."""
        rows, origin = rows or Source(), object()
        return Table(rows, {}, origin, origin, Read(origin, None, lineage), form=form, maker=maker)

    @property
    def node(self) -> Node:
        return joined(self.rest, self.columns.node) if self.columns else self.rest or NOTHING

    @property
    def fingerprint(self) -> Hashable:
        return self.rows, self.origin

    @property
    def is_summary(self) -> bool:
        root = self.rows.root
        return type(root) is Source and root.is_summary

    @property
    def is_data(self) -> bool:
        """Whether anything shows that it has rows."""
        return self.form is not Form.OPAQUE or self.rows.parent is not None or self.grain is not Grain.ALL

    def copy(self) -> Table:
        return replace(self, slots={})

    def derived(self, form: Form | None = None) -> Table:
        """A new object with the same rows and columns."""
        form = form or (Form.UNKNOWN if self.form is Form.POSITIONS else self.form)
        return replace(self, slots={}, form=form, mask=None, maker="", is_blank=False, is_buffer=False)

    def with_rows(self, rows: Rows, *events: Node) -> Table:
        variable = self.variable if rows is self.rows or self.grain is not Grain.ALL else None
        history = joined(self.history, *events)
        sequence = Lost() if rows is self.rows and type(self.sequence) is Lost else object()
        return replace(
            self,
            slots={},
            rows=rows,
            history=history,
            sequence=sequence,
            variable=variable,
            mask=None,
            is_renumbered=False,
        )

    def shaped(self, by: Node) -> Table:
        """Each of its columns, changed by something."""
        table = self.derived()
        if by is NOTHING:
            return table
        columns = Columns({name: joined(node, by) for name, node in self.columns.as_dict().items()})
        return replace(table, columns=columns, rest=None if self.rest is None and columns else joined(self.rest, by))

    def holding(self, lineage: Node, form: Form | None = None) -> Table:
        """The same rows with other values, in columns that have no names."""
        return replace(
            self.derived(form),
            columns=NO_COLUMNS,
            rest=lineage,
            origin=object(),
            dropped=frozenset(),
            whole=Whole.NONE,
            name=None,
            members=None,
            shaped_at=None,
            span=None,
            counts_within=None,
        )

    def some_columns(self) -> Table:
        """Some of its columns, but not known which."""
        return replace(
            self.derived(), sure=False, picking=object(), is_listed=False, whole=Whole.NONE, shaped_at=None, span=None
        )

    def mixed(self) -> Table:
        """New columns, each made from all of the old ones."""
        return replace(self.derived(), rest=joined(self.rest, blended(self.columns.node)))

    def lineage_in(self, name: Hashable) -> Node:
        rest = blended(self.columns.node) if self.rest is None and name not in self.columns else self.rest
        return self.columns.get(name) or Read(self.origin, name, rest or NOTHING)

    def column(self, name: Hashable) -> Table:
        """A column, which may in turn have columns, as `bunch.frame` has."""
        form = Form.SERIES if self.form is Form.FRAME else Form.OPAQUE if self.form is Form.OPAQUE else Form.UNKNOWN
        table = self.holding(self.lineage_in(name), form)
        variable = self.variable and isinstance(name, str) and self.form is Form.FRAME and f"{self.variable}[{name!r}]"
        variable = variable if variable and self.grain is Grain.ALL else self.variable
        origin = self.origin, name
        table.slots[VIEW_OF] = self
        return replace(
            table, name=name, origin=origin, whole=Whole.ALL, sure=True, is_computed=False, variable=variable
        )

    def select(self, names: Iterable[Hashable]) -> Table:
        columns = Columns({name: self.lineage_in(name) for name in names})
        table = self.holding(NOTHING, Form.FRAME)
        return replace(table, columns=columns, rest=None, origin=self.origin, sure=True, is_computed=False)

    def drop(self, names: Iterable[Hashable]) -> Table:
        gone = frozenset(names)
        columns = self.columns
        if any(name in columns for name in gone):
            columns = Columns({name: node for name, node in columns.as_dict().items() if name not in gone})
        return replace(
            self.derived(Form.FRAME), columns=columns, dropped=self.dropped | gone, shaped_at=None, name=None, span=None
        )

    def with_columns(self, columns: Mapping[Hashable, Node]) -> Table:
        form = self.form if self.form in (Form.ARRAY, Form.DATASET) else Form.FRAME
        dropped = self.dropped.difference(columns) if self.dropped else self.dropped
        return replace(self.derived(form), columns=self.columns.updated(columns), dropped=dropped, name=None)

    def as_frame(self) -> Table:
        """A column as a table of one column."""
        if not isinstance(self.name, str) or self.columns or self.form is Form.OPAQUE:
            return self
        return replace(self, columns=Columns({self.name: self.node}), rest=None, whole=Whole.NONE)

    def beside(self, other: Table) -> Table:
        """Its columns and another table's, side by side."""
        mine = self.columns
        added = {name: joined(mine.get(name), node) for name, node in other.columns.as_dict().items()}
        rests = [rest for rest in (self.rest, other.rest) if rest is not None]
        fuller = max(self, other, key=lambda table: (table.whole.value, table.name is None))
        lead = leading(self, other)
        both_whole = self.whole is other.whole and self.origin == other.origin
        return replace(
            lead.derived(),
            columns=mine.updated(added) if added else mine,
            rest=joined(*rests) if rests else None,
            whole=fuller.whole if related(fuller.rows, lead.rows) else Whole.NONE,
            dropped=(self.dropped & other.dropped if both_whole else fuller.dropped).difference(added),
            origin=fuller.origin,
            sure=self.sure and other.sure,
            history=joined(self.history, other.history),
            name=self.name if self.name == other.name else None,
            shaped_at=None,
        )


def latest(table: Table) -> Value:
    return table.slots.get(LATEST, table) if table.slots else table


def leading(first: Table, *others: Table) -> Table:
    """Of tables that are combined row by row, the one whose rows the code says most about."""
    if all(other.rows is first.rows for other in others) and first.grain is Grain.ALL and not first.is_blank:
        return first

    def knowledge(table: Table) -> tuple[bool, ...]:
        is_cut = type(table.rows) is not Source
        is_used = is_cut or bool(table.rows.role) or table.grain is not Grain.ALL
        return not table.is_blank, not table.is_summary, table.is_data or is_used, is_used

    return max((first, *others), key=knowledge)


def stack(parts: list[Table]) -> Table:
    """Tables on top of each other."""
    parts = [part for part in parts if not part.is_blank] or parts[:1]
    stacked = parts[0]
    for part in parts[1:]:
        stacked = replace(stacked.beside(part), dropped=stacked.dropped | part.dropped)
    rows = union(part.rows for part in parts)
    form = parts[0].form if all(part.form is parts[0].form for part in parts) else stacked.form
    are_same_rows = all(part.grain is not Grain.ALL and part.sequence == stacked.sequence for part in parts)
    stacked = stacked if len(parts) == 1 or are_same_rows else stacked.with_rows(rows)
    sequence = Lost() if any(type(part.sequence) is Lost for part in parts) else stacked.sequence
    return replace(stacked, slots={}, form=form, members=parts[0].members, sequence=sequence)
