"""Self-contained HTML pages: the findings alone here, and the audit's report in the same dress."""

import os
import re
from collections import Counter
from collections.abc import Iterable

import jinja2
from markupsafe import Markup, escape

import leakcheck
from leakcheck.lint.finding import SEVERITIES, Finding, Place, Report, in_words
from leakcheck.output import Style, overview
from leakcheck.output.causes import causes, other_places, other_rules
from leakcheck.output.full import Line, first_line, lines_of, near
from leakcheck.output.summary import summary
from leakcheck.output.terminal import counted, printable


def _dedented(place: Place) -> list[Line]:
    lines = lines_of(place)
    margin = min((len(each.before) - len(each.before.lstrip()) for each in lines if each.inside), default=0)
    return [line._replace(before=line.before[margin:]) for line in lines]


def _tags(findings: Iterable[Finding]) -> str:
    """What the filter goes by."""
    return " ".join(
        dict.fromkeys(tag for each in findings for tag in (each.code, each.severity, each.code + each.severity))
    )


def _prose(text: str) -> Markup:
    """A message, with its `quoted` names set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))


def page(template: str, **values: object) -> str:
    loader = jinja2.FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(prose=_prose, printable=printable, basename=os.path.basename, tags=_tags)
    functions = causes, counted, first_line, in_words, near, other_places, other_rules
    environment.globals.update(
        {each.__name__: each for each in functions}, dedented=_dedented, version=leakcheck.__version__
    )
    return environment.get_template(template).render(values) + "\n"


def render(report: Report, style: Style) -> str:
    rows, counts = overview.rows(report), Counter(finding.severity for finding in report.findings)
    return page(
        "findings.html",
        summary=summary(report),
        tone=rows[0].tone if rows else "plain",
        rows=rows,
        numbers={row.path: number for number, row in enumerate(rows, 1)},
        severities={name: counts[name] for name in reversed(SEVERITIES) if counts[name]},
        rules=overview.by_rule(report),
        notices=report.notices,
    )
