"""Functions that build tables: constructors, concatenation, and NumPy's element-wise choices."""

from leakcheck.flow import indexing, operators, sampling
from leakcheck.flow.column_lists import ColumnList
from leakcheck.flow.data import Data, Form, Whole, as_data, leading, stack, stored_as, without_columns
from leakcheck.flow.iteration import Zipped
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Condition, Origin
from leakcheck.flow.sizes import ZERO
from leakcheck.flow.tables import along_columns
from leakcheck.flow.trace import NO_MARKS, Flag, Learned, Marks, Ordered, of_type
from leakcheck.flow.values import (
    NONE,
    Call,
    Cut,
    Mapping,
    Range,
    Ref,
    Scalar,
    Seq,
    Value,
    marks_of,
    text_of,
    texts_of,
)

on = Machine.functions.on


@on("any.array any.asarray any.tensor any.as_tensor any.from_numpy any.Tensor any.FloatTensor any.LongTensor")
@on("any.csr_matrix any.convert_to_tensor any.matrix any.float32 any.float64 any.Series")
def _array(machine: Machine, name: str, call: Call) -> Value:
    source = call.get(0, "data", "object") or NONE
    data = as_data(source)
    if data is None:
        if isinstance(source, ColumnList | Range) or source.marks:
            return source if isinstance(source, ColumnList | Range) else Scalar(source.marks)
        data = machine.unknown_data(source)
    if name.endswith("Series"):
        return _indexed(machine, data.rebuilt("frame", form=Form.SERIES), call)
    return data.rebuilt("array", form=Form.ARRAY)


@on("any.DataFrame any.from_dict any.from_records")
def _frame(machine: Machine, name: str, call: Call) -> Value:
    source, names = call.get(0, "data"), texts_of(call.get(2, "columns"))
    if source is None or (isinstance(source, Seq) and not source.items):
        return Data(form=Form.FRAME, is_blank=True, whole=Whole.NONE)
    columns = _columns_of(source, names)
    if columns is not None:
        tables = [data for values in columns.values() for value in values if (data := as_data(value))]
        is_ranking = any(of_type(marks_of(values), Learned) for values in columns.values())
        lead = leading(*tables) if tables else Data(Origin(is_summary=is_ranking))
        frame = lead.select([], single=False, loop=None, variable=None)
        marks: dict[str, Marks] = {key: stored_as(key, marks_of(values), call.site) for key, values in columns.items()}
        history = NO_MARKS.union(*[table.history for table in tables if table.rows is lead.rows])
        for key, values in columns.items():
            history |= sampling.entity_evidence(machine, key, values[0], call.site)
        return _indexed(machine, frame.with_columns(marks, history), call)
    data = as_data(source)
    if data is None:
        if source.marks:
            return Scalar(source.marks)
        data = machine.unknown_data(source)
    frame = data.rebuilt("frame", form=Form.FRAME)
    given = call.get(2, "columns")
    if given is not None and not isinstance(given, ColumnList) and set(names or [""]) != set(data.columns):
        same_values = frame.content
        frame = frame.holding(without_columns(data.marks), content=same_values, sure=data.sure, whole=Whole.NONE)
    elif data.whole is Whole.NONE and not data.columns:
        frame.rest = without_columns(data.marks)
    return _indexed(machine, frame, call)


def _columns_of(source: Value, names: list[str] | None) -> dict[str, list[Value]] | None:
    """The values of each column, for a dict of columns or a list of records."""
    records = (
        source.items if isinstance(source, Seq) else [Seq(source.parts)] if isinstance(source, Zipped) else [source]
    )
    columns: dict[str, list[Value]] = {}
    for record in records:
        if isinstance(record, Mapping) and record.entries and not record.others.items:
            if any(isinstance(value, Mapping) for value in record.entries.values()):
                return None
            fields = [(str(key), value) for key, value in record.entries.items()]
        elif isinstance(record, Seq) and names and record.exact and len(record.items) == len(names):
            fields = list(zip(names, record.items, strict=True))
        else:
            return None
        for key, value in fields:
            columns.setdefault(key, []).append(value)
    return columns


def _indexed(machine: Machine, data: Data, call: Call) -> Data:
    if Flag.DATE in call.keywords.get("index", NONE).marks:
        data.history |= {Ordered(call.site, machine.now())}
    return data


@on("any.zeros any.ones any.empty any.full any.zeros_like any.ones_like any.empty_like any.ndarray")
def _blank(machine: Machine, name: str, call: Call) -> Value:
    return Data(form=Form.ARRAY, is_blank=True, whole=Whole.NONE)


@on("any.arange any.linspace any.logspace")
def _positions(machine: Machine, name: str, call: Call) -> Value:
    rows = sampling.counted_rows(call.args[-1]) if name.endswith("arange") and 0 < len(call.args) < 3 else None
    if rows is not None and (len(call.args) == 1 or operators.size_of(call.args[0]) == ZERO):
        return Data(rows, form=Form.ARRAY, is_index=True, whole=Whole.NONE)
    return Data(form=Form.ARRAY, is_index=name.endswith("arange"), whole=Whole.NONE)


@on("any.concat any.concatenate any.cat any.vstack any.row_stack any.hstack any.column_stack any.stack any.append")
@on("any.dstack any.ConcatDataset")
def _concatenate(machine: Machine, name: str, call: Call) -> Value:
    function = name.rpartition(".")[2]
    source = Seq(call.args[:2]) if function == "append" else call.get(0, "objs", "tensors") or NONE
    items = source.items if isinstance(source, Seq) else [source]
    parts = [data for item in items if (data := as_data(item))]
    if not parts:
        return Scalar(source.marks)
    same_rows = len({part.rows for part in parts if not part.is_blank and not part.is_summary}) <= 1
    sideways = function in ("column_stack", "dstack") or along_columns(call, 2 if function == "append" else 1)
    sideways |= text_of(call.keywords.get("how")) == "horizontal" or (function in ("hstack", "stack") and same_rows)
    form = Form.FRAME if function == "concat" else Form.ARRAY
    if sideways:
        joined = parts[0]
        for part in parts[1:]:
            joined = joined.beside(part)
        return joined.marked(marks_of(item for item in items if isinstance(item, Scalar)), form=form, stem=object())
    if isinstance(source, Seq) and all(part.single for part in parts) and not source.exact:
        return (as_data(source) or parts[0]).derive(form=form)
    form = Form.SERIES if all(part.form is Form.SERIES for part in parts) and form is Form.FRAME else form
    stacked = sampling.with_copies(machine, stack(parts), parts, call.site)
    return stacked.derive(form=form, is_index=stacked.is_index, single=False, variable=None)


@Machine.table_methods.on("append _append vstack")
def _append(machine: Machine, data: Data, name: str, call: Call) -> Value:
    added = call.get(0, "other") or NONE
    if isinstance(added, Mapping) and not as_data(added):
        fields = {str(key): data.columns.get(str(key), NO_MARKS) | value.marks for key, value in added.entries.items()}
        return data.with_columns(fields)
    return _concatenate(
        machine, "concat", call.with_args(Seq([data, *(added.items if isinstance(added, Seq) else [added])]))
    )


@on("any.split any.array_split")
def _split_at(machine: Machine, name: str, call: Call) -> Value:
    data, points = as_data(call.get(0)), call.get(1)
    if data is None or not isinstance(points, Seq) or along_columns(call, 2):
        return data.vague() if data else Scalar()
    bounds = zip([None, *points.items], [*points.items, None], strict=True)
    return Seq([indexing.pick_rows(machine, data, Cut(low, high), call.site) for low, high in bounds])


@on("any.where any.select any.flatnonzero any.nonzero any.argwhere")
def _where(machine: Machine, name: str, call: Call) -> Value:
    values = [item for value in call.values for item in (value.items if isinstance(value, Seq) else [value])]
    test = values[0] if values else NONE
    if not isinstance(test, Data):
        return Scalar(marks_of(values))
    if len(values) > 1:
        main = next((value for value in values[:0:-1] if isinstance(value, Data)), test)
        return operators.combine([main, *values]).derive(computed=True, shaped_at=None)
    rows = test.rows.where(test.condition or Condition(test.content))
    positions = test.holding(without_columns(test.marks), rows=rows, is_index=True, form=Form.ARRAY)
    return Seq([positions]) if name.endswith((".where", ".nonzero")) else positions


@on("any.get_dummies")
def _dummies(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0, "data"))
    if data is None:
        return Scalar()
    encoded = texts_of(call.keywords.get("columns"))
    if data.form is Form.SERIES:
        return data.holding(without_columns(data.marks), form=Form.FRAME)
    if encoded is None:
        # Text columns, which may include the target, get new names. So nothing is sure of the unnamed ones.
        return data.derive(form=Form.FRAME, whole=Whole.NUMERIC if data.whole is Whole.ALL else data.whole)
    dummies = {f"{column}_*": without_columns(data.marks_in(column)) for column in encoded}
    return data.drop(encoded).with_columns(dummies)


@on("any.merge any.merge_asof")
def _merge(machine: Machine, name: str, call: Call) -> Value:
    left, right = call.get(0, "left") or NONE, call.get(1, "right") or NONE
    table = as_data(left)
    if table is None:
        return as_data(right) or Scalar(left.marks | right.marks)
    return machine.method(table, "merge", Call(call.site, [right], call.keywords))


@on("any.crosstab")
def _crosstab(machine: Machine, name: str, call: Call) -> Value:
    return machine.call(Ref("sklearn.confusion_matrix"), call)
