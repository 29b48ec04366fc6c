"""Self-contained HTML pages: the findings alone here, and the audit's report in the same dress."""

import os
import re

import jinja2
from markupsafe import Markup, escape

import leakcheck
from leakcheck.lint.finding import Report, in_words
from leakcheck.output import Style
from leakcheck.output.full import pieces
from leakcheck.output.terminal import describe_skipped, printable, summary


def _prose(text: str) -> Markup:
    """A message, with its `quoted` names set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def page(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(prose=_prose, printable=printable, basename=os.path.basename)
    environment.globals.update(pieces=pieces, in_words=in_words, version=leakcheck.__version__)
    return environment.get_template(template).render(values) + "\n"


def render(report: Report, style: Style) -> str:
    problems = [*map(describe_skipped, report.skipped), *report.notices]
    return page("findings.html", report=report, summary=summary(report), problems=problems)
