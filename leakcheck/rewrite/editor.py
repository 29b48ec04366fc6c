"""Collects the edits of one round. A repair that declines half-way leaves none behind."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import libcst as cst

from leakcheck.lint.finding import in_words
from leakcheck.rewrite.draft import Edit, Line
from leakcheck.rewrite.outline import Outline
from leakcheck.rewrite.record import Decline
from leakcheck.workspace.files import Files
from leakcheck.workspace.syntax import Site, line_starts

ATOMS = cst.Name, cst.Attribute, cst.Subscript, cst.Call, cst.List, cst.ListComp, cst.Integer, cst.SimpleString
MARKERS = "# %", "#%", "#!", "#|", "# In[", "# COMMAND"
"""Comments that begin a cell or a script."""


class Import(NamedTuple):
    module: str
    name: str
    site: Site


def line_of(site: Site) -> Line:
    return site.unit.path, *site.unit.cell.locate(site.span.line)


class Editor:
    def __init__(self, files: Files) -> None:
        self.edits: dict[Edit, None] = {}
        self.memo: dict[Hashable, Any] = {}
        """What the repairs of this round share, such as a name that one of them brought in."""
        self.outline = cache(lambda path: Outline(path, files.file(path).cells))
        self._starts = cache(line_starts)
        self._by_line: dict[Hashable, list[Edit]] = defaultdict(list)
        self._numbers: dict[str, int] = defaultdict(int)
        self._cause: frozenset[Line] = frozenset()

    @contextmanager
    def attempt(self, cause: Site | None = None) -> Iterator[None]:
        edits, memo = len(self.edits), len(self.memo)
        self._cause = frozenset({line_of(cause)}) if cause else self._cause
        try:
            yield
        except Decline:
            while len(self.edits) > edits:
                self.edits.popitem()
            while len(self.memo) > memo:
                self.memo.popitem()
            raise

    def fresh(self, wish: str, key: Hashable, *sites: Site) -> str:
        """A name that is free in the files of these places, and the same one for the same key."""
        wish = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_").lstrip("0123456789") or "value"
        if (wish, key) not in self.memo:
            taken, name, number = [self.outline(site.unit.path).names for site in sites], wish, 1
            while ("taken", name) in self.memo or any(name in names for names in taken):
                name = f"{wish}_{(number := number + 1)}"
            self.memo[wish, key] = self.memo["taken", name] = name
        return self.memo[wish, key]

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

    def splice(self, site: Site, start: int, end: int, text: str, *, is_new: bool = False) -> None:
        unit = site.unit
        if unit.cell.number not in self.outline(unit.path).trees or not unit.masked.code:
            raise Decline("the Python that runs leakcheck can't parse that code")
        text = text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in unit.cell.text else text
        edit = Edit(
            unit.path, unit.cell, start, end, text, frozenset({line_of(site), *(self._cause if is_new else ())})
        )
        neighbours = self._by_line[site.statement]
        for other in (each for each in neighbours if each in self.edits):
            if other[:5] == edit[:5]:
                return
            if other.start < end and start < other.end:
                raise Decline("the same code runs on other data too, which would need another edit")
        neighbours.append(edit)
        self.edits[edit] = None

    def replace(self, site: Site, text: str) -> None:
        if text != self.text(site):
            self.splice(site, *self.extent(site), text)

    def margin(self, site: Site) -> str:
        """The indentation of a statement, which must have its lines to itself."""
        span, lines = site.at(site.statement).span, site.unit.lines
        margin, rest = lines[span.line - 1][: span.column], lines[span.end_line - 1][span.end_column :]
        if margin.strip() or rest.strip("; \t\r\n")[:1] not in ("", "#"):
            raise Decline(f"the statement on {in_words(*line_of(site)[1:])} shares its line with other code")
        return margin

    def insert_before(self, site: Site, *lines: str) -> None:
        site, margin = site.at(site.statement), self.margin(site)
        at = self._above_comments(site, site.span.line, margin)
        self.splice(site, at, at, "".join(f"{margin}{line}".rstrip() + "\n" for line in lines), is_new=True)

    def _above_comments(self, site: Site, line: int, margin: str) -> int:
        """A comment above a statement stays with it."""
        while line > 1 and (above := site.unit.lines[line - 2]).startswith(margin + "#"):
            if above.startswith(MARKERS) or "coding" in above:
                break
            line -= 1
        return self.offset(site, line)

    def finished(self) -> list[Edit]:
        """The edits, after the imports that they need."""
        edits, self.edits = self.edits, {}
        wanted = [each for each in self.memo.values() if isinstance(each, Import)]
        first: dict[tuple[str, str, str], Site] = {}
        for module, name, site in sorted(wanted, key=lambda each: (each.site.unit.cell.number or 0, each.site.span)):
            first.setdefault((site.unit.path, module, name), site)
        lines: dict[Hashable, tuple[Site, int, str, list[str]]] = {}
        for (path, module, name), site in sorted(first.items(), key=lambda each: each[0]):
            line, follows_import = self.outline(path).line_for_imports(site)
            at = self.offset(site, line) if follows_import else self._above_comments(site, line, "")
            lines.setdefault((path, site.unit.cell.number, at, module or name), (site, at, module, []))[3].append(name)
        for site, at, module, names in lines.values():
            head = " " * site.unit.masked.indent + (f"from {module} import " if module else "import ")
            self.splice(site, at, at, head + ", ".join(names) + "\n")
        self.all = [*self.edits, *edits]
        return self.all

    def insert_after(self, site: Site, *lines: str) -> None:
        site, margin = site.at(site.statement), self.margin(site)
        last = site.span.end_line
        at = self.offset(site, last, len(site.unit.lines[last - 1].rstrip("\r\n")))
        self.splice(site, at, at, "".join(f"\n{margin}{line}" for line in lines), is_new=True)

    def comment(self, site: Site) -> str:
        """What follows a statement on its last line."""
        span = site.at(site.statement).span
        return site.unit.lines[span.end_line - 1][span.end_column :].lstrip(";").rstrip()

    def delete(self, site: Site, *, keeps_comment: bool = True) -> None:
        """The statement must not be the only one in its block."""
        site, _ = site.at(site.statement), self.margin(site)
        (start, end), span, comment = self.extent(site), site.span, self.comment(site)
        if comment and keeps_comment:
            self.splice(site, start, end + len(comment) - len(comment.lstrip()), "")
        else:
            self.splice(site, self.offset(site, span.line), self.offset(site, span.end_line + 1), "")

    def arguments(self, call: Site) -> Sequence[cst.Arg]:
        if not isinstance(call.node, cst.Call) or any(each.star for each in call.node.args):
            raise Decline("the call's arguments are not written out")
        return call.node.args

    def _end_of(self, call: Site, argument: cst.Arg) -> int:
        closing = argument.value.rpar[-1] if argument.value.rpar else argument.value
        return self.extent(call.at(closing))[1]

    def add_argument(self, call: Site, text: str, *, is_keyword: bool = True) -> None:
        given = [each for each in self.arguments(call) if is_keyword or not each.keyword]
        at = self._end_of(call, given[-1]) if given else self.extent(call)[1] - 1
        self.splice(call, at, at, ", " * bool(given) + text)

    def remove_argument(self, call: Site, position: int) -> None:
        before, argument = self.arguments(call)[position - 1 : position + 1]
        self.splice(call, self._end_of(call, before), self._end_of(call, argument), "")

    def set_keyword(self, call: Site, name: str, text: str | None) -> None:
        """None takes it away. It must not be the first argument then."""
        given = self.arguments(call)
        position = next((n for n, each in enumerate(given) if each.keyword and each.keyword.value == name), None)
        if position is None:
            if text is not None:
                self.add_argument(call, f"{name}={text}")
        elif text is None:
            self.remove_argument(call, position)
        else:
            self.replace(call.at(given[position].value), text)
