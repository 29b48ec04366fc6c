import os
from pathlib import Path

import pytest
from support import CLEAN, IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write

import leakcheck

HELPER = IMPORTS + "def prepare(X):\n    return StandardScaler().fit_transform(X)\n"
CALLER = IMPORTS + "from features import prepare\n" + LOAD + "X = prepare(X)\n" + SCORE
SECOND = LOAD.replace("wine", "iris") + LEAK + SCORE.replace("state=0", "state=1")
MOVED = IMPORTS + "def scaled(X):\n    " + LEAK + "    return X\n"

# The files at the revision, the changes to them (None deletes), and the files and lines of what is then new.
CHANGES = {
    "nothing": ({"a.py": LEAKY}, {}, []),
    "moved lines": ({"a.ipynb": notebook(LEAKY)}, {"a.ipynb": notebook("1", IMPORTS + LOAD, "\n" + LEAK, SCORE)}, []),
    "renamed and edited": ({"a.py": LEAKY}, {"a.py": None, "src/b é.py": "# note\n" * 99 + LEAKY}, []),
    "moved to a helper": (
        {"a.py": LEAKY},
        {"a.py": LEAKY.replace(LEAK, "from steps import scaled\nX = scaled(X)\n"), "steps.py": MOVED},
        [],
    ),
    "a new leak": ({"a.py": CLEAN}, {"a.py": LEAKY}, [("a.py", 6)]),
    "a copied file": ({"b.py": LEAKY}, {"a.py": LEAKY}, [("a.py", 6)]),
    "a second copy above": ({"a.py": LEAKY}, {"a.py": IMPORTS + SECOND + LOAD + LEAK + SCORE}, [("a.py", 6)]),
    "a new caller of an old helper": ({"features.py": HELPER}, {"train.py": CALLER}, [("features.py", 6)]),
    "an old leak in a helper": ({"features.py": HELPER, "train.py": CALLER}, {"train.py": CALLER + "print()\n"}, []),
    "a module that hid another is gone": (
        {"features.py": HELPER, "a/features.py": "def prepare(X):\n    return X\n", "a/train.py": CALLER},
        {"a/features.py": None},
        [("features.py", 6)],
    ),
    "unreadable then": (
        {"a.py": "(", "pyproject.toml": "[tool.leakcheck]\nx = 1"},
        {"a.py": LEAKY, "pyproject.toml": ""},
        [("a.py", 6)],
    ),
}


def commit(git, files):
    for path, content in files.items():
        os.remove(path) if content is None else write(path, content)
    git("add", "--all")
    git("commit", "--allow-empty", "-m", "change")


@pytest.mark.parametrize("title", CHANGES)
def test_only_new_leaks_are_reported(git, title):
    before, changes, new = CHANGES[title]
    commit(git, before)
    for path, content in changes.items():
        os.remove(path) if content is None else write(path, content)
    unstaged = leakcheck.check(since="HEAD")
    assert [(finding.path, finding.line) for finding in unstaged.findings] == new
    assert (unstaged.exit_status, unstaged.in_revision + len(new)) == (bool(new), len(leakcheck.check().findings))
    commit(git, {})
    assert leakcheck.check(since="HEAD~1") == unstaged


def test_from_a_folder_below_with_ignored_data_and_nothing_changed_in_git(git, monkeypatch):
    commit(git, {
        ".gitignore": "data/\n",
        "data/raw.csv": "",
        "first/save.py": f'{IMPORTS}import joblib\n{LOAD}{LEAK}joblib.dump((X, y), "data/rows.pkl")\n',
        "second/load.py": f'{IMPORTS}import joblib\nX, y = joblib.load("data/rows.pkl")\n{SCORE}',
    })  # fmt: skip
    commit(git, {"first/save.py": Path("first/save.py").read_text() + "print()\n"})
    monkeypatch.chdir("second")
    result = run("load.py", "--since", "main~1")
    assert result.stdout == "No new leaks found in 1 file; 1 already there; 1 evaluation followed.\n"
    assert (result.returncode, git("status", "--porcelain")) == (0, "")


def test_bad_revisions_are_named(git):
    commit(git, {"a.py": CLEAN})
    for revision in "nowhere", "--output=x", "", "HEAD:a.py":
        with pytest.raises(leakcheck.LeakcheckError, match="knows no revision"):
            leakcheck.check(since=revision)
    assert "can't be used with" in run("--since", "HEAD", "--write-baseline", "known.json").stderr


def test_outside_a_repository():
    with pytest.raises(leakcheck.LeakcheckError, match="needs git and a repository"):
        leakcheck.check(write("a.py", LEAKY), since="HEAD")
