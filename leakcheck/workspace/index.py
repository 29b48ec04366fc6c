"""What a script imports, defines and mentions. It needs no concrete tree, so the standard library parses it."""

import ast
from collections.abc import Iterable
from typing import Any, NamedTuple

from leakcheck.workspace import abstract

LONGEST_WORD = 60
_UNREAD = {"ctx", "op", "ops", "annotation", "returns", "type_comment", "type_params", "kind", "conversion", "str"}
_FIELDS = {
    kind: [name for name in kind._fields if name not in _UNREAD]
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}
_STATEMENTS = frozenset(ast.stmt.__subclasses__())
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef

Chain = tuple[str, ...]
"""A name and the attributes that are read from it."""


class Mentions(NamedTuple):
    """Of a function, of a class apart from its methods, or of the code around them."""

    words: set[str]
    """Attributes, keywords, parameters and short strings."""
    chains: set[Chain]
    assigned: set[str]
    statements: list[int]
    """A line for each."""


class Index(NamedTuple):
    top: Mentions
    definitions: dict[str, Mentions]
    """By their qualified names."""
    methods: dict[str, list[str]]
    """The qualified names of each class's methods."""
    imports: dict[str, set[tuple[str, Chain]]]
    """For each name that an import binds, the module and the way on from there. Star imports are under `*`."""
    bodies: list[tuple[int, int]]
    """The first and last line of each function's body."""

    def binds(self, name: str) -> bool:
        return name in self.definitions or name in self.imports or name in self.top.assigned

    @property
    def changes_search_path(self) -> bool:
        return any(chain[:2] == ("sys", "path") for chain in self.top.chains)


def build(code: str) -> Index | None:
    """None where the code is invalid."""
    try:
        tree = abstract.parse(code)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None
    index = Index(Mentions(set(), set(), set(), []), {}, {}, {}, [])
    _read_block(tree.body, "", index.top, index)
    return index


def _read_block(statements: Iterable[ast.stmt], owner: str, around: Mentions, index: Index) -> None:
    for statement in statements:
        if isinstance(statement, _FUNCTIONS):
            name = f"{owner}.{statement.name}" if owner else statement.name
            _read([statement], index.definitions.setdefault(name, Mentions(set(), set(), set(), [])), index)
            if owner:
                index.methods[owner].append(name)
            _note_body(statement, index)
        elif isinstance(statement, ast.ClassDef) and not owner:
            own = index.definitions.setdefault(statement.name, Mentions(set(), set(), set(), []))
            index.methods.setdefault(statement.name, [])
            _read(list(statement.bases), own, index)
            _read_block(statement.body, statement.name, own, index)
        else:
            _read([statement], around, index)


def _note_body(function: ast.FunctionDef | ast.AsyncFunctionDef, index: Index) -> None:
    first, last = function.body[0], function.end_lineno or 0
    start = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
    header = [function, *(node for node in ast.iter_child_nodes(function.args)), function.returns]
    header_end = max(function.lineno, *(getattr(node, "end_lineno", 0) for node in header[1:]))
    # A body that shares a line with the header's closing bracket starts further right than any margin.
    if start > header_end and first.col_offset <= function.col_offset + 8 and last > start:
        index.bodies.append((start, last))


def _read(pending: list[Any], mentions: Mentions, index: Index) -> None:
    words, chains, assigned, statements = mentions
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind is ast.Name:
            chains.add((node.id,))
            if type(node.ctx) is ast.Store:
                assigned.add(node.id)
        elif kind is ast.Constant:
            if type(node.value) is str and len(node.value) <= LONGEST_WORD:
                words.add(node.value)
        elif kind is ast.Attribute:
            chain = []
            while type(node) is ast.Attribute:
                chain.append(node.attr)
                node = node.value
            words.update(chain)
            if type(node) is ast.Name:
                chains.add((node.id, *reversed(chain)))
            else:
                pending.append(node)
        elif kind is str:
            words.add(node)
        elif kind is ast.Import or kind is ast.ImportFrom:
            _note_import(node, index)
        elif kind is ast.Expr:
            if type(node.value) is not ast.Constant:
                pending.append(node.value)
                statements.append(node.lineno)
        else:
            if kind in _STATEMENTS:
                statements.append(node.lineno)
            if kind in (ast.FunctionDef, ast.ClassDef):
                assigned.add(node.name)
            for name in _FIELDS.get(kind, ()):
                child = getattr(node, name)
                if type(child) is list:
                    pending += child
                elif child is not None:
                    pending.append(child)


def _note_import(node: ast.Import | ast.ImportFrom, index: Index) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            bound = alias.asname or alias.name.partition(".")[0]
            index.imports.setdefault(bound, set()).add((alias.name if alias.asname else bound, ()))
        else:
            module = "." * node.level + (node.module or "")
            index.imports.setdefault(alias.asname or alias.name, set()).add((module, (alias.name,)))
