"""The order of an audit's runs, and the account of what they did and did not measure."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

import leakcheck
from leakcheck.audit import scoring
from leakcheck.audit.auditor import Listener, Request
from leakcheck.audit.pairing import Key, Pair, describe
from leakcheck.audit.plan import Plan
from leakcheck.audit.probe.messages import Outcome
from leakcheck.audit.result import Audit, DataCheck, Failure, NotMeasured, Score
from leakcheck.audit.server import OutOfTime, Server
from leakcheck.errors import LeakcheckError, Unreadable
from leakcheck.lint.finding import Finding, in_words
from leakcheck.repair.engine import repair
from leakcheck.repair.fixing import patch
from leakcheck.settings import Settings
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.source import Source

HARMLESS = re.compile(r"%+(?:matplotlib|time|capture|config|load_ext|reload_ext|autoreload)\b|\?|.*\?$")
AUDIT_PACKAGES = re.compile(r"the package `(?:sklearn|imblearn|pandas|numpy)`")
INSTALL_HINT = 'use --python, or run `pip install ".[audit]"` in a clone of leakcheck'


@dataclass
class Experiment:
    request: Request
    source: Source
    settings: Settings
    server: Server
    listener: Listener
    notices: list[str] = field(default_factory=list)

    def run(self) -> Audit:
        first = self._first_pair()
        scores = scoring.first_scores(first)
        self.listener.first_scores(self._located(scores))
        try:
            scores = self._refined(first, scores)
        except OutOfTime as error:
            self.notices.append(f"{error}, so the scores have no intervals")
        return self._account(first, scores)

    def _is_wanted(self, finding: Finding) -> bool:
        return self.settings.reports(finding.code, finding.path)

    def _first_pair(self) -> Pair:
        repaired = repair(self.source, self.settings.options, self._is_wanted)
        before, after = repaired.before, repaired.after
        if problem := next((item for item in before.result.skipped if item.cell is None), None):
            raise Unreadable(problem.reason)
        pair = self._measure(with_deep_stack(lambda: Plan(before, after, self._is_wanted, [*self.request.arguments])))
        new_failures = len(pair.base["failures"]) > len(pair.written["failures"])
        if pair.plan.repaired and after.source != before.source and new_failures:
            plan = with_deep_stack(lambda: Plan(before, before, self._is_wanted, [*self.request.arguments]))
            if len((second := self._measure(plan)).measured) > len(pair.measured):
                known = [(failure["cell"], failure["kind"]) for failure in pair.written["failures"]]
                new = next(
                    (f for f in pair.base["failures"] if (f["cell"], f["kind"]) not in known), pair.base["failures"][-1]
                )
                self.notices.append(f"in the rewritten code {describe(new)}, so the repairs were made at run time")
                return second
        return pair

    def _measure(self, plan: Plan) -> Pair:
        pair = Pair(self.server, plan)
        self.listener.progress(0, self.request.repeats + 1)
        pair.follow_up()
        if pair.written["problem"]:
            raise LeakcheckError(f"{self.source.path}: {self._with_hint(pair.written['problem'])}")
        pair.finish()
        return pair

    def _with_hint(self, text: str) -> str:
        return (
            f"{text}; {INSTALL_HINT}" if AUDIT_PACKAGES.match(text) and self.server.python == sys.executable else text
        )

    def _refined(self, first: Pair, scores: dict[Key, Score]) -> dict[Key, Score]:
        """Add what takes more runs: the intervals, and the share of the class balance."""
        self.server.fit_in_memory(first.written["peak_bytes"])
        questions = scoring.questions(first, with_intervals=self.request.repeats > 0)
        asked = self.server.submit({"comparisons": list(questions.values())}) if questions else None
        count = self.request.repeats if any(each.can_redraw for each in first.measured.values()) else 0
        repeats = [Pair(self.server, first.plan, repeat, first) for repeat in range(1, count + 1)]
        for done, pair in enumerate(repeats, 1):
            self.listener.progress(done, count + 1)
            pair.follow_up()
        for pair in repeats:
            pair.finish()
        refined = dict(scores)
        for key, answer in zip(questions, self.server.result(asked).get("answers", ()) if asked else (), strict=False):
            refined[key] = scoring.with_answer(refined[key], key, first.measured[key], answer)
        if self.request.repeats:
            refined = {key: scoring.with_repeats(refined[key], key, first.measured[key], repeats) for key in refined}
        short = next(
            (key for key, score in refined.items() if first.measured[key].can_redraw and score.repeats < count), None
        )
        if short:
            failed = next(pair for pair in repeats if short not in pair.measured)
            reason = failed.withheld.get(short.site) or _why_never(failed.written)
            self.notices.append(f"only {refined[short].repeats} of {count} repeats gave a pair of scores: {reason}")
        return refined

    def _shown(self, path: str) -> str:
        is_own = os.path.realpath(path) == os.path.realpath(self.source.path)
        return self.source.path if is_own else os.path.relpath(path)

    def _located(self, scores: dict[Key, Score]) -> list[Score]:
        return [score._replace(path=self._shown(score.path)) for score in scores.values()]

    def _account(self, first: Pair, scores: dict[Key, Score]) -> Audit:
        plan, written = first.plan, first.written
        findings = [
            finding._replace(
                path=self._shown(finding.path),
                trace=tuple(place._replace(path=self._shown(place.path)) for place in finding.trace),
            )
            for finding in plan.findings
        ]
        places = [(check, scoring.place_of(plan, site), message) for site, check, message in written["data_checks"]]
        checks = [DataCheck(check, self._shown(at.path), at.cell, at.line, message) for check, at, message in places]
        failures = [
            Failure(
                self._shown(f["path"]), f["cell"], f["line"], self._with_hint(f["missing"]) or f["kind"], f["message"]
            )
            for f in written["failures"]
        ]
        unparsed = plan.before.result.skipped
        failures += [Failure(self.source.path, item.cell, 1, "SyntaxError", item.reason) for item in unparsed]
        # A note alone, such as models compared on one test set, is no leak to measure.
        is_unmeasured = not scores and any(finding.severity != "note" for finding in findings)
        is_unchecked = not scores and (any(item.matters for item in unparsed) or _lost_scores(first))
        is_flattered = any(score.is_flattered(self.request.fail_above) for score in scores.values())
        return Audit(
            path=self.source.path,
            findings=findings,
            scores=self._located(scores),
            data_checks=checks,
            not_measured=list(self._not_measured(first, scores)),
            failures=failures,
            not_run=list(self._not_run(first)),
            notices=self.notices,
            # A report gets passed on, and the lines around a change may hold pasted data or a password.
            diff="".join(patch(plan.before.source, plan.after.source, context=0)),
            versions={"leakcheck": leakcheck.__version__, **written["versions"], **first.base["versions"]},
            exit_status=2 if is_unmeasured or is_unchecked else int(is_flattered or bool(checks)),
        )

    def _not_measured(self, first: Pair, scores: dict[Key, Score]) -> Iterator[NotMeasured]:
        plan, ran = first.plan, {reading["site"] for reading in first.written["readings"]}
        for finding in plan.findings:
            sites = sorted(plan.reaches[finding])
            at = finding.code, self._shown(finding.path), finding.cell, finding.line
            reasons = {site: first.withheld[site] for site in sites if site in first.withheld}
            if first.written["failures"] or ran.isdisjoint(sites):
                reasons |= {site: _why_never(first.written) for site in sites if site not in ran}
            if any(key.site in sites and finding.code in score.codes for key, score in scores.items()):
                for site, reason in reasons.items():
                    score = scoring.place_of(plan, site)
                    yield NotMeasured(*at, f"for the score at {in_words(score.cell, score.line)}, {reason}")
            else:
                yield NotMeasured(*at, "; ".join(dict.fromkeys(reasons.values())) or plan.why_not(finding))

    def _not_run(self, first: Pair) -> Iterator[str]:
        """Only each command's first words: the rest may hold a password or a token."""
        for unit in first.plan.before.units:
            for line, text in unit.masked.hidden:
                if not HARMLESS.match(text):
                    yield f"{in_words(unit.cell.number, line)}: {_first_words(text)}"
        yield from dict.fromkeys(map(_first_words, first.written["commands"]))


def _first_words(command: str) -> str:
    words = re.match(r"(?:[\w, ]+ = )?[!%\s]*[\w./-]*(?: (?:install|clone|download)\b)?", command)
    shown = words[0] if words else ""
    return shown + " ..." * (len(shown) < len(command.rstrip()))


def _lost_scores(pair: Pair) -> bool:
    """Whether a failure kept the data checks from seeing any scored rows."""
    return bool(pair.written["failures"]) and not pair.written["readings"]


def _why_never(outcome: Outcome) -> str:
    failures = outcome["failures"]
    cause = next((failure for failure in failures if failure["missing"]), failures[0] if failures else None)
    return outcome["problem"] or "the score is never computed" + (f", since {describe(cause)}" if cause else "")
