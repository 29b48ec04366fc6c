"""Shuffling, and resampling by hand: drawing from a class, and adding copies of rows."""

from leakcheck.catalog import Kind
from leakcheck.flow.data import Data, Form, Whole, as_data
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import is_entity
from leakcheck.flow.rows import Drawn, Masked, Origin, Rows, Split, within
from leakcheck.flow.trace import NO_MARKS, Divided, Flag, Grouped, Marks, Resampled, Shuffled, Site
from leakcheck.flow.values import NONE, Call, Range, Scalar, Seq, Value, constant, is_set


def class_column(rows: Rows) -> str | None:
    """The column by whose value the rows were picked: "" if it has no name, None if they weren't picked so."""
    return rows.condition.equals if isinstance(rows, Masked) else None


def counted_rows(value: Value | None) -> Rows | None:
    """The rows whose number a value is."""
    size = value.size if isinstance(value, Scalar) else value.high if isinstance(value, Range) else None
    return next((s for s in size.symbols if isinstance(s, Rows) and s.size == size), None) if size else None


def draw(machine: Machine, tables: list[Data], call: Call, label: str, *, replace: bool, by_count: bool) -> list[Data]:
    """Sample rows: a plain subsample is one side of a split, and anything else changes what the rows are."""
    first = tables[0]
    column = class_column(first.rows)
    event: Resampled | Divided
    rows: Rows
    if replace or (column is not None and by_count):
        event = Resampled(call.site, machine.now(), label, first, copies=replace)
        event.by_column, event.call = column, call
        rows = Drawn(first.rows)
    else:
        event = Divided(call.site, machine.now(), first)
        seed = call.keywords.get("random_state")
        key = tuple(value.fingerprint for value in call.values) if seed and seed is not NONE else event
        split = Split(("sample", key))
        rows = first.rows.side(split, 0)
        event.at_random, event.call, event.parts = True, call, [rows, first.rows.side(split, 1)]
    return [table.after(event, rows=rows, is_index=table.is_index) for table in tables]


def shuffled(machine: Machine, tables: list[Data], call: Call) -> list[Data]:
    event, rows = Shuffled(call.site, machine.now()), Drawn(tables[0].rows)
    return [table.after(event, rows=rows, is_index=table.is_index, pair=table.pair) for table in tables]


@Machine.table_methods.on("sample")
def _sample(machine: Machine, data: Data, name: str, call: Call) -> Value:
    fraction, replace = call.get(1, "frac", "fraction"), is_set(call.get(2, "replace", "with_replacement"))
    if constant(fraction) == 1 and not replace:
        return shuffled(machine, [data], call)[0]
    return draw(machine, [data], call, "`sample`", replace=replace, by_count=fraction is None)[0]


@Machine.functions.on(Kind.RESAMPLE)
def _resample(machine: Machine, name: str, call: Call) -> Value:
    tables = [data for value in call.args if (data := as_data(value))]
    if not tables:
        return Data()
    replace = constant(call.keywords.get("replace")) is not False
    drawn = draw(machine, tables, call, "`resample`", replace=replace, by_count=True)
    return drawn[0] if len(drawn) == 1 else Seq(list(drawn))


@Machine.functions.on("any.choice")
def _choice(machine: Machine, name: str, call: Call) -> Value:
    source = call.get(0, "a")
    rows = counted_rows(source)
    data = Data(rows, is_index=True, form=Form.ARRAY) if rows else as_data(source)
    if data is None or not data.is_index or call.get(1, "size") is None:
        return Data()
    replace = constant(call.get(2, "replace")) is not False and class_column(data.rows) is not None
    return draw(machine, [data], call, "`choice`", replace=replace, by_count=True)[0]


@Machine.functions.on(Kind.SHUFFLE, "any.permutation any.randperm any.shuffle")
def _shuffle(machine: Machine, name: str, call: Call) -> Value:
    tables = [data for value in call.args if (data := as_data(value))]
    if not tables:
        tables = [Data(counted_rows(call.get(0)) or Origin(), is_index=True, form=Form.ARRAY, whole=Whole.NONE)]
    results = shuffled(machine, tables, call)
    if name.endswith("random.shuffle") and call.args and isinstance(call.args[0], Data):
        call.args[0].become(results[0])
    return results[0] if len(results) == 1 else Seq(list(results))


def with_copies(machine: Machine, stacked: Data, parts: list[Data], site: Site) -> Data:
    """Note it if a table is stacked on a version of itself, or on one of its own classes."""
    for position, part in enumerate(parts[:50]):
        for other in parts[:position]:
            small, large = (part, other) if within(part.rows, other.rows) else (other, part)
            is_version = small.stem == large.stem and not small.single and not small.is_blank
            is_class = class_column(small.rows) is not None and small.rows.parent is large.rows
            if is_version and (small.rows is large.rows or is_class) and small.name is None:
                event = Resampled(site, machine.now(), "stacking", small, copies=True)
                event.by_column = class_column(small.rows)
                return stacked.after(event, rows=Drawn(stacked.rows))
    return stacked


def notice_copies(machine: Machine, sequence: Seq, row: Data, site: Site) -> None:
    """Note it if a loop over rows appends two versions of the same row to one list."""
    now = machine.now()
    if not row.single or row.loop is None or (sequence.created and row.loop in sequence.created.loops):
        return
    for earlier, when in sequence.appended:
        is_version = earlier.loop is row.loop and earlier.stem == row.stem and earlier.content is not row.content
        if is_version and when.can_precede(now) and not sequence.history:
            sequence.history |= {Resampled(site, now, "augmentation", row.derive(single=False), copies=True)}
    sequence.appended = [*sequence.appended[-8:], (row, now)]


@Machine.functions.on("any.repeat any.tile")
def _repeat(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0))
    if data is not None and constant(call.get(2, "axis")) == 0 and not data.single and data.name is None:
        event = Resampled(call.site, machine.now(), "`repeat`", data, copies=True)
        return data.after(event, rows=Drawn(data.rows))
    if data is not None and call.get(2, "axis") is not None:
        return data.derive()
    return Data(rest=frozenset({Flag.REPEATED}), form=Form.ARRAY, whole=Whole.NONE)


def entity_evidence(machine: Machine, column: str, value: Value, site: Site) -> Marks:
    """An entity's id whose values the code repeats shows that rows come in groups."""
    if Flag.REPEATED in value.marks and is_entity(column):
        return frozenset({Grouped(site, machine.now(), column)})
    return NO_MARKS
