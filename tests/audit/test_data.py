"""Leaks that only the data shows."""

import numpy as np
import pandas as pd
import pytest
from support import write

import leakcheck

PROGRAM = """\
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.neighbors import KNeighborsRegressor
table = pd.read_csv("table.csv")
X, y = table[["a", "b"]].to_numpy(), table["outcome"].to_numpy()
{}
print(KNeighborsRegressor(1).fit(X_train, y_train).score(X_test, y_test))
"""
AT_RANDOM = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"
BY_GROUP = """\
train, test = next(GroupShuffleSplit(random_state=0).split(X, y, table["patient_id"]))
X_train, X_test, y_train, y_test = X[train], X[test], y[train], y[test]"""
IN_ORDER = "X_train, X_test, y_train, y_test = train_test_split(X, y, shuffle=False)"
ROWS = 400


def entities(name, count=50, are_alike=True):
    rng = np.random.default_rng(0)
    owner = rng.integers(0, count, ROWS)
    a, b, outcome = rng.normal(size=(3, count))[:, owner] + rng.normal(0, 0.02, (3, ROWS))
    return {name: owner, "a": a, "b": b, "outcome": outcome if are_alike else rng.normal(size=ROWS)}


def days(name, are_alike=True, form="%Y-%m-%d"):
    b, outcome = np.random.default_rng(0).normal(size=(2, ROWS))
    dates = pd.date_range("2020-01-01", periods=ROWS).strftime(form)
    return {name: dates, "a": np.arange(ROWS), "b": b, "outcome": 20 * outcome + np.arange(ROWS) * are_alike}


def audit(table, split=AT_RANDOM, **options):
    pd.DataFrame(table).to_csv("table.csv", index=False)
    return leakcheck.audit_file(write("a.py", PROGRAM.format(split)), repeats=0, **options)


@pytest.mark.parametrize(
    ("table", "options", "code", "check"),
    [
        (entities("patient_id"), {}, "LC404", "repeated-entity"),
        (entities("who"), {"groups": "who"}, "LC404", "repeated-entity"),
        (days("date", form="%d/%m/%Y"), {}, "LC402", "shuffled-time"),
        (days("taken"), {"time": "taken"}, "LC402", "shuffled-time"),
    ],
    ids=["ids", "--groups", "dates", "--time"],
)
def test_leak_is_noticed_and_measured(table, options, code, check):
    result = audit(table, **options)
    [score] = result.scores
    assert (score.codes, score.verdict, score.paired, result.exit_status) == ((code,), "inflated", False, 1)
    assert (score.as_written > 0.7, score.repaired < 0.2, f"`{next(iter(table))}`" in score.change) == (True,) * 3
    assert [each.check for each in result.data_checks] == [check] or result.findings


@pytest.mark.parametrize(
    ("table", "split"),
    [
        (entities("region_id"), AT_RANDOM),
        (entities("store_id", count=6), AT_RANDOM),
        (entities("patient_id", are_alike=False), AT_RANDOM),
        (entities("patient_id"), BY_GROUP),
        (days("date", are_alike=False), AT_RANDOM),
        (days("date"), IN_ORDER),
    ],
    ids=["a category", "few values", "unlike labels", "split by group", "merely a date", "split by time"],
)
def test_no_alarm(table, split):
    result = audit(table, split)
    assert (result.scores, result.data_checks, result.notices, result.exit_status) == ([], [], [], 0)


def test_entities_are_followed_through_drawn_ids_and_a_merge():
    code = PROGRAM.format(AT_RANDOM).replace(
        'table = pd.read_csv("table.csv")',
        """import numpy as np
rng = np.random.default_rng(0)
people = pd.DataFrame(rng.normal(size=(50, 3)), columns=["a", "b", "level"]).assign(person_id=range(50))
visits = pd.DataFrame({"person_id": rng.choice(people["person_id"], 400), "noise": rng.normal(0, 0.1, 400)})
table = visits.merge(people, on="person_id").eval("outcome = level + noise")""",
    )
    [score] = leakcheck.audit_file(write("a.py", code), repeats=0).scores
    assert (score.codes, score.verdict) == (("LC404",), "inflated")


def test_one_hot_encoded_id_is_a_category():
    split = 'X = pd.get_dummies(table[["a", "item_id"]], columns=["item_id"])\n' + AT_RANDOM
    assert audit(entities("item_id"), split).exit_status == 0


def test_entities_are_noticed_behind_predictions_over_folds():
    pd.DataFrame(entities("patient_id")).to_csv("table.csv", index=False)
    code = (
        PROGRAM.partition("{}")[0]
        + """from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
print(r2_score(y, cross_val_predict(KNeighborsRegressor(1), X, y)))
"""
    )
    [score] = leakcheck.audit_file(write("a.py", code), repeats=0).scores
    assert (score.codes, score.verdict) == (("LC404",), "inflated")


def test_yesterdays_value_in_a_steep_series_gives_nothing_away():
    table = days("date") | {"outcome": np.random.default_rng(0).normal(2, size=ROWS).cumsum()}
    split = """table = table.assign(date=pd.to_datetime(table["date"])).sort_values("date")
table["before"] = table["outcome"].shift(1).fillna(0)
X, y = table[["before"]], table["outcome"]
"""
    assert audit(table, split + IN_ORDER).exit_status == 0


@pytest.mark.parametrize("option", ["groups", "time"])
def test_column_that_does_not_exist_is_never_clean(option):
    result = audit(entities("who"), **{option: "whom"})
    assert (result.exit_status, "`whom`" in str([result.notices, result.not_measured])) == (2, True)
