"""One run of the linter: find the files, check them, and apply the settings to what they give."""

import os
from collections.abc import Callable, Iterable, Iterator

from leakcheck.lint import registry
from leakcheck.lint.baseline import Baseline
from leakcheck.lint.cache import Entry
from leakcheck.lint.finding import FileResult, Finding, Report, Skipped, Suppression, in_file
from leakcheck.lint.jobs import Job, check_files
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import discover

Progress = Callable[[int, int], None]


def find_jobs(paths: Iterable[str], settings: SettingsFinder, *, cache: bool) -> list[Job]:
    def files() -> Iterator[str]:
        for path in paths:
            governing = settings.for_file(path)
            if governing.force_exclude and governing.excludes(path + "/" * os.path.isdir(path)):
                continue
            if os.path.isdir(path):
                yield from discover.walk(path, lambda found: settings.for_file(found).excludes(found))
            else:
                yield path

    jobs: dict[str, Job] = {}
    for path in files():
        governing = settings.for_file(path)
        entry = Entry(governing.root, path, governing.options) if cache else None
        jobs.setdefault(os.path.normpath(os.path.join(settings.cwd, path)), Job(path, governing.options, entry))
    return list(jobs.values())


def lint(
    jobs: list[Job],
    settings: SettingsFinder,
    *,
    use_baseline: bool = True,
    parallel: bool = False,
    progress: Progress | None = None,
) -> Report:
    results: dict[str, FileResult] = dict.fromkeys((job.path for job in jobs), FileResult())
    for done, (job, result) in enumerate(check_files(jobs, parallel=parallel), 1):
        results[job.path] = result
        if progress:
            progress(done, len(jobs))
    findings = [f for f in _merged(results, settings) if settings.for_file(f.path).reports(f.code, f.path)]
    skipped = [item for result in results.values() for item in result.skipped]
    notices = list(_unused_suppressions(results, settings))
    new = _not_in_baselines(findings, fully_checked(results, skipped), settings, notices) if use_baseline else findings
    fails = any(settings.for_file(finding.path).fails(finding.severity) for finding in new)
    status = 2 if any(item.matters for item in skipped) else int(fails)
    return Report(new, skipped, notices, list(results), status, len(findings) - len(new))


def fully_checked(paths: Iterable[str], skipped: list[Skipped]) -> list[str]:
    partial = {item.path for item in skipped if item.matters}
    return [path for path in paths if path not in partial]


def _merged(results: dict[str, FileResult], settings: SettingsFinder) -> list[Finding]:
    """A leak in an imported module is reported once, however many files lead to it."""
    with_findings = {path: result for path, result in results.items() if result.findings}
    given = {os.path.abspath(path): path for path in results} if with_findings else {}

    def shown(path: str, importer: str) -> str:
        return given.get(path) or (path if path == importer or os.path.isabs(importer) else os.path.relpath(path))

    merged: dict[tuple[str, int, int, str], Finding] = {}
    for importer, result in with_findings.items():
        for finding in result.findings:
            trace = tuple(place._replace(path=shown(place.path, importer)) for place in finding.trace)
            renamed = finding._replace(path=shown(finding.path, importer), trace=trace)
            is_own = renamed.path == importer
            if is_own or (renamed.order not in merged and not settings.for_file(finding.path).excludes(finding.path)):
                merged[renamed.order] = renamed
    return [merged[order] for order in sorted(merged)]


def _unused_suppressions(results: dict[str, FileResult], settings: SettingsFinder) -> Iterator[str]:
    def absolute(suppression: Suppression) -> Suppression:
        return suppression._replace(path=os.path.abspath(suppression.path))

    used = {absolute(suppression) for result in results.values() for suppression in result.used}
    for path, cell, line, selector in (
        s for result in results.values() for s in result.unused if absolute(s) not in used
    ):
        plugins = settings.for_file(path).options.plugins
        problem = "silences nothing; remove it"
        if not any(registry.matches(selector, rule) for rule in registry.rules(plugins).values()):
            problem = "names no rule" + registry.suggestion(selector, plugins)
        yield f"{path}:{in_file(cell, line)}: unused suppression: `ignore[{selector}]` {problem}"


def _not_in_baselines(
    findings: list[Finding], checked: list[str], settings: SettingsFinder, notices: list[str]
) -> list[Finding]:
    governing = dict.fromkeys(map(settings.for_file, [*checked, *(finding.path for finding in findings)]))
    baselines = {each.baseline: Baseline(each.baseline) for each in governing if each.baseline}
    new = [f for f in findings if not (path := settings.for_file(f.path).baseline) or not baselines[path].take(f)]
    for path, baseline in baselines.items():
        for entry in baseline.stale(checked):
            file = os.path.relpath(os.path.join(os.path.dirname(path), entry.path))
            if settings.for_file(file).reports(entry.code, file):
                notices.append(f"{file}: stale baseline entry: {entry.code} is gone; `--write-baseline` drops it")
    return new


def write_baseline(path: str, report: Report, settings: SettingsFinder) -> None:
    checked = {file: settings.for_file(file).selected for file in fully_checked(report.files, report.skipped)}
    Baseline(path, must_exist=False).write(report.findings, checked)
