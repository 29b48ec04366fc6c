"""Count the (file, rule) pairs of LC101 to LC104 and LC201 to LC203 that `--fix` clears, in a copy of a folder.

python tests/benchmarks/fix_coverage.py FOLDER

A pair is cleared if the file has no finding of that rule afterwards. No checked code is run.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path


def pairs(folder, *options):
    command = [sys.executable, "-m", "leakcheck", ".", "--select", "LC1,LC2", "--output-format", "json", "--no-cache"]
    done = subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True, check=False)
    return {(finding["path"], finding["code"]) for finding in json.loads(done.stdout)["findings"]}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(sys.argv[1], Path(scratch, "copy"), symlinks=True, copy_function=shutil.copyfile)
        before, after = pairs(folder), pairs(folder, "--fix")
    every, cleared = (Counter(code for _, code in each) for each in (before, before - after))
    for code in sorted(every):
        print(f"{code}  {cleared[code]} of {every[code]}")
    print(f"{cleared.total()} of {every.total()} ({cleared.total() / every.total():.0%}); {len(after - before)} new")


if __name__ == "__main__":
    main()
