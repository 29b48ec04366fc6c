"""`--fix` and `--diff`: repair the files that have repairable findings, and say what was done."""

import difflib
import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from leakcheck.errors import Unreadable
from leakcheck.lint.cache import digest
from leakcheck.lint.finding import Finding, Report, in_file
from leakcheck.lint.jobs import WORKER_DIED, Job, collect_garbage, failed, in_workers
from leakcheck.output.terminal import counted, describe_skipped, paint, printable
from leakcheck.repair.engine import CODES, Repair, repair
from leakcheck.workspace import source
from leakcheck.workspace.atomic import write_atomically
from leakcheck.workspace.source import Source, split_lines

LINE_COLOURS = {"+": "good", "-": "error", "@": "note"}


def patch(old: Source, new: Source, context: int = 3) -> list[str]:
    """A unified diff: of the file for a script, and cell by cell for a notebook."""
    lines: list[str] = []
    for before, after in zip(old.cells, new.cells, strict=True):
        name = old.path if before.number is None else f"{old.path}:cell {before.number}"
        sides = [
            split_lines(cell.text if before.number is None else cell.text.removesuffix("\n") + "\n")
            for cell in (before, after)
        ]
        for line in difflib.unified_diff(sides[0], sides[1], name, name, n=context):
            lines += [line] if line.endswith("\n") else [line + "\n", "\\ No newline at end of file\n"]
    return lines


class Outcome:
    def __init__(self) -> None:
        self.messages: list[str] = []
        self.patch: list[str] = []
        self.piped = b""
        """The repaired text of standard input."""
        self.changed = False
        self.failed = False

    def diff(self, *, for_terminal: bool, colour: bool) -> bytes:
        """Exact for `patch`, unless a terminal would obey the control characters in it."""
        lines = [printable(line.rstrip("\r\n")) + "\n" for line in self.patch] if for_terminal else self.patch
        painted = (
            paint(line[:-1], LINE_COLOURS[line[0]], colour) + "\n" if line[0] in LINE_COLOURS else line
            for line in lines
        )
        return "".join(painted).encode(errors="backslashreplace")


class _Prepared(NamedTuple):
    """One file's repair, not yet written."""

    messages: list[str]
    patch: Sequence[str] = ()
    digest: str = ""
    """Of the file as it was read."""
    content: bytes | None = None
    failed: bool = False


def fix_files(jobs: list[Job], report: Report, *, write: bool) -> Outcome:
    """Every repair is worked out before any is written, since one file may import another."""
    wanted = frozenset(finding.order for finding in report.findings if finding.code in CODES)
    paths = {order[0] for order in wanted}
    repairable = [job for job in jobs if job.path in paths]
    results = {job.path: result for job, result in in_workers(partial(_prepare, wanted, write), repairable)}
    outcome = Outcome()
    outcome.piped = b"".join(job.content or b"" for job in jobs if write)
    for job in repairable:
        prepared = results[job.path] or _left_alone(job, Unreadable(WORKER_DIED))
        try:
            if write and prepared.content is not None:
                if job.content is None:
                    _write(job.path, prepared.digest, prepared.content)
                else:
                    outcome.piped = prepared.content
                outcome.changed = True
        except Unreadable as error:
            prepared = _left_alone(job, error)
        outcome.messages += prepared.messages
        outcome.patch += prepared.patch
        outcome.failed |= prepared.failed
    named = {job.path for job in jobs}
    elsewhere = (finding for finding in report.findings if finding.code in CODES and finding.path not in named)
    outcome.messages += [_not_done(finding, "it is in an imported module") for finding in elsewhere]
    return outcome


def _left_alone(job: Job, error: Exception) -> _Prepared:
    return _Prepared([describe_skipped(failed(job.path, error).skipped[0]) + "; left as it was"], failed=True)


def _prepare(wanted: frozenset[tuple[str, int, int, str]], write: bool, job: Job) -> _Prepared:
    collect_garbage()
    try:
        original = job.read()
        result = repair(original, job.options, lambda finding: finding.order in wanted)
        declined = [_not_done(finding, reason) for finding, reason in result.declined.items()]
        repaired = result.after.source
        if repaired.cells == original.cells:
            return _Prepared(declined)
        messages = [_done(result, write), *declined]
        return _Prepared(messages, patch(original, repaired), digest(original.raw), _encoded(repaired))
    except Exception as error:
        return _left_alone(job, error)


def _encoded(repaired: Source) -> bytes:
    try:
        content = repaired.encode()
    except UnicodeError as error:
        raise Unreadable("the repair can't be written in the file's encoding") from error
    if source.decode(repaired.path, content).cells != repaired.cells:
        raise Unreadable("the repaired file would not read back the same")
    return content


def _write(path: str, as_read: str, content: bytes) -> None:
    if digest(source.read_bytes(path)) != as_read:
        raise Unreadable("changed while it was being repaired")
    if not os.stat(path).st_mode & 0o222:
        raise Unreadable("is read-only")
    try:
        write_atomically(path, content)
    except OSError as error:
        raise Unreadable(f"can't be written: {error.strerror}") from error


def _done(result: Repair, written: bool) -> str:
    before, after = result.before.source, result.after.source
    codes = ", ".join(sorted({finding.code for finding in result.fixed}))
    message = (
        f"{'Fixed' if written else 'Would fix'} {counted(len(result.fixed), 'finding')} in {before.path} ({codes})."
    )
    needs = [any("imblearn" in cell.text for cell in each.cells) for each in (before, after)]
    message += " It now needs imbalanced-learn." if needs == [False, True] else ""
    return message + (" Its stored outputs are now stale: run it again." if written and before.is_notebook else "")


def _not_done(finding: Finding, reason: str) -> str:
    where = f"{finding.path}:{in_file(finding.cell, finding.line)}"
    return f"Not fixed: {where}: {finding.code}: {reason}. By hand: {finding.help}."
