"""One program's audit: analyse it, plan its repairs, and listen to its runs."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from leakcheck.audit import environment, marking, server
from leakcheck.audit.account import Planned, settle
from leakcheck.audit.plan import Planner
from leakcheck.audit.probe.messages import Plan
from leakcheck.audit.result import Audit, Request
from leakcheck.domain.graph import Graph
from leakcheck.errors import LeakcheckError, Unreadable
from leakcheck.lint import engine
from leakcheck.lint.finding import FileResult, Finding
from leakcheck.lint.programs import Workbench
from leakcheck.remedies import remedies
from leakcheck.rewrite import planning
from leakcheck.rewrite.draft import Draft
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import source
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.source import Source

IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+([\w.]+))", re.MULTILINE)
"""Only to load libraries early."""


class Listener(NamedTuple):
    progress: Callable[[int, int], None] = lambda done, total: None
    first_scores: Callable[[Audit], None] = lambda audit: None


class Program(NamedTuple):
    stages: tuple[str, ...]
    """As they are shown."""
    folder: str
    """Where it runs."""


class Elsewhere(Exception):
    """The named file is only a part of these programs."""

    def __init__(self, programs: list[Program]) -> None:
        self.programs = programs


def audit_program(
    program: Program,
    request: Request,
    listener: Listener,
    deadline: float | None,
    others: Callable[[FileResult], list[Program]] | None = None,
) -> Audit:
    stages = [os.path.realpath(stage) for stage in program.stages]
    overrides = {"groups": request.groups, "time": request.time}
    selected, unselected = SettingsFinder(overrides | {"select": request.select}), SettingsFinder(overrides)
    try:
        cells = [cell for stage in stages for cell in _read(stage, program).cells]
        modules = {"".join(names): None for cell in cells for names in IMPORT.findall(cell.text)}
        with server.started(environment.interpreter(request.python, stages[-1]), list(modules)) as process:
            planned = with_deep_stack(lambda: _planned(program, stages, request, selected, unselected))
            if others and (found := others(planned.result)):
                raise Elsewhere(found)
            rewrite = partial(_rewrite, stages, selected, planned)
            draft = rewrite() if request.fix else None
            planned.plan["rewritten"] = (
                _files(marking.Marks(), planned.files | dict(draft.edited)) if draft and draft.edited else {}
            )
            account = None
            try:
                for kind, content in server.events(process, planned.plan, deadline):
                    if kind == "progress":
                        listener.progress(*content)
                    elif kind == "sent":
                        draft = draft or rewrite()
                    elif kind in ("first", "last"):
                        account = content
                    if kind == "first":
                        listener.first_scores(settle(planned, content, request, Draft()))
            except server.OutOfTime:
                late = f"the audit timed out after {request.timeout:g} seconds"
                if account is None:
                    raise LeakcheckError(late) from None
                account["notices"].append(f"{late}, so the repeats are missing")
        assert account is not None
        return settle(planned, account, request, draft or Draft())
    except LeakcheckError as error:
        is_named = str(error).startswith((*program.stages, "--"))
        raise LeakcheckError(
            environment.with_hint(str(error) if is_named else f"{program.stages[-1]}: {error}", request.python)
        ) from error


def _read(path: str, program: Program) -> Source:
    try:
        read = source.read(path)
    except Unreadable as error:
        raise Unreadable(
            f"{next(each for each in program.stages if os.path.realpath(each) == path)}: {error}"
        ) from error
    if not read.cells:
        raise Unreadable("it has no Python code")
    return read


def _files(marks: marking.Marks, files: dict[str, Source]) -> dict[str, marking.Cells]:
    return {path: marks.cells(read) for path, read in files.items()}


def _rewrite(stages: list[str], settings: SettingsFinder, planned: Planned) -> Draft:
    """What `--fix` would write. Unlike there, a run can show that a repair is safe."""
    if not any(repair["way"] != "luck" for repair in planned.plan["repairs"]):
        return Draft()

    def is_wanted(finding: Finding) -> bool:
        return settings.for_file(finding.path).reports(finding.code, finding.path)

    return planning.plan(stages, settings, unsafe=True, wanted=is_wanted).draft


def _planned(
    program: Program, stages: list[str], request: Request, selected: SettingsFinder, unselected: SettingsFinder
) -> Planned:
    options = selected.for_file(stages[-1]).options
    bench = Workbench(options)
    for path, shown in zip(stages, program.stages, strict=True):
        for cell, reason in bench.files.parsed(path).failures:
            if cell.number is None:
                raise Unreadable(f"{shown}: {reason}")
    analysis = engine.analyse(bench, stages, record=True)
    marks = marking.Marks()
    planner = Planner(
        analysis.programs[0].run.graph if analysis.programs else Graph(), marks, options.time, options.groups
    )
    numbers: dict[tuple[str, int, int, str], int] = {}
    findings: list[Finding] = []
    repairs, left_in = [], []
    for remedy in remedies(analysis, options.plugins):
        finding = remedy.finding
        is_selected, is_reported = (
            s.for_file(finding.path).reports(finding.code, finding.path) for s in (selected, unselected)
        )
        if is_selected or (is_reported and finding.code != "LC304"):
            if finding.order not in numbers:
                numbers[finding.order] = len(findings)
                left_in += [len(findings)] * (not is_selected)
                findings.append(finding)
            leaks = (leak for judged in analysis.programs for leak in judged.leaks.get(finding, ()))
            columns = [leak.column for leak in leaks if leak.cause is remedy.cause and isinstance(leak.column, str)]
            repairs.append(planner.repair(numbers[finding.order], remedy, columns))
    files = {path: source.read(path) for path in stages}
    included = []
    for path in (pending := list(stages)):
        for place, magic in marking.magics([files[path]]).items():
            if other := marking.included_by(path, magic):
                included.append((place, other))
                pending += [other] * (other not in files)
                files[other] = source.read(other)
    for path in analysis.result.read:
        if path.endswith(".py") and path not in files and os.path.isfile(path) and "site-packages" not in path:
            files[path] = bench.files.read(path)
    plan = Plan(
        stages=stages,
        folder=os.path.realpath(program.folder),
        arguments=list(request.arguments),
        search_path=bench.files.finder.roots(os.path.dirname(stages[-1])),
        files=_files(marks, files),
        included=included,
        rewritten={},
        roles=marks.roles,
        entries=planner.entries,
        repairs=repairs,
        unselected=left_in,
        findings=len(findings),
        groups=list(options.groups),
        time=list(options.time),
        repeats=request.repeats,
    )
    return Planned(plan, findings, files, dict(zip(stages, program.stages, strict=True)), analysis.result)
