"""Work out the repairs of one program, round by round, and check each round by analysing its result."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from leakcheck.domain.graph import Graph
from leakcheck.domain.operations import Learning, Training
from leakcheck.domain.rows import sources
from leakcheck.errors import Unreadable
from leakcheck.lint import engine
from leakcheck.lint.finding import Finding
from leakcheck.lint.programs import Workbench
from leakcheck.remedies import Kind, Remedy, remedies
from leakcheck.rewrite import counterparts, experiments, folds, forward, moving, sampling
from leakcheck.rewrite.draft import Draft, Line
from leakcheck.rewrite.editor import Editor
from leakcheck.rewrite.record import Decline, Record
from leakcheck.rewrite.writer import Writer
from leakcheck.settings import SettingsFinder
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.files import Files

Strategy = Callable[[Writer, Remedy], None]
Key = tuple[Line, str]
"""A finding's original line, and its code."""
LEARN, RESAMPLE = Kind.LEARN_FROM_TRAINING_ROWS, Kind.RESAMPLE_AFTER_SPLIT
STRATEGIES: list[tuple[Strategy, set[Kind]]] = [
    (experiments.repair, {kind for kind in Kind if kind.changes_the_experiment}),
    (counterparts.repair, {LEARN}),
    (moving.move, {LEARN, RESAMPLE}),
    (folds.repair, {LEARN, RESAMPLE}),
    (sampling.repair, {RESAMPLE}),
    (forward.repair, {LEARN}),
    (moving.repeat, {LEARN, RESAMPLE}),
]
"""In the order in which they are tried. In one round, only one of them touches a data set."""
MAX_ROUNDS = 12
COMPARISONS = "LC304"
"""It comes and goes as test sets become the same rows, or stop being so."""


class Plan(NamedTuple):
    draft: Draft
    repaired: list[Finding]
    declined: dict[Finding, str]


class Reading:
    """One analysis of a draft."""

    def __init__(self, stages: Sequence[str], bench: Workbench, draft: Draft) -> None:
        self.draft, self.files = draft, bench.files
        self.analysis = engine.analyse(bench, stages, record=True)
        self.remedies = list(remedies(self.analysis, bench.options.plugins))
        self.keys = {key for remedy in self.remedies for key in self.keys_of(remedy.finding)}
        self._bench, self._records = bench, dict[Graph, Record]()

    def keys_of(self, finding: Finding) -> set[Key]:
        return {(line, finding.code) for line in self.draft.origins((finding.path, finding.cell, finding.line))}

    def record(self, graph: Graph) -> Record:
        if graph not in self._records:
            self._records[graph] = Record(graph, self._bench.catalog, self.analysis.programs[0].run.graph)
        return self._records[graph]

    def open(self, wanted: Iterable[Key]) -> list[Remedy]:
        keys = set(wanted)
        found = (each for each in self.remedies if each.cause and not keys.isdisjoint(self.keys_of(each.finding)))
        return sorted(found, key=lambda each: each.cause.order if each.cause else 0)

    def leaks(self) -> int:
        return sum(len(each.scores) or 1 for each in self.remedies if each.finding.code != COMPARISONS)


def objection(before: Reading, after: Reading, *, changes_the_experiment: bool) -> str | None:
    """Why an edit must not be written, if the analysis of its result shows a reason."""
    old, new = before.analysis.result, after.analysis.result
    if len(new.skipped) > len(old.skipped):
        return "the edited code would not parse"
    for remedy in after.remedies:
        if remedy.finding.code != COMPARISONS and before.keys.isdisjoint(after.keys_of(remedy.finding)):
            return f"the edit would bring in a new {remedy.finding.code}"
    if sum(len(each.unfollowed) for each in new.outcomes) > sum(len(each.unfollowed) for each in old.outcomes):
        return "leakcheck could not follow the edited code"
    if _scores(before) - _scores(after):
        return "a score would be lost, or could no longer be followed"
    if changes_the_experiment:
        return None
    others = [{r.finding.code for r in each.remedies if r.kind not in (LEARN, RESAMPLE)} for each in (before, after)]
    if hidden := others[0] - others[1] - {COMPARISONS}:
        return f"the edit would hide {min(hidden)}"
    return "a model would lose a step, or leakcheck would lose sight of it" if _steps(before) - _steps(after) else None


def _scores(reading: Reading) -> Counter[Hashable]:
    graphs = [judged.run.graph for judged in reading.analysis.programs]
    scores = {
        s.site: s for graph in graphs for s in graph.scores if s.held_out is not None and s.training and s.is_explicit
    }
    return Counter((score.how, score.metric) for score in scores.values())


def _steps(reading: Reading) -> Counter[Hashable]:
    """How many things are learned on the way to each model that is fitted outside cross-validation."""
    found: Counter[Hashable] = Counter()
    for judged in reading.analysis.programs:
        graph = judged.run.graph
        for score in graph.held_out_scores:
            if score.training and not score.is_cross_validation and score.training.features.node.is_learned:
                found[score.how, score.metric] += 1
    return found


class Planner:
    def __init__(
        self,
        stages: Sequence[str],
        settings: SettingsFinder,
        contents: Mapping[str, bytes],
        may_edit: Callable[[str], bool],
    ) -> None:
        self.stages, self.contents, self.may_edit = stages, contents, may_edit
        self.options = settings.for_file(stages[-1]).options
        self.reasons: dict[Key, str] = {}
        self.touched: set[Key] = set()
        self._latest: dict[Key, str] = {}

    def read(self, draft: Draft) -> Reading:
        return Reading(self.stages, Workbench(self.options, Files({**self.contents, **draft.edited})), draft)

    def _decline(self, reading: Reading, remedy: Remedy, reason: str) -> None:
        for key in reading.keys_of(remedy.finding) if reason else ():
            self._latest.setdefault(key, reason)
        self.reasons |= self._latest

    def run(self, reading: Reading, wanted: set[Key]) -> Reading:
        refused: set[tuple[Strategy, Key]] = set()
        self.touched = set()
        for _ in range(MAX_ROUNDS):
            count = len(refused)
            after = self._round(reading, reading.open(wanted), refused)
            if after is None and len(refused) == count:
                break
            if after:
                reading, self._latest = after, {}
        return reading

    def _round(self, reading: Reading, pending: list[Remedy], refused: set[tuple[Strategy, Key]]) -> Reading | None:
        """If the edits fail the check together, half of them are tried."""
        editor, done = self._propose(reading, pending, refused)
        if not done:
            return None
        try:
            after = self.read(reading.draft.applied(editor.finished(), reading.files.read))
            is_unsafe = any(strategy is experiments.repair for strategy, _ in done)
            problem = objection(reading, after, changes_the_experiment=is_unsafe)
            if (
                not problem
                and after.leaks() >= reading.leaks()
                and after.keys >= reading.keys
                and not self._has_moved(done)
            ):
                problem = "the edit would not end the leak"
        except Unreadable as error:
            problem = str(error)
        if not problem:
            self.touched.update(*(reading.keys_of(remedy.finding) for _, remedy in done))
            return after
        if len(sites := list(dict.fromkeys(remedy.finding[3:6] for _, remedy in done))) > 1:
            half = sites[: len(sites) // 2]
            return self._round(reading, [remedy for _, remedy in done if remedy.finding[3:6] in half], refused)
        for strategy, remedy in done:
            refused |= {(strategy, key) for key in reading.keys_of(remedy.finding)}
            self._decline(reading, remedy, problem)
            if os.environ.get("FIXTRACE"):
                print(
                    "REFUSED",
                    strategy.__module__,
                    problem,
                    "".join(reading.draft.applied(editor.all, reading.files.read).patch()),
                )
        return None

    def _has_moved(self, done: list[tuple[Strategy, Remedy]]) -> bool:
        """A step that has moved behind one split may still come before the next."""
        return any(strategy is moving.move for strategy, _ in done)

    def _propose(
        self, reading: Reading, pending: list[Remedy], refused: set[tuple[Strategy, Key]]
    ) -> tuple[Editor, list[tuple[Strategy, Remedy]]]:
        editor, done, busy = Editor(reading.files), [], dict[Hashable, Strategy]()
        causes = {each.cause for each in pending if each.cause}
        graphs = dict.fromkeys(each.graph for each in pending)
        writers = {graph: Writer(reading.record(graph), editor, causes, frozenset(self.stages)) for graph in graphs}
        for strategy, kinds in STRATEGIES:
            for remedy in (each for each in pending if each.kind in kinds):
                data = [each for score in remedy.scores for each in sources(score.rows)]
                if any(busy.get(each, strategy) is not strategy for each in data) or any(
                    (strategy, key) in refused for key in reading.keys_of(remedy.finding)
                ):
                    continue
                count = len(editor.edits)
                try:
                    with editor.attempt(remedy.cause and remedy.cause.site):
                        strategy(writers[remedy.graph], remedy)
                        if not all(self.may_edit(edit.path) for edit in list(editor.edits)[count:]):
                            raise Decline("it needs an edit in a file that leakcheck is not to change")
                except Decline as declined:
                    if os.environ.get("FIXTRACE"):
                        print(
                            "  declined",
                            strategy.__module__,
                            strategy.__name__,
                            remedy.finding[:6:5],
                            remedy.finding.cell,
                            declined,
                        )
                    self._decline(reading, remedy, str(declined) * (strategy is not moving.move))
                    continue
                if len(editor.edits) > count:
                    done.append((strategy, remedy))
                    busy |= dict.fromkeys(data, strategy)
        return editor, done


def plan(
    stages: Sequence[str],
    settings: SettingsFinder,
    *,
    unsafe: bool = False,
    wanted: Callable[[Finding], bool] = lambda finding: True,
    draft: Draft = Draft(),  # noqa: B008
    contents: Mapping[str, bytes] = {},
) -> Plan:
    """`stages` are absolute paths. `draft` has earlier programs' edits, and `contents` stand in for files on disk.

    The findings that `wanted` is asked about, and those of the result, are at their places before any edit.
    """

    def may_edit(path: str) -> bool:
        is_foreign = settings.for_file(path).excludes(path) or "site-packages" in path.split(os.sep)
        return path in contents if contents else path in stages or not is_foreign

    return with_deep_stack(lambda: _plan(Planner(stages, settings, contents, may_edit), draft, unsafe, wanted))


def _plan(planner: Planner, draft: Draft, unsafe: bool, is_wanted: Callable[[Finding], bool]) -> Plan:
    first = planner.read(draft)
    findings: dict[Key, Finding] = {}
    reasons, is_unread = planner.reasons, any(each.matters for each in first.analysis.result.skipped)
    wanted: set[Key] = set()
    for remedy in first.remedies:
        for key in first.keys_of(remedy.finding):
            finding = remedy.finding._replace(line=key[0][2])
            if is_wanted(finding):
                findings[key] = finding
                if is_unread or remedy.kind is None or remedy.cause is None:
                    reasons[key] = (
                        "part of the program could not be read" if is_unread else "its rule names no remedy for it"
                    )
                elif remedy.kind.changes_the_experiment and not unsafe:
                    reasons[key] = "the repair changes the experiment, and needs `--unsafe-fixes`"
                else:
                    wanted.add(key)
    last = planner.run(first, wanted)
    # An edit is kept only if it ends a finding. One that mends some of its scores would only confuse.
    while planner.touched & last.keys and (ended := wanted - last.keys) != wanted:
        wanted = ended
        last = planner.run(first, wanted)
    repaired = [finding for key, finding in findings.items() if key not in last.keys]
    declined = {
        finding: reasons.get(key, "no repair is known for code of this shape")
        for key, finding in findings.items()
        if key in last.keys
    }
    return Plan(last.draft, repaired, declined)
