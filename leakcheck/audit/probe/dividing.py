"""Splits and folds: noted as they happen, drawn afresh in a repeat, and changed by a repair."""

import contextlib
import copy
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from .calls import Call, is_classifier, is_search
from .messages import Repair
from .records import Ids, Impossible
from .rows import SPARE, Tags, among, distinct, spelled
from .session import Session
from .tables import Table, are_classes, array, is_pandas, labels, length, ranks, take

MAX_FOLDS = 1_000
INNER_SHARE = 0.25
Fold = tuple[Any, Any]
"""The positions that train, and those that are held out."""


class Divider:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.siblings = Tags()
        """The training part beside each held-out one."""
        self.windows: list[int] = []
        """The first row of each window that was cut from a recording."""
        self._turns: Counter[str] = Counter()

    def divided(self, call: Call) -> Any:
        """What the call gives, if it splits rows. Otherwise None."""
        if call.name == "train_test_split" and call.package == "sklearn" and call.args:
            return self._split_arrays(call)
        if call.name == "split" and hasattr(call.receiver, "get_n_splits"):
            return self._split_by_splitter(call)
        if call.name == "random_split" and call.package == "torch":
            return self._split_dataset(call)
        if call.name == "sample" and is_pandas(call.receiver) and self.session.has_role(call.at, "divides"):
            return self._split_by_sample(call)
        return None

    def _is_redrawn(self, call: Call) -> bool:
        if self.session.has_role(call.at, "divides"):
            self.session.redrawable.add(call.at.site)
        return bool(self.session.seeds.repeat) and call.at.site in self.session.redrawable

    def _seeded(self, call: Call) -> dict[str, Any]:
        if not call.kwargs.get("shuffle", True) or not self._is_redrawn(call):
            return call.kwargs
        return call.kwargs | {"random_state": self.session.seeds.fresh(call.at.name, call.kwargs.get("random_state"))}

    def _split_arrays(self, call: Call) -> Any:
        from sklearn.utils import _safe_indexing, indexable

        tables, options, rows = indexable(*call.args), self._seeded(call), self.session.rows
        if None in map(length, call.args):
            return call.function(*call.args, **options)
        for table in call.args[1:]:
            rows.link(rows.raw(call.args[0]), rows.raw(table))
        strata = options.get("stratify")

        def natural(positions: Any) -> list[Fold]:
            own = {} if strata is None else {"stratify": _some(strata, positions)}
            return [call.function(np.arange(len(positions)), **options | own)]

        [fold], parts = self._folds(call, call.args[0], call.args[-1] if strata is None else strata, natural), []
        for given, table in zip(call.args, tables, strict=True):
            parts += [rows.put(_safe_indexing(table, side), spelled(rows.raw(given))[side]) for side in fold]
            self.siblings.set(parts[-1], parts[-2])
        return parts

    def _split_dataset(self, call: Call) -> Any:
        dataset, sizes, torch = call.get(0, "dataset"), call.get(1, "lengths"), sys.modules["torch"]
        if self._is_redrawn(call):
            parts = call.function(dataset, sizes, torch.Generator().manual_seed(self.session.seeds.derived()))
        else:
            parts = call.run()
        sides = [np.array(part.indices) for part in parts]
        if len(sides) == 2:
            sides = list(self._folds(call, dataset, None, lambda kept: [_within(sides, kept)])[0])
        return [self.session.subset(dataset, side) for side in sides]

    def _split_by_sample(self, call: Call) -> Any:
        table, options = call.receiver, self._seeded(call)
        if options.get("replace") or options.get("ignore_index"):
            return None
        drawn = table.reset_index(drop=True).sample(*call.args, **options).index.to_numpy()
        order = -1 if len(drawn) < len(table) / 2 else 1
        sides = (drawn, np.setdiff1d(np.arange(len(table)), drawn))[::order]
        return self.session.subset(
            table, self._folds(call, table, None, lambda kept: [_within(sides, kept)])[0][::order][0]
        )

    def _split_by_splitter(self, call: Call) -> Any:
        folds, job = self.folds_of(call, call.receiver), self.session.job
        if not folds:
            return iter(call.run())
        if job.wanted:  # the wanted fold comes first, and so also meets a model that remembers no other
            ids = self.session.rows.of(call.tables[0])
            folds.sort(key=lambda fold: not among(ids[fold[1]], job.held).all())
        return iter(folds)

    def folds_of(self, call: Call, splitter: Any) -> list[Fold]:
        (features, target), groups, rows = call.tables, call.groups, self.session.rows
        if not (size := length(features)) or ("LeaveOne" in type(splitter).__name__ and size > MAX_FOLDS):
            return []
        if length(target) == length(features):
            rows.link(rows.raw(features), rows.raw(target))
        if groups is not None:
            self.session.keys["groups="] = {0: (rows.raw(features), array(groups))}
        is_random = hasattr(splitter, "random_state") and "Time" not in type(splitter).__name__
        if is_random and self._is_redrawn(call):
            splitter, seed = copy.copy(splitter), splitter.random_state if getattr(splitter, "shuffle", True) else 0
            splitter.random_state, splitter.shuffle = self.session.seeds.fresh(call.at.name, seed), True

        def natural(positions: Any) -> list[Fold]:
            some = [_some(table, positions) for table in (features, target, groups)]
            return [(np.asarray(train), np.asarray(test)) for train, test in splitter.split(*some)]

        return self._folds(call, features, target, natural)

    @contextlib.contextmanager
    def cross_validating(self, call: Call) -> Iterator[list[Fold]]:
        """Gives the call's folds. Where the caller changes the list, the call uses what is left."""
        from sklearn.model_selection import check_cv

        options = vars(call.receiver) if is_search(call.receiver) else call.kwargs
        given = options.get("cv")
        folds = self.folds_of(call, check_cv(given, call.tables[1], classifier=is_classifier(call.model)))
        if folds:
            options["cv"] = folds
            if "groups" in (call.kwargs.get("params") or ()):
                call.kwargs["params"] = {key: each for key, each in call.kwargs["params"].items() if key != "groups"}
            call.kwargs.pop("groups", None)
        try:
            yield folds
        finally:
            options["cv"] = given

    def _folds(self, call: Call, table: Table, target: Table, natural: Callable[[Any], list[Fold]]) -> list[Fold]:
        session, ids = self.session, self.session.rows.of(table)
        is_spare, kept = (spelled(session.rows.raw(table)) & SPARE) > 0, np.arange(len(ids))
        is_drawn = bool(session.repairs("redraw")) and (is_spare.any() or len(distinct(ids)) < len(ids))
        if is_drawn:
            kept = np.unique(ids, return_index=True)[1]
            session.done(session.repairs("redraw"))
        folds = [(kept[train], kept[test]) for train, test in natural(kept)]
        for repair in session.repairs("group", "time", at=call.at):
            try:
                key = self.key(repair["columns"], table, is_time=repair["way"] == "time")
                folds = (
                    _by_time(folds, kept, key) if repair["way"] == "time" else self._by_group(folds, kept, key, target)
                )
                session.keys[f"#{repair['finding']}"][len(ids)] = ids, key
                session.done([repair])
            except Impossible as error:
                session.blame([repair], error, "")
        self._turns[call.at.name] += 1
        turn = call.at.name, self._turns[call.at.name]
        folds = _pinned(folds, ids, kept, session.job.splits.get(turn))
        session.outcome.splits[turn] = [session.stored(distinct(ids[test])) for _, test in folds]
        if session.repairs("inner", at=call.at) and len(folds) == 1:
            folds = [self._with_choosers(call, ids, *folds[0])]
        if is_drawn:  # the copies of a training row train, and each held-out row is there once
            folds = [(np.flatnonzero(among(ids, distinct(ids[train])) & ~is_spare), test) for train, test in folds]
        return folds

    def _with_choosers(self, call: Call, ids: Ids, train: Any, test: Any) -> Fold:
        generator = np.random.default_rng(self.session.seeds.derived(len(train)))
        is_moved = generator.permutation(len(train)) < max(INNER_SHARE * len(train), 1)
        if not call.kwargs.get("shuffle", True) or self.session.repairs("time", at=call.at):
            is_moved.sort()
        self.session.choosers[call.at.name] = ids[train[is_moved]]
        return train[~is_moved], generator.permutation(np.concatenate([test, train[is_moved]]))

    def key(self, columns: list[str], table: Table, *, is_time: bool) -> Any:
        session, ids = self.session, self.session.rows.of(table)
        if name := next((name for name in [*columns, *["groups="] * (not is_time)] if name in session.keys), None):
            return session.key(name, ids, is_time=is_time)
        if named := session.job.plan["time"] if is_time else session.job.plan["groups"]:
            raise Impossible(f"no table has a column `{named[0]}`")
        if is_time:
            dates = [
                name for name, pieces in session.keys.items() if any(v.dtype.kind == "M" for _, v in pieces.values())
            ]
            with contextlib.suppress(Impossible):
                if len(dates) == 1:
                    return session.key(dates[0], ids, is_time=True)
            return np.arange(len(ids))
        # Each recording is a source of its own.
        recordings = ranks((np.array(self.windows)[ids & (SPARE - 1)] if len(self.windows) == len(ids) else ids) >> 32)
        if not 0 < recordings.max() < len(ids) / 2:
            raise Impossible("nothing shows which rows belong together; name the column with `--groups`")
        return recordings

    def _by_group(self, folds: list[Fold], kept: Any, key: Any, target: Table) -> list[Fold]:
        """Groups are dealt out in the order of their labels, so that each part gets its share of every class."""
        groups = ranks(key[kept])
        count, level = groups.max() + 1, np.zeros(groups.max() + 1)
        is_partition = len(folds) > 1 and sum(len(test) for _, test in folds) == len(kept)
        if count < 2:
            raise Impossible("all rows are of one group")
        if target is not None and np.ndim(target) == 1 and are_classes(classes := labels(target)[kept]):
            level = (np.bincount(groups, ranks(classes)) / np.bincount(groups)).round()
        generator, masks = np.random.default_rng(self.session.seeds.derived(int(count))), []
        for _, test in folds[: 1 if is_partition else None]:
            place, share = np.argsort(np.lexsort((generator.random(count), level)))[groups], len(test) / len(kept)
            steps = np.floor((np.arange(count + 1) + generator.random() / share) * max(share, 1 / count))
            masks += [(np.diff(steps) > 0)[place]]
        if is_partition:
            masks = [place % len(folds) == fold for fold in range(min(len(folds), count))]
        return [(kept[~mask], kept[mask]) for mask in masks]

    def shuffled(self, call: Call, run: Callable[[Call], Any]) -> Any:
        """For a shuffle whose result is then cut by position. A repair undoes it, or keeps groups together."""
        session, repairs = self.session, self.session.repairs("group", "time", at=call.at)
        given = [value for value in call.values if length(value)]
        originals = [session.subset(table, np.arange(length(table) or 0)) for table in given] if repairs else []
        result = run(call)
        session.redrawable.add(call.at.site)
        tables = given[:1] if result is None else list(result) if len(given) > 1 else [result]
        if not repairs and not session.seeds.repeat:
            return result
        size = length(tables[0]) or 0
        order = np.random.default_rng(session.seeds.derived(size)).permutation(size)
        if repairs:
            tables = originals or [take(result, np.argsort(array(result)))]
            order = self._kept_together(repairs[0], tables[0], order)
        tables = [session.subset(table, order) for table in tables]
        if result is None:
            given[0][:] = tables[0]
            session.rows.put(given[0], session.rows.raw(tables[0]))
        if call.kwargs.get("ignore_index"):
            tables = [session.rows.put(tables[0].reset_index(drop=True), session.rows.raw(tables[0]))]
        return None if result is None else tables if len(given) > 1 else tables[0]

    def _kept_together(self, repair: Repair, table: Table, order: Any) -> Any:
        session, is_time = self.session, repair["way"] == "time"
        known = [each for name in repair["columns"] for each, _ in session.keys.get(name, {}).values()]
        if np.ndim(table) == 1 and known and len(known[0]) == len(order) and array(table).max() == len(order) - 1:
            session.rows.put(table, known[0])  # positions stand for the rows of the table that is as long
        try:
            key = ranks(self.key(repair["columns"], table, is_time=is_time))
        except Impossible as error:
            session.blame([repair], error, "")
            return order
        session.keys[f"#{repair['finding']}"][len(key)] = session.rows.of(table), key
        session.done([repair])
        return np.argsort(key if is_time else order[key], kind="stable")


def _some(table: Table, positions: Any) -> Table:
    return table if table is None or len(positions) == (length(table) or len(table)) else take(table, positions)


def _within(sides: Any, kept: Any) -> Fold:
    """The sides as positions among the kept rows."""
    order = np.argsort(kept)
    train, test = (order[np.searchsorted(kept[order], side[np.isin(side, kept)])] for side in sides)
    return train, test


def _by_time(folds: list[Fold], kept: Any, key: Any) -> list[Fold]:
    """The latest rows are held out, or each fold is as in `TimeSeriesSplit`. A cut never divides one moment's rows."""
    ordered = kept[np.argsort(key[kept], kind="stable")]
    size = len(folds[0][1]) if len(folds) == 1 else len(kept) // (len(folds) + 1)
    starts = np.searchsorted(key[ordered], key[ordered[len(kept) - size * np.arange(len(folds), 0, -1)]])
    cuts = [*sorted(set(starts.tolist()) - {0}), len(kept)]
    if len(cuts) < 2:
        raise Impossible("too few of the rows differ in time")
    return [(ordered[:start], ordered[start:end]) for start, end in pairwise(cuts)]


def _pinned(folds: list[Fold], ids: Ids, kept: Any, earlier: list[Ids] | None) -> list[Fold]:
    """Hold out the same rows as the earlier run did, although the repair may have changed which others there are."""
    if earlier is None or len(earlier) != len(folds):
        return folds
    pinned = []
    for (train, test), held in zip(folds, earlier, strict=True):
        is_held = among(ids[kept], held)
        is_moved = is_held.any() and not among(ids[test], held).all() and len(train) + len(test) == len(kept)
        pinned.append((kept[~is_held], kept[is_held]) if is_moved else (train, test))
    return pinned
