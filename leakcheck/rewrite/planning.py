"""Work out the repairs of one program, round by round, and check each round by analysing its result."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from leakcheck.domain.operations import Training
from leakcheck.domain.rows import Overlap, overlap
from leakcheck.errors import Unreadable
from leakcheck.lint import engine
from leakcheck.lint.finding import Finding
from leakcheck.lint.jobs import collect_garbage_if_due
from leakcheck.lint.programs import Workbench
from leakcheck.remedies import Kind, Remedy, remedies
from leakcheck.rewrite import counterparts, experiments, folds, forward, moving, relearning, replay, sampling
from leakcheck.rewrite.draft import Draft, Line
from leakcheck.rewrite.editor import Editor
from leakcheck.rewrite.outline import Outline
from leakcheck.rewrite.record import PYTHON_2, UNFOLLOWED, Decline, Record, require
from leakcheck.rewrite.writer import Writer
from leakcheck.settings import SettingsFinder
from leakcheck.workspace.deep_stack import with_deep_stack
from leakcheck.workspace.files import Files

Strategy = Callable[[Writer, Remedy], None]
Done = list[tuple[Strategy, Remedy]]
Key = tuple[Line, str]
"""A finding's original line, and its code."""
LEARN, RESAMPLE = Kind.LEARN_FROM_TRAINING_ROWS, Kind.RESAMPLE_AFTER_SPLIT
STRATEGIES: dict[Strategy, set[Kind]] = {
    experiments.repair: {kind for kind in Kind if kind.changes_the_experiment},
    counterparts.like_training_part: {LEARN},
    counterparts.from_training_part: {LEARN},
    moving.repair: {LEARN, RESAMPLE},
    folds.repair: {LEARN, RESAMPLE},
    sampling.repair: {RESAMPLE},
    forward.repair: {LEARN},
    replay.repair: {LEARN},
    replay.name_first: {LEARN},
    relearning.allow_unseen: {LEARN},
}
"""In the order in which they are tried. In one round, only one of them touches a data set."""
MAX_ROUNDS = 24
MAX_TRIES = 3
"""A step that has moved behind one split may have to move behind the next."""
COMPARISONS = "LC304"
"""It comes and goes as test sets become the same rows, or stop being so."""


class Plan(NamedTuple):
    draft: Draft
    repaired: list[Finding]
    declined: dict[Finding, str]
    read: frozenset[str]
    """The files on whose earlier edits it depends."""


class Reading:
    """One analysis of a draft."""

    def __init__(self, stages: Sequence[str], bench: Workbench, draft: Draft) -> None:
        self.draft, self.files = draft, bench.files
        self.programs, self.result = engine.analyse(bench, stages, record=True)
        self.remedies = list(remedies(engine.Analysis(self.programs, self.result), bench.options.plugins))
        self.keys = {key for remedy in self.remedies for key in self.keys_of(remedy)}
        self.outline = cache(lambda path: Outline(path, bench.files.file(path).cells))
        self.record = cache(lambda graph: Record(graph, bench.catalog, self.programs[0].run.graph))

    def keys_of(self, remedy: Remedy) -> set[Key]:
        finding = remedy.finding
        return {(line, finding.code) for line in self.draft.origins((finding.path, finding.cell, finding.line))}

    def scores(self, *, after_steps: bool = False) -> Counter[Hashable]:
        """Those that were followed to their training, or only those of hold-outs whose features were learned."""
        every = (score for judged in self.programs for score in judged.run.graph.held_out_scores if score.is_explicit)
        return Counter(
            {
                score.site: (score.how, score.metric)
                for score in every
                if score.training
                and not (after_steps and (score.on_folds or not score.training.features.node.is_learned))
            }.values()
        )


def objection(before: Reading, after: Reading, *, changes_the_experiment: bool) -> str | None:
    """Why an edit must not be written, if the analysis of its result shows a reason."""
    for path in after.draft.changed_since(before.draft):
        if after.outline(path).faults > before.outline(path).faults:
            return "the edited code would not parse, or would break marimo's rules for names"
    for remedy in after.remedies:
        if remedy.finding.code != COMPARISONS and before.keys.isdisjoint(after.keys_of(remedy)):
            return f"the edit would bring in a new {remedy.finding.code}"
    old, new = (sum(len(outcome.unfollowed) for outcome in each.result.outcomes) for each in (before, after))
    if new > old or before.scores() - after.scores():
        return "a score would be lost, or could no longer be followed"
    others = [{r.finding.code for r in each.remedies if r.kind not in (LEARN, RESAMPLE)} for each in (before, after)]
    if not changes_the_experiment and (hidden := others[0] - others[1] - {COMPARISONS}):
        return f"the edit would hide {min(hidden)}"
    if not changes_the_experiment and before.scores(after_steps=True) - after.scores(after_steps=True):
        return "a model would lose the steps before it"
    return None


def _add(reasons: dict[Key, str], key: Key, reason: str) -> None:
    """Each way of repairing a finding has its own obstacle. The first two are told."""
    known = reasons.setdefault(key, reason)
    if reason not in known and "; " not in known and reason != UNFOLLOWED:
        reasons[key] = reason if known == UNFOLLOWED else f"{known}; {reason}"


class Planner:
    def __init__(
        self, stages: Sequence[str], settings: SettingsFinder, contents: Mapping[str, bytes], unsafe: bool
    ) -> None:
        self.stages, self.settings, self.contents, self.unsafe = stages, settings, contents, unsafe
        self.reasons: dict[Key, str] = {}
        self.touched: set[Key] = set()
        self._tries: Counter[tuple[Strategy, Key]] = Counter()
        self._written: dict[Hashable, str] = {}

    def read(self, draft: Draft, files: Files) -> Reading:
        collect_garbage_if_due()
        return Reading(self.stages, Workbench(self.settings.for_file(self.stages[-1]).options, files), draft)

    def run(self, reading: Reading, wanted: set[Key]) -> Reading:
        self.touched, self._tries, self._written = set(), Counter(), {}
        reasons, settled = dict[Key, str](), set[Key]()
        for _ in range(MAX_ROUNDS):
            count = self._tries.total()
            pending = [each for each in reading.remedies if each.cause and wanted & reading.keys_of(each)]
            after = self._round(reading, sorted(pending, key=lambda each: require(each.cause).order), reasons)
            # What stands in the way once a finding's own code is edited says less to its author.
            self.reasons |= {key: reason for key, reason in reasons.items() if key not in settled}
            settled |= self.touched & reasons.keys()
            if after:
                reading, reasons = after, {}
            elif self._tries.total() == count:
                break
        return reading

    def _round(self, reading: Reading, pending: list[Remedy], reasons: dict[Key, str]) -> Reading | None:
        """If the edits fail the check together, half of them are tried."""
        editor = Editor(reading.outline)
        if not (done := self._propose(reading, editor, pending, reasons)):
            return None
        tried = [(strategy, key) for strategy, remedy in done for key in reading.keys_of(remedy)]
        try:
            draft = reading.draft.applied(editor.finished(), reading.files.read)
            after = self.read(draft, reading.files.with_edits(draft.changed_since(reading.draft)))
            problem = objection(reading, after, changes_the_experiment=experiments.repair in dict(done))
        except Unreadable as error:
            problem = str(error)
        if not problem:
            self.touched.update(key for _, key in tried)
            self._written |= {key: name for key, name in editor.memo.items() if isinstance(name, str)}
            self._tries.update(tried)
            return after
        if len(lines := list(dict.fromkeys(remedy.finding.order for _, remedy in done))) > 1:
            return self._round(reading, [r for _, r in done if r.finding.order in lines[: len(lines) // 2]], reasons)
        for strategy, key in tried:
            self._tries[strategy, key] = MAX_TRIES
            _add(reasons, key, problem)
        return None

    def _propose(self, reading: Reading, editor: Editor, pending: list[Remedy], reasons: dict[Key, str]) -> Done:
        done, busy, causes = Done(), dict[Hashable, Strategy](), {each.cause for each in pending if each.cause}
        shared = editor, causes, self.stages, self._written, self.unsafe
        writers = {graph: Writer(reading.record(graph), *shared) for graph in {each.graph for each in pending}}
        # The first fit decides whether the split is brought forward for all, or their preparation is replayed.
        rank = {strategy: n for n, strategy in enumerate(STRATEGIES)}
        rank[replay.repair] = rank.get(forward.repair, 0)
        for remedy, strategy in sorted(product(pending, STRATEGIES), key=lambda pair: rank[pair[1]]):
            data, keys = [each for score in remedy.scores for each in score.rows.sources], reading.keys_of(remedy)
            is_free = all(busy.get(each, strategy) is strategy for each in data)
            is_spent = any(self._tries[strategy, key] >= MAX_TRIES for key in keys)
            if remedy.kind not in STRATEGIES[strategy] or is_spent or not is_free:
                continue
            count, editor.causes = len(editor.edits), [require(remedy.cause).site]
            try:
                with editor.attempt():
                    require(not require(remedy.cause).site.unit.masked.is_python_2, PYTHON_2)
                    strategy(writers[remedy.graph], remedy)
                    for path in {edit.path for edit in islice(reversed(editor.edits), len(editor.edits) - count)}:
                        require(self._may_edit(path), f"it needs an edit in {os.path.basename(path)}")
            except Decline as declined:
                for key in keys if str(declined) and strategy is not moving.repair else ():
                    _add(reasons, key, str(declined))
            if len(editor.edits) > count:
                done.append((strategy, remedy))
                busy |= dict.fromkeys(data, strategy)
        return done

    def _may_edit(self, path: str) -> bool:
        is_foreign = self.settings.for_file(path).excludes(path) or "site-packages" in path.split(os.sep)
        return path in self.contents if self.contents else path in self.stages or not is_foreign

    def _obstacle(self, reading: Reading, remedy: Remedy) -> str | None:
        if any(each.matters for each in reading.result.skipped):
            return "part of the program could not be read"
        is_barred = remedy.kind and remedy.kind.changes_the_experiment and not self.unsafe
        return "the repair changes the experiment, and needs `--unsafe-fixes`" if is_barred else None

    def plan(self, draft: Draft, is_wanted: Callable[[Finding], bool]) -> Plan:
        first = self.read(draft, Files({**self.contents, **draft.edited}))
        findings, wanted = dict[Key, Finding](), set[Key]()
        for remedy in first.remedies:
            for key in first.keys_of(remedy):
                if is_wanted(finding := remedy.finding._replace(line=key[0][2])):
                    obstacle = self._obstacle(first, remedy)
                    findings[key], self.reasons[key] = finding, obstacle or "no edit is known that ends it here"
                    wanted |= set() if obstacle else {key}
        last = self.run(first, wanted)
        for remedy in (each for each in last.remedies if not isinstance(each.cause, Training)):
            if any(each.training and overlap(each.training.rows, each.rows) is Overlap.YES for each in remedy.scores):
                self.reasons |= dict.fromkeys(
                    last.keys_of(remedy) & wanted, "a model is scored on rows it was fitted on"
                )
        # An edit is kept only if it ends a finding. One that mends some of its scores would only confuse.
        while unended := wanted & self.touched & last.keys:
            wanted -= unended
            last = self.run(first, wanted)
        declined = {finding: self.reasons[key] for key, finding in findings.items() if key in last.keys}
        repaired = [each for key, each in findings.items() if key not in last.keys]
        return Plan(last.draft, repaired, declined, frozenset(first.files.asked))


def plan(
    stages: Sequence[str],
    settings: SettingsFinder,
    *,
    unsafe: bool = False,
    wanted: Callable[[Finding], bool] = lambda finding: True,
    draft: Draft | None = None,
    contents: Mapping[str, bytes] = {},
) -> Plan:
    """`stages` are absolute paths. `draft` has earlier programs' edits, and `contents` stand in for files on disk.

    The findings that `wanted` is asked about, and those of the result, are at their places before any edit.
    """
    return with_deep_stack(lambda: Planner(stages, settings, contents, unsafe).plan(draft or Draft(), wanted))
