"""Shuffling, and resampling by hand: drawing from a class, and adding copies of rows."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.conditions import compatible
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, NOTHING, REPEATED, Node, ancestors, joined, loops_in
from leakcheck.domain.models import Kind
from leakcheck.domain.operations import Division, Repetition, Resampling, Shift, Shuffle, readings
from leakcheck.domain.rows import (
    Drawn,
    Masked,
    Partition,
    Portion,
    Reordered,
    Rows,
    Source,
    Window,
    is_share,
    sources,
    within,
)
from leakcheck.domain.sizes import ZERO, Size
from leakcheck.domain.tables import Form, Grain, Lost, Table, Whole
from leakcheck.domain.values import CONTENTS, NONE, Const, Contents, List, Range, Scalar, Value, constant, is_none
from leakcheck.interpreter.blocks import names_in
from leakcheck.libraries import guesses, seeds
from leakcheck.libraries.context import Catalog, Context
from leakcheck.libraries.python.scalars import is_text, size_of
from leakcheck.libraries.signature import Arguments
from leakcheck.libraries.tables.conversion import as_table, positions, required, tables_in
from leakcheck.libraries.tables.writing import shuffled_mask
from leakcheck.workspace.syntax import Site

MAX_STACKED = 50


def class_column(table: Table) -> Node | None:
    """The column by whose value the rows were picked, if they were."""
    rows = table.rows.parent if isinstance(table.rows, Reordered) else table.rows
    if not isinstance(rows, Masked) or rows.mask.equals is None:
        return None
    return next((each.by for each in reversed(ancestors(table.history, Division)) if rows in each.parts), NOTHING)


def counted(context: Context, low: Size, high: Size) -> Table:
    """The positions from `low` up to `high`, among the rows whose number those are."""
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
        return counted(context, value.low, value.high)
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
    seed = seeds.given(args) or seeds.take_global(context)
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
    table.rows.passes = frozenset(context.py.loops)
    return table


def _is_noise(table: Table) -> bool:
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
    if args.is_set("replace") and (not is_of_rows or table.form is Form.SERIES or _is_noise(table)):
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


def _is_version(context: Context, a: Table, b: Table) -> bool:
    """Whether they are made from the same columns."""
    if a.origin == b.origin and a.rest is not None:
        return True
    if NOISE in a.node.signals ^ b.node.signals and a.name == b.name:
        return True
    columns = [{reading.key for reading in readings(table.node, context.py.condition)} for table in (a, b)]
    return bool(columns[0]) and columns[0] == columns[1]


def _is_inside_a_network(context: Context) -> bool:
    """There, and in a large package, tables are stacked for many reasons."""
    frame = context.py.frames[-1]
    model = context.models.get(frame.receiver)
    return frame.interest.is_library or (model is not None and model.kind is Kind.NETWORK)


def _is_cut_from(small: Table, large: Table) -> bool:
    """Whether it holds some rows of this very table. A slice may only pad it."""
    if small.rows.parent is not large.rows or isinstance(small.rows, Window | Reordered):
        return False
    divisions = ancestors(small.history, Division)[-1:]
    if isinstance(small.rows, Portion) and not divisions:
        return small.rows.role is None and small.form is large.form is Form.DATASET
    return type(large.sequence) is not Lost and any(each.data.sequence == large.sequence for each in divisions)


def _is_turned(site: Site) -> bool:
    """Whether a list of tables names an augmentation of one."""
    listed = [
        each.value for node in _arguments(site) if isinstance(node, cst.List | cst.Tuple) for each in node.elements
    ]
    return any(guesses.augments(name) for each in listed for name in names_in(each))


def with_copies(context: Context, stacked: Table, parts: Sequence[Table], site: Site) -> Table:
    """Note it if a table is stacked on a version of itself, or on one of its own classes."""
    for position, part in enumerate(parts[:MAX_STACKED]):
        for other in parts[:position]:
            small, large = (part, other) if within(part.rows, other.rows) else (other, part)
            column = class_column(small)
            is_class = column is not None and small.rows.parent is large.rows
            is_twice = small.rows is large.rows and small.sequence == large.sequence
            is_features = small.name is None or small.form is not Form.SERIES
            if small.node.signals - {NOISE} - loops_in(small.node) or _is_inside_a_network(context):
                continue
            # What a finished loop left for each of its passes looks alike.
            is_of_passes = any(source.passes.difference(context.py.loops) for source in sources(small.rows))
            if small.node is large.node and (_is_noise(small) or is_of_passes):
                continue
            is_noised = NOISE in small.node.signals ^ large.node.signals
            is_again = _is_cut_from(small, large)
            is_whole = small.grain is Grain.ALL and large.grain is Grain.ALL and not small.is_blank and small.is_data
            if (
                is_whole
                and (is_twice or is_class or is_again)
                and is_features
                and (small.sure or small.form is Form.DATASET or (is_twice and (is_noised or _is_turned(site))))
                and _is_version(context, small, large)
            ):
                event = Resampling(
                    site, context.py.now(), label="stacking", data=small, copies=True, by_class=column,
                    is_guess=not (is_twice or is_class),
                )  # fmt: skip
                return stacked.with_rows(Drawn(stacked.rows), event)
    return stacked


def copies_in(context: Context, sequence: List, row: Table, site: Site, field: int | None = None) -> Node:
    """Note it if a loop over rows appends two versions of the same row to one list."""
    py = context.py
    if row.grain is not Grain.ROW or row.loop is None or sequence.created is None or row.loop in sequence.created.loops:
        return NOTHING
    earlier = context.passes.appended.setdefault((sequence, field), [])
    earlier[:] = [*earlier[-8:], (row, py.condition, site)]
    if context.in_library:
        return NOTHING
    names = [row.maker.rpartition(".")[2], *(name for each in _arguments(site) for name in names_in(each))]
    is_random = NOISE in row.node.signals or guesses.augments(" ".join(names))
    is_repeated = is_random and py.loops and py.loops[-1].order > row.loop.order and not py.loops[-1].is_unrolled
    for other, condition, other_site in earlier[:-1]:
        is_same_row = other.loop is row.loop and other.rows is row.rows and compatible(condition, py.condition)
        is_changed = other.node is not row.node or other.sequence is not row.sequence or is_random
        is_changed &= is_random or other_site != site or py.loops[-1:] != (row.loop,)
        is_repeated = is_repeated or (
            is_same_row
            and is_changed
            and other.name == row.name
            and (is_random or other.maker != row.maker or (field is None and _is_version(context, other, row)))
        )
    if not is_repeated or ancestors(row.node, Shift):
        return NOTHING
    return Resampling(
        site,
        py.now(),
        label="augmentation",
        data=replace(row, grain=Grain.ALL),
        copies=True,
        is_guess=NOISE not in row.node.signals,
    )


def _arguments(site: Site) -> list[cst.CSTNode]:
    return [argument.value for argument in site.node.args] if isinstance(site.node, cst.Call) else []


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
            event = Resampling(args.site, context.py.now(), label="`repeat`", data=table, copies=True, is_guess=True)
            return table.with_rows(Drawn(table.rows), event)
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
    catalog.function("random", "sample choices", "population:a, k", _sample_of_list)
    catalog.function("random", "choice", "seq:a", _choice)
    catalog.function(
        "random",
        "random uniform randint randrange gauss",
        "",
        lambda context, args: Scalar(joined(NOISE, *context.py.loops)),
    )
    draws = "rand randn normal uniform random random_sample standard_normal multivariate_normal binomial poisson "
    draws += "exponential gamma beta lognormal logistic laplace rand_like randn_like"
    catalog.function("numpy torch", draws, "", _draws)
