"""What the masking leaves of a cell, against what IPython makes of it."""

import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from IPython.core.inputtransformer2 import TransformerManager

from leakcheck.workspace.source import Cell
from leakcheck.workspace.syntax import Unit

WRAPPERS = "time", "prun", "capture"
STATEMENTS = [
    "a = f(1)", "g(a, b=2)", "for i in h(): k(i)", "with m() as n: p(n)", "import os", "q = r('= %time x?')",
    "!ls -l", "!echo a=!b 'c", "%matplotlib inline", "%env A=%b", "/unseen 1", "c = 5 % j(2)  # why?",
]  # fmt: skip
WHOLE_LINES = [
    "files = !ls", "d['a = b'] = !ls", "x.y?", "z = s?", "d['a'] = %time t(3)", "u, v = %time w()",
    "e[f(k=1)] = %timeit -o g()",
]  # fmt: skip
PREFIXES = ["", "", "%time ", "%time  %time ", "%prun ", "%prun -q -s cumulative -l 10 ", "%time --no-raise-error "]
BLOCKS = [["if f():", "    g(1,", "      h())", "else:", "    !ls"], ["@k()", "def m():", "    return n()"]]
lines = st.sampled_from([[prefix + each] for prefix in PREFIXES for each in STATEMENTS]) | st.sampled_from(
    [[each] for each in WHOLE_LINES]
)
PROMPTS = [("", ""), ("  ", "  "), (">>> ", "... "), ("In [12]: ", "    ...: ")]
HEADS = ["", "", "\n\n", "%%time\n", "%%capture out\n%%time\n", "%%bash\n", "%%capture\n%%bash\n"]


def calls(code):
    return sorted(ast.unparse(node.func) for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call))


def calls_in_ipython(cell):
    """The wrapping magics hand their code to the transformer again."""
    found = []
    for node in ast.walk(ast.parse(TransformerManager().transform_cell(cell))):
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else "get_ipython"
        if name.endswith("_magic") and node.args[0].value in WRAPPERS:
            found += calls_in_ipython(re.sub(r"^(-q -s cumulative -l 10|--no-raise-error)", "", node.args[-1].value))
        elif not name.startswith(("get_ipython", "unseen")):
            found.append(name)
    return sorted(found)


@given(
    st.lists(lines | st.sampled_from(BLOCKS), min_size=1, max_size=5), st.sampled_from(PROMPTS), st.sampled_from(HEADS)
)
def test_the_calls_that_ipython_would_make_are_kept(statements, prompts, head):
    cell = head + "".join(prompts[bool(n)] + line + "\n" for each in statements for n, line in enumerate(each))
    assert calls(Unit.of("a.ipynb", Cell(1, cell)).module.code) == calls_in_ipython(cell)


@pytest.mark.parametrize(
    "cell", ['"""\n>>> f()\n... g\n"""\n%time h()', "def f():\n    ...\n!ls\ng()", "  # note\n  f()"]
)
def test_what_only_looks_like_a_prompt_or_an_indent(cell):
    assert calls(Unit.of("a.ipynb", Cell(1, cell)).module.code) == calls_in_ipython(cell)
