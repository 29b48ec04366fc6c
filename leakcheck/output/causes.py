"""Findings that one change ends, which people are shown as one story."""

import re
from collections.abc import Hashable, Iterable

from leakcheck.lint.finding import SEVERITIES, Finding


def _keys(finding: Finding) -> tuple[Hashable, Hashable]:
    """One step that leaks into a split and into folds; one kind of step, line after line, that reaches one score."""
    nameless = re.sub("`[^`]*`", "", finding.message)
    return (
        (finding.code[:-2], finding.remedy, finding.path, finding.cell, finding.line, finding.column),
        (finding.code, finding.severity, finding.path, nameless, finding.help, finding.trace[-2:] or finding.order),
    )


def causes(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Each group has its worst finding first."""
    groups: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        same_place, same_kind = (groups.setdefault(key, []) for key in _keys(finding))
        larger, smaller = sorted((same_place, same_kind), key=len, reverse=True)
        moved = [finding] if smaller is larger else [*smaller, finding]
        larger += moved
        groups.update((key, larger) for each in moved for key in _keys(each))
    distinct = {id(group): group for group in groups.values()}.values()
    ordered = (sorted(group, key=lambda each: (-SEVERITIES.index(each.severity), each.order)) for group in distinct)
    return sorted(ordered, key=lambda group: group[0].order)


def other_places(first: Finding, others: Iterable[Finding]) -> list[Finding]:
    """One for each further line to change."""
    lines = {each.order[:3]: each for each in others if each.order[:3] != first.order[:3]}
    return [lines[line] for line in sorted(lines)]


def other_rules(first: Finding, others: Iterable[Finding]) -> list[Finding]:
    """One for each further rule."""
    return list({each.code: each for each in reversed(list(others)) if each.code != first.code}.values())
