"""What a block of statements assigns, read from its syntax."""

from collections.abc import Iterator, Sequence

import libcst as cst


def names_in(target: cst.BaseExpression) -> Iterator[str]:
    if isinstance(target, cst.Name):
        yield target.value
    elif isinstance(target, cst.Attribute):
        yield target.attr.value
    elif isinstance(target, cst.Tuple | cst.List):
        for element in target.elements:
            yield from names_in(element.value)


def simple_statements(body: Sequence[cst.CSTNode]) -> Iterator[cst.CSTNode]:
    """The simple statements of a block and of the blocks inside it, but for functions and classes."""
    for statement in body:
        if isinstance(statement, cst.BaseSmallStatement):
            yield statement
        elif isinstance(statement, cst.SimpleStatementLine):
            yield from statement.body
        elif not isinstance(statement, cst.FunctionDef | cst.ClassDef):
            block = getattr(statement, "body", None)
            others = [getattr(statement, "orelse", None), *getattr(statement, "handlers", ())]
            yield from simple_statements([*(block.body if block else ()), *filter(None, others)])


def assignment_targets(body: Sequence[cst.CSTNode]) -> Iterator[cst.BaseExpression]:
    for statement in simple_statements(body):
        if isinstance(statement, cst.Assign):
            yield from (target.target for target in statement.targets)
        elif isinstance(statement, cst.AugAssign | cst.AnnAssign):
            yield statement.target


def assigned_names(body: Sequence[cst.CSTNode]) -> list[str]:
    return [name for target in assignment_targets(body) for name in names_in(target)]
