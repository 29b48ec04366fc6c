"""Python's built-in functions, and the standard library's few that pass values on."""

from leakcheck.flow import choices, operators, statistics
from leakcheck.flow.column_lists import ColumnList
from leakcheck.flow.containers import append
from leakcheck.flow.data import Data, Form, as_data, without_columns
from leakcheck.flow.estimators import clone
from leakcheck.flow.iteration import Counter, Zipped, elements
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Machine
from leakcheck.flow.sizes import ZERO, Size
from leakcheck.flow.splitting import Folds
from leakcheck.flow.trace import Loop
from leakcheck.flow.values import (
    NONE,
    Call,
    Const,
    Estimator,
    Mapping,
    Range,
    Ref,
    Scalar,
    Seq,
    Value,
    marks_of,
    text_of,
)

on = Machine.functions.on


@on("builtins.len")
def _length(machine: Machine, name: str, call: Call) -> Value:
    value = call.get(0) or NONE
    if isinstance(value, Seq) and value.exact and value.items:
        return Const(len(value.items))
    data = as_data(value)
    if data is None:
        return Scalar(size=Size.of(("len", value)))
    return data.derive(stem=object()) if data.single else Scalar(size=data.rows.size)


@on("builtins.range any.trange")
def _range(machine: Machine, name: str, call: Call) -> Value:
    sizes = [operators.size_of(argument) for argument in call.args[:3]]
    return Range(*sizes) if len(sizes) > 1 else Range(ZERO, sizes[0]) if sizes else Scalar()


@on("builtins.zip any.product")
def _zip(machine: Machine, name: str, call: Call) -> Value:
    if call.spread and (rows := as_data(call.spread[0])):
        return rows.derive()
    return Zipped(call.args + call.spread)


@on("builtins.enumerate")
def _enumerate(machine: Machine, name: str, call: Call) -> Value:
    return Zipped([Counter(), *call.args[:1]])


@on("any.tqdm any.tqdm_notebook builtins.iter builtins.reversed builtins.open any.Path")
def _same(machine: Machine, name: str, call: Call) -> Value:
    return call.get(0, "iterable", "file") or Scalar()


@on("any.join")
def _join_paths(machine: Machine, name: str, call: Call) -> Value:
    if ".path." not in name:
        return Scalar(marks_of(call.values))
    return (
        Const("/".join(text_of(part) or "?" for part in call.args))
        if call.args and text_of(call.args[-1])
        else Scalar()
    )


@on("builtins.next")
def _next(machine: Machine, name: str, call: Call) -> Value:
    source = call.get(0) or NONE
    if isinstance(source, Folds):
        return source.only_first()
    return join(machine, elements(machine, source, Loop(call.site))[0][:1])


@on("builtins.list builtins.tuple builtins.set builtins.sorted builtins.frozenset")
def _collect(machine: Machine, name: str, call: Call) -> Value:
    source = call.get(0)
    if source is None:
        return Seq([], created=machine.now())
    if isinstance(source, Data):
        return ColumnList(source) if source.form is Form.FRAME else source.rebuilt("array")
    if isinstance(source, ColumnList):
        return ColumnList(source.data, source.chosen_by)
    if isinstance(source, Zipped | Mapping):
        source = Seq(*(found := elements(machine, source, Loop(call.site)))[:1], exact=found[1])
    if not isinstance(source, Seq):
        return source
    copy = Seq(source.items[:], exact=source.exact and (name != "sorted" or not source.marks), created=machine.now())
    copy.extra, copy.history = source.extra, source.history
    if name == "sorted":
        copy.extra |= choices.ranking(_keys(machine, source, call))
    return copy


def _keys(machine: Machine, source: Value, call: Call) -> Value:
    """What `max`, `min` or `sorted` compares."""
    key = call.keywords.get("key")
    if key is None:
        return source
    items = elements(machine, source, Loop(call.site))[0]
    keys = Seq([machine.call(key, call.with_args(item)) for item in items])
    return keys if keys.marks else source


@on("builtins.max builtins.min")
def _extreme(machine: Machine, name: str, call: Call) -> Value:
    source = call.args[0] if len(call.args) == 1 else Seq(call.args)
    if isinstance(source, Data):
        return machine.method(source, name, call.with_args())
    items = elements(machine, source, Loop(call.site))[0]
    if "key" in call.keywords or any(isinstance(item, Seq) for item in items):
        keys = _keys(machine, source, call)
        choices.choose(machine, keys.marks, call.site)
        winner = join(machine, items)
        return Scalar(without_columns(keys.marks), is_item=True) if isinstance(winner, Scalar | Const) else winner
    if len(call.args) > 1 and any(isinstance(argument, Data) for argument in call.args):
        return operators.combine(call.args)
    return Scalar(without_columns(source.marks) | choices.best_of(source.marks))


@on("builtins.sum")
def _sum(machine: Machine, name: str, call: Call) -> Value:
    source = call.get(0) or NONE
    statistics.note_reduction(source, call)
    data = as_data(source)
    return machine.method(data, name, call.with_args()) if data else Scalar(source.marks)


@on("builtins.int builtins.float builtins.round builtins.abs builtins.str builtins.bool any.floor any.ceil")
def _convert(machine: Machine, name: str, call: Call) -> Value:
    value = call.get(0) or NONE
    if isinstance(value, Data):
        return value.derive()
    if isinstance(value, Const):
        if name == "int" and isinstance(value.value, int | float) and abs(value.value) < operators.MAX_CONSTANT:
            return Const(int(value.value))
        return Const(str(value.value)) if name == "str" else Scalar(size=Size.of((name, value.fingerprint)))
    return Scalar(value.marks, operators.size_of(value), is_item=isinstance(value, Scalar) and value.is_item)


@on("builtins.dict any.OrderedDict any.defaultdict")
def _dictionary(machine: Machine, name: str, call: Call) -> Value:
    mapping, source = Mapping(dict(call.keywords.items())), call.get(0)
    if isinstance(source, Ref):
        mapping.makes_lists = source.name == "list"
    elif isinstance(source, Mapping):
        mapping.entries = source.entries | mapping.entries
        mapping.others.items += source.others.items
    elif source is not None:
        for pair in elements(machine, source, Loop(call.site))[0]:
            both = pair.items if isinstance(pair, Seq) and len(pair.items) == 2 else [Scalar(), pair]
            machine.method(mapping, "__setitem__", call.with_args(*both))
    return mapping


@on("builtins.map builtins.filter")
def _map(machine: Machine, name: str, call: Call) -> Value:
    if len(call.args) < 2 or name == "filter":
        return call.args[-1] if call.args else Scalar()
    items, exact = elements(machine, call.args[1], Loop(call.site))
    mapped = Seq([], exact=exact, created=machine.now())
    for item in items:
        append(machine, mapped, machine.call(call.args[0], call.with_args(item)), call.site)
    return mapped


@on("builtins.getattr")
def _getattr(machine: Machine, name: str, call: Call) -> Value:
    attribute = text_of(call.get(1))
    return (
        machine.attribute(call.args[0], attribute) if attribute else Data(rest=without_columns(marks_of(call.args[1:])))
    )


@on("builtins.isinstance builtins.hasattr builtins.type builtins.repr builtins.input builtins.any builtins.all")
def _opaque(machine: Machine, name: str, call: Call) -> Value:
    return Scalar(marks_of(call.args) if name in ("any", "all") else frozenset())


@on("any.deepcopy any.copy")
def _copy(machine: Machine, name: str, call: Call) -> Value:
    value = call.get(0) or NONE
    if isinstance(value, Estimator):
        return clone(machine, value, fitted=True)
    return machine.method(value, "copy", call.with_args()) if isinstance(value, Data | Seq | Mapping) else value
