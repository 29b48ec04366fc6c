"""Analyse one file, or a chain of stages: run its programs, and put the rules' leaks into words and places."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.conditions import ALWAYS
from leakcheck.domain.graph import Doubt, Graph
from leakcheck.domain.lineage import Moment
from leakcheck.domain.operations import How
from leakcheck.errors import Unreadable
from leakcheck.libraries.learning.closing import is_followed
from leakcheck.lint import blind_spots, registry
from leakcheck.lint.finding import SEVERITIES, Evaluation, FileResult, Finding, Outcome, Place, Skipped, Unfollowed
from leakcheck.lint.leak import Leak
from leakcheck.lint.programs import Program, Run, Workbench
from leakcheck.lint.queries import final_overlap
from leakcheck.lint.suppression import Suppressions
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.magics import STRING_OR_COMMENT
from leakcheck.workspace.syntax import Site

MAX_CALLS_SHOWN = 3
MAX_LINES_SHOWN = 12
COULD_HIDE_A_LEAK = re.compile(r"(?<![a-z])(?:fit|split|score)(?![a-z])|cross_val", re.IGNORECASE)
_LAYOUT = re.compile(STRING_OR_COMMENT + r"|,?[\s\\]*\)|,[\s\\]*(?=[\]}])|[\s\\(]+")


class Judged(NamedTuple):
    run: Run
    leaks: dict[Finding, list[Leak]]
    """The findings that are not suppressed, each with every score that it reaches."""


class Analysis(NamedTuple):
    programs: list[Judged]
    result: FileResult


def analyse(bench: Workbench, stages: Sequence[str], *, record: bool = False) -> Analysis:
    """`stages` are absolute paths. Those before the last are run for the files that they save."""
    try:
        return with_deep_stack(lambda: _analyse(bench, stages, record))
    except RecursionError:
        raise Unreadable("an expression nests deeper than the limit of Python's stack") from None
    finally:
        bench.files.trim()


def _analyse(bench: Workbench, stages: Sequence[str], record: bool) -> Analysis:
    path = stages[-1]
    file = bench.files.file(path)
    suppressions = Suppressions()
    for cell in file.cells:
        suppressions.add(path, cell)
    bench.relevance.take_files_read()
    if not bench.has_programs(path):
        return Analysis([], _with_inputs(FileResult(unused=suppressions.unused(path)), bench, stages))
    skipped = [
        Skipped(path, cell.number, reason, cell.number is None or bool(COULD_HIDE_A_LEAK.search(cell.text)))
        for cell, reason in bench.files.parsed(path).failures
    ]
    program = Program(bench, path, record=record)
    for stage in stages:
        program.run_file(stage)
    top, py = program.finish(), program.py
    programs, outcomes = [], []
    for run in _runs(top, program):
        programs.append(Judged(run, find(run.graph, bench.options.plugins, suppressions)))
        outcomes.append(outcome(programs[-1]))
    skipped += [
        Skipped(path, None, f"it imports {os.path.basename(name)}: {why}") for name, why in py.unreadable.items()
    ]
    lost = tuple(Unfollowed(unit.path, *unit.cell.locate(1), reason) for unit, reason in py.lost)
    outcomes[0] = outcomes[0]._replace(unfollowed=outcomes[0].unfollowed + lost)
    graphs = [judged.run.graph for judged in programs]
    result = FileResult(
        tuple(outcomes),
        tuple(skipped),
        tuple(suppressions.used),
        () if skipped else suppressions.unused(path),
        entered=tuple(sorted(each for each in top.graph.entered if each[0] != path)),
        saved=tuple(sorted(top.graph.saved)),
        loaded=tuple(sorted({name for graph in graphs for name in graph.loaded})),
    )
    return Analysis(programs if record else [], _with_inputs(result, bench, [*stages, *py.imported]))


def _with_inputs(result: FileResult, bench: Workbench, read: Iterable[str]) -> FileResult:
    """What the cache needs to tell whether the result still holds."""
    return result._replace(read=tuple(sorted({*read, *bench.relevance.take_files_read()})))


def _runs(top: Run, program: Program) -> Iterator[Run]:
    yield top
    yield from program.entries()


def outcome(judged: Judged) -> Outcome:
    graph = judged.run.graph
    followed = {score.site: score for score in graph.scores if is_followed(score)}
    evaluations = [
        Evaluation(
            *_statement_at(site), f"{score.training.model.final.label} by {score.metric}" if score.training else ""
        )
        for site, score in followed.items()
    ]
    doubts = {doubt.site: doubt.reason for doubt in graph.doubts}
    unfollowed = [Unfollowed(*_statement_at(site), reason) for site, reason in doubts.items() if site not in followed]
    return Outcome(judged.run.entry, tuple(judged.leaks), tuple(evaluations), tuple(unfollowed))


def _statement_at(site: Site) -> tuple[str, int | None, int]:
    return site.unit.path, *site.unit.cell.locate(site.unit.first_line(site.top, site.statement))


def _where(site: Site) -> tuple[str, int | None, int]:
    return site.unit.path, *site.unit.cell.locate(site.span.line)


def find(graph: Graph, plugins: tuple[str, ...], suppressions: Suppressions) -> dict[Finding, list[Leak]]:
    """Run every rule. One line and one code make one finding."""
    by_line: dict[tuple[str, int, int, str], list[Leak]] = {}
    rules = registry.rules(plugins)
    final_overlap.cache_clear()
    for rule in rules.values() if graph.scores or graph.unlabelled or plugins else ():
        for leak in rule.module.check(graph):
            if leak.is_unsure:
                graph.doubts.append(Doubt(leak.site, Moment(0, ALWAYS, (), ()), f"{rule.name} could not be ruled out"))
                continue
            path, cell, line = _where(leak.site)
            by_line.setdefault((path, cell or 0, line, rule.code), []).append(leak)
    graph.doubts += blind_spots.doubts(graph, [leak for leaks in by_line.values() for leak in leaks])
    found = {}
    for key, leaks in sorted(by_line.items()):
        rule, worst = rules[key[-1]], max(leaks, key=lambda leak: SEVERITIES.index(leak.severity))
        if not suppressions.silences(rule, worst.site):
            found[_finding(rule, worst, leaks)] = leaks
    return found


def place(site: Site, label: str) -> Place:
    unit, span = site.unit, site.span
    lines = unit.lines[span.line - 1 : min(span.end_line, span.line + MAX_LINES_SHOWN - 1)]
    text = "\n".join(line.rstrip("\r\n") for line in lines)
    (cell, line), (_, end_line) = unit.cell.locate(span.line), unit.cell.locate(span.end_line)
    return Place(unit.path, cell, line, span.column + 1, end_line, span.end_column + 1, label, text)


def _finding(rule: registry.Rule, leak: Leak, leaks: list[Leak]) -> Finding:
    site = leak.site
    if isinstance(site.node, cst.Assign):
        site = site.at(site.node.value)
    at = place(site, leak.label)
    calls = leak.cause.when.calls[-MAX_CALLS_SHOWN:] if leak.cause and leak.cause.site.unit is site.unit else ()
    stops = {stop for stop, _ in leak.story} | {leak.site}
    way = [
        (call, "by way of this call")
        for call in reversed(calls)
        if call not in stops and isinstance(call.node, cst.Call)
    ]
    story = tuple(place(stop, label) for stop, label in (*way, *leak.story))
    whole = site.statement if isinstance(site.statement, cst.BaseSmallStatement) else site.node
    statement = _without_layout(site.unit.code(whole))
    paths = tuple(sorted({site.unit.path, *(stop.unit.path for each in leaks for stop, _ in each.story)}))
    remedy = leak.remedy if leak.remedy is not None else getattr(rule.module, "REMEDY", "")
    is_scored = any(each.score is None or each.score.how not in (How.EXPORT, How.PREDICTED) for each in leaks)
    finding = Finding(
        rule.code, rule.name, leak.severity, *at[:6], leak.message, leak.help, story, *at[6:], statement, paths
    )
    return finding._replace(remedy=remedy, is_scored=is_scored)


def _without_layout(code: str) -> str:
    """Drop all that a formatter may change: spaces, comments, the kind of quotes, trailing commas, parentheses."""

    def keep_strings(token: re.Match[str]) -> str:
        return "'" + token[0].strip("'\"") + "'" if token[0][0] in "'\"" else ""

    uncommented = re.sub(STRING_OR_COMMENT, lambda token: "" if token[0][0] == "#" else token[0], code)
    return _LAYOUT.sub(keep_strings, uncommented).rstrip(";").lower()
