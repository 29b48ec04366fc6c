"""Fills and scalings that are written by hand."""

import re

import libcst as cst

from leakcheck.flow.data import Data
from leakcheck.flow.trace import Learned, Site, Use, of_type
from leakcheck.flow.values import Call, Scalar
from leakcheck.repair.draft import Decline, Draft, text_at
from leakcheck.repair.some_columns import ColumnsStep
from leakcheck.repair.step import Parts
from leakcheck.repair.survey import Survey, descendants, method_call, names_assigned, statement_of

STRATEGIES = {"mean": "mean", "median": "median", "mode": "most_frequent"}
SHORT_LABELS = {"standard deviation": "std", "minimum": "min", "maximum": "max"}
PLAIN_LABELS = {*STRATEGIES, *SHORT_LABELS}


class HandStatistic(ColumnsStep):
    """`frame[c] = frame[c].fillna(frame[c].mean())`, `X = (X - X.mean()) / X.std()` and the like."""

    def __init__(self, event: Learned, survey: Survey, draft: Draft, *, keep: bool) -> None:
        first = next((use for use in survey.uses if event in use.value.marks and _changes_a_table(use)), None)
        if first is None or event.label not in PLAIN_LABELS:
            raise Decline("only plain fills and scalings are rewritten")
        super().__init__(event, survey, draft, statement_of(first.site), keep=keep)
        assert isinstance(self.statement.node, cst.Assign | cst.Expr)
        self.expression = self.statement.node.value
        filling = method_call(self.expression)
        self.fills = filling is not None and filling[1].value in ("fillna", "replace")
        if not self.fills and not isinstance(self.expression, cst.BinaryOperation):
            raise Decline("only plain fills and scalings are rewritten")
        self.statistics = _outermost(self.expression, survey)
        self.definitions = {node: self._definition(node) for node in self.statistics if isinstance(node, cst.Name)}
        read = {name for u in survey.uses_at(self.expression) if isinstance(u.value, Data) for name in u.value.columns}
        about = {name for mark in self.siblings() for name in mark.data.columns}
        if self.names is not None and not read | about <= set(self.names):
            raise Decline("it reads other columns than it writes")
        self._keeps_filling: list[str] = []

    def siblings(self) -> set[Learned]:
        uses = (use for node in self.statistics for use in self.survey.uses_at(node))
        return {mark for use in uses for mark in of_type(use.value.marks, Learned)}

    def _definition(self, name: cst.Name) -> Site:
        sites = {statement_of(mark.site) for mark in of_type((self.survey.value(name) or Scalar()).marks, Learned)}
        site = sites.pop()
        if sites or names_assigned(site.node) != [name.value] or self.loop:
            raise Decline(f"`{name.value}` is computed in several steps")
        return site

    def _check_settings(self, call: Call) -> None:
        if not self.definitions:
            super()._check_settings(call)

    def after_split(self, parts: Parts, data: Data) -> list[str]:
        lines: dict[str, str] = {}
        changes: dict[cst.CSTNode, str] = {}
        for node in self.statistics:
            if isinstance(node, cst.Name):
                lines[self.rewritten(self.definitions[node], parts.train)] = node.value
                continue
            code = self.rewritten(self.statement.at(node), parts.train)
            known = next((name for line, name in lines.items() if line == f"{name} = {code}"), None)
            changes[node] = known or self._name_for(node)
            lines[f"{changes[node]} = {code}"] = changes[node]
        return self.in_loop([*lines, *(self._applied_to(part, changes) for part in (parts.train, *parts.held_out))])

    def _name_for(self, node: cst.CSTNode) -> str:
        labels = [mark.label for mark in of_type((self.survey.value(node) or Scalar()).marks, Learned)]
        subject = self.names[0].lower() if self.names and len(self.names) == 1 else "train"
        return self.draft.fresh_name(
            f"{subject}_{SHORT_LABELS.get(labels[0], labels[0]) if len(labels) == 1 else 'range'}"
        )

    def _applied_to(self, part: str, changes: dict[cst.CSTNode, str]) -> str:
        """As an assignment: since pandas 3, `inplace=True` on a column changes nothing."""
        value = self.rewritten(self.statement.at(self.expression), part, changes)
        target = re.sub(rf"^{self.frame}\b", part, text_at(self.statement.at(self.target)))
        return target + " = " + re.sub(r",\s*inplace\s*=\s*True", "", value)

    def spare_target(self, labels: Data) -> None:
        """A fill of the whole frame also fills the target, which must go on."""
        if self.names is not None or not self.fills or self.definitions or labels.name is None or self.keep:
            raise Decline("it also changes the target")
        only_target = f"{self.frame}[[{self.draft.quoted(labels.name)}]]"
        narrowed = {node: self.rewritten(self.statement.at(node), only_target) for node in self.statistics}
        self._keeps_filling = [text_at(self.statement, narrowed)]

    def for_pipeline(self, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        code = text_at(self.statement.at(self.expression))
        if not self.fills or ".fillna(" not in code or self.event.label not in STRATEGIES or len(self.statistics) != 1:
            raise Decline("only a plain fill has an exact counterpart for a pipeline")
        if (
            re.search(r"\b(?:int|round|floor|ceil)\(|[-+*/]", re.sub(r"'[^']*'|\"[^\"]*\"", "", code))
            or self.names is None
        ):
            raise Decline("only a plain fill of named columns has an exact counterpart for a pipeline")
        imputer = self.draft.imported("sklearn.impute", "SimpleImputer", call.site)
        step = f"{imputer}(strategy={self.draft.quoted(STRATEGIES[self.event.label])})"
        return self.column_steps(step, "fill", call, features, data)

    def remove_statements(self) -> None:
        self.draft.remove(self.whole, self._keeps_filling)
        for name, site in {node.value: site for node, site in self.definitions.items()}.items():
            readers = (u for u in self.survey.uses if isinstance(u.site.node, cst.Name) and u.site.node.value == name)
            if all(use.site.statement is self.statement.node for use in readers):
                self.draft.remove(site)


def _changes_a_table(use: Use) -> bool:
    in_place = isinstance(use.site.statement, cst.Expr) and "inplace" in text_at(statement_of(use.site))
    return in_place or isinstance(use.value, Data)


def _outermost(node: cst.CSTNode, survey: Survey) -> list[cst.CSTNode]:
    """The largest expressions that are statistics."""
    value = survey.value(node)
    is_statistic = isinstance(value, Scalar) and bool(of_type(value.marks, Learned))
    has_variables = is_statistic and any(
        of_type(v.marks, Learned)
        for n in descendants(node)
        if n is not node and isinstance(n, cst.Name) and isinstance(v := survey.value(n), Scalar)
    )
    if is_statistic and not has_variables:
        return [node]
    return [found for child in node.children for found in _outermost(child, survey)]
