"""The command line. Wiring only: each command imports what it needs, so that the others start fast."""

import os
import sys
from collections.abc import Callable
from typing import Any

import click

import leakcheck
from leakcheck import output
from leakcheck.check_command import CheckCommand
from leakcheck.lint import registry
from leakcheck.output import terminal
from leakcheck.output.terminal import show
from leakcheck.settings import FAIL_ON, SettingsFinder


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
@click.option(
    "--unsafe-fixes", is_flag=True, help="Also the repairs that change the experiment or can't be shown safe."
)
@click.option("--since", metavar="REVISION", help="Report only the leaks that git's REVISION doesn't have.")
@click.option("--baseline", metavar="FILE", help="Don't report the findings that FILE holds.")
@click.option("--write-baseline", metavar="FILE", help="Record the present findings in FILE.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Pass over matching paths in folders.")
@click.option("--force-exclude", is_flag=True, help="Apply exclusions to named files too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write .leakcheck_cache.")
@click.option("--statistics", is_flag=True, help="Count the findings by rule.")
@click.option("--verbose", "-v", is_flag=True, help="List each evaluation that was followed, and each that wasn't.")
@click.option("--stdin-filename", metavar="NAME", help="Check standard input as if it were this file.")
def check(paths: tuple[str, ...], **options: Any) -> int:
    """Lint files and folders (default: the current one). Never runs them."""
    return CheckCommand(paths, **options).run()


class _WithProgramArguments(click.Command):
    """What follows `--` is for the user's program."""

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        end = words.index("--") if "--" in words else len(words)
        rest = super().parse_args(context, words[:end])
        context.params["arguments"] = tuple(words[end + 1 :])
        return rest


@commands.command(cls=_WithProgramArguments)
@click.argument("paths", nargs=-1, required=True, metavar="PATH... [-- ARGS]")
@click.option("--groups", metavar="COLUMN", help="The column that says which rows belong to one entity.")
@click.option("--time", metavar="COLUMN", help="The column that orders the rows in time.")
@click.option("--fix", is_flag=True, help="Write the repair, if the repaired program ran to its end.")
@click.option("-o", "--output", "html", metavar="REPORT.html", help="[default: STEM.leakcheck.html]")
@click.option("--repeats", type=click.IntRange(0), default=10, show_default=True, help="Fresh splits; 0 for none.")
@codes_option("--select", "Repair and measure only these findings.")
@click.option("--json", "json_path", metavar="FILE", help="Also write the result as JSON; - for standard output.")
@click.option(
    "--timeout", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="A limit for the whole audit."
)
@click.option("--python", metavar="PATH", help="The interpreter that runs the code.")
@click.option("--fail-above", type=click.FloatRange(0), metavar="GAP", help="Fail only past this gap.")
def audit(html: str | None, json_path: str | None, **options: Any) -> int:
    """RUN a program as written and repaired, and report the gap between the scores.

    Several files are one program, run in that order. A folder is each program in it.
    """
    from leakcheck.audit.console import run_audit
    from leakcheck.audit.result import Request

    return run_audit(Request(**options), html, json_path)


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
    try:
        status: int = commands.main(arguments, "leakcheck", standalone_mode=False)
        return status
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None
