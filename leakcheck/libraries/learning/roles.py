"""What a variable's name adds to a value: what to call it, and what its rows are for."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.conditions import Condition
from leakcheck.domain.frozen import replace
from leakcheck.domain.lineage import NOISE, NOTHING, signals
from leakcheck.domain.models import VARIABLE, Model
from leakcheck.domain.operations import Comparison, Score, is_judged
from leakcheck.domain.rows import Drawn, Role, Rows, Window
from leakcheck.domain.sizes import Size
from leakcheck.domain.tables import Form, Grain, Lost, Table, Whole
from leakcheck.domain.values import TRUE, Binding, Const, Either, List, Object, Scalar, Value, is_none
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
    if role and table.rows.purpose and _only_iterates(binding):
        return table
    is_copy = role is not None and (_is_plain_copy(context, table, binding) or _is_said_copy(context, table, binding))
    if role is Role.TRAIN and binding.is_assignment and type(table.sequence) is not Lost:
        context.naming.training_tables.add(table.sequence)
    if role is Role.TRAIN and table.form is Form.LOADER:
        context.naming.training_loaders[table.sequence] = table.slots
    elif is_copy and table.sequence in context.naming.training_loaders and _is_misnamed_loader(context, table, binding):
        context.naming.misnamed.append(table := replace(table, claim=table.claim or binding))
        return _with_name(context, table, binding)
    table = _with_name(context, table, binding)
    if role and table.grain is Grain.ROW and table.rows.purpose is None:
        # One of several files, which is a part by itself.
        own = context.source((table.rows, table.loop, role), role, lineage=table.loop or NOTHING)
        table = replace(table, rows=own.rows, sequence=own.sequence, grain=Grain.ALL, loop=None, history=NOTHING)
    if role is None or not _may_be_a_part(context, table, binding.name) or _is_short_for_values(binding):
        return table
    context.naming.parts.add(role)
    return _with_role(context, table, binding, role, is_copy=is_copy)


def _is_misnamed_loader(context: Context, table: Table, binding: Binding) -> bool:
    is_for_training = Role.TRAIN in (table.rows.role, guesses.role_of(table.variable or ""))
    return (
        table.form is Form.LOADER
        and is_for_training
        and not (NOISE in table.node.signals and table.whole is Whole.NONE and _is_returned(binding))
        and binding.is_assignment
        and not binding.is_key
        and (guesses.promises_held_out(binding.name) or _has_its_own_set(context, binding.name))
    )


def _is_returned(binding: Binding) -> bool:
    """Whether it is one of a function's results. One that generates data gives new rows on each call."""
    node = binding.site.node
    return isinstance(node, cst.Assign) and isinstance(node.targets[0].target, cst.Tuple)


def _has_its_own_set(context: Context, loader: str) -> bool:
    """`eval_loader` may be meant to read the training rows, but not where an `eval_set` was built for it."""
    if guesses.role_of(loader) not in (Role.VALIDATION, Role.TEST):
        return False
    others = (name for name in context.py.scope.slots if isinstance(name, str) and guesses.is_dataset(name))
    return any(guesses.words(name)[0] == guesses.words(loader)[0] for name in others)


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


def _only_iterates(binding: Binding) -> bool:
    """`iter_test = iter(loader)` speaks of the network's mode, whichever part the loader reads."""
    match blocks.value_of(binding.name, binding.site.node):
        case cst.Call(cst.Name("iter")):
            return True
    return False


def _is_short_for_values(binding: Binding) -> bool:
    assigned = blocks.value_of(binding.name, binding.site.node) if binding.name in ("val", "vals") else None
    return isinstance(assigned, cst.Attribute) and assigned.attr.value == "values"


def _may_be_a_part(context: Context, table: Table, name: str) -> bool:
    if table.grain is not Grain.ALL or table.is_summary or signals(table.node, Score):
        return False
    is_vague = context.in_library and context.py.detour_steps_left is not None
    is_vague |= guesses.may_mean_other_things(name) and Role.TRAIN not in context.naming.parts
    is_whole = table.rows.parent is None and table.rows.role is None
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
        rows.role is Role.VALIDATION and role is Role.TEST and is_assignment and _is_new_loader(context, table, binding)
    ):
        rows.role, rows.has_two_names = Role.TEST, True
    elif is_assignment and rows.outvotes(role):
        rows.role = role
    elif rows.role is Role.TEST and role is Role.VALIDATION and rows.is_divided and _is_returned(binding):
        rows.role = role  # a helper that splits doesn't know what its caller wants the part for
    elif (
        rows.role is Role.TRAIN and is_assignment and guesses.promises_held_out(name) and not _is_omitted(context, name)
    ):
        return replace(table, claim=table.claim or binding)
    return table


def _is_omitted(context: Context, name: str) -> bool:
    """Whether it is a parameter that the caller left out, for which the training rows stand in on purpose."""
    function = context.py.frames[-1].function
    is_parameter = function is not None and any(each.name.value == name for each in function.syntax.params.params)
    return is_parameter and is_none(context.py.scope.slots.get(name, TRUE))


def _is_new_loader(context: Context, table: Table, binding: Binding) -> bool:
    """Whether this very statement puts rows that we didn't lose into a loader."""
    is_built_here = table.gathered_at is not None and table.gathered_at.statement is binding.site.statement
    is_built_here &= not any(guesses.role_of(name) is Role.TEST for name in _first_argument(binding))
    is_known = table.rows.is_divided or context.naming.sequences.get(table.rows) == table.sequence
    return table.form is Form.LOADER and is_built_here and type(table.sequence) is not Lost and is_known


def _first_argument(binding: Binding) -> list[str]:
    """The names and keys in what the assigned call is given first."""
    match binding.site.node:
        case cst.Assign(value=cst.Call(args=[cst.Arg(given), *_])):
            keys = []
            while isinstance(given, cst.Subscript) and isinstance(index := given.slice[0].slice, cst.Index):
                keys.append(blocks.name_of(given))
                given = index.value
            return [*keys, *_words_in(given)]
    return []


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


def _is_plain_copy(context: Context, table: Table, binding: Binding) -> bool:
    """Whether the code says where it comes from: a training table or file, or a loader over a known data set."""
    role = guesses.role_of(table.variable or "")
    node = binding.site.node.value if isinstance(binding.site.node, cst.Assign) else binding.site.node
    first_loader = context.naming.training_loaders.get(table.sequence, table.slots)
    is_second_loader = table.form is Form.LOADER and first_loader is not table.slots
    if is_second_loader and role is Role.TRAIN:
        return True
    if isinstance(node, cst.Call):
        said = [name for each in node.args for name in _words_in(each.value)]
        names_two_parts = any(len(guesses.roles_in(name) - {Role.TRAIN}) > 1 for name in _first_argument(binding))
        if names_two_parts or any(guesses.promises_held_out(name) for name in said):
            return False
        if is_second_loader and any(guesses.role_of(name) is Role.TRAIN for name in said):
            return True
        if role is None and table.form is Form.LOADER and blocks.name_of(node.func).endswith("Loader"):
            return table.variable is not None or table.sequence in context.naming.training_loaders
        if table.variable is None and not table.maker and table.form in (Form.FRAME, Form.DATASET, Form.LOADER):
            return table.sequence is context.first_sequence(table.rows)
    return role is Role.TRAIN


def _is_said_copy(context: Context, table: Table, binding: Binding) -> bool:
    """Whether it is a training table unchanged, and its statement speaks of no other part."""
    if table.sequence not in context.naming.training_tables or not guesses.promises_held_out(binding.name):
        return False
    if (assigned := blocks.value_of(binding.name, binding.site.node)) is None:
        return binding.is_key and table.form is Form.DATASET and table.rows.parent is None
    words = [(type(each) is cst.Name, guesses.role_of_path(each.value)) for each in blocks.words_in(assigned, _picks)]
    in_strings = {role for is_name, role in words if role and not is_name}
    said = in_strings or {role for _, role in words if role}
    if isinstance(assigned, cst.Subscript):
        return said <= {Role.TRAIN} and (table.sure or table.rows.parent is not None)
    return said == {Role.TRAIN}


def _picks(keyword: str) -> bool:
    return not guesses.serves_rows(keyword)


def _words_in(argument: cst.CSTNode) -> list[str]:
    return [argument.raw_value] if isinstance(argument, cst.SimpleString) else blocks.names_in(argument)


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
