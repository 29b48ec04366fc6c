"""Replace a library's functions as soon as the user's code imports it."""

import sys
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Function = Callable[..., Any]
Wrapper = Callable[[Function], Function]

_waiting: dict[str, list[tuple[str, Wrapper]]] = defaultdict(list)


def patch(target: str, wrapper: Wrapper) -> None:
    """`target` is `module:attribute` or `module:Class.method`. One that this version lacks is passed over."""
    module, _, attribute = target.partition(":")
    if module in sys.modules:
        _replace(sys.modules[module], attribute, wrapper)
        return
    if _AfterImport not in sys.meta_path:
        sys.meta_path.insert(0, _AfterImport)
    _waiting[module].append((attribute, wrapper))


def _replace(owner: object, attribute: str, wrapper: Wrapper) -> None:
    *parents, name = attribute.split(".")
    for parent in parents:
        owner = getattr(owner, parent, None)
    if original := getattr(owner, name, None):
        setattr(owner, name, wraps(original)(wrapper(original)))


def doing_nothing(original: Function) -> Function:
    return lambda *args, **kwargs: None


class _AfterImport:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _waiting else None
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                for attribute, wrapper in _waiting.pop(name, ()):
                    _replace(sys.modules.get(name, module), attribute, wrapper)

            loader.exec_module = execute_and_patch
        return spec
