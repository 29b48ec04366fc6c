"""Replace a library's functions as soon as the user's code imports it."""

import sys
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
Wrapper = Callable[[Function], Function]


def patch(target: str, wrapper: Wrapper) -> None:
    """`target` is `module:attribute` or `module:Class.method`. One that this version lacks is passed over."""
    module, _, attribute = target.partition(":")
    if module in sys.modules:
        _replace(sys.modules[module], attribute, wrapper)
        return
    if not (finder := next((each for each in sys.meta_path if isinstance(each, _AfterImport)), None)):
        sys.meta_path.insert(0, finder := _AfterImport())
    finder.waiting.setdefault(module, []).append((attribute, wrapper))


def _replace(owner: object, attribute: str, wrapper: Wrapper) -> None:
    *parents, name = attribute.split(".")
    for parent in parents:
        owner = getattr(owner, parent, None)
    if original := getattr(owner, name, None):
        setattr(owner, name, wraps(original)(wrapper(original)))


def doing_nothing(original: Function) -> Function:
    return lambda *args, **kwargs: None


class _AfterImport:
    def __init__(self) -> None:
        self.waiting: dict[str, list[tuple[str, Wrapper]]] = {}

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                for attribute, wrapper in self.waiting.pop(name, ()):
                    _replace(sys.modules.get(name, module), attribute, wrapper)

            loader.exec_module = execute_and_patch
        return spec
