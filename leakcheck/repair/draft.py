"""A set of edits to one source. Only the spans that change are replaced, so every other byte stays."""

import keyword
import re
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from leakcheck.flow.trace import Site
from leakcheck.workspace.source import Source
from leakcheck.workspace.syntax import Unit, line_starts

LINE_LENGTH = 110


class Decline(Exception):
    """The repair can't be made with certainty. The message says why."""


class StillNeeded(Decline):
    """The leaking code can't be removed. Going round it may yet work."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str

    @property
    def order(self) -> tuple[int, int, bool]:
        """Imports go before other lines that are inserted at the same place."""
        return self.start, self.end, not self.text.lstrip().startswith(("import ", "from "))


def offsets(site: Site) -> tuple[int, int]:
    try:
        starts, span = line_starts(site.unit.cell.text), site.span
    except KeyError:
        raise Decline("the code is inside a string") from None
    return starts[span.line - 1] + span.column, starts[span.end_line - 1] + span.end_column


def text_at(site: Site, changes: dict[cst.CSTNode, str] | None = None) -> str:
    """The code as the user wrote it, with other text for some of the nodes inside it."""
    start, end = offsets(site)
    spans = {offsets(site.at(node)): text for node, text in (changes or {}).items()}
    edits = [Edit(first - start, last - start, text) for (first, last), text in spans.items()]
    return _apply(site.unit.cell.text[start:end], edits)


def _apply(text: str, edits: list[Edit]) -> str:
    pieces, position = [], 0
    for start, end, replacement in sorted(dict.fromkeys(edits), key=lambda edit: edit.order):
        if start < position:
            raise Decline("two of its edits would overlap")
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])


class Draft:
    def __init__(self, source: Source, units: list[Unit]) -> None:
        self.source = source
        self._units = units
        self._edits: dict[Unit, list[Edit]] = {}
        self._imports: dict[tuple[str, str], str] = {}
        code = "\n".join(cell.text for cell in source.cells)
        self.code = code
        self._taken = set(re.findall(r"\w+", re.sub(r"#.*", "", code)))
        self._quote = "'" if code.count("'") > code.count('"') else '"'
        assigned = re.findall(r"^\s*([a-z]\w+) *=", code, re.MULTILINE)
        self._camel_case = (
            sum(name != name.lower() for name in assigned) > 2 * sum("_" in name for name in assigned) + 2
        )

    def result(self) -> Source:
        return self.source.with_texts({u.cell.number: _apply(u.cell.text, edits) for u, edits in self._edits.items()})

    def quoted(self, text: str) -> str:
        plain = text.isprintable() and not set(text) & {"'", '"', "\\"}
        return f"{self._quote}{text}{self._quote}" if plain else repr(text)

    def fresh_name(self, wanted: str) -> str:
        base = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")
        base = re.sub(r"_(\w)", lambda match: match[1].upper(), base) if self._camel_case else base
        base = base if base.isidentifier() and not keyword.iskeyword(base) else f"value_{base}"
        name = next(
            name for n in range(1, len(self._taken) + 2) if (name := f"{base}{n if n > 1 else ''}") not in self._taken
        )
        self._taken.add(name)
        return name

    def _add(self, unit: Unit, start: int, end: int, text: str) -> None:
        if unit.path != self.source.path:
            raise Decline("it would have to change another file too")
        newline = "\r\n" if "\r\n" in unit.cell.text else "\n"
        self._edits.setdefault(unit, []).append(Edit(start, end, text.replace("\r\n", "\n").replace("\n", newline)))

    def replace(self, site: Site, text: str) -> None:
        self._add(site.unit, *offsets(site), text)

    def wrap(self, site: Site, before: str, after: str = "") -> None:
        start, end = offsets(site)
        self._add(site.unit, start, start, before)
        self._add(site.unit, end, end, after)

    def _lines_of(self, site: Site) -> tuple[int, int, str, str]:
        """The start and end of a statement's lines, its margin, and the comment after it."""
        text, (start, end) = site.unit.cell.text, offsets(site)
        starts, span = line_starts(text), site.span
        first, last = starts[span.line - 1], starts[span.end_line]
        margin, tail = text[first:start], text[end:last].strip().removeprefix(";").strip()
        is_simple = isinstance(site.node, cst.BaseSmallStatement)
        if margin.strip() or (is_simple and tail and not tail.startswith("#")):
            raise Decline("a statement that would move shares its line with other code")
        return first, last, margin, tail

    def remove(self, statement: Site, instead: list[str] | None = None) -> None:
        first, last, margin, comment = self._lines_of(statement)
        inner = re.findall(r"(?m)\s(#[^'\"\r\n]*)$", text_at(statement))
        kept = [*inner, *([comment] if comment else []), *(instead or ())]
        text = statement.unit.cell.text
        new = _indented(kept, margin)
        self._add(statement.unit, first, last, new if text[:last].endswith("\n") else new.removesuffix("\n"))

    def insert_before(self, statement: Site, lines: list[str]) -> None:
        first, _, margin, _ = self._lines_of(statement)
        self._add(statement.unit, first, first, _indented(lines, margin))

    def insert_after(self, statement: Site, lines: list[str]) -> None:
        _, last, margin, _ = self._lines_of(statement)
        new = _indented(lines, margin)
        ends_line = statement.unit.cell.text[:last].endswith("\n")
        self._add(statement.unit, last, last, new if ends_line else "\n" + new.removesuffix("\n"))

    def imported(self, module: str, name: str, needed_at: Site, alias: str = "") -> str:
        """The name under which `module.name` is known at a place. The import is added if it is missing."""
        if (module, name) not in self._imports:
            self._imports[module, name] = self._import(module, name, needed_at, alias)
        return self._imports[module, name]

    def _import(self, module: str, name: str, needed_at: Site, alias: str) -> str:
        earlier = list(self._imports_before(needed_at))
        for site in earlier:
            for local, qualified in _bindings(site).items():
                if qualified == f"{module}.{name}".strip(".") and self._bound_once(local, qualified):
                    return local
        local = alias if not module or (name in self._taken and alias) else name
        local = self.fresh_name(local) if local in self._taken else local
        self._taken.add(local)
        line = f"from {module} import {name}" if module else f"import {name}"
        line += f" as {local}" if local != name else ""
        same_package = [site for site in earlier if re.match(r"from (sklearn|imblearn)", text_at(site))]
        if anchors := same_package or earlier:
            self.insert_after(anchors[-1], [line])
        else:
            self.insert_before(needed_at._replace(statement=needed_at.top, node=_first_node(needed_at.top)), [line])
        return local

    def _bound_once(self, local: str, qualified: str) -> bool:
        meanings = {_bindings(site).get(local, qualified) for site in self._imports_before(None)}
        return meanings == {qualified} and not re.search(rf"^\s*{local} *=[^=]", self.code, re.MULTILINE)

    def _imports_before(self, limit: Site | None) -> Iterator[Site]:
        for unit in self._units:
            for top in unit.module.body:
                if limit and top is limit.top:
                    return
                only = top.body[0] if isinstance(top, cst.SimpleStatementLine) and len(top.body) == 1 else None
                if isinstance(only, cst.Import | cst.ImportFrom):
                    yield Site(unit, top, only, only)


def _first_node(top: cst.CSTNode) -> cst.CSTNode:
    if isinstance(top, cst.SimpleStatementLine):
        return top.body[0]
    decorators = getattr(top, "decorators", ())
    return decorators[0] if decorators else top


def _bindings(site: Site) -> dict[str, str]:
    node = site.node
    if not isinstance(node, cst.Import | cst.ImportFrom) or isinstance(node.names, cst.ImportStar):
        return {}
    prefix = site.unit.code(node.module) + "." if isinstance(node, cst.ImportFrom) and node.module else ""
    return {alias.evaluated_alias or alias.evaluated_name: prefix + alias.evaluated_name for alias in node.names}


def _indented(lines: list[str], margin: str) -> str:
    return "".join(f"{margin}{line}\n" for statement in lines for line in statement.splitlines())


def assignment(target: str, function: str, arguments: list[str], suffix: str = "") -> str:
    """`target = function(arguments)suffix`, over three lines if it is long."""
    line = f"{target} = {function}({', '.join(arguments)}){suffix}"
    return line if len(line) <= LINE_LENGTH else f"{target} = {function}(\n    {', '.join(arguments)}\n){suffix}"
