"""Going through a value, and unpacking it."""

from collections.abc import Sequence

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Loop, joined, signals
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Score
from leakcheck.domain.rows import Role
from leakcheck.domain.tables import Form, Grain, Table
from leakcheck.domain.values import NONE, Const, Either, Inert, List, Ref, Scalar, Value, is_none
from leakcheck.interpreter import containers
from leakcheck.interpreter.joining import join
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.learning import unknown
from leakcheck.libraries.python import collections
from leakcheck.libraries.tables import conversion
from leakcheck.libraries.tables.conversion import as_table, is_transposed
from leakcheck.libraries.tables.names import Names
from leakcheck.workspace.syntax import Site


def element(context: Context, iterable: Value, loop: Loop) -> Value:
    if type(iterable) is List:
        return collections.element(context, iterable, loop)
    if isinstance(iterable, Special):
        return iterable.element(context, loop)
    if type(iterable) is Ref or conversion.is_named_part(iterable):
        iterable = conversion.opaque(context, iterable)
    if (table := as_table(context, iterable)) is None:
        return Scalar(joined(iterable.node, loop), context.graph.symbol(loop), name=loop.names)
    return _element_of_table(context, table, loop)


def _element_of_table(context: Context, table: Table, loop: Loop) -> Value:
    if table.form is Form.FRAME and not table.is_summary:
        return Names(table).element(context, loop)
    if table.is_summary or signals(table.node, Score):
        return Scalar(joined(table.node, loop), context.graph.symbol(loop))
    if table.grain is Grain.ALL and is_transposed(loop.site.node):
        return table.some_columns().shaped(loop)
    if table.grain is not Grain.ALL:
        return replace(table.shaped(loop), grain=Grain.ROW)
    is_batched = table.form is Form.LOADER or guesses.is_loader(f"{table.variable} {table.maker}")
    context.passes.whole[loop] = table.sequence
    if is_batched or table.rows.purpose:
        context.passes.batches[loop] = table
    if not table.is_data and not table.rows.role and not is_batched:
        table = table.shaped(loop)
    return conversion.sample(context, table, Grain.BATCH if is_batched else Grain.ROW, loop)


def unpack(context: Context, value: Value, names: Sequence[str], site: Site) -> Sequence[Value]:
    if type(value) is Table:
        return unknown.unpack(context, value, names, site)
    if type(value) is List and value.items:
        listed = [context.py.present(each) for each in value.items if not is_none(each)][: len(names)]
        count = len({each.rows for each in listed if type(each) is Table and each.grain is Grain.ALL})
        if count == len(names) or (count == len(listed) > 1 and is_none(value.items[-1])):
            return [
                *listed,
                *[NONE] * (len(names) - count),
            ]  # we lost its length, but not the order in which it got its parts
        anyone = containers.any_of(context.py, value.items)
        return [_unless_for_training(context, anyone, name) for name in names]
    if isinstance(value, Special):
        return [value.item(context, Const(position), site) for position in range(len(names))]
    if isinstance(value, Inert | Model):
        return [value] * len(names)
    are_parts = len({guesses.role_of(name) for name in names} - {None}) > 1
    if are_parts and type(value) is Scalar and value.lineage is NOTHING and not value.is_something:
        return unknown.unpack(context, conversion.opaque(context, value), names, site)
    return [Scalar(value.node, context.graph.symbol(value.fingerprint, position)) for position in range(len(names))]


def _unless_for_training(context: Context, item: Value, name: str) -> Value:
    """Of a list whose order we lost, a name such as `val_loader` isn't taken to get the training rows."""
    options = item.options if type(item) is Either else ()
    others = [each for each in options if type(each[1]) is not Table or each[1].rows.purpose is not Role.TRAIN]
    return join(others) if others and guesses.promises_held_out(name) else item
