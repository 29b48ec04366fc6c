"""Programs in several files. Each file of a leak reports it, whatever else is named or cached."""

import os
import textwrap

import pytest
from support import CLEAN, IMPORTS, LEAK, LEAKY, LOAD, SCORE, codes, notebook, write

import leakcheck
from leakcheck.workspace.modules import ModuleFinder

HEAD = IMPORTS + "import argparse, joblib, pickle, sys, yaml, numpy as np, pandas as pd\nfrom pathlib import Path\n"
HELPER = IMPORTS + "def prepare(X):\n    return StandardScaler().fit_transform(X)\n"
USE = LOAD + "X = prepare(X)\n" + SCORE
PREPARE = HEAD + 'df = pd.read_csv("raw.csv")\ndf["a"] = df["a"].fillna(df["a"].mean())\n'
TRAIN = 'X, y = df.drop(columns="label"), df["label"]\n' + SCORE
ARRAYS = HEAD + LOAD + LEAK
OPTION = 'parser = argparse.ArgumentParser()\nparser.add_argument("--data", default="out/table.csv")\n'
PARAMS = 'params = yaml.safe_load(open("params.yaml"))\n'


def stages(save, load, first="1_prepare.py", second="2_train.py"):
    return {first: PREPARE + save + "\n", second: f"{HEAD}{load}\n{TRAIN}"}


# In each, the cause lies in the first file and the score in the second.
PROJECTS = {
    "import": {"features.py": HELPER, "train.py": IMPORTS + "from features import prepare\n" + USE},
    "through a package": {
        "pkg/inner/steps.py": HELPER,
        "a.ipynb": notebook(IMPORTS + "from pkg import *", USE),
        "pkg/__init__.py": "from .inner import (  # (all)\n    prepare,\n)\n",
        "pkg/inner/__init__.py": "from .steps \\\n    import prepare\n",
    },
    "as a package's attribute": {
        "pkg/steps.py": HELPER,
        "train.py": IMPORTS + "import os, pkg as p\nprepare = p.steps.prepare\n" + USE,
    },
    "relative import": {
        "pkg/steps.py": HELPER,
        "pkg/go.py": IMPORTS + "from . import steps\nprepare = steps.prepare\n" + USE,
    },
    "import_module": {
        "step_a.py": HELPER,
        "go.py": IMPORTS + 'import importlib\nprepare = importlib.import_module("step_" + "a").prepare\n' + USE,
    },
    "sys.path": {
        "tools/lib/features.py": HELPER,
        "work/a.ipynb": notebook(HEAD + 'sys.path.append("../tools/lib")', "from features import prepare\n" + USE),
    },
    "%run a script": {"setup_data.py": ARRAYS, "a.ipynb": notebook("%run setup_data.py", SCORE)},
    "%run a notebook": {"données 1.ipynb": notebook(ARRAYS), "a.ipynb": notebook('%run "./données 1.ipynb"', SCORE)},
    "%%writefile": {
        "features.py": HELPER,
        "a.ipynb": notebook("%%writefile job.py\n" + IMPORTS + "from features import prepare\n" + USE),
    },
    "csv": stages('df.to_csv("clean.csv")', 'df = pd.read_csv("clean.csv")'),
    "parquet by Path": stages(
        'df.to_parquet(Path(__file__).parents[1] / "data" / "t.parquet")',
        'df = pd.read_parquet(Path("..") / "data" / "t.parquet")',
        "etl/prepare.py",
        "model/train.py",
    ),
    "pickle": stages('with open("t.pkl", "wb") as f:\n    pickle.dump(df, f)', 'df = pickle.load(open("t.pkl", "rb"))'),
    "joblib": {
        "a.py": ARRAYS + 'joblib.dump((X, y), "xy.joblib")\n',
        "b.py": HEAD + 'X, y = joblib.load("xy.joblib")\n' + SCORE,
    },
    "npy": {
        "a.py": ARRAYS + 'np.save("X", X)\nnp.save("y", y)\n',
        "b.py": HEAD + 'X, y = np.load("X.npy"), np.load("y.npy")\n' + SCORE,
    },
    "argparse": stages(
        OPTION + "df.to_csv(parser.parse_args().data)", OPTION + "df = pd.read_csv(parser.parse_args().data)"
    ),
    "constants in a module": stages(
        "from paths import TABLE\ndf.to_csv(TABLE)", "import paths\ndf = pd.read_csv(paths.TABLE)"
    )
    | {"paths.py": 'NAME = "Cleaned"\nTABLE = f"store/{NAME}_rows.csv"\n'},
    "DVC": stages(
        PARAMS + 'df.to_csv(params["data"]["out"])',
        PARAMS + 'df = pd.read_csv(params["data"]["out"])',
        "src/a.py",
        "src/b.py",
    )
    | {"params.yaml": "data:\n  out: store/middle.csv\n", "dvc.yaml": "stages: {}\n"},
    "sibling folders of stages": stages(
        'df.to_csv("clean.csv")', 'df = pd.read_csv("clean.csv")', "dataset/build.py", "model/train.py"
    ),
    "three notebooks": {
        "01.ipynb": notebook(PREPARE, 'df.to_csv("first.csv")'),
        "03.ipynb": notebook(HEAD, 'df = pd.read_csv("second.csv")', TRAIN),
        "02.ipynb": notebook(HEAD, 'pd.read_csv("first.csv").dropna().to_csv("second.csv")'),
    },
}


def lay_out(files):
    for path, content in ({"pyproject.toml": ""} | files).items():
        write(path, content)
    return list(files)


@pytest.mark.parametrize("title", PROJECTS)
def test_each_end_of_a_leak_reports_it(title):
    cause, score, *_ = lay_out(PROJECTS[title])
    write("unrelated.py", CLEAN)
    [finding] = leakcheck.check(".").findings
    assert (finding.path, finding.trace[-1].path) == (cause, score)
    for cache in False, True, True:
        for named in [cause], [score], [score, "unrelated.py", cause]:
            report = leakcheck.check(named, cache=cache)
            assert (report.findings, report.unfollowed, report.evaluations > 0) == ([finding], (), True), named
    assert leakcheck.check("unrelated.py").findings == []


def test_stages_do_not_meet_by_a_name_alone():
    lay_out(stages('df.to_csv("clean.csv")', 'df = pd.read_csv("clean.csv")', "alice/prepare.py", "bob/train.py"))
    assert leakcheck.check(".").findings == leakcheck.check("bob/train.py").findings == []


def test_a_later_stage_does_not_report_the_earlier_ones_own_leak():
    lay_out(
        {
            "a.py": HEAD + LEAKY + 'pd.read_csv("raw.csv").to_csv("t.csv")\n',
            "b.py": f'{HEAD}df = pd.read_csv("t.csv")\n{TRAIN}',
        }
    )
    assert [len(leakcheck.check(path).findings) for path in ("a.py", "b.py")] == [1, 0]


@pytest.mark.parametrize(("scored", "expected"), [("X, y", ["LC301"]), ('*joblib.load("held.pkl")', [])])
def test_a_later_stage_scores_the_stored_model(scored, expected):
    split = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
    store = 'joblib.dump(LogisticRegression().fit(X_train, y_train), "model.pkl")\n'
    lay_out(
        {
            "a.py": f'{HEAD}{LOAD}{split}{store}joblib.dump((X_test, y_test), "held.pkl")\n',
            "b.py": f'{HEAD}{LOAD}print(joblib.load("model.pkl").score({scored}))\n',
        }
    )
    assert codes(leakcheck.check(".")) == expected


def test_a_published_packages_inner_split_is_no_evaluation_of_its_example():
    library = f"{IMPORTS}class Tuned:\n    def fit(self, X, y):\n{textwrap.indent(SCORE, ' ' * 8)}"
    example = f"{IMPORTS}from tool import Tuned\n{LOAD}{LEAK}Tuned().fit(X, y)\n"
    lay_out({"tool/__init__.py": library, "examples/demo.py": example})
    assert leakcheck.check("examples/demo.py", cache=True).findings == []
    os.rename("pyproject.toml", "notes.toml")
    os.mkdir(".git")
    assert codes(leakcheck.check("examples/demo.py", cache=True)) == ["LC101"]


def test_a_package_without_its_own_init_file_is_published_too():
    library = f"{IMPORTS}class Tuned:\n    def fit(self, X, y):\n{textwrap.indent(SCORE, ' ' * 8)}"
    example = f"{IMPORTS}from tool.models import Tuned\n{LOAD}{LEAK}Tuned().fit(X, y)\n"
    lay_out({"tool/models/__init__.py": library, "examples/demo.py": example})
    assert codes(leakcheck.check("examples/demo.py")) == ["LC101"]
    lay_out({"tool/plots/__init__.py": ""})
    assert leakcheck.check("examples/demo.py").findings == []


@pytest.mark.parametrize(("page", "is_large"), [("docs/notes.md", False), ("docs/conf.py", True), ("mkdocs.yml", True)])
def test_only_a_manual_that_is_built_makes_a_middling_package_a_library(page, is_large):
    lay_out({"tool/__init__.py": "", page: ""} | {f"tool/part{number}.py": "" for number in range(20)})
    assert ModuleFinder().is_in_large_package(os.path.abspath("tool/part0.py")) is is_large


def test_hundreds_of_other_files_change_nothing():
    cause, *_ = lay_out(PROJECTS["import"] | {"quiet.py": "import train\n"})
    few = leakcheck.check(".").findings
    for number in range(250):
        write(f"more/module{number}.py", f"def size(path):\n    return len(path) + {number}\n")
    assert leakcheck.check(".").findings == leakcheck.check(cause).findings == few != []


def test_a_link_to_a_script_imports_from_beside_it():
    lay_out({f"src/{name}": text for name, text in PROJECTS["import"].items()})
    os.mkdir("bin")
    os.symlink("../src/train.py", "bin/run.py")
    assert [finding.path for finding in leakcheck.check("bin/run.py").findings] == ["src/features.py"]


def test_a_link_and_its_target_are_reported_once():
    lay_out({"real.py": LEAKY})
    os.symlink("real.py", "link.py")
    assert [[each.path for each in leakcheck.check(path).findings] for path in (".", "link.py", "real.py")] == [
        ["real.py"], ["link.py"], ["real.py"],
    ]  # fmt: skip


def test_a_helper_that_is_imported_through_a_link_reports_its_leak():
    lay_out({"shared/real.py": HELPER, "work/train.py": PROJECTS["import"]["train.py"]})
    os.symlink("../shared/real.py", "work/features.py")
    assert len(leakcheck.check("shared/real.py").findings) == 1


def test_an_editors_unsaved_helper_is_checked_with_its_callers():
    lay_out(PROJECTS["import"] | {"features.py": "def prepare(X):\n    return X\n"})
    assert [finding.path for finding in leakcheck.check_source(HELPER, "features.py").findings] == ["features.py"]


def test_a_syntax_error_in_a_helper_costs_no_other_finding():
    lay_out({"broken.py": "a = 1\n\ndef f(:\n", "a.py": "import broken\nbroken.f()\n" + LEAKY, "b.py": LEAKY})
    report = leakcheck.check(".")
    assert ([finding.path for finding in report.findings], report.exit_status) == (["a.py", "b.py"], 2)
    assert all("line 3" in item.reason for item in report.skipped)


def test_a_suppression_in_a_helper_is_used_by_its_callers():
    lay_out(PROJECTS["import"] | {"features.py": HELPER.rstrip() + "  # leakcheck: ignore[LC101]\n"})
    report = leakcheck.check("features.py")
    assert (report.findings, report.notices) == ([], [])
