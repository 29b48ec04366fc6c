"""The closing line: what was found, how much was understood, and what to run next."""

import os
from collections import Counter

from leakcheck.lint.finding import SEVERITIES, Finding, Report, in_file
from leakcheck.output.terminal import counted, printable

SAFE_REMEDIES = "learn-from-training-rows", "resample-after-split"


def summary(report: Report, scope: str | None = None) -> str:
    """`scope` stands in for the number of files."""
    if not report.files:
        return "No Python files or notebooks to check."
    severities = Counter(finding.severity for finding in report.findings)
    found = ", ".join(counted(severities[name], name) for name in reversed(SEVERITIES) if severities[name])
    files_skipped = len({item.path for item in report.skipped if item.cell is None})
    cells_skipped = sum(item.cell is not None for item in report.skipped)
    checked = len(report.files) - files_skipped
    parts = ["Nothing was checked"]
    if checked or found:
        nothing = "No new leaks found" if report.in_baseline or report.in_revision else "No leaks found"
        parts = [f"{found or nothing} {scope or 'in ' + counted(checked or len(report.files), 'file')}"]
        parts += [f"{report.in_baseline} in the baseline"] * bool(report.in_baseline)
        parts += [f"{report.in_revision} already there"] * bool(report.in_revision)
        parts.append(_understood(report))
    skipped = [counted(number, noun) for number, noun in ((files_skipped, "file"), (cells_skipped, "cell")) if number]
    parts += [" and ".join(skipped) + " skipped"] * bool(skipped)
    return "; ".join(parts) + "."


def _understood(report: Report) -> str:
    followed = f"{counted(report.evaluations, 'evaluation')} followed"
    if report.unfollowed:
        return f"{followed}, {counted(len(report.unfollowed), 'place')} not followed"
    return followed if report.evaluations else "no evaluation found"


def details(report: Report) -> str:
    """A line for each evaluation that was followed, and for each place where the thread was lost."""
    rows = [("followed", *each[:4]) for each in report.followed]
    rows += [("not followed", *each[:4]) for each in report.unfollowed]
    return "".join(
        printable(f"{kind}: {path}:{in_file(cell, line)}: {text}") + "\n" for kind, path, cell, line, text in rows
    )


def hints(report: Report, *, verbose: bool, on_disk: bool) -> str:
    """Commands that can help with these findings, to follow the summary."""
    offers = ["`--verbose` says where"] if report.unfollowed and not verbose else []
    worst_first = sorted(report.findings, key=lambda each: -SEVERITIES.index(each.severity))
    mendable = [each for each in worst_first if on_disk and each.remedy and each.code != "LC304"]
    if mendable:
        is_safe = any(each.remedy in SAFE_REMEDIES for each in mendable)
        offers.append(f"`leakcheck --diff{'' if is_safe else ' --unsafe-fixes'}` shows what can be repaired")
    if runnable := next((each for each in mendable if _can_be_audited(each)), None):
        offers.append(f"`leakcheck audit {' '.join(map(_argument, runnable.program))}` measures the damage")
    return f" {'; '.join(offers)}." if offers else ""


def _can_be_audited(finding: Finding) -> bool:
    """Running a file doesn't reach a function that nothing calls, and there must be a score to compare."""
    return bool(finding.program) and finding.entry is None and finding.is_scored


def _argument(path: str) -> str:
    from shlex import quote

    return quote(printable(os.path.join(".", path) if path.startswith("-") else path))
