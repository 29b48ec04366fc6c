"""Helpers that the tests share."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
EXPECTATION = re.compile(r"# expect: ([\w\- ,]+)")


def expected(cells):
    """The (cell, line, rule name) of each `# expect:` comment."""
    return sorted(
        (cell.number or 0, number, name)
        for cell in cells
        for number, line in enumerate(cell.text.split("\n"), 1)
        if (mark := EXPECTATION.search(line))
        for name in mark[1].replace(",", " ").split()
    )


def found(report):
    return sorted((finding.cell or 0, finding.line, finding.name) for finding in report.findings)
