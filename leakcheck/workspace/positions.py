"""Where the nodes of a statement lie. libcst's `PositionProvider` gives the same at four times the cost."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import libcst as cst
from libcst._nodes.internal import CodegenState

from leakcheck.workspace.source import split_lines


class Span(NamedTuple):
    """Lines count from 1 and columns from 0, in characters. The end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int


class Layout(CodegenState):
    """Writes a statement out as libcst does, and notes between which tokens each node lies."""

    def __init__(self, statement: cst.CSTNode, indent: str) -> None:
        super().__init__(indent, "\n")
        self._bounds: dict[int, tuple[int, int]] = {}
        self._starts: list[int] = []
        self._open: list[tuple[cst.CSTNode, int, cst.CSTNode | None, cst.CSTNode | None]] = []
        statement._codegen(self)

    def span(self, node: cst.CSTNode) -> Span:
        start, end = self._bounds[id(node)]
        return Span(*self._place(start), *self._place(end))

    @property
    def line_count(self) -> int:
        return len(split_lines("".join(self.tokens)))

    def _place(self, token: int) -> tuple[int, int]:
        tokens, lines = self._offsets
        line = bisect_right(lines, tokens[token])
        return line, tokens[token] - lines[line - 1]

    @cached_property
    def _offsets(self) -> tuple[list[int], list[int]]:
        """Where each token starts, and each line."""
        lines = split_lines("".join(self.tokens) + " ")
        return [0, *accumulate(map(len, self.tokens))], [0, *accumulate(map(len, lines[:-1]))]

    def before_codegen(self, node: cst.CSTNode) -> None:
        self._starts.append(len(self.tokens))

    def after_codegen(self, node: cst.CSTNode) -> None:
        self._bounds.setdefault(id(node), (self._starts.pop(), len(self.tokens)))

    def record_syntactic_position(  # type: ignore[override]
        self, node: cst.CSTNode, *, start_node: cst.CSTNode | None = None, end_node: cst.CSTNode | None = None
    ) -> Layout:
        """libcst enters the result around the node's own tokens, without its parentheses and spaces."""
        self._open.append((node, len(self.tokens), start_node, end_node))
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        node, start, first, last = self._open.pop()
        start = start if first is None else self._bounds[id(first)][0]
        self._bounds[id(node)] = start, len(self.tokens) if last is None else self._bounds[id(last)][1]
