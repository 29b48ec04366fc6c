"""Leaks that only the data shows: copied rows, and one feature that gives away the target."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .tables import Table, are_classes, array, columns, is_sparse, labels, length, ranks, stack

MAX_COLUMNS = 1_000
MIN_ROWS = 20
MIN_COPIES = 3
MIN_SHARE = 0.02
BY_CHANCE = 0.002
"""A copy counts where the columns' own frequencies would make fewer twins of that row than this."""
MIN_WORDS = 5
GIVES_AWAY_CLASSES = 0.99
GIVES_AWAY_NUMBERS = 0.9999
MIN_ROWS_A_CLASS = 5


def check(train: tuple[Table, Table], scored: tuple[Table, Table]) -> Iterator[tuple[str, str]]:
    """Each side is the features and the target."""
    trained, count = length(train[0]) or 0, length(scored[0]) or 0
    if min(trained, count) < MIN_ROWS or (length(train[1]), length(scored[1])) != (trained, count):
        return
    target = np.concatenate([labels(train[1]), labels(scored[1])])
    if is_sparse(train[0]):
        features, (identities, is_rare) = [], _sparse_rows(stack([train[0], scored[0]]), target)
    else:
        pairs = zip(columns(train[0], MAX_COLUMNS), columns(scored[0], MAX_COLUMNS), strict=True)
        features = [(name, ranks(np.concatenate([first, second]))) for (name, first), (_, second) in pairs]
        identities, is_rare = _dense_rows([*(column for _, column in features), ranks(target)])
        if len(features) == 1 and array(scored[0]).dtype.kind in "OU":
            texts = np.concatenate([array(train[0]).ravel(), array(scored[0]).ravel()])
            is_rare = np.array([len(str(text).split()) >= MIN_WORDS for text in texts])
    is_copy = np.isin(identities[trained:], identities[:trained])
    telling = int((is_copy & is_rare[trained:]).sum())
    if telling >= max(MIN_COPIES, MIN_SHARE * count):
        copies = int(is_copy.sum())
        yield (
            "duplicate-rows",
            f"{copies:,} of the {count:,} scored rows ({copies / count:.0%}) are copies of training rows",
        )
    # Any feature would predict the label of a copy.
    new = trained + np.flatnonzero(~(is_copy & is_rare[trained:]))
    is_classes, order = are_classes(target), ranks(target)
    for name, column in features if len(new) >= MIN_ROWS else ():
        if _gives_away(column, order, trained, new) if is_classes else _moves_with(column, order):
            yield "give-away-feature", f"the feature {name} alone predicts the target almost perfectly"
            return


def _dense_rows(codes: list[Any]) -> tuple[Any, Any]:
    """A number for each distinct row, and whether its values are too unusual to recur by chance."""
    table = np.column_stack(list({column.tobytes(): column for column in codes}.values()))
    distinct, identities = np.unique(table, axis=0, return_inverse=True)
    log_twins = np.log(len(distinct)) + sum(np.log(np.bincount(column)[column] / len(column)) for column in distinct.T)
    return identities.ravel(), (log_twins < np.log(BY_CHANCE))[identities.ravel()]


def _sparse_rows(matrix: Any, target: Any) -> tuple[Any, Any]:
    matrix.sort_indices()
    spans = zip(matrix.indptr, matrix.indptr[1:], ranks(target), strict=False)
    identities = [hash((matrix.indices[a:b].tobytes(), matrix.data[a:b].tobytes(), label)) for a, b, label in spans]
    # One-hot rows all have the same number of entries, and may well recur. Texts differ in length.
    entries = np.diff(matrix.indptr)
    return np.array(identities), (entries >= MIN_WORDS) & (entries.std() > 1)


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


def _moves_with(column: Any, target: Any) -> bool:
    return bool(column.any() and abs(np.corrcoef(column, target)[0, 1]) >= GIVES_AWAY_NUMBERS)
