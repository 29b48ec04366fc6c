"""Python's built-in functions, and the standard library's tools for calling, copying and iterating."""

from collections.abc import Sequence

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Loop, blended, joined, loops_in, signals
from leakcheck.domain.operations import Score, latest_learnings
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import (
    INERT,
    NEVER_RETURNS,
    NONE,
    Call,
    Const,
    Contents,
    Dict,
    List,
    Range,
    Scalar,
    Slice,
    Stream,
    Value,
    constant,
    integer,
    is_none,
    lineage_of,
    many,
    tuple_of,
)
from leakcheck.interpreter import calls, containers, control
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.learning import choices, scores
from leakcheck.libraries.learning.splits import Folds
from leakcheck.libraries.python import collections, scalars
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables import arrays, frames, sampling
from leakcheck.libraries.tables.conversion import LATEST_FEW, as_table, sample
from leakcheck.libraries.tables.names import Names, as_names
from leakcheck.workspace.syntax import Site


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
    return Range(scalars.size_of(low), scalars.size_of(high), scalars.size_of(step), lineage_of(given))


def _enumerate(context: Context, args: Arguments) -> Value:
    iterable, start = args["iterable"], integer(args["start"]) or 0
    if (items := containers.known_items(context.py, iterable)) is not None:
        return context.new_list(tuple_of(Const(n), item) for n, item in enumerate(items, start))
    # Among categories that are sorted by a mean, the position is that mean's rank.
    is_ranked = type(iterable) is Table and iterable.is_summary and iterable.form is Form.ARRAY
    ranks = (
        [each for each in latest_learnings(iterable.node) if each.label in ("group mean", "group median")]
        if is_ranked
        else []
    )

    def pair(loop: Loop) -> Value:
        position = containers.position(loop)
        return tuple_of(
            replace(position, lineage=joined(position.lineage, *ranks)), containers.element(context.py, iterable, loop)
        )

    return Stream(pair, iterable)


def _zip(context: Context, args: Arguments) -> Value:
    py, given = context.py, args.call.args
    if not given and args.call.spread:
        rows = containers.element(py, args.call.spread[0], Loop(args.site, py.now().order))
        if type(rows) is Table and type(rows.members) is List and (table := as_table(context, args.call.spread[0])):
            return sample(context, replace(table, members=rows.members), Grain.ALL, None)
        guard = listed_rows.contents.guard if type(listed_rows := args.call.spread[0]) is List else NOTHING
        return (
            context.new_list(many(item, guard=guard) for item in rows.items)
            if type(rows) is List and rows.exact
            else args.call.spread[0]
        )
    listed = [containers.known_items(py, value) for value in given]
    if args.name != "product" and all(items is not None for items in listed):
        return context.new_list(tuple_of(*items) for items in zip(*filter(None, listed), strict=False))
    return Stream(lambda loop: tuple_of(*[containers.element(py, value, loop) for value in given]), tuple_of(*given))


def gathered(context: Context, value: Value, site: Site) -> Value:
    """An iterable's elements, as a list."""
    py = context.py
    if (items := containers.known_items(py, value)) is not None:
        return context.new_list(items, guard=value.contents.guard if type(value) is List else NOTHING)
    if type(value) is List:
        return List(value.contents, py.now())
    if type(value) is Range:
        is_of_rows = any(not isinstance(unknown, int) for unknown in value.high.unknowns)
        return sampling.counted(context, value.low, value.high, value.step) if is_of_rows else many(Scalar())
    if type(value) is Names or (type(value) is Table and value.form is Form.FRAME):
        return context.new_list([Names(value) if type(value) is Table else value], exact=False)
    if type(value) is Table:
        return frames.converted(value, Form.UNKNOWN if value.is_data else None)
    if type(value) in (Scalar, Folds):
        return value
    loop = Loop(site, py.now().order)
    result = context.new_list([], exact=False)
    control.repeat(py, loop, lambda: collections.append(context, result, containers.element(py, value, loop), site), ())
    return result


def _list(context: Context, args: Arguments) -> Value:
    value = args["x"]
    if args.name == "set" and type(value) is Table and value.form is not Form.POSITIONS:
        return Scalar(is_something=True)
    return context.new_list([]) if is_none(value) else gathered(context, value, args.site)


def _deque(context: Context, args: Arguments) -> Value:
    made = _list(context, args)
    if type(made) is List and args.is_set("maxlen"):
        made.slots[LATEST_FEW] = args["maxlen"]
    return made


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
    listed = gathered(context, value, args.site)
    if type(listed) is not List:
        return listed.shaped(ranking) if type(listed) is Table else Scalar(joined(listed.node, by.node, ranking))
    guard = joined(listed.contents.guard, ranking, blended(by.node) if by is not value else NOTHING)
    return List(
        Contents(listed.items, listed.exact and guard is NOTHING, guard, listed.contents.history), context.py.now()
    )


def _best_few(context: Context, args: Arguments) -> Value:
    ranked = _sorted(context, args)
    if args.constant("n") == 1:
        choices.take_first(context, ranked.node, args.site)
    return ranked


def _extreme(context: Context, args: Arguments) -> Value:
    py, given = context.py, args.call.args
    if len(given) != 1 or args.call.spread:
        numbers = [number for value in given if isinstance(number := constant(value), int | float)]
        if given and len(numbers) == len(given):
            return Const(max(numbers) if args.name == "max" else min(numbers))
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
        number = abs(value.value) if args.name == "abs" else value.value
        return Const(int(number) if args.name == "int" and abs(number) < scalars.MAX_NUMBER else number)
    return Scalar(is_something=True) if type(value) is Const else value


def _str(context: Context, args: Arguments) -> Value:
    value = args["x"]
    return value.derived() if type(value) is Table and value.is_data else scalars.concatenated(context, [value])


def _bool(context: Context, args: Arguments) -> Value:
    truth = control.outcomes(context.py, args["x"], args.site)[0]
    return Const(truth.no is None) if None in truth else Scalar(args["x"].node, truth=truth)


def _next(context: Context, args: Arguments) -> Value:
    py, value = context.py, args["x"]
    if type(value) is Folds:
        return value.method(context, "next", args.call)
    return containers.element(py, value, Loop(args.site, py.now().order))


def _map(context: Context, args: Arguments) -> Value:
    return mapped(context, args["function"], args.rest, args.call)


def mapped(context: Context, function: Value, iterables: Sequence[Value], call: Call) -> Value:
    py = context.py
    items = containers.known_items(py, iterables[0]) if len(iterables) == 1 else None
    if items is not None and len(items) <= control.MAX_UNROLLED:
        return context.new_list(calls.call(py, function, call.on(py.present(item))) for item in items)

    def result(loop: Loop) -> Value:
        return calls.call(py, function, call.on(*[containers.element(py, each, loop) for each in iterables]))

    return gathered(context, Stream(result), call.site)


def _filter(context: Context, args: Arguments) -> Value:
    value = args["x"]
    if names := as_names(value):
        return many(names.some())
    if (table := as_table(context, value)) and table.is_data:
        return table.with_rows(table.rows.called(args.site))
    return many(*value.items) if type(value) is List else value


def _ordered(context: Context, args: Arguments) -> Value:
    operator = ("GreaterThan" if args.name.startswith("g") else "LessThan") + "Equal" * args.name.endswith(
        ("e", "equal")
    )
    return context.py.semantics.operate(operator, args["a"], args["b"], args.site)


def _first(context: Context, args: Arguments) -> Value:
    return args["x"]


def _chain(context: Context, args: Arguments) -> Value:
    result: Value = context.new_list([])
    for value in args.call.values:
        result = collections.operate(context, "Add", result, value) or result
    return result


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
        ("next", "x", _next),
        ("iter staticmethod classmethod", "x", _first),
        ("map", "function, *iterables", _map),
        ("filter", "function, x", _filter),
        ("slice", "", lambda context, args: Slice(*([NONE] * (len(args.call.args) == 1)), *args.call.args[:3])),
        ("print display", "", lambda context, args: INERT),
        ("exit quit", "", lambda context, args: NEVER_RETURNS),
        (
            "type id hash input callable issubclass dir globals locals ord chr pow divmod",
            "",
            lambda context, args: Scalar(),
        ),
    ]:
        catalog.function("builtins", names, signature, handler)
    catalog.function(
        "set", "union intersection", "", lambda context, args: Scalar(lineage_of(args.call.values), is_something=True)
    )
    catalog.function("heapq", "nlargest nsmallest", "n, iterable:x, key=None", _best_few)
    catalog.function("operator", "gt ge lt le", "a, b", _ordered)
    catalog.function("numpy", "greater greater_equal less less_equal", "x1:a, x2:b", _ordered)
    catalog.function("sys", "exit", "", lambda context, args: NEVER_RETURNS)
    catalog.function("collections", "OrderedDict", "x", _dict)
    catalog.function("collections", "deque", "iterable:x=None, maxlen=None", _deque)
    catalog.function(
        "collections", "defaultdict", "x", lambda context, args: Dict(factory=None if is_none(args["x"]) else args["x"])
    )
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
