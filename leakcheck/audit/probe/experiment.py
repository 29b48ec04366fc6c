"""The runs that give the repaired scores for one set of repairs on one draw of the splits."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Protocol

from .figures import Figure, Key, figures, is_paired
from .messages import Failure, describe
from .recorder import NEED_HELD_ROWS
from .records import Job, Outcome, Part, Reading, Turn
from .rows import distinct

MAX_RUNS = 200
ROUNDING = 1e-4
POWERS = {"mean_squared_error": 2, "root_mean_squared_error": 1, "mean_absolute_error": 1, "median_absolute_error": 1}
CHANGE_THE_EXPERIMENT = "group", "time", "blank", "mute", "causal", "inner", "nest", "average"


class Problem(NamedTuple):
    reason: str
    findings: frozenset[int] = frozenset()
    """Those whose repairs are to blame, where that is known."""


class Runner(Protocol):
    def run(self, job: Job) -> Outcome: ...
    def each(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]: ...
    def new_failures(self, outcome: Outcome) -> list[Failure]: ...


class Experiment:
    """A base run shows which rows are held out. Then each set of them gets a run in which no step learns from it."""

    def __init__(self, runner: Runner, job: Job) -> None:
        self.runner, self.job, self.entries = runner, job, job.plan["entries"]

    def _entries(self, *ways: str) -> list[int]:
        return [entry for repair in self.job.repairs if repair["way"] in ways for entry in repair["entries"]]

    def results(self, written: Outcome, keys: list[Key]) -> dict[Key, Figure | Problem]:
        own = figures(written.readings, self.entries)
        has_halves = any(repair["way"] == "inner" and not repair["sites"] for repair in self.job.repairs)
        halves = [self._figures(replace(self.job, half=half), written, keys) for half in range(1 + has_halves)]
        results: dict[Key, Figure | Problem] = {}
        for key in keys:
            found = [half[key] for half in halves] if key in own else [self._absent(written)]
            if not (problem := next((each for each in found if isinstance(each, Problem)), None)):
                parts = [each for each in found if isinstance(each, Figure)]
                value = sum(each.value for each in parts) / len(parts)
                figure = Figure(
                    value, [r for each in parts for r in each.readings], [r for each in parts for r in each.rivals]
                )
                problem = self._incomparable(own[key], figure)
            results[key] = problem or figure
        return results

    def _figures(self, job: Job, written: Outcome, keys: list[Key]) -> dict[Key, Figure | Problem]:
        is_changed = any(repair["way"] not in (*NEED_HELD_ROWS, "average") for repair in job.repairs)
        base, averaged = self.runner.run(job) if is_changed else written, self._entries("average")
        found = figures(base.readings, self.entries, averaged)
        needy = set(self._entries(*NEED_HELD_ROWS))
        needed = [r for key in keys if key in found for r in found[key].rivals]
        repaired = self._restricted(job, base, [reading for reading in needed if reading.entry in needy])
        problems = {key: each for key, each in repaired.items() if isinstance(each, Problem)}
        readings = [each if isinstance(each := repaired.get(id(r), r), Reading) else r for r in base.readings]
        results: dict[Key, Figure | Problem] = {}
        figured = figures(readings, self.entries, averaged)
        for key in keys:
            failed = (problems.get(id(r)) or self._problem(r) for r in found[key].rivals) if key in found else ()
            results[key] = next(filter(None, failed), None) or figured.get(key) or self._absent(base)
        return results

    def _restricted(self, job: Job, base: Outcome, readings: list[Reading]) -> dict[int, Reading | Problem]:
        """By the identity of each of the base run's readings, its repaired version."""
        parts: dict[str, list[Part]] = defaultdict(list)
        entries: dict[str, set[int]] = defaultdict(set)
        for reading in readings:
            for part in reading.pooled or [reading.part]:
                parts[part.held].append(part)
                entries[part.held].add(reading.entry)
        if len(parts) > MAX_RUNS:
            return dict.fromkeys(map(id, readings), Problem(f"it would take more than {MAX_RUNS} runs a repeat"))
        ordered = cache(lambda name: distinct(base.ids[name]))
        splits = {turn: list(map(ordered, names)) for turn, names in base.splits.items()}
        job = replace(job, links=base.links, splits=splits, finalists=base.finalists)

        def run(held: str) -> Outcome:
            wanted = {part.turn for part in parts[held]}
            scored = {turn[1]: ordered(turn[1]) for turn in wanted}
            trained = base.ids[parts[held][0].trained]
            own = [
                r for r in job.repairs if r["way"] not in NEED_HELD_ROWS or not entries[held].isdisjoint(r["entries"])
            ]
            return self.runner.run(
                replace(job, repairs=own, wanted=wanted, scored=scored, held=base.ids[held], trained=trained)
            )

        outcomes = dict(zip(parts, self.runner.each(run, parts), strict=True))
        predictions = {turn: each for outcome in outcomes.values() for turn, each in outcome.predictions.items()}
        last = base
        if predictions:
            names = {turn[1] for turn in (*predictions, *(reading.part.turn for reading in readings))}
            given = {turn: each[0] for turn, each in predictions.items()}
            last = self.runner.run(replace(job, predictions=given, scored={name: ordered(name) for name in names}))
        found: dict[tuple[int, Turn, str], Reading] = {
            (id(outcome), each.part.turn, each.metric): each
            for outcome in (*outcomes.values(), last)
            for each in outcome.readings
        }

        def repaired(reading: Reading) -> Reading | Problem:
            for part in reading.pooled:
                if part.turn not in predictions:
                    return self._absent(outcomes[part.held])
                own = {r["finding"] for r in job.repairs if reading.entry in r["entries"]}
                if problems := {key: text for key, text in predictions[part.turn][1].items() if key in own}:
                    return Problem(next(iter(problems.values())), frozenset(problems))
            outcome = last if reading.pooled else outcomes[reading.part.held]
            if not (new := found.get((id(outcome), reading.part.turn, reading.metric))):
                return self._absent(outcome)
            if new.truth != reading.truth and new.rows == reading.rows and new.is_loss and not self._entries("spare"):
                if not (factor := _conversion(reading, new)):
                    return Problem("the repair changes the target's units, and with them this loss's")
                moves = None if new.deviations is None else new.deviations * factor
                new = replace(new, values=new.values * factor, deviations=moves)
            return self._problem(new) or replace(
                new, source=reading.source, execution=reading.execution, truth=reading.truth
            )

        return {id(reading): repaired(reading) for reading in readings}

    def _problem(self, reading: Reading) -> Problem | None:
        if reading.problems:
            return Problem(next(iter(reading.problems.values())), frozenset(reading.problems))
        new = self.runner.new_failures(Outcome(failures=reading.failures))
        return Problem(f"once repaired, {describe(new[0])}, which may have changed the score") if new else None

    def _absent(self, outcome: Outcome) -> Problem:
        reasons = [*(f"once repaired, {describe(each)}" for each in self.runner.new_failures(outcome))]
        reasons += [reason for place, reason in outcome.unchecked if place]
        return Problem(outcome.problem or next(iter(reasons), "the repaired code doesn't compute it"))

    def _incomparable(self, written: Figure, repaired: Figure) -> Problem | None:
        if not math.isfinite(repaired.value):
            return Problem("once repaired, the score is not a number")
        before, after = written.readings[0], repaired.readings[0]
        dropped = frozenset(
            r["finding"] for r in self.job.repairs if r["way"] in ("blank", "causal") and before.entry in r["entries"]
        )
        if dropped and before.features and before.features == after.features:
            return Problem("the feature can't be taken out of what the model is given", dropped)
        if dropped and is_paired(written, repaired) and before.truth != after.truth:
            return Problem("the feature can't be taken out without changing the target", dropped)
        return None


def _conversion(old: Reading, new: Reading) -> float | None:
    """What turns a loss on a target that was scaled otherwise into the old units."""
    if old.units is None or new.units is None or not new.units.std():
        return None
    ratio, centred = old.units.std() / new.units.std(), [each.units - each.units.mean() for each in (old, new)]
    if abs(centred[0] - ratio * centred[1]).max() > ROUNDING * old.units.std():
        return None
    if abs(old.units - new.units).max() <= ROUNDING * old.units.std():
        return 1
    power = POWERS.get(new.metric.removeprefix("neg_"))
    return None if power is None else float(ratio**power)
