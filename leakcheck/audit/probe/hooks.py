"""What happens at each operation of the user's code."""

import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from . import workers
from .calls import Call
from .dividing import Divider
from .following import Follower
from .instrument import FULL_PATIENCE, Expression, Instrumenter
from .patching import Function
from .remedies import Remedies, has_any, leaves_pandas
from .restrict import Restrictor
from .rows import POSITION
from .scorer import Scorer
from .session import Session
from .tracing import Tracer

PREDICTS = ("predict", "decision_function", "fit_predict")
USE_THEIR_CALLER = frozenset("logging warnings collections typing inspect patsy formulaic enum dataclasses".split())


def store(value: Any, owner: Any, key: Any) -> None:
    owner[key] = value


def reindex(index: Any, owner: Any) -> None:
    owner.index = index


def show(value: Any) -> Any:
    return value


OPERATIONS: dict[str, Function] = {
    **vars(operator),
    "getattr": getattr,
    "store": store,
    "reindex": reindex,
    "show": show,
}


class Hooks:
    def __init__(self, session: Session, code: Instrumenter, places: dict[str, tuple[str, int | None]]) -> None:
        self.session, self.code = session, code
        self.divider, self.remedies, self.tracer = Divider(session), Remedies(session), Tracer(session)
        self.restrictor, self.follower = (
            Restrictor(session, self.divider.siblings),
            Follower(session.rows, session.fits, code.home),
        )
        self.scorer = Scorer(session, self.divider, self.tracer, places)
        self.at_first_difference: Callable[[], None] | None = None
        self.when_all_is_read: Callable[[], None] = lambda: None
        plan = session.job.plan
        self._changeable = {site for repair in plan["repairs"] for site in repair["sites"]}
        self._changeable |= {site for entry in plan["entries"] for site in entry["divisions"]}
        self._changeable |= {site for site, roles in enumerate(plan["roles"]) if "twin" in roles}
        self._blanked = [name for repair in plan["repairs"] if repair["way"] == "blank" for name in repair["columns"]]

    def hook(self, number: int, function: Any) -> Any:
        at, patience = self.code.expressions[number], self.code.patience
        function = OPERATIONS[function] if type(function) is str else function
        patience[at.switch] = max(patience[at.switch] - 1, 0)
        module = str(getattr(function, "__module__", "")).partition(".")[0]
        is_formula = getattr(function, "__name__", "") == "from_formula"
        if self.session.is_aside or module in USE_THEIR_CALLER or is_formula or not callable(function):
            return function
        return partial(self._call, at, workers.in_this_process(function))

    def _call(self, at: Expression, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        session, call = self.session, Call(at, function, args, kwargs)
        is_output = at.is_unused and at.site is None and (call.name in ("print", "display") or call.is_drawing)
        if session.job.is_lean and is_output and session.statement not in session.job.failing:
            return None
        is_leaving = bool(self._blanked) and leaves_pandas(call)
        is_blanked = is_leaving and has_any(call, self._blanked) and not call.is_drawing
        if self.at_first_difference and (at.site in self._changeable or is_blanked):
            start, self.at_first_difference = self.at_first_difference, None
            start()
        if is_leaving and (repairs := session.repairs("blank")):
            call = self.remedies.blanked(call, repairs)
        if (repairs := session.repairs("mute")) and self._is_for_a_model(call):
            call = self.remedies.muted(call, repairs)
        if call.name in ("query", "eval") and call.package == "pandas":
            frame = sys._getframe(1)
            call.kwargs = {"local_dict": dict(frame.f_locals), "global_dict": frame.f_globals} | call.kwargs
        session.rows.at = at.name
        self.follower.keeps_copies |= session.has_role(at, "copies")
        if call.is_fit or call.is_cross_validation or session.has_role(at, "divides"):
            ids = session.rows.known(call.tables[0]) if call.is_fit else None
            session.seeds.before(at.name, *([] if ids is None else [[int(each) & POSITION for each in ids[:3]]]))
            self.code.patience[at.switch] = FULL_PATIENCE
        result = self._dispatch(call)
        if session.job.wanted and session.job.wanted <= self.scorer.recorder.read:
            self.when_all_is_read()
        return result

    def _is_for_a_model(self, call: Call) -> bool:
        is_named = call.is_fit or call.is_cross_validation or call.name.startswith((*PREDICTS, "score", "evaluate"))
        return is_named or self.session.has_role(call.at, "predicts")

    def _dispatch(self, call: Call) -> Any:
        entry = self.scorer.entry(call.at)
        how = "" if entry is None else self.session.job.plan["entries"][entry]["how"]
        if call.at.site is not None and (result := self.remedies.result_of(call, self._followed)) is not None:
            return None if call.kwargs.get("inplace") else result
        if (parts := self.divider.divided(call)) is not None:
            self.code.patience[call.at.switch] = FULL_PATIENCE
            self.remedies.after_split(parts if type(parts) is list else [])
            return parts
        if self.session.has_role(call.at, "shuffles"):
            return self.divider.shuffled(call, self._followed)
        if call.is_fit or call.is_cross_validation:
            with self.remedies.fitting(call):
                return self.scorer.fit(call, entry, self._followed)
        if entry is not None and how in ("metric", "method"):
            return self.scorer.score(call, entry)
        result = self._followed(call)
        if call.name == "getitem" and self.session.repairs("redraw"):
            result = self.remedies.cut(call, result)
        if call.name.startswith(PREDICTS) or self.session.has_role(call.at, "predicts"):
            return self.scorer.predicted(call, result)
        if self.session.has_role(call.at, "counts") or how == "counted":
            return self.scorer.counted(call, result, entry)
        with self.session.aside():
            result, recipe = self.tracer.after(call, result, entry if how == "by hand" else None)
            if recipe or self.session.traces.get(result):
                self.code.patience[call.at.switch] = FULL_PATIENCE
            if recipe:
                return self.scorer.by_hand(call.at, result, recipe)
        return result

    def _followed(self, call: Call) -> Any:
        session, expected = self.session, None
        with self.session.aside():
            expected = self.follower.before(call)
        if call.at.site in self._changeable:
            self.restrictor.note(call)
        if session.job.held is not None and (
            session.repairs("restrict", at=call.at) or session.has_role(call.at, "twin")
        ):
            result = self.restrictor.run(call)
        else:
            result = (call if session.job.held is None else self.restrictor.without_held_rows(call)).run()
        session.rows.at = call.at.name
        with self.session.aside():
            if self.follower.after(call, result, expected):
                self.code.patience[call.at.switch] = FULL_PATIENCE
            if call.name.startswith(
                ("read_", "load", "DataFrame", "merge", "concat", "assign", "join", "store", "rename")
            ):
                session.note_keys(call.args[1] if call.name == "store" else result)
            if session.has_role(call.at, "windows"):
                self.divider.windows.append(session.rows.raw(result)[0])
        return result
