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
from leakcheck.rewrite.outline import Outline
from leakcheck.rewrite.scheduling import Programs, Scheduler, identity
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


def _by_program(findings: list[Finding], settings: SettingsFinder, *, is_piped: bool) -> Programs:
    programs = Programs()
    for finding in findings:
        programs.setdefault(tuple(map(os.path.abspath, finding.program)), {})[identity(finding)] = finding
    # A finding names one program, but each that imports its module may need the edit.
    for finding in (each for each in findings if each.path not in each.program and not is_piped):
        for path in (each.path for each in Outline(os.path.abspath(finding.path), ()).importers):
            if not settings.for_file(path).excludes(path) and all(path not in stages[1:] for stages in programs):
                programs.setdefault((path,), {})[identity(finding)] = finding
    return programs


def fix_files(selection: Selection, settings: SettingsFinder, report: Report, *, write: bool, unsafe: bool) -> Outcome:
    """Every repair is worked out before any is written, since one file may import another."""
    outcome, draft, piped = Outcome(), Draft(), selection.contents
    kinds = {kind.value for kind in Kind if unsafe or not kind.changes_the_experiment}
    programs = _by_program([each for each in report.findings if each.remedy in kinds], settings, is_piped=bool(piped))
    repaired, declined, groups = set[Finding](), dict[Finding, str](), list[set[str]]()

    def shown(path: str) -> str:
        return selection.files.get(path) or os.path.relpath(path)

    for stages, planned in Scheduler(programs, settings, piped, unsafe).plans():
        if isinstance(planned, Exception):
            skipped = failed(shown(stages[-1]), planned).skipped[0]
            outcome.messages.append(describe_skipped(skipped) + "; left as it was")
            outcome.failed = True
            continue
        if paths := set(planned.draft.edited):
            # Files whose edits need each other are written together.
            linked = [each for each in groups if each & (paths | {finding.path for finding in planned.repaired})]
            groups = [*(each for each in groups if each not in linked), paths.union(*linked)]
        draft, own = draft.updated(planned.draft), programs[stages]
        repaired |= {own[identity(finding)] for finding in planned.repaired}
        declined |= {own[identity(finding)]: reason for finding, reason in planned.declined.items()}
    outcome.patch = draft.patch(shown)
    outcome.piped = b"".join({**piped, **draft.contents()}.values()) if write and piped else b""
    for group in map(sorted, groups):
        try:
            if write and not piped:
                draft.write(group)
        except Unreadable as error:
            outcome.messages.append(f"error: {error}; {', '.join(map(shown, group))} left as before")
            outcome.failed = True
        else:
            outcome.changed = write
            outcome.messages += [_done(draft, path, repaired - declined.keys(), shown, write) for path in group]
    outcome.messages += [_not_done(finding, reason) for finding, reason in declined.items()]
    if hidden := [each for each in report.findings if each.remedy not in kinds and each.remedy in tuple(Kind)]:
        outcome.messages.append(
            f"`--unsafe-fixes` may repair {counted(len(hidden), 'more finding')}, by changing the experiment."
        )
    return outcome


def _done(draft: Draft, path: str, repaired: set[Finding], shown: Callable[[str], str], written: bool) -> str:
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
