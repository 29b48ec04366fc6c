"""Parse cells with libcst, within limits that keep its parser safe, and find where a node lies."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import libcst as cst

from leakcheck.errors import Unreadable
from leakcheck.workspace import abstract
from leakcheck.workspace.magics import STRING_OR_COMMENT, Masked, for_analysis
from leakcheck.workspace.positions import Layout, Span
from leakcheck.workspace.source import Cell, has_conflict, split_lines

MAX_STATEMENT_CHARACTERS = 50_000
MAX_NESTING = 100
MAX_BRANCHES = 2_000

_LEFT_OUT = "\ue000"
_MARGIN = re.compile(r"^[ \t]+", re.MULTILINE)
_VALIDATE = cst.CSTNode.__post_init__
_NOT_CODE = re.compile(STRING_OR_COMMENT + r"|\\\r?\n")
_BRACKET_OR_NEWLINE = re.compile(r"[()\[\]{}\n]")
_PYTHON_2 = re.compile(r"\bexec[ \t]+[\w\"']|\braise [\w.]+,|<>|\bur[\"']")


def _validate_concatenation(
    node: cst.ConcatenatedString, validate: Callable[[cst.ConcatenatedString], None] = cst.ConcatenatedString._validate
) -> None:
    """libcst 1.10 parses `t"a" t"b"`, but its check knows no t-strings, and runs whenever children are listed."""
    if not isinstance(node.left, cst.TemplatedString):
        validate(node)


cst.ConcatenatedString._validate = _validate_concatenation  # type: ignore[assignment,method-assign]


class Unit:
    """Parsed Python: a cell, a script, or the body of one of a script's functions."""

    def __init__(self, path: str, cell: Cell, masked: Masked, code: str, lines_above: int = 0) -> None:
        self.path = path
        self.cell = cell
        self.masked = masked
        self.module = parse(code, lines_above + (cell.lines_above or 0))
        self._lines_above = lines_above
        self._layouts: dict[cst.CSTNode, Layout] = {}
        self._lines_before: dict[cst.CSTNode, int] = {}
        self._bodies: dict[cst.CSTNode, Unit] = {}

    @staticmethod
    def of(path: str, cell: Cell) -> Unit:
        masked = for_analysis(cell.text, is_cell=cell.number is not None)
        return Unit(path, cell, masked, masked.code)

    @staticmethod
    def outline(path: str, cell: Cell, masked: Masked, bodies: Iterable[tuple[int, int]]) -> Unit:
        """Parse all but the bodies on these lines. Most of a library's functions are never called from one program."""
        lines = split_lines(masked.code)
        for first, last in sorted(bodies, reverse=True):
            margin = lines[first - 1][: -len(lines[first - 1].lstrip())]
            lines[first - 1 : last] = [f'{margin}"""{_LEFT_OUT}{first} {last}' + "\n" * (last - first) + '"""\n']
        return Unit(path, cell, masked, "".join(lines))

    def body(self, top: cst.CSTNode, function: cst.FunctionDef) -> tuple[Unit, cst.CSTNode, Sequence[cst.CSTNode]]:
        """A function's statements, with their unit and its top-level statement."""
        statements = function.body.body
        if function not in self._bodies:
            match statements:
                case [cst.SimpleStatementLine([cst.Expr(cst.SimpleString(text))])] if text.startswith(_LEFT_OUT, 3):
                    first, last = map(int, text[3 + len(_LEFT_OUT) : -3].split())
                    code = "if 1:\n" + "".join(self._code_lines[first - 1 : last])
                    self._bodies[function] = Unit(self.path, self.cell, self.masked, code, first - 2)
                case _:
                    return self, top, statements
        inner = self._bodies[function]
        wrapper = cst.ensure_type(inner.module.body[0], cst.If)
        return inner, wrapper, wrapper.body.body

    @cached_property
    def _code_lines(self) -> list[str]:
        return split_lines(self.masked.code)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.cell.text)

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)

    def span(self, top: cst.CSTNode, node: cst.CSTNode) -> Span:
        """Where `node` lies. Positions cost more than parsing, so only its top-level statement gets them."""
        line, column, end_line, end_column = self._layout(top).span(node)
        offset, indent = self._lines_above + self._offset(top), self.masked.indent
        return Span(line + offset, column + indent, end_line + offset, end_column + indent)

    def first_line(self, top: cst.CSTNode, statement: cst.CSTNode) -> int:
        """Of a statement. At the top level that needs no positions."""
        if type(top) is cst.SimpleStatementLine and top.body[0] is statement:
            return self._lines_above + self._offset(top) + len(top.leading_lines) + 1
        return self.span(top, statement).line

    def _layout(self, top: cst.CSTNode) -> Layout:
        if top not in self._layouts:
            self._layouts[top] = Layout(top, self.module.default_indent)
        return self._layouts[top]

    def _offset(self, top: cst.CSTNode) -> int:
        body, known = self.module.body, self._lines_before
        while top not in known:
            previous = body[len(known) - 1]
            lines = known[previous] + self._layout(previous).line_count if known else len(self.module.header)
            known[body[len(known)]] = lines
        return known[top]


class Site(NamedTuple):
    """A place in the code."""

    unit: Unit
    top: cst.CSTNode
    """The top-level statement of the unit that holds the node."""
    statement: cst.CSTNode
    node: cst.CSTNode

    @property
    def span(self) -> Span:
        return self.unit.span(self.top, self.node)

    def at(self, node: cst.CSTNode) -> Site:
        return Site(self.unit, self.top, self.statement, node)


@contextmanager
def _without_validation() -> Iterator[None]:
    """libcst checks each new node as if it were built by hand, which takes over a quarter of the parser's time."""
    cst.CSTNode.__post_init__ = lambda self: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        cst.CSTNode.__post_init__ = _VALIDATE  # type: ignore[method-assign]


def parse(code: str, lines_above: int = 0) -> cst.Module:
    check_limits(code)
    try:
        with _without_validation():
            return cst.parse_module(code)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, ValueError, SyntaxError) as error:
        # libcst refuses a block whose margin doesn't begin with its parent's. To Python a tab is also one column.
        if (spaced := _MARGIN.sub(lambda margin: " " * len(margin[0]), code)) != code:
            return parse(spaced, lines_above)
        raise Unreadable(_why_invalid(code, error, lines_above)) from error


def check_limits(code: str) -> None:
    """libcst's parser recurses on the native stack, and overflowing that kills the process."""
    if len(code) < MAX_STATEMENT_CHARACTERS // 10 and sum(map(code.count, "([{")) <= MAX_NESTING:
        return
    bare = _NOT_CODE.sub("s", code) + "\n"
    depth = start = 0
    for token in _BRACKET_OR_NEWLINE.finditer(bare):
        if token[0] in "([{":
            depth += 1
            if depth > MAX_NESTING:
                raise Unreadable(f"brackets nest deeper than the limit of {MAX_NESTING}")
        elif token[0] != "\n":
            depth = max(depth - 1, 0)
        elif depth == 0 or token.end() == len(bare):
            if token.end() - start > MAX_STATEMENT_CHARACTERS and _is_long(bare[start : token.end()]):
                raise Unreadable(f"a statement is longer than the limit of {MAX_STATEMENT_CHARACTERS:,} characters")
            start = token.end()
    openers = re.findall(r"^([ \t]*)(el)?if\b", bare, re.MULTILINE) if bare.count("elif") > MAX_BRANCHES else []
    chains: dict[str, int] = {}
    for margin, continues in openers:
        chains[margin] = chains.get(margin, 0) + 1 if continues else 0
        if chains[margin] > MAX_BRANCHES:
            raise Unreadable(f"an `if` has more branches than the limit of {MAX_BRANCHES:,}")


def _is_long(statement: str) -> bool:
    """Pasted tables of plain numbers and strings are flat, and so harmless at any length."""
    without_items = re.sub(r"(?<=[,\[({:])\s*+-?[\w.]++\s*+[,:]|\s++", "", statement)
    return len(without_items) > MAX_STATEMENT_CHARACTERS


def _why_invalid(code: str, error: Exception, lines_above: int) -> str:
    if has_conflict(code.encode(errors="replace")):
        return "holds merge-conflict markers"
    try:
        # CPython words the error better, and places it more exactly.
        abstract.parse(code)
    except SyntaxError as better:
        line = lines_above + (better.lineno or 1)
        if _PYTHON_2.search(better.text or ""):
            return f"looks like Python 2 at line {line}, of which leakcheck reads only `print`"
        return f"doesn't parse: {better.msg} at line {line}"
    except ValueError, RecursionError, MemoryError:
        return f"doesn't parse: {str(error).splitlines()[0]}"
    if isinstance(error, cst.ParserSyntaxError):
        gist = error.message.removeprefix("parser error: ").partition(" at byte range")[0]
        return f"is valid Python, but libcst can't parse line {lines_above + error.raw_line}: {gist}"
    return f"is valid Python, but libcst can't parse it: {error}"


def line_starts(text: str) -> list[int]:
    return [0, *accumulate(map(len, split_lines(text)))]
