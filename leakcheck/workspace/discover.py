"""Find the scripts and notebooks below a folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from leakcheck.workspace.projects import git, nearest

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".ipynb_checkpoints", ".leakcheck_cache", ".mypy_cache", ".nox", ".tox", ".venv"}
    | {".virtual_documents", "__pycache__", "node_modules", "site-packages"}
)
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})

Test = Callable[[str], bool]
Ignores = tuple[tuple[str, "GitIgnoreSpec"], ...]


def patterns(lines: Iterable[str]) -> GitIgnoreSpec:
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


def walk(folder: str, excluded: Test, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Yield paths in sorted order. A folder that can't be listed is yielded itself, so that reading it says why."""
    absolute = os.path.abspath(folder)
    listed = _listed_by_git(absolute)

    def is_wanted(name: str) -> bool:
        return name.lower().endswith(suffixes) and not name.startswith("._")

    if not listed:
        yield from _walk(folder, absolute, _ignores_above(absolute), excluded, is_wanted, top=True)
        return
    prefix, absolute_prefix = "" if folder == "." else os.path.join(folder, ""), os.path.join(absolute, "")
    is_entered: dict[str, bool] = {"": True}

    def enters(inner: str) -> bool:
        if inner not in is_entered:
            above, _, name = inner.rpartition(os.sep)
            path = absolute_prefix + inner + os.sep
            is_environment = any(os.access(path + marker, os.F_OK) for marker in ENVIRONMENT_MARKERS)
            is_entered[inner] = enters(above) and not (name in NEVER_ENTERED or is_environment or excluded(path))
        return is_entered[inner]

    for inner in sorted(
        {each.rstrip("/").replace("/", os.sep) for each in listed}, key=lambda each: each.split(os.sep)
    ):
        (above, _, name), path = inner.rpartition(os.sep), absolute_prefix + inner
        if is_wanted(name):
            if enters(above) and os.path.lexists(path) and not excluded(path):
                yield prefix + inner
        elif name != "." and os.access(path + "/.git", os.F_OK) and not os.path.islink(path) and enters(inner):
            yield from walk(prefix + inner, excluded, suffixes)


def _listed_by_git(folder: str) -> list[str]:
    """The tracked files and those that aren't ignored. Empty outside a repository, or in a folder that git ignores."""
    if nearest(folder, (".git",)) is None:
        return []
    listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [os.fsdecode(name) for name in (listed or b"").split(b"\0") if name]


def _walk(
    shown: str, absolute: str, ignores: Ignores, excluded: Test, is_wanted: Test, top: bool = False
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
        if name in NEVER_ENTERED or not (is_folder or is_wanted(name)):
            continue
        matched = absolute_prefix + name + "/" * is_folder
        if _ignored(matched, ignores) or excluded(matched):
            continue
        if is_folder:
            yield from _walk(prefix + name, absolute_prefix + name, ignores, excluded, is_wanted)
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
