"""Plan many programs' repairs at once, with the result that planning them one after another gives."""

import os
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from leakcheck.errors import Unreadable
from leakcheck.lint.cache import Stages
from leakcheck.lint.finding import Finding
from leakcheck.lint.jobs import WORKER_DIED, import_all, worker_count
from leakcheck.rewrite.draft import Draft
from leakcheck.rewrite.planning import Plan, plan
from leakcheck.settings import SettingsFinder

GROUPS_PER_WORKER = 2
Programs = dict[Stages, dict[object, Finding]]
"""By their stages, the findings to repair in each."""


class Attempt(NamedTuple):
    given: Draft
    """The earlier edits of the files that it read. The plan holds wherever these are the same."""
    plan: Plan


def identity(finding: Finding) -> tuple[object, ...]:
    return os.path.abspath(finding.path), *finding.order[1:]


def _is_among(findings: Container[object], finding: Finding) -> bool:
    return identity(finding) in findings


class Scheduler(NamedTuple):
    programs: Programs
    settings: SettingsFinder
    contents: Mapping[str, bytes]
    unsafe: bool

    def plans(self) -> Iterator[tuple[Stages, Plan | Exception]]:
        """In the programs' order. Each draft has only the files that its program changes, on top of those before."""
        ahead, draft = dict(self._in_workers()), Draft()
        for stages in self.programs:
            attempt = ahead.get(stages)
            try:
                if stages in ahead and attempt is None:
                    raise Unreadable(WORKER_DIED)
                if attempt is None or attempt.given != draft.only(attempt.plan.read):
                    attempt = self._attempt(stages, draft)
            except Exception as error:
                yield stages, error
            else:
                draft = draft.updated(attempt.plan.draft)
                yield stages, attempt.plan

    def _attempt(self, stages: Stages, draft: Draft) -> Attempt:
        wanted = partial(_is_among, self.programs[stages])
        planned = plan(stages, self.settings, unsafe=self.unsafe, wanted=wanted, draft=draft, contents=self.contents)
        own = planned.draft.only(planned.draft.changed_since(draft))
        return Attempt(draft.only(planned.read), planned._replace(draft=own))

    def _in_workers(self) -> Iterator[tuple[Stages, Attempt | None]]:
        """None for the programs of a worker that died."""
        groups = self._groups()
        if (count := worker_count(len(groups), GROUPS_PER_WORKER)) < 2:
            return
        from leakcheck.lint.workers import map_in_processes

        import_all(self.settings.for_file(groups[0][0][-1]).options)
        for group, attempts in map_in_processes(self._attempt_group, groups, count):
            yield from dict.fromkeys(group).items() if attempts is None else attempts.items()

    def _attempt_group(self, group: Sequence[Stages]) -> dict[Stages, Attempt]:
        draft, attempts = Draft(), {}
        for stages in group:
            with suppress(Exception):  # the parent meets it again, and tells it
                attempts[stages] = self._attempt(stages, draft)
                draft = draft.updated(attempts[stages].plan.draft)
        return attempts

    def _groups(self) -> list[list[Stages]]:
        """The programs whose leaks share a file. Those with most findings come first, since they take longest."""
        sharing: dict[str, set[Stages]] = {}
        files = {
            stages: {*stages, *(os.path.abspath(path) for each in own.values() for path in each.paths)}
            for stages, own in self.programs.items()
        }
        for stages, paths in files.items():
            for path in paths:
                sharing.setdefault(path, set()).add(stages)
        order, groups = {stages: number for number, stages in enumerate(self.programs)}, []
        for first in self.programs:
            found, pending = set(), [first] * (first in files)
            for stages in pending:
                found.add(stages)
                pending += (other for path in files.pop(stages, ()) for other in sharing.pop(path, ()))
            groups += [sorted(found, key=order.__getitem__)] * bool(found)
        return sorted(groups, key=lambda group: -sum(len(self.programs[stages]) for stages in group))
