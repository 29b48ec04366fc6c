"""Seeded, runnable leaky programs, and a judge of their repairs that knows nothing of leakcheck.

The judge watches each call of a model's `score`. It then changes the scored rows in the data and runs the program
again: without a leak, the model of that call is fitted exactly as before.
"""

import contextlib
import io
import os
import random
import sys
import tempfile
import textwrap
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

HEAD = """\
import pickle

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate, train_test_split
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, RobustScaler, StandardScaler, scale
from sklearn.utils import resample

"""
ON_FRAME = {
    "fill": 'df["gap"] = df["gap"].fillna(df["gap"].mean())',
    "fill by attribute": "df.gap = df.gap.fillna(np.nanmedian(df.gap))",
    "fill in a loop": 'for name in ["gap", "a"]:\n    df[name] = df[name].fillna(df[name].mean())',
    "fill any column": "for name in df.columns[df.isna().any()]:\n    df[name] = df[name].fillna(df[name].mean())",
    "fill by lambda": 'df[["gap"]] = df[["gap"]].apply(lambda column: column.fillna(column.mean()))',
    "fill from some rows": 'df["gap"] = df["gap"].fillna(df[df["keep"] > 0]["gap"].mean())',
    "imputer": 'df[["gap"]] = SimpleImputer().fit_transform(df[["gap"]])',
    "scale columns": 'names = ["a", "c"]\nscaler = StandardScaler()\ndf[names] = scaler.fit_transform(df[names])',
    "scale function": 'df["a"] = scale(df["a"])',
    "scale by hand": 'low, high = df["a"].min(), df["a"].max()\ndf["a"] = (df["a"] - low) / (high - low)',
    "clip": 'df["b"] = df["b"].clip(upper=df["b"].quantile(0.9))',
    "group mean": 'means = df.groupby("shop")["a"].mean()\ndf["usual"] = df["shop"].map(means)',
    "group transform": 'df["usual"] = df.groupby("shop")["b"].transform("mean")',
    "frequency": 'df["often"] = df["shop"].map(df["shop"].value_counts(normalize=True))',
    "draw by hand": 'rare, common = df[df["t"] == 1], df[df["t"] == 0]\n'
    "more = resample(rare, n_samples=len(common) // 2, random_state=0)  # one to two\ndf = pd.concat([common, more])",
}
BETWEEN_FRAMES = {
    "nothing": "",
    "summary": "print(df.describe().T.head())",
    "new column": 'df["sum"] = df["a"] + df["b"]',
    "filter": 'df = df[df["keep"] > 0]',
    "filter and renumber": 'df = df[df["keep"] > 0].reset_index(drop=True)',
    "drop in place": 'df.drop(df[df["keep"] == 0].index, inplace=True)',
    "shuffle": "df = df.sample(frac=1, random_state=1)",
    "sort": 'df = df.sort_values("rank")',
    "encode": 'df["keep"] = LabelEncoder().fit_transform(df["keep"])',
    "dummies": 'df = pd.get_dummies(df, columns=["keep"], dtype=float)',
    "reverse": "df = df.iloc[::-1]",
}
STEPS = {
    "scaler": "StandardScaler()",
    "range": "MinMaxScaler()",
    "robust": "RobustScaler()",
    "components": "PCA(n_components=2)",
    "selector": "SelectKBest(f_regression, k=2)",
}
CALLS = {
    "at once": "step = {step}\nX = step.fit_transform(X, y)  # prepare",
    "apart": "step = {step}\nstep.fit(X, y)\nX = step.transform(X)",
    "new name": "step = {step}\nready = step.fit_transform(X, y)\nX = ready",
    "unnamed": "X = {step}.fit_transform(X, y)",
    "framed": "step = {step}\nX = pd.DataFrame(step.fit_transform(X, y))",
    "if": "step = {step}\nif len(df) > 10:\n    X = step.fit_transform(X, y)",
    "helper": "X, step = prepared(X, y)",
    "module": "X, step = helpers.prepared(X, y)",
}
HELPER = "def prepared(table, labels):\n    own = {step}\n    return own.fit_transform(table, labels), own\n\n\n"
ON_FEATURES = {
    "function": "X = scale(X)",
    "by hand": "X = (X - X.mean(axis=0)) / X.std(axis=0)",
    "two steps": "X = StandardScaler().fit_transform(X)\nX = PCA(2).fit_transform(X)",
    "text": 'X = TfidfVectorizer().fit_transform(df["text"]).toarray()',
    "smote": "X, y = SMOTE(random_state=0).fit_resample(X, y)",
    "ratio": "sampler = RandomOverSampler(sampling_strategy=0.5, random_state=0)\nX, y = sampler.fit_resample(X, y)",
    "smote and scale": "X, y = SMOTE(random_state=0).fit_resample(X, y)\nX = StandardScaler().fit_transform(X)",
}
BETWEEN_FEATURES = {
    "nothing": "",
    "shape": "print(X.shape)",
    "squash": "X = np.tanh(X)",
    "alias": "features = X\nX = features.copy()",
    "source changes": 'df["a"] = y\nraw_before = raw.copy()',
}
SCORE = "model = {model}.fit(X_train, y_train)\nprint(model.score(X_test, y_test))"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y{})\n"
SEARCH = "search = GridSearchCV({model}, {{{parameter!r}: [0.5, 2]}}, cv=3)\n"
DIVISIONS = {
    "seeded": SPLIT.format(", test_size=0.3, random_state=4") + SCORE,
    "seed in a variable": "seed = 7\n" + SPLIT.format(", random_state=seed") + SCORE,
    "unseeded": SPLIT.format("") + SCORE,
    "stratified": SPLIT.format(", stratify=y, random_state=0") + SCORE,
    "in order": SPLIT.format(", shuffle=False") + SCORE,
    "slices": "cut = int(len(X) * 0.7)\nX_train, X_test, y_train, y_test = X[:cut], X[cut:], y[:cut], y[cut:]\n"
    + SCORE,
    "three parts": SPLIT.format(", random_state=0")
    + "X_train, X_val, y_train, y_val = train_test_split(X_train, y_train, random_state=1)\n"
    + SCORE
    + "\nprint(model.score(X_val, y_val))",
    "two seeds": SPLIT.format(", random_state=0") + SCORE + "\n" + SPLIT.format(", random_state=1") + SCORE,
    "loop over seeds": "for seed in range(5):\n" + textwrap.indent(SPLIT.format(", random_state=seed") + SCORE, "    "),
    "in a function": "def assess(X, y):\n"
    + textwrap.indent(SPLIT.format(", random_state=2") + SCORE, "    ")
    + "\n\n\nassess(X, y)",
    "loop over folds": "for train, test in KFold(3).split(X):\n"
    "    X_train, X_test, y_train, y_test = X{X}[train], X{X}[test], y{y}[train], y{y}[test]\n"
    + textwrap.indent(SCORE, "    "),
    "folds": "print(cross_val_score({model}, X, y, cv=3).mean())",
    "folds in a function": "def assess(model, X, y):\n    return cross_validate(model, X, y, cv=3)['test_score']\n\n\n"
    "print(assess({model}, X, y).mean())",
    "folds of a part": SPLIT.format(", random_state=0")
    + "print(cross_val_score({model}, X_train, y_train, cv=3).mean())\n"
    + SCORE,
    "search": SEARCH + "search.fit(X, y)\nprint(search.best_score_)",
    "search of a part": SPLIT.format(", random_state=0")
    + SEARCH
    + "model = search.fit(X_train, y_train)\nprint(model.score(X_test, y_test))",
}
AFTER_SPLIT = {
    "refit": "step = StandardScaler()\nX_train = step.fit_transform(X_train)\nX_test = step.fit_transform(X_test)\n",
    "second step": "X_train, X_test = MinMaxScaler().fit_transform(X_train), MinMaxScaler().fit_transform(X_test)\n",
    "fit on all": "step = StandardScaler().fit(X)\nX_train, X_test = step.transform(X_train), step.transform(X_test)\n",
}
USES_OF_STEP = {
    "new rows": "assert near(model.predict(X_test), model.predict(step.transform(raw)))",
    "saved": "assert near(model.predict(X_test), pickle.loads(pickle.dumps(model)).predict(saved.transform(raw)))",
    "inverse": "assert step.inverse_transform(X_test).shape[1] == raw.shape[1]",
    "names": "assert len(step.get_feature_names_out()) == X_test.shape[1]",
}
USES_OF_SEARCH = {
    "parameters": "assert type(search.best_estimator_)(**search.best_params_)",
    "results": "assert [[*each] for each in search.cv_results_['params']] == [[{parameter!r}]] * 2\n"
    "assert len(search.cv_results_['param_{parameter}']) == 2",
    "winner": "assert search.best_estimator_.coef_.size == X.shape[1] and len(search.predict(X)) == len(y)",
    "saved": "with open('search.pkl', 'wb') as file:\n    pickle.dump(search, file)\n"
    "assert b'__main__' not in open('search.pkl', 'rb').read()",
}
IN_ORDER = "loop over folds", "slices", "in order"
NEAR = "def near(some, every):\n    return (np.abs(some[:, None] - every).min(axis=1) < 1e-9).all()\n\n\n"
NUMBERS = ["a", "b", "c", "gap"]


def generate(seed):
    """A title, and the program's files. It is run by `main.py`."""
    rng, title = random.Random(seed), []

    def pick(options):
        title.append(rng.choice(sorted(options)))
        return options[title[-1]]

    family, files, above = rng.choice(["frame", "frame", "step", "step", "features", "after"]), {}, ""
    lines = [pick(ON_FRAME), pick(BETWEEN_FRAMES)] if family == "frame" else []
    conversion = rng.choice(["", "", ".values", ".to_numpy()"])
    lines += [
        f'X = df.drop(columns=["t", "shop", "text", "rank"]).fillna(0){conversion}',
        'y = df["t"]',
        "raw = X.copy()",
    ]
    if family == "step":
        step = pick(STEPS)
        lines += [pick(CALLS).format(step=step)]
        above = HELPER.format(step=step) if title[-1] == "helper" else "import helpers\n\n" * (title[-1] == "module")
        files |= {"helpers.py": HEAD + HELPER.format(step=step)} if title[-1] == "module" else {}
    lines += [pick(ON_FEATURES)] if family == "features" else []
    lines += [pick(BETWEEN_FEATURES)] if family in ("step", "features") else []
    division = pick(
        {name: DIVISIONS[name] for name in ("seeded", "unseeded", "stratified")} if family == "after" else DIVISIONS
    )
    division = division.replace("model = ", pick(AFTER_SPLIT) + "model = ") if family == "after" else division
    is_classes = not {"draw by hand", "smote", "ratio", "smote and scale", "stratified"}.isdisjoint(title)
    # The judge knows a class's rows by their index, and a fold of sorted classes has only one of them.
    if (is_classes and "filter and renumber" in title) or ("draw by hand" in title and title[-1] in IN_ORDER):
        return generate(seed + 10**6)
    lines += ["y = y.to_numpy()"] * (not is_classes and rng.random() < 0.3)
    is_frame = not {"framed"}.isdisjoint(title) or (
        not conversion and (family == "frame" or "by hand" in title or "ratio" in title or "smote" in title)
    )
    parameter = "C" if is_classes else "alpha"
    if family == "step" and "X_test" in division and "def " not in division and not {"unnamed", "squash"} & {*title}:
        division += "\n" + pick({"none": ""} | USES_OF_STEP)
        lines += ["saved = pickle.loads(pickle.dumps(step))"] * (title[-1] == "saved")
    if "search" in division:
        division += "\n" + pick({"none": ""} | USES_OF_SEARCH)
    model, by_position = (
        "LogisticRegression()" if is_classes else "Ridge()",
        "" if lines[-1].startswith("y = y") or "y = y.to_numpy()" in lines else ".iloc",
    )
    lines += [division.format(model=model, parameter=parameter, X=".iloc" * is_frame, y=by_position)]
    body = "\n".join(
        ['df = pd.read_csv("classes.csv")' if is_classes else 'df = pd.read_csv("numbers.csv")', *filter(None, lines)]
    )
    if rng.random() < 0.25:
        title.append("in main")
        body = f"def main():\n{textwrap.indent(body, '    ')}\n\n\nif __name__ == '__main__':\n    main()"
    return ", ".join(title), files | {"main.py": HEAD + above + NEAR * ("near(" in body) + body + "\n"}


def table(changed=()):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(120, 4)), columns=NUMBERS)
    frame.loc[rng.random(120) < 0.25, "gap"] = np.nan
    frame["shop"], frame["keep"], frame["rank"] = (
        rng.integers(0, 30, 120),
        (rng.random(120) < 0.9) * 1,
        rng.permutation(120),
    )
    frame["text"] = [f"word{shop} word{shop % 7}" for shop in frame["shop"]]
    frame["t"] = frame["a"] - frame["b"] / 2 + rng.normal(size=120)
    changed = list(changed)
    frame.loc[changed, NUMBERS] *= rng.uniform(5, 40, (len(changed), 4))
    frame.loc[changed, ["shop", "text"]] = 3, "word3 novel"
    return frame


def run(files, changed=()):
    """Each score's rows, fitted coefficients, features and value."""
    frame, scores = table(changed), []
    row_of = {round(value, 9): row for row, value in enumerate(frame["t"])}

    def watch(kind):
        def score(model, X, y, original=kind.score):
            rows = list(y.index) if kind is LogisticRegression else [row_of[round(value, 9)] for value in y]
            scores.append((rows, model.coef_.copy(), X, original(model, X, y)))
            return scores[-1][-1]

        return mock.patch.object(kind, "score", score)

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        for name, text in files.items():
            with open(name, "w") as file:
                file.write(text)
        frame.to_csv("numbers.csv", index=False)
        frame.assign(t=(frame["t"] > 1.7) * 1).to_csv("classes.csv", index=False)
        for each in (
            watch(Ridge),
            watch(LogisticRegression),
            contextlib.redirect_stdout(io.StringIO()),
            warnings.catch_warnings(),
        ):
            stack.enter_context(each)
        stack.enter_context(mock.patch.object(sys, "path", [folder, *sys.path]))
        stack.callback(sys.modules.pop, "helpers", None)
        warnings.simplefilter("ignore")
        np.random.seed(0)
        exec(compile(files["main.py"], "main.py", "exec"), {"__name__": "__main__"})
    return scores


def leaks(files, scores):
    """Whether changing the rows of the first or the last score changes its model, or each other."""
    for position in {0, len(scores) - 1}:
        rows, coefficients, features, _ = scores[position]
        if max(rows) >= 120 or len(set(rows)) < len(rows):
            return True  # made-up rows are scored
        other = run(files, rows[1:])[position]
        if (
            other[0] != rows
            or other[1].shape != coefficients.shape
            or not np.allclose(other[1], coefficients, atol=1e-7)
        ):
            return True
        if not np.allclose(np.asarray(other[2], float)[0], np.asarray(features, float)[0], atol=1e-7):
            return True
    return False


def judge(before, after):
    """What is wrong with a repair, if anything. `before` must run."""
    old = run(before)
    try:
        new = run(after)
        if len(new) != len(old) or not all(np.isfinite(score[-1]) for score in new):
            return "the scores are not all there"
        if "resample" not in before["main.py"].removeprefix(HEAD) and [s[0] for s in old] != [s[0] for s in new]:
            return "other rows are scored"
        return "it still leaks" if leaks(after, new) else None
    except Exception as error:
        return f"it fails: {error!r}"
