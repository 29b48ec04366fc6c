"""`leakcheck audit` in the terminal."""

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from leakcheck.audit import summary
from leakcheck.audit.auditor import audit_each, is_folder
from leakcheck.audit.program import Listener
from leakcheck.audit.result import Audit, Request
from leakcheck.errors import LeakcheckError
from leakcheck.lint.finding import JSON_VERSION
from leakcheck.output.progress import ProgressBar
from leakcheck.output.terminal import paint, printable, show, wants_colour
from leakcheck.workspace import source
from leakcheck.workspace.atomic import write_atomically

MAX_MESSAGE = 300


class _Progress:
    """The time left is told from the repeats that are done."""

    def __init__(self) -> None:
        self.bar, self.start = ProgressBar("Running", at_once=True), time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        self.start = self.start if done else time.monotonic()
        left = (time.monotonic() - self.start) * (total - done) / max(done, 1)
        amount = f"{left / 60:.0f} min" if left > 100 else f"{left:.0f} s"
        self.bar.label = f"Running, about {amount} left" if done else "Running"
        self.bar(done, total)


def run_audit(request: Request, html: str | None, json_path: str | None) -> int:
    html = html or f"{Path(os.path.abspath(request.paths[-1])).stem}.leakcheck.html"
    for target in filter(None, (html, json_path)):
        _check_target(target, request.paths)
    to_stderr, progress, audits = json_path == "-", _Progress(), []
    colour = wants_colour(sys.stderr if to_stderr else sys.stdout)

    def say(lines: Iterator[str], err: bool = to_stderr) -> None:
        progress.bar.clear()
        show("".join(line + "\n" for line in lines), err=err)

    try:
        for result in audit_each(request, Listener(progress, lambda first: say(_first_table(first, colour)))):
            audits.append(result)
            say(_problems(result), err=True)
            say(_outcome(result, colour, is_named=is_folder(request)))
    finally:
        progress.bar.clear()
    from leakcheck.audit import report

    audits, is_one = summary.worst_first(audits), len(audits) == 1 and not is_folder(request)
    _write(html, report.render(audits[0]) if is_one else report.render_all(request.paths[0], audits))
    if json_path:
        every = {"version": JSON_VERSION, "path": request.paths[0], "programs": [each.as_json() for each in audits]}
        text = json.dumps(audits[0].as_json() if is_one else every | {"exit_status": audits[0].exit_status}, indent=2)
        show(text + "\n") if to_stderr else _write(json_path, text + "\n")
    say(iter(()) if is_one else _overview(audits, colour))
    say(iter([printable(f"The report is in {html}")]))
    return audits[0].exit_status


def _check_target(target: str, audited: Sequence[str]) -> None:
    """Found out before the runs, which may take long."""
    if os.path.realpath(target) in map(os.path.realpath, audited) or target.endswith(source.SUFFIXES):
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


def _first_table(result: Audit, colour: bool) -> Iterator[str]:
    path, scores = result.path, result.scores
    if scores:
        body = [
            (
                *_name(path, row),
                *(summary.figure(row.score, value) for value in (row.score.as_written, row.score.repaired)),
                summary.figure(row.score, row.score.gap, signed=True),
                " ".join(row.score.codes)
                + f" ({' '.join(row.score.still_leaky)} left in)" * bool(row.score.still_leaky),
            )
            for row in summary.rows(scores)
        ]
        yield printable(f"{path}, with its own seeds:")
        after = "after" if any(summary.label(result, score) == "still leaky" for score in scores) else "repaired"
        yield from _table(("score", "model", "metric", "as written", after, "gap", "leaks"), body, range(3, 6), colour)
        yield ""


def _outcome(result: Audit, colour: bool, *, is_named: bool) -> Iterator[str]:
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
        yield "Over repeats:" if any(row.score.repeats for row in listed) else "With intervals:"
        yield from _table(
            ("score", "model", "metric", "mean gap", "95% interval", "from", "verdict"), body, range(3, 5), colour
        )
        yield ""
    notes: dict[str, dict[str, None]] = {}
    for row in listed:
        score, (place, _, metric) = row.score, _name(result.path, row)
        for text in score.change, summary.caveats(score), summary.balance(score), summary.costs(result.path, score):
            notes.setdefault(text, {})[f"{place}, {metric}"] = None
    details = [
        text if len(listed) == 1 or len(names) == len(listed) else f"{'; '.join(names)}: {text}"
        for text, names in notes.items()
        if text
    ]
    details += [
        f"Data check {c.check} at {summary.where(result.path, *c[1:4])}: {c.message}." for c in result.data_checks
    ]
    details += [
        f"Not measured: {n.code} at {summary.where(result.path, *n[1:4])}: {n.reason}." for n in result.not_measured
    ]
    details += [f"Not run: {command}" for command in result.not_run]
    details += [f"Wrote the repair to {path}" for path in result.fixed]
    yield from map(printable, details)
    yield from [""] * bool(details)
    headline = summary.headline(result)
    name = f"{printable(result.path)}: " * is_named
    yield f"{name}{paint(headline.title + '.', headline.tone, colour)} {printable(headline.detail)}"
    yield from [""] * is_named


def _overview(audits: list[Audit], colour: bool) -> Iterator[str]:
    body = []
    for result in audits:
        top = summary.headline(result)
        values = (top.score.as_written, top.score.repaired) if top.score else ()
        shown = [top.score.metric, *(summary.figure(top.score, each) for each in values)] if top.score else [""] * 3
        body.append((result.path, *shown, top.title))
    yield from _table(("program", "metric", "as written", "after", "result"), body, range(2, 4), colour)
    yield ""


def _problems(result: Audit) -> Iterator[str]:
    for failure in result.failures:
        message = failure.message.partition("\n")[0][:MAX_MESSAGE]
        place = summary.where("", failure.path, failure.cell, failure.line)
        yield printable(f"warning: {place}: your code fails: {failure.error}" + f": {message}" * bool(message))
    yield from (printable(f"warning: {notice}") for notice in result.notices)
