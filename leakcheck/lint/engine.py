"""Analyse one source: parse it, interpret it, and put the rules' leaks into words and places."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import libcst as cst

from leakcheck import catalog
from leakcheck.errors import Unreadable
from leakcheck.flow.interpret import interpret
from leakcheck.flow.project import MAX_IMPORTED_CHARACTERS, Project
from leakcheck.flow.trace import Site, Trace
from leakcheck.lint import registry
from leakcheck.lint.finding import FileResult, Finding, Place, Skipped
from leakcheck.lint.leak import Leak
from leakcheck.lint.suppression import Suppressions
from leakcheck.settings import Options
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.magics import STRING_OR_COMMENT
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.source import Source
from leakcheck.workspace.syntax import Unit, parse_cells

SEVERITIES = ("note", "warning", "error")
COULD_HIDE_A_LEAK = re.compile(r"(?<![a-z])(?:fit|split|score)(?![a-z])|cross_val", re.IGNORECASE)
_LAYOUT = re.compile(STRING_OR_COMMENT + r"|,?[\s\\]*\)|,[\s\\]*(?=[\]}])|[\s\\(]+")


class Analysis(NamedTuple):
    source: Source
    project: Project
    units: list[Unit]
    traces: list[Trace]
    leaks: dict[Finding, list[Leak]]
    """The findings that are not suppressed, each with every score that it reaches."""
    result: FileResult


def analyse(
    source: Source,
    options: Options,
    finder: ModuleFinder | None,
    *,
    edited: Mapping[str, Source] | None = None,
    record: bool = False,
) -> Analysis:
    def work() -> Analysis:
        units, failures = parse_cells(source)
        skipped = [
            Skipped(source.path, cell.number, reason, cell.number is None or bool(COULD_HIDE_A_LEAK.search(cell.text)))
            for cell, reason in failures
        ]
        project = Project(catalog.load(options.catalog_entries), finder, edited)
        traces = interpret(project, source.path, units, record=record)
        skipped += [Skipped(source.path, None, reason) for reason in {t.cut_short for t in traces} if reason]
        for path, reason in project.failures.items():
            skipped.append(Skipped(source.path, None, f"it imports {os.path.basename(path)}: {reason}"))
        if project.is_over_limit:
            reason = f"its imports were followed only up to the limit of {MAX_IMPORTED_CHARACTERS:,} characters"
            skipped.append(Skipped(source.path, None, reason, any(t.trainings or t.scores for t in traces)))
        suppressions = Suppressions(units)
        leaks = find(traces, options.plugins, suppressions)
        unused = () if skipped else suppressions.unused(source.path)
        result = FileResult(tuple(leaks), tuple(skipped), tuple(suppressions.used), unused)
        return Analysis(source, project, units, traces, leaks, result)

    try:
        return with_deep_stack(work)
    except RecursionError:
        raise Unreadable("an expression nests deeper than the limit of Python's stack") from None


def find(traces: Iterable[Trace], plugins: tuple[str, ...], suppressions: Suppressions) -> dict[Finding, list[Leak]]:
    """Run every rule. One line and one code make one finding."""
    by_line: dict[tuple[str, int, int, str], list[Leak]] = {}
    rules = registry.rules(plugins)
    for trace in traces:
        for rule in rules.values():
            for leak in rule.module.check(trace):
                unit = leak.site.unit
                by_line.setdefault((unit.path, unit.cell.number or 0, leak.site.span.line, rule.code), []).append(leak)
    found = {}
    for key, leaks in sorted(by_line.items()):
        rule, worst = rules[key[-1]], max(leaks, key=lambda leak: SEVERITIES.index(leak.severity))
        if not suppressions.silences(rule, worst.site):
            found[_finding(rule, worst)] = leaks
    return found


def place(site: Site, label: str) -> Place:
    unit, span = site.unit, site.span
    text = unit.lines[span.line - 1].rstrip("\r\n") if span.line <= len(unit.lines) else ""
    return Place(
        unit.path, unit.cell.number, span.line, span.column + 1, span.end_line, span.end_column + 1, label, text
    )


def _finding(rule: registry.Rule, leak: Leak) -> Finding:
    site = leak.site
    if isinstance(site.node, cst.Assign):
        site = site.at(site.node.value)
    at = place(site, leak.label)
    story = tuple(place(stop, label) for stop, label in leak.story)
    whole = site.statement if isinstance(site.statement, cst.BaseSmallStatement) else site.node
    statement = _without_layout(site.unit.code(whole))
    return Finding(rule.code, rule.name, leak.severity, *at[:6], leak.message, leak.help, story, *at[6:], statement)


def _without_layout(code: str) -> str:
    """Drop all that a formatter may change: spaces, comments, the kind of quotes, trailing commas, parentheses."""

    def keep_strings(token: re.Match[str]) -> str:
        return "'" + token[0].strip("'\"") + "'" if token[0][0] in "'\"" else ""

    uncommented = re.sub(STRING_OR_COMMENT, lambda token: "" if token[0][0] == "#" else token[0], code)
    return _LAYOUT.sub(keep_strings, uncommented).rstrip(";").lower()
