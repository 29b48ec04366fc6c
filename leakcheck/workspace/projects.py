"""Which project a file belongs to."""

import os
from collections.abc import Iterable, Sequence

MARKERS = ".git", "pyproject.toml"


def _holds(folder: str, names: Sequence[str]) -> bool:
    return any(os.access(folder + os.sep + name, os.F_OK) for name in names)


def nearest(folder: str, markers: Sequence[str]) -> str | None:
    """The folder, or the first above it, that holds one of these names."""
    while not _holds(folder, markers):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


class Projects:
    """A project is the tree under the nearest git root or `pyproject.toml`, or else a folder that was named."""

    def __init__(self, named_folders: Iterable[str]) -> None:
        self._named = sorted(os.path.abspath(folder) for folder in named_folders)
        self._roots: dict[str, str | None] = {}

    def root_of(self, path: str) -> str | None:
        """None for a lone file, which is just itself and its imports."""
        inside = (named for named in self._named if path.startswith(os.path.join(named, "")))
        return self._marked(os.path.dirname(path)) or next(inside, None)

    def _marked(self, folder: str) -> str | None:
        if folder not in self._roots:
            above, is_root = os.path.dirname(folder), _holds(folder, MARKERS)
            self._roots[folder] = folder if is_root else None if above == folder else self._marked(above)
        return self._roots[folder]


def git(folder: str, *arguments: str, given: bytes = b"") -> bytes | None:
    """What git prints, or None if it fails or isn't installed."""
    import subprocess

    # A repository's own settings can name a file monitor, which git would run.
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    # Inside a hook these name the repository by a relative path, which is wrong from any other folder.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=given, capture_output=True, check=False)
    except OSError:
        return None
    return done.stdout if done.returncode == 0 else None
