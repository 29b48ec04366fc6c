"""From the remedies, which are stated on the graph, to the repairs that the probe carries out while the code runs."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Literal

import libcst as cst

from leakcheck.audit.marking import Marks
from leakcheck.audit.probe.messages import Entry, Form, Repair, Way
from leakcheck.domain.graph import Graph
from leakcheck.domain.lineage import Operation, ancestors, joined, loops_in, signals
from leakcheck.domain.models import Kind as ModelKind
from leakcheck.domain.operations import (
    Choice,
    Comparison,
    Division,
    How,
    Learning,
    Resampling,
    Score,
    Shift,
    Shuffle,
    Training,
)
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import Scalar
from leakcheck.lint.decisions import varies_the_split
from leakcheck.lint.preparation import Reach, reach
from leakcheck.lint.queries import evidence_for, features_of
from leakcheck.remedies import Kind, Remedy
from leakcheck.workspace.syntax import Site

FOLD_SCORERS = frozenset({"cross_val_score", "cross_validate", "fit"})
MEANS = frozenset({"mean", "nanmean", "average", "fmean"})


def _callee(site: Site) -> str:
    function = site.node.func if isinstance(site.node, cst.Call) else None
    name = function.attr if isinstance(function, cst.Attribute) else function
    return name.value if isinstance(name, cst.Name) else ""


def _is_division(site: Site) -> bool:
    return isinstance(site.node, cst.BinaryOperation) and isinstance(site.node.operator, cst.Divide)


def _arguments(site: Site) -> list[cst.BaseExpression]:
    return [argument.value for argument in site.node.args] if isinstance(site.node, cst.Call) else []


def _is_root(site: Site) -> bool:
    match site.node:
        case cst.BinaryOperation(operator=cst.Power(), right=cst.Float(value=value)):
            return float(value) == 0.5
    return _callee(site) == "sqrt"


class Planner:
    """Numbers the scores of one program's graph, and states each remedy in terms of them."""

    def __init__(self, graph: Graph, marks: Marks, time: Iterable[str], groups: Iterable[str]) -> None:
        self.graph, self.marks, self.time, self.groups = graph, marks, list(time), list(groups)
        self.entries: list[Entry] = []
        self._numbers: dict[Score, int] = {}
        self._numeric = {use.site for use in graph.uses if type(use.value) in (Scalar, Table)}
        self._averaged = self._find_averaged()
        numeric = {
            s.training
            for s in graph.held_out_scores
            if s.how not in (How.TABLE, How.CURVE, How.LOGGED) and self._how(s)
        }
        contested = {score for choice in graph.choices for score in choice.scores}
        known: dict[Hashable, int] = {}
        for score in graph.scores:
            is_stand_in = score.how in (How.TABLE, How.CURVE, How.LOGGED, How.TAIL)
            is_spare = is_stand_in and score.training in numeric
            if (how := self._how(score)) and (not is_spare or (score in contested and score.how is How.CURVE)):
                site, calls = self._place(score)
                number = self._numbers[score] = known.setdefault((site, calls), len(self.entries))
                self.entries[number:] = self.entries[number:] or [self._entry(score, how, site, calls)]
                self._add(self.entries[number], score)
        for prediction in graph.predictions:
            marks.number(prediction.site, "predicts")
        for table in (use.value for use in graph.uses if type(use.value) is Table):
            for comparison in signals(table.node, Comparison):
                marks.number(comparison.site, "compares")

    def _find_averaged(self) -> set[Score]:
        """The scores whose mean the code takes after their loop."""
        return {
            score
            for use in self.graph.uses
            if _callee(use.site) in MEANS or _is_division(use.site)
            for score in signals(use.value.node, Score)
            if score.training and not set(score.training.when.loops) & set(score.when.loops) <= set(use.when.loops)
        }

    def _how(self, score: Score) -> Form | None:
        if score.how in (How.CROSS_VALIDATION, How.FOLD_TABLE, How.SEARCH):
            return "folds" if _callee(score.site) in FOLD_SCORERS else None
        if score.how in (How.LOGGED, How.TAIL):
            return "logged" if score.model and score.model.final.kind is ModelKind.NETWORK else None
        if score.how in (How.TABLE, How.CURVE):
            return "metric"
        if score.how is How.METRIC:
            is_tensor = score.prediction and not _callee(score.prediction.site).startswith(("predict", "decision"))
            is_loss = is_tensor and score.higher_is_better is False and not score.metric.endswith("_error")
            return (
                "by hand"
                if is_loss or (score.data.grain is Grain.BATCH and score.data.loop in score.when.loops)
                else "metric"
            )
        return "method" if score.how is How.METHOD else "by hand" if score.how is How.BY_HAND else None

    def _place(self, score: Score) -> tuple[Site, tuple[Site, ...]]:
        """A function of the user's that is given predictions and returns a number is a metric like any other."""
        calls, made = score.when.calls, score.prediction.when.calls if score.prediction else score.when.calls
        for depth, call in enumerate(calls if score.how is How.BY_HAND else ()):
            if call not in made and call in self._numeric and isinstance(call.node, cst.Call):
                return call, calls[:depth]
        if score.how is How.BY_HAND and not isinstance(score.site.node, cst.Call):
            uses = (use for use in self.graph.uses if _is_division(use.site) and score in use.value.node.signals)
            if share := next((use for use in uses if len(use.when.loops) < len(score.when.loops)), None):
                return share.site, share.when.calls
        return score.site, calls

    def _entry(self, score: Score, how: Form, site: Site, calls: tuple[Site, ...]) -> Entry:
        path = [(call.unit.path, call.unit.cell.number, call.span.line, call.span.end_line) for call in calls]
        is_counted = _is_division(site) and site != score.site
        if is_counted:
            self.marks.number(score.site, "counts")
        own_name = _callee(site) if site != score.site and not is_counted else "score"
        return Entry(
            site=self.marks.number(site),
            calls=path,
            how="counted" if is_counted else how,
            metric=own_name if score.how is How.BY_HAND else score.metric,
            model=score.training.model.final.label if score.training else "",
            higher_is_better=score.higher_is_better,
            is_held_out=False,
            may_be_training=False,
            is_averaged=False,
            is_ordered=False,
            divisions=[],
            contest=None,
            is_table=score.how in (How.TABLE, How.CURVE) or score.metric == "classification_report",
            roots=self._roots(score),
            is_silent=False,
            varies_split=False,
            steers=False,
            decides=False,
        )

    def _roots(self, score: Score) -> Literal["", "too", "only"]:
        if score.how is not How.METRIC or not score.metric.startswith("mean_squared"):
            return ""
        uses = (use for use in self.graph.uses if _is_root(use.site) and use.when.loops == score.when.loops)
        roots = [use.site for use in uses if score in use.value.node.signals]
        is_direct = any(score.site.node in (*each.node.children, *_arguments(each)) for each in roots)
        return "only" if is_direct else "too" if roots else ""

    def _add(self, entry: Entry, score: Score) -> None:
        if score.held_out is None:
            entry["may_be_training"] = True
            return
        entry["is_held_out"] = True
        entry["is_averaged"] |= (score.on_folds and not score.is_cross_validation) or score in self._averaged
        division = score.division
        entry["is_ordered"] |= bool(evidence_for(self.graph, score.rows, of_groups=False)) and not (
            division and division.at_random
        )
        entry["divisions"] += [number for number in self._divisions(score) if number not in entry["divisions"]]
        if score.prediction and score.on_folds and not set(score.prediction.when.loops) <= set(score.when.loops):
            self.marks.number(score.prediction.site, "pools")
            entry["is_averaged"] = score in self._averaged

    def _divisions(self, score: Score) -> Iterator[int]:
        """The calls that decide which rows are scored. With `sample` and `drop`, that is in the training rows' past."""
        history, last = joined(score.data.history, features_of(score).history), score.division
        own = ancestors(score.data.history, Division)
        for division in ancestors(history, Division, score.when.condition):
            is_outer = division in own and any(rows.role for rows in division.parts)
            if division.call and (is_outer or score.held_out in division.parts):
                last = division if score.held_out in division.parts else last
                yield self.marks.number(division.site, "divides")
        if last and not last.call:
            shuffles = ancestors(last.data.history, Shuffle)[-1:] or ancestors(score.data.history, Shuffle)[-1:]
            yield self.marks.number(shuffles[0].site, "shuffles") if shuffles else self.marks.number(last.site)

    def repair(self, number: int, remedy: Remedy, columns: list[str]) -> Repair:
        """`columns` are those that the finding names."""
        cause, scores = remedy.cause, list(remedy.scores) if remedy.graph is self.graph else []
        sites = [self.marks.number(cause.site)] if cause else []
        fits = [self.marks.number(s.training.site) for s in scores if s.training and _is_fit(s.training)]
        repair = Repair(finding=number, way="none", sites=sites, fits=fits, entries=[], columns=columns, column=None)
        if scores and cause is not None:
            scores = self._choose_way(repair, remedy.kind, cause, scores)
        # A table or a set of predictions gives no number, but the same model's other scores do.
        silent = {(score.training, score.held_out) for score in scores if score not in self._numbers}
        scores += [score for score in self._numbers if score.training and (score.training, score.held_out) in silent]
        repair["entries"] = sorted({self._numbers[s] for s in scores if s in self._numbers and s.held_out is not None})
        repair["columns"] = list(dict.fromkeys(repair["columns"]))
        return repair

    def _choose_way(self, repair: Repair, kind: Kind | None, cause: Operation, scores: list[Score]) -> list[Score]:
        """Gives the scores that the repair bears on."""
        if kind is None:
            if isinstance(cause, Training) and cause.is_warm and scores[0].on_folds:
                repair["way"] = "restart"
        elif kind is Kind.LEARN_FROM_TRAINING_ROWS:
            repair["way"] = "restrict"
            for score in (s for s in scores if isinstance(cause, Learning) and _on_held_out(cause.data, s)):
                for twin in ancestors(features_of(score).node, Learning):
                    self.marks.number(twin.site, "twin")
        elif isinstance(cause, Resampling):
            repair["way"] = (
                "spare" if _on_held_out(cause.data, scores[0]) else "postpone" if cause.sampler else "redraw"
            )
            self.marks.number(cause.site, "copies")
        elif kind in (Kind.SPLIT_BY_GROUP, Kind.SPLIT_BY_TIME):
            way = repair["way"] = "group" if kind is Kind.SPLIT_BY_GROUP else "time"
            repair["columns"] = [*(self.groups if way == "group" else self.time), *repair["columns"]]
            repair["sites"] = [site for score in scores for site in self._regrouped(score, repair["way"])]
        elif kind is Kind.DROP_FEATURE:
            trainings = {score.training for score in scores}
            scores = [score for score in self.graph.scores if score.training in trainings]
            self._drop_feature(repair, cause, scores)
        elif isinstance(cause, Score):
            repair["way"], repair["sites"] = "luck", []
            return [score for score in self.graph.held_out_scores if score.held_out is cause.held_out]
        elif isinstance(cause, Training) and not cause.watched:
            repair["way"], repair["fits"] = "nest", [self.marks.number(s.training.site) for s in scores if s.training]
        elif isinstance(cause, Training | Choice):
            scores = self._contest(cause) if isinstance(cause, Choice) else scores
            is_among_splits = isinstance(cause, Choice) and _is_among_splits(cause)
            splits = [s.division for s in scores if s.division and not s.on_folds and not is_among_splits]
            repair["way"] = "average" if is_among_splits else "inner"
            repair["fits"] = repair["sites"] if isinstance(cause, Training) else []
            repair["sites"] = [
                self.marks.number(d.site) for d in splits if d.call and not d.is_sample and len(d.parts) == 2
            ]
        return scores

    def _drop_feature(self, repair: Repair, cause: Operation, scores: list[Score]) -> None:
        if isinstance(cause, Shift) and cause.is_fill:  # as in `interpolate().bfill()`
            fills = (each for each in ancestors(cause, Shift) if each.is_fill and each.high > 0)
            repair["sites"] += [self.marks.number(each.site) for each in fills]
        elif isinstance(cause, Shift):
            columns = (column for score in scores for column in features_of(score).columns.as_dict().items())
            names, features = (
                {str(name) for name, node in columns if cause in ancestors(node, Shift)},
                features_of(scores[0]),
            )
            # Where every feature is smoothed, they are kept, and smoothed from earlier rows only.
            are_all = features.rest is None and len(features.columns.as_dict()) == len(names)
            repair["columns"] = [] if cause.low < 0 and are_all else sorted(names)
        repair["way"] = "blank" if repair["columns"] else "causal" if isinstance(cause, Shift) else "mute"
        repair["sites"] = repair["sites"] if repair["way"] == "causal" else []

    def _regrouped(self, score: Score, way: Way) -> list[int]:
        """A split by time also needs each earlier shuffle undone."""
        for window in ancestors(features_of(score).node, Shift):
            if window.recordings and way == "group":
                self.marks.number(window.site, "windows")
        shuffles = ancestors(score.data.history, Shuffle) if way == "time" else []
        return [*(self.marks.number(each.site, "shuffles") for each in shuffles), *list(self._divisions(score))[-1:]]

    def _contest(self, choice: Choice) -> list[Score]:
        """Marks the rival scores. Gives them with the scores that report on the winner."""
        rivals = [score for score in choice.scores if score.held_out is not None]
        last, loops = rivals[-1], {loop for score in rivals for loop in score.when.loops} - set(choice.when.loops[:-1])
        own = [self.entries[self._numbers[score]] for score in rivals if score in self._numbers]
        contest = next((entry["contest"] for entry in own if entry["contest"] is not None), choice.order)
        found = list(rivals)
        for score in (s for s in self.graph.held_out_scores if s.held_out is last.held_out and s not in rivals):
            inputs = joined(*score.inputs, score.model.node if score.model else None, features_of(score).node)
            is_built = not loops.isdisjoint(loops_in(inputs)) or not set(rivals).isdisjoint(signals(inputs, Score))
            is_beside = (
                score.training is last.training and score.when.loops[: len(last.when.loops)] == last.when.loops != ()
            )
            is_later = score.order > choice.order and (
                is_built or score.training in [s.training for s in rivals] or score.model is last.model
            )
            found += [score] * (is_beside or is_later)
            if is_beside and score in self._numbers and self.entries[self._numbers[score]]["contest"] is None:
                self.entries[self._numbers[score]]["contest"] = contest
        for entry in own:
            entry["contest"], entry["decides"], entry["steers"] = contest, True, choice.steers_training
            entry["varies_split"] = _is_among_splits(choice)
            entry["is_averaged"] &= not entry["varies_split"]
            entry["is_silent"] = last.how is How.CURVE
        return found


def _is_among_splits(choice: Choice) -> bool:
    """Not where each split has a contest of its own, in an inner loop or a `key=` function."""
    score, own = choice.scores[-1], choice.when
    if not (score.division and varies_the_split(score)):
        return False
    depths = [(len(when.loops), len(when.calls)) for when in (score.division.when, score.when)]
    is_split_deeper, is_score_deeper = (loops > len(own.loops) or calls > len(own.calls) for loops, calls in depths)
    return is_split_deeper or not is_score_deeper


def _is_fit(training: Training) -> bool:
    return training.model.final.kind is not ModelKind.NETWORK or _callee(training.site) == "fit"


def _on_held_out(data: Table, score: Score) -> bool:
    return reach(data.rows, score) is Reach.HELD_OUT_ONLY
