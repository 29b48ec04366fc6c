"""In the first run, look at the data behind each score, and add a repair for each leak that only the data shows."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from . import checks, keys
from .messages import Place, Repair, Way
from .recipes import Scored
from .records import Ids
from .session import Session
from .tables import digest, labels, length

MAX_FEATURE_CHECKS, MAX_KEY_CHECKS = 6, 30
COVERED_BY: dict[Way, tuple[Way, ...]] = {
    "group": ("group",),
    "time": ("time",),
    "mute": ("blank", "causal", "time"),
    "redraw": ("redraw", "postpone", "spare", "restart"),
}
"""The linter's own findings come first."""


class Inspector:
    def __init__(self, session: Session) -> None:
        self.session, self.outcome = session, session.outcome
        self._of_features: dict[Hashable, list[checks.Found]] = {}
        self._of_keys: dict[Hashable, list[tuple[Way, str, str]]] = {}

    @property
    def wants_features(self) -> bool:
        return self.session.job.is_first and len(self._of_features) < MAX_FEATURE_CHECKS

    def inspect(self, entry: int, place: Place, scored: Scored) -> None:
        if length(scored.truth) != len(scored.ids):
            return
        truth, trained = labels(scored.truth), self.session.trained(scored.fit)
        for found in self._check_features(entry, scored, trained, truth):
            if all(found.check != check for check, _, _ in self.outcome.data_checks):
                self.outcome.data_checks.append((found.check, place, found.message))
            if found.column:
                self._suspect(entry, place, "mute", [found.name] * bool(found.name), "", found.column)
            elif len(np.unique(trained)) < len(trained) and np.isin(scored.ids, trained).any():
                self._suspect(entry, place, "redraw", [], "")  # the code itself has made the copies
        key = *self.session.job.plan["entries"][entry]["divisions"][-1:], digest(truth)
        if key not in self._of_keys and len(self._of_keys) < MAX_KEY_CHECKS:
            split = self._split(scored, trained, truth)
            self._of_keys[key] = list(keys.called_for(self.session, split)) if len(split.trained) else []
        for way, column, message in self._of_keys.get(key, ()):
            self._suspect(entry, place, way, [column], message)

    def _check_features(self, entry: int, scored: Scored, trained: Ids, truth: Any) -> list[checks.Found]:
        key = digest(scored.ids), digest(trained), digest(truth), str(getattr(scored.features, "shape", ""))
        if (fit := scored.fit) and length(fit.target) and key not in self._of_features and self.wants_features:
            is_series = self.session.job.plan["entries"][entry]["is_ordered"]
            found = checks.of_features((fit.features, fit.target), (scored.features, scored.truth), is_series=is_series)
            self._of_features[key] = list(found)
        return self._of_features.get(key, [])

    def _split(self, scored: Scored, trained: Ids, truth: Any) -> keys.Split:
        fit, ids = scored.fit, scored.ids
        if fit and length(fit.target) == len(trained):
            return keys.Split(trained, ids, np.r_[trained, ids], np.r_[labels(fit.target), truth], fit.features)
        # Where each fold's model made some of the predictions, one fold tells how the rows are split.
        trained = self.session.trained(scored.made[0].fit) if scored.made else trained
        return keys.Split(trained, ids, ids, truth, scored.features)

    def _suspect(
        self, entry: int, place: Place, way: Way, names: list[str], message: str, column: tuple[int, int] | None = None
    ) -> None:
        plan, suspected = self.session.job.plan, self.outcome.suspected
        reaching = [repair for repair in plan["repairs"] if entry in repair["entries"]]
        if any(repair["way"] in COVERED_BY[way] for repair in reaching):
            return
        same = next((r for r, _, _ in suspected if (r["way"], r["columns"], r["column"]) == (way, names, column)), None)
        if same is None:
            # The linter may know that the target is among the features, but not in which column.
            unplaced = (repair["finding"] for repair in reaching if repair["way"] == way)
            number = next(unplaced, max([plan["findings"], *(r["finding"] + 1 for r, _, _ in suspected)]))
            same = Repair(finding=number, way=way, sites=[], fits=[], entries=[], columns=names, column=column)
            suspected.append((same, place, message))
        if entry not in same["entries"]:
            same["entries"].append(entry)
            same["sites"] += plan["entries"][entry]["divisions"] if way in ("group", "time") else []
