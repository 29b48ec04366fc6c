"""A step or a hand-written statistic that rewrites some columns of a frame in place."""

import re

import libcst as cst

from leakcheck.catalog import Kind
from leakcheck.flow.data import Data, Form
from leakcheck.flow.trace import Column, Filtered, Learned, Site, Use, of_type
from leakcheck.flow.values import Call, Estimator, Function, Mapping, texts_of
from leakcheck.repair.draft import Decline, Draft, assignment, text_at
from leakcheck.repair.step import Parts, Step
from leakcheck.repair.survey import Survey, descendants, method_call, names_assigned, statement_of, target_of

PASSES_VALUES_ON = frozenset(
    "drop copy loc iloc pop join merge reset_index set_index sort_index sample dropna drop_duplicates rename assign "
    "select_dtypes columns shape index dtypes dtype".split()
)
ONLY_DESCRIBES = frozenset("corr isnull isna describe nunique unique value_counts skew head tail info".split())
COMBINES_TABLES = frozenset({"concat", "get_dummies", "len", "merge"})
_NOT_NUMBERS = re.compile(
    r" *\w+\.select_dtypes\((?:include *=)?(?:[\[\], '\"]|bool|object|category|string)+\)\.columns(?:\.tolist\(\))?\s*"
)
_PLOT = re.compile(r"\b(?:plt|sns|px|ax\w*)\b|\.(?:plot|hist|boxplot)\b")
_HAS_EFFECT = re.compile(r"inplace *= *True|\.to_(?:csv|parquet|pickle|excel|sql)|dump|save|\.fit")


def root_name(node: cst.CSTNode | None) -> cst.Name | None:
    while isinstance(node, cst.Subscript | cst.Attribute):
        node = node.value
    return node if isinstance(node, cst.Name) else None


class ColumnsStep(Step):
    """`frame[columns] = ...`, in whichever spelling."""

    fills = False
    """Whether the rows have gaps until it has run."""

    def __init__(self, event: Learned, survey: Survey, draft: Draft, statement: Site, *, keep: bool) -> None:
        super().__init__(event, survey, draft, keep=keep)
        self.statement = statement
        node = statement.node
        in_place = method_call(node.value) if isinstance(node, cst.Expr) else None
        target = in_place[0] if in_place else target_of(node)
        frame = root_name(target)
        if target is None or frame is None or self.survey.enclosing(statement, cst.While):
            raise Decline("its result is not written back to the same table")
        self.target, self.frame = target, frame.value
        self.loop = self._own_loop()
        self.whole = statement.at(self.loop) if self.loop else statement
        self.names = self._column_names()
        self._narrowed: dict[cst.CSTNode, str] = {}
        self._copies: dict[str, str] = {}
        self._stands_alone: dict[str, list[tuple[str, str]]] = {}

    def _own_loop(self) -> cst.For | None:
        loops = self.survey.enclosing(self.statement, cst.For)
        loop = loops[0] if loops else None
        is_alone = isinstance(loop, cst.For) and tuple(loop.body.body) == (self.survey.parent(self.statement),)
        return loop if is_alone and isinstance(loop, cst.For) and isinstance(loop.target, cst.Name) else None

    def _column_names(self) -> list[str] | None:
        if isinstance(self.target, cst.Attribute):
            return [self.target.attr.value]
        if not isinstance(self.target, cst.Subscript):
            return None
        *rows, last = (element.slice for element in self.target.slice)
        if any(text_at(self.statement.at(part)) != ":" for part in rows):
            raise Decline("it changes only some rows")
        keys = [texts_of(use.value) for use in self.survey.uses_at(last.value if isinstance(last, cst.Index) else None)]
        if not keys or None in keys:
            return None
        return list(dict.fromkeys(name for names in keys for name in names or ()))

    def siblings(self) -> set[Learned]:
        """This event, and the same code's events on the loop's other passes."""
        marks = (
            mark
            for use in self.survey.uses
            if isinstance(use.value, Data)
            for mark in of_type(use.value.marks, Learned)
        )
        return {mark for mark in marks if mark.site.statement is self.event.site.statement}

    def rewritten(self, site: Site, frame: str, changes: dict[cst.CSTNode, str] | None = None) -> str:
        """Some of its code, for another frame."""
        replaced = {node for changed in changes or {} for node in descendants(changed)}
        renames: dict[cst.CSTNode, str] = {}
        for use in self.survey.names_in(site):
            if use.site.node not in replaced and isinstance(use.value, Data):
                if text_at(use.site) != self.frame:
                    raise Decline("it reads another table than the one that it changes")
                renames[use.site.node] = frame
        inside = {node: self._narrowed[node] for node in descendants(site.node) if node in self._narrowed}
        return text_at(site, renames | {n: text for n, text in inside.items() if n not in replaced} | (changes or {}))

    def in_loop(self, lines: list[str]) -> list[str]:
        if self.loop is None:
            return lines
        columns = self._column_list() if self.names else text_at(self.statement.at(self.loop.iter))
        header = f"for {text_at(self.statement.at(self.loop.target))} in {columns}:"
        return [header, *(f"    {line}" for statement in lines for line in statement.splitlines())]

    def _column_list(self) -> str:
        return f"[{', '.join(map(self.draft.quoted, self.names or ()))}]"

    def bypass(self, site: Site, data: Data, call: Call) -> str:
        if not self.survey.always_precedes(self.whole, site):
            raise Decline("the step runs only under a condition, or in a loop")
        self._check_settings(call)
        statement = self._applied_last_by(site, data)
        if statement and self.keep:
            frame = text_at(site)
            if frame not in self._copies:
                self._copies[frame] = self.draft.fresh_name(f"{frame}_raw")
                self.draft.insert_before(statement, [f"{self._copies[frame]} = {frame}.copy()"])
            return self.hand_over(site, self._copies[frame])
        if statement is self.whole:
            return self.hand_over(site)
        if self.keep or self.names is None or data.form is not Form.FRAME:
            raise Decline("other code changes the data between the step and the scoring")
        events = self.siblings()
        treated = {name for name, marks in data.columns.items() if not events.isdisjoint(marks)}
        if treated < set(self.names) and treated and data.rest is None:
            self._narrow_to(treated)
        if treated != set(self.names) or not events.isdisjoint(data.rest or ()) or not data.sure:
            raise Decline("not all of its columns reach the model as they are, or others are computed from them")
        before = self._frame_at_start()
        for name in self.names:
            writes = {
                column for column in of_type(data.columns[name], Column) if column.name == name and column.written
            }
            if any(
                c.written and c.written.statement is not self.statement.node for c in writes - before.marks_in(name)
            ):
                raise Decline(f"`{name}` is changed again before the scoring")
        if any(not events.isdisjoint(filtered.marks) for filtered in of_type(data.history, Filtered)):
            raise Decline("rows are dropped or sorted by the values that it makes")
        return self.hand_over(site)

    def _narrow_to(self, kept: set[str]) -> None:
        """Some of its columns are dropped before the scoring. Each is treated by itself, so the others don't change."""
        key = self.target.slice[-1].slice if isinstance(self.target, cst.Subscript) else None
        if self.handled or not isinstance(key, cst.Index) or (isinstance(self, FittedColumns) and self.inputs):
            return
        step, since = getattr(self.event, "step", None), self.survey.uses_at(key.value)[-1].order
        if any(use.value is step and use.order > since for use in self.survey.uses):
            return  # other code expects it to be fitted on all of its columns
        self.names = [name for name in self.names or () if name in kept]
        same = (node for node in descendants(self.statement.node) if node.deep_equals(key.value))
        self._narrowed = {} if self.loop else dict.fromkeys(same, self._column_list())

    def _frame_at_start(self) -> Data:
        return self.survey.table(
            next(use for use in self.survey.names_in(self.statement) if text_at(use.site) == self.frame).site.node
        )

    def _check_settings(self, call: Call) -> None:
        own = {text_at(self.statement.at(self.loop.target))} if self.loop else set()
        for use in self.survey.names_in(self.statement if self.names else self.whole):
            name = text_at(use.site)
            is_setting = not isinstance(use.value, Data | Estimator) and name not in own
            if is_setting and call.visible.get(name, use.value).fingerprint != use.value.fingerprint:
                raise Decline(f"`{name}` has changed by the time of the split")

    def _applied_last_by(self, site: Site, data: Data) -> Site | None:
        """The statement that applied the step to a variable, if nothing has changed the variable since."""
        name = site.node.value if isinstance(site.node, cst.Name) else None
        reads = [u for u in self.survey.uses if isinstance(u.site.node, cst.Name) and u.site.node.value == name]
        events = self.siblings()
        first = next((n for n, use in enumerate(reads) if not events.isdisjoint(use.value.marks)), 0)
        if not first:
            return None
        statement = statement_of(reads[first - 1].site)
        after = next((use.value for use in reads[first:] if use.site.statement is not statement.node), None)
        if not isinstance(after, Data) or after.content is not data.content:
            return None
        if statement.node is self.statement.node:
            return self.whole
        written = root_name(target_of(statement.node))
        return statement if written and written.value == name and self.loop is None else None

    def columns_code(self) -> str:
        key = self.target.slice[-1].slice if isinstance(self.target, cst.Subscript) else None
        if (
            not (self.loop or self._narrowed)
            and isinstance(key, cst.Index)
            and isinstance(key.value, cst.Name | cst.List)
        ):
            value = self.survey.value(key.value)
            if texts_of(value) is None or not hasattr(value, "value"):
                return text_at(self.statement.at(key.value))
        if self.names is None:
            raise Decline("its columns are picked by position")
        return self._column_list()

    def column_steps(self, step: str, verb: str, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        """A ColumnTransformer, and one more that puts the columns back in order: a seeded forest depends on that."""
        if data.form is not Form.FRAME:
            raise Decline("the data is not known to be a pandas frame")
        if features not in self._stands_alone:
            make = self.draft.imported("sklearn.compose", "make_column_transformer", call.site)
            keep_names, passthrough = "verbose_feature_names_out=False", self.draft.quoted("passthrough")
            as_frame = f".set_output(transform={self.draft.quoted('pandas')})"
            first, second = self.draft.fresh_name(f"{verb}_columns"), self.draft.fresh_name("restore_order")
            lines = [
                assignment(
                    first, make, [f"({step}, {self.columns_code()})", f"remainder={passthrough}", keep_names], as_frame
                ),
                assignment(second, make, [f"({passthrough}, list({features}.columns))", keep_names], as_frame),
            ]
            self.draft.insert_before(self._outside_loops(call.site, features), lines)
            self._stands_alone[features] = [(first, first), (second, second)]
        return self._stands_alone[features]

    def _outside_loops(self, site: Site, features: str) -> Site:
        """The statement before which a definition serves this use and all later ones."""
        shared = set(self.survey.ancestors(self.whole))
        blocks = [
            node for node in self.survey.enclosing(site, cst.For, cst.If, cst.With, cst.Try) if node not in shared
        ]
        outer = site.at(blocks[-1] if blocks else site.statement)
        if blocks and re.search(rf"\b{re.escape(features)}\b[\w, ]* =[^=]", text_at(outer)):
            raise Decline("the data is assigned inside the loop that scores it")
        return outer

    def finish(self) -> None:
        if self.keep:
            return
        for use in self.other_uses():
            if use.site.statement not in (self.statement.node, self.event.site.statement) and not self._is_harmless(
                use
            ):
                raise Decline(f"other code needs the values that it makes, at `{text_at(statement_of(use.site))[:40]}`")
        self.survey.require_all_uses_seen(self.frame, self.statement)
        self.remove_statements()

    def remove_statements(self) -> None:
        self.draft.remove(self.whole)
        self.remove_separate_fit(self.statement)

    def _replaces_only_text(self, call: cst.CSTNode | None) -> bool:
        old = self.survey.value(call.args[0].value) if isinstance(call, cst.Call) and call.args else None
        is_text = texts_of(old) is not None or (
            isinstance(old, Mapping) and all(isinstance(k, str) for k in old.entries)
        )
        return is_text and not self.fills

    def _works_on_other_types(self, site: Site) -> bool:
        """Whether a statement takes only columns that were picked for not being numbers, and so were not scaled."""
        if not isinstance(site.statement, cst.Assign):
            return False
        keys = []
        for use in self.survey.names_in(statement_of(site)):
            parent = self.survey.parent(use.site)
            if isinstance(use.value, Data):
                key = parent.slice[-1].slice if isinstance(parent, cst.Subscript) else None
                keys.append(text_at(site.at(key)) if key else "")
        assignments = (re.findall(rf"(?m)^\s*{re.escape(key)} *=(.*)", self.draft.code) for key in keys)
        return bool(keys) and all(found and all(map(_NOT_NUMBERS.fullmatch, found)) for found in assignments)

    def _is_harmless(self, use: Use) -> bool:
        """Whether the code around a use does the same with the values as they were before the step."""
        site, statement = use.site, use.site.statement
        if not self.fills and self._works_on_other_types(site):
            return True
        parent, *above = [*self.survey.ancestors(site), None, None, None][:4]
        if isinstance(parent, cst.Subscript) or (isinstance(parent, cst.For) and parent.iter is site.node):
            return True
        if isinstance(parent, cst.Attribute):
            is_column = isinstance(self.survey.value(parent), Data) and parent.attr.value not in ("values", "T")
            if is_column or parent.attr.value in PASSES_VALUES_ON | ONLY_DESCRIBES or parent is target_of(statement):
                return True
            if parent.attr.value == "replace" and self._replaces_only_text(above[0]):
                return True
        call = next((node for node in above if isinstance(node, cst.Call)), None)
        if isinstance(parent, cst.Arg | cst.Element) and call is not None:
            function = text_at(site.at(call.func)).rpartition(".")[2]
            if function == "get_dummies":
                return not self.fills or "columns" in text_at(site.at(call)) or self.event.label != "mode"
            if function in ("fit_resample", "fit_sample"):
                return not self.fills
            if function in COMBINES_TABLES or isinstance(self.survey.value(call.func), Function):
                return True
        code = text_at(statement_of(site)) if isinstance(statement, cst.BaseSmallStatement) else ""
        if isinstance(statement, cst.Expr) and not _HAS_EFFECT.search(code):
            return self.fills or not _PLOT.search(code) or ".corr(" in code
        is_alias = isinstance(parent, cst.Assign) or (
            isinstance(parent, cst.Element) and isinstance(above[1], cst.Assign)
        )
        return is_alias and names_assigned(statement) is not None


class FittedColumns(ColumnsStep):
    """`frame[columns] = step.fit_transform(frame[columns])`."""

    def __init__(self, event: Learned, survey: Survey, draft: Draft, applied: Call, *, keep: bool) -> None:
        super().__init__(event, survey, draft, statement_of(applied.site), keep=keep)
        self.estimator, self.applied = event.step, applied
        self.fills = "Imputer" in event.label
        if event.supervised or (self.estimator is not None and self.estimator.kind is not Kind.STEP):
            raise Decline("the step doesn't keep each column by itself")
        given = self.survey.table(next(iter(applied.nodes.values()), None))
        self.inputs = (
            given.columns if self.loop is None and set(given.columns) != set(self.names or given.columns) else {}
        )
        """The columns that it reads, if it makes new ones."""
        if self.names is not None and self.loop is None and not given.columns:
            raise Decline("the columns that it reads are not known")

    def bypass(self, site: Site, data: Data, call: Call) -> str:
        if self.inputs:
            kept = all(name not in data.dropped and data.marks_in(name) == marks for name, marks in self.inputs.items())
            mentions = sum(self.draft.code.count(name) for name in self.names or ())
            if not kept or data.rest is None or list(data.columns)[-1:] != self.names or mentions > 1 or self.keep:
                raise Decline("it makes a column that other code needs, or from one that is dropped")
        return super().bypass(site, data, call)

    def after_split(self, parts: Parts, data: Data) -> list[str]:
        step, lines = self.held_in_variable(self.estimator, parts.call)
        function = cst.ensure_type(self.applied.site.node, cst.Call).func
        if self.estimator is None and len(self.applied.nodes) > 1:
            raise Decline(f"the arguments of `{self.event.label}` don't carry over to a class")
        for_part = [(parts.train, "fit_transform"), *((part, "transform") for part in parts.held_out)]
        return lines + self.in_loop([self.rewritten(self.statement, p, {function: f"{step}.{m}"}) for p, m in for_part])

    def for_pipeline(self, call: Call, features: str, data: Data) -> list[tuple[str, str]]:
        step = self.code_for(self.estimator, call)[1] or self.constructor(self.estimator, call)
        if cst.ensure_type(self.statement.node, cst.Assign).value is not self.applied.site.node or self.inputs:
            raise Decline("the step's output is changed before it is stored")
        return self.column_steps(step, "fill" if self.fills else "scale", call, features, data)
