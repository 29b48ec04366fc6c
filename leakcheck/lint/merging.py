"""The results of many programs, as they concern the files that were named."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from leakcheck.lint.cache import Stages
from leakcheck.lint.finding import SEVERITIES, Evaluation, FileResult, Finding, Outcome, Unfollowed
from leakcheck.settings import SettingsFinder

Line = tuple[str, int, int]


class Merged(NamedTuple):
    findings: list[Finding]
    evaluations: list[Evaluation]
    unfollowed: list[Unfollowed]
    results: Mapping[Stages, FileResult]


def _outcomes(results: Mapping[Stages, FileResult]) -> Iterator[tuple[Stages, FileResult, Outcome]]:
    """A function that another file's program calls is judged by that call, if that program is followed to a score."""
    judges = [result for result in results.values() if any(each.evaluations for each in result.outcomes)]
    entered = {(path, name.partition(".")[0]) for result in judges for path, name in result.entered}
    for stages in sorted(results):
        result = results[stages]
        yield from ((stages, result, outcome) for outcome in result.outcomes if outcome.entry not in entered)


def _rank(finding: Finding) -> tuple[int, bool, bool, bool, int]:
    """Of one leak's stories, the worst is told, and then one that ends in a score and is easy to run."""
    is_own = finding.path == finding.program[-1]
    return SEVERITIES.index(finding.severity), finding.is_scored, not finding.entry, is_own, -len(finding.program)


def _add[Remark: (Evaluation, Unfollowed)](known: dict[Line, Remark], remark: Remark, paths: set[str]) -> None:
    line = remark.path, remark.cell or 0, remark.line
    first: Remark = known.get(line, remark)
    known[line] = first._replace(paths=tuple(sorted({*first.paths, *paths, remark.path})))


def merge(results: Mapping[Stages, FileResult], named: Mapping[str, str], settings: SettingsFinder) -> Merged:
    """`named` gives each named file's path as it was given. A leak is reported once, however many programs reach it."""
    continued = {path for stages in results for path in stages[:-1]}
    chained = {stages[-1] for stages in results if len(stages) > 1}
    findings: dict[tuple[str, int, int, str], Finding] = {}
    evaluations: dict[Line, Evaluation] = {}
    unfollowed: dict[Line, Unfollowed] = {}
    for stages, result, outcome in _outcomes(results):
        for finding in outcome.findings:
            is_own = stages[-1] in named and not set(finding.paths) <= set(stages[:-1])
            is_excluded = finding.path not in named and settings.for_file(finding.path).excludes(finding.path)
            if (is_own or not named.keys().isdisjoint(finding.paths)) and not is_excluded:
                finding = finding._replace(program=stages, entry=outcome.entry and outcome.entry[1])
                other = findings.get(finding.order, finding)
                paths = tuple(sorted({*other.paths, *finding.paths}))
                findings[finding.order] = max(other, finding, key=_rank)._replace(paths=paths)
        if outcome.evaluations:
            run = named.keys() & {*stages, *(path for path, _ in result.entered)}
            for evaluation in (each for each in outcome.evaluations if run or each.path in named):
                _add(evaluations, evaluation, run)
        # What a stage leaves open alone may be followed in its chain.
        if stages[-1] not in continued and (len(stages) > 1 or stages[0] not in chained):
            for lost in (each for each in outcome.unfollowed if stages[-1] in named or each.path in named):
                _add(unfollowed, lost, named.keys() & {stages[-1]})
    merged = Merged(
        list(findings.values()),
        [each for _, each in sorted(evaluations.items())],
        [each for line, each in sorted(unfollowed.items()) if line not in evaluations],
        results,
    )
    return _as_given(merged, named)


def _as_given(merged: Merged, named: Mapping[str, str]) -> Merged:
    is_absolute = any(map(os.path.isabs, named.values()))

    def shown(path: str) -> str:
        return named.get(path) or (path if is_absolute else os.path.relpath(path))

    findings = (
        each._replace(
            path=shown(each.path),
            trace=tuple(place._replace(path=shown(place.path)) for place in each.trace),
            paths=tuple(map(shown, each.paths)),
            program=tuple(map(shown, each.program)),
        )
        for each in merged.findings
    )
    return Merged(
        sorted(findings, key=lambda finding: finding.order),
        [each._replace(path=shown(each.path), paths=tuple(map(shown, each.paths))) for each in merged.evaluations],
        [each._replace(path=shown(each.path), paths=tuple(map(shown, each.paths))) for each in merged.unfollowed],
        merged.results,
    )
