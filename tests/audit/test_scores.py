"""Where and how scores are computed, and what their repeats do."""

from importlib.util import find_spec
from pathlib import Path

import pytest
from support import FIXTURES, printed, write

import leakcheck

pytestmark = pytest.mark.slow

PRELUDE = (FIXTURES / "repairs" / "_prelude.py").read_text()
SCALE = "X = StandardScaler().fit_transform(X)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
FIT = "model = LogisticRegression().fit(X_train, y_train)\n"


def audit(code, **options):
    return leakcheck.audit_file(write("a.py", PRELUDE + code), **{"repeats": 0} | options)


def test_scores_are_found_wherever_they_are_computed():
    write(
        "report.py", "from sklearn.metrics import f1_score\ndef show(m, X, y):\n    print(f1_score(y, m.predict(X)))\n"
    )
    scoring = """\
import report
predicted = model.predict(X_test)
print(classification_report(y_test, predicted), f"{model.score(X_test, y_test):.2f}", model.score(X_train, y_train))
print(np.mean(predicted != y_test), roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]))
report.show(model, X_train, y_train)
report.show(model, X_test, y_test)
"""
    scores = audit(SCALE + SPLIT + FIT + scoring).scores
    assert [score.metric for score in scores] == ["accuracy", "macro_f1", "accuracy", "roc_auc", "error", "f1"]
    assert ({score.model for score in scores}, scores[-1][:3]) == ({"LogisticRegression"}, ("report.py", None, 3))


def test_out_of_fold_predictions():
    code = "print(mean_squared_error(y, cross_val_predict({}, X, y)))"
    [score] = audit(SCALE + code.format("Ridge()"), repeats=2).scores
    assert score.repaired == float(printed(PRELUDE + code.format("fair(StandardScaler(), model=Ridge())"))[0])
    assert (score.model, score.repeats) == ("Ridge", 2)


def test_predictions_that_are_scored_later_keep_their_models():
    code = """\
made = [model.fit(X_train, y_train).predict(X_test) for model in (Ridge(), LogisticRegression())]
for predicted in made:
    print(mean_squared_error(y_test, predicted), ((predicted - y_test) ** 2).mean())
"""
    scores = audit(SCALE + SPLIT + code, select="LC101").scores
    assert [score.model for score in scores] == ["Ridge", "LogisticRegression"] * 2


def test_models_in_a_loop_over_folds_are_kept_apart():
    code = f"""\
{SCALE}for a, b in KFold(4).split(X):
    for alpha in 1, 100:
        print(Ridge(alpha).fit(X[a], y[a]).score(X[b], y[b]))
"""
    values = [float(line) for line in printed(PRELUDE + code)]
    assert [s.as_written for s in audit(code).scores] == pytest.approx([sum(values[::2]) / 4, sum(values[1::2]) / 4])


def test_repeats_keep_a_call_whose_result_is_never_read():
    write("tidy.py", "def flip(labels):\n    labels[:] = 1\n    return 0\n")
    code = "import tidy\ny = y.to_numpy().copy()\nunused = tidy.flip(y)\n" + SCALE + "holdout(X, y)"
    assert audit(code, repeats=2).scores[0].pairs == ((0, 0), (0, 0))


def test_unseeded_code_gets_the_same_seeds_in_both_runs_and_in_every_audit():
    code = """\
from sklearn.ensemble import RandomForestRegressor
X = X + np.random.default_rng().normal(size=X.shape)
X = SimpleImputer().fit_transform(X)
X_train, X_test, y_train, y_test = train_test_split(X, y)
print(RandomForestRegressor(5, n_jobs=2).fit(X_train, y_train).score(X_test, y_test))
"""
    [score], [again] = (leakcheck.audit_file(write(f"{each}/a.py", PRELUDE + code), repeats=3).scores for each in "ab")
    assert (score._replace(path=again.path), score.gap, score.mean_gap, len(set(score.pairs))) == (again, 0, 0, 3)
    assert score.interval[0] < 0 < score.interval[1]


@pytest.mark.parametrize(
    ("scoring", "method"),
    [
        ("print(Ridge().fit(X[:150], y[:150]).score(X[150:], y[150:]))", "bootstrap"),
        ("print(cross_val_score(Ridge(), X, y, cv=TimeSeriesSplit(2), scoring='neg_mean_squared_error'))", "bootstrap"),
        ("a = pd.DataFrame(X).sample(150, random_state=0)\nb = pd.DataFrame(X).drop(a.index)\n"
         "print(Ridge().fit(a, y[a.index]).score(b, y[b.index]))", "resplit"),
    ],
    ids=["slice", "time", "sample"],
)  # fmt: skip
def test_interval_method(scoring, method):
    [score] = audit(SCALE + scoring, repeats=3).scores
    assert (score.interval_method, score.interval[0] < score.mean_gap < score.interval[1]) == (method, True)


def test_class_balance_explains_all_of_the_gap_where_only_test_rows_are_copied():
    resample = "X_test, y_test = RandomOverSampler(random_state=0).fit_resample(X_test, y_test)\n"
    dummy = "model = LogisticRegression(C=1e-9).fit(X_train, y_train)\nprint(model.score(X_test, y_test))"
    [score] = audit(SPLIT + resample + dummy, repeats=3).scores
    assert (score.as_written, score.verdict) == (0.5, "deflated")
    assert score.gap_from_class_balance == pytest.approx(score.gap)


NOISE = "X, y = rng.normal(size=(200, 30)), rng.integers(0, 2, 200)\n"


def test_winner_loses_its_luck():
    code = f"""{NOISE}{SPLIT}scores = []
for k in range(30):
    model = LogisticRegression().fit(X_train[:, [k]], y_train)
    scores.append(accuracy_score(y_test, model.predict(X_test[:, [k]])))
print(np.argmax(scores), max(scores))
"""
    [score] = audit(code, repeats=5).scores
    assert score.as_written == float(printed(PRELUDE + code)[0].split()[1])
    assert (score.codes, score.verdict) == (("LC302",), "inflated")
    assert sum(repaired for _, repaired in score.pairs) / 5 == pytest.approx(0.5, abs=0.1)


def test_luckiest_seed_is_repaired_to_the_mean():
    code = f"""{NOISE}scores = []
for seed in range(20):
    {SPLIT.replace("=0", "=seed")}    {FIT}    scores.append(model.score(X_test, y_test))
print(np.argmax(scores), np.mean(scores))
"""
    [score] = audit(code).scores
    assert score.repaired == pytest.approx(float(printed(PRELUDE + code)[0].split()[1]))


def test_what_cannot_be_measured_is_listed_and_never_a_gap_of_zero():
    result = audit("from sklearn.manifold import SpectralEmbedding\nholdout(SpectralEmbedding().fit_transform(X), y)")
    assert (result.scores, result.exit_status) == ([], 2)
    assert ["new rows" in item.reason for item in result.not_measured] == [True]


def test_copies_that_are_cut_by_position_are_kept_on_one_side():
    code = """df["label"] = (rng.random(200) < 0.2).astype(int)
more = df[df["label"] == 1].sample(150, replace=True, random_state=0)
df = pd.concat([df, more]).sample(frac=1, random_state=0)
train, test = df.iloc[: int(0.7 * len(df))], df.iloc[int(0.7 * len(df)) :]
from sklearn.neighbors import KNeighborsClassifier
print(f1_score(test["label"], KNeighborsClassifier(1).fit(train[["a"]], train["label"]).predict(test[["a"]])))
"""
    [score] = audit(code).scores
    assert (score.as_written > 0.8, score.repaired < 0.4, score.still_leaky) == (True, True, ())


def test_threshold_is_chosen_anew_within_each_split():
    code = f"""scores = []
for seed in range(8):
    {NOISE}    {SPLIT.replace("=0", "=seed, test_size=0.1")}    {FIT}    chances = model.predict_proba(X_test)[:, 1]
    best = max(np.linspace(0.1, 0.9, 9), key=lambda limit: accuracy_score(y_test, chances > limit))
    scores.append(accuracy_score(y_test, chances > best))
print(np.mean(scores))
"""
    score = max(audit(code).scores, key=lambda each: each.line)
    assert (score.as_written, score.gap > 0.05) == (pytest.approx(float(printed(PRELUDE + code)[0])), True)


def test_best_epoch_with_loaders_and_gathered_predictions():
    pytest.importorskip("torch")
    code = f"""import torch
from torch.utils.data import DataLoader, TensorDataset
{NOISE}{SPLIT}train = DataLoader(TensorDataset(torch.tensor(X_train), torch.tensor(y_train)), 32, shuffle=True)
test_loader = DataLoader(TensorDataset(torch.tensor(X_test), torch.tensor(y_test)), 16, num_workers=2)
network, best = torch.nn.Linear(30, 2).double(), 0
optimizer = torch.optim.SGD(network.parameters(), 5)
for epoch in range(20):
    for rows, labels in train:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(rows), labels).backward()
        optimizer.step()
    guesses, truths = [], []
    for rows, labels in test_loader:
        guesses.extend(network(rows).argmax(1).numpy())
        truths.extend(labels.numpy())
    best = max(best, accuracy_score(truths, guesses))
print(best)
"""
    result = audit(code, timeout=120)
    [score] = result.scores
    assert (score.codes, score.gap > 0, result.not_measured) == (("LC303",), True, [])


@pytest.mark.parametrize(
    ("change", "checks"),
    [
        ("", []),
        ("X, y = X.iloc[shops], y.iloc[shops]\n", ["duplicate-rows"]),
        ("X = (X > 1).astype(int)\n", []),
        ("X = pd.get_dummies(pd.Series(shops))\n", []),
    ],
    ids=["clean", "copies", "few distinct values", "one-hot"],
)
def test_data_checks(change, checks):
    result = audit(change + "holdout(X, y)", select=["LC101"])
    assert ([check.check for check in result.data_checks], result.exit_status) == (checks, len(checks))


@pytest.mark.skipif(not (find_spec("keras") and find_spec("torch")), reason="needs keras and torch")
def test_keras_evaluate_and_save(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    saved = str(tmp_path / "model.keras")
    code = f"""\
import keras
model = keras.Sequential([keras.layers.Dense(1, activation="sigmoid")])
model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
model.fit(X_train, y_train)
model.save({saved!r})
keras.models.load_model({saved!r})
print(model.evaluate(X_test, y_test))
"""
    loss, accuracy = audit(SCALE + SPLIT + code).scores
    assert (loss.metric, loss.gap, accuracy.metric) == ("loss", loss.repaired - loss.as_written, "accuracy")
    assert not Path(saved).exists()
