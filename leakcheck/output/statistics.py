"""How often each rule fired."""

import json

from leakcheck.lint.finding import Report
from leakcheck.output.overview import by_rule
from leakcheck.output.summary import summary


def render(report: Report, *, as_json: bool) -> str:
    rules = by_rule(report)
    if as_json:
        return json.dumps([{"code": r.code, "name": r.name, "count": r.findings} for r in rules], indent=2) + "\n"
    return "".join(f"{rule.findings:>5}  {rule.code}  {rule.name}\n" for rule in rules) + summary(report) + "\n"
