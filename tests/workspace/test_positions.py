import ast
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from libcst import matchers
from support import IMPORTS, LEAK, LOAD, SCORE, found, notebook

import leakcheck
from leakcheck.workspace import notebook as notebooks
from leakcheck.workspace import source
from leakcheck.workspace.magics import mask
from leakcheck.workspace.syntax import Unit

MAGICS = [
    "%matplotlib inline", "!pip install x", "!echo a \\\n  b", "df.head?", "??np.mean", "pip install -U x", "cd ..",
    "files = !ls", "t = %timeit -o f()", "if a:\n    !rm it's", "%time z = f(1,\n  2)", "ls", "%prun -s time u()",
    "%time for i in v(): w(i)", "d['a'] = %time x()", ">>> if y:\n...     z(1,\n...  j)", "In [1]: o = t()",
]  # fmt: skip
PYTHON = [
    "a = f(1)", "b = (a\n% g(2))", "s = '''\n!not a magic\n%nor this\n'''", "c = a \\\n  != h(3)", "# what?", "",
    "é = k('日本😀', m(4))", "await n()", "time = p()", "def q():\n\n    return r(5)  # !", "\x0c",
]  # fmt: skip
cells = st.lists(st.sampled_from(MAGICS + PYTHON), max_size=8)
line_ends = st.sampled_from(["\n", "\r\n"])


@given(cells, line_ends)
def test_masking_gives_python_and_keeps_every_line(pieces, end):
    text = "\n".join(["0", *pieces, "0"]).replace("\n", end)
    before, after = source.split_lines(text), source.split_lines(mask(text).code)
    compile("".join(after), "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | ast.PyCF_ONLY_AST)
    line = 1
    for piece in pieces:
        own = slice(line, line := line + piece.count("\n") + 1)
        assert piece in MAGICS or after[own] == before[own]
    assert len(after) == len(before)


@given(cells, line_ends, st.sampled_from(["", "%%time\n", "\n# title\n"]))
def test_a_name_is_found_where_the_user_wrote_it(pieces, end, head):
    unit = Unit.of("a.ipynb", source.Cell(1, (head + "\n".join(["first()", *pieces])).replace("\n", end)))
    names = [(top, node) for top in unit.module.body for node in matchers.findall(top, matchers.Name())]
    assert names
    for top, name in names:
        span = unit.span(top, name)
        assert unit.lines[span.line - 1][span.column : span.end_column] == name.value


@pytest.mark.parametrize(
    ("cell", "line"),
    [
        ("%%time\n" + LEAK, 2),
        ("%%capture out\n" + LEAK, 2),
        ("%time " + LEAK, 1),
        ("  " + LEAK, 1),
        ("!ls\n" + LEAK, 2),
    ],
)
def test_code_inside_magics_is_analysed(cell, line):
    report = leakcheck.check_source(notebook(IMPORTS + LOAD, cell, "%%bash\nfit (", SCORE), "a.ipynb")
    assert (found(report), report.skipped) == ([(2, line, "fit-before-split")], [])


@given(
    st.lists(st.text(), min_size=1, max_size=4), st.text(), st.data(), st.sampled_from([None, 1, 2, "\t"]),
    st.booleans(), st.booleans(),
)  # fmt: skip
def test_splice_changes_one_cell_and_no_other_byte(texts, new, data, indent, ascii_only, as_string):
    def saved(sources):
        listed = [
            {
                "cell_type": "code",
                "outputs": [{"source": "1.50"}],
                "source": text if as_string else source.split_lines(text),
            }
            for text in sources
        ]
        return json.dumps({"cells": listed}, indent=indent, ensure_ascii=ascii_only).replace('"1.50"', "1.50").encode()

    position = data.draw(st.integers(0, len(texts) - 1))
    edited = [*texts[:position], new, *texts[position + 1 :]]
    spliced = source.decode("a.ipynb", saved(texts)).with_texts({position + 1: new}).encode()
    assert [cell.text for cell in source.decode("a.ipynb", spliced).cells] == edited
    before, after = saved([*texts[:position], "@@@@@", *texts[position + 1 :]]).split(b'"@@@@@"')
    assert spliced.startswith(before.rstrip(b"[ \t\n"))
    assert spliced.endswith(after.lstrip(b"] \t\n"))


@given(st.lists(st.lists(st.from_regex(r"[a-z]{3}", fullmatch=True), min_size=1, max_size=4), min_size=1, max_size=4))
def test_physical_lines_hold_the_cells_lines(contents):
    text = notebook(*map("\n".join, contents))
    for number, lines in notebooks.physical_lines(text.encode()).items():
        assert [text.split("\n")[line - 1].strip()[1:4] for line in lines] == contents[number - 1]
