"""SARIF 2.1.0, for code scanning."""

import json
import os
from typing import Any
from urllib.parse import quote

import leakcheck
from leakcheck.lint.finding import Finding, Place, Report
from leakcheck.output import Style, ci

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, brackets make links and braces placeholders."""
    escaped = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}


def _artifact(path: str) -> dict[str, str]:
    return {"uri": "file://" * os.path.isabs(path) + quote(path, errors="surrogateescape")}


def _location(locator: ci.Locator, place: Place) -> dict[str, Any]:
    path, line, end_line, columns = locator.region(place)
    region = {"startLine": line, "endLine": end_line}
    region |= {"startColumn": columns[0], "endColumn": columns[1]} if columns else {}
    label = ci.in_cell(place.cell, place.label)
    return {"physicalLocation": {"artifactLocation": _artifact(path), "region": region}, "message": _message(label)}


def _result(locator: ci.Locator, finding: Finding, identity: str, codes: list[str]) -> dict[str, Any]:
    stops = [_location(locator, place) for place in (finding.place, *finding.trace)]
    return {
        "ruleId": finding.code,
        "ruleIndex": codes.index(finding.code),
        "level": finding.severity,
        "message": _message(f"{ci.message(finding)}. Help: {finding.help}."),
        "locations": stops[:1],
        "codeFlows": [{"threadFlows": [{"locations": [{"location": stop} for stop in stops]}]}],
        "partialFingerprints": {"leakcheck/v1": identity},
    }


def _notification(level: str, path: str, cell: int | None, text: str) -> dict[str, Any]:
    location = {"physicalLocation": {"artifactLocation": _artifact(ci.repository_path(path))}}
    return {"level": level, "message": _message(ci.in_cell(cell, text)), "locations": [location]}


def render(report: Report, style: Style) -> str:
    locator = ci.Locator(style)
    rules = [
        {
            "id": rule.code,
            "name": rule.name,
            "shortDescription": {"text": rule.summary},
            "fullDescription": {"text": rule.summary},
            "help": {"text": rule.page, "markdown": rule.page},
        }
        for rule in style.rules.values()
    ]
    notifications = [_notification("error" if e.matters else "note", e.path, e.cell, e.reason) for e in report.skipped]
    notifications += [
        _notification("note", e.path, e.cell, f"line {e.line} was not followed: {e.reason}") for e in report.unfollowed
    ]
    identified = zip(report.findings, ci.fingerprints(report.findings), strict=True)
    run = {
        "tool": {"driver": {"name": "leakcheck", "version": leakcheck.__version__, "rules": rules}},
        "invocations": [{"executionSuccessful": report.exit_status != 2, "toolExecutionNotifications": notifications}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(locator, finding, identity, list(style.rules)) for finding, identity in identified],
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
