"""Time whole leakcheck processes on a folder, in turn with other linters, and report ratios and peak memory.

python tests/benchmarks/speed.py FOLDER [--peers ENVIRONMENT] [--runs N]
python tests/benchmarks/speed.py --repositories FOLDER...

The second form compares the CPU time on each repository with that of parsing its scripts with libcst. The peers are
installed into ENVIRONMENT from the package index if they aren't there. No checked code is run.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path
from statistics import median

PEERS = ["mlguard-lint==0.1.1", "waldean==0.6.0"]
LEAKCHECK = Path(sysconfig.get_path("scripts"), "leakcheck")
PLAIN_SCRIPT = "import os\n\n\n" + "def size_{n}(path):\n    return os.path.getsize(path) + {n}\n\n\n" * 30
BLOCK = """\
df{n} = pd.read_csv("{n}.csv")
df{n}["a"] = df{n}["a"].fillna(df{n}["a"].mean())
X, y = df{n}.drop(columns="label"), df{n}["label"]
X_train, X_test, y_train, y_test = train_test_split(X, y)
print(accuracy_score(y_test, LogisticRegression().fit(X_train, y_train).predict(X_test)))
"""
HEAD = """\
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
"""


PARSE = """\
import contextlib, gc, pathlib, sys, libcst
from leakcheck.workspace import discover, magics, source
gc.disable()
for path in discover.walk(sys.argv[1], lambda path: False, (".py", ".ipynb")):
    with contextlib.suppress(Exception):
        for cell in source.read(path).cells:
            with contextlib.suppress(Exception):
                libcst.parse_module(magics.mask(cell.text, is_cell=cell.number is not None).code)
"""


def once(command, *, cpu=False):
    """Seconds, and the peak megabytes of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - start
    return seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)


def compare(title, commands, runs):
    """The commands take turns, after a round that fills the caches. Ratios are to the first one."""
    rounds = [[once(command) for command in commands.values()] for _ in range(runs + 1)][1:]
    medians = [median(seconds for seconds, _ in results) for results in zip(*rounds, strict=True)]
    print(title)
    for name, seconds, (_, megabytes) in zip(commands, medians, rounds[-1], strict=True):
        print(f"  {name:28}{seconds:8.3f} s{seconds / medians[0]:8.2f}x{megabytes:7.0f} MB", flush=True)


def check(path, *options):
    return [LEAKCHECK, path, "--no-cache", *options]


def against_peers(path, peers):
    return {
        "leakcheck": check(path),
        "leakcheck, cached": [LEAKCHECK, path],
        "leakcheck --diff": check(path, "--diff"),
        "leakcheck.check()": [sys.executable, "-c", f"import leakcheck; leakcheck.check({str(path)!r})"],
        "mlguard-lint": [peers / "bin" / "mlguard-lint", path],
        "waldean": [peers / "bin" / "waldean", "check", path],
    }


def time_cells(count=200):
    from leakcheck.jupyter import Session

    session, times = Session(), []
    cells = [HEAD, *(line for n in range(count) for line in BLOCK.format(n=n).splitlines())][:count]
    for number, cell in enumerate(cells, 1):
        start = time.perf_counter()
        session.add(number, cell)
        times.append(1000 * (time.perf_counter() - start))
    print(f"Jupyter, {count} cells with {len(session.findings)} leaks")
    print(f"  median {median(times):.1f} ms, slowest {max(times):.1f} ms, of the last ten {max(times[-10:]):.1f} ms")


def chained_notebook(cells):
    """Each cell makes a feature from the one before."""
    steps = [f'df["f{n + 1}"] = df["f{n}"] - df["f{n}"].mean()' for n in range(cells)]
    sources = [HEAD, 'df = pd.read_csv("a.csv")', *steps, "\n".join(BLOCK.format(n="").splitlines()[2:])]
    path = Path(f"chain{cells}.ipynb")
    listed = [{"cell_type": "code", "source": source} for source in sources]
    path.write_text(json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": listed}))
    return path


def repositories(folders, runs):
    print(f"{'':44}{'parse':>8}{'check':>8}{'ratio':>7}{'MB':>6}")
    for folder in folders:
        parse = min(once([sys.executable, "-c", PARSE, folder], cpu=True)[0] for _ in range(runs))
        seconds, megabytes = min(once(check(folder), cpu=True) for _ in range(runs))
        print(f"{folder.name:44}{parse:8.1f}{seconds:8.1f}{seconds / parse:7.1f}{megabytes:6.0f}", flush=True)


def main(folder, peers, runs):
    if not (peers / "bin" / "waldean").exists():
        venv.create(peers, with_pip=True)
        subprocess.run([peers / "bin" / "pip", "install", "-q", *PEERS], check=True)
    shutil.copytree(folder, "once")
    notebooks = sorted(Path("once").rglob("*.ipynb"), key=lambda path: path.stat().st_size)
    compare("The folder", against_peers("once", peers), runs)
    if notebooks:
        commands = against_peers(notebooks[len(notebooks) // 2], peers)
        commands["import libcst"] = [sys.executable, "-c", "import libcst"]
        compare("Its notebook of median size", commands, 5 * runs)
    for copy in range(10):
        shutil.copytree("once", f"tenfold/{copy}", copy_function=os.link)
    compare("Ten times the files", {"once": check("once"), "tenfold": check("tenfold")}, runs)
    for blocks in 200, 2000:
        Path(f"long{blocks}.py").write_text(HEAD + "".join(BLOCK.format(n=n) for n in range(blocks)))
    compare("A longer file", {"1,000 lines": check("long200.py"), "10,000 lines": check("long2000.py")}, runs)
    compare("Chained feature cells", {f"{n:,} cells": check(chained_notebook(n)) for n in (200, 2000)}, runs)
    for n in range(5000):
        Path(f"plain/{n // 50}").mkdir(parents=True, exist_ok=True)
        Path(f"plain/{n // 50}/module{n}.py").write_text(PLAIN_SCRIPT.format(n=n))
    compare("5,000 scripts with no machine learning", {"leakcheck": check("plain")}, runs)
    time_cells()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--repositories", type=Path, nargs="+", default=[])
    parser.add_argument("--peers", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if options.repositories:
        sys.exit(repositories(options.repositories, options.runs))
    with tempfile.TemporaryDirectory() as scratch:
        paths = options.folder.resolve(), (options.peers or Path(scratch, "peers")).resolve()
        os.chdir(scratch)
        main(*paths, options.runs)
