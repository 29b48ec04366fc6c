"""Write an expression so that it means the same at another place in the program."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence

import libcst as cst

from leakcheck.domain.graph import Step, Store, Use
from leakcheck.domain.lineage import Operation
from leakcheck.domain.models import Model
from leakcheck.domain.tables import Table
from leakcheck.domain.values import Class, Const, Dict, Either, Function, List, Ref, Value, integer, text_of
from leakcheck.libraries.tables.names import column_keys
from leakcheck.rewrite.editor import Editor, Import
from leakcheck.rewrite.layouts import CONVERSIONS, PICKS_ROWS, ROW_BY_ROW, Container, Layout, Layouts
from leakcheck.rewrite.record import Record, arguments, bare, earlier, identity, require, shared_depth
from leakcheck.workspace.syntax import Site

SHORT_NAMES = {"numpy": "np", "pandas": "pd"}
SAMPLING_NAMES = {"Pipeline": "SamplingPipeline", "make_pipeline": "make_sampling_pipeline"}
PURE = frozenset("int float round len arange ceil floor min max dict list range isin Timestamp to_datetime".split())
REPEATABLE = (ROW_BY_ROW | PICKS_ROWS | PURE) - {"fit_transform", "fit_predict", "pop", "sample", "shuffle"}
KEEPS_COLUMNS = CONVERSIONS | PICKS_ROWS | {"pop", "get_dummies", "reset_index", "fillna", "train_test_split"}
SHARED = "it lies in a function that other code calls too"
RECENT_STORES = 1000


class Writer:
    def __init__(
        self,
        record: Record,
        editor: Editor,
        causes: Collection[Operation],
        stages: Sequence[str],
        written: Mapping[Hashable, str],
        may_be_unsafe: bool,
    ) -> None:
        """`causes` are the operations that are to be repaired, and `written` has the names from earlier rounds."""
        self.record, self.editor, self.layouts = record, editor, Layouts(record)
        self.causes, self.written, self.may_be_unsafe = causes, written, may_be_unsafe
        self.files = frozenset({*stages, *(path for path, _ in record.graph.entered)})
        self.series: Layout | None = None
        """Its length stands in for that of the windows that are later cut from it."""
        self._imports = [store for store in record.stores if type(store.value) is Ref]

    def text(self, use: Use) -> str:
        return self.editor.text(use.site)

    def brief(self, use: Use) -> str:
        text = " ".join(self.text(use).split())
        return f"`{text}`" if len(text) <= 40 else f"`{text[:37]}...`"

    def is_sure(self, store: Store, place: Use) -> bool:
        return self.record.is_sure(store, place) and store.name not in self.editor.outline(place.site.unit.path).deleted

    def imported(self, qualified: str, place: Use) -> str:
        """The name by which a place knows a library's module or member. It is imported if need be."""
        editor, known = self.editor, [each for each in self._imports if each.value.fingerprint == (Ref, qualified)]
        if name := next((each.name for each in reversed(known) if self.is_sure(each, place)), None):
            return name
        module, _, member = qualified.rpartition(".")
        name = SHORT_NAMES.get(qualified, member)
        stores, outline = self.record.stores_by[name], editor.outline(place.site.unit.path)
        if not stores and module in outline.stars_above(place.site):
            return name
        is_taken = any(s not in known for s in stores) if stores else name in outline.names
        if is_taken or editor.memo.setdefault(("imported as", name), qualified) != qualified:
            wish = SAMPLING_NAMES.get(name, name) if "imblearn" in module else f"{module.partition('.')[0]}_{member}"
            name = editor.fresh(wish.lstrip("_"), qualified, place.site)
        editor.memo[qualified, place.site] = Import(
            module, member if name == member else f"{member} as {name}", place.site
        )
        return name

    def holder(self, use: Use, place: Use) -> Store | None:
        """The assignment by which a name holds, at some place, what an expression gave."""
        stores = earlier(self.record.stores_by[identity(use.value)], place.when.order)
        is_changed = self.record.is_changed(use.value, use.when.order, place.when.order)
        return None if is_changed else next((each for each in reversed(stores) if self.is_sure(each, place)), None)

    def tables(self, place: Use) -> Iterator[tuple[str, Value, Layout]]:
        """The variables that hold data at some place, those assigned last first."""
        for scope in filter(None, (place.scope, place.scope.parent)):
            for store in reversed(earlier(self.record.stores_by[scope], place.when.order)[-RECENT_STORES:]):
                if type(store.value) in (Table, List, Either) and self.is_sure(store, place):
                    yield store.name, store.value, self.layouts.of(store.value, place.when.order)

    def is_repeatable(self, use: Use) -> bool:
        """Whether evaluating an expression twice is the same as doing so once."""
        step = self.record.step_at(use)
        is_known = not isinstance(use.site.node, cst.Call) or (step is not None and bare(step) in REPEATABLE)
        return is_known and all(map(self.is_repeatable, self.record.parts_of(use)))

    def twice(self, use: Use) -> str:
        require(self.is_repeatable(use), f"{self.brief(use)} would have to be evaluated twice")
        return self.editor.atom(use.site)

    def names_in(self, use: Use) -> list[Use]:
        parts = self.record.parts_of(use)
        return [use] if type(use.site.node) is cst.Name else [name for part in parts for name in self.names_in(part)]

    def substituted(self, use: Use, rewrite: Callable[[Use], str]) -> str:
        """An expression's text, with each expression directly inside it rewritten."""
        text, (start, _) = self.text(use), self.editor.extent(use.site)
        for part in reversed(self.record.parts_of(use)):
            low, high = self.editor.extent(part.site)
            text = text[: low - start] + rewrite(part) + text[high - start :]
        return text

    def restate(self, use: Use, place: Use) -> str:
        """An expression that gives, at some place, what this one gives at its own."""
        record, node, value = self.record, use.site.node, use.value
        if isinstance(node, cst.Name):
            store = record.store(node.value, use)
            is_defined = isinstance(value, Function | Class) and value.site.top is value.syntax
            is_built_in = type(value) is Const or value.fingerprint == (Ref, node.value)
            is_fixed = store is None and (is_built_in or (is_defined and use.scope.path == place.scope.path))
            is_kept = store and self.is_sure(store, place)
            if is_fixed or (is_kept and not record.is_changed(value, use.when.order, place.when.order)):
                return node.value
            if type(value) is Ref and store:
                return self.imported(value.name, place)
            if type(value) is Ref:  # which star it came from is a guess, so all must have run
                outline = self.editor.outline(place.site.unit.path)
                is_there = use.scope.path == place.scope.path and outline.stars_above(place.site) == {*outline.stars}
                return require(node.value if is_there else None, self._unknown(use))
        if type(value) is Const and isinstance(value.value, str | int | float | None):
            return self.text(use) if isinstance(node, cst.BaseNumber | cst.SimpleString) else repr(value.value)
        if type(value) in (Table, Model, List, Dict) and (store := self.holder(use, place)):
            return store.name
        if type(value) is Model:
            return self.rebuilt(value, place)
        if definition := record.definition(use):
            return self.editor.atom(definition.site, self.restate(definition, place))
        match node:
            case cst.Call(cst.Name("len"), [cst.Arg(table)]) | cst.Subscript(cst.Attribute(table, cst.Name("shape"))):
                counted = record.part(use, table)
                if type(counted.value) is Table and getattr(value, "size", None) == counted.value.rows.size:
                    return self.count(self.layouts.at(counted), place)
        step = record.step_at(use)
        if step and type(value) is Table and value.name and value.name in (step.name, *map(text_of, step.call.args)):
            column, is_exact = self.column(use, place, self.layouts.at(use))
            return require(column if is_exact else None, self._unknown(use))
        is_pure = not isinstance(node, cst.Name | cst.Call) or (step is not None and bare(step) in PURE)
        require(is_pure and not (step and step.name == "__getitem__" and type(value) is Table), self._unknown(use))
        return self.substituted(use, lambda part: self.restate(part, place))

    def _unknown(self, use: Use) -> str:
        return f"{self.brief(use)} isn't known yet where it would be needed"

    def rebuilt(self, model: Model, place: Use) -> str:
        """A new, unfitted model like this one."""
        is_changed = any(step.name.startswith("set_") for step in self.record.methods[model])
        require(not is_changed, f"{model.label} is changed after it is built")
        built = require(next((s for s in self.record.steps_at[model.call.site.node] if s.result is model), None))
        inner = {part.model for part in model.parts}

        def anew(use: Use) -> str:
            is_listing = type(use.value) is List and inner and not isinstance(use.site.node, cst.Name)
            if type(use.value) is Model:
                return self.rebuilt(use.value, place)
            return self.substituted(use, anew) if is_listing else self.restate(use, place)

        return self.substituted(self.record.use_of(built), anew)

    def count(self, layout: Layout, place: Use, at_hand: Use | None = None) -> str:
        """The number of some rows."""
        same = [(name, table, own) for name, table, own in self.tables(place) if own.order == layout.order]
        same += [(self.twice(at_hand), at_hand.value, layout)] if at_hand else []
        if not same and self.series and layout is not self.series:
            return self.count(self.series, place)
        require(same, "the rows that are split have no name yet where they would be needed")
        near = self.editor.text(place.site)
        name, table, own = min(same, key=lambda each: (each[2].container is Container.UNKNOWN, each[0] not in near))
        # A list has no shape, and a sparse matrix no length.
        makers = self.record.versions[identity(table)][:1] if own.container is Container.UNKNOWN else ()
        may_be_sparse = any(type(each.receiver) is Model for each in makers)
        return (
            f"{name}.shape[0]"
            if own.container in (Container.ARRAY, Container.SPARSE) or may_be_sparse
            else f"len({name})"
        )

    def traced_column(self, use: Use, place: Use, reason: str) -> tuple[set[int], bool]:
        """The frames that have held some labels' column since a place, and whether the labels are just that."""
        name, is_exact, frames = getattr(use.value, "name", None), True, set[int]()
        for step in self.record.history(use) if isinstance(name, str) else ():
            if step.when.order < place.when.order:
                break
            owner = step.receiver or step.call.values[0]
            if frames or getattr(owner, "name", None) != name:
                frames.add(identity(owner))
            if step.name == "__setitem__" and frames:
                keys, value = column_keys(step.call.args[0]) or [None], step.call.args[1]
                is_same = getattr(value, "name", None) == name
                is_relabelled = is_same and any(map(relabels, self.record.versions[identity(value)]))
                require(name not in keys or is_relabelled, reason)
                is_exact &= all(isinstance(key, str) and key != name for key in keys)
            elif bare(step) in ("concat", "append"):
                break
            else:
                is_kept = bare(step) in KEEPS_COLUMNS and not (bare(step) == "get_dummies" and "_" in str(name))
                require(is_kept or relabels(step), reason)
                is_exact &= is_kept
        return frames, is_exact

    def column(self, use: Use, place: Use, rows: Layout) -> tuple[str, bool]:
        """The column that some labels come from, for some rows at an earlier place, and whether they equal it."""
        frames, is_exact = self.traced_column(use, place, self._unknown(use))
        names = (n for n, table, own in self.tables(place) if identity(table) in frames and own.order == rows.order)
        return f"{require(next(names, None), self._unknown(use))}[{getattr(use.value, 'name', None)!r}]", is_exact

    def take(self, use: Use, rows: str, *, text: str = "", place: Use | None = None, is_shared: bool = False) -> str:
        """Some rows of a table by position. Other callers may hand a shared function any container."""
        containers = {self.layouts.at(each).container for each in self.record.uses_at[use.site.node]}
        atom = text or self.editor.atom(use.site)
        if containers == {Container.SPARSE} and not is_shared:
            return f"{atom}.tocsr()[{rows}]"
        if containers in ({Container.PANDAS}, {Container.ARRAY}) and not is_shared:
            return f"{atom}{'.iloc' * (Container.PANDAS in containers)}[{rows}]"
        return f"{self.imported('sklearn.utils._safe_indexing', place or use)}({atom}, {rows})"

    def is_seen(self, name: str, path: str, *, is_global: bool = True) -> bool:
        """Whether each place that reads a name, or with a dot an attribute, was interpreted."""
        outline, word = self.editor.outline(path), name.lstrip(".")
        is_read = self.record.reads[path, name] >= outline.reads[name] and word not in outline.unread
        return is_read and not (is_global and outline.is_used_elsewhere(word, self.files))

    def is_followed(self, value: Value) -> bool:
        """Whether each use of the variables that hold something is in the graph."""
        stores = self.record.stores_by[identity(value)]
        return all(self.is_seen(each.name, each.site.unit.path, is_global=not each.when.calls) for each in stores)

    def is_private(self, site: Site) -> bool:
        """Whether every call of the function around a place is in the graph."""
        function = self.editor.outline(site.unit.path).function_at(site)
        names = [function.name, "." + function.name] if function else []
        return all(self.is_seen(name, path, is_global=path == site.unit.path) for path in self.files for name in names)

    def hand_down(self, calls: Sequence[Site], inner: Site, name: str, parameter: str, default: str) -> None:
        """Pass a variable through a chain of calls, by a new optional parameter of each function."""
        for call, site in zip(calls, [*calls[1:], inner], strict=True):
            outline, callee = self.editor.outline(site.unit.path), getattr(call.node, "func", None)
            function = require(outline.function_at(site))
            decorators = {getattr(each, "id", "") for each in function.decorator_list} - {"staticmethod", "classmethod"}
            is_named = getattr(getattr(callee, "attr", callee), "value", None) == function.name
            is_overridden = type(callee) is cst.Attribute and outline.functions[function.name] > 1
            is_special = decorators or function.args.kwarg or function.args.posonlyargs or is_overridden
            require(is_named and not is_special, f"`{function.name}` can't be given another argument")
            self.editor.add_argument(call, f"{parameter}={name}")
            self.editor.add_parameter(site, function, parameter, default)
            name = parameter

    def reach(self, name: str, made: Use | Store, place: Use, wish: str = "X_raw") -> str:
        """What a variable is called at a later place. A function that is handed data gets it as one more argument."""
        depth, calls = len(made.when.calls), place.when.calls
        is_there = calls[:depth] == made.when.calls and not self.record.undecided(made, place)
        require(is_there, "the data before the step can't be reached from where it would be needed")
        given = [each.value for each in self.record.stores_by[place.scope] if isinstance(each.site.node, cst.Param)]
        is_global = not depth and made.site.unit.path == place.site.unit.path
        if len(calls) == depth or (is_global and (not wish or Table not in map(type, given))):
            return name
        require(self.is_private(place.site), SHARED)
        parameter = self.editor.fresh(wish or name, place.scope.path, place.site)
        self.hand_down(calls[depth:], place.site, name, parameter, "None")
        return parameter

    def lifted(self, use: Use, depth: int) -> Use:
        """An expression in a called function, as its caller knows it."""
        if len(use.when.calls) <= depth:
            return use
        call = use.when.calls[depth]
        given = (self.record.part(use, each.value) for each in arguments(call))
        same = next((each for each in given if identity(each.value) == identity(use.value)), None)
        is_kept = same and not self.record.is_changed(use.value, same.when.order, use.when.order)
        return require(same if is_kept else None, "the data before the step exists only inside another function")

    def hold(self, use: Use, place: Use, wish: str = "X_raw", *, is_new: bool = False, is_deleted: bool = False) -> str:
        """A name under which a later place finds what an expression gave. A variable is brought in if need be."""
        record, editor = self.record, self.editor
        if not is_new and (store := self.holder(use, place)):
            return store.name if store.owner is place.scope else self.reach(store.name, store, place, wish)
        use = self.lifted(use, shared_depth(use.when, place.when))
        undecided, is_name = record.undecided(use, place), isinstance(use.site.node, cst.Name)
        here = record.before(use.site, use.when, next(iter(undecided), None))
        is_there = (not undecided and use.scope is here.scope) or (is_name and self.holder(use, here))
        require(is_there, "the step runs under a condition or in a loop, and its input doesn't outlast that")
        root = self.text(use) if is_name else getattr(use.value, "variable", None) or ""
        is_named = root.isidentifier() and wish.endswith("_raw")
        name = editor.fresh(
            f"{root}_raw" if is_named else wish, (use.site.statement, self.text(use)), use.site, place.site
        )
        # A slice or `values` may be a view, so any change to the same rows counts.
        changed = [each for order, values in record.changed.items() if order > use.when.order for each in values]
        is_changed = getattr(use.value, "sequence", use.value) in [getattr(each, "sequence", each) for each in changed]
        text = editor.atom(use.site) if is_changed or "\n" in self.text(use) else self.text(use)
        editor.insert_before(here.site, f"{name} = {text}{'.copy()' * is_changed}")
        if not is_name and not is_deleted:
            editor.replace(use.site, name)
        return self.reach(name, here, place, wish)


def relabels(step: Step) -> bool:
    """Whether a step gives each class another name in the same order, so that a stratified split stays as it is."""
    if type(step.receiver) is Model:
        return step.receiver.label == "LabelEncoder"
    names = step.call.values[-1] if bare(step) in ("map", "replace") and len(step.call.values) == 1 else None
    if type(names) is not Dict or len({type(key) for key in names.slots}) != 1 or names.others.items:
        return bare(step) == "astype" and "bool" not in str(step.call.values[0].fingerprint)
    new = [integer(names.slots[key]) for key in sorted(names.slots)]  # type: ignore[type-var]
    return new == sorted({each for each in new if each is not None})
