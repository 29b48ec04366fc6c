"""Check files: from the cache where possible, in worker processes where that pays."""

import gc
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from leakcheck.errors import NotPython, Unreadable
from leakcheck.lint.cache import Entry
from leakcheck.lint.finding import FileResult, Skipped
from leakcheck.settings import Options
from leakcheck.workspace import source
from leakcheck.workspace.modules import ModuleFinder

if TYPE_CHECKING:
    from leakcheck.lint.relevance import Relevance

FILES_PER_WORKER = 4
MAX_WORKERS = 16
PARSE_ALL_UP_TO = 200
"""With more files than this, a script that can't hold a leak is not even checked for syntax errors."""
COLLECT_AFTER_OBJECTS = 50_000
WORKER_DIED = "the worker process died on it"

Result = TypeVar("Result")


class Job(NamedTuple):
    path: str
    options: Options
    cache: Entry | None = None
    content: bytes | None = None
    """Stands in for the file on disk."""

    def read(self) -> source.Source:
        return source.read(self.path) if self.content is None else source.decode(self.path, self.content)


def failed(path: str, error: Exception) -> FileResult:
    if isinstance(error, Unreadable):
        return FileResult(skipped=(Skipped(path, None, str(error), not isinstance(error, NotPython)),))
    if os.environ.get("LEAKCHECK_DEBUG"):
        raise error
    reason = "ran out of memory" if isinstance(error, MemoryError) else f"internal error in leakcheck: {error!r}"
    return FileResult(skipped=(Skipped(path, None, reason),))


def collect_garbage() -> None:
    """Between files, where the command has turned the collector off."""
    if not gc.isenabled() and gc.get_count()[0] > COLLECT_AFTER_OBJECTS:
        gc.collect()


def check_file(job: Job, finder: ModuleFinder | None = None) -> FileResult:
    from leakcheck.lint.engine import analyse

    collect_garbage()
    try:
        read = job.read()
        analysis = analyse(read, job.options, finder or ModuleFinder())
    except Exception as error:
        return failed(job.path, error)
    project = analysis.project
    if job.cache and not project.failures:
        modules = {path: module.raw for path, module in project.sources.items()}
        job.cache.store(read.raw, analysis.result, project.lookups, modules)
    return analysis.result


def check_files(jobs: list[Job], *, parallel: bool) -> Iterator[tuple[Job, FileResult]]:
    """Yield the results in whatever order they come."""
    finder = ModuleFinder()
    triage = _Triage(finder, parse_all=len(jobs) <= PARSE_ALL_UP_TO)
    remaining = []
    for job in jobs:
        result = triage.quick_result(job)
        if result is None:
            remaining.append(job)
        else:
            yield job, result
    if not parallel or _worker_count(len(remaining)) < 2:
        yield from ((job, check_file(job, finder)) for job in remaining)
        return
    for job, outcome in in_workers(check_file, remaining):
        yield job, outcome or failed(job.path, Unreadable(WORKER_DIED))


def in_workers(work: Callable[[Job], Result], jobs: list[Job]) -> Iterator[tuple[Job, Result | None]]:
    if (count := _worker_count(len(jobs))) < 2:
        return ((job, work(job)) for job in jobs)
    from leakcheck.lint.workers import map_in_processes

    _prepare_to_fork(jobs[0].options)
    return map_in_processes(work, jobs, count)


def _prepare_to_fork(options: Options) -> None:
    """Import once, so that forked workers don't each have to."""
    from leakcheck.lint.engine import analyse

    analyse(source.decode("empty.py", b""), options, None)
    if not gc.isenabled():
        gc.freeze()


def _worker_count(files: int) -> int:
    asked = os.environ.get("LEAKCHECK_WORKERS", "")
    if asked.isdecimal():
        return min(int(asked), files)
    return min(usable_cores(), files // FILES_PER_WORKER, MAX_WORKERS)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Triage:
    def __init__(self, finder: ModuleFinder, *, parse_all: bool) -> None:
        self.finder = finder
        self.parse_all = parse_all
        self.relevance: Relevance | None = None

    def quick_result(self, job: Job) -> FileResult | None:
        """The result, if it can be had without libcst."""
        is_script = job.content is None and not source.is_notebook(job.path)
        try:
            if is_script and not self.parse_all and self._is_harmless(job):
                return FileResult()
        except Unreadable as error:
            return failed(job.path, error)
        return job.cache.load(self.finder) if job.cache else None

    def _is_harmless(self, job: Job) -> bool:
        from leakcheck.lint.relevance import Relevance

        self.relevance = self.relevance or Relevance(self.finder)
        raw = source.read_bytes(job.path)
        if not raw.isascii() or b"\0" in raw or raw.startswith(b"version "):
            source.decode(job.path, raw)
        own_names = [name for _, name in job.options.catalog_entries]
        return not (
            job.options.plugins or source.has_conflict(raw) or self.relevance.could_leak(job.path, raw, own_names)
        )
