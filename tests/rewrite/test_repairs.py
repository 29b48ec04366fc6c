"""Repaired programs are run."""

import os
import re
from collections import Counter

import generated
import pytest
from support import FIXTURES, FLOWS, codes, printed, sections, with_references, write

import leakcheck
from leakcheck.lint import registry
from leakcheck.rewrite.planning import plan
from leakcheck.settings import SettingsFinder

REPAIRS = FIXTURES / "repairs"
PRELUDE = (REPAIRS / "_prelude.py").read_text()
REWRITTEN, EXPERIMENTS = with_references("rewritten.py"), with_references("experiments.py")
DECLINED = sections(REPAIRS / "declined.py")
HAZARDS_DECLINED = {
    "callable-refit-reads-param-key": "`refit`",
    "learning-curve-incremental": "`exploit_incremental_learning`",
    "own-scorer-reads-coefficients": "`scoring`",
    "spectral-embedding-in-pipeline": "can't transform rows",
    "train-size-counts-resampled-rows": "counts resampled rows",
    "tsne-has-no-transform": "can't transform rows",
}


def repair(code, **options):
    """The code afterwards, and the reasons for what is left."""
    planned = plan([os.path.abspath(write("a.py", code))], SettingsFinder({}), **options)
    return b"".join(planned.draft.contents().values()).decode() or code, " ".join(planned.declined.values())


def check_against_reference(leaky, reference, **options):
    code, _ = repair(leaky, **options)
    assert codes(leakcheck.check_source(code)) == []
    before, after, wanted = ([float(line) for line in printed(each)] for each in (leaky, code, reference))
    assert before != pytest.approx(wanted, abs=1e-9)
    assert after == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("title", REWRITTEN)
def test_prints_what_a_separate_repair_does(title):
    check_against_reference(*REWRITTEN[title])


@pytest.mark.parametrize("title", EXPERIMENTS)
def test_another_experiment_needs_unsafe_fixes(title):
    leaky, reference = EXPERIMENTS[title]
    code, reasons = repair(leaky)
    assert (code, "--unsafe-fixes" in reasons) == (leaky, True)
    check_against_reference(leaky, reference, unsafe=True)


@pytest.mark.parametrize("rule", registry.rules().values(), ids=lambda rule: rule.code)
def test_every_rule_has_a_remedy(rule):
    example = re.search(r"## Example\s+```python\n(.*?)```", rule.page, re.DOTALL)[1]
    code, _ = repair(example, unsafe=True)
    assert rule.code in codes(leakcheck.check_source(example))
    assert codes(leakcheck.check_source(code)) == []
    assert len(printed(code)) == len(printed(example))


@pytest.mark.parametrize("title", DECLINED)
def test_declines_with_the_true_reason(title):
    code, reasons = repair(PRELUDE + DECLINED[title])
    assert code == PRELUDE + DECLINED[title]
    assert title.split(": ")[1] in reasons


@pytest.mark.parametrize("path", sorted(REPAIRS.glob("hazards/*.py")), ids=lambda path: path.stem)
def test_programs_that_are_easy_to_break(path):
    code, reasons = repair(path.read_text())
    if path.stem in HAZARDS_DECLINED:
        assert (code, HAZARDS_DECLINED[path.stem] in reasons) == (path.read_text(), True)
    else:
        assert codes(leakcheck.check_source(code)) == []
        assert "nan" not in "".join(printed(code))


@pytest.mark.parametrize("batch", range(4))
def test_generated_programs(batch):
    repaired = 0
    for seed in range(20 * batch, 20 * batch + 20):
        title, files = generated.generate(seed)
        paths = {name: os.path.abspath(write(f"{seed}/{name}", text)) for name, text in files.items()}
        planned = plan([paths["main.py"]], SettingsFinder({}), wanted=lambda finding: finding.code < "LC3")
        if planned.repaired and not planned.declined:
            edited = {os.path.basename(path): raw.decode() for path, raw in planned.draft.contents().items()}
            assert generated.judge(files, files | edited) is None, title
            repaired += 1
    assert repaired >= 16


def test_the_judge_sees_the_leak_in_programs_as_they_are():
    verdicts = Counter(generated.judge(files, files) for _, files in map(generated.generate, range(20)))
    assert verdicts["it still leaks"] >= 18  # a quantile, for one, may not move


def test_a_repair_adds_no_finding_and_settles():
    changed = 0
    for code in FLOWS.values():
        after, _ = repair(code)
        if after != code:
            changed += 1
            assert Counter(codes(leakcheck.check_source(after))) < Counter(codes(leakcheck.check_source(code)))
            assert repair(after)[0] == after
    assert changed >= 15
