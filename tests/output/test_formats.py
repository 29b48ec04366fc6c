import json
import os
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from support import CLEAN, FIXTURES, IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write

from leakcheck.output import FORMATS

NOTEBOOK = notebook(IMPORTS + LOAD, "# scale\n" + LEAK, SCORE)
PHYSICAL_LINE = next(n for n, line in enumerate(NOTEBOOK.split("\n"), 1) if "fit_transform" in line)
HOSTILE = "</script><b>&\x1b[2J%0A::error::"


def output(name, *paths):
    return run(*(paths or [write("a.ipynb", NOTEBOOK)]), "--output-format", name).stdout


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(variables, coloured):
    reader, writer = pty.openpty()
    run(write("a.py", LEAKY), env={"TERM": "xterm"} | variables, capture_output=False, stdout=writer)
    assert (b"\x1b[" in os.read(reader, 10_000)) == coloured


def test_json():
    document = json.loads(output("json", write("a.ipynb", NOTEBOOK), write("b.ipynb", notebook("("))))
    [finding], [skipped] = document["findings"], document["skipped"]
    place = [finding[key] for key in ("path", "cell", "line", "column", "end_line", "end_column")]
    assert (document["version"], finding["code"], place) == (1, "LC101", ["a.ipynb", 2, 2, 5, 2, 38])
    assert [(stop["cell"], stop["line"]) for stop in finding["trace"]] == [(3, 1), (3, 2)]
    assert (skipped["path"], skipped["cell"]) == ("b.ipynb", 1)


def test_github_points_at_the_physical_line_and_names_the_cell():
    [command] = output("github").splitlines()
    assert f"file=a.ipynb,line={PHYSICAL_LINE}," in command
    assert command.startswith("::warning ")
    assert "::cell 2, line 2: " in command


def test_annotation_beside_a_markdown_cell_with_no_text():
    document = json.loads(NOTEBOOK)
    document["cells"] += [{"cell_type": "markdown", "source": source} for source in (1, [["x"]], None)]
    assert output("github", write("a.ipynb", json.dumps(document))).startswith("::warning ")


def test_gitlab_fingerprints_are_stable_and_distinct():
    [issue] = json.loads(output("gitlab"))
    assert issue["location"] == {"path": "a.ipynb", "lines": {"begin": PHYSICAL_LINE, "end": PHYSICAL_LINE}}
    write("a.ipynb", notebook("", LEAKY, LEAKY.replace("wine", "iris")))
    first, second = (each["fingerprint"] for each in json.loads(output("gitlab", "a.ipynb")))
    assert first == issue["fingerprint"] != second


def test_junit():
    root = ElementTree.fromstring(output("junit", write("a.py", LEAKY), write("b.py", CLEAN), write("c.py", "(")))
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]


def test_sarif():
    [sarif] = json.loads(output("sarif"))["runs"]
    [result] = sarif["results"]
    rule = sarif["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (rule["id"], "Why it matters" in rule["help"]["markdown"]) == ("LC101", True)
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == PHYSICAL_LINE
    assert len(result["codeFlows"][0]["threadFlows"][0]["locations"]) == 3


@pytest.mark.skipif("SARIF_SCHEMA" not in os.environ, reason="set SARIF_SCHEMA to a copy of OASIS's 2.1.0 schema")
def test_sarif_follows_the_schema():
    document = json.loads(output("sarif", FIXTURES / "cases", write("bad é.py", "(")))
    jsonschema.validate(document, json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text()))
    assert document["runs"][0]["results"]


@pytest.mark.parametrize("name", FORMATS)
def test_users_text_stays_text_and_the_status_is_the_same(name):
    path = write(f"a\n{HOSTILE.replace('/', '')}.py", LEAKY.replace("(X)\n", f"(X)  # {HOSTILE}\n"))
    result = run(path, "--output-format", name)
    assert (result.returncode, "\x1b" in result.stdout) == (1, False)
    if name in ("html", "junit"):
        assert "<b>&" not in result.stdout
        assert "&lt;/script&gt;&lt;b&gt;&amp;" in result.stdout
    elif name == "github":
        assert (result.stdout.count("\n"), "%250A" in result.stdout) == (1, True)


def test_console_that_is_not_utf_8():
    result = run(write("日本.py", LEAKY), env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr, "\\u65e5" in result.stdout) == (1, "", True)


def test_broken_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = run(write("a.py", LEAKY), capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, "")


def test_statistics_and_standard_input():
    result = run("--stdin-filename", "x.ipynb", "--statistics", input=NOTEBOOK)
    assert result.stdout.split("\n")[0].split() == ["1", "LC101", "fit-before-split"]


def test_progress_shows_only_on_a_terminal(monkeypatch, capsys):
    from leakcheck.output import progress

    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    progress.ProgressBar("Checking")(1, 2)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    progress.ProgressBar("Checking")(1, 2)
    assert "1/2" in capsys.readouterr().err
