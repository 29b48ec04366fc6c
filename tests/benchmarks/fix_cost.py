"""Compare the CPU time and peak memory of `--diff` with those of linting, on notebooks with many leaks.

python tests/benchmarks/fix_cost.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support import notebook

IMPORTS = """\
import pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
"""
LOAD = 'X = pd.read_csv("{n}.csv")\ny = X.pop("label")\n'
HOLD_OUT = "a, b, c, d = train_test_split(X, y, random_state=0)\nprint(LogisticRegression().fit(a, c).score(b, d))"
FOLDS = "print(cross_val_score(LogisticRegression(), X, y))"
SCALE, FILL = "X = StandardScaler().fit_transform(X)\n", 'X["a"] = X["a"].fillna(X["a"].mean())\n'
LEAKS = SCALE + HOLD_OUT, FILL + HOLD_OUT, "X, y = SMOTE().fit_resample(X, y)\n" + HOLD_OUT, SCALE + FOLDS, FILL + FOLDS


def cost(*arguments):
    """The least CPU time of three runs, and the peak memory in MB."""
    usages = []
    for _ in range(3):
        command = [sys.executable, "-m", "leakcheck", "--no-cache", *arguments]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        said = process.stderr.read()
        usages.append(os.wait4(process.pid, 0)[2])
    return min(each.ru_utime + each.ru_stime for each in usages), usages[0].ru_maxrss / 1024, said


def main():
    with tempfile.TemporaryDirectory() as folder:
        for count in 25, 100, 400:
            path = Path(folder, "a.ipynb")
            path.write_text(notebook(IMPORTS, *(LOAD.format(n=n) + LEAKS[n % len(LEAKS)] for n in range(count))))
            (lint, _, _), (diff, memory, said) = cost(path), cost(path, "--diff")
            print(f"{count} leaks: lint {lint:.2f} s, --diff {diff:.2f} s ({diff / lint:.1f} times), {memory:.0f} MB")
            print(f"  {said.partition(' in ')[0]}")


if __name__ == "__main__":
    main()
