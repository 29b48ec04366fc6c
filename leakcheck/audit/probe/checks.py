"""Leaks that a model's features show: copied rows, and a feature that gives the target away."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .tables import (
    Table,
    are_classes,
    array,
    columns,
    correlation,
    is_frame,
    is_sparse,
    labels,
    length,
    ranks,
    sample,
    take,
)

MAX_COLUMNS, MAX_SCORED_ROWS = 1_000, 5_000
MIN_ROWS, MIN_COPIES, MIN_SHARE, MIN_WORDS, MIN_ROWS_A_CLASS = 20, 3, 0.02, 5, 5
BY_CHANCE = 0.002
"""A copy counts where the columns' own frequencies would make fewer twins of that row than this."""
GIVES_AWAY_CLASSES, GIVES_AWAY_NUMBERS = 0.99, 0.9999


class Found(NamedTuple):
    check: str
    message: str
    column: tuple[int, int] | None = None
    """The position of the feature, and how many there are."""
    name: str = ""


def of_features(train: tuple[Table, Table], scored: tuple[Table, Table], *, is_series: bool) -> Iterator[Found]:
    """Each side is the features and the target."""
    sizes = [length(table) or 0 for table in (*train, *scored)]
    is_plain = hasattr(train[0], "shape") or type(train[0]) is list
    if min(sizes) < MIN_ROWS or sizes[::2] != sizes[1::2] or not is_plain:
        return
    is_copy, some = np.isin(_hashes(*scored), _hashes(*train)), sample(sizes[2], MAX_SCORED_ROWS)
    parts = [take(table, sample(sizes[0])) for table in train], [take(table, some) for table in scored]
    trained, target = length(parts[0][0]) or 0, np.concatenate([labels(part[1]) for part in parts])
    pairs = [] if is_sparse(train[0]) else zip(*(columns(part[0], MAX_COLUMNS) for part in parts), strict=True)
    features = [ranks(np.concatenate(pair)) for pair in pairs]
    is_telling = is_copy[some] & _is_rare(parts[1][0], [*features, ranks(target)], sizes[0])
    if is_telling.sum() >= max(MIN_COPIES, MIN_SHARE * len(some)):
        copies = f"{is_copy.sum():,} of the {len(is_copy):,} scored rows ({is_copy.mean():.0%})"
        yield Found("duplicate-rows", f"{copies} are copies of training rows")
    # Any feature would predict the label of a copy.
    new, is_classes, order = trained + np.flatnonzero(~is_telling), are_classes(target), ranks(target)
    for position, column in enumerate(features if len(new) >= MIN_ROWS else ()):
        # In a series with a trend, yesterday's value has much the same rank as today's, so the steps are compared.
        steps = (np.diff(each, int(is_series)) for each in (column, order))
        is_copied = not is_classes and abs(correlation(*steps)) >= GIVES_AWAY_NUMBERS
        if is_copied or (is_classes and _gives_away(column, order, trained, new)):
            name = str(train[0].columns[position]) if is_frame(train[0]) else ""
            shown = f"`{name}`" if name else f"in column {position}"
            message = f"the feature {shown} alone predicts the target almost perfectly"
            yield Found("give-away-feature", message, (position, np.shape(parts[1][0])[-1]), name)
            return


def _hashes(features: Table, target: Table) -> Any:
    total = np.zeros(length(target) or 0, np.uint64)
    if is_sparse(features):
        features = features @ np.random.default_rng(0).integers(1, 2**20, (features.shape[1], 1))
    for column in [*columns(features, MAX_COLUMNS), labels(target)]:
        is_number = column.dtype.kind in "biuf"
        values = column.astype(float) + 0.0 if is_number else np.array([hash(str(each)) for each in column])
        bits = values.view(np.uint64)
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
