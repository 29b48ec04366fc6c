"""Status 0 and a calm headline need every error and warning to be measured."""

import json

import pytest
from support import FIXTURES, run, write

import leakcheck
from leakcheck.audit.summary import headline

PRELUDE = (FIXTURES / "repairs" / "_prelude.py").read_text()
SCALE = "X = StandardScaler().fit_transform(X)\n"
EMBED = "from sklearn.manifold import SpectralEmbedding\nX = SpectralEmbedding(random_state=0).fit_transform(X)\n"
NOISE = "X, y = rng.normal(size=(200, 3000)), rng.integers(0, 2, 200)\n"
SELECT = "X = SelectKBest(k=40).fit_transform(X, y)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORE = SPLIT + "print(LogisticRegression().fit(X_train, y_train).score(X_test, y_test))\n"


def audit(code, **options):
    return leakcheck.audit_file(write("a.py", PRELUDE + code), **{"repeats": 0} | options)


def test_leak_that_is_not_measured_beside_a_harmless_one():
    result = run("audit", write("a.py", PRELUDE + EMBED + SCALE + SCORE), "--repeats", "2", "--json", "a.json")
    with open("a.json") as file, open("a.leakcheck.html") as report:
        [score], shown = json.load(file)["scores"], (result.stdout + report.read().partition("</style>")[2]).lower()
    assert (result.returncode, score["still_leaky"], "not every leak was measured" in shown) == (2, ["LC101"], True)
    assert [
        words for words in ("honest accuracy", " repaired ", "no difference", "no inflation") if words in shown
    ] == []


def test_leak_that_is_not_selected_keeps_the_headline_from_calming():
    result = audit(NOISE + SELECT + "X = X - X.mean(axis=0)\n" + SCORE, select="LC104")
    assert (result.scores[0].still_leaky, headline(result).title) == (("LC101",), "Not every leak was measured")


def test_each_leak_has_its_cost_and_the_dearest_comes_first():
    [score] = audit(NOISE + SCALE + SELECT + SCORE).scores
    selector, scaler = score.costs
    assert (selector.line - scaler.line, selector.gap > 0.2, abs(scaler.gap) < 0.05) == (1, True, True)


@pytest.mark.parametrize(
    ("scoring", "sign"),
    [
        ("np.abs(y_test - predicted).mean()", -1),
        ("meanabs(y_test, predicted)", -1),
        ("np.sum((predicted > 0.5) & (y_test == 0)) / np.sum(y_test == 0)", -1),
        ("np.corrcoef(y_test, predicted)[0, 1]", 1),
    ],
)
def test_direction_does_not_come_from_a_name(scoring, sign):
    code = "def meanabs(a, b):\n    return np.mean(np.abs(a - b))\n"
    code += f"predicted = Ridge().fit(X_train, y_train).predict(X_test)\naccuracy = {scoring}\nprint(accuracy)\n"
    [score] = audit(NOISE + SELECT + SPLIT + code).scores
    assert (score.gap, score.gap > 0.05) == (sign * (score.as_written - score.repaired), True)


def test_fail_above_replaces_the_margin():
    assert audit(NOISE + SELECT + SCORE, fail_above=0.9).exit_status == 0
