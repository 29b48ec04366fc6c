"""Lists of rows, dicts of columns and the user's data set objects, as tables."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeGuard, cast

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, Loop, Node, joined, signals
from leakcheck.domain.operations import Score
from leakcheck.domain.rows import Role, Source, Union
from leakcheck.domain.tables import Columns, Form, Grain, Lost, Table, Whole, leading, stack
from leakcheck.domain.values import (
    Binding,
    Call,
    Const,
    Dict,
    Either,
    Function,
    List,
    Object,
    Ref,
    Scalar,
    Value,
    constant,
    options_of,
    tuple_of,
)
from leakcheck.interpreter import calls, containers
from leakcheck.interpreter.classes import find_member
from leakcheck.interpreter.expressions import KEYWORDS
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context, Special
from leakcheck.libraries.python.scalars import name_of, role_in_path, size_of

MAX_NESTING = 3
MAX_PARTS = 40
NAME = object()
"""The slot in which an object keeps the first name that it was given."""

LATEST_FEW = object()
"""The slot that marks a `deque` of fixed length, which is a window over the rows that it is given."""


def as_table(context: Context, value: Value | None, depth: int = 0) -> Table | None:
    if type(value) is Table:
        return value if not depth else _last_table(context.py.present(value))
    if value is None or type(value) in (Const, Scalar) or depth > MAX_NESTING:
        return None
    if isinstance(value, Special):
        return value.as_table(context)
    if type(value) is List:
        return _from_list(context, value, depth)
    if type(value) is Dict:
        return _from_dict(context, value, depth)
    if type(value) is Object:
        return _from_object(context, value, depth)
    options = options_of(context.py.present(value))
    return (
        next(filter(None, (as_table(context, each, depth + 1) for each in options)), None)
        if options != [value]
        else None
    )


def first_name(value: Object | List) -> str:
    return str(value.slots[NAME].fingerprint) if NAME in value.slots else ""


def _last_table(value: Value) -> Table | None:
    return next((each for each in reversed(options_of(value)) if type(each) is Table), None)


def tables_in(context: Context, values: Iterable[Value], depth: int = 0) -> list[Table]:
    distinct = list(dict.fromkeys(value for value in values if type(value) is not Const))[:MAX_PARTS]
    return [table for value in distinct if (table := as_table(context, value, depth))]


def data_in(context: Context, values: Iterable[Value]) -> list[Table]:
    """Those that are known to have rows, or are named as if they had."""
    return [table for table in tables_in(context, values) if table.is_data or table.rows.role or table.node.signals]


def required(context: Context, value: Value) -> Table:
    """An argument that must be data. What the code doesn't show to be a table is a data set of its own."""
    table = as_table(context, value) or opaque(context, value)
    return table if table.form is not Form.OPAQUE else replace(table, form=Form.UNKNOWN)


def opaque(context: Context, value: Value) -> Table:
    """An unknown object for a value of which nothing shows what it is."""
    name = name_of(value)
    role = guesses.role_of(name)
    if type(value) is Ref and role:
        # `X_train` and `y_train` are columns of the same rows.
        table = context.source((value.name.rpartition(".")[0], role), role).column(name)
    else:
        table = context.source(value.fingerprint, role, lineage=value.node)
    table.rows.is_named = table.rows.is_named or role is not None
    return replace(table, variable=name or None, name=None, maker=value.name if type(value) is Ref else "")


def handed_in(context: Context, owner: Hashable, name: str) -> Table:
    """A parameter or an attribute that code which we don't see provides. `X_train` and `y_train` share their rows."""
    role = guesses.role_of(name)
    table = context.source((owner, role), role).column(name) if role else context.source((owner, name))
    table.rows.is_named = role is not None
    return table


def is_named_part(value: Value) -> bool:
    """Whether only its name shows that it has rows."""
    return type(value) is Scalar and value.lineage is NOTHING and guesses.role_of(value.name) is not None


def of_plain_values(lineage: Node, form: Form = Form.ARRAY) -> Table:
    """A table of numbers that have no rows behind them. One of scores or statistics is a summary."""
    is_summary = lineage.is_learned or bool(signals(lineage, Score))
    return Table.of(Source(is_summary=is_summary), form, lineage)


def _from_list(context: Context, sequence: List, depth: int) -> Table | None:
    parts = tables_in(context, sequence.items, depth + 1)
    parts = [part for part in parts if part.is_data] or parts
    if not parts:
        return None
    plain = joined(*[item.node for item in sequence.items if type(item) is Scalar])
    around = sequence.created.loops if sequence.created else None
    is_one_row = all(
        part.grain is not Grain.ALL and (sequence.exact or (around is not None and part.loop in (None, *around)))
        for part in parts
    )
    # A list that was shuffled, or extended by a table, holds all of its rows as one batch.
    is_one_row &= sequence.exact or not all(part.grain is Grain.BATCH and part.loop is None for part in parts)
    is_one_row |= LATEST_FEW in sequence.slots and all(part.grain is Grain.ROW for part in parts)
    if is_one_row or (sequence.is_tuple and all(part.rows is parts[0].rows for part in parts)):
        row = leading(*parts)
        return row if len(parts) == 1 and plain is NOTHING else row.holding(joined(plain, *[p.node for p in parts]))
    stacked = stack(parts).shaped(plain) if plain is not NOTHING else stack(parts)
    first = sequence.items[0]
    members = first if isinstance(first, List | Dict) and parts[0].grain is not Grain.ALL else stacked.members
    form = stacked.form if stacked.form in (Form.POSITIONS, Form.FRAME) else Form.UNKNOWN
    if parts[0].grain is Grain.ALL:
        return replace(stacked, form=form if stacked.is_data else Form.OPAQUE, variable=None)
    is_batches = all(part.grain is Grain.BATCH for part in parts)
    history = joined(stacked.history, sequence.contents.history)
    table = replace(stacked, form=form, grain=Grain.ALL, loop=None, members=members, history=history)
    variable = table.variable if is_batches else None
    is_whole = len(sequence.items) == 1 and first not in context.passes.thinned
    is_whole &= table.sequence == context.passes.whole.get(parts[0].loop) and sequence.contents.guard is NOTHING
    if is_batches or around is None or is_whole:
        return replace(table, variable=variable)
    return replace(table, variable=variable, sequence=context.passes.gathered.setdefault(sequence.contents, Lost()))


def _from_dict(context: Context, mapping: Dict, depth: int) -> Table | None:
    parts = {key: table for key, value in mapping.slots.items() if (table := as_table(context, value, depth + 1))}
    others = as_table(context, mapping.others, depth)
    if not parts:
        return others and replace(others.some_columns(), members=others.members)
    lead = leading(*parts.values())
    if len({table.rows.purpose for table in parts.values()} - {None}) > 1:
        return replace(stack(list(parts.values())[:MAX_PARTS]), form=Form.OPAQUE, sequence=Lost(), members=None)
    columns = Columns({key: (parts.get(key) or value).node for key, value in mapping.slots.items()})
    table = lead.holding(others.node if others else NOTHING)
    history = joined(*[part.history for part in parts.values()])
    return replace(table, columns=columns, rest=table.rest if others else None, history=history)


def dataset(members: Value, parts: Sequence[Table]) -> Table:
    """A data set whose samples are like `members`, which holds these tables."""
    lead = leading(*parts)
    history = joined(*[part.history for part in parts])
    return replace(
        parts[0].derived(Form.DATASET),
        rows=lead.rows,
        sequence=lead.sequence,
        members=members,
        history=history,
        grain=Grain.ALL,
        loop=None,
    )


def sample(context: Context, table: Table, grain: Grain, loop: Loop | None) -> Value:
    """One row or one batch of a table, in the shape of its members."""
    if loop is not None:
        loop.over_rows = True

    def in_these_rows(member: Value, depth: int = 0) -> Value:
        member = options_of(context.py.present(member) if type(member) is Either else member)[-1]
        if type(member) is List and member.exact and depth < 2:
            return tuple_of(*[in_these_rows(item, depth + 1) for item in member.items])
        if type(member) is Dict and member.slots and depth < 2:
            return Dict({key: in_these_rows(item, depth + 1) for key, item in member.slots.items()})
        own = as_table(context, member, 1) or table.holding(member.node)
        form = own.form if own.form in (Form.POSITIONS, Form.ARRAY) else Form.UNKNOWN
        own = replace(own, gathered_at=table.gathered_at)
        own = replace(own, rows=table.rows, history=table.history, sequence=table.sequence, members=None, form=form)
        return replace(
            own, slots={}, grain=grain, loop=loop, variable=table.variable, claim=table.claim, maker="", is_blank=False
        )

    if table.members is not None:
        return in_these_rows(table.members)
    form = Form.UNKNOWN if table.form in (Form.DATASET, Form.LOADER, Form.SERIES, Form.FRAME) else table.form
    return replace(table, slots={}, grain=grain, loop=loop, form=form, maker="", is_blank=False, mask=table.mask)


def features_and_target(context: Context, table: Table) -> tuple[Table, Table | None]:
    """Of a data set that holds both."""
    members = (
        sample(context, table, table.grain, table.loop) if table.members and table.form is not Form.ARRAY else None
    )
    if type(members) is List and len(found := tables_in(context, members.items)) > 1:
        return found[0], found[1]
    return table, None


def is_dataset(context: Context, instance: Object) -> bool:
    bases = instance.of.library_bases if instance.of else ()
    has = [calls.defines(context.py, instance, name) for name in ("__getitem__", "__iter__", "__len__", "fit")]
    is_sized = (has[0] or has[1]) and (has[2] or not has[0]) and not has[3]
    return is_sized or any(
        base.endswith(("Dataset", "ImageFolder", "Loader", "Sequence")) or ".datasets." in base for base in bases
    )


def role_in_arguments(context: Context, call: Call) -> Role | None:
    """What the arguments that build a data set say that its rows are for: `train=True`, a mode, a path."""
    for name, value in call.keywords.items():
        roles = guesses.roles_in(name)
        if len(roles) == 1 and constant(value) is True:
            return next(iter(roles))
        if roles == {Role.TRAIN} and constant(value) is False:
            return Role.TEST
    plain = [value for value in call.values if type(value) in (Const, Scalar) or _is_setting(value)]
    words = [
        role
        for value in plain
        if type(value) is Const and len(guesses.words(str(value.value))) == 1 and (role := role_in_path(context, value))
    ]
    roles_found = set(words) or {
        role for value in plain if not _is_count(value) and (role := role_in_path(context, value))
    }
    return roles_found.pop() if len(roles_found) == 1 else None


def _is_setting(value: Value) -> bool:
    return type(value) is Table and not value.is_data and isinstance(value.name, str)


def _is_count(value: Value) -> bool:
    is_bare = type(value) is Table or (type(value) is Scalar and not value.text)
    return is_bare and guesses.role_of(name_of(value)) is None


def _from_object(context: Context, instance: Object, depth: int) -> Table | None:
    # A sample may be a new object of the same class, as a slice of a series is.
    is_open = any(
        each is instance or (each.of is instance.of and since < instance.created.order)
        for each, since in context.passes.being_sampled
    )
    if is_open or not is_dataset(context, instance):
        return None
    state = instance, *instance.slots.values()
    if state not in context.memo:
        context.memo[state] = _sampled(context, instance)
    return cast(Table, context.memo[state]).copy()


def _sampled(context: Context, instance: Object) -> Table:
    context.passes.being_sampled.append((instance, context.py.now().order))
    try:
        members = _one_sample(context, instance)
        parts = _parts_of(context, members)
    finally:
        context.passes.being_sampled.pop()
    given = data_in(context, instance.call.values)
    base = instance.slots.get(Form.DATASET)
    if type(base) is Table:
        table = base
    elif parts and (not given or any(part.rows.root is each.rows.root for part in parts for each in given)):
        table = dataset(members, parts)
    else:
        rows = leading(*given) if given else context.source((instance.of, *_distinguishing(instance.call)))
        table = replace(
            rows.derived(Form.DATASET), members=members if parts else None, grain=Grain.ALL, sequence=Lost()
        )
    is_followed = type(base) is not Table and type(table.sequence) is not Lost
    return _told_apart(context, instance, table, bool(given), is_followed and _serves_all(context, instance, table))


def _serves_all(context: Context, instance: Object, table: Table) -> bool:
    """Whether it has a sample for each row of a part, so that no argument can have picked among those."""
    is_known = table.sequence in context.naming.training_tables or table.sequence == context.first_sequence(table.rows)
    is_undivided = (
        table.rows.role is None
        and table.sequence in context.naming.divided
        and guesses.role_of(first_name(instance)) is Role.TRAIN
    )
    if not (table.rows.role is Role.TRAIN and is_known) and not is_undivided:
        return False
    if not calls.defines(context.py, instance, "__len__"):
        return True
    return size_of(calls.call_method(context.py, instance, "__len__", instance.call.on())) == table.rows.size


def _one_sample(context: Context, instance: Object) -> Value:
    py, site = context.py, instance.call.site
    loop = context.passes.over_samples.setdefault(instance, Loop(site, py.now().order))
    loops, py.loops = py.loops, (*py.loops, loop)
    try:
        if calls.defines(py, instance, "__getitem__"):
            return calls.call_method(py, instance, "__getitem__", Call(site, [containers.position(loop)]))
        return containers.element(py, instance, loop) if calls.defines(py, instance, "__iter__") else Scalar()
    finally:
        py.loops = loops


def _parts_of(context: Context, members: Value) -> list[Table]:
    members = options_of(members)[-1]
    inner = members.items if type(members) is List else members.values if type(members) is Dict else [members]
    return [table for table in tables_in(context, inner, 1) if table.is_data]


def _distinguishing(call: Call) -> list[object]:
    """The arguments that may tell a data set from its siblings. A transform doesn't."""
    named = [*enumerate(call.args), *sorted(call.keywords.items())]
    plain = [(key, value) for key, value in named if type(value) in (Const, Scalar, List) or _is_setting(value)]
    return [(key, value.fingerprint) for key, value in plain if not guesses.is_transform(str(key))]


def _identifying(context: Context, instance: Object) -> frozenset[object]:
    """Two data sets of one class that agree in these arguments hold the same samples. A default may be spelled out."""
    call, constructor = instance.call, instance.of and find_member(context.py, instance.of, "__init__")
    parameters = constructor.syntax.params.params[1:] if type(constructor) is Function else ()
    named: dict[object, Value] = dict([*enumerate((*call.args, *call.spread)), *call.keywords.items()])
    for position, parameter in enumerate(parameters):
        name = parameter.name.value
        if position < len(call.args):
            named[name] = named.pop(position)
        elif isinstance(parameter.default, cst.SimpleString | cst.Integer | cst.Float) or _is_flag(parameter.default):
            named.setdefault(name, context.py.eval(parameter.default))
    picking = {key: value for key, value in named.items() if not guesses.serves_rows(f"{key} {name_of(value)}")}
    return frozenset((key, each.fingerprint) for key, value in picking.items() for each in options_of(value))


def _is_flag(default: cst.CSTNode | None) -> TypeGuard[cst.Name]:
    return isinstance(default, cst.Name) and default.value in KEYWORDS


def _attributes(instance: Object) -> list[Value]:
    return [value for name, value in instance.slots.items() if isinstance(name, str) and not guesses.is_transform(name)]


def note_built(context: Context, instance: Object) -> None:
    context.naming.as_built[instance] = _attributes(instance)


def _told_apart(context: Context, instance: Object, table: Table, is_given_rows: bool, serves_all: bool) -> Table:
    """Where we lost how a data set picks its rows, its arguments or its name still say which part it is."""
    name = first_name(instance)
    role = role_in_arguments(context, instance.call) or guesses.role_of(name)
    rows, key = table.rows, (instance.of, *_distinguishing(instance.call))
    is_as_built = context.naming.as_built.get(instance) == _attributes(instance)
    if serves_all and is_as_built and role_in_arguments(context, instance.call) in (None, Role.TRAIN):
        claim = Binding(name, instance.call.site) if guesses.promises_held_out(name) else None
        rows.is_named = rows.role is not None
        return replace(table, variable=name or None, claim=table.claim or claim)
    is_cut = (rows.parent is not None or isinstance(rows, Union)) and rows.part in (None, rows) and not rows.is_named
    if role and rows.role is None and is_cut:
        rows.role = role
    elif role and rows.purpose is not role and _may_hold_both(rows.purpose, role, is_given_rows):
        part = rows.called(key, role)
        part.may_be_all = table.members is not None and table.sequence is context.first_sequence(rows)
        table = table.with_rows(part)
    is_contradicted = role is Role.TRAIN and guesses.promises_held_out(name)
    has_a_say = not table.rows.is_named or table.rows.outvotes(guesses.role_of(name))
    if name and guesses.role_of(name) and has_a_say and table.rows.role and not is_contradicted:
        table.rows.role, table.rows.is_named = guesses.role_of(name), True
    alike = (instance.of, rows, _identifying(context, instance)) if is_as_built else instance
    sequence = context.memo.setdefault((alike, "sequence"), Scalar())
    claim = Binding(name, instance.call.site) if is_contradicted and is_as_built else table.claim
    return replace(table, variable=name or None, sequence=sequence, claim=claim)


def _may_hold_both(known: Role | None, named: Role, is_given_rows: bool) -> bool:
    """Rows that a data set is given keep their role, and so does a test set that is called validation."""
    return known is None or (not is_given_rows and Role.TRAIN in (known, named))


def is_transposed(expression: cst.CSTNode) -> bool:
    return isinstance(expression, cst.Attribute) and expression.attr.value == "T"


def blank(rows_of: Table | None = None) -> Table:
    table = Table.of(rows_of.rows if rows_of else None, Form.ARRAY)
    return replace(table, is_blank=True, whole=Whole.NONE, rest=NOTHING)


def positions(table: Table) -> Table:
    return replace(table.holding(NOTHING), form=Form.POSITIONS, variable=None)
