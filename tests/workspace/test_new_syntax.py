"""The syntax of Python 3.14 and 3.15 is read as its plain equivalent is, whichever of the two runs leakcheck."""

import ast
import os
import sys

import pytest
from support import IMPORTS, LEAK, LEAKY, LOAD, SCORE, codes, found, notebook, write

import leakcheck
from leakcheck.rewrite.planning import plan
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import abstract, index

LEAK_FOR = IMPORTS + LOAD + "{}\n" + SCORE
SCALED = "StandardScaler().fit_transform(X)"
PAIRS = {
    "lazy import": (
        f"lazy import sklearn.preprocessing as steps\nX = steps.{SCALED}",
        f"import sklearn.preprocessing as steps\nX = steps.{SCALED}",
    ),
    "lazy from": (
        f"lazy from sklearn.preprocessing import StandardScaler as OwnStandardScaler\nX = Own{SCALED}",
        f"from sklearn.preprocessing import StandardScaler as OwnStandardScaler\nX = Own{SCALED}",
    ),
    "starred list comprehension": (
        f"X = [*each for each in [[{SCALED}]]][0]",
        f"X = [one for each in [[{SCALED}]] for one in each][0]",
    ),
    "starred generator": (
        f"X, = (*each for each in [[{SCALED}]])",
        f"X, = (one for each in [[{SCALED}]] for one in each)",
    ),
    "starred dict comprehension": (
        f"X = {{**each for each in [{{'a': {SCALED}}}]}}['a']",
        f"X = {{key: one for each in [{{'a': {SCALED}}}] for key, one in each.items()}}['a']",
    ),
    "inside a t-string": (f"t'{{(X := {SCALED})}}'", f"f'{{(X := {SCALED})}}'"),
    "except without brackets": (
        f"try:\n    X = open('x').read()\nexcept OSError, ValueError:\n    {LEAK}",
        f"try:\n    X = open('x').read()\nexcept (OSError, ValueError):\n    {LEAK}",
    ),
    "annotation of a later name": (
        "def scaled(table: Later) -> Later:\n    return StandardScaler().fit_transform(table)\nX = scaled(X)",
        "def scaled(table):\n    return StandardScaler().fit_transform(table)\nX = scaled(X)",
    ),
    "t-strings in a row": (
        f"{LEAK}note = (t'{{X.shape!r:>{{9}}}}'\n    t'{{len(y)}}' t'')",
        f"{LEAK}note = (f'{{X.shape!r:>{{9}}}}'\n    f'{{len(y)}}' f'')",
    ),
    "new syntax beside the leak": (
        f"lazy import json\n{LEAK}sizes = [*each for each in [[1], [2]]], {{**each for each in [{{1: 2}}]}}",
        f"import json\n{LEAK}sizes = [1, 2], {{1: 2}}",
    ),
}


def as_script(code):
    return write("a.py", code)


def as_notebook(code):
    return write("a.ipynb", notebook(code))


@pytest.mark.parametrize("saved", [as_script, as_notebook])
@pytest.mark.parametrize("title", PAIRS)
def test_same_findings_and_repairs(title, saved):
    def outcome(code):
        path = os.path.abspath(saved(LEAK_FOR.replace("{}", code)))
        report, planned = leakcheck.check([path]), plan([path], SettingsFinder({}))
        return found(report), report.skipped, len(report.followed), len(planned.repaired)

    new, plain = map(outcome, PAIRS[title])
    assert (new, bool(plain[0])) == (plain, True)


@pytest.mark.parametrize(
    ("new", "plain"),
    [
        ("lazy import a.b as c; lazy  from . import (d,\n e)", "import a.b as c; from . import (d,\n e)"),
        ("lazy import a\nfrom lazy import b\nraise lazy from c", "import a\nfrom lazy import b\nraise lazy from c"),
        ("é = [ # why\n *a.b for a in f(*c, (*d,))]", "é = [\n a.b for a in f(*c, (*d,))]"),
        ("print(f'{ {**a for a in b} }', '[*a for')", "print(f'{ {a for a in b} }', '[*a for')"),
        ("def f():\n    g(*a for a in b)\n    return 1", "def f():\n    g(a for a in b)\n    return 1"),
        ("t'{a.b} c'", "f'{a.b} c'"),
    ],
)
def test_same_index(new, plain):
    assert index.build(new) == index.build(plain) is not None


def test_a_lazy_import_keeps_its_place():
    second = abstract.parse("é = 1; lazy from a import b\n").body[1]
    assert (type(second), second.col_offset, second.end_col_offset) == (ast.ImportFrom, 8, 28)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("lazy import a\nb = [*c for c in d]\ne = (", "'(' was never closed at line 3"),
        ("try: pass\nexcept A, B as error: pass", "must be parenthesized when using 'as' at line 2"),
        ("\n{**a if b else c for a in d}", "is valid Python, but libcst can't parse line 2: Conditional expression"),
    ],
)
def test_the_true_cause_is_named(code, reason):
    [skipped] = leakcheck.check_source(code + "\n" + LEAKY).skipped
    assert reason in skipped.reason


NEW_AT_RUN_TIME = """
import multiprocessing
note = t"{X.shape[0] + 1!r:>{len(y)}}" t"{X[0]}"
assert (note.interpolations[0].value, note.interpolations[0].expression) == (179, "X.shape[0] + 1")
size: Later = len(X)
seen = []
process = multiprocessing.get_context("forkserver").Process(target=lambda: seen.append(1))
process.start(), process.join()
assert seen
"""
NEWER_AT_RUN_TIME = """
lazy import no_such_package
lazy from statistics import fmean
assert len([*row[:2] for row in X]) == 356 and {**{n: X[n, 0]} for n in range(2)}.keys() == {0, 1}
assert fmean(*row[:1] for row in X) > 0
"""


def test_the_audit_runs_it():
    code = NEW_AT_RUN_TIME + NEWER_AT_RUN_TIME * (sys.version_info >= (3, 15))
    result = leakcheck.audit_file(write("a.py", IMPORTS + LOAD + code + LEAK + SCORE), repeats=0)
    assert (result.failures, len(result.scores), codes(result)) == ([], 1, ["LC101"])
