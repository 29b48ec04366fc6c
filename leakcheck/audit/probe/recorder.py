"""Turn each score that the code computes into readings, and check by row ids that its repairs held."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import recipes
from .calls import final
from .direction import direction
from .figures import winners
from .inspector import Inspector
from .instrument import Expression
from .messages import Failure, Place, Repair
from .metrics import Number
from .recipes import Prediction, Recipe, Scored
from .records import Fit, Ids, Impossible, Part, Reading, Turn
from .rows import among, distinct, sources
from .session import ALIKE, Session
from .tables import Table, columns, digest, labels, length, sample, take

MAX_READINGS, MAX_BOOTSTRAPPED, MAX_KEPT_ROWS = 5_000, 40, 3_000_000
RESAMPLES, RESAMPLES_A_FOLD = 100, 30
STRADDLING = 0.02
"""A cut by position may pass through one group."""
NEED_HELD_ROWS = "restrict", "restart", "spare"


class Context(NamedTuple):
    """Where the run stood when a score was computed."""

    at: Expression
    entry: int
    path: tuple[Place, ...]
    execution: int
    statement: int
    failures: list[Failure]


class Recorder:
    def __init__(self, session: Session) -> None:
        self.session, self.outcome = session, session.outcome
        self.read: set[Turn] = set()
        self._turns: Counter[tuple[str, str]] = Counter()
        self._directions: dict[tuple[int, str, str], int] = {}
        self._recipes: dict[int, tuple[Recipe, Fit | None]] = {}
        self._kept_rows = 0
        self.inspector = Inspector(session)

    def turn(self, at: Expression, ids: Ids, *, advance: bool = True) -> Turn:
        key = at.name, self.session.name_of(ids)
        self._turns[key] += advance
        return *key, self._turns[key] + (not advance)

    def record(self, context: Context, scored: Scored, numbers: Iterable[Number], steering: Any = None) -> None:
        session, job, entry = self.session, self.session.job, self.session.job.plan["entries"][context.entry]
        trained = session.trained(scored.fit)
        if entry["may_be_training"] and _are_the_same(scored.ids, trained):
            return
        turn = self.turn(context.at, scored.ids)
        if job.wanted and turn not in job.wanted:
            return
        self.read.add(turn)
        self.outcome.scored += 1
        if job.is_first:
            self.inspector.inspect(context.entry, context.at.place, scored)
        repairs = self._reaching(context.entry)
        if len(self.outcome.readings) > MAX_READINGS and repairs:
            raise Impossible(f"the code computes more than {MAX_READINGS:,} scores")
        has_features = scored.fit and hasattr(scored.fit.features, "shape") and session.has_blanks
        for position, number in enumerate(numbers if repairs and not entry["is_silent"] else ()):
            reading = Reading(
                entry=context.entry,
                place=context.at.place,
                source=(context.at.name, context.path),
                execution=context.execution,
                statement=context.statement,
                metric=number.metric,
                model=entry["model"] if scored.model is None else type(final(scored.model)).__name__,
                values=np.array(number.values),
                steering=None if steering is None else steering[position],
                direction=self._direction(context, number),
                rows=len(scored.ids),
                part=Part(turn, "", session.stored(trained)),
                pooled=list(self._pooled(scored.made)),
                truth=digest(labels(scored.truth)) if length(scored.truth) else "",
                units=_some_labels(scored.truth),
                features=_outline(scored.fit.features) if has_features and scored.fit else "",
                can_redraw=not session.redrawable.isdisjoint(entry["divisions"][-1:]),
                failures=context.failures,
                shares=recipes.shares(scored.truth) if job.is_first else {},
                problems=self.problems(context.entry, scored.ids, trained),
            )
            self.outcome.readings.append(reading)
            self._keep_recipe(reading, number, scored.fit, repairs)

    def _reaching(self, entry: int) -> list[Repair]:
        suspected = [repair for repair, _, _ in self.outcome.suspected]
        return [r for r in (*self.session.job.plan["repairs"], *suspected) if entry in r["entries"]]

    def _direction(self, context: Context, number: Number) -> int:
        key = context.entry, context.at.name, number.metric
        if not self._directions.get(key):
            recipe = None if number.direction else number.recipe()
            self._directions[key] = number.direction or (direction(recipe) if recipe else 0)
        return self._directions[key]

    def _pooled(self, made: tuple[Prediction, ...]) -> Iterator[Part]:
        if len({id(each.fit) for each in made}) > 1 and all(each.turn for each in made):
            ids = np.concatenate([self.outcome.ids[each.turn[1]] for each in made if each.turn])
            for each in made if len(distinct(ids)) == len(ids) else ():
                together = [self.outcome.ids[other.turn[1]] for other in made if other.fit is each.fit and other.turn]
                held = self.session.stored(distinct(np.concatenate(together)))
                yield Part(each.turn or ("", "", 0), held, self.session.stored(self.session.trained(each.fit)))

    def _keep_recipe(self, reading: Reading, number: Number, fit: Fit | None, repairs: list[Repair]) -> None:
        job, ways = self.session.job, {repair["way"] for repair in repairs}
        reading.can_redraw &= "time" not in ways
        is_wanted = job.may_bootstrap and ways != {"luck"} and (job.plan["repeats"] < 2 or not reading.can_redraw)
        is_entrant = (job.is_first and "luck" in ways) or job.plan["entries"][reading.entry]["contest"] is not None
        is_wanted = (is_wanted and (is_entrant or len(self._recipes) < MAX_BOOTSTRAPPED)) or (
            job.is_first and "luck" in ways
        )
        is_weighted = reading.entry in job.shares
        if not (is_wanted or is_weighted) or self._kept_rows > MAX_KEPT_ROWS or not (recipe := number.recipe()):
            return
        if is_weighted:
            reading.reweighted = recipes.reweighted(recipe, job.shares[reading.entry])
        if is_wanted:
            self._recipes[len(self.outcome.readings) - 1] = recipe, fit
            self._kept_rows += reading.rows

    def problems(self, entry: int | None, scored: Ids, trained: Ids) -> dict[int, str]:
        found = {}
        for repair in self.session.job.repairs:
            if entry in (None, *repair["entries"]) and (
                self.session.job.held is not None or repair["way"] not in NEED_HELD_ROWS
            ):
                try:
                    self._verify(repair, scored, trained)
                except Impossible as error:
                    found[repair["finding"]] = self.session.blamed.get(repair["finding"], str(error))
        return found

    def _verify(self, repair: Repair, scored: Ids, trained: Ids) -> None:
        session, way, own = self.session, repair["way"], distinct(scored)
        if way == "mute" and not repair["column"] and repair["finding"] not in session.applied:
            raise Impossible("no feature could be told to be the one that holds the target")
        if way not in ("restart", "average") and repair["finding"] not in session.applied:
            raise Impossible(
                "the code that would have to change didn't run, or isn't in a form that the audit can change"
            )
        if way not in ("restrict", "spare", "restart") and repair["finding"] in session.blamed:
            raise Impossible
        if way == "restrict":
            seen = [session.rows.canonical(ids) for site in repair["sites"] for ids in session.seen[site].values()]
            given = [session.rows.canonical(ids) for site in repair["sites"] for ids in session.given[site].values()]
            known = set().union(*map(sources, given))
            if known.isdisjoint(sources(own)) or not session.rows.lost.isdisjoint(known ^ sources(own)):
                raise Impossible("the scored rows can't be traced back to the rows that the step saw")
            if any(among(ids, own).any() for ids in seen):
                raise Impossible("the step still saw some of the scored rows")
        elif way in ("restart", "redraw", "postpone", "spare"):
            if among(trained, own).any() or len(own) < len(scored) or (way == "restart" and not len(trained)):
                raise Impossible("the scored rows can't be kept apart from those that the model is trained on")
        elif way in ("group", "time") and len(trained):
            theirs, ours = np.split(session.key(f"#{repair['finding']}", np.r_[trained, own]), [len(trained)])
            is_mixed = np.isin(ours, theirs) if way == "group" else ours < theirs.max()
            if is_mixed.mean() > STRADDLING and len(np.unique(ours[is_mixed])) > 1:
                raise Impossible(f"the rows are still not split by {way}")

    def finish(self) -> None:
        readings, entries = self.outcome.readings, self.session.job.plan["entries"]
        held: dict[tuple[str, str], str] = {}
        # Sources may have been linked since these were stored.
        self.outcome.ids = {name: self.session.rows.canonical(ids) for name, ids in self.outcome.ids.items()}

        def completed(part: Part) -> Part:
            key = part.held or part.turn[1], part.trained
            held[key] = held.get(key) or self._held(*(self.outcome.ids[name] for name in key))
            return part._replace(held=held[key])

        for reading in readings if not self.session.job.wanted else ():
            reading.part, reading.pooled = completed(reading.part), list(map(completed, reading.pooled))
        best = {id(reading) for reading in winners(readings, entries)}
        for number, (recipe, _) in self._recipes.items():
            reading, entry = readings[number], entries[readings[number].entry]
            is_needed = self.session.job.plan["repeats"] < 2 or not reading.can_redraw
            is_alike = entry["how"] == "folds" or math.isclose(
                recipe.score(), reading.values[0], rel_tol=1e-4, abs_tol=1e-9
            )
            is_reached = any(repair["way"] != "luck" for repair in self._reaching(reading.entry))
            if is_needed and is_alike and is_reached and (entry["contest"] is None or id(reading) in best):
                count = RESAMPLES_A_FOLD if entry["is_averaged"] or entry["how"] == "folds" else RESAMPLES
                in_blocks = entry["is_ordered"] or any(
                    reading.entry in r["entries"] for r in self.session.repairs("time")
                )
                reading.deviations = recipes.deviations(
                    recipe, int(reading.part.turn[1], 16), count, in_blocks=in_blocks
                )
        for repair in self.session.job.plan["repairs"] if self.session.job.is_first else ():
            if repair["way"] == "luck":
                self._measure_luck(repair)

    def _held(self, scored: Ids, trained: Ids) -> str:
        """The scored rows, with every other part that a split has kept from their model."""
        parts = [
            self.outcome.ids[name] for name in {each[0] for each in self.outcome.splits.values() if len(each) == 1}
        ]
        ordered = distinct(trained)
        apart = [p for p in parts if (not among(p, ordered).any() if len(trained) else np.isin(scored, p).all())]
        return self.session.stored(distinct(np.concatenate([scored, *apart])))

    def _measure_luck(self, repair: Repair) -> None:
        rivals: dict[tuple[str, ...], dict[int, tuple[Reading, Recipe]]] = defaultdict(dict)
        for number, (recipe, fit) in self._recipes.items():
            reading = self.outcome.readings[number]
            if reading.entry in repair["entries"] and reading.direction and math.isfinite(recipe.score()):
                rivals[reading.part.turn[1], reading.truth, reading.metric][id(fit) if fit else number] = (
                    reading,
                    recipe,
                )
        entrants = list(max(rivals.values(), key=len, default={}).values())
        if len(entrants) > 1:
            sign = entrants[0][0].direction
            best = max((reading for reading, _ in entrants), key=lambda reading: sign * reading.values[0])
            gain, error = recipes.luck([recipe for _, recipe in entrants], sign)
            self.outcome.luck.append((repair["finding"], best, best.values[0] - gain, error))


def _are_the_same(scored: Ids, trained: Ids) -> bool:
    """Whether this is a training score."""
    own = distinct(trained)
    return bool(len(own) and among(scored, own).all() and len(distinct(scored)) > ALIKE * len(own))


def _some_labels(truth: Table) -> Any:
    values = labels(truth) if length(truth) else np.zeros(0)
    return values[sample(len(values), 50)].astype(float) if values.dtype.kind in "iuf" else None


def _outline(features: Table) -> str:
    """Differs where any of the columns does."""
    return "".join(digest(column)[:4] for column in columns(take(features, sample(length(features) or 0, 50)), 5_000))
