"""A repository's code as it was at a git revision."""

import contextlib
import io
import os
from collections.abc import Collection
from functools import cached_property

from leakcheck.errors import LeakcheckError
from leakcheck.workspace import source
from leakcheck.workspace.projects import git, nearest

LINK, SUBMODULE = b"120000", b"160000"


class Revision:
    def __init__(self, name: str, folder: str) -> None:
        """`folder` lies in the repository."""
        self.root = nearest(folder, (".git",)) or ""
        if not self.root or git(self.root, "rev-parse") is None:
            raise LeakcheckError(f"`--since` needs git and a repository, and {os.path.relpath(folder)} lies in none")
        commit = git(self.root, "rev-parse", "--verify", "--quiet", "--end-of-options", name + "^{commit}")
        if commit is None:
            raise LeakcheckError(f"`--since`: git knows no revision `{name}` here; a shallow clone must fetch it first")
        self._commit = commit.decode().strip()

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        printed = git(self.root, *arguments, given=given)
        if printed is None:
            raise LeakcheckError(f"`--since`: `git {arguments[0]}` can't read the revision {self._commit}")
        return printed

    @cached_property
    def _entries(self) -> dict[str, list[bytes]]:
        """Each file's mode, kind and object. All paths here are relative to the root."""
        rows = (row.partition(b"\t") for row in self._git("ls-tree", "-rz", self._commit).split(b"\0") if row)
        entries = {os.path.normpath(os.fsdecode(path)): about.split() for about, _, path in rows}
        return {path: about for path, about in entries.items() if not _leads_out(path)}

    @cached_property
    def changed(self) -> set[str]:
        """The tracked code and settings that may be different now."""
        listed = self._git("diff-index", "--name-only", "-z", self._commit).split(b"\0")
        return {os.path.normpath(path) for path in map(os.fsdecode, listed) if _is_read(path)}

    def has_the_same(self, paths: Collection[str]) -> bool:
        """Whether these absolute paths are as they were, and no file has gone that an import may have meant."""
        files = {os.path.relpath(os.path.realpath(p), os.path.realpath(self.root)) for p in paths if os.path.isfile(p)}
        files |= {os.path.relpath(path, self.root) for path in paths if os.path.islink(path)}
        is_whole = all(os.path.exists(os.path.join(self.root, path)) for path in self.changed)
        return is_whole and files <= self._entries.keys() and files.isdisjoint(self.changed)

    def write_to(self, folder: str) -> None:
        """Data files are left empty."""
        entries = self._entries
        needed = [p for p, (mode, _, _) in entries.items() if mode == LINK or (mode != SUBMODULE and _is_read(p))]
        blobs = io.BytesIO(self._git("cat-file", "--batch", given=b"".join(entries[p][2] + b"\n" for p in needed)))
        contents = {path: blobs.read(int(blobs.readline().split()[2]) + 1)[:-1] for path in needed}
        links = {p: os.fsdecode(contents[p]) for p, (mode, _, _) in entries.items() if mode == LINK}
        links |= {p: os.path.join(self.root, p) for p, (mode, _, _) in entries.items() if mode == SUBMODULE}
        # Which folders exist decides what a relative path means, and data is seldom tracked.
        ignored = self._git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        for path in [*entries, *map(os.fsdecode, ignored.split(b"\0"))]:
            with contextlib.suppress(OSError):  # a name that this file system refuses
                os.makedirs(os.path.dirname(os.path.join(folder, path)), exist_ok=True)
                if path in entries and path not in links:
                    with open(os.path.join(folder, path), "xb") as file:
                        file.write(contents.get(path, b""))
        # Links come last, so that nothing is written through one.
        for path, target in links.items():
            with contextlib.suppress(OSError):
                os.symlink(target, os.path.join(folder, path))


def _leads_out(path: str) -> bool:
    return os.path.isabs(path) or path.split(os.sep)[0] == ".." or ".git" in path.lower().split(os.sep)


def _is_read(path: str) -> bool:
    return path.lower().endswith(source.SUFFIXES + source.SETTINGS_SUFFIXES)
