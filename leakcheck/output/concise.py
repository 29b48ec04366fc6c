"""One line for each finding."""

from leakcheck.lint.finding import Report
from leakcheck.output import Style
from leakcheck.output.terminal import paint, printable, summary


def render(report: Report, style: Style) -> str:
    lines = [
        f"{paint(printable(finding.place.where), 'bold', style.colour)}: "
        f"{paint(f'{finding.severity}[{finding.code}]', finding.severity, style.colour)} "
        f"{finding.name}: {printable(finding.message)}"
        for finding in report.findings
    ]
    return "\n".join([*lines, summary(report)]) + "\n"
