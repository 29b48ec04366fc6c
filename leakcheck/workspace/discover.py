"""Find the scripts and notebooks below a folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

SUFFIXES = (".py", ".ipynb")
NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".leakcheck_cache", ".mypy_cache", ".nox", ".tox", ".venv"}
    | {".virtual_documents", "__pycache__", "node_modules", "site-packages"}
)
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})

Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def patterns(lines: Iterable[str]) -> "GitIgnoreSpec":
    """Compile gitignore-style patterns. As in git, one that is malformed matches nothing."""
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            continue
        valid.append(line)
    return GitIgnoreSpec.from_lines(valid)


def walk(folder: str, excluded: Callable[[str], bool]) -> Iterator[str]:
    """Yield paths in sorted order. A folder that can't be listed is yielded itself, so that reading it says why."""
    yield from _walk(folder, os.path.abspath(folder), _ignores_above(os.path.abspath(folder)), excluded, top=True)


def _walk(
    shown: str, absolute: str, ignores: Ignores, excluded: Callable[[str], bool], top: bool = False
) -> Iterator[str]:
    try:
        with os.scandir(shown) as listing:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
    except OSError:
        yield shown
        return
    if not top and not ENVIRONMENT_MARKERS.isdisjoint(entries):
        return
    if ".gitignore" in entries:
        ignores += _ignore_file(absolute)
    prefix, absolute_prefix = "" if shown == "." else os.path.join(shown, ""), os.path.join(absolute, "")
    for name, is_folder in sorted(entries.items()):
        if name in NEVER_ENTERED or not (is_folder or name.lower().endswith(SUFFIXES)) or name.startswith("._"):
            continue
        matched = absolute_prefix + name + "/" * is_folder
        if _ignored(matched, ignores) or excluded(matched):
            continue
        if is_folder:
            yield from _walk(prefix + name, absolute_prefix + name, ignores, excluded)
        else:
            yield prefix + name


def _ignored(path: str, ignores: Ignores) -> bool:
    for folder, spec in reversed(ignores):
        verdict = spec.check_file(path[len(folder) :]).include
        if verdict is not None:
            return verdict
    return False


def _ignore_file(folder: str) -> Ignores:
    try:
        with open(os.path.join(folder, ".gitignore"), encoding="utf-8-sig", errors="surrogateescape") as file:
            return ((os.path.join(folder, ""), patterns(file.read().splitlines())),)
    except OSError:
        return ()


def _ignores_above(folder: str) -> Ignores:
    """The ignore files between the repository's root and `folder`, unless they ignore that very folder."""
    above = []
    current = folder
    while not os.path.exists(os.path.join(current, ".git")):
        if current == os.path.dirname(current):
            return ()
        current = os.path.dirname(current)
        above.append(current)
    ignores = tuple(ignore for parent in reversed(above) for ignore in _ignore_file(parent))
    return () if _ignored(folder + "/", ignores) else ignores
