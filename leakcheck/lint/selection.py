"""From the paths that were named to the results of all programs that pass through them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from leakcheck.lint.cache import Stages
from leakcheck.lint.jobs import Checker
from leakcheck.lint.merging import Merged, merge
from leakcheck.settings import SettingsFinder
from leakcheck.workspace import discover, source
from leakcheck.workspace.projects import Projects


class Selection(NamedTuple):
    """What the user asked to have checked."""

    files: dict[str, str]
    """By absolute path, each file's path as it was given."""
    folders: tuple[str, ...] = ()
    contents: Mapping[str, bytes] = {}
    """Stand in for files on disk, by absolute path."""

    def with_content(self, content: bytes) -> Selection:
        return self._replace(contents=dict.fromkeys(self.files, content))

    def covers(self, path: str) -> bool:
        """Whether an absolute path is, or lies in, one of the named folders."""
        return any(os.path.join(path, "").startswith(os.path.join(folder, "")) for folder in self.folders)


def select(paths: Iterable[str], settings: SettingsFinder, content: bytes | None = None) -> Selection:
    """`content` stands in for the file on disk."""
    files: dict[str, str] = {}
    folders = []
    for path in paths:
        governing, is_folder = settings.for_file(path), os.path.isdir(path)
        if not (governing.force_exclude and governing.excludes(path + "/" * is_folder)):
            folders += [os.path.abspath(path)] * is_folder
            for found in _walk(path, settings, source.SUFFIXES) if is_folder else [path]:
                if content is not None or not source.is_plain_markdown(found):
                    files.setdefault(os.path.normpath(os.path.join(settings.cwd, found)), found)
    selection = Selection(files, tuple(folders))
    return selection if content is None else selection.with_content(content)


def _walk(folder: str, settings: SettingsFinder, suffixes: tuple[str, ...]) -> Iterator[str]:
    return discover.walk(folder, lambda found: settings.for_file(found).excludes(found), suffixes)


def findings_in(selection: Selection, checker: Checker) -> Merged:
    """What the programs that pass through the selected files give."""
    checker.check([(path,) for path in selection.files])
    projects = Projects(selection.folders)
    by_project: dict[str | None, list[str]] = {}
    for path in selection.files:
        is_only_text = path in selection.contents and not os.path.exists(path)
        by_project.setdefault(None if is_only_text else projects.root_of(path), []).append(path)
    programs: list[Stages] = [(path,) for path in by_project.pop(None, ())]
    shown = dict(selection.files)
    for root, named in by_project.items():
        assert root is not None
        suffixes = source.SUFFIXES + source.SETTINGS_SUFFIXES
        others = [] if selection.covers(root) else list(_walk(root, checker.settings, suffixes))
        others = [path for path in others if path not in selection.files and projects.root_of(path) == root]
        links = [path for path in others if os.path.islink(path) and os.path.realpath(path) in selection.files]
        shown |= {link: os.path.relpath(link) for link in links}
        programs += _programs_through([*named, *links], others, root, checker)
    checker.save()
    return merge({stages: checker.results[stages] for stages in programs}, shown, checker.settings)


def _programs_through(named: list[str], others: list[str], root: str, checker: Checker) -> list[Stages]:
    cache = checker.cache_for(named[0]) if others else None
    state = cache.state_of(sorted({*named, *others})) if cache else None
    if cache and state and (known := cache.load_programs(root, state, named)) and all(map(checker.cached, known)):
        return known
    from leakcheck.lint.linking import Linker

    programs = Linker(checker, list(dict.fromkeys([*named, *others]))).programs_through(named)
    if cache and state:
        cache.store_programs(root, state, named, programs)
    return programs
