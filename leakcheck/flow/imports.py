"""Imports: of libraries, which are only names, and of the project's own modules, which are interpreted."""

import os

import libcst as cst

from leakcheck.flow.machine import Frame, Machine
from leakcheck.flow.values import Const, LocalModule, Ref, Scope, Value


def _dotted(node: cst.BaseExpression) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


def _module(machine: Machine, name: str) -> Value:
    path = None if machine.catalog.user_kind(name) else machine.project.find(machine.scope.path, name)
    is_itself = path == os.path.abspath(machine.scope.path) and not name.startswith(".")
    return LocalModule(path) if path and not is_itself else Ref(name.lstrip(".") or "package")


@Machine.statements.on(cst.Import)
def _import(machine: Machine, node: cst.Import) -> None:
    for alias in node.names:
        name = _dotted(alias.name) if alias.asname else _dotted(alias.name).partition(".")[0]
        machine.set_variable(_dotted(alias.asname.name) if alias.asname else name, _module(machine, name))


@Machine.statements.on(cst.ImportFrom)
def _import_from(machine: Machine, node: cst.ImportFrom) -> None:
    name = "." * len(node.relative) + (_dotted(node.module) if node.module else "")
    module = _module(machine, name)
    if isinstance(node.names, cst.ImportStar):
        machine.scope.starred.append(module)
        return
    for alias in node.names:
        member = _dotted(alias.name)
        value: Value = Ref(f"{name.lstrip('.')}.{member}".lstrip("."))
        if isinstance(module, LocalModule) and not machine.catalog.user_kind(f"{name}.{member}"):
            value = LocalModule(module.path, member)
        machine.set_variable(_dotted(alias.asname.name) if alias.asname else member, value)


def undefined(machine: Machine, name: str) -> Value:
    """A name with no binding: from a star import, a builtin, or defined by code that we can't see."""
    scope = machine.scope
    while scope.parent:
        scope = scope.parent
    for module in reversed(scope.starred):
        if isinstance(module, LocalModule):
            if name in _load(machine, module.path).variables:
                return _member(machine, module, name)
        elif isinstance(module, Ref):
            library = machine.catalog.libraries.get(module.name.partition(".")[0], {})
            if name in library:
                return Ref(f"{module.name}.{name}")
    return Ref(CUSTOMARY_ALIASES.get(name, name))


CUSTOMARY_ALIASES = {"np": "numpy", "pd": "pandas", "plt": "matplotlib.pyplot", "sns": "seaborn", "tf": "tensorflow"}


def resolved(machine: Machine, value: Value) -> Value:
    """Look up a name that was imported from a local module."""
    if isinstance(value, LocalModule) and value.attribute:
        return _member(machine, LocalModule(value.path), value.attribute)
    return value


@Machine.attributes.on(LocalModule)
def _member(machine: Machine, module: LocalModule, name: str) -> Value:
    folder = module.path if os.path.isdir(module.path) else os.path.dirname(module.path)
    is_package = folder == module.path or os.path.basename(module.path) == "__init__.py"
    stem = os.path.basename(folder if is_package else module.path).removesuffix(".py")
    if machine.catalog.user_kind(f"{stem}.{name}"):
        return Ref(f"{stem}.{name}")
    scope = _load(machine, module.path)
    value = scope.variables.pop(name, None)  # out of the way, in case modules import it from each other
    if value is not None and not (isinstance(value, LocalModule) and value.path == module.path):
        value = scope.variables[name] = resolved(machine, value)
        return value
    submodule = machine.project.find(os.path.join(folder, "__init__.py"), "." + name) if is_package else None
    if submodule:
        return LocalModule(submodule)
    outer, machine.scope = machine.scope, scope
    value = undefined(machine, name)
    machine.scope = outer
    return value


def _load(machine: Machine, path: str) -> Scope:
    if path not in machine.modules:
        scope = machine.modules[path] = Scope(path)
        scope.variables["__name__"] = Const(os.path.basename(path))
        saved = machine.scope, machine.unit, machine.top, machine.statement, machine.journal, machine.pinned_site
        context = machine.arms, machine.loops, machine.guards, machine.frames
        machine.scope, machine.journal, machine.pinned_site = scope, None, None
        machine.arms, machine.loops, machine.frames = (), (), [Frame(None)]
        for unit in machine.project.units(path):
            machine.run_unit(unit)
        machine.scope, machine.unit, machine.top, machine.statement, machine.journal, machine.pinned_site = saved
        machine.arms, machine.loops, machine.guards, machine.frames = context
    return machine.modules[path]
