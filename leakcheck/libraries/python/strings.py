"""Strings and paths. A `Path` is the string that it stands for."""

import os
from collections.abc import Sequence
from itertools import takewhile

from leakcheck.domain.conditions import Truth
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import blended
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import NONE, Call, Const, List, Scalar, Value, integer, lineage_of, text_of, tuple_of
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.python import scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table
from leakcheck.workspace.syntax import Site

PURE = frozenset(
    "lower upper strip lstrip rstrip title capitalize replace startswith endswith split rsplit "
    "removesuffix removeprefix zfill".split()
)
UNCHANGED = frozenset("resolve absolute expanduser as_posix encode decode".split())


def text(context: Context, pieces: Sequence[Value]) -> Value:
    """A string made of one row's values is itself a value of that row."""
    row = next((piece for piece in pieces if type(piece) is Table and piece.is_data), None)
    if row is not None and not context.py.is_showing:
        made = replace(
            row.shaped(blended(lineage_of(piece for piece in pieces if piece is not row))),
            origin=(row.origin, *[text_of(piece) for piece in pieces]),
        )
        context.paths.prefixes[made.fingerprint] = _start_of(context, pieces)
        context.paths.roles[made.fingerprint] = context.paths.roles.get(row.fingerprint) or guesses.role_of_path(
            "_".join(text_of(piece) or "" for piece in pieces)
        )
        return made
    return scalars.concatenated(context, pieces)


def known_start(context: Context, value: Value) -> str:
    """The text that a string begins with."""
    if type(value) is Table:
        return context.paths.prefixes.get(value.fingerprint, "")
    first = value.text[0] if type(value) is Scalar and value.text else None
    return text_of(value) or (first if isinstance(first, str) else text_of(first or NONE) or "")


def _start_of(context: Context, pieces: Sequence[Value]) -> str:
    known = list(takewhile(text_of, pieces))
    return "".join(known_start(context, piece) for piece in pieces[: len(known) + 1])


def joined_path(context: Context, parts: Sequence[Value]) -> Value:
    start = max((n for n, part in enumerate(parts) if (text_of(part) or "").startswith("/")), default=0)
    return text(context, [piece for part in parts[start:] for piece in (Const("/"), part)][1:] or [Const(".")])


def _like(value: Value, result: str) -> Value:
    """A known string stays one. An option's default changes with it."""
    return (
        Const(result)
        if type(value) is Const
        else Scalar(
            value.node, (value.fingerprint, result), default=result, name=scalars.name_of(value), text=(result,)
        )
    )


def parent(value: Value, levels: int = 1) -> Value:
    path = text_of(value)
    if path is None:
        return Scalar(value.node, (value.fingerprint, levels))
    return _like(value, os.path.normpath(os.path.join(path, *[".."] * min(levels, 20))))


class Parents(Special):
    def __init__(self, path: Value) -> None:
        self.path = path

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return parent(self.path, (integer(key) or 0) + 1)


def attribute(value: Value, name: str) -> Value | None:
    path = text_of(value)
    if name in ("parent", "parents"):
        return parent(value) if name == "parent" else Parents(value)
    if path is not None and name in ("name", "stem", "suffix"):
        stem, suffix = os.path.splitext(os.path.basename(path))
        return _like(value, {"name": stem + suffix, "stem": stem, "suffix": suffix}[name])
    return None


def method(context: Context, value: Value, name: str, call: Call) -> Value | None:
    if name in UNCHANGED:
        return value
    if name == "format":
        rows = [each for each in call.values if type(each) is Table and each.is_data]
        return text(context, rows) if rows else scalars.interpolated(context, value, call.args, "{", call.keywords)
    if name == "joinpath":
        return joined_path(context, [value, *call.args])
    if name == "with_suffix" and (path := text_of(value)) and call.args:
        return text(context, [_like(value, os.path.splitext(path)[0]), call.args[0]])
    if name == "join" and call.args and scalars.is_text(value):
        items = call.args[0]
        if type(items) is List and items.exact and len(items.items) < 10:
            return text(context, [piece for item in items.items for piece in (value, item)][1:])
        table = as_table(context, items)
        return table.derived() if table else Scalar(items.node)
    if name not in PURE:
        return None
    if (
        type(value) is Const
        and all(type(each) is Const for each in call.args)
        and (folded := _folded(value, name, call))
    ):
        return folded
    symbol = context.graph.symbol(value.fingerprint, name, *[each.fingerprint for each in call.args])
    if name.endswith("with"):
        return Scalar(value.node, truth=Truth.of(scalars.test_of(Scalar(value.node, symbol))))
    default = _folded(Const(text_of(value)), name, call) if all(type(each) is Const for each in call.args) else None
    return Scalar(
        value.node, symbol, name=scalars.name_of(value), default=default.value if type(default) is Const else None
    )


def _folded(value: Const, name: str, call: Call) -> Value | None:
    if not isinstance(value.value, str) or len(value.value) > scalars.MAX_TEXT or name == "zfill":
        return None
    try:
        result = getattr(value.value, name)(*[each.fingerprint for each in call.args])
    except TypeError, ValueError:
        return None
    return List(tuple_of(*map(Const, result)).contents) if isinstance(result, list) else Const(result)


def absolute(context: Context, path: Value) -> str | None:
    """The file that a path means, where the code shows it."""
    known = text_of(path)
    if not known or "://" in known or "\0" in known:
        return None
    return context.py.files.resolve(context.py.program, known.replace("\\", "/"))


def _search_here(context: Context, args: Arguments) -> Value:
    """`sys.path.append`."""
    folder = text_of(args.call.args[-1]) if args.call.args else None
    if folder is not None:
        context.py.search_path.append(os.path.normpath(os.path.join(os.path.dirname(context.py.program), folder)))
    return NONE


def _split_path(context: Context, args: Arguments) -> Value:
    value = args["path"]
    path = text_of(value)
    if type(value) is Table or path is None:
        part = (
            value if type(value) is Table else replace(scalars.as_scalar(value), symbol=(value.fingerprint, args.name))
        )
        return part if args.name == "basename" else tuple_of(part, part)
    result = getattr(os.path, args.name)(path)
    return _like(value, result) if args.name == "basename" else tuple_of(*[_like(value, each) for each in result])


def register(catalog: Catalog) -> None:
    catalog.function(
        "os pathlib posixpath",
        "path.join Path PurePath PosixPath",
        "*parts",
        lambda context, args: joined_path(context, list(args.rest)),
    )
    catalog.function("os", "dirname", "path", lambda context, args: parent(args["path"]))
    catalog.function("os", "abspath realpath normpath expanduser fspath", "path", lambda context, args: args["path"])
    catalog.function("os", "basename splitext path.split", "path", _split_path)
    catalog.function("os pathlib", "getcwd Path.cwd", "", lambda context, args: Const("."))
    catalog.function(
        "os",
        "getenv environ.get",
        "key, default=None",
        lambda context, args: Scalar(
            symbol=("env", args["key"].fingerprint), default=text_of(args["default"]), name=text_of(args["key"]) or ""
        ),
    )
    catalog.function("sys site", "path.append path.insert addsitedir", "", _search_here)
    catalog.function(
        "os sys time datetime shutil subprocess gc re string platform uuid hashlib tempfile", "*", "", _plain
    )


def _plain(context: Context, args: Arguments) -> Value:
    """These make no data sets, but a row's text stays that row's."""
    row = next((value for value in args.call.values if type(value) is Table and value.grain is not Grain.ALL), None)
    return (
        row.derived()
        if row
        else Scalar(
            lineage_of(args.call.values),
            context.graph.symbol(args.qualified, *[v.fingerprint for v in args.call.values]),
        )
    )
