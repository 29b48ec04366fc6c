"""Decide how each finding is repaired for the audit: by rewriting the code, at run time, or not at all."""

import os
from collections import defaultdict

import libcst as cst

from leakcheck.audit.instrument import Watches
from leakcheck.audit.probe.messages import Program, Watch
from leakcheck.flow.trace import How, Learned, Resampled, Score, Training
from leakcheck.lint.engine import Analysis
from leakcheck.lint.finding import Finding
from leakcheck.lint.leak import Leak
from leakcheck.lint.queries import varies_the_split
from leakcheck.repair.engine import Wanted

RESTRICTED = ("LC101", "LC102", "LC104", "LC301")
RESAMPLING = ("LC201", "LC202", "LC203")
CHOOSING = "LC302"
NO_NUMBER = "no call computes a number from the rows that it reaches"
WHY_NOT = {
    "LC103": "no fit on the training rows is at hand to use in its place",
    "LC201": "the sampling is done by hand, in a way that can't be moved behind the split",
    "LC202": "the sampling is done by hand, in a way that can't be moved into the folds",
    "LC203": "the resampling can't be taken out without changing other code",
    "LC301": "the model would have to be built anew in each fold",
    "LC302": "the candidates' predictions can't be recorded",
    "LC303": "it takes a validation set, and making one changes the training rows too",
    "LC304": "only rows that were never scored can tell what the reuse has cost",
    "LC305": "it takes nested cross-validation, which is a different experiment",
    "LC401": "only you can say which features are known at prediction time",
    "LC402": "a split by time scores other rows, so the two scores would not be comparable",
    "LC403": "only you can say which features are known at prediction time",
    "LC404": "a split by group scores other rows, so the two scores would not be comparable",
}


class Plan:
    def __init__(self, before: Analysis, after: Analysis, wanted: Wanted, arguments: list[str]) -> None:
        self.before, self.after = before, after
        self.findings = [finding for finding in before.leaks if wanted(finding)]
        self.watches = Watches(before)
        self.codes: dict[Score, set[str]] = defaultdict(set)
        """The kinds of leak that reach each score, and are gone in the repaired runs."""
        self.at_run_time: set[str] = set()
        """The scoring calls whose repair is, at least in part, not in the diff."""
        self.reaches: dict[Finding, set[str]] = {}
        self.contests: dict[str, Finding] = {}
        self._original = {
            new: old
            for traces in zip(before.traces, after.traces, strict=True)
            for old, new in zip(traces[0].scores, traces[1].scores, strict=True)
        }
        remaining = [(f.code, leak) for f, leaks in after.leaks.items() if wanted(f) for leak in leaks]
        is_one_program = after.source == before.source and not any(_can_postpone(leak) for _, leak in remaining)
        self._repaired = self.watches if is_one_program else Watches(after)
        unrepaired = {
            (code, self._original[leak.score]) for code, leak in remaining if leak.score and not self._mend(code, leak)
        }
        for finding in self.findings:
            self._follow(finding, unrepaired)
        is_notebook = before.source.is_notebook
        folder = os.path.dirname(os.path.abspath(before.source.path)) if is_notebook else os.getcwd()
        self.written = self.watches.program(folder, arguments)
        self.repaired: Program | None = None if is_one_program else self._repaired.program(folder, arguments)
        self._mark_scores()

    def _mend(self, code: str, leak: Leak) -> bool:
        """Have the probe repair a leak that the rewrite has left."""
        cause, score = leak.cause, leak.score
        watch = self._repaired.of(score) if score else None
        if not score or not watch or not cause or not isinstance(cause.site.node, cst.Call):
            return False
        name = f"cause {cause.site.unit.path} {cause.site.unit.cell.number} {cause.site.span}"
        is_fit = isinstance(cause, Training) and not (cause.is_warm and score.on_folds)
        if code in RESTRICTED and (isinstance(cause, Learned) or is_fit):
            site = self._repaired.at(cause.site, name)
            site["restricted"] = True
            _add(watch["restrictions"], site["name"])
        elif code in RESAMPLING and _can_postpone(leak) and score.training:
            site = self._repaired.at(cause.site, name)
            site["postponed"] = True
            if cause in score.training.features.history:
                _add(self._repaired.at(score.training.site, name)["samplers"], site["name"])
        else:
            return False
        self.at_run_time.add(watch["name"])
        return True

    def _follow(self, finding: Finding, unrepaired: set[tuple[str, Score]]) -> None:
        reached = self.reaches[finding] = set()
        for leak in self.before.leaks[finding]:
            watch = self.watches.of(leak.score) if leak.score else None
            if watch is None or leak.score is None:
                continue
            if finding.code == CHOOSING and leak.score.how is not How.CURVE:
                self.contests[f"{finding.order}"] = finding
                reached.add(watch["name"])
            elif (finding.code, leak.score) not in unrepaired:
                self.codes[leak.score].add(finding.code)
                reached.add(watch["name"])

    def _mark_scores(self) -> None:
        reached = {watch["name"] for score in self.codes if (watch := self.watches.of(score))}
        for program in filter(None, (self.written, self.repaired)):
            for watch in program["sites"]:
                watch["is_reached"] = watch["name"] in reached
                watch["keeps_predictions"] = self.is_resampled(watch)
            for name, finding in self.contests.items():
                is_split_chosen = any(
                    leak.score and varies_the_split(leak.score) for leak in self.before.leaks[finding]
                )
                program["contests"][name] = sorted(self.reaches[finding]), is_split_chosen

    def is_resampled(self, watch: Watch) -> bool:
        scores = self.watches.scores.get(watch["name"], ())
        return any(code in RESAMPLING for score in scores for code in self.codes.get(score, ()))

    def why_not(self, finding: Finding) -> str:
        """Why a finding reaches no score that can be measured."""
        is_scored = any(leak.score and self.watches.of(leak.score) for leak in self.before.leaks[finding])
        if finding.code in (*RESTRICTED, *RESAMPLING, "LC103") and not is_scored:
            return NO_NUMBER
        return WHY_NOT.get(finding.code, "the audit has no repair for it")


def _add(names: list[str], name: str) -> None:
    if name not in names:
        names.append(name)


def _can_postpone(leak: Leak) -> bool:
    return isinstance(leak.cause, Resampled) and leak.cause.sampler is not None
