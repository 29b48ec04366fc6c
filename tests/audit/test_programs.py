"""Whole programs, against the scores of separately written repairs."""

import csv
import re
import shutil

import pytest
from support import FIXTURES, printed, sections, write

import leakcheck

AUDIT = FIXTURES / "audit"
EXPECTED = {
    f"{path.parent.name}/{row['case']}": (path.parent, row)
    for path in sorted(AUDIT.rglob("expected.csv"))
    for row in csv.DictReader(path.read_text().splitlines())
}
LONG = "every_rule/threshold_or_epoch_on_test.py", "every_rule/tuned_on_scored_folds.py"
QUICK = [title for title in EXPECTED if title.startswith("every_rule") and title not in LONG]
PRELUDE = (FIXTURES / "repairs" / "_prelude.py").read_text()
PAIRS = {
    title: [PRELUDE + half for half in code.split("# ===\n")]
    for path in sorted(AUDIT.glob("repaired/*.py"))
    for title, code in sections(path).items()
}


def audited(title, repeats):
    folder, row = EXPECTED[title]
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    stages = row["case"].split()
    for library in re.findall(r"^(?:import|from) (torch|xgboost)", (folder / stages[-1]).read_text(), re.MULTILINE):
        pytest.importorskip(library)
    result = leakcheck.audit_file(stages, repeats=repeats)
    if not row["repaired"]:
        assert (result.findings, result.scores, result.data_checks, result.exit_status) == ([], [], [], 0)
        return ""
    # XGBoost draws other rows from one release to the next, so its program is run for the figure.
    as_written = float(row["as_written"] or printed((folder / stages[-1]).read_text())[0].split()[-1])
    [score] = [each for each in result.scores if each.as_written == pytest.approx(as_written, abs=1e-5)]
    assert score.repaired == pytest.approx(float(row["repaired"]), abs=float(row["tolerance"]))
    assert (result.not_measured, row.get("rule", score.codes[0]) in score.codes) == ([], True)
    assert result.exit_status == 1 or row["verdict"] != "inflated"
    return score.verdict


def marked(mark, but):
    return [title if title in but else pytest.param(title, marks=mark) for title in EXPECTED]


@pytest.mark.parametrize("title", marked(pytest.mark.slow, but=QUICK))
def test_first_pair_of_scores(title):
    audited(title, repeats=0)


@pytest.mark.slow
@pytest.mark.parametrize("title", marked(pytest.mark.exhaustive, but=[each for each in QUICK if "torch" not in each]))
def test_verdict_over_fresh_splits(title):
    verdict = EXPECTED[title][1]["verdict"]
    assert verdict in ("any", audited(title, repeats=2 if verdict == "any" else 4 if title in LONG else 10))


@pytest.mark.slow
@pytest.mark.parametrize("title", PAIRS)
def test_repair_agrees_with_a_separate_one(title):
    leaky, reference = PAIRS[title]
    result = leakcheck.audit_file(write("a.py", leaky), repeats=0)
    [score], wanted = result.scores, float(printed(reference)[0].split()[0])
    assert (result.not_measured, score.interval is None) == ([], False)
    assert abs(score.repaired) == pytest.approx(abs(wanted), abs=1e-9)
    if "ProcessPool" not in leaky:  # which can't send a function that `exec` has made
        assert score.gap == pytest.approx(float(printed(leaky)[0].split()[0]) - wanted, abs=1e-9)


@pytest.mark.parametrize("path", sorted(AUDIT.glob("inflated/*.py")), ids=lambda path: path.stem)
def test_no_wrong_reassurance(path):
    """Each makes a good score out of noise."""
    result = leakcheck.audit_file(shutil.copy(path, "."), repeats=0)
    [score] = result.scores
    assert (score.verdict, result.exit_status, result.not_measured) == ("inflated", 1, [])
    assert score.as_written == pytest.approx(float(printed(path.read_text())[0]))
    chance = {"d2_absolute_error": (-1, 0), "my_rmse": (0.95, 2)}.get(score.metric, (0.35, 0.62))
    assert chance[0] < score.repaired < chance[1]
