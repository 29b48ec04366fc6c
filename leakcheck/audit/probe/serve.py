"""The probe's start. The plan comes on standard input, and events leave on standard output, a line of JSON each."""

import json
import os
import select
import shutil
import signal
import sys
import traceback
from typing import Any

from . import guards, processes
from .redirect import Redirection

FIRST_RESUMED_RUN = 1_000_000


def serve(workspace: str, cores: str, *modules: str) -> None:
    guards.adopt_orphans()
    if processes.fork():
        _clean_up_afterwards(workspace)
    plans, events = os.fdopen(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def tell(kind: str, content: Any) -> None:
        with open(events, "w", closefd=False) as stream:
            print(json.dumps([kind, content]), file=stream)

    try:
        guards.allow_changes_only_in(workspace)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(1, 2)
        redirection = Redirection()
        processes.preload(name for name in modules if name.partition(".")[0] in processes.SAFE_TO_FORK)
        from .conductor import Conductor
        from .execute import Run

        resumed = processes.Slots(workspace, int(cores), FIRST_RESUMED_RUN)
        fresh = processes.Slots(workspace, int(cores), 0)
        if task := fresh.open():
            os.close(events)
            Run(task, redirection, resumed).to_the_end()
        resumed.close()
        Conductor(json.loads(plans.readline()), fresh, resumed, int(cores), tell).conduct()
    except ModuleNotFoundError as error:
        tell("error", f"the package `{error.name}` is not installed for {sys.executable}")
    except Exception:
        tell("crash", traceback.format_exc())
    finally:
        os._exit(0)


def _clean_up_afterwards(workspace: str) -> None:
    """The input is hung up when the audit ends, and also when the auditor is killed."""
    os.close(1)
    watch = select.poll()
    watch.register(0, select.POLLHUP)
    watch.poll()
    guards.end_children()
    shutil.rmtree(workspace, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)
