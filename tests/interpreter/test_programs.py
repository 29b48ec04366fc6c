import textwrap

import pytest
from support import IMPORTS, LEAK, LOAD, SCORE, codes, write

import leakcheck

FEATURES = IMPORTS + "def prepare(X):\n    return StandardScaler().fit_transform(X)\n"


@pytest.mark.parametrize(
    ("module", "importing"),
    [
        ("features.py", "from features import prepare"),
        ("features.py", "import features as f\nprepare = f.prepare"),
        ("features.py", "from features import *"),
        ("pkg/features.py", "from pkg.features import prepare"),
        ("src/pkg/__init__.py", "from pkg import prepare"),
    ],
)
def test_leak_in_an_imported_function_is_reported_once_in_its_file(module, importing):
    write("pyproject.toml", "")
    write(module, FEATURES)
    for name in "train.py", "tune.py":
        write(name, f"{IMPORTS}{importing}\n{LOAD}X = prepare(X)\n{SCORE}")
    for paths in ".", "train.py":
        [finding] = leakcheck.check(paths).findings
        assert (finding.path, finding.line, finding.trace[-1].path) == (module, 6, "train.py")


def test_function_that_each_arm_imports_under_one_name():
    write("features.py", FEATURES + "def keep(X):\n    return X\n")
    arms = "if input():\n    from features import keep as step\nelse:\n    from features import prepare as step\n"
    assert codes(leakcheck.check(write("a.py", f"{IMPORTS}{arms}{LOAD}X = step(X)\n{SCORE}"))) == ["LC101"]


def test_name_that_two_modules_import_from_each_other():
    write("compat.py", "if input():\n    from steps import tidy\nelse:\n    tidy = None\n")
    report = leakcheck.check(write("steps.py", f"{IMPORTS}from compat import tidy\n{LOAD}tidy(X)\n{LEAK}{SCORE}"))
    assert (codes(report), report.skipped) == (["LC101"], [])


def test_choice_in_a_print_statement_of_python_2():
    split, fitted = SCORE.splitlines()[0], "LogisticRegression(C=c).fit(X_train, y_train)"
    sweep = f"scores = [{fitted}.score(X_test, y_test) for c in range(1, 30)]\nprint 'best', np.argmax(scores)\n"
    assert codes(leakcheck.check_source(f"{IMPORTS}import numpy as np\n{LOAD}{split}\n{sweep}")) == ["LC302"]


def test_modules_that_import_each_other():
    write("a.py", "import b\n" + FEATURES)
    write("b.py", f"{IMPORTS}import a\n{LOAD}X = a.prepare(X)\n{SCORE}")
    assert codes(leakcheck.check("b.py")) == ["LC101"]


def test_package_that_star_imports_a_module_that_imports_from_it():
    write("pkg/__init__.py", "from .steps import *\n")
    write("pkg/steps.py", "from . import native\n" + FEATURES.replace("(X)\n", "(native.clean(X))\n"))
    report = leakcheck.check(write("a.py", f"{IMPORTS}from pkg import prepare\n{LOAD}X = prepare(X)\n{SCORE}"))
    assert (codes(report), report.skipped) == (["LC101"], [])


def test_imported_module_that_does_not_parse_is_not_called_clean():
    write("features.py", "def prepare(:\n")
    report = leakcheck.check(write("train.py", f"{IMPORTS}from features import prepare\n{LOAD}X = prepare(X)\n{SCORE}"))
    assert report.exit_status == 2
    assert "features.py" in report.skipped[0].reason


def large_package(name, code):
    for number in range(50):
        write(f"{name}/filler{number}.py", "")
    write(f"{name}/__init__.py", code)


def test_inner_folds_of_a_large_packages_estimator_are_no_evaluation():
    large_package(
        "causal",
        IMPORTS
        + "class Effect:\n    def fit(self, X, y, weights):\n"
        + "        a, b, c, d = train_test_split(X, y)\n"
        + "        self.quality = LogisticRegression().fit(a, c).score(b, d)\n",
    )
    write("study.py", f"{IMPORTS}from causal import Effect\n{LOAD}{LEAK}Effect().fit(X, y, y)\n")
    assert codes(leakcheck.check("study.py")) == []


def test_experiment_in_a_large_package_is_checked():
    large_package("lab", IMPORTS + "def run():\n" + textwrap.indent(LOAD + LEAK + SCORE, "    "))
    assert codes(leakcheck.check("lab")) == ["LC101"]


def test_helpers_of_unit_tests_are_no_experiments():
    helper = IMPORTS + "def build():\n" + textwrap.indent(LOAD + LEAK + SCORE, "    ")
    assert codes(leakcheck.check(write("test_model.py", helper + "def test_it():\n    build()\n"))) == []
    assert codes(leakcheck.check(write("test.py", helper))) == ["LC101"]


def test_linting_runs_nothing(tmp_path):
    write("features.py", "open('ran', 'w')\n" + FEATURES)
    write("train.py", f"open('ran', 'w')\n{IMPORTS}from features import prepare\n{LOAD}X = prepare(X)\n{SCORE}")
    assert codes(leakcheck.check(".")) == ["LC101"]
    assert not (tmp_path / "ran").exists()


BLOW_UPS = {
    "branches": "".join(f"if flag{n}:\n    X = X + {n}\nelse:\n    X = X * {n}\n" for n in range(400)),
    "elifs": "if k == 0:\n    X = X + 1\n" + "".join(f"elif k == {n}:\n    X = X + {n}\n" for n in range(1, 900)),
    "recursion": "def f(a, n):\n    return f(a, n - 1) + f(a, n - 2) if n else a\nX = f(X, 50)\n",
    "doubling helpers": "def h0(a):\n    return a\n"
    + "".join(f"def h{n}(a):\n    return h{n - 1}(h{n - 1}(a))\n" for n in range(1, 35))
    + "X = h34(X)\n",
    "nested loops": "".join(f"{' ' * n}for i{n} in [1, 2, 3, 4]:\n" for n in range(18)) + " " * 18 + "X = X + 1\n",
    **{
        f"doubling by {line}": f"a, b = [X], [X]\n{start}\n" + f"{line}\n" * 60 + "print(a, unknown(a))\n"
        for start, line in [
            ("", "a = a + a"),
            ("", "a += a"),
            ("", "a.extend(a)"),
            ("", "a = [a, a]"),
            ("", "a = [*a, *a]"),
            ("", "a = a * 2"),
            ("", "a = (lambda *b: b)(*a, *a)"),
            ("a = {f(): X}", "a = {**a, **a}"),
            ("", "a = {'l': a, 'r': a}"),
            ("", "a = [i for i in a for j in b + b]"),
            ("", "a = a if unknown() else [a, a]"),
            ("", "a = list(zip(a, a)) + a"),
            ("a = 'x'", "a = a + a"),
            ("a = 'x'", "a = f'{a}{a}'"),
            ("a = 'x'", "a = a * 9"),
            ("a = 9", "a = a * a"),
            ("a = 9", "a = a ** a"),
            ("a = 'x'", "a = a.replace('x', 'xx')"),
            ("a = 'x'", "a = '{}{}'.format(a, a)"),
            ("a = 'x'", "a = ''.join([a, a])"),
            ("a = len(X)", "a = a * a + a // 3"),
            ("import pandas as pd; a = X", "a = pd.concat([a[:5], a[3:]])"),
            ("a = X", "a = a[a > 0]"),
            ("from sklearn.pipeline import make_union; a = StandardScaler()", "a = make_union(a, a)"),
        ]
    },
    "a model among its own settings": "parts = []\nm = LogisticRegression(parts)\nparts.append([m])\nm.fit(X, y)\n",
    "long chain": "X = X" + ".copy()" * 3000 + "\n",
    "long sum": "X = X" + " + 1" * 9000 + "\n",
}


@pytest.mark.parametrize("name", BLOW_UPS)
def test_hard_program_ends_with_its_leak_or_says_that_it_was_cut_short(name):
    report = leakcheck.check_source(IMPORTS + LOAD + LEAK + BLOW_UPS[name] + SCORE)
    assert codes(report) == ["LC101"] or (report.exit_status == 2 and "limit" in report.skipped[0].reason)
