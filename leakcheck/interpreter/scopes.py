"""Variables and imports."""

import os

from leakcheck.domain.lineage import joined
from leakcheck.domain.sizes import Size
from leakcheck.domain.values import Const, Module, Ref, Scalar, Scope, Slots, Symbol, Value, options_of
from leakcheck.errors import Unreadable
from leakcheck.interpreter.machine import Interpreter
from leakcheck.workspace.index import Index
from leakcheck.workspace.syntax import Site


def lookup(py: Interpreter, name: str) -> Value:
    scope = py.scope
    while (value := scope.slots.get(name)) is None:
        if scope.parent is None:
            return _from_stars(py, scope, name, set()) or _undefined(py, scope, name)
        scope = scope.parent
    if type(value) is Module:
        return resolved(py, value)
    if scope is not py.scope and py.loops:
        value = as_left_by_earlier_calls(py, scope.slots, name, value)
    return py.present(value)


def _undefined(py: Interpreter, scope: Scope, name: str) -> Value:
    if name == "__file__":
        return Const(scope.path)
    if name == "__name__":
        return Const("__main__" if scope.path == py.program else os.path.basename(scope.path).removesuffix(".py"))
    return Ref(name)


def set_variable(py: Interpreter, name: str, value: Value, site: Site) -> None:
    scope = py.scope.outer_names.get(name, py.scope)
    py.store(scope, scope.slots, name, value, site)


def carried(py: Interpreter, value: Value, name: str) -> Value:
    """A loop is interpreted once for all passes, so a plain value that it changes is unknown when a pass starts."""
    if not all(type(option) in (Const, Scalar, Ref) for option in options_of(value)):
        return value
    symbol = Symbol(py.loops[-1])
    return Scalar(joined(value.node, py.loops[-1].carried), symbol, Size.of(symbol), name=name)


def as_left_by_earlier_calls(py: Interpreter, slots: Slots, name: str, value: Value) -> Value:
    """An attribute or a global that the present function assigns, when a loop calls that function."""
    frame = py.frames[-1]
    if name not in frame.reassigned or (id(slots), name) in frame.written or py.loops[-1].is_unrolled:
        return value
    return value if isinstance(value, Const) and isinstance(value.value, str) else carried(py, value, name)


def find_module(py: Interpreter, name: str) -> Value:
    """What `import name` binds."""
    importer = py.scope.path
    found = py.files.find_module(importer, name)
    if (cell := os.path.join(os.path.dirname(py.program), *name.split(".")) + ".py") in py.written:
        found = cell
    elif not name.startswith("."):
        for folder in (os.path.dirname(py.program), *py.search_path):
            found = found or py.files.finder.below(folder, name)
    if found and py.semantics.is_library(name, found, importer):
        found = None
    return Module(found) if found else Ref(name.lstrip("."))


def resolved(py: Interpreter, module: Module) -> Value:
    return module if module.attribute is None else member(py, Module(module.path), module.attribute)


def member(py: Interpreter, module: Module, name: str) -> Value:
    is_package = module.path.endswith("__init__.py") or not module.path.endswith(".py")
    folder = os.path.dirname(module.path) if module.path.endswith(".py") else module.path
    value = None
    if module.path.endswith(".py") and (module.path, name) not in py.resolving:
        scope = top_level(py, module.path)
        py.resolving.add((module.path, name))
        try:
            value = scope.slots.get(name)
            value = resolved(py, value) if type(value) is Module else value or _from_stars(py, scope, name, set())
        finally:
            py.resolving.discard((module.path, name))
    if value is None and is_package and (inner := py.files.finder.below(folder, name)):
        py.imported.add(inner)
        return Module(inner)
    package = os.path.basename(folder if is_package else module.path).removesuffix(".py")
    return py.present(value) if value else Ref(f"{package}.{name}")


def top_level(py: Interpreter, path: str) -> Scope:
    """A module's variables. Its code is interpreted when the first of them is needed."""
    if path not in py.modules:
        scope = py.modules[path] = Scope(path)
        py.imported.add(path)
        try:
            units, failures = ([py.written[path]], []) if path in py.written else py.files.parsed(path)
            if failures:
                raise Unreadable(failures[0][1])
        except Unreadable as error:
            py.unreadable[path] = str(error)
            return scope
        with py.apart(), py.inside(scope):
            for unit in units:
                py.run_unit(unit)
    return py.modules[path]


def _from_stars(py: Interpreter, scope: Scope, name: str, seen: set[str]) -> Value | None:
    for source in reversed(scope.starred):
        if type(source) is Module and source.path.endswith(".py") and source.path not in seen:
            seen.add(source.path)
            index = _index(py, source.path)
            if index and "*" not in index.imports and not index.binds(name):
                continue
            inner = top_level(py, source.path)
            if (value := inner.slots.get(name) or _from_stars(py, inner, name, seen)) is not None:
                return resolved(py, value) if type(value) is Module else py.present(value)
        elif type(source) is Ref and py.semantics.defines(source, name):
            return Ref(f"{source.name}.{name}")
    return None


def _index(py: Interpreter, path: str) -> Index | None:
    try:
        return py.files.file(path).index
    except Unreadable:
        return None
