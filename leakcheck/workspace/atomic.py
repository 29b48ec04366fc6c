"""Replace a file so that a reader, or a crash, sees all of the old content or all of the new."""

import contextlib
import os


def write_atomically(path: str, content: bytes) -> None:
    """Links are followed, and an existing file keeps its mode."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".leakcheck-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(temporary, os.stat(target).st_mode)
            file.write(content)
        os.replace(temporary, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
