"""`groupby`, and what is computed for each group."""

from leakcheck.flow import statistics
from leakcheck.flow.data import Data, Whole
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import is_entity
from leakcheck.flow.rows import Condition, Origin
from leakcheck.flow.trace import Grouped, Marks, Resampled, of_type
from leakcheck.flow.values import Call, Function, Mapping, Seq, Value, text_of, texts_of

LABELS = statistics.LABELS | {"size": "frequency", "count": "frequency", "len": "frequency", "sum": "sum"}
ROW_BY_ROW = frozenset(
    "shift diff pct_change rolling expanding ewm ffill bfill fillna cumsum cumcount cummax rank head tail "
    "interpolate ngroup filter".split()
)


class Groups(Value):
    def __init__(self, data: Data, keys: list[str]) -> None:
        self.data = data
        self.keys = keys


@Machine.table_methods.on("groupby group_by pivot_table")
def _group(machine: Machine, data: Data, name: str, call: Call) -> Value:
    by = call.get(None if name == "pivot_table" else 0, "by", "index")
    keys = texts_of(by) or ([by.name] if isinstance(by, Data) and by.name else [])
    if len(keys) == 1 and is_entity(keys[0]):
        data.history |= {Grouped(call.site, machine.now(), keys[0])}
    groups = Groups(data.derive(), keys)
    return _method(machine, groups, "mean", call) if name == "pivot_table" else groups


@Machine.attributes.on(Groups)
def _column(machine: Machine, groups: Groups, name: str) -> Value:
    return Groups(groups.data.column(name), groups.keys)


@Machine.methods.on(Groups)
def _method(machine: Machine, groups: Groups, name: str, call: Call) -> Value:
    data, argument = groups.data, call.get(0, "func")
    if name == "__getitem__":
        names = texts_of(argument)
        picked = data.column(names[0]) if text_of(argument) and names else data.select(names) if names else data.vague()
        return Groups(picked, groups.keys)
    if name in ROW_BY_ROW:
        return machine.method(data, name, call)
    if name == "sample":
        return machine.method(_one_group(groups), name, call)
    if name in ("transform", "apply") and isinstance(argument, Function):
        result = machine.call(argument, call.with_args(_one_group(groups) if name == "apply" else data))
        if isinstance(result, Data):
            return result if of_type(result.history - data.history, Resampled) else result.derive(rows=data.rows)
        marks = result.marks
    else:
        marks = _aggregate(machine, groups, name, call)
    if name == "transform":
        return data.holding(marks, form=data.form)
    # One row for each group: a data set of its own, which leaks only when it is mapped back onto the rows.
    return Data(Origin(is_summary=True), rest=marks, form=data.form, whole=Whole.NONE)


def _one_group(groups: Groups) -> Data:
    condition = Condition(groups, equals=groups.keys[0] if groups.keys else "")
    return groups.data.derive(rows=groups.data.rows.where(condition))


def _aggregate(machine: Machine, groups: Groups, name: str, call: Call) -> Marks:
    functions = [name] if name not in ("agg", "aggregate", "transform") else _function_names(Seq(call.values))
    label = next((LABELS[function] for function in functions if function in LABELS), None)
    if label is None or groups.data.single:
        return statistics.carried(groups.data)
    learned = statistics.statistic(machine, groups.data, f"group {label}", call)
    learned.per_group = True
    learned.about = frozenset(groups.keys) | (frozenset() if label == "frequency" else learned.about)
    return statistics.carried(groups.data) | {learned}


def _function_names(value: Value) -> list[str]:
    if isinstance(value, Seq | Mapping):
        items = value.items if isinstance(value, Seq) else value.values
        return [name for item in items if item is not value for name in _function_names(item)]
    return [text_of(value) or str(value.fingerprint).rpartition(".")[2]]
