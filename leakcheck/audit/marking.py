"""A copy of the program's code for the probe, in which the watched expressions are marked and every line stays put."""

import ast
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable

import libcst as cst

from leakcheck.audit.probe.messages import MARK, Place, Role
from leakcheck.workspace import abstract, source
from leakcheck.workspace.magics import mask
from leakcheck.workspace.positions import Span
from leakcheck.workspace.source import Source, split_lines
from leakcheck.workspace.syntax import Site, line_starts

Cells = list[tuple[int | None, str]]


class Marks:
    def __init__(self) -> None:
        self._numbers: dict[tuple[str, int | None], dict[Span, int]] = defaultdict(dict)
        self.roles: list[list[Role]] = []

    def number(self, site: Site, *roles: Role) -> int:
        own, span = self._numbers[site.unit.path, site.unit.cell.number], site.span
        is_operation = isinstance(site.node, cst.Call | cst.BinaryOperation | cst.Comparison | cst.Subscript)
        # The code of a `%%writefile` cell runs from its file, if at all.
        if not is_operation or site.unit.cell.text.lstrip().startswith(("%%writefile", "%%file")):
            self.roles.append([])
            return len(self.roles) - 1
        if span not in own:
            own[span] = len(self.roles)
            self.roles.append([])
        self.roles[own[span]] += [role for role in roles if role not in self.roles[own[span]]]
        return own[span]

    def cells(self, read: Source) -> Cells:
        found = []
        for cell in read.cells:
            code, indent, *_ = mask(cell.text, is_cell=cell.number is not None)
            starts, pieces = line_starts(code), []
            for span, number in self._numbers[read.path, cell.number].items():
                start = starts[span.line - 1] + span.column - indent
                end = starts[span.end_line - 1] + span.end_column - indent
                # Of two that start together, the longer one encloses the other.
                pieces += [(start, -end, f"{MARK}({number}, "), (end, -start - len(code), ")")]
            for position, _, text in sorted(pieces, reverse=True):
                code = code[:position] + text + code[position:]
            found.append((cell.number, code))
        return found if read.is_notebook or "marimo" not in found[0][1] else _marimo_cells(found[0][1]) or found


def _marimo_cells(code: str) -> Cells:
    """The bodies of a marimo notebook's cells, each after those that define the names that it takes."""
    lines, tops = split_lines(code), abstract.parse(code).body

    def text(statements: list[ast.stmt], opening: str = "if 1:\n") -> str:
        kept = [each for each in statements if not isinstance(each, ast.Return)]
        first = min((getattr(kept[0], "decorator_list", None) or kept)[0].lineno, kept[0].lineno) if kept else 0
        return "\n" * (first - 2) + opening + "".join(lines[first - 1 : kept[-1].end_lineno]) if kept else ""

    def is_part(node: ast.stmt, *names: str) -> bool:
        heads = node.items if isinstance(node, ast.With) else getattr(node, "decorator_list", [])
        return any(getattr(each, "attr", "") in names for head in heads for each in ast.walk(head))

    cells = [
        node for node in tops if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and is_part(node, "cell")
    ]
    if not cells:
        return []
    ordered = [text(node.body) for node in tops if isinstance(node, ast.With) and is_part(node, "setup")]
    for node in (node for node in tops if is_part(node, "function", "class_definition")):
        ordered.append("\n" * (node.lineno - 1) + "".join(lines[node.lineno - 1 : node.end_lineno]))
    while cells:
        pending = {
            n.id
            for cell in cells
            for n in ast.walk(cell.body[-1])
            if isinstance(n, ast.Name) and isinstance(cell.body[-1], ast.Return)
        }
        cell = next((each for each in cells if pending.isdisjoint(arg.arg for arg in each.args.args)), cells[0])
        cells.remove(cell)
        ordered.append(text(cell.body))
    return [(None, each) for each in ordered]


def magics(files: Iterable[Source]) -> dict[Place, str]:
    """The lines that are not Python."""
    return {
        (read.path, cell.number, line): text
        for read in files
        for cell in read.cells
        for line, text in mask(cell.text, is_cell=cell.number is not None).hidden
    }


def included_by(path: str, magic: str) -> str | None:
    """The file that a `%run` line runs."""
    try:
        name, *words = shlex.split(magic)
    except ValueError:
        return None
    base = os.path.join(os.path.dirname(path), next((word for word in words if not word.startswith("-")), ""))
    found = (base + suffix for suffix in ("", *source.SUFFIXES) if name in ("%run", "run"))
    return next(map(os.path.normpath, filter(os.path.isfile, found)), None)
