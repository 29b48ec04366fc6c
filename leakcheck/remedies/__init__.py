"""What must change to end a leak, stated on the graph. `--fix` and the audit are two ways to carry a remedy out."""

from collections.abc import Hashable, Iterator
from enum import StrEnum
from typing import NamedTuple

from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import Operation
from leakcheck.domain.operations import Score
from leakcheck.lint import registry
from leakcheck.lint.engine import Analysis
from leakcheck.lint.finding import Finding


class Kind(StrEnum):
    """A rule names one of these as its `REMEDY`, or a leak as its `remedy`."""

    LEARN_FROM_TRAINING_ROWS = "learn-from-training-rows"
    RESAMPLE_AFTER_SPLIT = "resample-after-split"
    SPLIT_BY_GROUP = "split-by-group"
    SPLIT_BY_TIME = "split-by-time"
    DROP_FEATURE = "drop-feature"
    CHOOSE_ON_INNER_SPLIT = "choose-on-inner-split"

    @property
    def changes_the_experiment(self) -> bool:
        return self not in (Kind.LEARN_FROM_TRAINING_ROWS, Kind.RESAMPLE_AFTER_SPLIT)


class Remedy(NamedTuple):
    finding: Finding
    kind: Kind | None
    """None where the rule names none for this leak."""
    graph: Graph
    cause: Operation | None
    """The operation to change."""
    scores: tuple[Score, ...]
    """Those that the cause reaches."""
    column: Hashable = None
    """The feature to drop, or the entity to split by, where the code names it."""


def remedies(analysis: Analysis, plugins: tuple[str, ...] = ()) -> Iterator[Remedy]:
    """One for each cause of each finding, in an analysis that was recorded. A line in a loop or helper has several."""
    rules = registry.rules(plugins)
    for run, found in analysis.programs:
        for finding, leaks in found.items():
            for cause in dict.fromkeys(leak.cause for leak in leaks):
                own = [leak for leak in leaks if leak.cause is cause]
                name = own[0].remedy if own[0].remedy is not None else getattr(rules[finding.code].module, "REMEDY", "")
                scores = tuple(dict.fromkeys(leak.score for leak in own if leak.score))
                yield Remedy(
                    finding, Kind(name) if name in tuple(Kind) else None, run.graph, cause, scores, own[0].column
                )
