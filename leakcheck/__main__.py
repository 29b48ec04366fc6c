"""The process around the command line."""

import gc
import io
import os
import sys

from leakcheck.errors import LeakcheckError

INTERRUPTED = 130
COMMANDS = "check", "audit", "explain"


def _run(arguments: list[str]) -> int:
    from leakcheck.cli import run

    is_check = not arguments or arguments[0] not in (*COMMANDS, "-h", "--help", "-V", "--version")
    return run(["check", *arguments] if is_check else arguments)


def main() -> None:
    # Imports and syntax trees make many objects and few cycles. The runner collects between files.
    gc.disable()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    from leakcheck.output.terminal import printable, show

    try:
        status = _run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception as error:
        is_ours = not isinstance(error, LeakcheckError)
        if is_ours and os.environ.get("LEAKCHECK_DEBUG"):
            raise
        show(
            printable(f"error: internal error in leakcheck: {error!r}" if is_ours else f"error: {error}") + "\n",
            err=True,
        )
        status = 2
    # Tearing the interpreter down would take a tenth of a short run.
    os._exit(status)


if __name__ == "__main__":
    main()
