"""Rewrites that keep a program's meaning keep its findings."""

import ast
import random
import textwrap

import libcst as cst
import pytest
from support import FLOWS, PRELUDE, codes, notebook

import leakcheck
from leakcheck.flow.naming import is_date, is_entity, role_of

PROGRAMS = {title: code for title, code in FLOWS.items() if "get_ipython" not in code}


def rules_in(code, name="program.py"):
    report = leakcheck.check_source(code, name)
    assert report.skipped == []
    return sorted(codes(report))


def renamed(code, names):
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.alias) and (node.asname or node.name) in names:
            node.asname = names[node.asname or node.name]
    return tree


def with_other_variables(code, generator):
    nodes = list(ast.walk(ast.parse(code)))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    assigned -= {node.arg for node in nodes if isinstance(node, ast.arg | ast.keyword)}
    assigned -= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    # docs/accuracy.md lists what is read from names.
    free = sorted(name for name in assigned if not (role_of(name) or is_date(name) or is_entity(name)))
    return ast.unparse(renamed(code, {name: f"q{generator.randrange(10**9)}" for name in free}))


def with_aliased_imports(code, generator):
    aliases = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.alias)]
    bound = sorted({alias.asname or alias.name for alias in aliases if (alias.asname or alias.name).isidentifier()})
    return ast.unparse(renamed(code, {name: f"Q{generator.randrange(10**9)}" for name in bound}))


def inside_a_function(code, generator):
    return f"{PRELUDE}def main(df, X, y):\n{textwrap.indent(code.removeprefix(PRELUDE), '    ')}\nmain(df, X, y)\n"


@pytest.mark.parametrize("rewrite", [with_other_variables, with_aliased_imports, inside_a_function])
@pytest.mark.parametrize("title", PROGRAMS)
def test_rewrite_keeps_the_findings(title, rewrite):
    code = PROGRAMS[title]
    assert rules_in(rewrite(code, random.Random(title))) == rules_in(code)


@pytest.mark.parametrize("title", PROGRAMS)
def test_cutting_into_cells_keeps_the_findings(title):
    generator, module, cells = random.Random(title), cst.parse_module(PROGRAMS[title]), [""]
    for statement in module.body:
        cells += [""] * (generator.random() < 0.5)
        cells[-1] += module.code_for_node(statement)
    assert rules_in(notebook(*cells), "program.ipynb") == rules_in(PROGRAMS[title])
