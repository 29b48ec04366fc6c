"""A leaking step, as a thing that can be taken from where it is and put after a split or into a pipeline."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

import libcst as cst

from leakcheck.flow.data import Data
from leakcheck.flow.trace import Divided, Learned, Resampled, Site, Use
from leakcheck.flow.values import Call, Const, Estimator, Function, Ref
from leakcheck.repair.draft import Decline, Draft, StillNeeded, text_at
from leakcheck.repair.survey import Survey, carries, descendants, method_call, statement_of

CLASS_FOR_FUNCTION = {
    "scale": "StandardScaler",
    "minmax_scale": "MinMaxScaler",
    "maxabs_scale": "MaxAbsScaler",
    "robust_scale": "RobustScaler",
    "power_transform": "PowerTransformer",
    "quantile_transform": "QuantileTransformer",
}
ROLES = ("scaler", "imputer", "vectorizer", "encoder", "transformer", "sampler")


class Parts(NamedTuple):
    """The variables that a split assigns."""

    train: str
    held_out: tuple[str, ...]
    train_labels: str | None
    call: Call


class Step(ABC):
    is_sampler = False

    def __init__(self, event: Learned | Resampled, survey: Survey, draft: Draft, *, keep: bool) -> None:
        """With `keep`, the leaking code stays for whatever else uses its result, and only the scoring goes round it."""
        self.event = event
        self.survey = survey
        self.draft = draft
        self.keep = keep
        self.handled: set[cst.CSTNode] = set()
        """The arguments that now get the data as it was before the step."""
        self.divisions: list[Divided] = []
        """The splits after which the step is now applied."""
        self._variable = ""

    @abstractmethod
    def bypass(self, site: Site, data: Data, call: Call) -> str:
        """Make an argument get the data as it was before the step. Returns the code that the argument now is."""

    @abstractmethod
    def after_split(self, parts: Parts, data: Data) -> list[str]:
        """Statements that fit it on the training part and apply it to both."""

    @abstractmethod
    def for_pipeline(self, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        """The names and code of the pipeline steps that stand for it."""

    @abstractmethod
    def finish(self) -> None:
        """Take it from where it was, once every use is rewritten."""

    def keep_cuttable(self, cut: Site, whole: Site) -> None:
        """Where rows are cut from the data by a subscript, see that this also works on what it was before the step."""
        return

    def hand_over(self, site: Site, code: str | None = None) -> str:
        if not all(carries(use.value, self.event) for use in self.survey.uses_at(site.node)):
            raise Decline("the code that scores it is also run on other data")
        if self.survey.scope(site) is not self.survey.scope(self.event.site):
            raise Decline("the step and the scoring are in different functions")
        self.handled.update(descendants(site.node))
        if code is not None and code != text_at(site):
            self.draft.replace(site, code)
        return code or text_at(site)

    def other_uses(self) -> list[Use]:
        """Where the step's output goes besides the repaired splits and folds."""
        return [
            use
            for use in self.survey.uses
            if isinstance(use.value, Data)
            and carries(use.value, self.event)
            and use.site.node not in self.handled
            and use.value.history.isdisjoint(self.divisions)
        ]

    def code_for(self, estimator: Estimator | None, call: Call) -> tuple[str, str | None]:
        """The step's customary name, and the variable that holds it at a call, if any."""
        label = estimator.label if estimator else CLASS_FOR_FUNCTION.get(self.event.label, "")
        role = next((role for role in ROLES if role in label.lower()), None)
        default = "sampler" if self.is_sampler else "selector" if label.startswith(("Select", "RFE")) else label.lower()
        return role or default, next((name for name, value in call.visible.items() if value is estimator), None)

    def constructor(self, estimator: Estimator | None, call: Call) -> str:
        """Code that builds the step anew at a call."""
        built = estimator.call if estimator else self.event.call
        if built is None or (estimator is None and self.event.label not in CLASS_FOR_FUNCTION):
            raise Decline(f"`{self.event.label}` has no counterpart that can be fitted on one part")
        sites = (
            [built.site] if estimator else [built.site.at(n) for key, n in built.nodes.items() if key not in (0, "X")]
        )
        for use in (use for site in sites for use in self.survey.names_in(site)):
            now = call.visible.get(text_at(use.site), use.value)
            if now is not use.value and not (
                isinstance(now, Const | Ref | Function) and now.fingerprint == use.value.fingerprint
            ):
                raise Decline("the step's settings have changed by the time of the split")
        if estimator is not None:
            if set(estimator.parameters) - set(built.nodes):
                raise Decline("the step is configured after it is built")
            return text_at(built.site)
        if len(built.args) > 1 or built.spread or "axis" in built.keywords:
            raise Decline(f"the arguments of `{self.event.label}` don't carry over to a class")
        name = self.draft.imported("sklearn.preprocessing", CLASS_FOR_FUNCTION[self.event.label], self.event.site)
        options = [f"{key}={text_at(built.site.at(node))}" for key, node in built.nodes.items() if key not in (0, "X")]
        return f"{name}({', '.join(options)})"

    def held_in_variable(self, estimator: Estimator | None, call: Call) -> tuple[str, list[str]]:
        """A variable for the step after a split, and the statement that makes it if there is none."""
        role, variable = self.code_for(estimator, call)
        if variable:
            return variable, []
        self._variable = self._variable or self.draft.fresh_name(role)
        return self._variable, [f"{self._variable} = {self.constructor(estimator, call)}"]

    def remove_separate_fit(self, applied_at: Site) -> None:
        """Take away a `fit` that is a statement of its own, and check that nothing needs the fitted step too early."""
        event, fit = self.event, statement_of(self.event.site)
        if not isinstance(event, Learned) or event.step is None:
            return
        refitted = min((division.when.order for division in self.divisions), default=None)
        for use in self.survey.uses:
            is_later = use.value is event.step and use.order > event.when.order
            is_unfitted = is_later and (refitted is None or use.order < refitted)
            if is_unfitted and use.site.statement not in (fit.node, applied_at.statement) and not self._refits(use):
                raise StillNeeded("other code reads the fitted step")
        if fit.node is applied_at.statement:
            return
        receiver = method_call(event.site.node)
        if receiver is None or getattr(fit.node, "value", None) is not event.site.node:
            raise Decline("the fit is part of a larger expression")
        is_same = isinstance(fit.node, cst.Expr) or re.match(
            rf"{re.escape(text_at(fit.at(receiver[0])))} *=", text_at(fit)
        )
        if is_same:
            self.draft.remove(fit)
        else:
            self.draft.replace(event.site, text_at(fit.at(receiver[0])))

    def _refits(self, use: Use) -> bool:
        parent = self.survey.parent(use.site)
        return isinstance(parent, cst.Attribute) and parent.attr.value in ("fit", "fit_transform")
