"""The process around the command line."""

import gc
import io
import os
import sys


def main() -> None:
    # Imports and syntax trees make many objects and few cycles. The runner collects between files.
    gc.disable()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    from leakcheck.cli import run

    status = run(sys.argv[1:])
    # Tearing the interpreter down would take a tenth of a short run.
    os._exit(status)


if __name__ == "__main__":
    main()
