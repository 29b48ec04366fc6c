"""What the words of an assignment say about the rows that it names: chiefly, whether they are the training rows."""

import libcst as cst

from leakcheck.domain.lineage import NOISE
from leakcheck.domain.rows import Role
from leakcheck.domain.tables import Form, Lost, Table, Whole
from leakcheck.domain.values import TRUE, Binding, is_none
from leakcheck.interpreter import blocks
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context


def is_misnamed_loader(context: Context, table: Table, binding: Binding) -> bool:
    is_for_training = Role.TRAIN in (table.rows.role, guesses.role_of(table.variable or ""))
    return (
        table.form is Form.LOADER
        and is_for_training
        and not (NOISE in table.node.signals and table.whole is Whole.NONE and is_returned(binding))
        and binding.is_assignment
        and not binding.is_key
        and (guesses.promises_held_out(binding.name) or _has_its_own_set(context, binding.name))
    )


def is_returned(binding: Binding) -> bool:
    """Whether it is one of a function's results. One that generates data gives new rows on each call."""
    node = binding.site.node
    return isinstance(node, cst.Assign) and isinstance(node.targets[0].target, cst.Tuple)


def _has_its_own_set(context: Context, loader: str) -> bool:
    """`eval_loader` may be meant to read the training rows, but not where an `eval_set` was built for it."""
    if guesses.role_of(loader) not in (Role.VALIDATION, Role.TEST):
        return False
    others = (name for name in context.py.scope.slots if isinstance(name, str) and guesses.is_dataset(name))
    return any(guesses.words(name)[0] == guesses.words(loader)[0] for name in others)


def only_iterates(binding: Binding) -> bool:
    """`iter_test = iter(loader)` speaks of the network's mode, whichever part the loader reads."""
    match blocks.value_of(binding.name, binding.site.node):
        case cst.Call(cst.Name("iter")):
            return True
    return False


def is_omitted(context: Context, name: str) -> bool:
    """Whether it is a parameter that the caller left out, for which the training rows stand in on purpose."""
    function = context.py.frames[-1].function
    is_parameter = function is not None and any(each.name.value == name for each in function.syntax.params.params)
    return is_parameter and is_none(context.py.scope.slots.get(name, TRUE))


def is_new_loader(context: Context, table: Table, binding: Binding) -> bool:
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


def is_plain_copy(context: Context, table: Table, binding: Binding) -> bool:
    """Whether the code says where it comes from: a training table or file, or a loader over a known data set."""
    role = guesses.role_of(table.variable or "")
    node = binding.site.node.value if isinstance(binding.site.node, cst.Assign) else binding.site.node
    first_loader = context.naming.training_loaders.get(table.sequence, table.slots)
    is_second_loader = table.form is Form.LOADER and first_loader is not table.slots
    passed = [name for each in node.args for name in _words_in(each.value)] if isinstance(node, cst.Call) else []
    if sum(guesses.role_of(name) in (Role.VALIDATION, Role.TEST) for name in passed) > 1:
        return False
    if is_second_loader and role is Role.TRAIN:
        return True
    if isinstance(node, cst.Call):
        names_two_parts = any(len(guesses.roles_in(name) - {Role.TRAIN}) > 1 for name in _first_argument(binding))
        if names_two_parts or any(guesses.promises_held_out(name) for name in passed):
            return False
        if is_second_loader and any(guesses.role_of(name) is Role.TRAIN for name in passed):
            return True
        if role is None and table.form is Form.LOADER and blocks.name_of(node.func).endswith("Loader"):
            return table.variable is not None or table.sequence in context.naming.training_loaders
        if table.variable is None and not table.maker and table.form in (Form.FRAME, Form.DATASET, Form.LOADER):
            return table.sequence is context.first_sequence(table.rows)
    return role is Role.TRAIN


def is_said_copy(context: Context, table: Table, binding: Binding) -> bool:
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
