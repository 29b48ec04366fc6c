"""Import the libraries once, then fork a clean process for each job. No user code ever runs in this process."""

import contextlib
import gc
import json
import os
import shutil
import signal
import sys
import warnings
from importlib import import_module

from . import redirect
from .messages import no_outcome

SAFE_TO_FORK = frozenset(
    "numpy pandas scipy sklearn imblearn matplotlib seaborn statsmodels xgboost lightgbm joblib torch".split()
)


def serve(workspace: str, modules: list[str]) -> None:
    """Each line of input names a job's folder, and a line of output says that the job has ended."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    requests, replies = os.fdopen(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    running: set[int] = set()
    try:
        redirect.install()
        _preload(modules)
        for line in requests:
            running -= {pid for pid in running if os.waitpid(pid, os.WNOHANG)[0]}
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                pid = os.fork()
            if pid == 0:
                _supervise(workspace, line.strip(), replies)
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            running.add(pid)
    finally:
        # The input also ends when the auditor is killed.
        for pid in running:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        shutil.rmtree(workspace, ignore_errors=True)
        os._exit(0)


def _preload(modules: list[str]) -> None:
    gc.disable()
    for name in [*(name for name in modules if name.partition(".")[0] in SAFE_TO_FORK), f"{__package__}.execute"]:
        # The run will meet the same error, at the user's own line.
        with contextlib.suppress(Exception):
            import_module(name)
    gc.freeze()
    gc.enable()


def _supervise(workspace: str, job: str, replies: int) -> None:
    """Run the job in a process group of its own, so that whatever it starts ends with it."""
    try:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        folder = os.path.join(workspace, job)
        if (pid := os.fork()) == 0:
            os.close(replies)
            _work(folder)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        os.write(replies, f"{job} {status}\n".encode())
        shutil.rmtree(os.path.join(folder, "mirror"), ignore_errors=True)
    finally:
        os.killpg(0, signal.SIGKILL)


def _work(folder: str) -> None:
    own_pid = os.getpid()
    try:
        quiet = os.open(os.devnull, os.O_WRONLY)
        os.dup2(quiet, 1)
        os.dup2(quiet, 2)
        with open(os.path.join(folder, "job.json")) as file:
            job = json.load(file)
        try:
            module = import_module(".execute" if "program" in job else ".rescoring", __package__)
            result = module.answer(job, folder)
        except ModuleNotFoundError as error:
            result = no_outcome(f"the package `{error.name}` is not installed for {sys.executable}")
        except Exception as error:
            result = no_outcome(f"internal error in leakcheck's probe: {error!r}")
        if os.getpid() == own_pid:
            with redirect.suspended(), open(os.path.join(folder, "result.json"), "w") as file:
                json.dump(result, file)
    finally:
        os._exit(0)
