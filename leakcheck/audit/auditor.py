"""One audit, from the file to the result."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from leakcheck.audit import environment
from leakcheck.audit.result import Audit, Score
from leakcheck.audit.server import Server
from leakcheck.errors import LeakcheckError, Unreadable
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import source

IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+([\w.]+))", re.MULTILINE)


class Request(NamedTuple):
    path: str
    arguments: tuple[str, ...]
    repeats: int
    select: list[str]
    timeout: float | None
    python: str | None
    fail_above: float | None


class Listener(NamedTuple):
    progress: Callable[[int, int], None] = lambda done, total: None
    first_scores: Callable[[list[Score]], None] = lambda scores: None


def audit(request: Request, listener: Listener | None = None) -> Audit:
    settings = SettingsFinder({"select": request.select}).for_file(request.path)
    try:
        if os.path.isdir(request.path):
            raise Unreadable("is a folder, and the audit runs one file")
        read = source.read(request.path)
        python = environment.interpreter(request.python, request.path)
        modules = {"".join(names): None for cell in read.cells for names in IMPORT.findall(cell.text)}
        with Server(python, list(modules), request.timeout) as server:
            # The user's libraries load in the other process while ours load here.
            from leakcheck.audit.experiment import Experiment

            return Experiment(request, read, settings, server, listener or Listener()).run()
    except Unreadable as error:
        raise LeakcheckError(f"{request.path}: {error}") from error
