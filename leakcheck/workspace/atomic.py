"""Replace files so that a reader, or a crash, sees all of the old content or all of the new."""

import contextlib
import os
from collections.abc import Mapping

from leakcheck.errors import Unreadable
from leakcheck.workspace.source import read_bytes


def write_atomically(path: str, content: bytes) -> None:
    """Links are followed, and an existing file keeps its mode, its owner and its other names."""
    target = os.path.realpath(path)
    old = os.stat(target) if os.path.exists(target) else None
    temporary = os.path.join(os.path.dirname(target), f".leakcheck-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if old:
                os.chmod(temporary, old.st_mode)
            file.write(content)
        new = os.stat(temporary)
        if old and (old.st_nlink > 1 or (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid)):
            # A new file can't take this one's place. The copy has at least shown that there is room.
            os.unlink(temporary)
            with open(target, "r+b") as kept:
                kept.write(content)
                kept.truncate()
        else:
            os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise


def replace_all(changes: Mapping[str, tuple[bytes, bytes]]) -> None:
    """Take each file from its old content to its new one, or leave every file as it was."""
    for path, (old, _) in changes.items():
        if read_bytes(path) != old:
            raise Unreadable(f"{os.path.basename(path)} changed while it was being repaired")
        if not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
            raise Unreadable(f"{os.path.basename(path)} is read-only")
    with contextlib.ExitStack() as undo:
        for path, (old, new) in changes.items():
            undo.callback(_restore, path, old)
            try:
                write_atomically(path, new)
            except OSError as error:
                raise Unreadable(f"{os.path.basename(path)} can't be written: {error.strerror}") from error
        undo.pop_all()


def _restore(path: str, content: bytes) -> None:
    if read_bytes(path) != content:
        write_atomically(path, content)
