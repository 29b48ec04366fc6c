"""Rewrites that keep a program's meaning keep its findings."""

import ast
import random
import textwrap
import zlib

import libcst as cst
import pytest
from support import CASES, FLOWS, PRELUDE, codes, notebook, write

import leakcheck
from leakcheck.libraries import guesses

PROGRAMS = {title: code for title, code in FLOWS.items() if "get_ipython" not in code}
SCRIPTS = PROGRAMS | {path.name: path.read_text() for path in CASES if path.suffix == ".py"}
NAME_GUESSES = [
    guess for name, guess in vars(guesses).items() if getattr(guess, "__module__", "") == guesses.__name__
    and name not in ("words", "_set", "is_user", "is_unit_test")
]  # fmt: skip
TOP_LEVEL_ONLY = "global", "uncalled", " alone ", "class with attributes"
MOVABLE = [title for title in PROGRAMS if not any(word in title for word in TOP_LEVEL_ONLY)]
NOISE = "mean of the columns; y is ignored; fit_transform(X_test); train_test_split"


def in_turn(titles, turn):
    """Each program goes through one of the three properties by default, and through all with `-m ''`."""
    is_due = {title: zlib.crc32(title.encode()) % 3 == turn for title in titles}
    return [pytest.param(title, marks=() if is_due[title] else pytest.mark.exhaustive) for title in titles]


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
    assigned -= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    free = sorted(name for name in assigned if not any(guess(name) for guess in NAME_GUESSES))
    return ast.unparse(renamed(code, {name: f"q{generator.randrange(10**9)}" for name in free}))


def with_aliased_imports(code, generator):
    aliases = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.alias)]
    bound = sorted({alias.asname or alias.name for alias in aliases if (alias.asname or alias.name).isidentifier()})
    bound = [name for name in bound if not any(guess(name) for guess in NAME_GUESSES)]
    return ast.unparse(renamed(code, {name: f"Q{generator.randrange(10**9)}" for name in bound}))


def with_comments_docstrings_and_annotations(code, generator):
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.body.insert(0, ast.Expr(ast.Constant(NOISE)))
        if isinstance(node, ast.FunctionDef):
            for parameter in node.args.args:
                parameter.annotation = ast.Constant("train_test_split")
    return f"# {NOISE}\n" + ast.unparse(tree).replace(":\n", f":  # {NOISE}\n")


def with_swapped_arms(code, generator):
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.If):
            node.test = ast.UnaryOp(ast.Not(), node.test)
            node.body, node.orelse = node.orelse or [ast.Pass()], node.body
    return ast.unparse(tree)


@pytest.mark.parametrize("title", in_turn(SCRIPTS, 0))
def test_rewrites_keep_the_findings(title):
    code = SCRIPTS[title]
    rewritten, generator = code, random.Random(title)
    for rewrite in (
        with_other_variables,
        with_aliased_imports,
        with_swapped_arms,
        with_comments_docstrings_and_annotations,
    ):
        rewritten = rewrite(rewritten, generator)
    assert rules_in(rewritten) == rules_in(ast.unparse(ast.parse(code)))


@pytest.mark.parametrize("title", in_turn(MOVABLE, 1))
def test_moving_the_program_into_a_function_of_another_module_keeps_the_findings(title):
    body = textwrap.indent(PROGRAMS[title].removeprefix(PRELUDE), "    ")
    write("study.py", f"{PRELUDE}def run(df, X, y):\n{body}")
    write("main.py", "import study\nstudy.run(study.df, study.X, study.y)\n")
    write("unrelated.py", "def run(df):\n    return df.mean()\n")
    assert sorted(codes(leakcheck.check("."))) == rules_in(PROGRAMS[title])


@pytest.mark.parametrize("title", in_turn(PROGRAMS, 2))
def test_cutting_into_cells_keeps_the_findings(title):
    generator, module, cells = random.Random(title), cst.parse_module(PROGRAMS[title]), [""]
    for statement in module.body:
        cells += [""] * (generator.random() < 0.5)
        cells[-1] += module.code_for_node(statement)
    assert rules_in(notebook(*cells), "program.ipynb") == rules_in(PROGRAMS[title])
