"""The report for other programs."""

import json

from leakcheck.lint.finding import Report
from leakcheck.output import Style


def render(report: Report, style: Style) -> str:
    return json.dumps(report.as_json(), indent=2) + "\n"
