"""Repair a source one step at a time, last step first, and keep each change only if it checks out."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import libcst as cst

from leakcheck.flow.trace import Learned, Resampled, Score
from leakcheck.lint.engine import Analysis, analyse
from leakcheck.lint.finding import Finding
from leakcheck.repair import holdout, in_place
from leakcheck.repair.by_hand import HandStatistic
from leakcheck.repair.draft import Decline, Draft, StillNeeded
from leakcheck.repair.pipeline import into_pipeline
from leakcheck.repair.sampling import HandSampling, PostponedSampler
from leakcheck.repair.sliced import SlicedStep
from leakcheck.repair.some_columns import FittedColumns
from leakcheck.repair.step import Step
from leakcheck.repair.survey import Survey, target_of
from leakcheck.repair.verify import check_equivalent
from leakcheck.repair.whole_table import WholeTableStep
from leakcheck.settings import Options
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.modules import ModuleFinder
from leakcheck.workspace.source import Source

CODES = frozenset({"LC101", "LC102", "LC103", "LC104", "LC201", "LC202", "LC203"})
MAX_FOLLOW_UPS = 2

Identity = tuple[str, str, str]
Wanted = Callable[[Finding], bool]


class Repair(NamedTuple):
    before: Analysis
    after: Analysis
    fixed: list[Finding]
    declined: dict[Finding, str]
    """Findings of the original, with the reason why each stays."""


def identity(finding: Finding) -> Identity:
    return finding.path, finding.code, finding.statement


class Target(NamedTuple):
    """One fit or resampling, with the scores that it leaks into."""

    event: Learned | Resampled
    findings: list[Finding]
    scores: list[Score]


def repair(source: Source, options: Options, wanted: Wanted) -> Repair:
    return with_deep_stack(lambda: _Repairer(options, wanted).run(source))


class _Repairer:
    def __init__(self, options: Options, wanted: Wanted) -> None:
        self.options = options
        self.wanted = wanted
        self.finder = ModuleFinder()

    def analyse(self, source: Source) -> Analysis:
        return analyse(source, self.options, self.finder, record=True)

    def run(self, source: Source) -> Repair:
        before = current = self.analyse(source)
        chosen = {identity(finding) for finding in before.leaks if finding.code in CODES and self.wanted(finding)}
        reasons: dict[Identity, str] = {}
        if any(item.matters for item in before.result.skipped):
            reasons = dict.fromkeys(chosen, "part of the file could not be analysed")
            chosen = set()
        # Moving a later step can free an earlier one and the other way round, so go on until a round changes nothing.
        changed = True
        while changed:
            changed, tried = False, set()
            while target := next((t for t in _targets(current, chosen) if _key(t) not in tried), None):
                try:
                    current, changed = self.settle(current, target, MAX_FOLLOW_UPS), True
                except Decline as reason:
                    tried.add(_key(target))
                    reasons |= dict.fromkeys(map(identity, target.findings), str(reason))
            changed &= bool(tried)
        left = Counter(map(identity, current.leaks))
        moved = Counter(key[1] for key in (left - Counter(map(identity, before.leaks))).elements())
        fixed: list[Finding] = []
        declined: dict[Finding, str] = {}
        for finding in (finding for finding in before.leaks if finding.code in CODES):
            key = identity(finding)
            if left[key] > 0:
                left[key] -= 1
                declined |= {finding: reasons.get(key, "no rewrite is known for it")} if self.wanted(finding) else {}
            elif moved[finding.code] > 0:
                moved[finding.code] -= 1
                declined[finding] = "the step now follows the split, but can't be put into the folds"
            else:
                fixed.append(finding)
        return Repair(before, current, fixed, declined)

    def settle(self, analysis: Analysis, target: Target, follow_ups: int) -> Analysis:
        """Repair one step, and then any leak into cross-validation that moving it behind a split has made."""
        reasons = []
        for make in _drafts(analysis, target):
            try:
                return self._checked(analysis, make().result(), target, follow_ups)
            except Decline as reason:
                reasons.append(reason)
        raise next((reason for reason in reasons if not isinstance(reason, StillNeeded)), reasons[0])

    def _checked(self, analysis: Analysis, source: Source, target: Target, follow_ups: int) -> Analysis:
        result = self.analyse(source)
        if len(result.result.skipped) > len(analysis.result.skipped) or len(result.traces) != len(analysis.traces):
            raise Decline("the rewritten code would not parse")
        for old, new in zip(analysis.traces, result.traces, strict=True):
            check_equivalent(old, new)
        allowed = Counter(map(identity, analysis.leaks)) - Counter(map(identity, target.findings))
        while added := _new_findings(result, analysis, allowed):
            following = next(_targets(result, added), None)
            try:
                if following is None or not follow_ups or added & set(map(identity, target.findings)):
                    raise Decline("the rewritten code would still leak")
                result = self.settle(result, following, follow_ups - 1)
            except Decline:
                # One line that leaked into a split and into folds may be left leaking into the folds alone.
                codes, earlier = (Counter(finding.code for finding in each.leaks) for each in (result, analysis))
                if follow_ups == MAX_FOLLOW_UPS and codes < earlier and len(target.findings) > len(added):
                    break
                raise
        return result


def _new_findings(result: Analysis, earlier: Analysis, allowed: Counter[Identity]) -> set[Identity]:
    """A finding of another family may sit on a line that was rewritten, so those are only counted."""
    added = Counter(map(identity, result.leaks)) - allowed
    grown = Counter(f.code for f in result.leaks) - Counter(f.code for f in earlier.leaks)
    return {key for key in added if key[1] in CODES or key[1] in grown}


def _key(target: Target) -> frozenset[Identity]:
    return frozenset(map(identity, target.findings))


def _targets(analysis: Analysis, chosen: set[Identity]) -> Iterator[Target]:
    by_statement: dict[object, Target] = {}
    for finding, leaks in analysis.leaks.items():
        for leak in leaks if identity(finding) in chosen else ():
            if isinstance(leak.cause, Learned | Resampled) and leak.score:
                key = leak.cause.site.statement, finding.code in ("LC103", "LC203")
                target = by_statement.setdefault(key, Target(leak.cause, [], []))
                target.findings.extend({finding} - set(target.findings))
                target.scores.append(leak.score)
    yield from sorted(by_statement.values(), key=lambda target: -target.event.when.order)


def _drafts(analysis: Analysis, target: Target) -> Iterator[Callable[[], Draft]]:
    """The rewrites worth trying, tidiest first."""
    event, score = target.event, target.scores[0]
    survey = Survey(next(trace for trace in analysis.traces if score in trace.scores), analysis.units)
    scores = [each for each in target.scores if each in survey.trace.scores]

    def drafted(edit: Callable[[Draft], None]) -> Callable[[], Draft]:
        def make() -> Draft:
            draft = Draft(analysis.source, analysis.units)
            edit(draft)
            return draft

        return make

    if target.findings[0].code == "LC203" and isinstance(event, Resampled):
        yield drafted(lambda draft: in_place.drop_resampling(event, draft))
    elif target.findings[0].code == "LC103" and isinstance(event, Learned):
        yield drafted(lambda draft: in_place.reuse_training_fit(event, score, survey, draft))
    else:
        yield drafted(lambda draft: _move(_step(event, survey, draft, keep=False), scores))
        yield drafted(lambda draft: _move(_step(event, survey, draft, keep=True), scores))
        if isinstance(event, Learned) and not event.is_statistic:
            yield drafted(lambda draft: _move(SlicedStep(event, survey, draft, survey.first_output(event)), scores))
        if isinstance(event, Learned) and event.step is not None:
            yield drafted(lambda draft: in_place.fit_on_training_part(event, score, survey, draft))
            yield drafted(lambda draft: in_place.fit_on_leading_rows(event, score, survey, draft))
        elif isinstance(event, Resampled) and event.sampler is None:
            yield drafted(lambda draft: _resample_at_fits(HandSampling(event, survey, draft, keep=False), scores))
        elif isinstance(event, Resampled):
            yield drafted(lambda draft: _move(PostponedSampler(event, survey, draft), scores))


def _step(event: Learned | Resampled, survey: Survey, draft: Draft, *, keep: bool) -> Step:
    if isinstance(event, Resampled):
        return (WholeTableStep if event.sampler else HandSampling)(event, survey, draft, keep=keep)
    if event.is_statistic:
        return HandStatistic(event, survey, draft, keep=keep)
    applied = survey.first_output(event)
    if isinstance(target_of(applied.call.site.statement), cst.Subscript):
        return FittedColumns(event, survey, draft, applied.call, keep=keep)
    return WholeTableStep(event, survey, draft, keep=keep)


def _move(step: Step, scores: list[Score]) -> None:
    done = set()
    for score in sorted(scores, key=lambda score: score.when.order):
        division = holdout.first_division(step, score)
        if division is None:
            raise Decline("the rows are set apart before the step is fitted")
        if division.site.node not in done:
            done.add(division.site.node)
            if division is score.division and score.is_cross_validation:
                into_pipeline(step, score)
            else:
                holdout.move_behind(step, division, score)
        elif division not in step.divisions and not (division is score.division and score.is_cross_validation):
            step.divisions.append(division)
    step.finish()


def _resample_at_fits(step: HandSampling, scores: list[Score]) -> None:
    folds = {score.site.node: score for score in scores if score.is_cross_validation}
    for score in folds.values():
        into_pipeline(step, score)
    fits = {t.site.node: t.call for t in step.survey.trace.trainings if step.event in t.features.history}
    for node, call in fits.items():
        if node not in folds and call is not None:
            step.at_fit(call)
    step.finish()
