"""Shuffling, and resampling by hand: drawing from a class, and adding copies of rows."""

from collections.abc import Sequence

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, NOTHING, REPEATED, Node, ancestors, joined
from leakcheck.domain.operations import Division, Repetition, Resampling, Shuffle
from leakcheck.domain.rows import (
    Drawn,
    Masked,
    Partition,
    Reordered,
    Rows,
    Source,
    Stride,
    is_share,
)
from leakcheck.domain.sizes import ONE, ZERO, Size
from leakcheck.domain.tables import Form, Grain, Lost, Table, Whole
from leakcheck.domain.values import CONTENTS, NONE, Const, Contents, List, Range, Scalar, Value, constant, is_none
from leakcheck.libraries import seeds
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.python.scalars import is_text, size_of
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table, positions, required, tables_in
from leakcheck.libraries.tables.writing import shuffled_mask

MAX_STRIDE = 10
"""Longer steps mark the starts of batches or windows."""


def class_column(table: Table) -> Node | None:
    """The column by whose value the rows were picked, if they were."""
    rows = table.rows.parent if isinstance(table.rows, Reordered) else table.rows
    if not isinstance(rows, Masked) or rows.mask.equals is None:
        return None
    return next((each.by for each in reversed(ancestors(table.history, Division)) if rows in each.parts), NOTHING)


def counted(context: Context, low: Size, high: Size, step: Size = ONE) -> Table:
    """The positions from `low` up to `high`, among the rows whose number those are."""
    if not step.terms and 1 < step.constant <= MAX_STRIDE and not low.terms and high in context.counted:
        every = counted(context, ZERO, high)
        return every.with_rows(every.rows.called(Stride(low, None, int(step.constant))))
    rows = next((unknown for unknown in (*high.unknowns, *low.unknowns) if isinstance(unknown, Rows)), None)
    known = context.counted.get(high)
    if known is not None and low == ZERO:
        return replace(positions(known), grain=Grain.ALL)
    if rows is None:
        whole = context.source((Range, high if low == ZERO else None), form=Form.POSITIONS)
        return positions(
            whole if low == ZERO and not is_share(high) else whole.with_rows(whole.rows.between(low, high))
        )
    is_cut = is_share(low) or is_share(high) or low != ZERO
    table = positions(Table.of(rows.between(low, high) if is_cut else rows, Form.POSITIONS))
    return table if is_cut or high == rows.size else replace(table, sequence=Lost())


def as_rows(context: Context, value: Value) -> Table | None:
    """A table, or a number or range that stands for the positions of one."""
    if type(value) is Range:
        return counted(context, value.low, value.high, value.step)
    table = as_table(context, value)
    if table is not None and (table.is_data or table.rows.role):
        return table
    return None if type(value) is List or is_none(value) else counted(context, ZERO, size_of(value))


def draw(
    context: Context, tables: Sequence[Table], args: Arguments, *, copies: bool, by_count: bool = True
) -> list[Table]:
    """A plain subsample is one side of a split. Anything else changes what the rows are."""
    first, call, when = tables[0], args.call, context.py.now()
    if context.serves_a_sample:
        return [replace(table.derived(table.form), grain=Grain.BATCH) for table in tables]
    column = class_column(first)
    event: Node
    if copies or (column is not None and by_count):
        event = Resampling(
            call.site, when, label=f"`{args.name}`", data=first, copies=copies, call=call, by_class=column
        )
        rows: Rows = Drawn(first.rows)
    else:
        is_seeded = not is_none(args["seed"])
        partition = Partition(tuple(value.fingerprint for value in call.values) if is_seeded else call.serial)
        rows = first.rows.side(partition, 0)
        parts = rows, first.rows.side(partition, 1)
        event = Division(call.site, when, data=first, parts=parts, call=call, at_random=True, is_sample=True)
    sequence = object()
    return [replace(table.with_rows(rows, event), sequence=sequence) for table in tables]


def shuffled(
    context: Context, tables: Sequence[Table], args: Arguments, *, makes_positions: bool = False
) -> list[Table]:
    event = Shuffle(args.site, context.py.now(), makes_positions=makes_positions)
    seed = seeds.given(args) or seeds.take_global(context, args.call)
    rows, sequence = tables[0].rows.reordered(seed or event), object()
    rows.is_unseeded = seed is None and not context.in_library
    return [replace(table.with_rows(rows, event), variable=table.variable, sequence=sequence) for table in tables]


def _sample(context: Context, table: Table, args: Arguments) -> Value:
    if table.grain is Grain.BATCH or table.is_summary or (table.form is Form.OPAQUE and not args.call.values):
        return table.derived()
    table = context.opened(table)
    if args.constant("frac") == 1 and not args.is_set("replace"):
        keeps_order = "fraction" in args.call.keywords and not args.is_set("shuffle")
        return table.derived() if keeps_order else shuffled(context, [table], args)[0]
    return draw(context, [table], args, copies=args.is_set("replace"), by_count=is_none(args["frac"]))[0]


def resample(context: Context, args: Arguments) -> Value:
    drawn = draw(
        context, [required(context, value) for value in args.rest or [NONE]], args, copies=args.is_set("replace")
    )
    return drawn[0] if len(drawn) == 1 else context.new_list(drawn)


def noise(context: Context) -> Table:
    table = replace(Table.of(Source(), Form.ARRAY, NOISE), whole=Whole.NONE)
    table.rows.passes, table.rows.is_generated = frozenset(context.py.loops), True
    return table


def is_noise(table: Table) -> bool:
    """Random numbers that no data went into."""
    return NOISE in table.node.signals and table.rows.parent is None and table.whole is Whole.NONE


def _choice(context: Context, args: Arguments) -> Value:
    among = args["a"]
    are_values = type(among) is Range and not among.high.terms and args.is_set("replace")
    table = None if are_values else as_rows(context, among)
    if table is None or table.grain is not Grain.ALL:
        return (
            table.derived()
            if table
            else Scalar(joined(args["a"].node, NOISE))
            if is_none(args["size"])
            else noise(context)
        )
    if is_none(args["size"]):
        return replace(table.derived(table.form), grain=Grain.ROW)
    if args.constant("size") == 1:
        return replace(table.derived(table.form), grain=Grain.BATCH)
    if not args.is_set("replace") and size_of(args["size"]) == table.rows.size:
        return shuffled(context, [table], args)[0]
    is_of_rows = table.rows.parent is not None or (
        table.is_data
        and not (
            table.form is Form.POSITIONS
            and size_of(args["a"]).unknowns[:1] != [table.rows]
            and type(args["a"]) is not Table
        )
    )
    if args.is_set("replace") and (not is_of_rows or table.form is Form.SERIES or is_noise(table)):
        return noise(context)
    return draw(context, [table], args, copies=args.is_set("replace"))[0]


def _random_integers(context: Context, args: Arguments) -> Value:
    """Positions that are drawn with replacement, where the bound is a number of rows."""
    high = args["low"] if is_none(args["high"]) or type(args["high"]) is List else args["high"]
    if is_none(args["size"]) and type(args["high"]) is not List:
        return Scalar(NOISE, size=Size.of(object()))
    if not any(isinstance(unknown, Rows) for unknown in size_of(high).unknowns):
        return noise(context)
    drawn_from = counted(context, ZERO, size_of(high))
    if class_column(drawn_from) is not None and not context.py.loops:
        return draw(context, [drawn_from], args, copies=True)[0]
    return replace(drawn_from, grain=Grain.BATCH)


def shuffle(context: Context, args: Arguments) -> Value:
    tables = [table for value in args.rest if (table := as_rows(context, value))]
    if not tables or tables[0].grain is Grain.BATCH:
        return args.rest[0] if args.rest else Scalar()
    is_count = type(args.rest[0]) not in (Table, List)
    results = shuffled(context, tables, args, makes_positions=is_count)
    return results[0] if len(results) == 1 else context.new_list(results)


def _shuffle_in_place(context: Context, args: Arguments) -> Value:
    value = args["x"]
    if type(value) is Table and value.grain is Grain.ALL:
        is_mask = value.mask is not None
        context.py.change(
            value, shuffled_mask(context, value, args.site) if is_mask else shuffled(context, [value], args)[0]
        )
    elif type(value) is List and (table := as_table(context, value)) and table.grain is Grain.ALL and not value.exact:
        context.py.state.write(
            value.slots,
            CONTENTS,
            Contents([replace(shuffled(context, [table], args)[0], grain=Grain.BATCH)], exact=False),
        )
    return NONE


def _repeat(context: Context, args: Arguments) -> Value:
    table = as_table(context, args["a"])
    if table is not None and table.is_data and table.form is not Form.POSITIONS and not table.is_blank:
        if (
            constant(args["axis"]) == 0
            and table.grain is Grain.ALL
            and table.name is None
            and args.name == "repeat"
            and not context.in_library
            and type(args["repeats"]) is Const
        ):
            return _with_repeated_rows(context, table, args)
        if constant(args["axis"]) == 0 and table.grain is Grain.ALL and args.name == "repeat":
            return table.shaped(Repetition(args.site, context.py.now()))
        if args.name == "tile" and type(args["repeats"]) is Const and table.grain is Grain.ALL and table.name:
            return table.shaped(Repetition(args.site, context.py.now(), is_spread=True))
        if (
            not is_none(args["axis"])
            or args.name == "tile"
            or table.grain is not Grain.ALL
            or table.node.signals - {NOISE}
        ):
            return table.derived()
    is_column = table is not None and table.is_data and not table.is_blank and table.form is not Form.POSITIONS
    repetition = Repetition(args.site, context.py.now()) if is_column and args.name == "repeat" else NOTHING
    return replace(Table.of(None, Form.ARRAY, joined(REPEATED, repetition)), whole=Whole.NONE)


def _repeat_method(context: Context, table: Table, args: Arguments) -> Value:
    """`index.repeat(3)` copies rows. A tensor is repeated to fit a shape, a data set for epochs."""
    if table.form is not Form.POSITIONS or table.grain is not Grain.ALL or len(args.call.values) != 1:
        return table.copy()
    return _with_repeated_rows(context, table, args)


def _with_repeated_rows(context: Context, table: Table, args: Arguments) -> Table:
    event = Resampling(args.site, context.py.now(), label="`repeat`", data=table, copies=True, is_guess=True)
    return table.with_rows(Drawn(table.rows), event)


def _sample_of_list(context: Context, args: Arguments) -> Value:
    table = None if is_text(args["a"]) else as_rows(context, args["a"])
    if table is None or table.grain is not Grain.ALL:
        return args["a"]
    return draw(context, [table], args, copies=args.name == "choices")[0]


def _draws(context: Context, args: Arguments) -> Value:
    if not args.call.values:
        return Scalar(joined(NOISE, *context.py.loops))
    like = tables_in(context, args.call.args[:1]) if args.name.endswith("_like") else []
    return like[0].holding(NOISE) if like else noise(context)


def register(catalog: Catalog) -> None:
    catalog.method(
        "sample", "n=None, frac|fraction=None, replace|with_replacement=False, *, random_state|seed:seed=None", _sample
    )
    catalog.function("numpy jax", "choice", "a, size=None, replace=True", _choice)
    catalog.function("numpy torch", "randint integers", "low, high=None, size=None", _random_integers)
    catalog.function("numpy torch", "permutation randperm", "*x, generator:seed=None", shuffle)
    catalog.function("numpy random", "shuffle", "x", _shuffle_in_place)
    catalog.function("numpy", "repeat tile", "a|A, repeats|reps, axis=None", _repeat)
    catalog.method("repeat", "", _repeat_method)
    catalog.function("random", "sample choices", "population:a, k", _sample_of_list)
    catalog.function("random", "choice", "seq:a", _choice)
    catalog.function(
        "random",
        "random uniform randint randrange gauss",
        "",
        lambda context, args: Scalar(joined(NOISE, *context.py.loops)),
    )
    draws = "rand randn normal uniform random random_sample random.sample standard_normal multivariate_normal "
    draws += "binomial poisson exponential gamma beta lognormal logistic laplace rand_like randn_like"
    catalog.function("numpy torch", draws, "", _draws)
