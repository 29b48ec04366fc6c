"""One run of the linter: find the files, check them, and apply the settings to what they give."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from leakcheck.lint import registry
from leakcheck.lint.baseline import Baseline
from leakcheck.lint.finding import FileResult, Finding, Report, Skipped, in_file
from leakcheck.lint.jobs import Checker, Progress, Stages
from leakcheck.lint.linking import Linker
from leakcheck.lint.merging import merge
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import discover
from leakcheck.workspace.projects import Projects


class Selection(NamedTuple):
    """What the user asked to have checked."""

    files: dict[str, str]
    """By absolute path, each file's path as it was given."""
    folders: tuple[str, ...] = ()
    contents: Mapping[str, bytes] = {}
    """Stand in for files on disk, by absolute path."""

    def with_content(self, content: bytes) -> "Selection":
        return self._replace(contents=dict.fromkeys(self.files, content))


def select(paths: Iterable[str], settings: SettingsFinder) -> Selection:
    files: dict[str, str] = {}
    folders = []
    for path in paths:
        governing, is_folder = settings.for_file(path), os.path.isdir(path)
        if not (governing.force_exclude and governing.excludes(path + "/" * is_folder)):
            folders += [os.path.abspath(path)] * is_folder
            for found in _walk(path, settings) if is_folder else [path]:
                files.setdefault(os.path.normpath(os.path.join(settings.cwd, found)), found)
    return Selection(files, tuple(folders))


def _walk(folder: str, settings: SettingsFinder) -> Iterator[str]:
    return discover.walk(folder, lambda found: settings.for_file(found).excludes(found))


def check_programs(selection: Selection, checker: Checker) -> dict[Stages, FileResult]:
    """The result of every program that passes through one of the selected files."""
    checker.check([(path,) for path in selection.files])
    projects = Projects(selection.folders)
    by_project: dict[str | None, list[str]] = {}
    for path in selection.files:
        by_project.setdefault(None if selection.contents else projects.root_of(path), []).append(path)
    programs: list[Stages] = []
    for root, named in by_project.items():
        if root is None:
            programs += [(path,) for path in named]
            continue
        is_whole = any(os.path.join(root, "").startswith(os.path.join(folder, "")) for folder in selection.folders)
        others = [] if is_whole else [path for path in _walk(root, checker.settings) if projects.root_of(path) == root]
        programs += Linker(checker, list(dict.fromkeys([*named, *others]))).programs_through(named)
    checker.save()
    return {stages: checker.results[stages] for stages in programs}


def lint(
    selection: Selection,
    settings: SettingsFinder,
    *,
    cache: bool = False,
    use_baseline: bool = True,
    parallel: bool = False,
    progress: Progress | None = None,
) -> Report:
    named = selection.files
    checker = Checker(settings, selection.contents, cache=cache, parallel=parallel, progress=progress)
    results = check_programs(selection, checker)
    merged = merge(results, named, settings)
    findings = [each for each in merged.findings if settings.for_file(each.path).reports(each.code, each.path)]
    own = (item for stages, result in results.items() if stages[-1] in named for item in result.skipped)
    skipped = [item._replace(path=named[item.path]) for item in dict.fromkeys(own)]
    notices = list(_unused_suppressions(results, named, settings))
    checked = fully_checked(named.values(), skipped)
    new = _not_in_baselines(findings, checked, settings, notices) if use_baseline else findings
    fails = any(settings.for_file(finding.path).fails(finding.severity) for finding in new)
    status = 2 if any(item.matters for item in skipped) else int(fails)
    known = len(findings) - len(new)
    return Report(
        new, skipped, notices, list(named.values()), status, known, tuple(merged.evaluations), tuple(merged.unfollowed)
    )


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
