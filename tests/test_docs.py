"""The commands and examples in the docs work."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
import tomllib

import pytest
import yaml
from support import FIXTURES, IMPORTS, LOAD, ROOT, run, write

import leakcheck
from leakcheck.cli import commands
from leakcheck.settings import TYPES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, *names):
    pages = [page for page in PAGES if not names or page.name in names]
    return [b for page in pages for b in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.fixture(autouse=True)
def _with_the_demo(_in_empty_folder):
    shutil.copy(FIXTURES / "churn.ipynb", ".")


@pytest.mark.parametrize("block", blocks("console"), ids=lambda block: block.partition("\n")[0])
def test_command(block):
    environment = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    for step in block.removeprefix("$ ").split("\n$ "):
        command, _, shown = step.partition("\n")
        result = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        assert result.returncode in (0, 1), result.stderr
        assert result.stdout.strip() == shown.strip() or not shown


def test_api_example(capfd):
    exec(blocks("python", "api.md")[0], {})
    assert capfd.readouterr() == ("", "")


def test_plugin_example():
    points = tomllib.loads(blocks("toml", "api.md")[0])["project"]["entry-points"]
    [(group, entries)] = points.items()
    write("site/acme-1.dist-info/METADATA", "Name: acme\nVersion: 1\n")
    write("site/acme-1.dist-info/entry_points.txt", f"[{group}]\nacme = {entries['acme']}\n")
    write("site/acme_rules/__init__.py", "")
    write("site/acme_rules/ac001_accuracy_on_test.py", blocks("python", "api.md")[1])
    write("pyproject.toml", '[tool.leakcheck]\nplugins = ["acme"]\n')
    code = f"{IMPORTS}{LOAD}a, b, c, d = train_test_split(X, y)\naccuracy_score(d, Ridge().fit(a, c).predict(b))\n"
    assert "warning[AC001] accuracy-on-test: `b` is" in run(write("a.py", code), env={"PYTHONPATH": "site"}).stdout


def test_settings_example_is_valid_and_names_every_key():
    [example] = blocks("toml", "settings.md")
    write("pyproject.toml", example)
    assert leakcheck.check(".").exit_status == 1
    assert [key for key in TYPES if f"{key} = " not in example] == []


def test_json_example_has_the_real_keys():
    example, real = json.loads(blocks("json")[0]), leakcheck.check(".").as_json()
    assert (example.keys(), example["findings"][0].keys()) == (real.keys(), real["findings"][0].keys())


def test_recipes_name_real_hooks_and_inputs():
    hooks, workflow, gitlab = map(yaml.safe_load, blocks("yaml", "ci.md"))
    assert hooks["repos"][0]["hooks"][0]["id"] == yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0]["id"]
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    assert workflow["jobs"]["leakcheck"]["steps"][1]["with"].keys() <= inputs.keys()
    assert json.loads(run(*gitlab["leakcheck"]["script"][1].partition(" >")[0].split()[1:]).stdout)


@pytest.mark.parametrize(("command", "page"), [("check", "settings.md"), ("audit", "audit.md")])
def test_every_option_is_documented(command, page):
    text = (ROOT / "docs" / page).read_text()
    options = [option.opts for option in commands.commands[command].params if option.opts[0].startswith("-")]
    assert [names for names in options if not any(f"`{name}" in text for name in names)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./]+)[#)]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
