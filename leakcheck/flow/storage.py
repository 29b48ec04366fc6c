"""Files: what is read, what is saved and loaded again, and held-out parts that leave the program."""

from collections.abc import Iterator

from leakcheck.catalog import Kind
from leakcheck.flow.data import Data, Form, loops_in
from leakcheck.flow.machine import Machine
from leakcheck.flow.naming import is_date, role_of_file
from leakcheck.flow.rows import Origin, Role
from leakcheck.flow.trace import Divided, Flag, How, Ordered, Prediction, Score, Site, of_type
from leakcheck.flow.values import NONE, Call, Mapping, Seq, Value, is_set, text_of, texts_of

on = Machine.functions.on


def _key(path: Value | None) -> object:
    text = text_of(path)
    if text is not None:
        return repr(text.replace("\\", "/").removeprefix("./").removesuffix(".npy").removesuffix(".npz"))
    return path.stem if isinstance(path, Data) else path and path.fingerprint


def _frozen(value: Value) -> Value:
    if isinstance(value, Seq):
        return Seq([item.derive() if isinstance(item, Data) else item for item in value.items], exact=value.exact)
    return value.derive() if isinstance(value, Data) else value


def save(machine: Machine, path: Value | None, value: Value, site: Site) -> None:
    machine.files[_key(path)] = _frozen(value)
    export(machine, value, site)


@on(Kind.SAVE)
def _save(machine: Machine, name: str, call: Call) -> Value:
    if name.startswith("numpy"):
        path, value = call.get(0, "file", "fname"), call.get(1, "arr", "X") or NONE
        if "savez" in name:
            value = Mapping({f"arr_{n}": array for n, array in enumerate(call.args[1:])} | call.keywords)
    else:
        value, path = call.get(0, "value", "obj") or NONE, call.get(1, "filename", "file", "f")
    save(machine, path, value, call.site)
    return NONE


@Machine.table_methods.on("to_csv to_parquet to_pickle to_feather to_excel to_hdf to_json write_csv write_parquet")
def _write(machine: Machine, data: Data, name: str, call: Call) -> Value:
    save(machine, call.get(0, "path", "path_or_buf"), data, call.site)
    return NONE


@on(Kind.READ, Kind.READ_SERIES, Kind.LOAD)
def _read(machine: Machine, name: str, call: Call) -> Value:
    kind = machine.catalog.kind(name)
    path = call.get(0, "filepath_or_buffer", "path", "file", "filename", "filepath", "io", "source")
    saved = machine.files.get(_key(path)) if path else None
    if saved is not None:
        return saved.derive(form=Form.FRAME) if isinstance(saved, Data) and kind is Kind.READ else _frozen(saved)
    if isinstance(path, Data) and path.single:
        return path.holding(frozenset(), form=Form.UNKNOWN)
    key = _key(path), call.keywords.get("sheet_name", NONE).fingerprint, path and loops_in(path)
    role = role_of_file(text_of(path) or "") or (path.rows.role if isinstance(path, Data) else None)
    if kind is Kind.READ_SERIES:
        key = tuple(value.fingerprint for value in call.values)  # type: ignore[assignment]
    data = machine.origins.setdefault(key, Data(Origin(role))).derive(
        form=Form.UNKNOWN if kind is Kind.LOAD else Form.FRAME
    )
    dated = is_set(call.keywords.get("parse_dates")) or is_date(text_of(call.keywords.get("index_col")) or "")
    if dated or kind is Kind.READ_SERIES:
        dates = texts_of(call.keywords.get("parse_dates")) or []
        data = data.with_columns({column: data.marks_in(column) | {Flag.DATE} for column in dates})
        data = data.after(Ordered(call.site, machine.now()))
    return data


def export(machine: Machine, value: Value, site: Site) -> None:
    """A held-out part that is saved or returned is there for other code to score."""
    for data in _tables(value, 0):
        part = data.rows.part
        is_held = part is not None and part.role is not Role.TRAIN and part.parent is not None
        if is_held and of_type(data.history, Divided) and not of_type(data.marks, Prediction) and data.name is None:
            machine.trace.scores.append(Score(site, machine.now(), How.EXPORT, "", data))


def _tables(value: Value, depth: int) -> Iterator[Data]:
    if isinstance(value, Data):
        yield value
    elif isinstance(value, Seq | Mapping) and depth < 3:
        for item in value.items if isinstance(value, Seq) else value.values:
            yield from _tables(item, depth + 1)
