"""One value for what several arms of a branch left."""

from collections.abc import Hashable, Mapping, Sequence

from leakcheck.domain.conditions import ALWAYS, Condition, compatible, lasting, most_usual
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Guarded, Node, joined
from leakcheck.domain.tables import ARMS, Columns, Form, Lost, Table
from leakcheck.domain.values import Const, Contents, Either, List, Ref, Scalar, Value, tuple_of

MAX_OPTIONS = 6
MAX_NESTING = 3
"""Tuples are merged item by item only so deep."""
MAX_TESTS = 12
"""Dropping tests from a condition only widens it."""

Option = tuple[Condition, Value]


def join(
    options: Sequence[Option],
    control: Node = NOTHING,
    depth: int = 0,
    defaults: Mapping[Hashable, object] | None = None,
) -> Value:
    """`control` is what picked the arm, where that makes a plain number depend on it."""
    first = options[0][1]
    if all(value is first for _, value in options):
        return first
    groups: dict[Hashable, list[Option]] = {}
    flat = _flattened(options)
    are_plain = control is not NOTHING or any(_is_plain(value) for _, value in flat)
    for option in flat:
        groups.setdefault(_likeness(option[1], are_plain), []).append(option)
    if len(groups) > MAX_OPTIONS:
        groups = {}
        for option in flat:
            groups.setdefault(_rough_likeness(option[1]), []).append(option)
    alike = [(_shared(group), group) for group in groups.values()]
    if len(alike) > MAX_OPTIONS:
        alike.sort(key=lambda each: -each[1][0][1].recency)
    kept = most_usual(alike, MAX_OPTIONS, defaults or {})
    merged = [(condition, _merged(group, control, depth, defaults)) for condition, group in kept]
    return merged[0][1] if len(merged) == 1 else Either(merged)


def _flattened(options: Sequence[Option]) -> list[Option]:
    flat: list[Option] = []
    for condition, value in options:
        if type(value) is Either:
            inner = [(own, option) for own, option in value.options if compatible(own, condition)] or value.options
            flat += [(own | condition if len(own) < MAX_TESTS else own, option) for own, option in inner]
        else:
            flat.append((condition, value))
    return flat


def _is_plain(value: Value) -> bool:
    return type(value) is Scalar and value.size is None and not value.text and value.default is None


def _likeness(value: Value, are_plain: bool) -> Hashable:
    """Equal for values that one value can stand for with no loss."""
    if type(value) is Table:
        return value.rows, _shape(value), value.form is Form.OPAQUE
    if type(value) is Const:
        return Scalar if are_plain and value.value is not None else (type(value.value), value.value)
    if type(value) is Scalar:
        return Scalar if are_plain else (value.fingerprint, value.size)
    if type(value) is List and value.is_tuple and value.exact:
        return len(value.items)
    if type(value) is Contents:
        return Contents
    return value.fingerprint if type(value) is Ref else value


def _shape(table: Table) -> Hashable:
    """Equal for tables that have the same columns."""
    return table.dropped, table.whole, frozenset(table.columns.as_dict()) if table.rest is None else None, table.name


def _rough_likeness(value: Value) -> Hashable:
    return (Table, value.rows) if type(value) is Table else _likeness(value, are_plain=True)


def _shared(group: list[Option]) -> Condition:
    return group[0][0].intersection(*[condition for condition, _ in group[1:]])


def _merged(group: list[Option], control: Node, depth: int, defaults: Mapping[Hashable, object] | None) -> Value:
    first = group[0][1]
    if all(value is first for _, value in group) or (type(first) is List and depth >= MAX_NESTING):
        return first
    if type(first) is Table:
        return _merged_tables([(c, value) for c, value in group if type(value) is Table])
    if type(first) is Contents:
        return _merged_contents([(c, value) for c, value in group if type(value) is Contents])
    if type(first) is List:
        tuples = [(condition, value.items) for condition, value in group if type(value) is List]
        return tuple_of(
            *[
                join([(c, items[n]) for c, items in tuples], control, depth + 1, defaults)
                for n in range(len(first.items))
            ]
        )
    if all(value.fingerprint == first.fingerprint and value.node is first.node for _, value in group):
        return first
    names = [value.name for _, value in group if type(value) is Scalar]
    return Scalar(joined(_either([(c, value.node) for c, value in group]), control), name=max(names, default=""))


def _either(nodes: Sequence[tuple[Condition, Node]]) -> Node:
    conditions: dict[Node, Condition] = {}
    for condition, node in nodes:
        conditions[node] = conditions[node] & condition if node in conditions else condition
    if len(conditions) == 1:
        return nodes[0][1]
    present = [(node, lasting(condition)) for node, condition in conditions.items() if node is not NOTHING]
    return joined(*[Guarded(node, condition) if condition else node for node, condition in present])


def _merged_tables(group: list[tuple[Condition, Table]]) -> Table:
    first, tables = group[0][1], [table for _, table in group]
    columns = first.columns
    if any(table.columns is not columns for table in tables):
        each = [table.columns.as_dict() for table in tables]
        differing = {name for own in each for name, _ in own.items() - each[0].items()} | (
            each[0].keys() - set.intersection(*map(set, each))
        )
        ordered = [name for own in each for name in own if name in differing]
        changed = {
            name: _either([(c, t.lineage_in(name)) for c, t in group if name not in t.dropped]) for name in ordered
        }
        columns = Columns({**each[0], **changed})
    rests = [(condition, table.rest) for condition, table in group if table.rest is not None]
    sequences = frozenset([table.sequence for table in tables])
    lost = next((table.sequence for table in tables if type(table.sequence) is Lost), None)
    is_alike = len({_shape(table) for table in tables}) == 1
    return replace(
        first,
        slots=first.slots if all(table.slots is first.slots for table in tables) else {ARMS: tuple_of(*tables)},
        columns=columns,
        rest=_either(rests) if rests else None,
        history=_either([(condition, table.history) for condition, table in group]),
        sequence=lost or (first.sequence if len(sequences) == 1 else sequences),
        form=first.form if all(table.form is first.form for table in tables) else Form.UNKNOWN,
        sure=is_alike and all(table.sure for table in tables),
        picking=first.picking if is_alike and all(table.picking is first.picking for table in tables) else None,
        is_computed=any(table.is_computed for table in tables),
        is_blank=all(table.is_blank for table in tables),
        members=next((table.members for table in tables if table.members), None),
    )


def _merged_contents(versions: list[tuple[Condition, Contents]]) -> Contents:
    group = [contents for _, contents in versions]
    guard = joined(*[contents.guard for contents in group])
    first, history = group[0], joined(*[contents.history for contents in group])
    is_exact = all(contents.exact for contents in group)
    are_options = all(lasting(condition) == condition != ALWAYS for condition, _ in versions)
    if (is_exact or are_options) and all(len(contents.items) == len(first.items) for contents in group):
        arms = [(condition if are_options else ALWAYS, contents.items) for condition, contents in versions]
        items = [join([(condition, each[n]) for condition, each in arms]) for n in range(len(first.items))]
        return Contents(items, is_exact, guard, history)
    return Contents(list(dict.fromkeys(item for contents in group for item in contents.items)), False, guard, history)
