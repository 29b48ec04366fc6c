"""What a variable's name adds to a value: what to call it, and what its rows are for."""

import libcst as cst

from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, signals
from leakcheck.domain.models import VARIABLE, Model
from leakcheck.domain.operations import Comparison, Score
from leakcheck.domain.rows import Drawn, Role, Rows
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import Binding, Const, Either, List, Object, Scalar, Value
from leakcheck.interpreter import blocks
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import scores
from leakcheck.libraries.tables.conversion import NAME, as_table, opaque
from leakcheck.workspace.syntax import Site


def bind(context: Context, value: Value, binding: Binding) -> Value:
    if binding.is_key and guesses.role_of(binding.name) is None:
        return value
    if type(value) is Scalar and value.node.signals and binding.is_assignment:
        note_claim(context, value, binding)
    if type(value) is Table:
        return _bind_table(context, value, binding)
    if type(value) is Either:
        if not any(type(option) in (Table, Object, List) for _, option in value.options):
            return value
        return Either([(condition, bind(context, option, binding)) for condition, option in value.options])
    if type(value) is Scalar and binding.is_assignment and (not value.name or guesses.is_score(binding.name)):
        return replace(value, name=binding.name, symbol=value.fingerprint)
    if type(value) is Object and binding.is_assignment:
        first = str(value.slots.setdefault(NAME, Const(binding.name)).fingerprint)
        if guesses.role_of(first) is Role.TRAIN and guesses.promises_held_out(binding.name):
            # One object stands for all that a loop made, and we lost which of them this is.
            return opaque(context, Scalar(symbol=(value, binding.name), name=binding.name))
    elif type(value) is Model and binding.is_assignment:
        value.slots.setdefault(VARIABLE, Const(binding.name))
    elif type(value) is List and binding.is_assignment and not value.is_tuple:
        value.slots.setdefault(NAME, Const(binding.name))
        if not value.exact and (role := guesses.role_of(binding.name)) and (table := as_table(context, value)):
            name_rows(table.rows, role, binding.is_assignment)
    return value


def _bind_table(context: Context, table: Table, binding: Binding) -> Value:
    name = binding.name
    if table.node.signals and scores.is_predicted(table.node):
        is_loss = (
            binding.is_assignment
            and guesses.is_loss(name)
            and not signals(table.node, Score)
            and not signals(table.node, Comparison)
        )
        if is_loss:
            return table.shaped(
                Comparison(binding.site, context.py.now(), predicted=table, truth=table.holding(NOTHING))
            )
        return table
    if table.grain is not Grain.ALL and not (table.form is Form.FRAME and binding.is_assignment):
        return table
    is_copy = _is_plain_copy(table, binding)
    if not binding.is_assignment and table.shaped_at is None and table.is_data and context.py.calls:
        table = replace(table, shaped_at=context.py.calls[-1])
    if (
        binding.is_assignment
        and not (
            table.form is Form.LOADER
            and table.variable
            and guesses.role_of(table.variable)
            and not guesses.role_of(name)
        )
    ) or table.variable is None:
        shaped_at = table.shaped_at or (binding.site if binding.is_assignment and table.is_data else None)
        table = replace(table, variable=table.variable if binding.is_key else name, shaped_at=shaped_at)
    role = guesses.role_of(name)
    if role and table.grain is Grain.ROW and table.rows.purpose is None:
        # One of several files, which is a part by itself.
        own = context.source((table.rows, table.loop, role), role, lineage=table.loop or NOTHING)
        table = replace(table, rows=own.rows, sequence=own.sequence, grain=Grain.ALL, loop=None, history=NOTHING)
    if (
        role is None
        or table.grain is not Grain.ALL
        or table.is_summary
        or (table.is_blank and not guesses.is_index(name))
        or signals(table.node, Score)
    ):
        return table
    rows = table.rows
    is_vague = context.in_library and context.py.detour_steps_left is not None
    is_vague |= guesses.may_mean_other_things(name) and Role.TRAIN not in context.parts
    if is_vague and rows.parent is None and rows.role is None:
        return table
    context.parts.add(role)
    if (
        guesses.is_index(name)
        and binding.is_assignment
        and rows.parent is None
        and rows.role is not role
        and table.mask is None
    ):
        return replace(table.with_rows(rows.called(role, role)), variable=name, form=Form.POSITIONS, is_blank=False)
    if guesses.is_labels(name):
        context.labelled.add(role)
    if table.form is Form.POSITIONS and role is Role.TRAIN and not rows.is_divided and not rows.is_named:
        # `spare_train_rows` may yet be called a test set.
        rows.role = role
        return table
    is_other = context.named.get(rows, table.sequence) != table.sequence or (rows.role is Role.TRAIN and not is_copy)
    is_other &= rows.is_named
    if (
        (type(table.sequence) is Lost or (is_other and table.mask is None and table.claim is None))
        and binding.is_assignment
        and rows.purpose is not role
        and (rows.is_named or rows.role is None)
        and not (rows.purpose and Role.TRAIN not in (role, rows.purpose))
    ):
        # Code that we couldn't follow may have kept only some of the rows.
        part = context.source((rows, role), role).rows if rows.role and rows.is_named else rows.called(role, role)
        table = replace(table.with_rows(part), variable=name, slots=table.slots)
        table.rows.is_named = True
    elif not rows.is_named:
        name_rows(rows, role, binding.is_assignment)
        context.named[rows] = table.sequence
        if table.mask is not None and binding.is_assignment and rows.role is role and not rows.is_divided:
            # It is the rows that a mask picks which its name speaks of.
            rows.role, rows.is_named = None, False
            name_rows(rows.where(table.mask), role, True)
    elif table.mask is not None:
        name_rows(rows.where(table.mask), role, binding.is_assignment)
    elif rows.role is Role.TRAIN and binding.is_assignment and guesses.promises_held_out(name):
        return replace(table, claim=table.claim or binding)
    return table


def _is_plain_copy(table: Table, binding: Binding) -> bool:
    """Whether the code says where it comes from: a training table, or a loader over a data set that has a name."""
    role = guesses.role_of(table.variable or "")
    match binding.site.node:
        case cst.Assign(value=cst.Call(func=callee)) if role is None and table.variable:
            return table.form is Form.LOADER and blocks.name_of(callee).endswith("Loader")
    return role is Role.TRAIN


def note_claim(context: Context, value: Value, binding: Binding) -> None:
    role = guesses.role_of(binding.name)
    if role and isinstance(binding.site.node, cst.Assign) and type(binding.site.node.targets[0].target) is cst.Tuple:
        for score in signals(value.node, Score):
            context.score_roles.setdefault(score, set()).add(role)
    if guesses.promises_held_out(binding.name) and guesses.is_score(binding.name) and role in context.parts:
        context.graph.claims += [(score, binding) for score in signals(value.node, Score)]


def note_average(context: Context, total: Value, count: Size, site: Site) -> None:
    """A total that is divided by the length of a held-out part is meant as that part's score."""
    table = context.counted.get(count)
    if table is not None and scores.is_held_out(table.rows):
        binding = Binding(f"... / len({table.variable})", site)
        context.graph.claims += [(score, binding) for score in signals(total.node, Score)]


def name_rows(rows: Rows, role: Role, is_assignment: bool) -> None:
    """The first assignment decides. A parameter's name only fills a gap, or tells validation from test."""
    if rows.is_named or (isinstance(rows, Drawn) and rows.purpose is role):
        return
    if is_assignment:
        rows.role, rows.is_named = role, True
    elif rows.purpose is None or (
        rows.role is not None and rows.role is not Role.TRAIN and role is not Role.TRAIN and rows.is_divided
    ):
        rows.role = role


def as_held_out(table: Table, site: Site) -> Table:
    """The table is handed to a framework as its validation or test set."""
    if table.rows.purpose is None and table.rows.parent is not None:
        table.rows.role = Role.VALIDATION
    elif table.rows.role is Role.TRAIN and table.claim is None and type(table.sequence) is not Lost:
        return replace(table, claim=Binding(table.variable or "", site))
    return table
