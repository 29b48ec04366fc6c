"""Leaks that only the data shows: copied rows, a feature that gives the target away, repeated entities, time order."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .records import Ids, Impossible
from .session import Session
from .tables import Table, are_classes, array, columns, is_sparse, labels, length, ranks, sample, take

MAX_COLUMNS, MAX_SCORED_ROWS = 1_000, 5_000
MIN_ROWS, MIN_COPIES, MIN_SHARE, MIN_WORDS, MIN_ROWS_A_CLASS = 20, 3, 0.02, 5, 5
BY_CHANCE = 0.002
"""A copy counts where the columns' own frequencies would make fewer twins of that row than this."""
GIVES_AWAY_CLASSES, GIVES_AWAY_NUMBERS = 0.99, 0.9999
MIN_ENTITIES, MIN_DATES, MIN_SHARED = 15, 30, 0.2
ALIKE_IN_ENTITY, ALIKE_IF_UNNAMED, ALIKE_IN_TIME = 0.5, 0.8, 0.7
ENTITIES = "patient subject subj participant speaker user customer client person member account device session player"
ID_WORDS = frozenset(
    {*"id uid uuid guid ref mrn".split(), *ENTITIES.split(), *(each + "id" for each in ENTITIES.split())}
)
KINDS = frozenset("category class type label target group status level region country city zip brand cluster".split())
DATE_WORDS = frozenset("date datetime time timestamp day week month period".split())


def of_features(train: tuple[Table, Table], scored: tuple[Table, Table]) -> Iterator[tuple[str, str]]:
    """Each side is the features and the target."""
    sizes = [length(table) or 0 for table in (*train, *scored)]
    if (
        min(sizes) < MIN_ROWS
        or sizes[::2] != sizes[1::2]
        or (not hasattr(train[0], "shape") and type(train[0]) is not list)
    ):
        return
    is_copy, some = np.isin(_hashes(*scored), _hashes(*train)), sample(sizes[2], MAX_SCORED_ROWS)
    parts = [take(table, sample(sizes[0])) for table in train], [take(table, some) for table in scored]
    trained, target = length(parts[0][0]) or 0, np.concatenate([labels(part[1]) for part in parts])
    pairs = [] if is_sparse(train[0]) else zip(*(columns(part[0], MAX_COLUMNS) for part in parts), strict=True)
    features = [(name, ranks(np.concatenate([first, second]))) for (name, first), (_, second) in pairs]
    is_telling = is_copy[some] & _is_rare(parts[1][0], [*(column for _, column in features), ranks(target)], sizes[0])
    if is_telling.sum() >= max(MIN_COPIES, MIN_SHARE * len(some)):
        copies = f"{is_copy.sum():,} of the {len(is_copy):,} scored rows ({is_copy.mean():.0%})"
        yield "duplicate-rows", f"{copies} are copies of training rows"
    # Any feature would predict the label of a copy.
    new, is_classes, order = trained + np.flatnonzero(~is_telling), are_classes(target), ranks(target)
    for name, column in features if len(new) >= MIN_ROWS else ():
        if (
            _gives_away(column, order, trained, new)
            if is_classes
            else _correlation(column, order) ** 2 >= GIVES_AWAY_NUMBERS**2
        ):
            yield "give-away-feature", f"the feature {name} alone predicts the target almost perfectly"
            return


def _hashes(features: Table, target: Table) -> Any:
    total = np.zeros(length(target) or 0, np.uint64)
    if is_sparse(features):
        features = features @ np.random.default_rng(0).integers(1, 2**20, (features.shape[1], 1))
    for _, column in [*columns(features, MAX_COLUMNS), ("", labels(target))]:
        is_number = column.dtype.kind in "biuf"
        bits = (column.astype(float) + 0.0 if is_number else np.array([hash(str(each)) for each in column])).view(
            np.uint64
        )
        total = (total ^ bits ^ (bits >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        total ^= total >> np.uint64(32)
    return total


def _is_rare(scored: Table, codes: list[Any], trained: int) -> Any:
    """Whether each scored row's values are too unusual to recur by chance. `codes` end in those rows."""
    if is_sparse(scored):  # one-hot rows all have as many entries, and may well recur, but texts differ in length
        entries = np.diff(scored.tocsr().indptr)
        return (entries >= MIN_WORDS) & (entries.std() > 1)
    if len(codes) == 2 and array(scored).dtype.kind in "OU":
        return np.array([len(str(text).split()) >= MIN_WORDS for text in array(scored).ravel()])
    table = np.column_stack(list({column.tobytes(): column for column in codes}.values()))
    rows, identities = np.unique(table, axis=0, return_inverse=True)
    log_twins = sum(np.log(np.bincount(column)[column] / len(column)) for column in rows.T)
    is_rare = log_twins + np.log(max(len(rows), trained * len(rows) / len(table))) < np.log(BY_CHANCE)
    return is_rare[identities.ravel()][-(length(scored) or 0) :]


def _gives_away(column: Any, target: Any, trained: int, scored: Any) -> bool:
    """Whether the training row nearest in this one feature has the right class, for every class."""
    order = np.argsort(column[:trained], kind="stable")
    known, wanted = column[order], column[scored]
    right = np.searchsorted(known, wanted).clip(1, trained - 1)
    nearest = np.where(wanted - known[right - 1] <= known[right] - wanted, right - 1, right)
    sizes = np.bincount(target[scored])
    hits = np.bincount(target[scored], target[order][nearest] == target[scored])
    is_known = sizes >= MIN_ROWS_A_CLASS
    return bool(is_known.sum() > 1 and np.mean(hits[is_known] / sizes[is_known]) >= GIVES_AWAY_CLASSES)


def _correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if len(first) > 2 and np.ptp(first) and np.ptp(second) else 0


def of_keys(session: Session, trained: Ids, scored: Ids, target: Any) -> Iterator[tuple[str, str, str]]:
    """Each way to split that the table calls for, with its column and the evidence. `target` is of both sides."""
    plan, ids = session.job.plan, np.concatenate([trained, scored])
    ids, first = np.unique(ids, return_index=True)  # copies of a row are another leak
    is_scored, target = first >= len(trained), target[first]
    is_classes, target = are_classes(target), ranks(target)
    for way, named, judge in ("group", plan["groups"], _of_entities), ("time", plan["time"], _of_dates):
        for name in named or [name for name in session.keys if not name.startswith("#") and name != "groups="]:
            words = {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", name)}
            dtypes = {values.dtype.kind for _, values in session.keys.get(name, {}).values()}
            is_date = "M" in dtypes or (dtypes <= {"O", "U", "T"} and bool(words & DATE_WORDS))
            if not named and (
                is_date != (way == "time") or words & KINDS or not _may_be_key(session, name, words, way)
            ):
                continue
            try:
                key = ranks(session.key(name, ids, is_time=way == "time"))
            except Impossible as error:
                session.outcome.unchecked += [(None, str(error))] if named else []
                continue
            least = (
                None
                if named
                else ALIKE_IN_TIME
                if way == "time"
                else ALIKE_IN_ENTITY
                if words & ID_WORDS
                else ALIKE_IF_UNNAMED
            )
            if message := judge(key, is_scored, target, is_classes, least):
                yield way, name, message.format(name)
                break


def _may_be_key(session: Session, name: str, words: set[str], way: str) -> bool:
    """A column whose name doesn't say so may still hold ids, if its values look like `A-1043`."""
    values = [str(each) for _, column in session.keys[name].values() for each in column[:50]]
    are_codes = all(re.fullmatch(r"[A-Za-z]+[-_]?\d{2,}", each) for each in values)
    return way == "time" or bool(words & ID_WORDS) or are_codes


def _likeness(first: Any, second: Any, is_classes: bool) -> float:
    """1 where the paired labels are the same, and 0 where they agree by chance."""
    if not is_classes:
        return _correlation(first, second)
    chance = np.sum((np.bincount(np.r_[first, second]) / (2 * len(first))) ** 2)
    return float((np.mean(first == second) - chance) / (1 - chance)) if chance < 1 else 0


def _of_entities(key: Any, is_scored: Any, target: Any, is_classes: bool, least: float | None) -> str:
    partner = np.full(key.max() + 1, -1)
    partner[key[~is_scored]] = np.flatnonzero(~is_scored)
    shared = np.flatnonzero(is_scored & (partner[key] >= 0))
    if not len(shared) or (
        least and (len(np.unique(key[shared])) < MIN_ENTITIES or len(shared) < MIN_SHARED * is_scored.sum())
    ):
        return ""
    if least and _likeness(target[shared], target[partner[key[shared]]], is_classes) < least:
        return ""
    alike = ", and the labels of one `{0}` are alike" * bool(least)
    return f"{len(shared) / is_scored.sum():.0%} of the scored rows share their `{{0}}` with a training row{alike}"


def _of_dates(key: Any, is_scored: Any, target: Any, is_classes: bool, least: float | None) -> str:
    is_early = key[is_scored] < key[~is_scored].max()
    partner = np.full(key.max() + 2, -1)
    partner[key[~is_scored]] = np.flatnonzero(~is_scored)
    shared = np.flatnonzero(is_scored & (partner[key + 1] >= 0))
    if not is_early.any() or (
        least and (key.max() < MIN_DATES or len(shared) < max(MIN_SHARED * is_scored.sum(), MIN_ROWS))
    ):
        return ""
    if least and _likeness(target[shared], target[partner[key[shared] + 1]], is_classes) < least:
        return ""
    alike = ", and the labels are much alike from one date to the next" * bool(least)
    return f"{is_early.mean():.0%} of the scored rows lie before a training row by `{{0}}`{alike}"
