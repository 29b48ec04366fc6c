"""The results of many programs, as they concern the files that were named."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from leakcheck.lint.finding import SEVERITIES, Evaluation, FileResult, Finding, Outcome, Unfollowed
from leakcheck.lint.jobs import Stages
from leakcheck.settings import SettingsFinder


class Merged(NamedTuple):
    findings: list[Finding]
    evaluations: list[Evaluation]
    unfollowed: list[Unfollowed]


def _outcomes(results: Mapping[Stages, FileResult]) -> Iterator[tuple[Stages, FileResult, Outcome]]:
    """A function that another file's program calls is judged by that call, and not by itself."""
    entered = {(path, name.partition(".")[0]) for result in results.values() for path, name in result.entered}
    for stages, result in sorted(results.items()):
        yield from ((stages, result, outcome) for outcome in result.outcomes if outcome.entry not in entered)


def merge(results: Mapping[Stages, FileResult], named: Mapping[str, str], settings: SettingsFinder) -> Merged:
    """`named` gives each named file's path as it was given. A leak is reported once, however many programs reach it."""
    is_absolute = any(map(os.path.isabs, named.values()))

    def shown(path: str) -> str:
        return named.get(path) or (path if is_absolute else os.path.relpath(path))

    def rank(finding: Finding) -> tuple[int, bool, bool, int]:
        return (
            SEVERITIES.index(finding.severity),
            not finding.entry,
            finding.path == finding.program[-1],
            len(finding.program),
        )

    chained = {path for stages in results if len(stages) > 1 for path in stages}
    findings: dict[tuple[str, int, int, str], Finding] = {}
    evaluations: dict[tuple[str, int, int], Evaluation] = {}
    unfollowed: dict[tuple[str, int, int], Unfollowed] = {}
    for stages, result, outcome in _outcomes(results):
        is_named = stages[-1] in named
        for finding in outcome.findings:
            is_excluded = finding.path not in named and settings.for_file(finding.path).excludes(finding.path)
            if (is_named or not named.keys().isdisjoint(finding.paths)) and not is_excluded:
                trace = tuple(place._replace(path=shown(place.path)) for place in finding.trace)
                entry, program = outcome.entry and outcome.entry[1], tuple(map(shown, stages))
                finding = finding._replace(
                    path=shown(finding.path),
                    trace=trace,
                    program=program,
                    entry=entry,
                    paths=tuple(map(shown, finding.paths)),
                )
                findings[finding.order] = max(findings.get(finding.order, finding), finding, key=rank)
        if is_named or any(path in named for path in (*stages, *(path for path, _ in result.entered))):
            evaluations |= {(each.path, each.cell or 0, each.line): each for each in outcome.evaluations}
        if len(stages) > 1 or stages[0] not in chained or outcome.entry:
            unfollowed |= {(e.path, e.cell or 0, e.line): e for e in outcome.unfollowed if is_named or e.path in named}
    return Merged(
        [findings[order] for order in sorted(findings)],
        [each._replace(path=shown(each.path)) for _, each in sorted(evaluations.items())],
        [each._replace(path=shown(each.path)) for key, each in sorted(unfollowed.items()) if key not in evaluations],
    )
