"""Helpers that the tests share."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures"
PRELUDE = (FIXTURES / "flows" / "_prelude.py").read_text()
EXPECTATION = re.compile(r"# expect: ([\w\- ,]+)")

IMPORTS = """\
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
"""
LOAD = "X, y = load_wine(return_X_y=True)\n"
LEAK = "X = StandardScaler().fit_transform(X)\n"
SCORE = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))
"""
LEAKY = IMPORTS + LOAD + LEAK + SCORE
CLEAN = IMPORTS + LOAD + SCORE


def sections(path):
    """The programs of a fixture that holds several, each under a `# --- title` line."""
    _, *pieces = re.split(r"^# --- (.*)\n", path.read_text(), flags=re.MULTILINE)
    return {f"{path.stem}: {title}": code for title, code in zip(pieces[::2], pieces[1::2], strict=True)}


FLOWS = {
    title: PRELUDE + code for path in sorted(FIXTURES.glob("flows/*.py")) for title, code in sections(path).items()
}


def expected(text, cell=0):
    """The (cell, line, rule name) of each `# expect:` comment."""
    return sorted(
        (cell, number, name)
        for number, line in enumerate(text.split("\n"), 1)
        if (mark := EXPECTATION.search(line))
        for name in mark[1].replace(",", " ").split()
    )


def found(report):
    return sorted((finding.cell or 0, finding.line, finding.name) for finding in report.findings)


def notebook(*cells, **metadata):
    """A notebook as Jupyter saves it."""
    blank = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    listed = [blank | {"source": cell.splitlines(keepends=True)} for cell in cells]
    document = {"cells": listed, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def run(*arguments, env=None, **options):
    """Run the command in a process of its own."""
    command = [sys.executable, "-m", "leakcheck", *map(str, arguments)]
    options = {"capture_output": True, "text": True, "check": False} | options
    inherited = {key: value for key, value in os.environ.items() if key not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    return subprocess.run(command, env=inherited | (env or {}), **options)
