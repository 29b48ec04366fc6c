"""The wheel, the hook and the action, as others install them. These tests need a package index."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import CLEAN, LEAKY, ROOT, notebook, write

import leakcheck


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
    for name, content in {"a.py": LEAKY, "b.ipynb": notebook(LEAKY), "c.py": CLEAN, "d.txt": "("}.items():
        write(f"team/{name}", content)
    commit("team")

    def hook(*arguments):
        command = sys.executable, "-m", "pre_commit", "run", "--all-files", *arguments
        return shell(*command, cwd="team", env={"PRE_COMMIT_HOME": str(tmp_path / "home")}, check=False)

    failing = hook()
    assert (failing.returncode, "2 warnings in 3 files" in failing.stdout) == (1, True), failing.stdout
    assert "files were modified" in hook("leakcheck-fix", "--hook-stage", "manual").stdout
    assert hook().returncode == 0


def test_action_annotates_and_writes_a_summary(tmp_path):
    import yaml

    os.makedirs("temp/leakcheck/bin")
    os.chmod(write("temp/leakcheck/bin/leakcheck", f'#!/bin/sh\nexec "{sys.executable}" -m leakcheck "$@"\n'), 0o755)
    paths = "\n".join([write("a b.py", LEAKY), write("$(touch x).py", CLEAN), ""])
    variables = {"RUNNER_TEMP": "temp", "GITHUB_STEP_SUMMARY": "summary.md", "PATHS": paths, "ARGS": "--select LC1"}
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    result = shell("bash", "-eo", "pipefail", "-c", script, env=variables, check=False)
    assert (result.returncode, "file=a b.py,line=6" in result.stdout, os.path.exists("x")) == (1, True, False)
    assert "    1 warning in 2 files." in Path("summary.md").read_text()
