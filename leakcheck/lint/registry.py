"""The rules, found by their file names: `lc101_fit_before_split.py` is LC101, fit-before-split."""

import os
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from leakcheck.errors import LeakcheckError, did_you_mean

PLUGIN_GROUP = "leakcheck.rules"
_FILE_NAME = re.compile(r"([a-z]+\d+)_(\w+)\.py")


class Rule(NamedTuple):
    code: str
    name: str
    module_name: str
    path: str

    @property
    def module(self) -> ModuleType:
        return import_module(self.module_name)

    @property
    def page(self) -> str:
        """The rule's Markdown page, which is its module's docstring."""
        return f"# {self.code} {self.name}\n\n{(self.module.__doc__ or '').strip()}\n"

    @property
    def summary(self) -> str:
        return (self.module.__doc__ or self.name).strip().partition("\n")[0]


@cache
def rules(plugins: tuple[str, ...] = ()) -> dict[str, Rule]:
    found: dict[str, Rule] = {}
    for package in [import_module("leakcheck.rules"), *map(_plugin, plugins)]:
        folder = package.__path__[0]
        for match in filter(None, map(_FILE_NAME.fullmatch, sorted(os.listdir(folder)))):
            code, module_name = match[1].upper(), f"{package.__name__}.{match[0].removesuffix('.py')}"
            if code in found:
                raise LeakcheckError(f"{module_name} takes the code {code}, which is already in use")
            found[code] = Rule(code, match[2].replace("_", "-"), module_name, os.path.join(folder, match[0]))
    return found


def _plugin(name: str) -> ModuleType:
    """Only an installed package can be a plugin, so that a checked project's own code is never run."""
    from importlib.metadata import entry_points

    installed = entry_points(group=PLUGIN_GROUP)
    if name not in installed.names:
        raise LeakcheckError(f"no plugin `{name}` is installed{did_you_mean(name, installed.names)}")
    try:
        package = installed[name].load()
    except Exception as error:
        raise LeakcheckError(f"the plugin `{name}` fails to load: {error!r}") from error
    if not isinstance(package, ModuleType) or not hasattr(package, "__path__"):
        raise LeakcheckError(f"the plugin `{name}` must name a package of rule modules")
    return package


def matches(selector: str, rule: Rule) -> bool:
    is_prefix = bool(selector) and rule.code.startswith(selector.upper())
    return is_prefix or selector.lower() in (rule.name, "all")


def suggestion(selector: str, plugins: tuple[str, ...] = ()) -> str:
    known = rules(plugins)
    return did_you_mean(selector, [*reversed(known), *(rule.name for rule in known.values())])


def select(selectors: Iterable[str], plugins: tuple[str, ...] = ()) -> frozenset[str]:
    """The codes that some codes, prefixes and names stand for."""
    codes: set[str] = set()
    for selector in selectors:
        matching = {rule.code for rule in rules(plugins).values() if matches(selector, rule)}
        if not matching:
            hint = suggestion(selector, plugins) or "; `leakcheck explain` lists them"
            raise LeakcheckError(f"unknown rule `{selector}`{hint}")
        codes |= matching
    return frozenset(codes)
