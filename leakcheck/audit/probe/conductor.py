"""The order of an audit's runs, and the account of what they did and did not measure."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from . import figures
from .experiment import CHANGE_THE_EXPERIMENT, Experiment, Problem
from .figures import Figure, Key
from .messages import MARGIN, Account, Measurement, Place, Plan, describe
from .processes import Slots
from .records import Job, Outcome

MAX_RETRIES, MAX_ATTRIBUTED, MAX_SMALL_ATTRIBUTED = 4, 20, 2
Item = TypeVar("Item")
Result = TypeVar("Result")
Findings = frozenset[int]


class Measured(NamedTuple):
    written: Figure
    repaired: Figure
    active: Findings
    """The findings that were repaired in its runs."""


class Conductor:
    def __init__(self, plan: Plan, fresh: Slots, resumed: Slots, cores: int, tell: Callable[[str, Any], None]) -> None:
        self.plan, self._fresh, self._resumed, self._cores, self._tell = plan, fresh, resumed, cores, tell
        self._limit, self._lock = threading.Semaphore(cores), threading.Lock()
        self.first = fresh.run(Job(plan, is_first=True, may_bootstrap=True), self._limit)
        self.withheld: list[tuple[int, Place, str]] = []
        self.notices: list[str] = []
        self.faults = list(self.first.faults)
        self.measured: dict[Key, Measured] = {}
        self._is_lean, self._done, self._total = True, 0, 0

    def conduct(self) -> None:
        first, plan = self.first, self.plan
        if first.problem:
            self._tell("error", first.problem)
            return
        half_of_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
        self._limit = threading.Semaphore(max(1, min(self._cores, half_of_memory // max(first.peak_bytes, 1))))
        plan["repairs"] += [repair for repair, _, _ in first.suspected]
        self.written = figures.figures(first.readings, plan["entries"])
        self._measure_first()
        measurements = {key: self._measurement(key, each) for key, each in self.measured.items()}
        self._tell("first", self._account(measurements.values()))
        tasks = [*self._attributions(measurements), *self._repeats(measurements)]
        self._total = len(tasks)
        self._tell("progress", [0, self._total])
        for apply in self.each(self._counted, tasks):
            apply()
        self._tell("last", self._account(measurements.values(), self._try_rewrite() if plan["rewritten"] else None))

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(self._cores) as pool:
            return list(pool.map(function, items))

    def _counted(self, task: Callable[[], Result]) -> Result:
        result = task()
        with self._lock:
            self._done += 1
            self._tell("progress", [self._done, self._total])
        return result

    def run(self, job: Job) -> Outcome:
        slots = self._resumed if self.first.has_snapshot else self._fresh
        job = replace(job, is_lean=self._is_lean, numbers=self.first.numbers, modules=self.first.modules)
        job.failing = self.first.failing
        job.states = {} if job.repeat else self.first.states
        outcome = slots.run(job, self._limit)
        if job.is_lean and self.new_failures(outcome):
            # The code may have used something that it drew.
            outcome = slots.run(replace(job, is_lean=False), self._limit)
            self._is_lean = self._is_lean and bool(self.new_failures(outcome))
        self.faults += outcome.faults
        return outcome

    def new_failures(self, outcome: Outcome) -> list[Any]:
        known = [failure["place"] for failure in self.first.failures]
        return [failure for failure in outcome.failures if failure["place"] not in known]

    def _reaching(self, figure: Figure) -> Findings:
        entries = {reading.entry for reading in figure.rivals}
        reaching = (r for r in self.plan["repairs"] if r["way"] != "luck" and not entries.isdisjoint(r["entries"]))
        return frozenset(repair["finding"] for repair in reaching)

    def _experiment(
        self, active: Findings, keys: Iterable[Key], repeat: int = 0, *, is_main: bool = False
    ) -> Experiment:
        repairs = [repair for repair in self.plan["repairs"] if repair["finding"] in active]
        until = max(reading.statement for key in keys for reading in self.written[key].rivals)
        resampled = {entry for r in repairs if r["way"] in ("postpone", "redraw", "spare") for entry in r["entries"]}
        shares = {r.entry: r.shares for r in self.first.readings if is_main and r.entry in resampled and r.shares}
        return Experiment(self, Job(self.plan, repeat, repairs, until=until, may_bootstrap=is_main, shares=shares))

    def _measure_first(self) -> None:
        """Scores that need the same change of the experiment share their runs. A repair that fails is left out."""
        repairs = self.plan["repairs"]
        ways = {r["finding"] for r in repairs if r["way"] not in ("none", "luck")} - set(self.plan["unselected"])
        changing = {r["finding"] for r in repairs if r["way"] in CHANGE_THE_EXPERIMENT}
        groups: dict[Findings, list[Key]] = defaultdict(list)
        for key, figure in self.written.items():
            reaching, first = self._reaching(figure) & ways, figure.readings[0]
            reason = "" if first.direction else "nothing shows whether a higher or a lower number is better"
            if reason := reason if math.isfinite(figure.value) else "the score is not a number":
                self.withheld += [(finding, first.place, reason) for finding in reaching]
            elif reaching:
                groups[reaching & changing].append(key)
        self.each(
            lambda keys: self._measure(frozenset(ways & self._all_reaching(keys)), keys, MAX_RETRIES), groups.values()
        )
        in_order = sorted(self.written, key=lambda key: self.written[key].readings[0].statement)
        self.measured = {key: self.measured[key] for key in in_order if key in self.measured}

    def _all_reaching(self, keys: Iterable[Key]) -> Findings:
        return frozenset().union(*(self._reaching(self.written[key]) for key in keys))

    def _measure(self, active: Findings, keys: list[Key], retries: int) -> None:
        results = self._experiment(active, keys, is_main=True).results(self.first, keys)
        left: dict[Findings, list[Key]] = defaultdict(list)
        for key, result in results.items():
            own = self._reaching(self.written[key]) & active
            if isinstance(result, Figure):
                self.measured[key] = Measured(self.written[key], result, active)
                continue
            # Where no repair is to blame, each score is tried with its own repairs only, and then without the last.
            blamed = result.findings & own or (frozenset([max(own)]) if own == active else frozenset())
            blamed = blamed if retries else own
            self.withheld += [(finding, self.written[key].readings[0].place, result.reason) for finding in blamed]
            if own - blamed:
                left[own - blamed].append(key)
        for rest, again in left.items():
            self._measure(rest, again, retries - 1)

    def _measurement(self, key: Key, measured: Measured) -> Measurement:
        written, repaired, active = measured
        first, reaching = written.readings[0], self._reaching(written)
        is_unbounded = first.is_loss or max(written.value, repaired.value) > 1
        return Measurement(
            place=first.place,
            metric="error" if key.metric == "score" and first.direction < 0 else key.metric,
            model=first.model,
            findings=sorted(reaching & active),
            unrepaired=sorted(reaching - active),
            written=written.value,
            repaired=repaired.value,
            direction=first.direction,
            scale=abs(repaired.value) if is_unbounded else 1,
            rows=sum(each.rows for each in repaired.readings),
            pairs=[],
            is_paired=figures.is_paired(written, repaired),
            error=figures.error(written, repaired),
            reweighted=repaired.reweighted,
            alone=[],
            failed=[failure["place"] for failure in first.failures],
        )

    def _by_experiment(self, keys: Iterable[Key]) -> dict[Findings, list[Key]]:
        groups: dict[Findings, list[Key]] = defaultdict(list)
        for key in keys:
            groups[self.measured[key].active].append(key)
        return groups

    def _attributions(self, measurements: dict[Key, Measurement]) -> list[Callable[[], Callable[[], None]]]:
        """Where several leaks reach a score, each is left in by itself."""

        def attribute(finding: int, active: Findings, keys: list[Key]) -> Callable[[], None]:
            results = self._experiment(active - {finding}, keys).results(self.first, keys)

            def apply() -> None:
                for key, each in results.items():
                    if isinstance(each, Figure):
                        measurements[key]["alone"].append((finding, each.value))

            return apply

        shared: dict[Findings, list[Key]] = defaultdict(list)
        for key, each in measurements.items():
            is_small = abs(each["written"] - each["repaired"]) <= MARGIN * each["scale"]
            if 1 < len(each["findings"]) <= (MAX_SMALL_ATTRIBUTED if is_small else MAX_ATTRIBUTED):
                shared[frozenset(each["findings"])].append(key)
        return [
            partial(attribute, finding, active, keys) for active, keys in shared.items() for finding in sorted(active)
        ]

    def _repeats(self, measurements: dict[Key, Measurement]) -> list[Callable[[], Callable[[], None]]]:
        groups = self._by_experiment(key for key, each in self.measured.items() if each.written.readings[0].can_redraw)

        def repeat(number: int) -> Callable[[], None]:
            written = self.run(self._experiment(frozenset(), [k for keys in groups.values() for k in keys], number).job)
            own = figures.figures(written.readings, self.plan["entries"])
            results: dict[Key, Figure | Problem] = {}
            for active, keys in groups.items():
                results |= self._experiment(active, keys, number).results(written, keys)

            def apply() -> None:
                for key, result in results.items():
                    if isinstance(result, Figure) and math.isfinite(own[key].value):
                        measurements[key]["pairs"].append((own[key].value, result.value))
                    else:
                        reason = result.reason if isinstance(result, Problem) else "the score is not a number"
                        self.notices.append(f"some repeats gave no pair of scores: {reason}")

            return apply

        return [partial(repeat, number) for number in range(1, self.plan["repeats"] + 1) if groups]

    def _try_rewrite(self) -> str:
        """The program as `--fix` would write it, from its first line to its last."""
        plan = self.plan | {"files": self.plan["rewritten"], "entries": [], "repairs": [], "roles": []}
        outcome = self._fresh.run(Job(plan), self._limit)
        known = [(*failure["place"][:2], failure["kind"]) for failure in self.first.failures]
        new = [
            each
            for each in outcome.failures
            if each["place"][1] is None or (*each["place"][:2], each["kind"]) not in known
        ]
        return outcome.problem or next(map(describe, new), "")

    def _account(self, measurements: Iterable[Measurement], rewrite_problem: str | None = None) -> Account:
        first, lucky = self.first, []
        for finding, reading, fair, error in first.luck:
            figure = Figure(float(reading.values[0]), [reading], [reading])
            own = self._measurement(
                Key("", reading.metric, 0, 0), Measured(figure, figure._replace(value=fair), frozenset())
            )
            lucky.append(own | {"findings": [finding], "error": error})
        return Account(
            measurements=[*measurements, *lucky],
            withheld=self.withheld,
            suspected=first.suspected,
            data_checks=first.data_checks,
            scored=first.scored,
            failures=first.failures,
            commands=first.commands,
            notices=list(dict.fromkeys(self.notices)),
            unchecked=list(dict.fromkeys(first.unchecked)),
            faults=self.faults,
            versions=first.versions,
            rewrite_problem=rewrite_problem,
        )
