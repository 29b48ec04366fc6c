"""The auditor's end of the probe: it starts the user's interpreter, hands it the plan, and listens."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

from leakcheck.audit import environment, probe
from leakcheck.audit.probe.messages import Plan
from leakcheck.errors import LeakcheckError

MAX_PARALLEL_RUNS = 8
BOOTSTRAP = """
import sys
del sys.path[: sys.path[0] == ""]
if sys.version_info < (3, 10):
    sys.exit("the audit needs Python 3.10 or later")
import types
package = sys.modules["_leakcheck_probe"] = types.ModuleType("_leakcheck_probe")
package.__path__ = [sys.argv[1]]
from _leakcheck_probe.serve import serve
serve(*sys.argv[2:])
"""


class OutOfTime(LeakcheckError):
    pass


@contextlib.contextmanager
def started(python: str, modules: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """`modules` are imported at once, while the caller goes on to plan. Closing the input ends every process."""
    if not hasattr(os, "fork"):
        raise LeakcheckError("the audit runs on Linux and macOS; on Windows, use WSL")
    workspace = os.path.realpath(tempfile.mkdtemp(prefix="leakcheck-"))
    cores = min(os.process_cpu_count() or 1, MAX_PARALLEL_RUNS)
    command = [python, "-c", BOOTSTRAP, probe.__path__[0], workspace, str(cores), *modules]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    try:
        try:
            process = subprocess.Popen(
                command, bufsize=0, cwd=workspace, env=environment.variables(), start_new_session=True, **pipes
            )
        except OSError as error:
            raise LeakcheckError(f"{python} can't be started: {error.strerror}") from error
        with process:
            try:
                yield process
            except KeyboardInterrupt:
                process.communicate()  # leaving the block would not wait for it
                raise
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


def events(process: subprocess.Popen[bytes], plan: Plan, deadline: float | None) -> Iterator[tuple[str, Any]]:
    assert process.stdin and process.stdout and process.stderr
    with contextlib.suppress(BrokenPipeError), open(process.stdin.fileno(), "wb", closefd=False) as stream:
        stream.write(json.dumps(plan).encode() + b"\n")
    timer = threading.Timer(
        threading.TIMEOUT_MAX if deadline is None else deadline - time.monotonic(), process.stdin.close
    )
    timer.daemon = True
    timer.start()
    try:
        yield "sent", None
        for line in open(process.stdout.fileno(), "rb", closefd=False):  # noqa: SIM115
            # A start-up script of the interpreter may print, too.
            kind, content = json.loads(line) if line.startswith(b'["') else ("", "")
            if kind == "crash":
                raise RuntimeError(content)
            if kind == "error":
                raise LeakcheckError(content)
            yield kind, content
            if kind == "last":
                return
    finally:
        timer.cancel()
    if process.stdin.closed:
        raise OutOfTime("the audit timed out")
    process.stdin.close()
    last_words = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
    raise LeakcheckError(f"{process.args[0]} stopped: {last_words or 'it gave no reason'}")  # type: ignore[index,str-bytes-safe]
