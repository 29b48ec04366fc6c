"""Reading and writing files. What one part of a program saves, another may load."""

import os

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import Loop, has_marks, joined, loops_in
from leakcheck.domain.models import Model
from leakcheck.domain.tables import Form, Grain, Lost, Table, Whole
from leakcheck.domain.values import NONE, Call, Const, Dict, Scalar, Value, is_none, options_of, text_of
from leakcheck.interpreter import containers
from leakcheck.interpreter.joining import join
from leakcheck.libraries import folders, guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import exports
from leakcheck.libraries.learning.estimators import RELOADED
from leakcheck.libraries.python import options, records, scalars, strings
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table
from leakcheck.libraries.tables.names import column_keys
from leakcheck.workspace import source
from leakcheck.workspace.syntax import Site


class Handle(Special):
    """An open file."""

    def __init__(self, path: Value) -> None:
        self.path = path
        self._calls: dict[object, int] = {}

    def next_pickle(self, call: Call) -> Value:
        """A file may hold several, one after another. Each after the first is kept under a name of its own."""
        number, known = self._calls.setdefault(call.site, len(self._calls)), text_of(self.path)
        return Const(f"{known}#{number}") if number and known else self.path

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name in ("read", "readlines", "splitlines", "readline"):
            return (
                self
                if name == "read" and (text_of(self.path) or "").endswith(source.SETTINGS_SUFFIXES)
                else load(context, self.path, Form.UNKNOWN)
            )
        if (
            name in ("write", "writelines", "writerow", "writerows")
            and call.args
            and (table := as_table(context, call.args[0]))
            and table.is_data
        ):
            _write_rows(context, self.path, table, call.site)
        return NONE

    def element(self, context: Context, loop: Loop) -> Value:
        return context.py.semantics.element(load(context, self.path, Form.UNKNOWN), loop)

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return context.py.semantics.item(load(context, self.path, Form.OPAQUE), key, site)


def _write_rows(context: Context, path: Value, rows: Table, site: Site) -> None:
    """A file that is written line by line holds some of the rows that a loop goes through."""
    whole = replace(rows.some_columns(), grain=Grain.ALL, loop=None, sequence=Lost(), members=None)
    if has_marks(rows.node) or strings.absolute(context, path) is None:
        exports.export(context, replace(rows, grain=Grain.ALL), site)
    elif (role := scalars.role_in_path(context, path)) and role is not whole.rows.purpose:
        save(context, path, whole.with_rows(whole.rows.called(role, role)), site)
    else:
        save(context, path, whole, site)


def _path(value: Value) -> Value:
    return value.path if type(value) is Handle else value


def _path_of_object(args: Arguments) -> Value:
    file = args["path"]
    return file.next_pickle(args.call) if type(file) is Handle and "ickle" in args.qualified else _path(file)


def _key(context: Context, path: Value) -> object:
    return strings.absolute(context, path) or path.fingerprint


def _pattern(path: Value) -> object:
    """What the names of the files that a loop goes through have in common, as in `f"out/{subject}.npy"`."""
    if type(path) is not Scalar or not loops_in(path.node):
        return None
    known = [each.removesuffix(".npy") for each in path.text if isinstance(each, str)]
    return tuple(filter(None, known)) or None


def load(context: Context, path: Value, form: Form) -> Value:
    path = _path(path)
    if (
        type(path) is Table
        and path.rows.purpose is None
        and path.loop
        and form is Form.FRAME
        and (role := context.paths.roles.get(path.fingerprint))
    ):
        return context.source(path.fingerprint, role, form, path.loop)
    if type(path) is Table and path.is_data:
        # Each row names a file of its own.
        row = replace(
            path.some_columns(), form=form if form is not Form.OPAQUE else Form.UNKNOWN, sure=True, name=None, mask=None
        )
        return replace(row, origin=context.graph.symbol(path.origin, "contents"), whole=Whole.ALL)
    key = _key(context, path)
    saved = context.paths.saved.get(key) or context.paths.saved.get(_pattern(path))
    if saved is not None:
        return context.py.each([context.py.present(saved)], lambda each: _as_loaded(context, each, form, path))
    if isinstance(key, str):
        context.graph.loaded.add(key)
    table = context.source(key, scalars.role_in_path(context, path), form, joined(*loops_in(path.node)))
    context.paths.opened.add(table.rows)
    context.unknowns.made_at[table.fingerprint] = context.py.now()
    return table


def _as_loaded(context: Context, saved: Value, form: Form, path: Value) -> Value:
    copy = records.copied(context, saved)
    if type(copy) is Model:
        copy.slots[RELOADED] = Scalar(path.node)
    return replace(copy, form=form, variable=None) if type(copy) is Table and form is Form.FRAME else copy


def save(context: Context, path: Value, value: Value, site: Site, suffix: str = "") -> Value:
    path = _path(path)
    exports.export(context, value, site)
    if (table := as_table(context, value)) and table.rows.purpose is None and not has_marks(table.node):
        context.paths.prepared.append(table)
    key = _key(context, path)
    if isinstance(key, str):
        key += suffix if not key.endswith(suffix) else ""
        if any(type(each) is not Const and type(each) is not Scalar for each in options_of(value)):
            context.graph.saved.add(key)
    elif type(value) is Table and value.grain is Grain.ROW:
        return folders.save_row(context, path, value, site)
    else:
        key = _pattern(path) or key
    # A file outlives the run that wrote it, so an arm that the options exclude from this run may have written it too.
    copy, earlier = records.copied(context, value), context.paths.saved.get(key)
    condition = context.py.condition
    context.paths.saved[key] = (
        join([(condition, copy), (frozenset(), earlier)]) if earlier is not None and condition else copy
    )
    return NONE


def _read_table(context: Context, args: Arguments) -> Value:
    table = load(context, args["path"], Form.FRAME)
    index = text_of(args["index_col"])
    if type(table) is Table and (args.is_set("parse_dates") or (index and guesses.is_date(index))):
        (context.note if args.is_set("index_col") else context.note_dates)(table.rows, args.site)
    if type(table) is Table:
        context.note_hints(table, args.site)
    if type(table) is Table and any(map(args.is_set, ("skiprows", "nrows", "sheet_name", "key", "filters"))):
        table = replace(table, sequence=Lost())
    names = column_keys(args["usecols"])
    return table.select(names) if type(table) is Table and names else table


def read_series(context: Context, args: Arguments) -> Value:
    """A download of prices, in time order."""
    table = context.source((args.name, *[value.fingerprint for value in args.call.values]), None, Form.FRAME)
    context.note(table.rows, args.site)
    return table


def _load_object(context: Context, args: Arguments) -> Value:
    path = _path_of_object(args)
    name = text_of(path) or scalars.name_of(path)
    is_settings = args.qualified.startswith(("yaml", "toml", "ruamel")) or (
        args.qualified.startswith("json")
        and guesses.is_settings(os.path.splitext(name)[0].removesuffix("_path").removesuffix("_file"))
    )
    if is_settings:
        return options.read_settings(context, path)
    is_array = args.qualified.startswith(("numpy", "np")) and not name.endswith(".npz")
    return load(context, path, Form.UNKNOWN if is_array else Form.OPAQUE)


def _save_table(context: Context, table: Table, args: Arguments) -> Value:
    return Scalar() if is_none(args["path"]) else save(context, args["path"], table, args.site)


def _save_arrays(context: Context, args: Arguments) -> Value:
    entries = {**{f"arr_{n}": value for n, value in enumerate(args.rest)}, **args.call.keywords}
    named = Dict(
        {key: containers.under_key(context.py, Const(key), value, args.site) for key, value in entries.items()}
    )
    return save(context, args["path"], named, args.site, ".npz")


def _save(context: Context, args: Arguments) -> Value:
    return save(
        context,
        _path_of_object(args),
        args["value"],
        args.site,
        ".npy" if args.name == "save" and args.qualified.startswith("n") else "",
    )


def register(catalog: Catalog) -> None:
    readers = "read_csv read_table read_excel read_parquet read_feather read_json read_hdf read_sql read_sql_query "
    readers += "read_stata read_orc read_fwf read_ipc read_pickle scan_csv scan_parquet"
    catalog.function("pandas polars", readers, "filepath_or_buffer|path|io|source|sql|path_or_buf:path", _read_table)
    catalog.function("seaborn", "load_dataset", "name:path", _read_table)
    catalog.function(
        "builtins gzip codecs io h5py csv",
        "open File reader DictReader writer DictWriter",
        "file|filename|name:path",
        lambda context, args: Handle(_path(args["path"])),
    )
    catalog.topics.update(writerow="saves", writerows="saves")
    serialisers = "pickle _pickle cPickle dill cloudpickle joblib json torch"
    catalog.function(
        f"{serialisers} numpy yaml ruamel toml tomllib", "load", "file|filename|f|stream|fp:path", _load_object
    )
    catalog.function("yaml json", "safe_load full_load loads", "stream:path", _load_object)
    catalog.function("numpy scipy", "loadtxt genfromtxt fromfile loadmat load_npz", "fname|file:path", _load_object)
    catalog.function("sklearn", "joblib.load", "filename:path", _load_object)
    catalog.function("keras tensorflow", "load_model", "filepath:path", _load_object)
    catalog.function(serialisers, "dump", "obj|value:value, file|filename|fp:path", _save, "saves")
    catalog.function("sklearn torch", "joblib.dump torch.save", "obj|value:value, f|filename:path", _save, "saves")
    catalog.function("numpy scipy", "save savetxt save_npz", "file|fname:path, arr|X:value", _save, "saves")
    catalog.function("numpy", "savez savez_compressed", "file:path, *args", _save_arrays, "saves")
    writers = "to_csv to_parquet to_pickle to_feather to_excel to_json to_hdf write_csv write_parquet save_to_disk"
    catalog.method(writers, "path_or_buf|path|excel_writer|file:path", _save_table, "saves")
    catalog.function(
        "yfinance fix_yahoo_finance pandas_datareader quandl nsepy",
        "download DataReader get_data_yahoo get get_history Ticker",
        "",
        read_series,
    )
