"""From a run's readings to the figures that the code reports: means over folds, and the winners of contests."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .messages import Entry
from .records import Reading

MIN_ROWS_A_FOLD = 5


class Key(NamedTuple):
    """The same for one score in every run."""

    source: Hashable
    metric: str
    data: int | None
    """Which of the sets of rows that its expression scores."""
    turn: int | None
    """How often the expression had scored those rows before."""


class Figure(NamedTuple):
    value: float
    readings: list[Reading]
    """Those that it is the mean of."""
    rivals: list[Reading]
    """Those and all that had a say in picking them."""

    @property
    def reweighted(self) -> float | None:
        if all(each.reweighted is None for each in self.readings):
            return None
        moves = [0 if each.reweighted is None else each.reweighted - each.values.max() for each in self.readings]
        return self.value + float(np.mean(moves))


Execution = list[Reading]
"""One reading, or one for each fold of a call."""


def _value(execution: Execution) -> float:
    """For a search, the best candidate's mean."""
    means = np.mean([reading.values for reading in execution], axis=0)
    return float(np.nanmax(means)) if np.isfinite(means).any() else math.nan


def _merit(execution: Execution) -> float:
    first = execution[0]
    merit = (first.direction or 1) * (_value(execution) if first.steering is None else first.steering)
    return -math.inf if math.isnan(merit) else merit


def figures(readings: Sequence[Reading], entries: list[Entry], averaged: Sequence[int] = ()) -> dict[Key, Figure]:
    """In the `averaged` entries, a contest among splits has the mean in place of its winner."""
    executions: dict[tuple[Any, ...], Execution] = defaultdict(list)
    for reading in readings:
        executions[reading.source, reading.metric, reading.execution].append(reading)
    seen: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    turns: Counter[Hashable] = Counter()
    groups: dict[Key, list[Execution]] = defaultdict(list)
    for execution in executions.values():
        first, entry = execution[0], entries[execution[0].entry]
        is_contest = entry["contest"] is not None
        source = entry["contest"] if is_contest and entry["decides"] else first.source
        rows = () if entry["how"] == "folds" or entry["varies_split"] else first.part.turn[1]
        truth = (
            ()
            if entry["varies_split"]
            else tuple(sorted(each.truth for each in execution))
            if entry["is_averaged"] or rows
            else ()
        )
        data = seen[source].setdefault((rows, truth), len(seen[source]))
        turns[source, first.metric, data] += 1
        groups[Key(source, first.metric, data, None if is_contest else turns[source, first.metric, data])].append(
            execution
        )
    chosen: dict[Key, tuple[list[Execution], list[Execution]]] = defaultdict(lambda: ([], []))
    for key, rivals in groups.items():
        entry = entries[rivals[0][0].entry]
        judges = (
            each
            for k, each in groups.items()
            if (k.source, k.data, len(each)) == (entry["contest"], key.data, len(rivals))
        )
        merits = list(map(_merit, rivals if key.turn or entry["decides"] else next(judges, rivals)))
        picked = rivals if rivals[0][0].entry in averaged else [rivals[-1 if entry["steers"] else np.argmax(merits)]]
        own = chosen[key._replace(data=None) if entry["is_averaged"] else key]
        own[0].extend(picked)
        own[1].extend(rivals)
    return {
        key: Figure(float(np.mean(list(map(_value, picked)))), [*chain(*picked)], [*chain(*rivals)])
        for key, (picked, rivals) in chosen.items()
    }


def winners(readings: Sequence[Reading], entries: list[Entry]) -> list[Reading]:
    return [reading for figure in figures(readings, entries).values() for reading in figure.readings]


def is_paired(written: Figure, repaired: Figure) -> bool:
    return {each.part.turn[1] for each in written.readings} == {each.part.turn[1] for each in repaired.readings}


def error(written: Figure, repaired: Figure) -> float | None:
    """The gap's standard error. Readings of the same rows were resampled alike, and so come in pairs."""
    moves: dict[tuple[str, int], Any] = defaultdict(int)
    variance = 0.0
    for sign, figure in (1, written), (-1, repaired):
        known = [each for each in figure.readings if each.deviations is not None]
        if figure.readings[0].rows < MIN_ROWS_A_FOLD and len(figure.readings) > 1:  # as when one row is left out
            variance += np.var([each.values.max() for each in figure.readings], ddof=1) / len(figure.readings)
            continue
        if not known:
            return None
        turns: Counter[str] = Counter()
        for reading in known:
            turns[rows := reading.part.turn[1]] += 1
            moves[rows, turns[rows]] += sign * reading.deviations / math.sqrt(len(known) * len(figure.readings))
    variance += sum(np.nanvar(each, ddof=1) for each in moves.values() if np.isfinite(each).sum() > 1)
    return math.sqrt(variance) if variance or all(np.isfinite(each).any() for each in moves.values()) else None
