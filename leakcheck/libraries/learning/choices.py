"""A choice is a score that decides which of several candidates is kept, saved or reported."""

from collections.abc import Sequence

import libcst as cst

from leakcheck.domain.conditions import compatible
from leakcheck.domain.lineage import CARRIED, NOTHING, Node, signals
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Choice, Ranking, Score
from leakcheck.domain.values import Call, Const, Object, Scalar, Value, options_of
from leakcheck.interpreter.machine import Arm
from leakcheck.libraries.context import Context
from leakcheck.workspace.syntax import Site


def scores_in(context: Context, node: Node) -> tuple[Score, ...]:
    found = signals(node, Score)
    return tuple([score for score in found if compatible(score.when.condition, context.py.condition)]) if found else ()


def choose(
    context: Context, scores: Sequence[Score], site: Site, *, steers_training: bool = False, is_tuner: bool = False
) -> None:
    if scores and not context.py.is_showing:
        choice = Choice(
            site, context.py.now(), scores=tuple(scores), steers_training=steers_training, is_tuner=is_tuner
        )
        context.graph.choices.append(choice)


def ranked(context: Context, by: Node, site: Site, *, is_best: bool = False) -> Node:
    """Marks a value that is in the order of some scores, or is the best of them."""
    scores = scores_in(context, by)
    return Ranking(site, context.py.now(), scores=scores, is_best=is_best) if scores else NOTHING


def best_of(context: Context, by: Node, site: Site) -> Node:
    """The best epoch's score is a choice as it stands. The best of a sweep is one once the code finds its candidate."""
    scores = scores_in(context, by)
    if scores and not context.py.is_showing:
        context.graph.choices.append(Choice(site, context.py.now(), scores=scores, is_only_reported=True))
    return ranked(context, by, site, is_best=True)


def take_first(context: Context, owner: Node, site: Site) -> None:
    for ranking in signals(owner, Ranking):
        if not ranking.is_best and ranking.rival is None:
            choose(context, ranking.scores, site)


def locate_best(context: Context, node: Node, site: Site) -> None:
    """As in `scores.index(max(scores))`."""
    for ranking in signals(node, Ranking):
        if ranking.is_best:
            choose(context, ranking.scores, site)


def contest(context: Context, left: Value, right: Value, site: Site) -> Node:
    """One value is tested against another, by `<` or `>`."""
    for own, rival in (left, right), (right, left):
        scores = scores_in(context, own.node)
        if not scores or (
            CARRIED in own.node.signals
            and scores_in(context, rival.node)
            and CARRIED not in rival.node.signals
            and own is left
        ):
            continue
        theirs = scores_in(context, rival.node)
        is_earlier = any(
            a.site == b.site and a.rows is b.rows and a.when.calls == b.when.calls for a in scores for b in theirs
        )
        if CARRIED in rival.node.signals or is_earlier:
            choose(context, sorted({*theirs, *scores}, key=lambda score: score.order), site)
            return NOTHING
        return Ranking(site, context.py.now(), scores=(*theirs, *scores), rival=rival)
    return NOTHING


def running_best(context: Context, call: Call) -> None:
    """`max(best, score)`. With a literal it only bounds the score."""
    syntax = call.site.node
    literals = cst.Integer, cst.Float
    if isinstance(syntax, cst.Call) and any(isinstance(argument.value, literals) for argument in syntax.args):
        return
    scores = [score for value in call.args for score in scores_in(context, value.node)]
    if len({score.rows for score in scores}) <= 1 or any(CARRIED in value.node.signals for value in call.args):
        context.graph.choices += [
            Choice(call.site, context.py.now(), scores=tuple(scores), is_only_reported=True)
        ] * bool(scores)


def decide(context: Context, test: Value, arms: Sequence[Arm], site: Site) -> None:
    """A comparison is a choice if an arm replaces the score to beat, or keeps a model. A pass mark picks no winner."""
    changes = [change for arm in arms for change in arm.changes.values() if change.new is not None]
    for ranking in signals(test.node, Ranking):
        if ranking.rival is None:
            continue
        rivals = options_of(ranking.rival)
        is_replaced = any(
            change.old is not None
            and any(old in rivals for old in options_of(change.old))
            and not set(ranking.scores).isdisjoint(change.new.node.signals)  # type: ignore[union-attr]
            for change in changes
        )
        are_candidates = (
            len({score.training for score in ranking.scores}) > 1 and len({s.rows for s in ranking.scores}) == 1
        )
        keeps = any(
            isinstance(option, Model | Object) or _is_score(option)
            for change in changes
            for option in options_of(change.new)
        )  # type: ignore[arg-type]
        if is_replaced or (are_candidates and keeps):
            choose(context, ranking.scores, ranking.site)


def _is_score(value: Value) -> bool:
    return type(value) is not Const and type(value) is Scalar and not value.text and bool(signals(value.node, Score))
