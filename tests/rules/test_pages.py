import re

import pytest
from support import ROOT, codes, printed, run

import leakcheck
from leakcheck.lint import registry

RULES = registry.rules()


def example(code, heading):
    return re.search(rf"## {heading}\n.*?```python\n(.*?)```", RULES[code].page, re.DOTALL)[1]


def test_there_are_sixteen_rules_with_the_same_headings():
    headings = {tuple(re.findall(r"^## (.*)", rule.page, re.MULTILINE)) for rule in RULES.values()}
    assert (len(RULES), headings) == (16, {("What it finds", "Why it matters", "Example", "Repaired")})


@pytest.mark.parametrize("code", RULES)
def test_example_leaks_and_the_repaired_one_does_not(code):
    assert set(codes(leakcheck.check_source(example(code, "Example")))) == {code}
    assert codes(leakcheck.check_source(example(code, "Repaired"))) == []


@pytest.mark.parametrize("heading", ["Example", "Repaired"])
@pytest.mark.parametrize("code", RULES)
def test_example_runs_and_prints_a_score(code, heading):
    assert re.search(r"\d\.\d", "".join(printed(example(code, heading))))


def test_docs_hold_the_same_pages():
    assert run("explain", "--markdown").stdout == (ROOT / "docs" / "rules.md").read_text()


def test_explain():
    assert run("explain", "lc201").stdout == run("explain", "resample-before-split").stdout
    assert "Why it matters" in run("explain", "LC201").stdout
    assert len(run("explain").stdout.splitlines()) == 16
    misspelt = run("explain", "fit-befor-split")
    assert (misspelt.returncode, "did you mean `fit-before-split`" in misspelt.stderr) == (2, True)
