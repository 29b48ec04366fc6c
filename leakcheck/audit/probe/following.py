"""Which rows each operation's result holds. Where that isn't known, the result gets no ids rather than wrong ones."""

import copy
import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .calls import Call
from .patching import Function, patch
from .records import Ids
from .rows import SPARE, Rows, Tags, distinct, spelled
from .seeds import undisturbed
from .tables import Table, array, is_dataset, is_frame, is_pandas, length


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These pick rows whatever the values, so the same call on the ids gives the new ids.
BY_POSITION = _set(
    "shuffle resample permutation choice choices sample take delete repeat tile flip flipud head tail drop sort_index "
    "split array_split chunk index_select repeat_interleave compress reindex truncate"
)
BY_VALUE = _set("dropna drop_duplicates sort_values query nlargest nsmallest explode")
JOINS = _set("concat concatenate vstack hstack cat append ConcatDataset")
NOT_ROW_BY_ROW = _set(
    "sort sorted argsort unique roll permuted reversed reverse T transpose t permute swapaxes filter partition "
    "nonzero flatnonzero argwhere union1d intersect1d setdiff1d value_counts corr cov melt topk groupby"
)
ROW_BY_ROW_PACKAGES = _set("numpy pandas scipy sklearn torch builtins _operator copy statsmodels xgboost lightgbm")
ROW_BY_ROW_METHODS = ("transform", "fit_transform", "predict", "decision_", "to_", "as", "pad_", "texts_to", "encode")
SIDE_BY_SIDE = _set(
    "add sub mul truediv eq ne lt gt le ge and_ or_ DataFrame column_stack hstack stack concat concatenate cat where "
    "assign insert fit fit_transform fit_resample score TensorDataset DMatrix Dataset corrcoef corrwith corr pearsonr "
    "spearmanr pointbiserialr kendalltau linregress f_classif f_regression chi2 mutual_info_classif getitem zip "
    "mutual_info_regression r_regression"
)
SAVES = ("to_csv", "to_parquet", "to_pickle", "to_feather", "to_excel", "to_json", "save", "dump", "write_")
LOADS = ("read_", "load", "genfromtxt")
MAX_ITEMS = 2_000


class Follower:
    def __init__(self, rows: Rows, fits: Tags, home: str) -> None:
        self.rows, self._fits, self._home = rows, fits, home
        self.keeps_copies = False
        """Until rows are resampled, repeated positions mean a look-up such as `effect[shop]`, which makes new rows."""
        self._saved: dict[str, dict[tuple[Any, ...], tuple[Ids, Any]]] = {}
        self._archives = Tags()
        self._built_from: dict[str, set[int]] = defaultdict(set)
        self._grouped: Table = None
        patch("torch.utils.data.dataloader:_BaseDataLoaderIter._next_index", self._noting_batch)
        patch("torch.utils.data.dataloader:_BaseDataLoaderIter.__next__", self._marking_batch)

    def before(self, call: Call) -> Ids:
        """The result's ids, where they can't be told afterwards."""
        tables = [value for value in call.values if length(value) is not None]
        for piece in tables if self._grouped is not None else ():
            self._by_label(piece, self._grouped)
        if call.name in ("store", "reindex") and call.receiver is None:
            return self.rows.known(call.args[1])
        if not tables or (ids := self.rows.known(tables[0])) is None:
            return None
        table = tables[0]
        if call.package not in ROW_BY_ROW_PACKAGES | {"random"}:
            return None
        if call.name == "groupby":
            self._grouped = table.iloc[:, :0] if is_frame(table) else table
        elif call.name in ("choice", "choices") and not self.keeps_copies and call.kwargs.get("replace", True):
            return None  # as when each order is given a customer's id
        elif call.name in BY_POSITION and _picks_rows(call, table):
            return self._by_position(call, table, spelled(ids))
        elif call.name in BY_VALUE and is_pandas(table) and call.kwargs.get("axis", 0) in (0, "index"):
            if not table.index.is_unique or call.kwargs.get("ignore_index"):
                options = {key: value for key, value in call.kwargs.items() if key not in ("inplace", "ignore_index")}
                return spelled(ids)[getattr(table.reset_index(drop=True), call.name)(*call.args, **options).index]
            return partial(self._by_label, whole=sys.modules["pandas"].Series(0, table.index, "int8"))
        return ids if call.kwargs.get("inplace") else None

    def _by_position(self, call: Call, table: Table, ids: Ids) -> Any:
        def stand_in(value: Any) -> Any:
            is_stacked = call.package == "sklearn" and any(value is each for each in call.args)
            if value is not table and not (is_stacked and length(value) == len(ids)):
                return copy.deepcopy(value) if "random" in type(value).__module__ else value
            self.rows.link(ids, self.rows.raw(value))
            if is_pandas(value) and call.package == "pandas":
                return sys.modules["pandas"].Series(ids, value.index)
            return (
                ids.tolist()
                if isinstance(value, list)
                else value.new_tensor(ids, dtype=int)
                if is_tensor
                else ids.copy()
            )

        is_tensor = hasattr(table, "new_tensor")
        twin = call.mapped(stand_in)
        if "random" in type(call.receiver).__module__:
            twin.function = getattr(copy.deepcopy(call.receiver), call.name)
        twin.kwargs.pop("inplace", None)
        if isinstance(weights := twin.kwargs.get("weights"), str):
            twin.kwargs["weights"] = table[weights]
        with undisturbed():
            result = twin.run()
        result = twin.args[0] if result is None else result
        is_several = isinstance(result, list | tuple) and length(result[0]) is not None
        return tuple(map(array, result)) if is_several else array(result)

    def after(self, call: Call, result: Any, expected: Any) -> bool:
        """Gives whether the call had to do with rows that we follow."""
        rows, name = self.rows, call.name
        if name in ("store", "reindex") and call.receiver is None:
            return self._stored(call.args[0], call.args[1], expected)
        if name.startswith(SAVES + LOADS) and self._through_file(call, result):
            return True
        if name in ("fit_resample", "fit_sample"):
            expected = (self._resampled(call, length(result[0]) or 0),) * len(result)
        if expected is not None:
            result = next(value for value in call.values if length(value) is not None) if result is None else result
            if callable(expected):
                return bool(expected(result))
            for table, ids in zip(result, expected, strict=True) if type(expected) is tuple else [(result, expected)]:
                self._put(table, ids)
            return True
        if name == "getitem" and (saved := self._archives.get(call.args[0])):
            return self._put(result, saved.get((call.args[1],), [None])[0])
        given = [(table, rows.known(table)) for table in _tables_in(call)]
        tracked = [(table, ids) for table, ids in given if ids is not None]
        if name == "DataFrame" and len(tracked) > 1:
            given = tracked = self._without_shared(call, tracked)
        if name in SIDE_BY_SIDE and tracked:
            self._link(call, [table for table, _ in given], result)
        if name == "DataLoader" and tracked:
            sampler = getattr(result.sampler, "indices", slice(None))
            rows.put(result, spelled(tracked[0][1])[sampler])
        results = [each for each in (result if isinstance(result, tuple) else [result]) if length(each)]
        for table in results:
            if is_pandas(table) and rows.known(table) is not None:
                continue
            if "GroupBy" in type(call.receiver).__name__:
                if name in ("sample", "head", "tail", "filter", "apply"):
                    self._by_label(table, self._grouped)
            elif name == "getitem" and not isinstance(call.args[0], dict | tuple):
                owner, key = call.args
                self._picked(getattr(owner, "obj", owner), owner, key, table)
            elif is_dataset(table) and rows.known(table) is None and (ids := self._held_by(table)) is not None:
                rows.put(table, ids)
            elif not given and rows.known(table) is None and not isinstance(table, list):
                rows.put(table, rows.new(length(table) or 0, is_lost=False))
            elif rows.known(table) is None:
                self._put(table, self._derived(call, [table for table, _ in given], table))
        return bool(tracked) and any(rows.known(table) is not None for table in results)

    def _without_shared(self, call: Call, tracked: list[tuple[Table, Ids]]) -> list[tuple[Table, Ids]]:
        """A loop may build each shop's frame from one column of dates and others of its own. These are new rows."""
        met, firsts = self._built_from[call.at.name], [int(ids[0]) if len(ids) else 0 for _, ids in tracked]
        own = [each for each, first in zip(tracked, firsts, strict=True) if first not in met]
        met.update(firsts)
        return own or tracked

    def _resampled(self, call: Call, size: int) -> Ids:
        rows, (features, target) = self.rows, call.tables
        rows.link(rows.raw(features), rows.raw(target))
        ids = spelled(rows.raw(features))
        if hasattr(call.receiver, "sample_indices_"):
            return ids[call.receiver.sample_indices_]
        if "over_sampling" in type(call.receiver).__module__:
            return np.concatenate([ids, spelled(rows.new(size - len(ids), is_lost=False))])
        return rows.new(size, is_lost=True)

    def _put(self, table: Table, ids: Ids) -> bool:
        if ids is None or length(table) != len(ids):
            return False
        if is_pandas(table) and self.rows.known(table) is not None:
            table.index = table.index.copy()  # the others that share this index keep their ids
        self.rows.put(table, ids)
        return True

    def _stored(self, value: Any, owner: Any, ids: Ids) -> bool:
        if is_frame(owner) and not is_pandas(value) and length(value) == len(owner):
            self.rows.link(self.rows.raw(owner), self.rows.raw(value))
        return self.rows.known(owner) is None and self._put(owner, ids)

    def _link(self, call: Call, tables: list[Table], result: Any) -> None:
        if call.name == "getitem":
            tables = tables[:2] if str(getattr(tables[-1], "dtype", "")).endswith("bool") else []
        elif call.is_fit:
            tables = [table for table in call.tables if length(table)]
        elif (length(result) or 0) > (length(tables[0]) or 0):
            return
        for table in tables[1:]:
            is_by_label = call.package != "sklearn" and is_pandas(table) and is_pandas(tables[0])
            if length(table) == length(tables[0]) and not (is_by_label and not table.index.equals(tables[0].index)):
                self.rows.link(self.rows.raw(tables[0]), self.rows.raw(table))

    def _picked(self, table: Table, indexer: Any, key: Any, result: Table) -> None:
        if length(table) is None or is_dataset(table):
            return
        key = key[0] if isinstance(key, tuple) and key else key
        if key is None or (length(key) is None and not isinstance(key, slice) and key is not ...):
            return
        ids = self.rows.raw(table)
        if is_pandas(table):
            own = sys.modules["pandas"].Series(spelled(ids), table.index)
            is_columns = is_frame(table) and indexer is table and isinstance(key, list) and len(result) == len(table)
            ids = ids if is_columns else array((own if indexer is table else getattr(own, indexer.name))[key])
        elif isinstance(key, slice) or key is ...:
            ids = ids if key is ... else ids[key]
        else:
            ids, positions = spelled(ids)[array(key)], self.rows.known(key)
            if self.keeps_copies and positions is not None and len(positions) == len(ids):
                ids = ids | (spelled(positions) & SPARE)
        is_look_up = not self.keeps_copies and not isinstance(ids, range) and len(distinct(ids)) < len(ids)
        self._put(result, None if is_look_up else ids)

    def _derived(self, call: Call, tables: list[Table], result: Table) -> Ids:
        rows, name, size = self.rows, call.name, length(result)
        if name in JOINS | {"add", "iadd"} and len(tables) > 1 and sum(length(t) or 0 for t in tables) == size:
            return np.concatenate([spelled(rows.raw(table)) for table in tables])
        if name in ("merge", "join") and is_frame(result):
            longer = max(filter(is_pandas, tables), key=len)
            ids = spelled(rows.raw(longer))
            merged = call.mapped(lambda value: value.assign(__row__=np.arange(len(ids))) if value is longer else value)
            positions = merged.run()["__row__"].to_numpy()
            return ids[positions] if positions.dtype.kind == "i" and len(distinct(positions)) == size else None
        if name in ("array", "asarray", "stack", "tensor") and (ends := self._of_windows(call.get(0))) is not None:
            return ends
        if name == "Subset":
            return spelled(rows.raw(tables[0]))[array(result.indices)]
        alike = [table for table in tables if length(table) == size and rows.known(table) is not None]
        name = call.args[1] if name == "getattr" else name
        if name in NOT_ROW_BY_ROW | BY_POSITION | BY_VALUE and not (is_pandas(result) and name != "sample"):
            return None
        if is_pandas(result) and alike and is_pandas(alike[0]) and not result.index.equals(alike[0].index):
            is_renamed = name in ("reset_index", "set_index", "rename", "set_axis", "DataFrame", "Series", "to_period")
            return rows.known(alike[0]) if is_renamed else None
        is_row_by_row = call.package in ROW_BY_ROW_PACKAGES or name.startswith(ROW_BY_ROW_METHODS) or name == "<lambda>"
        is_row_by_row = is_row_by_row or is_dataset(result) or hasattr(call.receiver, "forward")
        return rows.known(alike[0]) if alike and is_row_by_row else None

    def _held_by(self, dataset: Table) -> Ids:
        """A data set of the user's own has the rows of the tables that it holds."""
        held = (each for each in vars(dataset).values() if length(each) == len(dataset))
        known = [ids for ids in map(self.rows.known, held) if ids is not None]
        if not known or hasattr(dataset, "indices"):
            return None
        for ids in known[1:]:
            self.rows.link(known[0], ids)
        return known[0]

    def _of_windows(self, windows: Any) -> Ids:
        """Each window of a series stands for the row after it, which is the one that it is to predict."""
        if type(windows) is not list or self.rows.known(windows) is not None:
            return None
        pieces = [self.rows.known(window) for window in windows]
        if not all(isinstance(ids, range) and ids.step == 1 and len(ids) for ids in pieces):
            return None
        ids = np.array([self.rows.after(ids[-1]) for ids in pieces])
        return ids if len(distinct(ids)) >= len(ids) - 1 else None

    def _by_label(self, piece: Table, whole: Table) -> bool:
        """For some rows of a frame, as `groupby` hands them out."""
        if not (is_pandas(piece) and is_pandas(whole) and whole.index.is_unique) or self.rows.known(piece) is not None:
            return False
        index = piece.index.get_level_values(-1) if piece.index.nlevels > whole.index.nlevels else piece.index
        positions, ids = whole.index.get_indexer(index), self.rows.known(whole)
        return ids is not None and bool((positions >= 0).all()) and self._put(piece, spelled(ids)[positions])

    def _through_file(self, call: Call, result: Any) -> bool:
        files = (value if isinstance(value, str | os.PathLike) else getattr(value, "name", 0) for value in call.args)
        file = next((each for each in (*files, *call.kwargs.values()) if isinstance(each, str | os.PathLike)), None)
        if file is None or (call.receiver is None and call.package in ("__main__", "json")):
            return False
        path = os.path.abspath(file).removesuffix(".npy").removesuffix(".npz")
        if call.name.startswith(SAVES):
            content = next((each for each in call.values if length(each) is not None or self._fits.get(each)), None)
            if call.name.startswith("savez"):
                content = {f"arr_{n}": each for n, each in enumerate(call.args[1:])} | call.kwargs
            parts = _parts(call.get(0) if content is None else content)
            self._saved[path] = {key: (self.rows.known(each), self._fits.get(each)) for key, each in parts}
            return True
        saved = self._saved.get(path, {})
        if type(result).__name__ == "NpzFile":
            self._archives.set(result, saved)
        for key, each in _parts(result):
            ids, fit = saved.get(key, (None, None))
            if fit:
                self._fits.set(each, fit)
            elif (size := length(each)) and not self._put(each, ids) and self.rows.known(each) is None:
                self.rows.put(
                    each, self.rows.new(size, is_lost=bool(saved), name=f"{os.path.relpath(path, self._home)}{key}")
                )
        return True

    def _noting_batch(self, original: Function) -> Function:
        def next_index(batches: Any) -> Any:
            vars(batches).setdefault("_positions", deque()).append(positions := original(batches))
            return positions

        return next_index

    def _marking_batch(self, original: Function) -> Function:
        def next_batch(batches: Any) -> Any:
            batch, positions = original(batches), batches._positions.popleft()
            if is_dataset(batches._dataset) and isinstance(positions, list):
                every = self.rows.raw(batches._dataset)
                ids = np.array([every[position] for position in positions])
                for _, table in _parts(batch):
                    self._put(table, ids)
            return batch

        return next_batch


def _picks_rows(call: Call, table: Table) -> bool:
    axis = call.kwargs.get("axis", call.kwargs.get("dim", call.get(2) if call.name in ("delete", "take") else 0))
    is_flat = call.name in ("take", "delete", "repeat", "tile", "flip") and not is_pandas(table) and np.ndim(table) > 1
    is_explicit = not is_flat or (axis == 0 and (call.name != "tile" and len(call.args) + len(call.kwargs) > 1))
    return is_explicit and axis in (0, None, "index") and "columns" not in call.kwargs


def _tables_in(call: Call) -> Iterator[Table]:
    """Lists of tables are opened, as `concat` takes them."""
    for value in call.values:
        inner = list(value.values()) if type(value) is dict else value if type(value) in (list, tuple) else []
        is_opened = 0 < len(inner) < MAX_ITEMS
        if is_opened and type(value) is list:
            is_opened = call.name in JOINS | SIDE_BY_SIDE and call.name != "getitem" and length(inner[0]) is not None
        if is_opened:
            yield from (each for each in inner if length(each) is not None)
        elif length(value) is not None or hasattr(value, "batch_sampler"):
            yield value
        elif type(value).__name__.endswith("LocIndexer"):
            yield value.obj


def _parts(value: Any, key: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """What a saved or loaded value holds, with the keys that lead there."""
    if isinstance(value, dict | tuple | list) and len(value) < MAX_ITEMS // 100:
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts(each, (*key, name))
    else:
        yield key, value
