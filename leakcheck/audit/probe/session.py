"""What the parts of one run share."""

import contextlib
import threading
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from .instrument import Expression
from .messages import Repair, Role, Way
from .recipes import Leaf
from .records import Fit, Ids, Impossible, Job, Outcome
from .rows import Rows, Tags, among, distinct, look_up, spelled
from .seeds import Seeds, undisturbed
from .tables import Table, digest, is_frame, ranks, take

MAX_KEY_COLUMNS, MAX_FAULTS = 100, 5
ALIKE = 0.9
"""A repair may move a few rows in or out, as when outliers are dropped by a statistic."""


@dataclass
class Session:
    job: Job
    outcome: Outcome = field(default_factory=Outcome)
    seeds: Seeds = field(default_factory=Seeds)
    rows: Rows = field(default_factory=Rows)
    fits: Tags = field(default_factory=Tags)
    traces: Tags = field(default_factory=Tags)
    statement: int = 0
    """The number of the top-level statement that is running."""
    applied: set[int] = field(default_factory=set)
    """The findings whose repairs were carried out."""
    blamed: dict[int, str] = field(default_factory=dict)
    seen: dict[int | None, dict[str, Ids]] = field(default_factory=lambda: defaultdict(dict))
    """By site, the rows that it has learned from, out of those that it was given."""
    given: dict[int | None, dict[str, Ids]] = field(default_factory=lambda: defaultdict(dict))
    redrawable: set[int | None] = field(default_factory=set)
    choosers: dict[str, Ids] = field(default_factory=dict)
    """The training rows that each split has added to its test rows, to choose by."""
    keys: dict[str, dict[int, tuple[Ids, Any]]] = field(default_factory=lambda: defaultdict(dict))
    """By name and source, the columns that may say who or when a row is, even after the code has dropped them."""

    _local: threading.local = field(default_factory=threading.local)

    @property
    def is_aside(self) -> bool:
        return bool(getattr(self._local, "is_aside", False))

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """The probe's own work: whatever goes wrong in it, the user's code runs on as it would have."""
        was_aside, self._local.is_aside = self.is_aside, True
        try:
            yield
        except Exception:
            self.outcome.faults[MAX_FAULTS:] = []
            self.outcome.faults.append(traceback.format_exc())
        finally:
            self._local.is_aside = was_aside

    @contextlib.contextmanager
    def reading(self, at: Expression) -> Iterator[None]:
        """As `aside`, for work whose failure leaves a score unchecked."""
        with self.aside(), undisturbed(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                yield
            except Exception as error:
                reason = str(error) if isinstance(error, Impossible) else f"it can't be read ({type(error).__name__})"
                self.outcome.unchecked.append((at.place, reason))
                if not isinstance(error, Impossible):
                    raise

    @property
    def has_blanks(self) -> bool:
        return any(repair["way"] in ("blank", "causal") for repair in self.job.plan["repairs"])

    def has_role(self, at: Expression, role: Role) -> bool:
        return at.site is not None and role in self.job.plan["roles"][at.site]

    def repairs(self, *ways: Way, at: Expression | None = None) -> list[Repair]:
        return [r for r in self.job.repairs if r["way"] in ways and (at is None or at.site in r["sites"])]

    def done(self, repairs: list[Repair]) -> None:
        self.applied.update(repair["finding"] for repair in repairs)

    def blame(self, repairs: list[Repair], error: Exception, what: str) -> None:
        reason = str(error) if isinstance(error, Impossible) else f"{what} fails ({type(error).__name__})"
        self.blamed.update((repair["finding"], reason) for repair in repairs)

    def trained(self, fit: Fit | None) -> Ids:
        if fit and len(fit.pieces) > 1:
            fit.pieces[:] = [distinct(np.concatenate([spelled(piece) for piece in fit.pieces]))]
        return self.rows.canonical(fit.pieces[0]) if fit and fit.pieces else np.zeros(0, np.int64)

    def stored(self, ids: Ids) -> str:
        self.outcome.ids.setdefault(name := digest(ids), ids)
        return name

    def name_of(self, ids: Ids) -> str:
        """What the run that found out which rows are held called these rows."""
        ids = distinct(ids)
        alike = (name for name, known in self.job.scored.items() if ALIKE < len(ids) / len(known) < 1 / ALIKE)
        name = digest(ids)
        matches = (
            each for each in alike if name not in self.job.scored and among(ids, self.job.scored[each]).mean() > ALIKE
        )
        return next(matches, None) or self.stored(ids)

    def subset(self, table: Table, positions: Any) -> Table:
        part = self.rows.put(take(table, positions), spelled(self.rows.raw(table))[positions])
        if isinstance(trace := self.traces.get(table), Leaf):
            self.traces.set(part, Leaf(part, trace.made))
        return part

    def chooses(self, table: Table) -> Any:
        """Which of these test rows have a say in choices. The others are scored."""
        ids = self.rows.of(table)
        if (mask := among(ids, distinct(np.concatenate([ids[:0], *self.choosers.values()])))).any():
            return mask
        is_known = not self.rows.is_lost(ids)
        scrambled = (ids if is_known else np.arange(len(ids))).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return np.zeros(len(ids), bool) if self.choosers else (scrambled >> np.uint64(63)) == self.job.half

    def note_keys(self, frame: Table) -> None:
        if not is_frame(frame) or not len(frame):
            return
        plan, source = self.job.plan, int((ids := self.rows.raw(frame))[0]) >> 32
        named = {*plan["groups"], *plan["time"], *(name for repair in plan["repairs"] for name in repair["columns"])}
        index = (
            [(frame.index.name or "index", frame.index)] if frame.index.name or frame.index.dtype.kind == "M" else []
        )
        listed = [n for n in frame.columns[:MAX_KEY_COLUMNS] if source not in self.keys.get(str(n), ())]
        columns = ((name, frame[name]) for name in {*listed, *(name for name in named if name in frame.columns)})
        for name, column in chain(index, columns):
            if column.ndim == 1 and (column.dtype.kind not in "fb" or name in named or "id" in str(name).lower()):
                self.keys[str(name)].setdefault(source, (ids, column.array.copy()))

    def key(self, name: str, ids: Ids, *, is_time: bool = False) -> Any:
        """A number for each row's value in a column. Numbers are in the values' order."""
        pieces = list(self.keys.get(name, {}).values())
        known = np.concatenate([ids[:0], *(self.rows.canonical(own) for own, _ in pieces)])
        if not pieces or ((positions := look_up(ids, known)) < 0).any():
            raise Impossible(f"the rows can't be followed back to a column `{name}`")
        return np.concatenate(list(_numbered([values for _, values in pieces], is_time)))[positions]


def _numbered(columns: list[Any], is_time: bool) -> Iterator[Any]:
    if isinstance(columns[0], np.ndarray):
        yield ranks(np.concatenate(columns))
        return
    import pandas

    values = pandas.concat(map(pandas.Series, columns))
    codes, uniques = pandas.factorize(values)
    if is_time and values.dtype.kind not in "Miuf":
        dates = (pandas.to_datetime(uniques, errors="coerce", dayfirst=first, utc=True) for first in (False, True))
        uniques = min(dates, key=lambda each: each.isna().sum())
        if uniques.isna().mean() > 1 - ALIKE:
            raise Impossible("its column of times can't be read as dates")
    order = (
        pandas.factorize(uniques, sort=True)[0] if values.dtype.kind in "Miuf" or is_time else np.arange(len(uniques))
    )
    # A row with no value is a group of its own.
    yield np.where(codes < 0, -1 - np.arange(len(codes)), order[codes])
