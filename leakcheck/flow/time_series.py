"""Signs of time order, and values that are read from earlier or later rows."""

from leakcheck.flow import operators
from leakcheck.flow.data import Data, Form, Whole, as_data, without_columns
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Drawn
from leakcheck.flow.trace import Column, Flag, Ordered, Shifted, Site, of_type
from leakcheck.flow.values import Call, Scalar, Value, is_set, marks_of, text_of


class Rolling(Value):
    """A window object, whose statistics stay row by row."""

    def __init__(self, data: Data) -> None:
        self.data = data


def moved(data: Data, event: Shifted) -> Data:
    """The values now come from other rows, so they are no longer this row's columns."""
    event.about = frozenset(column.name for column in of_type(data.marks, Column))
    columns = {name: without_columns(marks) | {event} for name, marks in data.columns.items()}
    rest = None if data.rest is None else without_columns(data.rest) | {event}
    return data.derive(columns=columns, rest=rest, whole=Whole.NONE, shaped_at=None, stem=object())


def window(machine: Machine, data: Data, site: Site) -> Data:
    return moved(data, Shifted(site, machine.now(), "sliding windows", ahead=False, in_time=True))


@Machine.table_methods.on("shift diff pct_change")
def _shift(machine: Machine, data: Data, name: str, call: Call) -> Value:
    periods = call.get(0, "periods", "n")
    ahead = periods is not None and operators.size_of(periods).is_negative
    if data.single or (data.form is Form.ARRAY and name == "diff"):
        return data.derive()
    event = Shifted(call.site, machine.now(), f"`{name}`", ahead=ahead, in_time=False)
    return moved(data, event) if name == "shift" else moved(data, event).derive(computed=True)


@Machine.table_methods.on("rolling expanding ewm rolling_mean rolling_std rolling_sum")
def _rolling(machine: Machine, data: Data, name: str, call: Call) -> Value:
    centred = is_set(call.keywords.get("center"))
    label = "a centred window" if centred else f"`{name}`"
    windowed = moved(data, Shifted(call.site, machine.now(), label, ahead=centred, in_time=False))
    return windowed if "_" in name else Rolling(windowed)


@Machine.methods.on(Rolling)
def _rolling_method(machine: Machine, rolling: Rolling, name: str, call: Call) -> Value:
    column = text_of(call.get(0)) if name == "__getitem__" else None
    return Rolling(rolling.data.column(column)) if column else rolling.data.derive()


@Machine.table_methods.on("bfill backfill backward_fill")
def _back_fill(machine: Machine, data: Data, name: str, call: Call) -> Value:
    event = Shifted(call.site, machine.now(), "back-filling", ahead=True, in_time=False)
    event.is_fill = True
    return data.marked({event})


@Machine.table_methods.on("resample asfreq")
def _new_frequency(machine: Machine, data: Data, name: str, call: Call) -> Value:
    regular = data.after(Ordered(call.site, machine.now()), rows=Drawn(data.rows))
    return Rolling(regular) if name == "resample" else regular


@Machine.functions.on("any.to_datetime any.date_range any.DatetimeIndex any.period_range any.bdate_range")
def _dates(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0, "arg"))
    if name.endswith("_range"):
        data = Data(form=Form.SERIES, whole=Whole.NONE)
    if data is None:
        return Scalar(frozenset({Flag.DATE}), operators.size_of(call.args[0]) if call.args else None)
    return data.marked({Flag.DATE}).after(Ordered(call.site, machine.now()))


@Machine.functions.on("any.sliding_window_view")
def _sliding_windows(machine: Machine, name: str, call: Call) -> Value:
    data = as_data(call.get(0))
    return window(machine, data, call.site) if data else Scalar(marks_of(call.values))
