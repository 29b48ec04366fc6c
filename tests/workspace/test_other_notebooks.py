import json
import re
from pathlib import Path

import pytest
from support import CLEAN, IMPORTS, LEAK, LEAKY, LOAD, SCORE, found, notebook, run, write

import leakcheck
from leakcheck.workspace import source

KERNEL = "kernelspec:\n    language: python\n    name: python3\n"
JUPYTEXT = f"---\njupyter:\n  {KERNEL}---\n"
RESET = "X = load_wine().data\n"


def page(head, fence, passed_over):
    """The block that is passed over would undo the leak."""
    blocks = [f"```{fence}\n{cell}```\n" for cell in (IMPORTS + LOAD, "%time " + LEAK, SCORE)]
    return "\nSome prose, with `code`.\n\n".join([head, *blocks[:2], passed_over, blocks[2]])


PAGES = {
    "quarto.qmd": page(
        "---\ntitle: a\n---\n", "{python}\n#| echo: false", f"```{{python}}\n#| eval: false\n{RESET}```\n"
    ),
    "shown.qmd": page(
        "", "{python}", f"````markdown\n```{{python}}\n{RESET}```\n````\n```{{r}}\nx <- 1\n```\n```python\n{RESET}```\n"
    ),
    "knitr.Rmd": page("", "{python name, echo=TRUE}", f"```{{python eval=FALSE}}\n{RESET}```\n"),
    "jupytext.md": page(
        JUPYTEXT, 'python tags=["a"]', f"<!-- #region -->\n```python\n{RESET}```\n<!-- #endregion -->\n"
    ),
    "myst.md": page(f"---\n{KERNEL}---\n", "{code-cell} ipython3\n:tags: [a]\n", f"```python\n{RESET}```\n"),
    "yaml.md": page(f"---\n{KERNEL}---\n", "{code-cell}\n---\ntags: [a]\n---", f"```{{note}}\n{RESET}```\n"),
    "marimo.md": page("---\nmarimo-version: 0.14.0\n---\n", "python {.marimo}", "```sql {.marimo}\nSELECT 1\n```\n"),
}


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_places_are_those_of_the_file(name, mark, end):
    lines = PAGES[name].split("\n")
    write(name, mark + end.join(lines))
    [finding] = (report := leakcheck.check()).findings
    assert (report.skipped, finding.cell) == ([], None)
    marked = [
        lines[place.line - 1][place.column - 1 : place.end_column - 1] for place in (finding.place, *finding.trace)
    ]
    assert marked[:2] == ["StandardScaler().fit_transform(X)", "train_test_split(X, y, random_state=0)"]


@pytest.mark.parametrize("name", PAGES)
def test_an_edit_changes_no_other_byte(name):
    raw = ("\ufeff" + PAGES[name].replace("\n", "\r\n")).encode()
    read = source.decode(name, raw)
    edited = read.with_texts({2: read.cells[1].text.replace("%time ", "import os\r\n").rstrip()})
    assert (read.encode(), edited.encode()) == (raw, raw.replace(b"%time ", b"import os\r\n"))


def test_ordinary_markdown_is_left_alone():
    write("README.md", f"---\ntitle: a\n---\n```python\n{LEAKY}```\n````\n```{{python}}\n```\n````\n")
    write("latin.md", b"caf\xe9")
    write("r.qmd", "```{r}\nx <- 1\n```\n")
    for report in leakcheck.check("."), leakcheck.check(["README.md", "latin.md", "r.qmd"]):
        assert (report.files, report.skipped, report.exit_status) == ([], [], 0)


def test_a_broken_block_and_a_suppression_go_by_the_files_lines():
    text = PAGES["quarto.qmd"].replace(LEAK, LEAK.rstrip() + "  # leakcheck: ignore[LC101]\n")
    report = leakcheck.check(write("a.qmd", text + "```{python}\na = 1\nb = = 2\n```\n"))
    assert (report.findings, report.skipped[0].reason.endswith(f"line {text.count(chr(10)) + 3}")) == ([], True)
    [notice] = leakcheck.check(write("b.qmd", "\n\n```{python}\na = 1  # leakcheck: ignore[LC101]\n```\n")).notices
    assert notice.startswith("b.qmd:4: unused")


def test_marimo_runs_cells_in_the_order_of_their_names():
    def cell(takes, code, gives):
        return (
            f"@app.cell\ndef _({takes}):\n"
            + "".join(f"    {line}\n" for line in code.splitlines())
            + f"    return {gives}\n"
        )

    cells = [
        cell("X, y", SCORE, ""),
        cell("raw", LEAK.replace("(X)", "(raw)"), "(X,)"),
        cell("", "raw" + LOAD[1:], "raw, y"),
    ]
    text = f"import marimo\napp = marimo.App()\nwith app.setup:\n    {IMPORTS.replace(chr(10), '; ')}\n" + "".join(
        cells
    )
    assert found(leakcheck.check(write("a.py", text))) == [(0, 12, "fit-before-split")]


@pytest.mark.parametrize(
    ("text", "formats", "settings", "paths"),
    [
        ("a.py", "ipynb,py:percent", {}, ["a.py"]),
        ("scripts/a.py", "./ipynb,scripts//py", {}, ["scripts/a.py"]),
        ("a.py", "", {"jupytext.toml": 'formats = "ipynb,py"'}, ["a.py"]),
        ("a.py", "", {"pyproject.toml": '[tool.jupytext]\nformats = "ipynb,py"'}, ["a.py"]),
        ("a.py", "", {}, ["a.ipynb", "a.py"]),
        ("bob/a.py", "ipynb,py", {}, ["a.ipynb", "bob/a.py"]),
    ],
)
def test_a_jupytext_pair_is_reported_once(text, formats, settings, paths):
    for path, content in (settings | {text: LEAKY, "a.ipynb": notebook(LEAKY, jupytext={"formats": formats})}).items():
        write(path, content)
    assert [finding.path for finding in leakcheck.check().findings] == paths
    assert len(leakcheck.check("a.ipynb").findings) == 1


def test_halves_that_differ_keep_their_leaks_and_a_baseline_covers_both():
    write("a.ipynb", notebook(LEAKY, jupytext={"formats": "ipynb,py"}))
    write("a.py", CLEAN)
    assert [finding.path for finding in leakcheck.check().findings] == ["a.ipynb"]
    write("a.py", LEAKY)
    run("--write-baseline", "known.json")
    with open("known.json") as file:
        assert [entry["path"] for entry in json.load(file)["findings"]] == ["a.ipynb", "a.py"]


def test_fix_repairs_both_halves_of_a_pair_and_leaves_the_prose():
    write("a.ipynb", notebook(LEAKY, jupytext={"formats": "ipynb,md"}))
    write("a.md", f"{JUPYTEXT}Before.\n\n```python\n{IMPORTS}{LOAD}{LEAK}```\nBetween.\n```python\n{SCORE}```\nAfter.")
    assert (run("--fix").returncode, leakcheck.check("a.ipynb").findings) == (0, [])
    assert (
        re.sub(r"```python.*?```", "", Path("a.md").read_text(), flags=re.DOTALL)
        == f"{JUPYTEXT}Before.\n\n\nBetween.\n\nAfter."
    )
