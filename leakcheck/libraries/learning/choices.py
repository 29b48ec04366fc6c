"""A choice is a score that decides which of several candidates is kept, saved or reported."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

import libcst as cst

from leakcheck.domain.conditions import compatible
from leakcheck.domain.lineage import NOTHING, Loop, Node, ancestors, joined, loops_in, signals
from leakcheck.domain.models import Model
from leakcheck.domain.operations import Choice, Comparison, How, Ranking, Score, is_judged
from leakcheck.domain.rows import Role
from leakcheck.domain.tables import Grain, Table
from leakcheck.domain.values import Call, Const, Object, Scalar, Value, options_of
from leakcheck.interpreter.blocks import names_in
from leakcheck.interpreter.machine import Arm
from leakcheck.libraries import guesses
from leakcheck.libraries.context import Context
from leakcheck.libraries.learning.scores import by_its_name, is_predicted, reduced, roles_passed_to
from leakcheck.libraries.python.scalars import name_of
from leakcheck.workspace.syntax import Site

LITERALS = cst.Integer, cst.Float
DESCRIPTIONS = frozenset({"min", "max", "std", "var", "quantile", "percentile"})
"""These describe the errors by row, as when a threshold is set, and rank no models."""


class _Kind(TypedDict, total=False):
    steers_training: bool
    is_tuner: bool
    is_only_reported: bool
    is_contest: bool


def scores_in(context: Context, node: Node) -> tuple[Score, ...]:
    found = signals(node, Score)
    return tuple([score for score in found if compatible(score.when.condition, context.py.condition)]) if found else ()


def choose(context: Context, scores: Sequence[Score], site: Site, **kind: Unpack[_Kind]) -> Choice | None:
    scores = tuple(score for score in scores if len(context.naming.score_roles.get(score, ())) < 2)
    scores = tuple(score for score in scores if score.how is not How.BY_HAND or score.metric not in DESCRIPTIONS)
    names = [frame.function.qualified_name for frame in context.py.frames[-1:] if frame.function]
    is_inner_working = context.in_library and not any(map(guesses.keeps_the_best, names))
    if not scores or context.py.is_showing or is_inner_working:
        return None
    context.graph.choices.append(Choice(site, context.py.now(), scores=scores, **kind))
    return context.graph.choices[-1]


def look_up(context: Context, owner: Value, position: Value) -> None:
    """A point of a ROC curve at which only the rates are read is a metric, as the equal error rate is."""
    on_curve = [each for each in signals(position.node, Score) if each.metric in ("roc_curve", "det_curve")]
    for choice in ancestors(position.node, Choice) if on_curve else ():
        reads_a_rate = not set(on_curve).isdisjoint(owner.node.signals)
        context.only_measures[choice] = context.only_measures.get(choice, True) and reads_a_rate


def ranked(context: Context, by: Node, site: Site, *, is_best: bool = False) -> Node:
    """Marks a value that is in the order of some scores, or is the best of them."""
    scores = scores_in(context, by)
    return Ranking(site, context.py.now(), scores=scores, is_best=is_best) if scores else NOTHING


def best_of(context: Context, by: Node, site: Site) -> Node:
    """The best epoch's score is a choice as it stands. The best of a sweep is one once the code finds its candidate."""
    choose(context, scores_in(context, by), site, is_only_reported=True)
    return ranked(context, by, site, is_best=True)


def take_first(context: Context, owner: Node, site: Site) -> None:
    for ranking in signals(owner, Ranking):
        is_one_of_them = any(loop.order > ranking.order for loop in loops_in(owner))
        if not ranking.is_best and ranking.rival is None and not is_one_of_them:
            choose(context, ranking.scores, site)


def locate_best(context: Context, node: Node, site: Site) -> None:
    """As in `scores.index(max(scores))`."""
    for ranking in signals(node, Ranking):
        if ranking.is_best:
            choose(context, ranking.scores, site)


def is_carried(context: Context, value: Value) -> bool:
    """Whether an earlier pass of a loop that is still running left the value."""
    return any(loop.carried in value.node.signals for loop in context.py.loops)


def as_score(context: Context, value: Value, rival: Value, site: Site, syntax: cst.CSTNode) -> Value:
    """What is held against the best so far is one number, whatever we took it for."""
    if scores_in(context, value.node) or type(value) is Const or is_carried(context, value):
        return Scalar(value.node) if type(value) is Table else value
    if type(value) is Table and (score := reduced(context, value, Call(site), "item")):
        return score
    name = " ".join(names_in(syntax)) if is_carried(context, rival) or guesses.is_record(name_of(rival)) else ""
    return by_its_name(context, value, name if guesses.is_score(name) or not name else f"{name} {name_of(rival)}", site)


def _is_the_record(context: Context, value: Value, syntax: cst.CSTNode) -> bool:
    """Whether, in a loop, it is named as the best so far. `MIN_ACCURACY` is a pass mark."""
    name = " ".join(names_in(syntax))
    is_fixed = type(value) is Const or (type(value) is Scalar and value.default is not None)
    is_fixed &= not isinstance(syntax, cst.Subscript)  # what a list holds is not known to change from pass to pass
    is_fixed |= _is_parameter(context, syntax) and not _is_assigned(context, syntax)
    is_scored = is_judged(value.node)
    return bool(context.py.loops) and guesses.is_record(name) and not is_fixed and not is_scored


def _is_parameter(context: Context, name: cst.CSTNode) -> bool:
    function = context.py.frames[-1].function
    return function is not None and any(each.name.deep_equals(name) for each in function.syntax.params.params)


def _is_assigned(context: Context, name: cst.CSTNode) -> bool:
    function = context.py.frames[-1].function
    assigned = function and context.py.assigned.get(function.syntax)
    return bool(assigned and isinstance(name, cst.Name) and name.value in assigned.variables)


def _starts_anew(context: Context, value: Value, syntax: cst.CSTNode) -> bool:
    """A function with no loop of its own sets it to a constant on each call, so it is no best so far."""
    is_local = (
        isinstance(syntax, cst.Name) and syntax.value in context.py.scope.slots and not _is_parameter(context, syntax)
    )
    is_in_a_loop = context.py.loops != context.py.frames[-1].loops
    return type(value) is Const and context.py.frames[-1].function is not None and is_local and not is_in_a_loop


def _sides(site: Site) -> tuple[cst.CSTNode, ...]:
    match site.node:
        case (
            cst.Comparison(left, [cst.ComparisonTarget(_, right), *_]) | cst.Call(args=[cst.Arg(left), cst.Arg(right)])
        ):
            return left, right
    return ()


def is_contest(context: Context, left: Value, right: Value, site: Site) -> bool:
    """Whether two values that may have rows are better taken for scores."""
    if any(type(side) is Table and side.is_summary for side in (left, right)):
        return False
    for own, rival, syntax in zip((right, left), (left, right), _sides(site), strict=False):
        if signals(own.node, Comparison) and type(rival) is Scalar and _is_the_record(context, rival, syntax):
            return True
    if any(_has_a_value_for_each_row(side) for side in (left, right)):
        return False
    carries = any(type(side) is Scalar and is_carried(context, side) for side in (left, right))
    return (carries or any(signals(side.node, Score) for side in (left, right))) and not any(
        type(side) is Table and side.grain is Grain.ROW and not signals(side.node, Score) for side in (left, right)
    )


def _has_a_value_for_each_row(value: Value) -> bool:
    """As errors by row have, although a score went into scaling them."""
    is_whole = type(value) is Table and value.grain is Grain.ALL and value.is_data
    return is_whole and is_predicted(value.node) and bool(signals(value.node, Score))


def contest(context: Context, left: Value, right: Value, site: Site) -> Node:
    """One value is tested against another, by `<` or `>`."""
    sides = _sides(site)
    if not sides or not (context.py.loops or left.node.signals or right.node.signals):
        return NOTHING
    if any(isinstance(side, LITERALS) or is_sliced(side) for side in sides):
        return NOTHING
    if any(_starts_anew(context, value, side) for value, side in zip((left, right), sides, strict=True)):
        return NOTHING
    if _speaks_of_validation(context, sides, left, right):
        return NOTHING
    has_record = _is_the_record(context, left, sides[0]) or _is_the_record(context, right, sides[1])
    left, right = as_score(context, left, right, site, sides[0]), as_score(context, right, left, site, sides[1])
    own, rival = (
        (right, left)
        if (is_carried(context, left) and not is_carried(context, right)) or not scores_in(context, left.node)
        else (left, right)
    )
    mine, theirs = scores_in(context, own.node), scores_in(context, rival.node)
    names = " ".join([name_of(own), *(name for side in sides for name in names_in(side))])
    is_named = guesses.is_score(names) or guesses.is_record(names)
    is_of_rows = is_predicted(own.node) and not guesses.is_score(names)
    if (is_of_rows or not is_named) and _is_work_on_predictions(context, mine):
        return NOTHING
    is_earlier = any(
        a.site == b.site and a.rows is b.rows and a.when.calls == b.when.calls and (a is not b or context.py.loops)
        for a in mine
        for b in theirs
    )
    # A threshold is carried from pass to pass too. Unless the names say more, an arm has to keep the score.
    if mine and ((is_named and is_carried(context, rival)) or is_earlier or has_record):
        choose(context, sorted({*theirs, *mine}, key=lambda score: score.order), site, is_contest=True)
        return NOTHING
    is_pass_mark = type(rival) is Scalar and rival.default is not None
    return (
        Ranking(site, context.py.now(), scores=(*theirs, *mine), rival=rival) if mine and not is_pass_mark else NOTHING
    )


def _is_work_on_predictions(context: Context, scores: Sequence[Score]) -> bool:
    """Whether a loop that fits nothing compares sums by hand of one model's output, as when it looks for peaks."""
    innermost = set(context.py.loops[-1:])
    is_refitted = any(score.training and innermost.intersection(score.training.when.loops) for score in scores)
    return bool(innermost) and not is_refitted and all(score.how is How.BY_HAND for score in scores)


def is_sliced(side: cst.CSTNode) -> bool:
    return isinstance(side, cst.Subscript) and any(isinstance(each.slice, cst.Slice) for each in side.slice)


def _speaks_of_validation(context: Context, sides: Sequence[cst.CSTNode], *values: Value) -> bool:
    """A loop scores both parts, we lost which score is compared, and the names say that it is the validation one."""
    names = [name for side in sides for name in names_in(side) if "eval" not in guesses.words(name)]
    roles = {role for name in names for role in guesses.roles_in(name)}
    found = [score for value in values for score in scores_in(context, value.node)]
    if roles != {Role.VALIDATION} or any(score.rows.purpose is Role.VALIDATION for score in found):
        return False
    if found and all(roles_passed_to(score) == {Role.TEST} and _is_kept_as(score, sides) for score in found):
        return False
    return _validates_in(context, set(context.py.loops))


def is_validated_alongside(context: Context, found: Sequence[Score]) -> bool:
    return _validates_in(context, {loop for score in found for loop in score.when.loops})


def _validates_in(context: Context, loops: set[Loop]) -> bool:
    recent = context.graph.scores[-40:]
    return any(each.rows.purpose is Role.VALIDATION and not loops.isdisjoint(each.when.loops) for each in recent)


def _is_kept_as(score: Score, sides: Sequence[cst.CSTNode]) -> bool:
    """Whether a call that computes the score is assigned to one of the compared variables, and to no other."""
    statements = [site.statement for site in score.when.calls if isinstance(site.statement, cst.Assign)]
    targets = [each.targets[0].target for each in statements]
    return any(type(each) is cst.Name and any(each.deep_equals(side) for side in sides) for each in targets)


def running_best(context: Context, call: Call) -> Node:
    """`max(best, score)`. With a literal it only bounds the score."""
    syntax = call.site.node
    if not isinstance(syntax, cst.Call) or len(syntax.args) != 2 or len(call.args) != 2:
        return NOTHING
    if any(isinstance(argument.value, LITERALS) for argument in syntax.args):
        return NOTHING
    values = [as_score(context, call.args[n], call.args[1 - n], call.site, syntax.args[n].value) for n in (0, 1)]
    found = tuple(score for value in values for score in scores_in(context, value.node))
    if found and (len({score.rows for score in found}) == 1 or any(is_carried(context, value) for value in values)):
        carries = any(is_carried(context, value) for value in values)
        choose(context, found, call.site, is_only_reported=not carries)
    return joined(*found)


def decide(context: Context, test: Value, arms: Sequence[Arm]) -> None:
    """A comparison is a choice if an arm replaces the score to beat, or keeps a model. A pass mark picks no winner."""
    changes = [change for arm in arms for change in arm.changes.values() if change.new is not None]
    for ranking in signals(test.node, Ranking):
        if ranking.rival is None:
            continue
        own = set(ranking.scores)
        marks = {*own, *signals(test.node, Comparison)}
        is_kept = any(
            change.old is not None and not marks.isdisjoint(change.new.node.signals) for change in changes if change.new
        )
        is_rival_a_score = bool(scores_in(context, ranking.rival.node))
        are_candidates = len({score.training for score in own}) > 1 and len({score.rows for score in own}) == 1
        keeps_model = any(
            isinstance(option, Model | Object) for change in changes if change.new for option in options_of(change.new)
        )
        if (are_candidates and (keeps_model or is_kept)) if is_rival_a_score else is_kept:
            choose(context, ranking.scores, ranking.site, is_contest=True)
