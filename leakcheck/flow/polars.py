"""Polars expressions, such as `pl.col("age").fill_null(pl.col("age").median())`: code to run later on a frame."""

from leakcheck.flow import indexing
from leakcheck.flow.data import Data
from leakcheck.flow.machine import Machine
from leakcheck.flow.values import NONE, Call, Const, Deferred, Seq, Value, evaluated, text_of, texts_of


@Machine.functions.on("any.col any.exclude")
def _column(machine: Machine, name: str, call: Call) -> Value:
    key = call.args[0] if len(call.args) == 1 else Seq(call.args)
    if name.endswith("exclude"):
        return Deferred(lambda frame: machine.method(frame, "drop", Call(call.site, [], {"columns": key})))
    return Deferred(lambda frame: indexing.pick_columns(frame, key))


@Machine.methods.on(Deferred)
def _method(machine: Machine, expression: Deferred, name: str, call: Call) -> Value:
    def run(frame: Data) -> Value:
        value = expression.on(frame)
        if name == "over" and not isinstance(value, Data):
            return frame.holding(value.marks)
        if name == "alias" and (alias := text_of(call.get(0))):
            return frame.holding(frozenset(), name=alias, rest=None, columns={alias: value.marks})
        keywords = {key: evaluated(argument, frame) for key, argument in call.keywords.items()}
        return machine.method(value, name, Call(call.site, [evaluated(a, frame) for a in call.args], keywords))

    return Deferred(run)


@Machine.attributes.on(Deferred)
def _namespace(machine: Machine, expression: Deferred, name: str) -> Value:
    return expression


@Machine.table_methods.on("with_columns select")
def _with_columns(machine: Machine, frame: Data, name: str, call: Call) -> Value:
    items = [item for value in call.args for item in (value.items if isinstance(value, Seq) else [value])]
    if name == "select" and not any(isinstance(item, Deferred) for item in items):
        return indexing.pick_columns(frame, Seq(items) if texts_of(Seq(items)) is not None else call.get(0) or NONE)
    result = frame.select([]) if name == "select" else frame.derive()
    for item in items:
        value = evaluated(item, frame) if isinstance(item, Deferred) else indexing.pick_columns(frame, item)
        if isinstance(value, Data) and value.rest is None:
            result = result.with_columns(value.columns)
        else:
            result = (
                result.beside(value) if isinstance(value, Data) and name == "select" else result.marked(value.marks)
            )
    for column, item in call.keywords.items():
        indexing.write(machine, result, Const(column), evaluated(item, frame), call.site.node)
    return result


@Machine.table_methods.on("filter")
def _filter(machine: Machine, frame: Data, name: str, call: Call) -> Value:
    key = call.get(0, "items")
    if isinstance(key, Deferred | Data):
        return indexing.pick_rows(machine, frame, evaluated(key, frame), call.site)
    return indexing.pick_columns(frame, key or NONE)
