"""The guide, and the README's leak across files, do what they say."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, run

GUIDE = (ROOT / "docs" / "guide.md").read_text()


def code_of_the_demo():
    cells = json.loads(Path("churn.ipynb").read_text())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def test_the_guide_leads_from_a_finding_to_a_repaired_program():
    shutil.copy(FIXTURES / "churn.ipynb", ".")
    commands = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines()
    found, _, audited, _, _, checked = results = [run(*shlex.split(command)[1:]) for command in commands]

    assert [result.returncode for result in results[:3]] == [1, 0, 1]
    assert "error[LC201] resample-before-split" in found.stdout
    as_written, repaired = map(float, re.search(r"f1 is ([\d.]+) as written and ([\d.]+) rep", audited.stdout).groups())
    assert (as_written, repaired) == (pytest.approx(0.96, abs=0.02), pytest.approx(0.2, abs=0.1))
    assert "inflated" in audited.stdout
    assert Path("churn.leakcheck.html").exists()
    assert re.search(r"```python\n(.*?)\n```", GUIDE, re.DOTALL)[1] in code_of_the_demo()
    assert checked.returncode == 0
    assert f"`{checked.stdout.strip()}`" in GUIDE

    printed = subprocess.run([sys.executable, "-c", code_of_the_demo()], capture_output=True, text=True, check=True)
    assert float(printed.stdout) == pytest.approx(repaired, abs=0.001)


def test_the_readme_shows_the_real_story_across_files():
    shutil.copytree(FIXTURES / "pipeline", ".", dirs_exist_ok=True)
    assert f"```text\n$ leakcheck\n{run().stdout}```" in (ROOT / "README.md").read_text()
