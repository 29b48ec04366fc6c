"""Run a function with room to recurse: syntax trees are as deep as the longest chain in the code."""

import sys
import threading
from collections.abc import Callable

STACK_BYTES = 250 * 1024 * 1024
RECURSION_LIMIT = 20_000
_THREAD_NAME = "leakcheck-analysis"


def with_deep_stack[Result](work: Callable[[], Result]) -> Result:
    if threading.current_thread().name == _THREAD_NAME:
        return work()
    results: list[Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    limit, size = sys.getrecursionlimit(), threading.stack_size(STACK_BYTES)
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        thread = threading.Thread(target=run, name=_THREAD_NAME, daemon=True)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(size)
        sys.setrecursionlimit(limit)
    if errors:
        raise errors[0]
    return results[0]
