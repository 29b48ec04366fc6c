"""Repair generated programs, and run each before and after.

python tests/benchmarks/fix_generated.py COUNT [--first SEED] [--python PATH]

`--python` names the environment in which the programs run. It needs no leakcheck, and may have older libraries.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

TESTS = str(Path(__file__).parent.parent)
sys.path.insert(0, TESTS)

import generated  # noqa: E402

from leakcheck.rewrite.planning import plan  # noqa: E402
from leakcheck.settings import SettingsFinder  # noqa: E402

JUDGE = "import generated, json, sys\nfor line in sys.stdin: print(generated.judge(*json.loads(line)), flush=True)"


def repaired(files):
    """The files afterwards, and what became of their findings."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        planned = plan([os.path.join(folder, "main.py")], SettingsFinder({}), wanted=lambda each: each.code < "LC3")
    edited = {os.path.basename(path): raw.decode() for path, raw in planned.draft.contents().items()}
    return files | edited, "declined" if planned.declined else "repaired" if planned.repaired else "not found"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--python", default=sys.executable)
    options, counts = parser.parse_args(), Counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([options.python, "-c", JUDGE], env=os.environ | {"PYTHONPATH": TESTS}, **pipes) as judge:
        for seed in range(options.first, options.first + options.count):
            title, before = generated.generate(seed)
            after, outcome = repaired(before)
            if after != before:
                print(json.dumps([before, after]), file=judge.stdin, flush=True)
                verdict = judge.stdout.readline().strip()
                if verdict != "None" and (outcome, verdict) != ("declined", "it still leaks"):
                    print(f"{seed} ({title}): {verdict}", flush=True)
                    outcome = "broken"
            counts[outcome] += 1
    print(dict(counts))
    return bool(counts["broken"])


if __name__ == "__main__":
    sys.exit(main())
