import os
import random
from pathlib import Path

import pytest
from support import CLEAN, IMPORTS, LEAK, LEAKY, LOAD, SCORE, codes, notebook, run, write

import leakcheck
from leakcheck.lint import cache, engine

HELPER = IMPORTS + "def prepare(X):\n    return StandardScaler().fit_transform(X)\n"
HARMLESS = "def prepare(X):\n    return X\n"
USE = LOAD + "X = prepare(X)\n" + SCORE
HEAD = IMPORTS + 'import yaml, joblib, sys\npaths = yaml.safe_load(open("paths.yaml"))\n'
# Each file with the contents that it may have. None deletes it.
VERSIONS = {
    "features.py": [HELPER, HARMLESS, None],
    "work/features.py": [HARMLESS, None],
    "lib/extra.py": [HELPER, HARMLESS, None],
    "pkg/__init__.py": ["", None],
    "pkg/steps.py": [HELPER, None],
    "work/train.py": [IMPORTS + "from features import prepare\n" + USE, CLEAN, None],
    "work/other.ipynb": [notebook(IMPORTS + 'import sys\nsys.path.append("../lib")\nfrom extra import prepare', USE)],
    "packaged.py": [IMPORTS + "from pkg import steps\nprepare = steps.prepare\n" + USE],
    "runner.ipynb": [notebook("%run prepared", SCORE)],
    "prepared.py": [IMPORTS + LOAD + LEAK, IMPORTS + LOAD, None],
    "paths.yaml": ["out: rows.pkl\ninto: rows.pkl\n", "out: rows.pkl\ninto: else.pkl\n", None],
    "save.py": [HEAD + LOAD + LEAK + 'joblib.dump((X, y), paths["out"])\n', None],
    "load.py": [HEAD + 'X, y = joblib.load(paths["into"])\n' + SCORE, None],
    "pyproject.toml": ["", "", '[tool.leakcheck]\nstateless-transformers = ["StandardScaler"]\n'],
}


def cached(path="a.py"):
    return codes(leakcheck.check(path, cache=True))


@pytest.mark.parametrize("seed", range(3))
def test_the_cache_changes_no_report_whatever_is_edited_added_or_deleted(seed, monkeypatch):
    monkeypatch.setattr(cache, "SETTLED_AFTER_NS", 0)
    dice, seen = random.Random(seed), set()
    for path, versions in VERSIONS.items():
        write(path, versions[0])
    for _ in range(40):
        path = dice.choice(list(VERSIONS))
        if (content := dice.choice(VERSIONS[path])) is None:
            Path(path).unlink(missing_ok=True)
        else:
            write(path, content)
        named = dice.choice([".", *(each for each in VERSIONS if each.endswith(("py", "nb")) and os.path.exists(each))])
        fresh = leakcheck.check(named)
        assert leakcheck.check(named, cache=True) == leakcheck.check(named, cache=True) == fresh, (path, named)
        seen.add(len(fresh.findings))
    assert len(seen) > 1


def test_an_edit_runs_only_the_programs_that_read_the_file(monkeypatch):
    for path, versions in VERSIONS.items():
        write(path, versions[0])
    cached(".")
    write("lib/extra.py", HELPER + "# edited\n")
    analysed, analyse = [], engine.analyse
    monkeypatch.setattr(engine, "analyse", lambda bench, stages: analysed.extend(stages) or analyse(bench, stages))
    assert cached("lib/extra.py") == ["LC101"]
    assert [os.path.basename(path) for path in analysed] == ["extra.py", "other.ipynb"]


def test_a_new_folder_changes_what_a_path_means():
    write("pyproject.toml", "")
    write("first/save.py", f'{IMPORTS}import joblib\n{LOAD}{LEAK}joblib.dump((X, y), "data/rows.pkl")\n')
    write("second/load.py", f'{IMPORTS}import joblib\nX, y = joblib.load("data/rows.pkl")\n{SCORE}')
    assert cached(".") == []
    os.mkdir("data")
    assert cached(".") == ["LC101"]


def test_cached_check_does_not_import_libcst():
    write("a.py", LEAKY)
    first, second = (run("a.py", env={"PYTHONPROFILEIMPORTTIME": "1"}) for _ in range(2))
    assert ("libcst" in first.stderr, "libcst" in second.stderr, first.stdout) == (True, False, second.stdout)
    assert Path(".leakcheck_cache/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    "damage",
    [lambda raw: raw[:90], lambda raw: b"[]", lambda raw: b"\xff\n", lambda raw: raw.replace(b"LC101", b"LC1")],
)
def test_damaged_cache_is_a_miss(damage):
    cached(write("a.py", LEAKY))
    [entry] = Path(".leakcheck_cache").glob("*.json")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cached() == ["LC101"]


def test_cache_that_cannot_be_written_is_a_miss():
    write(".leakcheck_cache", "a file in its place")
    assert cached(write("a.py", LEAKY)) == ["LC101"]
