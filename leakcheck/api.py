"""The Python API. These functions return plain data, print nothing, and raise `LeakcheckError` for bad settings."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from leakcheck.lint import runner, selection
from leakcheck.lint.finding import Report
from leakcheck.settings import SettingsFinder

if TYPE_CHECKING:
    from leakcheck.audit.result import Audit

StrPath = str | os.PathLike[str]


def _listed(values: str | Iterable[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


def _paths(paths: StrPath | Iterable[StrPath]) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def check(
    paths: StrPath | Iterable[StrPath] = ".",
    *,
    select: Iterable[str] = (),
    ignore: Iterable[str] = (),
    cache: bool = False,
    since: str | None = None,
) -> Report:
    """Lint files and folders, under the settings of their `pyproject.toml`."""
    settings = SettingsFinder({"select": _listed(select), "ignore": _listed(ignore)})
    return runner.lint(selection.select(_paths(paths), settings), settings, cache=cache, since=since)


def check_source(
    code: str, filename: StrPath = "source.py", *, select: Iterable[str] = (), ignore: Iterable[str] = ()
) -> Report:
    """Lint text as if it were the file `filename`. With an .ipynb name, `code` is the notebook's JSON."""
    settings = SettingsFinder({"select": _listed(select), "ignore": _listed(ignore)})
    return runner.lint(selection.select([os.fspath(filename)], settings, code.encode(errors="replace")), settings)


def audit_file(
    path: StrPath | Iterable[StrPath],
    *,
    arguments: Sequence[str] = (),
    groups: str | None = None,
    time: str | None = None,
    fix: bool = False,
    repeats: int = 10,
    select: Iterable[str] = (),
    timeout: float | None = None,
    python: StrPath | None = None,
    fail_above: float | None = None,
) -> Audit:
    """RUN a file, or several in their order, as written and repaired, and compare the scores."""
    from leakcheck.audit.auditor import audit
    from leakcheck.audit.result import Request

    request = Request(
        tuple(_paths(path)),
        tuple(arguments),
        groups=groups,
        time=time,
        fix=fix,
        repeats=repeats,
        select=_listed(select),
        timeout=timeout,
        python=None if python is None else os.fspath(python),
        fail_above=fail_above,
    )
    return audit(request)
