"""Frames, arrays, tensors, sparse matrices, data sets and lists, treated alike."""

import hashlib
import sys
from typing import Any

import numpy as np

Table = Any
MAX_CLASSES = 50
SAMPLE = 20_000


def is_pandas(table: Table) -> bool:
    return hasattr(type(table), "iloc")


def is_frame(table: Table) -> bool:
    return is_pandas(table) and table.ndim == 2


def is_sparse(table: Table) -> bool:
    return hasattr(type(table), "tocsr")


def is_dataset(table: Table) -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and isinstance(table, data.Dataset) and hasattr(table, "__len__")


def length(table: Table) -> int | None:
    """The number of rows, or None for what is not a table."""
    kind = type(table)
    if hasattr(kind, "__array__") or hasattr(kind, "tocsr"):
        shape = getattr(table, "shape", ())
        return int(shape[0]) if shape and shape[0] is not None else None
    if kind is list or kind is range or is_dataset(table):
        return len(table)
    if hasattr(kind, "num_row"):  # XGBoost's DMatrix
        return int(table.num_row())
    if hasattr(kind, "create_valid"):  # LightGBM's Dataset
        return length(table.label)
    return None


def take(table: Table, positions: Any) -> Table:
    if is_pandas(table):
        return table.take(positions)
    if isinstance(table, list | tuple | range):
        return [table[position] for position in positions]
    if is_dataset(table):
        return sys.modules["torch.utils.data"].Subset(table, positions.tolist())
    if hasattr(table, "num_row"):
        return table.slice(positions)
    if hasattr(table, "create_valid"):
        return table.subset(positions.tolist())
    return (table.tocsr() if is_sparse(table) else table)[positions]


def stack(tables: list[Table]) -> Table:
    if is_pandas(tables[0]):
        return sys.modules["pandas"].concat(tables)
    if is_sparse(tables[0]):
        return sys.modules["scipy.sparse"].vstack(tables, format="csr")
    if isinstance(tables[0], list):
        return [row for table in tables for row in table]
    return sys.modules["torch"].cat(tables) if hasattr(tables[0], "detach") else np.concatenate(tables)


def array(table: Table) -> Any:
    return np.asarray(table.detach().cpu() if hasattr(type(table), "detach") else table)


def sample(size: int, limit: int = SAMPLE) -> Any:
    """Positions that are spread evenly."""
    return np.arange(size) if size <= limit else np.linspace(0, size - 1, limit).astype(int)


def columns(table: Table, limit: int) -> list[Any]:
    """The first ones."""
    if is_frame(table):
        return [column.to_numpy() for _, column in table.iloc[:, :limit].items()]
    values = table.tocsr()[:, :limit].toarray() if is_sparse(table) else array(table)
    return list(values.reshape(len(values), -1)[:, :limit].T)


def correlation(first: Any, second: Any) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if len(first) > 2 and np.ptp(first) and np.ptp(second) else 0


def ranks(column: Any) -> Any:
    """Each value's place among the distinct values. Scaling and label encoding don't change it."""
    if column.dtype.kind == "O":
        try:
            column = column.astype(float)
        except (TypeError, ValueError):
            column = column.astype(str)
    return np.unique(column, return_inverse=True)[1].ravel()


def digest(values: Any) -> str:
    raw = values.tobytes() if values.dtype.kind in "biuf" else repr(values.tolist()).encode()
    return hashlib.sha256(raw).hexdigest()[:16]


def labels(target: Table) -> Any:
    """One value a row. One-hot rows become their class's number."""
    values = array(target)
    values = values.reshape(len(values), -1)
    is_one_hot = values.shape[1] > 1 and values.dtype.kind in "biuf" and (values.sum(axis=1) == 1).all()
    return values.argmax(axis=1) if is_one_hot else values[:, 0]


def are_classes(values: Any) -> bool:
    values = values[sample(len(values))]
    is_whole = values.dtype.kind != "f" or bool((values == values.round()).all())
    return is_whole and ranks(values).max() < min(MAX_CLASSES, max(len(values) / 2, 2))
