"""What `leakcheck check` does, apart from reading its options."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from leakcheck import output
from leakcheck.errors import LeakcheckError
from leakcheck.lint import registry, runner
from leakcheck.lint.finding import Report
from leakcheck.lint.selection import Selection, select
from leakcheck.output import terminal
from leakcheck.output.progress import ProgressBar
from leakcheck.output.terminal import show
from leakcheck.settings import SettingsFinder

SETTINGS = ("select", "ignore", "exclude", "fail_on", "baseline", "force_exclude")


class CheckCommand(NamedTuple):
    paths: Sequence[str]
    output_format: str = "full"
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    fail_on: str | None = None
    fix: bool = False
    diff: bool = False
    unsafe_fixes: bool = False
    since: str | None = None
    baseline: str | None = None
    write_baseline: str | None = None
    exclude: Sequence[str] = ()
    force_exclude: bool = False
    no_cache: bool = False
    statistics: bool = False
    stdin_filename: str | None = None
    verbose: bool = False

    def run(self) -> int:
        if self.write_baseline and self.since is not None:
            raise LeakcheckError("`--write-baseline` records all findings, so it can't be used with `--since`")
        given = {name.replace("_", "-"): getattr(self, name) for name in SETTINGS}
        settings = SettingsFinder({key: list(v) if isinstance(v, tuple) else v for key, v in given.items()})
        selection = self._selection(settings)
        report = self._lint(selection, settings)
        if self.write_baseline:
            runner.write_baseline(self.write_baseline, report, selection, settings)
            _show_problems(report)
            recorded = f"Recorded {terminal.counted(len(report.findings), 'finding')} in {self.write_baseline}."
            show(terminal.printable(recorded) + "\n", err=True)
            return 2 if report.exit_status == 2 else 0
        if self.fix or self.diff:
            return self._repair(selection, settings, report)
        return self._show(report, selection, settings)

    def _selection(self, settings: SettingsFinder) -> Selection:
        settings.for_folder(settings.cwd)
        if self.stdin_filename is None and "-" not in self.paths:
            return select(self.paths or ["."], settings)
        if set(self.paths) - {"-"}:
            raise LeakcheckError("standard input can't be checked together with other paths")
        content = sys.stdin.buffer.read()
        selection = select([self.stdin_filename or "-"], settings, content)
        if self.fix and not self.diff and not selection.files:
            show(content)  # an editor puts the output in the place of the excluded file
        return selection

    def _lint(self, selection: Selection, settings: SettingsFinder) -> Report:
        bar = ProgressBar("Checking")
        try:
            return runner.lint(
                selection,
                settings,
                cache=not self.no_cache,
                use_baseline=not self.write_baseline,
                since=self.since,
                parallel=True,
                progress=bar,
            )
        finally:
            bar.clear()

    def _repair(self, selection: Selection, settings: SettingsFinder, report: Report) -> int:
        from leakcheck.rewrite.fixing import fix_files

        # Both halves of a pair are repaired, so that they stay in step.
        halves = [each for each in report.copies if not os.path.islink(each.path)]
        everywhere = report._replace(findings=[*report.findings, *halves])
        outcome = fix_files(selection, settings, everywhere, write=not self.diff, unsafe=self.unsafe_fixes)
        colour = terminal.wants_colour(sys.stdout)
        show(outcome.diff(for_terminal=sys.stdout.isatty(), colour=colour) if self.diff else outcome.piped)
        show("".join(terminal.printable(line) + "\n" for line in outcome.messages), err=True)
        if outcome.changed:
            report = self._lint(selection.with_content(outcome.piped) if outcome.piped else selection, settings)
        report = report._replace(exit_status=2) if outcome.failed else report
        if self.diff or self.stdin_filename or "-" in self.paths:
            _show_problems(report)
            return report.exit_status
        return self._show(report, selection, settings)

    def _show(self, report: Report, selection: Selection, settings: SettingsFinder) -> int:
        _show_problems(report)
        if self.statistics:
            from leakcheck.output.statistics import render

            show(render(report, as_json=self.output_format == "json"))
            return report.exit_status
        rules = registry.rules(
            tuple(
                dict.fromkeys(plugin for path in selection.files for plugin in settings.for_file(path).options.plugins)
            )
        )
        contents = {selection.files[path]: content for path, content in selection.contents.items()}
        style = output.Style(terminal.wants_colour(sys.stdout), rules, contents, self.verbose)
        text = output.render(self.output_format, report, style)
        show(text.encode(errors="replace") if self.output_format == "html" else text)
        return report.exit_status


def _show_problems(report: Report) -> None:
    notices = (f"warning: {terminal.printable(notice)}" for notice in report.notices)
    show("".join(line + "\n" for line in (*map(terminal.describe_skipped, report.skipped), *notices)), err=True)
