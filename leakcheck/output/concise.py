"""One line for each finding."""

from leakcheck.lint.finding import Report
from leakcheck.output import Style
from leakcheck.output.summary import details, summary
from leakcheck.output.terminal import paint, printable


def render(report: Report, style: Style) -> str:
    lines = [
        f"{paint(printable(finding.place.where), 'bold', style.colour)}: "
        f"{paint(f'{finding.severity}[{finding.code}]', finding.severity, style.colour)} "
        f"{finding.name}: {printable(finding.message)}"
        for finding in report.findings
    ]
    return "".join(line + "\n" for line in lines) + details(report) * style.verbose + summary(report) + "\n"
