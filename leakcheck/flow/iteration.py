"""What a loop over each kind of value yields."""

from leakcheck.flow.column_lists import ColumnList
from leakcheck.flow.data import Data, Form, as_data
from leakcheck.flow.grouping import Groups
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Condition
from leakcheck.flow.sizes import ZERO, Size
from leakcheck.flow.splitting import Folds
from leakcheck.flow.trace import Loop
from leakcheck.flow.values import Const, Instance, Mapping, Range, Ref, Scalar, Seq, Value, text_of

MAX_UNROLLED = 24
MAX_UNROLLED_NAMES = 80
MAX_NESTED_PASSES = 200


class Zipped(Value):
    def __init__(self, parts: list[Value]) -> None:
        self.parts = parts


class Counter(Value):
    """The numbers of `enumerate`."""


def elements(machine: Machine, iterable: Value, loop: Loop) -> tuple[list[Value], bool]:
    """The elements, and whether each is one pass. If not, each stands for any number of passes."""
    varying = frozenset({loop})
    if isinstance(iterable, Mapping):
        keys = Seq([Const(key) for key in iterable.entries], exact=not iterable.others.items)
        keys.items += [Scalar(iterable.others.extra, is_item=True)] * (not keys.exact)
        iterable = keys
    if isinstance(iterable, Seq):
        return _items(machine, iterable, loop)
    if isinstance(iterable, Zipped):
        return _zipped(machine, iterable, loop)
    if isinstance(iterable, Range):
        loop.bounds, loop.step = (iterable.low, iterable.high), iterable.step
        return [Scalar(varying, Size.of(loop), is_item=True)], False
    if isinstance(iterable, Folds):
        loop.over_folds = iterable.many
        return [iterable.indices()], False
    if isinstance(iterable, Groups):
        rows = iterable.data.rows.where(Condition(loop, equals=next(iter(iterable.keys), None)))
        return [Seq([Scalar(varying, is_item=True), iterable.data.derive(rows=rows, loop=loop)])], False
    if isinstance(iterable, Ref | Instance):
        iterable = as_data(iterable) or machine.unknown_data(iterable)
    if isinstance(iterable, Data) and iterable.form is not Form.FRAME:
        return [row_of(machine, iterable, loop)], False
    marks = iterable.marks if isinstance(iterable, Scalar | ColumnList) else frozenset()
    return [Scalar(marks | varying, Size.of(loop), is_item=True)], False


def row_of(machine: Machine, data: Data, loop: Loop) -> Value:
    if data.pair:
        return Seq([row_of(machine, part, loop) for part in data.pair])
    return data.one_row(machine.now().order, loop=loop, is_index=data.is_index, variable=None)


def _items(machine: Machine, sequence: Seq, loop: Loop) -> tuple[list[Value], bool]:
    items, varying = sequence.items, frozenset({loop})
    names = all(text_of(item) is not None for item in items)
    room = min(MAX_UNROLLED_NAMES if names else MAX_UNROLLED, max(MAX_NESTED_PASSES // machine.passes, 1))
    plain = all(isinstance(item, Const | Scalar) for item in items)
    if sequence.exact and len(items) <= room and (names or not plain):
        return list(items), True
    if plain:
        return [Scalar(sequence.marks | varying, Size.of(loop), is_item=True)], False
    rows = None if sequence.exact else as_data(sequence)
    if rows and all(isinstance(item, Data) and item.single for item in items):
        return [row_of(machine, rows, loop)], False
    return items[:room] if sequence.exact else [join(machine, items)] if len(items) > room else list(items), False


def _zipped(machine: Machine, zipped: Zipped, loop: Loop) -> tuple[list[Value], bool]:
    columns = [None if isinstance(part, Counter) else elements(machine, part, loop) for part in zipped.parts]
    known = [column for column in columns if column is not None]
    exact = all(is_exact for _, is_exact in known)
    count = (min if exact else max)((len(items) for items, _ in known), default=0)
    counted = next((part for part in zipped.parts if isinstance(part, Data)), None)
    if counted and loop.bounds is None:
        loop.bounds = ZERO, counted.rows.size

    def at(column: tuple[list[Value], bool] | None, position: int) -> Value:
        if column is None:
            return Const(position) if exact else Scalar(frozenset({loop}), Size.of(loop), is_item=True)
        return column[0][position % len(column[0])] if column[0] else Scalar()

    return [Seq([at(column, position) for column in columns]) for position in range(count)], exact
