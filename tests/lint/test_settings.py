import pytest
from support import IMPORTS, LEAK, LEAKY, LOAD, SCORE, codes, notebook, run, write

import leakcheck


def configure(table):
    write("pyproject.toml", "[tool.leakcheck]\n" + table)


@pytest.mark.parametrize(
    ("table", "found", "status"),
    [
        ("", ["LC101"], 1),
        ('select = ["LC2"]', [], 0),
        ('ignore = ["fit-before-split"]', [], 0),
        ('fail-on = "error"', ["LC101"], 0),
        ('exclude = ["old"]', [], 0),
        ('per-file-ignores = {"old/*.py" = ["LC1"]}', [], 0),
        ('per-file-ignores = {"new/*.py" = ["LC1"]}', ["LC101"], 1),
        ('stateless-transformers = ["StandardScaler"]', [], 0),
    ],
)
def test_setting(table, found, status):
    configure(table)
    write("old/a.py", LEAKY)
    report = leakcheck.check(".")
    assert (codes(report), report.exit_status) == (found, status)


def test_command_line_wins():
    configure('ignore = ["LC101"]\nfail-on = "never"')
    assert run(write("a.py", LEAKY), "--select", "LC101,LC2", "--fail-on", "warning").returncode == 1


def test_a_named_file_is_excluded_only_by_force():
    configure('exclude = ["a.py"]')
    write("a.py", LEAKY)
    assert [run("a.py").returncode, run("a.py", "--force-exclude").returncode] == [1, 0]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("selct = []", "did you mean `select`"),
        ('select = ["LC110"]', "did you mean `LC10"),
        ('select = "LC1"', "must be a list"),
        ('fail-on = "warn"', "did you mean `warning`"),
        ("select = [", "can't be read"),
        ('plugins = ["nothing"]', "no plugin `nothing`"),
    ],
)
def test_bad_setting(table, message):
    configure(table)
    with pytest.raises(leakcheck.LeakcheckError, match=f"pyproject.toml: .*{message}"):
        leakcheck.check(write("a.py", LEAKY))


def test_own_sampler_and_splitter():
    code = f"{IMPORTS}from house import Booster, carve\n{LOAD}X, y = Booster().fit_resample(X, y)\n"
    code += "a, b, c, d = carve(X, y)\nLogisticRegression().fit(a, c).score(b, d)\n"
    configure('samplers = ["house.Booster"]\nsplitters = ["house.carve"]')
    assert codes(leakcheck.check(write("a.py", code))) == ["LC201"]


@pytest.mark.parametrize(
    ("leak", "found", "notice"),
    [
        (LEAK.replace("\n", "  # leakcheck: ignore[LC101] fine here\n"), [], ""),
        ("# leakcheck: ignore[fit-before-split]\n" + LEAK, [], ""),
        ("X = StandardScaler(\n).fit_transform(\n    X\n)  # leakcheck: ignore[LC1]\n", [], ""),
        ("# leakcheck: ignore-file[LC101]\npass\n" + LEAK, [], ""),
        (LEAK.replace("\n", "  # leakcheck: ignore[LC102]\n"), ["LC101"], "silences nothing"),
        (LEAK.replace("\n", "  # leakcheck: ignore[LC110]\n"), ["LC101"], "did you mean"),
        (LEAK.replace("\n", "; s = '# leakcheck: ignore[LC101]'\n"), ["LC101"], ""),
        (LEAK.replace("\n", "  # noqa: LC101\n"), ["LC101"], ""),
    ],
)
def test_suppression(leak, found, notice):
    report = leakcheck.check_source(notebook(IMPORTS + LOAD, leak, SCORE), "a.ipynb")
    assert codes(report) == found
    assert [notice in each for each in report.notices] == [True] * bool(notice)
