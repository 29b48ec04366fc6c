"""Check programs: from the cache where possible, in worker processes where that pays."""

import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from leakcheck.errors import NotPython, Unreadable
from leakcheck.lint.cache import Cache, Stages, WatchedFinder
from leakcheck.lint.finding import FileResult, Skipped
from leakcheck.settings import Options, SettingsFinder

if TYPE_CHECKING:
    from leakcheck.lint.programs import Workbench

JOBS_PER_WORKER = 4
MAX_WORKERS = 16
MAX_BATCH = 16
COLLECT_AFTER_OBJECTS = 1_000_000
WORKER_DIED = "the worker process died on it"

Progress = Callable[[int, int], None]


class Job(NamedTuple):
    stages: Stages
    root: str
    """That of its settings, and so of its cache."""
    options: Options


def failed(path: str, error: Exception) -> FileResult:
    if isinstance(error, Unreadable):
        return FileResult(skipped=(Skipped(path, None, str(error), not isinstance(error, NotPython)),))
    if os.environ.get("LEAKCHECK_DEBUG"):
        raise error
    reason = "ran out of memory" if isinstance(error, MemoryError) else f"internal error in leakcheck: {error!r}"
    return FileResult(skipped=(Skipped(path, None, reason),), is_failure=True)


def collect_garbage_if_due() -> None:
    """The command turns the collector off. What survives a collection is mostly syntax, which later ones can skip."""
    if not gc.isenabled() and gc.get_count()[0] > COLLECT_AFTER_OBJECTS:
        gc.collect(0 if gc.get_count()[1] < 8 else 2)


class Worker:
    """Analyses programs in one process, and keeps what they share."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._contents = contents
        self._benches: dict[tuple[str, Options], tuple[Workbench, WatchedFinder]] = {}

    def __call__(self, batch: Sequence[Job]) -> list[FileResult]:
        return [self._check(job) for job in batch]

    def _check(self, job: Job) -> FileResult:
        from leakcheck.lint import engine
        from leakcheck.lint.programs import Workbench
        from leakcheck.workspace.files import Files

        collect_garbage_if_due()
        if (job.root, job.options) not in self._benches:
            files = Files(self._contents)
            files.finder = finder = WatchedFinder()
            self._benches[job.root, job.options] = Workbench(job.options, files), finder
        bench, finder = self._benches[job.root, job.options]
        try:
            return engine.analyse(bench, job.stages).result._replace(answers=finder.take_answers())
        except Exception as error:
            return failed(job.stages[-1], error)


class Checker:
    """Gives each program's result once."""

    def __init__(
        self,
        settings: SettingsFinder,
        contents: Mapping[str, bytes],
        *,
        cache: bool,
        parallel: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """`contents` stand in for files on disk."""
        self.settings = settings
        self.results: dict[Stages, FileResult] = {}
        self.contents = contents
        self._worker = Worker(contents)
        self._caches: dict[str, Cache] | None = {} if cache and not contents else None
        self._missed: set[Stages] = set()
        self.is_parallel = parallel
        self._progress = progress

    def cache_for(self, path: str) -> Cache | None:
        if self._caches is None:
            return None
        governing = self.settings.for_file(path)
        if governing.root not in self._caches:
            self._caches[governing.root] = Cache(governing.root, governing.options)
        return self._caches[governing.root]

    def cached(self, stages: Stages) -> FileResult | None:
        if stages not in self.results and stages not in self._missed:
            if (cache := self.cache_for(stages[-1])) and (result := cache.load(stages)):
                self.results[stages] = result
            else:
                self._missed.add(stages)
        return self.results.get(stages)

    def check(self, programs: Sequence[Stages]) -> None:
        governed = ((stages, self.settings.for_file(stages[-1])) for stages in programs if not self.cached(stages))
        jobs = [Job(stages, governing.root, governing.options) for stages, governing in governed]
        for done, (job, result) in enumerate(self._run(jobs), 1):
            self.results[job.stages] = result._replace(answers={})
            if not result.is_failure and (cache := self.cache_for(job.stages[-1])):
                cache.store(job.stages, result)
            if self._progress:
                self._progress(done, len(jobs))

    def save(self) -> None:
        for cache in (self._caches or {}).values():
            cache.save()

    def _run(self, jobs: list[Job]) -> Iterator[tuple[Job, FileResult]]:
        count = worker_count(len(jobs)) if self.is_parallel else 1
        if count < 2:
            yield from ((job, self._worker([job])[0]) for job in jobs)
            return
        from leakcheck.lint.workers import map_in_processes

        import_all(jobs[0].options)
        # Neighbours import the same modules, so they go to one worker.
        size = max(1, min(MAX_BATCH, len(jobs) // (count * 32)))
        batches = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        while batches:
            again: list[Job] = []
            for batch, results in map_in_processes(self._worker, batches, count):
                if results is None and len(batch) > 1:
                    again += batch
                else:
                    lost = FileResult(skipped=(Skipped(batch[0].stages[-1], None, WORKER_DIED),), is_failure=True)
                    yield from zip(batch, results or [lost], strict=True)
            batches = [[job] for job in again]


def import_all(options: Options) -> None:
    """Once, so that forked workers don't each have to."""
    from leakcheck.lint import engine, registry

    _ = engine, [rule.module for rule in registry.rules(options.plugins).values()]
    if not gc.isenabled():
        gc.freeze()


def worker_count(jobs: int, per_worker: int = JOBS_PER_WORKER) -> int:
    asked = os.environ.get("LEAKCHECK_WORKERS", "")
    if asked.isdecimal():
        return min(int(asked), jobs)
    return min(os.process_cpu_count() or 1, jobs // per_worker, MAX_WORKERS)
