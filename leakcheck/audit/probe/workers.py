"""Work that the code hands to other processes is done in this one, where its scores and seeds are seen."""

import copy
import multiprocessing.dummy
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from typing import Any

from .patching import Function, patch


def _own_copy(value: Any) -> Any:
    """A worker process would fit a copy of the model that it is sent."""
    return (
        tuple(map(_own_copy, value))
        if type(value) is tuple
        else copy.deepcopy(value)
        if hasattr(value, "fit")
        else value
    )


class _Executor(ThreadPoolExecutor):
    def __init__(self, *_: Any, initializer: Any = None, initargs: Any = (), **__: Any) -> None:
        super().__init__(1, initializer=initializer, initargs=initargs)

    def submit(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return super().submit(function, *_own_copy(args), **kwargs)


def _pool(processes: Any = None, initializer: Any = None, initargs: Any = (), *_: Any, **__: Any) -> ThreadPool:
    return ThreadPool(1, initializer, initargs)


def _process(*args: Any, daemon: Any = None, **kwargs: Any) -> Any:
    return multiprocessing.dummy.Process(*args, **kwargs)


def _threads(max_workers: Any = None, *args: Any, **kwargs: Any) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, *args, **kwargs)


STAND_INS: dict[str, Function] = {
    "ProcessPoolExecutor": _Executor, "ThreadPoolExecutor": _threads, "Pool": _pool, "ThreadPool": _pool,
    "Process": _process, "ForkProcess": _process, "SpawnProcess": _process, "ForkServerProcess": _process,
}  # fmt: skip


def _without_workers(original: Function) -> Function:
    def get_iterator(loader: Any) -> Any:
        loader.num_workers, loader.timeout = 0, 0
        return original(loader)

    return get_iterator


def start() -> None:
    patch("torch.utils.data.dataloader:DataLoader._get_iterator", _without_workers)
    patch("joblib:Parallel.__init__", lambda old: lambda self, n_jobs=None, *a, **k: old(self, 1, *a, **k))


def in_this_process(function: Function) -> Function:
    stand_in = STAND_INS.get(getattr(function, "__name__", ""))
    return stand_in if stand_in and function.__module__.startswith(("multiprocessing", "concurrent")) else function
