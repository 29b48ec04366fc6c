"""`[tool.leakcheck]`, with the command line on top."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from leakcheck.errors import LeakcheckError, did_you_mean
from leakcheck.lint import registry
from leakcheck.workspace.discover import patterns

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

FAIL_ON = ("note", "warning", "error", "never")
CATALOG_KEYS = ("transformers", "supervised-transformers", "stateless-transformers", "samplers", "splitters")
TYPES: dict[str, type] = {
    **dict.fromkeys(("select", "ignore", "exclude", "plugins", "groups", "time", *CATALOG_KEYS), list),
    "per-file-ignores": dict,
    "fail-on": str,
    "baseline": str,
    "force-exclude": bool,
}
TYPE_NAMES = {list: "a list of strings", dict: "a table of lists of codes", str: "a string", bool: "true or false"}


class Options(NamedTuple):
    """All that the analysis takes from the settings. The rest only chooses among its findings."""

    catalog_entries: tuple[tuple[str, str], ...] = ()
    plugins: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    """The columns that say which rows belong to one entity."""
    time: tuple[str, ...] = ()


class Settings:
    def __init__(self, root: str, table: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
        """Paths in `table` are relative to `root`, and those in `overrides` to the current folder."""
        self.root = root
        merged = {**table, **overrides}
        entries = tuple((key, name) for key in CATALOG_KEYS for name in merged.get(key, ()))
        self.options = Options(entries, *(_listed(merged.get(key, ())) for key in ("plugins", "groups", "time")))
        self.fail_on: str = merged.get("fail-on", "warning")
        self.force_exclude: bool = merged.get("force-exclude", False)
        baseline = table.get("baseline")
        self.baseline: str | None = overrides.get("baseline") or (baseline and os.path.join(root, baseline))
        self._excludes = (root, table.get("exclude", ())), (os.getcwd(), overrides.get("exclude", ()))
        self._per_file = {glob: self._codes(codes) for glob, codes in table.get("per-file-ignores", {}).items()}
        # As in ruff, selecting on the command line starts afresh.
        ignored = [*(() if "select" in overrides else table.get("ignore", ())), *overrides.get("ignore", ())]
        self.selected = self._codes(merged.get("select", ["ALL"])) - self._codes(ignored)

    def _codes(self, selectors: Iterable[str]) -> frozenset[str]:
        return registry.select(selectors, self.options.plugins)

    @cached_property
    def _exclude_specs(self) -> list[tuple[str, GitIgnoreSpec]]:
        return [(root, _globs(globs)) for root, globs in self._excludes if globs]

    @cached_property
    def _per_file_specs(self) -> list[tuple[GitIgnoreSpec, frozenset[str]]]:
        return [(_globs([glob]), codes) for glob, codes in self._per_file.items()]

    def excludes(self, path: str) -> bool:
        return any(spec.match_file(_below(root, path)) for root, spec in self._exclude_specs)

    def reports(self, code: str, path: str) -> bool:
        ignored = (codes for spec, codes in self._per_file_specs if spec.match_file(_below(self.root, path)))
        return code in self.selected and not any(code in codes for codes in ignored)

    def fails(self, severity: str) -> bool:
        return FAIL_ON.index(severity) >= FAIL_ON.index(self.fail_on)


def _listed(value: str | Iterable[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _globs(globs: Iterable[str]) -> GitIgnoreSpec:
    return patterns(glob.removeprefix(".") if glob.startswith("./") else glob for glob in globs)


def _below(root: str, path: str) -> str:
    return os.path.relpath(path, root) + "/" * path.endswith("/")


class SettingsFinder:
    """Each file is governed by the nearest `pyproject.toml` that has a `[tool.leakcheck]` table."""

    def __init__(self, overrides: Mapping[str, Any] | None = None) -> None:
        self._overrides = {key: value for key, value in (overrides or {}).items() if value}
        _validate(self._overrides)
        self._by_folder: dict[str, Settings] = {}
        self.cwd = os.getcwd()

    @cached_property
    def _default(self) -> Settings:
        return Settings(self.cwd, {}, self._overrides)

    def for_file(self, path: str) -> Settings:
        folder = os.path.dirname(path.rstrip("/"))
        if folder not in self._by_folder:
            self._by_folder[folder] = self.for_folder(os.path.abspath(folder))
        return self._by_folder[folder]

    def for_folder(self, folder: str) -> Settings:
        if folder not in self._by_folder:
            path, parent = os.path.join(folder, "pyproject.toml"), os.path.dirname(folder)
            try:
                table = _read_table(path)
                found = None if table is None else Settings(folder, table, self._overrides)
            except LeakcheckError as error:
                raise LeakcheckError(f"{os.path.relpath(path)}: {error}") from error
            self._by_folder[folder] = found or (self._default if parent == folder else self.for_folder(parent))
        return self._by_folder[folder]


def _read_table(path: str) -> dict[str, Any] | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            raw = file.read()
        if b"leakcheck" not in raw:
            return None
        import tomllib

        table = tomllib.loads(raw.decode("utf-8-sig")).get("tool", {}).get("leakcheck")
    except (OSError, ValueError, AttributeError) as error:
        raise LeakcheckError(f"can't be read: {error}") from error
    if table is None:
        return None
    if not isinstance(table, dict):
        raise LeakcheckError("[tool.leakcheck] must be a table")
    _validate(table)
    return table


def _validate(table: Mapping[str, Any]) -> None:
    for key, value in table.items():
        if key not in TYPES:
            raise LeakcheckError(f"unknown key `{key}` in [tool.leakcheck]{did_you_mean(key, TYPES)}")
        value = [value] if key in ("groups", "time") and isinstance(value, str) else value
        lists = value.values() if isinstance(value, dict) else [value] if isinstance(value, list) else []
        well_formed = all(isinstance(items, list) and all(isinstance(i, str) for i in items) for items in lists)
        if not isinstance(value, TYPES[key]) or not well_formed:
            raise LeakcheckError(f"`{key}` must be {TYPE_NAMES[TYPES[key]]}")
    if table.get("fail-on", "warning") not in FAIL_ON:
        raise LeakcheckError(f"`fail-on` must be one of {', '.join(FAIL_ON)}{did_you_mean(table['fail-on'], FAIL_ON)}")
