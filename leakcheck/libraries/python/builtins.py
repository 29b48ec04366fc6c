"""Python's built-in functions, and the standard library's tools for calling, copying and iterating."""

from collections.abc import Callable, Sequence

from leakcheck.domain.conditions import Truth
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import DTYPE, NOTHING, Loop, blended, joined, loops_in, signals
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Score
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import (
    INERT,
    NEVER_RETURNS,
    NONE,
    Bound,
    Call,
    Class,
    Const,
    Contents,
    Dict,
    Function,
    List,
    Module,
    Native,
    Object,
    Range,
    Ref,
    Scalar,
    Slice,
    Stream,
    Super,
    Value,
    integer,
    is_none,
    lineage_of,
    many,
    text_of,
    tuple_of,
)
from leakcheck.errors import Unreadable
from leakcheck.interpreter import assignment, calls, containers, control, scopes
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.learning import choices, estimators, scores
from leakcheck.libraries.learning.splits import Folds
from leakcheck.libraries.python import collections, scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arrays, frames, sampling
from leakcheck.libraries.tables.conversion import as_table
from leakcheck.libraries.tables.names import Names, as_names
from leakcheck.workspace.source import Cell
from leakcheck.workspace.syntax import Unit

TYPES: dict[str, Callable[[Value], bool]] = {
    "str": lambda value: type(value) is Const and isinstance(value.value, str),
    "int": lambda value: integer(value) is not None,
    "float": lambda value: type(value) is Const and isinstance(value.value, float),
    "bool": lambda value: type(value) is Const and isinstance(value.value, bool),
    "list": lambda value: type(value) is List and not value.is_tuple,
    "tuple": lambda value: type(value) is List and value.is_tuple,
    "dict": lambda value: type(value) is Dict,
}


def _len(context: Context, args: Arguments) -> Value:
    value = args["x"]
    items = containers.known_items(context.py, value)
    if items is not None and (items or not context.py.loops):
        return Const(len(items))
    table = as_table(context, value) if type(value) is not Dict else None
    if table is None and calls.defines(context.py, value, "__len__"):
        return calls.call_method(context.py, value, "__len__", args.call.on())
    return (
        frames.length(context, table)
        if table
        else Scalar(size=Size.of(context.graph.symbol("len", value.fingerprint)), is_something=True)
    )


def _range(context: Context, args: Arguments) -> Value:
    given = args.call.args
    low, high, step = (*([Const(0)] if len(given) < 2 else []), *given, Const(1), Const(1))[:3]
    return Range(*map(scalars.size_of, (low, high, step)), lineage_of(given))  # type: ignore[call-arg,arg-type]


def _enumerate(context: Context, args: Arguments) -> Value:
    iterable, start = args["iterable"], integer(args["start"]) or 0
    if (items := containers.known_items(context.py, iterable)) is not None:
        return context.new_list(tuple_of(Const(n), item) for n, item in enumerate(items, start))
    return Stream(
        lambda loop: tuple_of(containers.position(loop), containers.element(context.py, iterable, loop)), iterable
    )


def _zip(context: Context, args: Arguments) -> Value:
    py, given = context.py, args.call.args
    if not given and args.call.spread:
        rows = containers.element(py, args.call.spread[0], Loop(args.site, py.now().order))
        return (
            context.new_list(many(item) for item in rows.items)
            if type(rows) is List and rows.exact
            else args.call.spread[0]
        )
    listed = [containers.known_items(py, value) for value in given]
    if args.name != "product" and all(items is not None for items in listed):
        return context.new_list(tuple_of(*items) for items in zip(*filter(None, listed), strict=False))
    return Stream(lambda loop: tuple_of(*[containers.element(py, value, loop) for value in given]), tuple_of(*given))


def gathered(context: Context, value: Value, args: Arguments) -> Value:
    """An iterable's elements, as a list."""
    py = context.py
    if (items := containers.known_items(py, value)) is not None:
        return context.new_list(items, guard=value.contents.guard if type(value) is List else NOTHING)
    if type(value) is List:
        return List(value.contents, py.now())
    if type(value) is Range:
        is_of_rows = any(not isinstance(unknown, int) for unknown in value.high.unknowns)
        return sampling.counted(context, value.low, value.high) if is_of_rows else many(Scalar())
    if type(value) is Names or (type(value) is Table and value.form is Form.FRAME):
        return context.new_list([value if type(value) is Names else Names(value)], exact=False)  # type: ignore[arg-type]
    if type(value) is Table:
        return frames.converted(value, Form.UNKNOWN if value.is_data else None)
    if type(value) in (Scalar, Folds):
        return value
    loop = Loop(args.site, py.now().order)
    result = context.new_list([], exact=False)
    control.repeat(
        py, loop, lambda: collections.append(context, result, containers.element(py, value, loop), args.site), ()
    )
    return result


def _list(context: Context, args: Arguments) -> Value:
    if args.name == "set" and type(args["x"]) is Table and args["x"].form is not Form.POSITIONS:  # type: ignore[attr-defined]
        return Scalar(is_something=True)
    return context.new_list([]) if is_none(args["x"]) else gathered(context, args["x"], args)


def _dict(context: Context, args: Arguments) -> Value:
    py, first = context.py, args["x"]
    result = collections.copy_of(context, first) if type(first) is Dict else Dict()
    if type(first) in (Scalar, Table):
        return first
    if type(first) in (List, Stream):
        pairs = containers.known_items(py, first) or [containers.element(py, first, Loop(args.site, py.now().order))]
        for pair in pairs:
            key, value = pair.items if type(pair) is List and len(pair.items) == 2 else (Scalar(), pair)
            containers.set_item(py, result, key, value, args.site)
    result.slots.update(args.call.keywords.items())
    return result


def _sorted(context: Context, args: Arguments) -> Value:
    value = args["x"]
    by = collections.order_key(context, value, args["key"], args.call)
    ranking = choices.ranked(context, by.node, args.site)
    listed = gathered(context, value, args)
    if type(listed) is not List:
        return listed.shaped(ranking) if type(listed) is Table else Scalar(joined(listed.node, by.node, ranking))
    guard = joined(listed.contents.guard, ranking, blended(by.node) if not is_none(args["key"]) else NOTHING)
    return List(
        Contents(listed.items, listed.exact and guard is NOTHING, guard, listed.contents.history), context.py.now()
    )


def _extreme(context: Context, args: Arguments) -> Value:
    py, given = context.py, args.call.args
    if len(given) != 1 or args.call.spread:
        if all(type(value) is Const and isinstance(value.value, int | float) for value in given) and given:
            return Const((max if args.name == "max" else min)(value.fingerprint for value in given))  # type: ignore[type-var]
        if (best := choices.running_best(context, args.call)) is not NOTHING:
            return Scalar(best, is_something=True)
        rows = next((value for value in given if type(value) is Table and value.is_data), None)
        bound = next((value for value in given if type(value) is Scalar and loops_in(value.node)), None) or next(
            (value for value in given if type(value) is Scalar), None
        )
        return (
            rows.shaped(lineage_of(given))
            if rows
            else Scalar(lineage_of(given), size=bound.size if bound else None, is_something=True)
        )
    value = given[0]
    by = collections.order_key(context, value, args["key"], args.call)
    if by is not value:
        choices.choose(context, choices.scores_in(context, by.node), args.site)
        return (
            containers.element(py, value, Loop(args.site, py.now().order))
            if type(value) is not Dict
            else Scalar(by.node)
        )
    return _reduce(context, args)


def _reduce(context: Context, args: Arguments) -> Value:
    value = args["x"]
    table = as_table(context, value)
    if type(value) is Table and not value.is_data and not value.node.signals and value.name is None:
        return Scalar(is_something=True)
    if table is None and not signals(value.node, Score):
        return Scalar(value.node, is_something=True)
    return arrays.elementwise(context, Arguments(args.name, args.signature, args.call.on(value), "builtins"))


def _number(context: Context, args: Arguments) -> Value:
    value = args["x"]
    if type(value) is Table and value.is_data:
        return (value.grain is not Grain.ROW and scores.reduced(context, value, args.call, "item")) or value.derived()
    if type(value) is Const and isinstance(value.value, int | float):
        return Const({"int": int, "abs": abs}.get(args.name, lambda number: number)(value.value))  # type: ignore[operator]
    return Scalar(is_something=True) if type(value) is Const else value


def _str(context: Context, args: Arguments) -> Value:
    value = args["x"]
    return value.derived() if type(value) is Table and value.is_data else scalars.concatenated(context, [value])


def _bool(context: Context, args: Arguments) -> Value:
    truth = control.outcomes(context.py, args["x"], args.site)[0]
    return Const(truth.no is None) if None in truth else Scalar(args["x"].node, truth=truth)


def _is_instance(context: Context, args: Arguments) -> Value:
    value, kinds = args["x"], args["kind"]
    verdicts = [_is_of(value, kind) for kind in (kinds.items if type(kinds) is List else [kinds])]
    if any(verdicts) or None not in verdicts:
        return Const(any(verdicts))
    test = scalars.test_of(value)._replace(
        subject=context.graph.symbol("isinstance", value.fingerprint, kinds.fingerprint)
    )
    return Scalar(DTYPE if type(value) is Table else NOTHING, truth=Truth.of(test))


def _is_of(value: Value, kind: Value) -> bool | None:
    if type(value) is Scalar or (type(value) is Table and not value.is_data) or type(value) is Ref:
        return None
    if type(kind) is Class:
        return type(value) is Object and value.of is not None and kind in value.of.order
    name = kind.name.rpartition(".")[2] if type(kind) is Ref else ""
    if type(value) is Table:
        if value.grain is not Grain.ALL or value.form in (Form.UNKNOWN, Form.POSITIONS):
            return None if name != "str" or value.grain is Grain.ROW else False
        forms = {"DataFrame": Form.FRAME, "Series": Form.SERIES}
        return value.form is forms[name] if name in forms else False if name in TYPES and name != "list" else None
    if name in TYPES:
        return TYPES[name](value)
    return False if type(value) is Const else None


def _get_attribute(context: Context, args: Arguments) -> Value:
    py, owner, name = context.py, args["x"], args["name"]
    if type(name) is Const and isinstance(name.value, str):
        is_missing = (
            type(owner) is Object
            and not calls.own_member(py, owner, name.value, args.site)
            and not (owner.of and owner.of.library_bases)
        )
        if args.name == "hasattr":
            return (
                Const(not is_missing)
                if type(owner) is Object and (is_missing and not py.loops or name.value in owner.slots)
                else Scalar()
            )
        return (
            args["default"]
            if is_missing and len(args.call.args) > 2
            else calls.attribute(py, owner, name.value, args.site)
        )
    if args.name != "hasattr" and (default := text_of(name)) and type(owner) in (Module, Ref, Object):
        return calls.attribute(py, owner, default, args.site)
    return Scalar(
        lineage_of(args.call.values),
        context.graph.symbol(args.name, owner.fingerprint, name.fingerprint),
        name=scalars.name_of(name),
    )


def _set_attribute(context: Context, args: Arguments) -> Value:
    if (name := text_of(args["name"])) is not None:
        assignment.set_attribute(context.py, args["x"], name, args["default"], args.site)
    return NONE


def _vars(context: Context, args: Arguments) -> Value:
    owner = args["x"]
    return (
        Dict({key: value for key, value in owner.slots.items() if isinstance(key, str)})
        if type(owner) is Object
        else owner
        if args.call.args
        else Scalar()
    )


def _super(context: Context, args: Arguments) -> Value:
    frame = next((frame for frame in reversed(context.py.frames) if frame.function and frame.function.owner), None)
    instance = args.call.args[1] if len(args.call.args) > 1 else frame and frame.receiver
    return (
        Super(instance, frame.function.owner)
        if type(instance) is Object and frame and frame.function and frame.function.owner
        else Scalar()
    )


def _next(context: Context, args: Arguments) -> Value:
    py, value = context.py, args["x"]
    if type(value) is Folds:
        return value.method(context, "next", args.call)
    return containers.element(py, value, Loop(args.site, py.now().order))


def _map(context: Context, args: Arguments) -> Value:
    return mapped(context, args["function"], args.rest, args)


def mapped(context: Context, function: Value, iterables: Sequence[Value], args: Arguments) -> Value:
    py = context.py
    if (
        len(iterables) == 1
        and (items := containers.known_items(py, iterables[0])) is not None
        and len(items) <= control.MAX_UNROLLED
    ):
        return context.new_list(calls.call(py, function, args.call.on(py.present(item))) for item in items)
    stream = Stream(
        lambda loop: calls.call(py, function, args.call.on(*[containers.element(py, each, loop) for each in iterables]))
    )
    return gathered(context, stream, args)


def _filter(context: Context, args: Arguments) -> Value:
    value = args["x"]
    if names := as_names(value):
        return many(names.some())
    table = as_table(context, value)
    return (
        table.with_rows(table.rows.called(args.site))
        if table and table.is_data
        else many(*value.items)
        if type(value) is List
        else value
    )


def copied(context: Context, value: Value, depth: int = 0) -> Value:
    if type(value) is Table:
        # A data set is copied so that the copy's samples can be changed.
        return replace(value.copy(), sequence=Lost()) if value.form is Form.DATASET else value.copy()
    if type(value) is Model:
        return estimators.clone(context, value, keeps_fit=True)
    if depth > 2:
        return value
    if type(value) is Object:
        copy = Object(value.of, value.call, context.py.now())
        copy.slots.update(
            {key: copied(context, context.py.present(each), depth + 1) for key, each in value.slots.items()}
        )
        if value in context.models:
            context.models[copy] = estimators.clone(context, context.models[value], keeps_fit=True)
        return copy
    if type(value) is List:
        return List(Contents([copied(context, item, depth + 1) for item in value.items], value.exact), context.py.now())
    return collections.copy_of(context, value) if type(value) is Dict else value


def _partial(context: Context, args: Arguments) -> Value:
    fixed = args.call

    def run(call: Call) -> Value:
        whole = Call(
            call.site, [*fixed.args[1:], *call.args], fixed.keywords | call.keywords, [*fixed.spread, *call.spread]
        )
        return calls.call(context.py, args["x"], whole)

    return Native(run)


def _same_function(context: Context, args: Arguments) -> Value:
    """A wrapper that caches or defers a call, used with or without arguments of its own."""
    return (
        args["x"]
        if isinstance(args["x"], Function | Native | Bound)
        else Native(lambda call: call.args[0] if call.args else NONE)
    )


class Pool(Special):
    """An executor, a process pool, or joblib's `Parallel` or `Memory`."""

    def method(self, context: Context, name: str, call: Call) -> Value:
        first = call.args[0] if call.args else NONE
        args = Arguments(name, context.catalog.methods["pipe"][0], call)
        if name in ("cache", "__call__"):
            return first
        if name in ("map", "imap", "imap_unordered"):
            return mapped(context, first, call.args[1:2] if name != "map" else call.args[1:], args)
        if name == "starmap":
            return mapped(
                context,
                Native(
                    lambda one: calls.call(
                        context.py, first, replace(one, args=containers.known_items(context.py, one.args[0]) or ())
                    )
                ),
                call.args[1:2],
                args,
            )
        if name == "submit":
            return Future(calls.call(context.py, first, replace(call, args=call.args[1:])))
        if name in ("apply", "apply_async"):
            given = call.args[1] if len(call.args) > 1 else call.keywords.get("args", NONE)
            result = calls.call(context.py, first, call.on(*containers.known_items(context.py, given) or ()))
            return result if name == "apply" else Future(result)
        return NONE


class Future(Special):
    def __init__(self, result: Value) -> None:
        self.result = result

    def method(self, context: Context, name: str, call: Call) -> Value:
        return self.result


def _spawn(context: Context, args: Arguments) -> Value:
    given = containers.known_items(context.py, args["args"]) or ()
    return calls.call(
        context.py, args["x"], args.call.on(*([Scalar(name="rank")] if args.name == "spawn" else []), *given)
    )


def _namespace(context: Context, args: Arguments) -> Value:
    instance = Object(None, args.call, context.py.now())
    first = args["x"]
    if first is not NONE and type(first) is not Dict or args.call.spread:
        return first if first is not NONE else args.call.spread[0]
    instance.slots.update({**(first.slots if type(first) is Dict else {}), **args.call.keywords})
    return instance


def _named_tuple(context: Context, args: Arguments) -> Value:
    fields = args["fields"]
    names = (
        [text_of(item) or "" for item in fields.items]
        if type(fields) is List
        else (text_of(fields) or "").replace(",", " ").split()
    )

    def build(call: Call) -> Value:
        instance = Object(None, call, context.py.now())
        instance.slots.update({**dict(zip(names, call.args, strict=False)), **call.keywords})
        return instance

    return Native(build)


def _import_module(context: Context, args: Arguments) -> Value:
    name = text_of(args["x"])
    return scopes.find_module(context.py, name) if name else Scalar(name="module")


def run_text(context: Context, text: str, call: Call) -> Value:
    """Code that is run from a string. All of it stands at the call."""
    py = context.py
    try:
        unit = Unit.of(py.unit.path, Cell(py.unit.cell.number or 0, text))
    except Unreadable:
        return Scalar()
    pinned, py.pinned = py.pinned, call.site
    try:
        with py.inside(py.scope):
            py.run_unit(unit)
    finally:
        py.pinned = pinned
    return NONE


class Shell(Special):
    def method(self, context: Context, name: str, call: Call) -> Value:
        magic, *rest = [text_of(value) or "" for value in call.args] or [""]
        return run_text(context, rest[-1], call) if magic in ("time", "capture", "prun") and rest else Scalar()


def _first(context: Context, args: Arguments) -> Value:
    return args["x"]


def _chain(context: Context, args: Arguments) -> Value:
    result: Value = context.new_list([])
    for value in args.call.values:
        result = collections.operate(context, "Add", result, value) or result
    return result


def _evaluated_name(context: Context, args: Arguments) -> Value:
    text = text_of(args["x"]) or ""
    return (
        scopes.lookup(context.py, text)
        if text.isidentifier()
        else Scalar(args["x"].node, name=scalars.name_of(args["x"]))
    )


def register(catalog: Catalog) -> None:
    for names, signature, handler in [
        ("len", "x", _len),
        ("range xrange", "", _range),
        ("enumerate", "iterable, start=0", _enumerate),
        ("zip", "", _zip),
        ("list tuple set frozenset reversed", "x", _list),
        ("dict", "x", _dict),
        ("sorted", "x, *, key=None", _sorted),
        ("min max", "x, *, key=None", _extreme),
        ("sum any all", "x", _reduce),
        ("int float round abs", "x", _number),
        ("str repr format", "x", _str),
        ("bool", "x", _bool),
        ("isinstance", "x, kind", _is_instance),
        ("getattr hasattr", "x, name, default", _get_attribute),
        ("setattr", "x, name, default", _set_attribute),
        ("vars", "x", _vars),
        ("super", "", _super),
        ("next", "x", _next),
        ("iter staticmethod classmethod", "x", _first),
        ("map", "function, *iterables", _map),
        ("filter", "function, x", _filter),
        ("eval", "x", _evaluated_name),
        ("slice", "", lambda context, args: Slice(*([NONE] * (len(args.call.args) == 1)), *args.call.args[:3])),
        ("print display", "", lambda context, args: INERT),
        ("exit quit", "", lambda context, args: NEVER_RETURNS),
        (
            "type id hash input callable issubclass dir globals locals ord chr pow divmod",
            "",
            lambda context, args: Scalar(),
        ),
        ("get_ipython", "", lambda context, args: Shell()),
    ]:
        catalog.function("builtins", names, signature, handler)
    catalog.function("sys", "exit", "", lambda context, args: NEVER_RETURNS)
    catalog.function("collections", "OrderedDict", "x", _dict)
    catalog.function("collections", "deque", "x", _list)
    catalog.function(
        "collections", "defaultdict", "x", lambda context, args: Dict(factory=None if is_none(args["x"]) else args["x"])
    )
    catalog.function("collections", "namedtuple", "name, fields", _named_tuple)
    catalog.function(
        "types argparse easydict munch addict", "SimpleNamespace Namespace EasyDict Munch", "x", _namespace
    )
    catalog.function("copy", "copy deepcopy", "x", lambda context, args: copied(context, args["x"]))
    catalog.function("functools", "partial", "x", _partial)
    catalog.function("functools joblib dask", "lru_cache cache wraps delayed", "x", _same_function)
    catalog.function("itertools", "product zip_longest", "", _zip)
    catalog.function("itertools", "chain from_iterable", "", _chain)
    catalog.function("itertools concurrent", "cycle islice as_completed", "x", _first)
    catalog.function("typing", "cast", "typ, val:x", _first)
    catalog.function(
        "tqdm fastprogress rich progressbar",
        "tqdm tqdm_notebook progress_bar track progressbar",
        "iterable|sequence:x",
        lambda context, args: INERT if is_none(args["x"]) else args["x"],
    )
    catalog.function("tqdm", "trange tnrange", "", _range)
    pools = "Parallel Memory ThreadPoolExecutor ProcessPoolExecutor Pool ThreadPool"
    catalog.function("joblib concurrent multiprocessing", pools, "", lambda context, args: Pool())
    catalog.function("torch", "spawn", "fn:x, args", _spawn)
    catalog.function("threading multiprocessing", "Thread Process", "group, target:x, name, args", _spawn)
    catalog.function("importlib", "import_module", "name:x", _import_module)
