"""What the named paths mean: chains, helpers, folders and the kinds of notebook; and `--fix`."""

import json
import textwrap
from pathlib import Path

import pytest
from support import CLEAN, notebook, printed, run, write

import leakcheck

LOAD = """\
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
rng = np.random.default_rng(0)
X, y = rng.normal(size=(120, 1000)), rng.integers(0, 2, 120)
"""
SELECT = "best = SelectKBest(k=20).fit_transform(X, y)\n"
SCORE = """\
X_train, X_test, y_train, y_test = train_test_split(best, y, random_state=0)
print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))
"""
LEAKY = LOAD + SELECT + SCORE
HELPER = "from sklearn.feature_selection import SelectKBest\ndef pick(X, y):\n    return " + SELECT.partition("= ")[2]
FAIR = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
selector = SelectKBest(k=20).fit(X_train, y_train)
print(LogisticRegression().fit(selector.transform(X_train), y_train).score(selector.transform(X_test), y_test))
"""
FIGURES = [float(printed(code)[0]) for code in (LEAKY, LOAD + FAIR)]


def figures(result):
    [score] = result.scores
    return [score.as_written, score.repaired]


def audit(*paths, **options):
    return leakcheck.audit_file(paths, repeats=0, **options)


def test_notebooks_in_a_chain():
    write("a.ipynb", notebook(LOAD, SELECT, "np.savez('best.npz', X=best, y=y)"))
    write("b.ipynb", notebook(LOAD, "saved = np.load('best.npz')\nbest, y = saved['X'], saved['y']", SCORE))
    result = audit("a.ipynb", "b.ipynb")
    assert (figures(result), result.findings[0].path, Path("best.npz").exists()) == (FIGURES, "a.ipynb", False)


def test_run_magic():
    write("prepare.ipynb", notebook(LOAD, SELECT))
    result = audit(write("a.ipynb", notebook("%run ./prepare.ipynb", SCORE)))
    assert (figures(result), result.not_run) == (FIGURES, [])


def test_helper_in_a_src_layout_is_audited_through_the_program_that_runs_it():
    write("pyproject.toml", "")
    write("src/study/__init__.py", "")
    write("src/study/features.py", HELPER)
    write("scripts/train.py", LOAD + "from study.features import pick\nbest = pick(X, y)\n" + SCORE)
    result = audit("src/study/features.py")
    assert (figures(result), result.path, result.exit_status) == (FIGURES, "scripts/train.py", 1)


def test_helper_that_nothing_runs_is_not_called_clean():
    result = audit(write("helper.py", "def main():\n" + textwrap.indent(LEAKY, "    ")))
    assert (len(result.findings), len(result.not_measured), result.exit_status) == (1, 1, 2)


def test_folder_has_a_row_for_each_program_and_the_worst_first():
    write("work/a_clean.py", CLEAN)
    write("work/b_crash.py", "import os\nos.abort()\n" + LEAKY)
    write("work/c_leaky.ipynb", notebook(LEAKY))
    write("work/notes.py", "open('ran', 'w')\n")
    result = run("audit", "work", "--repeats", "0", "--json", "-")
    programs = [(each["path"], each["exit_status"]) for each in json.loads(result.stdout)["programs"]]
    assert programs == [("work/c_leaky.ipynb", 1), ("work/b_crash.py", 2), ("work/a_clean.py", 0)]
    report = Path("work.leakcheck.html").read_text()
    assert (result.returncode, report.index("c_leaky") < report.index("b_crash") < report.index("a_clean")) == (1, True)


def marimo_cell(code, takes, gives):
    return f"\n\n@app.cell\ndef _({takes}):\n{textwrap.indent(code, '    ')}    return {gives}\n"


NOTEBOOKS = {
    "a.qmd": "# Title\n\n" + "".join(f"```{{python}}\n{code}```\n\nText.\n\n" for code in (LOAD, SELECT, SCORE)),
    "a.md": "---\njupytext:\n  text_representation:\n    format_name: myst\nkernelspec:\n  name: python3\n---\n\n"
    + "".join(f"```{{code-cell}} ipython3\n{code}```\n\n" for code in (LOAD, SELECT, SCORE)),
    "a.py": "import marimo\n\napp = marimo.App()\n"
    + marimo_cell(SCORE, "LogisticRegression, best, train_test_split, y", "")
    + marimo_cell(LOAD, "", "LogisticRegression, SelectKBest, X, train_test_split, y")
    + marimo_cell(SELECT, "SelectKBest, X, y", "(best,)")
    + '\n\nif __name__ == "__main__":\n    app.run()\n',
}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_other_notebooks_are_audited_by_their_own_lines(name):
    result, lines = audit(write(name, NOTEBOOKS[name])), NOTEBOOKS[name].split("\n")
    [score] = result.scores
    assert (figures(result), score.cell, ".score(" in lines[score.line - 1], result.failures) == (
        FIGURES,
        None,
        True,
        [],
    )


def test_missing_argument_shows_the_programs_message():
    parse = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('table')\nparser.parse_args()\n"
    result = run("audit", write("a.py", parse + LEAKY))
    assert (result.returncode, "-- ARGS" in result.stderr, "required: table" in result.stderr) == (2, True, True)


def test_fix_writes_the_repair_that_was_measured():
    result = run("audit", write("a.py", LEAKY), "--fix", "--repeats", "0")
    assert (result.returncode, "Wrote the repair to a.py" in result.stdout) == (1, True)
    assert (float(printed(Path("a.py").read_text())[0]), leakcheck.check("a.py").findings) == (FIGURES[1], [])


def test_fix_writes_nothing_if_the_repaired_program_fails():
    code = LEAKY + f"assert LogisticRegression().fit(X_train, y_train).score(X_test, y_test) == {FIGURES[0]}\n"
    result = audit(write("a.py", code), fix=True)
    assert (Path("a.py").read_text(), result.fixed, "nothing was written" in result.notices[0]) == (code, [], True)
