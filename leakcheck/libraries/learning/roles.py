"""What a variable's name adds to a value: what to call it, and what its rows are for."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.conditions import Condition
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOTHING, signals
from leakcheck.domain.models import VARIABLE, Model
from leakcheck.domain.operations import Comparison, Score, is_judged
from leakcheck.domain.rows import Drawn, Masked, Role, Rows, Window
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Form, Grain, Lost, Table
from leakcheck.domain.values import Binding, Const, Either, List, Object, Scalar, Value
from leakcheck.interpreter import blocks
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning import scores, wording
from leakcheck.libraries.tables.conversion import NAME, as_table, opaque
from leakcheck.workspace.syntax import Site


def bind(context: Context, value: Value, binding: Binding) -> Value:
    if binding.is_key and guesses.role_of(binding.name) is None:
        return value
    if type(value) is Scalar and value.node.signals and binding.is_assignment:
        note_claim(context, value, binding)
    if type(value) is Table and guesses.is_all_settings(binding.name) and not value.is_data and not value.rows.role:
        return Scalar(symbol=value.fingerprint, name=binding.name)  # so that `config.train` is a section, and no part
    if type(value) is Table:
        return _bind_table(context, value, binding)
    if type(value) is Either:
        if not any(type(option) in (Table, Object, List) for _, option in value.options):
            return value
        options = _under_its_key(value, binding) if binding.is_key else value.options
        return Either([(condition, bind(context, option, binding)) for condition, option in options])
    if type(value) is Scalar and binding.is_assignment and (not value.name or guesses.is_score(binding.name)):
        return replace(value, name=binding.name, symbol=value.fingerprint)
    if type(value) is Object and binding.is_assignment:
        first = str(value.slots.setdefault(NAME, Const(binding.name)).fingerprint)
        if guesses.role_of(first) is Role.TRAIN and guesses.promises_held_out(binding.name):
            is_alias = blocks.name_of(blocks.value_of(binding.name, binding.site.node) or binding.site.node) == first
            if is_alias and (table := as_table(context, value)):
                return replace(table, claim=binding, variable=binding.name)
            # One object stands for all that a loop made, and we lost which of them this is.
            return opaque(context, Scalar(symbol=(value, binding.name), name=binding.name))
    elif type(value) is Model and binding.is_assignment:
        value.slots.setdefault(VARIABLE, Const(binding.name))
    elif type(value) is List and binding.is_assignment and not value.is_tuple:
        value.slots.setdefault(NAME, Const(binding.name))
        if not value.exact and (role := guesses.role_of(binding.name)) and (table := as_table(context, value)):
            name_rows(table.rows, role, binding.is_assignment)
    return value


def _under_its_key(value: Either, key: Binding) -> Sequence[tuple[Condition, Value]]:
    """Of a dict's values whose keys we lost, `parts["train"]` is the one with the training rows."""
    role = guesses.role_of(key.name)
    own = [(condition, each) for condition, each in value.options if type(each) is Table and each.rows.purpose is role]
    return own if own and all(not condition for condition, _ in value.options) else value.options


def _bind_table(context: Context, table: Table, binding: Binding) -> Table:
    if table.node.signals and scores.is_predicted(table.node):
        return _as_loss(context, table, binding)
    if table.grain is not Grain.ALL and not (table.form is Form.FRAME and binding.is_assignment):
        return table
    role = guesses.role_of(binding.name)
    if role and table.rows.purpose and wording.only_iterates(binding):
        return table
    is_copy = role is not None and (
        wording.is_plain_copy(context, table, binding) or wording.is_said_copy(context, table, binding)
    )
    if role is Role.TRAIN and binding.is_assignment and type(table.sequence) is not Lost:
        context.naming.training_tables.add(table.sequence)
    if role is Role.TRAIN and table.form is Form.LOADER:
        context.naming.training_loaders[table.sequence] = table.slots
    elif (
        is_copy
        and table.sequence in context.naming.training_loaders
        and wording.is_misnamed_loader(context, table, binding)
    ):
        context.naming.misnamed.append(table := replace(table, claim=table.claim or binding))
        return _with_name(context, table, binding)
    is_uncut = table.variable is not None and table.rows.role is None
    table = _with_name(context, table, binding)
    if role and table.grain is Grain.ROW and table.rows.purpose is None:
        # One of several files, which is a part by itself.
        own = context.source((table.rows, table.loop, role), role, lineage=table.loop or NOTHING)
        table = replace(table, rows=own.rows, sequence=own.sequence, grain=Grain.ALL, loop=None, history=NOTHING)
    if role is None or not _may_be_a_part(context, table, binding.name, is_uncut=is_uncut):
        return table
    context.naming.parts.add(role)
    return _with_role(context, table, binding, role, is_copy=is_copy)


def _as_loss(context: Context, predicted: Table, binding: Binding) -> Table:
    """What is called a loss has met its labels, although we didn't see how."""
    if is_judged(predicted.node) or not binding.is_assignment or not guesses.is_loss(binding.name):
        return predicted
    truth = predicted.holding(NOTHING)
    return predicted.shaped(Comparison(binding.site, context.py.now(), predicted=predicted, truth=truth))


def _with_name(context: Context, table: Table, binding: Binding) -> Table:
    """Messages call a table by its latest variable, but for a loader whose earlier name says more."""
    if not binding.is_assignment and table.shaped_at is None and table.is_data and context.py.calls:
        table = replace(table, shaped_at=context.py.calls[-1])
    says_less = (
        table.form is Form.LOADER and guesses.role_of(table.variable or "") and not guesses.role_of(binding.name)
    )
    if table.variable is not None and (says_less or not binding.is_assignment):
        return table
    shaped_at = table.shaped_at or (binding.site if binding.is_assignment and table.is_data else None)
    return replace(table, variable=table.variable if binding.is_key else binding.name, shaped_at=shaped_at)


def _may_be_a_part(context: Context, table: Table, name: str, *, is_uncut: bool) -> bool:
    """`is_uncut` where the assignment only converts a variable that holds no part."""
    if table.grain is not Grain.ALL or table.is_summary or signals(table.node, Score):
        return False
    is_vague = context.in_library and context.py.detour_steps_left is not None
    is_vague |= guesses.may_mean_other_things(name) and Role.TRAIN not in context.naming.parts
    is_whole = is_uncut or (table.rows.parent is None and table.rows.role is None)
    return not (is_vague and is_whole) and (not table.is_blank or guesses.is_index(name))


def _with_role(context: Context, table: Table, binding: Binding, role: Role, *, is_copy: bool) -> Table:
    rows, name, is_assignment = table.rows, binding.name, binding.is_assignment
    if guesses.is_index(name) and is_assignment and rows.parent is None and rows.role is not role and not table.mask:
        return replace(table.with_rows(rows.called(role, role)), variable=name, form=Form.POSITIONS, is_blank=False)
    if guesses.is_labels(name):
        context.naming.labelled.add(role)
    if table.form is Form.POSITIONS and role is Role.TRAIN and not rows.is_divided and not rows.is_named:
        rows.role = role  # `spare_train_rows` may yet be called a test set
    elif is_assignment and _may_be_other_rows(context, table, role, is_copy=is_copy):
        part = context.source((rows, role), role).rows if rows.role and rows.is_named else rows.called(role, role)
        part.is_named = True
        return replace(table.with_rows(part), variable=name, slots=table.slots)
    elif not rows.is_named:
        name_rows(rows, role, is_assignment)
        context.naming.sequences[rows] = table.sequence
        if table.mask is not None and is_assignment and rows.role is role and not rows.is_divided:
            # It is the rows that a mask picks which its name speaks of.
            rows.role, rows.is_named = None, False
            name_rows(rows.where(table.mask), role, True)
    elif table.mask is not None:
        name_rows(rows.where(table.mask), role, is_assignment)
    elif (
        rows.role is Role.VALIDATION
        and role is Role.TEST
        and is_assignment
        and wording.is_new_loader(context, table, binding)
    ):
        rows.role, rows.has_two_names = Role.TEST, True
    elif is_assignment and rows.outvotes(role):
        rows.role = role
    elif rows.role is Role.TEST and role is Role.VALIDATION and rows.is_divided and wording.is_returned(binding):
        rows.role = role  # a helper that splits doesn't know what its caller wants the part for
    elif (
        rows.role is Role.TRAIN
        and is_assignment
        and guesses.promises_held_out(name)
        and not wording.is_omitted(context, name)
    ):
        return replace(table, claim=table.claim or binding)
    return table


def _may_be_other_rows(context: Context, table: Table, role: Role, *, is_copy: bool) -> bool:
    """The name contradicts the rows' role, and code that we couldn't follow may have picked other rows."""
    rows = table.rows
    if rows.purpose is role or (rows.role and not rows.is_named):
        return False
    if rows.purpose and Role.TRAIN not in (role, rows.purpose):
        return False  # a test set is often called a validation set, and the other way round
    has_changed = context.naming.sequences.get(rows, table.sequence) != table.sequence
    has_changed &= table.sequence not in context.naming.training_loaders
    has_changed &= not (is_copy and table.sequence in context.naming.training_tables)
    is_unproven = rows.is_named and (has_changed or (rows.role is Role.TRAIN and not is_copy))
    is_whole = role is Role.TRAIN and table.form is Form.DATASET and table.sequence in context.naming.divided
    return (type(table.sequence) is Lost and not is_whole) or (
        is_unproven and table.mask is None and table.claim is None
    )


def note_claim(context: Context, value: Value, binding: Binding) -> None:
    role = guesses.role_of(binding.name)
    if role and isinstance(binding.site.node, cst.Assign) and type(binding.site.node.targets[0].target) is cst.Tuple:
        for score in signals(value.node, Score):
            context.naming.score_roles.setdefault(score, set()).add(role)
    if guesses.is_held_out_score(binding.name) and role in context.naming.parts:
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
    if role is Role.VALIDATION and isinstance(rows, Masked) and rows.mask.is_check:
        return
    if is_assignment:
        rows.role, rows.is_named = role, True
    elif rows.purpose is None or (
        rows.role is not None and rows.role is not Role.TRAIN and role is not Role.TRAIN and rows.is_divided
    ):
        rows.role = role


def as_returned(context: Context, loader: Table, function: Binding) -> Table:
    """A function such as `val_dataloader` says what its result is for, if that is known to be a training set."""
    if loader.rows.role is not Role.TRAIN or not loader.rows.is_named or not guesses.role_of(function.name):
        return loader
    named = _bind_table(context, loader, function)
    return replace(loader, claim=named.claim)


def as_held_out(table: Table, site: Site) -> Table:
    """The table is handed to a framework as its validation or test set."""
    if table.rows.purpose is None and table.rows.parent is not None:
        table.rows.role = Role.VALIDATION
    elif table.rows.role is None and isinstance(table.rows, Window) and table.rows.purpose is Role.TRAIN:
        table.rows.role, table.rows.is_named = Role.VALIDATION, True
    elif table.rows.role is Role.TRAIN and table.claim is None and type(table.sequence) is not Lost:
        return replace(table, claim=Binding(table.variable or "", site))
    return table
