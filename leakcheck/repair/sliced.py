"""A step whose output is sliced before the split, as when the last rows of a series are kept for a forecast."""

import libcst as cst

from leakcheck.flow.data import Applied, Data
from leakcheck.flow.trace import Learned, Site, Use
from leakcheck.flow.values import Call
from leakcheck.repair.draft import Decline, Draft, text_at
from leakcheck.repair.step import Parts
from leakcheck.repair.survey import Survey, argument, names_assigned, statement_of
from leakcheck.repair.whole_table import WholeTableStep

CHANGED = "other code changes the data between the step and the scoring"


class SlicedStep(WholeTableStep):
    """The slices are taken from the raw rows, and those that are used later are transformed after the split."""

    def __init__(self, event: Learned, survey: Survey, draft: Draft, applied: Applied) -> None:
        super().__init__(event, survey, draft, keep=False)
        self.applied, self.statement = applied, statement_of(applied.call.site)
        self.outputs = names_assigned(self.statement.node) or []
        if len(self.outputs) != 1 or getattr(self.statement.node, "value", None) is not applied.call.site.node:
            raise Decline(CHANGED)
        self._split_at = 0

    def _applied(self, data: Data) -> Applied:
        return self.applied

    def _readers(self) -> list[Use]:
        return [use for use in self.other_uses() if isinstance(use.site.node, cst.Name)]

    def bypass(self, site: Site, data: Data, call: Call) -> str:
        is_one_split = len(self.divisions) == 1 and self.divisions[0].call is call and not self._split_at
        if (
            not is_one_split
            or self.survey.enclosing(site, cst.For, cst.While, cst.If)
            or not isinstance(site.node, cst.Name)
        ):
            raise Decline(CHANGED)
        if not self.survey.always_precedes(self.statement, site):
            raise Decline("the step runs only under a condition, or in a loop")
        self._split_at = self.divisions[0].when.order
        code = self.hand_over(site)
        for use in (use for use in self._readers() if use.order < self._split_at):
            parent, names = self.survey.parent(use.site), names_assigned(use.site.statement)
            is_slice = isinstance(parent, cst.Subscript) and [type(part.slice) for part in parent.slice] == [cst.Slice]
            is_stored = getattr(use.site.statement, "value", None) is parent
            if not (is_slice and is_stored and names and self.survey.always_precedes(use.site, site)):
                raise Decline(CHANGED)
            self.outputs += names
        return code

    def after_split(self, parts: Parts, data: Data) -> list[str]:
        read_later = {text_at(use.site) for use in self._readers() if use.order > self._split_at}
        others = [name for name in dict.fromkeys(self.outputs) if name in read_later]
        return super().after_split(parts._replace(held_out=(*parts.held_out, *others)), data)

    def for_pipeline(self, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        raise Decline(CHANGED)

    def finish(self) -> None:
        given = argument(self.applied.call, 0, "X")
        if given is None:
            raise Decline("the step's input is not a plain table")
        for name in self.outputs:
            self.survey.require_all_uses_seen(name, self.statement)
        raw = text_at(given[0])
        self.draft.remove(self.statement, [] if raw == self.outputs[0] else [f"{self.outputs[0]} = {raw}"])
        self.remove_separate_fit(self.statement)
