"""Frames, arrays, sparse matrices and lists, treated alike."""

import hashlib
from typing import Any

import numpy as np

Table = Any
MAX_CLASSES = 50


def is_pandas(table: Table) -> bool:
    return hasattr(type(table), "iloc")


def is_sparse(table: Table) -> bool:
    return hasattr(type(table), "tocsr")


def length(table: Table) -> int | None:
    """The number of rows, or None for what is not a table."""
    if isinstance(table, list):
        return len(table)
    is_table = hasattr(type(table), "shape") and (hasattr(type(table), "__array__") or is_sparse(table))
    return int(table.shape[0]) if is_table and len(table.shape) else None


def take(table: Table, positions: Any) -> Table:
    if is_pandas(table):
        return table.iloc[positions]
    if isinstance(table, list):
        return [table[position] for position in positions]
    return (table.tocsr() if is_sparse(table) else table)[positions]


def stack(tables: list[Table]) -> Table:
    if is_pandas(tables[0]):
        import pandas

        return pandas.concat(tables)
    if is_sparse(tables[0]):
        from scipy import sparse

        return sparse.vstack(tables, format="csr")
    return np.concatenate(tables)


def array(table: Table) -> Any:
    return np.asarray(table.detach().cpu() if hasattr(type(table), "detach") else table)


def columns(table: Table, limit: int) -> list[tuple[str, Any]]:
    """The first columns, with their names."""
    if is_pandas(table) and table.ndim == 2:
        return [(f"`{name}`", column.to_numpy()) for name, column in table.iloc[:, :limit].items()]
    values = table.tocsr()[:, :limit].toarray() if is_sparse(table) else array(table)
    values = values.reshape(len(values), -1)[:, :limit]
    return [(f"in column {position}", values[:, position]) for position in range(values.shape[1])]


def ranks(column: Any) -> Any:
    """Each value's place among the distinct values. Scaling and label encoding don't change it."""
    try:
        values = column.astype(float)
    except (TypeError, ValueError):
        values = column.astype(str)
    return np.unique(values, return_inverse=True)[1].ravel()


def digest(values: Any) -> str:
    raw = values.tobytes() if values.dtype.kind in "biuf" else repr(values.tolist()).encode()
    return hashlib.sha256(raw).hexdigest()[:16]


def labels(target: Table) -> Any:
    """One value a row. One-hot rows become their class's number."""
    values = array(target)
    values = values.reshape(len(values), -1)
    return values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)


def are_classes(values: Any) -> bool:
    is_whole = values.dtype.kind != "f" or bool((values == values.round()).all())
    return is_whole and ranks(values).max() < MAX_CLASSES


def same(first: Table, second: Table) -> bool:
    if first is second or length(first) != length(second) or length(first) is None:
        return first is second
    pairs = zip(columns(first, 20), columns(second, 20), strict=False)
    return all(digest(one) == digest(other) for (_, one), (_, other) in pairs)
