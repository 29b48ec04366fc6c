"""Methods of lists, dicts, strings and other values that have no rows."""

from leakcheck.flow import choices, networks, sampling, scoring, statistics, time_series
from leakcheck.flow.data import Data, as_data, tables_in, without_columns
from leakcheck.flow.indexing import over_all_passes
from leakcheck.flow.joining import join
from leakcheck.flow.machine import Machine
from leakcheck.flow.rows import Masked, Origin
from leakcheck.flow.trace import NO_MARKS, Site
from leakcheck.flow.values import NONE, Call, Const, Mapping, Scalar, Seq, Value, marks_of, text_of

MAX_ITEMS = 400
TEXT_METHODS = frozenset({"lower", "upper", "strip", "replace", "startswith", "endswith", "title"})


def append(machine: Machine, sequence: Seq, item: Value, site: Site) -> None:
    made_in = sequence.created.loops if sequence.created else machine.loops if sequence.items else ()
    repeats = any(loop not in made_in for loop in machine.loops)
    is_conditional = bool(machine.arms) and (sequence.created is None or sequence.created.arms != machine.arms)
    sequence.exact &= not repeats and not is_conditional
    sequence.extra |= without_columns(machine.guards)
    row = item if isinstance(item, Data) else as_data(item) if repeats else None
    if row is not None and repeats and _sums_up_a_group(machine, row, item):
        # One row for each group: a data set of its own, as after `groupby().agg()`.
        item = row.one_row(machine.now().order, rows=Origin(is_summary=True), history=NO_MARKS)
    elif row is not None and repeats:
        sampling.notice_copies(machine, sequence, row, site)
        rows = over_all_passes(row.rows, machine)
        if rows is not row.rows:
            # Slices that are as long as the loop's step don't overlap: they are batches.
            is_window = not row.single and all(loop.step != row.rows.size for loop in machine.loops)
            collected = time_series.window(machine, row, site) if is_window else row
            item = collected.one_row(machine.now().order, rows=rows, is_index=row.is_index)
    if len(sequence.items) < MAX_ITEMS:
        sequence.items.append(item)
    else:
        sequence.exact = False


def _sums_up_a_group(machine: Machine, row: Data, item: Value) -> bool:
    is_of_group = any(isinstance(r, Masked) and r.condition.key in machine.loops for r in (row.rows, row.rows.parent))
    return is_of_group and row.single and not isinstance(item, Data)


@Machine.methods.on(Seq)
def _sequence_method(machine: Machine, sequence: Seq, name: str, call: Call) -> Value:
    last = call.args[-1] if call.args else NONE
    if name in ("append", "add"):
        append(machine, sequence, last, call.site)
    elif name in ("extend", "update"):
        for item in last.items[:] if isinstance(last, Seq) else [last]:
            append(machine, sequence, item, call.site)
        sequence.exact &= isinstance(last, Seq) and last.exact
        sequence.extra |= last.extra if isinstance(last, Seq) else frozenset()
    elif name in ("insert", "__setitem__"):
        sequence.exact = False
        append(machine, sequence, last, call.site)
    elif name == "remove" and isinstance(last, Const) and not machine.guards:
        sequence.items = [item for item in sequence.items if item.fingerprint != last.fingerprint]
    elif name in ("pop", "remove", "sort", "reverse", "clear", "discard"):
        sequence.exact = False
        sequence.extra |= choices.ranking(sequence) if name == "sort" else without_columns(last.marks | machine.guards)
        if name == "pop":
            choices.take_first(machine, sequence, last if call.args else Const(-1), call.site)
            return join(machine, sequence.items)
    elif name == "copy":
        copy = Seq(sequence.items[:], exact=sequence.exact, created=machine.now())
        copy.extra, copy.history = sequence.extra, sequence.history
        return copy
    elif name == "index":
        choices.locate_best(machine, last, call.site)
        return Scalar(last.marks, is_item=True)
    elif data := as_data(sequence):
        return machine.method(data, name, call)
    else:
        return machine.method(Scalar(sequence.marks), name, call)
    return NONE


@Machine.methods.on(Mapping)
def _mapping_method(machine: Machine, mapping: Mapping, name: str, call: Call) -> Value:
    key, others = call.get(0), mapping.others
    unknown_key = Scalar(others.extra, is_item=True)
    if name == "items":
        pairs: list[Value] = [Seq([Const(key), value]) for key, value in mapping.entries.items()]
        return Seq(pairs + [Seq([unknown_key, value]) for value in others.items], exact=not others.items)
    if name == "keys":
        return Seq([*map(Const, mapping.entries), *[unknown_key][: len(others.items)]], exact=not others.items)
    if name == "values":
        return Seq(mapping.values, exact=not others.items)
    if name == "copy":
        copy = Mapping(dict(mapping.entries))
        copy.others.items += others.items
        return copy
    if name == "update":
        for source in call.args:
            mapping.entries |= source.entries if isinstance(source, Mapping) else {}
            others.items += source.others.items[:MAX_ITEMS] if isinstance(source, Mapping) else [source]
        mapping.entries.update(call.keywords.items())
    elif name in ("__setitem__", "setdefault") and key and len(call.args) == 2:
        if not isinstance(key, Const):
            others.extra |= without_columns(key.marks)
            others.items[MAX_ITEMS:] = []
            others.items.append(call.args[1])
        elif name == "__setitem__" or key.value not in mapping.entries:
            machine.store(mapping.entries, key.value, call.args[1])
        return mapping.entries[key.value] if isinstance(key, Const) else call.args[1]
    elif name in ("get", "pop") and isinstance(key, Const):
        return mapping.entries.get(key.value) or join(machine, others.items + call.args[1:])
    elif name in ("get", "pop"):
        return join(machine, mapping.values + call.args[1:])
    return Scalar(mapping.marks)


@Machine.methods.on(Const)
def _text_method(machine: Machine, value: Const, name: str, call: Call) -> Value:
    text, arguments = text_of(value), [text_of(argument) for argument in call.values]
    is_short = all(each is not None and len(each) < MAX_ITEMS for each in (text, *arguments))
    if text is not None and is_short and not call.keywords:
        if name == "format" and text.count("{") == text.count("{}") == len(arguments):
            return Const(text.replace("}", "}}").replace("{}}", "{}").format(*arguments))
        if name in TEXT_METHODS and len(arguments) == {"replace": 2, "startswith": 1, "endswith": 1}.get(name, 0):
            return Const(getattr(text, name)(*arguments))
    if name == "join" and (tables := tables_in(call)):
        return tables[0].derive(single=True)
    return Scalar(without_columns(marks_of(v for v in call.values if isinstance(v, Scalar))), is_item=True)


@Machine.methods.on(Scalar)
def _scalar_method(machine: Machine, value: Scalar, name: str, call: Call) -> Value:
    if name in scoring.ESTIMATOR_METHODS and tables_in(call):
        stand_in = machine.origins.setdefault(value, Data(rest=value.marks))
        return machine.method(stand_in, name, call)
    if name == "backward":
        networks.backward(machine, value, call)
    if picked := choices.pick(machine, value, name, call):
        return picked
    if name in statistics.REDUCTIONS:
        statistics.note_reduction(value, call)
    marks = value.marks | without_columns(marks_of(v for v in call.values if not isinstance(v, Data)))
    return Scalar(marks, value.size if name in ("item", "astype", "round") else None, is_item=value.is_item)


@Machine.attributes.on(Scalar)
def _scalar_attribute(machine: Machine, value: Scalar, name: str) -> Value:
    return value if name in ("loc", "iloc", "index", "values", "columns") else statistics.narrow(value, Const(name))
