"""The check before writing, given edits that are wrong on purpose."""

import os
import sys

import pytest
from support import IMPORTS, LEAK, LEAKY, LOAD, SCORE, write

import leakcheck
from leakcheck.remedies import Kind
from leakcheck.rewrite import forward, planning, scheduling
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


def scheduled(monkeypatch, *names):
    monkeypatch.setenv("LEAKCHECK_WORKERS", "2")
    findings = {(os.path.abspath(name),): leakcheck.check([name]).findings for name in names}
    programs = {stages: {scheduling.identity(each): each for each in own} for stages, own in findings.items()}
    return [planned for _, planned in scheduling.Scheduler(programs, SettingsFinder({}), {}, False).plans()]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_plan_is_made_again_if_an_earlier_one_edits_what_it_read(monkeypatch):
    write("helper.py", IMPORTS + "def scaled(table):\n    return StandardScaler().fit_transform(table)\n")
    caller = LEAKY.replace(LEAK, "from helper import scaled\nX = scaled(X)\n")
    monkeypatch.setattr(scheduling.Scheduler, "_groups", lambda self: [[stages] for stages in self.programs])
    plans = scheduled(monkeypatch, write("a.py", caller), write("b.py", caller))
    assert [sorted(map(os.path.basename, each.draft.edited)) for each in plans] == [["a.py", "helper.py"], ["b.py"]]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers see the patch")
@pytest.mark.parametrize(("fail", "told"), [(lambda: os._exit(9), "died"), (lambda: 1 / 0, "by zero")])
def test_a_failure_in_a_worker_costs_one_program(monkeypatch, fail, told):
    def plan(stages, *arguments, **options):
        return fail() if stages[0].endswith("a.py") else planning.plan(stages, *arguments, **options)

    monkeypatch.setattr(scheduling, "plan", plan)
    first, second = scheduled(monkeypatch, write("a.py", LEAKY), write("b.py", LEAKY))
    assert (told in str(first), len(second.repaired)) == (True, 1)
