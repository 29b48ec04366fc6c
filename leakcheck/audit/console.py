"""`leakcheck audit` in the terminal."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from leakcheck.audit import summary
from leakcheck.audit.auditor import Listener, Request, audit
from leakcheck.audit.result import Audit, Score
from leakcheck.errors import LeakcheckError
from leakcheck.output.progress import ProgressBar
from leakcheck.output.terminal import paint, printable, show, wants_colour
from leakcheck.workspace.atomic import write_atomically

MAX_MESSAGE = 300


def run_audit(request: Request, html: str | None, json_path: str | None) -> int:
    html = html or f"{Path(request.path).stem}.leakcheck.html"
    for target in filter(None, (html, json_path)):
        _check_target(target, request.path)
    to_stderr = json_path == "-"
    colour = wants_colour(sys.stderr if to_stderr else sys.stdout)
    bar = ProgressBar("Running", at_once=True)

    def show_first(scores: list[Score]) -> None:
        bar.clear()
        show(_text(_first_table(request.path, scores, colour)), err=to_stderr)

    try:
        result = audit(request, Listener(bar, show_first))
    finally:
        bar.clear()
    show(_text(_problems(result)), err=True)
    show(_text(_outcome(result, colour)), err=to_stderr)
    from leakcheck.audit import report

    _write(html, report.render(result))
    if json_path:
        text = json.dumps(result.as_json(), indent=2) + "\n"
        show(text) if to_stderr else _write(json_path, text)
    show(printable(f"The report is in {html}") + "\n", err=to_stderr)
    return result.exit_status


def _check_target(target: str, audited: str) -> None:
    """Found out before the runs, which may take long."""
    if os.path.realpath(target) == os.path.realpath(audited) or target.endswith((".py", ".ipynb")):
        raise LeakcheckError(f"{target}: a report must not take the place of code")
    if os.path.isdir(target) or not os.path.isdir(os.path.dirname(target) or "."):
        raise LeakcheckError(f"{target}: can't be written: give a file's name in a folder that exists")


def _write(path: str, text: str) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(text.encode(errors="replace"))
        else:
            write_atomically(path, text.encode(errors="replace"))
    except OSError as error:
        raise LeakcheckError(f"{path}: can't be written: {error.strerror}") from error


def _text(lines: Iterator[str]) -> str:
    return "".join(line + "\n" for line in lines)


def _table(heading: tuple[str, ...], body: Sequence[tuple[str, ...]], numeric: range, colour: bool) -> Iterator[str]:
    cells = [tuple(map(printable, row)) for row in (heading, *body)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [(cell.rjust if n in numeric else cell.ljust)(widths[n]) for n, cell in enumerate(row[:-1])]
        last = paint(row[-1], summary.TONES[row[-1]], colour) if row[-1] in summary.TONES else row[-1]
        yield "  " + paint("  ".join([*padded, last]), "bold", colour and row is cells[0])


def _name(path: str, row: summary.Row) -> tuple[str, str, str]:
    score = row.score
    model = score.model + (f" (1 of {row.alike})" if row.alike > 1 else "")
    model += " (the winner)" if score.repair == "without luck" else ""
    return summary.where(path, score.path, score.cell, score.line), model, score.metric


def _first_table(path: str, scores: list[Score], colour: bool) -> Iterator[str]:
    if scores:
        body = [
            (
                *_name(path, row),
                *(summary.figure(row.score, value) for value in (row.score.as_written, row.score.repaired)),
                summary.figure(row.score, row.score.gap, signed=True),
                " ".join(row.score.codes),
            )
            for row in summary.rows(scores)
        ]
        yield printable(f"{path}, with its own seeds:")
        yield from _table(
            ("score", "model", "metric", "as written", "repaired", "gap", "leaks"), body, range(3, 6), colour
        )
        yield ""


def _outcome(result: Audit, colour: bool) -> Iterator[str]:
    listed = summary.rows(result.scores)
    body = [
        (
            *_name(result.path, row),
            summary.figure(row.score, row.score.typical_gap, signed=True),
            summary.interval(row.score),
            f"{row.score.repeats} splits" if row.score.repeats else row.score.interval_method or "",
            row.score.verdict,
        )
        for row in listed
        if row.score.mean_gap is not None
    ]
    if body:
        yield "Over repeats:"
        yield from _table(
            ("score", "model", "metric", "mean gap", "95% interval", "from", "verdict"), body, range(3, 5), colour
        )
        yield ""
    notes = [(*_name(result.path, row), text) for row in listed if (text := summary.balance(row.score))]
    details = [f"{place}, {metric}: {text}" for place, _, metric, text in notes]
    details += [
        f"Data check {c.check} at {summary.where(result.path, *c[1:4])}: {c.message}." for c in result.data_checks
    ]
    details += [
        f"Not measured: {n.code} at {summary.where(result.path, *n[1:4])}: {n.reason}." for n in result.not_measured
    ]
    details += [f"Not run: {command}" for command in result.not_run]
    yield from map(printable, details)
    yield from [""] * bool(details)
    headline = summary.headline(result)
    yield f"{paint(headline.title + '.', headline.tone, colour)} {printable(headline.detail)}"


def _problems(result: Audit) -> Iterator[str]:
    for failure in result.failures:
        message = failure.message.partition("\n")[0][:MAX_MESSAGE]
        place = summary.where("", failure.path, failure.cell, failure.line)
        yield printable(f"warning: {place}: your code fails: {failure.error}" + f": {message}" * bool(message))
    yield from (printable(f"warning: {notice}") for notice in result.notices)
