"""GitLab's code quality report."""

import json

from leakcheck.lint.finding import Report
from leakcheck.output import Style, ci

SEVERITIES = {"error": "critical", "warning": "minor", "note": "info"}


def render(report: Report, style: Style) -> str:
    locator, issues = ci.Locator(style), []
    for finding, identity in zip(report.findings, ci.fingerprints(report.findings), strict=True):
        region = locator.region(finding.place)
        issues.append(
            {
                "check_name": finding.code,
                "description": f"{finding.code} {finding.name}: {ci.message(finding)}",
                "severity": SEVERITIES[finding.severity],
                "fingerprint": identity,
                "location": {"path": region.path, "lines": {"begin": region.line, "end": region.end_line}},
            }
        )
    return json.dumps(issues, indent=2) + "\n"
