"""Runs are forks: of a process that has imported the libraries, or of the first run at the first step that differs."""

import contextlib
import gc
import itertools
import os
import pickle
import queue
import random
import shutil
import signal
import sys
import threading
import warnings
from collections.abc import Iterable
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from tempfile import TemporaryFile
from typing import IO, NamedTuple, NoReturn

from . import guards
from .records import Job, Outcome

REPORTED = 83
"""The exit status of a run that has left its outcome in its mailbox."""
SAFE_TO_FORK = frozenset(
    "numpy pandas scipy sklearn imblearn matplotlib seaborn statsmodels xgboost lightgbm joblib torch".split()
)


def preload(modules: Iterable[str]) -> None:
    """Do once what each run would do on its first use of the libraries."""
    gc.disable()
    for name in [name for name in modules if name not in sys.modules]:
        # The run will meet the same error, at the user's own line.
        with contextlib.suppress(Exception):
            if name.partition(".")[0] in SAFE_TO_FORK | sys.modules.keys():
                import_module(name)
    if validation := sys.modules.get("sklearn.utils.validation"):
        validation.check_array([[0]])
        getattr(sys.modules.get("sklearn.utils.parallel"), "_get_threadpool_controller", int)()
    gc.freeze()
    gc.enable()


def fork() -> int:
    state = random.getstate()  # a child would seed itself afresh
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pid = os.fork()
    random.setstate(state)
    return pid


class Task(NamedTuple):
    job: Job
    folder: str
    """For the run's files, should it write any."""
    mailbox: IO[bytes]

    def report(self, outcome: Outcome) -> NoReturn:
        self.mailbox.seek(0)
        pickle.dump(outcome, self.mailbox, pickle.HIGHEST_PROTOCOL)
        self.mailbox.flush()
        os._exit(REPORTED)


class Slots:
    """Processes that stand still at one point of the program, and fork there for one job after another."""

    def __init__(self, workspace: str, count: int, first_number: int) -> None:
        self._workspace, self._numbers = workspace, itertools.count(first_number)
        self._slots = [(*Pipe(), TemporaryFile(dir=workspace, buffering=0)) for _ in range(count)]  # noqa: SIM115
        self._free: queue.SimpleQueue[tuple[Connection, IO[bytes]]] = queue.SimpleQueue()
        for own, _, mailbox in self._slots:
            self._free.put((own, mailbox))

    def open(self) -> Task | None:
        """Returns None at once, and later each task, in a process of its own."""
        for _, theirs, mailbox in self._slots:
            if fork() == 0:
                return self._serve(theirs, mailbox)
        self.close()
        return None

    def close(self, kept: Connection | None = None) -> None:
        for theirs in {theirs for _, theirs, _ in self._slots} - {kept}:
            theirs.close()

    def _serve(self, connection: Connection, mailbox: IO[bytes]) -> Task:
        guards.adopt_orphans()
        self.close(connection)
        is_warm = False
        while True:
            job, folder = connection.recv()
            if job.modules and not is_warm:
                preload(job.modules)
                is_warm = True
            if (pid := fork()) == 0:
                connection.close()
                return Task(job, folder, mailbox)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if not job.is_first:  # whose children and files are the snapshot
                guards.end_children()
                shutil.rmtree(folder, ignore_errors=True)
            connection.send(status)

    def run(self, job: Job, limit: threading.Semaphore) -> Outcome:
        with limit:
            connection, mailbox = slot = self._free.get()
            try:
                connection.send((job, os.path.join(self._workspace, str(next(self._numbers)))))
                if (status := connection.recv()) == REPORTED:
                    mailbox.seek(0)
                    outcome: Outcome = pickle.load(mailbox)
                    return outcome
            finally:
                self._free.put(slot)
        how = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
        return Outcome(f"the code's process {how}")
