import shutil

import pytest
from support import CLEAN, FIXTURES, LEAKY, codes, run, write

import leakcheck
from leakcheck.lint import engine
from leakcheck.lint.workers import map_in_processes


def test_output_is_the_same_with_any_workers():
    shutil.copytree(FIXTURES / "baseline", "project")
    arguments = ["project", "--no-cache", "--verbose"]
    alone = run(*arguments, env={"LEAKCHECK_WORKERS": "1"})
    assert "LC101" in alone.stdout
    assert run(*arguments, env={"LEAKCHECK_WORKERS": "3"}).stdout == alone.stdout
    spawned = run(*arguments, env={"LEAKCHECK_WORKERS": "2"}, start_method="spawn")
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
