"""One program that lies in two files: a link and its target, or the two halves of a jupytext pair."""

import json
import os
import re
from collections import Counter

from leakcheck.errors import Unreadable
from leakcheck.lint.finding import Finding
from leakcheck.workspace import source
from leakcheck.workspace.projects import nearest

JUPYTEXT_SETTINGS = "jupytext.toml", ".jupytext.toml", "jupytext.yml", "jupytext.yaml", ".jupytext", "pyproject.toml"


def find_copies(findings: list[Finding]) -> list[Finding]:
    """Those that the link's target, or the notebook's text file, has too. Halves that differ keep their own."""
    by_file: dict[str, list[Finding]] = {}
    for finding in findings:
        by_file.setdefault(finding.path, []).append(finding)
    real = {os.path.realpath(path): path for path in sorted(by_file, key=os.path.islink, reverse=True)}
    texts: dict[str, list[str]] = {}
    for path in by_file:
        if not path.lower().endswith(".ipynb"):
            texts.setdefault(_stem(path), []).append(path)
    copies = []
    for path, own in by_file.items():
        originals = {real[os.path.realpath(path)]} - {path}
        if path.lower().endswith(".ipynb"):
            originals.update(text for text in texts.get(_stem(path), ()) if _are_paired(path, text))
        told = Counter((each.code, each.statement) for original in originals for each in by_file[original])
        for finding in own:
            told[finding.code, finding.statement] -= 1
            copies += [finding] * (told[finding.code, finding.statement] >= 0)
    return copies


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _are_paired(notebook: str, text: str) -> bool:
    """A pair's folders differ at most in parts that its formats name, as in `notebooks//ipynb,scripts//py:percent`."""
    words = set(re.split(r"[^\w-]+", _formats(notebook)))
    folders = [
        [part for part in os.path.abspath(path).split(os.sep)[:-1] if part not in words] for path in (notebook, text)
    ]
    return text.rpartition(".")[2] in words and folders[0] == folders[1]


def _formats(notebook: str) -> str:
    import tomllib

    import yaml

    try:
        if formats := json.loads(source.read_bytes(notebook))["metadata"].get("jupytext", {}).get("formats"):
            return str(formats)
        folder = nearest(os.path.dirname(os.path.abspath(notebook)), JUPYTEXT_SETTINGS) or ""
        name = next((name for name in JUPYTEXT_SETTINGS if os.path.isfile(os.path.join(folder, name))), "")
        text = source.read_bytes(os.path.join(folder, name)).decode()
        table = yaml.safe_load(text) if name.endswith("ml") and not name.endswith(".toml") else tomllib.loads(text)
        return str(table.get("tool", {}).get("jupytext", table).get("formats", ""))
    except Unreadable, ValueError, LookupError, AttributeError, yaml.YAMLError:
        return ""
