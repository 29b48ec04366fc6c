"""Lists and dicts."""

from collections.abc import Sequence

from leakcheck.domain.conditions import Test
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import (
    NOISE,
    NOTHING,
    REMAINDER,
    Loop,
    Node,
    blended,
    has_marks,
    joined,
    loops_in,
    signals,
)
from leakcheck.domain.models import INHERITED, Model
from leakcheck.domain.operations import FAR, Division, Score
from leakcheck.domain.rows import Mask, Window
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import (
    CONTENTS,
    NONE,
    Binding,
    Call,
    Const,
    Contents,
    Dict,
    Either,
    List,
    Object,
    Scalar,
    Slice,
    Stream,
    Value,
    as_slice,
    integer,
    is_none,
    items_of,
    lineage_of,
    many,
    tuple_of,
)
from leakcheck.interpreter import calls, containers
from leakcheck.interpreter.control import MAX_UNROLLED
from leakcheck.interpreter.joining import join
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import choices, roles
from leakcheck.libraries.tables import copies, entities, indexing, shifting
from leakcheck.libraries.tables.conversion import LATEST_FEW, NAME, as_table, first_name
from leakcheck.libraries.tables.names import Names, as_names, kept_names, names_behind
from leakcheck.workspace.syntax import Site

MAX_DEPTH = 2
MAX_FIELDS = 4
"""Of a row that is written as a list."""


def varying(context: Context, value: Value, loop: Loop, depth: int = 0) -> Value:
    """An item of a list, as a loop's variable gets it. Constants and objects stay themselves."""
    if type(value) is Scalar:
        return replace(
            value,
            lineage=joined(value.lineage, loop),
            symbol=value.fingerprint if loop.is_unrolled else context.graph.symbol(value.fingerprint, loop),
        )
    if type(value) is Model and not loop.is_unrolled:
        context.py.state.write(value.slots, INHERITED, Scalar(joined(value.slots.get(INHERITED, NONE).node, loop)))
    if type(value) is List and value.is_tuple and value.exact and depth < MAX_DEPTH:
        return tuple_of(*[varying(context, item, loop, depth + 1) for item in value.items])
    return value


def _again(context: Context, value: Value, loop: Loop, depth: int = 0) -> Value:
    """A row that one loop put into a list is now another loop's."""
    if type(value) is Either:
        return join([(condition, _again(context, option, loop, depth)) for condition, option in value.options])
    if type(value) is Table and value.grain is not Grain.ALL:
        return replace(value, loop=loop)
    if type(value) is Table and value.rows.passes and not value.rows.role:
        return replace(value, grain=Grain.ROW, loop=loop)
    if type(value) is Const:
        return value if isinstance(value.value, str) or value.value is None else Scalar(loop)
    if type(value) is List and value.exact and depth < MAX_DEPTH and 0 < len(value.items) < 10:
        return List(
            Contents([_again(context, item, loop, depth + 1) for item in value.items]), value.created, is_tuple=True
        )
    if type(value) is Dict and depth < MAX_DEPTH and all(type(each) is Const for each in value.slots.values()):
        return Dict({key: Scalar(loop, context.graph.symbol(loop, key), name=str(key)) for key in value.slots})
    return varying(context, value, loop)


def element(context: Context, sequence: List, loop: Loop) -> Value:
    if names := as_names(sequence):
        return names.element(context, loop)
    items = [context.py.present(item) for item in sequence.items]
    if not items:
        return Scalar(loop, context.graph.symbol(loop))
    if all(type(item) is Const for item in items) and len(items) > 1:
        return Scalar(
            joined(loop, sequence.contents.guard), context.graph.symbol(loop), name=loop.names, is_something=True
        )
    if all(type(item) is Dict for item in items):
        items = items[:1]
    return containers.any_of(context.py, [_again(context, item, loop) for item in items[:40]])


def _in_this_arm(context: Context, row: Table, sequence: List, site: Site) -> Table:
    """Where a loop over rows sends each one way or the other, a list gets only some of them."""
    tests = [test for test in context.py.condition if test.varies]
    if (
        not tests
        or row.grain is not Grain.ROW
        or row.loop is None
        or (sequence.created and row.loop in sequence.created.loops)
    ):
        return row
    is_held_apart = guesses.role_of(first_name(sequence))
    if not is_held_apart:
        return row
    made = {each: context.passes.tests.get((each.subject, each.equals), (0, site, NOTHING)) for each in tests}
    test = max(tests, key=lambda each: (made[each][0], each.holds))
    rows = row.rows.where(
        Mask(frozenset(each._replace(holds=True) if each is test else each for each in tests), not test.holds)
    )
    _, where, tested = made[test]
    is_dealt = NOISE in tested.signals or REMAINDER in tested.signals
    division = Division(
        where, context.py.now(), data=replace(row, grain=Grain.ALL), parts=(rows,), at_random=is_dealt, by_row=is_dealt
    )
    return row.with_rows(rows, division)


def append(context: Context, sequence: List, value: Value, site: Site) -> None:
    event = NOTHING
    if type(value) is Scalar and (among := names_behind(value)):
        value = kept_names(context, value, among)
        containers.extend(context.py, sequence, [value], exact=False)
        return
    if type(value) is Scalar and NAME in sequence.slots:
        roles.note_claim(context, value, Binding(first_name(sequence), site))
    if (
        LATEST_FEW in sequence.slots
        and (row := as_table(context, value))
        and row.grain is Grain.ROW
        and not has_marks(row.node)
    ):
        value = shifting.moved(context, row, site, "sliding windows", -FAR, -1, in_time=True)
    if type(value) is Table:
        value = _in_this_arm(context, value, sequence, site)
        if value.grain is not Grain.ROW and any(test.varies for test in context.py.condition):
            value = replace(value, sequence=Lost())  # as all folds but one
        event = copies.copies_in(context, sequence, value, site)
        entities.note_appended(context, sequence, value, site)
        role = guesses.role_of(first_name(sequence))
        is_unnamed_cut = value.grain is Grain.ROW and value.rows.parent is not None and value.rows.purpose is None
        if role and is_unnamed_cut and not has_marks(value.node):
            roles.name_rows(value.rows, role, True)
    elif type(value) is List and value.exact and len(value.items) <= MAX_FIELDS:
        fields = [(n, item) for n, item in enumerate(value.items) if type(item) is Table]
        event = joined(*[copies.copies_in(context, sequence, item, site, n) for n, item in fields])
    if not sequence.created or not context.py.condition <= sequence.created.condition:
        context.passes.thinned.add(value)
    containers.extend(context.py, sequence, [value], event=joined(event, shifting.bundled(context, site)))


def _extend(context: Context, sequence: List, more: Value, site: Site) -> None:
    items = containers.known_items(context.py, more)
    if items is not None and len(items) < 20:
        for item in items:
            append(context, sequence, item, site)
    elif type(more) is Table and more.grain is Grain.ALL and more.is_data:
        entities.note_stacked(context, [more], site)
        containers.extend(context.py, sequence, [replace(more, grain=Grain.BATCH)], exact=False)
    else:
        event = more.contents.history if type(more) is List else NOTHING
        rows = [each for each in items_of(more)[:MAX_FIELDS] if type(each) is Table and each.loop in context.py.loops]
        event = joined(
            event, *[copies.copies_in(context, sequence, each, site) for each in rows if NOISE in each.node.signals]
        )
        containers.extend(context.py, sequence, items_of(more), exact=items is not None, event=event)


def list_method(context: Context, sequence: List, name: str, call: Call) -> Value:
    py, first, contents = context.py, call.args[-1] if call.args else NONE, sequence.contents
    if name in ("append", "add", "insert", "appendleft"):
        append(context, sequence, first, call.site)
    elif name in ("extend", "update"):
        _extend(context, sequence, first, call.site)
    elif name == "copy":
        return List(contents, py.now())
    elif name in ("remove", "discard", "pop"):
        return _remove(context, sequence, name, first, call.site)
    elif name == "index":
        choices.locate_best(context, first.node, call.site)
        return Scalar(joined(first.node, sequence.node))
    elif name in ("sort", "reverse"):
        by = order_key(context, sequence, call.keywords.get("key"), call)
        guard = joined(
            contents.guard,
            choices.ranked(context, by.node, call.site),
            blended(by.node) if by is not sequence else NOTHING,
        )
        py.state.write(sequence.slots, CONTENTS, Contents(contents.items, False, guard, contents.history))
    elif name == "difference" and (names := as_names(sequence)):
        return many(names.without(first))
    elif name == "clear":
        py.state.write(sequence.slots, CONTENTS, Contents(()))
    elif (table := as_table(context, sequence)) and name in context.catalog.methods:
        return context.table_method(table, name, call)
    else:
        return Scalar(lineage_of([sequence, *call.args])) if name != "count" else Scalar()
    return NONE


def _remove(context: Context, sequence: List, name: str, key: Value, site: Site) -> Value:
    contents, position = sequence.contents, -1 if is_none(key) else integer(key)
    removed = list_item(context, sequence, Const(-1) if is_none(key) else key, site) if name == "pop" else NONE
    if names := as_names(sequence):
        fewer = Contents([names.some() if name == "pop" else names.without(key)], False)
    elif name != "pop" and type(key) is Const:
        fewer = Contents(
            [item for item in contents.items if item.fingerprint != key.value], contents.exact, contents.guard
        )
    elif (
        name == "pop"
        and contents.exact
        and position is not None
        and -len(contents.items) <= position < len(contents.items)
    ):
        fewer = Contents([item for n, item in enumerate(contents.items) if n != position % len(contents.items)])
    else:
        fewer = Contents(
            contents.items, False, joined(contents.guard, blended(key.node), context.py.guard), contents.history
        )
    context.py.state.write(sequence.slots, CONTENTS, fewer)
    return removed


def order_key(context: Context, items: Value, key: Value | None, call: Call) -> Value:
    """What `sorted`, `min` or `max` compares."""
    loop = Loop(call.site, context.py.now().order)
    if key is not None and not is_none(key):
        listed = containers.known_items(context.py, items) or ()
        are_records = len(listed) <= MAX_UNROLLED and all(type(each) is Dict for each in listed)
        ranked = listed if listed and are_records else [containers.element(context.py, items, loop)]
        return Scalar(lineage_of([calls.call(context.py, key, call.on(each)) for each in ranked]))
    inner = items.items if type(items) is List else [items.element(loop)] if type(items) is Stream else ()
    are_tuples = bool(inner) and all(type(each) is List and each.is_tuple and each.items for each in inner)
    return Scalar(lineage_of(each.items[0] for each in inner if type(each) is List)) if are_tuples else items


def list_item(context: Context, sequence: List, key: Value, site: Site) -> Value:
    py, items, contents = context.py, sequence.items, sequence.contents
    if names := as_names(sequence):
        found = names.item(context, key, site)
        return many(found) if type(found) is Names else found
    position = integer(key)
    if position in (0, -1):
        choices.take_first(context, contents.guard, site)
    if sequence.exact and position is not None and -len(items) <= position < len(items):
        return py.present(items[position])
    if type(key) is Slice and sequence.exact and (known := as_slice(key)):
        return List(Contents(items[known], True, contents.guard), py.now())
    first = as_table(context, items[0], 1) if items and not sequence.exact else None
    is_rows = first is not None and (first.grain is not Grain.ALL or type(items[0]) is Object)
    table = as_table(context, sequence) if is_rows or type(key) is Table else None
    if (
        table is not None
        and table.grain is Grain.ALL
        and table.is_data
        and not signals(sequence.node, Score)
        and type(key) is not Const
    ):
        return indexing.read(context, table, key, site, rows_first=True)
    if not sequence.exact and (position is not None or type(key) is Slice):
        items = tuple(_one_of_the_files(each, key) for each in items)
    elif not sequence.exact and type(key) is Scalar:
        items = tuple(_one_of_the_cuts(each, key) for each in items)
    if type(key) is Slice:
        return many(*items, guard=joined(contents.guard, blended(key.node)))
    if type(key) is Table and key.is_data:
        return key.shaped(blended(sequence.node))
    return _any(context, items, key, contents.guard)


def _one_of_the_files(item: Value, key: Value) -> Value:
    """A loop read several tables, and a position picks some of them."""
    if type(item) is not Table or not (item.rows.root.passes or item.form is Form.FRAME):
        return item
    which = (key.low.fingerprint, key.high.fingerprint) if type(key) is Slice else key.fingerprint
    return item.with_rows(item.rows.called(which))


def _one_of_the_cuts(item: Value, key: Value) -> Value:
    """A loop cut a table into pieces by hand, and another position is another piece."""
    if type(item) is not Table or item.rows.parent is None or item.rows.role or item.grain is Grain.ROW:
        return item
    return item.with_rows(item.rows.called(key.fingerprint)) if isinstance(item.rows, Window) else item


def _any(context: Context, values: Sequence[Value], key: Value, guard: Node = NOTHING) -> Value:
    loops = loops_in(key.node)
    loop = max(loops, key=lambda each: each.order) if loops else None
    if len(values) > 1 and all(type(each) is Const and not isinstance(each.value, str) for each in values):
        return Scalar(key.node, context.graph.symbol(tuple(values), key.fingerprint))
    found = containers.any_of(context.py, [_again(context, each, loop) if loop else each for each in values[-40:]])
    return Scalar(joined(found.node, key.node, guard), name=found.name) if type(found) is Scalar else found


def look_up(context: Context, mapping: Dict, key: Value, site: Site) -> Value:
    if type(key) is Table and key.is_data and as_table(context, mapping) is None:
        return key.shaped(blended(mapping.node))
    if type(key) is Table and not key.is_data and not key.node.signals:
        key = Scalar(symbol=key.fingerprint)  # a parameter that unseen code provides
    if type(key) is Scalar and not mapping.others.items and key.node is NOTHING and len(mapping.slots) > 1:
        # An option picks the entry. Its default comes first, since only so many are followed.
        names = sorted(mapping.slots, key=lambda name: name != key.default)
        return join(
            [(frozenset({Test(key.fingerprint, name)}), context.py.present(mapping.slots[name])) for name in names]
        )
    return _any(context, mapping.values, key)


def set_list_item(context: Context, sequence: List, key: Value, value: Value | None) -> None:
    contents, position = sequence.contents, integer(key)
    items = list(contents.items)
    is_known = contents.exact and position is not None and -len(items) <= position < len(items)
    if is_known and position is not None:
        items[position : position + 1 or None] = [value] if value else []
    changed = Contents(
        items if is_known or value is None else [*items, value], is_known, contents.guard, contents.history
    )
    context.py.state.write(sequence.slots, CONTENTS, changed)


def dict_method(context: Context, mapping: Dict, name: str, call: Call) -> Value:
    py, site = context.py, call.site
    first, second = (*call.args, NONE, NONE)[:2]
    if name in ("get", "pop", "setdefault", "__getitem__"):
        found = containers.entry(py, mapping, first, site)
        if name == "pop" and type(first) is Const:
            py.state.write(mapping.slots, first.value, None)
        if name == "setdefault" and found is None:
            containers.set_item(py, mapping, first, second, site)
        return found or (second if type(first) is Const else Scalar())
    if name == "update":
        for key, value in [*(first.slots.items() if type(first) is Dict else ()), *call.keywords.items()]:
            py.state.write((mapping.owner or mapping).slots, key, value)
        unknown = first.others.items if type(first) is Dict else call.args
        if unknown:
            containers.extend(py, mapping.others, unknown, exact=False)
        return NONE
    if name == "copy":
        return copy_of(context, mapping)
    keys, others = [Const(key) for key in mapping.slots], mapping.others.items
    if name == "keys":
        return List(Contents([*keys, *mapping.keys.items], not others))
    if name == "values":
        return List(Contents(mapping.values, not others, mapping.others.contents.guard))
    if name in ("items", "iteritems", "most_common"):
        pairs = [tuple_of(key, mapping.slots[key.value]) for key in keys]
        return List(
            Contents(
                [*pairs, *(tuple_of(containers.any_of(py, mapping.keys.items), each) for each in others)], not others
            )
        )
    return Scalar(mapping.node)


def copy_of(context: Context, mapping: Dict) -> Dict:
    copy = Dict(dict(mapping.slots), mapping.factory)
    copy.keys.slots.update(mapping.keys.slots)
    copy.others.slots.update(mapping.others.slots)
    return copy


def operate(context: Context, operator: str, left: Value, right: Value) -> Value | None:
    if (names := as_names(left)) and operator == "Subtract":
        return many(names.without(right))
    if type(left) is Dict and type(right) is Dict and operator == "BitOr":
        return Dict({**left.slots, **right.slots})
    if operator == "Multiply":
        sequence = left if type(left) is List else right
        return context.new_list(sequence.items, exact=False) if type(sequence) is List else None
    if operator in ("Add", "BitOr") and (type(left) is List or type(right) is List):
        sides = [each.contents if type(each) is List else Contents([each], False) for each in (left, right)]
        items = [
            replace(item, grain=Grain.BATCH)
            if type(item) is Table and item.grain is Grain.ALL and item in (left, right)
            else item
            for side in sides
            for item in side.items
        ]
        merged = Contents(
            items,
            all(side.exact for side in sides),
            joined(*[s.guard for s in sides]),
            joined(*[s.history for s in sides]),
        )
        return List(merged, context.py.now())
    if operator == "Subtract" and type(left) is List and type(right) is List and left.exact and right.exact:
        gone = {item.fingerprint for item in right.items}
        return context.new_list(item for item in left.items if item.fingerprint not in gone)
    return None
