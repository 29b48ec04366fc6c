"""A script or notebook as a list of cells."""

import codecs
import io
import os
import re
import stat
import tokenize
from collections.abc import Mapping
from typing import NamedTuple

from leakcheck.errors import Unreadable
from leakcheck.workspace import markdown, notebook

SUFFIXES = (".py", ".ipynb", *markdown.SUFFIXES)
SETTINGS_SUFFIXES = (".yaml", ".yml", ".json", ".toml")
MAX_SETTINGS_BYTES = 200_000
MAX_FILE_BYTES = 500_000_000
CONFLICT = re.compile(rb"^<{7}(?: .*)?\r?\n(?s:.*?)^={7}\r?\n", re.MULTILINE)


def split_lines(text: str) -> list[str]:
    """Split where Python does, keeping the line ends. `str.splitlines` also splits at form feeds."""
    return io.StringIO(text, newline="").readlines()


class Cell(NamedTuple):
    number: int | None
    """Counted from 1 among all cells. A script is one cell with no number."""
    text: str
    lines_above: int | None = None
    """In a Markdown notebook, how many lines of the file come before it."""

    def locate(self, line: int) -> tuple[int | None, int]:
        """The cell and line by which users know one of its lines. In a text file, that is the file's own line."""
        return (self.number, line) if self.lines_above is None else (None, self.lines_above + line)


class Source(NamedTuple):
    path: str
    raw: bytes
    cells: tuple[Cell, ...]
    """The Python cells only."""

    @property
    def is_notebook(self) -> bool:
        return is_notebook(self.path)

    def with_texts(self, texts: Mapping[int | None, str]) -> Source:
        """Replace the text of some cells, by number. `raw` stays what is on disk."""
        return self._replace(cells=tuple(c._replace(text=texts.get(c.number, c.text)) for c in self.cells))

    def encode(self) -> bytes:
        """The file with the present cells, and every other byte as it was."""
        if is_markdown(self.path):
            lines = split_lines(_markdown_text(self.raw))
            for old, new in reversed(list(zip(decode(self.path, self.raw).cells, self.cells, strict=True))):
                start, ended = old.lines_above or 0, old.text[len(old.text.rstrip("\r\n")) :][-2:]
                lines[start : start + len(split_lines(old.text))] = [new.text, ended * (new.text[-1:] not in "\r\n")]
            return codecs.BOM_UTF8 * self.raw.startswith(codecs.BOM_UTF8) + "".join(lines).encode()
        if self.is_notebook:
            changed = set(self.cells) - set(decode(self.path, self.raw).cells)
            return notebook.splice(self.raw, {cell.number or 0: split_lines(cell.text) for cell in changed})
        return self.cells[0].text.encode(_script_encoding(self.raw))


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb") or is_markdown(path)


def is_markdown(path: str) -> bool:
    return path.lower().endswith(markdown.SUFFIXES)


def is_plain_markdown(path: str) -> bool:
    """Whether it is a page of prose, whose code nothing runs."""
    if not is_markdown(path):
        return False
    try:
        raw = read_bytes(path)
    except Unreadable:
        return os.path.lexists(path)
    try:
        return not markdown.may_hold_cells(raw.replace(b"\0", b"")) or not decode(path, raw).cells
    except Unreadable:
        return False


def read_bytes(path: str) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise Unreadable(f"larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Unreadable(f"can't be read: {(error.strerror or str(error)).lower()}") from error


def read(path: str) -> Source:
    return decode(path, read_bytes(path))


def decode(path: str, raw: bytes) -> Source:
    if raw.startswith(b"version https://git-lfs"):
        raise Unreadable("a git-LFS pointer, not the file itself; run `git lfs pull`")
    try:
        if is_markdown(path):
            lines = split_lines(_markdown_text(raw))
            blocks = enumerate(markdown.python_cells(lines, is_rendered=path.lower().endswith((".qmd", ".rmd"))), 1)
            return Source(path, raw, tuple(Cell(n, "".join(lines[start:end]), start) for n, (start, end) in blocks))
        if is_notebook(path):
            return Source(path, raw, tuple(Cell(*cell) for cell in notebook.python_cells(raw)))
        return Source(path, raw, (Cell(None, _script_text(raw)),))
    except Unreadable:
        if has_conflict(raw):
            raise Unreadable("holds merge-conflict markers") from None
        raise


def has_conflict(raw: bytes) -> bool:
    start = raw.find(b"<<<<<<< ")
    return start >= 0 and CONFLICT.match(raw, start) is not None


def _markdown_text(raw: bytes) -> str:
    try:
        return raw.decode("utf-8-sig")
    except UnicodeError as error:
        raise Unreadable(f"not UTF-8 ({error})") from error


def _script_encoding(raw: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(raw).readline)[0]


def _script_text(raw: bytes) -> str:
    if b"\0" in raw:
        raise Unreadable("holds NUL bytes, so it is binary or UTF-16; Python source is UTF-8")
    try:
        return raw.decode(_script_encoding(raw))
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Unreadable(f"not UTF-8, nor in an encoding that it declares ({error})") from error
