import json
import os
import shutil
from pathlib import Path

import pytest
from support import CLEAN, FIXTURES, IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write

import leakcheck


def record(*paths):
    assert run(*paths, "--write-baseline", "known.json").returncode == 0


def check(*paths):
    return run(*paths, "--baseline", "known.json", "--output-format", "concise")


def test_entries_survive_moves_and_reformatting():
    record(write("a.ipynb", notebook(IMPORTS + LOAD + LEAK + SCORE)))
    reformatted = "X = StandardScaler().fit_transform(\n    X,  # all rows\n)\n"
    write("a.ipynb", notebook("1", IMPORTS + LOAD, "\n\n" + reformatted, SCORE))
    result = check()
    assert (result.returncode, result.stderr, "1 in the baseline" in result.stdout) == (0, "", True)


def test_a_second_copy_is_new():
    record(write("a.py", LEAKY))
    write("a.py", LEAKY + LOAD.replace("wine", "iris") + LEAK + SCORE)
    assert check().stdout.count("[LC101]") == 1


def test_stale_entries_are_reported_for_the_checked_files_only():
    record(write("a.py", LEAKY), write("b.py", LEAKY))
    write("a.py", CLEAN)
    assert "a.py: stale baseline entry" in check("a.py").stderr
    assert check("b.py").stderr == ""


def test_writing_for_one_file_keeps_the_others_sorted_a_line_each():
    record(write("b.py", LEAKY))
    record(write("a.py", LEAKY))
    text = Path("known.json").read_text()
    assert [entry["path"] for entry in json.loads(text)["findings"]] == ["a.py", "b.py"]
    assert (text.count("\n"), "Scaler" in text) == (4, False)


def test_a_baseline_of_the_first_release_covers_the_same_leaks():
    shutil.copytree(FIXTURES / "baseline", ".", dirs_exist_ok=True)
    shutil.copy(FIXTURES / "churn.ipynb", ".")
    write("pyproject.toml", '[tool.leakcheck]\nbaseline = "known.json"\n')
    report = leakcheck.check()
    assert (report.findings, report.notices, report.in_baseline) == ([], [], 20)
    assert len({finding.code for finding in report.hidden}) == 16


def entries():
    return [entry["path"] for entry in json.loads(Path("known.json").read_text())["findings"]]


def test_writing_for_a_helper_keeps_the_leak_that_its_callers_show(git):
    shutil.copytree(FIXTURES / "baseline" / "pipeline", ".", dirs_exist_ok=True)
    record()
    before = Path("known.json").read_text()
    record("features.py")
    assert (Path("known.json").read_text(), entries().count("features.py")) == (before, 2)


def test_entries_follow_a_renamed_file_but_not_a_copy():
    record(write("a.py", LEAKY), write("other.py", CLEAN))
    os.renames("a.py", "src/b.py")
    assert (check().returncode, check("src/b.py").stderr) == (0, "")
    record("other.py")
    assert check().returncode == 0
    write("src/c.py", LEAKY)
    assert check().stdout.count("[LC101]") == 1
    record("src/b.py")
    assert entries() == ["src/b.py"]
    os.remove("src/b.py")
    record()
    assert entries() == ["src/c.py"]


@pytest.mark.parametrize("style", ["merge", "diff3"])
def test_writing_recovers_from_a_merge_conflict(git, style):
    for branch, name in ("base", "a.py"), ("theirs", "b.py"), ("ours", "c.py"):
        git("checkout", "-b", branch, *["base"] * (branch != "base"))
        record(write(name, LEAKY))
        git("add", ".")
        git("commit", "-m", name)
    git("-c", f"merge.conflictStyle={style}", "merge", "theirs", check=False)
    refused = check()
    assert (refused.returncode, "`--write-baseline` makes it whole" in refused.stderr) == (2, True)
    record("a.py")
    assert (entries(), check().returncode) == (["a.py", "b.py", "c.py"], 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"version": 9}', "newer leakcheck"), ("<<<<<<< HEAD", "merge-conflict"), ("[1]", "not a leakcheck baseline")],
)
def test_a_file_that_is_no_baseline_is_neither_used_nor_overwritten(content, cause):
    write("known.json", content)
    for result in check(write("a.py", LEAKY)), run("--write-baseline", "known.json"):
        assert (result.returncode, cause in result.stderr) == (2, True)
    assert Path("known.json").read_text() == content
