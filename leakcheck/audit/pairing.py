"""One pair of runs on one split, and the scores that they have in common."""

import json
import math
from collections import Counter, defaultdict
from statistics import fmean
from typing import NamedTuple

from leakcheck.audit.plan import CHOOSING, RESAMPLING, Plan
from leakcheck.audit.probe.messages import MAX_READINGS, Failure, Job, Outcome, Program, Reading, is_loss
from leakcheck.audit.server import Run, Server
from leakcheck.flow.trace import Score
from leakcheck.lint.finding import in_words

MAX_RESTRICTED_RUNS = 12
Turn = tuple[str, int]
"""A scoring call, and how many times it had run before."""


class Key(NamedTuple):
    """The same for one score in every repeat."""

    site: str
    model: str
    which: int | str
    """The call's turn; or the settings of a model in a loop over folds; or the name of a choice."""
    metric: str


class Measured(NamedTuple):
    written: float
    repaired: float
    codes: frozenset[str]
    rows: int
    can_redraw: bool
    folders: tuple[str, str]
    readings: tuple[list[int], list[int]]
    """Where the predictions are recorded."""
    spread: tuple[float, float] | None = None
    """For a winner, the range of its score on rows that had no say in the choice."""


class Withheld(Exception):
    pass


class _Found(NamedTuple):
    reading: Reading
    number: int
    folder: str


def describe(failure: Failure) -> str:
    return f"{in_words(failure['cell'], failure['line'])} fails ({failure['missing'] or failure['kind']})"


def _by_turn(outcome: Outcome, run: Run) -> dict[Turn, _Found]:
    turns: Counter[str] = Counter()
    found = {}
    for number, reading in enumerate(outcome["readings"]):
        found[reading["site"], turns[reading["site"]]] = _Found(reading, number, run.folder)
        turns[reading["site"]] += 1
    return found


class Pair:
    def __init__(self, server: Server, plan: Plan, repeat: int = 0, first: "Pair | None" = None) -> None:
        """A repeat runs only what `first` has shown to be needed."""
        self.server, self.plan, self.repeat, self.first = server, plan, repeat, first
        self.measured: dict[Key, Measured] = {}
        self.withheld: dict[str, str] = {}
        """By scoring call, why some score of it is not among the measured ones."""
        self._written_run = self._submit(plan.written, first.written if first else None)
        self._base_run = self._written_run
        if plan.repaired:
            self._base_run = self._submit(plan.repaired, first.base if first else None)
        self._restricted: dict[str, Run] = {}

    def _submit(self, program: Program, earlier: Outcome | None) -> Run:
        measured = self.first.measured if self.first else {}
        job = self._job(program, earlier, {key.site for key, each in measured.items() if each.can_redraw})
        job["checks_data"] = earlier is None and program is self.plan.written
        return self.server.submit(job)

    def _job(self, program: Program, earlier: Outcome | None, sites: set[str]) -> Job:
        readings, failures = (earlier["readings"], earlier["failures"]) if earlier else ([], [])
        return Job(
            program=program,
            repeat=self.repeat,
            until=max((reading["statement"] for reading in readings if reading["site"] in sites), default=None),
            failed=[failure["statement"] for failure in failures],
            held=None,
            one_fold=[],
            checks_data=False,
        )

    def follow_up(self) -> None:
        """Once it is known which rows are held out, run again without them: once for each set of such rows."""
        self.written: Outcome = self.server.result(self._written_run)
        self.base: Outcome = self.server.result(self._base_run)
        self._base_turns = _by_turn(self.base, self._base_run)
        needs: dict[str, list[tuple[str, int, int]]] = defaultdict(list)
        for (site, turn), (reading, _, _) in self._base_turns.items():
            is_wanted = self.first is None or any(key.site == site for key in self.first.measured)
            if is_wanted and not (reading["problem"] or reading["is_training_score"] or reading["bent_by"]):
                for fold, held in enumerate(reading["held"]):
                    needs[json.dumps(held)].append((site, turn, fold))
        program = self.plan.repaired or self.plan.written
        kinds = {watch["name"]: watch["score"] for watch in program["sites"]}
        for rows, users in list(needs.items())[:MAX_RESTRICTED_RUNS]:
            job = self._job(program, self.base, {site for site, _, _ in users})
            # Later code may use a search's winner, which one fold would choose differently.
            job["one_fold"] = [user for user in users if kinds[user[0]] == "folds" or user is users[-1]]
            job["held"] = json.loads(rows)
            self._restricted[rows] = self.server.submit(job)

    def finish(self) -> None:
        self._outcomes = {held: self.server.result(run) for held, run in self._restricted.items()}
        self._turns = {held: _by_turn(self._outcomes[held], run) for held, run in self._restricted.items()}
        written = _by_turn(self.written, self._written_run)
        counts = Counter(site for site, _ in written)
        groups: dict[Key, list[tuple[Turn, frozenset[str]]]] = defaultdict(list)
        in_folds = {watch["name"] for watch in self.plan.written["sites"] if watch["in_folds"]}
        for (site, turn), (reading, _, _) in written.items():
            scores = self._analysed(site, turn, counts[site])
            codes = frozenset().union(*(self.plan.codes.get(score, ()) for score in scores))
            if codes and not reading["is_training_score"]:
                if not reading["model"] and scores[0].training and len(scores) == 1:
                    reading["model"] = scores[0].training.model.final.label
                if not reading["values"]:
                    self.withheld[site] = "the call doesn't give one number"
                for metric in reading["values"]:
                    key = Key(site, reading["model"], reading["settings"] if site in in_folds else turn, metric)
                    groups[key].append(((site, turn), codes))
        for key, members in groups.items():
            try:
                turns = {turn: written[turn] for turn, _ in members}
                self.measured[key] = self._compare(key, turns, members[0][1], is_mean=key.site in in_folds)
            except Withheld as reason:
                self.withheld.setdefault(key.site, str(reason))
        for name in self.plan.contests:
            self._compare_winner(name)

    def _analysed(self, site: str, turn: int, count: int) -> list[Score]:
        """What the analysis knows of this turn. Where a loop hides the count, any of its scores may be meant."""
        scores = self.plan.watches.scores[site]
        return [scores[turn]] if len(scores) == count else scores

    def _compare(self, key: Key, written: dict[Turn, _Found], codes: frozenset[str], *, is_mean: bool) -> Measured:
        if key.site in self.written["overflowing"]:
            raise Withheld(f"the score is computed more than {MAX_READINGS} times")
        runs = Counter(site for site, _ in self._base_turns)[key.site]
        values, repaired = [], []
        for turn, (reading, _, _) in written.items():
            # A loop that fails half way leaves a mean over some of the folds.
            stops = [f for f in self.written["failures"] if is_mean and f["statement"] == reading["statement"]]
            if failure := reading["bent_by"] or next(iter(stops), None):
                raise Withheld(f"{describe(failure)}, which may have changed the score")
            if runs and runs != sum(each["site"] == key.site for each in self.written["readings"]):
                raise Withheld("the repaired code computes it a different number of times")
            value, found = self._repaired(turn, key.metric)
            _check_comparable(reading, found.reading, key.metric, codes)
            values.append((reading["values"][key.metric], value))
            repaired.append(found)
        if not all(math.isfinite(value) for pair in values for value in pair):
            raise Withheld("the score is not a number")
        firsts = list(written.values())
        return Measured(
            fmean(pair[0] for pair in values), fmean(pair[1] for pair in values), codes,
            sum(found.reading["rows"] for found in repaired), firsts[0].reading["can_redraw"],
            (firsts[0].folder, repaired[0].folder),
            ([found.number for found in firsts], [f.number for f in repaired if f.folder == repaired[0].folder]),
        )  # fmt: skip

    def _repaired(self, turn: Turn, metric: str) -> tuple[float, _Found]:
        base = _present(self._base_turns, turn, metric, self.base)
        if base.reading["problem"]:
            raise Withheld(base.reading["problem"])
        helds = [json.dumps(held) for held in base.reading["held"]]
        if not set(helds) <= self._turns.keys():
            raise Withheld(f"it has no tidy rewrite, and would need more than {MAX_RESTRICTED_RUNS} runs a repeat")
        found = [_present(self._turns[held], turn, metric, self._outcomes[held]) for held in helds] or [base]
        if not helds or not base.reading["by_fold"]:
            return found[0].reading["values"][metric], found[0]
        if any(each.reading["truth"] != found[0].reading["truth"] for each in found):
            raise Withheld("which rows are scored depends on the leak itself")
        # Each fold's scores come from the run that left out that fold.
        tables = (each.reading["by_fold"][metric] for each in found)
        folds = [table[fold if len(table) > 1 else 0] for fold, table in enumerate(tables)]
        means = [mean for candidate in zip(*folds, strict=True) if not math.isnan(mean := fmean(candidate))]
        return max(means, default=math.nan), found[0]._replace(folder="")

    def _compare_winner(self, name: str) -> None:
        sites = self.plan.written["contests"][name][0]
        winner, fair = self.written["winners"].get(name), self.base["winners"].get(name)
        if winner is None or fair is None or winner["candidates"] < 2:
            return
        reading = self.written["readings"][winner["reading"]]
        if failure := reading["bent_by"] or self.base["readings"][fair["reading"]]["bent_by"]:
            self.withheld[reading["site"]] = f"{describe(failure)}, which may have changed the score"
            return
        scores = self.plan.watches.scores[reading["site"]]
        codes = {CHOOSING}.union(*(self.plan.codes.get(score, ()) for score in scores))
        if reading["site"] in self.plan.at_run_time or reading["site"] in self.withheld:
            # The other leaks are not all out of the run that `fair` comes from.
            fair, codes = winner, {CHOOSING}
        key = Key(sites[0], "", name, winner["metric"])
        self.measured[key] = Measured(
            winner["best"], fair["without_luck"], frozenset(codes), reading["rows"], reading["can_redraw"], ("", ""),
            ([winner["reading"]], []), fair["spread"],
        )  # fmt: skip


def _present(turns: dict[Turn, _Found], turn: Turn, metric: str, outcome: Outcome) -> _Found:
    found = turns.get(turn)
    if outcome["problem"]:
        raise Withheld(outcome["problem"])
    if found is None or metric not in found.reading["values"]:
        failures = outcome["failures"]
        raise Withheld(
            f"once repaired, {describe(failures[0])}" if failures else "the repaired code doesn't compute it"
        )
    if found.reading["bent_by"]:
        raise Withheld(f"once repaired, {describe(found.reading['bent_by'])}, which may have changed the score")
    return found


def _check_comparable(written: Reading, repaired: Reading, metric: str, codes: frozenset[str]) -> None:
    if written["truth"] == repaired["truth"] or not codes.isdisjoint(RESAMPLING):
        return
    if written["ranks"] != repaired["ranks"]:
        raise Withheld("which rows are scored depends on the leak itself")
    if is_loss(metric):
        raise Withheld("the repair changes the target's units, and with them this loss's")
