"""The command line. Wiring only: each command imports what it needs, so that a cached check starts fast."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

import leakcheck
from leakcheck import output
from leakcheck.errors import LeakcheckError
from leakcheck.lint import registry, runner
from leakcheck.lint.finding import Report
from leakcheck.lint.jobs import Job
from leakcheck.output import terminal
from leakcheck.output.progress import ProgressBar
from leakcheck.settings import FAIL_ON, SettingsFinder

INTERRUPTED = 130


def show(text: str | bytes, *, err: bool = False) -> None:
    """Write and flush. If the reader has gone, as with `| head`, the exit status still tells the result."""
    stream = sys.stderr if err else sys.stdout
    try:
        if isinstance(text, bytes):
            stream.buffer.write(text)
        else:
            stream.write(text)
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _split_codes(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [code for value in values for code in value.replace(",", " ").split()]


def codes_option(name: str, purpose: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    return click.option(name, multiple=True, metavar="CODES", callback=_split_codes, help=purpose)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(leakcheck.__version__, "-V", "--version", message="leakcheck %(version)s")
def commands() -> None:
    """Find, repair and measure data leakage in notebooks and scripts.

    `check` is the default command, so `leakcheck notebook.ipynb` lints that notebook.
    """


@commands.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--output-format", type=click.Choice(output.FORMATS), default="full", show_default=True)
@codes_option("--select", "Report only these: codes, prefixes (LC1) or names.")
@codes_option("--ignore", "Don't report these.")
@click.option(
    "--fail-on", type=click.Choice(FAIL_ON), help="The least severity that gives status 1. [default: warning]"
)
@click.option("--fix", is_flag=True, help="Repair in place what can be repaired safely.")
@click.option("--diff", is_flag=True, help="Print the repairs as a patch, and write nothing.")
@click.option("--baseline", metavar="FILE", help="Don't report the findings that FILE holds.")
@click.option("--write-baseline", metavar="FILE", help="Record the present findings in FILE.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Pass over matching paths in folders.")
@click.option("--force-exclude", is_flag=True, help="Apply exclusions to named files too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write .leakcheck_cache.")
@click.option("--statistics", is_flag=True, help="Count the findings by rule.")
@click.option("--stdin-filename", metavar="NAME", help="Check standard input as if it were this file.")
def check(paths: tuple[str, ...], **options: Any) -> int:
    """Lint files and folders (default: the current one). Never runs them."""
    overridden = ("select", "ignore", "fail_on", "baseline", "force_exclude")
    overrides = {name.replace("_", "-"): options[name] for name in overridden} | {"exclude": list(options["exclude"])}
    settings = SettingsFinder(overrides)
    jobs = _jobs(paths, settings, options["stdin_filename"], cache=not options["no_cache"])
    report = _lint(jobs, settings, use_baseline=not options["write_baseline"])
    if options["write_baseline"]:
        runner.write_baseline(options["write_baseline"], report, settings)
        _show_problems(report)
        show(
            terminal.printable(
                f"Recorded {terminal.counted(len(report.findings), 'finding')} in {options['write_baseline']}."
            )
            + "\n",
            err=True,
        )
        return 2 if report.exit_status == 2 else 0
    if options["fix"] or options["diff"]:
        from leakcheck.repair.fixing import fix_files

        outcome = fix_files(jobs, report, write=not options["diff"])
        colour = terminal.wants_colour(sys.stdout)
        show(outcome.diff(for_terminal=sys.stdout.isatty(), colour=colour) if options["diff"] else outcome.piped)
        show("".join(terminal.printable(line) + "\n" for line in outcome.messages), err=True)
        if options["diff"] or outcome.piped:
            report = report if options["diff"] else _lint([jobs[0]._replace(content=outcome.piped)], settings)
            _show_problems(report)
            return 2 if outcome.failed else report.exit_status
        report = _lint(jobs, settings) if outcome.changed else report
        report = report._replace(exit_status=2) if outcome.failed else report
    _show_report(report, jobs, options["output_format"], options["statistics"])
    return report.exit_status


def _jobs(paths: tuple[str, ...], settings: SettingsFinder, stdin_name: str | None, *, cache: bool) -> list[Job]:
    settings.for_folder(settings.cwd)
    if stdin_name is None and "-" not in paths:
        return runner.find_jobs(paths or ["."], settings, cache=cache)
    if set(paths) - {"-"}:
        raise click.UsageError("standard input can't be checked together with other paths")
    content = sys.stdin.buffer.read()
    return [job._replace(content=content) for job in runner.find_jobs([stdin_name or "-"], settings, cache=False)]


def _lint(jobs: list[Job], settings: SettingsFinder, *, use_baseline: bool = True) -> Report:
    bar = ProgressBar("Checking")
    try:
        return runner.lint(jobs, settings, use_baseline=use_baseline, parallel=True, progress=bar)
    finally:
        bar.clear()


def _show_problems(report: Report) -> None:
    notices = (f"warning: {terminal.printable(notice)}" for notice in report.notices)
    show("".join(line + "\n" for line in (*map(terminal.describe_skipped, report.skipped), *notices)), err=True)


def _show_report(report: Report, jobs: list[Job], output_format: str, statistics: bool) -> None:
    _show_problems(report)
    if statistics:
        from leakcheck.output.statistics import render

        show(render(report, as_json=output_format == "json"))
        return
    rules = registry.rules(tuple(dict.fromkeys(plugin for job in jobs for plugin in job.options.plugins)))
    contents = {job.path: job.content for job in jobs if job.content is not None}
    text = output.render(output_format, report, output.Style(terminal.wants_colour(sys.stdout), rules, contents))
    show(text.encode(errors="replace") if output_format == "html" else text)


@commands.command()
@click.argument("file")
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@click.option("-o", "--output", "html", metavar="REPORT.html", help="[default: STEM.leakcheck.html]")
@click.option("--repeats", type=click.IntRange(0), default=10, show_default=True, help="Fresh splits; 0 for none.")
@codes_option("--select", "Repair and measure only these findings.")
@click.option("--json", "json_path", metavar="FILE", help="Also write the result as JSON; - for standard output.")
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="A limit for the whole audit."
)
@click.option("--python", metavar="PATH", help="The interpreter that runs the code.")
@click.option("--fail-above", type=click.FloatRange(0), metavar="GAP", help="Fail only past this gap.")
def audit(file: str, arguments: tuple[str, ...], html: str | None, json_path: str | None, **options: Any) -> int:
    """RUN a file as written and repaired, and report the gap between the scores."""
    from leakcheck.audit.auditor import Request
    from leakcheck.audit.console import run_audit

    return run_audit(Request(file, arguments, **options), html, json_path, show)


@commands.command()
@click.argument("rule", required=False, metavar="[CODE|NAME]")
@click.option("--markdown", is_flag=True, help="Print the pages as Markdown.")
def explain(rule: str | None, markdown: bool) -> int:
    """Show one rule's page, or the list of rules."""
    from leakcheck.output import pages

    plugins = SettingsFinder().for_folder(os.getcwd()).options.plugins
    codes = registry.select([rule or "all"], plugins)
    rules = [each for each in registry.rules(plugins).values() if each.code in codes]
    colour = terminal.wants_colour(sys.stdout)
    if markdown:
        show(pages.markdown(rules))
    else:
        show(pages.page(rules[0], colour) if len(rules) == 1 else pages.index(rules, colour))
    return 0


def run(arguments: list[str]) -> int:
    if not arguments or arguments[0] not in (*commands.commands, "-h", "--help", "-V", "--version"):
        arguments = ["check", *arguments]
    try:
        status: int = commands.main(arguments, "leakcheck", standalone_mode=False)
        return status
    except click.ClickException as error:
        error.show()
    except click.Abort:
        return INTERRUPTED
    except LeakcheckError as error:
        show(f"error: {terminal.printable(str(error))}\n", err=True)
    except Exception as error:
        if os.environ.get("LEAKCHECK_DEBUG"):
            raise
        show(f"error: internal error in leakcheck: {terminal.printable(repr(error))}\n", err=True)
    return 2
