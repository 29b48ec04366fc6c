"""What a file's syntax shows and the graph can't: the code that was never interpreted counts too."""

import ast
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from leakcheck.errors import Unreadable
from leakcheck.rewrite.record import PYTHON_2, require
from leakcheck.workspace import abstract, discover
from leakcheck.workspace.magics import mask
from leakcheck.workspace.projects import Projects
from leakcheck.workspace.source import SUFFIXES, Cell, decode, read_bytes
from leakcheck.workspace.syntax import Site

MEASURES = frozenset({"min", "max", "mean", "std", "var", "between"})


class Outline:
    def __init__(self, path: str, cells: Sequence[Cell]) -> None:
        self.path = path
        self.trees: dict[int | None, ast.Module] = {}
        self.unread = ""
        """The text of magics, and of cells that don't parse."""
        self.reads: Counter[str] = Counter()
        """How often each name is read, as a variable or, with a dot before it, as an attribute."""
        self.names: set[str] = set()
        self.imported: set[str] = set()
        """Each word of each import."""
        self.stars: dict[str, tuple[int, int]] = {}
        """The cell and line at which all of a module's names are imported."""
        self.functions: Counter[str] = Counter()
        self.deleted: set[str] = set()
        self.measured: set[str] = set()
        """The variables that an `assert` takes a statistic of."""
        self._statements: dict[tuple[int | None, int, int], ast.stmt] = {}
        for cell in cells:
            masked = mask(cell.text, is_cell=cell.number is not None)
            self.unread += "".join(line for _, line in masked.hidden) if masked.code else cell.text
            try:
                self.trees[cell.number] = abstract.parse(masked.code)
            except SyntaxError, ValueError:
                self.unread += cell.text
            for node in ast.walk(self.trees[cell.number]) if cell.number in self.trees else ():
                self._note(node, cell)

    def _note(self, node: ast.AST, cell: Cell) -> None:
        if isinstance(node, ast.stmt):
            self._statements[cell.number, node.lineno, node.col_offset] = node
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                self.reads[name] += 1
            case ast.Attribute(_, name, ast.Load()):
                self.reads["." + name] += 1
            case ast.Name(name, ast.Del()):
                self.deleted.add(name)
            case ast.FunctionDef(name):
                self.functions[name] += 1
            case ast.ImportFrom(name, [ast.alias("*")]):
                self.stars.setdefault(name or "", (cell.number or 0, node.lineno))
                self.imported.update((name or "").split("."))
            case ast.alias(name) | ast.ImportFrom(name):
                self.imported.update((name or "").split("."))
            case ast.Assert(test):
                calls = (each for each in ast.walk(test) if isinstance(each, ast.Call))
                measures = [
                    each for each in calls if getattr(each.func, "attr", getattr(each.func, "id", "")) in MEASURES
                ]
                self.measured |= {root_of(each) for call in measures for each in (call, *call.args)}
        if isinstance(node, ast.Name | ast.arg) or _defines(node):
            self.names.add(getattr(node, "id", None) or getattr(node, "arg", None) or _defines(node))

    def _tree_at(self, site: Site) -> ast.Module:
        return require(self.trees.get(site.unit.cell.number), PYTHON_2)

    def statement_at(self, site: Site) -> ast.stmt | None:
        return self._statements.get((site.unit.cell.number, site.span.line, site.span.column - site.unit.masked.indent))

    def stars_above(self, site: Site) -> set[str]:
        return {name for name, at in self.stars.items() if at < (site.unit.cell.number or 0, site.span.line)}

    def function_at(self, site: Site) -> ast.FunctionDef | None:
        """The innermost function around a place."""
        line, around = site.span.line, list[ast.AST]([self._tree_at(site)])
        for node in around:
            inner = ast.iter_child_nodes(node)
            around += (e for e in inner if getattr(e, "lineno", line) <= line <= getattr(e, "end_lineno", line))
        return next((e for e in reversed(around) if isinstance(e, ast.FunctionDef) and not _is_marimo_cell(e)), None)

    def place_for_imports(self, site: Site) -> tuple[int, int]:
        """A line and a column: after the last import above a place in its cell, or else before its statement there."""
        above = [each for each in self._tree_at(site).body if each.lineno <= site.span.line]
        if isinstance(above[-1], ast.FunctionDef) and _is_marimo_cell(above[-1]):
            above = [each for each in above[-1].body if each.lineno <= site.span.line]
        column = above[-1].col_offset + site.unit.masked.indent
        for each, following in reversed(list(pairwise(above))):
            if isinstance(each, ast.Import | ast.ImportFrom) and (each.end_lineno or 0) < following.lineno:
                return (each.end_lineno or 0) + 1, column
        return min(each.lineno for each in (above[-1], *getattr(above[-1], "decorator_list", ()))), column

    @property
    def faults(self) -> int:
        """How much in it can't run. marimo allows one cell to set a name, and keeps one with an underscore there."""
        cells = [each for tree in self.trees.values() for each in tree.body if _is_marimo_cell(each)]
        defined = [{_defines(node) for node in _at_top(cell)} - {""} for cell in cells]
        read = [{node.id for node in ast.walk(cell) if type(node) is ast.Name} for cell in cells]
        counts = Counter(name for names in defined for name in names if name[0] != "_")
        lost = sum(name[0] == "_" for used, own in zip(read, defined, strict=True) for name in used - own)
        return counts.total() - len(counts) + lost - len(self.trees)

    def is_used_elsewhere(self, name: str, program: frozenset[str]) -> bool:
        """Whether a file outside the program imports this module, and mentions one of its names."""
        others = (each for each in self.importers if each.path not in program)
        return any(name in each.names or each.reads["." + name] or name in each.imported for each in others)

    @cached_property
    def importers(self) -> list[Outline]:
        """The files of the project that import this one."""
        root, found = Projects([os.path.dirname(self.path)]).root_of(self.path), []
        module = os.path.basename(self.path.removesuffix(".py").removesuffix(os.sep + "__init__"))
        for path in discover.walk(root, lambda _: False, SUFFIXES) if root and self.path.endswith(".py") else ():
            with suppress(Unreadable):  # what can't be read can't run
                if path != self.path and module.encode() in (raw := read_bytes(path)):
                    found.append(Outline(path, decode(path, raw).cells))
        return [each for each in found if module in each.imported or f"{module}.py" in each.unread]


def root_of(node: ast.AST) -> str:
    """The variable that a chain of attributes, items and calls starts from."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


def _defines(node: ast.AST) -> str:
    match node:
        case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.alias(name, alias):
            return alias or name.partition(".")[0]
    return ""


def _at_top(function: ast.AST) -> list[ast.AST]:
    """A function's nodes, but for those inside the scopes within it."""
    found = list(ast.iter_child_nodes(function))
    for node in found:
        found += (
            () if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.comprehension) else ast.iter_child_nodes(node)
        )
    return found


def _is_marimo_cell(node: ast.AST) -> bool:
    return any(getattr(getattr(e, "func", e), "attr", "") == "cell" for e in getattr(node, "decorator_list", ()))
