"""Private layers over the file system, made of links to what lies below and filled in where the code writes."""

import contextlib
import os
import re
import shutil
import sysconfig
from itertools import islice

MAX_LINKED = 100
"""In a larger folder, only the names that the code spells are linked. Python's own functions find the others too."""
MAX_PREPARED_ENTRIES = 60
MAX_COPIED_BYTES = 2_000_000
NOT_PREPARED = frozenset({".git", "node_modules", "__pycache__", "site-packages"})
INSTALLED = (sysconfig.get_path("platlib") + "/", "/usr/lib/")
"""Libraries look at many files here, and the code seldom writes any."""
DEVICES = ("/dev/", "/proc/", "/sys/")


class Mirror:
    """In a layer, the real path `/a/b` lies at `root/a/b`. A run that starts from a snapshot adds a layer."""

    def __init__(self, workspace: str, folder: str, spelled: set[str]) -> None:
        self.folder, self._spelled = folder, spelled
        self._prefix = re.compile(re.escape(workspace) + r"/\d+/mirror/\d+(?=/|$)")
        self._layers: list[tuple[str, set[str]]] = []
        """Each root, with the paths that were removed there."""
        self.pending = ""
        """The folder for a layer that is made once it is needed. Most runs write nothing."""
        self._links: dict[str, str] = {}
        self._opened: set[str] = set()

    def add_layer(self) -> None:
        """Small files nearby are copied, so that even a writer unknown to us can't harm them."""
        if not self.pending:
            return
        root, self.pending = f"{self.pending}/mirror/{len(self._layers)}", ""
        os.makedirs(os.path.dirname(root), exist_ok=True)
        self._link(root, self._layers[-1][0] if self._layers else "/")
        self._layers.append((root, set()))
        self.root = root
        self.enter(self.folder)
        entries, size, queue = MAX_PREPARED_ENTRIES, MAX_COPIED_BYTES, [self.folder]
        for parent in queue:
            for name in _names(root + parent, entries):
                entries, real = entries - 1, os.path.join(parent, name)
                with contextlib.suppress(OSError):
                    if os.path.isdir(real) and name not in NOT_PREPARED and not os.path.islink(real):
                        queue.append(real)
                        self.open_folder(real)
                    elif os.path.isfile(root + real) and os.path.getsize(root + real) <= size // 2:
                        size -= os.path.getsize(self.for_writing(real, keep=True))

    def enter(self, path: str) -> None:
        real = self.real(path)
        os.chdir(self.open_folder(real))
        self.folder = real

    def holds(self, path: str) -> bool:
        return self._prefix.match(os.path.realpath(path)) is not None

    def outside(self, text: str) -> str:
        return self._prefix.sub("", text)

    def real(self, path: str, *, follow: bool = True) -> str:
        """The path outside the mirror that `path` stands for. Without `follow`, its last link stays."""
        whole = self.outside(os.path.join(self.folder, path)) or "/"
        parent, name = os.path.split(whole.rstrip("/"))
        if follow or name in ("", ".", ".."):
            return os.path.realpath(whole)
        return os.path.join(os.path.realpath(parent), name)

    def for_reading(self, path: str, *, follow: bool = True) -> str:
        if path.startswith(INSTALLED) and self._opened.isdisjoint(each.rstrip("/") for each in INSTALLED):
            return path
        real = self.real(path, follow=follow)
        for root, removed in reversed(self._layers):
            if os.path.lexists(root + real) or any((real + "/").startswith(gone + "/") for gone in removed):
                return self._links.get(root + real, root + real)
        return real

    def for_writing(self, path: str, *, keep: bool) -> str:
        """`keep` says that the writer needs the present content."""
        shadow = self.for_entry(self.real(path))
        if os.path.isdir(shadow):
            return self.open_folder(self.real(path))
        if os.path.islink(shadow):
            target = os.path.realpath(shadow)
            os.unlink(shadow)
            if keep and os.path.isfile(target):
                status = os.stat(target)
                with open(shutil.copyfile(target, shadow), "rb") as copy:
                    os.fchmod(copy.fileno(), status.st_mode)
                    os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        return shadow

    def for_entry(self, path: str, *, removes: bool = False) -> str:
        """For making, renaming or removing the name itself."""
        real = self.real(path, follow=False)
        self.open_folder(os.path.dirname(real))
        shadow = self._reveal(real)
        self._links.pop(shadow, None)
        if removes:
            self._layers[-1][1].add(real)
            self._links = {link: to for link, to in self._links.items() if not link.startswith(shadow + "/")}
        return shadow

    def listing(self, path: str) -> list[str] | None:
        """In the real order, which decides the order of rows. None if the system's own listing is right."""
        real = self.real(path)
        if real not in self._opened and os.path.realpath(path) == os.path.realpath(self.for_reading(real)):
            return None
        present = os.listdir(self.for_reading(real))
        layered = [name for root, _ in self._layers for name in _names(root + real)]
        changed = {*layered, *(os.path.basename(gone) for _, removed in self._layers for gone in removed)}
        hidden = any((real + "/").startswith(gone + "/") for _, removed in self._layers for gone in removed)
        return [
            name
            for name in dict.fromkeys([*_names(real), *layered, *present])
            if not (hidden or name in changed) or os.path.lexists(self.for_reading(f"{real}/{name}", follow=False))
        ]

    def open_folder(self, real: str) -> str:
        """Make a folder and its parents real folders of the top layer."""
        self.open_folder(os.path.dirname(real)) if real != "/" else self.add_layer()
        shadow = self._reveal(real) if real != "/" else self.root
        if os.path.islink(shadow) and os.path.isdir(shadow):
            target = os.path.realpath(shadow)
            os.unlink(shadow)
            os.mkdir(shadow)
            self._links.pop(shadow, None)
            self._opened.add(real)
            names = _names(target, MAX_LINKED)
            if len(names) == MAX_LINKED:
                names = [name for name in self._spelled if os.path.lexists(os.path.join(target, name))]
            for name in names:
                self._link(os.path.join(shadow, name), os.path.join(target, name))
        return shadow

    def _reveal(self, real: str) -> str:
        shadow = self.root + real
        if not os.path.lexists(shadow) and os.path.lexists(below := self.for_reading(real, follow=False)):
            self._link(shadow, below)
        return shadow

    def _link(self, shadow: str, target: str) -> None:
        self._links[shadow] = self._links.get(target, target)
        os.symlink(self._links[shadow], shadow)


def _names(folder: str, limit: int | None = None) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, limit)]
    except OSError:
        return []
