"""The wheel, the hook and the action, as others install them. These tests need a package index."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from support import CLEAN, FIXTURES, LEAKY, ROOT, notebook, write

import leakcheck

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def shell(*command, cwd=None, env=None, check=True):
    result = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def commit(folder):
    for command in "init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm first":
        shell("git", *command.split(), cwd=folder)


@pytest.fixture
def clone(tmp_path):
    ignored = shutil.ignore_patterns(".git", ".venv", "*_cache", "__pycache__", "*.egg-info", "build", "tests")
    return shutil.copytree(ROOT, tmp_path / "clone", ignore=ignored)


def test_wheel_holds_everything_and_runs_outside_the_checkout(clone, tmp_path):
    shell(sys.executable, "-m", "pip", "wheel", "--no-deps", "-q", clone)
    with zipfile.ZipFile(next(tmp_path.glob("leakcheck_lint-*.whl"))) as wheel:
        wheel.extractall("site")
        names = set(wheel.namelist())
    own = {path.relative_to(clone).as_posix() for path in clone.glob("leakcheck/**/*") if path.is_file()}
    assert own | {"leakcheck/rules/lc101_fit_before_split.py"} <= names
    assert not any(name.startswith("rules/") for name in names)
    command, installed = [sys.executable, "-m", "leakcheck"], {"PYTHONPATH": "site"}
    assert shell(*command, "--version", env=installed).stdout == f"leakcheck {leakcheck.__version__}\n"
    assert "LC101" in shell(*command, write("a.py", LEAKY), "--output-format=html", env=installed, check=False).stdout


def test_hooks_with_the_real_pre_commit(clone, tmp_path):
    commit(clone)
    revision = shell("git", "rev-parse", "HEAD", cwd=clone).stdout.strip()
    hooks = "[{id: leakcheck}, {id: leakcheck-fix, stages: [manual]}]"
    write("team/.pre-commit-config.yaml", f"repos: [{{repo: '{clone}', rev: '{revision}', hooks: {hooks}}}]\n")
    shutil.copytree(FIXTURES / "baseline" / "pipeline", "team/pipeline")
    files = {"a.py": LEAKY, "b.ipynb": notebook(LEAKY), "c.qmd": f"```{{python}}\n{LEAKY}```\n", "d.txt": "("}
    for name, content in (files | {"README.md": f"```python\n{LEAKY}```\n"}).items():
        write(f"team/{name}", content)
    commit("team")

    def hook(*arguments):
        command = sys.executable, "-m", "pre_commit", "run", *arguments
        return shell(*command, cwd="team", env={"PRE_COMMIT_HOME": str(tmp_path / "home")}, check=False)

    helper = hook("--files", "pipeline/features.py")
    assert (helper.returncode, "error[LC101]" in helper.stdout) == (1, True), helper.stdout
    shell("git", "rm", "-rq", "pipeline", cwd="team")
    failing = hook("--all-files")
    assert (failing.returncode, "3 warnings in 3 files" in failing.stdout) == (1, True), failing.stdout
    assert "files were modified" in hook("leakcheck-fix", "--all-files", "--hook-stage", "manual").stdout
    assert hook("--all-files").returncode == 0


def action(step, cwd=None, **variables):
    script = next(each["run"] for each in ACTION["runs"]["steps"] if each.get("name") == step)
    return shell("bash", "-eo", "pipefail", "-c", script, cwd=cwd, env=variables, check=False)


def check_by_action(cwd=None, **inputs):
    command = write(Path("bin/leakcheck").absolute(), f'#!/bin/sh\nexec "{sys.executable}" -m leakcheck "$@"\n')
    os.chmod(command, 0o755)
    defaults = {"LEAKCHECK": command, "GITHUB_STEP_SUMMARY": "summary.md", "PATHS": ".", "ARGS": "", "SINCE": ""}
    return action("Check", cwd, **defaults | inputs)


def test_action_annotates_and_writes_a_summary():
    paths = "\n".join([write("a b.py", LEAKY), write("$(touch x).py", CLEAN), ""])
    result = check_by_action(PATHS=paths, ARGS="--select LC1")
    assert (result.returncode, "file=a b.py,line=6" in result.stdout, os.path.exists("x")) == (1, True, False)
    assert "    1 warning in 2 files; 2 evaluations followed." in Path("summary.md").read_text()


@pytest.mark.parametrize("by_name", [False, True])
def test_action_fetches_the_base_of_a_pull_request(git, tmp_path, by_name):
    for branch, name in ("base", "old.py"), ("change", "new.py"):
        git("checkout", "-b", branch)
        git("add", write(name, LEAKY))
        git("commit", "-m", name)
    git("clone", "--depth=1", tmp_path.as_uri(), "runner")
    result = check_by_action("runner", SINCE="origin/base" if by_name else git("rev-parse", "base").strip())
    assert (result.returncode, "new.py" in result.stdout, "old.py" in result.stdout) == (1, True, False), result.stderr


@pytest.mark.parametrize(("system", "scripts"), [("Linux", "bin"), ("Windows", "Scripts")])
def test_action_finds_the_scripts_of_each_system(system, scripts):
    os.chmod(write(f"temp/leakcheck/{scripts}/python", '#!/bin/sh\necho "$@"\n'), 0o755)
    variables = {"RUNNER_OS": system, "RUNNER_TEMP": "temp", "GITHUB_OUTPUT": "output", "GITHUB_ACTION_PATH": "here"}
    assert action("Install leakcheck", PYTHON="true", **variables).stdout == "-m pip install --quiet here\n"
    assert Path("output").read_text() == f"command=temp/leakcheck/{scripts}/leakcheck\n"
