"""What a file may use, by its words alone. This only chooses which programs to analyse, so it errs towards yes."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from leakcheck.errors import Unreadable
from leakcheck.workspace import source
from leakcheck.workspace.modules import ModuleFinder

READS_SETTINGS = b"yaml", b"toml", b"json", b"omegaconf", b"params_show"
BY_NAME = b"import_module"
MANY = 50
UNSPOKEN = {b"src", b"init"}
"""Parts of a module's path that an import leaves out."""
_NAMES = r"(?:[ \t]|\\\r?\n)*+(\((?:[^)#]|#.*)*+|(?:[\w., \t]|\\\r?\n)*+)"
_IMPORT = re.compile(rf"import\b{_NAMES}|from\b([\w.\s\\]*?)\bimport\b{_NAMES}")
_RUN = re.compile(r"(?:%|^[ \t]*)run[ \t]+(.*)", re.MULTILINE)
_RUN_IN_JSON = re.compile(rb"run (?:(?<=[%\"\n]run )|(?<=\\nrun ))")


def _words(text: str) -> list[bytes]:
    return re.findall(rb"[a-z]+", os.fsencode(text).lower())


def _import_name(path: str) -> str:
    folder, name = os.path.split(os.path.splitext(path)[0])
    return os.path.basename(folder) if name == "__init__" else name


class Mentions:
    def __init__(self, programs: Sequence[str], settings_files: Iterable[str]) -> None:
        self._programs = programs
        self._settings_files = settings_files
        self._finder = ModuleFinder()
        self._texts: dict[str, bytes] = {}
        self._used: dict[str, set[str]] = {}
        self._is_had: dict[bytes, dict[str, bool]] = {}
        self._is_spelt: dict[tuple[bytes, bool], bool] = {}

    def users(self, files: Iterable[str]) -> set[str]:
        """These files, and those that may import or run one of them, directly or through others."""
        found: set[str] = set()
        newest = set(files)
        while newest:
            newest = self._importers(newest) - found
            modules = [path for path in newest if path.endswith(".py")]
            found |= newest
            # `import_module` may load any module whose name the program can put together.
            loaders = [path for path in self._programs if modules and path not in found and self._has(path, BY_NAME)]
            newest = {p for p in loaders if len(modules) > MANY or any(self.may_name(p, m) for m in modules)}
        return found

    def _importers(self, files: set[str]) -> set[str]:
        found, newest = set(files), files
        while newest:
            has_modules = any(path.endswith(".py") for path in newest)
            signs = [_words(_import_name(path)) + [b"run "] * (not path.endswith(".py")) for path in newest]
            others = (path for path in self._programs if path not in found)
            likely = (
                p for p in others if (has_modules and p.endswith(".py")) or any(self._spells(p, s) for s in signs)
            )
            newest = {path for path in likely if not newest.isdisjoint(self._uses(path))}
            found |= newest
        return found

    def may_name(self, program: str, file: str) -> bool:
        """Whether it has the words of the way to a file: in itself, in what it uses, or in a file of settings."""
        shared = os.path.dirname(program)
        while not file.startswith(os.path.join(shared, "")) and shared != os.path.dirname(shared):
            shared = os.path.dirname(shared)
        words = sorted(set(_words(os.path.splitext(file.removeprefix(shared))[0])) - UNSPOKEN, key=len, reverse=True)
        # The modules that a program loads by name can't be listed, so any of them may hold the name of a data file.
        return all(
            self._has(program, word)
            or (self._anywhere(word, False) and any(self._has(program, reader) for reader in READS_SETTINGS))
            or (not file.endswith(".py") and self._anywhere(word, True) and self._has(program, BY_NAME))
            for word in words
        )

    def _has(self, program: str, word: bytes) -> bool:
        """Whether the program spells it, or anything that it uses does."""
        known = self._is_had.setdefault(word, {})
        if word not in self._text(program) and not self._anywhere(word, True) and program not in self._running:
            return False
        pending, seen = [program], {program}
        for path in pending:
            if known.get(path) or (path not in known and word in self._text(path)):
                known[program] = True
                return True
            if path not in known:
                pending += self._uses(path) - seen
                seen |= self._uses(path)
        known.update(dict.fromkeys(seen, False))
        return False

    @cached_property
    def _running(self) -> set[str]:
        """The programs that may use `%run`."""
        return {path for path in self._programs if _RUN_IN_JSON.search(self._text(path))}

    def _anywhere(self, word: bytes, in_modules: bool) -> bool:
        """Whether any module has the word, or else any file of settings."""
        if (word, in_modules) not in self._is_spelt:
            files = (path for path in self._programs if path.endswith(".py")) if in_modules else self._settings_files
            self._is_spelt[word, in_modules] = any(word in self._text(path) for path in files)
        return self._is_spelt[word, in_modules]

    def _spells(self, path: str, words: Iterable[bytes]) -> bool:
        return all(word in self._text(path) for word in words)

    def _text(self, path: str) -> bytes:
        """In lower case. A module's own path counts, since it may build on `__file__`."""
        if path not in self._texts:
            self._texts[path] = (os.fsencode(path) * path.endswith(".py") + b"\n" + _code_and_more(path)).lower()
        return self._texts[path]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self._programs:
            by_name.setdefault(_import_name(path), []).append(path)
        return by_name

    def _uses(self, path: str) -> set[str]:
        if path not in self._used:
            try:
                code = "\n".join(cell.text for cell in source.read(path).cells)
            except Unreadable:
                code = ""
            used = {file for name in set(_imported_names(code)) for file in self._meant(path, name, code)}
            for line in _RUN.findall(code) if "run" in code else ():
                used.update(file for name, files in self._by_name.items() if name in line for file in files)
            self._used[path] = used
        return self._used[path]

    def _meant(self, importer: str, name: str, code: str) -> Iterator[str]:
        found = self._finder.find(importer, name)
        if found is None:
            # After a change of the search path, or from the program's folder, it may mean a module anywhere.
            if not name.startswith(".") and self._finder.find(importer, name.partition(".")[0]) is None:
                candidates = [file for part in name.split(".") for file in self._by_name.get(part, ())]
                first = os.sep + name.partition(".")[0]
                yield from (file for file in candidates if first + os.sep in file or file.endswith(first + ".py"))
            return
        if found.endswith(".py"):
            yield from {found, os.path.realpath(found)} if os.path.islink(found) else [found]
        if found.endswith("__init__.py") or not found.endswith(".py"):
            # A package's modules can be reached as its attributes, and an import binds the top package.
            below = os.path.join(found.removesuffix("__init__.py"), "")
            names = self._by_name.keys() & set(re.findall(r"\.(\w+)", code))
            yield from (file for each in names for file in self._by_name[each] if file.startswith(below))


def _imported_names(code: str) -> Iterator[str]:
    for modules, package, members in _IMPORT.findall(code):
        names = re.findall(r"[\w.]+", modules or members)
        if package := re.sub(r"[\s\\]", "", package.rpartition("from ")[2]):
            yield from (package, *(package.removesuffix(".") + "." + name for name in names))
        else:
            yield from (each for name in names for each in (name, name.partition(".")[0]) if each)


def _code_and_more(path: str) -> bytes:
    """Decoding a notebook's outputs takes far longer than passing over them."""
    try:
        if path.endswith(source.SETTINGS_SUFFIXES) and os.path.getsize(path) > source.MAX_SETTINGS_BYTES:
            return b""
        raw = source.read_bytes(path)
        if not path.lower().endswith(".ipynb"):
            return raw
        if b'"nbformat": 4' not in raw[:100] + raw[-100:]:
            return "\n".join(cell.text for cell in source.decode(path, raw).cells).encode(errors="replace")
    except Unreadable, OSError:
        return b""
    pieces, end = [], 0
    while (start := raw.find(b'"source"', end)) >= 0:
        end = raw.find(b'"cell_type"', start) % (len(raw) + 1)
        pieces.append(raw[start:end].partition(b'"outputs"')[0])
    return b"".join(pieces)
