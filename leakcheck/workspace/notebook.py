"""The .ipynb format: which cells hold Python, and where their text lies in the file."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from leakcheck.errors import NotPython, Unreadable

Span = tuple[int, int]

_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def python_cells(raw: bytes) -> list[tuple[int, str]]:
    """Each Python cell's number and text, for nbformat 3 and 4."""
    if not raw or raw.isspace():
        raise Unreadable("empty, so not a notebook")
    try:
        document = json.loads(raw)
    except json.JSONDecodeError as error:
        cut_off = raw.lstrip().startswith(b"{") and not raw.rstrip().endswith(b"}")
        cause = "the JSON is cut off" if cut_off else "not valid JSON"
        raise Unreadable(f"{cause} ({error.msg.removesuffix(' at')} at line {error.lineno})") from error
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"not JSON text ({error})") from error
    try:
        cells = document["cells"] if "cells" in document else [c for w in document["worksheets"] for c in w["cells"]]
        language = _language(document.get("metadata") or {})
        found = [
            (number, "".join(cell.get("source") or cell.get("input") or ""))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code" and _is_python(cell)
        ]
    except (AttributeError, KeyError, TypeError) as error:
        raise Unreadable("JSON, but not a notebook: it has no list of well-formed cells") from error
    if not any(word in language.lower() for word in ("python", "spark", "sage")):
        raise NotPython(f"a notebook in {language}, not Python")
    return found


def _language(metadata: Any) -> str:
    kernel = metadata.get("kernelspec") or {}
    databricks = metadata.get("application/vnd.databricks.v1+notebook") or {}
    return str(
        kernel.get("language")
        or (metadata.get("language_info") or {}).get("name")
        or databricks.get("language")
        or metadata.get("language")
        or ("R" if kernel.get("name") == "ir" else "python")
    )


def _is_python(cell: Any) -> bool:
    editor = (cell.get("metadata") or {}).get("vscode") or {}
    return "python" in str(editor.get("languageId") or cell.get("language") or "python")


def _members(text: str, start: int) -> Iterator[tuple[str, Span]]:
    """The keys and value spans of the JSON object, or the item spans of the array, that opens at `start`."""
    position = _skip(text, start + 1)
    while text[position] not in "]}":
        key = ""
        if text[start] == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
        end = _DECODER.raw_decode(text, position)[1]
        yield key, (position, end)
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position


def _source_spans(text: str) -> dict[int, Span]:
    top = dict(_members(text, text.index("{")))
    sheets = [top] if "cells" in top else [dict(_members(text, s[0])) for _, s in _members(text, top["worksheets"][0])]
    cells = (dict(_members(text, span[0])) for sheet in sheets for _, span in _members(text, sheet["cells"][0]))
    return {n: span for n, cell in enumerate(cells, 1) if (span := cell.get("source") or cell.get("input"))}


def _codec(raw: bytes) -> str:
    return json.detect_encoding(raw)


def physical_lines(raw: bytes) -> dict[int, list[int]]:
    """For each cell, the line of the file that holds each of its lines."""
    text = raw.decode(_codec(raw), "surrogatepass")
    found: dict[int, list[int]] = {}
    line, counted = 1, 0
    for number, (start, end) in _source_spans(text).items():
        lines = found[number] = []
        ended = True
        for piece_start, piece_end in [s for _, s in _members(text, start)] if text[start] == "[" else [(start, end)]:
            line += text.count("\n", counted, piece_start)
            counted = piece_start
            piece = str(json.loads(text[piece_start:piece_end]) or "")
            lines += [line] * (ended + piece[:-1].count("\n"))
            ended = piece.endswith("\n")
    return found


def splice(raw: bytes, cells: Mapping[int, list[str]]) -> bytes:
    """Put new lines into some cells. Re-serialising would change bytes elsewhere, such as how floats are spelt."""
    text = raw.decode(_codec(raw), "surrogatepass")
    spans = _source_spans(text)
    ascii_only = text.isascii()
    pieces, position = [], 0
    for number in sorted(cells):
        start, end = spans[number]
        pieces += [text[position:start], _in_style_of(text[start:end], cells[number], ascii_only)]
        position = end
    return "".join([*pieces, text[position:]]).encode(_codec(raw), "surrogatepass")


def _in_style_of(old: str, lines: list[str], ascii_only: bool) -> str:
    if not old.startswith("["):
        return json.dumps("".join(lines), ensure_ascii=ascii_only)
    spans = [span for _, span in _members(old, 0)]
    if not spans or not lines:
        return json.dumps(lines, ensure_ascii=ascii_only)
    # Colab escapes characters that Jupyter doesn't, so a line that stays keeps its own spelling.
    spelling = {json.loads(old[start:end]): old[start:end] for start, end in spans}
    opening, closing = old[: spans[0][0]], old[spans[-1][1] :]
    separator = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + opening[1:]
    items = (spelling.get(line) or json.dumps(line, ensure_ascii=ascii_only) for line in lines)
    return opening + separator.join(items) + closing
