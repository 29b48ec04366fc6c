"""Which programs the named paths mean, and an audit of each."""

import os
import time
from collections.abc import Iterator
from functools import partial

from leakcheck.audit.program import Elsewhere, Listener, Program, audit_program
from leakcheck.audit.result import Audit, Request
from leakcheck.audit.summary import worst_first
from leakcheck.errors import LeakcheckError
from leakcheck.lint import selection
from leakcheck.lint.cache import Stages
from leakcheck.lint.finding import FileResult
from leakcheck.lint.jobs import Checker
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import source
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.projects import Projects


def audit(request: Request) -> Audit:
    """Where the paths mean several programs, the worst one's."""
    return worst_first(list(audit_each(request, Listener())))[0]


def audit_each(request: Request, listener: Listener) -> Iterator[Audit]:
    """Several files are one program. Of a folder's programs, one that can't be audited costs only its own result."""
    deadline, paths = None if request.timeout is None else time.monotonic() + request.timeout, request.paths
    try:
        if not is_folder(request):
            others = partial(_programs_through, request) if len(paths) == 1 else None
            yield audit_program(_named(paths), request, listener, deadline, others)
            return
        found = _programs_in(request)
    except Elsewhere as elsewhere:
        found = elsewhere.programs
    if not found:
        raise LeakcheckError(f"{paths[0]}: no program in it trains and scores a model")
    for program in found:
        try:
            yield audit_program(program, request, listener, deadline)
        except Exception as error:
            is_ours = not isinstance(error, LeakcheckError)
            if is_ours and os.environ.get("LEAKCHECK_DEBUG"):
                raise
            reason = f"internal error in leakcheck: {type(error).__name__}" if is_ours else str(error)
            yield Audit(program.stages[-1], program.stages, error=reason.removeprefix(f"{program.stages[-1]}: "))


def is_folder(request: Request) -> bool:
    return any(map(os.path.isdir, request.paths))


def _named(stages: Stages) -> Program:
    """A notebook runs in its own folder, and a script in the current one."""
    return Program(
        stages, os.path.dirname(os.path.abspath(stages[0])) if source.is_notebook(stages[0]) else os.getcwd()
    )


def _linted(request: Request) -> list[Stages]:
    """Each program that runs a finding or scores a model."""
    settings = SettingsFinder({"groups": request.groups, "time": request.time})
    chosen = selection.select(request.paths, settings)
    merged = selection.findings_in(chosen, Checker(settings, {}, cache=False))
    found = [finding.program for finding in merged.findings]
    for stages, result in merged.results.items() if chosen.folders else ():
        is_unread = any(item.matters for item in result.skipped)
        if stages[-1] in chosen.files and (
            is_unread or any(o.evaluations or o.unfollowed for o in result.outcomes[:1])
        ):
            found.append(stages)
    shown = {tuple(chosen.files.get(os.path.abspath(path)) or os.path.relpath(path) for path in each) for each in found}
    # A stage is audited with its chain.
    return sorted(own for own in shown if not any(set(own) < set(other) for other in shown))


def _programs_through(request: Request, own: FileResult) -> list[Program]:
    """For a helper module, or a stage of a chain: the programs in which the linter finds its leaks."""
    path, is_scored = request.paths[0], any(outcome.evaluations for outcome in own.outcomes[:1])
    if is_scored and not (own.loaded and Projects(()).root_of(os.path.abspath(path))):
        return []
    return [_named(each) for each in _linted(request) if each != request.paths and (each[-1] == path or not is_scored)]


def _programs_in(request: Request) -> list[Program]:
    def home(path: str) -> str:
        folder = os.path.dirname(os.path.abspath(path))
        return folder if source.is_notebook(path) else ModuleFinder().working_folder(folder, "*/*")

    return [Program(each, home(each[-1])) for each in _linted(request)]
