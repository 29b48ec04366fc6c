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
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return runner.lint(
        selection.select([os.fspath(path) for path in listed], settings), settings, cache=cache, since=since
    )


def check_source(
    code: str, filename: StrPath = "source.py", *, select: Iterable[str] = (), ignore: Iterable[str] = ()
) -> Report:
    """Lint text as if it were the file `filename`. With an .ipynb name, `code` is the notebook's JSON."""
    settings = SettingsFinder({"select": _listed(select), "ignore": _listed(ignore)})
    return runner.lint(selection.select([os.fspath(filename)], settings, code.encode(errors="replace")), settings)


def audit_file(
    path: StrPath,
    *,
    arguments: Sequence[str] = (),
    repeats: int = 10,
    select: Iterable[str] = (),
    timeout: float | None = None,
    python: StrPath | None = None,
    fail_above: float | None = None,
) -> "Audit":
    """Run a file as written and repaired, and compare its scores. This executes the file's code."""
    from leakcheck.audit.auditor import Request, audit

    interpreter = None if python is None else os.fspath(python)
    return audit(Request(os.fspath(path), tuple(arguments), repeats, _listed(select), timeout, interpreter, fail_above))
