"""From what the probe measured to the audit's result: intervals, verdicts, what is left open, and the exit status."""

import os
import re
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import leakcheck
from leakcheck.audit import environment, intervals, marking, summary
from leakcheck.audit.probe.messages import MARGIN, Account, Measurement, Place, Plan, Repair, describe
from leakcheck.audit.result import (
    COMPARISONS,
    Audit,
    Cost,
    DataCheck,
    Failure,
    NotMeasured,
    Request,
    Score,
    judge,
)
from leakcheck.errors import Unreadable
from leakcheck.lint.finding import FileResult, Finding
from leakcheck.rewrite.draft import Draft
from leakcheck.workspace.source import Source

HARMLESS = re.compile(r"%+(?:matplotlib|time|capture|config|load_ext|reload_ext|autoreload)\b|\?|.*\?$")
SUSPECTED_AS = {"group": "LC404", "time": "LC402", "mute": "LC401", "redraw": "LC201"}
CHECKS = {"group": "repeated-entity", "time": "shuffled-time"}


class Planned(NamedTuple):
    plan: Plan
    findings: list[Finding]
    """By the numbers that the plan gives them."""
    files: dict[str, Source]
    stages: dict[str, str]
    """How each is shown."""
    result: FileResult


def settle(planned: Planned, account: Account, request: Request, draft: Draft) -> Audit:
    if account["faults"] and os.environ.get("LEAKCHECK_DEBUG"):
        raise RuntimeError(account["faults"][0])
    return _Ledger(planned, account, request).audit(draft)


class _Ledger:
    def __init__(self, planned: Planned, account: Account, request: Request) -> None:
        self.planned, self.account, self.request = planned, account, request
        self.path = list(planned.stages.values())[-1]
        self.repairs = [*planned.plan["repairs"], *(repair for repair, _, _ in account["suspected"])]
        self.leaks = [(f.code, self.shown(f.path), f.cell, f.line) for f in planned.findings]
        for repair, place, _ in account["suspected"]:
            if repair["finding"] == len(self.leaks):
                self.leaks.append((SUSPECTED_AS[repair["way"]], *self.located(place)))

    def shown(self, path: str) -> str:
        return self.planned.stages.get(path) or os.path.relpath(path)

    def located(self, place: Place) -> Place:
        path, number, line = place
        cell = next(cell for cell in self.planned.files[path].cells if cell.number == number)
        return self.shown(path), *cell.locate(line)

    def where(self, place: Place) -> str:
        return summary.where(self.path, *self.located(place))

    def audit(self, draft: Draft) -> Audit:
        account, unselected = self.account, self.planned.plan["unselected"]
        scores, open_ = [self._score(each) for each in account["measurements"]], list(self._not_measured())
        checks = [DataCheck(check, *self.located(place), message) for check, place, message in account["data_checks"]]
        for repair, place, message in account["suspected"]:
            own = [
                s for s, m in zip(scores, account["measurements"], strict=True) if repair["finding"] in m["findings"]
            ]
            if message and (not own or any(score.is_flattered(self.request.fail_above) for score in own)):
                checks.append(DataCheck(CHECKS[repair["way"]], *self.located(place), message))
        failures = [
            Failure(*self.located(each["place"]), self._error(each["missing"]) or each["kind"], each["message"])
            for each in account["failures"]
        ]
        unchecked = [
            f"the score at {self.where(at)} wasn't checked: {why}" if at else why for at, why in account["unchecked"]
        ]
        is_blind = not account["scored"] and bool(failures)
        is_unread = any(item.matters for item in self.planned.result.skipped if item.cell is not None)
        is_complete = not (unchecked or is_blind or is_unread or any(item.code != COMPARISONS for item in open_))
        is_flattered = bool(checks) or any(score.is_flattered(self.request.fail_above) for score in scores)
        lost = dict.fromkeys(each for outcome in self.planned.result.outcomes[:1] for each in outcome.unfollowed)
        notices = [*account["notices"], *unchecked]
        notices += [
            f"not followed at {summary.where(self.path, self.shown(each.path), *each[1:3])}: {each.reason}"
            for each in lost
        ]
        notices += [summary.NO_SCORE] * (not account["scored"] and not failures)
        fixed, refusal = self._fix(draft)
        findings = [
            f._replace(path=self.shown(f.path), trace=tuple(p._replace(path=self.shown(p.path)) for p in f.trace))
            for number, f in enumerate(self.planned.findings)
            if number not in unselected
        ]
        return Audit(
            self.path,
            stages=list(self.planned.stages.values()),
            findings=findings,
            scores=scores,
            data_checks=checks,
            not_measured=open_,
            failures=failures,
            not_run=list(self._not_run()),
            notices=notices + refusal,
            # A report gets passed on, and the lines around a change may hold pasted data or a password.
            diff="".join(draft.patch(self.shown, context=0)),
            fixed=fixed,
            versions={"leakcheck": leakcheck.__version__, **account["versions"]},
            is_complete=is_complete,
            exit_status=1 if is_flattered else 0 if is_complete else 2,
        )

    def _error(self, missing: str) -> str:
        return environment.with_hint(missing, self.request.python)

    def _fix(self, draft: Draft) -> tuple[list[str], list[str]]:
        problem = self.account["rewrite_problem"]
        if not self.request.fix or not self.leaks:
            return [], []
        if problem is None:
            return [], [
                "nothing was written: " + ("the repaired program wasn't run" if draft.edited else "no rewrite is known")
            ]
        try:
            if problem:
                raise Unreadable(f"in the repaired program, {problem}")
            draft.write()
        except Unreadable as error:
            return [], [f"nothing was written: {error}"]
        return list(map(self.shown, draft.edited)), []

    def _score(self, measured: Measurement) -> Score:
        written, repaired, sign = measured["written"], measured["repaired"], measured["direction"]
        scale, gap = measured["scale"], sign * (written - repaired) + 0.0
        repairs = [repair for repair in self.repairs if repair["finding"] in measured["findings"]]
        costs = (Cost(*self.leaks[finding], sign * (value - repaired) + 0.0) for finding, value in measured["alone"])
        reweighted, pairs = measured["reweighted"], tuple((first, second) for first, second in measured["pairs"])
        score = Score(
            *self.located(measured["place"]),
            metric=measured["metric"],
            model=measured["model"],
            codes=self._codes(measured["findings"]),
            repair="without luck" if repairs[0]["way"] in ("luck", "average") else "at run time",
            as_written=written,
            repaired=repaired,
            gap=gap,
            margin=MARGIN * scale,
            change=self._change(repairs, is_whole=not measured["unrepaired"]),
            still_leaky=self._codes(measured["unrepaired"]),
            failed_before=tuple(map(self.where, measured["failed"])),
            costs=tuple(sorted(costs, key=lambda cost: -cost.gap)),
            gap_from_class_balance=None if reweighted is None else sign * (reweighted - repaired),
            repeats=len(pairs),
            paired=measured["is_paired"],
            pairs=pairs,
        )
        if len(pairs) > 1:
            signed = [(sign * first, sign * second) for first, second in pairs]
            interval = intervals.of_repeats(signed, measured["rows"], scale, is_paired=score.paired)
            score = score._replace(
                mean_gap=fmean(a - b for a, b in signed) + 0.0, interval=interval, interval_method="resplit"
            )
        elif measured["error"] is not None:
            interval = intervals.of_bootstrap(gap, measured["error"], measured["rows"], scale)
            score = score._replace(mean_gap=gap, interval=interval, interval_method="bootstrap", repeats=0, pairs=())
        return score._replace(verdict=judge(score.typical_gap, score.interval, score.margin))

    def _change(self, repairs: list[Repair], *, is_whole: bool) -> str:
        """One sentence."""
        parts: dict[str, None] = {}
        for repair in (repair for repair in repairs if repair["way"] != "mute" or repair["column"]):
            way = repair["way"]
            names = (" or " if way in ("group", "time") else ", ").join(f"`{name}`" for name in repair["columns"])
            if way == "restrict" and not is_whole:
                names = f"the step at {summary.where(self.path, *self.leaks[repair['finding']][1:])}"
            kind = "halves" if way == "inner" and not repair["sites"] else way
            parts[summary.CHANGES[kind].format(names or summary.UNNAMED.get(way))] = None
        *others, last = parts
        text = f"{', '.join(others)}, and {last}" if others else last
        return f"{text[0].upper()}{text[1:]}."

    def _codes(self, findings: list[int]) -> tuple[str, ...]:
        return tuple(sorted({self.leaks[finding][0] for finding in findings}))

    def _not_measured(self) -> Iterator[NotMeasured]:
        account = self.account
        measured = {finding for each in account["measurements"] for finding in each["findings"]}
        for number, leak in enumerate(self.leaks):
            withheld = {reason: place for finding, place, reason in account["withheld"] if finding == number}
            for reason, place in withheld.items():
                yield NotMeasured(
                    *leak, f"for the score at {self.where(place)}, {reason}" if number in measured else reason
                )
            if number not in measured and not withheld and number not in self.planned.plan["unselected"]:
                yield NotMeasured(
                    *leak, self._why_not([repair for repair in self.repairs if repair["finding"] == number])
                )

    def _why_not(self, repairs: list[Repair]) -> str:
        failures = self.account["failures"]
        if not any(repair["entries"] for repair in repairs):
            return "the program computes no number that the audit can read from the rows that it reaches"
        if all(repair["way"] == "none" for repair in repairs):
            return "the audit has no repair for it"
        if repairs[0]["way"] == "luck" and not failures:
            return "the models' predictions can't be compared row by row"
        cause = next((failure for failure in failures if failure["missing"]), failures[0] if failures else None)
        since = cause and describe(cause | {"place": self.located(cause["place"])})
        return "no score that it reaches is computed" + (f", since {since}" if since else ", or none could be followed")

    def _not_run(self) -> Iterator[str]:
        """Only each command's first words: the rest may hold a password or a token."""
        included = [tuple(place) for place, _ in self.planned.plan["included"]]
        for place, text in marking.magics(self.planned.files.values()).items():
            if not HARMLESS.match(text) and place not in included:
                yield f"{self.where(place)}: {_first_words(text)}"
        yield from dict.fromkeys(map(_first_words, self.account["commands"]))


def _first_words(command: str) -> str:
    words = re.match(r"(?:[\w, ]+ = )?[!%\s]*[\w./-]*(?: (?:install|clone|download)\b)?", command)
    shown = words[0] if words else ""
    return shown + " ..." * (len(shown) < len(command.rstrip()))
