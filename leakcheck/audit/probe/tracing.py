"""Follow predictions through the code's arithmetic, to the number that a score by hand ends in."""

import operator
from collections import defaultdict
from typing import Any

import numpy as np

from .calls import Call
from .recipes import Leaf, Prediction, Recipe
from .records import Fit
from .session import Session
from .tables import length

SHOWS = frozenset("print display show format round mod lt gt le ge max min info debug write".split())
IN_PLACE = {operator.iadd: operator.add, operator.isub: operator.sub, operator.imul: operator.mul}
MAX_BATCHES = 2_000


class _Count(int):
    """Python shares its small integers, and a trace must belong to one."""


def is_number(value: Any) -> bool:
    if isinstance(value, int | float | np.number):
        return not isinstance(value, bool)
    return hasattr(type(value), "item") and tuple(getattr(value, "shape", [0])) == () and "bool" not in str(value.dtype)


def _listed(*items: Any) -> list[Any]:
    return list(items)


def _made_by(leaves: list[Leaf]) -> tuple[Prediction, ...]:
    several = {id(leaf.made): leaf.made for leaf in leaves}.values()
    return (
        leaves[0].made if len(several) == 1 else tuple({id(each): each for made in several for each in made}.values())
    )


class Tracer:
    def __init__(self, session: Session) -> None:
        self.session, self.traces = session, session.traces
        self._consumers: dict[str, set[str]] = defaultdict(set)
        """By expression, those whose arithmetic its numbers went into."""
        self._shown: set[str] = set()
        self._across_models: set[str] = set()
        """The expressions that add up the scores of several models, as over folds."""

    def is_final(self, name: str) -> bool:
        """Whether this expression's numbers are scores, and not a part of one or a sum of several."""
        is_last = name in self._shown or self._consumers[name] <= self._across_models
        return is_last and name not in self._across_models

    def predicted(self, result: Any, *made: Prediction) -> None:
        for each in result if isinstance(result, tuple) else [result]:
            self.traces.set(each, Leaf(None, made))

    def trace_of(self, value: Any) -> Leaf | Recipe | None:
        """A list of predictions is one leaf, and a list of numbers is a recipe."""
        if (trace := self.traces.get(value)) or type(value) not in (list, tuple) or not value:
            return trace or None
        if not (last := self.traces.get(value[-1])):
            return None
        items = [self.traces.get(each) or each for each in value]
        if isinstance(last, Leaf):
            return Leaf(None, _made_by([each for each in items if isinstance(each, Leaf)]))
        return Recipe(_listed, tuple(items), {}, last.leaf, last.entry)

    def after(self, call: Call, result: Any, entry: int | None) -> tuple[Any, Recipe | None]:
        """The result to hand to the code, and its recipe if it is a score. `entry` says that one begins here."""
        is_item = call.name == "append" or (call.name == "getitem" and type(call.args[0]) in (list, tuple))
        found = {} if is_item else {id(value): trace for value in call.values if (trace := self.trace_of(value))}
        if not found:
            return result, None
        recipes = [trace for trace in found.values() if isinstance(trace, Recipe)]
        inputs = [each for r in recipes for each in (r.args if r.function is _listed else [r]) if type(each) is Recipe]
        meets = entry is not None or call.name == "zip" or self.session.has_role(call.at, "compares")
        if call.name == "backward":
            self._train(next(iter(found.values())))
        if (
            call.name in SHOWS
            and not length(result)
            and not isinstance(result, tuple)
            and all(each.at for each in inputs)
            and not meets
        ):
            self._shown.update(each.at for each in inputs)
            return result, None
        if not recipes and not meets:
            self._pass_on(call, result, list(found.values()))
            return result, None
        if len({id(each.leaf.made[-1].fit) for each in inputs}) > 1:
            self._across_models.add(call.at.name)
        is_unchanged = any(result is value for value in call.values if not length(value))
        is_no_score = result is None or isinstance(result, bool | np.bool_ | str)
        if is_no_score or is_unchanged or call.at.name in self._across_models:
            return result, None
        recipe = self._recipe(call, found)
        recipe.entry = next((each for each in (entry, *(r.entry for r in recipes)) if each is not None), None)
        result = self.traced(result, recipe)
        if recipe.entry is None or not is_number(result):
            return result, None
        for each in inputs:
            self._consumers[each.at].add(call.at.name)
        recipe.at = call.at.name
        return result, recipe

    def traced(self, result: Any, recipe: Recipe) -> Any:
        self.traces.set(result := _Count(result) if type(result) is int else result, recipe)
        return result

    def _pass_on(self, call: Call, result: Any, leaves: list[Any]) -> None:
        made = _made_by(leaves[::-1] if call.name == "store" else leaves)
        is_one_row = call.name in ("getitem", "item") and isinstance(result, np.generic | float)
        if call.name in ("extend", "store"):
            self.predicted(call.receiver if call.name == "extend" else call.args[1], *made)
        elif (
            is_one_row
            or hasattr(result, "backward")
            or all(map(length, result if isinstance(result, tuple) else [result]))
        ):
            self.predicted(result, *made)

    def _recipe(self, call: Call, found: dict[int, Any]) -> Recipe:
        """Of two tables that both hold predictions, as two columns of one frame do, one counts as the labels."""
        leaf = None
        for value in [value for value in call.values if isinstance(found.get(id(value)), Leaf)]:
            if leaf and leaf.truth is value:
                del found[id(value)]
                continue
            alike = (each for each in call.values if each is not value and length(each) == length(value))
            truth = next((each for each in alike if not isinstance(found.get(id(each)), Recipe)), None)
            leaf = found[id(value)] = Leaf(value, found[id(value)].made, truth, self.session.rows.known(value))
        receiver, *args = (found.get(id(value), value) for value in (call.receiver, *call.args))
        kwargs = {key: found.get(id(value), value) for key, value in call.kwargs.items()}
        leaf, name = leaf or list(found.values())[-1].leaf, call.name
        if length(call.receiver) is None and receiver is call.receiver:
            return Recipe(IN_PLACE.get(call.function, call.function), tuple(args), kwargs, leaf)
        return Recipe(lambda own, *a, **k: getattr(own, name)(*a, **k), (receiver, *args), kwargs, leaf)

    def _train(self, trace: Leaf | Recipe) -> None:
        for made in (made for leaf in (trace.leaves if isinstance(trace, Recipe) else [trace]) for made in leaf.made):
            pieces = earlier.pieces if (earlier := self.session.fits.get(made.model)) else []
            if made.ids is not None and not (pieces and pieces[-1] is made.ids):
                pieces.append(made.ids)
            self.session.fits.set(made.model, fit := Fit(pieces))
            if len(pieces) > MAX_BATCHES:
                self.session.trained(fit)
