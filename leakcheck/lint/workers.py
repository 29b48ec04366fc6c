"""Spread files over processes, so that a worker that dies costs only the file that it held."""

import contextlib
import gc
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from leakcheck.workspace.deep_stack import with_deep_stack

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
"""Forked workers share the imports, which the default fork server would repeat in each. Only Linux forks safely."""


def _serve(work: Callable[[Any], object], connection: Connection, parent_end: Connection, collects: bool) -> None:
    parent_end.close()
    if not collects:
        gc.disable()  # a spawned process doesn't inherit this
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def answer_all() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                connection.send(work(connection.recv()))

    # One deep stack for all files is cheaper than a new one for each.
    with_deep_stack(answer_all)


def map_in_processes[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], count: int
) -> Iterator[tuple[Job, Result | None]]:
    """Yield each job with its result as it ends, or with None if its worker died."""
    pending = list(reversed(jobs))
    busy: dict[Connection, Job] = {}
    processes = []
    context: Any = multiprocessing.get_context(START_METHOD)

    def hand_out(connection: Connection | None) -> None:
        if connection is None:
            connection, other_end = context.Pipe()
            arguments = work, other_end, connection, gc.isenabled()
            processes.append(context.Process(target=_serve, args=arguments, daemon=True))
            processes[-1].start()
            other_end.close()
        busy[connection] = pending.pop()
        connection.send(busy[connection])

    try:
        while pending and len(busy) < count:
            hand_out(None)
        while busy:
            for connection in wait(list(busy)):
                assert isinstance(connection, Connection)
                job = busy.pop(connection)
                try:
                    result = connection.recv()
                except EOFError, OSError:
                    result = None
                if pending:
                    hand_out(None if result is None else connection)
                yield job, result
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()
