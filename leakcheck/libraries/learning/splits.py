"""Splitting functions, splitters and their folds."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, Blend, Loop, loops_in, signals
from leakcheck.domain.models import STORED, Kind
from leakcheck.domain.operations import Division, Prediction, latest_learnings
from leakcheck.domain.readings import readings
from leakcheck.domain.rows import Partition, Role, Rows, Side, Union, line_up
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import (
    Call,
    Const,
    Dict,
    List,
    Scalar,
    Value,
    is_none,
    is_set,
    lineage_of,
    text_of,
    tuple_of,
)
from leakcheck.libraries import seeds
from leakcheck.libraries.context import Catalog, Context, Special
from leakcheck.libraries.python import options
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.arithmetic import in_step
from leakcheck.libraries.tables.conversion import as_table, positions, required
from leakcheck.libraries.tables.sampling import as_rows
from leakcheck.workspace.syntax import Site


def divide(context: Context, division: Division) -> Division:
    """Record a split, and give its parts their roles."""
    last = len(division.parts) - 1
    for position, rows in enumerate(division.parts):
        if not rows.is_divided:
            rows.is_divided = True
            first = (
                None
                if division.data.rows.purpose in (Role.TEST, Role.VALIDATION) and not _is_fold(rows)
                else Role.TRAIN
            )
            rows.role = first if position == 0 else Role.TEST if position == last else Role.VALIDATION
        # The same rows may be called validation in one place and test in the next.
        rows.is_named = False
    context.graph.divisions.append(division)
    context.naming.divided.add(division.data.sequence)
    return division


def _is_fold(rows: Rows) -> bool:
    return isinstance(rows, Side) and rows.partition.folds


def whole(context: Context, value: Value) -> Table:
    """The rows that a splitting function is given."""
    table = (None if isinstance(value, Table | Scalar) else as_rows(context, value)) or required(context, value)
    return replace(_as_features(context.opened(table)), grain=Grain.ALL, loop=None)


def _as_features(table: Table) -> Table:
    """What a pretrained network gave for rows that are yet to be split is an embedding, and no prediction."""
    made = signals(table.node, Prediction)
    if not made or any(
        each.training or each.model.kind is not Kind.NETWORK or STORED in each.model.slots for each in made
    ):
        return table
    embedding = Blend(*[each.features.node for each in made], *latest_learnings(table.node))
    embedding.signals = embedding.signals.difference(made)
    return table.holding(embedding) if not table.columns else table


def _sizes(args: Arguments) -> Hashable:
    test, train = (options.as_by_default(args[name]) for name in ("test_size", "train_size"))
    if isinstance(train, float) and (test is None or isinstance(test, float)):
        test, train = round(1 - train, 9) if test is None else test, None
    return 0.25 if test is None and train is None else test, train


def _varying(context: Context, args: Arguments, is_fresh: bool) -> frozenset[Loop]:
    settings = loops_in(lineage_of(value for value in args.call.values if as_table(context, value) is None))
    return settings | frozenset(context.py.loops if is_fresh or NOISE in args["seed"].node.signals else ())


def split_arrays(context: Context, args: Arguments) -> Value:
    """As `train_test_split`: the two parts of each argument in turn."""
    given = args.rest or list(args.call.spread[:1]) * 2 or [args["X"], *[args["y"]] * args.is_set("y")]
    tables = [whole(context, value) for value in given[:2] if value is given[0] or text_of(value) is None]
    if len(given) > 1 and (label := text_of(given[1])):
        tables = [tables[0].drop([label]), tables[0].column(label)]  # cuML takes the name of the target
    tables += [whole(context, value) for value in given[2:]]
    first, when = tables[0], context.py.now()
    is_known, shuffles = args.name == "train_test_split", args["shuffle"].fingerprint is not False
    if shuffles:
        seed = seeds.given(args)
        seed = seed or seeds.take_global(context, args.call)
        partition = Partition((_sizes(args), seed, args.is_set("stratify")) if seed else args.call.serial)
        parts: tuple[Rows, ...] = first.rows.side(partition, 0), first.rows.side(partition, 1)
    else:
        cut = Size.of(context.graph.symbol(first.rows.size, _sizes(args), is_share=True))
        parts = first.rows.between(None, cut), first.rows.between(cut, None)
    division = Division(
        args.site, when, data=first, parts=parts, call=args.call, at_random=shuffles and is_known, by_row=is_known,
        is_unseeded=shuffles and is_known and seeds.is_left_to_chance(context, seeds.given(args)),
        is_labelled=len(tables) > 1, varies=_varying(context, args, shuffles and not seeds.given(args)),
    )  # fmt: skip
    divide(context, division)
    for table in tables:
        line_up(table.rows, first.rows)
    tables = [in_step(context, table, first, args.site) for table in tables]
    return context.new_list(in_part(table, rows, division) for table in tables for rows in parts)


def in_part(table: Table, rows: Rows, division: Division) -> Table:
    return replace(
        table.with_rows(rows, division.data.history, division), sequence=(division.data.sequence, rows), claim=None
    )


def split_by_lengths(context: Context, args: Arguments) -> Value:
    table, lengths, when = whole(context, args["dataset"]), args["lengths"], context.py.now()
    count = len(lengths.items) if type(lengths) is List and lengths.exact else 2
    seed = seeds.take_global(context, args.call) if is_none(args["generator"]) else args["generator"].fingerprint
    partition = Partition((count, seed) if seed else args.call.serial)
    parts = tuple(table.rows.side(partition, position) for position in range(count))
    division = Division(
        args.site, when, data=table, parts=parts, call=args.call, at_random=True, is_labelled=True,
        is_unseeded=seeds.is_left_to_chance(context, seed),
    )  # fmt: skip
    divide(context, division)
    return context.new_list(in_part(table, rows, division) for rows in parts)


def split_into_dict(context: Context, table: Table, args: Arguments) -> Value:
    """Hugging Face's `dataset.train_test_split()`."""
    parts = split_arrays(context, Arguments(args.name, args.signature, replace(args.call, args=[table])))
    return Dict(dict(zip(("train", "test"), parts.items, strict=True))) if type(parts) is List else parts


class Scheme(NamedTuple):
    """How a splitter divides rows."""

    shuffles: bool = False
    by_row: bool = True
    keeps_groups: bool = False
    in_time: bool = False


class Splitter(Special):
    def __init__(self, scheme: Scheme, args: Arguments | None = None) -> None:
        self.scheme = scheme
        self.args = args
        self.is_single = args is not None and args.constant("n_splits") == 1
        self.key: Hashable = object()
        if args is not None and (not scheme.shuffles or seeds.given(args)):
            self.key = (
                args.name,
                seeds.given(args),
                *(args[role].fingerprint for role in args.signature.parameters if role != "*"),
            )

    @property
    def fingerprint(self) -> Hashable:
        return self.key

    def method(self, context: Context, name: str, call: Call) -> Value:
        if name != "split":
            return Scalar()
        data = call.args[0] if call.args else call.keywords.get("X", Scalar())
        groups = call.args[2] if len(call.args) > 2 else call.keywords.get("groups")
        return Folds(self, whole(context, data), call, _are_ids(context, groups, call.args[1:2]))


def _are_ids(context: Context, groups: Value | None, labels: Sequence[Value] = ()) -> bool:
    """An option that is only passed on may be None, and what is made from the labels is strata."""
    if groups is None or not is_set(groups) or any(groups.fingerprint == each.fingerprint for each in labels):
        return False
    if type(groups) is not Table:
        return True
    own, others = (
        {each.key for each in readings(node, context.py.condition)} for node in (groups.node, lineage_of(labels))
    )
    return (groups.is_data or groups.name is not None) and not (groups.is_computed and own & others)


UNKNOWN_SCHEME = Scheme(by_row=False)


class Folds(Special):
    """What `splitter.split(X)` returns."""

    def __init__(self, splitter: Splitter, table: Table, call: Call, has_groups: bool) -> None:
        self.splitter = splitter
        self.table = table
        self.call = call
        self.has_groups = has_groups
        is_fresh = splitter.scheme.shuffles and type(splitter.key) is not tuple
        self.key = call.serial if is_fresh else splitter.key

    def division(self, context: Context, *, is_one: bool, loops: frozenset[Loop] = frozenset()) -> Division:
        scheme, rows = self.splitter.scheme, self.table.rows
        partition = Partition(self.key, folds=not (is_one or self.splitter.is_single))
        division = Division(
            self.call.site, context.py.now(), data=self.table, parts=(rows.side(partition, 0), rows.side(partition, 1)),
            call=self.call, at_random=scheme.shuffles, by_row=scheme.by_row, keeps_groups=scheme.keeps_groups,
            ignores_groups=self.has_groups and scheme.by_row and not context.py.frames[-1].interest.is_library,
            is_labelled=True, varies=loops,
        )  # fmt: skip
        if scheme.in_time:
            context.note(rows, self.call.site)
        for loop in loops if partition.folds else ():
            loop.over_folds = True
        return divide(context, division)

    def indices(self, context: Context, loops: frozenset[Loop]) -> Value:
        division = self.division(context, is_one=not loops, loops=loops)
        counted = replace(positions(self.table), counts_within=self.table)
        return tuple_of(*[in_part(counted, rows, division) for rows in division.parts])

    def element(self, context: Context, loop: Loop) -> Value:
        return self.indices(context, frozenset({loop}))

    def item(self, context: Context, key: Value, site: Site) -> Value:
        return self.indices(context, loops_in(key.node))

    def method(self, context: Context, name: str, call: Call) -> Value:
        """`next`: inside a loop, each pass takes another fold."""
        return self.indices(
            context,
            frozenset(context.py.loops[-1:]) if self.call.site.statement is not call.site.statement else frozenset(),
        )


def splitters(catalog: Catalog, packages: str, names: str, signature: str, scheme: Scheme) -> None:
    def handler(context: Context, args: Arguments) -> Value:
        shuffles = scheme.shuffles or (scheme.by_row and args.is_set("shuffle"))
        return Splitter(scheme._replace(shuffles=shuffles), args)

    catalog.function(packages, names, signature, handler, "divides")


def folds_of(context: Context, cv: Value, table: Table, call: Call, groups: Value) -> Division:
    """The folds that a call of cross-validation makes."""
    if type(cv) is Folds:
        return Folds(cv.splitter, table, call, cv.has_groups).division(context, is_one=False)
    members = table.rows.members if isinstance(table.rows, Union) else ()
    is_predefined = type(cv) is List or (
        type(cv) is Splitter and cv.args is not None and cv.args.name == "PredefinedSplit"
    )
    if is_predefined and [each.purpose for each in members] == [Role.TRAIN, Role.VALIDATION]:
        return Division(call.site, context.py.now(), data=table, parts=members, call=call, by_row=False)
    is_count = type(cv) is Const or (type(cv) is Scalar and (cv.size is not None or isinstance(cv.default, int)))
    splitter = cv if type(cv) is Splitter else Splitter(Scheme() if is_count else UNKNOWN_SCHEME)
    folds = Folds(splitter, table, call, _are_ids(context, groups))
    if splitter.is_single:
        folds.splitter = Splitter(splitter.scheme)
    return folds.division(context, is_one=False)


def by_names(context: Context, table: Table, roles: Sequence[Role | None], site: Site, *, is_data: bool) -> list[Table]:
    """Code that we can't see returned several tables, and only their names say which part each is."""
    partition, order = Partition((table.origin, table.rows)), [Role.TRAIN, Role.VALIDATION, Role.TEST]
    sides = {role: table.rows.side(partition, (0, 2, 1)[order.index(role)]) for role in order if role in roles}
    for role, rows in sides.items():
        rows.role, rows.is_named = role, True
    division = Division(
        site,
        context.py.now(),
        data=table,
        parts=tuple(sides.values()),
        by_row=False,
        is_labelled=len(roles) > len(sides),
    )
    if is_data:
        context.graph.divisions.append(division)
    columns = [replace(table.some_columns().column(position), name=None, sure=False) for position in range(len(roles))]
    return [
        in_part(column, sides[role], division) if role else column for column, role in zip(columns, roles, strict=True)
    ]
