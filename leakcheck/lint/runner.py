"""One run of the linter: check the selected files, and apply the settings to what they give."""

import os
from collections.abc import Iterable, Iterator, Mapping

from leakcheck.lint import registry
from leakcheck.lint.baseline import Baseline
from leakcheck.lint.cache import Stages
from leakcheck.lint.copies import find_copies
from leakcheck.lint.finding import FileResult, Finding, Report, Skipped, in_file
from leakcheck.lint.jobs import Checker, Progress
from leakcheck.lint.selection import Selection, findings_in
from leakcheck.settings import SettingsFinder
from leakcheck.workspace.revision import Revision


def lint(
    selection: Selection,
    settings: SettingsFinder,
    *,
    cache: bool = False,
    use_baseline: bool = True,
    since: str | None = None,
    parallel: bool = False,
    progress: Progress | None = None,
) -> Report:
    named = selection.files
    folder = next(iter([*selection.folders, *map(os.path.dirname, named)]), settings.cwd)
    revision = None if since is None else Revision(since, folder)
    checker = Checker(settings, selection.contents, cache=cache, parallel=parallel, progress=progress)
    merged = findings_in(selection, checker)
    findings = [each for each in merged.findings if settings.for_file(each.path).reports(each.code, each.path)]
    skipped = [item._replace(path=given) for path, given in named.items() for item in merged.results[path,].skipped]
    chains = (result for stages, result in merged.results.items() if len(stages) > 1 and stages[-1] in named)
    failures = (item._replace(path=named[item.path]) for result in chains for item in result.skipped)
    skipped = list(dict.fromkeys([*skipped, *failures]))
    notices = list(_unused_suppressions(merged.results, named, settings))
    checked = fully_checked(named.values(), skipped)
    new = _not_in_baselines(findings, checked, settings, notices) if use_baseline else findings
    in_baseline, old = len(findings) - len(new), []
    if revision:
        from leakcheck.lint.since import already_there

        old = already_there(new, revision, checker)
        new = _without(new, old)
    hidden, copies = _without(findings, new), find_copies(new)
    new = _without(new, copies)
    fails = any(settings.for_file(finding.path).fails(finding.severity) for finding in new)
    return Report(
        new,
        skipped,
        notices,
        list(named.values()),
        exit_status=2 if any(item.matters for item in skipped) else int(fails),
        in_baseline=in_baseline,
        followed=tuple(merged.evaluations),
        unfollowed=tuple(merged.unfollowed),
        in_revision=len(old),
        hidden=tuple(hidden),
        copies=tuple(copies),
    )


def _without(findings: list[Finding], others: list[Finding]) -> list[Finding]:
    places = {finding.order for finding in others}
    return [finding for finding in findings if finding.order not in places]


def fully_checked(paths: Iterable[str], skipped: list[Skipped]) -> list[str]:
    partial = {item.path for item in skipped if item.matters}
    return [path for path in paths if path not in partial]


def _unused_suppressions(
    results: Mapping[Stages, FileResult], named: Mapping[str, str], settings: SettingsFinder
) -> Iterator[str]:
    used = {suppression for result in results.values() for suppression in result.used}
    unused = (each for path in named for each in results[path,].unused if each not in used)
    for path, cell, line, selector in (each._replace(path=named[each.path]) for each in unused):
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
    new = [finding for finding in findings if not settings.for_file(finding.path).baseline]
    for path, baseline in baselines.items():
        new += baseline.take([finding for finding in findings if settings.for_file(finding.path).baseline == path])
        for entry in baseline.stale(checked):
            file = os.path.relpath(os.path.join(os.path.dirname(path), entry.path))
            if settings.for_file(file).reports(entry.code, file):
                notices.append(f"{file}: stale baseline entry: {entry.code} is gone; `--write-baseline` drops it")
    return sorted(new, key=lambda finding: finding.order)


def write_baseline(path: str, report: Report, selection: Selection, settings: SettingsFinder) -> None:
    checked = {file: settings.for_file(file).selected for file in fully_checked(report.files, report.skipped)}
    Baseline(path, to_rewrite=True).write([*report.findings, *report.copies], checked, selection.covers)
