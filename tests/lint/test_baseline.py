import json
from pathlib import Path

import pytest
from support import CLEAN, FIXTURES, IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write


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


def test_version_1_opens_whole():
    write("known.json", (FIXTURES / "baseline-1.json").read_bytes())
    write("pyproject.toml", '[tool.leakcheck]\nbaseline = "known.json"\n')
    write("churn.ipynb", (FIXTURES / "churn.ipynb").read_bytes())
    result = run()
    assert (result.returncode, result.stderr, "1 in the baseline" in result.stdout) == (0, "", True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"version": 9}', "newer leakcheck"), ("<<<<<<< HEAD", "merge-conflict"), ("[1]", "not a leakcheck baseline")],
)
def test_a_file_that_is_no_baseline_is_neither_used_nor_overwritten(content, cause):
    write("known.json", content)
    for result in check(write("a.py", LEAKY)), run("--write-baseline", "known.json"):
        assert (result.returncode, cause in result.stderr) == (2, True)
    assert Path("known.json").read_text() == content
