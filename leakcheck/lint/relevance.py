"""Tell, without parsing it, that nothing is fitted, split or cross-validated in a script or in what it imports."""

import os
import re
from collections.abc import Iterator

from leakcheck.errors import Unreadable
from leakcheck.workspace.magics import STRING_OR_COMMENT
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.source import read_bytes

# Each pattern opens with a literal, which `re` scans for quickly. A test checks them against the catalog.
SIGNS = [
    re.compile(pattern)
    for pattern in (
        rb"fit(?:(?<!\wfit)|(?<=partial_fit))(?<!def fit)(?:\s*\(|_[a-z]+\s*\()",
        rb"rain(?:(?<=Train)|(?<=train)(?:(?<![a-z]train)|(?<=[^a-z][xyd]train)|(?<=dftrain)))",
        rb"_(?:split\b(?<=random_split)|val_(?:score|predict)|validate(?<=\bcross_validate)|test_score)",
        rb"_curve(?:(?<=learning_curve)|(?<=validation_curve))",
        rb"KFold|(?:Shuffle|Series|Predefined)Split\b|Leave(?:One|P[OG])|CurveDisplay|HardnessCV",
        rb"cv\((?<!\wcv\()",
        rb"ward\((?<=\.backward\()(?!\d)",
    )
]
_NOT_CODE = re.compile(STRING_OR_COMMENT.encode())
_IMPORTED = re.compile(rb"import[ \t]+(\([^)]*\)|[^\r\n#;]*)")
_FROM = re.compile(rb"[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?")


class Relevance:
    def __init__(self, finder: ModuleFinder) -> None:
        self._finder = finder
        self._known: dict[str, bool] = {}
        self._imports: dict[str, list[str]] = {}

    def could_leak(self, path: str, raw: bytes, own_names: list[str]) -> bool:
        """`own_names` are the splitters and the like that the user's settings add."""
        if any(name.rpartition(".")[2].encode() in raw for name in own_names):
            return True
        start = os.path.abspath(path)
        pending, seen = [start], {start}
        while pending:
            module = pending.pop()
            if module not in self._known:
                self._scan(module, raw if module == start else None)
            if self._known[module]:
                return True
            fresh = [imported for imported in self._imports[module] if imported not in seen]
            seen.update(fresh)
            pending += fresh
        # Nothing that these lead to is relevant, so no later search needs to go through them.
        self._imports.update({module: [] for module in seen})
        return False

    def _scan(self, path: str, raw: bytes | None) -> None:
        try:
            raw = read_bytes(path) if raw is None else raw
        except Unreadable:
            raw = b""
        self._known[path] = _has_sign(raw) and _has_sign(_NOT_CODE.sub(_if_code, raw))
        names = () if self._known[path] else set(_imported_names(raw))
        self._imports[path] = [found for name in names if (found := self._finder.find(path, name))]


def _has_sign(code: bytes) -> bool:
    return any(sign.search(code) for sign in SIGNS)


def _if_code(token: re.Match[bytes]) -> bytes:
    """Strings may hold code: f-strings, the magics of an exported notebook, and the names of its parts' files."""
    is_prose = token[0].startswith((b"#", b'"""', b"'''")) and token.string[token.start() - 1 : token.start()] != b"f"
    return b"" if is_prose or not re.search(rb"[(=]|\.\w+.$", token[0]) else token[0]


def _imported_names(raw: bytes) -> Iterator[str]:
    for match in _IMPORTED.finditer(raw):
        start = _FROM.fullmatch(raw, raw.rfind(b"\n", 0, match.start()) + 1, match.start())
        if start is None:
            continue
        package = start[1].decode() if start[1] else ""
        if package:
            yield package
        prefix = package + "." if package.strip(".") else package
        for item in match[1].strip(b"()").decode(errors="replace").split(","):
            if words := item.split():
                yield prefix + words[0]
