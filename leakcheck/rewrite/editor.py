"""Collects the edits of one round. A repair that declines half-way leaves none behind."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import libcst as cst
from libcst.matchers import Comment, findall

from leakcheck.lint.finding import in_words
from leakcheck.rewrite.draft import Edit, Line
from leakcheck.rewrite.outline import Outline
from leakcheck.rewrite.record import Decline, arguments, require
from leakcheck.workspace.syntax import Site, line_starts

ATOMS = cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.List, cst.ListComp, cst.BaseNumber, cst.SimpleString
MARKERS = "# %", "#%", "#!", "#|", "# In[", "# COMMAND", "# -*-", "# coding"
"""Comments that begin a cell or a script."""


class Import(NamedTuple):
    module: str
    name: str
    site: Site


def line_of(site: Site) -> Line:
    return site.unit.path, *site.unit.cell.locate(site.span.line)


class Editor:
    def __init__(self, outline: Callable[[str], Outline]) -> None:
        self.edits: dict[Edit, None] = {}
        self.memo: dict[Hashable, Any] = {}
        """What the repairs of this round share, such as a name that one of them brought in. Entries never change."""
        self.outline = outline
        self._starts = cache(line_starts)
        self._by_statement: dict[cst.CSTNode, list[Edit]] = defaultdict(list)
        self.causes: list[Site] = []
        """The code whose findings the lines that are inserted now may inherit."""

    @contextmanager
    def attempt(self) -> Iterator[None]:
        edits, memo = len(self.edits), len(self.memo)
        try:
            yield
        except Decline:
            self.take_back(edits)
            while len(self.memo) > memo:
                self.memo.popitem()
            raise

    def take_back(self, count: int) -> list[Edit]:
        """Keep only the first so many edits, and give the others."""
        return [self.edits.popitem()[0] for _ in range(len(self.edits) - count)][::-1]

    def finished(self) -> list[Edit]:
        """The edits, after the imports that they need."""
        edits, first = self.take_back(0), dict[Hashable, Import]()
        wanted = [each for each in self.memo.values() if isinstance(each, Import)]
        for each in sorted(wanted, key=lambda each: (each.site.unit.cell.number or 0, each.site.span)):
            first.setdefault((each.site.unit.path, each.module, each.name), each)
        lines: dict[Hashable, tuple[Site, int, list[str]]] = {}
        for module, name, site in sorted(first.values(), key=lambda each: each[:2]):
            line, column = self.outline(site.unit.path).place_for_imports(site)
            at = self._above_comments(site, line, " " * column)
            head = " " * column + (f"from {module} import" if module else "import")
            lines.setdefault((site.unit.path, site.unit.cell, at, module or name), (site, at, [head]))[2].append(name)
        for site, at, (head, *names) in lines.values():
            self.insert(site, at, f"{head} {', '.join(names)}\n")
        return [*self.edits, *edits]

    def fresh(self, wish: str, key: Hashable, *sites: Site) -> str:
        """A name that is free in the files of these places, and the same one for the same key."""
        wish = re.sub(r"^[\W\d]+|\W", "", wish, flags=re.ASCII)
        if (wish, key) not in self.memo:
            taken, name, number = [self.outline(site.unit.path).names for site in sites], wish, 1
            while ("taken", name) in self.memo or any(name in names for names in taken):
                name = f"{wish}_{(number := number + 1)}"
            self.memo[wish, key] = self.memo["taken", name] = name
        return str(self.memo[wish, key])

    def offset(self, site: Site, line: int, column: int = 0) -> int:
        return self._starts(site.unit.cell.text)[line - 1] + column

    def extent(self, site: Site) -> tuple[int, int]:
        span = site.span
        return self.offset(site, span.line, span.column), self.offset(site, span.end_line, span.end_column)

    def text(self, site: Site) -> str:
        return site.unit.cell.text[slice(*self.extent(site))]

    def atom(self, site: Site, text: str | None = None) -> str:
        """An expression's text, or a new text for it, fit to stand anywhere."""
        text = self.text(site) if text is None else text
        return text if isinstance(site.node, ATOMS) and "\n" not in text else f"({text})"

    def splice(self, site: Site, start: int, end: int, text: str) -> None:
        unit, neighbours = site.unit, self._by_statement[site.statement]
        require(self.outline(unit.path).statement_at(site.at(site.statement)), "that code can't be edited where it is")
        text = text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in unit.cell.text else text
        edit = Edit(
            unit.path, unit.cell, start, end, text, frozenset(map(line_of, [site, *self.causes * (start == end)]))
        )
        others = [each for each in neighbours if each in self.edits]
        if all(each[:5] != edit[:5] for each in others):
            is_free = not any(each.start < end and start < each.end for each in others)
            require(is_free, "the same code runs on other data too, which would need another edit")
            neighbours.append(edit)
            self.edits[edit] = None

    def insert(self, site: Site, at: int, text: str) -> None:
        self.splice(site, at, at, text)

    def replace(self, site: Site, text: str) -> None:
        if text != self.text(site):
            self._keep_comments(site, text)
            self.splice(site, *self.extent(site), text)

    def _keep_comments(self, site: Site, new: str) -> None:
        inside = findall(site.node, Comment()) if "#" in self.text(site) else ()
        if lost := [each.value for each in inside if isinstance(each, cst.Comment) and each.value not in new]:
            self.insert(site, self.offset(site, self._line(site)), "".join(f"{self.margin(site)}{c}\n" for c in lost))

    def _line(self, site: Site) -> int:
        return site.at(site.statement).span.line

    def margin(self, site: Site) -> str:
        """The indentation of a statement, which must have its lines to itself."""
        margin = site.unit.lines[self._line(site) - 1][: site.at(site.statement).span.column]
        is_alone = not margin.strip() and self.comment(site).strip()[:1] in ("", "#")
        require(is_alone, f"the statement on {in_words(*line_of(site)[1:])} shares its line with other code")
        return margin

    def comment(self, site: Site) -> str:
        """What follows a statement on its last line."""
        span = site.at(site.statement).span
        return site.unit.lines[span.end_line - 1][span.end_column :].lstrip(";").rstrip()

    def insert_before(self, site: Site, *lines: str) -> None:
        margin = self.margin(site)
        text = "".join(f"{margin}{line}".rstrip() + "\n" for line in lines)
        self.insert(site, self._above_comments(site, self._line(site), margin), text)

    def _above_comments(self, site: Site, line: int, margin: str) -> int:
        """A comment above a statement stays with it."""
        while (
            line > 1 and (above := site.unit.lines[line - 2]).startswith(margin + "#") and not above.startswith(MARKERS)
        ):
            line -= 1
        return self.offset(site, line)

    def insert_after(self, site: Site, *lines: str) -> None:
        margin, line = self.margin(site), site.at(site.statement).span.end_line
        at = self.offset(site, line, len(site.unit.lines[line - 1].rstrip("\r\n")))
        self.insert(site, at, "".join("\n" + f"{margin}{each}".rstrip() for each in lines))

    def delete(self, site: Site, *, keeps_comment: bool = True) -> None:
        site = site.at(site.statement)
        left = f"{self.margin(site)}{self.comment(site).strip()}\n" if self.comment(site) and keeps_comment else ""
        self.margin(site)
        self._keep_comments(site, "")
        self.splice(site, self.offset(site, site.span.line), self.offset(site, site.span.end_line + 1), left)

    def end_of(self, expression: Site) -> int:
        """Behind any brackets around it."""
        return self.extent(expression.at([expression.node, *getattr(expression.node, "rpar", ())][-1]))[1]

    def add_argument(self, call: Site, text: str, *, is_keyword: bool = True) -> None:
        given = [each for each in arguments(call) if is_keyword or not each.keyword]
        self.insert(
            call,
            self.end_of(call.at(given[-1].value)) if given else self.extent(call)[1] - 1,
            ", " * bool(given) + text,
        )

    def add_parameter(self, inside: Site, function: ast.FunctionDef, name: str, default: str) -> None:
        listed = list(ast.iter_child_nodes(function.args))
        if all(getattr(each, "arg", "") != name for each in listed):
            ends = [(getattr(each, "end_lineno", 0), getattr(each, "end_col_offset", 0)) for each in listed]
            line, width = max(ends, default=(function.lineno, 0))
            code = inside.unit.lines[line - 1]
            column = len(code.encode()[: width + inside.unit.masked.indent].decode()) if ends else code.index("(") + 1
            self.insert(inside, self.offset(inside, line, column), f"{', ' * bool(ends)}{name}={default}")

    def remove_argument(self, call: Site, position: int) -> None:
        before, argument = require(arguments(call)[position - 1 : position + 1] if position else None)
        self.splice(call, self.end_of(call.at(before.value)), self.end_of(call.at(argument.value)), "")

    def set_keyword(self, call: Site, name: str, text: str | None) -> None:
        """None takes it away."""
        for position, each in enumerate(arguments(call)):
            if each.keyword and each.keyword.value == name:
                return self.remove_argument(call, position) if text is None else self.replace(call.at(each.value), text)
        return None if text is None else self.add_argument(call, f"{name}={text}")
