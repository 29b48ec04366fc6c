"""Reading and writing items: rows by slice, mask and position, columns by name, and the items of containers."""

import libcst as cst

from leakcheck.flow import choices, operators, sampling, statistics
from leakcheck.flow.column_lists import ColumnList
from leakcheck.flow.data import Data, Form, as_data, stored_as, without_columns
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import role_of
from leakcheck.flow.rows import Condition, Origin, Rows, Window, related
from leakcheck.flow.sizes import ONE, Size
from leakcheck.flow.trace import NO_MARKS, Column, Divided, Learned, Loop, Ordered, Site, of_type
from leakcheck.flow.values import (
    INERT,
    NONE,
    Call,
    Const,
    Cut,
    Inert,
    Instance,
    Mapping,
    Range,
    Ref,
    Scalar,
    Seq,
    Value,
    constant,
    integer,
    text_of,
    texts_of,
)


class Axes(Value):
    """A subscript with commas."""

    def __init__(self, keys: list[Value]) -> None:
        self.keys = keys


class Locator(Value):
    """`table.loc` and its kin."""

    def __init__(self, data: Data) -> None:
        self.data = data


def key_of(machine: Machine, node: cst.Subscript) -> Value:
    keys: list[Value] = []
    for element in node.slice:
        part = element.slice
        if isinstance(part, cst.Slice):
            keys.append(Cut(*(machine.eval(b) if b else None for b in (part.lower, part.upper, part.step))))
        elif isinstance(part, cst.Index):
            keys.append(machine.eval(part.value))
    return keys[0] if len(keys) == 1 else Axes(keys)


def read(machine: Machine, owner: Value, key: Value, node: cst.CSTNode) -> Value:
    if isinstance(owner, Inert):
        return INERT
    site = machine.site(node)
    choices.take_first(machine, owner.data if isinstance(owner, Locator) else owner, key, site)
    if isinstance(owner, Ref) and owner.name in ("numpy.c_", "numpy.r_"):
        joiner = "numpy.column_stack" if owner.name == "numpy.c_" else "numpy.concatenate"
        return machine.call(Ref(joiner), Call(site, [Seq(key.keys if isinstance(key, Axes) else [key])]))
    if isinstance(owner, Ref):
        owner = machine.unknown_data(owner)
    if isinstance(owner, Locator) or (isinstance(owner, Data) and isinstance(key, Axes)):
        data = owner.data if isinstance(owner, Locator) else owner
        assert isinstance(data, Data)
        row_key, *others = key.keys if isinstance(key, Axes) else [key]
        picked = data if data.single and not isinstance(owner, Locator) else pick_rows(machine, data, row_key, site)
        column_key = next((k for k in others if k is not NONE and not (isinstance(k, Cut) and k.is_whole)), None)
        return picked.derive() if column_key is None else pick_columns(picked, column_key)
    if isinstance(owner, Data):
        return _read_table(machine, owner, key, site)
    if isinstance(owner, Seq):
        return _read_sequence(machine, owner, key, site)
    if isinstance(owner, Mapping):
        known = owner.entries.get(key.value) if isinstance(key, Const) else None
        candidates = owner.others.items if isinstance(key, Const) else owner.values
        return known or (join(machine, candidates) if candidates else owner.missing(key))
    if isinstance(owner, Scalar):
        return statistics.narrow(owner, key.keys[-1] if isinstance(key, Axes) else key)
    if isinstance(owner, Instance) and (rows := as_data(owner)):
        return _read_table(machine, rows, key, site)
    return machine.method(owner, "__getitem__", Call(site, [key]))


def _read_sequence(machine: Machine, owner: Seq, key: Value, site: Site) -> Value:
    if owner.exact and isinstance(key, Const) and isinstance(key.value, int):
        return owner.items[key.value] if -len(owner.items) <= key.value < len(owner.items) else Scalar()
    if owner.exact and isinstance(key, Cut):
        bounds = [key.low, key.high, key.step]
        if all(bound is None or type(constant(bound)) is int for bound in bounds) and constant(key.step) != 0:
            return Seq(owner.items[slice(*map(integer, bounds))])
    if not owner.exact and any(isinstance(item, Data | Seq) and _is_row(item) for item in owner.items):
        data = as_data(owner)
        if data is not None:
            return pick_rows(machine, data, key, site)
    if isinstance(key, Cut):
        return Seq([Scalar(owner.marks)] if owner.extra else owner.items[:], exact=False)
    item = join(machine, owner.items)
    return Scalar(item.marks | key.marks, is_item=True) if isinstance(item, Const | Scalar) else item


def _is_row(item: Value) -> bool:
    data = as_data(item)
    return data is not None and data.single


def _read_table(machine: Machine, data: Data, key: Value, site: Site) -> Value:
    name = text_of(key)
    is_container = data.form is Form.UNKNOWN and isinstance(data.rows, Origin) and not data.marks
    if name is not None and is_container and data.rows.role is None and (role := role_of(name)):
        return machine.origin((data.rows, role), name)
    if data.pair and constant(key) in (0, 1):
        return data.pair[constant(key) == 1]
    if data.is_summary and (isinstance(key, Scalar) or (isinstance(key, Data) and key.single)):
        return Scalar(data.marks | key.marks, is_item=True)
    if data.single and not isinstance(key, Const):
        return data.marked(without_columns(key.marks), stem=object())
    if names_columns(data, key):
        return pick_columns(data, key)
    return data.derive(stem=object()) if data.single else pick_rows(machine, data, key, site)


def names_columns(data: Data, key: Value) -> bool:
    """Whether `data[key]` picks columns, and not rows."""
    if isinstance(key, Cut | Range) or (
        isinstance(key, Data) and (key.condition or key.is_index) and not key.is_summary
    ):
        return False
    if isinstance(key, Const):
        return isinstance(key.value, str) or data.form is Form.FRAME
    if isinstance(key, Seq) and any(text_of(item) is not None for item in key.items):
        return True
    if isinstance(key, Data) and related(key.rows, data.rows) and key.marks:
        return False
    if isinstance(key, Scalar) and key.size is not None and data.form is not Form.FRAME:
        return isinstance(key.size.symbols[0], Loop) and key.size.symbols[0].bounds is None if key.size.terms else False
    return isinstance(key, ColumnList) or data.form in (Form.FRAME, Form.UNKNOWN)


def pick_columns(data: Data, key: Value) -> Data:
    name, names = text_of(key), texts_of(key)
    if name is not None:
        return data.column(name)
    if isinstance(key, ColumnList):
        return key.pick(data)
    chosen_by = without_columns(key.marks)
    if names is not None:
        return data.select(names).marked(chosen_by)
    if isinstance(key, Scalar | Data) and (key.is_item if isinstance(key, Scalar) else key.single):
        # One column of unknown name: the marks of the named ones would mostly be wrong for it.
        own = without_columns(data.marks if data.rest is None else data.rest)
        chosen_by = frozenset(mark for mark in chosen_by if isinstance(mark, Loop))
        form = Form.ARRAY if data.form is Form.ARRAY else Form.SERIES
        return data.holding(own | chosen_by, form=form, sure=False, view_of=data, variable=None)
    if isinstance(key, Const) and len(data.columns) == 1 and data.rest is None:
        return data.derive(name=next(iter(data.columns)))
    if isinstance(key, Cut):
        chosen_by = NO_MARKS.union(*[bound.marks for bound in (key.low, key.high) if bound])
    picked = data.vague(name=None).marked(chosen_by)
    picked.stem = data.stem, _position_key(key)
    if isinstance(key, Const) and data.form is Form.FRAME:
        picked.form = Form.SERIES
    return picked


def _position_key(key: Value) -> object:
    return tuple(b and b.fingerprint for b in (key.low, key.high)) if isinstance(key, Cut) else key.fingerprint


def pick_rows(machine: Machine, data: Data, key: Value, site: Site) -> Data:
    if constant(key) is ... or key is NONE or (isinstance(key, Cut) and key.is_whole):
        return data
    if isinstance(key, Seq):
        key = as_data(key) or key
    if isinstance(key, Range):
        key = Cut(Scalar(size=key.low), Scalar(size=key.high))
    if isinstance(key, Cut):
        return _slice(machine, data, key, site)
    if isinstance(key, Const | Scalar) and (isinstance(key, Const) or key.size is not None):
        position = operators.size_of(key)
        rows = data.rows.between(position, None if position == Size(-1) else position.plus(ONE))
        return data.one_row(machine.now().order, rows=rows, is_index=data.is_index)
    if not isinstance(key, Data):
        return _divided(machine, data, data.rows.where(Condition(key.fingerprint)), site)
    if key.single:
        return data.derive(rows=key.rows if key.is_index else data.rows, single=True, loop=key.loop)
    if key.is_index or (key.condition is None and data.form is Form.ARRAY and key.form is Form.UNKNOWN):
        picked = data.derive(rows=data.rows.at(key.rows), history=data.history | key.history, is_index=data.is_index)
        return picked if of_type(key.history, Divided) else _divided(machine, picked, picked.rows, site)
    condition = key.condition or Condition(key.content)
    return _divided(machine, data.picked_by(key.marks), data.rows.where(condition), site)


def _slice(machine: Machine, data: Data, key: Cut, site: Site) -> Data:
    if key.step is not None:
        rows = data.rows if constant(key.step) == -1 else data.rows.where(Condition(_position_key(key)))
        return data.derive(rows=rows, is_index=data.is_index)
    low, high = (None if bound is None else operators.size_of(bound) for bound in (key.low, key.high))
    if any(text_of(bound) for bound in (key.low, key.high)):
        data = data.after(Ordered(site, machine.now()))
    return _divided(machine, data, data.rows.between(low, high), site)


def _divided(machine: Machine, data: Data, rows: Rows, site: Site) -> Data:
    division = Divided(site, machine.now(), data)
    division.parts.append(rows)
    return data.after(division, rows=rows, is_index=data.is_index)


def write(machine: Machine, owner: Value, key: Value, value: Value, node: cst.CSTNode) -> None:
    site = machine.site(node)
    data = owner.data if isinstance(owner, Locator) else owner
    if not isinstance(data, Data):
        machine.method(owner, "__setitem__", Call(site, [key, value]))
        return
    row_key: Value | None
    column_key: Value | None
    if isinstance(key, Axes):
        row_key, column_key = key.keys[0], key.keys[1]
    elif not isinstance(owner, Locator) and (names_columns(data, key) or (data.is_blank and data.form is Form.FRAME)):
        row_key, column_key = None, key
    else:
        row_key, column_key = key, None
    if isinstance(row_key, Cut) and row_key.is_whole:
        row_key = None
    given = as_data(value)
    if given and (data.is_blank or (isinstance(data.rows, Origin) and not data.marks and data.form is Form.UNKNOWN)):
        data.become(data.derive(rows=over_all_passes(given.rows, machine), history=given.history))
    update(data, _written(data, row_key, column_key, given or value, site.at(site.statement), machine))


def update(data: Data, changed: Data) -> None:
    """Change a table in place, and the frame that it is a column of."""
    frame, name = data.view_of, data.name
    data.become(changed)
    if frame is not None:
        data.view_of = frame
        added = without_columns(changed.marks)
        frame.become(frame.with_columns({name: changed.marks}) if name else frame.marked(added))


def _written(
    data: Data, row_key: Value | None, column_key: Value | None, value: Value, site: Site, machine: Machine
) -> Data:
    aligned = isinstance(value, Data) and (
        value.rows is data.rows or (row_key is not None and related(value.rows, data.rows))
    )
    marks = value.marks if aligned or not isinstance(value, Data) else without_columns(value.marks)
    history = value.history if isinstance(value, Data) and value.rows is data.rows else NO_MARKS
    marks |= frozenset(of_type(machine.guards, Learned))
    names = texts_of(column_key)
    if row_key is not None:
        marks |= frozenset(of_type(row_key.marks, Learned))
    if names is None:
        # Columns that the table already has are mostly rewritten from themselves.
        added = marks - data.marks if isinstance(column_key, ColumnList) else marks
        changed = data.marked(without_columns(added), history=data.history | history)
        return changed.derive(form=Form.FRAME) if isinstance(column_key, ColumnList) else changed
    columns = {}
    for name in names:
        own = marks
        if isinstance(value, Data) and aligned and len(names) > 1:
            own = value.columns.get(name) or without_columns(marks)
        if row_key is not None:
            # A column that is filled with constants, mask by mask, is computed from the masks.
            is_label = isinstance(value, Const) and Column(name) not in data.marks_in(name)
            own = (own | row_key.marks if is_label else without_columns(own)) | data.marks_in(name)
        columns[name] = stored_as(name, own, site)
        history |= sampling.entity_evidence(machine, name, value, site)
    return data.with_columns(columns, history)


def over_all_passes(rows: Rows, machine: Machine) -> Rows:
    """The rows that a loop collects, given those that it takes on one pass."""
    parent = rows.parent
    if not isinstance(rows, Window) or parent is None:
        return rows
    loop = next((s for s in rows.low.symbols if isinstance(s, Loop) and s in machine.loops), None)
    if loop is None:
        return parent if any(isinstance(s, tuple) for s in rows.low.symbols) and machine.loops else rows
    if loop.bounds is None:
        return parent
    low, high = loop.bounds
    # The first and last few rows, which a window or a horizon leaves out, make no split.
    starts_late = any(not isinstance(symbol, Loop) for symbol in low.symbols) and rows.size != low and _is_count(low)
    to_the_end = parent.size.minus(high).symbols == [] or set(parent.size.symbols) <= set(high.symbols)
    return parent.between(low if starts_late else None, None if to_the_end and parent.size.terms else high)


def _is_count(size: Size) -> bool:
    """Whether it is derived from a number of rows, as a split point is and a window length is not."""
    return any(
        isinstance(symbol, Rows)
        or (isinstance(symbol, tuple) and any(isinstance(p, Size) and _is_count(p) for p in symbol))
        for symbol in size.symbols
    )
