"""`--fix` and `--diff`, as users run them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write

from leakcheck.errors import Unreadable
from leakcheck.workspace import atomic

MOVED = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
scaler = StandardScaler()
X_train = scaler.fit_transform(X_train){}
X_test = scaler.transform(X_test)
print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))
"""
FIXED = IMPORTS + LOAD + MOVED.format("")
HELPER = IMPORTS + "def scaled(table):\n    return StandardScaler().fit_transform(table)\n"
CALLER = IMPORTS + "from helper import scaled\n" + LOAD + "X = scaled(X)\n" + SCORE


def test_a_step_moves_with_its_comment():
    result = run(write("a.py", IMPORTS + LOAD + LEAK.replace("\n", "  # same units\n") + SCORE), "--fix")
    assert (result.returncode, result.stderr) == (0, "Fixed 1 finding in a.py (LC101).\n")
    assert Path("a.py").read_text() == IMPORTS + LOAD + MOVED.format("  # same units")


def test_comments_inside_a_replaced_call_stay():
    draw = 'more = resample(\n    df[df["t"] == 1],  # the rare class\n    n_samples=90,  # enough\n)\n'
    code = f'{IMPORTS}import pandas as pd\nfrom sklearn.utils import resample\ndf = pd.read_csv("a.csv")\n{draw}'
    code += f'df = pd.concat([df[df["t"] == 0], more])\nX, y = df.drop(columns="t"), df["t"]\n{SCORE}'
    assert run(write("a.py", code), "--fix").returncode == 0
    assert "# the rare class\n# enough\n" in Path("a.py").read_text()


def test_what_is_left_gets_a_reason_and_advice():
    code = "from sklearn.manifold import TSNE\n" + LEAKY.replace("StandardScaler()", "TSNE()")
    result = run(write("a.py", code), "--fix")
    assert (Path("a.py").read_text(), result.returncode) == (code, 1)
    assert "Not fixed: a.py:7: LC101: TSNE can't transform rows that it wasn't fitted on. By hand:" in result.stderr


def test_unsafe_fixes_are_offered_and_shown():
    sweep = "scores = [LogisticRegression(C=c).fit(X_train, y_train).score(X_test, y_test) for c in range(1, 9)]\n"
    write("a.py", f"import numpy as np\n{IMPORTS}{LOAD}{SCORE}{sweep}best = np.argmax(scores)\n")
    plain, unsafe = run("a.py", "--diff"), run("a.py", "--diff", "--unsafe-fixes")
    assert (plain.stdout, "`--unsafe-fixes` may repair 1 more finding" in plain.stderr) == ("", True)
    assert "+X_fit, X_val, y_fit, y_val = train_test_split(X_train, y_train" in unsafe.stdout


def test_mode_encoding_line_ends_and_links_stay():
    head, tail = b"# coding: latin-1\r\ntry: pass\r\nexcept Exception : pass  # caf\xe9\r\n", b"  \r\n"
    os.chmod(write("real.py", head + LEAKY.replace("\n", "\r\n").encode() + tail), 0o751)
    os.symlink("real.py", "a.py")
    assert run("a.py", "--fix", "--no-cache").returncode == 0
    assert Path("real.py").read_bytes() == head + FIXED.replace("\n", "\r\n").encode() + tail
    assert (os.stat("real.py").st_mode & 0o777, sorted(os.listdir())) == (0o751, ["a.py", "real.py"])
    assert os.path.islink("a.py")


def test_hard_links_stay():
    os.link(write("a.py", LEAKY), "other name")
    assert run("a.py", "--fix").returncode == 0
    assert (Path("other name").read_text(), os.path.samefile("a.py", "other name")) == (FIXED, True)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_stays():
    os.chown(write("a.py", LEAKY), 1234, 5678)
    assert run("a.py", "--fix").returncode == 0
    assert (Path("a.py").read_text(), os.stat("a.py").st_uid, os.stat("a.py").st_gid) == (FIXED, 1234, 5678)


def test_notebook_keeps_everything_but_the_edited_lines():
    original = next(FIXTURES.glob("cases/**/stored-outputs-must-survive-fix.ipynb")).read_text()
    result = run(write("a.ipynb", original), "--fix")
    assert (result.returncode, "stale" in result.stderr) == (0, True)
    before, after = (json.loads(text, parse_float=str) for text in (original, Path("a.ipynb").read_text()))
    assert before != after
    for cell in before["cells"] + after["cells"]:
        del cell["source"]
    assert before == after


def test_magics_and_indented_cells_stay_where_they_are():
    fill = '%%time\nX["a"] = X["a"].fillna(X["a"].mean())'
    load = 'import pandas as pd\nX = pd.read_csv("a.csv")\ny = X.pop("t")'
    scale = "  X = StandardScaler().fit_transform(X)\n  print(X)"
    assert run(write("a.ipynb", notebook(IMPORTS + load, fill, scale, SCORE)), "--fix").returncode == 0
    cells = ["".join(cell["source"]) for cell in json.loads(Path("a.ipynb").read_text())["cells"]]
    assert cells[1].startswith("%%time\nimport numpy as np\n# The rows")
    assert cells[2] == "  X = StandardScaler().fit(X.iloc[train_rows]).transform(X)\n  print(X)"


def test_marimo_cells_get_their_imports_and_never_share_a_name():
    def cells(*texts):
        bodies = ("".join(f"    {line}\n" for line in text.splitlines()) for text in texts)
        return "import marimo\n\napp = marimo.App()\n" + "".join(f"\n\n@app.cell\ndef _():\n{each}" for each in bodies)

    start = IMPORTS + LOAD, "Z = StandardScaler().fit_transform(X)\nprint(Z)"
    score = SCORE.replace("split(X", "split(Z")
    assert run(write("a.py", cells(*start, score)), "--fix").returncode == 0
    assert "def _():\n    import numpy as np\n" in Path("a.py").read_text()
    twice = cells(*start, score, score.replace("_t", "_u").replace("train_uest", "train_test").replace("=0", "=1"))
    assert "marimo's rules" in run(write("b.py", twice), "--fix", "--select", "LC101").stderr
    assert Path("b.py").read_text() == twice


def test_diff_writes_nothing_and_applies_as_a_patch():
    result = run(write("a.py", LEAKY), "--diff")
    assert (result.returncode, Path("a.py").read_text()) == (1, LEAKY)
    subprocess.run(["git", "apply", "-p0"], input=result.stdout, text=True, check=True)
    assert Path("a.py").read_text() == FIXED


def test_standard_input_is_fixed_to_standard_output():
    assert run("--fix", "--stdin-filename", "a.py", input=LEAKY).stdout == FIXED


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ([LEAKY], ["--ignore", "LC101"]),
        ([LEAKY.replace("(X)\n", "(X)  # leakcheck: ignore[LC101]\n")], []),
        ([IMPORTS + LOAD + LEAK, "m.fit(X", SCORE], []),
    ],
    ids=["ignored", "suppressed", "partly unread"],
)
def test_left_alone(cells, options):
    run(write("a.ipynb", notebook(*cells)), "--fix", *options)
    assert Path("a.ipynb").read_text() == notebook(*cells)


def test_a_helper_serves_two_programs_and_its_other_callers():
    files = {"helper.py": HELPER, "one.py": CALLER, "two.py": CALLER.replace("=0", "=5")}
    files["serve.py"] = "from helper import scaled\nprint(scaled([[1], [3]]).tolist())\n"
    for name, text in files.items():
        write(name, text)
    assert run(".", "--fix").returncode == 0
    assert Path("helper.py").read_text().count("fit_rows") == 2
    script = "import one, two, serve"
    lines = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert (len(lines), lines[-1]) == (3, "[[-1.0], [1.0]]")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_repairs_are_the_same_with_any_workers(method):
    """`late.py` reads the helper after its edit, although its own leak lies elsewhere."""
    late = LEAKY.replace(LOAD, f"from helper import same\n{LOAD}y = same(y)\n")
    files = {"helper.py": HELPER + "def same(labels):\n    return labels\n", "one.py": CALLER, "two.py": CALLER}
    for name, text in (files | {"late.py": late, "z.ipynb": notebook(LEAKY), "a.py": LEAKY}).items():
        write(name, text)
    alone = run("--diff", env={"LEAKCHECK_WORKERS": "1"})
    assert (alone.stdout.count("+++ "), "Not fixed" in alone.stderr) == (6, False)
    shared = run("--diff", env={"LEAKCHECK_WORKERS": "3"}, start_method=method)
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)


def test_a_repair_over_several_files_is_written_whole_or_not_at_all():
    write("helper.py", HELPER), write("apart.py", LEAKY), os.chmod(write("main.py", CALLER), 0o444)
    result = run(".", "--fix")
    assert (result.returncode, "main.py is read-only" in result.stderr) == (2, True)
    assert [Path(name).read_text() for name in ("helper.py", "main.py", "apart.py")] == [HELPER, CALLER, FIXED]


def test_a_failed_write_undoes_the_earlier_ones(monkeypatch):
    def replace(source, target, original=os.replace):
        if target.endswith("b"):
            raise OSError(28, "No space left on device")
        original(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(Unreadable, match="b can't be written: No space left"):
        atomic.replace_all({write(name, "old"): (b"old", b"new") for name in "ab"})
    assert {name: Path(name).read_text() for name in os.listdir()} == {"a": "old", "b": "old"}


def test_a_file_that_changed_meanwhile_is_not_overwritten():
    with pytest.raises(Unreadable, match="changed while"):
        atomic.replace_all({write("a", "newer"): (b"old", b"new")})
    assert Path("a").read_text() == "newer"


def test_a_stage_that_saves_its_table_gets_the_split_of_the_stage_that_loads_it():
    load = "import pandas as pd\nfrom sklearn.datasets import load_wine\ndf = load_wine(as_frame=True).frame\n"
    prepare = 'df = df[df["ash"] > 2]\ndf["hue"] = df["hue"] - df["hue"].mean()\ndf.to_csv("ready.csv", index=False)\n'
    train = f'import pandas as pd\n{IMPORTS}X = pd.read_csv("ready.csv")\ny = X.pop("target")\n{SCORE}'
    write("prepare.py", load + prepare), write("train.py", train + 'print(abs(X_train["hue"].mean()) < 1e-9)\n')
    assert run(".", "--fix").returncode == 0
    done = subprocess.run([sys.executable, "-c", "import prepare, train"], capture_output=True, text=True, check=True)
    assert done.stdout.split()[-1] == "True"


PLUGIN = '''"""A split ignores the order of time."""

from leakcheck.lint.leak import Leak

REMEDY = "split-by-time"


def check(graph):
    for score in graph.held_out_scores:
        if score.division.at_random:
            yield Leak(score.division.site, "warning", "it is random", "don't", cause=score.division, score=score)
'''


def test_a_plugin_names_a_remedy():
    write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    write("site/acme-1.dist-info/entry_points.txt", "[leakcheck.rules]\nacme = acme_rules\n")
    write("site/acme_rules/__init__.py", ""), write("site/acme_rules/ac001_random_split.py", PLUGIN)
    write("pyproject.toml", '[tool.leakcheck]\nplugins = ["acme"]\n')
    result = run(write("a.py", IMPORTS + LOAD + SCORE), "--fix", "--unsafe-fixes", env={"PYTHONPATH": "site"})
    assert (result.returncode, result.stderr) == (0, "Fixed 1 finding in a.py (AC001).\n")
    assert "train_test_split(X, y, shuffle=False)" in Path("a.py").read_text()


def test_python_2_is_checked_and_left_as_it_is():
    code = IMPORTS + LOAD + LEAK + "print 'print me', X.shape,  # print it\n" + SCORE.replace("print(", "print 1 * (")
    result = run(write("a.py", code), "--fix")
    assert (result.returncode, Path("a.py").read_text()) == (1, code)
    assert "a.py:6:5" in result.stdout
    assert "the code is in Python 2" in result.stdout + result.stderr
