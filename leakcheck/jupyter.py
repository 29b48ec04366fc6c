"""`%load_ext leakcheck`: follow the cells as they run, and warn under the one that completes a leak."""

import os
import sys
import traceback
from typing import Any

import libcst as cst

from leakcheck.lint import registry
from leakcheck.lint.engine import COULD_HIDE_A_LEAK, Judged, find, outcome
from leakcheck.lint.finding import Finding, Outcome, Report, Skipped
from leakcheck.lint.jobs import failed
from leakcheck.lint.programs import PROGRAM_STEPS, Program, Workbench
from leakcheck.lint.suppression import Suppressions
from leakcheck.output.full import stories
from leakcheck.output.summary import details, summary
from leakcheck.output.terminal import describe_skipped
from leakcheck.settings import SettingsFinder
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.source import Cell
from leakcheck.workspace.syntax import Unit

NAME = "notebook"
"""A kernel doesn't know its notebook's name."""
EVENT = "post_run_cell"


class Session:
    """The analysis of the cells so far. Each new cell is interpreted once, from where the last one left off."""

    def __init__(self) -> None:
        self.settings = SettingsFinder().for_folder(os.getcwd())
        self.program = Program(Workbench(self.settings.options), path := os.path.abspath(NAME + ".ipynb"))
        self.program.start(path)
        self.suppressions = Suppressions()
        self.findings: dict[tuple[str, str], Finding] = {}
        self.skipped: list[Skipped] = []
        for rule in registry.rules(self.settings.options.plugins).values():
            _ = rule.module  # imported now, so that no cell has to wait for it

    def add(self, number: int, text: str, failed_at: int | None = None) -> list[Finding]:
        """The findings that this cell completes. Running a cell again repeats none."""
        try:
            return with_deep_stack(lambda: self._add(Unit.of(NAME, Cell(number, text)), failed_at))
        except Exception as error:
            reason = failed(NAME, error).skipped[0].reason
            self.skipped.append(Skipped(NAME, number, reason, bool(COULD_HIDE_A_LEAK.search(text))))
            return []

    def _add(self, unit: Unit, failed_at: int | None) -> list[Finding]:
        if failed_at is not None:
            unit.module = unit.module.with_changes(body=_statements_before(unit, failed_at))
        events = self._events()
        self.program.bench.files.finder.forget()
        self.program.py.steps_left = PROGRAM_STEPS
        self.suppressions.add(unit.path, unit.cell)
        self.program.run_cells([unit])
        if events == self._events():
            return []
        wanted = {(f.code, f.statement): f for f in self._so_far().findings if self.settings.reports(f.code, f.path)}
        new = {key: finding for key, finding in wanted.items() if key not in self.findings}
        self.findings |= new
        return list(new.values())

    def _events(self) -> int:
        graph = self.program.py.graph
        return len(graph.scores) + len(graph.choices) + len(graph.predictions)

    def _so_far(self) -> Outcome:
        """As if the program ended here. What only its end shows is then taken back, since more cells may follow."""
        graph = self.program.py.graph
        scores, doubts = len(graph.scores), len(graph.doubts)
        try:
            run = self.program.finish()
            return outcome(Judged(run, find(graph, self.settings.options.plugins, self.suppressions)))
        finally:
            del graph.scores[scores:], graph.doubts[doubts:], graph.unlabelled[:]

    def report(self) -> Report:
        _, _, followed, unfollowed = with_deep_stack(self._so_far)
        return Report(list(self.findings.values()), self.skipped, [], [NAME], 0, 0, followed, unfollowed)


def _statements_before(unit: Unit, line: int) -> list[cst.CSTNode]:
    return [top for top in unit.module.body if unit.span(top, top).end_line < line]


def _stories(findings: list[Finding]) -> str:
    return stories(findings, colour=not os.environ.get("NO_COLOR"))


class _Extension:
    def __init__(self, shell: Any) -> None:
        self.session = Session()
        earlier = enumerate(shell.history_manager.input_hist_raw[:-1])
        sys.stderr.write(_stories([finding for cell in earlier for finding in self.session.add(*cell)]))

    def __call__(self, result: Any) -> None:
        # The body of `%%capture` is run as a cell of its own, outside the history.
        if result is None or result.error_before_exec or not result.info.store_history:
            return
        failed_at = None
        if error := result.error_in_exec:
            frames = traceback.walk_tb(error.__traceback__)
            failed_at = next((line for frame, line in frames if frame.f_code.co_name == "<module>"), 1)
        if findings := self.session.add(result.execution_count, result.info.raw_cell, failed_at):
            sys.stdout.flush()
            sys.stderr.write(_stories(findings))

    def list_findings(self, line: str) -> None:
        """List the leaks and the evaluations in the cells that have run so far."""
        report = self.session.report()
        skipped = "".join(describe_skipped(item) + "\n" for item in report.skipped)
        print(_stories(report.findings) + skipped + details(report) + summary(report, "so far"))


def load_ipython_extension(shell: Any) -> None:
    extension = _Extension(shell)
    shell.events.register(EVENT, extension)
    shell.register_magic_function(extension.list_findings, "line", "leakcheck")


def unload_ipython_extension(shell: Any) -> None:
    if listing := shell.magics_manager.magics["line"].pop("leakcheck", None):
        shell.events.unregister(EVENT, listing.__self__)
