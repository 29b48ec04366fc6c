"""How often each rule fired."""

import json
from collections import Counter

from leakcheck.lint.finding import Report
from leakcheck.output.terminal import summary


def render(report: Report, *, as_json: bool) -> str:
    counts = Counter((finding.code, finding.name) for finding in report.findings)
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    if as_json:
        return (
            json.dumps([{"code": code, "name": name, "count": count} for (code, name), count in rows], indent=2) + "\n"
        )
    return "".join(f"{count:>5}  {code}  {name}\n" for (code, name), count in rows) + summary(report) + "\n"
