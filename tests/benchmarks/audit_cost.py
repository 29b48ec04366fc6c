"""Time the audit against a plain run, and compare their memory. This RUNS the files, and needs Linux.

python tests/benchmarks/audit_cost.py            a slow set-up, a million rows, and a folder of 50,000 files
python tests/benchmarks/audit_cost.py FILE...    each file, and the median
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from leakcheck.workspace import magics, source

PLAIN = """
import json, sys
namespace = {"__name__": "__main__", "__file__": sys.argv[1], "display": print}
for cell in json.load(sys.stdin):
    try:
        exec(cell, namespace)
    except Exception:
        pass
"""
LOAD = """\
import time
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
rng = np.random.default_rng(0)
table = pd.DataFrame(rng.normal(size=({rows}, 20))).add_prefix("x")
table["label"] = (table["x0"] + rng.normal(size=len(table)) > 0).astype(int)
time.sleep({seconds})
"""
LEAK = """\
X = StandardScaler().fit_transform(table.drop(columns="label"))
X_train, X_test, y_train, y_test = train_test_split(X, table["label"], random_state=0)
print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))
"""


class Cost(NamedTuple):
    first_line: float
    """Seconds until there is output, which in an audit is the first pair of scores."""
    seconds: float
    megabytes: float
    """The peak of the largest process."""


def measured(command, folder, given=b""):
    with tempfile.TemporaryDirectory() as scratch:
        options = {"cwd": folder, "env": os.environ | {"TMPDIR": scratch, "MPLBACKEND": "Agg"}}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        peaks, start = [0], time.perf_counter()
        with subprocess.Popen([*command, f"{scratch}/report.html"], **options, **pipes) as process:
            watcher = threading.Thread(target=watch_memory, args=(process, scratch.encode(), peaks))
            watcher.start()
            process.stdin.write(given)
            process.stdin.close()
            process.stdout.readline()
            first = time.perf_counter() - start
            process.stdout.read()
        seconds = time.perf_counter() - start
        watcher.join()
    return Cost(first, seconds, max(peaks) / 1024)


def watch_memory(process, mark, peaks):
    """The audit's runs are forks that nothing waits for, so they are found by their command line."""
    while process.poll() is None:
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):
                if mark in (folder / "cmdline").read_bytes():
                    peaks.append(int((folder / "status").read_text().split("VmHWM:")[1].split()[0]))
        time.sleep(0.1)


def plain(path, python):
    """The cells one after another in a bare interpreter, with no kernel to start and no figure rendered."""
    cells = [magics.mask(cell.text, is_cell=cell.number is not None).code for cell in source.read(str(path)).cells]
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(path.parent, Path(scratch, "copy"), ignore=shutil.ignore_patterns("untouched"))
        return measured([python, "-c", PLAIN, path.name], folder, json.dumps(cells).encode())


def compare(path, python=sys.executable):
    own = plain(path, python)
    audit = measured([sys.executable, "-m", "leakcheck", "audit", path, "--python", python, "-o"], path.parent)
    ratios = audit.first_line / own.seconds, audit.seconds / own.seconds, audit.megabytes / own.megabytes
    print(
        f"{path.name[:38]:40}{own.seconds:7.1f} s{own.megabytes:7.0f} MB", *(f"{r:10.1f}x" for r in ratios), flush=True
    )
    return ratios


def made(scratch, name, rows, seconds=0, files=0):
    (folder := Path(scratch, name, "untouched")).mkdir(parents=True)
    for number in range(files):
        (folder / f"{number}.png").touch()
    cells = [{"cell_type": "code", "source": code} for code in (LOAD.format(rows=rows, seconds=seconds), LEAK)]
    (path := folder.parent / f"{name}.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    return path


def main(paths, python):
    print(f"{'':40}{'a plain run':>19}{'first pair':>12}{'whole':>12}{'memory':>12}")
    if paths:
        ratios = [compare(path.resolve(), python) for path in paths]
        print(f"{'median':59}", *(f"{median(each):10.1f}x" for each in zip(*ratios, strict=True)))
        return
    with tempfile.TemporaryDirectory() as scratch:
        compare(made(scratch, "slow set-up", 2_000, seconds=10))
        compare(made(scratch, "million rows", 1_000_000))
        compare(made(scratch, "alone", 2_000))
        compare(made(scratch, "beside 50,000 files", 2_000, files=50_000))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the files")
    main(**vars(parser.parse_args()))
