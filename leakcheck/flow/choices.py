"""Code that picks a winner by its score: a best-so-far comparison, an argmax, the top of a ranking."""

from typing import NamedTuple

import libcst as cst

from leakcheck.flow.blocks import simple_statements
from leakcheck.flow.data import Data
from leakcheck.flow.machine import Machine
from leakcheck.flow.trace import NO_MARKS, Choice, Marks, Score, Site, of_type
from leakcheck.flow.values import Call, Const, Scalar, Seq, Value, constant, texts_of

ORDERINGS = frozenset({"LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual"})
PICKERS = frozenset({"argmax", "argmin", "idxmax", "idxmin", "nanargmax", "nanargmin"})
SORTERS = frozenset({"sort_values", "argsort", "nlargest", "nsmallest", "sort"})


class Contest(NamedTuple):
    """The value says whether one score beats another."""

    scores: frozenset[Score]
    kind: str = "contest"


class Best(NamedTuple):
    """The value is the best of these scores, but doesn't yet say whose it is."""

    scores: frozenset[Score]
    kind: str = "best"


class Ranked(NamedTuple):
    scores: frozenset[Score]
    kind: str = "ranked"


def _scores(marks: Marks) -> frozenset[Score]:
    return frozenset(mark for mark in marks if type(mark) is Score)


def choose(machine: Machine, marks: Marks, site: Site) -> None:
    if scores := of_type(marks, Score):
        machine.trace.choices.append(Choice(site, machine.now(), scores))


def best_of(marks: Marks) -> Marks:
    return frozenset({Best(scores)}) if (scores := _scores(marks)) else NO_MARKS


def ranking(value: Value) -> Marks:
    return frozenset({Ranked(scores)}) if (scores := _scores(value.marks)) else NO_MARKS


def is_ranked(value: Value) -> bool:
    return any(type(mark) is Ranked for mark in value.marks)


def compared(machine: Machine, operator: str, left: Value, right: Value, node: cst.CSTNode) -> Marks:
    scores = _scores(left.marks | right.marks)
    if not scores or isinstance(left, Const) or isinstance(right, Const):
        return NO_MARKS
    if operator == "Equal":
        locate_best(machine, Scalar(left.marks | right.marks), machine.site(node))
    return frozenset({Contest(scores)}) if operator in ORDERINGS else NO_MARKS


def decide(machine: Machine, test: Value, node: cst.If | cst.IfExp) -> None:
    """A comparison of scores is a choice if its arm keeps something. One that only prints is not."""
    for contest in of_type(test.marks, Contest):
        if isinstance(node, cst.IfExp):
            keeps = not isinstance(node.body, cst.BaseString)
        else:
            keeps = any(_keeps(machine, statement) for statement in simple_statements(node.body.body))
        if keeps:
            choose(machine, contest.scores, machine.site(node.test))


def _keeps(machine: Machine, statement: cst.CSTNode) -> bool:
    if isinstance(statement, cst.Expr):
        return "save" in machine.unit.code(statement).partition("(")[0]
    return isinstance(statement, cst.Assign | cst.Break) and not isinstance(
        getattr(statement, "value", None), cst.BaseString
    )


def locate_best(machine: Machine, value: Value, site: Site) -> None:
    for best in of_type(value.marks, Best):
        choose(machine, best.scores, site)


def take_first(machine: Machine, owner: Value, key: Value, site: Site) -> None:
    first = getattr(key, "keys", [key])[0]
    if isinstance(owner, Data | Seq | Scalar) and type(constant(first)) is int and constant(first) in (0, -1):
        for ranked in of_type(owner.extra if isinstance(owner, Seq) else owner.marks, Ranked):
            choose(machine, ranked.scores, site)


def pick(machine: Machine, value: Data | Scalar, method: str, call: Call) -> Value | None:
    """What a method that ranks or picks returns for a collection of scores. None for any other call."""
    if (method not in PICKERS and method not in SORTERS and method not in ("max", "min")) or not _scores(value.marks):
        return None
    if method in PICKERS:
        choose(machine, value.marks, call.site)
        return Scalar(_scores(value.marks), is_item=True)
    if method in ("max", "min"):
        return Scalar(_scores(value.marks) | best_of(value.marks))
    if isinstance(value, Scalar):
        return Scalar(value.marks | ranking(value))
    by = texts_of(call.get(int(method.startswith("n")), "by", "columns"))
    return value.marked(ranking(value.select(by) if by else value))
