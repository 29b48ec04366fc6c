"""Run one version of the user's code, statement by statement, and report what the watched calls did."""

import __future__

import ast
import builtins
import inspect
import os
import platform
import resource
import sys
import tempfile
import traceback
import types
from importlib.machinery import SourceFileLoader
from typing import Any

from . import landlock, redirect, seeds
from .messages import HOOK, Failure, Job, Outcome, no_outcome
from .mirror import Mirror
from .patching import Function, patch
from .recorder import Recorder
from .statements import Doubts, Names

REPORTED = "numpy pandas scipy sklearn imblearn xgboost lightgbm catboost statsmodels keras torch".split()
Position = tuple[int, int]


def answer(job: Job, folder: str) -> Outcome:
    return _Run(job, folder).outcome()


class _Shell:
    """What `get_ipython()` gives: exported notebooks call it for their magics and shell lines."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in ("time", "capture"):
            exec(cell, self._namespace)
        else:
            redirect.commands.append(f"%%{name}")

    def run_line_magic(self, name: str, line: str = "") -> None:
        if name == "time":
            exec(line, self._namespace)
        elif name != "matplotlib":
            redirect.commands.append(f"%{name} {line}")

    def system(self, command: str) -> list[str]:
        redirect.commands.append(command)
        return []

    magic, getoutput = run_line_magic, system


class _Run:
    def __init__(self, job: Job, folder: str) -> None:
        self.job, self.program = job, job["program"]
        self.mirror = Mirror(os.path.join(folder, "mirror"))
        self.main = types.ModuleType("__main__")
        self.is_script = any(number is None for number, _ in self.program["cells"])
        self.places: dict[str, tuple[str, int | None]] = {}
        """The file and cell of each code object's file name."""
        self.recorder = Recorder(job, folder, self.places)
        self.failures: list[Failure] = []
        self.flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

    def outcome(self) -> Outcome:
        self._prepare()
        cells = [self._parse(position) for position in range(len(self.program["cells"]))]
        names = Names(statement for cell in cells for statement in cell.values())
        doubts = Doubts(names)
        for cell in self._needed(cells, names):
            self._run_cell(cell, doubts)
            if pyplot := sys.modules.get("matplotlib.pyplot"):
                pyplot.close("all")
        outcome = no_outcome()
        self.recorder.finish(outcome)
        outcome["failures"], outcome["commands"] = self.failures, list(dict.fromkeys(redirect.commands))
        versions = {
            name: str(getattr(sys.modules[name], "__version__", "")) for name in REPORTED if name in sys.modules
        }
        outcome["versions"] = {"Python": platform.python_version(), **versions}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        outcome["peak_bytes"] = peak if sys.platform == "darwin" else peak * 1024
        return outcome

    def _prepare(self) -> None:
        path = self.mirror.root + self.program["path"]
        self.mirror.enter(self.program["folder"])
        os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir=self.mirror.root)
        sys.dont_write_bytecode = True
        sys.argv = [path, *self.program["arguments"]]
        sys.path.insert(0, os.path.dirname(path))
        sys.modules["__main__"] = self.main
        shell = _Shell(vars(self.main))
        vars(self.main).update({"__file__": path} if self.is_script else {}, get_ipython=lambda: shell)
        vars(builtins).update({HOOK: self.recorder.hook, "display": print})
        patch("importlib.machinery:SourceFileLoader.get_code", self._loading)
        seeds.start()
        landlock.allow_writes_only_in(os.path.dirname(self.mirror.root))
        redirect.activate(self.mirror)

    def _loading(self, original: Function) -> Function:
        """The project's modules are imported with their calls watched too."""
        modules = self.program["modules"]
        file_names = set(map(os.path.basename, modules))

        def get_code(loader: SourceFileLoader, name: str) -> Any:
            with redirect.suspended():
                path = self.mirror.real(loader.path) if os.path.basename(loader.path) in file_names else ""
            if path not in modules:
                return original(loader, name)
            self.places[loader.path] = path, None
            return compile(modules[path], loader.path, "exec")

        return get_code

    def _file_name(self, position: int) -> str:
        number = self.program["cells"][position][0]
        name = self.mirror.root + self.program["path"] if number is None else f"<cell {number}>"
        self.places[name] = self.program["path"], number
        return name

    def _parse(self, position: int) -> dict[Position, ast.stmt]:
        try:
            body = ast.parse(self.program["cells"][position][1], self._file_name(position)).body
        except SyntaxError as error:
            self._fail(error, (position, 0), error.lineno or 1)
            return {}
        if body and isinstance(body[0], ast.Expr) and self.main.__doc__ is None:
            self.main.__doc__ = ast.get_docstring(ast.Module(body, []), clean=False)
        return {(position, index): statement for index, statement in enumerate(body)}

    def _needed(self, cells: list[dict[Position, ast.stmt]], names: Names) -> list[dict[Position, ast.stmt]]:
        until, failed = self.job["until"], dict(self.job["failed"])
        if until is None:
            return cells
        wanted = [
            statement
            for cell in cells
            for (number, index), statement in cell.items()
            if (number, index) <= tuple(until) and index <= failed.get(number, index)
        ]
        # With the user's own seeds nothing is left out, since drawing may use up random numbers.
        kept = set(names.lean(wanted) if self.job["repeat"] else wanted)
        return [{at: statement for at, statement in cell.items() if statement in kept} for cell in cells]

    def _run_cell(self, cell: dict[Position, ast.stmt], doubts: Doubts) -> None:
        failure = None
        for position, statement in cell.items():
            if failure is None:
                self.recorder.statement, self.recorder.bent_by = position, doubts.run(statement)
                try:
                    self._execute(statement, self._file_name(position[0]))
                except BaseException as error:
                    if isinstance(error, SystemExit) and not error.code:
                        return
                    failure = self._fail(error, position, statement.lineno)
            if failure is not None:
                doubts.skip(statement, failure)

    def _execute(self, statement: ast.stmt, file_name: str) -> None:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            return  # on its own, a string would become the module's docstring
        code = compile(ast.Module([statement], []), file_name, "exec", self.flags, dont_inherit=True)
        self.flags |= code.co_flags & __future__.annotations.compiler_flag
        result = eval(code, vars(self.main))
        if code.co_flags & inspect.CO_COROUTINE:
            import asyncio

            asyncio.run(result)

    def _fail(self, error: BaseException, position: Position, line: int) -> Failure:
        path, cell = self.places[self._file_name(position[0])]
        for frame, number in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename in self.places:
                (path, cell), line = self.places[frame.f_code.co_filename], number
        missing = ""
        if isinstance(error, ModuleNotFoundError) and error.name:
            missing = f"the package `{error.name}` is not installed"
        elif isinstance(error, FileNotFoundError) and error.filename:
            missing = f"the file `{error.filename}` is missing"
        elif isinstance(error, EOFError) and "reading a line" in str(error):
            missing = "it asks for input, and the audit has none to give"
        message, missing = (text.replace(self.mirror.root, "") for text in (str(error).strip(), missing))
        failure = Failure(
            path=path, cell=cell, line=line, statement=position, kind=type(error).__name__, message=message,
            missing=missing,
        )  # fmt: skip
        self.failures.append(failure)
        return failure
