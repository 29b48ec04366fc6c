"""A report file by file, and rule by rule."""

from collections import defaultdict
from typing import NamedTuple

from leakcheck.lint.finding import SEVERITIES, Finding, Report, in_words

CLEAN, NO_EVALUATION, NOT_FOLLOWED = "clean", "no evaluation found", "not followed"
NOT_CHECKED, KNOWN, COPY = "not checked", "known leaks only", "reported in its other form"
TONES = {
    COPY: "plain",
    NOT_CHECKED: "warning",
    NOT_FOLLOWED: "warning",
    KNOWN: "plain",
    CLEAN: "good",
    NO_EVALUATION: "plain",
}
ORDER = (*reversed(SEVERITIES), *TONES)


class Row(NamedTuple):
    path: str
    status: str
    """The severity of its worst finding, or what it means that it has none."""
    findings: list[Finding]
    """Those that pass through it, the worst first."""
    doubts: list[str]
    """What was skipped or not followed."""

    @property
    def tone(self) -> str:
        return TONES.get(self.status, self.status)

    @property
    def result(self) -> str:
        return self.findings[0].name if self.findings else self.status

    @property
    def own(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.path == self.path]


class RuleCount(NamedTuple):
    code: str
    name: str
    findings: int
    files: int


def _through(finding: Finding) -> set[str]:
    return {finding.path, *finding.paths, *finding.program[-1:]}


def rows(report: Report) -> list[Row]:
    """The worst first."""
    findings: defaultdict[str, list[Finding]] = defaultdict(list)
    doubts: defaultdict[str, list[str]] = defaultdict(list)
    for finding in sorted(report.findings, key=lambda each: ORDER.index(each.severity)):
        for path in _through(finding):
            findings[path].append(finding)
    statuses = {path: CLEAN for each in report.followed for path in each.paths}
    statuses |= {path: KNOWN for finding in report.hidden for path in _through(finding)}
    for lost in report.unfollowed:
        for path in lost.paths:
            elsewhere = f"{lost.path}, " * (path != lost.path)
            doubts[path].append(f"Not followed: {elsewhere}{in_words(lost.cell, lost.line)}: {lost.reason}")
            statuses[path] = NOT_FOLLOWED
    for item in report.skipped:
        doubts[item.path].append(f"Not checked: {f'cell {item.cell}: ' if item.cell else ''}{item.reason}")
        if item.matters or item.cell is None:
            statuses[item.path] = NOT_CHECKED
    statuses |= {finding.path: COPY for finding in report.copies}
    statuses |= {path: found[0].severity for path, found in findings.items()}
    paths = dict.fromkeys([*report.files, *(finding.path for finding in report.findings)])
    listed = [Row(path, statuses.get(path, NO_EVALUATION), findings[path], doubts[path]) for path in paths]
    return sorted(listed, key=lambda row: ORDER.index(row.status))


def by_rule(report: Report) -> list[RuleCount]:
    """The commonest first."""
    paths: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for finding in report.findings:
        paths[finding.code, finding.name].append(finding.path)
    counts = [RuleCount(*rule, len(found), len(set(found))) for rule, found in paths.items()]
    return sorted(counts, key=lambda each: (-each.findings, each.code))
