"""Each `# expect:` mark in the fixtures is found, and nothing else is."""

import shutil

import pytest
from support import CASES, FLOWS, IMPORTS, LEAK, LOAD, PRELUDE, SCORE, expected, found

import leakcheck
from leakcheck.workspace import source

OUT_OF_REACH = {
    "pass-mark-on-score-is-not-a-choice.py": "a loop over columns reads as a sweep, which is a note",
    "dataset-train-part-keeps-the-eval-slice.py": "it is reported at the slice, and not where all rows are kept",
    "every-trial-divided-between-train-and-test.py": "cutting each series in time is often right",
    "label-and-feature-from-one-slice-filling-helper.py": "two calls of one helper are not known to be equal",
}


def marks_in(path):
    files = sorted(path.rglob("*.py")) + sorted(path.rglob("*.ipynb")) if path.is_dir() else [path]
    cells = [cell for each in files for cell in source.read(str(each)).cells]
    return sorted(mark for cell in cells for mark in expected(cell.text, cell.number or 0))


def check_alone(path):
    """Where it lies, it is a part of this project."""
    return leakcheck.check((shutil.copytree if path.is_dir() else shutil.copy)(path, path.name))


def case(path):
    reason = OUT_OF_REACH.get(path.name)
    return pytest.param(path, id=path.name, marks=[pytest.mark.xfail(reason=reason, strict=True)] if reason else [])


@pytest.mark.parametrize("path", [case(path) for path in CASES if not path.name.startswith("r-kernel")])
def test_case_gives_its_marked_result(path):
    report = check_alone(path)
    assert (found(report), report.skipped) == (marks_in(path), [])


def test_notebook_in_another_language_is_named():
    report = check_alone(next(path for path in CASES if path.name.startswith("r-kernel")))
    assert (report.exit_status, [item.reason for item in report.skipped]) == (0, ["a notebook in R, not Python"])


@pytest.mark.parametrize("title", FLOWS)
def test_flow_gives_its_marked_result(title):
    report = leakcheck.check_source(FLOWS[title])
    assert (found(report), report.skipped) == (expected(FLOWS[title]), [])


SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
FIT = "m = {}.fit(X_train, y_train)\nprint(m.score(X_test, y_test))\n"


@pytest.mark.parametrize(
    ("code", "severity", "is_small"),
    [
        ("holdout(StandardScaler().fit_transform(X), y)", "warning", True),
        ("holdout(SelectKBest().fit_transform(X, y), y)", "error", False),
        ("from other import Selector\nholdout(Selector().fit_transform(X, y), y)", "warning", False),
        ("df['m'] = df.groupby('a')['label'].transform('mean')\nholdout_frame(df)", "error", False),
        (SPLIT + FIT.format("Ridge(1)") + FIT.format("Ridge(2)"), "warning", False),
        (SPLIT + FIT.format("Ridge()") + FIT.format("LogisticRegression()"), "note", False),
        (SPLIT + FIT.format("Ridge(solver='svd')") + FIT.format("Ridge(solver='sag')"), "note", False),
    ],
)
def test_severity_follows_what_the_code_shows(code, severity, is_small):
    [finding] = leakcheck.check_source(PRELUDE + code).findings
    assert (finding.severity, "usually small" in finding.message) == (severity, is_small)


@pytest.mark.parametrize(
    ("code", "evaluations", "reason"),
    [
        (LEAK + SCORE, 1, None),
        (SPLIT + "LogisticRegression().fit(X_train, y_train)", 0, "no score was found"),
        ("from other import impute\nX = impute(X)\n" + SCORE, 1, "what `impute` does"),
        ("from sklearn.metrics import f1_score\n" + SCORE + "f1_score(y, unknown())", 1, "could not be followed"),
    ],
)
def test_what_is_not_followed_is_said(code, evaluations, reason):
    report = leakcheck.check_source(IMPORTS + LOAD + code)
    assert report.evaluations == evaluations
    assert [reason in each.reason for each in report.unfollowed] == ([True] if reason else [])


FILES = "import glob\nrows = pd.concat([pd.read_csv(path) for path in glob.glob('*.csv')])\n"
DATED = "df['day'] = pd.to_datetime(df['day'])\n"
PICKED = """from settings import FEATURES
a, b = df[:800], df[800:]
Ridge().fit(a[FEATURES], a['label']).score(b[FEATURES], b['label'])"""
REGROUPED = """firsts = df.groupby('key').first()
firsts[['a']] = StandardScaler().fit_transform(firsts[['a']])
holdout_frame(df.merge(firsts))"""


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (FILES + "holdout_frame(rows)", "several files' rows"),
        (
            FILES + "print(cross_val_score(Ridge(), rows[['a']], rows['label'], cv=KFold(shuffle=True)))",
            "several files' rows",
        ),
        ("holdout_frame(pd.concat([group for _, group in df.groupby('town')]))", None),
        ("holdout_frame(df.drop(columns='patient_id'))", "share a `patient_id`"),
        ("holdout_frame(df.drop(columns='customer_id'))", None),
        (DATED + "holdout_frame(df.sort_values('day'))", "rows in time order"),
        (DATED + "holdout_frame(df)", None),
        (DATED + "df.sort_values('day')\nRidge().fit(X[:800], y[:800]).score(X[800:], y[800:])", None),
        ("df['mean'] = df['label'].rolling(3).mean()\n" + PICKED, "the row's own target"),
        ("df['next'] = df['a'].shift(-1)\n" + PICKED, "reads later rows"),
        ("df['mean'] = df['label'].shift().rolling(3).mean()\n" + PICKED, None),
        (REGROUPED, "holds the scored rows"),
        ("joblib.dump(SMOTE().fit_resample(X, y), 'rows.pkl')", "no program was found that loads"),
        ("joblib.dump(SMOTE().fit_resample(X, y), 'rows.pkl')\nholdout(X, y)", None),
    ],
)
def test_where_a_leak_could_hide_is_said(code, reason):
    report = leakcheck.check_source(PRELUDE + code)
    assert report.findings == []
    assert [reason in each.reason for each in report.unfollowed] == ([True] if reason else [])
