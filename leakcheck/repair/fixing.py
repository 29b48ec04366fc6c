"""`--fix` and `--diff`: repair the files that have repairable findings, and say what was done."""

import difflib
import os
from collections import defaultdict

from leakcheck.errors import Unreadable
from leakcheck.lint.finding import Finding, Report, in_file
from leakcheck.lint.jobs import Job, failed
from leakcheck.output.terminal import counted, describe_skipped, paint, printable
from leakcheck.repair.engine import CODES, Repair, repair
from leakcheck.sources import source
from leakcheck.sources.atomic import write_atomically
from leakcheck.sources.source import Source, split_lines

LINE_COLOURS = {"+": "good", "-": "error", "@": "note"}


def patch(old: Source, new: Source) -> list[str]:
    """A unified diff: of the file for a script, and cell by cell for a notebook."""
    lines: list[str] = []
    for before, after in zip(old.cells, new.cells, strict=True):
        name = old.path if before.number is None else f"{old.path}:cell {before.number}"
        sides = [
            split_lines(cell.text if before.number is None else cell.text.removesuffix("\n") + "\n")
            for cell in (before, after)
        ]
        for line in difflib.unified_diff(sides[0], sides[1], name, name):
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


def fix_files(jobs: list[Job], report: Report, *, write: bool) -> Outcome:
    wanted: dict[str, set[tuple[str, int, int, str]]] = defaultdict(set)
    for finding in report.findings:
        if finding.code in CODES:
            wanted[finding.path].add(finding.order)
    outcome = Outcome()
    for job in jobs:
        outcome.piped = job.content if job.content and write else b""
        if job.path in wanted:
            try:
                _fix_file(job, wanted[job.path], outcome, write)
            except Exception as error:
                if os.environ.get("LEAKCHECK_DEBUG") and not isinstance(error, Unreadable):
                    raise
                outcome.failed = True
                outcome.messages += [
                    describe_skipped(item) + "; left as it was" for item in failed(job.path, error).skipped
                ]
    return outcome


def _fix_file(job: Job, wanted: set[tuple[str, int, int, str]], outcome: Outcome, write: bool) -> None:
    original = source.read(job.path) if job.content is None else source.decode(job.path, job.content)
    result = repair(original, job.options, lambda finding: finding.order in wanted)
    repaired = result.after.source
    if repaired.cells != original.cells:
        outcome.patch += patch(original, repaired)
        content = _encoded(repaired)
        if write and job.content is not None:
            outcome.piped = content
        elif write:
            _write(original, content)
            outcome.changed = True
        outcome.messages.append(_done(result, write))
    outcome.messages += [_not_done(finding, reason) for finding, reason in result.declined.items()]


def _encoded(repaired: Source) -> bytes:
    try:
        content = repaired.encode()
    except UnicodeError as error:
        raise Unreadable("the repair can't be written in the file's encoding") from error
    if source.decode(repaired.path, content).cells != repaired.cells:
        raise Unreadable("the repaired file would not read back the same")
    return content


def _write(original: Source, content: bytes) -> None:
    if source.read_bytes(original.path) != original.raw:
        raise Unreadable("changed while it was being repaired")
    if not os.stat(original.path).st_mode & 0o222:
        raise Unreadable("is read-only")
    try:
        write_atomically(original.path, content)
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
