"""The check before writing, given edits that are wrong on purpose."""

import os

import pytest
from support import IMPORTS, LEAK, LEAKY, LOAD, SCORE, write

from leakcheck.remedies import Kind
from leakcheck.rewrite import forward, planning
from leakcheck.settings import SettingsFinder


def plan_with(monkeypatch, strategy, code=LEAKY):
    monkeypatch.setattr(planning, "STRATEGIES", {strategy: set(Kind)})
    return planning.plan([os.path.abspath(write("a.py", code))], SettingsFinder({}))


def breaks_the_syntax(writer, remedy):
    writer.editor.replace(remedy.cause.site, "(")


def brings_in_a_leak(writer, remedy):
    writer.editor.insert_after(remedy.scores[0].division.site, "X_train, y_train = X, y")


def drops_the_score(writer, remedy):
    writer.editor.delete(remedy.scores[0].site)


def drops_the_step(writer, remedy):
    writer.editor.delete(remedy.cause.site)


def does_nothing_useful(writer, remedy):
    writer.editor.insert_before(remedy.cause.site, "pass")


@pytest.mark.parametrize(
    ("strategy", "reason"),
    [
        (breaks_the_syntax, "would not parse"),
        (brings_in_a_leak, "a new LC301"),
        (drops_the_score, "a score would be lost"),
        (drops_the_step, "would lose the steps"),
        (does_nothing_useful, "no edit is known"),
    ],
)
def test_a_wrong_edit_is_refused(monkeypatch, strategy, reason):
    planned = plan_with(monkeypatch, strategy)
    assert (planned.draft.edited, planned.repaired) == ({}, [])
    assert [reason in each for each in planned.declined.values()] == [True]


def test_an_edit_may_not_hide_another_leak(monkeypatch):
    def also_hides(writer, remedy):
        forward.repair(writer, remedy)
        writer.editor.replace(remedy.graph.choices[0].site, "0")

    sweep = "scores = [LogisticRegression(C=c).fit(X_train, y_train).score(X_test, y_test) for c in range(1, 9)]\n"
    planned = plan_with(monkeypatch, also_hides, f"import numpy as np\n{LEAKY}{sweep}best = np.argmax(scores)\n")
    assert planned.draft.edited == {}
    assert "the edit would hide LC302" in planned.declined.values()


def test_one_wrong_edit_does_not_hold_up_the_others(monkeypatch):
    def wrong_for_the_second(writer, remedy):
        (drops_the_step if "second" in remedy.finding.text else forward.repair)(writer, remedy)

    sets = ("wine", "first"), ("iris", "second"), ("digits", "third")
    blocks = ((LOAD + LEAK).replace("wine", name).replace("(X)", f"(X)  # {word}") + SCORE for name, word in sets)
    imports = "from sklearn.datasets import load_digits, load_iris\n" + IMPORTS
    planned = plan_with(monkeypatch, wrong_for_the_second, imports + "".join(blocks))
    assert [finding.text.split()[-1] for finding in planned.repaired] == ["first", "third"]
    assert [finding.text.split()[-1] for finding in planned.declined] == ["second"]
