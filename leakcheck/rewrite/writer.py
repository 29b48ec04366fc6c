"""Write an expression so that it means the same at another place in the program."""

import ast
from collections.abc import Callable, Collection, Sequence
from typing import cast

import libcst as cst

from leakcheck.domain.graph import Step, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Model
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Const, Dict, List, Ref, Scope, text_of
from leakcheck.libraries.tables.names import column_keys
from leakcheck.libraries.tables.writing import Locator
from leakcheck.rewrite.editor import Editor, Import
from leakcheck.rewrite.layouts import CONVERSIONS, PICKS_ROWS, Container, Layout, Layouts
from leakcheck.rewrite.record import Decline, Record, bare, earlier, identity
from leakcheck.workspace.syntax import Site

ALIASES = {"numpy": "np", "pandas": "pd"}
OTHER_NAMES = {
    "imblearn.pipeline.Pipeline": "SamplingPipeline",
    "imblearn.pipeline.make_pipeline": "make_sampling_pipeline",
}
PURE = frozenset("int float round len ceil floor min max dict list range isin Timestamp to_datetime".split())
RELABELS = frozenset({"map", "replace", "astype"})
KEEPS_COLUMNS = CONVERSIONS | PICKS_ROWS | {"pop", "get_dummies", "reset_index", "fillna", "concat", "train_test_split"}


class Writer:
    def __init__(self, record: Record, editor: Editor, causes: Collection[Operation], program: frozenset[str]) -> None:
        """`causes` are the operations that are to be repaired, and `program` the paths of its stages."""
        self.record, self.editor, self.layouts = record, editor, Layouts(record)
        self.causes = causes
        self.program = program | {path for path, _ in record.graph.entered}

    def imported(self, qualified: str, place: Use) -> str:
        """The name by which a place knows a library's module or member. It is imported if need be."""
        record, site = self.record, place.site
        known = [store for store in record.imports if getattr(store.value, "name", "") == qualified]
        if name := next((each.name for each in reversed(known) if self._is_sure(each.name, each, place)), None):
            return name
        module, _, member = qualified.rpartition(".")
        name = ALIASES.get(qualified, member)
        others = [each for each in record.imports if each.name == name and each not in known]
        if others or (name in self.editor.outline(site.unit.path).names and all(each.name != name for each in known)):
            name = self.editor.fresh(OTHER_NAMES.get(qualified, name), qualified, site)
        elif self.editor.memo.setdefault(("imported as", name), qualified) != qualified:
            name = self.editor.fresh(OTHER_NAMES.get(qualified, name + "_"), qualified, site)
        self.editor.memo[qualified, site] = Import(module, member if name == member else f"{member} as {name}", site)
        return name

    def _is_sure(self, name: str, store: object, place: Use) -> bool:
        found = self.record.store(name, place)
        is_there = found is not None and found is store and self.record.is_sure(found, place)
        return is_there and name not in self.editor.outline(place.site.unit.path).deleted

    def variable(self, use: Use, place: Use) -> str | None:
        name = self.record.variable(use, place)
        return None if name in self.editor.outline(place.site.unit.path).deleted else name

    def substituted(self, use: Use, rewrite: Callable[[Use], str]) -> str:
        """An expression's text, with each expression directly inside it rewritten."""
        text, (start, _) = self.editor.text(use.site), self.editor.extent(use.site)
        for part in reversed(self.record.parts_of(use)):
            low, high = self.editor.extent(part.site)
            text = text[: low - start] + rewrite(part) + text[high - start :]
        return text

    def restate(self, use: Use, place: Use) -> str:
        """An expression that gives, at some place, what this one gives at its own."""
        record, node, value = self.record, use.site.node, use.value
        if isinstance(node, cst.Name):
            store = record.store(node.value, use)
            is_built_in = store is None and (type(value) is Const or getattr(value, "name", "") == node.value)
            is_kept = store and self._is_sure(node.value, store, place)
            if is_built_in or (is_kept and not record.is_changed(value, use.when.order, place.when.order)):
                return node.value
        if isinstance(node, cst.Name | cst.Attribute) or type(value) is Model:
            if type(value) is Const and isinstance(value.value, str | int | float | None):
                return repr(value.value)
            if type(value) is Ref and (isinstance(node, cst.Name) and record.store(node.value, use)):
                return self.imported(value.name, place)
            if type(value) in (Table, Model, List, Dict) and (name := self.variable(use, place)):
                return name
        if type(value) is Model and not any(step.name.startswith("set_") for step in record.methods[value]):
            built = record.uses_at[value.call.site.node]
            return self.substituted(
                built[len(earlier(built, value.created.order))], lambda part: self.restate(part, place)
            )
        if definition := record.definition(use):
            return self.editor.atom(definition.site, self.restate(definition, place))
        if counted := self._counted(use):
            return self.count(self.layouts.at(counted), place)
        step = record.step_at(use)
        if type(value) is Table and step and text_of(step.call.args[0] if step.call.args else None) == value.name:
            column, is_exact, layout = self.column(use, place)
            if is_exact and layout.order == self.layouts.at(use).order:
                return column
        is_pure = not isinstance(node, cst.Call) or (step is not None and bare(step) in PURE)
        if isinstance(node, cst.Name) or not is_pure:
            raise Decline(f"`{self.brief(use)}` isn't known yet where it would be needed")
        return self.substituted(use, lambda part: self.restate(part, place))

    def brief(self, use: Use) -> str:
        text = " ".join(self.editor.text(use.site).split())
        return text if len(text) <= 40 else text[:37] + "..."

    def _counted(self, use: Use) -> Use | None:
        match use.site.node:
            case cst.Call(cst.Name("len"), [cst.Arg(table)]) | cst.Subscript(
                cst.Attribute(table, cst.Name("shape")), [cst.SubscriptElement(cst.Index(cst.Integer("0")))]
            ):
                counted = self.record.part(use, table)
                return counted if type(counted.value) is Table else None
        return None

    def tables(self, place: Use) -> list[tuple[str, Table | List, Layout]]:
        """The variables that hold data at some place, those assigned last first."""
        found, seen = [], set()
        scope: Scope | None = place.scope
        while scope:
            for store in reversed(earlier(self.record.stores_in[scope], place.when.order)[-200:]):
                if isinstance(store.value, Table | List) and store.name not in seen:
                    seen.add(store.name)
                    if self._is_sure(store.name, store, place):
                        found.append((store.name, store.value, self.layouts.of(store.value, place.when.order)))
            scope = scope.parent
        return found

    def count(self, layout: Layout, place: Use) -> str:
        """The number of some rows."""
        same = [(name, own.container) for name, _, own in self.tables(place) if own.order == layout.order]
        if not same:
            raise Decline("the rows that are split don't exist yet where they would be needed")
        name, container = min(same, key=lambda each: each[1] is Container.UNKNOWN)
        return f"len({name})" if container in (Container.PANDAS, Container.LIST) else f"{name}.shape[0]"

    def _trace_column(self, use: Use, place: Use) -> tuple[set[int], bool] | None:
        """The frames that have held some labels' column since an earlier place, and whether the labels are just that."""
        name, is_exact, frames = getattr(use.value, "name", None), True, set[int]()
        for step in self.record.history(use) if isinstance(name, str) else ():
            if step.when.order < place.when.order:
                return frames, is_exact
            owner = step.receiver.table if type(step.receiver) is Locator else step.receiver or step.call.args[0]
            if frames or (type(owner) is Table and owner.name != name):
                frames.add(identity(owner))
            if step.name == "__setitem__" and frames:
                keys = column_keys(step.call.args[0]) or [None]
                value, made = step.call.args[1], self.record.versions[identity(step.call.args[1])]
                if name in keys and not (made and getattr(value, "name", None) == name and _relabels(made[-1])):
                    return None
                is_exact &= all(isinstance(key, str) and key != name for key in keys)
            elif _relabels(step):
                is_exact = False
            elif bare(step) not in KEEPS_COLUMNS or (bare(step) == "get_dummies" and "_" in str(name)):
                return None
        return (frames, is_exact) if frames else None

    def is_column(self, use: Use, place: Use) -> bool:
        """Whether some labels are a column as it was at an earlier place."""
        traced = self._trace_column(use, place)
        return traced is not None and traced[1]

    def column(self, use: Use, place: Use) -> tuple[str, bool, Layout]:
        """The column that some labels are made from, as it is at an earlier place, and whether they are just that."""
        frames, is_exact = self._trace_column(use, place) or (set(), False)
        for variable, table, layout in self.tables(place):
            if identity(table) in frames and layout.container is Container.PANDAS:
                return f"{variable}[{getattr(use.value, 'name', None)!r}]", is_exact, layout
        raise Decline(f"`{self.brief(use)}` isn't known yet where it would be needed")

    def take(self, use: Use, rows: str, *, text: str | None = None, is_shared: bool = False) -> str:
        """Some rows of a table by position. Other callers may hand a shared function any container."""
        containers = {self.layouts.at(each).container for each in self.record.uses_at[use.site.node]}
        container = containers.pop() if len(containers) == 1 and not is_shared else Container.UNKNOWN
        atom = text or self.editor.atom(use.site)
        if container is Container.PANDAS:
            return f"{atom}.iloc[{rows}]"
        if container is Container.ARRAY or rows.startswith(":"):
            return f"{atom}[{rows}]"
        return f"{self.imported('sklearn.utils._safe_indexing', use)}({atom}, {rows})"

    def is_seen(self, name: str, path: str) -> bool:
        """Whether each place that reads a name, or with a dot an attribute, was interpreted."""
        outline = self.editor.outline(path)
        return self.record.reads[path, name] >= outline.reads[name] and name.lstrip(".") not in outline.unread

    def is_private(self, site: Site) -> bool:
        """Whether every call of the function around a place is in the graph."""
        outline = self.editor.outline(site.unit.path)
        function = outline.function_at(site)
        if function is None:
            return True
        is_seen = all(
            self.is_seen(name, path) for path in self.program for name in (function.name, "." + function.name)
        )
        return is_seen and not outline.is_used_elsewhere(function.name, self.program)

    def hand_down(self, calls: Sequence[Site], inner: Site, name: str, parameter: str, default: str) -> None:
        """Pass a variable through a chain of calls, by a new optional parameter of each function."""
        for call, inside in zip(calls, [*calls[1:], inner], strict=True):
            function = self.editor.outline(inside.unit.path).function_at(inside)
            callee = call.node.func if isinstance(call.node, cst.Call) else None
            called = callee.attr if isinstance(callee, cst.Attribute) else callee
            if function is None or getattr(called, "value", None) != function.name or function.args.kwarg:
                raise Decline("it lies in a function that is not called plainly, and so can't take another argument")
            if any(getattr(each, "id", "") not in ("staticmethod", "classmethod") for each in function.decorator_list):
                raise Decline(f"`{function.name}` is decorated, and so may not take another argument")
            self.editor.add_argument(call, f"{parameter}={name}")
            if all(each.arg != parameter for each in (*function.args.args, *function.args.kwonlyargs)):
                self._add_parameter(inside, function, f"{parameter}={default}")
            name = parameter

    def _add_parameter(self, site: Site, function: ast.FunctionDef, text: str) -> None:
        ends = [
            (each.end_lineno or 0, each.end_col_offset or 0)
            for each in ast.iter_child_nodes(function.args)
            if isinstance(each, ast.arg | ast.expr)
        ]
        line, column = max(ends, default=(function.lineno, 0))
        code = site.unit.lines[line - 1]
        column = len(code.encode()[: column + site.unit.masked.indent].decode()) if ends else code.index("(") + 1
        at = self.editor.offset(site, line, column)
        self.editor.splice(site.at(site.node), at, at, ", " * bool(ends) + text)

    def hold(self, use: Use, place: Use, *, is_new: bool = False, is_deleted: bool = False) -> str:
        """A name under which a later place finds what an expression gave. A variable is brought in if need be."""
        record, editor = self.record, self.editor
        if not is_new and (name := self.variable(use, place)):
            store = record.store(name, place)
            assert store is not None
            made = Use(store.site, store.when, store.value, cast(Scope, store.owner))
            return (
                name
                if made.scope is place.scope
                or made.scope.path != place.scope.path
                or place.when.calls == use.when.calls
                else self.reach(name, made, place)
            )
        shared = zip(use.when.calls, place.when.calls, strict=False)
        depth = next((n for n, (a, b) in enumerate(shared) if a != b), min(len(use.when.calls), len(place.when.calls)))
        if depth < len(use.when.calls):
            use = self._as_passed(use, use.when.calls[depth])
        undecided = record.undecided(use, place)
        here = record.before(use.site, use.when, undecided[0] if undecided else None)
        is_name = isinstance(use.site.node, cst.Name)
        if (undecided or use.scope is not here.scope) and not (is_name and self.variable(use, here)):
            raise Decline("the step runs under a condition or in a loop, and its input doesn't outlast that")
        root = getattr(use.value, "variable", None) if not is_name else editor.text(use.site)
        name = editor.fresh(f"{root if root and root.isidentifier() else 'X'}_raw", use.site.node, use.site, place.site)
        text = editor.atom(use.site) if "\n" in editor.text(use.site) else editor.text(use.site)
        is_changed = any(
            use.when.order < order and getattr(step.receiver, "sequence", 0) == getattr(use.value, "sequence", 1)
            for order, step in record.changes.items()
            if order < place.when.order or place.when.loops
        ) or record.is_changed(use.value, use.when.order, place.when.order)
        editor.insert_before(here.site, f"{name} = {editor.atom(use.site) + '.copy()' if is_changed else text}")
        if not is_name and not is_deleted:
            editor.replace(use.site, name)
        return self.reach(name, here, place)

    def reach(self, name: str, made: Use, place: Use) -> str:
        """What a new variable is called at a later place. A function that takes arguments gets it as one more."""
        depth, calls = len(made.when.calls), place.when.calls
        if calls[:depth] != made.when.calls or self.record.undecided(made, place):
            raise Decline("the data before the step can't be reached from where it would be needed")
        is_global = made.scope.parent is None and made.scope.path == place.scope.path
        if len(calls) == depth or (
            is_global
            and not any(
                type(each.value) is Table and isinstance(each.site.node, cst.Param)
                for each in self.record.stores_in[place.scope]
            )
        ):
            return name
        if not self.is_private(place.site):
            raise Decline("it lies in a function that other code calls too")
        parameter = self.editor.fresh("raw_" + ("y" if name[0] in "yY" else "X"), place.scope.path, place.site)
        self.hand_down(calls[depth:], place.site, name, parameter, "None")
        return parameter

    def _as_passed(self, use: Use, call: Site) -> Use:
        """The caller's argument that a function's expression stands for."""
        for argument in self.editor.arguments(call):
            given = self.record.part(use, argument.value)
            if identity(given.value) == identity(use.value):
                if not self.record.is_changed(use.value, given.when.order, use.when.order):
                    return given
        raise Decline("the data before the step exists only inside another function")


def _relabels(step: Step) -> bool:
    """Whether a step gives each class another name, and does no more."""
    if type(step.receiver) is Model:
        return step.receiver.label == "LabelEncoder"
    return bare(step) in RELABELS and all(type(each) in (Dict, List, Const, Ref) for each in step.call.values)
