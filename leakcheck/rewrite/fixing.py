"""`--fix` and `--diff`: repair the programs that have findings, and say what was done."""

import os
from collections.abc import Callable

from leakcheck.errors import Unreadable
from leakcheck.lint.finding import Finding, Report, in_file
from leakcheck.lint.jobs import failed
from leakcheck.lint.selection import Selection
from leakcheck.output.terminal import counted, describe_skipped, paint, printable
from leakcheck.remedies import Kind
from leakcheck.rewrite.draft import Draft
from leakcheck.rewrite.planning import plan
from leakcheck.settings import SettingsFinder

LINE_COLOURS = {"+": "good", "-": "error", "@": "note"}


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
        return "".join(painted).encode(errors="backslashreplace" if for_terminal else "surrogateescape")


def fix_files(selection: Selection, settings: SettingsFinder, report: Report, *, write: bool, unsafe: bool) -> Outcome:
    """Every repair is worked out before any is written, since one file may import another."""
    outcome, draft, programs = Outcome(), Draft(), dict[tuple[str, ...], list[Finding]]()
    kinds = {kind.value for kind in Kind if unsafe or not kind.changes_the_experiment}
    for finding in report.findings:
        if finding.remedy in kinds:
            programs.setdefault(tuple(map(os.path.abspath, finding.program)), []).append(finding)
    repaired: list[Finding] = []
    declined: list[str] = []

    def shown(path: str) -> str:
        return selection.files.get(path) or os.path.relpath(path)

    for stages, findings in programs.items():
        wanted = {_identity(finding): finding for finding in findings}
        try:
            planned = plan(
                stages,
                settings,
                unsafe=unsafe,
                wanted=lambda each: _identity(each) in wanted,
                draft=draft,
                contents=selection.contents,
            )  # noqa: B023
        except Exception as error:
            outcome.messages.append(describe_skipped(failed(shown(stages[-1]), error).skipped[0]) + "; left as it was")
            outcome.failed = True
            continue
        draft = planned.draft
        repaired += [wanted[_identity(finding)] for finding in planned.repaired]
        declined += [_not_done(wanted[_identity(finding)], reason) for finding, reason in planned.declined.items()]
    outcome.patch = draft.patch(shown)
    try:
        if write and selection.contents:
            outcome.piped = b"".join({**selection.contents, **draft.contents()}.values())
        elif write:
            draft.write()
        outcome.changed = write and bool(draft.edited)
        outcome.messages += [_done(draft, path, repaired, shown, write) for path in draft.edited]
    except Unreadable as error:
        outcome.messages.append(f"error: {error}; every file is left as it was")
        outcome.failed = True
    outcome.messages += declined
    if hidden := [each for each in report.findings if each.remedy not in kinds and each.remedy in tuple(Kind)]:
        outcome.messages.append(
            f"{counted(len(hidden), 'finding')} may be repaired with `--unsafe-fixes`, which changes the experiment."
        )
    return outcome


def _identity(finding: Finding) -> tuple[object, ...]:
    return os.path.abspath(finding.path), *finding.order[1:]


def _done(draft: Draft, path: str, repaired: list[Finding], shown: Callable[[str], str], written: bool) -> str:
    before, after = draft.originals[path], draft.edited[path]
    own = [finding for finding in repaired if os.path.abspath(finding.path) == path]
    codes = ", ".join(sorted({finding.code for finding in own}))
    message = f"{'Fixed' if written else 'Would fix'} {counted(len(own), 'finding')} in {shown(path)} ({codes})."
    if not own:
        message = f"{'Changed' if written else 'Would change'} {shown(path)} to match."
    needs = [any("imblearn" in cell.text for cell in each.cells) for each in (before, after)]
    message += " It now needs imbalanced-learn." if needs == [False, True] else ""
    is_stale = written and before.is_notebook and before.cells[0].lines_above is None
    return message + (" Its stored outputs are now stale: run it again." if is_stale else "")


def _not_done(finding: Finding, reason: str) -> str:
    where = f"{finding.path}:{in_file(finding.cell, finding.line)}"
    return f"Not fixed: {where}: {finding.code}: {reason}. By hand: {finding.help}."
