"""The audit leaves the user's files and machine as they were."""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import sysconfig
import time
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write

import leakcheck
from leakcheck.audit.environment import interpreter
from leakcheck.audit.probe import guards
from leakcheck.audit.probe.mirror import MAX_COPIED_BYTES

IS_LINUX = sys.platform == "linux"


def audit(path, **options):
    return leakcheck.audit_file(path, repeats=0, **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


WRITES = """
import compression.zstd, glob, io, os, pathlib, shutil, sqlite3, tempfile
import joblib, matplotlib.pyplot as plt, numpy as np, pandas as pd
import helper
for base in "..", "../link", OUTSIDE, os.path.dirname(os.getcwd()), HOME:
    data = pathlib.Path(base, "data")
    assert (data / "big.txt").stat().st_size > 10**6
    with open(data / "big.txt", "a") as file:
        file.write("more")
    assert (data / "big.txt").read_text().endswith("more")
    pd.DataFrame({"a": [7]}).to_csv(data / "table.csv")
    assert pd.read_csv(data / "table.csv").a[0] == 7
    os.makedirs(data / "new" / "deep", exist_ok=True)
    np.save(data / "new" / "deep" / "x.npy", [1])
    np.arange(3).tofile(data / "raw")
    joblib.dump(2, data / "new" / "model")
    os.rename(data / "new" / "model", data / "moved")
    assert joblib.load(data / "moved") == 2 and glob.glob(f"{data}/new/*/*.npy") and "moved" in os.listdir(data)
    shutil.copy(data / "table.csv", data / "copy.csv")
    (data / "table.csv").copy(data / "again.csv", preserve_metadata=True).move_into(data / "new")
    (data / "keep").copy(data / "kept").move(data / "new" / "kept")
    assert all(each.info.exists() for each in (data / "new").iterdir()) and (data / "new/kept/a/deep.txt").read_text()
    shutil.rmtree(data / "new" / "kept")
    with compression.zstd.open(data / "packed.zst", "wb") as file:
        file.write(b"1")
    assert not hasattr(os, "statx") or os.statx(data / "packed.zst", os.STATX_SIZE).stx_size
    os.chmod(data / "table.csv", 0o600)
    plt.plot([1]); plt.savefig(data / "plot.svg"); plt.show()
    shutil.rmtree(data / "old", ignore_errors=True)
    (data / "gone.txt").unlink(missing_ok=True)
    assert not (data / "old").exists() and not (data / "gone.txt").exists()
    with sqlite3.connect(data / "store.db") as database:
        database.execute("insert into t values (2)")
    assert len(sqlite3.connect(f"file:{data}/store.db?mode=ro", uri=True).execute("select * from t").fetchall()) > 1
with tempfile.TemporaryDirectory() as scratch:
    pathlib.Path(scratch, "a").touch()
assert any("deep.txt" in files for _, _, files in os.walk(".."))
os.system("touch shell")
try:
    io.FileIO(OUTSIDE + "/data/big.txt", "w")
except PermissionError:
    pass
"""


def test_writes_are_redirected_and_read_back(tmp_path):
    for base in "project", "outside":
        write(f"{base}/data/big.txt", "x" * (MAX_COPIED_BYTES + 1))
        for name in "table.csv", "gone.txt", "old/a/b.txt", "keep/a/deep.txt":
            write(f"{base}/data/{name}", "old")
        sqlite3.connect(f"{base}/data/store.db").executescript(
            "create table t (a); insert into t values (1)"
        ).connection.close()
    os.symlink(tmp_path / "outside", "project/link")
    write("project/notebooks/helper.py", "")
    places = f"OUTSIDE, HOME = {str(tmp_path / 'outside')!r}, {str(tmp_path / 'project')!r}"
    path = write(
        "project/notebooks/a.ipynb", notebook(places + WRITES, "!rm -r ../data --token secret\n%pip install x", LEAKY)
    )
    before = contents(tmp_path)
    result = audit(path)
    assert (result.failures, len(result.scores)) == ([], 1)
    assert result.not_run == ["cell 2:1: !rm ...", "cell 2:2: %pip install ...", "touch ..."]
    assert contents(tmp_path) == before


NATIVE = {
    "xgboost": "m = xgboost.XGBRegressor(n_estimators=1).fit([[0], [1]], [0, 1]); m.save_model(P); m.load_model(P)",
    "lightgbm": "m = lightgbm.LGBMRegressor().fit([[0], [1]], [0, 1])\n"
    "m.booster_.save_model(P); lightgbm.Booster(model_file=P)",
    "pyarrow": "import pyarrow.parquet as q, pandas as pd; q.write_table(pyarrow.table({'a': [1]}), P)\n"
    "pd.read_parquet(P).to_parquet(P); pd.read_parquet(P).to_feather(P); pd.read_feather(P)",
    "h5py": "f = h5py.File(P, 'w'); f['a'] = [1]; f.close(); assert 'a' in h5py.File(P)",
    "catboost": "m = catboost.CatBoostRegressor(2).fit([[0], [1]], [0, 1]); m.save_model(P); m.load_model(P)",
    "cv2": "import numpy; assert cv2.imwrite(P + '.png', numpy.ones((2, 2), 'uint8')); cv2.imread(P + '.png').shape",
    "tables": "import pandas as pd; pd.Series([1]).to_hdf(P, key='a', mode='w'); pd.read_hdf(P)",
    "duckdb": "duckdb.connect(P + '.db').sql('create table t (a int)'); duckdb.connect(P + '.db').sql('from t')",
    "torch": "torch.save(torch.ones(1), P); torch.load(P)",
    "polars": "polars.DataFrame({'a': [1]}).write_parquet(P); polars.read_parquet(P)",
}


@pytest.mark.slow
@pytest.mark.parametrize("package", NATIVE)
def test_native_savers_are_redirected(package, tmp_path):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    target = Path(write(tmp_path / "models" / "saved.json", "old"))
    result = audit(write("a.py", f"import {package}\nP = {str(target)!r}\n{NATIVE[package]}\n{LEAKY}"))
    assert (result.failures, len(result.scores)) == ([], 1)
    assert contents(target.parent) == {target: b"old"}


def test_script_behaves_as_under_python():
    checks = '''"""Doc."""
from __future__ import annotations
import os, pickle, sys
class Point:
    x: Undefined
pickle.loads(pickle.dumps(Point()))
assert (__name__, __doc__, sys.argv[1:], os.path.basename(__file__)) == ("__main__", "Doc.", ["--size", "3"], "a.py")
assert os.path.exists("src/a.py") and os.path.exists(os.path.join(os.path.dirname(__file__), "a.py"))
'''
    write("src/a.py", checks + LEAKY + "sys.exit(0)\n1 / 0\n")
    subprocess.run([sys.executable, "src/a.py", "--size", "3"], check=True, capture_output=True)
    result = run("audit", "src/a.py", "--repeats", "0", "--", "--size", "3")
    assert (result.stderr, "accuracy" in result.stdout) == ("", True)


@pytest.mark.parametrize(
    ("failing", "error"),
    [
        ("pass\nname = input()", "it asks for input"),
        ("pass\nimport no_such_package", "the package `no_such_package` is not installed"),
        ("pass\nopen('data/private.csv')\nX = X[:, :2]", "the file `data/private.csv` is missing"),
        ("pass\nprint 1", f"Python {sys.version.split()[0]} can't parse it"),
        ("pass\nX[:, 0] = float('Ada Lovelace')", "ValueError"),
    ],
)
def test_cell_that_fails_in_both_versions_is_named_beside_the_score(failing, error):
    result = audit(write("a.ipynb", notebook(IMPORTS + LOAD, failing, LEAK + SCORE)))
    [failure], [score] = result.failures, result.scores
    assert (failure.cell, failure.line, error in failure.error, score.failed_before) == (2, 2, True, ("cell 2:2",))
    assert "Lovelace" not in str(result.as_json())


def test_drawing_that_fails_ends_its_cell_in_every_run():
    failing = "import matplotlib.pyplot as plt\nplt.savefig('no/such/folder.png')\nX = X[:, :1]"
    results = [audit(write("a.ipynb", notebook(IMPORTS + LOAD, LEAK, cell, SCORE))) for cell in (failing, "pass")]
    assert len({(result.scores[0].as_written, result.scores[0].repaired) for result in results}) == 1


def test_crash_is_one_line():
    result = run("audit", write("a.py", "import os\nos.abort()\n" + LEAKY))
    assert (result.returncode, result.stderr.count("\n"), "was killed" in result.stderr) == (2, 1, True)


def test_projects_environment_is_used_and_needs_no_leakcheck():
    venv.create(".venv", symlinks=True)
    write("a.py", "import only_here\n" + LEAKY)
    assert "`numpy` is not installed" in run("audit", "a.py").stderr
    [packages] = Path(".venv").glob("lib/*/site-packages")
    write(packages / "only_here.py", "import sys\nassert 'leakcheck' not in sys.modules\n")
    write(packages / "libraries.pth", sysconfig.get_path("purelib"))
    assert audit("a.py").failures == []
    assert "only_here" in audit("a.py", python=sys.executable).failures[0].error


def test_an_environment_above_counts_only_inside_a_project(tmp_path, monkeypatch):
    venv.create("venv", symlinks=True)
    write("work/a.py", "")
    monkeypatch.chdir("work")
    assert interpreter(None, "a.py") == sys.executable
    write("../pyproject.toml", "")
    assert interpreter(None, "a.py") == str(tmp_path / "venv" / "bin" / "python")


def is_locked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.mark.parametrize("ending", ["timeout", signal.SIGINT, signal.SIGKILL])
def test_no_process_or_file_is_left(ending, tmp_path):
    """The code's child holds a lock for as long as it lives. On Linux it may even detach itself."""
    (temp := tmp_path / "temp").mkdir()
    lock = write(tmp_path / "lock", "")
    child = f"import fcntl, os, time; fcntl.flock(os.open({lock!r}, 0), fcntl.LOCK_SH); time.sleep(600)"
    write("a.py", f"import subprocess\nsubprocess.run({[sys.executable, '-c', child]}, start_new_session={IS_LINUX})\n")
    arguments = [sys.executable, "-m", "leakcheck", "audit", "a.py", "--timeout", "4" if ending == "timeout" else "600"]
    with subprocess.Popen(arguments, env=os.environ | {"TMPDIR": str(temp)}) as process:
        while ending != "timeout" and process.poll() is None and not is_locked(lock):
            time.sleep(0.05)
        if ending != "timeout":
            process.send_signal(ending)
    assert process.returncode == {"timeout": 2, signal.SIGINT: 130, signal.SIGKILL: -9}[ending]
    for _ in range(200):
        if not (left := [*filter(is_locked, [lock]), *os.listdir(temp)]):
            break
        time.sleep(0.05)
    assert left == []


def test_other_programs_changes_stay_in_the_mirror(tmp_path):
    """By a relative path anywhere; by an absolute one as far as the kernel can be asked to see to it."""
    target = Path(write(tmp_path / "data.csv", "old"))
    commands = ["echo new > data.csv", "chmod 600 data.csv", "echo own > own"]
    commands += [f"chmod 600 {target}"] * (IS_LINUX and os.uname().machine in guards.METADATA_CALLS)
    commands += [f"echo new > {target}", f"rm {target}"] * (guards.landlock_version() >= 3)
    mode, code = target.stat().st_mode, f"import subprocess\nsubprocess.run({'; '.join(commands)!r}, shell=True)\n"
    result = audit(write("a.py", code + "assert open('own').read()\n" + LEAKY))
    assert (result.failures, target.read_text(), os.path.exists("own")) == ([], "old", False)
    assert target.stat().st_mode == mode


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py"], "no such file"), (["broken.py"], "doesn't parse"),
        (["a.py", "--python", "nowhere"], "no interpreter"), (["a.py", "-o", "a.py"], "place of code"),
        (["a.py", "--json", "no/x.json"], "can't be written"), (["a.py", "--python", "false"], "stopped"),
    ],
)  # fmt: skip
def test_bad_request(arguments, message):
    write("a.py", LEAKY)
    write("broken.py", "(")
    result = run("audit", *arguments)
    assert (result.returncode, message in result.stderr, result.stderr.count("\n")) == (2, True, 1)
