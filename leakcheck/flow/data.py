"""The abstract table: its rows, its columns where the code names them, and what shaped each."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple

from leakcheck.flow.rows import Condition, Origin, Rows, related, union
from leakcheck.flow.trace import (
    NO_MARKS,
    Column,
    Filtered,
    Flag,
    Learned,
    Loop,
    Marks,
    Resampled,
    Site,
    Through,
    of_type,
)
from leakcheck.flow.values import Call, Estimator, Instance, Mapping, Seq, Value

if TYPE_CHECKING:
    from leakcheck.flow.machine import Machine


class Form(Enum):
    UNKNOWN = auto()
    """Perhaps not a table at all."""
    FRAME = auto()
    SERIES = auto()
    ARRAY = auto()


class Whole(Enum):
    """Which of its source's columns a table is sure to hold, apart from those dropped by name."""

    NONE = auto()
    NUMERIC = auto()
    ALL = auto()


class Applied(NamedTuple):
    """The values are exactly what a step or sampler returned for `given`."""

    event: Learned | Resampled
    call: Call
    given: Data
    is_target: bool = False
    rebuilt: tuple[str, ...] = ()
    """What happened to them since: "frame", "array" or "dense" for a new container, "subset" for fewer columns."""


def without_columns(marks: Marks) -> Marks:
    """The marks of a value that no longer belongs to one row of known columns."""
    return frozenset([mark for mark in marks if type(mark) is not Column]) if marks else marks


def stored_as(name: str, marks: Marks, site: Site) -> Marks:
    """The marks of a value once it is a column. One that is nothing but noise is then data like any other."""
    is_derived = any(type(mark) is Column for mark in marks)
    return (marks if is_derived else marks - {Flag.NOISE}) | {Column(name, site)}


class Data(Value):
    """Identity matters: `inplace=True` and item assignment change the object that every alias refers to.

    Its fields are replaced and never changed in place, so a snapshot is a shallow copy.
    """

    rest: Marks | None = NO_MARKS
    """Marks of the columns that the code doesn't name. None if there are no such columns."""
    dropped: frozenset[str] = frozenset()
    whole = Whole.ALL
    sure = True
    """False once columns were picked in a way that can't be followed, so that a mark may belong to one left behind."""
    history = NO_MARKS
    form = Form.UNKNOWN
    name: str | None = None
    """The column that a series was read from."""
    computed = False
    single = False
    """One row, so a statistic of it learns nothing across rows."""
    single_since = math.inf
    """When the row was picked. A list that is started later holds pieces of this row, and not rows."""
    loop: Loop | None = None
    """The loop whose element this is."""
    variable: str | None = None
    shaped_at: Site | None = None
    """The assignment that fixed its columns."""

    # These hold for the very values only, and are lost by `derive`.
    condition: Condition | None = None
    is_index = False
    is_blank = False
    is_bound = False
    pair: tuple[Data, Data] | None = None
    """Features and target, for a data set object that holds both."""
    view_of: Data | None = None
    maker = ""
    """The unknown callable that returned it."""
    made_by: Call | None = None
    estimator: Estimator | None = None
    """What it turned out to be, once `fit` or the like was called on it."""
    inputs: tuple[Data, ...] = ()
    """The tables given to the unknown call that returned this."""
    _marks: Marks | None = None
    _TRANSIENT = frozenset(
        "condition is_index is_blank is_bound pair view_of maker made_by estimator inputs _marks".split()
    )

    def __init__(self, rows: Rows | None = None, **fields: Any) -> None:
        self.rows = rows or Origin()
        self.columns: dict[str, Marks] = {}
        self.content: object = object()
        """Shared by tables with the same values."""
        self.stem: object = self.content
        """Shared by tables that are versions of the same columns."""
        self.table: object = self.rows
        """The source whose columns the names refer to."""
        self.__dict__.update(fields)

    @property
    def marks(self) -> Marks:
        if self._marks is None:
            self._marks = (self.rest or NO_MARKS).union(*self.columns.values())
        return self._marks

    @property
    def fingerprint(self) -> Hashable:
        recipe = frozenset(mark.recipe for mark in self.marks if isinstance(mark, Learned | Through))
        return self.rows, frozenset(self.columns), self.dropped, self.rest is None, recipe, self.sure or self.stem

    @property
    def is_summary(self) -> bool:
        root = self.rows.root
        return isinstance(root, Origin) and root.is_summary

    def snapshot(self) -> Data:
        copy = Data.__new__(Data)
        copy.__dict__.update(self.__dict__)
        return copy

    def derive(self, **changes: Any) -> Data:
        copy = self.snapshot()
        fields = copy.__dict__
        for transient in self._TRANSIENT.intersection(fields):
            del fields[transient]
        fields["content"] = object()
        fields.update(changes)
        return copy

    def become(self, other: Data) -> None:
        variable = self.variable
        self.__dict__ = {**other.__dict__, "variable": variable, "is_bound": True}

    def _content_after(self, how: str) -> object:
        old = self.content
        return old._replace(rebuilt=(*old.rebuilt, how)) if isinstance(old, Applied) else object()

    def rebuilt(self, how: str, **changes: Any) -> Data:
        """The same values in another container."""
        return self.derive(
            content=self._content_after(how), condition=self.condition, is_index=self.is_index, **changes
        )

    def marked(self, marks: Iterable[Hashable], **changes: Any) -> Data:
        added = frozenset(marks)
        if not added:
            return self.derive(**changes)
        columns = {name: own | added for name, own in self.columns.items()}
        rest = None if self.rest is None and columns else (self.rest or NO_MARKS) | added
        return self.derive(columns=columns, rest=rest, **changes)

    def after(self, *events: Hashable, **changes: Any) -> Data:
        return self.derive(history=self.history.union(events), **changes)

    def one_row(self, now: int, **changes: Any) -> Data:
        return self.derive(single=True, single_since=self.single_since if self.single else now, **changes)

    def picked_by(self, marks: Marks) -> Data:
        """Rows were filtered or sorted by some values. In a summary, that decides which names or groups remain."""
        picked = self.marked(of_type(marks, Learned)) if self.is_summary else self
        return picked.after(Filtered(marks), is_index=self.is_index)

    def holding(self, marks: Marks, **changes: Any) -> Data:
        """The same rows with other values, in columns that have no names."""
        fields = {"columns": {}, "rest": marks, "whole": Whole.NONE, "name": None, "shaped_at": None, "stem": object()}
        return self.derive(**(fields | changes))

    def vague(self, **changes: Any) -> Data:
        """Some of the columns, but not known which."""
        columns = {name: without_columns(marks) for name, marks in self.columns.items()}
        fields = {"columns": columns, "rest": without_columns(self.rest or NO_MARKS), "sure": False}
        return self.derive(**(fields | {"whole": Whole.NONE, "shaped_at": None, "stem": object()} | changes))

    def mixed(self) -> Data:
        """New columns, each made from all of the old ones."""
        return self.derive(rest=without_columns(self.marks) | (self.rest or NO_MARKS))

    def marks_in(self, name: str) -> Marks:
        own = self.columns.get(name)
        if own is not None:
            return own
        return (without_columns(self.marks) if self.rest is None else self.rest) | {Column(name)}

    def as_frame(self) -> Data:
        """What was read as a column of an unknown object, such as `bunch.frame`, turns out to have columns itself."""
        if self.form is Form.UNKNOWN and self.name is not None and self.rest is None:
            fields = {"columns": {}, "rest": without_columns(self.marks), "table": (self.table, self.name)}
            self.become(self.derive(name=None, whole=Whole.ALL, **fields))
        return self

    def column(self, name: str) -> Data:
        form = Form.UNKNOWN if self.as_frame().form is Form.UNKNOWN and not self.columns else Form.SERIES
        named = self.select([name], form=form, name=name, view_of=self, computed=False, variable=None)
        named.stem = self.stem, name
        return named

    def select(self, names: Iterable[str], **changes: Any) -> Data:
        columns = {name: self.as_frame().marks_in(name) for name in names}
        fields: dict[str, Any] = {
            "columns": columns,
            "rest": None,
            "whole": Whole.NONE,
            "dropped": frozenset(),
            "name": None,
        }
        fields |= {"shaped_at": None, "sure": True, "stem": object(), "form": Form.FRAME}
        return self.derive(**(fields | changes))

    def drop(self, names: Iterable[str]) -> Data:
        gone = frozenset(names)
        columns = {name: marks for name, marks in self.as_frame().columns.items() if name not in gone}
        content = self._content_after("subset")
        return self.derive(
            columns=columns, dropped=self.dropped | gone, shaped_at=None, form=Form.FRAME, content=content
        )

    def with_columns(self, columns: dict[str, Marks], history: Marks = NO_MARKS) -> Data:
        return self.derive(
            columns=self.as_frame().columns | columns,
            dropped=self.dropped.difference(columns),
            history=self.history | history,
            form=Form.FRAME,
        )

    def beside(self, other: Data) -> Data:
        """Its columns and another table's, side by side."""
        columns = self.columns | {name: m | self.columns.get(name, NO_MARKS) for name, m in other.columns.items()}
        rests = [rest for rest in (self.rest, other.rest) if rest is not None]
        fuller = max(self, other, key=lambda data: data.whole.value)
        both_whole = self.whole is other.whole and self.rows is other.rows
        return leading(self, other).derive(
            columns=columns,
            rest=NO_MARKS.union(*rests) if rests else None,
            whole=fuller.whole if related(fuller.rows, leading(self, other).rows) else Whole.NONE,
            dropped=(self.dropped & other.dropped if both_whole else fuller.dropped).difference(columns),
            table=fuller.table,
            sure=self.sure and other.sure,
            history=self.history | other.history,
            name=self.name if self.name == other.name else None,
            shaped_at=None,
        )


def leading(first: Data, *others: Data) -> Data:
    """Of tables that are combined row by row, the one whose rows the code says most about."""
    if all(other.rows is first.rows for other in others):
        return first

    def knowledge(data: Data) -> tuple[bool, ...]:
        is_cut = not isinstance(data.rows, Origin)
        return not data.is_blank, not data.is_summary, is_cut or data.form is not Form.UNKNOWN or bool(data.marks)

    return max(first, *others, key=knowledge)


def stack(parts: list[Data]) -> Data:
    """Tables on top of each other."""
    parts = [part for part in parts if not part.is_blank] or parts[:1]
    stacked = parts[0]
    for part in parts[1:]:
        dropped = stacked.dropped | part.dropped
        stacked = stacked.beside(part)
        stacked.dropped = dropped
    return stacked.derive(rows=union(part.rows for part in parts), is_index=all(part.is_index for part in parts))


def as_data(value: Value | None) -> Data | None:
    """A list of rows, a dict of columns or a data set object, as a table."""
    if value is None or isinstance(value, Data):
        return value
    return _from_container(value, 0, {})


def _tables_among(values: Iterable[Value], depth: int, known: dict[Value, Data | None]) -> list[Data]:
    """`known` keeps a container that is held many times over from being converted each time."""
    distinct = dict.fromkeys(values)
    for value in distinct:
        if value not in known:
            known[value] = None
            known[value] = value if isinstance(value, Data) else _from_container(value, depth + 1, known)
    return [data for value in distinct if (data := known[value])]


def _from_container(value: Value, depth: int, known: dict[Value, Data | None]) -> Data | None:
    if depth > 3 or isinstance(value, Estimator):
        return None
    if isinstance(value, Seq):
        parts = _tables_among(value.items, depth, known)
        if not parts:
            return None
        started = value.created.order if value.created else -1
        if all(part.single and (value.exact or part.single_since < started) for part in parts):
            return stack(parts).marked(value.marks)
        stacked = stack(parts)
        plain = NO_MARKS.union(*[item.marks for item in value.items if not isinstance(item, Data | Seq | Mapping)])
        history = stacked.history | value.history
        return stacked.marked(plain, single=False, loop=None, history=history, is_index=stacked.is_index, variable=None)
    if isinstance(value, Mapping | Instance):
        members = value.values if isinstance(value, Mapping) else value.attributes.values()
        parts = _tables_among(members, depth, known)
        if not parts:
            return None
        lead = leading(*parts)
        held = lead.holding(NO_MARKS.union(*[part.marks for part in parts if part.rows is lead.rows]))
        if isinstance(value, Mapping):
            held.columns = {key: item.marks for key, item in value.entries.items() if isinstance(key, str)}
        return held
    return None


def tables_in(call: Call) -> list[Data]:
    return [data for value in call.values if (data := as_data(value))]


def loops_in(value: Value) -> frozenset[Loop]:
    """The loops with whose passes the value changes."""
    own = [value.loop] if isinstance(value, Data) and value.loop else []
    return frozenset([*own, *(mark for mark in value.marks if isinstance(mark, Loop))])


def required_data(machine: Machine, value: Value | None) -> Data:
    """The argument as a table. What the code doesn't show to be one is a data set of its own."""
    return as_data(value) or machine.unknown_data(value)
