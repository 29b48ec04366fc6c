"""The programs in a file: its top level, and each function or class that nothing in it calls."""

import os
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import libcst as cst

from leakcheck.domain.conditions import ALWAYS
from leakcheck.domain.frozen import replace
from leakcheck.domain.graph import Graph
from leakcheck.domain.values import Binding, Call, Class, Const, Function, Object, Scalar, Scope, Value
from leakcheck.errors import Unreadable
from leakcheck.interpreter import calls, expressions, statements
from leakcheck.interpreter.classes import find_member, ready
from leakcheck.interpreter.machine import Interest, Interpreter, Language
from leakcheck.libraries import catalog, guesses
from leakcheck.libraries.context import Context, Hints
from leakcheck.libraries.dispatch.semantics import Libraries
from leakcheck.libraries.learning import closing, exports
from leakcheck.lint.relevance import TOP, Relevance
from leakcheck.settings import Options
from leakcheck.workspace.files import Files
from leakcheck.workspace.magics import Masked
from leakcheck.workspace.source import split_lines
from leakcheck.workspace.syntax import Unit

PYTHON = Language(expressions.HANDLERS, statements.HANDLERS)
PROGRAM_STEPS = 30_000
ENTRY_STEPS = 12_000
LIBRARY_ENTRY_STEPS = 2_000
STEPS_PER_CHARACTER = 1


class Workbench:
    """What the programs of one run share."""

    def __init__(self, options: Options, files: Files | None = None) -> None:
        self.options = options
        self.files = files or Files()
        self.catalog = catalog.build(options.catalog_entries)
        self.relevance = Relevance(self.files, self.catalog)

    def has_programs(self, path: str) -> bool:
        index = self.files.file(path).index
        if index is None:
            return True
        names = [name for name in index.definitions if name not in index.methods]
        own = (
            name
            for name in names
            if not guesses.is_unit_test(path, name.partition(".")[0], [] if "." in name else None)
        )
        return any(self.is_worth_running(path, name) for name in (TOP, *own))

    def is_worth_running(self, path: str, name: str) -> bool:
        return self.relevance.may_start_a_program(path, name) or bool(
            self.options.plugins and self.relevance.signs(path, name)
        )


class Run(NamedTuple):
    graph: Graph
    entry: tuple[str, str] | None = None
    """The path and name of the function or class that was run although nothing in its file calls it."""


class Program:
    """One interpreter, through which scripts and notebooks run one after another as the stages of one flow."""

    def __init__(self, bench: Workbench, path: str, *, record: bool = False) -> None:
        self.bench = bench
        self.py = Interpreter(PYTHON, bench.files, path, record=record)
        self.context = Context(self.py, bench.catalog, Hints(bench.options.groups, bench.options.time))
        self.py.semantics = Libraries(self.context)
        self.py.interest = self._interest
        self._running: set[str] = set()

    def _interest(self, function: Function) -> Interest:
        if function.scope.parent is not None:
            outer = self.py.frames[-1].interest
            return Interest() if self.py.detour_steps_left is None else outer._replace(size=1, times=None)
        if function.site.unit.cell.number is not None:
            return Interest()
        return self.bench.relevance.interest(function.scope.path, function.qualified_name, self.py.program)

    def start(self, path: str) -> None:
        py = self.py
        py.program, py.scope, py.defined, py.search_path = path, Scope(path), [], []
        py.modules = {path: py.scope}

    def run_cells(self, units: Sequence[Unit]) -> None:
        py = self.py
        for unit in units:
            py.steps_left = max(py.steps_left, 0) + len(unit.cell.text) * STEPS_PER_CHARACTER
            for _, magic in unit.masked.hidden:
                self._run_magic(unit, magic)
            py.run_unit(unit)

    def run_file(self, path: str) -> None:
        self.start(path)
        self.py.steps_left = PROGRAM_STEPS
        self.run_cells(self.bench.files.parsed(path).units)
        self._run_reactive_cells()

    def _run_magic(self, unit: Unit, line: str) -> None:
        py = self.py
        try:
            magic, *words = shlex.split(line)
        except ValueError:
            return
        name = next((word for word in words if not word.startswith("-")), "")
        path = os.path.normpath(os.path.join(os.path.dirname(py.program), name))
        if magic in ("%%writefile", "%%file") and name.endswith(".py"):
            above = unit.masked.hidden[0][0]
            code = "\n" * above + "".join(split_lines(unit.cell.text)[above:])
            try:
                py.written[path] = Unit(unit.path, unit.cell, Masked(code), code)
            except Unreadable as error:
                py.unreadable[path] = str(error)
        elif magic in ("%run", "run") and name and path not in self._running:
            self._running.add(path)
            candidates = path, path + ".py", path + ".ipynb"
            found = next(filter(os.path.isfile, candidates), path)
            py.imported.update(candidates)
            py.graph.entered.add((found, TOP))
            try:
                self.run_cells([py.written[path]] if path in py.written else py.files.parsed(found).units)
            except Unreadable:
                py.lost.append((unit, f"`{name}`, which this cell runs, could not be read"))
            self._running.discard(path)

    def _run_reactive_cells(self) -> None:
        """marimo's cells are functions, which run once the names that they take are there."""
        py = self.py
        cells = [each for each in py.defined if type(each) is Function and "cell" in each.decorators]
        py.defined = [each for each in py.defined if each not in cells]
        while cells:
            ready_cells = (c for c in cells if all(p.name.value in py.scope.slots for p in c.syntax.params.params))
            cell = next(ready_cells, cells[0])
            cells.remove(cell)
            with py.inside(py.scope, cell.site):
                py.unit, py.top, body = py.unit.body(py.top, cst.ensure_type(cell.syntax, cst.FunctionDef))
                py.run(body)

    def finish(self) -> Run:
        closing.close(self.context)
        return Run(self.py.graph)

    def entries(self) -> Iterator[Run]:
        """Each starts from the state that the top level left. Take a run's findings before asking for the next."""
        py, path = self.py, self.py.program
        top, is_library = py.graph, self.bench.relevance.is_library(path)
        for definition in self._uncalled():
            if _was_entered(top, path, definition):
                continue
            py.graph, py.steps_left = top.sequel(), LIBRARY_ENTRY_STEPS if is_library else ENTRY_STEPS
            self.context.exports = []
            py.arm(ALWAYS, partial(self._enter, definition))
            yield Run(py.graph, (path, definition.name))
        for written, unit in list(py.written.items()):
            if written not in py.modules:
                py.graph = top.sequel()
                self.start(written)
                self.run_cells([unit])
                yield self.finish()

    def _uncalled(self) -> list[Function | Class]:
        """Those that others may call come last."""
        path = self.py.program
        index = self.bench.files.file(path).index
        found = [each for each in reversed(self.py.defined) if isinstance(each, Function | Class)]
        if guesses.serves_tests(path) or any(guesses.is_unit_test(path, each.name) for each in found):
            return []  # the rest are the tests' helpers
        found = [each for each in found if not self._is_unit_test(each)]
        if index is None:
            return found
        mentioned = {
            chain[0]
            for name, mentions in index.definitions.items()
            for chain in mentions.chains
            if not name.startswith(chain[0])
        }
        worth = [
            each
            for each in found
            if any(self.bench.is_worth_running(path, name) for name in index.methods.get(each.name, [each.name]))
        ]
        return sorted(worth, key=lambda each: each.name in mentioned)

    def _is_unit_test(self, definition: Function | Class) -> bool:
        path = self.py.program
        if isinstance(definition, Function):
            uses_pytest = "pytest" in self.py.scope.slots
            is_test = definition.name.startswith("test_") and (uses_pytest or not definition.syntax.params.params)
            return is_test or guesses.is_unit_test(path, definition.name) or "fixture" in definition.decorators
        bases = [definition.site.unit.code(base.value) for base in definition.syntax.bases]
        return guesses.is_unit_test(path, definition.name, bases)

    def _enter(self, definition: Function | Class) -> None:
        py, context = self.py, self.context
        py.unit, py.top, py.statement = definition.site[:3]
        if isinstance(definition, Function):
            self._call(definition, _from_unseen_code(definition))
        else:
            self._use(definition)
        closing.close(context)

    def _use(self, of: Class) -> None:
        """Build an object, and call each method that its class leaves to others."""
        py, call = self.py, _from_unseen_code(of)
        if self._build_both_parts(ready(py, of), call):
            return
        instance = calls.instantiate(py, ready(py, of), call)
        for name, method in list(of.body.slots.items()):
            if type(method) is Function and self._is_public(of, method):
                self._call(calls.attribute(py, instance, str(name), call.site), _from_unseen_code(method))
        if type(instance) is Object:
            exports.export(self.context, instance.attributes(), call.site)

    def _build_both_parts(self, of: Class, call: Call) -> bool:
        """A data set that picks its part by an argument is built for training and for testing."""
        py, constructor = self.py, find_member(self.py, of, "__init__")
        if type(constructor) is not Function or find_member(py, of, "__getitem__") is None:
            return False
        for name in (parameter.name.value for parameter in constructor.syntax.params.params):
            if arguments := guesses.part_arguments(name):
                for part, argument in zip(("train_set", "test_set"), arguments, strict=True):
                    built = calls.instantiate(py, of, replace(call, keywords={name: Const(argument)}))
                    exports.export(self.context, py.semantics.bind(built, Binding(part, call.site)), call.site)
                return True
        return False

    def _is_public(self, owner: Class, method: Function) -> bool:
        """Whether its class leaves it to others to call."""
        index = self.bench.files.file(self.py.program).index
        if (self.py.program, method.qualified_name) in self.py.graph.entered:
            return False
        if method.name.startswith("_") and method.name != "__call__" and not method.name.endswith("fit"):
            return False
        others = (
            (index.definitions[name] for name in index.methods.get(owner.name, ()) if name != method.qualified_name)
            if index
            else ()
        )
        return method.decorators.isdisjoint(calls.PROPERTIES) and not any(
            ("self", method.name) in each.chains for each in others
        )

    def _call(self, callee: Value, call: Call) -> None:
        py = self.py
        py.last_return = None
        result = calls.call(py, callee, call)
        exports.export(self.context, result, py.last_return or call.site)


def _from_unseen_code(definition: Function | Class) -> Call:
    syntax = definition.syntax
    return Call(definition.site.at(syntax if isinstance(syntax, cst.Lambda) else syntax.name), spread=[Scalar()])


def _was_entered(graph: Graph, path: str, definition: Function | Class) -> bool:
    if isinstance(definition, Function):
        return (path, definition.name) in graph.entered
    return any(entered == path and name.startswith(definition.name + ".") for entered, name in graph.entered)
