"""Imports point up the layout of docs/architecture.md, and make no cycle."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

LAYERS = ["workspace", "domain", "interpreter", "libraries", "lint", "remedies", "rewrite", "audit"]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for path in (ROOT / "leakcheck").rglob("*.py")
    if path.name != "__init__.py"
}


def imported_by(path):
    """Imports inside functions and behind `TYPE_CHECKING` count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)} & MODULES.keys()


GRAPH = {name: set(imported_by(path)) for name, path in MODULES.items()}


def test_there_is_no_import_cycle():
    assert set(TopologicalSorter(GRAPH).static_order()) == MODULES.keys()


def test_no_layer_imports_a_later_one():
    ranks = {name: LAYERS.index(name.split(".")[1]) for name in MODULES if name.split(".")[1] in LAYERS}
    downward = [(name, other) for name in ranks for other in GRAPH[name] if ranks.get(other, 0) > ranks[name]]
    assert downward == []
