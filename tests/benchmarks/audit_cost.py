"""Time the audit against a plain run of each file. This RUNS the files.

python tests/benchmarks/audit_cost.py FILE...
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from leakcheck.audit import environment
from leakcheck.workspace import magics, source

PLAIN = """
import json, sys
namespace = {"__name__": "__main__", "display": print}
for cell in json.load(sys.stdin):
    try:
        exec(cell, namespace)
    except Exception:
        pass
"""


def plain_seconds(path):
    """The cells one after another in a bare interpreter, with no kernel to start and no figure rendered."""
    cells = [magics.mask(cell.text).code for cell in source.read(str(path)).cells]
    variables = {key: value for key, value in environment.variables(1).items() if key not in environment.THREAD_LIMITS}
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(path.parent, Path(scratch, "copy"))
        start = time.perf_counter()
        command = [sys.executable, "-c", PLAIN]
        subprocess.run(command, input=json.dumps(cells).encode(), cwd=folder, env=variables, capture_output=True)
        return time.perf_counter() - start


def audit_seconds(path):
    """Until the first line of output, which holds the first pair of scores, and until the end."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "leakcheck", "audit", path, "--python", sys.executable]
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            process.stdout.readline()
            first = time.perf_counter() - start
            process.stdout.read()
        return first, time.perf_counter() - start


def main(paths):
    ratios = []
    print(f"{'':40}{'plain':>9}{'first pair':>12}{'whole':>8}")
    for path in paths:
        plain = min(plain_seconds(path) for _ in range(2))
        ratios.append([seconds / plain for seconds in audit_seconds(path)])
        print(f"{path.name[:38]:40}{plain:7.1f} s{ratios[-1][0]:11.1f}x{ratios[-1][1]:7.1f}x", flush=True)
    first, whole = map(median, zip(*ratios, strict=True))
    print(f"{'median':49}{first:11.1f}x{whole:7.1f}x")


if __name__ == "__main__":
    main([Path(argument).resolve() for argument in sys.argv[1:]])
