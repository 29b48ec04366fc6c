"""A transformer or sampler whose whole output is what gets split or cross-validated."""

import re

import libcst as cst

from leakcheck.catalog import Kind
from leakcheck.flow.data import Applied, Data, Form
from leakcheck.flow.trace import Learned, Resampled, Site, Use
from leakcheck.flow.values import Call, Estimator
from leakcheck.repair.draft import Decline, Draft, StillNeeded, assignment, text_at
from leakcheck.repair.step import Parts, Step
from leakcheck.repair.survey import Survey, argument, names_assigned, statement_of

_SAYS_TREATED = re.compile(r"scal|std|norm|pca|res|sm|imp|sel|new|trans|vec|tfidf|bal", re.IGNORECASE)
MIXES_COLUMNS = ("KNNImputer", "IterativeImputer", "VarianceThreshold", "KBinsDiscretizer", "TfidfTransformer")


class WholeTableStep(Step):
    def __init__(self, event: Learned | Resampled, survey: Survey, draft: Draft, *, keep: bool) -> None:
        super().__init__(event, survey, draft, keep=keep)
        self.is_sampler = isinstance(event, Resampled)
        self.estimator: Estimator | None = event.sampler if isinstance(event, Resampled) else event.step
        self._raw: dict[Site, str] = {}
        """For each input of the step, the variable that holds it."""
        self._kept_inputs: dict[Site, list[str]] = {}
        self._applications: dict[Site, Applied] = {}

    def _applied(self, data: Data) -> Applied:
        applied = data.content
        if not isinstance(applied, Applied) or applied.event is not self.event:
            raise Decline("other code changes the data between the step and the scoring")
        return applied

    def bypass(self, site: Site, data: Data, call: Call) -> str:
        applied = self._applied(data)
        source = (
            argument(applied.call, 1, "y") if applied.is_target else argument(applied.call, 0, "X", "raw_documents")
        )
        if source is None:
            raise Decline("the step's input is not a plain table")
        if not self.survey.always_precedes(applied.call.site, site):
            raise Decline("the step runs only under a condition, or in a loop")
        self._applications[statement_of(applied.call.site)] = applied
        raw = self._raw_variable(source[0], applied, site, call)
        if "subset" in applied.rebuilt:
            raw += f"[{self._remaining_columns(site, applied)}]"
        return self.hand_over(site, raw)

    def keep_cuttable(self, cut: Site, whole: Site) -> None:
        subscript = cst.ensure_type(cut.node, cst.Subscript)
        form, rows = self._applied(self.survey.table(whole.node)).given.form, subscript.slice[0].slice
        accessor = subscript.value.attr.value if isinstance(subscript.value, cst.Attribute) else ""
        if subscript.value is not whole.node:
            if accessor != "iloc" or form is not Form.FRAME:
                raise Decline(f"`{accessor}` would pick other rows from the step's input than from its output")
        elif form is not Form.ARRAY and (isinstance(rows, cst.Index) or len(subscript.slice) > 1):
            positions = self.survey.value(rows.value) if isinstance(rows, cst.Index) else None
            if form is Form.FRAME and (positions is None or getattr(positions, "is_index", False)):
                self.draft.wrap(whole, "", ".iloc")
            elif self.estimator is not None and self.estimator.parts:
                raise Decline("the step's input may be a frame, whose rows a subscript doesn't pick")
            else:
                self.draft.wrap(whole, f"{self.draft.imported('', 'numpy', self.event.site, 'np')}.asarray(", ")")

    def _remaining_columns(self, site: Site, applied: Applied) -> str:
        by_column = self.estimator is None or (
            self.estimator.kind is Kind.STEP and self.estimator.label not in MIXES_COLUMNS
        )
        if not (self.keep and by_column and applied.given.form is Form.FRAME and isinstance(site.node, cst.Name)):
            raise StillNeeded("columns are dropped between the step and the scoring")
        if not re.search(r"columns *= *[\w.]+\.columns", self._frame_arguments(applied)):
            raise Decline("the step's output gets other column names than its input has")
        return f"{site.node.value}.columns"

    def _raw_variable(self, source: Site, applied: Applied, site: Site, call: Call) -> str:
        statement = statement_of(source)
        if statement.node is site.statement:
            return text_at(source)
        holders = [n for n, v in call.visible.items() if isinstance(v, Data) and v.content is applied.given.content]
        name = source.node.value if isinstance(source.node, cst.Name) else None
        if holders:
            return name if name in holders and name else holders[0]
        if name and not self.keep and self._is_output(call.visible.get(name)):
            return name
        if source not in self._raw:
            outputs = names_assigned(statement.node) or [""]
            is_neutral = len(outputs) == 1 and outputs[0] and not _SAYS_TREATED.search(outputs[0]) and not self.keep
            self._raw[source] = (
                outputs[0] if is_neutral else self.draft.fresh_name(f"{name or outputs[0] or 'data'}_raw")
            )
            self._kept_inputs.setdefault(statement, []).append(f"{self._raw[source]} = {text_at(source)}")
        return self._raw[source]

    def _is_output(self, value: object) -> bool:
        return isinstance(value, Data) and isinstance(value.content, Applied) and value.content.event is self.event

    def _frame_arguments(self, applied: Applied) -> str:
        """The `columns=` with which the user rebuilt the output into a frame."""
        for use in reversed(self.survey.uses):
            node = use.site.node
            if (
                self._is_output(use.value)
                and isinstance(node, cst.Call)
                and text_at(use.site.at(node.func)).endswith("DataFrame")
            ):
                named = [arg for n, arg in enumerate(node.args) if n and arg.keyword and arg.keyword.value == "columns"]
                if named and isinstance(self.survey.parent(use.site), cst.Assign):
                    return f"columns={text_at(use.site.at(named[0].value))}"
        return ""

    def after_split(self, parts: Parts, data: Data) -> list[str]:
        applied = self._applied(data)
        needs_labels = self.is_sampler or (isinstance(self.event, Learned) and self.event.target is not None)
        if needs_labels and parts.train_labels is None:
            raise Decline("the labels are not split together with the features")
        labels = f", {parts.train_labels}" if needs_labels else ""
        if self.is_sampler:
            sampler = self.code_for(self.estimator, parts.call)[1] or self.constructor(self.estimator, parts.call)
            return [f"{parts.train}{labels} = {sampler}.fit_resample({parts.train}{labels})"]
        step, lines = self.held_in_variable(self.estimator, parts.call)
        calls = [(parts.train, f"{step}.fit_transform({parts.train}{labels})")]
        calls += [(part, f"{step}.transform({part})") for part in parts.held_out]
        return lines + [self._rebuilt(part, code, applied, data) for part, code in calls]

    def _rebuilt(self, part: str, code: str, applied: Applied, data: Data) -> str:
        """Give each part the container that the whole had."""
        code += ".toarray()" if "dense" in applied.rebuilt else ""
        if "frame" not in applied.rebuilt or data.form is not Form.FRAME:
            return f"{part} = {code}"
        columns = self._frame_arguments(applied)
        is_frame = applied.given.form is Form.FRAME
        if is_frame and re.fullmatch(r"columns=[^\[]*\.columns", columns):
            columns = f"columns={part}.columns"
        elif not re.fullmatch(r"(columns=(\[[^\]\[()]*\]|\w+|\w+\.get_feature_names_out\(\)))?", columns):
            raise Decline("the step's output is given column names that depend on the fit")
        options = [columns] * bool(columns) + [f"index={part}.index"] * is_frame
        return assignment(
            part, f"{self.draft.imported('', 'pandas', self.event.site, 'pd')}.DataFrame", [code, *options]
        )

    def for_pipeline(self, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        role, variable = self.code_for(self.estimator, call)
        steps = [(role, variable or self.constructor(self.estimator, call))]
        if "dense" in self._applied(data).rebuilt:
            function = self.draft.imported("sklearn.preprocessing", "FunctionTransformer", call.site)
            steps.append(("dense", f"{function}(lambda matrix: matrix.toarray(), accept_sparse=True)"))
        return steps

    def finish(self) -> None:
        chain = self._chain()
        readers = [use for use in self.other_uses() if isinstance(use.site.node, cst.Name)]
        if self.keep:
            for statement, lines in self._kept_inputs.items():
                self.draft.insert_before(statement, lines)
            self._remove_unread_aliases(chain)
            return
        removed = {statement.node for statement in chain}
        if any(use.site.statement not in removed and not self._reads_only_names(use) for use in readers):
            raise StillNeeded("other code uses the step's output")
        for statement in chain:
            for name in names_assigned(statement.node) or ():
                self.survey.require_all_uses_seen(name, statement)
            self.draft.remove(statement, self._kept_inputs.get(statement))
        self.remove_separate_fit(next(iter(self._applications)))

    def _reads_only_names(self, use: Use) -> bool:
        """`X.columns` is the same before a sampler overwrites `X` as after."""
        parent, name = self.survey.parent(use.site), text_at(use.site)
        is_input = any(
            text_at(a.call.site.at(a.call.nodes[0])) == name for a in self._applications.values() if 0 in a.call.nodes
        )
        return self.is_sampler and is_input and isinstance(parent, cst.Attribute) and parent.attr.value == "columns"

    def _chain(self) -> list[Site]:
        """The statements that do nothing but apply the step, or pass its output on."""
        chain = {}
        for use in self.survey.uses:
            statement = use.site.statement
            if isinstance(statement, cst.Assign) and statement.value is use.site.node and names_assigned(statement):
                values = getattr(use.value, "items", [use.value])
                if values and all(map(self._is_output, values)) and self._leads_to_scoring(values[0]):
                    chain[statement] = statement_of(use.site)
        return list(chain.values())

    def _leads_to_scoring(self, data: Data) -> bool:
        return statement_of(self._applied(data).call.site) in self._applications

    def _remove_unread_aliases(self, chain: list[Site]) -> None:
        for statement in chain:
            node = statement.node
            if isinstance(node, cst.Assign) and isinstance(node.value, cst.Name) and (names := names_assigned(node)):
                mentions = len(re.findall(rf"\b{names[0]}\b", self.draft.code))
                if mentions == 1 + sum(
                    isinstance(n, cst.Name) and n.value == names[0] and self._was_replaced(n) for n in self.handled
                ):
                    self.draft.remove(statement)

    def _was_replaced(self, name: cst.Name) -> bool:
        data = self.survey.value(name)
        return isinstance(data, Data) and self._is_output(data) and "subset" not in self._applied(data).rebuilt
