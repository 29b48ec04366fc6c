"""A progress bar on a terminal, once the work has proved to be slow."""

import sys
import time

DELAY_SECONDS = 0.7
REDRAW_SECONDS = 0.1
WIDTH = 24


class ProgressBar:
    def __init__(self, label: str, *, at_once: bool = False) -> None:
        self.label = label
        self._next_draw = time.monotonic() + DELAY_SECONDS * (not at_once) if sys.stderr.isatty() else float("inf")
        self._drawn = False

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() >= self._next_draw:
            filled = WIDTH * done // max(total, 1)
            sys.stderr.write(f"\r\x1b[K{self.label} [{'#' * filled}{'-' * (WIDTH - filled)}] {done}/{total}")
            sys.stderr.flush()
            self._next_draw, self._drawn = time.monotonic() + REDRAW_SECONDS, True

    def clear(self) -> None:
        if self._drawn:
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
            self._drawn = False
