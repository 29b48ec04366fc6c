"""Helpers that the tests share."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import warnings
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


KINDS = "libraries", "python", "quiet", "repositories"
CASES = sorted(
    path
    for folder in (FIXTURES / "cases", *(FIXTURES / "cases" / kind for kind in KINDS))
    for path in folder.iterdir()
    if path.name not in KINDS
)
"""Files, and folders that are projects."""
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


def run(*arguments, env=None, start_method=None, **options):
    """Run the command in a process of its own."""
    program = f"import leakcheck.lint.workers as w, leakcheck.__main__ as m; w.START_METHOD={start_method!r}; m.main()"
    command = [sys.executable, *(("-c", program) if start_method else ("-m", "leakcheck")), *map(str, arguments)]
    options = {"capture_output": True, "text": True, "check": False} | options
    return subprocess.run(command, env=os.environ | (env or {}), **options)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def codes(report):
    return [finding.code for finding in report.findings]


def printed(code):
    """Run a program of the tests' own, and give the lines that it prints."""
    from sklearn import config_context

    output = io.StringIO()
    with contextlib.redirect_stdout(output), warnings.catch_warnings(action="ignore"), config_context():
        exec(compile(code, "program.py", "exec"), {"__name__": "__main__"})
    return output.getvalue().splitlines()


def with_references(name):
    """Runnable leaky programs, each with a separately written repair."""
    prelude = (FIXTURES / "repairs" / "_prelude.py").read_text()
    listed = sections(FIXTURES / "repairs" / name).items()
    return {title: tuple(prelude + half for half in code.split("# ===\n")) for title, code in listed}
