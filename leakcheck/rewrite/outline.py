"""What a file's syntax shows and the graph can't: the code that was never interpreted counts too."""

import ast
import os
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from leakcheck.workspace import discover
from leakcheck.workspace.magics import mask
from leakcheck.workspace.projects import Projects
from leakcheck.workspace.source import SUFFIXES, Cell, read_bytes
from leakcheck.workspace.syntax import Site


class Outline:
    def __init__(self, path: str, cells: Sequence[Cell]) -> None:
        self.path = path
        self.trees: dict[int | None, ast.Module] = {}
        self.unread = ""
        """The text of magics, and of cells that don't parse."""
        self.reads: Counter[str] = Counter()
        """How often each name is read, as a variable or as an attribute."""
        self.names: set[str] = set()
        self.deleted: set[str] = set()
        self._statements: dict[tuple[int | None, int, int], ast.stmt] = {}
        self._neighbours: list[bytes] | None = None
        for cell in cells:
            masked = mask(cell.text, is_cell=cell.number is not None)
            self.unread += "".join(line for _, line in masked.hidden) if masked.code else cell.text
            try:
                with warnings.catch_warnings(action="ignore"):
                    self.trees[cell.number] = tree = ast.parse(masked.code)
            except (SyntaxError, ValueError):
                self.unread += cell.text
                continue
            for node in ast.walk(tree):
                self._note(node)
                if isinstance(node, ast.stmt):
                    self._statements[cell.number, node.lineno, node.col_offset] = node

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                self.reads[name] += 1
                self.names.add(name)
            case ast.Attribute(_, name, ast.Load()):
                self.reads["." + name] += 1
            case ast.Name(name, ast.Del()):
                self.deleted.add(name)
            case ast.Name(name) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                self.names.add(name)
            case ast.alias(name, alias):
                self.names.add(alias or name.partition(".")[0])

    def function_at(self, site: Site) -> ast.FunctionDef | None:
        """The innermost function around a place."""
        line, found = site.span.line, None
        pending: list[ast.AST] = [self.trees[site.unit.cell.number]]
        for node in pending:
            found = node if isinstance(node, ast.FunctionDef) else found
            for child in ast.iter_child_nodes(node):
                if getattr(child, "lineno", line) <= line <= getattr(child, "end_lineno", line):
                    pending.append(child)
        return found

    def statement_at(self, site: Site) -> ast.stmt | None:
        span = site.span
        return self._statements.get((site.unit.cell.number, span.line, span.column - site.unit.masked.indent))

    def line_for_imports(self, site: Site) -> int:
        """After the last import above a place in its cell, or else before its top-level statement."""
        above = [each for each in self.trees[site.unit.cell.number].body if each.lineno <= site.span.line]
        for each, following in reversed(list(pairwise(above))):
            if isinstance(each, ast.Import | ast.ImportFrom) and (each.end_lineno or 0) < following.lineno:
                return (each.end_lineno or 0) + 1
        return min(each.lineno for each in (above[-1], *getattr(above[-1], "decorator_list", ())))

    def is_used_elsewhere(self, name: str, program: frozenset[str]) -> bool:
        """Whether a file of the project, outside the program, mentions this module and one of its names."""
        if self._neighbours is None:
            root = Projects([os.path.dirname(self.path)]).root_of(self.path)
            module = os.path.basename(self.path).removesuffix(".py").removesuffix("__init__").encode()
            paths = (
                discover.walk(root, lambda _: False, SUFFIXES) if root and self.path.endswith(".py") else ()
            )
            others = (read_bytes(path) for path in paths if path not in program and os.path.isfile(path))
            self._neighbours = [text for text in others if module in text and b"import" in text]
        return any(name.encode() in text for text in self._neighbours)
