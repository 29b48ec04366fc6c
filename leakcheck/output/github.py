"""Workflow commands, which GitHub Actions shows as annotations."""

from leakcheck.lint.finding import Report
from leakcheck.output import Style, ci
from leakcheck.output.summary import summary
from leakcheck.output.terminal import printable

LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def _data(text: str) -> str:
    lines = text.replace("%", "%25").replace("\r", "%0D").split("\n")
    return "%0A".join(map(printable, lines))


def _command(level: str, text: str, **properties: object) -> str:
    escaped = (
        f"{key}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}" for key, value in properties.items()
    )
    return f"::{level} {','.join(escaped)}::{_data(text)}\n"


def render(report: Report, style: Style) -> str:
    locator, commands = ci.Locator(style), []
    for finding in report.findings:
        path, line, end_line, columns = locator.region(finding.place)
        # GitHub drops columns on a span of several lines.
        span = {"col": columns[0], "endColumn": columns[1]} if columns and line == end_line else {}
        stops = "".join(f"\n{place.where}: {place.label}" for place in finding.trace)
        text = f"{ci.message(finding)}{stops}\nhelp: {finding.help}"
        title = f"leakcheck {finding.code} {finding.name}"
        commands.append(
            _command(LEVELS[finding.severity], text, title=title, file=path, line=line, endLine=end_line, **span)
        )
    for item in report.skipped:
        text = ci.in_cell(item.cell, item.reason)
        place = {"file": ci.repository_path(item.path), "line": locator.line(item.path, item.cell)}
        commands.append(_command("error" if item.matters else "notice", text, title="leakcheck skipped this", **place))
    for lost in report.unfollowed if style.verbose else ():
        place = {"file": ci.repository_path(lost.path), "line": locator.line(*lost[:3])}
        commands.append(
            _command("notice", ci.in_cell(lost.cell, lost.reason), title="leakcheck lost the thread", **place)
        )
    if report.unfollowed:
        commands.append(_command("notice", summary(report), title="leakcheck"))
    return "".join(commands)
