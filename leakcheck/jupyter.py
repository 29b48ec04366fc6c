"""`%load_ext leakcheck`: follow the cells as they run, and warn under the one that completes a leak."""

import os
import sys
import traceback
from typing import Any

import libcst as cst

from leakcheck import catalog
from leakcheck.flow import interpret
from leakcheck.flow.project import Project
from leakcheck.lint import registry
from leakcheck.lint.engine import COULD_HIDE_A_LEAK, find
from leakcheck.lint.finding import Finding, Report, Skipped
from leakcheck.lint.jobs import failed
from leakcheck.lint.suppression import Suppressions
from leakcheck.output.full import story
from leakcheck.output.terminal import describe_skipped, summary
from leakcheck.settings import SettingsFinder
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.source import Cell
from leakcheck.workspace.syntax import Unit

PATH = "notebook"
EVENT = "post_run_cell"


class Session:
    """The analysis of the cells so far. Each new cell is interpreted once, from where the last one left off."""

    def __init__(self) -> None:
        self.settings = SettingsFinder().for_folder(os.getcwd())
        self.finder = ModuleFinder()
        self.project = Project(catalog.load(self.settings.options.catalog_entries), self.finder)
        self.machines = [interpret.start(self.project, PATH)]
        self.units: list[Unit] = []
        self.suppressions = Suppressions(())
        self.findings: dict[tuple[str, str], Finding] = {}
        self.skipped: list[Skipped] = []
        for rule in registry.rules(self.settings.options.plugins).values():
            _ = rule.module  # imported now, so that no cell has to wait for it

    def add(self, number: int, text: str, failed_at: int | None = None) -> list[Finding]:
        """The findings that this cell completes. Running a cell again repeats none."""
        try:
            return with_deep_stack(lambda: self._add(Unit(PATH, Cell(number, text)), failed_at))
        except Exception as error:
            reason = failed(PATH, error).skipped[0].reason
            self.skipped.append(Skipped(PATH, number, reason, bool(COULD_HIDE_A_LEAK.search(text))))
            return []

    def _add(self, unit: Unit, failed_at: int | None) -> list[Finding]:
        if failed_at is not None:
            unit.module = unit.module.with_changes(body=_statements_before(unit, failed_at))
        events = self._events()
        self.finder.forget()
        self.units.append(unit)
        self.suppressions.add(unit)
        for machine in self.machines:
            interpret.advance(machine, [unit], to_the_end=False)
            if machine.trace.cut_short:
                self.skipped.append(Skipped(PATH, unit.cell.number, machine.trace.cut_short))
                machine.trace.cut_short = None
        if len(self.machines) == 1 and self.machines[0].lost_an_arm:
            self.machines.append(interpret.start(self.project, PATH, prefer_last_arm=True))
            interpret.advance(self.machines[1], self.units, to_the_end=False)
        if events == self._events():
            return []
        traces = [machine.trace for machine in self.machines]
        found = find(traces, self.settings.options.plugins, self.suppressions)
        wanted = {(f.code, f.statement): f for f in found if self.settings.reports(f.code, f.path)}
        new = {key: finding for key, finding in wanted.items() if key not in self.findings}
        self.findings |= new
        return list(new.values())

    def _events(self) -> int:
        return sum(len(machine.trace.scores) + len(machine.trace.choices) for machine in self.machines)


def _statements_before(unit: Unit, line: int) -> list[cst.CSTNode]:
    return [top for top in unit.module.body if unit.span(top, top).end_line < line]


def _stories(findings: list[Finding]) -> str:
    return "".join(story(finding, colour=not os.environ.get("NO_COLOR")) + "\n" for finding in findings)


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
        """List the leaks in the cells that have run so far."""
        findings, skipped = list(self.session.findings.values()), self.session.skipped
        closing = summary(Report(findings, skipped, [], [PATH], 0)).replace(" in 1 file", " so far")
        print(_stories(findings) + "".join(describe_skipped(item) + "\n" for item in skipped) + closing)


def load_ipython_extension(shell: Any) -> None:
    extension = _Extension(shell)
    shell.events.register(EVENT, extension)
    shell.register_magic_function(extension.list_findings, "line", "leakcheck")


def unload_ipython_extension(shell: Any) -> None:
    if listing := shell.magics_manager.magics["line"].pop("leakcheck", None):
        shell.events.unregister(EVENT, listing.__self__)
