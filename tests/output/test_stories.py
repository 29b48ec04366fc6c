"""What people read: the stories, the last line, and a folder's report."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import CLEAN, IMPORTS, LEAK, LEAKY, LOAD, SCORE, notebook, run, write

import leakcheck
from leakcheck import output

TABLE = IMPORTS + 'import pandas as pd\ndf = pd.read_csv("a.csv")\n'
COLUMNS = 'X, y = df.drop(columns="label"), df["label"]\n'
FOLDS = "cross_val_score(LogisticRegression(), X, y)\n"
RESAMPLED = IMPORTS + LOAD + "X, y = SMOTE().fit_resample(X, y)\n" + SCORE + FOLDS
LOST = IMPORTS + LOAD + SCORE.splitlines()[0] + "\n"
UNCALLED = IMPORTS + "def main():\n    " + (LOAD + LEAK + SCORE).replace("\n", "\n    ")
TARGET = TABLE + 'X, y = df, df["label"]\n' + SCORE


def shown(name="full", verbose=False, **files):
    for stem, code in files.items():
        write(f"{stem}.py", code)
    return output.render(name, leakcheck.check(), output.Style(verbose=verbose))


def test_one_step_that_breaks_two_rules_is_one_story():
    text = shown(a=RESAMPLED)
    assert re.findall(r"^ *(= also )?error\[(\w+)", text, re.MULTILINE) == [("", "LC201"), ("= also ", "LC202")]
    assert (text.count("fit_resample"), text.count("= help:"), shown("html").count("<article")) == (1, 2, 1)
    assert len(json.loads(shown("json"))["findings"]) == shown("concise").count("error[") == 2


def test_one_step_for_column_after_column_is_one_story_and_another_step_is_not():
    fills = "".join(f'df["{name}"] = df["{name}"].fillna(df["{name}"].mean())\n' for name in "abc")
    text = shown(a=TABLE + fills + COLUMNS + "X = PCA().fit_transform(X)\n" + LEAK + SCORE)
    assert re.findall(r"^warning\[(\w+)", text, re.MULTILINE) == ["LC104", "LC101", "LC101"]
    assert re.findall(r'also at line (\d+): df\["(\w)', text) == [("8", "b"), ("9", "c")]


def test_a_statement_of_several_lines_is_shown_whole():
    text = shown(a=LEAKY.replace("(X)\n", "(\n    X,\n)\n"))
    assert "\n".join(text.split("\n")[3:7]) == (
        "  6 | X = StandardScaler().fit_transform(\n  7 |     X,\n  8 | )\n    | " + "^" * 35 + " fitted here"
    )
    assert "fit_transform(</mark>\n    <mark>X,</mark>\n<mark>)</mark>" in shown("html")


@pytest.mark.parametrize(
    ("code", "line"),
    [
        (CLEAN, "No leaks found in 1 file; 1 evaluation followed."),
        ("a = 1\n", "No leaks found in 1 file; no evaluation found."),
        (LOST, "No leaks found in 1 file; 0 evaluations followed, 1 place not followed."),
    ],
)
def test_clean_and_not_understood_differ(code, line):
    assert shown("concise", a=code) == line + "\n"
    assert shown().startswith(line)
    assert (line in shown("html"), 'class="verdict good"' in shown("html")) == (True, code == CLEAN)
    [case] = ElementTree.fromstring(shown("junit")).iter("testcase")
    assert (case.get("name") == "no leaks", case.find("skipped") is not None) == (code == CLEAN, code == LOST)
    assert ["not followed" in shown(name) for name in ("github", "sarif")] == [code == LOST] * 2


def test_verbose_lists_what_was_followed_and_what_was_not():
    assert "--verbose" in shown(a=CLEAN, b=LOST)
    followed, lost, closing = run("--verbose").stdout.splitlines()
    assert followed.startswith("followed: a.py:7: LogisticRegression")
    assert (lost.startswith("not followed: b.py:6: "), "--verbose" in closing) == (True, False)


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"a b": LEAKY}, ["--diff", "audit 'a b.py'"]),
        ({"a": UNCALLED}, ["--diff"]),
        ({"a": UNCALLED, "b": "from a import main\nmain()\n"}, ["--diff", "audit b.py"]),
        ({"a": TARGET}, ["--diff --unsafe-fixes", "audit a.py"]),
        ({"a": CLEAN + "print(SVC().fit(X_train, y_train).score(X_test, y_test))\n"}, []),
        (
            {
                "a": f'{IMPORTS}import joblib\n{LOAD}{LEAK}joblib.dump((X, y), "rows.pkl")\n',
                "b": f'{IMPORTS}import joblib\nX, y = joblib.load("rows.pkl")\n{SCORE}',
            },
            ["--diff", "audit a.py b.py"],
        ),
    ],
)
def test_the_last_line_offers_what_can_help(files, commands):
    *stories, last = shown(**files).splitlines()
    assert (bool(stories), re.findall("`leakcheck ([^`]*)`", last)) == (True, commands)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_folders_report_in_a_browser(browser, scripts):
    write("broken.ipynb", notebook("model.fit("))
    files = {
        "scaled": LEAKY,
        "resampled": RESAMPLED,
        "clean": CLEAN,
        "empty": "",
        "lost": LOST,
        "x<b>" + "y" * 80: LEAKY,
    }
    report = Path(write("report.html", shown("html", **files))).absolute()
    page, requests = browser.new_page(java_script_enabled=scripts, viewport={"width": 360, "height": 640}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())

    def visible(selector):
        return [text.strip() for text in page.locator(selector + ":visible").all_inner_texts()]

    assert visible("td:nth-child(2)") == [
        "ERROR resample-before-split", "WARNING fit-before-split", "WARNING fit-before-split",
        "not checked", "not followed", "clean", "no evaluation found",
    ]  # fmt: skip
    assert "LC101 fit-before-split 2 in 2 files" in visible("label")
    assert page.locator("main").bounding_box()["width"] >= page.locator("table").bounding_box()["width"]
    page.get_by_label("LC202").check()
    assert (visible("td:first-child"), len(visible("article"))) == (["resampled.py"], 1)
    page.get_by_label("warning").check()
    assert visible("td") == visible("article") == []
    page.get_by_label("All").last.check()
    assert len(visible("article")) == 2
    page.locator("table").get_by_text("scaled.py").click()
    assert visible(":target h2")[0].startswith("scaled.py")
    assert requests == [report.as_uri()]
