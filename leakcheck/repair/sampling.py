"""Sampling that is taken out where it stands, so that the code after it works on the rows as they were."""

import re
from abc import abstractmethod

import libcst as cst

from leakcheck.flow.data import Data
from leakcheck.flow.rows import Masked
from leakcheck.flow.trace import Event, Learned, Resampled, Site, of_type
from leakcheck.flow.values import Call, Value
from leakcheck.repair.draft import Decline, Draft, text_at
from leakcheck.repair.in_place import drop_resampling
from leakcheck.repair.step import Parts, Step
from leakcheck.repair.survey import Survey, argument, descendants, method_call, names_assigned, statement_of

MOVED = "# The classes are balanced further down, in the training rows only."
KEEPS_A_PLAIN_TABLE = frozenset("DataFrame Series array asarray drop copy astype to_numpy ravel log log1p sqrt".split())


class LaterSampling(Step):
    is_sampler = True

    def __init__(self, event: Resampled, survey: Survey, draft: Draft, *, keep: bool) -> None:
        super().__init__(event, survey, draft, keep=keep)
        self.statement = statement_of(event.site)

    def bypass(self, site: Site, data: Data, call: Call) -> str:
        if not self.survey.always_precedes(self.statement, site):
            raise Decline("the sampling runs only under a condition, or in a loop")
        return self.hand_over(site)

    @abstractmethod
    def _sampler(self, call: Call) -> str:
        """Code for the sampler at a call."""

    def after_split(self, parts: Parts, data: Data) -> list[str]:
        if parts.train_labels is None:
            raise Decline("the labels are not split together with the features")
        pair = f"{parts.train}, {parts.train_labels}"
        return [f"{pair} = {self._sampler(parts.call)}.fit_resample({pair})"]

    def at_fit(self, call: Call) -> None:
        """Resample the arguments of one `fit`, where the split leaves no features and labels to resample."""
        features, labels = argument(call, 0), argument(call, 1)
        if features is None or labels is None or len(call.nodes) != 2:
            raise Decline("a model is not fitted with plain features and labels")
        self.bypass(features[0], self.survey.table(features[0].node), call)
        self.draft.wrap(features[0], f"*{self._sampler(call)}.fit_resample(")
        self.draft.wrap(labels[0], "", ")")

    def for_pipeline(self, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        return [("sampler", self._sampler(call))]

    def finish(self) -> None:
        statements = (use.site for use in self.other_uses() if isinstance(use.site.statement, cst.Expr))
        if any(re.search(r"\.to_\w+\(|dump|save", text_at(statement_of(site))) for site in statements):
            raise Decline("the resampled rows are also saved")
        self._take_out()

    @abstractmethod
    def _take_out(self) -> None: ...


class PostponedSampler(LaterSampling):
    """A sampler whose output is wrapped, or cut down to some columns, before it is split."""

    def __init__(self, event: Resampled, survey: Survey, draft: Draft) -> None:
        super().__init__(event, survey, draft, keep=False)
        self.resampling = event

    def bypass(self, site: Site, data: Data, call: Call) -> str:
        """A sampler takes flat tables and renumbers their rows, so other shapes and joins don't commute with it."""
        last = self.survey.uses_at(site.node)[0].order
        for use in self.other_uses():
            statement = use.site.statement
            is_stored = isinstance(statement, cst.Assign) and statement.value is use.site.node
            if not is_stored or use.order > last or statement is self.statement.node:
                continue
            calls = (node.func for node in descendants(statement) if isinstance(node, cst.Call))
            names = {text_at(use.site.at(function)).rpartition(".")[2] for function in calls}
            if not names <= KEEPS_A_PLAIN_TABLE or not names_assigned(statement) or _has_learned(use.value, self.event):
                raise Decline("other code changes the data between the step and the scoring")
        return super().bypass(site, data, call)

    def _sampler(self, call: Call) -> str:
        return self.code_for(self.resampling.sampler, call)[1] or self.constructor(self.resampling.sampler, call)

    def _take_out(self) -> None:
        self.draft.insert_before(self.statement, [MOVED])
        drop_resampling(self.resampling, self.draft)


def _has_learned(value: Value, since: Event) -> bool:
    return any(mark.when.order > since.when.order for mark in of_type(value.marks, Learned))


class HandSampling(LaterSampling):
    """One class is drawn to the size of the other, and the two are joined. A sampler does the same later."""

    def __init__(self, event: Resampled, survey: Survey, draft: Draft, *, keep: bool) -> None:
        super().__init__(event, survey, draft, keep=keep)
        self.copies, self.column = event.copies, event.by_column
        call, node = event.call, self.statement.node
        names = names_assigned(node)
        if (
            keep
            or not self.column
            or call is None
            or not names
            or len(names) > 1
            or getattr(node, "value", None) is not event.site.node
        ):
            raise Decline("only one class that is drawn and joined to the other is rewritten")
        receiver = method_call(event.site.node)
        drawn_from = receiver[0] if receiver and receiver[1].value == "sample" else call.nodes.get(0)
        seed = argument(call, None, "random_state")
        self.seed = f"random_state={text_at(seed[0])}" if seed else ""
        readers = [u for u in self.other_uses() if isinstance(u.site.node, cst.Name) and u.site.node.value == names[0]]
        joined = next((u for u in readers if isinstance(survey.parent(u.site), cst.Element)), None)
        if drawn_from is None or joined is None or len(readers) > 1 or not self._joins_two_classes(joined.site, event):
            raise Decline("only one class that is drawn and joined to the other is rewritten")
        self.joined, self.drawn_from = joined.site, text_at(event.site.at(drawn_from))

    def _joins_two_classes(self, site: Site, event: Resampled) -> bool:
        listed = self.survey.enclosing(site, cst.List, cst.Tuple)[0]
        tables = getattr(self.survey.value(listed), "items", [])
        others = [table.rows for table in tables if isinstance(table, Data) and event not in table.history]
        return len(tables) == 2 and all(
            isinstance(rows, Masked) and rows.parent is event.data.rows.parent and rows.condition.equals == self.column
            for rows in others
        )

    def _sampler(self, call: Call) -> str:
        module, name = (
            ("over_sampling", "RandomOverSampler") if self.copies else ("under_sampling", "RandomUnderSampler")
        )
        return f"{self.draft.imported(f'imblearn.{module}', name, self.statement)}({self.seed})"

    def _take_out(self) -> None:
        self.draft.remove(self.statement, [MOVED])
        self.draft.replace(self.joined, self.drawn_from)
