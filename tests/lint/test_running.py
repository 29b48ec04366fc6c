import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import CLEAN, FIXTURES, IMPORTS, LEAKY, LOAD, SCORE, codes, run, write

import leakcheck
from leakcheck.lint import engine
from leakcheck.lint.workers import map_in_processes


def cached(path="a.py"):
    return codes(leakcheck.check(path, cache=True))


def test_cached_check_does_not_import_libcst():
    write("a.py", LEAKY)
    first, second = (run("a.py", env={"PYTHONPROFILEIMPORTTIME": "1"}) for _ in range(2))
    assert ("libcst" in first.stderr, "libcst" in second.stderr, first.stdout) == (True, False, second.stdout)
    assert Path(".leakcheck_cache/.gitignore").read_text() == "*\n"


def test_cache_follows_content_settings_and_imports():
    write("a.py", f"{IMPORTS}from features import prepare\n{LOAD}X = prepare(X)\n{SCORE}")
    assert cached() == []
    write("features.py", IMPORTS + "def prepare(X):\n    return StandardScaler().fit_transform(X)\n")
    assert cached() == cached() == ["LC101"]
    write("pyproject.toml", '[tool.leakcheck]\nstateless-transformers = ["StandardScaler"]\n')
    assert cached() == []
    os.remove("pyproject.toml")
    assert cached() == ["LC101"]
    write("features.py", "def prepare(X):\n    return X\n")
    assert cached() == []
    write("a.py", LEAKY)
    assert cached() == ["LC101"]


@pytest.mark.parametrize(
    "damage", [lambda text: text[:40], lambda text: "[]", lambda text: text.replace("LC101", "LC1")]
)
def test_damaged_cache_is_a_miss(damage):
    cached(write("a.py", LEAKY))
    [entry] = Path(".leakcheck_cache").glob("*.json")
    entry.write_text(damage(entry.read_text()))
    assert cached() == ["LC101"]


def test_cache_that_cannot_be_written_is_a_miss():
    write(".leakcheck_cache", "a file in its place")
    assert cached(write("a.py", LEAKY)) == ["LC101"]


def test_output_is_the_same_with_any_workers():
    arguments = [str(FIXTURES / "cases"), "--no-cache"]
    alone = run(*arguments, env={"LEAKCHECK_WORKERS": "1"})
    assert "LC101" in alone.stdout
    assert run(*arguments, env={"LEAKCHECK_WORKERS": "3"}).stdout == alone.stdout
    program = "import multiprocessing as m; m.set_start_method('spawn'); from leakcheck.__main__ import main; main()"
    environment = os.environ | {"LEAKCHECK_WORKERS": "2"}
    spawned = subprocess.run(
        [sys.executable, "-c", program, *arguments], env=environment, capture_output=True, text=True
    )
    assert (spawned.stdout, spawned.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_dead_worker_costs_one_job():
    results = dict(map_in_processes(eval, ["1", "__import__('os')._exit(9)", "3", "4"], 2))
    assert sorted(results.values(), key=str) == [1, 3, 4, None]


def test_internal_error_costs_one_file(monkeypatch):
    analyse = engine.analyse
    monkeypatch.delenv("LEAKCHECK_DEBUG")
    monkeypatch.setattr(
        engine, "analyse", lambda bench, stages: analyse(bench, stages) if "b.py" in stages[0] else 1 / 0
    )
    report = leakcheck.check([write("a.py", CLEAN), write("b.py", LEAKY)])
    assert (codes(report), report.exit_status, "internal error" in report.skipped[0].reason) == (["LC101"], 2, True)
