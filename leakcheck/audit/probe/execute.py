"""Run one version of the user's code, statement by statement, and report what its scores did."""

import __future__

import argparse
import ast
import builtins
import inspect
import os
import platform
import re
import resource
import sys
import tempfile
import threading
import traceback
import types
from importlib.machinery import SourceFileLoader
from typing import Any, NoReturn

from . import guards, processes, workers
from .hooks import Hooks
from .instrument import HOOK, PATIENCE, Instrumenter
from .messages import Failure
from .mirror import Mirror
from .patching import Function, patch
from .redirect import Redirection
from .session import Session

REPORTED = "numpy pandas scipy sklearn imblearn xgboost lightgbm catboost statsmodels keras torch".split()
DEEPER = 5
"""The probe's frames come between the code's own."""


class _Shell:
    """What `get_ipython()` gives: exported notebooks call it for their magics and shell lines."""

    def __init__(self, namespace: dict[str, Any], commands: list[str]) -> None:
        self._namespace, self._commands = namespace, commands

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        exec(cell, self._namespace) if name in ("time", "capture") else self.system(f"%%{name}")

    def run_line_magic(self, name: str, line: str = "") -> None:
        if name != "matplotlib":
            exec(line, self._namespace) if name == "time" else self.system(f"%{name} {line}")

    def system(self, command: str) -> list[str]:
        self._commands.append(command)
        return []

    magic, getoutput = run_line_magic, system


def display(*values: Any, **options: Any) -> None:
    pass


def _has_busy_threads() -> bool:
    """Apart from this one, and tqdm's, which only watches."""
    return sum(type(thread).__name__ != "TMonitor" for thread in threading.enumerate()) > 1


class Run:
    def __init__(self, task: processes.Task, redirection: Redirection, snapshot: processes.Slots) -> None:
        self.plan, self.task, self.redirection, self.snapshot = task.job.plan, task, redirection, snapshot
        self.session, self.code = Session(task.job), Instrumenter(os.path.dirname(self.plan["stages"][0]))
        self.places: dict[str, tuple[str, int | None]] = {}
        """The file and cell of each code object's file name."""
        self.hooks = Hooks(self.session, self.code, self.places)
        self.hooks.at_first_difference, self.hooks.when_all_is_read = self._branch, self._finish
        self.flags, self.pid, self.threads = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, os.getpid(), guards.thread_count()
        self.complaint, self.early = "", set(sys.modules)

    def to_the_end(self) -> NoReturn:
        self._prepare()
        for stage in self.plan["stages"]:
            if not self._run_stage(stage):
                break
        self._finish()

    def _prepare(self) -> None:
        texts = [*self.plan["arguments"], *(code for cells in self.plan["files"].values() for _, code in cells)]
        spelled = {name for text in texts for name in re.findall(r"""(?<=["'/])[^"'/\n]+(?=["'/])""", f"'{text}'")}
        self.mirror = Mirror(os.path.dirname(self.task.folder), self.plan["folder"], spelled - {".", ".."})
        self.redirection.activate(self.mirror)
        self.redirection.add_layer(self.task.folder, is_lazy=False)
        os.makedirs(scratch := os.path.dirname(self.task.folder) + "/temporary")
        os.environ["TMPDIR"] = tempfile.tempdir = self.mirror.root + scratch
        sys.dont_write_bytecode = True
        sys.setrecursionlimit(sys.getrecursionlimit() * DEEPER)
        sys.path += self.plan["search_path"]
        vars(builtins).update({HOOK: self.hooks.hook, PATIENCE: self.code.patience, "display": display})
        patch("importlib.machinery:SourceFileLoader.get_code", self._loading)
        patch("argparse:ArgumentParser.error", self._complaining)
        workers.start()

    def _branch(self) -> None:
        """Here the versions begin to differ, so the first run leaves a snapshot from which the others go on."""
        session = self.session
        is_alone = not _has_busy_threads() and guards.thread_count() - self.threads < threading.active_count()
        if session.job.is_first and is_alone and not self.redirection.has_database:
            if task := self.snapshot.open():
                session.job, self.task, self.pid = task.job, task, os.getpid()
            session.outcome.has_snapshot = True
            self.redirection.add_layer(self.task.folder, is_lazy=task is not None)
        session.seeds.repeat = session.job.repeat
        session.seeds.states |= session.job.states
        session.rows.links.update(session.job.links)

    def _loading(self, original: Function) -> Function:
        """The project's modules are instrumented too."""

        def get_code(loader: SourceFileLoader, name: str) -> Any:
            path = os.path.realpath(loader.path) if "site-packages" not in loader.path else ""
            if path not in self.plan["files"]:
                return original(loader, name)
            self.places[loader.path] = path, None
            body = self.code.statements(self.plan["files"][path][0][1], path, None, loader.path)
            return compile(ast.Module(body, []), loader.path, "exec", dont_inherit=True)

        return get_code

    def _complaining(self, original: Function) -> Function:
        def error(parser: argparse.ArgumentParser, message: str) -> Any:
            self.complaint = message
            return original(parser, message)

        return error

    def _run_stage(self, path: str) -> bool:
        """As a program of its own. Gives whether the next may follow."""
        for name, module in list(sys.modules.items()):
            if vars(module).get("__file__") in self.places if type(module) is types.ModuleType else False:
                del sys.modules[name]
        sys.modules["__main__"] = self.main = types.ModuleType("__main__")
        shell, folder = _Shell(vars(self.main), self.redirection.commands), os.path.dirname(path)
        is_script, failures = self.plan["files"][path][0][0] is None, len(self.session.outcome.failures)
        vars(self.main).update({"__file__": path} if is_script else {}, get_ipython=lambda: shell)
        sys.argv = [path, *self.plan["arguments"]]
        sys.path[:0] = [folder, self.mirror.root + folder]
        self._run_file(path)
        return not is_script or len(self.session.outcome.failures) == failures

    def _run_file(self, path: str) -> None:
        included = {tuple(place): file for place, file in self.plan["included"]}
        for cell, code in self.plan["files"][path]:
            file_name = path if cell is None else f"<{path}: cell {cell}>"
            self.places[file_name], pending = (path, cell), iter(list[ast.stmt]())
            try:
                body = self.code.statements(code, path, cell, file_name)
                self.main.__doc__ = self.main.__doc__ or ast.get_docstring(ast.Module(body, []), clean=False)
                for statement in (pending := iter(body)):
                    if isinstance(statement, ast.Pass) and (path, cell, statement.lineno) in included:
                        self._run_file(included[path, cell, statement.lineno])
                    self._execute(statement, file_name)
            except BaseException as error:
                if os.getpid() != self.pid:
                    os._exit(0)
                if not isinstance(error, SystemExit) or error.code:
                    self._fail(error, (path, cell, getattr(error, "lineno", None) or 1))
                self.session.statement += len(list(pending))  # so that a statement has one number in all runs
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close("all")

    def _execute(self, statement: ast.stmt, file_name: str) -> None:
        session = self.session
        # A thread may reach its score during a later statement than it did in the first run.
        if session.job.until is not None and session.statement >= session.job.until and not _has_busy_threads():
            self._finish()
        session.statement += 1
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return  # on its own, a string would become the module's docstring
        code = compile(ast.Module([statement], []), file_name, "exec", self.flags, dont_inherit=True)
        self.flags |= code.co_flags & __future__.annotations.compiler_flag
        result = eval(code, vars(self.main))
        if code.co_flags & inspect.CO_COROUTINE:
            import asyncio

            asyncio.run(result)

    def _fail(self, error: BaseException, place: tuple[str, int | None, int]) -> None:
        for frame, line in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename in self.places:
                place = *self.places[frame.f_code.co_filename], line
        missing, message = "", str(error).strip()
        if isinstance(error, ModuleNotFoundError) and error.name:
            missing, message = f"the package `{error.name}` is not installed", ""
        elif isinstance(error, FileNotFoundError) and error.filename:
            name = self.mirror.outside(str(error.filename)).removeprefix(self.plan["folder"] + "/")
            missing, message = f"the file `{name}` is missing", ""
        elif isinstance(error, EOFError) and "reading a line" in message:
            missing, message = "it asks for input, and the audit has none to give", ""
        elif isinstance(error, SyntaxError) and error.filename in self.places:
            missing, message = f"Python {platform.python_version()} can't parse it", error.msg
        elif isinstance(error, SystemExit) and self.complaint:
            missing, message = "it needs other arguments, which go after `--`: `-- ARGS`", self.complaint
        outside = self.mirror.outside
        failure = Failure(place=place, kind=type(error).__name__, message=outside(message), missing=outside(missing))
        self.session.outcome.failures.append(failure)
        self.session.outcome.failing.add(self.session.statement)

    def _finish(self) -> NoReturn:
        if os.getpid() != self.pid:
            os._exit(0)
        outcome = self.session.outcome
        self.hooks.scorer.finish()
        outcome.commands, outcome.links = list(dict.fromkeys(self.redirection.commands)), self.session.rows.links
        if self.session.job.is_first:
            outcome.states = self.session.seeds.states
            files = {
                name: str(getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())
            }
            outcome.modules = [name for name, file in files.items() if "-packages/" in file and name not in self.early]
            versions = {
                name: str(sys.modules[name].__version__)
                for name in REPORTED
                if hasattr(sys.modules.get(name), "__version__")
            }
            outcome.versions = {"Python": platform.python_version(), **versions}
            outcome.peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
                1 if sys.platform == "darwin" else 1024
            )
        self.task.report(outcome)
