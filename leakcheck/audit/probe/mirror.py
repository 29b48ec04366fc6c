"""A private copy of the file system, made of links to the real one and filled in where the code writes."""

import contextlib
import os
import shutil

MAX_COPIED_FILE_BYTES = 1_000_000
MAX_COPIED_BYTES = 20_000_000
MAX_PREPARED_ENTRIES = 500
NOT_PREPARED = frozenset({".git", "node_modules", "__pycache__", "site-packages"})
DEVICES = ("/dev/", "/proc/", "/sys/")


class Mirror:
    """The real path `/a/b` lies at `root/a/b`."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._changed: set[str] = set()
        self._changed_folders: set[str] = set()
        os.mkdir(root)
        self._link_children("/")

    def enter(self, folder: str) -> None:
        """Work in `folder`. Small files near it are copied, so that even a writer unknown to us can't harm them."""
        self._open_folder(folder)
        os.chdir(self.root + folder)
        entries, size, queue = MAX_PREPARED_ENTRIES, MAX_COPIED_BYTES, [folder]
        for parent in queue:
            for entry in self._entries(parent)[: max(entries, 0)]:
                entries -= 1
                with contextlib.suppress(OSError):
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name not in NOT_PREPARED and not self.root.startswith(entry.path + "/"):
                            entries -= len(self._entries(entry.path)) // 10
                            self._open_folder(entry.path)
                            queue.append(entry.path)
                    elif entry.is_file() and entry.stat().st_size <= min(size, MAX_COPIED_FILE_BYTES):
                        size -= entry.stat().st_size
                        self._detach(self.root + entry.path, keep=True)

    def real(self, path: str) -> str:
        """The path outside the mirror that `path` stands for, with all links resolved."""
        resolved = os.path.realpath(path)
        return (resolved.removeprefix(self.root) or "/") if self.holds(resolved) else resolved

    def holds(self, path: str) -> bool:
        return (path + "/").startswith(self.root + "/")

    def for_reading(self, path: str) -> str:
        if not self._changed or not path:
            return path
        real = ancestor = self.real(path)
        while ancestor != "/" and ancestor not in self._changed:
            ancestor = os.path.dirname(ancestor)
        is_changed = ancestor != "/" or real in self._changed_folders
        return self.root + real if is_changed and os.path.realpath(path) != self.root + real else path

    def for_writing(self, path: str, *, keep: bool) -> str:
        """`keep` says that the writer needs the present content."""
        if not path or os.path.abspath(path).startswith(DEVICES) or (real := self.real(path)).startswith(DEVICES):
            return path
        shadow = self._claim(real)
        if os.path.isdir(shadow):
            self._open_folder(real)
        else:
            self._detach(shadow, keep=keep)
        return shadow

    def for_entry(self, path: str) -> str:
        """For making, renaming or removing the name itself."""
        if not path or os.path.abspath(path).startswith(DEVICES):
            return path
        parent, name = os.path.split(path.rstrip("/") or "/")
        real = self.real(path) if name in ("", ".", "..") else os.path.join(self.real(parent or "."), name)
        return self._claim(real)

    def for_listing(self, path: str) -> str:
        """Walkers don't follow links, so the folders in a listed one become real."""
        shadow = self.for_reading(path)
        if self.holds(os.path.realpath(shadow)):
            for entry in self._entries(self.real(shadow)):
                if entry.is_dir(follow_symlinks=False) and os.path.islink(self.root + entry.path):
                    self._open_folder(entry.path)
        return shadow

    def real_order(self, path: str) -> dict[str, int]:
        """The order of a listing decides the order of the rows that are loaded through it."""
        return {entry.name: position for position, entry in enumerate(self._entries(self.real(path)))}

    def _claim(self, real: str) -> str:
        self._open_folder(os.path.dirname(real))
        self._changed.add(real)
        self._changed_folders.add(os.path.dirname(real))
        return self.root + real

    def _open_folder(self, real: str) -> None:
        """Make a folder and its parents real folders in the mirror."""
        shadow = self.root + real
        if real != "/":
            self._open_folder(os.path.dirname(real))
            if os.path.islink(shadow) and os.path.isdir(shadow):
                target = os.path.realpath(shadow)
                os.unlink(shadow)
                os.mkdir(shadow)
                self._link_children(target, into=shadow)

    def _link_children(self, real: str, into: str | None = None) -> None:
        for entry in self._entries(real):
            os.symlink(entry.path, os.path.join(into or self.root, entry.name))

    @staticmethod
    def _entries(folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return list(entries)
        except OSError:
            return []

    @staticmethod
    def _detach(shadow: str, *, keep: bool) -> None:
        if os.path.islink(shadow):
            target = os.path.realpath(shadow)
            os.unlink(shadow)
            if keep and os.path.isfile(target):
                shutil.copy2(target, shadow)
