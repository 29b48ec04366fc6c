"""Mark the calls that the probe watches, in a copy of the code that keeps every line where it was."""

import os
from collections import defaultdict
from collections.abc import Iterator

import libcst as cst

from leakcheck.audit.probe.messages import HOOK, Program, Watch
from leakcheck.flow.trace import Divided, How, Score, Site, Trace, of_type
from leakcheck.lint.engine import Analysis
from leakcheck.workspace.syntax import Unit, line_starts

HAS_STAND_IN = frozenset({"confusion_matrix", "roc_curve", "precision_recall_curve"})


def scoring_site(score: Score) -> Site | None:
    """The call that gives the score's number."""
    if score.how in (How.TABLE, How.CURVE):
        site = score.site if score.metric in HAS_STAND_IN else None
    elif score.how is How.BY_HAND:
        site = score.reduced_at
    else:
        site = score.site if score.how in (How.METRIC, How.METHOD, How.CROSS_VALIDATION, How.SEARCH) else None
    return site if site and isinstance(site.node, cst.Call) else None


def _divisions(score: Score) -> Iterator[Divided]:
    """The calls that decide which rows are scored. With `sample` and `drop`, that is in the training rows' past."""
    trained = score.training.features.history if score.training else frozenset()
    for division in of_type(score.data.history | trained, Divided):
        is_outer = division in score.data.history and any(rows.role for rows in division.parts)
        if division.call and (is_outer or score.held_out in division.parts):
            yield division


class Watches:
    """The watched calls of one version. A repair keeps the order of scores and fits, so their numbers name them."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self._by_node: dict[cst.CSTNode, tuple[Site, Watch]] = {}
        self.scores: dict[str, list[Score]] = defaultdict(list)
        """What the analysis saw at each scoring call, in order."""
        for number, trace in enumerate(analysis.traces):
            self._watch_scores(number, trace)

    def at(self, site: Site, name: str) -> Watch:
        if site.node not in self._by_node:
            self._by_node[site.node] = site, Watch(
                name=name, score="", metric="", divides=False, trains=False, predicts=False, restricted=False,
                postponed=False, divisions=[], trainings=[], predictions=[], restrictions=[], samplers=[],
                is_reached=False, in_folds=False, keeps_predictions=False,
            )  # fmt: skip
        return self._by_node[site.node][1]

    def of(self, score: Score) -> Watch | None:
        site = scoring_site(score)
        return self._by_node[site.node][1] if site and site.node in self._by_node else None

    def _watch_scores(self, number: int, trace: Trace) -> None:
        held_out = [score for score in trace.held_out_scores if scoring_site(score)]
        with_numbers = {score.training for score in held_out if score.how not in (How.TABLE, How.CURVE)}
        wanted = {s for s in held_out if s.how not in (How.TABLE, How.CURVE) or s.training not in with_numbers}
        named = [(f"{number}.{position}", score) for position, score in enumerate(trace.scores) if score in wanted]
        for name, score in named:
            watch = self.at(scoring_site(score) or score.site, f"score {name}")
            watch["metric"], watch["in_folds"] = score.metric, score.on_folds and not score.is_cross_validation
            watch["score"] = (
                "method" if score.how is How.METHOD else "search" if score.how is How.SEARCH
                else "folds" if score.is_cross_validation else "number" if score.how is How.BY_HAND else "metric"
            )  # fmt: skip
        for name, score in named:
            watch = self.at(scoring_site(score) or score.site, name)
            if score.training:
                fit = self.at(score.training.site, f"fit {name}")
                fit["trains"] = True
                watch["trainings"].append(fit["name"])
            if score.prediction and score.how is not How.METHOD:
                prediction = self.at(score.prediction.site, f"prediction {name}")
                prediction["predicts"] = True
                watch["predictions"].append(prediction["name"])
            for position, division in enumerate(_divisions(score)):
                split = self.at(division.site, f"split {name}.{position}")
                split["divides"] = True
                watch["divisions"].append(split["name"])
        known = set(self.scores)
        for score in trace.scores:
            if (seen_by := self.of(score)) and seen_by["name"] not in known:
                self.scores[seen_by["name"]].append(score)

    def program(self, folder: str, arguments: list[str]) -> Program:
        insertions: dict[Unit, list[tuple[Site, int]]] = defaultdict(list)
        for number, (site, _) in enumerate(self._by_node.values()):
            if isinstance(site.node, cst.Call):
                insertions[site.unit].append((site.at(site.node.func), number))
        own = self.analysis.units
        return Program(
            path=os.path.realpath(self.analysis.source.path),
            folder=os.path.realpath(folder),
            arguments=arguments,
            cells=[(unit.cell.number, _with_hooks(unit, insertions.pop(unit, []))) for unit in own],
            modules={os.path.realpath(unit.path): _with_hooks(unit, sites) for unit, sites in insertions.items()},
            sites=[watch for _, watch in self._by_node.values()],
            contests={},
        )


def _with_hooks(unit: Unit, callees: list[tuple[Site, int]]) -> str:
    code, starts = unit.masked.code, line_starts(unit.masked.code)
    pieces = []
    for site, number in callees:
        span = site.span
        start = starts[span.line - 1] + span.column - unit.masked.indent
        end = starts[span.end_line - 1] + span.end_column - unit.masked.indent
        # Of two that start together, the longer one encloses the other.
        pieces += [(start, -end, f"{HOOK}({number}, "), (end, 0, ")")]
    for position, _, text in sorted(pieces, reverse=True):
        code = code[:position] + text + code[position:]
    return code
