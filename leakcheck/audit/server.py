"""The auditor's end of the probe: it starts the user's interpreter, and hands it jobs."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from leakcheck.audit import environment, probe
from leakcheck.audit.probe.messages import no_outcome
from leakcheck.errors import LeakcheckError
from leakcheck.lint.jobs import usable_cores

MAX_PARALLEL_RUNS = 8
SECONDS_TO_STOP = 5
BOOTSTRAP = """
import sys
del sys.path[: sys.path[0] == ""]
if sys.version_info < (3, 10):
    sys.exit("the audit needs Python 3.10 or later")
import types
package = sys.modules["_leakcheck_probe"] = types.ModuleType("_leakcheck_probe")
package.__path__ = [sys.argv[1]]
from _leakcheck_probe.serve import serve
serve(sys.argv[2], sys.argv[3:])
"""


class OutOfTime(LeakcheckError):
    pass


class Run(NamedTuple):
    folder: str
    future: Future[Any]


class Server:
    def __init__(self, python: str, modules: list[str], timeout: float | None) -> None:
        """`modules` are imported at once, while the caller goes on to plan the runs."""
        if not hasattr(os, "fork"):
            raise LeakcheckError("the audit runs on Linux and macOS; on Windows, use WSL")
        self.python, self._timeout = python, timeout
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._workspace = os.path.realpath(tempfile.mkdtemp(prefix="leakcheck-"))
        self._numbers = itertools.count()
        self._waiting: deque[str] = deque()
        self._running: set[str] = set()
        self._futures: dict[str, Future[Any]] = {}
        self._lock = threading.Lock()
        self._capacity = most = min(usable_cores(), MAX_PARALLEL_RUNS)
        self._last_words: str | None = None
        command = [python, "-c", BOOTSTRAP, probe.__path__[0], self._workspace, *modules]
        try:
            with open(os.path.join(self._workspace, "log"), "w") as log:
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, bufsize=1,
                    cwd=self._workspace, env=environment.variables(usable_cores() // most), start_new_session=True,
                )  # fmt: skip
        except OSError as error:
            shutil.rmtree(self._workspace)
            raise LeakcheckError(f"{python} can't be started: {error.strerror}") from error
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._waiting.clear()
        with self._process as process:
            process.terminate()
            self._listener.join(SECONDS_TO_STOP)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_STOP)
            process.kill()
        shutil.rmtree(self._workspace, ignore_errors=True)

    def fit_in_memory(self, bytes_a_run: int) -> None:
        half_of_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2
        self._capacity = max(1, min(self._capacity, half_of_memory // max(bytes_a_run, 1)))

    def submit(self, job: Mapping[str, Any]) -> Run:
        name = str(next(self._numbers))
        run = Run(os.path.join(self._workspace, name), Future())
        with self._lock:
            if self._last_words is None:
                os.mkdir(run.folder)
                with open(os.path.join(run.folder, "job.json"), "w") as file:
                    json.dump(job, file)
            self._futures[name] = run.future
            self._waiting.append(name)
            self._dispatch()
        return run

    def result(self, run: Run) -> Any:
        try:
            return run.future.result(None if self._deadline is None else max(self._deadline - time.monotonic(), 0))
        except TimeoutError:
            raise OutOfTime(f"the audit timed out after {self._timeout:g} seconds") from None

    def _dispatch(self) -> None:
        assert self._process.stdin
        if self._last_words is not None:
            while self._futures:
                self._futures.popitem()[1].set_exception(LeakcheckError(f"{self.python} stopped: {self._last_words}"))
            return
        while self._waiting and len(self._running) < self._capacity:
            self._running.add(name := self._waiting.popleft())
            with contextlib.suppress(OSError):  # the listener is about to learn that the server has gone
                os.write(self._process.stdin.fileno(), f"{name}\n".encode())

    def _listen(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            # A start-up script of the interpreter may print, too.
            name, _, status = line.strip().partition(" ")
            with self._lock:
                if name in self._running:
                    self._running.remove(name)
                    self._futures.pop(name).set_result(self._read(name, int(status)))
                    self._dispatch()
        with self._lock:
            self._last_words = "it gave no reason"
            with contextlib.suppress(OSError, IndexError), open(os.path.join(self._workspace, "log")) as log:
                self._last_words = log.read().strip().splitlines()[-1]
            self._dispatch()

    def _read(self, name: str, status: int) -> Any:
        try:
            with open(os.path.join(self._workspace, name, "result.json")) as file:
                return json.load(file)
        except (OSError, ValueError):
            how = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
            return no_outcome(f"the code's process {how}")
