import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import (
    FIXTURES,
    FLOWS,
    IMPORTS,
    LEAK,
    LEAKY,
    LOAD,
    SCORE,
    codes,
    notebook,
    printed,
    run,
    with_references,
    write,
)

import leakcheck
from leakcheck.repair.engine import repair
from leakcheck.settings import Options
from leakcheck.workspace import source

REWRITTEN = with_references("rewritten.py")


def fixed(code):
    return repair(source.decode("a.py", code.encode()), Options(), lambda finding: True).after.source.cells[0].text


@pytest.mark.parametrize("title", REWRITTEN)
def test_fixed_program_prints_what_a_separate_repair_does(title):
    leaky, reference = REWRITTEN[title]
    code = fixed(leaky)
    assert codes(leakcheck.check_source(code)) == []
    before, after, wanted = ([float(line) for line in printed(each)] for each in (leaky, code, reference))
    assert before != pytest.approx(wanted, abs=1e-9)
    assert after == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("title", FLOWS)
def test_fix_parses_adds_no_finding_and_settles(title):
    code = fixed(FLOWS[title])
    assert leakcheck.check_source(code).skipped == []
    before, after = (Counter(codes(leakcheck.check_source(each))) for each in (FLOWS[title], code))
    assert code == FLOWS[title] or after < before
    assert fixed(code) == code


def test_comments_stay():
    assert "# comparable units" in fixed(REWRITTEN["rewritten: chain of steps"][0])


@pytest.mark.parametrize(
    "between", ["X = np.tanh(X)\n", "X = X[X[:, 0] > 0]\n", "%store X\nX = unknown(X)\n", "if big:\n    X = X * 2\n"]
)
def test_declines_where_other_code_needs_the_output(between):
    code = f"import numpy as np\n{IMPORTS}{LOAD}{LEAK}{between}{SCORE}"
    result = run(write("a.py", code), "--fix")
    assert (Path("a.py").read_text(), result.returncode) == (code, 1)
    assert "By hand: split first" in result.stderr


def test_mode_encoding_line_ends_and_links_stay():
    head, tail = b"# coding: latin-1\r\ntry: pass\r\nexcept Exception : pass  # caf\xe9\r\n", b"  \r\n"
    os.chmod(write("real.py", head + LEAKY.replace("\n", "\r\n").encode() + tail), 0o751)
    os.symlink("real.py", "a.py")
    assert run("a.py", "--fix", "--no-cache").returncode == 0
    content = Path("real.py").read_bytes()
    assert content.startswith(head)
    assert content.endswith(tail)
    assert content.count(b"\n") == content.count(b"\r\n")
    assert (os.stat("real.py").st_mode & 0o777, sorted(os.listdir()), os.path.islink("a.py")) == (
        0o751, ["a.py", "real.py"], True,
    )  # fmt: skip


def test_notebook_keeps_everything_but_the_edited_lines():
    original = (FIXTURES / "cases" / "stored-outputs-must-survive-fix.ipynb").read_text()
    result = run(write("a.ipynb", original), "--fix")
    assert (result.returncode, "stale" in result.stderr) == (0, True)
    before, after = (json.loads(text, parse_float=str) for text in (original, Path("a.ipynb").read_text()))
    assert before != after
    for cell in before["cells"] + after["cells"]:
        del cell["source"]
    assert before == after


def test_diff_writes_nothing_and_applies_as_a_patch():
    result = run(write("a.py", LEAKY), "--diff")
    assert (result.returncode, Path("a.py").read_text()) == (1, LEAKY)
    subprocess.run(["git", "apply", "-p0"], input=result.stdout, text=True, check=True)
    assert Path("a.py").read_text() == fixed(LEAKY) != LEAKY


def test_standard_input_is_fixed_to_standard_output():
    assert run("--fix", "--stdin-filename", "a.py", input=LEAKY).stdout == fixed(LEAKY)


@pytest.mark.parametrize(
    ("content", "options"),
    [(notebook(LEAKY), ["--ignore", "LC101"]), (notebook(IMPORTS + LOAD + LEAK, "m.fit(X", SCORE), [])],
    ids=["ignored", "partly unread"],
)
def test_left_alone(content, options):
    run(write("a.ipynb", content), "--fix", *options)
    assert Path("a.ipynb").read_text() == content
